"""`hunklab import`: other tools' runs, stored as trials."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec

from hunklab import __version__
from hunklab.errors import HunklabError
from hunklab.files import StrPath
from hunklab.keys import content_key
from hunklab.locks import sole_use
from hunklab.outside import trials
from hunklab.outside.formats import FORMATS, phase_c
from hunklab.outside.runs import Found, name_runs, source_of, trials_of
from hunklab.outside.survey import Run, survey
from hunklab.reasons import Outcome
from hunklab.records.patches import changes_of
from hunklab.records.record import Cell, Manifest, Slot, TrialDetails, TrialRecord
from hunklab.records.store import Store
from hunklab.records.task import Task, difficulties
from hunklab.sweep.grades import keep_verdict, with_grade

RULES = 1  # of reading; raise it where a change should reach trials that are already imported


@dataclass
class Imported:
    trials: int = 0
    new: int = 0  # or changed since the last import
    runs: dict[str, str] = field(default_factory=dict)  # the condition of each run -> its tool
    problems: list[str] = field(default_factory=list)  # what was passed over, and why


def import_runs(
    path: StrPath,
    output: StrPath,
    tasks: StrPath | None = None,
    repos: StrPath | None = None,
    *,
    grade: bool = True,
    replay: bool = False,
) -> Imported:
    """Store the trials of every run in a file or folder. With `tasks`, patches with no verdict are graded."""
    if replay and tasks is None:
        raise HunklabError("A replay needs each task's repository and tests: give --tasks.")
    store, given = Store(output), Path(path).expanduser().resolve()
    found = survey(given, store.output)
    if not (found.runs or found.results):
        tools = ", ".join(format.NAME for format in FORMATS)
        raise HunklabError(
            " ".join(found.problems[:5])
            or f"{path} holds no run of {tools}, and no Phase C result file. "
            "For predictions or replies alone, use `hunklab score`."
        )
    done, work = Imported(problems=found.problems), None
    if tasks is not None:
        from hunklab.outside.recovery import Work  # with the sandbox and the graders

        work = Work(store, tasks, repos, done.problems)
    known, clones = (work.tasks, work.repos) if work else ({}, {})
    for file in found.results:
        try:
            done.trials += phase_c.import_results(file, output)
        except HunklabError as error:
            if file == given:
                raise
            done.problems.append(str(error))
    if found.runs:
        with sole_use(store.output):
            runs = _store_runs(store, found.runs, known, clones, done)
            if work:
                work.name_unknown(runs)
                if grade:
                    work.grade(runs)
                if replay:
                    work.replay(runs, grade)
    if not done.trials:
        raise HunklabError(" ".join(done.problems[:5]) or f"{path} holds no trial.")
    done.problems = list(dict.fromkeys(done.problems))
    return done


def _store_runs(
    store: Store, runs: list[Run], tasks: dict[str, Task], clones: dict[str, str], done: Imported
) -> dict[str, Run]:
    stored = {row.slot: row for row in store.stored_trials()}
    manifests, whole = store.manifests(), store.details.stored_keys()
    digests = defaultdict[str, set[str]](set)
    for row in stored.values():
        digests[row.condition].add(row.setup or "none")
    earlier = {source: name for old in manifests for name, source in old.params.get("sources", {}).items()}
    named = dict(zip(name_runs(runs, earlier, digests), runs, strict=True))
    for name, run in named.items():
        models, keys, graded, before = Counter[str](), {}, False, done.new
        for found in trials_of(run, done.problems, sorted({slot[0] for slot in stored if slot[1] == name})):
            slot = (found.model, name, found.episode.instance_id, found.repeat)
            task, old = tasks.get(found.episode.instance_id), stored.get(slot)
            row = _add(store, slot, found, task, old if old and old.key in whole else None)
            models[found.model] = max(models[found.model], found.repeat + 1)
            keys[row.instance_id], graded = row.task_key or "", graded or bool(row.graded_by)
            done.trials, done.new = done.trials + 1, done.new + (row is not old)
        if not models:
            continue
        done.runs[name] = run.format.NAME
        manifest = Manifest(
            name="",  # the output folder's, as it may gather several imports
            origin="import",
            cells=[Cell(model, name, "") for model in models],
            tasks=keys,
            difficulty=difficulties(tasks[name] for name in keys if name in tasks),
            repeats=max(models.values()),
            params={
                "models": [{"name": model} for model in models],
                "conditions": [{"name": name, "kind": run.format.NAME}],
                "sources": {name: source_of(run)},
                "grade": graded or bool(tasks),
            },
            repos=clones,
            version=__version__,
        )
        if done.new > before or not any(_covers(old, manifest) for old in manifests):
            store.add_manifest(manifest)
    return named


def _covers(old: Manifest, new: Manifest) -> bool:
    same = old.params.get("sources") == new.params["sources"] and new.repos.items() <= old.repos.items()
    return same and new.difficulty.items() <= old.difficulty.items() and new.tasks.keys() <= old.tasks.keys()


def _add(store: Store, slot: Slot, found: Found, task: Task | None, old: TrialRecord | None) -> TrialRecord:
    """The row that stands for this trial, which is `old` if nothing is new."""
    episode, grade = found.episode, found.grade
    if grade:
        grade = replace(grade, key=content_key(episode.instance_id, episode.patch, vars(grade)))
    code = content_key(__version__, RULES, episode.patch, episode.exit.words, grade and grade.key)[:12]
    if old and old.setup and not episode.digest:  # its file has gone, or is being written again
        return old
    if (
        old
        and (old.setup or "", old.code) == (episode.digest, code)
        and (not task or old.task_key == task.key)
    ):
        return old
    calls = trials.calls_of(episode, found.model)
    kept = store.details_of(old) if old and old.setup == episode.digest else TrialDetails()
    if len(kept.calls) == len(calls):
        places = [entry.get("at") for entry in kept.calls]
    else:
        places = [store.add_call(call) for call in calls]
    details = TrialDetails(
        episode.patch or "",
        calls=[
            {"key": call.key, "stage": "agent", "reused": False, "reason": call.reason, "at": place}
            for call, place in zip(calls, places, strict=True)
        ],
        events=list(trials.events_of(episode, calls)),
    )
    names = {"model": slot[0], "condition": slot[1], "repeat": slot[3], "setup": episode.digest or None}
    row = trials.row_of(episode, calls, details, code=code, task_key=old and old.task_key, **names)
    if task:
        store.add_task(task)
        gold, ours = ({change.path for change in changes_of(text)} for text in (task.patch, details.patch))
        touched = gold <= ours if gold and ours else None
        row = msgspec.structs.replace(row, repo=task.repo, task_key=task.key, gold_files_touched=touched)
    if grade and (row.outcome == Outcome.NOT_GRADED or grade.outcome is not Outcome.NOT_GRADED):
        row = msgspec.structs.replace(
            with_grade(store, row, grade, found.graded_by), reason=None, detail=None
        )
    elif old and old.graded_by == "hunklab":
        row = keep_verdict(store, row, details.patch, old)
    if (
        old
        and kept.calls
        and kept.patch == details.patch
        and old.outcome == row.outcome
        and "replay" in old.extra
    ):
        details.events.extend(event for event in kept.events if event["kind"] == "replay")
        if not task or old.task_key == task.key:
            row = msgspec.structs.replace(row, extra=old.extra, recovered_by=old.recovered_by)
    return store.add_trial(row, details)
