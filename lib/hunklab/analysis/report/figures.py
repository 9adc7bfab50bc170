"""Every figure, by the name of its files. The report writes those in `__all__` that apply."""

from hunklab.analysis.report.cell_figures import blame, rates, reasons
from hunklab.analysis.report.curves import curve_cost, curve_max_rounds, curve_max_tokens, curve_retries
from hunklab.analysis.report.experiment_figures import factors, why
from hunklab.analysis.report.latency_figure import latency, latency_calls

__all__ = [
    "blame",
    "reasons",
    "rates",
    "factors",
    "why",
    "curve_max_tokens",
    "curve_max_rounds",
    "curve_retries",
    "curve_cost",
    "latency",
    "latency_calls",
]
