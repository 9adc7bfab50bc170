"""Sweep models over SWE-bench in notebooks, and give every lost trial one true reason."""

from importlib import import_module
from typing import Any

from hunklab.errors import HunklabError

__version__ = "0.2.0"
NEEDS_POSIX = "This needs Linux or macOS. On Windows, install and run hunklab inside WSL 2."

# Resolved on first use, so that the command line and the run notebook never pay for pandas.
_HOMES = {
    "Condition": "conditions.base",
    "HunklabError": "errors",
    "Reason": "reasons",
    "Snapshot": "tasks.snapshot",
    "Trial": "conditions.trial",
    "Verdict": "edits",
    "curves": "analysis.curves",
    "explore": "analysis.explore",
    "ground": "grounding",
    "load": "analysis.frames",
    "load_tasks": "tasks.sources",
    "open_cell": "sweep.cell",
    "read_params": "sweep.params",
    "run": "workflow",
    "score": "outside.replies",
    "sanitize": "edits",
    "sanitize_with_reason": "edits",
    "tasks_needed": "power",
    "write_archive": "analysis.archive",
    "task_from_commit": "authoring",
}
_MODULES = ("figures", "tables")
__all__ = [*_HOMES, *_MODULES]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'hunklab' has no attribute {name!r}")
    try:
        home = import_module(f"hunklab.{_HOMES.get(name, name)}")
        value = globals()[name] = home if name in _MODULES else getattr(home, name)
    except ModuleNotFoundError as error:
        if error.name in ("fcntl", "resource"):
            raise HunklabError(NEEDS_POSIX) from None
        raise
    return value


def __dir__() -> list[str]:
    return __all__
