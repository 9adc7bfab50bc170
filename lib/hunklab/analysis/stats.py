"""Intervals and tests that hold for few tasks. The task is the unit: its repeats are one cluster.

Importing scipy.stats would take longer than all of a large report's tests, so these stand on scipy.special.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq
from scipy.special import bdtr, ndtri, stdtrit

from hunklab.power import ALPHA

# Where `_lower_limit` reads a characteristic function: evenly in the logarithm, so that a plain sum puts
# each limit within a thousandth of a point.
_STEP = 0.0625
_FREQUENCIES = np.exp(np.arange(-16, 12, _STEP))[:, None]


@dataclass(frozen=True)
class Rate:
    """A count out of a total, with its 95% interval."""

    count: int
    total: int
    low: float
    high: float

    @property
    def value(self) -> float:
        return self.count / self.total

    def _points(self, share: float) -> str:
        return f"{100 * share:.{0 if self.total < 200 else 1}f}"

    @property
    def percent(self) -> str:
        return f"{self._points(self.value)}%"

    @property
    def interval(self) -> str:
        return f"[{self._points(self.low)}, {self._points(self.high)}]"

    def __str__(self) -> str:
        return f"{self.count}/{self.total} {self.percent} {self.interval}"


def design_effect(successes: ArrayLike, trials: ArrayLike) -> float:
    """Rao and Scott's estimate of how much clustering inflates a rate's variance, from counts per task."""
    wins, sizes = np.asarray(successes, float), np.asarray(trials, float)
    rate = wins.sum() / sizes.sum()
    spread = len(sizes) / (len(sizes) - 1) * np.square(wins - rate * sizes).sum()
    return float(spread / (sizes.sum() * rate * (1 - rate)))


def wilson(successes: ArrayLike, trials: ArrayLike) -> Rate:
    """The rate from counts per task: Wilson's interval on the number of trials that they are worth."""
    wins, sizes = np.asarray(successes), np.asarray(trials)
    count, total = int(wins.sum()), int(sizes.sum())
    # The effect where a task's repeats always agree. It also stands where the data cannot estimate one.
    effect = float(np.square(sizes).sum() / total)
    if 0 < count < total and len(sizes) > 1:
        # An effect estimated from few tasks is itself unsure, which Student's quantiles allow for.
        few, many = stdtrit([len(sizes) - 1, total - 1], ALPHA / 2)
        effect = min(effect, max(1.0, design_effect(wins, sizes)) * (few / many) ** 2)
    share, pull = count / total, ndtri(ALPHA / 2) ** 2 * effect / total
    reach = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    low, high = ((share + pull / 2 + side * reach) / (1 + pull) for side in (-1, 1))
    return Rate(count, total, float(low) if count else 0.0, float(high) if count < total else 1.0)


def paired_test(differences: ArrayLike) -> float:
    """The exact two-sided p of whole-number differences, one for each task, under random signs.

    With one trial a task this is McNemar's exact test; with repeats it is Fisher's permutation test.
    """
    signed = np.asarray(differences, np.int64)
    signed = signed[signed != 0]
    if not len(signed):
        return 1.0
    signed //= np.gcd.reduce(np.abs(signed))
    sizes, counts = np.unique(np.abs(signed), return_counts=True)
    gains, losses = int(signed[signed > 0].sum()), int(-signed[signed < 0].sum())
    if len(sizes) == 1:
        return float(min(1, 2 * bdtr(min(gains, losses), gains + losses, 0.5)))
    # The law of the gains over all 2^n signs is a convolution, so no sign needs to be drawn at random.
    length = gains + losses + 1
    phase = -2j * np.pi * np.fft.rfftfreq(length)
    spectrum = np.ones_like(phase)
    for size, count in zip(sizes, counts, strict=True):
        spectrum *= ((1 + np.exp(phase * size)) / 2) ** count
    tail = np.fft.irfft(spectrum, length)[: min(gains, losses) + 1].sum()
    return float(np.clip(2 * tail, 1e-12, 1))  # below that the transform has only rounding noise


def paired_interval(gaps: ArrayLike) -> tuple[float, float]:
    """Gaffke's 95% interval for the mean of differences in rate, one for each task.

    It assumes only that they lie between -1 and 1, so it has a width where no task differs. With one trial
    a task it leaves out 0 exactly where McNemar's exact test is significant.
    """
    gaps = np.asarray(gaps, float).round(12)
    return _lower_limit(gaps), -_lower_limit(-gaps)


def _lower_limit(gaps: np.ndarray) -> float:
    """A quantile of the mean under uniformly random weights, with one more task whose gap is -1."""
    gaps = np.append(gaps, -1)
    values, counts = np.unique(gaps, return_counts=True)
    if len(values) == 1:
        return -1.0

    def excess(limit: float) -> float:
        """The weights are exponential variables over their sum, so Imhof's integral gives the chance."""
        offsets = values - limit
        turns = _FREQUENCIES * offsets / np.sqrt(counts @ offsets**2)
        waves = np.sin(np.arctan(turns) @ counts) * np.exp(-np.log1p(turns**2) @ counts / 2)
        chance = 0.5 - waves.sum() * _STEP / np.pi
        return float(ndtri(max(chance, 1e-6)) - ndtri(ALPHA / 2))  # nearly a line, so few steps find its root

    mean, spread = gaps.mean(), gaps.std() / np.sqrt(len(gaps) + 1)
    return float(brentq(excess, max(-1, mean - 6.3 * spread), mean, xtol=1e-7))  # Cantelli's bound


def holm(p_values: Sequence[float]) -> list[float]:
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(np.sort(p_values) * np.arange(len(p_values), 0, -1))
    return [min(float(p), 1.0) for p in adjusted]


def pass_at_k(successes: ArrayLike, trials: ArrayLike, k: int) -> float:
    """The unbiased estimate that one of k tries succeeds. Every task needs at least k trials."""
    left = np.asarray(trials)[:, None] - np.arange(k)
    return float(1 - ((left - np.asarray(successes)[:, None]).clip(0) / left).prod(axis=1).mean())
