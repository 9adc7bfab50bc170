"""What a task's commands run in: a Python prefix and the repository's files, as read-only layers."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hunklab import sandbox
from hunklab.errors import HunklabError
from hunklab.grading import trees
from hunklab.paths import cache_dir
from hunklab.sandbox import Bind, Execution, Mount, Sandbox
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


@dataclass(frozen=True)
class Environment:
    sandbox: Sandbox
    key: str
    prefix: tuple[Path, ...]  # layers, lowest first
    tree: Path
    test_command: str
    mounts: tuple[Mount, ...] = ()
    variables: dict[str, str] = field(default_factory=lambda: VARIABLES)
    exports: tuple[str, ...] = ()
    install: str = ""  # installs the project again, with no network
    editable: bool = True

    def script(self, *lines: str) -> str:
        return "\n".join([f"cd {TESTBED}", *self.exports, *lines, ""])

    def over_set_up(self, snapshot: Snapshot, changes: Changes) -> Changes:
        """The same changes, on the files as the set-up left them."""
        set_up = trees.set_up_changes(snapshot, self.tree, changes)
        return trees.carry(changes, snapshot, trees.ChangedTree(snapshot, set_up)) if set_up else changes


def uv_install(arguments: Sequence[str], mounts: Sequence[Mount], requirements: str) -> Execution:
    """Install from the package index, in a sandbox too, since building a package runs its code."""
    from uv import find_uv_bin

    return sandbox.local().run(
        "cd /tmp; cat > requirements.txt; "
        f"/opt/uv pip install --python {PREFIX}/bin/python {shlex.join(arguments)} -r requirements.txt",
        [
            *mounts,
            Bind(find_uv_bin(), "/opt/uv"),
            Bind(cache_dir("downloads", "uv"), "/opt/uv-cache", writable=True),
        ],
        VARIABLES
        | {"UV_CACHE_DIR": "/opt/uv-cache", "UV_LINK_MODE": "copy", "UV_PYTHON_DOWNLOADS": "never"}
        | ({"UV_DEFAULT_INDEX": index} if (index := os.environ.get("PIP_INDEX_URL")) else {}),
        stdin=requirements.encode(),
        network=True,
    )
