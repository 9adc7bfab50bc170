"""What every figure shares: its axes or a figure of its own, its legend, its notices and its files."""

import io
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib as mpl
import matplotlib.style
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox, offset_copy

from hunklab.analysis.report.latex import wrap
from hunklab.analysis.report.marks import inches, label, measure, room, shortened
from hunklab.analysis.report.table import joined
from hunklab.analysis.study import Results

WIDTHS = {"page": 5.5, "column": 3.3}  # inches
PLOT_HEIGHT = 1.6
ROW_PITCH = 1.27  # times the size of a tick label
STYLE: dict[Any, Any] = {
    # Like Times, as most papers are. It comes with matplotlib, and embeds three times as fast as DejaVu.
    "font.family": "STIXGeneral",
    "font.size": 8,
    "mathtext.fontset": "stix",
    "text.hinting": "no_hinting",  # so that text is as wide in every file as it was in the layout
    "figure.dpi": 200,
    "axes.titlesize": "medium",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "grid.color": "#dddddd",
    "grid.linewidth": 0.5,
    "hatch.linewidth": 0.4,
    "lines.linewidth": 1.0,
    "lines.markersize": 3.8,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "pdf.fonttype": 42,  # publishers refuse Type 3
    "ps.fonttype": 42,
    "savefig.dpi": 300,
}

Legend = Mapping[str, Artist]
Options = dict[str, Any]


def _style() -> Any:
    """Ours, for each setting that the user has left at matplotlib's default."""
    theirs = {key for key in STYLE if _is_set(key)}
    if _is_set("font.sans-serif") or _is_set("text.usetex"):
        theirs |= {"font.family", "mathtext.fontset"}
    return mpl.rc_context({key: value for key, value in STYLE.items() if key not in theirs})


def _is_set(key: Any) -> bool:
    return bool(mpl.rcParams[key] != mpl.rcParamsDefault[key])


class _PaperFigure(Figure):
    """Some settings are read only when a figure is shown or saved."""

    def draw(self, renderer: RendererBase) -> None:
        with _style():
            super().draw(renderer)

    def savefig(self, *args: Any, **kwargs: Any) -> None:
        with _style():
            super().savefig(*args, **kwargs)


@dataclass(frozen=True)
class Drawing:
    """`draw(results, ax, *, options)` draws on `ax` alone, and returns what its legend holds, if anything.

    Where it leaves the y axis inverted, each unit of that axis is given the height of a line of text.
    """

    draw: Callable[..., Legend | None]
    caption: str
    applies: Callable[[Results], object]
    panels: Callable[[Results], Mapping[str, Options]]  # in a figure of its own: title -> options
    column: bool  # the report writes it at the width of a column too

    def own_figure(
        self,
        results: Results,
        new: Callable[..., Figure],
        width: float | None = None,
        height: float | None = None,
        legend: bool = True,
        notices: bool = True,
        **options: Any,
    ) -> Figure:
        if _is_set("figure.figsize") and not width:
            width, height = mpl.rcParams["figure.figsize"][0], height or mpl.rcParams["figure.figsize"][1]
        width = width or WIDTHS["page"]
        panels = self.panels(results) if self.applies_to(results) else {}
        panels = {t: one for t, one in panels.items() if all(options.get(k, v) == v for k, v in one.items())}
        panels = panels or {"": {}}
        across = min(len(panels), 1 if width < 4 else 2)
        down = math.ceil(len(panels) / across)
        with _style():
            figure = new(figsize=(width, 1), layout="constrained")
            entries: dict[str, Artist] = {}
            for place, (title, own) in enumerate(panels.items(), 1):
                ax = figure.add_subplot(down, across, place)
                entries |= self._draw(results, ax, options | own)
                if len(panels) > 1:
                    ax.set_title(label(shortened(title, width / across - 0.6, "axes.titlesize")), loc="left")
            rows = abs(ax.viewLim.height) * ROW_PITCH * inches("ytick.labelsize")
            plot = rows if ax.yaxis_inverted() else PLOT_HEIGHT / (1 + 0.25 * (down > 1))
            whole = down * (plot + _below_axes() + 0.1 + 2 * inches("axes.titlesize") * (len(panels) > 1))
            _foot(figure, entries if legend else {}, results.notices if notices else (), whole, height)
        return figure

    def applies_to(self, results: Results) -> bool:
        return bool(results.cells and self.applies(results))

    def _draw(self, results: Results, ax: Axes, options: Options) -> Legend:
        if self.applies_to(results):
            return self.draw(results, ax, **options) or {}
        words = "The records hold nothing for this figure." if results.cells else "No trials."
        ax.text(0.5, 0.5, words, transform=ax.transAxes, ha="center", va="center")
        ax.set(ylim=(1, 0))
        ax.set_axis_off()
        return {}

    def on(self, results: Results, ax: Axes, legend: bool, notices: bool, options: Options) -> None:
        """The legend and the notices hang from the right end of the x axis, where a layout finds room."""
        entries, space, drop = self._draw(results, ax, options), 0.9 * room(ax), _below_axes()
        under: Any = ax.xaxis.label
        if legend and entries:
            corner = offset_copy(ax.transAxes, ax.get_figure(root=True), y=-drop)
            place = {"loc": "upper right", "bbox_to_anchor": (1, 0), "bbox_transform": corner}
            under = ax.legend(**_legend(entries, space), **place)
        if notices and results.notices:
            style: Options = {"textcoords": "offset points", "ha": "right", "va": "top", "ma": "left"}
            words = _notes(results.notices, space)
            ax.annotate(xy=(1, 0), xycoords=(ax.transAxes, under), xytext=(0, -3), **style, **words)
        if not ax.figure.get_figure(root=True).get_layout_engine():  # type: ignore[union-attr]
            _make_room(ax)

    def files(self, results: Results, width: str = "page") -> dict[str, bytes]:
        """By suffix, the same on every machine. They name their source, and hold no date."""
        source, files = " | ".join(results.credits), {}
        options: dict[str, Options] = {
            "pdf": {"metadata": {"Subject": source, "CreationDate": None}},
            "png": {"metadata": {"Description": source}, "dpi": 200, "pil_kwargs": {"compress_level": 3}},
        }
        with mpl.style.context("default"):
            figure = self.laid_out(results, width)
            for suffix, own in options.items():
                figure.savefig(out := io.BytesIO(), format=suffix, **own)
                files[suffix] = out.getvalue()
        return files

    def laid_out(self, results: Results, width: str) -> Figure:
        """Once, and not again for each file."""
        figure = self.own_figure(results, _PaperFigure, WIDTHS[width])
        if engine := figure.get_layout_engine():
            with _style():
                engine.execute(figure)
        figure.set_layout_engine(None)
        return figure


def figure(
    caption: str,
    applies: Callable[[Results], object] = lambda results: True,
    panels: Callable[[Results], Mapping[str, Options]] = lambda results: {},
    column: bool = False,
) -> Callable[[Callable[..., Legend | None]], Callable[..., Any]]:
    """Turns `draw(results, ax, *, options)` into `NAME(trials, ax=None, ...)`, which has its `drawing`."""

    def decorate(draw: Callable[..., Legend | None]) -> Callable[..., Any]:
        drawing = Drawing(draw, caption, applies, panels, column)

        def function(
            trials: pd.DataFrame | Results,
            ax: Axes | None = None,
            *,
            width: float | None = None,
            height: float | None = None,
            legend: bool = True,
            notices: bool = True,
            **options: Any,
        ) -> Axes | list[Axes]:
            results = trials if isinstance(trials, Results) else Results(trials)
            if ax is not None:
                drawing.on(results, ax, legend, notices, options)
                return ax
            axes = drawing.own_figure(results, _in_pyplot, width, height, legend, notices, **options).axes
            return axes if axes[1:] else axes[0]

        function.__name__ = function.__qualname__ = draw.__name__
        function.__doc__ = "\n\n".join(filter(None, [caption, draw.__doc__]))
        vars(function).update(drawing=drawing, __signature__=joined(function, draw, skip=2))
        return function

    return decorate


def _in_pyplot(**settings: Any) -> Figure:
    from matplotlib import pyplot  # it starts a backend, which the report does without

    return pyplot.figure(FigureClass=_PaperFigure, **settings)


def _make_room(ax: Axes) -> None:
    """With no layout engine, what hangs far outside would be cut off. So the axes shrink, as for a colour bar."""
    inner, outer, dpi = ax.bbox, ax.get_tightbbox() or ax.bbox, ax.figure.dpi
    usual = dpi * _below_axes()
    left, right = max(0, inner.x0 - outer.x0 - usual), max(0, outer.x1 - inner.x1 - usual / 2)
    below = max(0, inner.y0 - outer.y0 - 0.8 * usual)
    if left + right < 0.9 * inner.width and below < 0.9 * inner.height:
        box = Bbox.from_extents(inner.x0 + left, inner.y0 + below, inner.x1 - right, inner.y1)
        ax.set_position(box.transformed(ax.figure.transSubfigure.inverted()))
        ax.set_in_layout(True)  # a later `tight_layout` still places them


def _below_axes() -> float:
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


def _foot(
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
