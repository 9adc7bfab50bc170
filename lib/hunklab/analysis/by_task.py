"""Each cell's trials, counted by task."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from hunklab.analysis.study import Results, once
from hunklab.focus import CellName
from hunklab.reasons import Blame, Outcome

_UNDECIDED = {"resolved": [Outcome.ERROR, Outcome.NOT_GRADED], "landed": [Outcome.ERROR]}


class Counts(NamedTuple):
    """Each has one entry for every value of the column `task`."""

    trials: np.ndarray
    wins: np.ndarray
    undecided: np.ndarray  # errors, and ungraded trials
    limited: np.ndarray  # lost to a budget


def counts_of(results: Results, measure: str = "resolved") -> dict[CellName, Counts]:
    """For `resolved` or `landed`, of the cells in which that was measured."""
    return _of_cells(results, measure)


@once
def _of_cells(results: Results, measure: str) -> dict[CellName, Counts]:
    tasks = results.trials["task"].nunique()
    return {
        name: _counts(cell, measure, tasks)
        for name, cell in results.cells.items()
        if measure == "landed" or results.resolved(cell)
    }


def _counts(cell: pd.DataFrame, measure: str, tasks: int) -> Counts:
    task, won = cell["task"].to_numpy(), cell[measure].to_numpy()
    undecided = cell["outcome"].isin(_UNDECIDED[measure]).to_numpy()
    picks = (task, task[won], task[undecided], task[cell["blame"].isin([Blame.BUDGET]).to_numpy() & ~won])
    return Counts(*(np.bincount(pick, minlength=tasks) for pick in picks))


def stacked(results: Results) -> Counts:
    """The counts of `resolved`, with a row for each cell."""
    return Counts(*np.swapaxes(np.array(list(counts_of(results).values())), 0, 1))


def task_labels(results: Results, column: str) -> "pd.Series[str]":
    """Each task's value in a column, in the order of `task`; missing where no trial of it has one."""
    trials = results.trials
    values = trials[column] if column in trials else pd.Series(None, trials.index, object)
    return values.groupby(trials["task"]).first()
