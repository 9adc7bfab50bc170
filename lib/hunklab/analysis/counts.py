"""Counts and rates of a frame's trials."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from hunklab.analysis.stats import Rate, wilson
from hunklab.reasons import Blame, Outcome


def groups(trials: pd.DataFrame, column: str, sort: bool = False) -> Iterator[tuple[str, pd.DataFrame]]:
    return ((str(name), group) for name, group in trials.groupby(column, sort=sort))


def tally(values: "pd.Series[str]") -> dict[str, int]:
    """Counts of the known values: the commonest first, and ties by the alphabet."""
    counts = {str(name): int(count) for name, count in values.value_counts().items()}
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))


def losses(trials: pd.DataFrame) -> dict[str, int]:
    """How many trials have each blame."""
    return dict.fromkeys(map(str, Blame), 0) | tally(trials["blame"])


def fates(trials: pd.DataFrame) -> dict[str, int]:
    """Trials by `fate`: the outcome of those that are not lost, then "blame: reason", blame by blame."""
    order: list[str] = [*Outcome, *Blame]
    return dict(sorted(tally(trials["fate"]).items(), key=lambda item: order.index(item[0].split(":")[0])))


def flag(trials: pd.DataFrame, column: str, value: bool = True) -> "pd.Series[bool]":
    """Where a column that may be missing is known to have this value."""
    return (trials[column] == value).fillna(False).astype(bool)


def per_task(trials: pd.DataFrame, success: "pd.Series[Any]") -> tuple[np.ndarray, np.ndarray]:
    """Successes and trials for each task where `success` is known."""
    known = success.notna().to_numpy()
    tasks = trials["task"].to_numpy()[known]
    sizes = np.bincount(tasks)
    wins = np.bincount(tasks[success[known].to_numpy(bool)], minlength=len(sizes))
    return wins[sizes > 0], sizes[sizes > 0]


def rate(trials: pd.DataFrame, success: "str | pd.Series[Any]") -> Rate | None:
    """The rate of a true-or-false column among the trials where it is known; None where it never is."""
    wins, sizes = per_task(trials, trials[success] if isinstance(success, str) else success)
    return wilson(wins, sizes) if len(sizes) else None
