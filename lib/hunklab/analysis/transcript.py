"""Each trial as three plain files: summary.json, transcript.md and events.jsonl. None is cut short."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hunklab.analysis.explore.facts import Facts, event_fields
from hunklab.analysis.explore.study import StudyView
from hunklab.analysis.explore.trial import StoredTrial
from hunklab.analysis.explore.turns import Turn
from hunklab.analysis.frames import COLUMNS, cache_share
from hunklab.analysis.study import Study
from hunklab.errors import HunklabError
from hunklab.files import StrPath
from hunklab.paths import file_name
from hunklab.reasons import Outcome
from hunklab.views import printable, without_colours

LONGEST_FENCE = 200  # cmark counts a fence only up to 255 backticks

_CALL_FIELDS = (
    *("model", "answered_by", "finish_reason", "reason", "detail", "latency_s", "failed_tries"),
    *("prompt_tokens", "cached_tokens", "completion_tokens", "reasoning_tokens"),
)


def write_trial_files(
    output_dir: StrPath,
    model: str | None = None,
    condition: str | None = None,
    instance_id: str | None = None,
) -> list[Path]:
    """Write each matching trial to trials/MODEL/CONDITION/TASK/REPEAT/, and return the files."""
    study = Study(output_dir)
    given = {"model": model, "condition": condition, "instance_id": instance_id}
    wanted = {field: name for field, name in given.items() if name is not None}
    trials = StudyView(study, study.frame).filter(**wanted)
    if not len(trials):
        raise HunklabError(f"{output_dir} has no trial{' that matches all of these' if wanted else 's'}.")
    return [path for trial in trials for path in _write(trial, study.folder)]


def _write(trial: StoredTrial, output: Path) -> list[Path]:
    *names, repeat = trial.record.slot
    folder = Path(output, "trials", *map(file_name, names), str(repeat))
    files = {
        folder / "summary.json": json.dumps(summary(trial), indent=2) + "\n",
        folder / "transcript.md": transcript(trial),
        folder / "events.jsonl": "".join(json.dumps(event) + "\n" for event in events(trial)),
    }
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for path, text in files.items():
            path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise HunklabError(f"Cannot write in {folder}: {error.strerror}.") from None
    return list(files)


def summary(trial: StoredTrial) -> dict[str, Any]:
    """The trial's row, and what follows from it. What is not known is null."""
    record = trial.record
    empty = record.outcome in (Outcome.REJECTED, Outcome.ERROR)
    return (
        record.extra
        | {name: getattr(record, name) for name in COLUMNS}
        | {
            "cache_read_share": cache_share(record.cached_tokens, record.prompt_tokens),
            "empty_patch": empty,
            "wrong_patch": None
            if record.outcome == Outcome.NOT_GRADED
            else record.outcome == Outcome.UNRESOLVED,
        }
    )


def events(trial: StoredTrial) -> Iterator[dict[str, Any]]:
    """Calls, verdicts and the condition's own events in order, and last the result."""
    for step in trial.steps:
        if not isinstance(step, Turn):
            yield step
            continue
        facts = {name: getattr(step.call, name) for name in _CALL_FIELDS}
        yield {"kind": "call", "call": step.call.key, "stage": step.stage, "reused": step.reused, **facts}
        if step.attempt:
            yield {"kind": "verdict", **step.attempt}
    record = trial.record
    names = ("outcome", "reason", "blame", "step", "detail")
    yield {"kind": "result"} | {name: getattr(record, name) for name in names}


def transcript(trial: StoredTrial) -> str:
    """Markdown in which all text that is not hunklab's own stands in code, where nothing is markup."""
    return "\n\n".join(filter(None, _paragraphs(trial))) + "\n"


def _paragraphs(trial: StoredTrial) -> Iterator[str]:
    record = trial.record
    yield f"# {_code(record.instance_id)}"
    names = ("model", "condition", "repo", "repeat", "outcome", "reason", "blame", "step")
    yield _list([(name, str(getattr(record, name))) for name in names if getattr(record, name) is not None])
    yield _fence(record.detail or record.grade_cause or "")
    yield _list(trial.facts, "*")
    yield trial.gaps
    for step in trial.steps:
        yield from _turn(step) if isinstance(step, Turn) else _event(step)
    if trial.patch or record.origin != "import":
        yield _section("## Patch", trial.patch, "diff") or "## Patch\n\nThere is no patch."
    yield _section("## Test log", without_colours(trial.test_log))


def _turn(turn: Turn) -> Iterator[str]:
    yield f"## Call {turn.number}: {_code(turn.stage)}"
    sample = [("sample", str(turn.draw))] if turn.draw else []
    yield _list([*sample, *turn.facts, *([("reused", "yes")] if turn.reused else [])])
    for passage in turn.prompt:
        yield f"### Prompt: {_code(passage.role)}\n\n{_fence(passage.text)}" if passage.role else passage.text
    yield _section("### Thoughts", turn.thoughts)
    yield _section("### Reply", turn.answer)
    yield _section("### Tool calls", turn.tool_calls)
    if turn.call.reason:
        yield f"### No usable reply: {_code(turn.call.reason)}"
    yield _fence(turn.call.detail)
    for way, verdict in turn.verdicts.items():
        yield f"### {way.capitalize()} verdict: {_code(verdict.reason) if verdict.reason else 'lands'}"
        yield _list([("repair", repair) for repair in verdict.repairs])
        yield _fence(verdict.detail)


def _event(event: dict[str, Any]) -> Iterator[str]:
    yield f"### Event: {_code(str(event.get('kind')))}"
    short, long = event_fields(event)
    yield "\n".join(f"- {_code(name)}: {_code(value)}" for name, value in short)
    yield from (_section(f"{_code(name)}:", text) for name, text in long)


def _list(facts: Facts, bullet: str = "-") -> str:
    return "\n".join(f"{bullet} {label}: {_code(value)}" for label, value in facts)


def _section(title: str, text: str, language: str = "text") -> str:
    return f"{title}\n\n{_fence(text, language)}" if text else ""


def _code(text: str) -> str:
    return "`" + (printable(text).replace("`", r"\x60").replace("\n", r"\n") or " ") + "`"


def _fence(text: str, language: str = "text") -> str:
    """A code block that nothing in the text can close."""
    if not text:
        return ""
    text = printable(text.replace("\r\n", "\n")).removesuffix("\n")
    longest = max(map(len, re.findall("`+", text)), default=0)
    if longest >= LONGEST_FENCE:
        # A line indented by four spaces closes no fence.
        text, longest = "    " + text.replace("\n", "\n    "), 0
    fence = "`" * max(3, longest + 1)
    return f"{fence}{language}\n{text}\n{fence}"
