"""A commit that fixed a bug, taken apart into its base, its tests and its fix."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from hunklab.edits import is_test
from hunklab.errors import HunklabError
from hunklab.tasks.git import SUBMODULE, SYMLINK, Changes
from hunklab.tasks.snapshot import Snapshot, diff, file_of

MOST_FILES = 2_000
_TEST_MODULE = re.compile(r"(^|/)(test_[^/]*|[^/]*_tests?|tests|unittest_[^/]*)\.py$")
_PROSE = re.compile(
    r"^(docs?|\.github)/|\.(md|rst|adoc)$"
    r"|(^|/)(change(s|log)|news|history|release[-_]?notes|readme|authors|contributors|thanks)(\.txt)?$",
    re.I,
)


@dataclass(frozen=True)
class Commit:
    base: Snapshot
    fixed: Snapshot
    message: str  # of all the commits that it stands for
    date: datetime
    begun: datetime  # the first of them was written, and another branch may have released it since
    tests: Changes
    fix: Changes

    @property
    def prose(self) -> list[str]:
        """In a gold patch, a changelog would count as lines that each prompt had to show."""
        found = list(filter(_PROSE.search, self.fix))
        return found if len(found) < len(self.fix) else []

    def patch(self, without: Sequence[str] = ()) -> bytes:
        changes = {path: file for path, file in self.fix.items() if path not in without}
        return diff(self.base, changes).encode("utf-8", "surrogateescape")

    @property
    def hidden_tests(self) -> dict[str, bytes]:
        return {path: file.data for path, file in self.tests.items() if file and file.mode != SYMLINK}

    @property
    def preparation(self) -> list[str]:
        """Commands for what a folder of hidden tests cannot say: a test that is gone, or is a link."""
        gone = [path for path, file in self.tests.items() if not file]
        commands = [["rm", "-rf", "--", *gone]] if gone else []
        for path, file in self.tests.items():
            if file and file.mode == SYMLINK:
                commands += [["mkdir", "-p", "--", str(PurePosixPath(path).parent)]]
                commands += [["ln", "-sfn", "--", file.data.decode("utf-8", "surrogateescape"), path]]
        return [shlex.join(command) for command in commands]

    def pytest_targets(self) -> list[str]:
        """The test modules that it changes. If it changes only their data, the nearest that may read it."""
        if changed := list(filter(_TEST_MODULE.search, self.hidden_tests)):
            return changed
        modules = [PurePosixPath(path) for path in self.fixed.entries if _TEST_MODULE.search(path)]
        found: set[str] = set()
        for path in self.hidden_tests:
            beside = ([str(m) for m in modules if m.parent == up] for up in PurePosixPath(path).parents)
            found.update(next(filter(None, beside), ()))
        return sorted(found)


def read_commit(repo: Path, commit: str, base: str | None = None, tests: Sequence[str] = ()) -> Commit:
    """The base is the first parent, so a merge stands for its whole branch. `tests` are paths or patterns."""
    fixed = Snapshot(repo, commit)
    short = fixed.commit[:12]
    if len(fixed.commit) != 40:
        raise HunklabError(f"{repo} names its commits by SHA-256, and a task needs SHA-1.")
    parents = fixed.git.text("rev-list", "-n1", "--parents", fixed.commit, "--").split()[1:]
    if not base and not parents:
        raise HunklabError(
            f"{short} has no parent in {repo}, so there is no code with the bug. "
            "If the clone is shallow, run `git fetch --unshallow` in it."
        )
    before = Snapshot(repo, base or parents[0])
    if base and fixed.git("rev-list", "-n1", before.commit, f"^{fixed.commit}", "--"):
        raise HunklabError(f"The base {base} is not an ancestor of {short}.")

    old, new = before.entries, fixed.entries
    paths = sorted(path for path in old.keys() | new.keys() if old.get(path) != new.get(path))
    if not paths:
        raise HunklabError(f"{short} changes nothing from {before.commit[:12]}.")
    if len(paths) > MOST_FILES:
        raise HunklabError(f"{short} changes {len(paths):,} files; the limit is {MOST_FILES:,}.")
    for path in paths:
        if any(path in entries and entries[path].mode == SUBMODULE for entries in (old, new)):
            raise HunklabError(f"{short} changes the submodule {path}, whose files a task cannot hold.")
        if {"..", ".git"} & set(path.lower().split("/")):
            raise HunklabError(f"{short} has the path {path!r}, which git would not check out.")

    chosen = _matching(paths, tests) if tests else [p for p in paths if _is_test(p, fixed)]
    of_tests: Changes = {path: file_of(fixed, path) for path in chosen}
    of_fix: Changes = {path: file_of(fixed, path) for path in paths if path not in of_tests}
    listed = ", ".join(paths[:5]) + (", ..." if len(paths) > 5 else "")
    if not of_fix:
        raise HunklabError(
            f"{short} changes only tests ({listed}), so it holds no fix. If the fix came earlier, give the "
            "commit before it as --base. If some of these files are code, name the tests with --tests."
        )
    found = Commit(before, fixed, *_log(before, fixed), of_tests, of_fix)
    if not found.hidden_tests:
        raise HunklabError(
            f"{short} adds or changes no test ({listed}), so nothing would tell a fix from none. If its "
            "tests came later, give that commit, with the one before the fix as --base. If some of these "
            "files are tests, name them with --tests."
        )
    return found


def _log(base: Snapshot, fixed: Snapshot) -> tuple[str, datetime, datetime]:
    """The messages since the base, oldest first, the last commit's time, and the earliest time."""
    options = ("--topo-order", "--reverse", "--encoding=UTF-8", "--format=%x00%at %ct%x00%B%x00")
    said = fixed.git("rev-list", *options, fixed.commit, f"^{base.commit}", "--")
    parts = said.decode(errors="replace").split("\0")
    times = [datetime.fromtimestamp(int(seconds), UTC) for seconds in " ".join(parts[1::3]).split()]
    return "\n\n".join(map(str.strip, parts[2::3])).strip(), times[-1], min(times)


def _is_test(path: str, fixed: Snapshot) -> bool:
    """A test/ folder that is a package counts as code, unless it stands at the root or holds tests."""
    if is_test(path, fixed) or path.startswith("test/") or PurePosixPath(path).name == "conftest.py":
        return True
    return is_test(path, ()) and bool(_TEST_MODULE.search(path))


def _matching(paths: list[str], patterns: Sequence[str]) -> list[str]:
    found: set[str] = set()
    for pattern in patterns:
        plain = str(PurePosixPath(pattern))
        matches = [p for p in paths if p == plain or p.startswith(f"{plain}/") or fnmatchcase(p, plain)]
        if not matches:
            raise HunklabError(f"--tests {pattern} matches none of the files that the commit changes.")
        found.update(matches)
    return sorted(found)
