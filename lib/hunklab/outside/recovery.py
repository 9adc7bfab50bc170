"""What an import can do once it has the tasks: grade patches, and replay the episodes that were lost."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, TypeVar

import msgspec

from hunklab import grading
from hunklab.errors import HunklabError
from hunklab.files import StrPath
from hunklab.outside.episode import Episode
from hunklab.outside.replay import replay
from hunklab.outside.replay.player import source_change
from hunklab.outside.runs import trials_of
from hunklab.outside.survey import Run
from hunklab.reasons import Outcome, Reason
from hunklab.records.events import event
from hunklab.records.log import CannotWrite
from hunklab.records.record import TrialRecord
from hunklab.records.store import Store
from hunklab.sweep.grades import grade_trial, wants_grade
from hunklab.sweep.progress import do_each
from hunklab.tasks import open_snapshot, read_repos
from hunklab.tasks.sources import load_tasks
from hunklab.text import shorten

Job = TypeVar("Job")


class Work:
    def __init__(self, store: Store, tasks: StrPath, repos: StrPath | None, problems: list[str]) -> None:
        self.store, self.problems = store, problems
        self.tasks = {task.instance_id: task for task in load_tasks(tasks)}
        self.repos = read_repos(repos)

    def _rows(self, runs: Mapping[str, Run]) -> list[TrialRecord]:
        return [row for row in self.store.stored_trials() if row.origin == "import" and row.condition in runs]

    def name_unknown(self, runs: Mapping[str, Run]) -> None:
        if unknown := sorted({row.instance_id for row in self._rows(runs)} - self.tasks.keys()):
            self.problems.append(
                f"--tasks lacks {len(unknown):,} of the tasks, such as {unknown[0]}. "
                "Those are not graded or replayed here."
            )

    def grade(self, runs: Mapping[str, Run]) -> None:
        rows = [r for r in self._rows(runs) if r.instance_id in self.tasks and r.patch_key and wants_grade(r)]
        self._announce(rows)
        self._each(self._grade, rows, len(rows), "patches graded")

    def _grade(self, row: TrialRecord) -> None:
        task = self.tasks[row.instance_id]
        try:
            grading.take_patch(open_snapshot(task, self.repos), self.store.patch_of(row), task)
        except grading.DoesNotApply as refusal:
            detail = f"The submitted patch does not apply to the task's commit: {refusal}"
            fields = {"reason": Reason.PATCH_NOT_APPLIED, "detail": detail, "grade_cause": None}
            self.store.add_trial(msgspec.structs.replace(row, outcome=Outcome.REJECTED, **fields))
        else:
            grade_trial(self.store, row, task, self.repos)

    def replay(self, runs: Mapping[str, Run], grade: bool) -> None:
        settled = {
            "recovered",
            "resolved",
            "unresolved",
            "as_submitted",
            "no_change",
            "drifted",
            *["not_graded"] * (not grade),
        }
        wanted = {
            row.slot: row
            for row in self._rows(runs)
            if row.instance_id in self.tasks
            and row.actions
            and row.outcome != Outcome.RESOLVED
            and (row.patch_key or not row.graded_by)  # otherwise its tests ran on the workspace itself
            and row.extra.get("replay") not in settled
        }

        def episodes() -> Iterator[tuple[TrialRecord, Episode]]:
            for name in dict.fromkeys(row.condition for row in wanted.values()):
                for found in trials_of(
                    runs[name], [], sorted({slot[0] for slot in wanted if slot[1] == name})
                ):
                    row = wanted.get((found.model, name, found.episode.instance_id, found.repeat))
                    # Where the whole workspace was graded, no fix can have been left behind.
                    if row and not (row.graded_by and found.episode.whole_diff):
                        yield row, found.episode

        count = sum(1 for _ in episodes())
        self._announce(wanted.values())
        self._each(lambda job: self._replay(*job, grade), episodes(), count, "episodes replayed")

    def _replay(self, row: TrialRecord, episode: Episode, grade: bool) -> None:
        task = self.tasks[row.instance_id]
        snapshot = open_snapshot(task, self.repos)
        played = replay(episode, task, snapshot)
        if played.drift:
            result, detail = "drifted", f"The replay is not trusted: {played.drift}."
        elif not source_change(played.patch):
            result, detail = "no_change", "The actions change no source file."
        elif played.as_submitted and row.outcome != Outcome.REJECTED:
            result, detail = "as_submitted", "The actions change the source as the submitted patch does."
        elif not grade:
            result, detail = "not_graded", "The actions leave a change that was not submitted."
        else:
            verdict = grading.grade(task, snapshot, played.patch)
            lost = row.outcome != Outcome.NOT_GRADED
            result = "recovered" if verdict.outcome is Outcome.RESOLVED and lost else verdict.outcome.value
            detail = f"The change that was not submitted is {verdict.outcome}. {verdict.cause or ''}".strip()
        details = self.store.details_of(row)
        counts = {"actions": played.played, "outputs_compared": played.compared}
        new = event("replay", result=result, detail=detail, step=played.step, patch=played.patch, **counts)
        events = [*(old for old in details.events if old["kind"] != "replay"), new]
        fields: dict[str, Any] = {"recovered_by": "workspace" if result == "recovered" else None}
        row = msgspec.structs.replace(row, extra=row.extra | {"replay": result}, **fields)
        self.store.add_trial(row, replace(details, events=events))

    def _announce(self, rows: Iterable[TrialRecord]) -> None:
        if pulls := grading.foreseen_pulls(self.tasks[row.instance_id] for row in rows):
            print(pulls, file=sys.stderr)

    def _each(self, do: Callable[[Job], None], jobs: Iterable[Job], count: int, what: str) -> None:
        """A task whose repository or environment cannot be had costs only its own trials."""
        if count and (why := grading.unavailable()):
            self.problems.append(f"No {what}. {why}")
            return

        def attempt(job: Job) -> None:
            try:
                do(job)
            except CannotWrite:
                raise
            except HunklabError as error:
                self.problems.append(f"Not all {what}: {shorten(str(error), 500)}")

        do_each(attempt, jobs, count, what)
