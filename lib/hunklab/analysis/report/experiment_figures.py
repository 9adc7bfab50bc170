"""The score along each factor, and what won the losses of each recorded blame."""

from collections import defaultdict
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from hunklab.analysis.counts import groups, rate, tally
from hunklab.analysis.findings import WORDS
from hunklab.analysis.report.experiment_tables import examined_studies, level
from hunklab.analysis.report.figure import Legend, Options, figure
from hunklab.analysis.report.marks import Fill, bars, label, looks, room, short_names
from hunklab.analysis.study import Results
from hunklab.errors import HunklabError
from hunklab.focus import CellName
from hunklab.reasons import Blame, Outcome
from hunklab.records import findings as found

_FILLS = {
    found.REPAIR: Fill.of(Blame.PARSER),
    found.MAX_TOKENS: Fill.of(Blame.BUDGET),
    found.MAX_ROUNDS: Fill.of(Blame.BUDGET).paler(1, 0),
    found.ORACLE: Fill.of(Blame.RETRIEVAL),
    found.WORKSPACE: Fill.of(Blame.ENVIRONMENT),
    found.CHANCE: Fill.of(Outcome.NOT_GRADED),
    found.MODEL: Fill.of(Blame.MODEL),
    found.UNKNOWN: Fill.of(Blame.UNKNOWN),
}


def _varied(results: Results) -> dict[tuple[str, str], dict[CellName, Any]]:
    """For each experiment and factor with several values: each cell's value."""
    values: dict[tuple[str, str], dict[CellName, Any]] = defaultdict(dict)
    for name, facts in results.facts.items():
        for factor, value in facts.factors.items():
            values[results.cells[name]["experiment"].iloc[0], factor][name] = value
    return {name: cells for name, cells in values.items() if len(set(map(level, cells.values()))) > 1}


def _panels(results: Results) -> dict[str, Options]:
    return {f"{e}: {factor}": {"experiment": e, "factor": factor} for e, factor in _varied(results)}


def _series(results: Results, cell: CellName, factor: str) -> str:
    held = (f"{name}={level(value)}" for name, value in results.facts[cell].factors.items() if name != factor)
    return ", ".join([cell[0], *held])


@figure("The score along each factor, with all else held, and with 95% intervals.", _varied, _panels)
def factors(results: Results, ax: Axes, *, factor: str = "", experiment: str = "") -> Legend:
    """One `ax` holds one `factor` of one `experiment`: name them if there are several."""
    varied = _varied(results)
    chosen = [name for name in varied if experiment in ("", name[0]) and factor in ("", name[1])]
    if len(chosen) != 1:
        known = "; ".join(f"experiment={e!r}, factor={f!r}" for e, f in varied)
        raise HunklabError(f"Choose one of these: {known}.")
    values, factor = varied[chosen[0]], chosen[0][1]
    ordered = all(type(value) in (int, float) for value in values.values())
    levels = list(dict.fromkeys(map(level, sorted(values.values()) if ordered else values.values())))
    everywhere = dict.fromkeys(
        _series(results, cell, f) for (_, f), cells in varied.items() for cell in cells
    )
    style = dict(zip(everywhere, looks(), strict=False))
    series: dict[str, list[CellName]] = defaultdict(list)
    for cell in sorted(values, key=lambda cell: levels.index(level(values[cell]))):
        series[_series(results, cell, factor)].append(cell)
    entries = {}
    hollow: Options = {"mfc": ax.get_facecolor(), "linestyle": ""}
    for place, (name, cells) in enumerate(series.items()):
        shift, look = (place - (len(series) - 1) / 2) * min(0.06, 0.6 / len(series)), style[name]
        trials = [results.cells[cell] for cell in cells]
        scores = [results.resolved(one) if results.graded else rate(one, "landed") for one in trials]
        points = [
            (c, levels.index(level(values[c])) + shift, s) for c, s in zip(cells, scores, strict=True) if s
        ]
        xs, ys = [x for _, x, _ in points], [100 * s.value for *_, s in points]
        ax.vlines(
            xs, [100 * s.low for *_, s in points], [100 * s.high for *_, s in points], color=look["color"]
        )
        (entries[name],) = ax.plot(xs, ys, linestyle="-" if ordered else "", **look)
        for cell, x, score in points:
            if factor in results.confounded(*cell):
                ax.plot(x, 100 * score.value, **look, **hollow)
    if any(factor in results.confounded(*cell) for cell in values):
        entries["hollow: confounded"] = Line2D([], [], marker="o", color=mpl.rcParams["text.color"], **hollow)
    ax.set_xticks(range(len(levels)), map(label, short_names(levels, (room(ax) - 0.6) / len(levels))))
    ax.set(xlim=(-0.5, len(levels) - 0.5), ylim=(-3, 103), xlabel=label(factor))
    ax.set_ylabel(label("Resolved (%)" if results.graded else "Patch lands (%)"))
    ax.grid(True, axis="y")
    return entries


@figure(
    "What won the lost trials when they were made again, by recorded blame. No score counts these wins.",
    lambda results: results.trials["why_finding"].count(),
)
def why(results: Results, ax: Axes) -> Legend:
    counts = {
        (model, f"blame: {blame}"): tally(lost["why_finding"][lost["blame"] == blame])
        for model, lost in groups(examined_studies(results), "model")
        for blame in Blame
        if (lost["blame"] == blame).any()
    }
    names = {found.MODEL: "stays with the model", found.UNKNOWN: "not known"}
    parts = {
        names.get(name, f"won by {name}"): (_FILLS[name], [row.get(name, 0) for row in counts.values()])
        for name in WORDS
    }
    entries = bars(ax, list(counts), parts)
    ax.set_xlabel(ax.get_xlabel().replace("trials", "lost trials"))
    return entries
