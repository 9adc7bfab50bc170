"""From the `grounding` of a condition to a task's context."""

from collections.abc import Sequence
from functools import lru_cache, partial
from pathlib import Path

from hunklab.errors import HunklabError, nearest
from hunklab.grounding.context import Context
from hunklab.grounding.gold import ground_oracle
from hunklab.grounding.head import ground_head
from hunklab.grounding.own import Function, SpansFile, ground_spans
from hunklab.grounding.search import ground
from hunklab.grounding.stored import stored
from hunklab.records.task import Task
from hunklab.tasks.snapshot import Snapshot

VERSION = 4  # goes up when `default` may show other lines for the same task
BUILT_IN = ("default", "head", "oracle", "none")

Method = str | Function | SpansFile


def as_method(given: object, folder: Path = Path()) -> Method:
    """From a name of ours, a function, or the path of a file of spans. A path is relative to `folder`."""
    if isinstance(given, Function | SpansFile):
        return given
    if callable(given):
        named = given if hasattr(given, "__qualname__") else type(given)
        return Function(f"{named.__module__}:{named.__qualname__}", given)
    name = str(given)
    if name in BUILT_IN:
        return name
    if Path(name).suffix not in ("", ".py") and ":" not in Path(name).name:
        return SpansFile.read(name, folder)
    raise HunklabError(
        f"unknown grounding {name!r}. {nearest(name, BUILT_IN)} "
        "Your own is a file of spans, such as spans.jsonl, or a function (in params, `module:function`)."
    )


def method_key(method: Method) -> str:
    """Changes with the spans of a file, and not with its name. Any other method is its name."""
    return method if isinstance(method, str) else method.key


def check_method(method: Method, task: Task, snapshot: Snapshot) -> None:
    """Raise now, before any call is paid for, where a file of spans lacks this task or does not fit it."""
    if isinstance(method, SpansFile):
        method.spans(task, snapshot, 0)


def context_for(
    method: Method,
    task: Task,
    snapshot: Snapshot,
    budget_chars: int,
    *,
    whole_files: bool = False,
    prefer: Sequence[str] = (),
) -> Context:
    """The code that a trial is shown. Only `oracle` is handed the gold patch."""
    method = as_method(method)
    if not isinstance(method, str):
        spans = method.spans(task, snapshot, budget_chars)
        return ground_spans(spans, snapshot, budget_chars, whole_files=whole_files, prefer=prefer)
    if method == "none":
        return Context()
    if method != "oracle":
        issue = task.problem_statement
        return _built_in(method, issue, snapshot, budget_chars, whole_files, tuple(prefer), task.repo)
    if not task.patch:
        raise HunklabError(f"`grounding: oracle` needs a gold patch, and {task.instance_id} has none.")
    return _built_in(method, task.patch, snapshot, budget_chars, whole_files)


@lru_cache(maxsize=64)  # the repeats and tiers of a trial ask the same question
def _built_in(
    method: str,
    text: str,
    snapshot: Snapshot,
    budget_chars: int,
    whole_files: bool,
    prefer: tuple[str, ...] = (),
    repo: str = "",
) -> Context:
    if method == "oracle":
        compute = partial(ground_oracle, text, snapshot, budget_chars, whole_files=whole_files)
    else:
        search = ground_head if method == "head" else partial(ground, repo=repo)
        compute = partial(search, text, snapshot, budget_chars, whole_files=whole_files, prefer=prefer)
    return stored(snapshot, [method, text, budget_chars, whole_files, prefer, repo], compute)
