"""Tables of what the trials took: time, tokens, money, retries, repairs, tiers and rounds."""

from itertools import chain

import numpy as np
import pandas as pd

from hunklab.analysis.counts import flag, groups, rate, tally
from hunklab.analysis.facts import UNRECORDED
from hunklab.analysis.frames import cache_share
from hunklab.analysis.report.outcome_tables import cell_rows, last_tier
from hunklab.analysis.report.table import Table, table
from hunklab.analysis.report.values import Number, Row, listed, number
from hunklab.analysis.study import Results
from hunklab.reasons import Outcome, Reason

TIMES = ["repo", "reason", "latency_s", "call_latencies_s", "queue_s"]


def call_latencies(trials: pd.DataFrame) -> np.ndarray:
    return np.fromiter(chain.from_iterable(trials["call_latencies_s"].to_numpy()), float)


def timeouts(trials: pd.DataFrame) -> int:
    return int((trials["reason"] == Reason.TIMEOUT).sum())


def is_timed(trials: pd.DataFrame) -> bool:
    return bool(trials["latency_s"].notna().any() or timeouts(trials))


def _latency(trials: pd.DataFrame) -> Row:
    seconds, calls = trials["latency_s"], call_latencies(trials)
    return {
        "Timed trials": int(seconds.count()),
        "Timeouts": timeouts(trials),
        "Median s": number(seconds.median()),
        "Mean s": number(seconds.mean()),
        "Longest s": number(seconds.max()),
        "Timed calls": len(calls) or None,
        "Median s a call": number(np.median(calls)) if len(calls) else None,
        "Mean s queued": number(trials["queue_s"].mean()),
    }


@table
def latency(results: Results) -> Table:
    rows = [
        {"Model": model, "Repository": repo} | _latency(part)
        for model, trials in results.models.items()
        if is_timed(trials)
        for repo, part in groups(trials[TIMES], "repo", sort=True)
    ]
    caption = (
        "Model time for a trial and for a call, by repository, over all conditions. Timeouts are counted "
        "and never averaged in."
    )
    return Table(caption, rows)


@table
def latency_conditions(results: Results) -> Table:
    rows = [row | _latency(cell) for row, cell in cell_rows(results) if is_timed(cell)]
    return Table("Model time by condition.", rows)


@table
def retries(results: Results) -> Table:
    trials = results.trials[["model", "task", "landed", "reason", "first_reason"]]
    retried = trials[flag(results.trials, "retry_attempted")].fillna({"first_reason": UNRECORDED})
    lasts, rows = tally(retried["reason"][~retried["landed"]]), []
    for model, trials in groups(retried, "model"):
        for first, part in groups(trials, "first_reason", sort=True):
            ends = part["reason"][~part["landed"]]
            row: Row = {"Model": model, "First reason": first, "Recovered": rate(part, "landed")}
            row["Else ended as"], counts = listed(ends, most=2), tally(ends)
            rows.append(row | {f"→ {last}": counts.get(last, 0) for last in lasts})
    caption = "Retried trials, from the first attempt's reason to the trial's." + last_tier(results)
    return Table(caption, rows, extra=[f"→ {last}" for last in lasts], summary=["Else ended as"])


@table
def repairs(results: Results) -> Table:
    rows: list[Row] = []
    few = results.attempts[["model", "task", "outcome", "cell_facts", "repairs", "landed", "resolved"]]
    for model, trials in groups(few, "model"):
        kinds, graded = trials[["repairs", "landed", "resolved"]].explode("repairs"), results.resolved(trials)
        for kind, part in groups(kinds.dropna().reset_index().drop_duplicates(), "repairs", sort=True):
            row: Row = {"Model": model, "Repair": kind, "Replies": len(part)}
            resolved = int(part["resolved"].sum()) if graded else None
            rows.append(row | {"Landed": int(part["landed"].sum()), "Resolved": resolved})
    return Table("What repair forgave, or would have. A reply may need several kinds.", rows)


def total_cost(trials: pd.DataFrame, column: str = "cost", per: int = 1) -> Number | None:
    """Unknown as soon as one answered trial has no figure, since a part of the sum would read as all of it.

    It is a lower bound where an error has none. The column may also be `latency_s`.
    """
    cost = trials[column]
    priced = cost.notna().any() and cost[trials["outcome"] != Outcome.ERROR].notna().all()
    bound = bool(cost.isna().any() or (column != "latency_s" and trials["cost_is_lower_bound"].any()))
    return number(cost.sum() / per, lower_bound=bound) if priced and per else None


@table
def tokens(results: Results) -> Table:
    rows = []
    for row, cell in cell_rows(results):
        if cell["calls"].notna().any():
            share = cache_share(*cell[["cached_tokens", "prompt_tokens"]].dropna().sum())
            row |= {
                "Calls": int(cell["calls"].sum()),
                "Reused": int(cell["reused_calls"].sum()) if cell["reused_calls"].count() else None,
                "Prompt": number(cell["prompt_tokens"].mean(), 0),
                "Completion": number(cell["completion_tokens"].mean(), 0),
                "Reasoning": number(cell["reasoning_tokens"].mean(), 0),
                "Cached %": number(share and 100 * share, 1),
                "Cost": total_cost(cell),
                "Cost per resolved": total_cost(cell, per=int(cell["resolved"].sum())),
            }
            rows.append(row)
    caption = (
        "Calls in all, mean tokens for a trial, the share of prompt tokens read from the server's cache, "
        "and cost where the params give prices. A reused call counts in each cell; ≥ is a lower bound."
    )
    return Table(caption, rows, extra=["Reused"])


@table
def tiers(results: Results) -> Table:
    rows = [
        row
        | {
            "Tier": tier,
            "Ended here": rate(cell, cell["tier"] == tier),
            "Patch lands": rate(part, "landed"),
            "Resolved": results.resolved(part),
            "Cost": total_cost(part),
        }
        for row, cell in cell_rows(results)
        if cell["tier"].count()
        for tier, part in groups(cell, "tier", sort=True)
    ]
    caption = "The tier that gave each result. Cost includes the tiers below."
    return Table(caption, rows, keys=3, extra=["Patch lands"] * results.graded)


@table
def agents(results: Results) -> Table:
    means, rows = ["rounds", "actions", "syntactic_checks", "executing_checks", "parser_suspects"], []
    for row, cell in cell_rows(results):
        if cell["rounds"].notna().any():
            ended, counts = cell[means][cell["outcome"] != Outcome.ERROR], tally(cell["outcome"])
            row |= {name.replace("_", " ").capitalize(): number(ended[name].mean(), 1) for name in means}
            row |= {
                "Empty patch": counts.get(Outcome.REJECTED, 0),
                "Wrong patch": counts.get(Outcome.UNRESOLVED, 0) if results.resolved(cell) else None,
                "Error": len(cell) - len(ended),
                "Ended by": listed(cell["stop"]),
                "Dialects": listed(cell["dialects"]),
            }
            rows.append(row)
    caption = "Agents: means for a trial that met no error, then counts of trials."
    return Table(caption, rows, extra=["Syntactic checks", "Executing checks", "Parser suspects", "Dialects"])
