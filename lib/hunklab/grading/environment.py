"""What a task's commands run in: layers of the host's cache, or an image."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol

from hunklab import sandbox
from hunklab.errors import HunklabError
from hunklab.grading import trees
from hunklab.sandbox import Execution, Limits, Sandbox
from hunklab.tasks.git import Changes
from hunklab.tasks.snapshot import Snapshot

# The official images' paths. They never vary: an editable install that pointed elsewhere would
# test the unpatched code.
TESTBED = "/testbed"
PREFIX = "/opt/miniconda3/envs/testbed"
VARIABLES = {
    "PATH": f"{PREFIX}/bin:{sandbox.SYSTEM_PATH}",
    "CONDA_PREFIX": PREFIX,
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
}


class BuildFailed(HunklabError):
    def __init__(self, what: str, done: Execution) -> None:
        ending = f"reached its {done.limit} limit" if done.limit else "failed"
        super().__init__(f"{what} {ending}:\n{done.output[-6000:].strip()}")


class Status(NamedTuple):
    size: int
    mode: int
    stamp: object  # differs after any write, since no command can set ctime


class Files(Protocol):
    """A copy of an environment in which /testbed and /tmp last from one command to the next."""

    def run(self, script: str, limits: Limits, stdin: bytes) -> Execution: ...

    def listing(self) -> dict[str, Status]:
        """All but the folders in /testbed, without .git. No link is followed."""

    def read(self, paths: Sequence[str]) -> Changes: ...


@dataclass(frozen=True, kw_only=True)
class Environment(ABC):
    sandbox: Sandbox
    key: str
    test_command: str
    variables: dict[str, str] = field(default_factory=lambda: VARIABLES)
    exports: tuple[str, ...] = ()
    install: str = ""  # installs the project again, with no network
    editable: bool = True
    scripted: bool = False  # `install` is the start of the row's own script, which every run needs
    sites: str = f"{PREFIX}/lib/python*/site-packages"  # where its Python finds packages, as shell words

    def script(self, *lines: str) -> str:
        return "\n".join([f"cd {TESTBED}", *self.exports, *lines, ""])

    def over_set_up(self, snapshot: Snapshot, changes: Changes) -> Changes:
        """The same changes, on the files as the set-up left them."""
        set_up = self.set_up(snapshot, changes)
        return trees.carry(changes, snapshot, trees.ChangedTree(snapshot, set_up)) if set_up else changes

    @abstractmethod
    def run(
        self, script: str, limits: Limits, stdin: bytes, bytecode: Path | None, keep: Path | None
    ) -> Execution:
        """On a throwaway copy. `bytecode` and `keep` are for a family that keeps bytecode."""

    @abstractmethod
    def open(self) -> AbstractContextManager[Files]: ...

    @abstractmethod
    def set_up(self, snapshot: Snapshot, paths: Collection[str]) -> Changes:
        """What the set-up made of those of the commit's files."""

    @abstractmethod
    def has_module(self, name: str) -> bool:
        """Whether a Python package of this name is installed."""

    def lacks(self, path: str) -> bool:
        """Whether a file of the commit is absent, as it is from a partial clone."""
        return False
