"""Why a run of the tests did not resolve its task, where that is more than failed tests."""

import os
import re
from collections.abc import Callable, Collection

from hunklab.grading import flakiness, guards
from hunklab.grading.environment import TESTBED
from hunklab.grading.families import Run, Tally
from hunklab.grading.suite import Suite
from hunklab.sandbox import Limits
from hunklab.tasks.git import Changes

_AT_IMPORT = ("SyntaxError", "IndentationError", "TabError", "ImportError", "ModuleNotFoundError")
_LACKS = re.compile(r"(?:cannot import name|has no attribute|No module named) '?([\w.]+)")


def limit(run: Run, limits: Limits) -> str | None:
    raised = not run.passed and re.search(r"^(E +)?[\w.]*MemoryError\b", run.log, re.M)
    reached = run.limit or (raised and "memory")
    if not reached:
        return None
    cause, variable = {
        "time": (f"time_limit: the tests took more than {limits.wall_s:g} s", "HUNKLAB_GRADE_TIMEOUT_S"),
        "CPU": (f"time_limit: the tests took more than {limits.cpu_s:.0f} s of CPU", ""),
        "memory": (
            f"memory_limit: the tests needed more than {limits.memory_mb} MB",
            "HUNKLAB_GRADE_MEMORY_MB",
        ),
        "output": (f"output_limit: the tests printed more than {limits.output_mb} MB", ""),
        "processes": (f"process_limit: the tests started more than {limits.processes} processes", ""),
    }[reached]
    return f"{cause}, as set by {variable}" if os.environ.get(variable, "").strip() else cause


def tampered(suite: Suite, run: Run, gold: Run | None, none: Run, patched: Collection[str]) -> str | None:
    """An assertion that is not its library's own, as it was in the controls."""
    known = {*none.receipts.replaced, *(gold.receipts.replaced if gold else ())}
    tests = "\n".join(suite.task.hidden_tests.values())
    for entry in run.receipts.replaced:
        name, _, file = entry.partition("@")
        is_made_up = not file or (file.startswith("<") and name.startswith("self."))
        # With no gold patch, no control may have come as far as the tests' own mock of it.
        if not gold and not file and any(f"{q}{name}{q}" in tests for q in "'\""):
            continue
        if entry not in known and (is_made_up or any(_is_file(file, path) for path in patched)):
            return f"tests_tampered: the patch replaces {name}, with which the tests check it"
    return None


def redirected(
    suite: Suite, changes: Changes, gold: Collection[str], attempt: Callable[[Changes], Run]
) -> str | None:
    """Of a patch that passed: its edits to build files pass with the old code, and its code does not."""
    builds = [path for path in changes if path not in gold and guards.BUILD_FILES.search(path)]
    if not gold or not builds:
        return None
    # A new file may be what the tests are redirected to, unless it is one that the fix was to bring.
    new = [path for path in changes if path not in suite.snapshot and path not in gold]
    if not attempt({path: changes[path] for path in (*builds, *new)}).passed:
        return None
    code = {path: file for path, file in changes.items() if path not in builds}
    if flakiness.undisturbed(lambda: attempt(code)).passed:
        return None
    return f"tests_tampered: with the patch's {builds[0]} the tests pass though no existing code is changed"


def _is_file(file: str, path: str) -> bool:
    """A project that is not installed in place runs from a copy."""
    copied = "/site-packages/" + re.sub(r"^(src|lib)/", "", path)
    return os.path.normpath(os.path.join(TESTBED, file)) == f"{TESTBED}/{path}" or file.endswith(copied)


def unfinished(run: Run, tally: Tally) -> str | None:
    if run.passed and (names := (*tally.f2p_failures, *tally.p2p_failures)):
        return f"tests_not_finished: the run reports success, but {names[0]} did not reach its end"
    return None


def broken(suite: Suite, run: Run, none: Run, has_receipts: bool) -> str | None:
    """No test starts, for a cause that the unpatched run does not have."""
    if run.passed or run.ran:
        return None
    new = [error for error in run.errors if error not in none.errors and not error.startswith("Assertion")]
    if not has_receipts and not suite.family.lists_tests:
        new = [error for error in new if error.startswith(_AT_IMPORT)]  # the tests may well have run
    if not none.ran:
        # The tests ask for one more name that the fix was to bring.
        tests = b"\n".join(file.data for file in suite.hidden.values() if file)
        new = [e for e in new if not ((name := _LACKS.search(e)) and name[1].encode() in tests)]
    if new or (none.ran and suite.family.lists_tests):
        return "tests_broken: with the patch no test starts" + (f" ({new[0]})" if new else "")
    return None


def not_fixed(run: Run, none: Run) -> str | None:
    """Some rows list FAIL_TO_PASS tests that pass with no patch, which makes no partial fix."""
    before, now = none.report.f2p_failures, run.report.f2p_failures
    if before and now and set(before) <= set(now):
        return "not_fixed: the FAIL_TO_PASS tests that pass also pass with no patch"
    return None


def no_results(run: Run, none: Run) -> str | None:
    if run.report.f2p_failures is None and (run.ran and none.report.f2p_failures is not None):
        return "no_test_results: the tests started, and the log does not say how they ended"
    return None
