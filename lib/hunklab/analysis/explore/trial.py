"""One stored trial, with everything that the records hold about it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, Self

from hunklab.analysis.explore.display import shown
from hunklab.analysis.explore.facts import Facts, event_news, trial_facts
from hunklab.analysis.explore.timeline import Timeline
from hunklab.analysis.explore.turns import Turn, read_turns
from hunklab.analysis.study import Study
from hunklab.analysis.validity import Problem
from hunklab.edits import PROTOCOLS, Verdict, judge
from hunklab.errors import HunklabError, nearest
from hunklab.records.record import TrialDetails, TrialRecord
from hunklab.records.store import Store
from hunklab.records.task import Task
from hunklab.tasks import open_snapshot

if TYPE_CHECKING:
    from hunklab.analysis.explore.panel import Panel

_NO_SETTINGS = ("name", "vary", "factors")


@dataclass(frozen=True, repr=False)
class Rejudged:
    """A reply that was judged in the notebook. It is in no record."""

    reply: str
    protocol: str
    strict: Verdict
    repaired: Verdict
    gold: str
    call_reason: str | None = None  # of the trial's own reply, where the call failed as a whole

    @property
    def marks(self) -> Sequence[Sequence[int]]:
        return () if self.call_reason else self.repaired.reply_lines or self.strict.reply_lines

    def __repr__(self) -> str:
        return f"strict: {self.strict.reason or 'lands'}; repaired: {self.repaired.reason or 'lands'}"

    def _repr_html_(self) -> str:
        return shown("rejudged", judged=self)


@dataclass(frozen=True, repr=False)
class SideBySide:
    left: "StoredTrial"
    right: "StoredTrial | None"  # None where nothing else has tried the task
    problems: Sequence[Problem] = ()  # why the two cells cannot be compared
    differences: Sequence[str] = ()  # the settings that tell them apart

    def __repr__(self) -> str:
        return f"{self.left!r}\n{self.right!r}"

    def _repr_html_(self) -> str:
        return shown("side_by_side", pair=self)


class StoredTrial:
    """Its bulky parts are read when they are first asked for."""

    event_news = staticmethod(event_news)

    def __init__(self, record: TrialRecord, study: Study) -> None:
        self.record = record
        self._study = study
        self._store = study.store

    @classmethod
    def find(cls, study: Study, model: str, condition: str, instance_id: str, repeat: int = 0) -> Self:
        if row := study.rows.get((model, condition, instance_id, repeat)):
            return cls(row, study)
        for column, name in (("model", model), ("condition", condition), ("instance_id", instance_id)):
            study.check_name(column, name)
        raise HunklabError(
            f"{model} under {condition} has no trial of {instance_id} with repeat {repeat!r}. "
            "Repeats count from 0."
        )

    @property
    def facts(self) -> Facts:
        return trial_facts(self.record)

    @cached_property
    def details(self) -> TrialDetails:
        return self._store.details_of(self.record)

    @cached_property
    def turns(self) -> list[Turn]:
        return read_turns(self._store, self.details, sampled=(self.record.samples or 1) > 1)

    @cached_property
    def timeline(self) -> Timeline:
        return Timeline(self.record, self.turns)

    @property
    def chosen_turns(self) -> list[Turn]:
        """With `samples`, the calls of the draw that stands; otherwise none."""
        if span := self.record.chosen_calls:
            return self.turns[span[0] - 1 : span[1]]
        chosen, tier = self.record.chosen_sample, self.turns[-1].call.model if self.turns else None
        return [turn for turn in self.turns if chosen and (turn.call.model, turn.draw) == (tier, chosen)]

    @cached_property
    def task(self) -> Task | None:
        return self._store.task(self.record.task_key) if self.record.task_key else None

    @cached_property
    def grade(self) -> dict[str, Any]:
        return self._store.grade_of(self.record)

    @property
    def last_turn(self) -> Turn | None:
        """The last call that was judged as an edit or, where none was, the last call; of the chosen draw."""
        turns = self.chosen_turns or self.turns
        turns = [turn for turn in turns if turn.attempt] or turns
        return turns[-1] if turns else None

    @property
    def steps(self) -> list[Turn | dict[str, Any]]:
        """Calls and events, in order."""
        steps: list[Turn | dict[str, Any]] = [] if self.turns else list(self.details.events)
        for turn in self.turns:
            steps += [turn, *turn.events]
        return steps

    @property
    def reply(self) -> str | None:
        """The raw text of `last_turn`; None where the records hold no reply."""
        return self.last_turn.call.text if self.last_turn else None

    @property
    def patch(self) -> str:
        return self.details.patch

    @property
    def gold(self) -> str:
        return self.task.patch if self.task else ""

    @property
    def test_log(self) -> str:
        return str(self.grade.get("log") or "")

    @property
    def gaps(self) -> str:
        """What the records lack about this trial, as a sentence; empty where they lack nothing."""
        if self.record.origin == "import" and not self.details.calls:
            return "This trial was imported from a file that kept no prompts or replies."
        if self.record.origin == "score":
            return "This reply was made elsewhere and scored here, so its prompt is not known."
        return ""

    def judge(self, reply: str | None = None, protocol: str | None = None) -> Rejudged:
        """Judge a reply, by default the trial's own, against the task's base commit. Nothing is stored."""
        reply = self.reply if reply is None else reply
        protocol = protocol or self.details.protocol
        if self.task is None or reply is None:
            raise HunklabError(f"The records hold no task or no reply to judge. {self.gaps}".strip())
        if protocol not in PROTOCOLS:
            raise HunklabError(f"Unknown protocol {protocol!r}. {nearest(protocol, PROTOCOLS)}")
        both = judge(reply, open_snapshot(self.task, self._study.repos), protocol)
        failed = self.last_turn.call.reason if self.last_turn and reply == self.reply else None
        return Rejudged(reply, protocol, both.strict, both.repaired, self.gold, failed)

    def edit(self) -> "Panel":
        """A widget in which to change the reply and judge it again."""
        from hunklab.analysis.explore.editor import Editor  # a report does without ipywidgets
        from hunklab.analysis.explore.panel import Panel

        return Panel([Editor(self)])

    def others(self) -> Sequence["StoredTrial"]:
        """The same task and repeat in every other cell, those that differ in the fewest settings first."""
        own = self.record
        found = (
            self._study.rows.get((*cell, own.instance_id, own.repeat)) for cell in self._study.cell_names
        )
        rows = [row for row in found if row and row.slot != own.slot]
        rows.sort(key=lambda row: (len(self._differences(row)), row.model != own.model))
        return [StoredTrial(row, self._study) for row in rows]

    def _differences(self, other: TrialRecord) -> list[str]:
        own = self.record
        ours, theirs = (_settings(self._store).get(row.condition, {}) for row in (own, other))
        names = [name for name in ours | theirs if ours.get(name) != theirs.get(name)]
        if own.condition != other.condition and not (ours and theirs and names):
            names = ["condition"]
        return ["model", *names] if own.model != other.model else names

    def beside(self, condition: str | None = None, model: str | None = None) -> SideBySide:
        """This trial beside the same task under another condition or model; by default the most alike."""
        own = self.record
        others = (
            [self.find(self._study, model or own.model, condition or own.condition, *own.slot[2:])]
            if condition or model
            else self.others()
        )
        if not others:
            return SideBySide(self, None)
        labels = self._study.oracles
        cells = [(row.model, labels.get(row.condition, row.condition)) for row in (own, others[0].record)]
        problems = [found for found in self._study.problems if found.spoils(*cells)]
        return SideBySide(self, others[0], problems, self._differences(others[0].record))

    def __repr__(self) -> str:
        own = self.record
        result = f"{own.outcome} ({own.reason})" if own.reason else own.outcome
        return f"<trial {own.model} | {own.condition} | {own.instance_id} | repeat {own.repeat}: {result}>"

    def _repr_html_(self) -> str:
        return shown("trial", trial=self)


@lru_cache(maxsize=1)
def _settings(store: Store) -> dict[str, dict[str, Any]]:
    """Of each condition of the last run, with its factors among them."""
    run = store.last_run()
    return {
        condition["name"]: {name: value for name, value in condition.items() if name not in _NO_SETTINGS}
        | condition.get("factors", {})
        for condition in (run.params.get("conditions", ()) if run else ())
    }
