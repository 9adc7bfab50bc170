"""Starting jobs so that every endpoint stays busy and no local server swaps its models back and forth."""

import pickle
import shutil
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import cloudpickle

from hunklab.edits import PROTOCOLS
from hunklab.locks import SCHEDULING, using
from hunklab.sweep.imports import search_path
from hunklab.sweep.job import Job
from hunklab.sweep.launchers import Cluster, Local, Pending
from hunklab.sweep.progress import Progress
from hunklab.sweep.status import Status, job_file, read_status, retried_file, run_folder

LOOK_EVERY_S = 0.05


@dataclass
class Started:
    job: Job
    pending: Pending
    status: Status = field(default_factory=Status)
    heard: bool = False  # its kernel is up
    ended: bool = False

    @property
    def calling(self) -> bool:
        return not self.ended and self.status.calling and bool(self.job.trials)


@dataclass
class Schedule:
    launcher: Local | Cluster
    template: Path
    parameters: dict[str, Any]  # those that all notebooks share
    started: list[Started] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    def run(self, jobs: list[Job]) -> None:
        output = jobs[0].output
        folder = run_folder(output)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        retried_file(output).write_text("\n".join(key for job in jobs for key in job.retried), "utf-8")
        size = sum(job.size for job in jobs)
        waiting = [s for job in jobs for s in _shards(replace(job, run_size=size), self.launcher.shard_size)]
        try:
            with using(output, SCHEDULING), Progress(size) as progress:
                while waiting or any(not entry.ended for entry in self.started):
                    waiting = self._start_some(waiting)
                    time.sleep(LOOK_EVERY_S)
                    for entry in self.started:
                        if not entry.ended:
                            self._look_at(entry)
                            progress.update(entry.job.name, entry.status)
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def _start_some(self, waiting: list[Job]) -> list[Job]:
        stopped = {entry.job.model.name for entry in self.started if entry.status.stopped}
        room = self.launcher.room() - sum(not entry.ended for entry in self.started) if waiting else 0
        left: list[Job] = []
        blocked: set[str] = set()  # machines that an earlier job still waits for
        for job in waiting:
            if job.model.name in stopped and job.trials:
                continue
            rivals = [e for e in self.started if e.calling and _machines(e.job) & _machines(job)]
            others = tuple(e.job.name for e in rivals if not _same_weights(e.job, job))
            has_turn = not blocked & _machines(job) and (self.launcher.warms_up or not others)
            if room > 0 and has_turn and self._needs_another(job, rivals):
                self._start(replace(job, after=others))
                room -= 1
            else:
                left.append(job)
                blocked |= _machines(job)
        return left

    def _needs_another(self, job: Job, rivals: list[Started]) -> bool:
        """One job calls and the next is ready to, or more where they are too small to fill the endpoint."""
        if not self.launcher.warms_up:
            return True
        concurrency = max(tier.settings.concurrency for tier in job.model.tiers)
        if sum(len(e.job.trials) - e.status.asked for e in rivals) < 2 * concurrency:
            return True
        return len(rivals) < 2 and rivals[0].heard  # not while the first kernel needs the CPU to start

    def _start(self, job: Job) -> None:
        path = job_file(job.output, job.name)
        # By value, so that a condition or protocol that was written in a notebook reaches the kernel.
        packed = cloudpickle.dumps((job, dict(PROTOCOLS)))
        path.write_bytes(pickle.dumps((search_path(job.params.folder), packed)))
        own = {"model": job.model.name, "condition": job.condition.name, "job": str(path)}
        executed = job.output / "notebooks" / f"{job.name}.ipynb"
        self.started.append(
            Started(job, self.launcher.submit(self.template, executed, self.parameters | own))
        )

    def _look_at(self, entry: Started) -> None:
        job = entry.job
        entry.ended = entry.pending.done()
        if status := read_status(job.output, job.name):
            entry.status, entry.heard = status, True
        if not entry.ended:
            return
        found = [*entry.status.problems, entry.status.stopped]
        # papermill counts a notebook that exits early as a success, so the job's own word decides.
        if (error := entry.pending.exception()) or not entry.status.finished:
            found.append(f"{job.label} failed. {error or 'Its notebook ended before its trials did.'}")
        self.problems += [problem for problem in found if problem and problem not in self.problems]
        job_file(job.output, job.name).unlink(missing_ok=True)


def _machines(job: Job) -> set[str]:
    return {tier.machine for tier in job.model.tiers} if job.trials else set()


def _same_weights(first: Job, second: Job) -> bool:
    weights = {(tier.machine, tier.identity) for job in (first, second) for tier in job.model.tiers}
    return len(weights) == len({machine for machine, _ in weights})


def _shards(job: Job, size: int | None) -> Iterator[Job]:
    if size:
        size = max(size, 4 * max(tier.settings.concurrency for tier in job.model.tiers))
    count = -(-max(len(job.trials), len(job.ungraded)) // size) if size else 1
    if not size or count == 1:
        yield job
        return
    for number in range(count):
        part = slice(number * size, (number + 1) * size)
        trials, ungraded = job.trials[part], job.ungraded[part]
        yield replace(job, name=f"{job.name}+{number}", shard=number, trials=trials, ungraded=ungraded)
