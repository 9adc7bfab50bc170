"""Tables of what became of the trials."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from hunklab.analysis.counts import flag, losses, per_task, rate, tally
from hunklab.analysis.facts import UNRECORDED
from hunklab.analysis.report.funnel import STAGES, lost_at
from hunklab.analysis.report.table import Table, table
from hunklab.analysis.report.values import Row, listed, number
from hunklab.analysis.stats import pass_at_k as chance_in
from hunklab.analysis.study import Results
from hunklab.analysis.validity import answerers, asked, times_sent
from hunklab.reasons import Blame, Outcome

MOST_REASONS = 5  # columns, unless more are asked for
_LOST_AT = ("No answer", "Prompt cut", "Reply not ended", "No edit", "Edit refused", "Tests not passed")
_KS = (1, 2, 3, 5, 10, 20, 50, 100)


def cell_rows(results: Results) -> Iterator[tuple[Row, pd.DataFrame]]:
    """For each model and condition, the start of its row and its trials."""
    for (model, condition), cell in results.cells.items():
        yield {"Model": model, "Condition": condition}, cell


def last_tier(results: Results) -> str:
    return " In a cascade, only the retries of the last tier asked are counted." * bool(
        results.trials["tier"].count()
    )


@table
def mechanisms(results: Results) -> Table:
    seen = (lever for sent in set(results.trials["levers_sent"].to_numpy()) for lever in sent)
    levers = sorted(
        {"directive", *seen, *(name for facts in results.facts.values() for name in facts.levers)}
    )
    rows = []
    for (row, cell), (name, facts) in zip(cell_rows(results), results.facts.items(), strict=True):
        live, sent = (
            (cell["origin"] == "run").all(),
            asked(cell[["calls", "rounds", "outcome", "levers_sent"]]),
        )
        spoiled = any(problem.touches(name) for problem in results.problems)
        row["Check"] = "INVALID" if spoiled else _check(cell, len(sent), facts.levers)
        row["Answered by"] = ", ".join(answerers(cell)) or UNRECORDED
        row["Providers"] = listed(cell["providers"])
        for lever in levers:
            count = times_sent(sent, lever)
            found = f"in {count} of {len(sent)}" if count or lever in facts.levers else "absent"
            row[lever.capitalize()] = found if live and len(sent) else None if live else UNRECORDED
        row["Retry fired"] = _fired(cell["retry_attempted"])
        row["With diagnostic"] = _fired(cell["retry_had_diagnostic"][flag(cell, "retry_attempted")])
        row["Gate fired"] = _fired(cell["gate_fired"] > 0)
        row["Reproduced"] = _fired(cell["reproduced"])
        rows.append(row)
    caption = "What reached each model, counted in trials from the stored requests and events."
    as_named = all(row["Answered by"] == row["Model"] for row in rows)
    return Table(caption + last_tier(results), rows, extra=["Providers", *["Answered by"] * as_named])


def _check(cell: pd.DataFrame, answered: int, levers: Iterable[str]) -> str:
    if (cell["origin"] != "run").any():
        return "no trace to check"
    if not answered:
        return "no answer to check"
    if strays := sorted(set().union(*set(cell["levers_sent"].to_numpy())).difference(levers)):
        return f"holds a lever that it does not set: {', '.join(strays)}"
    return "a retry lacked its diagnostic" if flag(cell, "retry_had_diagnostic", False).any() else "passed"


def _fired(evidence: "pd.Series[bool]") -> str | None:
    return f"{evidence.sum()} of {evidence.count()}" if evidence.count() else None


@table
def outcomes(results: Results) -> Table:
    rows = []
    for row, cell in cell_rows(results):
        counts, resolved = tally(cell["outcome"]), results.resolved(cell)
        row |= {
            "Trials": len(cell),
            "Resolved": resolved,
            "Patch lands": rate(cell, "landed"),
            "Unresolved": counts.get(Outcome.UNRESOLVED, 0) if resolved else None,
            "Not graded": counts.get(Outcome.NOT_GRADED, 0),
            "Rejected": counts.get(Outcome.REJECTED, 0),
            "Error": counts.get(Outcome.ERROR, 0),
            "Mean s": number(cell["latency_s"].mean()),
        }
        rows.append(row)
    caption = (
        "Outcomes by model and condition. Rates divide by all attempted trials, with 95% intervals in "
        "brackets; errors and ungraded trials stand beside them. Seconds are model time for a trial."
    )
    return Table(caption, rows, extra=("Trials", "Unresolved", "Rejected"))


@table
def models(results: Results) -> Table:
    """A row for each model and a column for each condition."""
    rows: dict[str, Row] = {}
    for (model, condition), cell in results.cells.items():
        score = results.resolved(cell) if results.graded else rate(cell, "landed")
        rows.setdefault(model, {"Model": model})[condition + " (condition)" * (condition == "Model")] = score
    measure = "Trials resolved" if results.graded else "Patches that land"
    caption = f"{measure} by model and condition, of all attempted trials, with 95% intervals."
    return Table(caption, list(rows.values()), keys=1)


@table
def funnel(results: Results) -> Table:
    rows, stages = [], lost_at(results.trials)
    for row, cell in cell_rows(results):
        lost, resolved = np.bincount(stages[cell.index], minlength=len(STAGES) + 1), results.resolved(cell)
        row |= {"Trials": len(cell), **dict(zip(_LOST_AT, lost[1:-1].tolist(), strict=True))}
        rows.append(row | {"Not lost": int(lost[-1]), "Resolved": resolved.count if resolved else None})
    return Table("Trials lost at each stage, from the attempt to the tests.", rows, extra=["Not lost"])


@table
def blame(results: Results) -> Table:
    rows = []
    for row, cell in cell_rows(results):
        counts = losses(cell)
        row |= {"Trials": len(cell), "Lost": sum(counts.values()), **counts}
        rows.append(row | {"Recovered by": listed(cell["recovered_by"]), "Flags": listed(cell["flags"])})
    unused = [str(name) for name in Blame if not any(row[name] for row in rows)]
    return Table(
        "Lost trials by whose fault it was: one blame each.",
        rows,
        extra=[*unused, "Lost", "Recovered by", "Flags"],
    )


@table
def reasons(results: Results) -> Table:
    """The commonest reasons and the sum of the others; `columns` may name any reason."""
    seen, rows = list(tally(results.trials["reason"])), []
    rare = seen[MOST_REASONS:] if seen[MOST_REASONS + 1 :] else []
    for row, cell in cell_rows(results) if seen else ():
        counts = tally(cell["reason"])
        row |= {name: counts.get(name, 0) for name in seen}
        rows.append(row | {"Others": sum(counts.get(name, 0) for name in rare) if rare else None})
    caption = "What happened to the lost trials, whoever is to blame: one reason each."
    return Table(caption, rows, extra=rare, summary=["Others"])


@table
def gold_lines(results: Results) -> Table:
    rows = []
    for row, cell in cell_rows(results):
        if cell["gold_lines_shown"].count():
            row["Gold file shown"] = rate(cell, "gold_file_shown")
            row["Gold lines shown"] = rate(cell, "gold_lines_shown")
            few = cell[["task", "outcome", "landed", "resolved", "cell_facts"]]
            for name, shown in (("shown", True), ("not shown", False)):
                part = few[flag(cell, "gold_lines_shown", shown)]
                row[f"Lands if {name}"] = rate(part, "landed")
                row[f"Resolved if {name}"] = results.resolved(part)
            rows.append(row)
    caption = (
        "Outcomes by whether the prompt showed every line that the gold patch changes. Tasks whose lines "
        "are easy to find may also be easy to fix, so the gap is not the effect of retrieval alone."
    )
    lands = ["Lands if shown", "Lands if not shown"] * results.graded
    return Table(caption, rows, extra=["Gold file shown", *lands])


@table
def parser(results: Results) -> Table:
    rows = []
    for row, cell in cell_rows(results):
        # An agent's patch is its workspace's diff, which no parser judges.
        judged = cell["lands_repaired"].notna()
        if judged.any() and judged[cell["landed"]].all() and cell["rounds"].isna().all():
            rescued = int((cell["resolved"] & flag(cell, "lands_strict", False)).sum())
            row |= {
                "Lands, strict": rate(cell, flag(cell, "lands_strict")),
                "Lands, repaired": rate(cell, flag(cell, "lands_repaired")),
                "Lost to the parser": int((cell["blame"] == Blame.PARSER).sum()),
                "Resolved by a repair": rescued if results.resolved(cell) else None,
            }
            rows.append(row)
    return Table("The last reply of each trial, judged both ways.", rows)


@table
def pass_at_k(results: Results) -> Table:
    rows = []
    for row, cell in cell_rows(results):
        wins, sizes = per_task(cell, cell["resolved"])
        if sizes.min() > 1 and results.resolved(cell):
            counts = tally(cell["outcome"])
            undecided = f"{counts.get(Outcome.ERROR, 0)}, {counts.get(Outcome.NOT_GRADED, 0)}"
            row |= {"Tasks": len(sizes), "Fewest repeats": int(sizes.min()), "Errors, ungraded": undecided}
            ks = sorted({k for k in _KS if k < sizes.min()} | {int(sizes.min())})
            rows.append(row | {f"pass@{k} %": number(100 * chance_in(wins, sizes, k), 1) for k in ks})
    return Table("The chance that one of k repeats resolves a task.", rows)


@table
def ungraded(results: Results) -> Table:
    causes = results.trials["grade_cause"][results.trials["outcome"] == Outcome.NOT_GRADED]
    rows: list[Row] = [
        {"Study": str(study), "Cause": cause, "Trials": count}
        for study, found in causes.groupby(results.trials["study"], sort=False)
        for cause, count in tally(found.fillna(UNRECORDED)).items()
    ]
    return Table("Why usable patches were not graded.", rows)


@table
def sources(results: Results) -> Table:
    rows: list[Row] = [
        {
            "Study": results.sources[source],
            "Model": model,
            "Digest": results.digest(model),
            "Records": source.records,
            "Commit": source.commit,
            "hunklab": source.hunklab,
        }
        for model, source in dict.fromkeys((name[0], facts.source) for name, facts in results.facts.items())
    ]
    return Table("What these numbers came from.", rows)
