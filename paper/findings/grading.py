"""The part on our own verdicts, from the rows of benchmarks/grading_leaderboard.py and grading_cpu.py."""

from pathlib import Path

import pandas as pd
from own_table import Files, own_table, source_of

from hunklab.analysis.report.table import Table
from hunklab.analysis.report.values import Row, Value, number


def grading(leaderboard: Path, cpu: Path) -> Files:
    drawn, timed = pd.read_csv(leaderboard), pd.read_csv(cpu)
    graded = drawn[drawn["outcome"] != "not_graded"]
    parts = [*timed.groupby("repo"), ("all", timed)]
    rows: list[Row] = [
        {
            "Repository": str(name),
            "Patches": len(part),
            "Ended early": int(part["short"].sum()),
            "Official steps, s": number(part["steps_s"].sum(), 1),
            "hunklab, s": number(part["grade_s"].sum(), 1),
        }
        for name, part in parts
    ]
    values: dict[str, Value] = {
        "drawn": len(drawn),
        "graded": len(graded),
        "agree": int((graded["outcome"] == graded["official"]).sum()),
        "timed": len(timed),
        "repositories": timed["repo"].nunique(),
        "short": int(timed["short"].sum()),
        "ratio": number(timed["grade_s"].sum() / timed["steps_s"].sum(), 2),
        "differ": int((timed["outcome"] != timed["by_steps"]).sum()),
        "short-differ": int((timed["short"] & (timed["outcome"] != timed["by_steps"])).sum()),
    }
    source = f"{source_of('grading_leaderboard', leaderboard)}; {source_of('grading_cpu', cpu)}"
    table = Table("CPU time of grading wrong patches.", rows, keys=1)
    return own_table("cpu", table, {(name,): value for name, value in values.items()}, source)
