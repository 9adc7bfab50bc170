"""Where each term of the issue occurs in the shortlisted files: in their text, their names or their paths."""

from collections.abc import Mapping
from itertools import chain
from typing import NamedTuple

import numpy as np

from hunklab.grounding.arrays import Columns, Indices, Numbers, most, of_best, placed, rarity, total
from hunklab.grounding.corpus import module_of, path_terms
from hunklab.grounding.files import Files
from hunklab.grounding.pieces import Pieces
from hunklab.grounding.scoring import K1, B
from hunklab.grounding.words import count_terms, terms, words

IN_NAME, IN_PATH = 4, 3  # a term in the name of a function or class, or in the path, counts as so many uses


class Hits(NamedTuple):
    piece: Indices
    term: Indices
    times: Numbers


class Pairs(NamedTuple):
    """One row for each file and each term of the issue that it has."""

    file: Indices
    signals: Columns
    holders: dict[str, tuple[Indices, Indices]]  # for text, function and class: pieces, and their rows


class Matches:
    def __init__(self, files: Files, pieces: Pieces) -> None:
        self._files, self._pieces = files, pieces
        self._column = column = {term: n for n, term in enumerate(files.clues.terms)}
        self._width = len(column) or 1
        asked = [[column[term] for term in terms(word) if term in column] for word in pieces.vocabulary]
        self._sizes = np.array(list(map(len, asked)))
        self._flat = np.fromiter(chain.from_iterable(asked), np.intp)
        every, once = np.arange(pieces.count), np.ones(pieces.count)
        self._hits = {
            "text": self._find(pieces.holder, pieces.word, pieces.times),
            "function": self._find(every, pieces.function, once),
            "class": self._find(every, pieces.class_name, once),
        }
        self._in_path = np.array([self._row(path_terms(path)) for path in pieces.paths]) > 0

    def _row(self, values: Mapping[str, float]) -> Numbers:
        return placed(values, self._column, self._width)

    def _find(self, holder: Indices, word: Indices, times: Numbers) -> Hits:
        """From words to their terms, of which a word has several."""
        each = self._sizes[word]
        entry = np.repeat(np.arange(len(each)), each)
        # `_flat` has each word's terms in a row. An entry's lies so many places before the end of its word's.
        left = np.cumsum(each)[entry] - np.arange(len(entry))
        found = Hits(holder[entry], self._flat[np.cumsum(self._sizes)[word][entry] - left], times[entry])
        return self._merge(found, np.arange(self._pieces.count))

    def _merge(self, hits: Hits, group: Indices) -> Hits:
        """Each term once for each group of pieces."""
        pairs, which = np.unique(group[hits.piece] * self._width + hits.term, return_inverse=True)
        return Hits(*np.divmod(pairs, self._width), total(which, hits.times))

    def signals(self) -> Columns:
        """BM25 of each piece and of its definition, with the names of its function and class."""
        pieces, clues, signals = self._pieces, self._files.clues, {}
        rare, stressed, title, prose = map(
            self._row, (self._files.rarity, clues.stressed, clues.title, clues.prose)
        )
        text, *names = self._hits.values()
        for level, group in ("piece", np.arange(pieces.count)), ("definition", pieces.definition):
            length, file = total(group, pieces.length) + 1, most(group, pieces.file).astype(np.intp)
            weight = (IN_NAME / np.bincount(group))[group]
            named = [text, *(hits._replace(times=weight[hits.piece]) for hits in names)]
            row, term, times = self._merge(Hits(*map(np.concatenate, zip(*named, strict=True))), group)
            # A term of the path, or one that the whole file uses, finds the file but not the place in it.
            given = IN_PATH * self._in_path[file[row], term]
            damping = K1 * (1 - B + B * length / length.mean())[row]
            match = (given + times) / (given + times + damping) - given / (given + damping)
            overall = rarity(np.bincount(term), len(length))[term]
            place = file[row] * self._width + term
            local = rarity(np.bincount(place)[place], np.bincount(file)[file[row]])
            for name, query in {
                "text": stressed[term] * overall,
                "rare": stressed[term] * overall * rare[term],
                "title": title[term] * overall,
                "prose": prose[term] * overall,
                "local": stressed[term] * local * np.sqrt(rare[term]),
            }.items():
                signals[f"{level}_{name}"] = of_best(total(row, query * match, len(length)))[group]
        return signals

    def pairs(self) -> Pairs:
        pieces, files, clues = self._pieces, self._files, self._files.clues
        cells = {name: pieces.file[hits.piece] * self._width + hits.term for name, hits in self._hits.items()}

        def table(name: str, by_piece: Numbers) -> Numbers:
            found = total(cells[name], by_piece[self._hits[name].piece], self._in_path.size)
            return found.reshape(self._in_path.shape)

        once, size = np.ones(pieces.count), np.bincount(pieces.file)[:, None]
        held, defined = table("text", once), table("function", pieces.signals["opens"])
        stem = np.array([self._row(count_terms(words("".join(module_of(p)[-1:])))) for p in pieces.paths]) > 0
        whole = {word: found[-1] for word in clues.names if (found := terms(word))}
        tables = {
            "uses": np.log1p([self._row(files.digests[path].terms) for path in pieces.paths]),
            "pieces": np.log1p(held),
            "code": np.log1p(table("text", 1 - pieces.signals["prose"])),
            "density": np.sqrt(held / size),
            "of_most": held / (held.max(0) + 1),
            "functions": np.log1p(defined),
            "path": self._in_path,
            "stem": stem,
            "stem_share": stem / (stem.sum(1, keepdims=True) + 0.5),
            "file_commits": np.log1p([self._row(files.history.said_of(path)) for path in pieces.paths]),
            "size": np.log(size),
            "all_pieces": np.log1p(held.sum(0)),
            "all_files": (held > 0).mean(0),
            "all_functions": np.log1p((defined > 0).sum(0)),
            "all_commits": np.log1p(self._row(files.history.spread)),
            "rarity": self._row(files.rarity),
            "path_rarity": self._row(files.path_rarity),
            "early": np.log(self._row(clues.terms) + 0.01),
            "stressed": np.log(self._row(clues.stressed) + 0.01),
            "prose": self._row(clues.prose),
            "title": self._row(clues.title),
            "letters": np.log1p(self._row({term: len(term) for term in clues.terms})),
            "word": self._row(dict.fromkeys(whole.values(), 1)),
            "name": self._row({term: 1 for word, term in whole.items() if clues.names[word] >= 1}),
            "joined": self._row({term: 1 for word, term in whole.items() if len(terms(word)) > 1}),
            "issue_terms": np.log(self._width),
        }
        kept = np.flatnonzero((held + table("function", once) + table("class", once)) + self._in_path)
        return Pairs(
            kept // self._width,
            {name: np.broadcast_to(values, held.shape).flat[kept] * 1.0 for name, values in tables.items()},
            {name: (hits.piece, kept.searchsorted(cells[name])) for name, hits in self._hits.items()},
        )
