"""An anonymised copy of the records that the numbers come from. It is written anew, and no file is copied."""

from collections.abc import Iterator, Mapping
from operator import attrgetter
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from hunklab.analysis.archive.redaction import Redaction
from hunklab.errors import HunklabError
from hunklab.records.findings import result_key
from hunklab.records.log import Line
from hunklab.records.record import TrialRecord
from hunklab.records.store import Store

Record = TypeVar("Record", bound=Line)
_DERIVED = attrgetter("outcome", "reason", "blame", "flags", "recovered_by", "cost", "spent", "outdated")


def names_in(store: Store, rows: list[TrialRecord]) -> Iterator[str]:
    """All that a table may show as a name."""
    for plan in store.manifests_in_force():
        yield from (*plan.tasks, *plan.difficulty.values())
        for cell in plan.cells:
            yield from (cell.model, cell.condition, cell.experiment, *cell.tiers, *cell.factors)
            yield from (value for value in cell.factors.values() if isinstance(value, str))
    for row in rows:
        yield from (*row.slot[:3], row.repo, row.tier or "", row.grounding or "")
        yield from (*row.answered_by, *row.providers, *row.extra)


def copy_records(
    store: Store, folder: Path, redaction: Redaction, name: str, params: Mapping[str, Any]
) -> None:
    """`name` and `params` go into the last manifest, so that the copy needs no option to be read alike."""

    def redacted(record: Record) -> Record:
        return msgspec.convert(redaction.of(msgspec.to_builtins(record)), type(record))

    copy, plans, findings, run = Store(folder), store.manifests_in_force(), store.findings(), store.last_run()
    for plan in plans:
        # A commit's hash finds its repository. Imports name their sources by path.
        settings = {key: value for key, value in plan.params.items() if key != "sources"}
        kept = redacted(replace(plan, name=name, params=settings, repos={}, commit=None, params_file=""))
        copy.add_manifest(replace(kept, version=plan.version, params=kept.params | dict(params)))
    for pin in store.pins():
        copy.add_pin(redacted(replace(pin, served=[])))
    cells = {(cell.model, cell.condition): cell for cell in run.cells} if run else {}
    for row in store.stored_trials():
        cell = cells.get(row.slot[:2]) if row.origin == "run" else None
        kept_row = redacted(replace(row, charges=store.charges_of(row, cell), details_at=None, grade_at=None))
        copy.add_trial(kept_row)
        if finding := findings and findings.get(result_key(row)):
            copy.add_finding(result_key(kept_row), redacted(finding))
    if list(map(_DERIVED, copy.current_trials())) != list(map(_DERIVED, store.current_trials())):
        raise HunklabError(
            f"The records of {store.output} would give other results once anonymised, so no archive was "
            "written. A word that is hidden may be one of hunklab's own."
        )
