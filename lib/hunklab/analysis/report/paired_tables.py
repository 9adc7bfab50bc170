"""Tables of the paired tests."""

from collections.abc import Sequence

from hunklab.analysis.comparisons import Comparison, compare, p_text
from hunklab.analysis.report.table import Table, table
from hunklab.analysis.report.values import Number, Row, number
from hunklab.analysis.study import Results

_PAIRED = (
    "paired by task. “A better” counts tasks. Gaps are A less B, in points; the smallest is the least "
    "that these tasks could show. The tests are exact, with Holm's correction over this table."
)
_EXTRA = ("Tasks", "Smallest gap", "p")


@table
def condition_tests(results: Results) -> Table:
    rows = _rows(compare([results], "conditions"), "Model")
    return Table(f"Conditions compared, {_PAIRED}", rows, keys=4, extra=_EXTRA)


@table
def model_tests(results: Results) -> Table:
    rows = _rows(compare([results], "models"), "Condition")
    return Table(f"Models compared, {_PAIRED}", rows, keys=4, extra=_EXTRA)


def _rows(comparisons: Sequence[Comparison], shared: str) -> list[Row]:
    def p(value: float | None) -> Number | None:
        return None if value is None else Number(value, p_text(value))

    return [
        {
            "Measure": c.measure,
            shared: c.shared,
            "A": c.first,
            "B": c.second,
            "Tasks": c.tasks,
            "A better": c.first_better,
            "B better": c.second_better,
            "Gap": number(100 * c.gap, 1),
            "Smallest gap": number(c.smallest_gap and 100 * c.smallest_gap, 1),
            "p": p(c.p),
            "Holm's p": p(c.p_holm),
            "Verdict": c.verdict,
        }
        for c in comparisons
    ]
