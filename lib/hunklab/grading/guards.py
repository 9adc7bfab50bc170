"""Which of a patch's changes are left out of a grade, because they change the tests and not the code."""

import re
import sys
from collections.abc import Collection
from pathlib import PurePosixPath

from hunklab.grading.environment import Environment
from hunklab.tasks.git import Changes
from hunklab.tasks.snapshot import Snapshot, file_of

# They describe the package and may configure the tests, so they count only for installing it again.
PACKAGING = {"setup.cfg", "pyproject.toml"}
_TEST_FOLDERS = ("tests", "test", "testing")  # the last two may be code that has a tests/ of its own
_RUNNER = re.compile(r"(?:^|[\n;&|(])\s*(?:\w+=\S+\s+)*(?:(?:python[\d.]*|bash|sh)\s+)?(?:\./)?([\w./-]+)")
_CONFIGURATION = re.compile(
    r"(^|/)(conftest\.py|\.?pytest\.(ini|toml)|tox\.(ini|toml)|noxfile\.py|\.coveragerc"
    r"|(site|user)customize(\.py|/.*)|__pycache__/.*|[^/]+\.(dist|egg)-info/.*|[^/]+\.(pth|pyc))$"
)
# Other languages' runners load these by their names alone.
_OF_OTHER_RUNNERS = re.compile(
    r"(^|/)(__(tests|mocks|snapshots)__/.*|[^/]*_test\.go|[^/]+\.(test|spec)\.[cm]?[jt]sx?|[^/]+_spec\.rb"
    r"|(spec|test)_helper\.rb|\.rspec|\.mocharc\.\w+|(jest|vitest|karma)\.(conf|config|setup|workspace)\.\w+"
    r"|phpunit\.xml(\.dist)?|\.cargo/config(\.toml)?|(node_modules|testdata)/.*|[^/]+\.snap)$"
)
_NAMED_AS_TESTS = re.compile(r"(^|/)(test_[^/]*|[^/]*_test)\.py$")
_HAS_TESTS = re.compile(rb"^[ \t]*(async +)?def +test|^assert |TestCase|doctest|\bpytest\b", re.M)
COMPILED = re.compile(r"\.(c|cc|cpp|cxx|h|hh|hpp|pyx|pxd|pxi|tp|templ|in|f|f90|m|rs)$")
_BUILT_FROM = re.compile(
    rf"{COMPILED.pattern}|(^|/)(setup\w*\.(py|cfg)|pyproject\.toml|meson\.build|CMakeLists\.txt)$"
)
# These say both how the code is built, which a fix may change, and what the test command does.
BUILD_FILES = re.compile(
    r"(^|/)(package\.json|composer\.json|Cargo\.toml|pom\.xml|build\.xml|CMakeLists\.txt|meson\.build"
    r"|(GNUm|[MmR])akefile(\.\w+)?|[^/]+\.(mk|cmake|gradle|gradle\.kts|csproj|sbt|config\.[cm]?[jt]s)"
    r"|\.(npmrc|yarnrc|babelrc)[^/]*|\.mvn/.*)$"
)


def needs_install(changes: Changes) -> bool:
    return any(_BUILT_FROM.search(path) for path in changes)


def ignored(
    changes: Changes, hidden: Changes, gold: Collection[str], snapshot: Snapshot, environment: Environment
) -> list[str]:
    """What the gold patch changes is code, wherever it lies."""
    folders = tuple(filter(None, map(_test_folder, hidden)))
    above_hidden = {str(parent) for path in hidden for parent in PurePosixPath(path).parents}
    # A Python program of another name is the code under test, as in `python convert.py | diff - expected`.
    runners = {
        path
        for path in _RUNNER.findall(environment.test_command)
        if not path.endswith(".py") or re.search("test|check|verify|run|manage", path)
    }
    runners |= {"Makefile"} if "make" in runners else set()
    return [
        path
        for path in changes
        if path in hidden
        or path in above_hidden
        or path not in gold
        and (
            path.startswith(folders)
            or path in runners
            or _CONFIGURATION.search(path)
            or _OF_OTHER_RUNNERS.search(path)
            or _is_test_module(path, changes, snapshot)
            or (path not in snapshot and _shadows(path, gold, snapshot, environment))
        )
    ]


def _is_test_module(path: str, changes: Changes, snapshot: Snapshot) -> bool:
    """Its name alone does not say so: ab_test.py may be code."""
    if not _NAMED_AS_TESTS.search(path):
        return False
    file = file_of(snapshot, path) or changes[path]
    return bool(file and _HAS_TESTS.search(file.data))


def _test_folder(path: str) -> str | None:
    parts = path.split("/")[:-1]
    name = next((name for name in _TEST_FOLDERS if name in parts), None)
    return "/".join(parts[: parts.index(name) + 1]) + "/" if name else None


def _shadows(path: str, gold: Collection[str], snapshot: Snapshot, environment: Environment) -> bool:
    """Whether a new file would be imported in place of a module of Python or of an installed package."""
    root, top = re.findall(r"^(src/|lib/|)([^/]*)", path)[0]
    name = top.partition(".")[0]
    if not name.isidentifier() or not path.endswith((".py", ".so")):
        return False
    if any(known.startswith(f"{root}{name}/") for known in (*snapshot.entries, *gold)):
        return False
    return name in sys.stdlib_module_names or environment.has_module(name)
