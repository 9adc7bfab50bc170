"""Giving a stored trial its verdict."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict

from msgspec.structs import replace

from hunklab import grading
from hunklab.reasons import Outcome
from hunklab.records.grade import Grade
from hunklab.records.record import VERDICT, TrialRecord
from hunklab.records.store import Store, patch_key
from hunklab.records.task import Task
from hunklab.sweep.progress import do_each
from hunklab.tasks.repos import open_snapshot
from hunklab.tasks.snapshot import Snapshot

AWAITING = "not graded yet"
_WON: dict[str, bool] = {Outcome.RESOLVED: True, Outcome.UNRESOLVED: False}
# These say that this machine cannot grade the task, and nothing against a verdict from another.
_OF_THE_MACHINE = ("no_sandbox", "no_environment", "grader_failed", "gold_fails")


def keep_verdict(store: Store, row: TrialRecord, patch: str, earlier: TrialRecord | None) -> TrialRecord:
    """A trial that is made again, and ends in the same patch, keeps its verdict."""
    if not (patch and earlier and earlier.grade_key) or earlier.task_key != row.task_key:
        return row
    if (earlier.patch_key or patch_key(store.details_of(earlier).patch)) != patch_key(patch):
        return row
    return replace(row, **{name: getattr(earlier, name) for name in VERDICT})


def wants_grade(row: TrialRecord) -> bool:
    """It has a patch and no verdict, or our own from rules or limits that have changed."""
    if row.graded_by == "hunklab":
        lacks_samples = bool(row.samples) and row.any_resolved is None
        return lacks_samples or not grading.still_stands(row.graded_under, row.grade_cause)
    return row.outcome == Outcome.NOT_GRADED


def with_grade(store: Store, row: TrialRecord, result: Grade, by: str) -> TrialRecord:
    """The row with this verdict, which is stored with its log unless it is there already."""
    place = store.grades.find(result.key)
    known = store.grades.get(result.key, place) if place else None
    if known is None or known["outcome"] != result.outcome:
        place, _ = store.grades.put(result.key, asdict(result))
    graded = result.outcome is not Outcome.NOT_GRADED
    rules = grading.rules_key(result.cause, short=result.short)
    return replace(
        row,
        outcome=result.outcome,
        grade_key=result.key,
        grade_at=place,
        first_resolved=None,
        any_resolved=None,
        grade_cause=result.cause,
        graded_by=by if graded else None,
        graded_in=result.sandbox if graded else None,
        graded_under=rules if graded and by == "hunklab" else None,
        **{name: getattr(result, name) for name in ("f2p_passed", "f2p_total", "p2p_failed", "p2p_total")},
    )


def grade_trial(
    store: Store,
    row: TrialRecord,
    task: Task,
    repos: Mapping[str, str],
    grade: Callable[[Task, Snapshot, str], Grade] = grading.grade,
) -> TrialRecord:
    """Blocks while the tests run. The graded row replaces the earlier one."""
    result = grade(task, open_snapshot(task, repos), store.patch_of(row))
    if row.graded_by and (result.cause or "").startswith(_OF_THE_MACHINE):
        return row
    graded = with_grade(store, row, result, "hunklab")
    if row.samples and graded.graded_by:
        patches = store.details_of(row).sample_patches
        graded = _with_samples(graded, patches, lambda patch: grade(task, open_snapshot(task, repos), patch))
    return row if graded == row else store.add_trial(graded)


def _with_samples(row: TrialRecord, patches: Sequence[str], grade: Callable[[str], Grade]) -> TrialRecord:
    """What the first draw alone, and the best possible choice, would have scored. The choice is long made."""
    known: dict[str, bool | None] = {"": False, patches[(row.chosen_sample or 1) - 1]: _WON[row.outcome]}
    for place, patch in enumerate(patches):
        if patch not in known and (place == 0 or not any(known.values())):
            known[patch] = _WON.get(grade(patch).outcome)
    best = True if any(known.values()) else None if None in known.values() else False
    return replace(row, first_resolved=known[patches[0]], any_resolved=best)


def grade_all(
    store: Store,
    trials: Sequence[tuple[Task, TrialRecord]],
    repos: Mapping[str, str],
    settle: Callable[[Task, TrialRecord], TrialRecord] = lambda _, row: row,
) -> None:
    """Grade those of the trials that want it, and still do after `settle`."""

    def grade_one(trial: tuple[Task, TrialRecord]) -> None:
        if wants_grade(row := settle(*trial)):
            grade_trial(store, row, trial[0], repos)

    wanted = [(task, row) for task, row in trials if wants_grade(row)]
    if wanted:
        describe_sandbox((task for task, _ in wanted), print)
    do_each(grade_one, wanted, len(wanted), "patches graded")


def describe_sandbox(tasks: Iterable[Task], note: Callable[[str], None]) -> None:
    if why := grading.unavailable():
        note(f"Patches will not be graded. {why}")
    elif pulls := grading.foreseen_pulls(tasks):
        note(pulls)
