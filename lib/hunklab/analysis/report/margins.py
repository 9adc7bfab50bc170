"""What stands around a plot: its legend, its notices, and the labels that panels share."""

from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib as mpl
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator
from matplotlib.transforms import Bbox, offset_copy

from hunklab.analysis.report.latex import wrap
from hunklab.analysis.report.marks import inches, label, measure, room, shortened

Legend = Mapping[str, Artist]
Options = dict[str, Any]


def under_axes(ax: Axes, entries: Legend, notices: Sequence[str]) -> None:
    """They hang from the right end of the x axis, so that a layout finds them room below the row labels."""
    ends = [text.get_window_extent().x1 for text in ax.texts if text.get_in_layout()]
    beside = max([0, *(end - ax.bbox.x1 for end in ends)]) / ax.figure.dpi  # what stands right of the rows
    space, root = max(1, 0.88 * room(ax) - beside), ax.get_figure(root=True)
    above: Any = ax.xaxis.label if ax.axison else ax
    if entries:
        corner = offset_copy(ax.transAxes, root, y=-below_axes())
        place = {"loc": "upper right", "bbox_to_anchor": (1, 0), "bbox_transform": corner}
        above = ax.legend(**_legend(entries, space), **place)
    if notices:
        style: Options = {"textcoords": "offset points", "ha": "right", "va": "top", "ma": "left"}
        ax.annotate(
            xy=(1, 0), xycoords=(ax.transAxes, above), xytext=(0, -3), **style, **_notes(notices, space)
        )
    if root and not root.get_layout_engine():
        _make_room(ax)


def _scales(ax: Axes) -> tuple[object, ...]:
    """Axes whose ticks are names have scales of their own."""
    named = any(isinstance(axis.get_major_locator(), FixedLocator) for axis in (ax.xaxis, ax.yaxis))
    return (ax,) if named else (ax.get_xlabel(), ax.get_ylabel(), ax.get_xlim(), ax.get_ylim())


def label_once(axes: Sequence[Axes], across: int) -> bool:
    """Panels with the same scales are labelled only along the left and the bottom."""
    if len({_scales(ax) for ax in axes}) > 1:
        return False
    for place, ax in enumerate(axes):
        if place + across < len(axes):
            ax.set_xlabel("")
            ax.tick_params(labelbottom=False)
        if place % across:
            ax.set_ylabel("")
            ax.tick_params(labelleft=False)
    return True


def _make_room(ax: Axes) -> None:
    """With no layout engine, what hangs far outside is cut off. So the axes shrink, as for a colour bar."""
    inner, outer, dpi = ax.bbox, ax.get_tightbbox() or ax.bbox, ax.figure.dpi
    usual = dpi * below_axes()
    left, right = max(0, inner.x0 - outer.x0 - usual), max(0, outer.x1 - inner.x1 - usual / 2)
    below = max(0, inner.y0 - outer.y0 - 0.8 * usual)
    if left + right < 0.9 * inner.width and below < 0.9 * inner.height:
        box = Bbox.from_extents(inner.x0 + left, inner.y0 + below, inner.x1 - right, inner.y1)
        ax.set_position(box.transformed(ax.figure.transSubfigure.inverted()))
        ax.set_in_layout(True)  # a later `tight_layout` still places them


def below_axes() -> float:
    """The inches that ticks, their labels and the axis label take."""
    points = (
        mpl.rcParams["xtick.major.size"] + mpl.rcParams["xtick.major.pad"] + mpl.rcParams["axes.labelpad"]
    )
    return float(points / 72 + 1.15 * (inches("xtick.labelsize") + inches("axes.labelsize")))


def _legend(entries: Legend, space: float) -> Options:
    """As many columns as fit, filled to be read line by line."""
    handle, gap = 1.9 * inches("legend.fontsize"), 1.2 * inches("legend.fontsize")
    names = [shortened(name, space - handle - gap, "legend.fontsize") for name in entries]
    widths = [measure(name, "legend.fontsize") + handle + gap for name in names]
    fitting = (n for n in range(len(names), 1, -1) if sum(max(widths[i::n]) for i in range(n)) <= space)
    across = next(fitting, 1)
    order, handles = (
        [i for first in range(across) for i in range(first, len(names), across)],
        [*entries.values()],
    )
    spacing = {"handlelength": 1.5, "handletextpad": 0.4, "columnspacing": 1.2, "labelspacing": 0.3}
    return {
        "handles": [handles[i] for i in order],
        "labels": [label(names[i]) for i in order],
        "ncols": across,
        "frameon": False,
        "borderaxespad": 0,
        "borderpad": 0.2,
        "handleheight": 0.9,
        **spacing,
    }


def _notes(notices: Sequence[str], space: float) -> Options:
    lines = (line for note in notices for line in wrap(note, space, lambda w: measure(w, "legend.fontsize")))
    return {"text": "\n".join(map(label, lines)), "size": mpl.rcParams["legend.fontsize"]}


def under_figure(
    figure: Figure, entries: Legend, notices: Sequence[str], plots: float, height: float | None
) -> None:
    """Sets the notices and the legend along the bottom, and leaves the rest to the layout."""
    width, below = figure.get_figwidth(), 0.03
    if notices:
        words = _notes(notices, width - 0.15)
        note = figure.text(0.04 / width, 0, words.pop("text"), va="bottom", **words)
        note.set_transform(offset_copy(figure.transFigure, figure, y=below))
        below += note.get_window_extent().height / figure.dpi + 0.04
    if entries:
        corner = offset_copy(figure.transFigure, figure, y=below)
        place = {"loc": "lower center", "bbox_to_anchor": (0.5, 0), "bbox_transform": corner}
        below += (
            figure.legend(**_legend(entries, width - 0.1), **place).get_window_extent().height / figure.dpi
        )
    height = height or round(plots + below, 2)
    figure.set_figheight(height)
    figure.set_layout_engine("constrained", rect=(0, below / height, 1, 1 - below / height))
