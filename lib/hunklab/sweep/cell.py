"""One model × condition, as notebooks/run.ipynb runs it: by hand, or for `hunklab run`."""

import asyncio
import logging
import os
import pickle
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from hunklab.conditions.base import Condition
from hunklab.edits import PROTOCOLS
from hunklab.errors import HunklabError, nearest
from hunklab.locks import using
from hunklab.records.record import TrialRecord
from hunklab.records.store import Store
from hunklab.records.task import Task
from hunklab.sweep.grades import wants_grade
from hunklab.sweep.imports import extend_path
from hunklab.sweep.job import Job
from hunklab.sweep.params import Params, ParamsSource, read_params
from hunklab.sweep.progress import Progress
from hunklab.sweep.status import Status, held_notice, read_status, write_status
from hunklab.sweep.steps import Steps
from hunklab.sweep.worker import Worker
from hunklab.tasks.repos import read_repos
from hunklab.text import shorten

TELL_EVERY_S = 0.05
SHOWN_CHARS = 4_000  # of each message


@dataclass(frozen=True)
class GridCell:
    params: Params
    model: str
    condition: str
    output: Path
    repos: dict[str, str]
    job: Job | None = None  # where `hunklab run` has planned the work already

    def __str__(self) -> str:
        condition = next(c for c in self.params.conditions if c.name == self.condition)
        facts = {
            "Study": self.params.name,
            "Model": self.model,
            "Condition": condition,
            "Output": self.output,
        }
        return "\n".join(f"{name + ':':<11}{value}" for name, value in facts.items())

    @cached_property
    def tasks(self) -> list[Task]:
        """Those that the params choose; under `hunklab run`, those that are left to do."""
        if self.job is None:
            return self.params.load_tasks()
        return list({task.instance_id: task for task, _ in (*self.job.trials, *self.job.ungraded)}.values())

    async def run(self, *, yes: bool = False, **steps: Callable[..., Any]) -> None:
        """Do the trials that are not stored yet. `yes` also pays for calls that an upgrade has changed."""
        if unknown := steps.keys() - (known := {step.name for step in fields(Steps)}):
            raise HunklabError(f"A trial has no step {min(unknown)!r}. {nearest(min(unknown), known)}")
        if job := self.job:
            await _work(_what_is_left(job), Steps(**steps), partial(write_status, job.output, job.name))
        else:
            await self._plan_and_run(Steps(**steps), yes)

    async def _plan_and_run(self, steps: Steps, consent: bool) -> None:
        from hunklab.sweep.pins import check_identity
        from hunklab.sweep.plan import make_plan

        store = Store(self.output)
        store.output.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            stack.enter_context(using(store.output))
            options: Any = {"only": (self.model, self.condition), "own_steps": steps.changed()}
            plan = make_plan(self.params, store, self.repos, stack, print, consent=consent, **options)
            for job in plan.jobs:
                with Progress(job.size) as progress:
                    status = await _work(job, steps, partial(progress.update, job.name))
                if status.held:
                    print(held_notice([status], "pass yes=True to `run`"))
                changed = check_identity(store, job.model) if status.paid_calls else ""
                plan.problems += filter(None, (*status.problems, status.stopped, changed))
        if plan.problems:
            raise HunklabError("\n".join(plan.problems))

    def first_trial(self) -> str:
        """The first prompt and reply of the cell's first stored trial."""
        store = Store(self.output)
        order = {task.instance_id: number for number, task in enumerate(self.tasks)}
        rows = [row for row in store.current_trials((self.model, self.condition)) if row.calls]
        row = min(rows, key=lambda row: (order.get(row.instance_id, len(order)), row.repeat), default=None)
        call = row and next(store.calls_of(store.details_of(row)), None)
        if not (row and call):
            return "No call of this cell is stored."
        turns = [(message["role"], message.get("content") or "") for message in call.request["messages"]]
        turns += [("thoughts", call.thoughts), ("reply", call.text)]
        told = [f"--- {role}\n{shorten(str(text), SHOWN_CHARS)}" for role, text in turns if text]
        return "\n\n".join([*told, f"--- {row.instance_id}: {_fate(row)}"])

    def summary(self) -> str:
        """The cell's stored trials, by outcome, reason and blame."""
        rows = Store(self.output).current_trials((self.model, self.condition))
        counts = Counter(map(_fate, rows))
        return "\n".join([f"{len(rows):>6} trials", *(f"{n:>6} {what}" for what, n in counts.most_common())])


def _fate(row: TrialRecord) -> str:
    return f"{row.outcome} {row.reason} ({row.blame})" if row.reason else row.outcome


def open_cell(
    params: ParamsSource,
    model: str = "",
    condition: str = "",
    output: str | os.PathLike[str] | None = None,
    repos: str | os.PathLike[str] | None = None,
    *,
    conditions: Sequence[Condition] = (),
    job: str = "",
) -> GridCell:
    """A cell of a study's grid; the first model and condition unless named. `job` is set by `hunklab run`."""
    if job and os.path.exists(job):
        folders, packed = pickle.loads(Path(job).read_bytes())
        extend_path(folders)  # for what the params name by its import path
        planned, protocols = pickle.loads(packed)
        PROTOCOLS.update(protocols)
        return GridCell(
            planned.params, planned.model.name, planned.condition.name, planned.output, planned.repos, planned
        )
    if isinstance(params, str) and not os.path.exists(params) and os.path.exists(Path("..", params)):
        params = Path("..", params)  # JupyterLab starts the kernel in notebooks/
    study = read_params(params, conditions)
    model = _choose("model", model, [entry.name for entry in study.models])
    condition = _choose("condition", condition, [entry.name for entry in study.conditions])
    return GridCell(study, model, condition, study.output(output), read_repos(repos or None))


def refuse_unknown(declared: Iterable[str], present: Iterable[str]) -> None:
    """papermill only warns about a misspelt parameter, and would run the wrong cell."""
    from IPython import get_ipython

    executed = shell.user_ns["In"] if (shell := get_ipython()) else []
    injected = "\n".join(source for source in executed if source.startswith("# Parameters\n"))
    known = {name for name in declared if not name.startswith("_")}
    for name in sorted(set(re.findall(r"^(\w+) = ", injected, re.M)) & set(present) - known):
        if not name.startswith("PAPERMILL_"):
            raise HunklabError(f"The notebook has no parameter {name!r}. {nearest(name, known)}")


def _choose(what: str, name: object, names: list[str]) -> str:
    if not isinstance(name, str):
        raise HunklabError(f"papermill read the {what} as the value {name!r}. Pass it with -r instead of -p.")
    if name and name not in names:
        raise HunklabError(f"The params have no {what} {name!r}. {nearest(name, names)}")
    return name or names[0]


def _what_is_left(job: Job) -> Job:
    """A cluster starts a job again when it loses the worker that had it."""
    if read_status(job.output, job.name) is None:
        return job
    rows = [row for row in Store(job.output).stored_trials() if row.setup == job.cell.setup]
    done = {(row.instance_id, row.repeat): row for row in rows}
    done = {at: row for at, row in done.items() if at not in job.earlier or row.key != job.earlier[at].key}
    redone = [(task, done[task.instance_id, n]) for task, n in job.trials if (task.instance_id, n) in done]
    return replace(
        job,
        trials=[(task, n) for task, n in job.trials if (task.instance_id, n) not in done],
        ungraded=job.ungraded + [entry for entry in redone if job.params.grade and wants_grade(entry[1])],
    )


class _Noting(logging.Handler):
    """Nobody sees what a headless notebook prints, so word of a damaged record goes with its status."""

    def __init__(self, status: Status) -> None:
        super().__init__()
        self._status = status

    def emit(self, record: logging.LogRecord) -> None:
        self._status.note(record.getMessage())


async def _work(job: Job, steps: Steps, tell: Callable[[Status], None]) -> Status:
    status = Status(run_size=job.run_size)

    async def keep_telling() -> None:
        told = ""
        while True:
            if told != (now := repr(status)):
                tell(status)
                told = now
            await asyncio.sleep(TELL_EVERY_S)

    telling = asyncio.create_task(keep_telling())
    logger, noting = logging.getLogger("hunklab"), _Noting(status)
    logger.addHandler(noting)
    try:
        await Worker(job, status, steps).run()
    finally:
        logger.removeHandler(noting)
        telling.cancel()
        tell(status)
    return status
