"""How a study stands, from its folder alone: progress, time left, spend and losses. It changes nothing."""

import os
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import timedelta

from hunklab.focus import CellName
from hunklab.locks import SCHEDULING, in_use
from hunklab.reasons import Outcome
from hunklab.records.record import Manifest, TrialRecord
from hunklab.records.remedies import early_warning
from hunklab.records.store import Store
from hunklab.sweep.calls import Spending
from hunklab.sweep.status import RECENT, Status, read_statuses, retried_file


def standing(output: str | os.PathLike[str]) -> str:
    store = Store.existing(output)
    run, rows = store.last_run(), store.current_trials()
    # A killed run leaves its jobs' files behind.
    used, scheduling = in_use(store.output), in_use(store.output, SCHEDULING)
    statuses = read_statuses(store.output) if scheduling else []
    retried = _retried(store) if scheduling else set()
    again = sum(row.key in retried for row in rows)
    grades = bool(run and run.params.get("grade"))
    waiting = sum(grades and _awaits_tests(row) for row in rows)
    cells = run.cells if run else []
    planned = {(cell.model, cell.condition): len(run.tasks) * run.repeats for cell in cells if run}
    begun = defaultdict[CellName, list[TrialRecord]](list, {name: [] for name in planned})
    for row in rows:
        if row.key not in retried:
            begun[row.model, row.condition].append(row)
    sizes = {name: max(planned.get(name, 0), len(found)) for name, found in begun.items()}
    total, done = sum(sizes.values()), len(rows) - waiting - again
    if not run:  # an import or a scoring does not say how many it will store
        head = f"{store.output.name}: {'running' if used else 'not running'}. {done:,} trials are stored."
    else:
        state = "running" if used else "finished" if done == total else "not running"
        head = f"{run.name}: {state}. {done:,} of {total:,} trials are done."
    lines = [head]
    if waiting:
        lines.append(f"Patches that wait for their tests: {waiting:,}.")
    if again:
        lines.append(f"Errors that this run has yet to try again: {again:,}.")
    errors = any(row.outcome == Outcome.ERROR and row.origin == "run" for row in rows)
    if run and statuses:
        lines.append(_time_left(run, statuses))
    elif not used and (done < total or errors):
        lines.append("The same command goes on from here, and tries errors again.")
    lines += [_spend(store, run, rows), ""]
    for name, found in begun.items():
        ended = [row for row in found if not (grades and _awaits_tests(row))]
        lines += _cell(" × ".join(name), ended, sizes[name])
    # Of all its trials so far, so that a bad start is not held against a cell for ever.
    warnings = [early_warning(" × ".join(name), begun[name]) for name in planned]
    troubles = (text for status in statuses for text in (*status.problems[:1], status.stopped))
    notes = [f"\n{text}" for text in dict.fromkeys((*warnings, *troubles)) if text]
    return "\n".join([*lines, *notes]).strip()


def _retried(store: Store) -> set[str]:
    try:
        return set(retried_file(store.output).read_text("utf-8").split())
    except FileNotFoundError:  # the run has just ended
        return set()


def _awaits_tests(row: TrialRecord) -> bool:
    """Also one that was stored while grading was off."""
    return row.origin == "run" and row.outcome == Outcome.NOT_GRADED and not (row.grade_key or row.blame)


def _time_left(run: Manifest, statuses: Sequence[Status]) -> str:
    """At the pace of the last trials that took work. Stored ones that are only replayed would flatter it."""
    left = max(status.run_size for status in statuses) - sum(status.done for status in statuses)
    times = sorted(at for status in statuses for at in status.done_at)[-RECENT:]
    since = times.pop(0) if len(times) == RECENT else run.made
    if not times:
        return "Time left: not known until a trial has needed a call or a test run."
    seconds = left * max(time.time() - since, 0) / len(times)
    return f"Time left: about {timedelta(seconds=round(seconds))}, at the pace of the last {len(times)} done."


def _spend(store: Store, run: Manifest | None, rows: Sequence[TrialRecord]) -> str:
    """The log of payments also has the calls of trials that are unfinished, or were set aside."""
    paid = max(Spending(store, None).total(), sum(row.spent or 0 for row in rows))
    unpriced = sum(row.cost is None and row.calls != 0 for row in rows)
    cap = run and run.params.get("max_cost")
    if not paid and (unpriced or not rows):
        money = "not known, as no price is given" if rows else "nothing yet"
    else:
        bound = unpriced or any(row.cost_is_lower_bound for row in rows)
        money = f"{'at least ' * bool(bound)}{paid:,.{2 if paid >= 1 else 4}f}"
    calls = sum(row.calls or 0 for row in rows)
    limit = f" (max_cost: {cap:g})" if cap else ""
    return f"Spent: {money}{limit}." + f" The stored trials have {calls:,} calls." * bool(calls)


def _cell(label: str, done: Sequence[TrialRecord], size: int) -> Iterator[str]:
    resolved = sum(row.outcome == Outcome.RESOLVED for row in done)
    ungraded = sum(row.outcome == Outcome.NOT_GRADED and not row.blame for row in done)
    counts = [f"{len(done):,} of {size:,} done", f"{resolved:,} resolved", f"{ungraded:,} not graded"]
    shown = (True, len(done) > ungraded, ungraded)
    yield f"{label}: {', '.join(text for text, wanted in zip(counts, shown, strict=True) if wanted)}"
    for blame, count in Counter(row.blame for row in done if row.blame).most_common():
        reasons = Counter(row.reason for row in done if row.blame == blame).most_common()
        named = ", ".join(f"{reason} {number:,}" for reason, number in reasons[:3])
        yield f"  {count:>6,} lost, {blame}: {named}{', and others' * (len(reasons) > 3)}"
