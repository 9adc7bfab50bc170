"""The zip file: anonymised records, what they give, and how to rebuild it."""

import os
import re
import tempfile
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from textwrap import shorten
from typing import Any

import msgspec

from hunklab import __version__
from hunklab.analysis.archive.identity import own_words
from hunklab.analysis.archive.records import copy_records, names_in
from hunklab.analysis.archive.redaction import Redaction
from hunklab.analysis.report.document import Document
from hunklab.analysis.study import Study, open_studies
from hunklab.errors import HunklabError
from hunklab.files import read_text
from hunklab.views import printable

_README = """\
This archive holds the records of {count}, and in expected/ the figures, tables and numbers that they give.
To rebuild those, install hunklab {version} and run these in this folder. They need no network and no model.

    hunklab report {folders} --output rebuilt
    diff expected/numbers.tex rebuilt/numbers.tex
    diff -r expected/tables rebuilt/tables

rebuilt/report.html is the whole report, and hunklab.load("{first}") gives one row for each trial.

The records are anonymised. Prompts, replies, patches, logs and the commit are withheld, and words such as
anon1 stand for others that could identify the authors.
"""


@dataclass(frozen=True)
class Archive:
    file: Path
    hidden: dict[str, str]  # the names that were changed
    kept: list[str]  # those that were not, but for the tasks'
    tasks: list[str]  # as the archive names them
    differing: list[str]  # the keys whose numbers are not those of the report that lies in the study's folder

    def __str__(self) -> str:
        renamed = [f"{old} is now {new}" for old, new in self.hidden.items()]
        lines = [
            f"Wrote {self.file}. Its README.txt says how to rebuild the numbers.",
            f"Names that were changed: {shorten('; '.join(renamed), 1000) or 'none'}.",
            f"Names that it shows: {', '.join(self.kept)}; and tasks such as {', '.join(self.tasks[:3])}.",
            "If one of these gives you away, add --hide WORD.",
        ]
        if self.differing:
            lines.append(
                f"Warning: {len(self.differing)} numbers, such as {self.differing[0]}, differ from the "
                "last report. Give `report` and `archive` the same options, and run both again."
            )
        return "\n".join(map(printable, lines))


def write_archive(
    folders: Sequence[str | os.PathLike[str]] | str | os.PathLike[str],
    file: str | os.PathLike[str],
    hide: Sequence[str] = (),
    **focus: Any,
) -> Archive:
    """`hide` has more words to hide, such as a lab's name. `focus` is as for the report."""
    folders = [folders] if isinstance(folders, str | os.PathLike) else folders
    studies, file = open_studies(folders, **focus), Path(file).expanduser()
    if file.suffix != ".zip":
        raise HunklabError(f"The archive is a zip file, and {file} does not end in .zip.")
    hide = [hide] if isinstance(hide, str) else hide
    names = dict.fromkeys(
        name for study in studies for name in (study.name, *names_in(study.store, list(study.rows.values())))
    )
    settings = msgspec.json.encode([study.store.manifests_in_force() for study in studies]).decode()
    words = own_words((study.folder for study in studies), settings) | set(filter(None, map(str.strip, hide)))
    redaction = Redaction(names, words)
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        copies = [root / f"study{f'-{n}' * (len(studies) > 1)}" for n in range(1, len(studies) + 1)]
        for study, copy in zip(studies, copies, strict=True):
            copy_records(study.store, copy, redaction, study.name, _focus(study, redaction))
        report = Document(copies, root / "expected")
        report.write()
        readme = _README.format(
            count=f"{len(copies)} studies" if copies[1:] else "a study",
            version=__version__,
            folders=" ".join(copy.name for copy in copies),
            first=copies[0].name,
        )
        (root / "README.txt").write_text("\n".join([readme, *report.notices]), encoding="utf-8")
        _pack(root, file)
    tasks = {task for study in studies for plan in study.store.manifests_in_force() for task in plan.tasks}
    return Archive(
        file,
        {old: new for old, new in redaction.names.items() if old != new},
        [old for old, new in redaction.names.items() if old == new and old not in tasks],
        sorted(map(redaction.of, tasks)),
        [] if studies[1:] else _differing(studies[0].folder / "numbers.tex", report.numbers),
    )


def _differing(earlier: Path, numbers: Mapping[str, str]) -> list[str]:
    """Of the plain numbers that both have. Sentences and keys differ where a name is hidden."""
    pattern = r"^\\hunkset\{(.*)\}\{([-\d.]+)\}$"
    old = re.findall(pattern, read_text(earlier), re.M) if earlier.is_file() else []
    return [
        key for key, value in old if key not in ("commit", "records") and numbers.get(key, value) != value
    ]


def _focus(study: Study, redaction: Redaction) -> dict[str, Any]:
    """The study's plan as pairs of cells, whose names can be changed one by one."""
    pairs = [["|".join(map(redaction.of, cell)) for cell in pair] for pair in study.pairs]
    return {"baseline": None, "comparisons": pairs, "leave_out": redaction.of(study.focus.leave_out)}


def _pack(root: Path, file: Path) -> None:
    """Entries have no owner and no date. The file appears only once it is whole."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=file.parent) as scratch:
        with zipfile.ZipFile(part := Path(scratch) / "part", "w") as archive:
            for path in sorted(path for path in root.rglob("*") if path.is_file()):
                entry = zipfile.ZipInfo(f"archive/{path.relative_to(root).as_posix()}")
                entry.external_attr = 0o644 << 16
                archive.writestr(entry, path.read_bytes(), zipfile.ZIP_DEFLATED)
        part.replace(file)
