"""Reading a study in a notebook. Nothing here writes to the records or calls a model."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from hunklab.analysis.counts import fates, losses
from hunklab.analysis.explore.columns import Column
from hunklab.analysis.explore.display import shown
from hunklab.analysis.explore.trial import StoredTrial
from hunklab.analysis.flags import FLAGS
from hunklab.analysis.study import Study
from hunklab.edits import Repair
from hunklab.errors import HunklabError, nearest
from hunklab.files import StrPath
from hunklab.focus import CellName
from hunklab.reasons import Blame, Outcome, Reason
from hunklab.records.store import Store
from hunklab.tasks import read_repos

if TYPE_CHECKING:
    from hunklab.analysis.explore.browser import Browser

SLOT = ["model", "condition", "instance_id", "repeat"]
LISTED_TRIALS = 20

_CODES: dict[str, list[str]] = {
    "outcome": list(Outcome),
    "blame": list(Blame),
    "repairs": list(Repair),
    "flags": list(FLAGS),
    **{column: list(Reason) for column in ("reason", "strict_reason", "first_reason")},
}
_NAMES = ("model", "condition", "instance_id", "repo")


def explore(output_dir: StrPath, repos: StrPath | None = None) -> "StudyView":
    """Open a study's output folder or, given a folder of studies, the one that was run last.

    `repos` is a --repos file, for judging replies again where the clones have moved since the run.
    """
    study = Study(_latest_study(Path(output_dir).expanduser()).output)
    study.repos.update(read_repos(repos))
    return StudyView(study, study.frame)


def _latest_study(folder: Path) -> Store:
    if (folder / "records").is_dir():
        return Store(folder.resolve())
    stores = [Store(records.parent.resolve()) for records in sorted(folder.glob("*/records/"))]
    if not stores:
        raise HunklabError(
            f"There is no study in {folder.resolve()}. Make one with `hunklab run PARAMS`, "
            "or name a study's output folder."
        )
    return max(stores, key=lambda store: max((plan.made for plan in store.manifests()), default=0))


class StudyView:
    """Trials of one study: all, or those that a filter left. `frame` has a row for each."""

    def __init__(self, study: Study, frame: pd.DataFrame) -> None:
        self._study = study
        self.frame = frame
        self.output, self.name = study.folder, study.name

    def __len__(self) -> int:
        return len(self.frame)

    def __getitem__(self, position: int) -> StoredTrial:
        if not -len(self) <= position < len(self):
            raise IndexError(f"There is no trial {position} among these {len(self):,}.")
        return self.trial(*(self.frame[column].iloc[position] for column in SLOT))

    def __iter__(self) -> Iterator[StoredTrial]:
        return (self.trial(*slot) for slot in self.frame[SLOT].itertuples(index=False))

    def trial(self, model: str, condition: str, instance_id: str, repeat: int = 0) -> StoredTrial:
        return StoredTrial.find(self._study, model, condition, instance_id, repeat)

    def filter(self, mask: Any = None, **wanted: Any) -> "StudyView":
        """The trials where `mask` is true and each named column has the value, or one of a list of them.

        A column of lists, such as `repairs`, matches where it holds the value.
        """
        frame = self.frame if mask is None else self.frame.loc[mask]
        for column, value in wanted.items():
            if column not in frame:
                raise HunklabError(f"There is no column {column!r}. {nearest(column, frame.columns)}")
            given = value if pd.api.types.is_list_like(value) else [value]
            values = [None if pd.isna(one) is True else one for one in given]  # as the frame gives them
            for one in values:
                if one is not None:
                    self._check(column, one)
            held = Column(frame[column])
            frame = frame[held.holding([None] if held.holds_lists and not values else values)]
        return StudyView(self._study, frame)

    def _check(self, column: str, value: str) -> None:
        """A misspelt name would otherwise read as "no such trials"."""
        if column in _NAMES:
            self._study.check_name(column, value)
        elif (codes := list(map(str, _CODES.get(column, ())))) and value not in codes:
            raise HunklabError(f"No trial can have {value!r} as its {column}. {nearest(str(value), codes)}")

    def typical_loss(self) -> StoredTrial:
        """The first trial with the most common reason or, where no trial has a reason, the first trial."""
        if not len(self):
            raise HunklabError(f"There is no trial to show in {self.output}.")
        common = self.frame["reason"].mode()
        return (self.filter(reason=common.iloc[0]) if len(common) else self)[0]

    def differences(self, first: str, second: str) -> "StudyView":
        """The pairs of trials, one from each condition, in which a model's results on a task differ."""
        both = self.filter(condition=[first, second]).frame
        pairs = both.assign(result=self._study.trials["fate"][both.index]).groupby(
            ["model", "instance_id", "repeat"], sort=False
        )
        differ = pairs["result"].transform("nunique") > 1
        return StudyView(self._study, both.loc[pairs.ngroup()[differ].sort_values(kind="stable").index])

    def browse(self) -> "Browser":
        """A widget that filters these trials and opens them."""
        from hunklab.analysis.explore.browser import Browser  # a report does without ipywidgets

        return Browser(self)

    def tallies(self) -> dict[CellName, dict[str, int]]:
        """For each cell, its lost trials by "blame: reason" and the others by outcome."""
        cells = self._fates().groupby(["model", "condition"], sort=False)
        return {(str(model), str(condition)): fates(cell) for (model, condition), cell in cells}

    def _fates(self) -> pd.DataFrame:
        return self.frame[["model", "condition"]].join(self._study.trials["fate"])

    def __repr__(self) -> str:
        return f"<study {self.name}: {len(self):,} of {len(self._study.rows):,} trials>"

    def _repr_html_(self) -> str:
        whole = len(self._study.rows)
        listed = StudyView(self._study, self.frame.head(LISTED_TRIALS if len(self) < whole else 0))
        return shown(
            "study",
            "analysis/templates/study.html",
            study=self,
            whole=whole,
            warnings=[*self._study.notices, *self._study.problems],
            losses=losses(self.frame),
            totals=fates(self._fates()),
            listed=[trial.record for trial in listed],
        )
