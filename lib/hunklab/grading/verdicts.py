"""From a patch to its grade."""

import re
import shlex
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from hunklab import cache, sandbox
from hunklab.errors import HunklabError
from hunklab.grading import causes, flakiness, guards, order, predictions, trees
from hunklab.grading.bytecode import bytecode_layers
from hunklab.grading.controls import (
    SLOWDOWN,
    Controls,
    confirm,
    controlled,
    controls_key,
    controls_of,
    limits_for,
    short_form,
    working_suite,
)
from hunklab.grading.execution import execute
from hunklab.grading.families import Run, Tally
from hunklab.grading.rules import always_in_full
from hunklab.grading.suite import Suite
from hunklab.keys import content_key
from hunklab.reasons import Outcome
from hunklab.records.grade import Grade
from hunklab.records.task import Task
from hunklab.sandbox import Execution, Limits
from hunklab.tasks.git import Changes
from hunklab.tasks.snapshot import Snapshot


def grade(task: Task, snapshot: Snapshot, patch: str) -> Grade:
    """Controls first. A task that cannot be graded here gives `not_graded` and the cause."""
    suite, controls = controlled(task, snapshot)
    if controls.ok:
        try:
            key = content_key(controls_key(suite), controls.environment, always_in_full(), patch)
            known = cache.remembered("grades", key, lambda: asdict(measure(key, suite, patch, controls)))
        except (HunklabError, OSError) as error:
            controls = Controls(f"grader_failed: {str(error).partition(chr(10))[0]}", str(error), True)
        else:
            found = msgspec.convert(known, Grade)
            if found.outcome is Outcome.NOT_GRADED or found.environment is None:
                return found  # no run of the tests decided it
            failed = found.outcome is Outcome.UNRESOLVED
            if found.short or (controls := confirm(suite, controls, with_gold=failed, short=not failed)).ok:
                return found
    key = content_key(task.key, controls.cause, patch)
    return Grade(key, Outcome.NOT_GRADED, controls.cause, log=controls.log, transient=controls.transient)


def measure(key: str, suite: Suite, patch: str, controls: Controls) -> Grade:
    """Grade without the cache of grades, and without the repeats of the full controls."""
    try:
        changes, ignored = suite.screen(
            predictions.changes_of(suite.snapshot, patch, suite.environment.sandbox), controls.gold_paths
        )
    except trees.DoesNotApply as error:
        return Grade(key, Outcome.UNRESOLVED, "does_not_apply: git and patch refuse it", log=str(error))
    builds = guards.needs_install(changes) and suite.environment.install
    limits = limits_for(suite.family, None if builds else controls)
    bytecode = bytecode_layers(suite, limits_for(suite.family))

    def attempt(changes: Changes, scope: int = controls.scope) -> Run:
        return suite.run(changes, controls.gold_paths, limits, scope, bytecode=bytecode)

    note = f"[left out, as tests or their configuration: {', '.join(ignored)}]\n" if ignored else ""
    where: dict[str, Any] = {"environment": suite.environment.key, "sandbox": suite.environment.sandbox.name}
    known = Grade(key, Outcome.UNRESOLVED, ignored_paths=tuple(ignored), **where)
    if not builds and (early := _fails_early(suite, changes, controls, limits, bytecode)):
        cause, tally, run = early
        note += "[FAIL_TO_PASS was run first and failed, so most other tests were not run]\n"
        return replace(known, cause=cause, log=note + run.log, cpu_s=run.cpu_s, short=True, **vars(tally))
    runs = _runs(suite, partial(attempt, changes), controls)
    scope, run = controls.scope, runs[-1]
    if run.disturbed and not run.passed and controls.gold:
        if not (gold := attempt(trees.apply(suite.snapshot, suite.task.patch))).passed:
            raise HunklabError(f"the gold patch now fails too, so the machine is at fault\n{gold.log}")
    elif not controls.gold and not run.limit:
        # No gold patch has shown that the tests pass for sure, or pass at all with receipts in them.
        try:
            if not run.passed:
                scope, run = flakiness.find_scope(suite, partial(attempt, changes), runs[0], "this patch")
                if any(earlier.passed for earlier in runs):
                    raise flakiness.Flaky("this patch", run.log)
            elif flakiness.is_suspect(suite):
                wanted = flakiness.runs_for(suite, run)
                flakiness.repeat(partial(attempt, changes), run, wanted, {}, "this patch")
        except flakiness.Flaky as flaky:
            return Grade(key, Outcome.NOT_GRADED, flaky.cause, log=flaky.log)
    cause, tally = _judge(suite, run, scope, controls, limits, changes)
    unproven = run.passed and not cause and not suite.with_receipts(scope)[1]
    if unproven and (cause := causes.redirected(suite, changes, controls.gold_paths, attempt)):
        tally = Tally(f2p_total=tally.f2p_total, p2p_total=tally.p2p_total)
    if len(runs) > 1:
        endings = ", ".join("passed" if one.passed else "failed" for one in runs)
        note += f"[the last of {len(runs)} runs: {endings}]\n"
    outcome = Outcome.RESOLVED if run.passed and not cause else Outcome.UNRESOLVED
    return replace(known, outcome=outcome, cause=cause, log=note + run.log, cpu_s=run.cpu_s, **vars(tally))


def _fails_early(
    suite: Suite, changes: Changes, controls: Controls, limits: Limits, bytecode: Path | None
) -> tuple[str | None, Tally, Run] | None:
    """A plain failure of FAIL_TO_PASS tests in the short run. Whatever else happens, the full run decides."""
    if not (form := short_form(suite, controls)) or order.touches_state(suite.snapshot, changes):
        return None
    short, checks = form
    run = short.run(changes, checks.gold_paths, limits, checks.scope, bytecode=bytecode)
    assert checks.none
    if not run.report.f2p_failures or run.disturbed or _is_doubtful(short, run, checks):
        return None
    cause, tally = _judge(short, run, checks.scope, checks, limits, changes)
    if cause and not cause.startswith("not_fixed:"):
        return None
    if 0 != tally.p2p_total == tally.p2p_failed or order.misses_something(run, checks.none):
        return None
    if not confirm(short, checks, with_gold=True).ok:
        return None
    return (
        cause,
        replace(tally, p2p_failed=None, p2p_total=len(suite.task.pass_to_pass), p2p_failures=()),
        run,
    )


def _runs(suite: Suite, attempt: Callable[[], Run], controls: Controls) -> list[Run]:
    """The last decides. A doubtful failure is overturned only by so many passes that luck is ruled out."""
    runs = [first := attempt()]
    if first.passed or not (first.disturbed or _is_doubtful(suite, first, controls)):
        return runs
    for _ in range(2 if first.disturbed else flakiness.runs_for(suite, first)):
        runs.append(attempt())
        if not runs[-1].passed:
            break
    return runs


def _is_doubtful(suite: Suite, run: Run, controls: Controls) -> bool:
    """Whether load or a test too rarely flaky for the controls could explain a failure."""
    if run.limit or not controls.gold or not controls.none:
        return False
    tally = suite.family.tally(run, controls.gold, controls.none, suite.with_receipts(controls.scope)[1])
    fixed = tally.f2p_total and tally.f2p_passed == tally.f2p_total
    return bool(fixed or re.search(r"Timeout(Error|Expired| >)", run.log))


def _judge(
    suite: Suite, run: Run, scope: int, controls: Controls, limits: Limits, changes: Changes
) -> tuple[str | None, Tally]:
    gold, none, places = controls.gold, controls.none, suite.with_receipts(scope)[1]
    assert none
    tally = suite.family.tally(run, gold, none, places)
    if cause := causes.limit(run, limits) or causes.tampered(suite, run, gold, none, changes):
        return cause, Tally(f2p_total=tally.f2p_total, p2p_total=tally.p2p_total)
    if cause := causes.broken(suite, run, none, any(place.kind == "test" for place in places.values())):
        return cause, Tally(0, tally.f2p_total, tally.p2p_total, tally.p2p_total)
    cause = causes.unfinished(run, tally) or causes.no_results(run, none)
    return cause or (causes.not_fixed(run, none) if tally.f2p_passed else None), tally


def visible_check(task: Task, snapshot: Snapshot, patch: str) -> bool | None:
    """Whether the task's check_command passes, with no hidden test; None where there is none to run."""
    if not task.check_command or sandbox.unavailable():
        return None
    try:
        suite = working_suite(task, snapshot)
        controls, limits = controls_key(suite), limits_for(suite.family, controls_of(suite))

        def attempt(patch: str, limits: Limits) -> Execution:
            lines = [f"bash -o pipefail -c {shlex.quote(task.check_command)}"]
            _, done, disturbed = execute(
                suite.environment, snapshot, trees.apply(snapshot, patch), {}, lines, limits
            )
            if done.exit_code and disturbed:
                _, done, _ = execute(
                    suite.environment, snapshot, trees.apply(snapshot, patch), {}, lines, limits
                )
            return done

        def unpatched() -> dict[str, Any]:
            return {"cpu_s": attempt("", limits_for(suite.family, Controls())).cpu_s}

        def check() -> dict[str, Any]:
            done = attempt(patch, limits)
            # The limit comes from the hidden tests, and the check may be a much longer job.
            if done.limit == "CPU":
                known = cache.remembered("grades", content_key("unpatched check", controls), unpatched)
                cpu_s = SLOWDOWN * known["cpu_s"]
                done = attempt(patch, replace(limits, cpu_s=cpu_s)) if cpu_s > limits.cpu_s else done
            return {"passed": not done.exit_code and not done.limit}

        return bool(cache.remembered("grades", content_key("check", controls, patch), check)["passed"])
    except trees.DoesNotApply:
        return False
    except (HunklabError, OSError):
        return None
