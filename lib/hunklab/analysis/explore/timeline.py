"""A trial's calls arranged for reading, however many there are: loops folded, and the telling ones first."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from hunklab.analysis.explore.turns import Turn
from hunklab.loops import without_noise
from hunklab.records.record import TrialRecord

FEW_CALLS = 8  # up to so many are shown in one piece
LEAST_LOOP = 3  # repeated calls in a row
PAGE_CHARS = 800_000
BLOCK_CHARS = range(400, 100_001, 100)  # what one text may be cut to


@dataclass(frozen=True)
class Loop:
    turns: list[Turn]
    repeated: list[Turn]  # the earlier calls that these do again


@dataclass(frozen=True)
class Timeline:
    record: TrialRecord
    turns: Sequence[Turn]

    @property
    def is_long(self) -> bool:
        return len(self.turns) > FEW_CALLS

    @cached_property
    def signs(self) -> dict[int, list[str]]:
        """The flags that first show at each call."""
        found = defaultdict(list)
        for kind in self.record.flags:
            if step := next((sign.step for sign in self.record.signs if sign.kind == kind), None):
                found[step].append(kind)
        return dict(found)

    @property
    def landmarks(self) -> list[Turn]:
        """The call that shows the cause, and then those that show the flags."""
        steps = dict.fromkeys([self.record.step, *sorted(self.signs)])
        return [self.turns[step - 1] for step in steps if step and step <= len(self.turns)]

    @cached_property
    def stretches(self) -> list[Turn | Loop]:
        return list(self._folded())

    def _folded(self) -> Iterator[Turn | Loop]:
        """A call is stale if an earlier one did the same and heard the same, timings aside."""
        first: dict[Hashable, Turn] = {}
        origin = {turn.number: first.setdefault(_move(turn), turn).number for turn in self.turns}
        stale = {number for number, earlier in origin.items() if earlier < number} - {self.record.step}
        for is_stale, run in groupby(self.turns, lambda turn: turn.number in stale):
            turns = list(run)
            if is_stale and len(turns) >= LEAST_LOOP and self.is_long:
                repeated = sorted({origin[turn.number] for turn in turns})
                yield Loop(turns, [self.turns[number - 1] for number in repeated])
            else:
                yield from turns

    @cached_property
    def limit(self) -> int:
        """The most characters of one text with which the calls outside loops fit on the page."""
        sizes = [size for turn in self.stretches if isinstance(turn, Turn) for size in _sizes(turn)]
        fit = bisect_right(BLOCK_CHARS, PAGE_CHARS, key=lambda limit: sum(min(size, limit) for size in sizes))
        return BLOCK_CHARS[max(fit - 1, 0)]


def _move(turn: Turn) -> Hashable:
    heard = tuple(
        (str(event.get("code", "")).strip(), without_noise(str(event.get("output", event.get("detail")))))
        for event in turn.events
        if event.get("kind") in ("action", "refusal", "parser_suspect")
    )
    return turn.draw, heard or (turn.answer, turn.tool_calls)


def _sizes(turn: Turn) -> Iterator[int]:
    yield from map(len, (turn.thoughts, turn.answer, turn.tool_calls, turn.settings))
    yield from (len(passage.text) for passage in turn.prompt)
    yield from (len(str(value)) for event in turn.events for value in event.values())
