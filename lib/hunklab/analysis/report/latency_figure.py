"""Model time by repository."""

from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, NullFormatter

from hunklab.analysis.counts import groups
from hunklab.analysis.report.effort_tables import call_latencies, is_timed, timeouts
from hunklab.analysis.report.figure import Legend, figure
from hunklab.analysis.report.marks import label, looks, room, short_names, strokes
from hunklab.analysis.study import Results, once

MINUTES_FROM_S = 300
LOG_FROM_RATIO = 50
MOST_POINTS = 1500
LANE = 0.4  # of a line of text, for each model
_SHOWN = "The marker is the median and the line the middle half; in a small study, each dot is one"


@figure(
    f"Model time for a trial, by repository. {_SHOWN} trial. Timeouts are counted, and never averaged in.",
    applies=lambda results: is_timed(results.trials),
    column=True,
)
def latency(results: Results, ax: Axes) -> Legend:
    return _draw(results, ax, "trial")


@figure(
    f"Model time for a call, by repository. {_SHOWN} answered call.",
    applies=lambda results: any(len(calls) > 1 for calls in results.trials["call_latencies_s"].to_numpy()),
    column=True,
)
def latency_calls(results: Results, ax: Axes) -> Legend:
    return _draw(results, ax, "call")


@once
def _seconds(results: Results, each: str) -> dict[str, dict[str, np.ndarray]]:
    """By model and repository."""
    return {
        model: {
            repo: call_latencies(part) if each == "call" else part["latency_s"].dropna().to_numpy(float)
            for repo, part in groups(trials[["repo", "latency_s", "call_latencies_s"]], "repo")
        }
        for model, trials in results.models.items()
        if is_timed(trials)
    }


def _draw(results: Results, ax: Axes, each: str) -> Legend:
    seconds = _seconds(results, each)
    everything = np.concatenate([values for found in seconds.values() for values in found.values()])
    everything = everything if len(everything) else np.zeros(1)  # every call timed out
    unit, unit_name = (60, "minutes") if np.median(everything) >= MINUTES_FROM_S else (1, "seconds")
    repos = sorted(map(str, results.trials["repo"].dropna().unique()))
    pitch, dots = max(1.2, LANE * len(seconds) + 0.6), len(everything) <= MOST_POINTS
    entries = {}
    for lane, ((model, found), look) in enumerate(zip(seconds.items(), looks(), strict=False)):
        shift = LANE * (lane - (len(seconds) - 1) / 2)
        at = {
            repos.index(repo) * pitch + shift: values / unit for repo, values in found.items() if len(values)
        }
        low, median, high = np.reshape([np.percentile(v, [25, 50, 75]) for v in at.values()], (-1, 3)).T
        if dots and at:
            ys = np.repeat(list(at), [len(values) for values in at.values()])
            style: dict[str, Any] = {"markersize": 0.5 * mpl.rcParams["lines.markersize"], "mew": 0}
            ax.plot(np.concatenate(list(at.values())), ys, "o", color=look["color"], alpha=0.5, **style)
        strokes(ax, (low, [*at]), (high, [*at]), color=look["color"])
        lost = timeouts(results.models[model])
        name = model + f" ({lost} timeout{'s' * (lost > 1)})" * bool(lost)
        (entries[name],) = ax.plot(median, list(at), linestyle="", **look)
    names = [repo.rpartition("/")[2] for repo in repos]
    names = short_names(names if len(set(names)) == len(names) else repos, 0.3 * room(ax))
    ax.set_yticks(pitch * np.arange(len(repos)), list(map(label, names)))
    ax.tick_params(axis="y", which="both", length=0)
    between = pitch * (np.arange(1, len(repos)) - 0.5)
    rule: dict[str, Any] = {"color": mpl.rcParams["grid.color"], "linewidth": mpl.rcParams["grid.linewidth"]}
    ax.hlines(between, 0, 1, transform=ax.get_yaxis_transform(), zorder=0, **rule)
    ax.set_ylim((len(repos) - 0.5) * pitch, -0.5 * pitch)
    low, high = ax.dataLim.intervalx
    if log := bool(everything.min() > 0 and high / low >= LOG_FROM_RATIO):
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        ax.xaxis.set_minor_formatter(NullFormatter())
    else:
        ax.set_xlim(left=0)
    ax.set_xlabel(f"Model time for a {each} ({unit_name}{', log scale' * log})")
    return entries
