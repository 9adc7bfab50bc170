"""Counts of a study's trials, in groups, each with its meaning and the tags that open it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import pandas as pd

from hunklab.analysis.counts import flag, tally
from hunklab.analysis.flags import FLAGS
from hunklab.analysis.report import words
from hunklab.reasons import Outcome


@dataclass(frozen=True)
class Group:
    name: str
    meaning: str
    lines: list[tuple[dict[str, str], int, str, str]]  # tags, count, name and meaning
    blame: str = ""
    total: int = 0


def losses_by_reason(trials: pd.DataFrame) -> Iterator[Group]:
    for blame, total in tally(trials["blame"]).items():
        reasons = tally(trials["reason"][trials["blame"] == blame])
        lines = _lines("reason", reasons, words.REASONS, blame=blame)
        yield Group(words.fault(blame), words.BLAMES[blame], lines, blame, total)
    if flags := tally(trials["flags"].explode()):
        meaning = "in won trials too; what lost a trial is not counted again here"
        yield Group("Handicaps", meaning, _lines("flags", flags, FLAGS))


def lacks(trials: pd.DataFrame) -> dict[str, "pd.Series[bool]"]:
    """The answered trials that lack each piece of evidence."""
    answered = trials["outcome"] != Outcome.ERROR
    known = {name: flag(trials, name) for name in words.LACKS} | {"had_code": trials["had_code"].notna()}
    return {name: answered & ~found for name, found in known.items()}


def evidence(trials: pd.DataFrame) -> Iterator[Group]:
    yield Group("Who made the trials", "", _lines("origin", tally(trials["origin"]), words.ORIGINS))
    if graders := tally(trials["graded_by"]):
        yield Group("Who gave the verdicts", "", _lines("graded_by", graders, words.GRADERS))
    if counts := {name: count for name, hit in lacks(trials).items() if (count := int(hit.sum()))}:
        meaning = "where that leaves a doubt, the fault is unknown and not the model's"
        yield Group("What the records lack", meaning, _lines("lacks", counts, words.LACKS))


def _lines(
    tag: str, counts: Mapping[str, int], meanings: Mapping[str, str], **where: str
) -> list[tuple[dict[str, str], int, str, str]]:
    return [(where | {tag: name}, count, name, meanings.get(name, "")) for name, count in counts.items()]
