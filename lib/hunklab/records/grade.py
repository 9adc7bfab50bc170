"""The verdict of a task's hidden tests on one patch."""

from dataclasses import dataclass

from hunklab.reasons import Outcome

LOG_CHARS = 200_000  # a longer log keeps its two ends


@dataclass(frozen=True)
class Grade:
    """What is not known is None: a count where the tests did not run to their end."""

    key: str  # of the task, its environment and the patch
    outcome: Outcome  # resolved, unresolved or not_graded
    cause: str | None = None  # "code: words", for why it is not graded or what ended the tests
    f2p_passed: int | None = None
    f2p_total: int | None = None
    p2p_failed: int | None = None
    p2p_total: int | None = None
    log: str = ""
    f2p_failures: tuple[str, ...] = ()
    p2p_failures: tuple[str, ...] = ()
    ignored_paths: tuple[str, ...] = ()  # changes to tests and their configuration, which were left out
    environment: str | None = None  # its key
    sandbox: str | None = (
        None  # where the tests ran: bubblewrap, or an engine with its image and that image's id
    )
    cpu_s: float | None = None
    short: bool = False  # a FAIL_TO_PASS test failed first, and so most PASS_TO_PASS tests were not run
    transient: bool = False  # not graded for a cause that may pass, so worth asking again
