"""Paired differences between cells, and the rules for calling a winner."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hunklab.analysis.by_task import Counts, counts_of
from hunklab.analysis.stats import holm, paired_interval, paired_test
from hunklab.analysis.study import Results, once
from hunklab.focus import AXES, Axis, CellName, Pair, all_pairs, planned_pairs
from hunklab.power import ALPHA, fewest_tasks

MEASURES = {"resolved": "resolved", "landed": "patch lands"}  # column -> label
# Per-task gaps become whole numbers on this grid at the finest. Rounding keeps the test exact.
_FINEST_GRID = 840


@dataclass(frozen=True)
class Comparison:
    cells: Pair
    measure: str
    tasks: int  # that both sides attempted
    first_better: int
    second_better: int
    gap: float  # first less second, in the mean over tasks
    interval: tuple[float, float] | None  # of this gap alone, with no correction; None where it is invalid
    split: float  # the mean square of the tasks' gaps: with one trial each, the share on which the two differ
    repeated: bool  # some task has several trials on a side
    finest: tuple[float, ...]  # the least gaps that one task, two tasks and so on could make
    p: float | None  # None where the comparison is invalid
    p_decided: float  # p without the tasks that hold an error or an ungraded trial; 1 if the sign turns
    p_unlimited: float  # the same, and without the tasks in which the side behind lost a trial to a budget
    confounded: bool  # they differ in a factor that also changed the code that was shown

    # Set by Holm's correction.
    tests: int = 1  # that it runs over
    must_differ: int = fewest_tasks()  # tasks, all one way, with the other tests as they came out
    p_holm: float | None = None
    won: bool = False
    limited: bool = False  # the winner is one only with the tasks that met a budget

    @property
    def names(self) -> tuple[str, str, str]:
        """What the two have in common, and what tells each apart."""
        first, second = self.cells
        if first[0] == second[0]:
            return first[0], first[1], second[1]
        if first[1] == second[1]:
            return first[1], first[0], second[0]
        return "their own conditions", "{} ({})".format(*first), "{} ({})".format(*second)

    @property
    def smallest_gap(self) -> float | None:
        """That could be significant after Holm's correction; None where the tasks are too few for any."""
        return self.finest[self.must_differ - 1] if self.must_differ <= self.tasks else None

    @property
    def clear_of_zero(self) -> bool:
        return self.interval is not None and (self.interval[0] > 0 or self.interval[1] < 0)

    @property
    def significant(self) -> bool:
        return self.p_holm is not None and self.p_holm < ALPHA

    @property
    def verdict(self) -> str:
        return self.verdict_of(*self.names[1:])

    def verdict_of(self, first: str, second: str) -> str:
        if self.p_holm is None:
            words = "invalid"
        elif self.won:
            words = f"{first if self.gap > 0 else second} is ahead{' under these limits' * self.limited}"
        elif self.significant:
            words = "rests on errors or ungraded trials"
        else:
            words = "not shown to differ" if self.smallest_gap else "too few tasks"
        return words + " (confounded)" * self.confounded

    def flipped(self) -> "Comparison":
        return replace(
            self,
            cells=(self.cells[1], self.cells[0]),
            first_better=self.second_better,
            second_better=self.first_better,
            gap=-self.gap,
            interval=self.interval and (-self.interval[1], -self.interval[0]),
        )


@once
def compare(results: Results, axis: Axis) -> list[Comparison]:
    """Every pair along one axis, within each study and on both measures, as one family."""
    found = (
        _compared(results, pair, measure)
        for cells in cells_by_study(results).values()
        for measure in MEASURES
        for pair in all_pairs(cells, axis)
        if len(_differing(results, pair)) < 2  # such a gap belongs to neither factor
    )
    return _corrected(list(filter(None, found)))


@once
def compare_pairs(results: Results, *pairs: Pair) -> list[Comparison]:
    """These pairs as one family: on `resolved`, or on `landed` where nothing was graded."""
    measure = "resolved" if counts_of(results) else "landed"
    return _corrected([found for pair in pairs if (found := _compared(results, pair, measure))])


def differences(
    results: Results, baseline: str | None = None, comparisons: Sequence[Sequence[str]] = ()
) -> list[Comparison]:
    """Those that are named, or else planned, or else those of all pairs that hold the first condition."""
    if baseline or comparisons:
        oracles = {label: name for name, label in results.oracles.items()}
        cells = {(model, oracles.get(name, name)): (model, name) for model, name in results.cells}
        pairs = planned_pairs(list(cells), baseline, comparisons)
        return compare_pairs(results, *[(cells[first], cells[second]) for first, second in pairs])
    if results.plan is not None:
        return compare_pairs(results, *results.plan)
    for axis, varied in zip(AXES, (1, 0), strict=True):
        if found := compare(results, axis):
            measure = min((one.measure for one in found), key=list(MEASURES.values()).index)
            found = [one for one in found if one.measure == measure]
            base = found[0].cells[0][varied]
            return [one.flipped() for one in found if one.cells[0][varied] == base]
    return []


def cells_by_study(results: Results) -> dict[str, list[CellName]]:
    found: dict[str, list[CellName]] = {}
    for name, cell in results.cells.items():
        found.setdefault(cell["study"].iloc[0], []).append(name)
    return found


def _corrected(found: list[Comparison]) -> list[Comparison]:
    valid = {i: (c.p, c.p_decided, c.p_unlimited) for i, c in enumerate(found) if c.p is not None}
    adjusted = [holm([max(ps[:tests]) for ps in valid.values()]) for tests in (1, 2, 3)]
    plain = np.array([ps[0] for ps in valid.values()])
    for place, (i, p_holm, p_decided, p_unlimited) in enumerate(zip(valid, *adjusted, strict=True)):
        # Each other test that is significant without this one's help eases its threshold by one step.
        others = np.sort(np.delete(plain, place))
        passed = int(np.cumprod(others * np.arange(len(plain), 1, -1) < ALPHA).sum())
        found[i] = replace(
            found[i],
            tests=len(plain),
            must_differ=fewest_tasks(len(plain) - passed),
            p_holm=p_holm,
            won=p_decided < ALPHA,
            limited=p_decided < ALPHA <= p_unlimited,
        )
    return found


def _differing(results: Results, pair: Pair) -> list[str]:
    """The factors in which two cells of one experiment differ."""
    one, other = (results.factors.get(cell[1], {}) for cell in pair)
    if not (one and other) or len({results.cells[cell]["experiment"].iloc[0] for cell in pair}) > 1:
        return []
    return [name for name in one if one[name] != other.get(name)]


def _compared(results: Results, pair: Pair, measure: str) -> Comparison | None:
    """None where a side was not measured, or the two share no task."""
    counts = counts_of(results, measure)
    if not all(cell in counts for cell in pair):
        return None
    both = (counts[pair[0]].trials > 0) & (counts[pair[1]].trials > 0)
    if not both.any():
        return None
    first, second = (Counts(*(row[both] for row in counts[cell])) for cell in pair)
    gaps = first.wins / first.trials - second.wins / second.trials
    grid = min(math.lcm(*np.union1d(first.trials, second.trials).tolist()), _FINEST_GRID)
    steps = np.rint(gaps * grid)
    decided, behind = first.undecided + second.undecided == 0, second if gaps.sum() > 0 else first
    valid = not any(problem.spoils(*pair) for problem in results.problems)

    def p_among(tasks: np.ndarray) -> float:
        return paired_test(steps[tasks]) if steps[tasks].sum() * steps.sum() > 0 else 1.0

    return Comparison(
        pair,
        MEASURES[measure],
        tasks=len(gaps),
        first_better=int((gaps > 0).sum()),
        second_better=int((gaps < 0).sum()),
        gap=float(gaps.mean()),
        interval=paired_interval(gaps) if valid else None,
        split=float(np.mean(gaps**2)),
        repeated=grid > 1,
        finest=tuple((np.sort(1 / np.lcm(first.trials, second.trials))[:64].cumsum() / len(gaps)).tolist()),
        p=paired_test(steps) if valid else None,
        p_decided=p_among(decided),
        p_unlimited=p_among(decided & (behind.limited == 0)),
        confounded=any(name in results.confounded(*pair[0]) for name in _differing(results, pair)),
    )


def p_text(p: float, name: str = "") -> str:
    if name:
        return f"{name} < 0.001" if p < 0.001 else f"{name} = {p:.3f}"
    return "<0.001" if p < 0.001 else f"{p:.3f}"
