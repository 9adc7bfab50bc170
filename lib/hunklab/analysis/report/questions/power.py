"""How many tasks do I need? The power of comparisons like this study's."""

from typing import NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from hunklab import power as exact
from hunklab.analysis.comparisons import differences
from hunklab.analysis.report.figure import Legend, figure
from hunklab.analysis.report.marks import label, looks
from hunklab.analysis.report.table import Table, table
from hunklab.analysis.report.values import Row, number
from hunklab.analysis.study import Results

GAPS = (0.02, 0.05, 0.1, 0.2)
FEWEST_DIFFERING = 10  # tasks, from which a study's own split is believed


class Design(NamedTuple):
    tasks: int
    split: float
    tests: int
    basis: str


def design(results: Results, split: float | None = None, tests: int | None = None) -> Design:
    """Of the comparisons in `differences`. With repeats, the split is the mean square of a task's gap."""
    found = [c for c in differences(results) if c.p is not None]
    tasks = max((c.tasks for c in found), default=results.trials["task"].nunique())
    seen = split is None and sum(c.first_better + c.second_better for c in found) >= FEWEST_DIFFERING
    if split is None:
        split = float(np.mean([c.split for c in found])) if seen else exact.USUAL_SPLIT
    basis = f"{exact.assumption(split)} ({'as seen here' if seen else 'assumed'})"
    if seen and any(c.repeated for c in found):
        basis = "each task has as many repeats as here, and the tasks' gaps vary as much"
    return Design(tasks, split, tests or max((c.tests for c in found), default=1), basis)


@table
def power_table(
    results: Results, gaps: tuple[float, ...] = GAPS, split: float | None = None, tests: int | None = None
) -> Table:
    """`gaps` and `split` are shares: 0.05 is five points. `tests` is the size of Holm's family."""
    tasks, split, tests, basis = design(results, split, tests)
    found: list[Row] = [
        {
            "True gap": number(100 * gap, 1),
            f"Power % with {tasks} tasks": number(100 * exact.power(tasks, gap, split, tests), 0),
            "Tasks for 80%": exact.tasks_needed(gap, split, tests),
            "The same, as the only test": exact.tasks_needed(gap, split) if tests > 1 else None,
        }
        for gap in (gaps if tasks else ())
    ]
    among = f" as the only one among {tests} tests" * (tests > 1)
    return Table(f"The chance that a true gap, in points, is shown{among}, if {basis}.", found, keys=1)


@figure(
    "The chance that a true gap is shown, by the number of tasks. The split is the share of tasks on which "
    "two cells differ with one trial each; for a larger gap it is taken to be that gap."
)
def power_figure(
    results: Results,
    ax: Axes,
    gaps: tuple[float, ...] = GAPS,
    split: float | None = None,
    tests: int | None = None,
) -> Legend:
    """The options are as for the table."""
    tasks, split, tests, _ = design(results, split, tests)
    sizes = np.unique(np.geomspace(min(5, tasks), max(5000, tasks), 36).round().astype(int))
    entries: dict[str, Artist] = {}
    for gap, look in zip(gaps, looks(), strict=False):
        chances = [100 * exact.power(int(size), gap, split, tests) for size in sizes]
        (entries[f"gap of {100 * gap:g} points"],) = ax.plot(sizes, chances, markevery=5, **look)
    ink = mpl.rcParams["text.color"]
    entries[f"this study: {tasks:,} tasks"] = ax.axvline(tasks, color=ink, linestyle="--", linewidth=0.7)
    ax.axhline(100 * exact.WANTED, color=ink, linestyle=":", linewidth=0.7)
    ax.set(xscale="log", ylim=(-2, 102), ylabel=label("Power (%)"))
    ax.minorticks_off()
    ax.set_xticks([n for n in (10, 30, 100, 300, 1000, 3000, 10_000, 100_000) if sizes[0] <= n <= sizes[-1]])
    ax.xaxis.set_major_formatter("{x:,.0f}")
    ax.set_xlabel(label(f"Tasks ({tests} test{'s' * (tests > 1)}, split {round(100 * split, 1):g}%)"))
    return entries


def sentences(results: Results) -> list[str]:
    tasks, split, tests, basis = design(results)
    return [exact.sentence(tasks, split, tests), f"That holds if {basis}."] if tasks else []
