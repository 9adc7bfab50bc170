"""What macOS does differently, imitated so that Linux checks it too."""

import os
import resource
import subprocess
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest
from scripted import ScriptedServer
from tool_runs import mini

from hunklab import HunklabError, cache, load_tasks
from hunklab.locks import sole_use
from hunklab.outside.survey import survey
from hunklab.sweep.notebooks import Kernels

APPLE_DOUBLE = b"\x00\x05\x16\x07\x00\x02\x00\x00Mac OS X        \xff"


@pytest.fixture
def respell(monkeypatch):
    """Another spelling of a folder's name, which `resolve` does not bring back to the first."""
    monkeypatch.setattr(Path, "resolve", lambda path, strict=False: path.absolute())

    def respell(folder):
        other = folder.with_name(folder.name.upper())
        if not other.exists():
            other.symlink_to(folder)
        return other

    return respell


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def test_a_study_is_locked_under_any_spelling(tmp_path, respell):
    output = tmp_path / "out"
    with sole_use(output), pytest.raises(HunklabError, match="Another run"), sole_use(respell(output)):
        pass


@pytest.mark.parametrize("spelt", ["CALC/tests", "calc/TESTS"])
def test_hidden_tests_in_the_repository_are_noticed_under_any_spelling(tmp_path, respell, spelt):
    listing = f"tasks: [{{id: t, issue: i, repo: calc, test_command: t, hidden_tests: {spelt}}}]"
    write(tmp_path, {"tasks.yaml": listing.encode(), "calc/tests/t.py": b"", "calc/a.py": b""})
    respell(tmp_path / "calc"), respell(tmp_path / "calc/tests")
    if (tmp_path / "calc/TESTS").is_symlink():
        write(tmp_path, {"calc/.gitignore": b"TESTS"})
    with pytest.raises(HunklabError, match="a model could read it"):
        load_tasks(tmp_path)


def test_the_files_that_a_mac_adds_to_an_archive_change_no_task(tmp_path):
    listing = b"tasks: [{id: t, issue: i, repo: calc, test_command: t, hidden_tests: tests, fix: fix}]"
    files = {"tasks.yaml": listing, "calc/a.py": b"1", "tests/t.py": b"", "fix/a.py": b"2"}
    write(tmp_path, files)
    before = load_tasks(tmp_path)
    write(tmp_path, {name.replace("/", "/._"): APPLE_DOUBLE for name in files if "/" in name})
    assert load_tasks(tmp_path) == before


def test_the_files_that_a_mac_adds_to_an_archive_are_not_imported(tmp_path):
    mini(tmp_path / "run", "a")
    write(tmp_path / "run", dict.fromkeys(("._a.pred", "._exit_statuses.yaml", "._a.traj"), APPLE_DOUBLE))
    found = survey(tmp_path / "run", tmp_path / "out")
    assert ([run.beside for run in found.runs], found.problems) == ([[]], [])


def test_ending_kernels_that_are_already_dead_is_no_error(monkeypatch):
    """A group that holds only zombies gives EPERM there."""
    asked = []

    def killpg(group, number):
        asked.append(group)
        raise PermissionError

    monkeypatch.setattr(os, "killpg", killpg)
    kernels = Kernels()
    kernels._managers = [SimpleNamespace(provisioner=SimpleNamespace(pgid=group)) for group in "ab"]
    kernels.end()
    assert asked == ["a", "b"]


def test_the_cache_works_behind_a_link_and_without_affinity(tmp_path, monkeypatch):
    (tmp_path / "private").mkdir()
    (tmp_path / "tmp").symlink_to("private")
    monkeypatch.setenv("HUNKLAB_CACHE", str(tmp_path / "tmp/cache"))
    monkeypatch.delattr(os, "sched_getaffinity", raising=False)
    with cache.slot("grade"), pytest.raises(HunklabError, match="in use"):
        cache.clear()


def test_more_calls_run_at_once_than_a_process_starts_with_files(tmp_path):
    width, hard = 48, resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    together = threading.Barrier(width, timeout=120)

    def script(request):
        together.wait()
        return "I cannot see the bug."

    with ScriptedServer(script) as server:
        model = {"name": "m", "base_url": server.base_url, "concurrency": width, "max_retries": 0}
        params = {"name": "s", "tasks": "demo", "models": [model], "conditions": [{"name": "c"}]}
        code = f"""
import asyncio, resource, hunklab
resource.setrlimit(resource.RLIMIT_NOFILE, ({width}, {hard}))
asyncio.run(hunklab.open_cell({params | {"repeats": 4, "grade": False}}, "m", "c", "out").run())
"""
        subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
        together.abort()
    assert server.peak == width
