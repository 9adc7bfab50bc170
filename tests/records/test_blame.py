"""The rule of blame, on rows that hold only evidence."""

import itertools

import pytest

from hunklab.grading.flakiness import Flaky
from hunklab.records import signs
from hunklab.records.blame import cause_of, flags_of
from hunklab.records.record import Sign, TrialDetails, TrialRecord
from hunklab.records.store import Store

RULED_OUT = {"had_code": True, "prompt_intact": True, "finishes_known": True}
CUT = Sign(signs.REPLY_CUT, 1, "Cut.", "output_truncated")
REFUSED = Sign(signs.EDIT_REFUSED, 2, "Refused.", "overlong_hunk")


def row(outcome, **fields):
    trial = {"model": "m", "condition": "c", "instance_id": "t", "repo": "r", "repeat": 0, "origin": "run"}
    return TrialRecord(outcome=outcome, **trial | RULED_OUT | fields)


def counts(*numbers):
    return dict(zip(("f2p_passed", "f2p_total", "p2p_failed", "p2p_total"), numbers, strict=True))


@pytest.mark.parametrize(
    ("outcome", "fields", "reason", "blame"),
    [
        ("unresolved", counts(0, 2, 1, 9), "not_fixed", "model"),
        ("unresolved", counts(1, 2, 0, 9), "partly_fixed", "model"),
        ("unresolved", counts(2, 2, 1, 9), "regression", "model"),
        ("unresolved", counts(0, 2, 9, 9), "tests_broken", "model"),
        ("unresolved", {}, "tests_failed", "model"),
        (
            "unresolved",
            {"grade_cause": "time_limit: the tests took more than 9 s of CPU"},
            "tests_broken",
            "model",
        ),
        (
            "unresolved",
            {"grade_cause": "time_limit: 9 s, as set by HUNKLAB_GRADE_TIMEOUT_S"},
            "tests_broken",
            "budget",
        ),
        ("unresolved", counts(0, 2, 0, 9) | {"had_code": False}, "not_fixed", "retrieval"),
        ("unresolved", counts(1, 2, 0, 9) | {"stop": "round_limit"}, "partly_fixed", "budget"),
        ("unresolved", counts(0, 2, 0, 9) | {"signs": (CUT,)}, "not_fixed", "budget"),
        ("rejected", {"reason": "no_change", "signs": (CUT, REFUSED)}, "output_truncated", "budget"),
        ("rejected", {"reason": "no_change", "signs": (REFUSED,)}, "overlong_hunk", "parser"),
        ("rejected", {"reason": "round_limit", "signs": (Sign(signs.ACTION_LOOP),)}, "action_loop", "model"),
        ("rejected", {}, "unrecorded", "unknown"),
        ("error", {"reason": "timeout", "had_code": False}, "timeout", "server"),
        ("not_graded", {"grade_cause": "flaky: by chance"}, "flaky_task", "task"),
        ("not_graded", {"grade_cause": "no_environment: no such package"}, "workspace_failed", "environment"),
    ],
)
def test_the_earliest_cause_stands(outcome, fields, reason, blame):
    assert cause_of(row(outcome, **fields))[:2] == (reason, blame)


def test_the_model_is_blamed_only_where_all_else_is_ruled_out():
    for values in itertools.product([True, None], repeat=3):
        lost = row("unresolved", **dict(zip(RULED_OUT, values, strict=True)))
        assert cause_of(lost).blame == ("model" if all(values) else "unknown")


def test_a_trial_that_is_not_lost_has_no_cause_and_keeps_its_flags():
    won = row("resolved", had_code=False, signs=(CUT,))
    assert cause_of(won) is None and flags_of(won, None) == ("lines_not_shown", "reply_cut")
    assert cause_of(row("not_graded", grade_cause="grading is off")) is None
    lost = row("rejected", reason="no_change", signs=(CUT, REFUSED))
    assert flags_of(lost, cause_of(lost)) == ("edit_refused",)


@pytest.mark.parametrize(
    ("patch", "stands"), [("the gold patch", False), ("no patch", False), ("this patch", True)]
)
def test_a_task_that_is_found_flaky_takes_back_its_earlier_verdicts(tmp_path, patch, stands):
    store = Store(tmp_path)
    rows = [
        {"outcome": "unresolved", "graded_by": "hunklab"},
        {"outcome": "not_graded", "grade_cause": Flaky(patch, "").cause},
        {"outcome": "resolved", "graded_by": "official"},
        {"outcome": "resolved", "graded_by": "hunklab", "task_key": "other"},
    ]
    for repeat, fields in enumerate(rows):
        names = {"model": "m", "condition": "c", "instance_id": "a", "repo": "r", "task_key": "a"}
        store.add_trial(TrialRecord(**names | fields, repeat=repeat, origin="score"))
    first, _, *others = store.current_trials()
    assert (first.outcome, first.blame == "task") == (
        ("unresolved", False) if stands else ("not_graded", True)
    )
    assert [row.outcome for row in others] == ["resolved"] * 2


@pytest.mark.parametrize(("last", "loops"), [("ls", True), ("touch a.py", False)])
def test_a_last_action_with_no_answer_does_not_hide_a_loop(last, loops):
    action = {
        "kind": "action",
        "flow": "main",
        "tool": "shell",
        "code": "ls",
        "output": "a.py",
        "exit_code": 0,
    }
    unanswered = action | {"code": last, "output": "", "exit_code": None}
    events = [*[action] * 5, unanswered, {"kind": "stop", "stop": "round_limit"}]
    assert (signs.ACTION_LOOP in [sign.kind for sign in signs.signs_of(TrialDetails(events=events))]) == loops
