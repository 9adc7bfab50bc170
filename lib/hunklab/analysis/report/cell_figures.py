"""Figures with one row for each model and condition."""

from collections import Counter
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from hunklab.analysis.counts import fates, rate, tally
from hunklab.analysis.report.figure import Legend, figure
from hunklab.analysis.report.marks import Fill, bars, cell_names, label, rows, strokes
from hunklab.analysis.study import Results
from hunklab.reasons import Blame, Outcome
from hunklab.views import colour

_NAMES = {str(blame): f"lost: {blame}" for blame in Blame} | {Outcome.NOT_GRADED: "not graded"}


def _fates(results: Results, ax: Axes, parts: dict[str, tuple[Fill, list[str]]]) -> Legend:
    counts = [tally(cell["fate"]) for cell in results.cells.values()]
    sums = {
        name: (fill, [sum(found.get(fate, 0) for fate in members) for found in counts])
        for name, (fill, members) in parts.items()
    }
    return bars(ax, cell_names(results, ax), sums)


@figure(
    "Where the trials of each model and condition went, by who answers for the loss. The numbers are trials.",
    column=True,
)
def blame(results: Results, ax: Axes) -> Legend:
    parts: dict[str, tuple[Fill, list[str]]] = {}
    for fate in fates(results.trials):
        kind = fate.partition(":")[0]
        parts.setdefault(_NAMES.get(kind, kind), (Fill.of(kind), []))[1].append(fate)
    return _fates(results, ax, parts)


@figure("What became of each trial, by blame and reason. The numbers are trials.", column=True)
def reasons(results: Results, ax: Axes, *, most: int = 8) -> Legend:
    """The `most` commonest reasons are named, and each blame's others stand together."""
    counts = fates(results.trials)
    rare = sorted((fate for fate in counts if ":" in fate), key=lambda fate: -counts[fate])[most:]
    others, used = Counter(fate.partition(":")[0] for fate in rare), Counter[str]()
    parts: dict[str, tuple[Fill, list[str]]] = {}
    for fate in counts:
        kind, name = fate.partition(":")[0], fate.replace("_", " ")
        if fate in rare and others[kind] > 1:
            name = f"{kind}: other" if any(one.startswith(kind) for one in counts.keys() - rare) else kind
        if name not in parts:
            fill = Fill.of(kind).paler(used[kind], len(parts) - len(used)) if used[kind] else Fill.of(kind)
            parts[name] = fill, []
            used[kind] += 1
        parts[name][1].append(fate)
    return _fates(results, ax, parts)


@figure(
    "The share of attempted trials whose patch lands, and that resolve their task, with 95% intervals.",
    column=True,
)
def rates(results: Results, ax: Axes, *, landed: bool = True) -> Legend:
    """`landed=False` shows the resolved rate alone."""
    cells, ink = list(results.cells.values()), mpl.rcParams["text.color"]
    series = {"resolved": [results.resolved(cell) for cell in cells]}
    series |= {"patch lands": [rate(cell, "landed") for cell in cells]} if landed else {}
    series = {name: found for name, found in series.items() if any(found)}
    style: dict[str, dict[str, Any]] = {
        "resolved": {"marker": "s", "color": colour(Outcome.RESOLVED)},
        "patch lands": {"marker": "o", "color": ink, "mfc": ax.get_facecolor(), "mew": 0.7},
    }
    undecided = [int(cell["outcome"].isin([Outcome.ERROR, Outcome.NOT_GRADED]).sum()) for cell in cells]
    beside = [f"({count})" for count in undecided] if any(undecided) else []
    ys, _ = rows(ax, cell_names(results, ax), beside)
    entries = {}
    for place, (name, found) in enumerate(series.items()):
        at = ys[[bool(one) for one in found]] + 0.36 * (place - (len(series) - 1) / 2)
        low, value, high = 100 * np.array([(one.low, one.value, one.high) for one in found if one]).T
        strokes(ax, (low, at), (high, at), color=style[name]["color"])
        (entries[name],) = ax.plot(value, at, linestyle="", clip_on=False, in_layout=False, **style[name])
    if beside:
        entries["(errors and ungraded trials)"] = Line2D([], [], linestyle="")
    ax.set(xlim=(-1.5, 101.5), xlabel=label("Share of trials (%)"))
    ax.grid(True, axis="x")
    return entries
