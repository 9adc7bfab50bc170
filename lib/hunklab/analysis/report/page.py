"""The parts of a report that its notebook shows."""

from hunklab.analysis import findings
from hunklab.analysis.report.advice import MAIN_POINTS, advise, verdict
from hunklab.analysis.report.document import FIGURE_CAPTIONS, Document, check_name
from hunklab.analysis.study import losses, notices, rate
from hunklab.views import View, render


class Report(Document):
    """A report's files, and a view for each part of its page."""

    def headline(self) -> View:
        return _view(
            "headline", studies=self.studies, notices=notices, verdict=verdict, losses=losses, rate=rate
        )

    def funnels(self) -> View:
        """Each study's funnel, with what to change below it."""
        return View(
            "".join(
                self.figure(self.funnel_name(study)).markup
                + _view("advice", advice=advise(study), most=MAIN_POINTS).markup
                for study in self.studies
            )
        )

    def findings(self) -> View:
        return _view("sentences", sentences=self.sentences or ["There are no two cells to compare."])

    def why(self) -> View:
        """What `hunklab why` found, for each study that it has examined."""
        said = [
            f"{study.name}: " * (len(self.studies) > 1) + sentence
            for study in self.studies
            for sentence in findings.sentences(study.trials)
        ]
        return _view(
            "sentences", sentences=said or ["No loss has been examined. To do so, run: hunklab why DIR"]
        )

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
        tables = {name: self.tables[name] for name in names if self.tables[name].rows}
        return _view("tables", tables=tables, folded=folded)


def _view(macro: str, **values: object) -> View:
    return View(render("analysis/templates/report.html", macro, **values))
