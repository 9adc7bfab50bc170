import pytest
from containers import use
from hypothesis import given, settings
from hypothesis import strategies as st

from hunklab import HunklabError, grading, sanitize
from hunklab.grading import trees
from hunklab.tasks.git import EXECUTABLE, PLAIN, File
from hunklab.tasks.snapshot import SYMLINK, diff


@pytest.fixture(params=["bubblewrap", "podman"])
def space(request, bug, monkeypatch):
    if request.param == "podman":
        use("podman", request.getfixturevalue("podman"), monkeypatch)
    with grading.open_workspace(bug.task, bug.snapshot) as opened:
        yield opened


def test_it_has_no_hidden_test_and_no_history(space):
    assert (
        space.run("ls tests; git rev-list --all --count; git status --short", 60).output == "__init__.py\n1\n"
    )
    assert space.diff() == ""


def test_files_last_between_commands(space):
    space.run("cat > /tmp/note", 60, stdin="kept")
    done = space.run("cat /tmp/note; echo ' too' >&2; exit 3", 60)
    assert (done.exit_code, done.output, done.timed_out) == (3, "kept too\n", False)
    assert space.run("sleep 600", 0.2).timed_out


def test_the_diff_is_exact_and_has_no_debris(bug, space):
    space.run(
        "sed -i 's/+ 2/* 2/' calc.py; printf '\\xff\\r\\n' >> legacy.txt; rm tests/__init__.py; "
        "echo 1 > 'new é.sh'; chmod +x new*; touch .gitignore; python -m compileall -q calc.py; "
        "mkdir build; echo x > build/x.py; echo x > run.log; head -c 9 /dev/zero > out.bin; mkfifo pipe; "
        "git add calc.py; git -c user.name=a -c user.email=a@b commit -qm mine",
        60,
    )
    assert trees.apply(bug.snapshot, space.diff()) == {
        "calc.py": File(PLAIN, bug.fixed.encode()),
        "legacy.txt": File(PLAIN, b"caf\xe9\r\nend\xff\r\n"),
        "new é.sh": File(EXECUTABLE, b"1\n"),
        "tests/__init__.py": None,
    }


@pytest.mark.parametrize("name", ["my_env", "tools/py", "tests", "."])
def test_a_virtual_environment_is_no_part_of_the_diff(bug, space, name):
    done = space.run(
        f"python -m venv --without-pip {name} && echo x > tests/mine.py && mkdir -p c/conda-meta", 60
    )
    space.run("echo x > c/conda-meta/history; echo x > c/tool.py", 60)
    assert not done.exit_code and list(trees.apply(bug.snapshot, space.diff())) == ["tests/mine.py"]


def test_edits_apply_to_the_files_as_they_are(bug, space):
    space.run("sed -i 's/+ 2/+ 3/' calc.py", 60)
    reply = "--- a/calc.py\n+++ b/calc.py\n@@ -2 +2 @@\n-    return n + 3\n+    return n * 2\n"
    space.apply(sanitize(reply, space.view()).patch)
    assert space.run("python -c 'import calc; print(calc.double(5))'", 60).output == "10\n"
    with pytest.raises(HunklabError, match="does not apply"):
        space.apply(reply)
    assert space.diff() == bug.task.patch


def test_links_and_git_settings_reach_nothing_on_the_host(bug, space, tmp_path):
    (tmp_path / "__init__.py").write_text("private")
    space.run(
        f"rm -r tests calc.py; ln -s {tmp_path} tests; ln -s {tmp_path}/__init__.py calc.py; "
        f"git config core.fsmonitor 'touch {tmp_path}/ran'; git config diff.external 'touch {tmp_path}/ran'",
        60,
    )
    assert "private" not in space.diff()
    assert space.view().entries["calc.py"].mode == SYMLINK
    assert "tests/__init__.py" not in space.view()
    with pytest.raises(HunklabError):
        space.apply(bug.patch({"tests/new.py": "x\n"}))
    assert [path.name for path in tmp_path.iterdir()] == ["__init__.py"]


def test_a_file_and_a_folder_can_trade_places(bug, space):
    space.run("rm -r tests calc.py; echo 1 > tests; mkdir calc.py; echo 2 > calc.py/x", 60)
    patch = space.diff()
    with grading.open_workspace(bug.task, bug.snapshot) as other:
        other.apply(patch)
        assert other.run("cat tests calc.py/x", 60).output == "1\n2\n"


contents = st.none() | st.builds(
    File,
    st.sampled_from([PLAIN, EXECUTABLE]),
    st.lists(st.sampled_from([b"a", b"\n", b"\r\n", b"\xff", b"\0", b"-- ", b" "])).map(b"".join),
)
versions = st.dictionaries(st.sampled_from(["a.py", "d/b c", 'é"\t', "\udcff"]), contents)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(versions, versions)
def test_a_diff_applies_to_exactly_its_changes(before, changes):
    class Nothing:
        entries = {}

    files = trees.ChangedTree(Nothing, before)
    expected = {path: file for path, file in changes.items() if file != before.get(path)}
    assert trees.apply(files, diff(files, changes)) == expected


def test_a_rename_moves_the_file(make_snapshot):
    patch = "diff --git a/a b/b\nsimilarity index 100%\nrename from a\nrename to b\n"
    assert trees.apply(make_snapshot({"a": "1\n"}), patch) == {
        "a": None,
        "b": File(PLAIN, b"1\n"),
    }
