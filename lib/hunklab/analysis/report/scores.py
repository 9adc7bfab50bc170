"""The rows of the first screen: each cell's score, and where the rest of its trials went."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from hunklab.analysis.counts import rate
from hunklab.analysis.report.advice import DOUBTFUL_WINS, kinds_of, won_with
from hunklab.analysis.report.words import fault
from hunklab.analysis.stats import Rate
from hunklab.analysis.study import Study
from hunklab.reasons import Outcome
from hunklab.records.remedies import KINDS, LossKind


@dataclass(frozen=True)
class Loss:
    """The trials of one blame, and the commonest kind among them."""

    count: int
    kind: LossKind
    of_kind: int
    trials: int  # won ones too

    @property
    def fault(self) -> str:
        return fault(self.kind.blame)

    def share(self, count: int) -> str:
        """Of all trials. Rounding never makes it none of them, or all."""
        points = round(100 * count / self.trials)
        return "<1%" if points < 1 else ">99%" if points == 100 and count < self.trials else f"{points}%"

    @property
    def some(self) -> str:
        """How many were of the commonest kind; empty where all were."""
        if self.of_kind == self.count:
            return ""
        return self.share(self.of_kind) if self.share(self.of_kind) != self.share(self.count) else "mostly"

    def __str__(self) -> str:
        return f"{self.share(self.count)} {self.fault}: {f'{self.some} {self.kind.how}'.strip()}"


@dataclass(frozen=True)
class Score:
    condition: str
    trials: int
    rate: Rate | None  # resolved; in a study that graded nothing, that of the patches that apply
    ungraded: int  # patches with no verdict that are not known to be lost
    losses: list[Loss]  # the largest first
    doubts: dict[str, int]  # wins, by their flag in DOUBTFUL_WINS
    invalid: bool
    oracle: bool


@dataclass(frozen=True)
class ModelScores:
    model: str
    scores: list[Score]
    losses: list[Loss]  # over all its conditions

    @property
    def span(self) -> str:
        """From its lowest score to its highest. An oracle's would flatter it."""
        scores = [score for score in self.scores if not score.oracle] or self.scores
        rates = sorted((score.rate for score in scores if score.rate), key=lambda r: r.value)
        return " to ".join(dict.fromkeys(one.percent for one in rates[:1] + rates[-1:]))


def measure(study: Study) -> str:
    """What its rates are of."""
    return "Resolved" if study.graded else "Patch applies"


def scoreboard(study: Study) -> list[ModelScores]:
    trials = study.trials
    kinds = pd.Series(kinds_of(study), trials.index)
    doubts = pd.DataFrame({name: won_with(trials, name) for name in DOUBTFUL_WINS})
    scores: dict[str, list[Score]] = {model: [] for model in study.models}
    for (model, condition), cell in study.cells.items():
        scores[model].append(
            Score(
                condition,
                len(cell),
                study.resolved(cell) if study.graded else rate(cell, "landed"),
                int(((cell["outcome"] == Outcome.NOT_GRADED) & cell["blame"].isna()).sum()),
                _losses(kinds[cell.index]),
                {str(name): int(count) for name, count in doubts.loc[cell.index].sum().items() if count},
                any(problem.touches((model, condition)) for problem in study.problems),
                condition in study.oracles.values(),
            )
        )
    return [ModelScores(m, found, _losses(kinds[study.models[m].index])) for m, found in scores.items()]


def _losses(kinds: "pd.Series[int]") -> list[Loss]:
    by_blame: dict[str, dict[LossKind, int]] = {}
    for place, count in enumerate(np.bincount(kinds[kinds >= 0]).tolist()):
        if count:
            by_blame.setdefault(KINDS[place].blame, {})[KINDS[place]] = count
    losses = [
        Loss(sum(counts.values()), *max(counts.items(), key=lambda item: item[1]), len(kinds))
        for counts in by_blame.values()
    ]
    return sorted(losses, key=lambda loss: -loss.count)
