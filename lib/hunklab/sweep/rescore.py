"""Judging a study's stored replies again, with no model call."""

from collections.abc import Mapping
from dataclasses import replace

import msgspec

from hunklab.conditions.trial import judge_call
from hunklab.edits import PROTOCOLS
from hunklab.errors import HunklabError
from hunklab.files import StrPath
from hunklab.keys import content_key
from hunklab.locks import sole_use
from hunklab.reasons import Outcome
from hunklab.records.record import PREDICTION, VERDICT, Attempt, TrialRecord
from hunklab.records.signs import signs_of
from hunklab.records.store import Store
from hunklab.records.task import Task
from hunklab.sweep.grades import grade_all, keep_verdict
from hunklab.sweep.grid import runs_own_code
from hunklab.sweep.progress import bar
from hunklab.sweep.tally import reply_fields, retry_fields, verdict_fields
from hunklab.tasks.repos import open_snapshot, read_repos


def rescore(output: StrPath, repos: StrPath | None = None) -> tuple[int, int]:
    """Returns how many trials were judged again, and how many of them changed. Calls and costs stay as they
    were spent. Only a run can redo the trials in which a user's own code, or a vote, chose the reply."""
    store = Store.existing(output)
    with sole_use(store.output):
        manifests, run = store.manifests(), store.last_run()
        clones = store.clones() | read_repos(repos)
        graded = {manifest.origin: manifest.params.get("grade") for manifest in manifests}
        own = {(cell.model, cell.condition) for cell in run.cells if runs_own_code(cell)} if run else set()
        rows = [row for row in store.stored_trials() if row.task_key and not row.samples]
        rows = [row for row in rows if row.slot[:2] not in own]
        rows.sort(key=lambda row: row.instance_id)
        judged, changed, to_grade = 0, 0, []
        with bar(len(rows), "trials judged") as progress:
            for row in rows:
                task = store.task_of(row)
                again = _judge_again(store, row, task, clones)
                judged += again is not None
                changed += again is not None and again != row
                if graded.get(row.origin):
                    to_grade.append((task, again or row))
                progress.n += 1
        grade_all(store, to_grade, clones)
    return judged, changed


def _judge_again(store: Store, row: TrialRecord, task: Task, clones: Mapping[str, str]) -> TrialRecord | None:
    details = store.details_of(row)
    if not details.attempts or details.protocol not in PROTOCOLS or details.calls[0]["stage"] == PREDICTION:
        return None
    snapshot, calls = (
        open_snapshot(task, clones),
        {call.key: call for call in store.calls_of(details) if call},
    )
    judged = []
    for old in details.attempts:
        if (call := calls.get(old["call"])) is None:
            raise HunklabError(
                f"{store.records / 'calls'} lacks a reply of {row.model} to {row.instance_id}."
            )
        verdict, new = judge_call(call, snapshot, details.protocol, details.repair)
        attempt: Attempt = {**old, **new}
        judged.append((verdict, attempt, call))
    # Earlier tiers of a cascade were passed over for good; within the last, the first patch ends the retries.
    last_tier = [entry for entry in judged if entry[1].get("tier") == judged[-1][1].get("tier")]
    verdict, attempt, call = next((entry for entry in last_tier if entry[0].patch), last_tier[-1])
    attempts = [entry[1] for entry in judged]
    pairs = list(zip(details.attempts, attempts, strict=True))
    unchanged = all(content_key(old) == content_key({k: dict(new)[k] for k in old}) for old, new in pairs)
    if row.outcome == Outcome.ERROR:  # only an edit that now lands makes the failed call needless
        unchanged = row.attempts is None or not any(old["reason"] and not new["reason"] for old, new in pairs)
    if unchanged and (row.outcome == Outcome.ERROR or verdict.patch == details.patch):
        return row
    details = replace(details, patch=verdict.patch, attempts=attempts)
    fields = dict.fromkeys(VERDICT) | verdict_fields(task, verdict) | reply_fields(attempt, call)
    if row.retry_attempted is not None:
        recovered = bool(verdict.patch) and attempt is not last_tier[0][1]
        fields |= retry_fields([entry[1] for entry in last_tier], recovered, row.retry_attempted)
    again = msgspec.structs.replace(row, signs=signs_of(details), **fields)
    return store.add_trial(keep_verdict(store, again, verdict.patch, row), details)
