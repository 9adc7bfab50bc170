"""Paired tests between cells, and the rules for calling a winner."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Literal

import numpy as np
import pandas as pd

from hunklab.analysis.stats import holm, paired_test
from hunklab.analysis.study import Results
from hunklab.analysis.validity import CellName
from hunklab.power import ALPHA, fewest_tasks
from hunklab.reasons import Blame, Outcome

Axis = Literal["conditions", "models"]
MEASURES = {"resolved": "resolved", "landed": "patch lands"}  # column -> label
_UNDECIDED = {"resolved": [Outcome.ERROR, Outcome.NOT_GRADED], "landed": [Outcome.ERROR]}
# Per-task gaps become whole numbers on this grid at the finest. Rounding keeps the test exact.
_FINEST_GRID = 840


@dataclass(frozen=True)
class Comparison:
    shared: str  # the model where conditions are compared, and the condition where models are
    first: str
    second: str
    measure: str
    tasks: int  # that both sides attempted
    first_better: int
    second_better: int
    gap: float  # first less second, in the mean over tasks
    smallest_gap: float | None  # that could be significant; None where the tasks are too few for any
    p: float | None  # None where the comparison is invalid
    p_decided: float  # p without the tasks that hold an error or an ungraded trial; 1 if the sign turns
    p_unlimited: float  # the same, and without the tasks in which the side behind lost a trial to a budget
    p_holm: float | None = None
    winner: str | None = None
    limited: bool = False  # the winner is one only with those tasks
    confounded: bool = False  # they differ in a factor that also changed the code that was shown

    @property
    def verdict(self) -> str:
        return self._verdict + " (confounded)" * self.confounded

    @property
    def _verdict(self) -> str:
        if self.p_holm is None:
            return "invalid"
        if self.winner:
            return f"{self.winner} is ahead{' under these limits' * self.limited}"
        if self.p_holm < ALPHA:
            return "rests on errors or ungraded trials"
        return "not shown to differ" if self.smallest_gap else "too few tasks"


def compare(studies: Sequence[Results], axis: Axis) -> list[Comparison]:
    """Every pair along one axis, within each study, with Holm's correction over all of them."""
    found = [comparison for study in studies for comparison in _pairs(study, axis)]
    valid = {i: (c.p, c.p_decided, c.p_unlimited) for i, c in enumerate(found) if c.p is not None}
    adjusted = (holm([max(ps[:tests]) for ps in valid.values()]) for tests in (1, 2, 3))
    for i, p_holm, p_decided, p_unlimited in zip(valid, *adjusted, strict=True):
        ahead = found[i].first if found[i].gap > 0 else found[i].second
        winner = ahead if p_decided < ALPHA else None
        found[i] = replace(found[i], p_holm=p_holm, winner=winner, limited=p_decided < ALPHA <= p_unlimited)
    return found


def _pairs(study: Results, axis: Axis) -> Iterator[Comparison]:
    held = 0 if axis == "conditions" else 1
    places = {name: i for i, name in enumerate(dict.fromkeys(cell[held] for cell in study.cells))}
    conditions = {model: set(trials["condition"].unique()) for model, trials in study.models.items()}
    for measure in MEASURES:
        counts = {
            name: _counts(cell, measure, int(study.trials["task"].max()) + 1)
            for name, cell in sorted(study.cells.items(), key=lambda item: places[item[0][held]])
            if measure == "landed" or study.resolved(cell)
        }
        for first, second in combinations(counts, 2):
            if first[held] == second[held]:
                names = (first[held], first[1 - held], second[1 - held])
            elif axis == "models" and conditions[first[0]].isdisjoint(conditions[second[0]]):
                # Imported runs, each of which brings its own harness.
                names = ("their own conditions", "{} ({})".format(*first), "{} ({})".format(*second))
            else:
                continue
            if len(differing := _differing(study, first, second)) > 1:
                continue  # such a gap belongs to neither factor
            if (both := (counts[first][0] > 0) & (counts[second][0] > 0)).any():
                valid = not any(problem.spoils(first, second) for problem in study.problems)
                test = _test(names, MEASURES[measure], counts[first][:, both], counts[second][:, both], valid)
                confounded = differing and differing[0] in study.confounded(*first)
                yield replace(test, confounded=True) if confounded else test


def _differing(study: Results, first: CellName, second: CellName) -> list[str]:
    """The factors in which two cells of one experiment differ."""
    one, other = (study.factors.get(cell[1], {}) for cell in (first, second))
    if not (one and other) or len({study.cells[cell]["experiment"].iloc[0] for cell in (first, second)}) > 1:
        return []
    return [name for name in one if one[name] != other[name]]


def _counts(cell: pd.DataFrame, measure: str, tasks: int) -> np.ndarray:
    """Four rows by task: trials, successes, trials that were never decided, and those lost to a budget."""
    task = cell["task"].to_numpy()
    undecided, limited = cell["outcome"].isin(_UNDECIDED[measure]), cell["blame"] == Blame.BUDGET
    picks = (task, task[cell[measure]], task[undecided], task[limited & ~cell[measure]])
    return np.array([np.bincount(pick, minlength=tasks) for pick in picks])


def _test(
    names: tuple[str, str, str], measure: str, first: np.ndarray, second: np.ndarray, valid: bool
) -> Comparison:
    gaps = first[1] / first[0] - second[1] / second[0]
    grid = min(math.lcm(*np.union1d(first[0], second[0]).tolist()), _FINEST_GRID)
    steps = np.rint(gaps * grid)
    decided, behind = first[2] + second[2] == 0, second if gaps.sum() > 0 else first

    def p_among(tasks: np.ndarray) -> float:
        return paired_test(steps[tasks]) if steps[tasks].sum() * steps.sum() > 0 else 1.0

    return Comparison(
        *names,
        measure=measure,
        tasks=len(gaps),
        first_better=int((gaps > 0).sum()),
        second_better=int((gaps < 0).sum()),
        gap=float(gaps.mean()),
        smallest_gap=_smallest_gap(first[0], second[0]),
        p=paired_test(steps) if valid else None,
        p_decided=p_among(decided),
        p_unlimited=p_among(decided & (behind[3] == 0)),
    )


def _smallest_gap(first_trials: np.ndarray, second_trials: np.ndarray) -> float | None:
    finest = np.sort(1 / np.lcm(first_trials, second_trials))
    return float(finest[: fewest_tasks()].sum() / len(finest)) if len(finest) >= fewest_tasks() else None


def conclusions(comparisons: Sequence[Comparison], axis: Axis, most: int = 4) -> list[str]:
    """What the tests along one axis support, in sentences."""
    valid = [c for c in comparisons if c.p is not None]
    sentences = []
    if invalid := len(comparisons) - len(valid):
        sentences.append(f"{invalid} of {len(comparisons)} comparisons of {axis} are invalid and not tested.")
    if not valid:
        return sentences
    won = sorted((c for c in valid if c.winner), key=lambda c: (c.measure != "resolved", -abs(c.gap)))
    if not won:
        sentences.append(f"The data support no winner between {axis}; that does not show them to be equal.")
    elif len(won) > most:
        sentences.append(f"{len(won)} of {len(valid)} comparisons of {axis} have a winner, among them these.")
    for c in won[:most]:
        behind = c.second if c.winner == c.first else c.first
        verb = "resolves" if c.measure == "resolved" else "lands a patch"
        sentences.append(
            f"{'For' if axis == 'conditions' else 'Under'} {c.shared}, {c.winner} {verb} more often than "
            f"{behind}, by {100 * abs(c.gap):.1f} points on {c.tasks} tasks "
            f"(Holm's {p_text(c.p_holm or 0, 'p')})."
            + f" That rests on trials in which {behind} met a token, round or time limit." * c.limited
            + " The two were also shown other code." * c.confounded
        )
    widest = max(valid, key=lambda c: c.tasks)
    if widest.smallest_gap is None:
        sentences.append(f"No gap between {axis} could be shown on fewer than {fewest_tasks()} shared tasks.")
    else:
        alone = f", and {fewest_tasks(len(valid))} for a lone winner among {len(valid)} tests" * (
            len(valid) > 1
        )
        sentences.append(
            f"The smallest gap between {axis} that {widest.tasks} tasks could show is "
            f"{100 * widest.smallest_gap:.3g} points: "
            f"it takes {fewest_tasks()} tasks that all go one way{alone}."
        )
    return sentences


def p_text(p: float, name: str = "") -> str:
    if name:
        return f"{name} < 0.001" if p < 0.001 else f"{name} = {p:.3f}"
    return "<0.001" if p < 0.001 else f"{p:.3f}"
