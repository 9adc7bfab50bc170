"""An environment in a container: an image, and what is done to it before anything else runs there."""

import os
import re
import shlex
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import msgspec

from hunklab import cache
from hunklab.grading import trees
from hunklab.grading.environment import TESTBED, BuildFailed, Environment, Files, Status
from hunklab.keys import content_key
from hunklab.sandbox import Container, Execution, Limits, Session
from hunklab.tasks.git import Changes, File
from hunklab.tasks.snapshot import Snapshot

TRANSFER = Limits(output_mb=512)
MOST_SKIPPED = 20  # folders that a listing passes over, such as node_modules
ACTIVATED = "/run/hunklab-activated"  # the variables of an agent's shell

# Submodules keep their own history, which is another project's.
_NO_HISTORY = "find .git -mindepth 1 -maxdepth 1 ! -name modules -exec rm -rf {} + 2>/dev/null || true"
_PYTHON = """
for python in python python3; do
    $python -c 'import sysconfig; print("site " + sysconfig.get_path("purelib"))' 2>/dev/null
done | sort -u | while read -r _ site; do
    test -d "$site" && echo "site $site" && ls "$site" | while read -r name; do echo "module $name"; done
done
"""


@dataclass(frozen=True)
class Contents:
    """What one look into an image found."""

    sites: list[str]
    modules: frozenset[str]
    set_up: dict[str, bytes]  # the commit's files that the image has changed


def contents_of(container: Container, activation: str = "", commit: str = "") -> Contents:
    """Given a `commit`, the image must hold a clone with it."""

    def look() -> dict[str, object]:
        with container.session() as session:
            found = session.run(f"{activation}\n{_PYTHON}").output
            sites, modules = (re.findall(rf"^{kind} (.*)", found, re.M) for kind in ("site", "module"))
            changed = _changed_files(session, commit) if commit else {}
        set_up = {path: file.data for path, file in changed.items() if file}
        contents = Contents(sites, frozenset(name.removesuffix(".py") for name in modules), set_up)
        return msgspec.to_builtins(contents)  # type: ignore[no-any-return]

    key = content_key("image", container.image.id, activation, commit)
    return msgspec.convert(cache.remembered("environments", key, look), Contents)


def _changed_files(session: Session, commit: str) -> Changes:
    files = _Inside(session)
    script = f"""set -eo pipefail; cd {TESTBED}; git config --global --add safe.directory {TESTBED}
git -c core.fileMode=false diff --name-only --no-renames --diff-filter=M -z {commit} -- >/tmp/changed"""
    if (done := session.run(script)).exit_code:
        raise BuildFailed(f"Finding commit {commit[:12]} in the image's {TESTBED}", done)
    return files.read(_words(session.run("base64 /tmp/changed")))


def _words(done: Execution) -> list[str]:
    return trees.decoded(done).decode("utf-8", "surrogateescape").split("\0")[:-1]


@dataclass(frozen=True, kw_only=True)
class InImage(Environment):
    sandbox: Container
    snapshot: Snapshot
    contents: Contents
    preparation: tuple[str, bytes]  # a script and its input, which leave /testbed with nothing of the future
    activation: str = ""  # for an agent's shell

    def run(
        self, script: str, limits: Limits, stdin: bytes, bytecode: Path | None, keep: Path | None
    ) -> Execution:
        with self._prepared(*self.preparation) as session:
            return session.run(script, variables=self.variables, limits=limits, stdin=stdin)

    @contextmanager
    def open(self) -> Iterator[Files]:
        script, stdin = self.preparation
        # Activating conda takes longer than most commands, so only its outcome is kept.
        script += f"\n{_NO_HISTORY}\nset +e\n{self.activation}\ncd {TESTBED}; export -p >{ACTIVATED}"
        with self._prepared(script, stdin) as session:
            files = _Inside(session)
            files.skipped = _of_no_account(self.snapshot, files.listing())
            yield files

    @contextmanager
    def _prepared(self, script: str, stdin: bytes) -> Iterator[Session]:
        with self.sandbox.session() as session:
            done = session.run(f"set -eo pipefail\n{script}", variables=self.variables, stdin=stdin)
            if done.exit_code:
                raise BuildFailed(f"Preparing {TESTBED} in {self.sandbox.image.name}", done)
            yield session

    def set_up(self, snapshot: Snapshot, paths: Collection[str]) -> Changes:
        changed = self.contents.set_up.items()
        return {
            p: File(snapshot.entries[p].mode, data) for p, data in changed if p in paths and p in snapshot
        }

    def has_module(self, name: str) -> bool:
        return name in self.contents.modules


class _Inside:
    """The files stay in the container, so the host's disk, which may ignore case, never sees them."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self.skipped: list[str] = []

    def run(self, script: str, limits: Limits, stdin: bytes) -> Execution:
        return self._session.run(f". {ACTIVATED}; {script}", limits=limits, stdin=stdin)

    def _ask(self, script: str, stdin: bytes = b"") -> Execution:
        return self._session.run(f"mkdir -p {TESTBED}; cd {TESTBED}; {script}", limits=TRANSFER, stdin=stdin)

    def listing(self) -> dict[str, Status]:
        skipped = "".join(f" -o -path {shlex.quote(f'./{folder}')}" for folder in self.skipped)
        shown = r"-printf '%s %m %y,%i,%C@,%T@ %P\0'"
        done = self._ask(
            rf"find . \( -name .git{skipped} \) -prune -o ! -type d {shown} 2>/dev/null | base64"
        )
        rows = filter(None, (re.fullmatch(r"(\d+) ([0-7]+) (\S+) (.+)", word, re.S) for word in _words(done)))
        return {
            row[4]: Status(int(row[1]), int(row[2], 8) | (row[3][0] == "l") << 15, row[3]) for row in rows
        }

    def read(self, paths: Sequence[str]) -> Changes:
        if not paths:
            return {}
        names = "".join(f"./{path}\0" for path in paths).encode("utf-8", "surrogateescape")
        found = trees.unpacked(self._ask(f"set -o pipefail; {trees.PACK}", names))
        return {path: found.get(path) for path in paths}


def _of_no_account(snapshot: Snapshot, paths: Collection[str]) -> list[str]:
    """The largest folders that git ignores and that hold no file of the commit."""
    tracked = {folder for path in snapshot.entries for folder in _folders(path)}
    sizes = Counter(next((one for one in _folders(path) if one not in tracked), "") for path in paths)
    largest = [one for one, _ in sizes.most_common(MOST_SKIPPED) if re.fullmatch(r"[\w./-]+", one)]
    return sorted(os.path.dirname(folder) for folder in trees.ignored(snapshot, largest))


def _folders(path: str) -> Iterator[str]:
    return (path[: slash.end()] for slash in re.finditer("/", path))
