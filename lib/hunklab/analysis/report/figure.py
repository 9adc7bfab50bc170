"""What every figure shares: its axes or a figure of its own, its style and its files."""

import inspect
import io
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import matplotlib as mpl
import matplotlib.style
import pandas as pd
import pypdfium2
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure
from PIL.PngImagePlugin import PngInfo

from hunklab.analysis.report.margins import Legend as Legend
from hunklab.analysis.report.margins import Options as Options
from hunklab.analysis.report.margins import below_axes, label_once, under_axes, under_figure
from hunklab.analysis.report.marks import inches, label, shortened
from hunklab.analysis.report.table import joined
from hunklab.analysis.study import Results

WIDTHS = {"page": 5.5, "column": 3.3}  # inches
PNG_DPI = 200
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
    applies: Callable[..., object]  # of the results, and of those options that it names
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
                entries |= self.on(results, ax, options | own)
                if len(panels) > 1:
                    ax.set_title(label(shortened(title, width / across - 0.6, "axes.titlesize")), loc="left")
            rows = abs(ax.viewLim.height) * ROW_PITCH * inches("ytick.labelsize")
            plot = rows if ax.yaxis_inverted() else PLOT_HEIGHT / (1 + 0.25 * (down > 1))
            labelled = 1 if label_once(figure.axes, across) else down
            titles = 2 * inches("axes.titlesize") * (len(panels) > 1)
            whole = down * (plot + 0.1 + titles) + labelled * below_axes()
            under_figure(figure, entries if legend else {}, results.notices if notices else (), whole, height)
        return figure

    def applies_to(self, results: Results, /, **options: Any) -> bool:
        named = options.keys() & inspect.signature(self.applies).parameters
        return bool(results.cells and self.applies(results, **{name: options[name] for name in named}))

    def on(self, results: Results, ax: Axes, options: Options) -> Legend:
        if self.applies_to(results, **options):
            return self.draw(results, ax, **options) or {}
        words = "The records hold nothing for this figure." if results.cells else "No trials."
        ax.text(0.5, 0.5, words, transform=ax.transAxes, ha="center", va="center")
        ax.set(ylim=(1, 0))
        ax.set_axis_off()
        return {}

    def files(self, results: Results, width: str = "page") -> dict[str, bytes]:
        """By suffix, the same on every machine. They name their source, and hold no date."""
        source, pdf, png, about = " | ".join(results.credits), io.BytesIO(), io.BytesIO(), PngInfo()
        with mpl.style.context("default"):
            metadata = {"Subject": source, "CreationDate": None}
            self.laid_out(results, width).savefig(pdf, format="pdf", metadata=metadata)
        about.add_text("Description", source)
        # From the PDF, in a quarter of the time that matplotlib takes to draw it again.
        with pypdfium2.PdfDocument(pdf.getvalue()) as document:
            picture = document[0].render(scale=PNG_DPI / 72, rev_byteorder=True).to_pil()
            picture.save(png, "png", pnginfo=about, dpi=(PNG_DPI, PNG_DPI), compress_level=3)
        return {"pdf": pdf.getvalue(), "png": png.getvalue()}

    def laid_out(self, results: Results, width: str) -> Figure:
        """With a layout that saving need not work out again."""
        figure = self.own_figure(results, _PaperFigure, WIDTHS[width])
        for ax in (ax for ax in figure.axes if not ax.get_ylabel()):
            ax.yaxis.set_label_coords(0, 0.5)  # or each pass measures all row names, to place no label
        if engine := figure.get_layout_engine():
            with _style():
                engine.execute(figure)
        figure.set_layout_engine(None)
        return figure


def figure(
    caption: str,
    applies: Callable[..., object] = lambda results: True,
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
                entries = drawing.on(results, ax, options)
                under_axes(ax, entries if legend else {}, results.notices if notices else ())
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
