"""An environment under bubblewrap: a Python prefix and the repository's files, as read-only layers."""

import os
import shlex
import shutil
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from hunklab import cache, sandbox
from hunklab.grading import faults, trees
from hunklab.grading.environment import PREFIX, TESTBED, VARIABLES, Environment, Files, Status
from hunklab.paths import cache_dir
from hunklab.sandbox import HOME, Bind, Execution, Layers, Limits, Mount
from hunklab.tasks.git import Changes
from hunklab.tasks.snapshot import Snapshot, file_of


@dataclass(frozen=True, kw_only=True)
class Layered(Environment):
    prefix: tuple[Path, ...]  # layers, lowest first
    tree: Path
    mounts: tuple[Mount, ...] = ()

    def run(
        self, script: str, limits: Limits, stdin: bytes, bytecode: Path | None, keep: Path | None
    ) -> Execution:
        mounts = list(self.mounts)
        for name, at, layers in (("prefix", PREFIX, self.prefix), ("tree", TESTBED, [self.tree])):
            mounts += [Layers([*layers, *([bytecode / name] if bytecode else [])], at, keep and keep / name)]
        if keep:
            (keep / "home").mkdir()
            mounts += [Bind(keep / "home", HOME, writable=True)]
        elif bytecode and any(bytecode.glob("home/*")):
            mounts += [Layers([bytecode / "home"], HOME)]
        kills = faults.memory_kills()
        done = sandbox.local().run(script, mounts, self.variables, limits=limits, stdin=stdin)
        return replace(done, starved=faults.memory_kills() > kills)

    @contextmanager
    def open(self) -> Iterator[Files]:
        with cache.scratch() as folder:
            (folder / "tmp").mkdir()
            shutil.copytree(self.tree, folder / "tree", symlinks=True)
            yield _OnDisk(self, folder / "tree", folder / "tmp")

    def set_up(self, snapshot: Snapshot, paths: Collection[str]) -> Changes:
        found: Changes = {}
        for path in paths:
            with suppress(OSError):
                if (
                    path in snapshot
                    and (status := (self.tree / path).lstat()).st_mtime != trees.CHECKOUT_TIME
                ):
                    inside = (self.tree / path).resolve().is_relative_to(self.tree.resolve())
                    file = trees.read_file(self.tree / path, status) if inside else None
                    if file and file != file_of(snapshot, path):
                        found[path] = file
        return found

    def has_module(self, name: str) -> bool:
        return any(
            any(layer.glob(f"lib/python*/site-packages/{module}"))
            for layer in self.prefix
            for module in (name, f"{name}.py")
        )

    def lacks(self, path: str) -> bool:
        return not os.path.lexists(self.tree / path)


@dataclass(frozen=True)
class _OnDisk:
    """The host reads the files only while no command runs, follows no link, and never runs git among them."""

    environment: Layered
    tree: Path
    tmp: Path

    def run(self, script: str, limits: Limits, stdin: bytes) -> Execution:
        mounts = [Bind(self.tmp, "/tmp", writable=True), *self.environment.mounts]
        mounts += [Layers(self.environment.prefix, PREFIX), Bind(self.tree, TESTBED, writable=True)]
        return sandbox.local().run(script, mounts, self.environment.variables, limits=limits, stdin=stdin)

    def listing(self) -> dict[str, Status]:
        return {
            path: Status(one.st_size, one.st_mode, (one.st_ino, one.st_ctime_ns, one.st_mtime_ns))
            for path, one in cache.walk(self.tree, unlock=True, skip=[".git"])
        }

    def read(self, paths: Sequence[str]) -> Changes:
        return {path: trees.read_file(self.tree / path, (self.tree / path).lstat()) for path in paths}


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
