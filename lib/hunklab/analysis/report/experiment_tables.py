"""Tables of factors, samples and interventions."""

from typing import Any

import pandas as pd

from hunklab.analysis.counts import flag, groups, losses, rate, tally
from hunklab.analysis.findings import blame_held, examined, shares
from hunklab.analysis.report.outcome_tables import cell_rows
from hunklab.analysis.report.table import Table, table
from hunklab.analysis.report.values import Number, Row
from hunklab.analysis.stats import Rate
from hunklab.analysis.study import Results
from hunklab.reasons import Blame, Outcome
from hunklab.records.findings import UNKNOWN


def level(value: Any) -> str:
    """A factor's value in words."""
    if isinstance(value, str):
        return value or "none"
    return "default" if value is None else str(value).lower().removesuffix(".0")


@table
def factors(results: Results) -> Table:
    names, rows = dict.fromkeys(name for facts in results.facts.values() for name in facts.factors), []
    for (model, condition), cell in results.cells.items():
        if values := results.facts[model, condition].factors:
            row: Row = {"Model": model, "Experiment": cell["experiment"].iloc[0]} | dict.fromkeys(names)
            for name, value in values.items():
                row[name] = Number(value, level(value)) if type(value) in (int, float) else level(value)
            row |= {
                "Resolved": results.resolved(cell),
                "Patch lands": rate(cell, "landed"),
                "Lost to a budget": losses(cell)[Blame.BUDGET],
                "Confounded": ", ".join(results.confounded(model, condition)) or None,
            }
            rows.append(row)
    caption = "Outcomes by the value of each factor. A confounded one also changed the code that was shown."
    return Table(caption, rows, keys=2 + len(names), above=1)


def selection(results: Results, cell: pd.DataFrame) -> dict[str, Rate | None]:
    """Over all attempted trials. An official verdict says nothing of the draws that were not chosen."""
    if not (cell["samples"] > 1).any() or not (chosen := results.resolved(cell)):
        return {}
    graded = cell[cell["outcome"].isin([Outcome.RESOLVED, Outcome.UNRESOLVED])]
    others = {"first": "first_resolved", "best": "any_resolved"}
    return {"chosen": chosen} | {
        name: None if graded[column].isna().any() else rate(cell, flag(cell, column))
        for name, column in others.items()
    }


@table
def samples(results: Results) -> Table:
    rows = []
    for row, cell in cell_rows(results):
        if rates := selection(results, cell):
            chosen, best = rates["chosen"], rates["best"]
            row |= {
                "Draws": int(cell["samples"].max()),
                "First": rates["first"],
                "Chosen": chosen,
                "Best possible": best,
                "Lost by the selector": best.count - chosen.count if best and chosen else None,
            }
            rows.append(row)
    caption = "Trials resolved by the first draw, by the one chosen with no hidden test, and by any draw."
    return Table(caption, rows, extra=["Lost by the selector"])


@table
def why(results: Results) -> Table:
    lost, seen = _examined(results)
    rows = [
        {"Model": model, "Condition": condition} | _found(cell, seen)
        for model, trials in groups(lost, "model")
        for condition, cell in groups(trials, "condition")
    ]
    return Table("Lost trials by the intervention that wins them. No score counts these wins.", rows)


@table
def why_blame(results: Results) -> Table:
    lost, seen = _examined(results)
    rows = [
        {"Study": study, "Recorded blame": str(blame)} | _found(part, seen)
        for study, trials in groups(lost, "study")
        for blame in Blame
        if len(part := trials[trials["blame"] == blame])
    ]
    caption = (
        "Findings by recorded blame. The harness's is borne out where removing its obstacle wins the "
        "trial, and the model's where a fresh draw loses too."
    )
    return Table(caption, rows)


def _examined(results: Results) -> tuple[pd.DataFrame, list[str]]:
    lost = examined_studies(results)
    return lost, [name for name, share in shares(lost).items() if share.count]


def examined_studies(results: Results) -> pd.DataFrame:
    """The losses of the studies that `why` has seen."""
    trials = results.trials
    return examined(trials[trials["study"].isin(trials["study"][trials["why_finding"].notna()])])


def _found(lost: pd.DataFrame, seen: list[str]) -> Row:
    counts = tally(lost["why_finding"])
    row: Row = {"not known" if name == UNKNOWN else name: counts.get(name, 0) for name in seen}
    return {"Lost": len(lost), **row, "Blame borne out": blame_held(lost).get("all")}
