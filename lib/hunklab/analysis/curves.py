"""The score under limits lower than those of the run, from its records alone.

A trial that stayed within a lower limit would have gone exactly as it did. One that passed it counts as lost.
"""

import json
import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from hunklab.analysis.counts import flag, rate
from hunklab.analysis.stats import Rate
from hunklab.analysis.study import Results, Study
from hunklab.errors import HunklabError, nearest

LIMITS = ("max_tokens", "max_rounds", "retries", "cost")
MOST_POINTS = 8  # of one curve, where the caller names none


@dataclass(frozen=True)
class Curve:
    model: str
    condition: str
    limit: str
    trials: pd.DataFrame
    needs: "pd.Series[float]"  # the least limit under which each trial goes as it did
    top: float  # the run's own limit, or else the most that a trial used
    exact: bool  # a trial that passes the limit is surely lost; otherwise the curve is a lower bound

    def resolved(self, at: float) -> Rate | None:
        """Above the top nothing is known, unless the run had no such limit."""
        if at > self.top and (self.limit != "cost" or (self.trials["stop"] == "cost_limit").any()):
            return None
        return rate(self.trials, self.trials["resolved"] & (self.needs <= at))

    def over(self, at: float) -> int | None:
        """How many trials pass this limit, won or lost."""
        return int((self.needs > at).sum()) if self.needs.notna().all() else None

    @cached_property
    def steps(self) -> np.ndarray:
        """The limits at which the score rises by one trial, in order."""
        return np.sort(self.needs[self.trials["resolved"]].to_numpy())

    def points(self) -> list[float]:
        """Round values from below the least need up to the top, and the top."""
        least = self.needs[self.needs > 0].min()
        if self.limit == "retries":
            values = [0.0, 1, 2, 3, 5, 10, 20, 50]
        elif pd.isna(least):
            values = []
        elif self.limit == "max_tokens":
            values = [2.0**power for power in range(int(math.log2(least)), 30)]
        else:
            powers = range(math.floor(math.log10(least)), 10)
            values = [float(f"{digit}e{power}") for power in powers for digit in (1, 2, 5)]
        return [*(value for value in values if value < self.top), self.top][-MOST_POINTS:]


def curves_of(results: Results, limit: str) -> Iterator[Curve]:
    """One for each graded cell that has this limit, and whose resolved trials all record what they used."""
    for (model, condition), cell in results.cells.items():
        settings, needs = results.facts[model, condition].condition, _needs(cell, limit).astype(float)
        chosen_by_vote = (cell["samples"] > 1).any()
        if chosen_by_vote or not needs.count() or needs[cell["resolved"]].isna().any():
            continue
        if (top := max(needs.max(), _setting(cell, settings, limit))) and results.resolved(cell):
            yield Curve(model, condition, limit, cell, needs, top, _is_exact(cell, settings, limit))


def curves(
    source: pd.DataFrame | str | os.PathLike[str], limit: str, at: Sequence[float] = ()
) -> pd.DataFrame:
    """One row for each model, condition and value of the limit. Without `at`, the values are round ones."""
    if limit not in LIMITS:
        raise HunklabError(f"There is no curve for {limit!r}. {nearest(limit, LIMITS)}")
    rows = [
        (curve.model, curve.condition, value, found.count, found.total, found.value, found.low, found.high)
        + (not curve.exact and value < curve.top, curve.over(value))
        for curve in curves_of(Results(source) if isinstance(source, pd.DataFrame) else Study(source), limit)
        for value in list(at) or curve.points()
        if (found := curve.resolved(value))
    ]
    columns = [
        "model",
        "condition",
        limit,
        "resolved",
        "trials",
        "rate",
        "low",
        "high",
        "lower_bound",
        "over",
    ]
    return pd.DataFrame(rows, columns=columns).astype({"over": "Int64"})


def _needs(cell: pd.DataFrame, limit: str) -> "pd.Series[Any]":
    if limit == "max_tokens":  # earlier records have only a trial's total
        return cell["longest_reply_tokens"].fillna(
            cell["completion_tokens"].where(cell["calls"].eq(1).fillna(False))
        )
    if limit == "cost":
        return cell["cost"].mask(flag(cell, "cost_is_lower_bound"))
    return cell["rounds"] if limit == "max_rounds" else (cell["attempts"] - 1).clip(lower=0)


def _setting(cell: pd.DataFrame, settings: dict[str, Any], limit: str) -> float:
    """The limit that the trials ran under; 0 where it is not on record."""
    if limit != "max_tokens":
        return float(settings.get(limit) or 0)
    caps = [json.loads(sampling).get("max_tokens") or 0 for sampling in cell["sampling"].dropna().unique()]
    return float(min(caps, default=0))


def _is_exact(cell: pd.DataFrame, settings: dict[str, Any], limit: str) -> bool:
    """Elsewhere a trial goes on after the limit: to a retry, a tier, a round or the grading of its diff."""
    if cell["tier"].notna().any():
        return False
    kind = "single" if (cell["origin"] == "score").all() else settings.get("kind")
    if limit == "max_tokens":
        return kind in ("single", "zero_shot") and not settings.get("retries")
    return (limit, kind) in (("retries", "single"), ("retries", "staged"), ("max_rounds", "mini_swe_agent"))
