"""Choosing trials by a column, whether it holds one value for each trial or a list, as `repairs` does."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd


class Column:
    def __init__(self, values: "pd.Series[Any]") -> None:
        self._size = len(values)
        self.holds_lists = values.dtype == object and any(isinstance(one, list | tuple) for one in values)
        members = values.reset_index(drop=True)
        members = members.explode() if self.holds_lists else members
        self._rows = members.index.to_numpy()
        self._codes, self._names = pd.factorize(members)  # a missing value and an empty list are -1

    def holding(self, wanted: Sequence[Any]) -> np.ndarray:
        """For each trial, whether it has any of these values. None stands for having none at all."""
        found = np.append(self._names.isin(wanted), any(one is None for one in wanted))
        mask = np.zeros(self._size, bool)
        mask[self._rows[found[self._codes]]] = True
        return mask

    def counts(self, among: np.ndarray) -> dict[Any, int]:
        """How many of these trials have each value, in the order of first appearance."""
        codes = self._codes[among[self._rows]]
        counts = np.bincount(codes[codes >= 0], minlength=len(self._names))
        return {name: count for name, count in zip(self._names, counts.tolist(), strict=True) if count}
