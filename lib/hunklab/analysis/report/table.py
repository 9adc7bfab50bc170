"""A table whose cells keep their values, so that notebooks, frames, LaTeX and CSV say the same."""

import inspect
import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, wraps
from html import escape
from pathlib import Path
from typing import Any, Protocol

import pandas as pd

from hunklab.analysis.report.latex import comments
from hunklab.analysis.report.tabular import Layout, tabulars
from hunklab.analysis.report.values import Number, Row, Value, text
from hunklab.analysis.stats import Rate
from hunklab.analysis.study import Results
from hunklab.errors import HunklabError

Columns = str | Sequence[str] | Mapping[str, str] | None
LEAST_EMS = 20  # of width: less holds no rate beside a name


@dataclass(frozen=True, repr=False)
class Table:
    caption: str
    rows: list[Row]
    keys: int = 2  # how many leading columns name a row
    above: int | None = None  # how many of those head a group of rows in LaTeX; by default half
    extra: Collection[str] = ()  # columns that are shown only to those who ask
    summary: Collection[str] = ()  # columns that stand for the extra ones, and go when all are shown
    notices: Sequence[str] = ()
    credits: Sequence[str] = ()
    digest: "Table | None" = (
        None  # stands in LaTeX for more rows than anyone reads, unless columns are chosen
    )

    @cached_property
    def all_columns(self) -> list[str]:
        """Those that hold at least one known value."""
        names = dict.fromkeys(name for row in self.rows for name in row)
        return [name for name in names if any(row.get(name) is not None for row in self.rows)]

    @cached_property
    def columns(self) -> list[str]:
        return [name for name in self.all_columns if name not in self.extra]

    @cached_property
    def text_columns(self) -> set[str]:
        return {
            name for name in self.columns if all(isinstance(row.get(name), str | None) for row in self.rows)
        }

    @property
    def _above(self) -> int:
        return self.keys // 2 if self.above is None else self.above

    def select(self, columns: Columns) -> "Table":
        """`all`, a list of names, or names with their new headings. What tells the rows apart stays."""
        if columns is None or columns == "all" or not self.rows:
            return replace(self, extra=self.summary, digest=None) if columns else self
        names = [columns] if isinstance(columns, str) else list(columns)
        for name in names:
            if name not in self.all_columns:
                raise HunklabError(f"The table has no {name!r}. It has: {', '.join(self.all_columns)}.")
        keys = self.all_columns[: self.keys]
        keys = [name for name in keys if name in names or len({row.get(name) for row in self.rows}) > 1]
        headings = {name: name for name in (*keys, *names)}
        headings |= columns if isinstance(columns, Mapping) else {}
        if not headings or len(set(headings.values())) < len(headings):
            raise HunklabError("Choose at least one column, and give each a heading of its own.")
        rows = [{str(heading): row.get(name) for name, heading in headings.items()} for row in self.rows]
        above = sum(name in keys for name in self.all_columns[: self._above]) if keys[1:] else 0
        return replace(self, rows=rows, keys=len(keys), above=above, extra=(), summary=(), digest=None)

    def frame(self) -> pd.DataFrame:
        """Unrounded values, with five columns for a rate, and the columns Note and Source."""
        return self._values().convert_dtypes()

    def csv(self) -> str:
        return self._values(_inert).to_csv(index=False, lineterminator="\n")

    def latex(self, width: float = 5.5, size: float = 8) -> str:
        """Bare tabulars for the author's own float: at most `width` inches wide, in type of `size` points."""
        if not (size > 0 and width * 72 / size >= LEAST_EMS):
            raise HunklabError(
                f"A table needs a width in inches of at least {LEAST_EMS} times its type size."
            )
        if self.digest:
            return self.digest.latex(width, size)
        head = comments([self.caption, *self.credits])
        if not self.rows:
            return head
        keys = min(self.keys, len(self.columns))
        layout = Layout(self.rows, self.columns, keys, min(self._above, len(self.columns) - 1))
        return head + tabulars(layout, self.notices, width, size)

    def save(self, path: str | os.PathLike[str], **options: float) -> None:
        """As .tex, with the options of `latex`, or as .csv."""
        path = Path(path).expanduser()
        if path.suffix not in (".tex", ".csv"):
            raise HunklabError(f"A table is saved as .tex or .csv, and {path.name} is neither.")
        path.write_text(self.csv() if path.suffix == ".csv" else self.latex(**options), encoding="utf-8")

    def _values(self, clean: Callable[[Any], Any] = lambda value: value) -> pd.DataFrame:
        notes = {"Note": " ".join(self.notices), "Source": " | ".join(self.credits)}
        fields = [
            [part for name in self.columns for part in _fields(name, row.get(name))] for row in self.rows
        ]
        order = {name: place for place, name in enumerate(self.columns)}
        names = sorted(dict.fromkeys(part[:2] for row in fields for part in row), key=lambda n: order[n[0]])
        rows = [{clean(name + end): clean(value) for name, end, value in row} for row in fields]
        frame = pd.DataFrame(rows, columns=[clean("".join(name)) for name in names], dtype=object)
        return frame.assign(**{name: clean(note) for name, note in notes.items() if note})

    def _shown(self) -> pd.DataFrame:
        return pd.DataFrame([{name: text(row.get(name)) for name in self.columns} for row in self.rows])

    def __repr__(self) -> str:
        body = self._shown().to_string(index=False) if self.rows else "No rows."
        return "\n".join([self.caption, body, *self.notices])

    def _repr_html_(self) -> str:
        body = self._shown().to_html(index=False, border=0) if self.rows else "<p>No rows.</p>"
        notes = "".join(f"<p><em>{escape(notice)}</em></p>" for notice in self.notices)
        return f'<div class="tex2jax_ignore mathjax_ignore"><p>{escape(self.caption)}</p>{body}{notes}</div>'


class TableFunction(Protocol):
    def __call__(self, trials: pd.DataFrame | Results, columns: Columns = None, **options: Any) -> Table: ...


def table(make: Callable[..., Table]) -> TableFunction:
    """Turns `make(results, *, options)` into `NAME(trials, columns=None, *, options)`, with the notices."""

    @wraps(make)
    def function(trials: pd.DataFrame | Results, columns: Columns = None, **options: Any) -> Table:
        results = trials if isinstance(trials, Results) else Results(trials)
        return _noted(make(results, **options), results).select(columns)

    function.__signature__ = joined(function, make, skip=1)  # type: ignore[attr-defined]
    return function


def _noted(made: Table, results: Results) -> Table:
    digest = made.digest and _noted(made.digest, results)
    return replace(made, notices=[*results.notices, *made.notices], credits=results.credits, digest=digest)


def joined(outer: Callable[..., Any], inner: Callable[..., Any], skip: int) -> inspect.Signature:
    """The signature of `outer`, with the later parameters of `inner` in place of its `**options`."""
    own = inspect.signature(outer, follow_wrapped=False)
    options = list(inspect.signature(inner).parameters.values())[skip:]
    named = [one if one.kind == one.VAR_KEYWORD else one.replace(kind=one.KEYWORD_ONLY) for one in options]
    return own.replace(parameters=[*list(own.parameters.values())[:-1], *named])


def _fields(name: str, value: Value) -> Iterable[tuple[str, str, object]]:
    if isinstance(value, Rate):
        parts = {"count": value.count, "of": value.total, "rate": value.value}
        parts |= {"low": value.low, "high": value.high}
        return [(name, f": {part}", round(amount, 6)) for part, amount in parts.items()]
    if isinstance(value, Number):
        return [(name, "", float(f"{value.value:.9g}")), *[(name, ": lower bound", True)] * value.lower_bound]
    return [] if value is None else [(name, "", value)]


def _inert(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")) else value
