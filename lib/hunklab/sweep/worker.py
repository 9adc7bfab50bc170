"""Doing one job: keep the endpoint busy, store each trial at once, and grade on the side."""

import asyncio
import os
import traceback
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

import msgspec

from hunklab.conditions.base import levers_of
from hunklab.edits import Verdict
from hunklab.errors import HunklabError, first_of
from hunklab.locks import POLL_S
from hunklab.reasons import Outcome, Reason
from hunklab.records.call import well_formed
from hunklab.records.log import CannotWrite
from hunklab.records.record import TrialRecord
from hunklab.records.remedies import FIRST_TRIALS, NEARLY_ALL, early_warning
from hunklab.records.store import Store
from hunklab.records.task import Task
from hunklab.stopping import stoppable_pool
from hunklab.sweep.calls import Caller, Held, Spending, Stopped
from hunklab.sweep.grades import AWAITING, grade_trial, keep_verdict, wants_grade
from hunklab.sweep.grid import runs_own_code, what_changed
from hunklab.sweep.job import Job
from hunklab.sweep.status import Status, any_calling
from hunklab.sweep.steps import Steps
from hunklab.sweep.trials import TrialRun

MOST_FAILURES_IN_A_ROW = 10
MOST_PROBLEMS = 20


class Worker:
    def __init__(self, job: Job, status: Status, steps: Steps) -> None:
        self.job, self.status, self.steps = job, status, steps
        self._store = Store(job.output)
        self._to_grade: asyncio.Queue[tuple[Task, TrialRecord] | None] = asyncio.Queue()
        self._failures_in_a_row = {"asking": 0, "grading": 0}
        self._first: dict[tuple[str, int], TrialRecord] | None = None if job.shard else {}
        # The few that failed before, and are tried again, say nothing of the cell.
        again = {*job.earlier, *((row.instance_id, row.repeat) for _, row in job.ungraded)}
        self._unwatched = again if len(again) < NEARLY_ALL * (len(again) + job.settled) else set()
        self._levers: dict[str, list[str]] = {}
        own = levers_of(job.condition)
        for condition in job.params.conditions:  # other conditions' too, so that a leak into a control shows
            for name, text in levers_of(condition).items():
                self._levers.setdefault(name, []).append(own.get(name, text))

    async def run(self) -> None:
        # Its own threads, so that a long build never holds up the grounding of the next trial.
        graders = (os.cpu_count() or 1) if self.job.params.grade else 1
        for entry in self.job.ungraded:
            self._to_grade.put_nowait(entry)
        try:
            with stoppable_pool(graders) as pool:
                async with asyncio.TaskGroup() as group:
                    for _ in range(graders):
                        group.create_task(self._grade(pool))
                    await self._ask_all()
                    self.status.calling = False
                    for _ in range(graders):
                        self._to_grade.put_nowait(None)
        except ExceptionGroup as errors:
            raise first_of(errors) from None
        self.status.finished = True

    async def _ask_all(self) -> None:
        job = self.job
        if not job.trials:
            return
        spending = Spending(self._store, job.params.max_cost)
        callers = [
            Caller(job, tier, self._store, spending, self.status) for tier in range(len(job.model.tiers))
        ]
        # Twice the calls in flight, so that a prepared trial waits for each slot that comes free.
        width = 2 * sum(tier.settings.concurrency for tier in job.model.tiers)
        # An agent's command holds a thread for as long as it runs.
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(width + 4))
        # Tiers on one machine take turns, or it would swap their weights for every task.
        take_turns = len({tier.machine for tier in job.model.tiers}) < len(job.model.tiers)
        runs: Iterable[TrialRun] = (TrialRun(job, self.steps, task, repeat) for task, repeat in job.trials)
        try:
            while any_calling(job.output, job.after):
                await asyncio.sleep(POLL_S)
            while runs:
                queue, later = iter(runs), list[TrialRun]()
                async with asyncio.TaskGroup() as group:
                    for _ in range(width):
                        group.create_task(self._ask(queue, callers, later if take_turns else None))
                runs = later
        finally:
            for caller in callers:
                await caller.client.close()

    async def _ask(
        self, queue: Iterator[TrialRun], callers: list[Caller], later: list[TrialRun] | None
    ) -> None:
        for run in queue:
            if self.status.stopped:
                return
            try:
                while (goes_on := await run.try_next_tier(callers, self._store)) and later is None:
                    pass
                if goes_on and later is not None:
                    later.append(run)
                else:
                    self._keep(run)
                self._failures_in_a_row["asking"] = 0
            except Stopped as stop:
                self.status.stopped = str(stop)
            except Held:
                self._hold(run)
            except CannotWrite:
                raise
            except Exception as error:
                self._crashed(run, error)

    def _keep(self, run: TrialRun) -> None:
        row, details = run.record(self._levers)
        for earlier in (run.earlier, self.job.official.get((row.instance_id, row.repeat))):
            row = keep_verdict(self._store, row, details.patch, earlier)
        if self.job.params.grade and row.outcome == Outcome.NOT_GRADED and not row.grade_key:
            row = msgspec.structs.replace(row, grade_cause=AWAITING)
        self._pass_on(run.task, self._store.add_trial(row, details))

    def _pass_on(self, task: Task, row: TrialRecord | None) -> None:
        self.status.asked += 1
        job = self.job
        if row:
            self._watch(row)
        own = runs_own_code(job.cell)  # the user's code may be what grades
        if row and job.params.grade and (wants_grade(row) or (own and row.graded_by == "hunklab")):
            self._to_grade.put_nowait((task, row))
        else:
            self.status.finish_one(bool(row and row.calls != row.reused_calls))

    def _watch(self, row: TrialRecord) -> None:
        """Say once, and at once, that the harness is losing this cell's trials."""
        first, place = self._first, (row.instance_id, row.repeat)
        if first is None or place in self._unwatched or (len(first) >= FIRST_TRIALS and place not in first):
            return
        first[place] = row
        if warning := early_warning(self.job.label, list(first.values()), "first trials of this run"):
            self.status.note(
                f"Warning: {warning} Stop the run for that: the next one redoes only what changed."
            )
            self._first = None

    def _hold(self, run: TrialRun) -> None:
        assert run.earlier
        self.status.held += 1
        self.status.held_calls += max((run.earlier.calls or 0) - len(run.asking.places), 1)
        self.status.held_since = what_changed(run.earlier.code, self.job.cell.code) or "your own code changed"
        official, row = self.job.official.get((run.task.instance_id, run.repeat)), run.earlier
        if official and row.graded_by != "official":  # format 1 dropped it when a label changed
            kept = keep_verdict(self._store, row, self._store.details_of(row).patch, official)
            row = row if kept is row else self._store.add_trial(kept)
        self._pass_on(run.task, row)

    def _crashed(self, run: TrialRun, error: Exception) -> None:
        """An attempted trial always leaves a row. Its calls are stored, so a rerun pays for none again."""
        of_workspace = run.had_workspace and isinstance(error, HunklabError | OSError)
        if self.job.is_answered(run.task, run.repeat):
            self._pass_on(run.task, None)
        else:
            reason = Reason.WORKSPACE_FAILED if of_workspace else Reason.HARNESS_ERROR
            run.verdict = Verdict(reason=reason, detail=_describe(error)[-2000:])
            self._pass_on(run.task, self._store.add_trial(*run.record(self._levers, crashed=True)))
        # One repository whose environment cannot be built must not keep the others from their turn.
        self._failed(run.task, error, None if of_workspace else "asking")

    async def _grade(self, pool: ThreadPoolExecutor) -> None:
        loop = asyncio.get_running_loop()
        while entry := await self._to_grade.get():
            task, row = entry
            try:
                arguments = (self._store, row, task, self.job.repos, self.steps.grade)
                self._watch(await loop.run_in_executor(pool, grade_trial, *arguments))
                self._failures_in_a_row["grading"] = 0
            except CannotWrite:
                raise
            except Exception as error:
                self._failed(task, error, "grading")
            self.status.finish_one(True)

    def _failed(self, task: Task, error: Exception, work: str | None) -> None:
        if len(self.status.problems) < MOST_PROBLEMS:
            self.status.problems.append(f"{self.job.label}, {task.instance_id}: {_describe(error)}")
        if work:
            self._failures_in_a_row[work] += 1
            if self._failures_in_a_row[work] >= MOST_FAILURES_IN_A_ROW:
                raise HunklabError(f"Gave up after {MOST_FAILURES_IN_A_ROW} failures of {work} in a row.")


def _describe(error: Exception) -> str:
    ours = isinstance(error, HunklabError)
    return well_formed(str(error) if ours else "".join(traceback.format_exception(error, limit=-3))).strip()
