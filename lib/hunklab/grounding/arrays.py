"""Sums and maxima over groups, which the signals of pieces are made of."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[Any]  # floats, or counts
Indices = NDArray[np.intp]
Columns = dict[str, Numbers]


def numbered(values: Iterable[Hashable]) -> Indices:
    """Equal values get equal numbers, from 0 up."""
    seen: dict[Hashable, int] = {}
    return np.array([seen.setdefault(value, len(seen)) for value in values], np.intp)


def placed(values: Mapping[str, float], places: Mapping[str, int], size: int) -> Numbers:
    """Each value at the place of its key, and 0 elsewhere. Keys that have no place are left out."""
    found = np.zeros(size)
    for key in values.keys() & places.keys():
        found[places[key]] = values[key]
    return found


def total(group: Indices, values: Numbers, size: int = 0) -> Numbers:
    return np.bincount(group, values, size).astype(float)


def most(group: Indices, values: Numbers) -> Numbers:
    """For each group, the largest of its values, which are not negative."""
    found = np.zeros(group.max() + 1)
    np.maximum.at(found, group, values)
    return found


def beside(group: Indices, values: Numbers, step: int) -> Numbers:
    """The value that lies so many places earlier, or 0 where that is in another group or before the start."""
    other = np.arange(len(group)) - step
    inside = other.clip(0, len(group) - 1)
    return np.where((other == inside) & (group[inside] == group), values[inside], 0)


def of_best(values: Numbers) -> Numbers:
    return np.asarray(values / (values.max() or 1))


def rarity(found: Numbers, of: int | Numbers) -> Numbers:
    return np.asarray(np.log1p((of - found + 0.5) / (found + 0.5)))
