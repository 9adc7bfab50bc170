"""What lies behind the page's counts: files that a browser loads only when a count is opened.

A page on disk may load a script and no other data, so each list is a call of `hunklab` in views/page.js.
"""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from urllib.parse import urlencode

import msgspec
import numpy as np
import pandas as pd
from markupsafe import Markup

from hunklab.analysis import findings
from hunklab.analysis.explore.trial import StoredTrial
from hunklab.analysis.report import words
from hunklab.analysis.report.advice import DOUBTFUL_WINS, Advice, kinds_of, recorded_name, typed, won_with
from hunklab.analysis.report.counts import lacks
from hunklab.analysis.study import Study
from hunklab.records.remedies import KINDS
from hunklab.text import shorten
from hunklab.views import colour, ink_on, printable, render

DETAILS_IN_A_FILE = 2_000
DETAIL_CHARS = 600
# Megabytes of evidence pages. A very large study gets a sample, or its report would take many minutes.
LARGE_STUDY, EVIDENCE_MB, SAMPLE_MB = 10_000, 250, 10
_LEAST_PAGE = 20_000  # what a page counts as, since even a small one takes time

_NAMES = ("model", "condition", "instance_id", "repeat")
_PLAIN = (*_NAMES, "repo", "outcome", "blame", "reason", "origin", "graded_by")


def query(study: int, **where: object) -> str:
    """The address of the trials that have these tags. Of a list of values, they have any."""
    return urlencode({"study": study} | where, doseq=True)


def list_files(
    study: Study, advice: Sequence[Advice], megabytes: float | None
) -> Iterator[tuple[str, bytes]]:
    """A study's index, the details of its trials, and as many pages of evidence as fit. Trials are numbered
    by their place in `study.trials`."""
    trials = study.trials
    names = {name: recorded_name(study, cell["cell_facts"].iloc[0]) for name, cell in study.cells.items()}
    if megabytes is None:
        megabytes = EVIDENCE_MB if len(trials) <= LARGE_STUDY else SAMPLE_MB
    room, pages = megabytes * 1e6, []
    for number in _most_telling(trials):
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
        "tags": _tags(study, advice),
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


def _option(name: str, value: str) -> str:
    return printable(f"--{name}={shlex.quote(value)}")


def _most_telling(trials: pd.DataFrame) -> list[int]:
    """One trial of each cell and fate in turn, the commonest first, so that a sample covers the most."""
    fates = trials.groupby(["model", "condition", "fate"], sort=False)["fate"]
    order: list[int] = np.lexsort((-fates.transform("size"), fates.cumcount())).tolist()
    return order


def _evidence(trial: StoredTrial) -> bytes:
    body = Markup(trial._repr_html_())
    return render("views/page.html", "evidence", title=trial.record.instance_id, body=body).encode()


def _tags(study: Study, advice: Sequence[Advice]) -> dict[str, list[tuple[str, str, list[int]]]]:
    """For each column, each value with its words and the numbers of the trials that have it."""
    trials = study.trials
    rows = {column: _rows_by(trials[column]) for column in _PLAIN}
    kinds, lost = kinds_of(trials), findings.examined(trials[["outcome", "why_finding", "recovered_by"]])
    rows["kind"] = {kind.name: np.flatnonzero(kinds == place) for place, kind in enumerate(KINDS)}
    rows["doubt"] = {name: np.flatnonzero(won_with(trials, name)) for name in DOUBTFUL_WINS}
    rows["advice"] = {str(place): trials.index.get_indexer(item.rows) for place, item in enumerate(advice)}
    rows["why"] = _rows_by(lost["why_finding"].reindex(trials.index))
    rows["state"] = _rows_by(pd.Series(np.where(kinds < 0, trials["outcome"], "lost")))
    rows["lacks"] = {name: np.flatnonzero(hit) for name, hit in lacks(trials).items()}
    rows["reply"] = {"once": trials.index.get_indexer(study.attempts.index)}
    flags = trials["flags"].to_numpy()
    owners = np.repeat(np.arange(len(flags)), list(map(len, flags))) if len(flags) else np.arange(0)
    rows["flag"] = {name: owners[at] for name, at in _rows_by(pd.Series(list(chain(*flags)))).items()}

    said: dict[str, Mapping[str, str]] = {
        "outcome": {name: name.replace("_", " ") for name in words.OUTCOMES},
        "state": {"not_graded": "not graded"},
        "blame": {blame: words.fault(blame) for blame in words.BLAMES},
        "reason": {name: f"{name}: {meaning}" for name, meaning in words.REASONS.items()},
        "flag": {name: f"{name}: {meaning}" for name, meaning in words.FLAGS.items()},
        "kind": {kind.name: kind.how for kind in KINDS},
        "doubt": {name: fact for name, (fact, _) in DOUBTFUL_WINS.items()},
        "advice": {str(place): item.fact for place, item in enumerate(advice)},
        "origin": words.ORIGINS,
        "graded_by": words.GRADERS,
        "lacks": words.LACKS,
        "reply": {"once": "each scored reply once"},
        "why": {name: one for name, (one, _) in findings.WORDS.items()},
    }
    return {
        column: [
            (value, printable(said.get(column, {}).get(value, value)), numbers.tolist())
            for value, numbers in found.items()
            if len(numbers)
        ]
        for column, found in rows.items()
    }


def _rows_by(values: pd.Series) -> dict[str, np.ndarray]:
    return {
        str(value): np.asarray(rows) for value, rows in values.groupby(values, sort=False).indices.items()
    }


def _script(value: object) -> bytes:
    return b"hunklab(" + msgspec.json.encode(value) + b");\n"
