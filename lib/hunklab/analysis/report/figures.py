"""Every figure, by the name of its files. The report writes those in `__all__` that apply."""

from hunklab.analysis.report.cell_figures import blame, rates, reasons
from hunklab.analysis.report.curves import curve_cost, curve_max_rounds, curve_max_tokens, curve_retries
from hunklab.analysis.report.experiment_figures import factors, why
from hunklab.analysis.report.latency_figure import latency, latency_calls
from hunklab.analysis.report.questions.changes import changes_figure as changes
from hunklab.analysis.report.questions.cost import cost_figure as cost
from hunklab.analysis.report.questions.cost import time_figure as time
from hunklab.analysis.report.questions.differences import differences_figure as differences
from hunklab.analysis.report.questions.power import power_figure as power
from hunklab.analysis.report.questions.tasks import tasks_figure as tasks

__all__ = [
    "blame",
    "reasons",
    "rates",
    "differences",
    "power",
    "cost",
    "time",
    "tasks",
    "changes",
    "factors",
    "why",
    "curve_max_tokens",
    "curve_max_rounds",
    "curve_retries",
    "curve_cost",
    "latency",
    "latency_calls",
]
