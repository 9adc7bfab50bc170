"""The answers as sentences, and as numbers for a paper to cite."""

from hunklab.analysis import comparisons
from hunklab.analysis.report.questions import changes, cost, differences, power, tasks
from hunklab.analysis.report.values import Value, number
from hunklab.analysis.study import Results, once
from hunklab.power import gap_shown


@once
def answers(results: Results) -> dict[str, list[str]]:
    modules = {"differences": differences, "power": power, "cost": cost, "tasks": tasks, "changes": changes}
    return {name: module.sentences(results) for name, module in modules.items()}


def numbers(results: Results) -> dict[tuple[str, ...], Value]:
    values: dict[tuple[str, ...], Value] = {
        (f"answer-{name}",): " ".join(said) for name, said in answers(results).items()
    }
    values |= {(name,): count for name, count in tasks.totals(results).items()}
    values["left-out",] = len(results.left_out) or None
    size, split, tests, _ = power.design(results)
    values["gap-shown",] = number((gap := gap_shown(size, split, tests)) and 100 * gap, 1)
    for c in (*comparisons.differences(results), *(c for _, c in changes.paired(results))):
        if c.interval:
            name, said = (*c.cells[0], "vs", *c.cells[1]), differences.gap_columns(c)
            values[*name, "gap"], values[*name, "p"] = number(100 * c.gap, 1), said["Holm's p"]
            values[*name, "gap-interval"] = f"[{said['From']}, {said['To']}]"
    for point in cost.points(results, "cost"):
        values[*point.cell, "cost-per-resolved"] = point.per_resolved
        values[*point.cell, "cost-per-point"] = point.per_point
    return values
