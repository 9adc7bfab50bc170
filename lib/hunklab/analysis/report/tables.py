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
from hunklab.analysis.report.paired_tables import condition_tests, model_tests

__all__ = [
    "agents",
    "blame",
    "condition_tests",
    "curves",
    "factors",
    "funnel",
    "gold_lines",
    "latency",
    "latency_conditions",
    "mechanisms",
    "model_tests",
    "models",
    "outcomes",
    "parser",
    "pass_at_k",
    "reasons",
    "repairs",
    "retries",
    "samples",
    "sources",
    "tiers",
    "tokens",
    "ungraded",
    "why",
    "why_blame",
]
