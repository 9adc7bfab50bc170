"""The records of one study, under <output>/records/."""

import os
import time
import uuid
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import msgspec

from hunklab.errors import HunklabError
from hunklab.keys import KEY_LENGTH, content_key
from hunklab.records import chats, format1
from hunklab.records.blame import cause_of, flags_of, without_chance
from hunklab.records.call import Call, Message
from hunklab.records.costs import charge_of, cost_fields
from hunklab.records.factors import with_factors
from hunklab.records.findings import Finding, finding_fields
from hunklab.records.log import FORMAT, Log, Place
from hunklab.records.record import Cell, Charge, Manifest, Pin, TrialDetails, TrialRecord
from hunklab.records.task import Task

# Call keys start with a key of the model, so that a cell indexes only its own model's calls.
_CALL_GROUP = 8


def call_key(model: str, content: str) -> str:
    """From the content keys of a model and of all else that decides its answer."""
    return (model[:_CALL_GROUP] + content)[:KEY_LENGTH]


class Store:
    def __init__(self, output: str | os.PathLike[str]) -> None:
        self.output = Path(output).expanduser().absolute()
        self.records = self.output / "records"
        self.trials = Log(self.records / "trials")
        self.details = Log(self.records / "details")
        self.tasks = Log(self.records / "tasks")
        self.grades = Log(self.records / "grades")  # the fields of a Grade, with the test log
        self.steps = Log(self.records / "steps")  # what Trial.remember keeps
        self.spending = Log(self.records / "spending")  # the cost of each call that was paid for
        self.lessons = Log(self.records / "lessons")  # what a server refused, by the model's identity
        self.exports = Log(self.records / "exports")  # the patches of each exported predictions file
        self._findings = Log(self.records / "findings")
        self._manifests = Log(self.records / "manifests")
        self._pins = Log(self.records / "pins")
        self._calls: dict[str, Log] = {}

    @classmethod
    def existing(cls, output: str | os.PathLike[str]) -> Self:
        store = cls(output)
        if not store.records.is_dir():
            raise HunklabError(f"{output} is not a study's output folder: it has no records/.")
        return store

    def _calls_of(self, key: str) -> Log:
        group = key[:_CALL_GROUP]
        if group not in self._calls:
            self._calls[group] = Log(self.records / "calls" / group)
        return self._calls[group]

    def add_call(self, call: Call, earlier: Call | None = None) -> Place:
        """Messages that the `earlier` call of the same trial sent too are not stored again."""
        record = {name: value for name, value in vars(call).items() if value or value == 0}
        record["request"], record["model"] = call.request, call.model
        if earlier and earlier.request.get("messages") and call.request.get("messages"):
            parts = chats.pack(call.request["messages"], earlier.request["messages"])
            record |= {"request": call.request | {"messages": parts}, "after": earlier.key}
        return self._calls_of(call.key).put(call.key, record)[0]

    def answer(self, key: str, request: dict[str, Any]) -> tuple[Call, Place] | None:
        """The stored call for a request that is in hand, with no need to put its chat together."""
        place = self._calls_of(key).find(key)
        record = self._calls_of(key).get(key, place) if place else None
        return (msgspec.convert(record | {"request": request}, Call), place) if record and place else None

    def calls_of(self, details: TrialDetails) -> Iterator[Call | None]:
        """A trial's calls with their whole requests; None for one that the records lack."""
        known: dict[str, list[Message]] = {}
        for entry in details.calls:
            yield self.call(entry["key"], entry.get("at"), known)

    def call(
        self, key: str, place: Place | None = None, known: dict[str, list[Message]] | None = None
    ) -> Call | None:
        """`known` holds the chats that have been put together already, and gains this one."""
        known = {} if known is None else known
        chain = [self._calls_of(key).get(key, place)]
        seen = {key}
        while chain[-1] and (after := chain[-1].get("after")) and after not in known and after not in seen:
            seen.add(after)
            chain.append(self._calls_of(after).get(after))
        for record in filter(None, reversed(chain)):
            parts = record["request"].get("messages", [])
            known[record["key"]] = chats.unpack(parts, known.get(record.get("after", ""), []))
        if (record := chain[0]) is None:
            return None
        call = msgspec.convert(record, Call)
        return replace(call, request=call.request | {"messages": known[key]}) if known[key] else call

    def add_task(self, task: Task) -> None:
        if self.task(task.key) != task:
            self.tasks.put(task.key, task.fields())

    def task(self, key: str) -> Task | None:
        record = self.tasks.get(key)
        return msgspec.convert(record, Task) if record else None

    def task_of(self, row: TrialRecord) -> Task:
        if task := self.task(row.task_key or ""):
            return task
        raise HunklabError(f"{self.tasks.folder} lacks the task {row.instance_id}.")

    def add_trial(self, row: TrialRecord, details: TrialDetails | None = None) -> TrialRecord:
        """Append a row, which replaces any earlier one. With no details it keeps those of its `key`."""
        assert row.blame is None, "blame is worked out when a row is read, and never stored"
        if details is not None:
            key = uuid.uuid4().hex
            place, _ = self.details.put(key, vars(details))
            row = msgspec.structs.replace(row, key=key, details_at=place, patch_key=patch_key(details.patch))
        _, written = self.trials.put(row.key, _showable(msgspec.to_builtins(row)), row.written)
        return msgspec.structs.replace(row, v=FORMAT, written=written)

    def details_of(self, row: TrialRecord) -> TrialDetails:
        """Empty where the records have none, as for a Phase C result."""
        record = self.details.get(row.key, row.details_at) if row.key else None
        details = msgspec.convert(record or {}, TrialDetails)
        return format1.details(details) if record and record["v"] == 1 else details

    def patch_of(self, row: TrialRecord) -> str:
        """Never an empty patch in place of one that is lost, which would be graded as the model's."""
        patch = self.details_of(row).patch
        if not patch and row.outcome not in ("rejected", "error"):
            raise HunklabError(
                f"{self.details.folder} lacks the patch of {row.model} × {row.condition}, {row.instance_id}. "
                "Run the command that made the trial again; it costs no call."
            )
        return patch

    def grade_of(self, row: TrialRecord) -> dict[str, Any]:
        return (self.grades.get(row.grade_key, row.grade_at) if row.grade_key else None) or {}

    def all_trials(self) -> list[TrialRecord]:
        """Every row that was ever written, oldest first."""
        return self.trials.read(TrialRecord)

    def stored_trials(self, run: Manifest | None = None) -> list[TrialRecord]:
        """The row that stands for each trial of a run, by default the last, and for each imported or scored
        one, under its present names. These are the rows to change and add again.

        Rows from other settings, another version of a task or other model weights stay on disk, unlisted.
        """
        latest = {
            row.slot: row for row in self.rows_of(run or self.last_run() or Manifest(name="", origin="run"))
        }
        return [format1.row(row, self.details_of) if row.v == 1 else row for row in latest.values()]

    def rows_of(self, run: Manifest) -> Iterator[TrialRecord]:
        """All rows of those trials, oldest first."""
        pinned = {pin.model: pin.identity for pin in self.pins()}
        named = {(cell.model, cell.condition, cell.setup): cell for cell in run.cells}
        renamed = {setup: cell for cell in run.cells if cell.basis for setup in (cell.setup, *cell.earlier)}
        for row in self.all_trials():
            if row.origin == "run":
                cell = named.get((row.model, row.condition, row.setup or "")) or renamed.get(row.setup or "")
                if (
                    cell is None
                    or row.identity != (cell.identity or pinned.get(cell.model))
                    or row.task_key != run.tasks.get(row.instance_id)
                    or row.repeat >= run.repeats
                ):
                    continue
                if row.model != cell.model or row.condition != cell.condition:
                    row = msgspec.structs.replace(row, model=cell.model, condition=cell.condition)
            yield row

    def current_trials(self, cell: tuple[str, str] | None = None) -> list[TrialRecord]:
        """The same trials as everyone is shown them: each with its cause, and its cost at today's prices."""
        run = self.last_run()
        cells = {(planned.model, planned.condition): planned for planned in run.cells} if run else {}
        counted, findings = dict[str, int](), self.findings()
        rows = [
            row
            for row in without_chance(self.stored_trials(run))
            if cell in (None, (row.model, row.condition))
        ]
        # A shared call counts for the first cell of the params, whichever happened to pay for it.
        place = {name: number for number, name in enumerate(cells)}
        rows.sort(key=lambda row: place.get((row.model, row.condition), len(place)))
        shown = [
            self._shown(
                row, cells[row.model, row.condition] if row.origin == "run" else None, counted, findings
            )
            for row in rows
        ]
        return with_factors(shown, cells)

    def _shown(
        self, row: TrialRecord, cell: Cell | None, counted: dict[str, int], findings: dict[str, Finding]
    ) -> TrialRecord:
        cause = cause_of(row)
        fields: dict[str, Any] = cause._asdict() if cause else {}
        if cause and findings:
            fields |= finding_fields(row, cause.blame, findings)
        if row.signs or row.had_code is False:
            fields["flags"] = flags_of(row, cause)
        prices = cell.prices if cell else []
        if charges := self.charges_of(row, cell):
            fields |= cost_fields(charges, prices, counted)
        elif row.cost is not None:
            fields |= {"cost": None} if prices == [None] else {"spent": row.cost}
        if cell and cell.code and row.code != cell.code:
            fields["outdated"] = True
        if cell and cell.tiers and row.tier_number is not None:
            fields["tier"] = cell.tiers[row.tier_number]
        return msgspec.structs.replace(row, **fields) if fields else row

    def charges_of(self, row: TrialRecord, cell: Cell | None) -> tuple[Charge, ...]:
        """A row from format 1 has only totals. Its calls follow one another up the tiers."""
        if row.charges or not (cell and any(cell.prices)):
            return row.charges
        calls = [call for call in self.calls_of(self.details_of(row)) if call]
        tiers = {name: number for number, name in enumerate(cell.tiers)}
        if len(calls) != row.calls or (tiers and any(call.model not in tiers for call in calls)):
            return ()
        return tuple(charge_of(call, tiers.get(call.model, 0)) for call in calls)

    def add_finding(self, key: str, finding: Finding) -> None:
        self._findings.put(key, _showable(msgspec.to_builtins(finding)))

    def findings(self) -> dict[str, Finding]:
        """The last for each `result_key`."""
        return {finding.key: finding for finding in self._findings.read(Finding)}

    def add_manifest(self, manifest: Manifest) -> None:
        self._manifests.put(manifest.origin, msgspec.to_builtins(manifest) | {"made": time.time()})

    def manifests(self) -> list[Manifest]:
        return [format1.manifest(m) if m.v == 1 else m for m in self._manifests.read(Manifest)]

    def clones(self) -> dict[str, str]:
        """All that --repos has named for this study. The later name stands."""
        return {slug: path for manifest in self.manifests() for slug, path in manifest.repos.items()}

    def last_run(self) -> Manifest | None:
        return next((m for m in reversed(self.manifests()) if m.origin == "run"), None)

    def manifests_in_force(self) -> list[Manifest]:
        """Every import's and scoring's, and then the last run's."""
        return [*(m for m in self.manifests() if m.origin != "run"), *filter(None, [self.last_run()])]

    def add_pin(self, pin: Pin) -> None:
        self._pins.put(pin.identity, msgspec.to_builtins(pin))

    def pins(self) -> list[Pin]:
        pins = self._pins.read(Pin)
        manifests = self.manifests() if pins and pins[0].v == 1 else []
        return [format1.pin(pin, manifests) if pin.v == 1 else pin for pin in pins]


def patch_key(patch: str) -> str | None:
    return content_key(patch) if patch else None


def _showable(value: Any) -> Any:
    """A row's texts go into frames and files, which cannot hold the stand-ins for a file's stray bytes."""
    if isinstance(value, str):
        return value if value.isascii() else value.encode("utf-8", "backslashreplace").decode()
    if isinstance(value, dict):
        return {name: _showable(inner) for name, inner in value.items()}
    return [_showable(inner) for inner in value] if isinstance(value, list | tuple) else value
