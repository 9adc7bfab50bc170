"""The files of a report of one or several studies: figures, tables and numbers."""

import os
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure

from hunklab.analysis.report import figures, latex, questions, tables
from hunklab.analysis.report.curves import curve_numbers
from hunklab.analysis.report.figure import WIDTHS, Drawing
from hunklab.analysis.report.macros import all_numbers, spell
from hunklab.analysis.report.table import Table
from hunklab.analysis.study import Results, Study, open_studies, together
from hunklab.errors import HunklabError, nearest
from hunklab.paths import SIDE_BY_SIDE

_DRAWINGS: dict[str, Drawing] = {name: getattr(figures, name).drawing for name in figures.__all__}
_DRAWINGS["funnel"] = _DRAWINGS["blame"]  # of each study by itself, under the name that papers include
FIGURE_CAPTIONS = {name: drawing.caption for name, drawing in _DRAWINGS.items()}


class Document:
    """Several studies stand side by side, in a folder of their own: `into`, or side-by-side/ in the first."""

    def __init__(
        self, studies: Sequence[str | os.PathLike[str]], into: str | os.PathLike[str] = "", **focus: Any
    ) -> None:
        """`focus` may hold `baseline`, `comparisons` and `leave_out`, in place of those in the params."""
        self.studies = open_studies([studies] if isinstance(studies, str | os.PathLike) else studies, **focus)
        first = self.studies[0].folder
        default = first if len(self.studies) == 1 else first / SIDE_BY_SIDE
        self.folder = Path(into).expanduser().absolute() if into else default
        self.results = together(self.studies)
        self.notices, self.sources = self.results.notices, self.results.credits
        self._rendered: dict[tuple[Drawing, Results, str], dict[str, bytes]] = {}

    @cached_property
    def answers(self) -> dict[str, list[str]]:
        """Sentences on `differences`, `power`, `cost`, `tasks` and `changes`."""
        return questions.answers(self.results)

    @cached_property
    def tables(self) -> dict[str, Table]:
        """A table that does not apply has no rows."""
        return {name: getattr(tables, name)(self.results) for name in tables.__all__}

    @cached_property
    def sentences(self) -> list[str]:
        return self.answers["differences"]

    @cached_property
    def numbers(self) -> dict[str, str]:
        prose = {"conclusions": " ".join(self.sentences), "notices": " ".join(self.notices)}
        prose |= {f"caption-{name}": (t.digest or t).caption for name, t in self.tables.items() if t.rows}
        prose |= {f"figure-{name}": drawing.caption for name, (drawing, _) in self.figures.items()}
        return all_numbers(self.studies, prose) | spell(
            curve_numbers(self.results) | questions.numbers(self.results)
        )

    @cached_property
    def figures(self) -> dict[str, tuple[Drawing, Results]]:
        """Those that apply."""
        found = {name: (one, self.results) for name, one in _DRAWINGS.items() if one.applies_to(self.results)}
        return found | {self.funnel_name(study): (_DRAWINGS["funnel"], study) for study in self.studies}

    def funnel_name(self, study: Study) -> str:
        place = self.studies.index(study) + 1
        return "funnel" if place == 1 else f"funnel-{place}"

    def _figure(self, name: str, width: str) -> tuple[Drawing, Results]:
        check_name(name, [*_DRAWINGS, *self.figures])
        check_name(width, WIDTHS)
        return self.figures.get(name) or (_DRAWINGS[name], self.results)

    def draw(self, name: str, width: str = "page") -> Figure:
        """A matplotlib figure at `page` or `column` width, as the report writes it."""
        drawing, results = self._figure(name, width)
        with matplotlib.style.context("default"):
            return drawing.laid_out(results, width)

    def figure_files(self, name: str, width: str = "page") -> dict[str, bytes]:
        drawing, results = self._figure(name, width)
        if (drawing, results, width) not in self._rendered:
            self._rendered[drawing, results, width] = drawing.files(results, width)
        return self._rendered[drawing, results, width]

    def table_files(self, name: str) -> dict[str, bytes]:
        table = self.tables[name]
        return {"tex": table.latex().encode(), "csv": table.select("all").csv().encode()}

    def write(self) -> list[Path]:
        """Write figures/, tables/ and numbers.tex. An earlier report's files go; the user's own stay."""
        files = {"numbers.tex": latex.numbers_file(self.numbers, self.sources).encode()}
        for name, (drawing, _) in self.figures.items():
            for width in WIDTHS if drawing.column else ["page"]:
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
