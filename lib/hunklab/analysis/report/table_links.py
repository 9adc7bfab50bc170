"""Which trials stand behind a table's rows and counts, and which of its words need a gloss."""

import re
from collections.abc import Sequence

from hunklab.analysis.report import words
from hunklab.analysis.report.table import Table
from hunklab.analysis.report.tags import Tags, Where
from hunklab.analysis.report.values import Row
from hunklab.analysis.stats import Rate
from hunklab.reasons import Blame, Outcome, Reason
from hunklab.records.findings import UNKNOWN

# Headings that name a row's trials, and the tag of each.
_KEYS = {
    "Model": "model",
    "Condition": "condition",
    "Experiment": "experiment",
    "Repository": "repo",
    "Task": "instance_id",
    "Difficulty": "difficulty",
    "Tier": "tier",
    "Repair": "repairs",
    "First reason": "first_reason",
    "Recorded blame": "blame",
}
_WON: Where = {"outcome": Outcome.RESOLVED}
_LANDED: Where = {"outcome": [Outcome.RESOLVED, Outcome.UNRESOLVED, Outcome.NOT_GRADED]}
# Headings that count some of them.
_COUNTS: dict[str, Where] = {
    **dict.fromkeys(("Trials", "Replies", "Ended here"), {}),
    **dict.fromkeys(("Resolved", "Chosen"), _WON),
    **dict.fromkeys(("Patch lands", "Landed"), _LANDED),
    **dict.fromkeys(("Unresolved", "Wrong patch"), {"outcome": Outcome.UNRESOLVED}),
    **dict.fromkeys(("Rejected", "Empty patch"), {"outcome": Outcome.REJECTED}),
    "Not graded": {"outcome": Outcome.NOT_GRADED},
    "Error": {"outcome": Outcome.ERROR},
    "Lost": {"state": "lost"},
    "Lost to a budget": {"blame": Blame.BUDGET},
    "Lost to the parser": {"blame": Blame.PARSER},
    "Timeouts": {"reason": Reason.TIMEOUT},
    "Recovered": {**_LANDED, "retry_attempted": "True"},
    "Gold lines shown": {"gold_lines_shown": "True"},
    "Resolved if shown": {**_WON, "gold_lines_shown": "True"},
    "Resolved if not shown": {**_WON, "gold_lines_shown": "False"},
    "Lands, strict": {"lands_strict": "True"},
    "Lands, repaired": {"lands_repaired": "True"},
    "Resolved by a repair": {**_WON, "lands_strict": "False"},
    **{str(blame): {"blame": blame} for blame in Blame},
    **{str(reason): {"reason": reason} for reason in Reason},
}

Links = dict[str, tuple[str, int]]  # heading -> the address of some trials, and how many they are


def links(name: str, table: Table, studies: Sequence[Tags]) -> list[Links]:
    """For each row. A count is linked only where its tags find exactly that many trials."""
    counts = dict(_COUNTS)
    if name.startswith("why"):  # whose columns are findings
        counts |= {column: {"why": column} for column in table.columns if column.islower()}
        counts["not known"] = {"why": UNKNOWN}
    counts = {column: counts[column] for column in table.columns if column in counts}
    return [_of_row(row, counts, studies) for row in table.rows]


def _of_row(row: Row, counts: dict[str, Where], studies: Sequence[Tags]) -> Links:
    keys = [column for column in row if column in _KEYS and isinstance(row[column], str)]
    base = {_KEYS[column]: str(row[column]) for column in keys}
    owners = [(tags, size) for tags in studies if base and (size := tags.count(base))]
    if len(owners) != 1:
        return {}
    ((tags, size),) = owners
    found = {keys[-1]: (tags.query(**base), size)}
    for column, where in counts.items():
        count = value.count if isinstance(value := row.get(column), Rate) else value
        if isinstance(count, int) and count and count == tags.count({**base, **where}):
            found[column] = (tags.query(**{**base, **where}), count)
    return found


def glosses(table: Table) -> dict[str, str]:
    """The terms in its headings and cells, each with its meaning."""
    cells = {str(row.get(column)) for row in table.rows for column in table.text_columns if column != "Model"}
    text = "\n".join([*table.columns, *sorted(cells)]).lower()
    names = set(re.findall(r"\w+", text))
    found = {term: meaning for term, meaning in words.TERMS.items() if re.search(rf"\b{term}\b", text)}
    return found | {name: said for name, said in (words.REASONS | words.REPAIRS).items() if name in names}
