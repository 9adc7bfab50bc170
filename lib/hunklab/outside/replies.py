"""Judging replies or predictions that were made elsewhere."""

import os
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from pydantic import AliasChoices, BaseModel, BeforeValidator, Field, model_validator

from hunklab import __version__, grading
from hunklab.conditions.trial import judge_call
from hunklab.edits import PROTOCOLS, Verdict, sanitize
from hunklab.errors import HunklabError, nearest
from hunklab.files import StrPath, read_rows, validate
from hunklab.keys import content_key
from hunklab.locks import sole_use
from hunklab.models.flaws import prompt_was_cut
from hunklab.reasons import Reason
from hunklab.records.call import Call, message_text
from hunklab.records.record import PREDICTION, Cell, Manifest, TrialDetails, TrialRecord
from hunklab.records.signs import signs_of
from hunklab.records.store import Store, call_key
from hunklab.records.task import Task, difficulties
from hunklab.sweep import tally
from hunklab.sweep.grades import grade_all, keep_verdict
from hunklab.sweep.progress import bar
from hunklab.sweep.provenance import build_key, commit_of
from hunklab.tasks.repos import open_snapshot, read_repos
from hunklab.tasks.snapshot import Snapshot
from hunklab.tasks.sources import Name, load_tasks

PROTOCOL_SAMPLE = 20


def _as_text(prompt: object) -> str | None:
    is_chat = isinstance(prompt, list) and all(isinstance(message, dict) for message in prompt)
    return prompt if isinstance(prompt, str) else message_text(prompt) if is_chat else None  # type: ignore[arg-type]


class _Reply(BaseModel):
    instance_id: Name
    text: str | None = Field(validation_alias=AliasChoices("text", "model_patch"))
    model: Name = Field("unnamed", validation_alias=AliasChoices("model", "model_name_or_path"))
    finish_reason: str | None = None
    prompt: Annotated[str | None, BeforeValidator(_as_text)] = None
    prompt_tokens: int | None = Field(None, ge=0)
    is_patch: bool  # an official prediction

    @model_validator(mode="before")
    @classmethod
    def _as_given(cls, row: dict[str, Any]) -> dict[str, Any]:
        """A table that joins several kinds of row gives null for what a row does not have."""
        given = {name: value for name, value in row.items() if value is not None}
        is_patch = "text" not in given and "model_patch" in row
        name = "model_patch" if is_patch else "text"
        return given | {"is_patch": is_patch} | ({name: row[name]} if name in row else {})

    def as_call(self) -> Call:
        content = self.model_dump(include={"instance_id", "text", "model", "finish_reason"})
        reason, detail = None, ""
        if self.prompt and self.prompt_tokens and prompt_was_cut(self.prompt, self.prompt_tokens, None):
            reason, detail = (
                Reason.CONTEXT_OVERFLOW,
                "The server counted too few tokens for the whole prompt.",
            )
        elif (self.finish_reason or "").lower() in ("length", "max_tokens", "max_output_tokens"):
            reason, detail = Reason.OUTPUT_TRUNCATED, "The reply was cut off by its token cap."
        return Call(
            call_key(content_key(self.model), content_key(content)),
            self.model,
            request={"messages": [{"role": "user", "content": self.prompt}]} if self.prompt else {},
            text=self.text or "",
            finish_reason=self.finish_reason,
            prompt_tokens=self.prompt_tokens,
            reason=reason,
            detail=detail,
        )


def score(
    replies: StrPath,
    tasks: StrPath,
    output: StrPath,
    repos: StrPath | None = None,
    *,
    protocol: str | None = None,
    grade: bool = True,
    with_strict: bool = False,
    ids: Collection[str] | None = None,
) -> int:
    """Store one trial for each reply, in the condition `repaired`; `with_strict` adds one in `strict`.

    A model's further replies to one task are its repeats. Returns the number of replies.
    """
    rows, by_id = _read(replies, tasks, ids)
    store, clones = Store(output), read_repos(repos)
    for task in by_id.values():
        open_snapshot(task, clones)
    protocol = protocol or _usual_protocol(rows, by_id, clones)
    if protocol not in PROTOCOLS:
        raise HunklabError(f"Unknown protocol {protocol!r}. {nearest(protocol, PROTOCOLS)}")
    conditions = {"strict": False, "repaired": True} if with_strict else {"repaired": True}
    seen: Counter[tuple[str, str]] = Counter()
    work = []
    for reply in rows:
        stage, repeat = PREDICTION if reply.is_patch else "edit", seen[reply.model, reply.instance_id]
        work.append((reply.as_call(), by_id[reply.instance_id], repeat, stage))
        seen[reply.model, reply.instance_id] += 1
    work.sort(key=lambda entry: entry[1].instance_id)  # so that each commit is listed once

    with sole_use(store.output):
        stored = {row.slot: row for row in store.stored_trials()}
        for call, task, repeat, _ in work:
            earlier = stored.get((call.model, "repaired", task.instance_id, repeat))
            if earlier and earlier.setup != content_key(call.key, protocol):
                raise HunklabError(
                    f"{output} has another reply of {call.model} to {task.instance_id}, or the same "
                    "in another protocol. Choose a new --output, so that the two are not mixed."
                )
        models = dict.fromkeys(reply.model for reply in rows)
        listed = [{"name": name, "protocol": protocol, "repair": on} for name, on in conditions.items()]
        store.add_manifest(
            Manifest(
                name=Path(replies).stem,
                origin="score",
                cells=[Cell(model, name, "") for model in models for name in conditions],
                tasks={task.instance_id: task.key for task in by_id.values()},
                difficulty=difficulties(by_id.values()),
                params={"models": [{"name": name} for name in models], "conditions": listed, "grade": grade},
                repos=clones,
                version=__version__,
                commit=commit_of(Path.cwd()),
            )
        )
        trials, whole, predictions = [], store.details.stored_keys(), {}
        with bar(len(work), f"replies judged as {protocol}") as progress:
            for call, task, repeat, stage in work:
                for name, repair in conditions.items():
                    row = stored.get((call.model, name, task.instance_id, repeat))
                    if (
                        row is None
                        or (row.code, row.task_key) != (_code(call), task.key)
                        or row.key not in whole
                    ):
                        store.add_task(task)
                        place = None if store.call(call.key) == call else store.add_call(call)
                        blank = TrialDetails("", protocol, repair, [tally.call_entry(call, stage, place)])
                        new, details = _judged(blank, call, task, open_snapshot(task, clones), name, repeat)
                        row = store.add_trial(keep_verdict(store, new, details.patch, row), details)
                    trials.append((task, row))
                    if stage == PREDICTION:
                        predictions[row.slot] = call
                progress.n += 1
        if grade:
            grade_all(store, trials, clones, partial(_settled, store, predictions, clones))
    return len(rows)


def _settled(
    store: Store, predictions: Mapping[Any, Call], clones: Mapping[str, str], task: Task, row: TrialRecord
) -> TrialRecord:
    """With no bubblewrap, a prediction that git refuses has waited for GNU patch in its task's container."""
    if not (call := predictions.get(row.slot)):
        return row
    was, snapshot = store.details_of(row), open_snapshot(task, clones)
    blank = TrialDetails("", was.protocol, was.repair, was.calls)
    try:
        new, details = _judged(blank, call, task, snapshot, row.condition, row.repeat, in_container=True)
    except HunklabError:
        return row  # its grade will name the fault
    return row if details.patch == was.patch else store.add_trial(new, details)


def _read(
    replies: StrPath, source: StrPath, ids: Collection[str] | None
) -> tuple[list[_Reply], dict[str, Task]]:
    rows = [validate(_Reply, row, f"{replies}, row {n}") for n, row in enumerate(read_rows(replies), 1)]
    known = {task.instance_id: task for task in load_tasks(source, ids=list(ids) if ids else None)}
    if ids is not None:
        rows = [reply for reply in rows if reply.instance_id in ids]
    if not rows:
        raise HunklabError(f"{replies} has no replies{'' if ids is None else ' to those tasks'}.")
    if unknown := sorted({reply.instance_id for reply in rows} - known.keys()):
        raise HunklabError(
            f"{replies} answers {len(unknown)} tasks that {os.fspath(source)} does not have, such as "
            f"{unknown[0]!r}. {nearest(unknown[0], known)}"
        )
    return rows, {reply.instance_id: known[reply.instance_id] for reply in rows}


def _usual_protocol(rows: Sequence[_Reply], tasks: Mapping[str, Task], clones: Mapping[str, str]) -> str:
    """The one that most replies are written in. Under another, every strict verdict would be a rejection."""
    found = Counter(dict.fromkeys(["udiff", *PROTOCOLS], 0))
    for reply in rows[:: max(len(rows) // PROTOCOL_SAMPLE, 1)]:
        snapshot = open_snapshot(tasks[reply.instance_id], clones)
        for name in PROTOCOLS:
            found[name] += sanitize(reply.text or "", snapshot, name, False).reason != Reason.EMPTY_EXTRACTION
    return found.most_common(1)[0][0]


def _code(call: Call) -> str:
    """A prompt that is added to a row later leaves it the same reply, with more evidence."""
    return f"{build_key()} {content_key(call.request, call.prompt_tokens)[:8]}"


def _judged(
    blank: TrialDetails,
    call: Call,
    task: Task,
    snapshot: Snapshot,
    condition: str,
    repeat: int,
    *,
    in_container: bool = False,
) -> tuple[TrialRecord, TrialDetails]:
    verdict, attempt = judge_call(call, snapshot, blank.protocol, blank.repair)
    if blank.calls[0]["stage"] == PREDICTION and call.text.strip():
        # A prediction is a patch, not a reply. It is taken or refused as the official harness would.
        try:
            patch = grading.take_patch(snapshot, call.text, task if in_container else None)
            verdict = Verdict(patch) if patch else Verdict(reason=Reason.NO_CHANGE)
        except grading.DoesNotApply as refusal:
            reason = Reason(attempt["strict_reason"] or Reason.CONTEXT_MISMATCH)
            verdict = Verdict(reason=reason, detail=f"The official harness could not apply it: {refusal}")
        attempt["reason"], attempt["detail"] = verdict.reason, verdict.detail
    details = replace(blank, patch=verdict.patch, attempts=[attempt])
    row = TrialRecord(
        model=call.model,
        condition=condition,
        instance_id=task.instance_id,
        repo=task.repo,
        repeat=repeat,
        origin="score",
        task_key=task.key,
        setup=content_key(call.key, blank.protocol),
        code=_code(call),
        signs=signs_of(details),
        had_code=tally.had_code(task, snapshot, [call], None) if call.request else None,
        **tally.evidence_fields([call])
        | tally.verdict_fields(task, verdict)
        | tally.reply_fields(attempt, call),
    )
    return row, details
