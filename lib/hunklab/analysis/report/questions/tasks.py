"""Which tasks? Every task against every cell, scores by group, and the tasks that nobody resolves."""

import math
import re
from itertools import pairwise

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.patches import Patch

from hunklab.analysis.by_task import counts_of, stacked, task_labels
from hunklab.analysis.facts import UNRECORDED
from hunklab.analysis.report.figure import ROW_PITCH, Legend, figure
from hunklab.analysis.report.marks import cell_names, inches, label, measure, rows, short_names
from hunklab.analysis.report.table import Table, table
from hunklab.analysis.report.values import Row
from hunklab.analysis.stats import Rate, wilson
from hunklab.analysis.study import Results
from hunklab.focus import CellName
from hunklab.reasons import Outcome
from hunklab.views import colour

MOST_COLUMNS = 150  # with more tasks, a column is the mean of several
_FILLS = {
    "resolved": colour(Outcome.RESOLVED),
    "not resolved": "#e3e3e3",
    "error or not graded": "#e8b64c",
    "not run": "#ffffff",
}


@figure("Each task against each cell. A mixed colour is the mean of several trials.", counts_of)
def tasks_figure(results: Results, ax: Axes) -> Legend:
    counts, cells = stacked(results), dict(zip(results.cells, cell_names(results, ax), strict=True))
    sizes = np.maximum(counts.trials, 1)
    kinds = (
        counts.wins,
        counts.trials - counts.wins - counts.undecided,
        counts.undecided,
        counts.trials == 0,
    )
    shares = np.stack(kinds, axis=-1) / sizes[..., None]
    # The easiest first, and like beside like, so that what a cell alone resolves forms a band.
    order = np.lexsort([*-shares[::-1, :, 0], -shares[..., 0].sum(axis=0).round(9)])
    tasks, each = len(order), math.ceil(len(order) / MOST_COLUMNS)
    starts = np.arange(0, tasks, each)
    means = np.add.reduceat(shares[:, order], starts, axis=1) / np.diff([*starts, tasks])[:, None]
    image = (means @ np.array([to_rgb(fill) for fill in _FILLS.values()])).clip(0, 1)

    beside = [f"{wins.sum()}/{trials.sum()}" for wins, trials in zip(counts.wins, counts.trials, strict=True)]
    ys, space = rows(ax, [cells[name] for name in counts_of(results)], beside * (len(beside) <= 12))
    bottom, top = ax.get_ylim()
    for first, end in pairwise([0, *np.flatnonzero(np.diff(ys) > 1.01) + 1, len(ys)]):
        extent = (0, each * len(starts), ys[end - 1] + 0.5, ys[first] - 0.5)
        ax.imshow(image[first:end], extent=extent, aspect="auto", interpolation="nearest")
    ax.hlines(ys + 0.5, 0, tasks, color="white", linewidth=0.6)
    if 1.1 * inches("xtick.labelsize") * tasks < space:
        ax.vlines(range(1, tasks), ys[0] - 0.5, ys[-1] + 0.5, color="white", linewidth=0.6)
        bottom = _name_tasks(ax, task_labels(results, "instance_id").iloc[order].tolist(), ys[-1] + 0.7)
    ax.set(xlim=(0, tasks), ylim=(bottom, top))
    ax.grid(False)
    ax.set_xlabel(
        label(f"{tasks:,} tasks, the most often resolved first" + f", {each} a column" * (each > 1))
    )
    present = shares.any(axis=(0, 1))
    patches: dict[str, Artist] = {n: Patch(facecolor=c, edgecolor="grey", lw=0.3) for n, c in _FILLS.items()}
    return {name: patch for (name, patch), there in zip(patches.items(), present, strict=True) if there}


def _name_tasks(ax: Axes, ids: list[str], y: float) -> float:
    """Below the matrix and within the axes, which then get the height that they need. Gives their end."""
    plain = [name.partition("__")[2] or name for name in ids]  # SWE-bench names the owner too
    names = short_names(plain if len(set(plain)) == len(ids) else ids, 1.2)
    for x, name in enumerate(names):
        size = mpl.rcParams["xtick.labelsize"]
        ax.text(x + 0.5, y, label(name), rotation=90, ha="center", va="top", size=size, in_layout=False)
    ax.set_xticks([])
    ax.spines["bottom"].set_visible(False)
    return y + max(measure(name, "xtick.labelsize") for name in names) / (
        ROW_PITCH * inches("ytick.labelsize")
    )


def _by(results: Results, column: str, heading: str) -> Table:
    labels = task_labels(results, column)
    names = sorted(labels.dropna().astype(str).unique(), key=_rank if column == "difficulty" else None)
    groups = {name: (labels.astype(str) == name).to_numpy() for name in names}
    groups |= {UNRECORDED: labels.isna().to_numpy()} if labels.isna().any() else {}
    landed = counts_of(results, "landed")

    def score(cell: CellName, among: np.ndarray) -> Rate | None:
        """As for a whole cell, there is none where there were usable patches and none was graded."""
        counts, usable = counts_of(results)[cell], landed[cell].wins[among].sum()
        ungraded = (counts.undecided - landed[cell].undecided)[among].sum()
        return None if 0 < usable == ungraded else wilson(counts.wins[among], counts.trials[among])

    found: list[Row] = [
        {
            "Model": model,
            "Condition": condition,
            heading: name,
            "Tasks": int(among.sum()),
            "Resolved": score((model, condition), among),
            "Errors, ungraded": int(counts.undecided[among].sum()),
        }
        for (model, condition), counts in (counts_of(results).items() if len(groups) > 1 else ())
        for name, tasks in groups.items()
        if (among := tasks & (counts.trials > 0)).any()
    ]
    caption = f"The score by {heading.lower()}, with 95% intervals. There is none where no patch was graded."
    return Table(caption, found, keys=3, above=2)


def _rank(difficulty: str) -> tuple[float, str]:
    """A time by its first figure, as in "<15 min fix" and "1-4 hours"; a word by its meaning."""
    if time := re.search(r"(\d+)\D*?(?:\d+ *)?(min|hour|$)", difficulty):
        return int(time[1]) * (60 if time[2] == "hour" else 1) - 0.5 * ("<" in difficulty), difficulty
    return {"easy": 0, "medium": 1, "hard": 2}.get(difficulty.lower(), 3), difficulty


@table
def repositories(results: Results) -> Table:
    return _by(results, "repo", "Repository")


@table
def difficulties(results: Results) -> Table:
    return _by(results, "difficulty", "Difficulty")


def _unsolved(results: Results) -> pd.DataFrame:
    """By `task`: the trials of those that no graded cell resolved, and how many were decided."""
    counts = stacked(results)
    totals = pd.DataFrame({"trials": counts.trials.sum(axis=0), "undecided": counts.undecided.sum(axis=0)})
    return totals.iloc[np.flatnonzero(counts.trials.any(axis=0) & ~counts.wins.any(axis=0))]


@table
def unsolved(results: Results) -> Table:
    caption = (
        "Tasks that no trial resolved. One with only errors and ungraded trials was never put to the test."
    )
    if not counts_of(results):
        return Table(caption, [])
    totals, trials = _unsolved(results), results.trials[["task", "fate"]]
    fates = trials[trials["task"].isin(totals.index)].groupby(["task", "fate"]).size()
    commonest = dict(fates.sort_values(ascending=False, kind="stable").index[::-1].tolist())
    ids, levels = (task_labels(results, name).dropna().to_dict() for name in ("instance_id", "difficulty"))
    found: list[Row] = [
        {"Task": ids[task], "Difficulty": levels.get(task), "Trials": count}
        | {"Errors, ungraded": undecided, "Commonest end": commonest[task]}
        for task, count, undecided in totals.itertuples()
    ]
    return Table(caption, found, keys=1)


@table
def left_out(results: Results) -> Table:
    return Table("Tasks that this report leaves out.", [{"Task": task} for task in results.left_out], keys=1)


def totals(results: Results) -> dict[str, int]:
    if not counts_of(results):
        return {}
    counts, never = stacked(results), _unsolved(results)
    return {
        "graded-tasks": int(counts.trials.any(axis=0).sum()),
        "solved-by-all": int((counts.wins > 0).all(axis=0).sum()),
        "unsolved": len(never),
        "never-decided": int((never["trials"] == never["undecided"]).sum()),
    }


def sentences(results: Results) -> list[str]:
    if not (found := totals(results)):
        return []
    tasks, by_all, never, undecided = found.values()
    said = f"Of the {tasks:,} task{'s' * (tasks > 1)}, {_were(never)} never resolved"
    if len(counts_of(results)) > 1:
        said += f", and {_were(by_all)} resolved at least once in every cell"
    untested = f"Of those never resolved, {undecided:,} had only errors or ungraded trials."
    return [f"{said}.", *[untested] * bool(undecided)]


def _were(count: int) -> str:
    return f"{count:,} were" if count > 1 else f"{count or 'none'} was"
