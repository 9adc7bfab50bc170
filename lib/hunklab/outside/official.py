"""Predictions for the official SWE-bench harness, and its reports read back in."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict, replace
from pathlib import Path

from hunklab.errors import HunklabError
from hunklab.keys import content_key
from hunklab.outside.reports import read_grades
from hunklab.reasons import Outcome
from hunklab.records.grade import Grade
from hunklab.records.record import TrialRecord
from hunklab.records.store import Store
from hunklab.sweep.grades import with_grade

_WITH_PATCH = (Outcome.RESOLVED, Outcome.UNRESOLVED, Outcome.NOT_GRADED)
# Ends each export's model_name_or_path, which the harness puts in the paths of its reports.
_TAG = re.compile(r"hunklab-[0-9a-f]{16}")


def export(output_dir: str | os.PathLike[str]) -> list[Path]:
    """Write predictions/, one file for each model, condition and repeat.

    A trial with no usable patch has an empty one, which the harness counts as not resolved.
    """
    store = Store.existing(output_dir)
    cells: dict[tuple[str, str, int], dict[str, str]] = defaultdict(dict)
    for trial in store.stored_trials():
        if trial.origin != "import":
            cells[trial.model, trial.condition, trial.repeat][trial.instance_id] = _patch(store, trial)
    if not cells:
        raise HunklabError(f"{output_dir} has no trial to export. Imported trials are not exported.")
    ledger, folder, written = store.exports, store.output / "predictions", []
    folder.mkdir(exist_ok=True)
    stems = {cell: _stem(*cell) for cell in cells}
    for cell, patches in sorted(cells.items()):
        stem = stems[cell]
        if sum(other.lower() == stem.lower() for other in stems.values()) > 1:
            stem += f"__{content_key(cell)[:8]}"
        # Other patches get another name, so neither we nor the harness can mistake an old report for theirs.
        tag = f"hunklab-{content_key(cell, patches)[:16]}"
        if ledger.get(tag) is None:
            ledger.put(tag, {"cell": cell, "patches": {name: content_key(p) for name, p in patches.items()}})
        rows = (
            {"instance_id": name, "model_name_or_path": f"{stem}__{tag}", "model_patch": patch}
            for name, patch in sorted(patches.items())
        )
        written.append(folder / f"{stem}.jsonl")
        written[-1].write_text("".join(json.dumps(row) + "\n" for row in rows))
    return written


def read_reports(output_dir: str | os.PathLike[str], paths: Iterable[str | os.PathLike[str]]) -> int:
    """Give trials the official verdicts on their patches, and return how many got one.

    A path is a run's report, a task's report.json, or a folder with either. A trial whose patch has
    changed since the export keeps its own outcome, as does one on which the harness itself failed.
    """
    store = Store.existing(output_dir)
    ledger, renamed = store.exports, _renamed(store)
    current = {trial.slot: trial for trial in store.stored_trials()}
    verdicts: dict[tuple[str, str, str, int], Grade] = {}
    for file in (file for path in paths for file in _report_files(Path(path).expanduser())):
        tag = _tag_of(file)
        exported = ledger.get(tag) if tag else None
        if exported is None:
            raise HunklabError(
                f"{file} is not a report on predictions that were exported from {output_dir}. "
                "Keep the names that the harness gave its files and folders."
            )
        model, condition, repeat = exported["cell"]
        model, condition = renamed.get((model, condition), (model, condition))
        for name, grade in read_grades(file):
            trial = current.get((model, condition, name, repeat))
            patch = _patch(store, trial) if trial else ""
            if not trial or not patch or exported["patches"].get(name) != content_key(patch):
                continue
            _check_patch(file, patch)
            earlier = verdicts.get(trial.slot)
            if earlier and {earlier.outcome, grade.outcome} == {Outcome.RESOLVED, Outcome.UNRESOLVED}:
                raise HunklabError(
                    f"The reports disagree on {name} for {model}, {condition}. Give one run's."
                )
            if not earlier or _weight(grade) > _weight(earlier):
                verdicts[trial.slot] = replace(grade, key=content_key(name, patch, asdict(grade)))
    for slot, grade in verdicts.items():
        trial = current[slot]
        # A report does not say which FAIL_TO_PASS tests pass with no patch. Our own controls may have.
        if (trial.grade_cause or "").startswith("not_fixed:") and grade.outcome is Outcome.UNRESOLVED:
            same = grade.f2p_passed == trial.f2p_passed
            grade = replace(grade, cause=trial.grade_cause) if same else grade
        if trial.grade_key != grade.key and not (trial.graded_by and grade.outcome is Outcome.NOT_GRADED):
            store.add_trial(with_grade(store, trial, grade, "official"))
    return sum(grade.outcome is not Outcome.NOT_GRADED for grade in verdicts.values())


def _weight(grade: Grade) -> int:
    """A run's report lists as an infrastructure failure any failed task whose log has certain words. The
    task's own report knows whether its tests ran, so that one stands."""
    return 2 if grade.f2p_total is not None else int(grade.outcome is Outcome.NOT_GRADED)


def _renamed(store: Store) -> dict[tuple[str, str], tuple[str, str]]:
    """From the names that a cell had when it was exported to those that it has now."""
    run = store.last_run()
    now = {s: (c.model, c.condition) for c in (run.cells if run else ()) for s in (c.setup, *c.earlier)}
    cells = (cell for manifest in store.manifests() for cell in manifest.cells)
    return {(cell.model, cell.condition): now[cell.setup] for cell in cells if cell.setup in now}


def _patch(store: Store, trial: TrialRecord) -> str:
    return store.patch_of(trial) if trial.outcome in _WITH_PATCH else ""


def _stem(model: str, condition: str, repeat: int) -> str:
    names = (re.sub(r"[^A-Za-z0-9_.-]+", "-", name).strip(".-")[:60] for name in (model, condition))
    return "__".join([*names, f"r{repeat}"])


def _tag_of(file: Path) -> str | None:
    tags = _TAG.findall(str(file.absolute().parent.parent.name if file.name == "report.json" else file.name))
    return tags[0] if tags else None


def _report_files(path: Path) -> list[Path]:
    if not path.exists():
        raise HunklabError(f"{path} does not exist.")
    files = sorted(file for file in path.rglob("[!.]*.json") if _tag_of(file)) if path.is_dir() else [path]
    if not files:
        raise HunklabError(f"{path} holds no report on predictions that hunklab exported.")
    return files


def _check_patch(file: Path, patch: str) -> None:
    """The harness keeps the patch that it ran beside a task's report."""
    kept = file.with_name("patch.diff")
    if file.name == "report.json" and kept.exists():
        lines = patch.encode("utf-8", "surrogateescape").splitlines()
        if kept.read_bytes().splitlines() != lines:
            raise HunklabError(f"{kept} is not the patch that was exported, so {file} is not about it.")
