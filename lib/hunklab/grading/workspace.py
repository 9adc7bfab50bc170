"""A task's files and environment for an agent: no hidden tests, no history, and every command sandboxed."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property

from hunklab.errors import HunklabError
from hunklab.grading import trees
from hunklab.grading.controls import working_suite
from hunklab.grading.environment import Environment, Files
from hunklab.grading.trees import ChangedTree
from hunklab.records.task import Task
from hunklab.sandbox import MIB, Execution, chosen_limits
from hunklab.tasks.git import Changes
from hunklab.tasks.snapshot import Snapshot, diff, file_of

LARGEST_NEW_FILE = 4 * MIB  # a larger one is a program's output
LARGEST_DIFF = 256 * MIB
SETUP_TIMEOUT_S = 600
_DEBRIS = re.compile(
    r"(^|/)(__pycache__|\.(pytest|mypy|ruff)_cache|\.hypothesis|\.tox|\.nox|\.eggs|site-packages|[^/]+\.(egg|dist)-info)/"
    r"|^(build|dist|htmlcov|\.?venv|\.cache)/|(^|/)(\.coverage(\.[^/]*)?|nohup\.out)$|\.(py[co]|o|so|orig|rej)$"
)
_ENVIRONMENT = re.compile(r"((?:[^/]+/)*?)(?:pyvenv\.cfg$|conda-meta/)")  # what marks a virtual environment
_ITS_PARTS = {
    "pyvenv.cfg", "conda-meta", "bin", "etc", "include", "lib", "lib64", "share", "CACHEDIR.TAG", ".gitignore"
}  # fmt: skip
_GIT = "git -c user.name=hunklab -c user.email=hunklab@localhost -c core.looseCompression=0 -c gc.auto=0"


class Workspace:
    """Files in /testbed and /tmp last from one command to the next; processes and variables do not."""

    def __init__(self, snapshot: Snapshot, environment: Environment, files: Files) -> None:
        self._snapshot, self._environment, self._files = snapshot, environment, files
        self._lock = threading.RLock()
        # One commit of its own, so that `git diff` works and `git log` shows nothing else.
        self.run(f"git init -q . && {_GIT} add -A && {_GIT} commit -qm 'The task'", SETUP_TIMEOUT_S)
        self._start = files.listing()
        self._ignored: dict[str, bool] = {}
        self._last_diff: tuple[Changes, str] = {}, ""

    @cached_property
    def _set_up(self) -> ChangedTree:
        """The commit's files as the environment's set-up left them."""
        return ChangedTree(self._snapshot, self._environment.set_up(self._snapshot, self._start))

    def run(self, command: str, timeout_s: float, stdin: str = "") -> Execution:
        """Run a bash command at the repository's root."""
        return self._run(command, timeout_s, stdin.encode("utf-8", "surrogateescape"))

    def _run(self, command: str, timeout_s: float, stdin: bytes) -> Execution:
        limits = replace(chosen_limits(timeout_s), wall_s=timeout_s)
        with self._lock:
            return self._files.run(self._environment.script(command), limits, stdin)

    def apply(self, patch: str) -> None:
        """Apply a patch made against `view()`, whole or not at all."""
        with self._lock:
            changes = trees.carry(trees.apply(self.view(), patch), self._snapshot, self._set_up)
            (command,), data = trees.delivery(changes)
            done = self._run(command, SETUP_TIMEOUT_S, data)
        if done.exit_code:
            raise HunklabError(f"Cannot write the patched files: {done.output.strip()}")

    def view(self) -> ChangedTree:
        return ChangedTree(self._snapshot, self._changes())

    def diff(self) -> str:
        """The patch from the task's commit to the files, without what set-ups, builds and tests leave."""
        with self._lock:
            if (changes := self._changes()) != self._last_diff[0]:
                self._last_diff = changes, diff(self._snapshot, changes)
            return self._last_diff[1]

    def _changes(self) -> Changes:
        with self._lock:
            now = self._files.listing()
            touched = [path for path, status in now.items() if status != self._start.get(path)]
            # What the build made is no part of the repository, even if it is made again.
            new = [p for p in touched if p not in self._snapshot and p not in self._start]
            installed = self._virtual_environments(new)
            new = [p for p in new if not f"{p}/".startswith(installed)]
            new = [p for p in new if not _DEBRIS.search(p) and now[p].size <= LARGEST_NEW_FILE]
            paths = [path for path in touched if path in self._snapshot] + self._not_ignored(new)
            changes: Changes = {
                path: None for path in self._start if path not in now and path in self._snapshot
            }
            if sum(now[path].size for path in paths) > LARGEST_DIFF:
                raise HunklabError(f"The workspace's changed files pass {LARGEST_DIFF // MIB} MB.")
            for path, file in self._files.read(paths).items():
                # An image may have made every file executable, which is no change of the agent's.
                as_it_was = path in self._start and self._start[path].mode == now[path].mode
                changes[path] = (
                    file._replace(mode=self._set_up.entries[path].mode) if file and as_it_was else file
                )
        # A new binary file is a program's output, not an edit.
        return {
            path: file
            for path, file in sorted(trees.carry(changes, self._set_up, self._snapshot).items())
            if file != file_of(self._snapshot, path)
            and (path in self._snapshot or (file and b"\0" not in file.data))
        }

    def _virtual_environments(self, new: list[str]) -> tuple[str, ...]:
        """All of a new folder that is one; in a folder of the repository, only its parts."""
        found: list[str] = []
        for folder in {marked[1] for path in new if (marked := _ENVIRONMENT.match(path))}:
            below = (path[len(folder) :] for path in self._snapshot.entries if path.startswith(folder))
            known = {path.partition("/")[0] for path in below}
            found += [f"{folder}{name}/" for name in _ITS_PARTS - known] if known else [folder]
        return tuple(found)

    def _not_ignored(self, paths: list[str]) -> list[str]:
        unknown = [path for path in paths if path not in self._ignored]
        ignored = trees.ignored(self._snapshot, unknown)
        self._ignored |= {path: path in ignored for path in unknown}
        return [path for path in paths if not self._ignored[path]]


@contextmanager
def open_workspace(task: Task, snapshot: Snapshot) -> Iterator[Workspace]:
    """Raises HunklabError where there is no sandbox, or the task's environment cannot be built."""
    environment = working_suite(task, snapshot).environment
    with environment.open() as files:
        yield Workspace(snapshot, environment, files)
