"""What lies behind the page's counts: files that a browser loads only when a count is opened.

A page on disk may load a script and no other data, so each list is a call of `hunklab` in views/page.js.
"""

import re
import shlex
from collections.abc import Iterator
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd
from markupsafe import Markup

from hunklab.analysis.explore.trial import StoredTrial
from hunklab.analysis.report import words
from hunklab.analysis.report.advice import recorded_name, typed
from hunklab.analysis.report.tags import Tags
from hunklab.analysis.study import Study
from hunklab.text import shorten
from hunklab.views import colour, ink_on, printable, render

DETAILS_IN_A_FILE = 2_000
DETAIL_CHARS = 600
# Megabytes of evidence pages. A very large study gets a sample, or its report would take many minutes.
LARGE_STUDY, EVIDENCE_MB, SAMPLE_MB = 10_000, 250, 10
_LEAST_PAGE = 20_000  # what a page counts as, since even a small one takes time

_NAMES = ("model", "condition", "instance_id", "repeat")
_OURS = re.compile(r"\d+/(index\.js|details-\d+\.js|trial-\d+\.html)")


def list_files(study: Study, tags: Tags, megabytes: float | None) -> Iterator[tuple[str, bytes]]:
    """A study's index, the details of its trials, and as many pages of evidence as fit. Trials are numbered
    by their place in `study.trials`."""
    trials = study.trials
    names = {name: recorded_name(study, cell["cell_facts"].iloc[0]) for name, cell in study.cells.items()}
    if megabytes is None:
        megabytes = EVIDENCE_MB if len(trials) <= LARGE_STUDY else SAMPLE_MB
    room, pages = megabytes * 1e6, []
    for number in _most_telling(trials, tags):
        if room <= 0:
            break
        model, condition, task, repeat = (trials[column].iat[number] for column in _NAMES)
        page = _evidence(StoredTrial(study.rows[(*names[model, condition], task, repeat)], study))
        room -= max(len(page), _LEAST_PAGE)
        pages.append(number)
        yield f"trial-{number}.html", page

    details = trials["detail"].fillna(trials["grade_cause"]).fillna("")
    texts = details.map({text: printable(shorten(text, DETAIL_CHARS)) for text in details.unique()}).tolist()
    for part, start in enumerate(range(0, len(texts), DETAILS_IN_A_FILE)):
        yield f"details-{part}.js", _script(texts[start : start + DETAILS_IN_A_FILE])

    index = {
        "size": len(trials),
        "tags": tags.packed(),
        "pages": pages,
        "detailsInAFile": DETAILS_IN_A_FILE,
        "show": f"hunklab show {typed(study.folder)}",
        "options": {
            "model": {label: _option("model", name) for (label, _), (name, _) in names.items()},
            "condition": {label: _option("condition", name) for (_, label), (_, name) in names.items()},
            "instance_id": {task: _option("task", task) for task in trials["instance_id"].unique()},
        },
        "colours": {name: [colour(name), ink_on(colour(name))] for name in (*words.OUTCOMES, *words.BLAMES)},
    }
    yield "index.js", _script(index)


def remove_lists(folder: Path) -> None:
    """Only ours, since Quarto, nbconvert and browsers also keep a report's files in a folder of this name."""
    for path in list(folder.glob("*/*")):
        if _OURS.fullmatch(path.relative_to(folder).as_posix()):
            path.unlink()


def _option(name: str, value: str) -> str:
    return printable(f"--{name}={shlex.quote(value)}")


def _most_telling(trials: pd.DataFrame, tags: Tags) -> list[int]:
    """One trial for each point of advice. Then one of each cell and fate in turn, the commonest first."""
    fates = trials.groupby(["model", "condition", "fate"], sort=False)["fate"]
    order: list[int] = np.lexsort((-fates.transform("size"), fates.cumcount())).tolist()
    return list(dict.fromkeys([*(int(rows[0]) for rows in tags.rows["advice"].values()), *order]))


def _evidence(trial: StoredTrial) -> bytes:
    body = Markup(trial._repr_html_())
    return render("views/page.html", "evidence", title=trial.record.instance_id, body=body).encode()


def _script(value: object) -> bytes:
    return b"hunklab(" + msgspec.json.encode(value) + b");\n"
