"""Text, rows, bars and markers for the figures, sized by the rcParams in force."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import cycle, groupby
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_hex, to_rgb
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.textpath import text_to_path

from hunklab.analysis.report import latex
from hunklab.analysis.study import Results
from hunklab.focus import CellName
from hunklab.reasons import Blame
from hunklab.views import INK, colour, ink_on, lightness

MOST_CHARACTERS = 200  # of a name
LEAST_SHARE = 5  # percent of a bar, for a count to be written on it
BAR = 0.82  # of a row
_HATCHES = dict(
    zip(map(str, Blame), ("", "xxxx", "++++", "////", "----", "||||", "....", "\\" * 4), strict=True)
)
_MORE_HATCHES = ("///", "ooo", "|||", "..", "\\" * 7, "xxx", "***", "++")
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")  # Okabe and Ito's
_MARKERS = "osD^vPX<>"


@lru_cache(maxsize=32)
def _glyphs(files: tuple[str, ...]) -> frozenset[int]:
    return frozenset().union(*(get_font(file).get_charmap() for file in files))


def _drawable(words: str) -> str:
    words = latex.one_line(words)
    if words.isascii() and words.isprintable():
        return words
    known = _glyphs(tuple(findfont(FontProperties(family=[name])) for name in mpl.rcParams["font.family"]))
    return "".join(c if ord(c) in known and c.isprintable() else latex.code_point(c) for c in words)


def label(words: str) -> str:
    """Text that matplotlib sets as it is: no mathematics, no TeX and no empty box."""
    if mpl.rcParams["text.usetex"]:
        return latex.escape(words)
    return _drawable(words).replace("$", r"\$") if mpl.rcParams["text.parse_math"] else _drawable(words)


def inches(size: Any) -> float:
    """The type size that this key of rcParams sets."""
    return FontProperties(size=mpl.rcParams[size]).get_size_in_points() / 72


@lru_cache(maxsize=4096)
def _points(words: str, font: FontProperties) -> float:
    return float(text_to_path.get_text_width_height_descent(words, font, False)[0])


def measure(words: str, size: Any = "ytick.labelsize", bold: bool = False) -> float:
    font = FontProperties(size=mpl.rcParams[size], weight="bold" if bold else None)
    return _points(_drawable(words), font) / 72


def shortened(words: str, space: float, size: Any = "ytick.labelsize", bold: bool = False) -> str:
    """In the middle, since names tend to differ at their ends."""
    words = shown = latex.one_line(words)
    keep = min(len(words), MOST_CHARACTERS) // 2
    while keep > 4 and measure(shown, size, bold) > space:
        keep -= 1
        shown = f"{words[:keep]}...{words[-keep:]}"
    return shown


def room(ax: Axes) -> float:
    """The inches across these axes and their labels."""
    parent, spec = ax.figure, ax.get_subplotspec()
    if spec is None:
        return float(ax.bbox.width / parent.dpi)
    share = spec.get_position(parent).width / (parent.subplotpars.right - parent.subplotpars.left)  # type: ignore[arg-type]
    return float(min(share, 1) * parent.bbox.width / parent.dpi)


def short_names(names: Sequence[str], space: float) -> list[str]:
    """Whole, where shortening would make two alike."""
    short = [shortened(name, space) for name in names]
    return short if len(set(short)) == len(set(names)) else list(names)


def rows(ax: Axes, names: Sequence[CellName], beside: Sequence[str] = ()) -> tuple[np.ndarray, float]:
    """Labels a row for each (group, name), with `beside` at its right. Gives their y, and the inches left."""
    ys, heads, space = [], dict[float, str](), room(ax)
    labels = short_names([name for _, name in names], 0.36 * space)
    y, space = 0.0, max(1, space - max(map(measure, labels)) - 0.2)
    for group, members in groupby(names, lambda name: name[0]):
        if group:
            lines = latex.wrap(group[:MOST_CHARACTERS], space, lambda words: measure(words, bold=True))
            heads |= {y + 0.2 + 0.9 * place: line for place, line in enumerate(lines)}
            y += 0.3 + 0.9 * len(lines)
        for _ in members:
            ys.append(y)
            y += 1
    ax.tick_params(axis="y", which="both", length=0, left=False)
    ax.grid(False, axis="y")
    ax.set_yticks(ys, list(map(label, labels)))
    ax.set_ylim(y - 0.35, -0.55)
    ax.spines["left"].set_visible(False)
    style: dict[str, Any] = {"transform": ax.get_yaxis_transform(), "va": "center_baseline"}
    style["size"] = mpl.rcParams["ytick.labelsize"]
    for y, group in heads.items():
        backing = {"facecolor": ax.get_facecolor(), "linewidth": 0, "pad": 0.5}
        ax.text(0, y, label(group), weight="bold", bbox=backing, in_layout=False, **style)
    for y, words in zip(ys, beside, strict=False):
        ax.text(1.03, y, label(words), **style)
    return np.array(ys), space - max(map(measure, beside), default=0) - 0.05


def cell_names(results: Results, ax: Axes) -> list[CellName]:
    """Conditions under their models; or the models alone, where they fit and share one condition."""
    cells, space = list(results.cells), 0.36 * room(ax)
    models, conditions = zip(*cells, strict=True)
    if len(set(conditions)) == 1 < len(models) and max(map(measure, models)) <= space:
        return [("", model) for model in models]
    names = dict(zip(conditions, conditions, strict=True))
    for condition in names if max(map(measure, names)) > space else ():
        for factor in results.factors.get(condition, ()):  # its values tell the rows apart
            names[condition] = names[condition].replace(f" {factor}=", " ", 1)
    return [(model, names[condition]) for model, condition in cells]


@dataclass(frozen=True)
class Fill:
    colour: str
    hatch: str = ""

    @classmethod
    def of(cls, name: str) -> "Fill":
        """Of a blame or an outcome. Each blame has a hatch of its own too, for grey print."""
        return cls(colour(name), _HATCHES.get(name, ""))

    def paler(self, steps: int, place: int) -> "Fill":
        """For a part of this blame. `place` counts such parts in the figure, so that no two look alike."""
        tint = 1 - (1 - np.array(to_rgb(self.colour))) * 0.7**steps
        return Fill(to_hex(tuple(tint)), _MORE_HATCHES[place % len(_MORE_HATCHES)])


def bars(ax: Axes, names: Sequence[CellName], parts: Mapping[str, tuple[Fill, Any]]) -> dict[str, Artist]:
    """A bar of 100% for each row, from each part's count in each row. A count that fits is written on it."""
    counts = np.array([found for _, found in parts.values()], int)
    totals = counts.sum(axis=0)
    alike = len(set(totals)) == 1
    ys, space = rows(ax, names, () if alike else [f"n = {total}" for total in totals])
    ends = 100 * counts.cumsum(axis=0) / totals
    size, entries = 0.9 * inches("ytick.labelsize"), dict[str, Artist]()
    for (name, (fill, _)), part, rights in zip(parts.items(), counts, ends, strict=True):
        if not (shown := part > 0).any():
            continue
        y, right, left = ys[shown], rights[shown], (rights - 100 * part / totals)[shown]
        entries[name] = shape = ax.add_artist(_boxes(left, right, y, BAR, fill.colour))
        shape.set(hatch=fill.hatch, edgecolor=INK, linewidth=0.3)
        shape.set(hatchcolor=INK if lightness(fill.colour) > 0.7 else "white")
        words = part[shown].astype(str)
        half = 50 * (0.6 * np.char.str_len(words) + 0.5) * size / space
        fits = right - left > np.maximum(LEAST_SHARE, 2.4 * half)
        x, y, half = ((left + right) / 2)[fits], y[fits], half[fits]
        if fill.hatch and fits.any():  # plain ground to read the counts on
            ax.add_artist(_boxes(x - half, x + half, y, 0.92 * BAR, fill.colour))
        style: dict[str, Any] = {"ha": "center", "va": "center_baseline", "in_layout": False}
        for across, down, count in zip(x, y, words[fits], strict=True):
            ax.text(across, down, str(count), color=ink_on(fill.colour), size=72 * size, **style)
    ax.set_xlim(0, 100)
    ax.grid(False)
    ax.set_xlabel(label("Share of trials (%)" + f", n = {totals[0]}{' each' * (len(totals) > 1)}" * alike))
    return entries


def _boxes(left: np.ndarray, right: np.ndarray, y: np.ndarray, height: float, fill: str) -> PathPatch:
    """As one path, since a hatch is drawn anew for each."""
    top, bottom = y - height / 2, y + height / 2
    corners = np.array([(left, top), (right, top), (right, bottom), (left, bottom)]).transpose(2, 0, 1)
    path = Path.make_compound_path_from_polys(corners)
    return PathPatch(path, facecolor=fill, linewidth=0, clip_on=False, in_layout=False)


def strokes(ax: Axes, start: tuple[Any, Any], end: tuple[Any, Any], **style: Any) -> None:
    """From each (x, y) to each, as one broken line. `hlines` would write each with a style of its own."""
    points = np.column_stack(np.broadcast_arrays(*start, *end, np.nan, np.nan)).reshape(-1, 2)
    ax.add_collection(LineCollection([points], **style))


def looks() -> Iterator[dict[str, Any]]:
    """A colour and a marker for each series. The colours are the user's, if they set some."""
    own = mpl.rcParams["axes.prop_cycle"]
    colours = own.by_key().get("color") if own != mpl.rcParamsDefault["axes.prop_cycle"] else None
    return ({"color": c, "marker": m} for c, m in zip(cycle(colours or _COLOURS), cycle(_MARKERS)))
