"""The report's first screen as plain text."""

import os
import textwrap
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from hunklab.analysis.counts import losses
from hunklab.analysis.findings import sentences
from hunklab.analysis.report.advice import DOUBTFUL_WINS, MAIN_POINTS, Advice, advise, verdict
from hunklab.analysis.report.scores import ModelScores, Score, measure, scoreboard
from hunklab.analysis.report.words import BLAMES
from hunklab.analysis.study import Study
from hunklab.views import aligned, printable

WIDTH = 110


def summary_text(output_dir: str | os.PathLike[str]) -> str:
    study = Study(output_dir)
    return summary(study, scoreboard(study), advise(study))


def summary(study: Study, board: Sequence[ModelScores], advice: Sequence[Advice]) -> str:
    lines = [_wrapped(f"{study.name}: {verdict(study)}")]
    lines += [_wrapped(notice, "! ") for notice in (*study.notices, *map(str, study.problems))]
    if board:
        lines += ["", *_table(board, measure(study))]
    if blames := [f"  {blame}: {BLAMES[blame]}" for blame, count in losses(study.trials).items() if count]:
        lines += ["", "Whose fault:", *blames]
    if found := sentences(study.trials):
        lines += ["", *map(_wrapped, found)]
    lines += ["", "What to change:"] * bool(advice)
    for item in advice[:MAIN_POINTS]:
        lines += [_wrapped(item.text, "- "), f"  {item.purpose}: {_plain(item.command)}"]
    return "\n".join(lines)


def _table(board: Sequence[ModelScores], title: str) -> Iterator[str]:
    """A model's name has a line to itself, so that a long one widens no column."""
    head = ("", f"{title} [95% interval]", "The rest: whose fault, and how (% of all trials)")
    parts = [[row for score in model.scores for row in _rows(score)] for model in board]
    lines = iter(aligned(map(list, zip(head, *chain(*parts), strict=True))))
    yield next(lines)
    for model, rows in zip(board, parts, strict=True):
        yield _plain(model.model)
        yield from islice(lines, len(rows))


def _rows(score: Score) -> Iterator[tuple[str, str, str]]:
    small = [f"{loss.share(loss.count)} {loss.kind.blame}" for loss in score.losses[1:]]
    rest = [*map(str, score.losses[:1]), *[f"also {', '.join(small)}"] * bool(small)]
    rest += [f"{score.ungraded:,} not graded"] * bool(score.ungraded)
    rest += [f"! {count:,} {DOUBTFUL_WINS[name][0]}" for name, count in score.doubts.items()]
    first = (f"  {_plain(score.condition)}", str(score.rate or "no score"))
    for place, words in enumerate(rest or [""]):
        yield (*(("", "") if place else first), words)


def _plain(words: str) -> str:
    """Names come from users and servers, and must not steer the terminal."""
    return printable(" ".join(words.split()))


def _wrapped(words: str, lead: str = "") -> str:
    indent = " " * len(lead)
    return textwrap.fill(lead + _plain(words), WIDTH, subsequent_indent=indent, break_on_hyphens=False)
