"""Contexts kept in the cache, so that the cells of a study work each one out once between them."""

import inspect
import json
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path

from hunklab.edits import is_test
from hunklab.errors import HunklabError
from hunklab.grounding.context import Context
from hunklab.grounding.index import missing_blobs
from hunklab.keys import content_key
from hunklab.locks import lock_number, locks_of
from hunklab.paths import cache_dir
from hunklab.tasks.snapshot import Snapshot

WORTH_STORING_S = 0.005  # of CPU; a tiny repository is grounded in about the time that a file is written


@cache
def _code() -> str:
    """Changes with the code and the weights, so that a stale context can never reach a prompt."""
    files = sorted(file for file in Path(__file__).parent.iterdir() if file.suffix in (".py", ".json"))
    return content_key([file.read_text("utf-8") for file in (*files, Path(inspect.getfile(is_test)))])


def _boundary(snapshot: Snapshot) -> str:
    """The commits at which a shallow clone's history ends. Deepening it may change a context."""
    try:
        return Path(snapshot.objects_folder).with_name("shallow").read_text()
    except OSError:
        return ""


def stored(snapshot: Snapshot, question: object, compute: Callable[[], Context]) -> Context:
    """What `compute` gives for this question about this commit. A cache that fails costs only time."""
    try:
        folder = cache_dir("grounding", "contexts")
    except OSError:
        return compute()
    key = content_key(_code(), str(snapshot.repo_path), snapshot.commit, _boundary(snapshot), question)
    entry = folder / f"{key}.json"
    with ExitStack() as held:
        # Cells that start together ask for the same contexts in the same order. One works; the others wait.
        with suppress(OSError, HunklabError):  # without locks they all work, and agree
            held.enter_context(locks_of(folder).wait_for_one([lock_number(key)]))
        with suppress(OSError, ValueError):  # no part of an entry is valid JSON
            text, spans, files, missing = json.loads(entry.read_bytes())
            # A partial clone may have been filled in since.
            if not missing or set(missing) == missing_blobs(snapshot):
                return Context(text, tuple(map(tuple, spans)), tuple(files))
        started = time.thread_time()
        context = compute()
        if time.thread_time() - started > WORTH_STORING_S:
            fields = [context.text, context.spans, context.files, list(missing_blobs(snapshot))]
            with suppress(OSError):
                entry.write_text(json.dumps(fields))
        return context
