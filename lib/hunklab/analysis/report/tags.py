"""What the page can pick trials by. A count names its trials by their tags, and views/page.js finds them."""

from collections.abc import Mapping, Sequence
from itertools import chain
from urllib.parse import urlencode

import numpy as np
import pandas as pd

from hunklab.analysis import findings
from hunklab.analysis.flags import FLAGS
from hunklab.analysis.report import words
from hunklab.analysis.report.advice import DOUBTFUL_WINS, Advice, kinds_of, won_with
from hunklab.analysis.report.counts import lacks
from hunklab.analysis.study import Study
from hunklab.records.remedies import KINDS
from hunklab.views import printable

Where = Mapping[str, str | Sequence[str]]  # a trial has each tag; of a list of values, any

_COLUMNS = (
    *("model", "condition", "instance_id", "repeat", "repo", "difficulty", "experiment", "outcome", "blame"),
    *("reason", "first_reason", "tier", "origin", "graded_by"),
    *("gold_lines_shown", "lands_strict", "lands_repaired", "retry_attempted"),
)
_WORDS: dict[str, Mapping[str, str]] = {
    "outcome": {name: name.replace("_", " ") for name in words.OUTCOMES},
    "state": {"not_graded": "not graded"},
    "blame": {blame: words.fault(blame) for blame in words.BLAMES},
    "reason": {name: f"{meaning} ({name})" for name, meaning in words.REASONS.items()},
    "first_reason": {name: f"at first, {meaning}" for name, meaning in words.REASONS.items()},
    "flags": {name: f"{meaning} ({name})" for name, meaning in FLAGS.items()},
    "kind": {kind.name: kind.how for kind in KINDS},
    "doubt": {name: fact for name, (fact, _) in DOUBTFUL_WINS.items()},
    "why": {name: one for name, (one, _) in findings.WORDS.items()},
    "origin": words.ORIGINS,
    "graded_by": words.GRADERS,
    "lacks": words.LACKS,
    "reply": {"once": "each scored reply once"},
    "gold_lines_shown": {"True": "saw the lines to change", "False": "did not see the lines to change"},
    "lands_strict": {"True": "applies as written", "False": "does not apply as written"},
    "lands_repaired": {"True": "applies with repair", "False": "does not apply with repair"},
    "retry_attempted": {"True": "retried", "False": "not retried"},
}


class Tags:
    """`rows[tag][value]` are places in `study.trials`, in order."""

    def __init__(self, number: int, study: Study, advice: Sequence[Advice]) -> None:
        trials, self.number, self.size = study.trials, number, len(study.trials)
        kinds, lost = kinds_of(study), findings.examined(trials[["outcome", "why_finding", "recovered_by"]])
        self.rows = {column: _rows_by(trials[column]) for column in _COLUMNS if column in trials}
        self.rows |= {column: _rows_holding(trials[column]) for column in ("flags", "repairs")}
        self.rows |= {
            "state": _rows_by(trials["outcome"].where(kinds < 0, "lost")),
            "kind": {kind.name: np.flatnonzero(kinds == place) for place, kind in enumerate(KINDS)},
            "doubt": {name: np.flatnonzero(won_with(trials, name)) for name in DOUBTFUL_WINS},
            "advice": {str(place): trials.index.get_indexer(one.rows) for place, one in enumerate(advice)},
            "why": _rows_by(lost["why_finding"].reindex(trials.index)),
            "lacks": {name: np.flatnonzero(hit) for name, hit in lacks(trials).items()},
            "reply": {"once": trials.index.get_indexer(study.attempts.index)},
        }
        self._words = _WORDS | {"advice": {str(place): one.fact for place, one in enumerate(advice)}}

    def query(self, **where: object) -> str:
        return urlencode({"study": self.number, **where}, doseq=True)

    def count(self, where: Where) -> int:
        hit = np.ones(self.size, bool)
        for tag, values in where.items():
            has = np.zeros(self.size, bool)
            for value in [values] if isinstance(values, str) else values:
                has[self.rows.get(tag, {}).get(value, [])] = True
            hit &= has
        return int(np.count_nonzero(hit))

    def packed(self) -> dict[str, list[tuple[str, str, list[int]]]]:
        """Each value with its words, and the gaps between its trials, which are shorter than their places."""
        return {
            tag: [
                (value, printable(said.get(value, value)), np.diff(rows, prepend=0).tolist())
                for value, rows in found.items()
                if len(rows)
            ]
            for tag, found in self.rows.items()
            for said in [self._words.get(tag, {})]
        }


def _rows_by(values: pd.Series) -> dict[str, np.ndarray]:
    found = values.groupby(values, sort=False).indices
    return {str(value): np.asarray(rows) for value, rows in found.items()}


def _rows_holding(tuples: pd.Series) -> dict[str, np.ndarray]:
    owners = np.repeat(np.arange(len(tuples)), np.fromiter(map(len, tuples.to_numpy()), int))
    names = pd.Series(list(chain.from_iterable(tuples.to_numpy())), dtype=object)
    return {name: np.unique(owners[places]) for name, places in _rows_by(names).items()}
