"""One trial, from its task to its record."""

import asyncio
import math
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

from msgspec.structs import replace

from hunklab import grading
from hunklab.conditions.templates import worded
from hunklab.conditions.trial import CallFailed, Trial
from hunklab.edits import Verdict
from hunklab.errors import HunklabError, first_of
from hunklab.grounding import Context, gold_shown
from hunklab.keys import content_key
from hunklab.reasons import Outcome, Reason
from hunklab.records.costs import charge_of
from hunklab.records.record import Sign, TrialDetails, TrialRecord
from hunklab.records.signs import in_brief, signs_of
from hunklab.records.store import Store
from hunklab.records.task import Task
from hunklab.sweep import tally
from hunklab.sweep.calls import Asking, Caller
from hunklab.sweep.grid import what_changed
from hunklab.sweep.job import Job
from hunklab.sweep.samples import Draw, choose, signs_after_vote
from hunklab.sweep.steps import Steps
from hunklab.tasks.repos import open_snapshot
from hunklab.tasks.snapshot import Snapshot


@dataclass
class TrialRun:
    """A trial on its way up a model's tiers. Most models have one."""

    job: Job
    steps: Steps
    task: Task
    repeat: int
    tiers: list[list[Draw]] = field(default_factory=list)
    chosen: Draw | None = None
    context_key: str | None = None
    verdict: Verdict = field(default_factory=Verdict)
    wall_s: float = 0
    had_workspace: bool = False

    def __post_init__(self) -> None:
        self.earlier = self.job.earlier.get((self.task.instance_id, self.repeat))
        self.asking = Asking(self.job.params.seed + self.repeat, self._stored_first())

    def _stored_first(self) -> float:
        """Nothing but the user's own change, or consent, pays for a stored trial again."""
        job, earlier = self.job, self.earlier
        if job.model.unreachable:
            return math.inf
        if earlier is None or job.consent or not what_changed(earlier.code, job.cell.code):
            return 0
        return (earlier.calls or 1) - 1 if earlier.outcome == Outcome.ERROR else math.inf

    async def try_next_tier(self, callers: Sequence[Caller], store: Store) -> bool:
        """Returns whether the trial should go on to the tier after."""
        job, tier, started = self.job, len(self.tiers), time.perf_counter()
        samples, draws = job.condition.setting("samples"), list[Draw]()
        try:
            snapshot, context = await asyncio.get_running_loop().run_in_executor(_grounder(), self._prepare)
            self.context_key = content_key(context.text)[:16]
            self.tiers.append(draws)
            # A draw that is an error ends the trial, so that no vote is held among fewer.
            while len(draws) < samples and not self._is_error():
                draws.append(Draw(self._trial(snapshot, context, callers[tier], store)))
                draws[-1].verdict = self.verdict = await self._solve(draws[-1].trial)
        finally:
            self.wall_s += time.perf_counter() - started
        self.chosen = draws[-1]
        if self._is_error():  # it waits for a rerun, on the same tier
            return False
        may_escalate = len(self.tiers) < len(callers)
        if may_escalate or len({draw.verdict.patch for draw in draws} - {""}) > 1:
            for draw in draws:
                draw.passed = await self._visible_check(draw)
        self.chosen = draws[choose(draws)[0]]
        self.verdict = self.chosen.verdict
        cause = self.verdict.reason or ("visible check failed" if self.chosen.passed is False else "")
        if may_escalate and cause:
            draws[-1].trial.event("escalation", tier=job.model.tiers[tier].settings.name, cause=cause)
        return may_escalate and bool(cause)

    def _is_error(self) -> bool:
        return bool(self.verdict.reason) and Reason(self.verdict.reason).outcome is not Outcome.REJECTED

    def _trial(self, snapshot: Snapshot, context: Context, caller: Caller, store: Store) -> Trial:
        job = self.job
        own = job.condition.wording().own  # a remembered step holds words of the prompts
        return Trial(
            repo=self.task.repo,
            issue=self.task.problem_statement,
            snapshot=snapshot,
            context=context,
            protocol=job.condition.protocol,
            repair=job.condition.repair,
            prompt_chars=job.model.prompt_chars,
            budget_chars=job.model.budget(self.task),
            open_workspace=partial(self._open_workspace, snapshot),
            take_patch=partial(grading.take_patch, snapshot, task=self.task),
            _send=partial(caller.call, self.asking),
            _ground=partial(self._ground, snapshot),
            _judge=self.steps.judge,
            _steps=store.steps,
            _scope=content_key(self.task.key, self.asking.seed, *sorted(own)),
        )

    async def _solve(self, trial: Trial) -> Verdict:
        condition = self.job.condition
        try:
            with worded(condition.wording()):
                verdict = await self.steps.ask(condition, trial)
        except (CallFailed, ExceptionGroup) as error:
            if not isinstance(failure := first_of(error), CallFailed):
                raise failure from None
            return Verdict(reason=failure.call.reason or Reason.SERVER_ERROR, detail=failure.call.detail)
        if not isinstance(verdict, Verdict) or bool(verdict.patch) == bool(verdict.reason):
            raise HunklabError(f"{condition.name}: solve must return a Verdict with a patch or a reason.")
        return verdict

    def _prepare(self) -> tuple[Snapshot, Context]:
        snapshot = open_snapshot(self.task, self.job.repos)
        return snapshot, self._ground(snapshot, ())

    def _ground(self, snapshot: Snapshot, prefer: Sequence[str]) -> Context:
        budget = self.job.model.budget(self.task)
        return self.steps.context(self.task, snapshot, self.job.condition, budget, prefer)

    def _open_workspace(self, snapshot: Snapshot) -> AbstractContextManager[grading.Workspace]:
        self.had_workspace = True
        return grading.open_workspace(self.task, snapshot)

    async def _visible_check(self, draw: Draw) -> bool | None:
        """Only what the model could have seen counts."""
        passed, patch = draw.trial.check_passed, draw.verdict.patch
        if patch and passed is not False and self.task.check_command:
            return await asyncio.to_thread(grading.visible_check, self.task, draw.trial.snapshot, patch)
        return passed

    def _details(self, trials: Sequence[tuple[int, Trial]], patch: str) -> TrialDetails:
        places = self.asking.places
        return TrialDetails(
            patch=patch,
            protocol=self.job.condition.protocol,
            repair=self.job.condition.repair,
            calls=[
                tally.call_entry(call, stage, places.get(call.key))
                for _, trial in trials
                for stage, call in trial.calls
            ],
            attempts=[{**attempt, "tier": tier} for tier, trial in trials for attempt in trial.attempts],
            events=[event for _, trial in trials for event in trial.events],
            spans=list(self.chosen.trial.context.spans) if self.chosen else [],
        )

    def _signs_of_samples(self) -> tuple[Sign, ...]:
        found, before = [], 0
        for tier, draws in enumerate(self.tiers):
            by_draw = []
            for draw in draws:
                signs = signs_of(self._details([(tier, draw.trial)], draw.verdict.patch))
                by_draw.append([replace(sign, step=sign.step and sign.step + before) for sign in signs])
                before += len(draw.trial.calls)
            found += signs_after_vote(by_draw, draws)
        return in_brief(found, before)

    def record(self, levers: dict[str, list[str]], crashed: bool = False) -> tuple[TrialRecord, TrialDetails]:
        job, task, samples = self.job, self.task, self.job.condition.setting("samples")
        tiers = [(tier, draw.trial) for tier, draws in enumerate(self.tiers) for draw in draws]
        calls = [call for _, trial in tiers for _, call in trial.calls]
        details = self._details(tiers, self.verdict.patch)
        fields = {
            "signs": signs_of(details),
            "samples": samples if samples > 1 else None,
            **tally.verdict_fields(task, self.verdict),
            **tally.call_fields(calls, min(tier.window or 0 for tier in job.model.tiers)),
            **({} if crashed else self._of_chosen()),
        }
        if samples > 1 and not self._is_error():
            details.sample_patches.extend(draw.verdict.patch for draw in self.tiers[-1])
            chosen, votes = choose(self.tiers[-1])
            fields |= {"signs": self._signs_of_samples(), "chosen_sample": chosen + 1, "sample_votes": votes}
            last = len(calls) - sum(len(draw.trial.calls) for draw in self.tiers[-1][chosen + 1 :])
            own = len(self.tiers[-1][chosen].trial.calls)
            fields |= {"chosen_calls": (last - own + 1, last)} if own else {}
            fields |= {} if votes else {"first_resolved": False, "any_resolved": False}
        row = TrialRecord(
            model=job.model.name,
            condition=job.condition.name,
            instance_id=task.instance_id,
            repo=task.repo,
            repeat=self.repeat,
            origin="run",
            charges=tuple(charge_of(call, tier) for tier, trial in tiers for _, call in trial.calls),
            wall_s=self.wall_s,
            tier_number=len(self.tiers) - 1 if job.model.cascade and tiers else None,
            grounding=str(job.condition.grounding),
            context_key=self.context_key,
            levers_sent=tally.levers_sent(calls, levers),
            task_key=task.key,
            setup=job.cell.setup,
            identity=job.model.identity,
            code=job.cell.code,
            **fields,
        )
        return row, details

    def _of_chosen(self) -> dict[str, Any]:
        assert self.chosen
        trial, task = self.chosen.trial, self.task
        earlier = [event for draws in self.tiers[:-1] for draw in draws for event in draw.trial.events]
        calls = [call for _, call in trial.calls]
        attempt = trial.attempt_of(self.verdict)
        final = next((call for call in calls if attempt and call.key == attempt["call"]), None)
        quoted = tally.retry_had_diagnostic(trial.attempts, calls)
        file_shown, lines_shown = gold_shown(trial.context, task.patch)
        ours, own = tally.own_fields(self.job.condition.tally(earlier + trial.events), trial.fields)
        fields = {
            **tally.reply_fields(attempt, final or (calls[-1] if calls else None)),
            **tally.retry_fields(trial.attempts, bool(self.verdict.patch), quoted is not None),
            "retry_had_diagnostic": quoted,
            "gold_file_shown": file_shown,
            "gold_lines_shown": lines_shown,
            "extra": own,
            **ours,
        }
        had_code = fields.get("rounds") is not None or tally.had_code(
            task, trial.snapshot, calls, trial.context
        )
        # A user's condition may have let the model look around in its workspace, or only run tests there.
        return fields | {"had_code": had_code or None if self.had_workspace else had_code}


@cache
def _grounder() -> ThreadPoolExecutor:
    """One thread: more would not be faster, and would keep the event loop from timing replies truly."""
    return ThreadPoolExecutor(1)
