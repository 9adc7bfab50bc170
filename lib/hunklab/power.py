"""How many tasks a paired comparison needs. Exact for McNemar's test, and light enough for a dry run."""

import math
from bisect import bisect_left

import numpy as np
from scipy.special import bdtr, ndtri

from hunklab.errors import HunklabError

ALPHA = 0.05
WANTED = 0.8  # the power to plan for
USUAL_SPLIT = 0.2  # the share of tasks that only one of two sides resolves, where no data say otherwise
MOST_TASKS = 1_000_000


def fewest_tasks(tests: int = 1) -> int:
    """How many tasks must differ, all one way, before one of this many paired tests can be significant."""
    return math.floor(math.log2(2 * tests / ALPHA)) + 1


def power(tasks: int, gap: float, split: float = USUAL_SPLIT, tests: int = 1) -> float:
    """The chance that a true `gap` is shown, as the only one among `tests` under Holm's correction.

    `split` is the share of tasks on which the two sides differ. It is taken to be at least the gap.
    """
    if not (0 <= tasks <= MOST_TASKS and 0 < gap <= 1 and 0 <= split <= 1 and tests >= 1):
        raise HunklabError(
            f"Power needs up to {MOST_TASKS:,} tasks, one test or more, and a gap and a split that are "
            "shares: 0.05 is five points."
        )
    split = max(split, gap)
    middle, reach = tasks * split, 7 * math.sqrt(tasks * split) + 7
    least = max(fewest_tasks(tests), int(middle - reach))
    differing = np.arange(least, min(tasks, int(middle + reach)) + 1)
    chance = np.diff(bdtr(np.append(min(least - 1, tasks), differing), tasks, split))
    return float(chance @ bdtr(_most_losses(differing, ALPHA / tests), differing, (1 - gap / split) / 2))


def _most_losses(differing: np.ndarray, alpha: float) -> np.ndarray:
    """How many of these tasks may go the other way, with p still below alpha."""
    losses = np.floor((differing - 1 + ndtri(alpha / 2) * np.sqrt(differing)) / 2).clip(0)  # never too many
    while (room := 2 * bdtr(losses + 1, differing, 0.5) < alpha).any():
        losses += room
    return np.asarray(losses)


def tasks_needed(gap: float, split: float = USUAL_SPLIT, tests: int = 1) -> int | None:
    """For a power of 80%. None where a million would not do."""
    enough = 8
    while power(enough, gap, split, tests) < WANTED:
        if enough == MOST_TASKS:
            return None
        enough = min(2 * enough, MOST_TASKS)
    return bisect_left(range(enough), WANTED, enough // 2, key=lambda n: power(n, gap, split, tests))


def gap_shown(tasks: int, split: float = USUAL_SPLIT, tests: int = 1) -> float | None:
    """The least true gap, to a tenth of a point, that has a power of 80%. None where no gap has."""
    tenths = bisect_left(range(1001), WANTED, 1, key=lambda gap: power(tasks, gap / 1000, split, tests))
    return tenths / 1000 if tenths <= 1000 else None


def assumption(split: float) -> str:
    return f"two cells differ on {round(100 * split, 1):g}% of the tasks, or on as many as a larger gap takes"


def sentence(tasks: int, split: float = USUAL_SPLIT, tests: int = 1) -> str:
    gap, (five, ten) = gap_shown(tasks, split, tests), (tasks_needed(g, split, tests) for g in (0.05, 0.1))
    found = f"a true gap of {100 * gap:g} points is shown 4 times in 5" if gap else "no gap can be shown"
    return (
        f"With {tasks:,} task{'s' * (tasks != 1)} and {tests:,} test{'s' * (tests > 1)}, {found}. "
        f"A gap of 10 points needs {ten:,} tasks, and one of 5 needs {five:,}."
    )
