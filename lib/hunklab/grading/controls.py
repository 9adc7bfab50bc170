"""A task counts only where, on this machine, its gold patch always resolves it and no patch never does."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import msgspec

from hunklab import cache
from hunklab.errors import HunklabError
from hunklab.grading import flakiness, trees
from hunklab.grading.bytecode import bytecode_layers, run_unpatched
from hunklab.grading.families import Family, NoSandbox, Run, engines_for
from hunklab.grading.rules import RULES_FORMAT, always_in_full
from hunklab.grading.suite import Suite
from hunklab.keys import content_key
from hunklab.records.task import Task
from hunklab.sandbox import Limits, chosen_limits
from hunklab.tasks.git import Changes
from hunklab.tasks.snapshot import Snapshot

# A patch may take this many times the controls' CPU time. Unlike wall time, load does not change that.
SLOWDOWN = 10
LEAST_CPU_S = 300
# A right patch pays for both runs, so a short run is made only where it spares this much of a long one.
LONG_CPU_S, SHORT_SHARE = 0.5, 0.7
_OF_THE_ENVIRONMENT = ("no_environment", "gold_fails", "passes_unpatched")  # another sandbox may do better
_NO_TEST = ("no tests ran", "NO TESTS RAN", "Start directory is not importable")


@dataclass(frozen=True)
class Controls:
    cause: str | None = None  # why the task cannot be graded here
    log: str = ""  # of the step that failed
    transient: bool = False  # it may pass later, so it is soon tried again
    environment: str = ""  # its key
    scope: int = 0  # of the receipts
    gold_paths: list[str] = field(default_factory=list)
    gold: Run | None = None
    none: Run | None = None

    @property
    def ok(self) -> bool:
        return self.cause is None


def run_controls(task: Task, snapshot: Snapshot) -> Controls:
    """Build the task's environment and run both controls with all their repeats, unless that is cached."""
    return controlled(task, snapshot, repeated=True)[1]


def controlled(task: Task, snapshot: Snapshot, *, repeated: bool = False) -> tuple[Suite, Controls]:
    """The task in the first sandbox in which it passes its controls; else in the first, with all causes."""
    failed: list[tuple[Suite, Controls]] = []
    try:
        for engine in engines_for(task):
            suite = Suite(task, snapshot, engine=engine)
            controls = controls_of(suite, repeated=repeated)
            if not (controls.cause or "").startswith(_OF_THE_ENVIRONMENT):
                return suite, controls
            failed.append((suite, controls))
    except NoSandbox as error:
        return Suite(task, snapshot), _failed("no_sandbox", error)
    cause = "; in its image, ".join(one.cause or "" for _, one in failed)
    log = "\n".join(one.log for _, one in failed)
    return failed[0][0], Controls(cause, log, any(one.transient for _, one in failed))


def working_suite(task: Task, snapshot: Snapshot) -> Suite:
    """Where an agent works, which is where its patch will be graded. Raises NoSandbox."""
    first, *others = engines_for(task)
    return controlled(task, snapshot)[0] if others else Suite(task, snapshot, engine=first)


def controls_of(suite: Suite, *, repeated: bool = False) -> Controls:
    """Unless chance is suspected, a control's repeats wait until a verdict rests on it."""
    try:
        controls = _remembered(controls_key(suite), lambda: _first_runs(suite))
    except (HunklabError, OSError) as error:
        return _failed("no_environment", error)
    if repeated or flakiness.is_suspect(suite):
        for with_gold in (True, False):
            controls = confirm(suite, controls, with_gold=with_gold, short=True)
    return confirm(suite, controls, with_gold=True) if repeated else controls


def short_form(suite: Suite, controls: Controls) -> tuple[Suite, Controls] | None:
    """The short run and its controls, where those end as the full run's do and it is worth making."""
    gold, none = controls.gold, controls.none
    if not gold or not none or gold.cpu_s < LONG_CPU_S or suite.part or always_in_full():
        return None

    def first_runs() -> Controls:
        if not (short := suite.short):
            return Controls("no short run")
        changes = trees.apply(suite.snapshot, suite.task.patch)
        fixed = flakiness.undisturbed(partial(_attempt, short, changes, controls.scope))
        if not fixed.passed:
            return Controls("with the gold patch the short run fails", fixed.log)
        if fixed.cpu_s > SHORT_SHARE * gold.cpu_s:
            return Controls(f"the short run takes {fixed.cpu_s:.1f} of {gold.cpu_s:.1f} CPU s", fixed.log)
        unfixed = flakiness.undisturbed(partial(_attempt, short, {}, controls.scope))
        if unfixed.passed or unfixed.limit or unfixed.report.f2p_failures != none.report.f2p_failures:
            return Controls("with no patch the short run ends unlike the full one", unfixed.log)
        return replace(controls, gold=fixed, none=unfixed)

    found = _remembered(content_key(controls_key(suite), "short"), first_runs)
    return (suite.short, found) if found.ok and suite.short else None


def confirm(suite: Suite, controls: Controls, *, with_gold: bool, short: bool = False) -> Controls:
    """Repeat a control, once for a task. A failure rests on the gold patch's, and a success on the other.

    Where only the FAIL_TO_PASS tests matter, `short` runs serve if they all agree.
    """
    first = controls.gold if with_gold else controls.none
    if first is None or first.limit:
        return controls

    def repeats() -> Controls:
        changes = trees.apply(suite.snapshot, suite.task.patch) if with_gold else {}
        runs = flakiness.runs_for(
            suite, first, flakiness.LEAST_RUNS if controls.gold and not with_gold else flakiness.USUAL_RUNS
        )
        attempt = partial(_attempt, suite, changes, controls.scope)
        flakiness.repeat(
            attempt,
            first,
            runs,
            suite.with_receipts(controls.scope)[1],
            "the gold patch" if with_gold else "no patch",
        )
        return Controls()

    key = controls_key(suite)
    try:
        if short and (form := short_form(suite, controls)) and confirm(*form, with_gold=with_gold).ok:
            return controls
        found = _remembered(content_key(key, with_gold), repeats)
        return controls if found.ok else _remembered(key, lambda: found, again=True)
    except (HunklabError, OSError) as error:
        return _failed("grader_failed", error)


def controls_key(suite: Suite) -> str:
    chosen, recipe = chosen_limits(0), suite.family.recipe()
    key = content_key(
        RULES_FORMAT, suite.task.key, suite.snapshot.commit, recipe, chosen.wall_s, chosen.memory_mb
    )
    return content_key(key, "short") if suite.part else key


def limits_for(family: Family, controls: Controls | None = None) -> Limits:
    if controls is None:
        return chosen_limits(family.timeout_s)
    # With no gold patch the only measure is a run that failed, perhaps at its first import.
    least, measure = (family.least_cpu_s, controls.gold) if controls.gold else (LEAST_CPU_S, controls.none)
    cpu_s = measure.cpu_s if measure and not measure.limit else 0
    return chosen_limits(family.timeout_s, max(least, SLOWDOWN * cpu_s))


def _remembered(key: str, compute: Callable[[], Controls], *, again: bool = False) -> Controls:
    def plain() -> Any:
        try:
            return msgspec.to_builtins(compute())
        except flakiness.Flaky as flaky:
            return msgspec.to_builtins(Controls(flaky.cause, flaky.log))

    return msgspec.convert(cache.remembered("controls", key, plain, again=again), Controls, str_keys=True)


def _failed(code: str, error: Exception) -> Controls:
    return Controls(f"{code}: {str(error).partition(chr(10))[0].rstrip(':')}", str(error), True)


def _attempt(suite: Suite, changes: Changes, scope: int) -> Run:
    limits = limits_for(suite.family)
    return suite.run(changes, list(changes), limits, scope, bytecode=bytecode_layers(suite, limits))


def _first_runs(suite: Suite) -> Controls:
    try:
        _ = suite.hidden
        gold = trees.apply(suite.snapshot, suite.task.patch)
    except trees.DoesNotApply as error:
        return Controls("gold_fails: the gold patch or the test patch does not apply", str(error))
    if not gold and suite.family.lists_tests:
        return Controls("no_gold: the row has no gold patch with which to check its environment")
    try:
        return _run(suite, gold)
    except (HunklabError, OSError) as error:
        return _failed("no_environment", error)


def _run(suite: Suite, gold: Changes) -> Controls:
    none = flakiness.undisturbed(lambda: run_unpatched(suite, limits_for(suite.family)))
    scope, run = 0, None
    if gold and not none.passed:
        run = flakiness.undisturbed(lambda: _attempt(suite, gold, 0))
        if not run.passed and not run.limit:
            scope, run = flakiness.find_scope(suite, partial(_attempt, suite, gold), run, "the gold patch")
        if not run.passed:
            return _gold_fails(suite, run)
        if scope:
            none = flakiness.undisturbed(lambda: _attempt(suite, {}, scope))
    if none.passed:
        flakiness.repeat(
            partial(_attempt, suite, {}, scope), none, flakiness.runs_for(suite, none), {}, "no patch"
        )
        return Controls("passes_unpatched: the tests pass with no patch", none.log)
    # Tests that cannot start fail as well, and would fail every patch.
    if not gold and not none.limit and (none.exit_code in (126, 127) or any(w in none.log for w in _NO_TEST)):
        return Controls("tests_do_not_run: the test command starts no test", none.log)
    return Controls(
        environment=suite.environment.key, scope=scope, gold_paths=list(gold), gold=run, none=none
    )


def _gold_fails(suite: Suite, run: Run) -> Controls:
    if run.limit:
        return Controls(f"gold_fails: its tests reach the {run.limit} limit", run.log, transient=True)
    names = [*(run.report.f2p_failures or []), *(run.report.p2p_failures or [])]
    failures = f"{len(names)} of the listed tests fail, such as {names[0]}" if names else "the tests fail"
    lacking = [path for path in suite.snapshot.entries if suite.environment.lacks(path)]
    hint = f"; the clone lacks {lacking[0]}" if lacking else ""
    return Controls(f"gold_fails: with the gold patch {failures}{hint}", run.log, run.disturbed)
