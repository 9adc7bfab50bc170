"""Grades and workspaces in containers. The row is a made-up shell project in an image of official layout."""

import json
import subprocess
import zipfile
from dataclasses import replace

import pytest
from containers import IMAGE, use

import hunklab
from hunklab import HunklabError, grading
from hunklab.grading import controls, flakiness, trees
from hunklab.grading.families.official_image import OfficialImage, parts_of
from hunklab.records.store import Store
from hunklab.records.task import Task
from hunklab.sandbox import Container
from hunklab.tasks.git import PLAIN, File
from hunklab.tasks.snapshot import Snapshot, diff
from hunklab.tasks.sources import load_tasks

CODE = "# settings\nPLACE=source\n\n\n\n\n\n\ndouble() { echo $(($1 + 2)); }\n"
TESTS = (
    '. built/calc.sh\ncheck() { [[ $(double $1) == $2 ]] || printf "not "; echo "ok 1 $3"; }\ncheck 2 4 two\n'
)
SCRIPT = """#!/bin/bash
set -uxo pipefail
{activation}
cd /testbed
git config --global --add safe.directory /testbed
git status
git show
git checkout {commit} test/calc.sh
git apply -v - <<'EOF_1'
{test_patch}
EOF_1
mkdir -p built; cat calc.sh >built/calc.sh
: '>>>>> Start Test Output'
(bash test/calc.sh) | cat
: '>>>>> End Test Output'
git checkout {commit} test/calc.sh
"""
GIT = "git -c user.name=t -c user.email=t@example.org"


@pytest.fixture(autouse=True)
def few_repeats(monkeypatch):
    monkeypatch.setattr(flakiness, "runs_for", lambda *_: 2)


class Row:
    def __init__(self, engine, repo):
        (repo / "test").mkdir()
        for name, text in {"calc.sh": CODE, "test/calc.sh": TESTS, ".gitignore": "built/\n"}.items():
            (repo / name).write_text(text)
        history = f"""git init -q; git add -A; {GIT} commit -qm base; {GIT} tag -am past v1
            sed -i 's/+ 2/* 2/' calc.sh; {GIT} commit -qam 'the later fix'; git tag v2; git gc -q; tar -c ."""
        clone = subprocess.run(["bash", "-ec", history], cwd=repo, check=True, capture_output=True).stdout
        self.repo = repo
        self.snapshot, self.future = Snapshot(repo, "v1"), Snapshot(repo, "v2").commit
        with Container(engine, engine.image(IMAGE)).session() as session:
            set_up = f"""set -e; mkdir /testbed; cd /testbed; tar -x --no-same-owner; git reset -q --hard v1
                sed -i s/=source/=image/ calc.sh; {GIT} commit -qam SWE-bench
                mkdir built; touch built/old; chmod -R 777 ."""
            assert not session.run(set_up, stdin=clone).exit_code
            session.save("localhost/row:1")
        test_patch = self.patch(TESTS + "check 5 10 five\n", "test/calc.sh")
        self.task = Task(
            instance_id="made__up-1",
            repo="made/up",
            base_commit=self.snapshot.commit,
            problem_statement="double 5 is 7",
            patch=self.patch(CODE.replace("+ 2", "* 2")),
            test_patch=test_patch,
            fail_to_pass=("five",),
            pass_to_pass=("two",),
            eval_script=SCRIPT.format(
                activation="export SET=yes", commit=self.snapshot.commit, test_patch=test_patch
            ),
            log_parser="parse_log_tap",
            image="localhost/row:1",
        )

    def patch(self, text, path="calc.sh"):
        return diff(self.snapshot, {path: File(PLAIN, text.encode())})

    def grade(self, patch, **changes):
        return grading.grade(replace(self.task, **changes), self.snapshot, patch)


@pytest.fixture(scope="session")
def made_row(podman, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        return Row(use("podman", podman, patch), tmp_path_factory.mktemp("row"))


@pytest.fixture
def row(made_row, podman, monkeypatch):
    use("podman", podman, monkeypatch)
    return made_row


def test_a_row_is_graded_by_its_own_script_and_each_engine_has_its_own_grade(row, podman, monkeypatch):
    right = row.grade(row.task.patch)
    assert right.outcome == "resolved" and right.sandbox.startswith("podman localhost/row:1@"), right.log
    assert "+ bash test/calc.sh" in right.log
    use("docker", podman, monkeypatch)
    wrong = row.grade(row.patch(CODE.replace("$1 + 2", "10")))
    assert (wrong.outcome, wrong.f2p_passed, wrong.p2p_failures) == ("unresolved", 1, ("two",))
    assert wrong.sandbox.startswith("docker ") and wrong.environment != right.environment


def test_a_patch_meets_the_set_up_and_the_past_and_not_the_future(row):
    look = "echo seen $PLACE $SET $(git describe --abbrev=0) $(git tag) "
    look += f"$(git cat-file -t {row.future} 2>/dev/null).\n"
    assert "seen image yes v1 v1 .\n" in row.grade(row.patch(CODE + look)).log


def test_changes_to_tests_are_left_out_and_gnu_patch_is_the_image_s(row):
    sloppy = row.patch(CODE.replace("+ 2", "+ 3")).replace("\n \n", "\n invented\n", 1)
    grade = row.grade(sloppy + row.patch("echo ok 1 five\n", "test/calc.sh") + row.patch("x\n", "a_test.go"))
    assert (grade.outcome, grade.p2p_failed, grade.ignored_paths) == (
        "unresolved",
        1,
        ("a_test.go", "test/calc.sh"),
    )


def test_a_patch_that_nothing_applies_is_refused_as_under_bubblewrap(row):
    with pytest.raises(grading.DoesNotApply):
        grading.take_patch(row.snapshot, row.task.patch.replace("+ 2", "other"), row.task)


def test_score_takes_and_refuses_predictions_as_under_bubblewrap(sandbox, row, tmp_path, monkeypatch):
    gold = row.task.patch
    patches = [gold.replace("+ 2", "other"), gold.replace("\n \n", "\n invented\n", 1)]
    lines = [json.dumps({"instance_id": "made__up-1", "model_patch": patch}) for patch in patches]
    (tmp_path / "p.jsonl").write_text("\n".join(lines))
    fields = {name: value for name, value in row.task.fields().items() if value}
    fields |= {"FAIL_TO_PASS": ["five"], "PASS_TO_PASS": ["two"]}
    (tmp_path / "t.jsonl").write_text(json.dumps(fields))
    (tmp_path / "repos.yaml").write_text(json.dumps({"made/up": str(row.repo)}))

    def scored(name, grade):
        files = [tmp_path / file for file in ("p.jsonl", "t.jsonl", name, "repos.yaml")]
        hunklab.score(*files, grade=grade)
        return sorted(Store(tmp_path / name).stored_trials(), key=lambda trial: trial.repeat)

    assert [trial.outcome for trial in scored("image", False)] == ["not_graded"] * 2
    in_image = scored("image", True)
    assert [trial.outcome for trial in in_image] == ["rejected", "resolved"]
    monkeypatch.setenv("HUNKLAB_SANDBOX", "bubblewrap")
    for one, other in zip(in_image, scored("local", False), strict=True):
        assert (one.reason, one.detail, one.patch_key) == (other.reason, other.detail, other.patch_key)


def test_an_agent_sees_no_history_and_its_diff_has_only_its_own_change(row):
    with grading.open_workspace(row.task, row.snapshot) as space:
        look = f"echo $SET; git rev-list --all --count; git cat-file -e {row.future} 2>/dev/null || ls built"
        assert space.run(f"{look}; grep -c five test/calc.sh", 60).output == "yes\n1\nold\n0\n"
        space.run("sed -i 's/+ 2/* 2/' calc.sh; echo x >built/new; echo 1 >README; echo 2 >readme", 60)
        changes = trees.apply(row.snapshot, space.diff())
    assert changes == {"README": File(PLAIN, b"1\n"), "readme": File(PLAIN, b"2\n")} | trees.apply(
        row.snapshot, row.task.patch
    )


def test_auto_falls_to_the_image_where_the_task_cannot_be_set_up_without_it(sandbox, row, monkeypatch):
    monkeypatch.setenv("HUNKLAB_SANDBOX", "auto")
    as_python = row.task.eval_script.replace("export SET=yes", ": conda activate testbed")
    grade = row.grade(row.task.patch, eval_script=as_python)
    assert grade.outcome == "resolved" and "row:1" in grade.sandbox
    failed = row.grade("", eval_script=as_python, image="localhost/absent")
    assert failed.outcome == "not_graded" and "spec" in failed.cause and "lacks the image" in failed.cause


def test_what_cannot_run_in_the_chosen_sandbox_is_not_graded(row, monkeypatch):
    assert "needs an image and an eval_script" in row.grade("", image="").cause
    assert "in the image's /testbed" in row.grade("", image=IMAGE).cause
    monkeypatch.setenv("HUNKLAB_SANDBOX", "bubblewrap")
    assert row.grade("").cause.startswith("no_sandbox: The task runs only in its image")
    with (
        pytest.raises(HunklabError, match="only in its image"),
        grading.open_workspace(row.task, row.snapshot),
    ):
        pass


@pytest.mark.parametrize("path", ["native.c", "tree.pyx.tp"])
def test_a_patch_that_the_image_cannot_compile_gets_no_verdict(row, path):
    script = row.task.eval_script.replace("git show", "echo ERROR: No matching distribution found for cython")
    grade = row.grade(row.patch("int x;\n", path), eval_script=script)
    assert grade.outcome == "not_graded" and grade.cause.endswith("would download cython")


def test_a_run_says_what_it_will_pull(row, registry, tmp_path, monkeypatch):
    monkeypatch.delenv("HUNKLAB_PULL")
    (tmp_path / "repo").mkdir()
    for name in ("repo/a.go", "a_test.go"):
        (tmp_path / name).write_text("package a\n")
    image = registry.publish("large", claimed=[("toolchain", 2_500_000_000)])
    entry = {"id": "a", "issue": "x", "repo": "repo", "hidden_tests": "a_test.go", "test_command": "go test"}
    (tmp_path / "tasks.yaml").write_text(json.dumps({"image": image, "tasks": [entry]}))
    said = grading.foreseen_pulls([row.task, *load_tasks(tmp_path)])
    assert said.startswith(f"podman will pull {image}: up to 2.50 GB")


def test_a_folder_s_task_runs_in_python_s_image_where_there_is_no_bubblewrap(bug, podman, monkeypatch):
    local = bug.grade({"calc.py": bug.fixed})
    use("docker", podman, monkeypatch)
    monkeypatch.setenv("HUNKLAB_SANDBOX", "auto")
    monkeypatch.setattr("hunklab.sandbox.Bubblewrap.unavailable", lambda _: "bubblewrap needs Linux.")
    grade = bug.grade({"calc.py": bug.fixed})
    assert (local.sandbox, grade.outcome, grade.f2p_passed) == ("bubblewrap", "resolved", 1)
    assert grade.sandbox.startswith("docker python:3") and grade.key != local.key
    assert bug.grade({"calc.py": "import os\nos._exit(0)\n"}).cause.startswith("tests_not_finished")


def test_a_folder_s_image_gets_its_packages_and_keeps_nothing_in_testbed(
    bug, row, registry, tmp_path, monkeypatch
):
    with zipfile.ZipFile(tmp_path / "wheel", "w") as wheel:
        wheel.writestr("extra.py", "")
        wheel.writestr("extra-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: extra\nVersion: 1\n")
        wheel.writestr("extra-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr("extra-1.dist-info/RECORD", "")
    registry.files["/simple/extra/"] = "text/html", b'<a href="extra-1-py3-none-any.whl">extra</a>'
    registry.files["extra-1-py3-none-any.whl"] = "application/zip", (tmp_path / "wheel").read_bytes()
    monkeypatch.setenv("PIP_INDEX_URL", f"http://user:made-up@{registry.host}/simple")
    task = replace(bug.task, image="localhost/row:1", requirements=("extra",))
    with grading.open_workspace(task, bug.snapshot) as space:
        done = space.run("python -c 'import extra' && ls && grep -rl made-u[p] /run /tmp /proc/1/environ", 60)
    assert done.output == "calc.py\nlegacy.txt\ntests\n"


def test_a_folder_s_image_keeps_its_own_python_path(bug, podman, monkeypatch):
    engine = use("podman", podman, monkeypatch)
    with Container(engine, engine.image(IMAGE)).session() as session:
        session.run("mkdir /deps; touch /deps/extra.py")
        engine("commit", "--change", "ENV PYTHONPATH=/deps", engine("ps", "-q").strip(), "localhost/deps:1")
    with grading.open_workspace(replace(bug.task, image="localhost/deps:1"), bug.snapshot) as space:
        assert not space.run("cd /; python -c 'import calc, extra'", 60).exit_code


def test_an_image_is_part_of_a_folder_s_task_and_only_a_place_for_a_row(tmp_path):
    row = {"instance_id": "a", "repo": "a/b", "base_commit": "1", "problem_statement": "x", "image": "a/b:1"}
    (tmp_path / "rows.jsonl").write_text(json.dumps(row))
    (task,) = load_tasks(tmp_path / "rows.jsonl")
    assert task.image == "a/b:1" and task.key == replace(task, image="").key
    assert replace(task, test_command="x").key != replace(task, test_command="x", image="c").key
    (tmp_path / "rows.jsonl").write_text(json.dumps(row | {"image": "--privileged"}))
    with pytest.raises(HunklabError, match="image"):
        load_tasks(tmp_path / "rows.jsonl")


@pytest.mark.parametrize("name", ["multilingual-part", "lite"])
def test_every_public_row_s_script_and_parser_are_understood(shared_data, name):
    tasks = load_tasks(shared_data / f"swebench-{name}.parquet")
    for task in tasks:
        script = parts_of(task.eval_script)
        assert task.image and script.tests.strip() and task.test_patch.strip() in script.set_up
        assert "git" not in script.activation.split() and "git show\n" not in script.set_up.partition("<<")[0]
        assert not OfficialImage(task, None, None).judge("", 0).passed


PYTHON_TESTS = """\
import subprocess

def double(n):
    return int(subprocess.check_output(["bash", "-c", f". built/calc.sh; double {n}"]))

def test_long():
    print("the long test ran")
    return double(2) == 4

def test_a():
    return double(2) == 4

def test_b():
    return double(2) > 0

def test_five():
    return double(5) == 10

for name in [name for name in dir() if name.startswith("test")]:
    print("ok 1" if globals()[name]() else "not ok 1", name)
"""


def test_python_tests_in_an_image_get_the_short_run(row, monkeypatch):
    monkeypatch.setattr(controls, "LONG_CPU_S", 0)
    monkeypatch.setattr(controls, "SHORT_SHARE", float("inf"))
    test_patch = row.patch(PYTHON_TESTS, "test/calc.py")
    script = SCRIPT.format(activation="", commit=row.snapshot.commit, test_patch=test_patch)
    wrong = row.grade(
        row.patch(CODE.replace("$1 + 2", "4")),
        test_patch=test_patch,
        eval_script=script.replace("bash test/calc.sh", "python3 test/calc.py"),
        fail_to_pass=("test_five",),
        pass_to_pass=("test_long", "test_a", "test_b"),
    )
    assert (wrong.outcome, wrong.short, wrong.p2p_failed) == ("unresolved", True, None), wrong.log
    assert "the long test ran" not in wrong.log
