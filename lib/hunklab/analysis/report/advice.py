"""Computed sentences: whose losses these are, and what to change before the next run."""

import shlex
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from hunklab.analysis.counts import flag, losses, tally
from hunklab.analysis.study import Study, once
from hunklab.focus import CellName
from hunklab.reasons import Blame, Outcome
from hunklab.records.remedies import KINDS, LossKind, kind_of, stop_of

# From this share of a model's trials, a loss to the harness distorts what can be said of the model.
SERIOUS_SHARE = 0.1
SLIGHT_SHARE = 0.01  # below it, a loss is only worth a note
MAIN_POINTS = 4  # as many as a reader takes in at once
# How much a point matters: it distorts a score, it is the model's, or it is only good to know.
_DISTORTS, _OF_THE_MODEL, _NOTE = range(3)

_LOST_TO = {
    Blame.MODEL: "by the model",
    Blame.BUDGET: "to a budget",
    Blame.SERVER: "to the server",
    Blame.PARSER: "to the parser",
    Blame.RETRIEVAL: "to retrieval",
    Blame.ENVIRONMENT: "to the environment",
    Blame.TASK: "to a faulty task",
    Blame.UNKNOWN: "for a cause that the records cannot tell",
}
# A flag that casts doubt on a win -> what such trials did, and what follows.
DOUBTFUL_WINS = {
    "other_protocol": (
        "won in an edit format that was not asked for",
        "do not credit those wins to the protocol",
    ),
    "fix_from_history": ("won with lines seen in git's history", "remove later commits from the workspace"),
    "fix_from_network": ("won with lines seen in a download", "cut the workspace off from the network"),
}


@dataclass(frozen=True)
class Advice:
    rows: pd.Index  # of the study's trials that it concerns
    blame: str | None  # of all those trials; None for a point that is about no loss
    count: str  # those trials in words
    fact: str
    remedy: str
    purpose: str  # of the command
    command: str
    rank: int

    @property
    def trials(self) -> int:
        return len(self.rows)

    @property
    def text(self) -> str:
        return f"{self.count} {self.fact}: {self.remedy}."


def verdict(study: Study) -> str:
    """The one-sentence answer to "model or harness?"."""
    if study.trials.empty:
        return "This study has no trials yet."
    counts, total = losses(study.attempts), f"{len(study.attempts):,} {_noun(study)}"
    if not (lost := sum(counts.values())):
        return f"None of {total} is known to be lost."
    parts = [f"{counts[blame]:,} {words}" for blame, words in _LOST_TO.items() if counts[blame]]
    return f"{lost:,} of {total} {'was' if lost == 1 else 'were'} lost: {'; '.join(parts)}."


@once
def advise(study: Study) -> list[Advice]:
    """What distorts a score comes first, and then what concerns most trials. Each loss is in one point."""
    adviser = _Adviser(study)
    points = (*adviser.losses(), *adviser.doubts(), *adviser.notes())
    return sorted(points, key=lambda advice: (advice.rank, -advice.trials))


@once
def kinds_of(study: Study) -> np.ndarray:
    """Each trial's place in KINDS; -1 for one that is not lost."""
    facts = study.trials[["blame", "reason", "stop"]].fillna("")
    hindered = facts["blame"].isin([Blame.BUDGET, Blame.SERVER, Blame.PARSER])
    slots = study.frame.loc[hindered, ["model", "condition", "instance_id", "repeat"]].to_numpy()
    facts.loc[hindered, "stop"] = [stop_of(study.rows[tuple(slot)]) or "" for slot in slots]
    distinct = facts.drop_duplicates().itertuples(index=False, name=None)
    places = np.array([KINDS.index(kind_of(*fact)) if fact[0] else -1 for fact in distinct], int)
    return places[facts.groupby(list(facts), sort=False).ngroup().to_numpy(int)]


def won_with(trials: pd.DataFrame, name: str) -> "pd.Series[bool]":
    """The wins that have this flag. Older records hold `other_protocol` only among the repairs."""
    marks = trials["repairs" if name == "other_protocol" else "flags"]
    return trials["resolved"] & np.fromiter((name in found for found in marks.to_numpy()), bool, len(marks))


def recorded_name(study: Study, cell_facts: str) -> CellName:
    """The model and condition of a cell, not as they are labelled but as the records spell them."""
    row = (study.frame["cell_facts"] == cell_facts).to_numpy().argmax()
    return study.frame["model"].iloc[row], study.frame["condition"].iloc[row]


def typed(path: Path) -> str:
    """A path as the user would type it in a shell here."""
    near = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
    return shlex.quote(f"./{near}" if str(near).startswith("-") else str(near))


def _noun(study: Study) -> str:
    scored = (study.attempts["origin"] == "score").all()
    return (("trials", "trial"), ("replies", "reply"))[int(scored)][len(study.attempts) == 1]


class _Adviser:
    def __init__(self, study: Study) -> None:
        self.study, self.trials, self.noun = study, study.attempts, _noun(study)
        self.sizes = tally(self.trials["model"])
        self.ours = self.trials["origin"] == "run"

    def losses(self) -> Iterator[Advice]:
        kinds = kinds_of(self.study)[self.trials.index]
        for place in np.unique(kinds[kinds >= 0]):
            kind, ours, theirs = KINDS[place], self.ours & (kinds == place), ~self.ours & (kinds == place)
            rank = _OF_THE_MODEL if kind.blame == Blame.MODEL else _DISTORTS
            yield from self._say(ours, *self._tailored(kind, ours), kind.step, rank, kind.blame)
            yield from self._say(theirs, kind.how, kind.elsewhere, "show", rank, kind.blame)

    def _tailored(self, kind: LossKind, hit: "pd.Series[bool]") -> tuple[str, str]:
        """The fact and the remedy, with what this study's settings add to them or rule out."""
        trials, fact, remedy = self.trials, kind.how, kind.here
        if kind.name == "cap":
            if thinking := int(trials["cut_while_thinking"][hit].sum()):
                fact += " while thinking" if thinking == hit.sum() else f", {thinking:,} while thinking"
            caps = {self.study.setting(model, "max_tokens") for model in trials["model"][hit].unique()}
            if len(caps) == 1 and None not in caps and "max_tokens" not in trials:  # where it is not varied
                remedy += f" from {caps.pop()}"
        elif "`retries`" in remedy and trials["rounds"][hit].notna().all():  # an agent has none
            remedy = "add a `directive` that says what to do"
        return fact, remedy

    def doubts(self) -> Iterator[Advice]:
        """What makes a score say less, or something else, than it seems to."""
        study, trials = self.study, self.trials
        for name, (fact, remedy) in DOUBTFUL_WINS.items():
            yield from self._say(won_with(trials, name), fact, remedy, "show", _DISTORTS)

        blind = flag(trials, "retry_attempted") & flag(trials, "retry_had_diagnostic", False)
        remedy = "do not read them as a test of feedback"
        yield from self._say(blind, "sent a retry that did not say what failed", remedy, "show", _DISTORTS)

        for (model, condition), cell in study.cells.items():
            if study.conditions.get(condition, {}).get("gate") and not cell["gate_fired"].any():
                hit = (trials["model"] == model) & (trials["condition"] == condition)
                remedy = "no gap there can be credited to it"
                yield from self._say(hit, "ran under a gate that never fired", remedy, "show", _DISTORTS)

        ungraded = (trials["outcome"] == Outcome.NOT_GRADED) & trials["blame"].isna()
        causes = tally(trials["grade_cause"][ungraded])
        cause = textwrap.shorten(next(iter(causes), ""), 200).rstrip(".").replace("`", "'")
        fact = "gave a patch that was not graded"
        fact += f", {'most often ' * (len(causes) > 1)}for the cause “{cause}”" if cause else ""
        remedy = "the scores are lower bounds" if study.graded else "no score can be given"
        if (last := study.store.last_run()) and not last.params.get("grade"):
            ours, ungraded = ungraded & self.ours, ungraded & ~self.ours
            yield from self._say(ours, fact, "set `grade: true`, which costs no call", "run", _DISTORTS)
        yield from self._say(ungraded, fact, remedy, "export", _DISTORTS)

    def notes(self) -> Iterator[Advice]:
        trials = self.trials
        idle = (trials["origin"] == "import") & ~trials["landed"] & (trials["actions"].fillna(0) > 0)
        if "replay" not in trials:
            fact = "ran commands and handed in no patch"
            remedy = "a fix may have been left in the workspace"
            yield from self._say(idle.astype(bool), fact, remedy, "replay", _NOTE)

        repaired = trials["landed"] & flag(trials, "lands_strict", False)
        remedy = "name the parser when you compare with scores from another harness"
        yield from self._say(repaired, "gave an edit that applies only once repaired", remedy, "show", _NOTE)

        remedy = "they compare parsers fairly, and models only if you know that those were asked alike"
        fact = "came from elsewhere, with no prompt on record"
        yield from self._say(trials["origin"] == "score", fact, remedy, "show", _NOTE)

    def _say(
        self, hit: "pd.Series[bool]", fact: str, remedy: str, step: str, rank: int, blame: str | None = None
    ) -> Iterator[Advice]:
        if not (total := int(hit.sum())):
            return
        trials = self.trials
        model, most = next(iter(tally(trials["model"][hit]).items()))
        size = self.sizes[model]
        if blame == Blame.BUDGET and most / size >= SERIOUS_SHARE:
            remedy += " before you conclude anything about this model"
        if most == total:
            count = f"{total:,} of {size:,} {self.noun} of {model}"
        else:
            count = f"{total:,} of {len(trials):,} {self.noun}"
            fact += f" (most for {model}: {most:,} of {size:,})" * (total < len(trials))
        rank = _NOTE if blame and most / size < SLIGHT_SHARE else rank
        example = trials.index[hit & (trials["model"] == model)][0]
        yield Advice(trials.index[hit], blame, count, fact, remedy, *self._command(step, example), rank)

    def _command(self, step: str, example: int) -> tuple[str, str]:
        """What it is for, and the command. Capitals stand for what the records do not hold."""
        folder, trial = typed(self.study.folder), self.trials.loc[example]
        if step == "why" and pd.isna(trial["why_finding"]):
            return "To test that on these trials", f"hunklab why {folder}"
        if step in ("why", "run"):
            run = self.study.store.last_run()
            if run and (file := (self.study.folder / run.params_file).resolve()).is_file():
                repos = " --repos REPOS.yaml" * bool(run.repos)
                return "Then", f"hunklab run {typed(file)} --output {folder}{repos}"
            return "Then, with your params file", f"hunklab run PARAMS.yaml --output {folder}"
        if step == "export":
            return "To grade them with the official harness", f"hunklab export {folder}"
        if step == "replay":
            return (
                "To replay them, with your run and its tasks",
                f"hunklab import RUN --tasks TASKS --replay --output {folder}",
            )
        model, condition = recorded_name(self.study, str(trial["cell_facts"]))
        names = {"model": model, "condition": condition, "task": trial["instance_id"]}
        options = " ".join(f"--{option}={shlex.quote(str(name))}" for option, name in names.items())
        return "To read one", f"hunklab show {folder} {options}"
