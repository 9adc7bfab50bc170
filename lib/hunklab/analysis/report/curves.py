"""The curves as a table, as numbers and as figures."""

from collections.abc import Callable, Iterator
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator
from matplotlib.transforms import offset_copy

from hunklab.analysis.curves import LIMITS, Curve, curves_of
from hunklab.analysis.report.figure import Legend, Options, figure
from hunklab.analysis.report.marks import label, looks, room, strokes
from hunklab.analysis.report.table import Table, table
from hunklab.analysis.report.values import Number, Row, Value
from hunklab.analysis.stats import Rate
from hunklab.analysis.study import Results, once
from hunklab.errors import HunklabError

MOST_STEPS = 300  # drawn of one curve
# The axis, and what the curve assumes.
_ABOUT = {
    "max_tokens": ("Cap on a reply (tokens)", "a lower cap cuts the same reply sooner and changes no prompt"),
    "max_rounds": ("Limit on rounds", "the agent is not told its limit"),
    "retries": ("Retries allowed", "the model is not told how many retries it has"),
    "cost": ("Limit on a trial's cost", "the model is not told its budget, and prices stay as they are"),
}

Points = dict[float, Rate]


@once
def _curves(results: Results, limit: str) -> list[tuple[Curve, Points]]:
    """None unless some trial was resolved."""
    found = list(curves_of(results, limit))
    won = any(len(curve.steps) for curve in found)
    return [(c, {at: rate for at in c.points() if (rate := c.resolved(at))}) for c in found if won]


def _each(results: Results) -> Iterator[tuple[Curve, float, Rate, bool]]:
    for curve, points in (found for limit in LIMITS for found in _curves(results, limit)):
        yield from ((curve, at, rate, not curve.exact and at < curve.top) for at, rate in points.items())


@table
def curves(results: Results) -> Table:
    """The score under lower limits."""
    rows: list[Row] = [
        {
            "Model": curve.model,
            "Condition": curve.condition,
            "Limit": curve.limit,
            "At": Number(at, _label(at)),
            "Resolved": rate,
            "Score is": "a lower bound" if bound else "exact",
            "Trials over it": curve.over(at),
        }
        for curve, at, rate, bound in _each(results)
    ]
    caption = "The score under lower limits, with no new call: a trial that passed a limit counts as lost."
    return Table(caption, rows, keys=4)


def curve_numbers(results: Results) -> dict[tuple[str, ...], Value]:
    """A lower bound has a key of its own, so that prose cannot cite one as the score."""
    return {
        (curve.model, curve.condition, curve.limit, _label(at), "at-least" if bound else "resolved"): rate
        for curve, at, rate, bound in _each(results)
    }


def _label(value: float) -> str:
    return (
        f"{value:.0f}" if value >= 100 else np.format_float_positional(value, 3, fractional=False, trim="-")
    )


def _figure(limit: str) -> Callable[..., Any]:
    def panels(results: Results) -> dict[str, Options]:
        models = [curve.model for curve, _ in _curves(results, limit)]
        crowded = len(models) > len(set(models)) > 1
        return {model: {"model": model} for model in models if crowded}

    def draw(results: Results, ax: Axes, *, model: str = "") -> Legend:
        """A line for each cell, or for those of one `model`. Without an `ax`, each model has a panel."""
        return _draw(_curves(results, limit), ax, model)

    draw.__name__ = f"curve_{limit}"
    caption = (
        f"The score under lower values of {limit}, read off the stored calls, with 95% intervals. It assumes "
        f"that {_ABOUT[limit][1]}."
    )
    return figure(caption, lambda results: _curves(results, limit), panels)(draw)


curve_max_tokens, curve_max_rounds, curve_retries, curve_cost = map(_figure, LIMITS)


def _draw(found: list[tuple[Curve, Points]], ax: Axes, model: str) -> Legend:
    models, conditions = ({getattr(curve, name) for curve, _ in found} for name in ("model", "condition"))

    if model and model not in models:
        raise HunklabError(f"Choose one of these models: {', '.join(sorted(models))}.")

    def name(curve: Curve) -> str:
        if model or len(models) == 1:
            return curve.condition
        return curve.model if len(conditions) == 1 else f"{curve.model}, {curve.condition}"

    style, entries = dict(zip(dict.fromkeys(name(curve) for curve, _ in found), looks(), strict=False)), {}
    shown = [(curve, points) for curve, points in found if model in ("", curve.model)]
    for place, (curve, points) in enumerate(shown):
        look, steps = style[name(curve)], curve.steps
        shift = (place - (len(shown) - 1) / 2) * min(
            2.5, 12 / len(shown)
        )  # points, so that none hides another
        beside = offset_copy(ax.transData, ax.get_figure(root=True), x=shift, units="points")
        xs = np.unique([*points, *steps[:: len(steps) // MOST_STEPS + 1]])
        xs = xs[xs >= min(points)]
        ys = 100 * np.searchsorted(steps, xs, side="right") / len(curve.trials)
        shape = "default" if curve.limit == "retries" else "steps-post"  # nothing lies between two retries
        ax.plot(xs, ys, "-" if curve.exact else "--", drawstyle=shape, color=look["color"])
        low, value, high = 100 * np.array([(rate.low, rate.value, rate.high) for rate in points.values()]).T
        strokes(ax, ([*points], low), ([*points], high), color=look["color"], alpha=0.4, transform=beside)
        (entries[name(curve)],) = ax.plot(list(points), value, linestyle="", transform=beside, **look)
    if not all(curve.exact for curve, _ in shown):
        entries["lower bound"] = Line2D([], [], linestyle="--", color=mpl.rcParams["text.color"])
    _scales(ax, found)
    return entries


def _scales(ax: Axes, found: list[tuple[Curve, Points]]) -> None:
    """The same in every panel."""
    limit, values = found[0][0].limit, [at for _, points in found for at in points]
    first, last = min(values), max(values)
    if limit == "retries":
        ax.set_xlim(-0.05 * last, 1.05 * last)
        ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
    else:
        ax.set_xscale("log")
        ax.set_xlim(first / 1.2, last * 1.2)
        most, decades = max(5, round(2 * room(ax))), np.log10(last / first)
        steps = {"base": 2} if limit == "max_tokens" else {"subs": (1, 2, 5) if 3 * decades < most else (1,)}
        ax.xaxis.set_major_locator(LogLocator(numticks=most, **steps))
        ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: _label(value)))
        ax.xaxis.set_minor_locator(NullLocator())
    highest = 100 * max(rate.high for _, points in found for rate in points.values())
    ax.set(ylim=(-0.03 * highest, 1.04 * highest), xlabel=_ABOUT[limit][0], ylabel=label("Resolved (%)"))
    ax.grid(True, axis="y")
