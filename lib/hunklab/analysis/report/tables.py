"""Every table, by the name of its files. The report writes those in `__all__` that have rows."""

from hunklab.analysis.report.curves import curves
from hunklab.analysis.report.effort_tables import (
    agents,
    latency,
    latency_conditions,
    repairs,
    retries,
    tiers,
    tokens,
)
from hunklab.analysis.report.experiment_tables import factors, samples, why, why_blame
from hunklab.analysis.report.outcome_tables import (
    blame,
    funnel,
    gold_lines,
    mechanisms,
    models,
    outcomes,
    parser,
    pass_at_k,
    reasons,
    sources,
    ungraded,
)
from hunklab.analysis.report.questions.changes import changed_tasks
from hunklab.analysis.report.questions.changes import changes_table as changes
from hunklab.analysis.report.questions.cost import cost_table as cost
from hunklab.analysis.report.questions.differences import condition_tests, model_tests
from hunklab.analysis.report.questions.differences import differences_table as differences
from hunklab.analysis.report.questions.power import power_table as power
from hunklab.analysis.report.questions.tasks import difficulties, left_out, repositories, unsolved

__all__ = [
    "agents",
    "blame",
    "changed_tasks",
    "changes",
    "condition_tests",
    "cost",
    "curves",
    "differences",
    "difficulties",
    "factors",
    "funnel",
    "gold_lines",
    "latency",
    "latency_conditions",
    "left_out",
    "mechanisms",
    "model_tests",
    "models",
    "outcomes",
    "parser",
    "pass_at_k",
    "power",
    "reasons",
    "repairs",
    "repositories",
    "retries",
    "samples",
    "sources",
    "tiers",
    "tokens",
    "ungraded",
    "unsolved",
    "why",
    "why_blame",
]
