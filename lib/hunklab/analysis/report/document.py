"""The files of a report of one or several studies: figures, tables and numbers."""

import os
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from itertools import product
from pathlib import Path

from matplotlib.figure import Figure

from hunklab.analysis.comparisons import Axis, Comparison, compare, conclusions
from hunklab.analysis.report import latex
from hunklab.analysis.report.canvas import WIDTHS, Canvas, figure_style, to_files
from hunklab.analysis.report.cell_figures import draw_rates, draw_reasons
from hunklab.analysis.report.curves import CAPTIONS, Curves
from hunklab.analysis.report.experiment_figures import draw_factors, draw_why, has_factors, has_findings
from hunklab.analysis.report.funnel_figure import draw_funnel
from hunklab.analysis.report.latency_figure import draw_latency, has_call_latencies
from hunklab.analysis.report.macros import all_numbers, spell
from hunklab.analysis.report.table import Table
from hunklab.analysis.report.tables import all_tables
from hunklab.analysis.study import Study, notices, open_studies
from hunklab.errors import HunklabError, nearest
from hunklab.paths import SIDE_BY_SIDE

_AXES: tuple[Axis, ...] = ("conditions", "models")
FIGURE_CAPTIONS = {
    "funnel": "Each bar shows the trials that reached a stage, and who answers for those lost there.",
    "reasons": "What became of each trial. The colour is the blame, and the numbers on the bars are trials.",
    "rates": "Rates with Wilson intervals. Repeats of a task count as one cluster.",
    "factors": "Each factor's values, evenly spaced, with all else held. The bars are Wilson intervals.",
    "why": "Each lost trial was made again with its obstacles removed, and with none removed as a control.",
    "latency": "Model time by repository. Each point is one trial, summed over its calls.",
    "latency_calls": "Model time by repository. Each point is one answered call.",
    **CAPTIONS,
}


class Document:
    """Several studies stand side by side, in a folder of their own: `into`, or side-by-side/ in the first."""

    def __init__(self, studies: Sequence[str | os.PathLike[str]], into: str | os.PathLike[str] = "") -> None:
        self.studies = open_studies([studies] if isinstance(studies, str | os.PathLike) else studies)
        first = self.studies[0].folder
        default = first if len(self.studies) == 1 else first / SIDE_BY_SIDE
        self.folder = Path(into).expanduser().absolute() if into else default
        self.notices = notices(self.studies)
        self._curves = Curves(self.studies)
        self._rendered: dict[tuple[str, str], dict[str, bytes]] = {}

    @cached_property
    def tests(self) -> dict[Axis, list[Comparison]]:
        return {axis: compare(self.studies, axis) for axis in _AXES}

    @cached_property
    def tables(self) -> dict[str, Table]:
        return all_tables(self.studies, self.tests) | {"curves": self._curves.table()}

    @cached_property
    def sentences(self) -> list[str]:
        return [sentence for axis in _AXES for sentence in conclusions(self.tests[axis], axis)]

    @cached_property
    def numbers(self) -> dict[str, str]:
        prose = {"conclusions": " ".join(self.sentences), "notices": " ".join(self.notices)}
        captions = {f"caption-{name}": table.caption for name, table in self.tables.items() if table.rows}
        return all_numbers(self.studies, prose | captions) | spell(self._curves.numbers())

    @cached_property
    def sources(self) -> list[str]:
        return ["; ".join(f"{name}: {value}" for name, value in s.provenance.items()) for s in self.studies]

    @cached_property
    def figures(self) -> dict[str, Callable[[Canvas], None]]:
        """How to draw each figure. The funnels of further studies are funnel-2, funnel-3 and so on."""
        figures: dict[str, Callable[[Canvas], None]] = {
            self.funnel_name(study): partial(self._draw_funnel, study=study) for study in self.studies
        }
        for name, draw in (("reasons", draw_reasons), ("rates", draw_rates), ("latency", draw_latency)):
            figures[name] = partial(draw, studies=self.studies)
        if has_factors(self.studies):
            figures["factors"] = partial(draw_factors, studies=self.studies)
        if has_findings(self.studies):
            figures["why"] = partial(draw_why, studies=self.studies)
        if has_call_latencies(self.studies):
            figures["latency_calls"] = partial(draw_latency, studies=self.studies, by_call=True)
        for limit in self._curves.by_limit:
            figures[f"curve_{limit}"] = partial(self._curves.draw, limit=limit)
        return figures

    def funnel_name(self, study: Study) -> str:
        place = self.studies.index(study) + 1
        return "funnel" if place == 1 else f"funnel-{place}"

    def _draw_funnel(self, canvas: Canvas, study: Study) -> None:
        if len(self.studies) > 1:
            canvas.paragraph(study.name, bold=True)
        draw_funnel(canvas, study)

    def draw(self, name: str, width: str = "page") -> Figure:
        """A matplotlib figure at `page` or `column` width."""
        check_name(name, self.figures)
        check_name(width, WIDTHS)
        with figure_style():
            canvas = Canvas(width)
            shown = [study for study in self.studies if self.funnel_name(study) == name] or self.studies
            if any(study.cells for study in shown):
                self.figures[name](canvas)
            else:
                canvas.paragraph("No trials yet.")
            return canvas.finish(notices(shown))

    def figure_files(self, name: str, width: str = "page") -> dict[str, bytes]:
        if (name, width) not in self._rendered:
            self._rendered[name, width] = to_files(self.draw(name, width), " | ".join(self.sources))
        return self._rendered[name, width]

    def table_files(self, name: str) -> dict[str, bytes]:
        table = self.tables[name]
        notes = {"Note": " ".join(self.notices)} if self.notices else {}
        return {
            "tex": latex.table_file(table, self.sources, self.notices).encode(),
            "csv": table.csv(notes | {"Source": " | ".join(self.sources)}).encode(),
        }

    def write(self) -> list[Path]:
        """Write figures/, tables/ and numbers.tex. An earlier report's files go; the user's own stay."""
        files = {"numbers.tex": latex.numbers_file(self.numbers, self.sources).encode()}
        for name in self.figures:
            for width in WIDTHS:
                stem = name if width == "page" else f"{name}-{width}"
                found = self.figure_files(name, width)
                files |= {f"figures/{stem}.{kind}": data for kind, data in found.items()}
        for name in (name for name, table in self.tables.items() if table.rows):
            files |= {f"tables/{name}.{kind}": data for kind, data in self.table_files(name).items()}
        try:
            for path in self._earlier_files():
                path.unlink()
            for name, data in files.items():
                (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
                (self.folder / name).write_bytes(data)
        except OSError as error:
            raise HunklabError(f"Cannot write the report in {self.folder}: {error.strerror}.") from None
        return [self.folder / name for name in files]

    def _earlier_files(self) -> list[Path]:
        stems = (*FIGURE_CAPTIONS, "funnel-[0-9]", "funnel-[0-9][0-9]")
        patterns = [
            f"figures/{''.join(parts)}" for parts in product(stems, ("", "-column"), (".pdf", ".png"))
        ]
        patterns += [f"tables/{name}.{kind}" for name in self.tables for kind in ("tex", "csv")]
        return [path for pattern in patterns for path in self.folder.glob(pattern)]


def check_name(name: str, known: Iterable[str]) -> None:
    if name not in known:
        raise HunklabError(f"The report has no {name!r}. {nearest(name, known)}")
