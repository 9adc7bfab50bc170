"""A SWE-bench row: an environment built from the official specs, and the official rules."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import ClassVar, Self

from hunklab.grading import builds, harness, trees
from hunklab.grading.environment import Environment
from hunklab.grading.families.base import Report, Run, Tally
from hunklab.grading.instrumentation import Place, keep_only, sizes_of
from hunklab.grading.specs import spec_of
from hunklab.records.task import Task
from hunklab.tasks.git import Changes
from hunklab.tasks.snapshot import Snapshot

# The PASS_TO_PASS tests in a short run. A log can hide the result of the test that follows a failure.
WITNESSES = 2


@dataclass(frozen=True)
class SweBench:
    task: Task
    snapshot: Snapshot

    timeout_s: ClassVar[float] = 1800  # as officially
    least_cpu_s: ClassVar[float] = 300
    lists_tests: ClassVar[bool] = True
    keeps_bytecode: ClassVar[bool] = True

    def recipe(self) -> object:
        return [harness.RULES, builds.BUILD_FORMAT, asdict(spec_of(self.task, self.snapshot))]

    def environment(self) -> Environment:
        return builds.build(self.task, self.snapshot)

    def hidden(self) -> Changes:
        return trees.apply(self.snapshot, self.task.test_patch)

    def scopes(self) -> Sequence[Callable[[Place], bool]]:
        return _among(*self.task.fail_to_pass, *self.task.pass_to_pass), _among(*self.task.fail_to_pass)

    def shortened(self) -> tuple[Self, Changes] | None:
        """FAIL_TO_PASS, and the smallest tests beside them, which tell a missing fix from broken tests."""
        hidden, p2p = self.hidden(), self.task.pass_to_pass
        sizes, is_f2p, is_p2p = sizes_of(hidden), _among(*self.task.fail_to_pass), _among(*p2p)
        homes = {place.test.rpartition("::")[0] for place in sizes if is_f2p(place)}
        others = [place for place in sizes if is_p2p(place) and not is_f2p(place) and not place.may_fail]
        others.sort(key=lambda place: (place.test.rpartition("::")[0] not in homes, sizes[place]))
        names = {name for place in others[:WITNESSES] for name in (place.name, place.summary) if name}
        witnesses = tuple(test for test in p2p if test in names or _name(test) in names)
        if p2p and not witnesses:
            return None
        part = replace(self, task=replace(self.task, pass_to_pass=witnesses))
        tests = keep_only(hidden, _among(*self.task.fail_to_pass, *witnesses))
        return None if tests == hidden else (part, tests)

    def judge(self, output: str, exit_code: int) -> Report:
        task = self.task
        row = {
            "instance_id": task.instance_id,
            "repo": task.repo,
            "version": task.version,
            "FAIL_TO_PASS": task.fail_to_pass,
            "PASS_TO_PASS": task.pass_to_pass,
            "log_parser": task.log_parser,
            "eval_type": task.eval_type or "pass_and_fail",
        }
        report = harness.call("report", row=row, output=output, exit_code=exit_code)
        status = report.get("tests_status")
        f2p, p2p = (status and status[group]["failure"] for group in ("FAIL_TO_PASS", "PASS_TO_PASS"))
        statuses = report["statuses"]
        ran = any(statuses.get(test, "ERROR") != "ERROR" for test in (*task.fail_to_pass, *task.pass_to_pass))
        return Report(report["resolved"], f2p, p2p, {t: s for t, s in statuses.items() if s != "PASSED"}, ran)

    def tally(self, run: Run, gold: Run | None, none: Run, places: Mapping[int, Place]) -> Tally:
        f2p, p2p, report = self.task.fail_to_pass, self.task.pass_to_pass, run.report
        if report.f2p_failures is None or report.p2p_failures is None:
            return Tally(None if run.ran else 0, len(f2p), None, len(p2p))
        assert gold
        failed = {*report.f2p_failures, *report.p2p_failures}
        failed |= _dodged([test for test in (*f2p, *p2p) if test not in failed], run, gold, places)
        unfixed, broken = (tuple(test for test in tests if test in failed) for tests in (f2p, p2p))
        return Tally(len(f2p) - len(unfixed), len(f2p), len(broken), len(p2p), unfixed, broken)


def _among(*tests: str) -> Callable[[Place], bool]:
    names = {*tests, *map(_name, tests)}
    return lambda p: p.kind in ("test", "subtest") and (p.name in names or p.summary in tests)


def _name(test: str) -> str:
    """Ids are `name`, `name (class)`, `file::name[case]`, or else the first line of the docstring."""
    return test.partition("[")[0].rpartition("::")[2].partition(" ")[0]


def _dodged(accepted: list[str], run: Run, gold: Run, places: Mapping[int, Place]) -> set[str]:
    """Of the tests that the official rules accept, those that ended early, as with gold they do not."""
    statuses, now, then = run.report.statuses, run.receipts, gold.receipts
    dodged = {test for test in accepted if statuses.get(test) == "XFAIL" != gold.report.statuses.get(test)}
    # An id does not always say which class's function it means, so those of one name count together.
    numbers: dict[str, list[int]] = defaultdict(list)
    ids: dict[str, set[str]] = defaultdict(set)
    for number, place in places.items():
        numbers[place.name].append(number)
    for test in accepted:
        ids[test].add(test)
        ids[_name(test)].add(test)
    # A case that no list names may fail, and so may end early.
    openly_failed = {_name(test) for test, status in statuses.items() if status in ("FAILED", "ERROR")}
    for name, group in numbers.items():
        tests = ids[name].union(*(ids[places[n].summary] & {places[n].summary} for n in group))
        whole = [number for number in group if places[number].kind == "test"]
        finished, gold_finished = (sum(side.finished.get(n, 0) for n in whole) for side in (now, then))
        abandoned = any(now.abandoned(n) > then.abandoned(n) for n in group if not places[n].varies)
        if finished < min(gold_finished, sum(test not in statuses for test in tests)) or (
            abandoned and name not in openly_failed and now.own_skips <= then.own_skips
        ):
            dodged |= tests & statuses.keys() or (tests if run.passed else set())
    return dodged
