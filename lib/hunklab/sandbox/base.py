"""What every sandbox does, and what it is given."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from hunklab.sandbox.limits import DEFAULT_LIMITS, Limits

HOME = "/tmp/home"
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"
STARTED = b"hunklab-sandbox\n"  # a sandbox's first output
_NETWORK_SETTINGS = (
    *(case(f"{name}_proxy") for name in ("http", "https", "all", "no") for case in (str.lower, str.upper)),
    *("PIP_INDEX_URL", "UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_NATIVE_TLS", "UV_HTTP_TIMEOUT"),
)


def network_settings(*more: str) -> dict[str, str]:
    """The host's, for a build."""
    return {name: os.environ[name] for name in (*_NETWORK_SETTINGS, *more) if name in os.environ}


@dataclass(frozen=True)
class Bind:
    """A file or folder of the host."""

    source: str | Path
    at: str | Path
    writable: bool = False


@dataclass(frozen=True)
class Layers:
    """Folders of the host over one another, lowest first. Writes go to `keep`, or are thrown away."""

    sources: Sequence[Path]
    at: str
    keep: Path | None = None


@dataclass(frozen=True)
class Empty:
    """Hides a folder of an earlier mount."""

    at: str


Mount = Bind | Layers | Empty  # bubblewrap's alone: a container's engine may be on another machine


@dataclass(frozen=True)
class Execution:
    exit_code: int
    output: str  # stdout and stderr as they interleaved
    limit: str | None = None  # the one that ended it: time, CPU, memory, output or processes
    cpu_s: float = 0.0
    starved: bool = False  # meanwhile the machine killed a process for lack of memory

    @property
    def timed_out(self) -> bool:
        return self.limit in ("time", "CPU")


class Sandbox(Protocol):
    """A system's programs and libraries, with none of the host's files, variables or network."""

    @property
    def name(self) -> str:
        """For the record. It tells sandboxes and images apart."""

    def run(
        self,
        script: str,
        *,
        variables: Mapping[str, str] | None = None,
        limits: Limits = DEFAULT_LIMITS,
        stdin: bytes = b"",
        network: bool = False,
    ) -> Execution:
        """Run a bash script, and end all that it started. Raises HunklabError if the sandbox itself fails.

        `network` is for builds, and never for anything that a model wrote.
        """
