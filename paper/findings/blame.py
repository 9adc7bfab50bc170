"""The part on injected causes, from the rows of benchmarks/blame.py."""

from pathlib import Path

import pandas as pd
from own_table import Files, own_table, source_of

from hunklab.analysis.report.table import Table
from hunklab.analysis.report.values import Row, Value


def blame(csv: Path) -> Files:
    trials = pd.read_csv(csv)
    right, unknown = trials["reported"] == trials["true"], trials["reported"] == "unknown"
    columns = {
        "Trials": trials["true"].notna(),
        "Right": right,
        "Unknown": unknown,
        "Wrong": ~right & ~unknown,
        "Inspect: incorrect": trials["inspect"].str.startswith("incorrect"),
        "With no sign": trials["inspect"] == "incorrect",
    }
    counts = pd.DataFrame(columns).groupby(trials["true"], sort=False).sum()
    rows: list[Row] = [{"True blame": name} | row for name, row in counts.to_dict("index").items()]
    harness, ways = counts.drop("model").sum(), trials["fault"].drop_duplicates()
    pairs = int(ways.str.contains(" + ", regex=False).sum())
    values: dict[str, Value] = {
        "seeds": trials["task"].nunique(),
        "faults": len(ways) - pairs,
        "pairs": pairs,
        **{name.lower(): int(counts[name].sum()) for name in ("Trials", "Right", "Unknown", "Wrong")},
        "harness": int(harness["Trials"]),
        "on-the-model": int(((trials["true"] != "model") & (trials["reported"] == "model")).sum()),
        "incorrect": int(harness["Inspect: incorrect"]),
        "no-sign": int(harness["With no sign"]),
    }
    table = Table("Injected causes, and what each tool reported.", rows, keys=1)
    return own_table("blame", table, {(name,): v for name, v in values.items()}, source_of("blame", csv))
