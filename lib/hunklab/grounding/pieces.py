"""What their words, names, shape and history say of the pieces of the shortlisted files."""

import re
from collections.abc import Mapping
from functools import cache
from itertools import chain, pairwise

import numpy as np

from hunklab.grounding.arrays import Columns, Numbers, most, numbered, of_best, placed, rarity, total
from hunklab.grounding.files import Files
from hunklab.grounding.outline import Document, is_python
from hunklab.grounding.words import terms, words

NEAR = 5  # lines by which the reporter's version may differ from this commit
TRACED = 10  # the files whose pieces are looked for in earlier commits
_IMPORT = re.compile(r"\n(?:from \S+ import|import|use|#include|require|  require|package)\b")
_CONSTRUCTORS = frozenset({"__init__", "__new__", "__construct", "constructor", "initialize", "new"})
_CHANGES = ("alike", "very_alike", "recent", "cited", "any")
_KINDS = {
    "branches": "if elif else elsif unless case match switch",
    "returns": "return yield",
    "raises": "raise throw panic except catch rescue",
    "loops": "for while foreach each",
    "tests": "assert assert_eq test",
    "nothing": "None nil null NULL undefined",
    "types": "isinstance issubclass hasattr getattr typeof instanceof is_a",
    "logic": "and or not",
    "state": "self this",
}


class Pieces:
    """Arrays run over all pieces of all documents, in order, or over their words, of which 0 is no word."""

    def __init__(self, files: Files, documents: list[Document]) -> None:
        self._files, self._documents = files, documents
        self.pieces = pieces = [(document, piece) for document in documents for piece in document.pieces]
        self.count, self.paths = len(pieces), [document.path for document in documents]
        self.file = numbered(document.path for document, _ in pieces)
        self.definition = numbered((document.path, piece.start) for document, piece in pieces)
        self.owner = numbered((document.path, piece.classes) for document, piece in pieces)
        self.chars = np.array([document.chars(piece.first, piece.last) for document, piece in pieces])

        self._texts = ["\n".join(document.lines[piece.first - 1 : piece.last]) for document, piece in pieces]
        found = list(map(words, self._texts))
        running = list(chain.from_iterable(found))
        self.vocabulary = vocabulary = {word: n for n, word in enumerate(dict.fromkeys(["", *running]))}
        self._running = np.fromiter(map(vocabulary.__getitem__, running), np.intp, len(running))
        self.length = np.array(list(map(len, found)))
        self._running_piece = np.repeat(np.arange(self.count), self.length)
        # Each word of each piece once: which piece, which word and how often.
        pairs, self.times = np.unique(
            self._running_piece * len(vocabulary) + self._running, return_counts=True
        )
        self.holder, self.word = np.divmod(pairs, len(vocabulary))
        self.spread = np.bincount(self.word, minlength=len(vocabulary)).astype(float)
        self.function = np.array([vocabulary.get(piece.function, 0) for _, piece in pieces], np.intp)
        self.class_name = np.array([vocabulary.get("".join(p.classes[-1:]), 0) for _, p in pieces], np.intp)
        self.definers = np.array([len(files.corpus.definers.get(word, ())) for word in vocabulary], float)
        self.signals = self._exact() | self._quotes() | self._names() | self._shape() | self._history()

        rows = list(map(files.paths.index, self.paths))
        self.file_signals = {
            name: np.array([values[row] for row in rows], float) for name, values in files.signals.items()
        }

    def _by_word(self, weights: Mapping[str, float]) -> Numbers:
        return placed(weights, self.vocabulary, len(self.vocabulary))

    def total(self, by_word: Numbers) -> Numbers:
        """For each piece, the sum over its distinct words."""
        return total(self.holder, by_word[self.word], self.count)

    def _exact(self) -> Columns:
        """Whole words, spelled as the issue spells them."""
        names = self._files.clues.names
        rare = rarity(self.spread, self.count)
        code = self._by_word({word: 1 for word, weight in names.items() if weight >= 1})
        return {
            "exact": of_best(self.total(self._by_word(names) * rare**2)),
            "exact_rare": np.log1p(self.total(code / np.maximum(self.spread, 1))),
            "uses_named": of_best(self.total(self._by_word(self._files.names) * rare)),
        }

    def _quotes(self) -> Columns:
        """Runs of words shared with the issue find quoted messages and code, whatever was filled in."""
        size = len(self.vocabulary)
        ours = self._running.astype(np.uint64)
        theirs = np.array([self.vocabulary.get(word, 0) for word in self._files.clues.words], np.uint64)
        at = np.flatnonzero(np.isin(ours, theirs))
        runs, asked, signals = ours[at], theirs, {}
        for length in range(2, 7):
            kept = at + length <= len(ours)
            at, runs = at[kept], runs[kept] * np.uint64(2 * size + 1) + ours[at[kept] + length - 1]
            asked = asked[:-1] * np.uint64(2 * size + 1) + theirs[length - 1 :]
            kept = np.isin(runs, asked)
            at, runs = at[kept], runs[kept]
            if length in (2, 3, 6):
                run = np.unique(runs, return_inverse=True)[1]
                run, piece = np.divmod(np.unique(run * self.count + self._running_piece[at]), self.count)
                signals[f"quote{length}"] = np.log1p(
                    np.bincount(piece, 1 / np.bincount(run)[run], self.count)
                )
        return signals

    def _names(self) -> Columns:
        files, clues = self._files, self._files.clues
        dotted = set(pairwise(clues.words))
        frames = list(dict.fromkeys(place.function for place in reversed(clues.places) if place.function))
        depth = {name: 1 / (1 + number) for number, name in enumerate(frames)}

        @cache
        def of_name(name: str) -> tuple[float, ...]:
            own = terms(name)
            asked = [term for term in own if term in clues.terms]
            return (
                files.names.get(name, 0),
                clues.names.get(name, 0),
                sum([clues.stressed[term] * files.rarity.get(term, 0) for term in asked]) / 3,
                len(asked) / (len(own) + 1),
                len(clues.title.keys() & asked) / (len(own) + 1),
            )

        rows = []
        for first in np.unique(self.definition, return_index=True)[1].tolist():
            document, piece = self.pieces[first]
            function, owner = piece.function, "".join(piece.classes[-1:])
            others = {
                "inherited": files.inherited.get(owner, 0),
                "method_named": (owner, function) in dotted,
                "in_frame": depth.get(function, 0) * (document.path in files.places),
                "special": function.startswith("__"),
                "private": function.startswith("_"),
                "constructor": function in _CONSTRUCTORS or function == owner != "",
                "is_function": piece.is_function,
                "in_class": bool(owner),
                "top": piece.start == 1,
                "common_name": len(files.corpus.definers.get(function, ())) ** 0.5,
            }
            rows.append((*of_name(function), *of_name(owner), *others.values()))
        parts = ("named", "said", "terms", "share", "title")
        names = [*(f"{kind}_{part}" for kind in ("function", "class") for part in parts), *others]
        return dict(zip(names, np.log1p(np.array(rows, float))[self.definition].T, strict=True))

    def _history(self) -> Columns:
        """A piece was touched by a commit if it alone, in its file, has a line that the commit wrote."""
        homes: dict[str, dict[str, int]] = {}
        found = np.zeros((len(_CHANGES), self.count))
        paths = self.paths[:TRACED]
        for commit, path, lines in self._files.history.lines(paths):
            if path not in homes:
                home = homes[path] = {}
                for number in np.flatnonzero(self.file == paths.index(path)).tolist():
                    for line in map(str.strip, self._texts[number].split("\n")):
                        home[line] = number if home.get(line, number) == number else -1
            if touched := list({homes[path].get(line, -1) for line in lines if len(line) > 8} - {-1}):
                fresh = np.exp(-commit.age / 300)
                weights = [10 * commit.match**2, 30 * commit.match**5, 10 * fresh, 30 * commit.cited, 2]
                found[:, touched] += np.array(weights)[:, None] / len(touched) ** 0.5
        signals = dict(zip(_CHANGES, np.log1p(found), strict=True))
        return {f"{name}_change": values for name, values in signals.items()} | {
            f"definition_{name}_change": most(self.definition, values)[self.definition]
            for name, values in signals.items()
        }

    def _shape(self) -> Columns:
        first, last, start, prose = np.array(
            [(piece.first, piece.last, piece.start, piece.prose) for _, piece in self.pieces]
        ).T
        away = np.full(self.count, np.inf)
        for number, document in enumerate(self._documents):
            own = self.file == number
            for line in {place.line for place in self._files.places.get(document.path, ())} - {0}:
                away[own] = np.minimum(away[own], np.maximum(first[own] - line, line - last[own]).clip(0))
        code = self.chars * (1 - prose)
        signals = {
            "line": away <= NEAR,
            "line_near": 1 / (1 + away / 30),
            "size": np.log(self.chars),
            "code": np.log(code + 30),
            "definition_code": np.log(np.bincount(self.definition, code) + 30)[self.definition],
            "class_code": np.log(np.bincount(self.owner, code) + 30)[self.owner],
            "prose": prose,
            "python": np.array(list(map(is_python, self.paths)))[self.file],
            "lines": np.log(last - first + 1),
            "imports": np.log1p([len(_IMPORT.findall("\n" + text)) for text in self._texts]),
            "exports": self.total(self._by_word({"__all__": 1, "exports": 1})),
            "first": first == 1,
            "opens": first == start,
            "closes": last == most(self.definition, last)[self.definition],
            "closes_class": last == most(self.owner, last)[self.owner],
            "position": last / most(self.file, last)[self.file],
            "variety": np.log1p(self.total(np.ones(len(self.spread)))),
            "calls": np.log1p(self.total((self.definers > 0) * 1.0)),
            "used": np.log1p(self.spread[self.function]),
        }
        for kind, some in _KINDS.items():
            counted = self._by_word(dict.fromkeys(some.split(), 1))[self.word] * self.times
            signals[kind] = np.log1p(np.bincount(self.holder, counted, self.count)) * (1 - prose)
        return {name: np.asarray(values, float) for name, values in signals.items()}
