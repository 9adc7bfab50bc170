"""What changed since last week? The same cells in two folders, paired by task."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from hunklab.analysis.by_task import counts_of, task_labels
from hunklab.analysis.comparisons import Comparison, cells_by_study, compare_pairs
from hunklab.analysis.report.figure import Legend, figure
from hunklab.analysis.report.marks import room, short_names
from hunklab.analysis.report.questions.differences import (
    MOST_SENTENCES,
    draw_gaps,
    gap_columns,
    gap_text,
    notes,
    reservations,
)
from hunklab.analysis.report.table import Table, table
from hunklab.analysis.report.values import Row
from hunklab.analysis.study import Results, once, open_studies, together
from hunklab.errors import HunklabError
from hunklab.files import StrPath
from hunklab.focus import CellName, Pair
from hunklab.views import printable

MOST_PRINTED = 40  # tasks

# Columns that show, task by task, what else is no longer the same.
_EVIDENCE = {"task_key": "the task", "first_request": "the prompt", "sampling": "sampling"}


def _matched(results: Results) -> dict[Pair, CellName]:
    """(new, old) and their name: by both names, then by the model's, then as the only cell of each."""
    studies = cells_by_study(results)
    if len(studies) != 2:
        return {}
    old, new = (
        {cell: (cell[0].removeprefix(f"{study}: "), cell[1]) for cell in cells}
        for study, cells in studies.items()
    )
    keys: list[Callable[[CellName], object]] = [lambda name: name, lambda name: name[0], lambda name: None]
    found: dict[Pair, CellName] = {}
    for key in keys:
        # A cell is matched by less than both names only where it is alone of its kind in its folder.
        seen = [Counter(map(key, side.values())) for side in (old, new)]
        earlier = {key(name): cell for cell, name in old.items()}
        for cell, name in new.items():
            if seen[0][key(name)] == seen[1][key(name)] == 1:
                was = old[earlier[key(name)]]
                model, condition = (a if a == b else f"{a} → {b}" for a, b in zip(was, name, strict=True))
                found[cell, earlier[key(name)]] = model, condition
    return found


@once
def paired(results: Results) -> list[tuple[CellName, Comparison]]:
    names = _matched(results)
    return [(names[c.cells], c) for c in compare_pairs(results, *names)] if names else []


def _also(results: Results, pair: Pair) -> str | None:
    weights = {results.facts[cell].model.get("digest") for cell in pair}
    said = ["the model's identity"] * (None not in weights and len(weights) > 1)
    new, old = (results.cells[cell].groupby("task")[list(_EVIDENCE)].first() for cell in pair)
    new, old = new.align(old, join="inner", axis=0)
    differing = ((new != old) & new.notna() & old.notna()).sum()
    said += [f"{words} ({differing[column]})" for column, words in _EVIDENCE.items() if differing[column]]
    return ", ".join(said) or None


def _unpaired(results: Results, found: list[tuple[CellName, Comparison]]) -> list[str]:
    pairs = [c.cells for _, c in found]
    cells = len(results.cells) - 2 * len(pairs)
    tasks = sum(results.cells[cell]["task"].nunique() - c.tasks for _, c in found for cell in c.cells)
    return [
        *[f"Not compared: {cells} of {len(results.cells)} cells, which have no like to pair with."]
        * (cells > 0),
        *["Tasks that a cell has in only one folder are not compared."] * (tasks > 0),
    ]


@table
def changes_table(results: Results) -> Table:
    """Pass `pd.concat([old, new])`."""
    found = paired(results)
    rows: list[Row] = [
        {
            "Model": model,
            "Condition": condition,
            "Tasks": c.tasks,
            "Gained": c.first_better,
            "Lost": c.second_better,
            **gap_columns(c),
            "Verdict": c.verdict_of("new", "old"),
            "Also changed": _also(results, c.cells),
        }
        for (model, condition), c in found
    ]
    old, new = cells_by_study(results) if found else ("old", "new")
    caption = (
        f"From {old} to {new}, paired by task: the gap in {found[0][1].measure if found else 'score'}, in "
        "points, with its 95% interval. The tests are exact, with Holm's correction over this table."
    )
    said = [*notes([c for _, c in found]), *_unpaired(results, found)] if found else []
    return Table(caption, rows, extra=("Smallest gap", "p"), notices=said)


def _flips(results: Results, name: CellName, c: Comparison, ids: "pd.Series[str]") -> Iterator[Row]:
    counts = counts_of(results, "resolved" if c.measure == "resolved" else "landed")
    new, old = (counts[cell] for cell in c.cells)
    fates = [dict(results.cells[cell][["task", "fate"]].to_numpy()) for cell in c.cells]
    gaps = new.wins * old.trials - old.wins * new.trials
    for task in (*np.flatnonzero(gaps < 0), *np.flatnonzero(gaps > 0)):
        after, before = (
            fate[task] if side.trials[task] == 1 else f"{side.wins[task]} of {side.trials[task]}"
            for side, fate in zip((new, old), fates, strict=True)
        )
        yield {"Model": name[0], "Condition": name[1], "Task": ids[task], "Old": before, "New": after}


@table
def changed_tasks(results: Results) -> Table:
    """Pass `pd.concat([old, new])`."""
    found = paired(results)
    ids = task_labels(results, "instance_id") if found else pd.Series()
    rows = [row for name, c in found for row in _flips(results, name, c, ids)]
    return Table(
        "The tasks whose result changed: in each cell, those lost and then those gained.",
        rows,
        keys=3,
        above=2,
    )


@figure("Each cell in the second folder against the same in the first, on the tasks that both have.", paired)
def changes_figure(results: Results, ax: Axes) -> Legend:
    """Pass `pd.concat([old, new])`."""
    names, found = zip(*paired(results), strict=True)
    old, new = short_names(list(cells_by_study(results)), 0.2 * room(ax))
    return draw_gaps(ax, found, names, f", {new} less {old}")


def sentences(results: Results) -> list[str]:
    if not (found := paired(results)):
        return []
    old, new = cells_by_study(results)
    shown = sorted(((name, c) for name, c in found if c.won), key=lambda item: -abs(item[1].gap))
    said = [f"From {old} to {new}, {len(shown)} of {len(found)} cells are shown to have changed."]
    return said + [
        f"{model} under {condition} moved by {gap_text(c)}, doing better on {c.first_better} and worse on "
        f"{c.second_better}.{reservations(c, old if c.gap > 0 else new)}"
        for (model, condition), c in (found if len(found) <= 2 else shown[:MOST_SENTENCES])
        if c.interval
    ]


def changes_text(old: StrPath, new: StrPath, **focus: Any) -> str:
    results = together(open_studies([old, new], **focus))
    if not paired(results):
        raise HunklabError(
            f"{old} and {new} have no cell to compare. They must be two folders that share some tasks, and "
            "a model's name unless each has one cell. Both must be graded, or neither."
        )
    cells, tasks = changes_table(results), changed_tasks(results)
    shown = replace(tasks, rows=tasks.rows[:MOST_PRINTED], notices=())
    parts = [" ".join(sentences(results)), str(cells), *[str(shown)] * bool(tasks.rows)]
    if tasks.rows[MOST_PRINTED:]:
        parts.append(f"All {len(tasks.rows):,} are in the table changed_tasks of: hunklab report {old} {new}")
    return "\n".join(map(printable, "\n\n".join(parts).split("\n")))
