"""Checks that the mechanism under study was really there. They read the trace, never the settings alone."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations, permutations
from typing import Any

import pandas as pd

from hunklab.focus import CellName
from hunklab.reasons import Outcome

_TRACE = ["condition", "task", "outcome", "calls", "rounds", "answered_by", "levers_sent", "requests"]


@dataclass(frozen=True)
class Problem:
    """Why comparisons are invalid: all of a model's, all of one cell's, or that between two of its cells."""

    model: str
    conditions: tuple[str, ...]
    cause: str

    def touches(self, cell: CellName) -> bool:
        return cell[0] == self.model and (not self.conditions or cell[1] in self.conditions)

    def spoils(self, first: CellName, second: CellName) -> bool:
        touched = (self.touches(first), self.touches(second))
        return all(touched) if len(self.conditions) == 2 else any(touched)

    def __str__(self) -> str:
        where = f" under {' and '.join(self.conditions)}" if self.conditions else ""
        return f"{self.model}{where}: {self.cause}"


def asked(trials: pd.DataFrame) -> pd.DataFrame:
    """The trials that can be checked. An error may end one before a later stage's prompt is sent, and so
    may an agent's deadline before its first round."""
    begun = (trials["calls"].fillna(0) > 0) & (trials["rounds"].fillna(1) > 0)
    return trials[begun & (trials["outcome"] != Outcome.ERROR)]


def times_sent(trials: pd.DataFrame, lever: str) -> int:
    return sum(lever in sent for sent in trials["levers_sent"].to_numpy())


def answerers(trials: pd.DataFrame) -> list[str]:
    return sorted({name for names in set(trials["answered_by"].to_numpy()) for name in names})


def find_problems(
    model: str, trials: pd.DataFrame, levers: Mapping[str, Mapping[str, str]], changed: bool, tiers: int
) -> Iterator[Problem]:
    """The problems in one model's trials. `levers` maps a condition to the prompt levers that it sets."""
    if changed:
        yield Problem(model, (), "the model changed during the run")
    live = trials.loc[trials["origin"] == "run", _TRACE]
    if len(names := answerers(live)) > tiers:
        yield Problem(model, (), f"several models answered ({', '.join(names)})")

    live = asked(live)
    requests = {}
    for name, cell in live.groupby("condition", sort=False):
        condition = str(name)
        known = cell["requests"].dropna()
        tasks = cell["task"][known.index].tolist()
        requests[condition] = set(zip(tasks, known.to_numpy(object), strict=True))
        for lever in levers.get(condition, ()):
            if missing := len(cell) - times_sent(cell, lever):
                cause = f"the {lever} lever is in no request of {missing} of {len(cell)} trials"
                yield Problem(model, (condition,), cause)
    for first, second in combinations(requests, 2):
        if levers.get(first, {}) != levers.get(second, {}) and (same := requests[first] & requests[second]):
            count = len({task for task, _ in same})
            cause = f"their levers differ, yet the requests were identical on {count} of the tasks"
            yield Problem(model, (first, second), cause)


def find_twins(models: Mapping[str, Mapping[str, Any]]) -> Iterator[Problem]:
    """One model under two names, as from a server that holds one and answers to any name."""
    for (first, one), (second, other) in permutations(models.items(), 2):
        alike = "weights" in one and one["weights"] == other.get("weights")
        if alike and one["asked_for"] != other["asked_for"]:
            yield Problem(first, (), f"the server holds the same weights for {second}")
