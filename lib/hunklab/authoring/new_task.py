"""From a commit to a task that has passed its controls."""

import json
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from hunklab import __version__, cache, grading
from hunklab.authoring import packages, pins, writing
from hunklab.authoring.commit import Commit, read_commit
from hunklab.errors import HunklabError
from hunklab.files import MAX_YAML_BYTES, StrPath, read_text
from hunklab.grading.controls import run_controls
from hunklab.reasons import Outcome
from hunklab.tasks.folder import read_folder, repo_name
from hunklab.text import shorten

_ID = re.compile(r"[A-Za-z0-9][\w.-]{0,99}", re.ASCII)
# In pytest's summary.
_FAILED = re.compile(r"^(?:FAILED|ERROR) (\S+::[^\s\[]+(?:\[.*?\])?)(?: - .*)?$", re.M)
MOST_LEFT_OUT = 200
# A plugin, since --deselect test_a would also leave out test_ab.
_PLUGIN = "hunklab_left_out"
_LEAVE_OUT = """\
# These fail with the fix too.
LEFT_OUT = [
{}]


def pytest_collection_modifyitems(config, items):
    items[:] = [item for item in items if config.cwd_relative_nodeid(item.nodeid) not in LEFT_OUT]
"""
_FROM_MESSAGE = "The issue is the commit's message, which may give the fix away. Read it, and rewrite it"


@dataclass(frozen=True)
class NewTask:
    id: str
    folder: Path
    added: bool
    cause: str | None  # why it cannot be graded here
    log: str = ""  # of the control that failed
    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        head = f"Added {self.id} to {self.folder}." if self.added else f"{self.id} was not added."
        return "\n".join([*self.log.strip().splitlines()[-20:], head, *self.notes])


def task_from_commit(
    repo: StrPath,
    commit: str,
    output: StrPath,
    *,
    id: str | None = None,
    issue_file: StrPath | None = None,
    base: str | None = None,
    tests: Sequence[str] = (),
    test_command: str | None = None,
    requirements: Sequence[str] | None = None,
    also: Sequence[str] = (),
    image: str | None = None,
    keep: bool = False,
) -> NewTask:
    """Add the bug that `commit` fixed to the task folder `output`, if its controls pass or cannot be run.

    `requirements` replaces the packages that the commit declares, and `also` adds to them. With `keep`, a
    task is added even if it fails its controls.
    """
    tests, also = ([value] if isinstance(value, str) else value for value in (tests, also))
    clone, folder = Path(repo).expanduser().resolve(), Path(output).expanduser().absolute()
    found = read_commit(clone, commit, base, tests)
    plain = re.sub(r"[^\w.-]+", "-", repo_name(clone), flags=re.ASCII)[:60].strip("_.-") or "task"
    name = f"{plain}-{found.fixed.commit[:8]}" if id is None else id
    if not _ID.fullmatch(name) or name.lower().endswith((".git", ".yaml", ".yml")):
        raise HunklabError(f"The id {name!r} names a folder: use up to 100 letters, digits, `_`, `-` or `.`.")
    issue = (read_text(issue_file, MAX_YAML_BYTES) if issue_file else found.message).strip()
    if not issue:
        raise HunklabError(
            f"{issue_file or 'The commit message'} is empty. Describe the bug in --issue FILE."
        )
    entry: dict[str, Any] = {
        "id": name,
        "repo": f"{repo_name(clone)}.git",
        "commit": found.base.commit,
        "issue_file": f"{name}/issue.md",
        "hidden_tests": f"{name}/tests",
        "fix": f"{name}/fix.patch",
        "test_command": " && ".join([*found.preparation, _grouped(test_command, found) or _pytest(found)]),
    }
    writing.listing_with(folder, entry)  # to refuse before the slow steps
    if image:
        entry["image"] = image
    if requirements is not None or image or not _is_python(found):
        wanted = [*([requirements] if isinstance(requirements, str) else requirements or ()), *also]
    else:
        project, declared = packages.requirements_of(found)
        wanted = pins.pinned([*declared, *also, "pytest"], found, project or plain)
    if wanted:
        entry["requirements"] = wanted
    files = {f"tests/{path}": data for path, data in found.hidden_tests.items()}
    files["issue.md"] = f"{issue}\n".encode()
    files["fix.patch"] = found.patch(without=found.prose)

    result, log = _controls(found, entry, files)
    if found.prose and _gold_fails(result):  # the tests may read it
        whole = files | {"fix.patch": found.patch()}
        again, its_log = _controls(found, entry, whole)
        if again["passed"] or _failing(its_log) != _failing(log):
            files, result, log = whole, again, its_log
    # As in SWE-bench, tests that fail with the fix too do not count, such as those that need a network.
    if not test_command and _gold_fails(result) and 0 < len(failing := _failing(log)) <= MOST_LEFT_OUT:
        plugin = _LEAVE_OUT.format("".join(f"    {test!r},\n" for test in failing))
        more = files | {f"tests/{_PLUGIN}.py": plugin.encode()}
        fewer = entry | {"test_command": f"{entry['test_command']} -p {_PLUGIN}"}
        if (again := _controls(found, fewer, more)[0])["passed"]:
            entry, files, result, log = fewer, more, again | {"left_out": failing}, ""

    added = keep or result["passed"] or result["passed"] is None
    notes = [f"Taken as tests: {shorten(', '.join(found.tests), 300)}", *_notes(result, added)]
    if added:
        made_of = {"hunklab": __version__, "fix_commit": found.fixed.commit, "date": found.date.isoformat()}
        files["controls.json"] = (json.dumps(made_of | result, indent=2) + "\n").encode()
        writing.add(folder, entry, files, found.base)
        notes += [] if issue_file else [f"{_FROM_MESSAGE} if so: {folder / name / 'issue.md'}"]
    return NewTask(name, folder, added, result["cause"], log, tuple(notes))


def _gold_fails(result: dict[str, Any]) -> bool:
    return str(result["cause"]).startswith("gold_fails")


def _failing(log: str) -> list[str]:
    return sorted(set(_FAILED.findall(log)))


def _is_python(commit: Commit) -> bool:
    return bool(commit.pytest_targets()) or any(path.endswith(".py") for path in commit.hidden_tests)


def _grouped(command: str | None, commit: Commit) -> str | None:
    return f"(\n{command}\n)" if command and commit.preparation else command


def _pytest(commit: Commit) -> str:
    if not (targets := commit.pytest_targets()):
        raise HunklabError(
            f"There is no Python test module at or above {next(iter(commit.hidden_tests))}. "
            "Say how its tests are run with --test-command, and for another language also with --image."
        )
    return shlex.join(["python", "-m", "pytest", *(f"./{t}" if t[0] in "-@" else t for t in targets)])


def _controls(commit: Commit, entry: dict[str, Any], files: dict[str, bytes]) -> tuple[dict[str, Any], str]:
    """On a draft that is loaded as the task will be, so that a study finds the result in the cache."""
    with cache.scratch() as draft:
        writing.write_files(draft / entry["id"], files)
        listing = {"tasks": [entry | {"repo": str(commit.base.repo_path)}]}
        (draft / "tasks.yaml").write_text(yaml.safe_dump(listing))
        try:
            (task,) = read_folder(draft)
        except HunklabError as error:
            raise HunklabError(str(error).replace(str(draft / "tasks.yaml"), "The new task")) from None
    if not (controls := run_controls(task, commit.base)).ok:
        unknown = str(controls.cause).startswith("no_sandbox")
        return {
            "passed": None if unknown else False,
            "cause": controls.cause,
        }, "" if unknown else controls.log
    gold = grading.grade(task, commit.base, task.patch)
    if gold.outcome is not Outcome.RESOLVED:
        return {"passed": False, "cause": gold.cause or "gold_fails: the fix does not resolve it"}, gold.log
    return {"passed": True, "cause": None, "fail_to_pass": gold.f2p_total, "pass_to_pass": gold.p2p_total}, ""


def _notes(result: dict[str, Any], added: bool) -> list[str]:
    if result["passed"] is None:
        return [f"Its controls were not run. {result['cause'].partition(': ')[2]}"]
    if not result["passed"]:
        more = (
            "Change --test-command, add a package with --with, or give an --image. --keep adds it as it is."
        )
        return [f"It fails its controls. {result['cause']}", *([] if added else [more])]
    notes = ["It passes both controls: the tests fail before the fix, and pass with it."]
    if result["fail_to_pass"] is not None:
        notes += [
            f"FAIL_TO_PASS tests: {result['fail_to_pass']}. PASS_TO_PASS tests: {result['pass_to_pass']}."
        ]
    if left_out := result.get("left_out"):
        notes += [f"Left out, since they fail with the fix too: {len(left_out)}, such as {left_out[0]}."]
    return notes
