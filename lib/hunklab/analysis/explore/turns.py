"""A trial's calls as a conversation, in which a message that is sent again is told only once."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import cached_property
from itertools import groupby
from typing import Any

from hunklab.analysis.explore.facts import Facts, call_facts
from hunklab.edits import Verdict, split_thoughts
from hunklab.reasons import Reason
from hunklab.records.call import Call, Message
from hunklab.records.record import TrialDetails
from hunklab.records.store import Store

GIST_CHARS = 240


@dataclass(frozen=True)
class Passage:
    """A message of a prompt or, with no role, a note on messages that are not repeated."""

    role: str
    text: str


@dataclass(frozen=True)
class Turn:
    number: int
    stage: str
    call: Call
    reused: bool
    prompt: list[Passage]
    attempt: Mapping[str, Any] | None  # None where the reply was not judged as an edit
    draw: int | None = None  # with `samples`, which of its tier's draws it belongs to, from 1
    events: list[dict[str, Any]] = field(default_factory=list)  # what followed this call

    @property
    def thoughts(self) -> str:
        return "\n\n".join(filter(None, (self.call.thoughts, self._split[0])))

    @property
    def answer(self) -> str:
        return self._split[1]

    @property
    def answer_line(self) -> int:
        """The line of the raw reply at which the answer starts."""
        return self.call.text.count("\n", 0, max(self.call.text.rfind(self.answer), 0)) + 1

    @cached_property
    def _split(self) -> tuple[str, str]:
        thoughts, answer = split_thoughts(self.call.text)
        # An answer that thoughts interrupt is shown whole, or its lines would lose their numbers.
        return (thoughts, answer) if answer in self.call.text else ("", self.call.text)

    @property
    def verdicts(self) -> dict[str, Verdict]:
        """Strict and repaired, as they were recorded: without their patches."""
        if self.attempt is None:
            return {}
        return {
            way: Verdict(
                reason=self.attempt.get(f"{way}_reason") or "",
                detail=self.attempt.get(f"{way}_detail") or "",
                repairs=tuple(self.attempt.get("repairs", ())) if way == "repaired" else (),
            )
            for way in ("strict", "repaired")
        }

    @property
    def marks(self) -> Sequence[Sequence[int]]:
        """The lines that a parser refused. A reply that was cut, or failed as a whole, has none to blame."""
        return () if self.call.reason else (self.attempt or {}).get("reply_lines") or ()

    @property
    def was_cut(self) -> bool:
        return self.call.reason == Reason.OUTPUT_TRUNCATED

    @property
    def actions(self) -> list[dict[str, Any]]:
        return [event for event in self.events if event.get("kind") == "action"]

    @property
    def facts(self) -> Facts:
        return call_facts(self.call)

    @property
    def tool_calls(self) -> str:
        return _tool_text(self.call.tool_calls)

    @property
    def gist(self) -> str:
        """What the model did, for a one-line heading."""
        done = "; ".join(str(action.get("code", "")) for action in self.actions)
        return " ".join((done or self.tool_calls or self.answer)[:GIST_CHARS].split())

    @property
    def settings(self) -> str:
        """All of the request but its messages."""
        rest = {name: value for name, value in self.call.request.items() if name != "messages"}
        return json.dumps(rest, indent=2, ensure_ascii=False) if rest else ""


def read_turns(store: Store, details: TrialDetails, sampled: bool = False) -> list[Turn]:
    turns: list[Turn] = []
    waiting = list(details.attempts)
    known: list[Passage] = []
    openings: dict[str, list[Passage]] = {}
    draws = Counter[str]()
    for number, (entry, stored) in enumerate(zip(details.calls, store.calls_of(details), strict=True), 1):
        call = stored or Call(entry["key"], "", {}, detail="This call is not in the records.")
        attempt = next((attempt for attempt in waiting if attempt.get("call") == call.key), None)
        if attempt:
            waiting.remove(attempt)
        sent = [_passage(message) for message in call.request.get("messages", [])]
        news = list(_news(known, sent))
        # Each of a tier's draws opens with the same messages.
        draws[call.model] += openings.setdefault(call.model, sent) == sent
        draw = draws[call.model] if sampled else None
        turn = Turn(number, entry.get("stage", ""), call, bool(entry.get("reused")), news, attempt, draw)
        turns.append(turn)
        known = [
            *sent,
            _passage({"role": "assistant", "content": turn.answer, "tool_calls": call.tool_calls}),
        ]
    if turns:
        _place_events(details.events, turns)
    return turns


def _place_events(events: Sequence[dict[str, Any]], turns: Sequence[Turn]) -> None:
    """An event that names no call, attempt or tier follows the event before it, or else the last call."""
    place: Turn | None = None
    ahead = list(turns)  # the calls of the tiers that have not escalated
    for event in events:
        named: list[Turn] = []
        if "call" in event:
            named = [turn for turn in ahead if turn.call.key == event["call"]]
            named.sort(key=lambda turn: bool(turn.events))  # one key can be asked for twice
        elif event.get("kind") == "identical_reply":
            named = [turn for turn in _repeated_attempts(ahead, event["attempt"]) if event not in turn.events]
        elif event.get("kind") == "escalation":
            named = [turn for turn in reversed(ahead) if turn.call.model == event["tier"]]
            ahead = [turn for turn in ahead if turn.call.model != event["tier"]]
        place = named[0] if named else place
        (place or turns[-1]).events.append(event)


def _repeated_attempts(turns: Sequence[Turn], attempt: int) -> Iterator[Turn]:
    """That attempt of each draw, where it gave a reply that the draw had given before."""
    for _, draw in groupby(turns, lambda turn: (turn.call.model, turn.draw)):
        judged = [turn for turn in draw if turn.attempt][:attempt]
        replies = [(turn.call.thoughts, turn.call.text) for turn in judged]
        if len(judged) == attempt and replies[-1] in replies[:-1]:
            yield judged[-1]


def _news(known: Sequence[Passage], sent: Sequence[Passage]) -> Iterator[Passage]:
    before, after = ([(passage.role, passage.text.strip()) for passage in chat] for chat in (known, sent))
    # Most chats only grow, and matching the many equal messages of a loop takes quadratic time.
    changes = (
        [("equal", 0, 0, 0, len(before)), ("insert", 0, 0, len(before), len(after))]
        if before and after[: len(before)] == before
        else SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
    )
    for change, _, _, start, end in changes:
        if change != "equal":
            yield from sent[start:end]
        else:
            which = f"Message {end} is" if end - start == 1 else f"Messages {start + 1} to {end} are"
            yield Passage("", f"{which} carried over from the call before.")


def _passage(message: Message) -> Passage:
    parts = (str(message.get("content") or ""), _tool_text(message.get("tool_calls") or []))
    return Passage(str(message.get("role") or "message"), "\n".join(filter(None, parts)))


def _tool_text(tool_calls: Sequence[dict[str, Any]]) -> str:
    functions = (call.get("function") or {} for call in tool_calls)
    return "\n".join(f"{function.get('name')}({function.get('arguments')})" for function in functions)
