"""What a table's cell or a cited number may be. Each keeps its value beside its text."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from hunklab.analysis.counts import tally
from hunklab.analysis.stats import Rate

MISSING = "–"


@dataclass(frozen=True)
class Number:
    value: float
    text: str
    lower_bound: bool = False

    def __str__(self) -> str:
        return "≥" * self.lower_bound + self.text


Value = str | int | Number | Rate | None
Row = dict[str, Value]


def number(value: Any, digits: int | None = None, lower_bound: bool = False) -> Number | None:
    """A measured value, shown with three significant digits or all its whole ones; None where unknown."""
    if value is None or pd.isna(value):
        return None
    if digits is None:
        digits = max(0, 2 - int(f"{value:.2e}".split("e")[1])) if value else 0
    return Number(float(value), f"{value:z.{digits}f}", lower_bound)


def listed(values: "pd.Series[Any]", most: int | None = None) -> str | None:
    """A column of names, or of tuples of them, as counts in words."""
    counts = list(tally(values.explode()).items())
    rest = sum(count for _, count in counts[most:]) if most else 0
    return ", ".join(f"{name} {count}" for name, count in [*counts[:most], ("others", rest)] if count) or None


def text(value: Value) -> str:
    return MISSING if value is None else str(value)
