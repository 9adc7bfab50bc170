"""What a figure or table must know beyond a trial's own row, kept in two columns of the frame.

Columns outlast filtering, renaming, `concat` and Parquet, which a frame's `attrs` do not.
"""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from hunklab.keys import content_key
from hunklab.reasons import Outcome
from hunklab.records.record import Manifest, TrialRecord
from hunklab.records.store import Store

UNRECORDED = "not recorded"
SHORT_KEY = 12
_HOW_ASKED = ("base_url", "max_tokens", "window", "temperature", "top_p", "extra_body", "tiers")
_OF_A_CONDITION = ("kind", "retries", "max_rounds", "gate")
_RESULT = attrgetter(
    *("model", "condition", "instance_id", "repeat", "requests", "patch_key", "outcome", "reason", "blame"),
    *("why_finding", "latency_s", "cost"),
)


class Source(msgspec.Struct, frozen=True):
    """An output folder, as it stood when it was read."""

    study: str
    records: str  # their key, which leaves out when and in what order they were written
    commit: str
    hunklab: str
    tasks: int
    planned: int  # trials
    missing: int  # planned trials that have no record
    graded: bool  # whether "resolved" was measured


class Facts(msgspec.Struct, frozen=True, omit_defaults=True):
    """Of one cell. They hold no name of a model or condition, which the user may change, and no address."""

    source: Source
    place: int = 0  # among the cells of its source
    trials: int = 0
    model: dict[str, Any] = {}
    condition: dict[str, Any] = {}
    levers: dict[str, str] = {}  # prompt lever -> the key of its text
    factors: dict[str, Any] = {}
    strict: bool = False  # if its trials are scored replies, another cell has them too


def with_facts(frame: pd.DataFrame, store: Store, rows: Sequence[TrialRecord]) -> tuple[pd.DataFrame, Source]:
    """The frame of these rows with the columns `study` and `cell_facts`."""
    run = store.last_run() or Manifest(name="", origin="run")
    plans = store.manifests_in_force()
    planned = len(run.cells) * len(run.tasks) * run.repeats
    # With no usable patch at all, only the settings can tell whether one would have been graded.
    ungraded = (frame["outcome"] == Outcome.NOT_GRADED).any()
    content = b"".join(sorted(map(msgspec.json.encode, map(_RESULT, rows))))
    source = Source(
        study=next((plan.name for plan in reversed(plans) if plan.name), store.output.name),
        records=hashlib.sha256(content).hexdigest()[:SHORT_KEY],
        commit=distinct(plan.commit for plan in plans),
        hunklab=distinct(plan.version for plan in plans),
        tasks=frame["instance_id"].nunique(),
        planned=planned,
        missing=max(0, planned - int((frame["origin"] == "run").sum())),
        graded=was_graded(frame) or (not ungraded and any(plan.params.get("grade") for plan in plans)),
    )
    models = _models(store, plans)
    conditions = {settings["name"]: settings for settings in run.params.get("conditions", ())}
    factors = {cell.condition: cell.factors for cell in run.cells}
    codes = frame.groupby(["model", "condition"], sort=False).ngroup().to_numpy(np.int64)
    _, firsts, sizes = np.unique(codes, return_index=True, return_counts=True)
    facts = [
        Facts(
            source,
            place,
            int(sizes[place]),
            models.get(model, {}),
            _known({name: conditions.get(condition, {}).get(name) for name in _OF_A_CONDITION}),
            {name: _key(text) for name, text in run.levers.get(condition, {}).items()},
            factors.get(condition, {}),
            condition == "strict",
        )
        for place, (model, condition) in enumerate(frame[["model", "condition"]].iloc[firsts].to_numpy())
    ]
    texts = pd.Index([msgspec.json.encode(one).decode() for one in facts])
    return frame.assign(study=source.study, cell_facts=pd.Categorical.from_codes(codes, texts)), source


def was_graded(trials: pd.DataFrame) -> bool:
    return bool(trials["outcome"].isin([Outcome.RESOLVED, Outcome.UNRESOLVED]).any())


def distinct(values: Iterable[str | None], otherwise: str = UNRECORDED) -> str:
    return ", ".join(dict.fromkeys(filter(None, values))) or otherwise


def _models(store: Store, plans: Sequence[Manifest]) -> dict[str, dict[str, Any]]:
    found = {model["name"]: dict(model) for plan in plans for model in plan.params.get("models", ())}
    pins = store.pins()
    current = {pin.model: pin.identity for pin in pins}
    for pin in pins:
        if pin.identity == current[pin.model]:
            said = {"changed": True} if pin.changed else {"facts": pin.facts, "identity": pin.identity}
            found.setdefault(pin.model, {}).update(said)
    return {name: _model(settings) for name, settings in found.items()}


def _model(settings: Mapping[str, Any]) -> dict[str, Any]:
    identity, said = settings.get("identity"), settings.get("facts", {})
    return _known(
        {
            # Where the server gives no digest, the key of what it did say about the model.
            "digest": "+".join(_digests(said)) or (identity and f"identity {identity[:SHORT_KEY]}"),
            "max_tokens": settings.get("max_tokens"),
            "changed": settings.get("changed"),
            "tiers": len(settings.get("tiers") or ()),
            "weights": identity and _key(identity, *map(settings.get, _HOW_ASKED)),  # and how they were asked
            "asked_for": _key(settings.get("model") or settings.get("name")),
        }
    )


def _digests(said: Any) -> Iterator[str]:
    """A model's digest, or each tier's in a cascade."""
    if isinstance(said, dict):
        if said.get("digest"):
            yield str(said["digest"]).removeprefix("sha256:")[:SHORT_KEY]
        for value in said.values():
            yield from _digests(value)


def _key(*parts: object) -> str:
    return content_key(*parts)[:SHORT_KEY]


def _known(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value}
