"""How a study stands, from its folder alone: progress, time left, spend and losses. It changes nothing."""

import os
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import timedelta

from hunklab.locks import in_use
from hunklab.reasons import Blame, Outcome, Reason
from hunklab.records.blame import Cause
from hunklab.records.record import Manifest, TrialRecord
from hunklab.records.remedies import early_warning
from hunklab.records.store import Store
from hunklab.sweep.calls import Spending
from hunklab.sweep.grades import AWAITING
from hunklab.sweep.status import RECENT, Status, read_statuses


def standing(output: str | os.PathLike[str]) -> str:
    store = Store.existing(output)
    running, run, rows = in_use(store.output), store.last_run(), store.current_trials()
    planned = (
        {(cell.model, cell.condition): len(run.tasks) * run.repeats for cell in run.cells} if run else {}
    )
    cells = defaultdict[tuple[str, str], list[TrialRecord]](list, {name: [] for name in planned})
    for row in rows:
        cells[row.model, row.condition].append(row)
    sizes = {name: max(planned.get(name, 0), len(found)) for name, found in cells.items()}
    total, waiting = sum(sizes.values()), sum(row.grade_cause == AWAITING for row in rows)
    done, statuses = len(rows) - waiting, read_statuses(store.output) if running else []
    state = "running" if running else "finished" if done == total > 0 else "not running"
    lines = [f"{run.name if run else store.output.name}: {state}. {done:,} of {total:,} trials are done."]
    if waiting:
        lines.append(f"Patches that wait for their tests: {waiting:,}.")
    if run and statuses:
        lines.append(_time_left(run, statuses))
    elif not running and (done < total or (run and any(row.outcome == Outcome.ERROR for row in rows))):
        lines.append("The same command goes on from here, and tries errors again.")
    lines += [_spend(store, run, rows), ""]
    for name, found in cells.items():
        lines += _cell(" × ".join(name), found, sizes[name])
    warnings = [_warning(" × ".join(name), cells[name]) for name in planned]
    troubles = (text for status in statuses for text in (*status.problems[:1], status.stopped))
    notes = [f"\n{text}" for text in dict.fromkeys((*warnings, *troubles)) if text]
    return "\n".join([*lines, *notes]).strip()


def _time_left(run: Manifest, statuses: Sequence[Status]) -> str:
    """At the pace of the last trials that took work. Stored ones that are only replayed would flatter it."""
    left = max(status.run_size for status in statuses) - sum(status.done for status in statuses)
    times = sorted(at for status in statuses for at in status.done_at)[-RECENT:]
    since = times.pop(0) if len(times) == RECENT else run.made
    if not times:
        return "Time left: not known until a trial is done."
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


def _cell(label: str, rows: Sequence[TrialRecord], size: int) -> Iterator[str]:
    done = [row for row in rows if row.grade_cause != AWAITING]
    resolved = sum(row.outcome == Outcome.RESOLVED for row in done)
    ungraded = sum(row.outcome == Outcome.NOT_GRADED and not row.blame for row in done)
    counts = [f"{len(done):,} of {size:,} done", f"{resolved:,} resolved", f"{ungraded:,} not graded"]
    shown = (True, len(done) > ungraded, ungraded)
    yield f"{label}: {', '.join(text for text, wanted in zip(counts, shown, strict=True) if wanted)}"
    for blame, count in Counter(row.blame for row in done if row.blame).most_common():
        reasons = Counter(row.reason for row in done if row.blame == blame).most_common()
        named = ", ".join(f"{reason} {number:,}" for reason, number in reasons[:3])
        yield f"  {count:>6,} lost, {blame}: {named}{', and others' * (len(reasons) > 3)}"


def _warning(label: str, rows: Sequence[TrialRecord]) -> str:
    """Of all its trials so far, so that a bad start is not held against it for ever."""
    causes = [
        (
            Cause(Reason(row.reason), Blame(row.blame), row.detail or "")
            if row.blame and row.reason
            else None,
            row.stop,
        )
        for row in rows
    ]
    return early_warning(label, causes)
