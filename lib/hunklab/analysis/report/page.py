"""The parts of a report that its notebook shows."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

import pandas as pd

from hunklab.analysis import findings
from hunklab.analysis.report import counts, words
from hunklab.analysis.report.advice import DOUBTFUL_WINS, MAIN_POINTS, Advice, advise
from hunklab.analysis.report.document import FIGURE_CAPTIONS, Document, check_name
from hunklab.analysis.report.scores import ModelScores, measure, scoreboard
from hunklab.analysis.report.summary import summary
from hunklab.analysis.report.table_links import glosses, links
from hunklab.analysis.report.tags import Tags
from hunklab.analysis.report.trial_lists import list_files, remove_lists
from hunklab.analysis.study import Study
from hunklab.errors import HunklabError
from hunklab.paths import PAGE_FILES, SUMMARY
from hunklab.views import View, render

MOST_ROWS = 500  # of a table on the page; its files have them all


class Report(Document):
    """A report's files, and a view for each part of its page. A view that does not apply is empty."""

    @cached_property
    def _screens(self) -> list[tuple[Study, list[ModelScores], list[Advice]]]:
        return [(study, scoreboard(study), advise(study)) for study in self.studies]

    @cached_property
    def _tags(self) -> list[Tags]:
        return [Tags(number, study, advice) for number, (study, _, advice) in enumerate(self._screens, 1)]

    def write(self, evidence_mb: float | None = None) -> list[Path]:
        """Write the files for a paper, and those that the page opens. `evidence_mb` is the room for each
        study's pages of evidence."""
        written, folder = super().write(), self.folder / PAGE_FILES
        try:
            remove_lists(folder)
            for study, tags in zip(self.studies, self._tags, strict=True):
                (folder / str(tags.number)).mkdir(parents=True, exist_ok=True)
                for name, data in list_files(study, tags, evidence_mb):
                    (folder / str(tags.number) / name).write_bytes(data)
            text = "\n\n".join(summary(*screen) for screen in self._screens)
            (self.folder / SUMMARY).write_text(text + "\n", encoding="utf-8")
        except OSError as error:
            raise HunklabError(f"Cannot write in {folder}: {error.strerror or error}.") from None
        return written

    def headline(self) -> View:
        """The first screen: each cell's score and losses, and what to change."""
        screens = (
            render(
                "analysis/templates/scores.html",
                "screen",
                study=study,
                measure=measure(study),
                board=board,
                advice=advice,
                notices=[*study.notices, *study.problems],
                to=tags.query,
                words=words,
                doubts=DOUBTFUL_WINS,
                most=MAIN_POINTS,
            )
            for (study, board, advice), tags in zip(self._screens, self._tags, strict=True)
        )
        return View("".join(screens))

    def losses(self) -> View:
        """The lost trials by blame and reason, and the handicaps."""
        return self._counts(counts.losses_by_reason)

    def evidence(self) -> View:
        """Where the trials and their verdicts came from, and what their records lack."""
        return self._counts(counts.evidence)

    def _counts(self, groups_of: Callable[[pd.DataFrame], Iterator[counts.Group]]) -> View:
        parts = []
        for study, tags in zip(self.studies, self._tags, strict=True):
            if study.cells and (groups := list(groups_of(study.attempts))):
                once = {"reply": "once"} if len(study.attempts) < len(study.trials) else {}
                title, to = study.name * (len(self.studies) > 1), partial(tags.query, **once)
                parts.append(_view("counts", title=title, groups=groups, to=to).markup)
        return View("".join(parts))

    def funnels(self) -> View:
        return View("".join(self.figure(self.funnel_name(study)).markup for study in self.studies))

    def findings(self, question: str = "differences") -> View:
        """The sentences that answer it."""
        check_name(question, self.answers)
        return _view("sentences", sentences=said) if (said := self.answers[question]) else View()

    def why(self) -> View:
        """What `hunklab why` found, for each study that it has examined."""
        said = [
            f"{study.name}: " * (len(self.studies) > 1) + sentence
            for study in self.studies
            for sentence in findings.sentences(study.trials)
        ]
        return _view("sentences", sentences=said) if said else View()

    def figure(self, name: str) -> View:
        """Empty where the figure does not apply."""
        check_name(name, [*FIGURE_CAPTIONS, *self.figures])
        if name not in self.figures:
            return View()
        caption = FIGURE_CAPTIONS[name.partition("-")[0]]
        return _view("figure", name=name, png=self.figure_files(name)["png"], caption=caption)

    def table(self, *names: str, folded: bool = False) -> View:
        """Those of these tables that apply."""
        for name in names:
            check_name(name, self.tables)
        tables = []
        for name in names:
            # Only our own runs have levers to check. `evidence` says what the others' records hold.
            if name == "mechanisms" and not (self.results.trials["origin"] == "run").any():
                continue
            if whole := self.tables[name].rows:
                table = replace(self.tables[name], rows=whole[:MOST_ROWS])
                tables.append((name, table, len(whole), links(name, table, self._tags), glosses(table)))
        return _view("tables", tables=tables, folded=folded)


def _view(macro: str, **values: object) -> View:
    return View(render("analysis/templates/report.html", macro, **values))
