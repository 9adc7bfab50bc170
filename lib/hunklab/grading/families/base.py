"""What grading asks of a family of tasks."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Protocol

from hunklab.grading.environment import Environment
from hunklab.grading.instrumentation import Place, Receipts
from hunklab.tasks.git import Changes


@dataclass(frozen=True)
class Report:
    """What the test runner says of a run."""

    passed: bool
    f2p_failures: list[str] | None = None  # None where the log names no tests
    p2p_failures: list[str] | None = None
    statuses: dict[str, str] = field(default_factory=dict)  # of the tests that did not plainly pass
    ran: bool = False  # it shows that a test ran
    failed: int = 0  # by its summary
    excused: int = 0  # skipped, or failed as expected


@dataclass(frozen=True)
class Run:
    report: Report
    receipts: Receipts
    log: str
    exit_code: int
    limit: str | None
    cpu_s: float
    disturbed: bool  # the machine may be why it failed
    ran: bool  # a test started
    errors: list[str]  # the exceptions in the log

    @property
    def passed(self) -> bool:
        return self.report.passed


@dataclass(frozen=True)
class Tally:
    """Which tests really passed. What is not known is None."""

    f2p_passed: int | None = None
    f2p_total: int | None = None
    p2p_failed: int | None = None
    p2p_total: int | None = None
    f2p_failures: tuple[str, ...] = ()
    p2p_failures: tuple[str, ...] = ()


class Family(Protocol):
    """One task, as its family sets it up and judges it."""

    timeout_s: ClassVar[float]
    least_cpu_s: ClassVar[float]  # a patch may always take this much
    lists_tests: ClassVar[bool]  # it names the tests that must pass, and needs a gold patch
    keeps_bytecode: ClassVar[bool]  # what the unpatched tests compiled is worth a layer

    def recipe(self) -> object:
        """All that decides the environment and the judging, as JSON. Builds nothing."""

    def environment(self) -> Environment:
        """Builds what the cache lacks."""

    def hidden(self) -> Changes:
        """The tests, which are laid over a patch."""

    def scopes(self) -> Sequence[Callable[[Place], bool]]:
        """Which places get receipts. The next choice is for tests that fail with those of the last."""

    def shortened(self) -> "tuple[Family, Changes] | None":
        """What judges a short run, and its hidden tests. With None, every patch gets the full run."""

    def judge(self, output: str, exit_code: int) -> Report: ...

    def tally(self, run: Run, gold: Run | None, none: Run, places: Mapping[int, Place]) -> Tally:
        """By the report, the receipts and the controls. A test that the patch dodged has failed."""
