"""A study's trials as a pandas frame."""

import os
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa

from hunklab.analysis.facts import with_facts
from hunklab.records.record import INTERNAL, Manifest, TrialRecord
from hunklab.records.store import Store

_FIELDS = {field.name: field.type for field in msgspec.structs.fields(TrialRecord)}
_FIRST = (
    "model",
    "condition",
    "instance_id",
    "repo",
    "repeat",
    "outcome",
    "reason",
    "blame",
    "strict_reason",
)
COLUMNS = (*_FIRST, *(name for name in _FIELDS if name not in (*_FIRST, *INTERNAL, "key")), "key")

_AT_A_TIME = 2_000  # rows, whose fields then stay in the processor's cache
# Arrow reads a list with gaps three times as fast as pandas does.
_ARROW = {str: pa.large_string(), int: pa.int64(), bool: pa.bool_(), float: pa.float64()}
_TYPES: dict[object, Any] = {kind: arrow for plain, arrow in _ARROW.items() for kind in (plain, plain | None)}
_NULLABLE: dict[object, Any] = {int | None: pd.Int64Dtype(), bool | None: pd.BooleanDtype()}


def load(output_dir: str | os.PathLike[str]) -> pd.DataFrame:
    """One row for each current trial, in the order of the params. What is not known is missing, never 0."""
    store = Store.existing(output_dir)
    rows = store.current_trials()
    return with_facts(to_frame(rows, store.manifests()), store, rows)[0]


def to_frame(trials: Sequence[TrialRecord], manifests: Sequence[Manifest] = ()) -> pd.DataFrame:
    # The last run names the order; imports and scorings follow in the order they were made.
    plans = [m for m in manifests if m.origin == "run"][-1:] + [m for m in manifests if m.origin != "run"]
    cells = [cell for plan in plans for cell in plan.cells]
    model = _places((cell.model for cell in cells), (row.model for row in trials))
    condition = _places((cell.condition for cell in cells), (row.condition for row in trials))
    task = _places((task for plan in plans for task in plan.tasks), (row.instance_id for row in trials))
    rows = sorted(
        trials, key=lambda r: (model[r.model], condition[r.condition], task[r.instance_id], r.repeat)
    )
    pieces: dict[str, list[Any]] = {name: [] for name in COLUMNS}
    for start in range(0, len(rows) or 1, _AT_A_TIME):
        values = list(chain.from_iterable(map(msgspec.structs.astuple, rows[start : start + _AT_A_TIME])))
        for place, (name, kind) in enumerate(_FIELDS.items()):
            if name in pieces:
                pieces[name].append(_piece(values[place :: len(_FIELDS)], kind))
    columns = {name: _column(found, _FIELDS[name]) for name, found in pieces.items()}
    for name in dict.fromkeys(name for row in rows for name in row.extra if name not in columns):
        columns[name] = pd.Series([row.extra.get(name) for row in rows], dtype=object).convert_dtypes()
    if "difficulty" not in columns and (known := {k: v for m in plans for k, v in m.difficulty.items()}):
        columns["difficulty"] = _column([_piece([known.get(row.instance_id) for row in rows], str)], str)
    return pd.DataFrame(columns, copy=False)


def cache_share(cached_tokens: int | None, prompt_tokens: int | None) -> float | None:
    return cached_tokens / prompt_tokens if cached_tokens is not None and prompt_tokens else None


def _piece(values: list[Any], kind: object) -> Any:
    if kind not in _TYPES:
        return np.fromiter(values, object, len(values))
    unused = values[:1] == [None] and values.count(None) == len(values)
    return pa.nulls(len(values), _TYPES[kind]) if unused else pa.array(values, _TYPES[kind])


def _column(pieces: list[Any], kind: object) -> Any:
    if kind not in _TYPES:
        return pd.Series(np.concatenate(pieces), dtype=object)
    column = pa.concat_arrays(pieces).to_pandas(types_mapper=lambda _: _NULLABLE.get(kind))
    return column.copy()  # Arrow's buffers are read-only


def _places(planned: Iterable[str], found: Iterable[str]) -> dict[str, int]:
    """The planned names first, any others after them by the alphabet."""
    return {name: place for place, name in enumerate(dict.fromkeys([*planned, *sorted(set(found))]))}
