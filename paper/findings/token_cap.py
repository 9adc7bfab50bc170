"""The part on token caps: the curve of one run, beside a real run under a lower cap."""

import io
import json
from pathlib import Path

import matplotlib.style
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hunklab import figures
from hunklab.analysis.comparisons import p_text
from hunklab.analysis.counts import flag, losses, per_task
from hunklab.analysis.curves import Curve, curves_of
from hunklab.analysis.report import Report, latex
from hunklab.analysis.report.figure import STYLE, WIDTHS
from hunklab.analysis.report.macros import spell
from hunklab.analysis.report.values import Value, number
from hunklab.analysis.stats import paired_test
from hunklab.analysis.study import Study
from hunklab.errors import HunklabError
from hunklab.views import colour

PHASE_C_CAP = 1024  # of its staged conditions
REAL = {"color": colour("resolved"), "marker": "D", "markersize": 5.5, "mfc": "none", "linestyle": ""}


def token_cap(output: Path) -> dict[str, bytes]:
    report = Report([output])
    (study,) = report.studies
    curves = sorted(curves_of(study, "max_tokens"), key=lambda curve: curve.top)
    if report.notices or len(curves) != 2 or not all(curve.exact for curve in curves):
        raise HunklabError(f"{output} must be a finished study of two caps. {' '.join(report.notices)}")
    low, high = curves
    with matplotlib.style.context(["default", STYLE]):
        figure = Figure(figsize=(WIDTHS["page"], 4.2), layout="constrained")
        score, fates = figure.subplots(2, height_ratios=[1, 1.1])
        _draw_score(score, study, low, high)
        _draw_reasons(fates, low, high)
        figure.savefig(
            pdf := io.BytesIO(), format="pdf", metadata={"Subject": report.sources[0], "CreationDate": None}
        )
    numbers = latex.numbers_file(spell(_numbers(study, low, high)), report.sources)
    return {"figures/cap.pdf": pdf.getvalue(), "numbers.tex": numbers.encode()}


def _draw_score(ax: Axes, study: Study, low: Curve, high: Curve) -> None:
    figures.curve_max_tokens(study.frame.query("condition == @high.condition"), ax, legend=False)
    free = ax.lines[-1]
    (real,) = ax.plot([low.top], [100 * study.resolved(low.trials).value], **REAL)
    ax.axvline(PHASE_C_CAP, color="grey", linestyle=":", linewidth=0.8)
    ax.text(PHASE_C_CAP, 1.02, "Phase C's staged cap", transform=ax.get_xaxis_transform(), ha="center")
    names = [f"read off the run at {high.top:.0f}", f"a real run at {low.top:.0f}"]
    ax.legend([free, real], names, loc="upper left", frameon=False)


def _draw_reasons(ax: Axes, low: Curve, high: Curve) -> None:
    cells = {("Read off the one run", f"cap {at:.0f}"): _under(high, at) for at in high.points()}
    cells["Run again", f"cap {low.top:.0f}"] = low.trials
    rows = (trials.assign(model=model, condition=name) for (model, name), trials in cells.items())
    figures.reasons(pd.concat(rows), ax, notices=False)


def _under(curve: Curve, cap: float) -> pd.DataFrame:
    """A loop that was ended early has no count of tokens, so its fate under a lower cap is not known."""
    trials = curve.trials.copy()
    columns = ["outcome", "blame", "reason"]
    trials.loc[curve.needs > cap, columns] = ["rejected", "budget", "output_truncated"]
    trials.loc[curve.needs.isna() & (cap < curve.top), columns] = ["rejected", "unknown", "unrecorded"]
    return trials


def _numbers(study: Study, low: Curve, high: Curve) -> dict[tuple[str, ...], Value]:
    sampling = json.loads(high.trials["sampling"].iloc[0])
    predicted = high.trials["resolved"] & (high.needs <= low.top)
    wins = {
        "high": per_task(high.trials, high.trials["resolved"])[0],
        "free": per_task(high.trials, predicted)[0],
        "real": per_task(low.trials, low.trials["resolved"])[0],
    }
    replies = zip(_replies(study, low), _replies(study, high), strict=True)
    values: dict[str, Value] = {
        "tasks": len(wins["high"]),
        "phase-c-cap": f"{PHASE_C_CAP:,}",
        **{name: f"{sampling[name]:g}" for name in ("temperature", "top_p", "top_k") if name in sampling},
        "server": study.store.pins()[-1].facts["server"],
        "uncounted": int(high.needs.isna().sum()),
        "median-tokens": number(high.needs.median(), 0),
        "shortest-tokens": number(high.needs.min(), 0),
        "free": high.resolved(low.top),
        "free-cut": int((high.needs > low.top).sum()),
        "agree": int((wins["free"] == wins["real"]).sum()),
        "same-replies": sum(whole.startswith(start) for start, whole in replies),
        "p": p_text(paired_test(wins["high"] - wins["real"]), "p"),
    }
    numbers = {(name,): value for name, value in values.items()}
    for name, curve in (("low", low), ("high", high)):
        trials = curve.trials
        numbers[name, "cap"], numbers[name, "resolved"] = f"{curve.top:,.0f}", study.resolved(trials)
        numbers[name, "cut"] = int((trials["reason"] == "output_truncated").sum())
        numbers[name, "cut-while-thinking"] = int(flag(trials, "cut_while_thinking").sum())
        numbers |= {(name, "lost", blame): count for blame, count in losses(trials).items()}
    return numbers


def _replies(study: Study, curve: Curve) -> list[str]:
    """With their thoughts, and without the white space that a server trims where it cuts."""
    rows = (study.rows[slot] for slot in sorted(study.rows) if slot[1] == curve.condition)
    calls = (call for row in rows for call in study.store.calls_of(study.store.details_of(row)))
    return ["".join((call.thoughts + call.text).split()) for call in calls]
