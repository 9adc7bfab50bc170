"""Running a command with no network, no home folder, no keys, and nothing left running.

`local()` is bubblewrap over this machine's programs, and a `Container` is an image in Docker or Podman.
"""

import os
import time
from functools import cache, lru_cache

from hunklab.errors import HunklabError
from hunklab.sandbox.base import HOME, SYSTEM_PATH, Bind, Empty, Execution, Layers, Mount, Sandbox
from hunklab.sandbox.bubblewrap import Bubblewrap
from hunklab.sandbox.container import Container, Session
from hunklab.sandbox.engines import Engine, connect
from hunklab.sandbox.limits import MIB, Limits, chosen_limits

__all__ = [
    "ADVICE", "HOME", "MIB", "SYSTEM_PATH", "Bind", "Container", "Empty", "Engine", "Execution", "Layers",
    "Limits", "Mount", "Sandbox", "Session", "chosen", "chosen_limits", "engine", "local", "no_bubblewrap",
    "survey", "unavailable",
]  # fmt: skip

ENGINES = ("docker", "podman")
ADVICE = "Use Docker or Podman, or grade elsewhere after `hunklab export`."
ASK_AGAIN_S = 60  # an engine may be started or stopped while a notebook is open
_SETTINGS = ("PATH", "DOCKER_", "CONTAINER")  # the variables that say which engine a client means


def chosen() -> str:
    choice = os.environ.get("HUNKLAB_SANDBOX", "").strip() or "auto"
    if choice not in ("auto", "bubblewrap", *ENGINES):
        raise HunklabError(f"HUNKLAB_SANDBOX must be auto, bubblewrap, docker or podman, not {choice!r}.")
    return choice


@cache
def local() -> Bubblewrap:
    return Bubblewrap()


def no_bubblewrap() -> str | None:
    """Why `local()` is not to be used."""
    return f"HUNKLAB_SANDBOX is {chosen()}." if chosen() in ENGINES else local().unavailable()


def engine() -> Engine | str:
    """The first engine that is allowed and works, or why there is none."""
    reasons = []
    for name in ENGINES if chosen() == "auto" else {chosen()} & {*ENGINES}:
        if isinstance(found := _engine(name), Engine):
            return found
        reasons.append(found)
    return " ".join(reasons) or "HUNKLAB_SANDBOX is bubblewrap."


def unavailable() -> str | None:
    """Why this machine has no sandbox, and what to do; None where it has one."""
    if not (why := no_bubblewrap()) or isinstance(other := engine(), Engine):
        return None
    return f"There is no sandbox. {why} {other} {ADVICE}"


def survey() -> dict[str, str | None]:
    """For each sandbox, whatever is chosen, why it does not work; None where it does."""
    found = {name: _engine(name) for name in ENGINES}
    reasons = {name: one if isinstance(one, str) else None for name, one in found.items()}
    return {"bubblewrap": local().unavailable(), **reasons}


def _engine(name: str) -> Engine | str:
    settings = tuple(item for item in os.environ.items() if item[0].startswith(_SETTINGS))
    return _connected(name, settings, time.monotonic() // ASK_AGAIN_S)


@lru_cache(maxsize=8)
def _connected(name: str, *circumstances: object) -> Engine | str:
    try:
        return connect(name)
    except HunklabError as error:
        return str(error)
