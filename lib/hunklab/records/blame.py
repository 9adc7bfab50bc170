"""Why a trial was lost, and to whom. This is the only place that decides it.

Blame is a claim, and needs evidence: the model gets it only where the record rules the other parties out.
"""

from typing import NamedTuple

from msgspec.structs import replace

from hunklab.reasons import Blame, Outcome, Reason
from hunklab.records import signs
from hunklab.records.record import VERDICT, Sign, TrialRecord

# The code of a Grade's cause, where a patch got no verdict for a fault that is not its own.
_NOT_GRADED = {
    "flaky": Reason.FLAKY_TASK,
    "gold_fails": Reason.BROKEN_TASK,
    "passes_unpatched": Reason.BROKEN_TASK,
    "tests_do_not_run": Reason.BROKEN_TASK,
    "no_environment": Reason.WORKSPACE_FAILED,
    "grader_failed": Reason.HARNESS_ERROR,
}
_FLAKY_CONTROL = ("flaky: with the gold patch", "flaky: with no patch")
_UNCLEAR = ("unclear:", "does_not_apply:")  # and where a patch failed for one that may not be
_LIMITS = {reason.value for reason in Reason if reason.blame is Blame.BUDGET}
_LOOPS = {Reason.DEGENERATE_OUTPUT, Reason.ACTION_LOOP, Reason.REPLY_TOO_LARGE}
# Faults in the form of a reply, which the choice of code in its prompt does not explain.
_OF_FORM = {
    *_LOOPS,
    *(Reason.EMPTY_EXTRACTION, Reason.PLACEHOLDER_HUNK, Reason.TRUNCATED_HUNK, Reason.OVERLONG_HUNK),
    *(Reason.MALFORMED_METADATA, Reason.UNSAFE_PATH),
}
# Where this many tests passed before, and none passes now, the patch kept them from running.
_MANY_TESTS = 5


class Cause(NamedTuple):
    reason: Reason  # what happened
    blame: Blame  # whose fault that was
    detail: str
    step: int | None = None


def cause_of(row: TrialRecord) -> Cause | None:
    """From a stored row, whatever made it. None for a trial that is not known to be lost."""
    if row.outcome == Outcome.RESOLVED:
        return None
    if row.outcome == Outcome.NOT_GRADED:
        reason = _NOT_GRADED.get((row.grade_cause or "").partition(":")[0])
        return Cause(reason, reason.blame, row.grade_cause or "") if reason else None
    end = _ending(row)
    if row.had_code is False and row.outcome != Outcome.ERROR:  # an unanswered prompt misled nobody
        why = "The prompt did not show every line that the fix changes."
        return _because(end, Blame.RETRIEVAL, why, _steps(row)[0])
    if obstacle := first_obstacle(row):
        return _of_obstacle(row, obstacle, end)
    if row.lands_repaired and row.outcome == Outcome.REJECTED:
        return end._replace(blame=Blame.PARSER)
    if end.blame is Blame.BUDGET and row.actions == 0 and (unclear := _unclear(row)):
        return _because(end, Blame.UNKNOWN, unclear.detail, unclear.step)  # no work was cut short
    if end.blame is not Blame.MODEL:
        return end
    if row.stop in _LIMITS and not _loop(row):
        return _because(end, Blame.BUDGET, f"The episode was cut short ({row.stop}).", _steps(row)[1])
    if doubt := _doubt(row, end.reason):
        return _because(end, Blame.UNKNOWN, doubt.detail, doubt.step or end.step)
    return end


def first_obstacle(row: TrialRecord) -> Sign | None:
    return next((sign for sign in row.signs if sign.reason and not sign.overcome), None)


def without_chance(rows: list[TrialRecord]) -> list[TrialRecord]:
    """Where a task's controls turned out flaky, the verdicts that it gave before that do not stand."""
    flaky = {
        row.task_key: row.grade_cause for row in rows if (row.grade_cause or "").startswith(_FLAKY_CONTROL)
    }
    withdrawn = dict.fromkeys((*VERDICT, "first_resolved", "any_resolved")) | {"outcome": Outcome.NOT_GRADED}
    return [
        replace(row, **withdrawn | {"grade_cause": flaky[row.task_key]})
        if row.task_key in flaky and row.graded_by == "hunklab"
        else row
        for row in rows
    ]


def flags_of(row: TrialRecord, cause: Cause | None) -> tuple[str, ...]:
    """The handicaps that a trial had, but for the one that lost it."""
    kinds = [
        sign.kind
        for sign in row.signs
        if not (cause and sign.step == cause.step and sign.detail in cause.detail)
    ]
    if row.had_code is False and not (cause and cause.blame is Blame.RETRIEVAL):
        kinds.insert(0, "lines_not_shown")
    return tuple(dict.fromkeys(kinds))


def _ending(row: TrialRecord) -> Cause:
    """The last thing that went wrong, with the blame that it has by itself."""
    if row.outcome == Outcome.UNRESOLVED:
        reason, detail = _of_tests(row)
        if "as set by HUNKLAB_" in detail:
            return Cause(reason, Blame.BUDGET, detail)
        loop = _loop(row)
        step = loop.step if loop else _steps(row)[1] if row.stop else None  # where an agent handed in
        return Cause(
            reason, Blame.UNKNOWN if detail.startswith(_UNCLEAR) else Blame.MODEL, detail, step or None
        )
    reason = Reason(row.reason or Reason.UNRECORDED)
    if (
        reason != Reason.OUTPUT_TRUNCATED
        and reason.blame in (Blame.BUDGET, Blame.MODEL)
        and (loop := _loop(row))
    ):
        return Cause(Reason.ACTION_LOOP, Blame.MODEL, f"{loop.detail} {row.detail or ''}".strip(), loop.step)
    return Cause(reason, reason.blame, row.detail or "", _steps(row)[1])


def _steps(row: TrialRecord) -> tuple[int | None, int | None]:
    """The first and the last call that led to the verdict: with `samples`, those of the chosen draw."""
    if row.chosen_sample:
        return row.chosen_calls or (None, None)
    return 1, row.calls or None


def _of_tests(row: TrialRecord) -> tuple[Reason, str]:
    if (row.grade_cause or "").startswith("not_fixed:"):
        return Reason.NOT_FIXED, f"{row.grade_cause}."
    if row.grade_cause:
        return Reason.TESTS_BROKEN, f"{row.grade_cause}."
    fixed, to_fix, broken, others = row.f2p_passed, row.f2p_total, row.p2p_failed, row.p2p_total
    if fixed is None or to_fix is None or (fixed == to_fix and not broken):
        return Reason.TESTS_FAILED, "The hidden tests fail, and the verdict does not say which."
    detail = f"{fixed} of {to_fix} FAIL_TO_PASS tests pass"
    detail += f", and {broken} of {others} PASS_TO_PASS tests fail." if broken else "."
    if fixed == to_fix:
        return Reason.REGRESSION, detail
    if fixed:
        return Reason.PARTLY_FIXED, detail
    return Reason.TESTS_BROKEN if _MANY_TESTS <= (broken or 0) == others else Reason.NOT_FIXED, detail


def _of_obstacle(row: TrialRecord, obstacle: Sign, end: Cause) -> Cause:
    """The earliest cause wins. A graded patch keeps the reason that its tests gave."""
    reason = Reason(obstacle.reason)
    blame = Blame.PARSER if obstacle.kind == signs.EDIT_REFUSED else reason.blame
    if reason == end.reason or row.outcome == Outcome.UNRESOLVED:
        return _because(end, blame, obstacle.detail, obstacle.step)
    return Cause(
        reason, blame, f"{obstacle.detail} The trial ended as {end.reason}: {end.detail}", obstacle.step
    )


def _because(end: Cause, blame: Blame, why: str, step: int | None) -> Cause:
    return Cause(end.reason, blame, end.detail if why in end.detail else f"{why} {end.detail}".strip(), step)


def _loop(row: TrialRecord) -> Sign | None:
    return next((sign for sign in row.signs if sign.kind == signs.ACTION_LOOP), None)


def _unclear(row: TrialRecord) -> Sign | None:
    return next((sign for sign in row.signs if sign.kind == signs.REPLY_UNCLEAR and not sign.overcome), None)


def _doubt(row: TrialRecord, reason: Reason) -> Sign | None:
    """What keeps the record from ruling the other parties out, and so what to log next time."""
    if unclear := _unclear(row):
        return unclear
    if not row.finishes_known and reason not in _LOOPS:
        lack = "A reply has no known finish reason, or came empty. A cap or a filter may have ended it."
    elif not row.had_code and reason not in _OF_FORM:
        missing = "With no gold patch" if row.origin == "run" else "With no prompt on record"
        lack = f"{missing}, it is not known whether the model was shown the lines to change."
    elif not row.prompt_intact and (row.origin == "run" or reason not in _OF_FORM):
        lack = "No token count shows that the whole prompt reached the model. Log each call's usage."
    else:
        return None
    return Sign(signs.REPLY_UNCLEAR, detail=lack)
