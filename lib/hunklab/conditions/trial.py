"""All that a condition can see and do in one trial. The gold patch and the hidden tests are not in it."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from hunklab.edits import Judgement, Verdict, judge, split_thoughts
from hunklab.grounding import Context
from hunklab.keys import content_key
from hunklab.reasons import Reason
from hunklab.records.call import Call, Message, message_text
from hunklab.records.events import Event, event
from hunklab.records.log import Log
from hunklab.records.record import Attempt
from hunklab.tasks.snapshot import Snapshot

if TYPE_CHECKING:
    from hunklab.grading import Workspace


class CallFailed(Exception):
    """A call got no usable reply. Let it pass: the trial is recorded as an error, and a rerun asks again."""

    def __init__(self, call: Call) -> None:
        super().__init__(f"{call.reason}: {call.detail}")
        self.call = call


@dataclass
class Trial:
    repo: str
    issue: str
    snapshot: Snapshot
    context: Context
    protocol: str
    repair: bool
    prompt_chars: int  # about how many characters all messages of one call may hold
    budget_chars: int  # of them, for code
    open_workspace: Callable[[], AbstractContextManager["Workspace"]]  # blocking: use a thread
    take_patch: Callable[[str], str]  # as the official harness would, or raises DoesNotApply; blocking

    _send: Callable[[list[Message], list[dict[str, Any]] | None], Awaitable[Call]]
    _ground: Callable[[Sequence[str]], Context]
    _judge: Callable[[str, Snapshot, str], Judgement]
    _steps: Log
    _scope: str

    calls: list[tuple[str, Call]] = field(default_factory=list)  # with the stage of each
    attempts: list[Attempt] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    fields: dict[str, Any] = field(default_factory=dict)  # each becomes a column of the frame
    check_passed: bool | None = (
        None  # of a visible check, if the condition ran one; False escalates a cascade
    )
    _verdicts: list[Verdict] = field(default_factory=list)  # of the attempts

    async def ask(
        self, messages: Sequence[Message], stage: str = "edit", tools: list[dict[str, Any]] | None = None
    ) -> Call:
        """One call, from the store if it was ever made. `call.reason` is set if the reply was cut off.

        The same messages again are a further draw, with a seed of its own.
        """
        call = await self._send([dict(message) for message in messages], tools)
        self.calls.append((stage, call))
        if call.failed:
            raise CallFailed(call)
        return call

    def judge(self, call: Call) -> Verdict:
        """Turn a reply into a patch or a reason, and record it as an attempt."""
        verdict, attempt = judge_call(call, self.snapshot, self.protocol, self.repair, self._judge)
        self.attempts.append(attempt)
        self._verdicts.append(verdict)
        return verdict

    def attempt_of(self, verdict: Verdict) -> Attempt | None:
        """The judged reply that gave this verdict, which need not be the last."""
        judged = list(zip(self._verdicts, self.attempts, strict=False))[::-1]
        same = [attempt for own, attempt in judged if own is verdict]
        alike = (a for own, a in judged if (own.patch, own.reason) == (verdict.patch, verdict.reason))
        return same[0] if same else next(alike, None)

    def event(self, kind: str, /, **fields: Any) -> None:
        """Add a line to the trial's events. The fields must be JSON values."""
        self.events.append(event(kind, **fields))

    async def reground(self, prefer: Sequence[str]) -> None:
        """Build `context` again, within the same budget, with these files first."""
        self.context = await asyncio.to_thread(self._ground, prefer)

    def recall(self, *step: object) -> dict[str, Any] | None:
        """What `remember` kept for this step of this task, in any run."""
        record = self._steps.get(content_key(self._scope, step))
        return record["value"] if record else None

    def remember(self, value: dict[str, Any], *step: object) -> None:
        """Keep a result that would differ next time, such as a command's output. A resumed trial that
        recalls it sends the same requests again, and so finds their answers in the store."""
        self._steps.put(content_key(self._scope, step), {"value": value})


def judge_call(
    call: Call,
    snapshot: Snapshot,
    protocol: str,
    repair: bool,
    judge: Callable[[str, Snapshot, str], Judgement] = judge,
) -> tuple[Verdict, Attempt]:
    """The verdict on a call, and its entry in TrialDetails.attempts."""
    both = judge(call.text, snapshot, protocol)
    verdict, elsewhere = both.repaired if repair else both.strict, ""
    if call.reason:
        verdict = Verdict(reason=call.reason, detail=call.detail)
    elif both.repaired.reason is Reason.EMPTY_EXTRACTION:
        inline, answer = split_thoughts(call.text)
        thoughts = "" if answer.strip() else call.thoughts + inline
        elsewhere = "tool_calls" if call.tool_calls else "thoughts" if thoughts.strip() else ""
        # It is not taken, since it may be a draft. But some servers file the whole answer there.
        if thoughts and judge(thoughts, snapshot, protocol).repaired.patch:
            detail = "The answer is empty, and the thoughts hold a sound edit."
            verdict = Verdict(reason=Reason.ANSWER_IN_THOUGHTS, detail=detail)
    return verdict, {
        "call": call.key,
        "reason": verdict.reason,
        "detail": verdict.detail,
        "strict_reason": both.strict.reason,
        "strict_detail": both.strict.detail,
        "repaired_reason": both.repaired.reason,
        "repaired_detail": both.repaired.detail,
        "repaired_patch": content_key(both.repaired.patch),
        "reply_lines": list(verdict.reply_lines or both.strict.reply_lines),
        "repairs": list(both.repaired.repairs),
        "elsewhere": elsewhere,
        "prompt_chars": len(message_text(call.request.get("messages", []))),
    }
