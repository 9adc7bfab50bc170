"""Tasks made of commits. Most are made where there is no sandbox, which spares their controls."""

import asyncio
import json
import os
import re
import shutil
import subprocess

import pytest
from scripted import Raw, ScriptedServer, prompt_of

import hunklab
from hunklab import HunklabError, grading, load_tasks
from hunklab.authoring import new_task, packages
from hunklab.authoring.commit import read_commit
from hunklab.cli import main
from hunklab.edits import PROTOCOLS
from hunklab.grading import trees
from hunklab.grading.controls import Controls
from hunklab.tasks import open_snapshot

BUGGY, FIXED = "def double(n):\n    return n + 2\n", "def double(n):\n    return n * 2\n"
OLD_TEST = "from calc import double\n\n\ndef test_two():\n    assert double(2) == 4\n"
NEW_TEST = f"{OLD_TEST}\n\ndef test_five():\n    assert double(5) == 10\n"
FIX = {"calc.py": FIXED, "tests/test_calc.py": NEW_TEST}


def git(folder, *arguments):
    command = ["git", "-C", folder, "-c", "user.name=t", "-c", "user.email=t@example.org", *arguments]
    return subprocess.check_output(command, text=True).strip()


@pytest.fixture
def repo(make_snapshot):
    files = {
        "calc.py": BUGGY,
        "tests/test_calc.py": OLD_TEST,
        "logo.png": b"\0old",
        "old.txt": b"caf\xe9\r\n",
    }
    return make_snapshot(files).repo_path


def commit(repo, files, message="Multiply in double"):
    for name, content in files.items():
        (repo / name).parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            (repo / name).unlink()
        else:
            (repo / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    git(repo, "add", "-A")
    git(repo, "commit", "-qm", message, "--allow-empty")
    return git(repo, "rev-parse", "HEAD")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "my: tasks"


@pytest.fixture
def make(repo, out, monkeypatch):
    monkeypatch.setattr(new_task, "run_controls", lambda *_: Controls("no_sandbox: There is none here."))

    def make(commit="HEAD", clone=repo, **options):
        return hunklab.task_from_commit(clone, commit, out, **{"requirements": []} | options)

    return make


def test_a_commit_becomes_a_task_that_passes_its_controls(sandbox, repo, out, tmp_path, capsys):
    # The name of a test that is left out begins that of one that counts.
    offline = (
        "\n\ndef test_t():\n    raise OSError('no network')\n\nimport pytest\n\n"
        "@pytest.mark.parametrize('sum', ['1 - 1'])\ndef test_sum(sum):\n    raise OSError('no - network')\n"
    )
    fix = commit(repo, FIX | {"tests/test_calc.py": NEW_TEST + offline})
    (tmp_path / "none.txt").write_text("# only pytest\n")
    command = ["task", repo, "HEAD", "--output", out, "--id", "t", "--requirements", tmp_path / "none.txt"]
    assert main(list(map(str, command))) == 0
    said = capsys.readouterr().out
    assert "passes both controls" in said and "may give the fix away" in said
    result = json.loads((out / "t/controls.json").read_text())
    assert (result["passed"], result["fail_to_pass"], result["pass_to_pass"]) == (True, 1, 1)
    left_out = [f"tests/test_calc.py::test_{name}" for name in ("sum[1 - 1]", "t")]
    assert (result["fix_commit"], result["left_out"]) == (fix, left_out)
    (task,) = load_tasks(out)
    assert grading.grade(task, open_snapshot(task), task.patch).outcome == "resolved"


def test_a_study_on_the_folder_shows_nothing_of_the_future_and_blames_no_changelog(
    sandbox, repo, out, make, tmp_path
):
    commit(repo, {"CHANGES.rst": "Version 1\n"})
    fix = commit(repo, FIX | {"CHANGES.rst": "Version 1\nMultiplies\n"})
    commit(repo, {"calc.py": FIXED + "# a later thought\n", "tests/test_calc.py": NEW_TEST + "# more\n"})
    (tmp_path / "issue.md").write_text("double(5) in calc.py is 7")
    # The second task's base, in the same store, holds the first one's fix and tests.
    make(fix, id="first", issue_file=tmp_path / "issue.md"), make(id="second")
    look = "```bash\ngit log --all -p; grep -r '' . --exclude-dir=.git; cat '%s'\n```" % (
        out / "first/fix.patch"
    )
    wrong = PROTOCOLS["udiff"].example("calc.py", BUGGY, BUGGY.replace("+ 2", "+ n + n - 2"))
    replies = {"single": iter([wrong]), "agent": iter([look, "Done."])}
    with ScriptedServer(lambda request: next(replies[kind])) as server:
        params = {"name": "s", "tasks": {"source": str(out), "ids": ["first"]}}
        params["models"] = [{"name": "m", "base_url": server.base_url}]
        params["conditions"] = [{"name": kind, "kind": kind} for kind in replies]
        for kind in replies:
            asyncio.run(hunklab.open_cell(params, "m", kind, tmp_path / "study").run())
    heard = "\n".join(map(prompt_of, server.requests))
    assert "def test_two" in heard and not re.search(r"n \* 2|test_five|Multipl|later thought", heard)
    row = hunklab.load(tmp_path / "study").set_index("condition").loc["single"]
    assert (row.outcome, row.reason, row.blame) == ("unresolved", "not_fixed", "model")


def test_prose_that_the_tests_read_stays_in_the_fix(sandbox, repo, out):
    commit(repo, FIX | {"prompt.md": "Multiply"})
    new = hunklab.task_from_commit(repo, "HEAD", out, test_command="test -e prompt.md", requirements=[])
    assert new.cause is None and "+Multiply" in load_tasks(out)[0].patch


def test_a_task_that_fails_its_controls_is_added_only_on_request(sandbox, repo, out):
    commit(repo, {"calc.py": BUGGY + "# tidy\n", "tests/test_calc.py": OLD_TEST + "# tidy\n"})
    new = hunklab.task_from_commit(repo, "HEAD", out, test_command="true", requirements=[])
    assert not new.added and new.cause.startswith("passes_unpatched") and not out.exists()
    new = hunklab.task_from_commit(repo, "HEAD", out, test_command="true", requirements=[], keep=True)
    assert json.loads((out / new.id / "controls.json").read_text())["passed"] is False


def test_gone_and_linked_tests_are_so_when_the_tests_run(sandbox, repo, out):
    (repo / "tests/link").symlink_to("../calc.py")
    commit(repo, {"calc.py": FIXED, "tests/test_calc.py": None, "tests/test_new.py": NEW_TEST})
    command = "test ! -e tests/test_calc.py && grep -F '* 2' tests/link  # a comment"
    assert hunklab.task_from_commit(repo, "HEAD", out, test_command=command, requirements=[]).cause is None


def test_the_folder_stands_alone_with_the_past_and_none_of_the_future(repo, out, make, tmp_path):
    first = git(repo, "rev-parse", "HEAD")
    base, fix = commit(repo, {"notes": "x"}), commit(repo, FIX)
    git(repo, "tag", "later", commit(repo, {"later": "secret"}))
    git(repo, "gc", "-q")
    past = set(git(repo, "rev-list", "--objects", "--no-object-names", base).split())
    before = {path: path.stat().st_mtime_ns for path in repo.rglob("*")}
    new = make(fix)
    assert before == {path: path.stat().st_mtime_ns for path in repo.rglob("*")}
    assert "were not run" in str(new)
    assert json.loads((out / new.id / "controls.json").read_text())["passed"] is None
    shutil.rmtree(repo)
    (task,) = load_tasks(out.rename(tmp_path / "moved"))
    assert (task.base_commit, task.problem_statement) == (base, "Multiply in double")
    assert task.test_command == "python -m pytest tests/test_calc.py"
    assert git(task.local_repo, "rev-list", "--all").split() == [base, first]
    everything = git(task.local_repo, "cat-file", "--batch-all-objects", "--batch-check=%(objectname)")
    assert set(everything.split()) == past


def test_base_fix_and_tests_add_up_to_the_commit(repo, out, make):
    moved = {
        "old.txt": None,
        "d/né w.txt": b"caf\xe9\r\n",
        "logo.png": b"\0new",
        "tests/a b.bin": b"\0\xff\r\n",
    }
    (repo / "calc.py").chmod(0o755)
    fixed = hunklab.Snapshot(repo, commit(repo, FIX | moved))
    make()
    (task,) = load_tasks(out)
    base = open_snapshot(task)
    patched = trees.ChangedTree(base, trees.apply(base, task.patch))
    assert {path: entry for path, entry in patched.entries.items() if "tests/" not in path} == {
        path: entry for path, entry in fixed.entries.items() if "tests/" not in path
    }
    assert patched.entries["tests/test_calc.py"] == base.entries["tests/test_calc.py"]
    assert task.hidden_tests == {path: fixed.read(path) for path in fixed.entries if "tests/" in path}


def test_a_merge_or_a_base_stands_for_several_commits(repo, out, make):
    start = git(repo, "rev-parse", "HEAD")
    git(repo, "checkout", "-qb", "fix")
    commit(repo, {"calc.py": FIXED}, "double(5) is 7")
    tip = commit(repo, {"tests/test_calc.py": NEW_TEST}, "Add a test")
    git(repo, "checkout", "-q", "-")
    other = commit(repo, {"notes": "x"})
    git(repo, "merge", "-q", "--no-edit", "fix")
    make(), make(tip, base=start)
    merged, ranged = load_tasks(out)
    assert (merged.base_commit, ranged.base_commit) == (other, start)
    assert merged.patch == ranged.patch and merged.hidden_tests == ranged.hidden_tests
    assert ranged.problem_statement == "double(5) is 7\n\nAdd a test"
    assert merged.problem_statement.startswith(f"{ranged.problem_statement}\n\nMerge")
    with pytest.raises(HunklabError, match="not an ancestor"):
        make(tip, base=other, id="x")


def test_a_shallow_clone_gives_the_history_that_it_has(repo, out, make, tmp_path):
    base, _ = commit(repo, {"notes": "x"}), commit(repo, FIX)
    git(tmp_path, "clone", "-q", "--depth=2", repo.as_uri(), 'a: "clone"')
    make(clone=tmp_path / 'a: "clone"')
    assert git(load_tasks(out)[0].local_repo, "rev-list", "--all") == base
    with pytest.raises(HunklabError, match="no parent.*shallow"):
        make(base, clone=tmp_path / 'a: "clone"')


def test_a_shallow_clone_takes_no_history_from_an_earlier_task(repo, out, make, tmp_path):
    base, _ = commit(repo, {"notes": "x"}), commit(repo, FIX)
    make()
    git(tmp_path, "clone", "-q", "--depth=2", repo.as_uri(), repo.name)
    make(clone=tmp_path / repo.name, id="again")
    assert git(load_tasks(out)[0].local_repo, "rev-list", base) == git(repo, "rev-list", base)


def test_old_files_that_a_partial_clone_lacks_are_not_needed(repo, out, make):
    old = git(repo, "rev-parse", "HEAD:logo.png")
    commit(repo, {"logo.png": b"\0new"}), commit(repo, FIX)
    (repo / ".git/objects" / old[:2] / old[2:]).unlink()
    make()
    assert open_snapshot(load_tasks(out)[0]).read_bytes("logo.png") == b"\0new"


@pytest.mark.parametrize(
    ("files", "options", "words"),
    [
        ({}, {}, "changes nothing"),
        ({"calc.py": FIXED}, {}, "changes no test"),
        ({"calc.py": FIXED, "tests/test_calc.py": None}, {}, "changes no test"),
        ({"tests/test_calc.py": NEW_TEST}, {}, "only tests"),
        ({"calc.go": "", "calc_test.go": ""}, {}, "--test-command"),
        (FIX, {"commit": "HEAD~1"}, "no parent"),
        (FIX, {"commit": "--all"}, "no commit"),
        (FIX, {"id": "../t"}, "names a folder"),
        (FIX, {"tests": "spec/*"}, "matches none"),
        (FIX, {"issue_file": os.devnull}, "is empty"),
        (FIX, {"test_command": "pytest\xa0-q"}, "invisible"),
    ],
)
def test_what_makes_no_task_is_refused_with_nothing_written(repo, out, make, files, options, words):
    commit(repo, files)
    with pytest.raises(HunklabError, match=words):
        make(**options)
    assert not out.exists()


def test_the_issue_and_the_tests_can_be_named(repo, out, make, tmp_path):
    commit(repo, {"calc.py": FIXED, "checks/five.sh": "exit"})
    (tmp_path / "issue.md").write_bytes("\ufeffdouble(5)\r\nis 7".encode())
    new = make(issue_file=tmp_path / "issue.md", tests=["./checks/"], test_command="sh checks/five.sh")
    (task,) = load_tasks(out)
    assert (task.problem_statement, list(task.hidden_tests)) == ("double(5)\nis 7", ["checks/five.sh"])
    assert "give the fix away" not in str(new) and "Taken as tests: checks/five.sh" in str(new)


def test_changed_data_runs_the_nearest_tests(repo):
    commit(repo, {"calc.py": FIXED, "tests/data/five.txt": "10"})
    assert read_commit(repo, "HEAD").pytest_targets() == ["tests/test_calc.py"]


MINE = "- id: mine  # keep me\n  issue: |\n    It fails.\n  hidden_tests: t.py"
SHARED = "repo: calc\ntest_command: python t.py\ncheck_command: 'false'\n"


@pytest.mark.parametrize(
    "listing",
    [
        f"{SHARED}tasks:\n{MINE}\n",
        f"# mine\ntasks:\n    {MINE.replace(chr(10), chr(10) + '    ')}\n\n{SHARED}",
    ],
)
@pytest.mark.parametrize("end", ["\n", ""])
def test_adding_to_a_folder_changes_nothing_in_it(repo, out, make, listing, end):
    (out / "calc").mkdir(parents=True)
    for name, text in {"calc/a.py": "", "t.py": "", "tasks.yaml": listing.rstrip() + end}.items():
        (out / name).write_text(text)
    (mine,) = load_tasks(out)
    (out / "tasks.yaml").chmod(0o600)
    commit(repo, FIX)
    make(id="3.10")
    kept, added = load_tasks(out)
    assert kept == mine and "# keep me" in (out / "tasks.yaml").read_text()
    assert (out / "tasks.yaml").stat().st_mode & 0o777 == 0o600
    assert (added.instance_id, added.check_command) == ("3.10", "")
    for taken in ("mine", "3.10", "calc"):
        with pytest.raises(HunklabError, match="already"):
            make(id=taken)


def test_a_listing_or_a_repository_that_cannot_be_added_to_is_left_alone(repo, out, make):
    commit(repo, FIX)
    out.mkdir()
    (out / "tasks.yaml").write_text("tasks: [{id: a}]\n")
    with pytest.raises(HunklabError, match="as it is laid out"):
        make()
    with pytest.raises(HunklabError, match="is a file"):
        hunklab.task_from_commit(repo, "HEAD", out / "tasks.yaml", requirements=[])
    (out / "tasks.yaml").unlink()
    (out / f"{repo.name}.git").mkdir()
    with pytest.raises(HunklabError, match="in the way"):
        make()
    assert len(list(out.rglob("*"))) == 1


@pytest.mark.parametrize(
    "files",
    [
        {
            "pyproject.toml": "[project]\nname = 'My_Calc'\ndependencies = ['a>=1']\n"
            "optional-dependencies = {more = ['b'], docs = ['sphinx']}\n"
            "[dependency-groups]\ntests = ['my-calc[more]', {include-group = 'x'}]"
        },
        {
            "setup.cfg": "[metadata]\nname = my-calc\n[options]\ninstall_requires =\n  a>=1\n"
            "[options.extras_require]\ntest = b"
        },
        {"setup.py": "NEEDS = ['a>=1']\nsetup('x', name='my.calc', version=v(), install_requires=NEEDS)"}
        | {"requirements/tests.txt": "-e .\nb  # why\nc @ file:///c\n", "pyproject.toml": "not toml"},
    ],
)
def test_declared_packages_are_read_without_running_anything(make_snapshot, files):
    name, wanted = packages.declared(make_snapshot(files))
    assert (name, sorted(map(str, wanted))) == ("my-calc", ["a>=1", "b"])


@pytest.fixture
def index(monkeypatch):
    """A package index on loopback, in which the plugin needs the project itself."""
    releases = {
        "pytest": {"1": "2001"},
        "plugin": {"1": "2001", "2": "2021", "3": "2099"},
        "calc": {"1": "2001", "2": "2021"},
    }
    with ScriptedServer(None) as server:
        for name, years in releases.items():
            links = ""
            for version, year in years.items():
                file = f"/{name}-{version}-py3-none-any.whl"
                uploaded = f'data-upload-time="{year}-01-01T00:00:00Z"'
                links += f'<a href="{file}" {uploaded} data-core-metadata="true">x</a>'
                needs = "Requires-Dist: calc\n" * (name == "plugin")
                about = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needs}"
                server.routes[f"{file}.metadata"] = Raw(200, about)
            server.routes[f"/{name}/"] = Raw(200, links, {"Content-Type": "text/html"})
        for name in ("UV_DEFAULT_INDEX", "UV_INDEX_URL"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("PIP_INDEX_URL", f"http://127.0.0.1:{server.port}")
        yield


@pytest.mark.parametrize("choice", ["bubblewrap", "none"])
def test_packages_are_pinned_to_the_past(choice, request, repo, out, make, index, monkeypatch):
    monkeypatch.setenv("HUNKLAB_SANDBOX", "bubblewrap")
    if choice == "none":
        monkeypatch.setattr("hunklab.sandbox.no_bubblewrap", lambda: "There is none here.")
    else:
        request.getfixturevalue("sandbox")
    # Another branch released the fix before it came to this one.
    monkeypatch.setenv("GIT_AUTHOR_DATE", "2020-06-01T00:00:00Z")
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2022-06-01T00:00:00Z")
    name = "[metadata]\nname = calc\n" if choice == "bubblewrap" else ""  # else the clone's folder says it
    commit(repo, FIX | {"setup.cfg": f"{name}[options]\ntests_require = plugin"})
    git(repo, "clone", "-q", ".", clone := repo / ("other" if name else "calc"))
    make(requirements=None, clone=clone)
    # The plugin is as new as this Python needs, and the project is from before its fix.
    assert load_tasks(out)[0].requirements == ("calc==1", "plugin==2", "pytest==1")
    with pytest.raises(HunklabError, match="(?s)absent.*--requirements"):
        make(requirements=None, also=["absent"], id="other")
