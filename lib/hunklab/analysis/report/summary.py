"""A study in a screenful of plain text."""

import os
import textwrap

from hunklab.analysis.findings import sentences
from hunklab.analysis.report.advice import MAIN_POINTS, advise, verdict
from hunklab.analysis.report.latex import one_line
from hunklab.analysis.report.outcome_tables import outcomes
from hunklab.analysis.report.values import listed, text
from hunklab.analysis.study import Study, notices
from hunklab.views import aligned, printable

WIDTH = 110


def summary_text(output_dir: str | os.PathLike[str]) -> str:
    study = Study(output_dir)
    lines = [_wrapped(f"{study.name}: {verdict(study)}")]
    lines += [_wrapped(notice, "! ") for notice in (*notices([study]), *map(str, study.problems))]
    if study.cells:
        table = outcomes(study, "all")
        lines += [
            "",
            *aligned([name, *(_plain(text(row.get(name))) for row in table.rows)] for name in table.columns),
        ]
    if reasons := listed(study.attempts["reason"]):
        lines += ["", _wrapped(reasons, "Reasons: ")]
    if found := sentences(study.trials):
        lines += ["", *map(_wrapped, found)]
    if advice := advise(study):
        lines += ["", *(_wrapped(item.text, "- ") for item in advice[:MAIN_POINTS])]
    return "\n".join(lines)


def _plain(words: str) -> str:
    """Names come from users and servers, and must not steer the terminal."""
    return printable(one_line(words))


def _wrapped(words: str, lead: str = "") -> str:
    indent = " " * len(lead)
    return textwrap.fill(lead + _plain(words), WIDTH, subsequent_indent=indent, break_on_hyphens=False)
