"""A task of a folder: hunklab's own Python, and a command whose exit code is the verdict."""

import os
import re
import shlex
import site
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from hunklab import cache, sandbox
from hunklab.edits import changed_lines
from hunklab.grading import trees
from hunklab.grading.environment import PREFIX, TESTBED, VARIABLES, BuildFailed, Environment
from hunklab.grading.families.base import Report, Run, Tally
from hunklab.grading.instrumentation import Place
from hunklab.grading.layers import Layered, uv_install
from hunklab.keys import content_key
from hunklab.records.task import Task
from hunklab.sandbox import Bind, Empty, Mount
from hunklab.tasks.git import EXECUTABLE, Changes, File
from hunklab.tasks.snapshot import Snapshot

COMMAND = "the test command"  # counts as a test where no function accounts for its result
_FAILED = re.compile(r"\b(\d{1,9}) (?:failed|errors?)\b|(?<!expected )\b(?:failures|errors)=(\d{1,9})")
_EXCUSED = re.compile(r"\b(\d{1,9}) (?:skipped|xfailed)\b|\b(?:skipped|expected failures)=(\d{1,9})")
_STOPS = re.compile(r"(?<!\S)(-[a-z]*x[a-z]*|--exitfirst|--maxfail\S*|--failfast|-f)(?!\S)")


@dataclass(frozen=True)
class Folder:
    task: Task
    snapshot: Snapshot

    timeout_s: ClassVar[float] = 600
    least_cpu_s: ClassVar[float] = 10
    lists_tests: ClassVar[bool] = False
    keeps_bytecode: ClassVar[bool] = False

    def recipe(self) -> object:
        return [sys.base_prefix, sys.version]

    def environment(self) -> Environment:
        """A virtual environment of the Python that hunklab runs on, which needs no download."""
        task, snapshot = self.task, self.snapshot
        base = Path(sys.base_prefix).resolve()
        python = Path(sys._base_executable).resolve()  # type: ignore[attr-defined]
        # Only the program and its libraries: a prefix may lie among keys, and its packages may hold tasks.
        mounts: list[Mount] = []
        if str(base) not in ("/usr", "/usr/local"):
            for path in filter(Path.exists, (python, base / "lib", base / "lib64", base / "include")):
                mounts += [Bind(path, path)]
        for packages in {os.path.realpath(path) for path in site.getsitepackages([str(base)])}:
            if os.path.isdir(packages) and packages.startswith(f"{base}/"):
                mounts += [Empty(packages)]
        requirements = self._requirements()

        def create(folder: Path) -> None:
            writable = [*mounts, Bind(folder, PREFIX, writable=True)]
            done = sandbox.local().run(f"{shlex.quote(str(python))} -m venv --without-pip {PREFIX}", writable)
            if not done.exit_code and requirements:
                with cache.slot("build"):
                    done = uv_install(["--compile-bytecode"], writable, "\n".join(requirements))
            if done.exit_code:
                raise BuildFailed(f"Setting up Python with {', '.join(requirements) or 'no packages'}", done)

        key = content_key("folder", str(python), sys.version, sorted(requirements))
        return Layered(
            sandbox=sandbox.local(),
            key=key,
            prefix=(cache.built("environments", key, create),),
            tree=cache.built("trees", snapshot.commit, lambda folder: trees.checkout(snapshot, folder)),
            test_command=task.test_command,
            mounts=tuple(mounts),
            variables=VARIABLES | self._variables(),
        )

    def _requirements(self) -> list[str]:
        commands = f"{self.task.test_command} {self.task.check_command}"
        uses_pytest = re.search(r"(?<![\w.-])(pytest|py\.test)(?![\w.-])", commands)
        return [*self.task.requirements, *(["pytest"] if uses_pytest else [])]

    def _variables(self) -> dict[str, str]:
        """Nothing installs the project, so its root is importable, as under `python -m`."""
        roots = TESTBED if "src/__init__.py" in self.snapshot else f"{TESTBED}:{TESTBED}/src"
        return {"PYTHONDONTWRITEBYTECODE": "1", "PYTHONPATH": roots}

    def hidden(self) -> Changes:
        return {
            path: File(EXECUTABLE, text.encode("utf-8", "surrogateescape"))
            for path, text in self.task.hidden_tests.items()
        }

    def scopes(self) -> Sequence[Callable[[Place], bool]]:
        """With no gold patch to say which tests must finish, nothing on the way to them may be cut short."""
        if self.task.patch and self._tests_have(r"^[ \t]*(async +)?def +test"):
            return [lambda place: place.kind in ("test", "subtest")]
        return [lambda place: True]

    def _tests_have(self, pattern: str) -> bool:
        return any(re.search(pattern, text, re.M) for text in self.task.hidden_tests.values())

    def shortened(self) -> None:
        return None

    def judge(self, output: str, exit_code: int) -> Report:
        summary = output.strip().rpartition("\n")[2]
        failed, excused = (
            sum(int(a or b) for a, b in words.findall(summary)) for words in (_FAILED, _EXCUSED)
        )
        return Report(not exit_code, failed=failed, excused=excused)

    def tally(self, run: Run, gold: Run | None, none: Run, places: Mapping[int, Place]) -> Tally:
        """A folder lists no tests. The controls' receipts say which functions fail before the fix."""

        def named(numbers: Iterable[int]) -> set[str]:
            return {places[n].test for n in numbers if n in places and places[n].kind == "test"}

        if gold:
            failed, before = (_failed(one, gold, none, places) for one in (run, none))
            tests = named(gold.receipts.finished)
        else:
            failed = self._failed_without_gold(run, none, places)
            tests = named([*run.receipts.entered, *none.receipts.entered]) or named(places)
            before = tests - named(none.receipts.finished) | none.receipts.abandoned_tests(places)
            tests -= run.receipts.abandoned_tests(places) - failed  # rightly skipped
        f2p, p2p = tests & before or {COMMAND}, tests - before
        if run.passed:
            if gold and not places and self._lacks_summary(run, gold, none):
                failed = {COMMAND}
            if failed - tests:  # a module or a fixture was cut short
                f2p = f2p - {COMMAND} | failed - tests
        elif not run.ran and none.ran:
            return Tally(f2p_total=len(f2p), p2p_total=len(p2p))
        else:
            if _STOPS.search(self.task.test_command):
                failed -= p2p - named(run.receipts.entered)
            if COMMAND in f2p or not run.ran:
                failed |= f2p
            elif not failed & tests:
                p2p, failed = p2p | {COMMAND}, {COMMAND}
        unfixed, broken = tuple(sorted(failed & f2p)), tuple(sorted(failed & p2p))
        return Tally(len(f2p) - len(unfixed), len(f2p), len(broken), len(p2p), unfixed, broken)

    def _lacks_summary(self, run: Run, gold: Run, none: Run) -> bool:
        """Without receipts, the sign of an early exit: no word with which both controls end."""
        words = _words(gold.log.strip().rpartition("\n")[2]) & _words(none.log)
        # What the code prints, or a compiler about it, may rightly go.
        for path in changed_lines(self.task.patch):
            words -= _words(f"{path} {self.snapshot.read(path) if path in self.snapshot else ''}")
        return bool(words) and "warning" not in words and not words & _words(run.log)

    def _failed_without_gold(self, run: Run, none: Run, places: Mapping[int, Place]) -> set[str]:
        now, then = run.receipts, none.receipts
        lost = (then.entered.keys() - now.entered.keys()) | (then.finished.keys() - now.finished.keys())
        failed = {places[n].test for n in lost & places.keys() if places[n].kind in ("test", "module")}
        if not run.passed:
            return failed | now.abandoned_tests(places)
        tests = {n for n, place in places.items() if place.kind == "test"} or set(places)
        if not tests & now.finished.keys():
            return failed | {places[n].test for n in tests}
        # The tests may skip themselves, and those that the unpatched run excused may end early again.
        excused = min(_halfway(none, places) - none.report.failed, none.report.excused)
        allowed = max(0, excused - then.own_skips) + now.own_skips
        if not none.ran and self._tests_have(r"mark\.xfail|expectedFailure"):
            allowed += run.report.excused
        return failed | now.abandoned_tests(places) if _halfway(run, places) > allowed else failed


def _words(text: str) -> set[str]:
    """Long enough to be no unit of time, and alike in the singular and the plural."""
    plain = re.sub(r"\x1b\[[\d;]*m", "", text.lower())
    return {word.removesuffix("s") for word in re.findall(r"\b[a-z]{4,}\b", plain)}


def _halfway(run: Run, places: Mapping[int, Place]) -> int:
    """How many tests ended early. One that ends in a subtest leaves two places."""
    counts: dict[str, int] = {}
    for number, place in places.items():
        counts[place.test] = max(
            counts.get(place.test, 0), 0 if place.varies else run.receipts.abandoned(number)
        )
    return sum(counts.values())


def _failed(run: Run, gold: Run, none: Run, places: Mapping[int, Place]) -> set[str]:
    """The tests that finished less often than with the gold patch, or were abandoned more often."""
    failed = set()
    for number, place in places.items():
        needed = gold.receipts.finished.get(number, 0)
        # How many cases or subtests there are may follow from the code, and so differ between right fixes.
        needed = min(needed, none.receipts.entered.get(number) or needed)
        needed = needed if place.kind == "test" and not place.varies else min(needed, 1)
        abandoned = not place.varies and run.receipts.abandoned(number) > gold.receipts.abandoned(number)
        if not place.may_fail and (abandoned or run.receipts.finished.get(number, 0) < needed):
            failed.add(place.test)
    return failed
