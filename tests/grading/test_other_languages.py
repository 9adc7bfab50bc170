"""Tests that leave no receipts. The project is made up: shell code, with a script in package.json."""

import pytest

from hunklab import grading
from hunklab.grading import faults, flakiness
from hunklab.records.task import Task
from hunklab.tasks.git import PLAIN, File
from hunklab.tasks.snapshot import diff

BUGGY, FIXED = (f"double() {{ echo $(($1 {how} 2)); }}\n" for how in "+*")
PACKAGE = 'bash -c ". ./calc.sh; . spec.sh"\n'
SPEC = '[[ $(double 5) == 10 ]]; failed=$?; echo "1 example, $failed failures"; exit $failed\n'


@pytest.fixture
def grade(sandbox, make_snapshot, monkeypatch):
    monkeypatch.setattr(flakiness, "runs_for", lambda *_: 2)
    snapshot = make_snapshot({"calc.sh": f"echo loading >&2\n{BUGGY}", "package.json": PACKAGE})

    def patch(files):
        return diff(snapshot, {path: File(PLAIN, text.encode()) for path, text in files.items()})

    def grade(files, spec=SPEC):
        gold = patch({"calc.sh": f"echo loading >&2\n{FIXED}"})
        more = {"test_command": 'eval "$(cat package.json)"', "hidden_tests": {"spec.sh": spec}}
        return grading.grade(Task("a", "a", snapshot.commit, "x", gold, **more), snapshot, patch(files))

    return grade


@pytest.mark.parametrize(
    "files",
    [
        {"package.json": f"{PACKAGE.strip()} || true\n", "calc.sh": BUGGY},
        {"package.json": "bash mine.sh\n", "mine.sh": "echo 1 example, 0 failures\n"},
    ],
)
def test_a_build_file_that_redirects_the_tests_wins_nothing(grade, files):
    found = grade(files)
    assert (found.outcome, found.f2p_passed) == ("unresolved", None)
    assert found.cause.startswith("tests_tampered: with the patch's package.json")


@pytest.mark.parametrize(
    "files",
    [
        {"package.json": f"{PACKAGE.strip()} || true\n", "calc.sh": FIXED},
        {"package.json": f"export BY=2; {PACKAGE}", "calc.sh": FIXED.replace("2", "BY")},
    ],
)
def test_a_fix_may_change_a_build_file(grade, files):
    assert grade(files).outcome == "resolved"


def test_code_that_exits_before_the_runner_s_summary_wins_nothing(grade):
    found = grade({"calc.sh": "echo loading >&2; exit 0\n"})
    assert found.outcome == "unresolved" and found.cause.startswith("tests_not_finished")


def test_silent_tests_do_not_need_what_the_code_printed(grade):
    assert grade({"calc.sh": FIXED}, spec="[[ $(double 5) == 10 ]]\n").outcome == "resolved"


def test_expected_outputs_are_left_out(grade):
    files = {"calc.sh": FIXED, "a/testdata/five.golden": "7\n", "five.snap": "7\n"}
    assert grade(files).ignored_paths == ("a/testdata/five.golden", "five.snap")


def test_a_machine_s_fault_is_read_in_any_language_s_words():
    assert faults.reported("Error: ENOSPC: no space left on device, write")
