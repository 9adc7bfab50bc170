"""Trials grouped into cells, with all that a figure or table must know before it counts anything."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, wraps
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar
from weakref import WeakKeyDictionary

import pandas as pd

from hunklab.analysis.counts import groups, rate
from hunklab.analysis.facts import Facts, Source, distinct, was_graded, with_facts
from hunklab.analysis.frames import to_frame
from hunklab.analysis.labels import labelled
from hunklab.analysis.stats import Rate
from hunklab.analysis.validity import Problem, find_problems, find_twins
from hunklab.errors import HunklabError, nearest
from hunklab.focus import CellName, Focus, Pair, planned_pairs
from hunklab.records.store import Store

_P = ParamSpec("_P")
_T = TypeVar("_T")
_R = TypeVar("_R", bound="Results")


class Results:
    """A frame from `load`, whatever was done to it since.

    `trials` is that frame in order, with labels for names, and with `task`, `landed`, `resolved` and `fate`.
    """

    plan: list[Pair] | None = None  # the pairs that a report was told to compare
    left_out: Sequence[str] = ()  # the tasks that it was told to leave out

    def __init__(self, frame: pd.DataFrame) -> None:
        self.trials, self._facts = labelled(frame)
        firsts = self.trials["study"].groupby(self.trials["cell_facts"].cat.codes).first()
        self.sources: dict[Source, str] = {f.source: s for f, s in zip(self._facts, firsts, strict=True)}

    @cached_property
    def models(self) -> dict[str, pd.DataFrame]:
        return dict(groups(self.trials, "model"))

    @cached_property
    def cells(self) -> dict[CellName, pd.DataFrame]:
        return {
            (model, condition): cell
            for model, trials in self.models.items()
            for condition, cell in groups(trials, "condition")
        }

    @cached_property
    def facts(self) -> dict[CellName, Facts]:
        """Where the user gave several cells one name, no one condition's settings hold for it."""
        found = {name: self._facts_of(cell) for name, cell in self.cells.items()}
        return {
            name: Facts(first.source, model=first.model) if others else first
            for name, (first, *others) in found.items()
        }

    def _facts_of(self, trials: pd.DataFrame) -> list[Facts]:
        return [self._facts[place] for place in trials["cell_facts"].cat.codes.unique()]

    @cached_property
    def conditions(self) -> dict[str, dict[str, Any]]:
        return {condition: facts.condition for (_, condition), facts in self.facts.items()}

    @cached_property
    def factors(self) -> dict[str, dict[str, Any]]:
        return {condition: facts.factors for (_, condition), facts in self.facts.items() if facts.factors}

    @cached_property
    def oracles(self) -> dict[str, str]:
        """The labels of the conditions that were shown the gold locations, by their names."""
        labels = self.trials["condition"][self.trials["grounding"] == "oracle"].unique()
        return {label.removesuffix(" (oracle)"): label for label in labels}

    def setting(self, model: str, name: str) -> Any:
        return self._facts_of(self.models[model])[0].model.get(name)

    def digest(self, model: str) -> str:
        return distinct(facts.model.get("digest") for facts in self._facts_of(self.models[model]))

    def confounded(self, model: str, condition: str) -> list[str]:
        """Those of a cell's factors that also changed the code that it was shown."""
        return _confounded(self.cells[model, condition]) if condition in self.factors else []

    @cached_property
    def attempts(self) -> pd.DataFrame:
        """The trials, with each scored reply once: its `repaired` row holds both verdicts."""
        strict = [place for place, facts in enumerate(self._facts) if facts.strict]
        twice = (self.trials["origin"] == "score") & self.trials["cell_facts"].cat.codes.isin(strict)
        return self.trials[~twice] if twice.any() and not twice.all() else self.trials

    @cached_property
    def graded(self) -> bool:
        return any(source.graded for source in self.sources)

    def resolved(self, trials: pd.DataFrame) -> Rate | None:
        """The resolved rate over all these trials; None where that would pass off ungraded as failed."""
        graded = all(facts.source.graded for facts in self._facts_of(trials))
        measured = graded and (trials["resolved"].any() or was_graded(trials) or not trials["landed"].any())
        return rate(trials, "resolved") if measured else None

    @cached_property
    def problems(self) -> list[Problem]:
        settings = {model: self._facts_of(trials)[0].model for model, trials in self.models.items()}
        found = [
            problem
            for model, trials in self.models.items()
            for problem in find_problems(
                model,
                trials,
                {name[1]: facts.levers for name, facts in self.facts.items() if name[0] == model},
                changed=any(facts.model.get("changed") for facts in self._facts_of(trials)),
                tiers=settings[model].get("tiers", 1),
            )
        ]
        for _, models in self.trials[["study", "model"]].drop_duplicates().groupby("study", sort=False):
            found += find_twins({model: settings[model] for model in models["model"]})
        return found

    @cached_property
    def notices(self) -> list[str]:
        """Short warnings that go onto every figure and table, since those travel without the report."""
        return list(dict.fromkeys(self._notices()))

    def _notices(self) -> Iterator[str]:
        trials = self.trials
        if spoiled := distinct((problem.model for problem in self.problems), ""):
            yield f"Invalid comparison: a mechanism check failed for {spoiled}."
        for source, study in self.sources.items():
            if source.missing:
                yield f"Unfinished: {source.missing} of {source.planned} trials of {study} have not run."
            facts = {place: one for place, one in enumerate(self._facts) if one.source == source}
            tasks = trials["task"][trials["cell_facts"].cat.codes.isin(facts)]
            if len(tasks) < (whole := sum(one.trials for one in facts.values())):
                gone = source.tasks - tasks.nunique()
                of_tasks = f"{gone} of {source.tasks} tasks and " * (gone > 0)
                yield f"Leaves out {of_tasks}{whole - len(tasks)} of {whole} trials of {study}."
            elif len(tasks) > whole:
                yield f"Repeated rows: counts {len(tasks)} trials of {study}, which has {whole}."
        fewest = min((cell["task"].nunique() for cell in self.cells.values()), default=0)
        if fewest < (every := trials["task"].nunique()):
            yield f"Unequal tasks: a cell has as few as {fewest} of the {every}. Only gaps are paired."
        if self.oracles:
            yield f"Includes trials that were shown the gold locations: {', '.join(self.oracles.values())}."
        if mixed := distinct((name[1] for name, c in self.cells.items() if c["grounding"].nunique() > 1), ""):
            yield f"Mixed groundings: the code was chosen in more than one way under {mixed}."
        if pooled := sum(len(self._facts_of(cell)) > 1 for cell in self.cells.values()):
            yield f"Pooled: {pooled} of {len(self.cells)} cells hold trials that were run as several."
        for experiment, part in groups(trials[trials["confounded"].notna()], "experiment"):
            factors = ", ".join(_confounded(part))
            yield f"Confounded: in {experiment}, {factors} also changed the code that was shown."
        if outdated := trials["outdated"].sum():
            made = "were made by an earlier hunklab or with another window"
            yield f"Outdated: {outdated} of {len(trials)} trials {made}."
        if "notice" in trials:
            yield from map(str, trials["notice"].dropna().unique())

    def origin(self, source: Source) -> dict[str, str]:
        models = (model for (model, _), facts in self.facts.items() if facts.source == source)
        return {
            "study": self.sources[source],
            **{name: getattr(source, name) for name in ("records", "commit", "hunklab")},
            "digests": distinct(f"{model}={self.digest(model)}" for model in dict.fromkeys(models)),
        }

    @cached_property
    def credits(self) -> list[str]:
        """What an export came from: a line for each study."""
        return ["; ".join(map(": ".join, self.origin(source).items())) for source in self.sources]


class Study(Results):
    """One output folder. `frame` is what `load` gives.

    With `focus`, which holds options of `Focus.of` and may be empty, it is as its report shows it.
    """

    def __init__(self, folder: str | os.PathLike[str], focus: Mapping[str, Any] | None = None) -> None:
        self.store = store = Store.existing(folder)
        self.folder = store.output
        rows, manifests = store.current_trials(), store.manifests()
        self.rows = {row.slot: row for row in rows}
        self.repos = {slug: clone for plan in manifests for slug, clone in plan.repos.items()}
        self.frame, self.source = with_facts(to_frame(rows, manifests), store, rows)
        self.planned, self.missing = self.source.planned, self.source.missing
        in_force = store.manifests_in_force()
        self.focus = Focus() if focus is None else Focus.of(in_force[-1].params if in_force else {}, **focus)
        listed = [(cell.model, cell.condition) for plan in in_force for cell in plan.cells]
        cells = list(dict.fromkeys([*listed, *(slot[:2] for slot in self.rows)]))
        self.pairs = planned_pairs(cells, self.focus.baseline, self.focus.comparisons)
        if self.focus.leave_out:
            gone = self.frame["instance_id"].isin(self.focus.leave_out)
            if len(gone) and gone.all():
                raise HunklabError(f"That leaves out every task of {self.source.study}.")
            self.left_out = self.frame["instance_id"][gone].unique().tolist()
            self.frame = (
                self.frame[~gone]
                .reset_index(drop=True)
                .assign(notice=self.focus.notice(self.source.study, self.left_out))
            )
        super().__init__(self.frame)
        self.name = self.sources[self.source] = self.source.study

    def labelled_pairs(self) -> list[Pair]:
        """Those of the planned pairs that have trials, as `cells` names them."""
        by_facts = {cell["cell_facts"].iloc[0]: label for label, cell in self.cells.items()}
        firsts = self.frame[["model", "condition", "cell_facts"]].drop_duplicates().to_numpy()
        labels = {(model, condition): by_facts[facts] for model, condition, facts in firsts}
        return [
            (labels[first], labels[second])
            for first, second in self.pairs
            if {first, second} <= labels.keys()
        ]

    def rename(self, name: str, models: Iterable[str]) -> None:
        """Name the study, and put that before these models' names. Call it before anything is counted."""
        self.name = self.sources[self.source] = self.trials["study"] = self.frame["study"] = name
        self.trials["model"] = self.trials["model"].replace({model: f"{name}: {model}" for model in models})

    def check_name(self, column: str, name: str) -> None:
        if name not in (known := set(self.frame[column].unique())):
            raise HunklabError(f"No trial has the {column} {name!r}. {nearest(str(name), known)}".strip())

    @cached_property
    def cell_names(self) -> list[CellName]:
        """As the records spell them."""
        return list(self.frame[["model", "condition"]].drop_duplicates().itertuples(index=False, name=None))

    @property
    def provenance(self) -> dict[str, str]:
        return self.origin(self.source)


def open_studies(folders: Sequence[str | os.PathLike[str]], **focus: Any) -> list[Study]:
    """Studies for one report. Equal names are told apart, so that nothing is pooled across folders."""
    if not folders:
        raise HunklabError("Name at least one output folder in `studies`.")
    studies = [Study(path, focus) for path in dict.fromkeys(Path(f).expanduser().resolve() for f in folders)]
    if (
        focus.get("leave_out")
        and (ids := studies[0].focus.leave_out)
        and not any(s.left_out for s in studies)
    ):
        hint = nearest(ids[0], studies[0].frame["instance_id"].unique())
        raise HunklabError(f"No task that is to be left out, such as {ids[0]!r}, is in the study. {hint}")
    choices = (
        [study.name for study in studies],
        [study.folder.name for study in studies],
        [f"{study.name} ({number})" for number, study in enumerate(studies, 1)],
    )
    names = next(names for names in choices if len(set(names)) == len(studies))
    seen = Counter(model for study in studies for model in study.trials["model"].unique())
    for study, name in zip(studies, names, strict=True) if studies[1:] else ():
        study.rename(name, (model for model, count in seen.items() if count > 1))
    return studies


def together(studies: Sequence[Study]) -> Results:
    results = Results(pd.concat([study.frame for study in studies])) if studies[1:] else studies[0]
    results.left_out = list(dict.fromkeys(task for study in studies for task in study.left_out))
    if any(study.pairs for study in studies):
        results.plan = [pair for study in studies for pair in study.labelled_pairs()]
    results.sources |= {study.source: study.name for study in studies if study.frame.empty}
    return results


def once(work: Callable[Concatenate[_R, _P], _T]) -> Callable[Concatenate[_R, _P], _T]:
    """Keeps what several figures and tables need, for as long as their results live."""
    done: WeakKeyDictionary[Results, dict[object, _T]] = WeakKeyDictionary()

    @wraps(work)
    def remembering(results: _R, /, *args: _P.args, **kwargs: _P.kwargs) -> _T:
        known, key = done.setdefault(results, {}), (args, *kwargs.items())
        if key not in known:
            known[key] = work(results, *args, **kwargs)
        return known[key]

    return remembering


def _confounded(trials: pd.DataFrame) -> list[str]:
    marks = trials["confounded"].dropna().unique()
    return list(dict.fromkeys(name for mark in marks for name in mark.split(", ")))
