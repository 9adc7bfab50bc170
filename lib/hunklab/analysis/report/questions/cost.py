"""What does a point cost? Each cell's score against its cost and its time."""

from dataclasses import dataclass
from itertools import islice
from typing import Any

import matplotlib as mpl
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator

from hunklab.analysis.report.effort_tables import total_cost
from hunklab.analysis.report.figure import Legend, figure
from hunklab.analysis.report.marks import label, looks
from hunklab.analysis.report.table import Table, table
from hunklab.analysis.report.values import Number, Row, number
from hunklab.analysis.stats import Rate
from hunklab.analysis.study import Results, once
from hunklab.focus import CellName


@dataclass(frozen=True)
class Point:
    cell: CellName
    score: Rate
    tasks: int
    effort: Number | None  # for a trial

    @property
    def per_resolved(self) -> Number | None:
        return self._times(1 / self.score.value) if self.score.count else None

    @property
    def per_point(self) -> Number | None:
        """One trial of every task, divided by the score."""
        return self._times(self.tasks / (100 * self.score.value)) if self.score.count else None

    def _times(self, factor: float) -> Number | None:
        return self.effort and number(self.effort.value * factor, lower_bound=self.effort.lower_bound)


@once
def points(results: Results, column: str) -> list[Point]:
    """Of the graded cells, for `cost` or `latency_s`."""
    return [
        Point(name, score, cell["task"].nunique(), total_cost(cell, column, len(cell)))
        for name, cell in results.cells.items()
        if (score := results.resolved(cell))
    ]


def frontier(found: list[Point]) -> list[Point]:
    """Those that score more than all cheaper ones."""
    best: list[Point] = []
    for *_, place in sorted((p.effort.value, -p.score.value, i) for i, p in enumerate(found) if p.effort):
        if found[place].score.value > (best[-1].score.value if best else 0):
            best.append(found[place])
    return best


@table
def cost_table(results: Results) -> Table:
    costs, times = points(results, "cost"), points(results, "latency_s")
    found: list[Row] = [
        {
            "Model": cost.cell[0],
            "Condition": cost.cell[1],
            "Resolved": cost.score,
            "Cost of a trial": cost.effort,
            "Cost per resolved": cost.per_resolved,
            "Cost of a point": cost.per_point,
            "Seconds of a trial": time.effort,
            "Seconds per resolved": time.per_resolved,
        }
        for cost, time in zip(costs, times, strict=True)
    ]
    caption = (
        "What the score took, lost trials included. The cost of a point is that of one trial of every task, "
        "divided by the score. Seconds are model time. ≥ is a lower bound, and a dash is not known."
    )
    return Table(caption, found if any(point.effort for point in costs + times) else [])


def _styles(cells: list[CellName]) -> tuple[list[dict[str, Any]], dict[str, Artist]]:
    """For each cell, and their legend. In a grid, one of the two names is the colour and one the marker."""
    names = [list(dict.fromkeys(part)) for part in zip(*cells, strict=True)]
    for own in names:
        if len(own) == len(cells):
            styles = list(islice(looks(), len(cells)))
            return styles, {n: Line2D([], [], linestyle="", **s) for n, s in zip(own, styles, strict=True)}
    part = int(len(names[1]) < len(names[0]))  # there are fewer colours than markers
    colours = {name: look["color"] for name, look in zip(names[part], looks(), strict=False)}
    markers = {name: look["marker"] for name, look in zip(names[1 - part], looks(), strict=False)}
    ink = mpl.rcParams["text.color"]
    entries: dict[str, Artist] = {n: Line2D([], [], color=c, linewidth=2) for n, c in colours.items()}
    entries |= {n: Line2D([], [], color=ink, marker=m, linestyle="") for n, m in markers.items()}
    return [{"color": colours[cell[part]], "marker": markers[cell[1 - part]]} for cell in cells], entries


def _draw(results: Results, ax: Axes, column: str, what: str, axis: str) -> Legend:
    found, ink = points(results, column), mpl.rcParams["text.color"]
    shown = [(point, point.effort) for point in found if point.effort]
    styles, entries = _styles([point.cell for point, _ in shown])
    for (point, effort), style in zip(shown, styles, strict=True):
        hollow: dict[str, Any] = {"mfc": ax.get_facecolor()} if effort.lower_bound else {}
        ax.plot(
            effort.value,
            100 * point.score.value,
            linestyle="",
            clip_on=False,
            in_layout=False,
            zorder=3,
            **style | hollow,
        )
    spans = ((effort.value, 100 * point.score.low, 100 * point.score.high) for point, effort in shown)
    values, lows, highs = zip(*spans, strict=True)
    ax.vlines(values, lows, highs, colors=[style["color"] for style in styles], linewidth=0.6, alpha=0.5)
    best = [(p.effort.value, 100 * p.score.value) for p in frontier(found) if p.effort]
    if best[1:]:
        (entries[f"best score for the {what}"],) = ax.step(
            *zip(*best, strict=True), where="post", color=ink, linestyle=":", linewidth=0.7, marker=""
        )
    if any(effort.lower_bound for _, effort in shown):
        entries[f"hollow: {what} is a lower bound"] = Line2D(
            [], [], color=ink, marker="o", mfc="none", linestyle=""
        )
    if unknown := len(found) - len(shown):
        entries[f"not shown: {unknown} of unknown {what}"] = Line2D([], [], linestyle="")
    if 0 < 10 * min(values) < max(values):
        ax.set_xscale("log")
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if max(values) < 300 * min(values) else (1,)))
        ax.xaxis.set_major_formatter("{x:g}")
        ax.minorticks_off()
        axis += ", log scale"
    else:
        ax.set_xlim(0, 1.1 * max(values) or 1)
    ax.set_ylim(bottom=0)
    ax.set(xlabel=label(axis), ylabel=label("Resolved (%)"))
    return entries


def _is_known(results: Results, column: str) -> bool:
    return len(results.cells) > 1 and any(point.effort for point in points(results, column))


@figure("Score against cost, with 95% intervals.", lambda results: _is_known(results, "cost"))
def cost_figure(results: Results, ax: Axes) -> Legend:
    return _draw(results, ax, "cost", "cost", "Mean cost of a trial")


@figure("Score against model time, with 95% intervals.", lambda results: _is_known(results, "latency_s"))
def time_figure(results: Results, ax: Axes) -> Legend:
    return _draw(results, ax, "latency_s", "time", "Mean model time of a trial (s)")


def sentences(results: Results) -> list[str]:
    said = []
    for column, what, unit in (("cost", "cost", ""), ("latency_s", "model time", " s")):
        found = points(results, column)
        unknown = sum(point.effort is None for point in found)
        if scoring := [(p.per_resolved.value, i) for i, p in enumerate(found) if p.per_resolved]:
            cheapest = found[min(scoring)[1]]
            unsure = unknown > 0 or (len(scoring) > 1 and cheapest.effort and cheapest.effort.lower_bound)
            least = "least " * (len(scoring) > 1) + "known " * bool(unsure)
            leads = {cheapest: f"The {least}{what} for a resolved task is"}
            if not unknown:
                leads.setdefault(frontier(found)[-1], "For the best score it is")
            said += [
                f"{lead} {p.per_resolved}{unit}: {p.cell[0]} under {p.cell[1]}, at {p.score.percent}."
                for p, lead in leads.items()
            ]
        if unknown:
            cells = f" for {unknown} of {len(found)} cells" * (unknown < len(found))
            said.append(f"The {what} is not known{cells}.")
    return said
