"""Before any call: pin the models, see what is left to do, and check that it can be done."""

import os
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from hunklab import __version__
from hunklab.conditions.base import levers_of
from hunklab.errors import HunklabError
from hunklab.grounding import check_method
from hunklab.paths import file_name
from hunklab.reasons import Outcome
from hunklab.records.log import report
from hunklab.records.record import Cell, Manifest, TrialRecord
from hunklab.records.store import Store
from hunklab.records.task import Task, difficulties
from hunklab.sweep.factors import varied
from hunklab.sweep.grades import describe_sandbox, wants_grade
from hunklab.sweep.grid import make_cells
from hunklab.sweep.job import Job
from hunklab.sweep.params import Params
from hunklab.sweep.pinned import DEFAULT_BUDGET_CHARS, PinnedModel
from hunklab.sweep.pins import pin_models, pin_of
from hunklab.sweep.provenance import commit_of
from hunklab.tasks.repos import open_snapshot

LEAST_BUDGET_CHARS = 1_000


@dataclass
class Plan:
    params: Params
    store: Store
    tasks: list[Task]
    models: dict[str, PinnedModel]
    manifest: Manifest
    stored: list[TrialRecord]  # the current trials, before any job
    jobs: list[Job] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # why some cells cannot run


def make_plan(
    params: Params,
    store: Store,
    repos: dict[str, str],
    stack: ExitStack,
    note: Callable[[str], None],
    *,
    only: tuple[str, str] | None = None,
    own_steps: bool = False,
    consent: bool = False,
) -> Plan:
    """`stack` keeps the demo server up. With `only`, no other cell's server is asked anything."""
    tasks, runs = params.load_tasks(), [m for m in store.manifests() if m.origin == "run"]
    wanted = [model.name for model in params.models if only is None or model.name == only[0]]
    models = pin_models(params, wanted, store, stack, note, consent)
    cells = make_cells(params, models, runs, own_steps, only)
    manifest = _manifest(params, cells, tasks, repos, runs, store.output)
    stored = [row for row in store.stored_trials(manifest) if row.origin == "run"]
    plan = Plan(params, store, tasks, models, manifest, stored)
    for job in _jobs(plan, only, consent):
        if problem := _obstacle(job) if job.trials else "":
            # What is stored can still be judged and graded again.
            again = [(t, n) for t, n in job.trials if job.is_answered(t, n) and job.model.budget(t) > 0]
            if len(again) < len(job.trials) and problem not in plan.problems:
                plan.problems.append(problem)
            job = replace(job, trials=again, model=replace(job.model, unreachable=problem))
        if job.size:
            plan.jobs.append(job)
    stuck = HunklabError("\n".join(plan.problems)) if plan.problems and not plan.jobs else None
    if stuck and not _loses_nothing(plan):
        raise stuck
    _open_repositories(plan.jobs, repos)
    _describe(plan, note)
    _warn_of_surprises(plan, runs, note)
    known, used = store.tasks.stored_keys(), {task.key for job in plan.jobs for task, _ in job.trials}
    for task in tasks:
        if task.key in used or task.key not in known:
            store.add_task(task)
    for model in models.values():
        if all(served.facts for served in model.served):
            store.add_pin(pin_of(model))
    store.add_manifest(manifest)
    if stuck:
        raise stuck
    return plan


def _manifest(
    params: Params,
    cells: list[Cell],
    tasks: list[Task],
    repos: dict[str, str],
    runs: list[Manifest],
    output: Path,
) -> Manifest:
    dump = params.model_dump(mode="json")
    levers = {condition.name: levers_of(condition) for condition in params.conditions}
    carried = {cell.condition for cell in cells} - levers.keys()
    settings: dict[str, Any] = {c["name"]: c for run in runs for c in run.params["conditions"]}
    dump["conditions"] += [settings[name] for name in sorted(carried)]
    return Manifest(
        name=params.name,
        origin="run",
        cells=cells,
        tasks={task.instance_id: task.key for task in tasks},
        difficulty=difficulties(tasks),
        repeats=params.repeats,
        params=dump,
        levers=levers | {name: run.levers[name] for run in runs for name in carried & run.levers.keys()},
        repos=repos,
        params_file=os.path.relpath(params.file, output.resolve()) if params.file else "",
        version=__version__,
        commit=commit_of(params.folder),
    )


def _loses_nothing(plan: Plan) -> bool:
    """Whether the study keeps all its trials under the new params, as when only labels have changed."""
    return len(plan.stored) >= sum(row.origin == "run" for row in plan.store.stored_trials()) > 0


def _jobs(plan: Plan, only: tuple[str, str] | None, consent: bool) -> Iterator[Job]:
    params, store = plan.params, plan.store
    stored, whole = {row.slot: row for row in plan.stored}, store.details.stored_keys()
    logged = store.grades.stored_keys() if params.grade else set()
    if lost := sum(row.key not in whole for row in plan.stored):
        report(f"{store.details.folder} lacks the details of {lost:,} of the trials.")
    conditions = {condition.name: condition for condition in params.conditions}
    official = cache(lambda: {r.slot: r for r in store.rows_of(plan.manifest) if r.graded_by == "official"})
    for cell in plan.manifest.cells:
        if cell.condition not in conditions or only not in (None, (cell.model, cell.condition)):
            continue
        trials, ungraded, earlier = [], [], {}
        for task in plan.tasks:
            for repeat in range(params.repeats):
                row = stored.get((cell.model, cell.condition, task.instance_id, repeat))
                if (
                    row is None
                    or row.outcome == Outcome.ERROR
                    or row.code != cell.code
                    or row.key not in whole
                ):
                    trials.append((task, repeat))
                    if row:
                        earlier[task.instance_id, repeat] = row
                elif params.grade and (wants_grade(row) or _lacks_log(row, logged)):
                    ungraded.append((task, row))
        yield Job(
            name=f"{file_name(cell.model)}+{file_name(cell.condition)}",
            params=params,
            output=store.output,
            repos=plan.manifest.repos,
            model=varied(plan.models[cell.model], conditions[cell.condition]),
            condition=conditions[cell.condition],
            cell=cell,
            trials=trials,
            ungraded=ungraded,
            earlier=earlier,
            official={at: official()[row.slot] for at, row in earlier.items() if row.slot in official()},
            consent=consent,
            settled=len(plan.tasks) * params.repeats - len(trials) - len(ungraded),
        )


def _lacks_log(row: TrialRecord, logged: Collection[str]) -> bool:
    return row.graded_by == "hunklab" and row.grade_key not in logged


def _obstacle(job: Job) -> str:
    model, wanted = job.model, job.model.budget_chars
    if model.unreachable:
        return model.unreachable
    try:
        job.condition.check()
        for tier in model.tiers:
            tier.check()
    except HunklabError as error:
        return str(error)
    least = wanted or LEAST_BUDGET_CHARS
    if tight := list({task.instance_id: 0 for task, _ in job.trials if model.budget(task) < least}):
        tier = model.tightest
        shared = " Each value of max_tokens is shown the code that the largest leaves room for."
        window = f"the window of {tier.window:,} tokens" if tier.window else "the window, which is not known,"
        fix = tier.how_to_widen if tier.window else "State it with `window` in the params."
        return (
            f"{model.name}: {window} less max_tokens ({tier.max_tokens:,}) cannot hold the issue and "
            f"{least:,} characters of code for {len(tight)} of the tasks, such as {tight[0]}. {fix} "
            f"Or lower max_tokens{' or budget_chars' if wanted else ''}.{shared * bool(model.other_caps)}"
        )
    return ""


def _open_repositories(jobs: list[Job], repos: dict[str, str]) -> None:
    """A repository that cannot be had stops the run now, and not hours into it."""
    tasks = {(task.repo, task.base_commit): task for job in jobs for task, _ in job.trials}
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as pool:
        for _ in pool.map(lambda task: open_snapshot(task, repos), tasks.values()):
            pass
    asked = {(job.condition.grounding, task.key): task for job in jobs for task, _ in job.trials}
    for (method, _), task in asked.items():
        if not isinstance(method, str):
            check_method(method, task, open_snapshot(task, repos))


def _describe(plan: Plan, note: Callable[[str], None]) -> None:
    said = []
    for model in (job.model for job in plan.jobs if len(job.trials) > len(job.earlier)):
        least = min(map(model.budget, plan.tasks))
        for tier in model.tiers:
            window = f"{tier.window:,}" if tier.window else "not known"
            said.append(f"{tier.settings.name}: window {window}, max_tokens {tier.max_tokens:,}")
        if least < (model.budget_chars or DEFAULT_BUDGET_CHARS):
            said.append(f"{model.name}: the window leaves as little as {least:,} characters for code.")
    for line in dict.fromkeys(said):
        note(line)
    if plan.params.grade and plan.jobs:
        describe_sandbox((task for job in plan.jobs for task, _ in job.trials), note)


def _warn_of_surprises(plan: Plan, runs: list[Manifest], note: Callable[[str], None]) -> None:
    """A server can come back with other weights, and llama-server answers to any name."""
    jobs = [job for job in plan.jobs if job.trials]
    before = {(cell.model, cell.condition): cell for cell in runs[-1].cells} if runs else {}
    pins = {pin.model: pin for pin in plan.store.pins()} if jobs else {}
    dropped = {cell.setup for cell in before.values()}
    dropped -= {setup for cell in plan.manifest.cells for setup in (cell.setup, *cell.earlier)}
    set_aside = (
        {row.slot[:2] for row in plan.store.stored_trials() if row.setup in dropped} if dropped else ()
    )
    for job in jobs:
        old, pin = before.get((job.model.name, job.condition.name)), pins.get(job.model.name)
        if old and pin and pin.identity != job.model.identity:
            moved = [
                a.address
                for a, b in zip(pin.served, job.model.served, strict=False)
                if a.address != b.address
            ]
            hint = f" If only its address did, stop now and add `same_as: {moved[0]}`." if moved else ""
            note(f"{job.label}: the model changed since the last run, whose trials are set aside.{hint}")
        elif (job.model.name, job.condition.name) in set_aside:
            note(f"{job.label}: its settings changed. The last run's trials are set aside.")
    names: dict[str, str] = {}
    for tier in (tier for model in plan.models.values() for tier in model.tiers if jobs):
        if tier.facts.get("server") == "llama.cpp":
            first = names.setdefault(tier.identity, tier.settings.api_name)
            if first != tier.settings.api_name:
                note(
                    f"{first} and {tier.settings.api_name} are one and the same file: {tier.facts['weights']}"
                )
