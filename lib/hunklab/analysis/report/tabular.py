"""Rows as booktabs tabulars that fit a given width and a page, in type of a given size.

Text folds first, then rates take two lines, and only then are the columns dealt out over several tabulars.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from hunklab.analysis.report.latex import escape, settable, wrap
from hunklab.analysis.report.values import Row, Value, text
from hunklab.analysis.stats import Rate

PAGE_EMS = 62  # of rows and notes in one tabular, which leaves room for a caption on a page
LEADING = 1.2
MOST_CHARACTERS = 400  # of a cell; the CSV has the rest
GAP = 0.9  # between columns. An em is the type size here, and not the quad of the font
_BOLD = 1.2
# Upper bounds in ems for Computer Modern at 8 points, which is wider than Times, Palatino or Helvetica.
_EMS = {
    char: width
    for chars, width in {
        "il.,:;'[]!": 0.31,
        " -fj": 0.36,
        "rst()": 0.42,
        "0123456789/acegoz–": 0.535,
        "bdhknpquvxy_": 0.6,
        "ABCDEFGHIJKLNOPQRSTUVXYZw<>=+": 0.84,
        "%m": 0.9,
    }.items()
    for char in chars
}


@lru_cache(maxsize=4096)
def _ems(words: str) -> float:
    return sum(_EMS.get(char, 1.1) for char in words)


@lru_cache(maxsize=4096)
def _lines(words: str, room: float) -> list[str]:
    return wrap(settable(words[:MOST_CHARACTERS] + "..." * (len(words) > MOST_CHARACTERS)), room, _ems)


@dataclass(frozen=True)
class _Column:
    align: str
    heading: list[str]
    cells: list[list[str]]  # the lines of each, as LaTeX
    width: float

    @classmethod
    def of(cls, name: str, values: Sequence[Value], room: float, stacked: bool) -> "_Column":
        rates = [_parts(value) for value in values if isinstance(value, Rate)]
        boxes = [round(max(map(_ems, part)) + 0.45, 2) for part in zip(*rates, strict=True)]
        lines = [[] if isinstance(value, Rate) else _lines(text(value), room) for value in values]
        widest = max([sum(boxes[:2]), *boxes] if stacked else [sum(boxes)])
        widest = max([widest, *(_ems(line) for cell in lines for line in cell)])
        words = re.split(r" (?=...)|(?<=_)", settable(name))  # a unit stays with its word
        heading = _lines(name, min(room, max(widest, 4, *map(_ems, words))))
        cells = [
            _rate(value, boxes, stacked)
            if isinstance(value, Rate)
            else [_set(line, isinstance(value, str)) for line in cell]
            for value, cell in zip(values, lines, strict=True)
        ]
        align = "l" if all(isinstance(value, str | None) for value in values) else "r"
        return cls(align, list(map(escape, heading)), cells, max(widest, *map(_ems, heading)) + GAP)


def _parts(rate: Rate) -> tuple[str, str, str]:
    return f"{rate.count}/{rate.total}", rate.percent, rate.interval


def _rate(rate: Rate, boxes: Sequence[float], stacked: bool) -> list[str]:
    """Counts, percentages and intervals each line up."""
    parts = [
        f"\\makebox[{w:.2f}\\hunkem][r]{{{escape(p)}}}" for w, p in zip(boxes, _parts(rate), strict=True)
    ]
    return ["".join(parts[:2]), parts[2]] if stacked else ["".join(parts)]


@lru_cache(maxsize=4096)
def _set(line: str, words: bool) -> str:
    return escape(line) if words else escape(line).replace("-", r"\textendash{}")


class Layout(NamedTuple):
    rows: Sequence[Row]
    columns: Sequence[str]
    keys: int  # leading columns that name a row, and stand in every tabular
    above: int  # of those, the ones that head their rows, since a model's name is too long for a column


def tabulars(layout: Layout, notes: Sequence[str], inches: float, points: float) -> str:
    room = inches * 72 / points
    names, parts = _arranged(layout, room)
    heads = {name: tuple(filter(None, _lines(name, room / _BOLD))) for name in set(names)}
    groups = [heads[name] for name in names]
    notes = [f"\\emph{{{escape(line)}}}" for note in notes for line in _lines(note, room / 1.05)]
    start = f"\\noindent{{\\fontsize{{{points:g}}}{{{points * LEADING:g}}}\\selectfont"
    start += f"\\setlength{{\\tabcolsep}}{{{GAP / 2 * points:g}pt}}"
    start += f"\\def\\hunkem{{\\dimexpr{points:g}pt\\relax}}%\n\\hunkfit{{"
    pieces = (
        f"{start}{_tabular(part, page, groups, notes)}}}}}%\n"
        for part in parts
        for page in _pages(part, groups, PAGE_EMS / LEADING - min(len(notes), 20))
    )
    return "\\providecommand{\\hunkfit}[1]{#1}%\n" + "\\par\\medskip\n".join(pieces)


def _arranged(layout: Layout, room: float) -> tuple[list[str], list[list[_Column]]]:
    """The line above each row, if any, and the columns of each tabular."""
    rows, columns, keys, above = layout

    def deal(above: int, fold: float, stacked: bool) -> list[list[_Column]]:
        found = [_Column.of(name, [row.get(name) for row in rows], fold, stacked) for name in columns[above:]]
        names, parts = found[: keys - above], list[list[_Column]]()
        for column in found[keys - above :]:
            if not parts or sum(one.width for one in (*parts[-1], column)) > room + GAP:
                parts.append([*names])
            parts[-1].append(column)
        return parts or [names]

    def cost(parts: list[list[_Column]]) -> tuple[bool, int]:
        return any(sum(column.width for column in part) > room + GAP for part in parts), len(parts)

    groups = ["; ".join(text(row.get(name)) for name in columns[:above]) for row in rows]
    if above and len(set(groups)) == len(rows) and cost(parts := deal(0, room, False)) == (False, 1):
        return [""] * len(rows), parts
    sure = (room + GAP) / (keys - above + 1) - GAP
    tried = []
    for fold, stacked in (
        (room / 2, False),
        (room / 3, False),
        (room / 4, False),
        (room / 4, True),
        (sure, True),
    ):
        tried.append(deal(above, fold, stacked))
        if cost(tried[-1]) == (False, 1):
            break
    return groups, min(tried, key=cost)


def _pages(part: Sequence[_Column], groups: Sequence[tuple[str, ...]], most: float) -> Iterator[list[int]]:
    """Row numbers. A group of rows starts a new page where that keeps it whole."""
    page, used = list[int](), 0.0
    for group, members in groupby(range(len(groups)), groups.__getitem__):
        heights = {row: max(len(column.cells[row]) for column in part) for row in members}
        for place, (row, height) in enumerate(heights.items()):
            if page and used + (len(group) + sum(heights.values()) if group and not place else height) > most:
                yield page
                page, used = [], 0
            used += height + (len(group) + 0.2) * (not place or not page)
            page.append(row)
    yield page


def _stacked(lines: Sequence[str], anchor: str, align: str) -> str:
    body = r"\\".join(lines)
    return f"\\begin{{tabular}}[{anchor}]{{@{{}}{align}@{{}}}}{body}\\end{{tabular}}" if lines[1:] else body


def _tabular(
    part: Sequence[_Column], page: Sequence[int], groups: Sequence[tuple[str, ...]], notes: Sequence[str]
) -> str:
    def across(line: str) -> str:
        return f"\\multicolumn{{{len(part)}}}{{@{{}}l@{{}}}}{{{line}}} \\\\"

    lines = [
        f"\\begin{{tabular}}{{@{{}}{''.join(column.align for column in part)}@{{}}}}",
        r"\toprule",
        " & ".join(_stacked(column.heading, "b", column.align) for column in part) + r" \\",
        r"\midrule",
    ]
    for place, (group, members) in enumerate(groupby(page, groups.__getitem__)):
        lines += [r"\addlinespace[2pt]"] * bool(place)
        lines += [across(f"\\textbf{{{escape(line)}}}") for line in group]
        lines += [" & ".join(_stacked(c.cells[row], "t", c.align) for c in part) + r" \\" for row in members]
    return "\n".join([*lines, r"\bottomrule", *map(across, notes), r"\end{tabular}"])
