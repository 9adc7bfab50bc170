"""Finding the runs under a path by the content of its files, and the reports that belong to each."""

import json
import os
import re
import zipfile
from collections.abc import Set
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

import msgspec

from hunklab.errors import HunklabError
from hunklab.files import MAX_FILE_BYTES
from hunklab.outside.beside import Kind, kind_by_keys, kind_by_name, models_in
from hunklab.outside.episode import Format
from hunklab.outside.formats import FORMATS, phase_c

_SUFFIXES = (".json", ".jsonl", ".ndjson", ".traj", ".eval")
_PACKED = (".gz", ".tgz", ".bz2", ".xz", ".zst", ".tar", ".zip")
_CANDIDATES = (*_SUFFIXES, *(suffix + packed for suffix in _SUFFIXES for packed in _PACKED))
_TRAJECTORIES = ("trajs", "trajectories")  # a folder that stands beside its run's reports
_REPORTS = re.compile(r"logs|results|.*reports?|eval(uation)?(_\w+)?")
_TOP = msgspec.json.Decoder(dict[str, msgspec.Raw] | list[msgspec.Raw])


@dataclass
class Run:
    format: Format
    folder: Path
    names: tuple[str, ...]
    files: list[Path] = field(default_factory=list)
    beside: list[tuple[Kind, Path]] = field(default_factory=list)
    whole: bool = True  # False where the user named a part of it

    @property
    def home(self) -> Path:
        return self.folder.parent if self.folder.name in _TRAJECTORIES else self.folder

    @property
    def label(self) -> tuple[str, ...]:
        """Its last part names the run, and those before it tell it from others of that name."""
        return (*(self.home.parts[1:] or ("run",)), *self.names)


@dataclass
class Survey:
    runs: list[Run] = field(default_factory=list)
    results: list[Path] = field(default_factory=list)  # of the Phase C harness
    problems: list[str] = field(default_factory=list)


def survey(path: Path, output: Path) -> Survey:
    if not path.exists():
        raise HunklabError(f"{path} does not exist.")
    walk = _Walk(
        {output.resolve() / "records" if path.is_relative_to(output.resolve()) else output.resolve()}
    )
    if path.is_dir():
        walk.folder(path)
    else:
        walk.file(path)
    found = walk.found
    for run in found.runs:
        run.whole = run.folder.is_relative_to(path) or bool(run.names) or path.suffix == ".jsonl"
    # The reports of a run may lie beside the path that was named.
    around = _Walk(walk.visited)
    for home in {run.home for run in found.runs if not run.home.is_relative_to(path)}:
        for entry in sorted({*home.iterdir(), *(path.parent.iterdir() if path.is_file() else ())} - {path}):
            if entry.is_dir() and _REPORTS.fullmatch(entry.name):
                around.folder(entry)
            elif entry.is_file():
                around.candidate(entry)
    _assign(walk.sides + around.sides, found, [*found.runs, *(r for r in around.found.runs if r.names)])
    return found


class _Walk:
    def __init__(self, visited: Set[Path]) -> None:
        self.found, self.visited = Survey(), set(visited)
        self.sides: list[tuple[Kind, Path]] = []
        self._runs: dict[tuple[str, Path, tuple[str, ...]], Run] = {}

    def folder(self, top: Path) -> None:
        def unreadable(error: OSError) -> None:
            self.found.problems.append(f"Cannot read {error.filename}: {error.strerror}.")

        for name, folders, files in os.walk(top, onerror=unreadable, followlinks=True):
            folder = Path(name)
            if (real := folder.resolve()) in self.visited:
                folders.clear()
                continue
            self.visited.add(real)
            runs = [self.candidate(folder / file) for file in sorted(files)]
            # What lies below one trial's own folder is its working material, such as single attempts.
            own = any(run and run.folder != folder for run in runs)
            folders[:] = [] if own else sorted(name for name in folders if name[0] != ".")

    def candidate(self, path: Path) -> Run | None:
        if path.name[0] == ".":  # such as the ._ file that a Mac adds to each of an archive's
            return None
        if kind := kind_by_name(path):
            self.sides.append((kind, path))
        elif path.name.endswith(_CANDIDATES) and path.is_file():
            return self.file(path)
        return None

    def file(self, path: Path) -> Run | None:
        if path.suffix in _PACKED:
            self.found.problems.append(f"{path} is not read: unpack it first.")
            return None
        try:
            keys, first = _keys(path)
        except (OSError, ValueError, RecursionError, zipfile.BadZipFile) as error:
            self.found.problems.append(f"{path} is damaged or half written: {error}")
            return None
        format = next((format for format in FORMATS if format.matches(path, keys)), None)
        if format and (place := format.run_of(path)):
            if (format.NAME, *place) not in self._runs:
                self.found.runs.append(self._runs.setdefault((format.NAME, *place), Run(format, *place)))
            run = self._runs[format.NAME, *place]
            run.files.append(path)
            return run
        if not format and phase_c.matches(keys):
            self.found.results.append(path)
        elif not format and (kind := kind_by_keys(keys, first)):
            self.sides.append((kind, path))
        return None


def _keys(path: Path) -> tuple[Set[str], bytes]:
    """The keys of a JSON file, or of its first row, with the text of the first value; or a zip's members."""
    if path.stat().st_size > MAX_FILE_BYTES and path.suffix not in (".jsonl", ".eval"):
        raise ValueError(f"it is larger than the limit of {MAX_FILE_BYTES >> 20:,} MiB")
    with path.open("rb") as file:
        line = file.readline(MAX_FILE_BYTES).removeprefix(b"\xef\xbb\xbf")
        if line.startswith(b"PK"):
            with zipfile.ZipFile(file) as archive:
                return set(archive.namelist()), b""
        if path.suffix not in (".jsonl", ".ndjson"):
            return _top(line if line.rstrip().endswith(b"}") else line + file.read())
        for row in chain([line], file):  # a damaged row is named when the others are read
            with suppress(ValueError):
                return _top(row)
        return _top(line) if line.strip() else (set(), b"")


def _top(text: bytes) -> tuple[Set[str], bytes]:
    try:
        top = _TOP.decode(text)
    except msgspec.ValidationError:  # JSON, but no object or list
        return set(), b""
    except ValueError:  # Python writes NaN, which only its own decoder reads
        loose = json.loads(text)
        return set(loose) if isinstance(loose, dict) else set(), b""
    if isinstance(top, list):
        return _top(bytes(top[0])) if top else (set(), b"")
    return set(top), bytes(next(iter(top.values()), b""))


def _assign(sides: list[tuple[Kind, Path]], found: Survey, runs: list[Run]) -> None:
    """A file belongs to the nearest run. Among several, it must name its own."""
    under: dict[Path, list[Run]] = {}
    for run in runs:
        for folder in (run.home, *run.home.parents):
            under.setdefault(folder, []).append(run)
    models: dict[int, set[str]] = {}
    strays: dict[str, Path] = {}
    for kind, path in sorted(sides, key=lambda side: side[0] != "predictions"):
        nearest = next((folder for folder in path.parents if folder in under), None)
        if nearest is None:
            continue
        parts = path.relative_to(nearest).parts
        words = f"/{'/'.join(parts)}/"
        at_home = [run for run in under[nearest] if run.home == nearest]
        rivals = at_home or under[nearest]
        close = bool(at_home) or len(parts) == 1 or bool(_REPORTS.fullmatch(parts[0]))
        choices = (
            rivals if close else [],
            [run for run in rivals if _names(words, run.label[-1])],
            [run for run in rivals if any(_names(words, name) for name in models.get(id(run), ()))],
            [run for run in at_home if not run.names],
        )
        if owner := next((choice[0] for choice in choices if len(choice) == 1), None):
            owner.beside.append((kind, path))
            if kind == "predictions" and len(runs) > 1:
                models.setdefault(id(owner), set()).update(models_in(path))
        elif kind in ("predictions", "run report", "task report"):
            strays.setdefault(str(path.parent.parent if kind == "task report" else path), path)
    if found.runs:
        found.problems += [f"{name} is not used: nothing tells which run it is about." for name in strays]


def _names(words: str, name: str) -> bool:
    return bool(re.search(rf"[/.]{re.escape(name.replace('/', '__'))}(/|\.(?!\d))", words))
