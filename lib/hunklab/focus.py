"""What a study's analysis is to compare, and which tasks it leaves out. It changes no trial."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from typing import Any, Literal

from hunklab.errors import HunklabError, nearest
from hunklab.files import StrPath, read_text

Axis = Literal["conditions", "models"]
AXES: tuple[Axis, ...] = ("conditions", "models")
CellName = tuple[str, str]  # model, condition
Pair = tuple[CellName, CellName]
_MODEL, _CONDITION, _CELL = range(3)
_MOST_NAMED = 3


def read_ids(file: StrPath) -> list[str]:
    """Task ids, one a line. A line that starts with # is a comment."""
    lines = (line.strip() for line in read_text(file).split("\n"))
    return [line for line in lines if line and not line.startswith("#")]


def all_pairs(cells: Sequence[CellName], axis: Axis) -> Iterator[Pair]:
    """Conditions within each model, or models within each condition."""
    held = _MODEL if axis == "conditions" else _CONDITION
    places = {name: place for place, name in enumerate(dict.fromkeys(cell[held] for cell in cells))}
    conditions = {model: {c for m, c in cells if m == model} for model, _ in cells}
    for first, second in combinations(sorted(cells, key=lambda cell: places[cell[held]]), 2):
        # Imported runs share no condition, as each brings its own harness.
        if first[held] == second[held] or (
            axis == "models" and conditions[first[0]].isdisjoint(conditions[second[0]])
        ):
            yield first, second


def planned_pairs(
    cells: Sequence[CellName], baseline: str | None, comparisons: Sequence[Sequence[str]]
) -> list[Pair]:
    """All others against the baseline, then the listed pairs. A name is a condition's, a model's, or a
    cell's as MODEL|CONDITION."""
    found: list[Pair] = []
    if baseline:
        kind, base = _named(cells, baseline)
        others = [cell for cell in cells if cell not in base]
        if not others:
            raise HunklabError(f"There is nothing to compare with the baseline {baseline!r}.")
        for name in dict.fromkeys(_names(cell)[kind] for cell in others):
            found += _matched([cell for cell in others if _names(cell)[kind] == name], base, kind)
        found.sort(key=lambda pair: (cells.index(pair[1]), cells.index(pair[0])))
    for names in comparisons:
        if isinstance(names, str) or len(names) != 2 or names[0] == names[1]:
            raise HunklabError(f"A comparison is two different names, as in [new, old]; found {names!r}.")
        (kind, first), (other_kind, second) = (_named(cells, name) for name in names)
        if {kind, other_kind} == {_MODEL, _CONDITION}:
            raise HunklabError(f"Cannot compare {names[0]!r} with {names[1]!r}: only one is a model.")
        found += _matched(first, second, kind if kind == other_kind else _CELL)
    once = {frozenset(pair): pair for pair in reversed(found)}
    return [pair for pair in dict.fromkeys(found) if once[frozenset(pair)] == pair]


def _names(cell: CellName) -> tuple[str, str, str]:
    return (*cell, "|".join(cell))


def _named(cells: Sequence[CellName], name: str) -> tuple[int, list[CellName]]:
    kinds = [kind for kind in (_MODEL, _CONDITION, _CELL) if any(_names(c)[kind] == name for c in cells)]
    if not kinds:
        known = [known for cell in cells for known in _names(cell)]
        raise HunklabError(f"No model or condition is named {name!r}. {nearest(str(name), known)}".strip())
    if len(kinds) > 1:
        raise HunklabError(f"{name!r} names both a model and a condition. Rename one of them.")
    return kinds[0], [cell for cell in cells if _names(cell)[kinds[0]] == name]


def _matched(first: list[CellName], second: list[CellName], kind: int) -> list[Pair]:
    """With all else held, wherever the two have anything else in common."""
    pairs = [(one, other) for one, other in product(first, second) if one != other]
    held = [pair for pair in pairs if kind != _CELL and pair[0][1 - kind] == pair[1][1 - kind]]
    return held or pairs


@dataclass(frozen=True)
class Focus:
    baseline: str | None = None
    comparisons: Sequence[Sequence[str]] = ()
    leave_out: Sequence[str] = ()

    @classmethod
    def of(
        cls,
        params: Mapping[str, Any],
        baseline: str | None = None,
        comparisons: Sequence[Sequence[str]] | None = None,
        leave_out: Iterable[str] | StrPath | None = None,
    ) -> "Focus":
        """As the stored params say, but for what is given. `leave_out` holds ids, or is a file of them."""
        if baseline is None and comparisons is None:
            baseline, comparisons = params.get("baseline"), params.get("comparisons")
        if isinstance(leave_out, str | os.PathLike):
            leave_out = read_ids(leave_out)
        ids = params.get("leave_out", ()) if leave_out is None else leave_out
        return cls(baseline, comparisons or (), list(dict.fromkeys(ids)))

    def notice(self, study: str, left_out: Sequence[str]) -> str:
        """`left_out` are those of the listed tasks that the study has."""
        more = f" and {len(left_out) - _MOST_NAMED} more, listed in the table left_out"
        named = ", ".join(left_out[:_MOST_NAMED]) + more * (len(left_out) > _MOST_NAMED)
        absent = len(self.leave_out) - len(left_out)
        missed = f"Tasks to leave out that {study} does not have: {absent}."
        return " ".join([f"Left out: {named}."] * bool(named) + [missed] * (absent > 0))
