"""What the index and the history say of every file: the first and widest step of the search."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from math import log1p, sqrt

from hunklab.grounding.clues import Clues, Place
from hunklab.grounding.corpus import Corpus, module_of, path_terms
from hunklab.grounding.history import History
from hunklab.grounding.scoring import Signals, bm25, chances, find_terms, rarities, score
from hunklab.grounding.words import terms

AMBIGUOUS = 5  # a path that fits more files than this names none
CLEAR_MATCH = 2  # shared terms; one may be chance
EVEN = 0.7  # the weight of every signal in the first guess
ANCESTORS = 3  # levels of base classes that are followed
INHERITED = 0.7  # the share of a class's weight that goes to its bases


class Files:
    """One issue held against the files of one commit. Nothing here is fitted."""

    def __init__(self, clues: Clues, corpus: Corpus, history: History, prefer: Sequence[str] = ()) -> None:
        self.clues, self.corpus, self.history = clues, corpus, history
        self.places: dict[str, list[Place]] = defaultdict(list)
        named, frames = self._follow_places()
        # A file that is named is searched even if it is a test or a page of the docs.
        self.digests = corpus.digests | corpus.read({*self.places, *prefer} - corpus.digests.keys())
        self.preferred = [path for path in dict.fromkeys(prefer) if path in self.digests]
        self.paths = paths = list(self.digests)
        self.names = {
            name: weight / len(corpus.definers[name])
            for name, weight in clues.names.items()
            if name in corpus.definers
        }
        self.inherited = self._follow_bases()

        digests = list(self.digests.values())
        hits = find_terms(clues.terms, [digest.terms for digest in digests])
        head_hits = find_terms(clues.terms, [digest.heads for digest in digests])
        path_hits = find_terms(clues.terms, [path_terms(path) for path in paths])
        self.rarity, self.path_rarity = rarities(hits), rarities(path_hits)
        stems = [terms("".join(module_of(path)[-1:])) for path in paths]
        names = [path.rpartition("/")[2] for path in paths]
        title = {name: weight for name, weight in self.names.items() if clues.title.keys() & terms(name)[-1:]}
        self.signals: Signals = {
            "text": bm25(clues.stressed, hits, self.rarity),
            "prose": bm25(clues.prose, hits, self.rarity),
            "title": bm25(clues.title, hits, self.rarity),
            "heads": bm25(clues.stressed, head_hits, self.rarity),
            "path": bm25(clues.stressed, path_hits, self.path_rarity),
            "stem": [any(term in clues.title for term in stem[-1:]) for stem in stems],
            "stem_long": [clues.terms.get(stem[-1], 0) if len(stem) > 1 else 0 for stem in stems],
            "named": [named.get(path, 0) for path in paths],
            "module": self._modules(),
            "frame": [frames.get(path, 0) for path in paths],
            "defines": self._by_definer(self.names),
            "defines_title": self._by_definer(title),
            "defines_base": self._by_definer(self.inherited),
            "defines_best": self._rarest_name(),
            "definitions": [log1p(len(digest.defines)) / 3 for digest in digests],
            "hub": [log1p(corpus.importers[path]) / 3 for path in paths],
            **history.signals(paths),
        }
        alone = dict(zip(paths, chances(score(self.signals, dict.fromkeys(self.signals, EVEN))), strict=True))
        together = history.together(alone)
        self.signals |= {
            "imported": self._imported(alone),
            "folder": self._folder(alone),
            "together": [sqrt(together.get(path, 0)) for path in paths],
            "body": [not name.endswith((".h", ".d.ts", ".pyi")) for name in names],
            "package": [name.startswith(("__init__.", "index.", "mod.")) for name in names],
            "source": [path in corpus.source for path in paths],
        }
        shared = zip(paths, hits, path_hits, strict=True)
        self._shared = {path: len(text.keys() | name.keys()) for path, text, name in shared}

    def ranked(self, weights: Mapping[str, float]) -> list[str]:
        """Best first. Once some source clearly matches, files with no tie to the issue only distract."""
        kept, imports = self.paths, self.corpus.imports
        if any(self._shared.get(path, 0) >= CLEAR_MATCH for path in self.corpus.source):
            matched = {path for path in kept if self._shared[path] or path in self.places}
            tied = matched.union(*(imports.get(path, ()) for path in matched))
            kept = [path for path in kept if path in tied or not matched.isdisjoint(imports.get(path, ()))]
        odds = dict(zip(self.paths, score(self.signals, weights), strict=True))
        return list(dict.fromkeys([*self.preferred, *sorted(kept, key=lambda path: -odds[path])]))

    def _follow_places(self) -> tuple[dict[str, float], dict[str, float]]:
        """The files that the issue names, and those in its tracebacks, where the innermost counts most."""
        named: dict[str, float] = {}
        frames: dict[str, float] = {}
        found = {path: self.corpus.by_path(path) for path in {place.path for place in self.clues.places}}
        depth = 0
        for place in dict.fromkeys(reversed(self.clues.places)):
            files = found[place.path]
            if 0 < len(files) <= AMBIGUOUS:
                depth += bool(place.function)
                for path in files:
                    self.places[path].append(place)
                    if place.function:
                        frames.setdefault(path, 1 / sqrt(depth))
                    else:
                        named[path] = max(named.get(path, 0), 1 / len(files))
        return named, frames

    def _modules(self) -> list[float]:
        named: dict[str, float] = {}
        for files in map(self.corpus.by_module, self.clues.dotted):
            named |= {
                path: max(named.get(path, 0), 1 / len(files)) for path in files if "__init__" not in path
            }
        return [named.get(path, 0) for path in self.paths]

    def _follow_bases(self) -> dict[str, float]:
        inherited: dict[str, float] = defaultdict(float)
        level, bases = self.names, self.corpus.bases
        for _ in range(ANCESTORS):
            level = {
                base: weight * INHERITED for name, weight in level.items() for base in bases.get(name, ())
            }
            for base, weight in level.items():
                inherited[base] += weight
        return inherited

    def _by_definer(self, names: Mapping[str, float]) -> list[float]:
        total: dict[str, float] = defaultdict(float)
        for name, weight in names.items():
            for path in self.corpus.definers.get(name, ()):
                total[path] += weight
        return [log1p(total.get(path, 0)) for path in self.paths]

    def _rarest_name(self) -> list[float]:
        best: dict[str, float] = defaultdict(float)
        for name, weight in self.names.items():
            rarity = sum(self.rarity.get(term, 0) for term in terms(name)[-1:])
            for path in self.corpus.definers[name]:
                best[path] = max(best[path], weight * rarity / 5)
        return [best.get(path, 0) for path in self.paths]

    def _imported(self, alone: Mapping[str, float]) -> list[float]:
        """The fault often lies one import below the file that the issue describes."""
        total: dict[str, float] = defaultdict(float)
        for path, chance in alone.items():
            imports = self.corpus.imports.get(path, ())
            for imported in imports:
                total[imported] += chance / sqrt(len(imports))
        return [sqrt(total.get(path, 0)) for path in self.paths]

    def _folder(self, alone: Mapping[str, float]) -> list[float]:
        """Or it lies beside that file."""
        folders: dict[str, list[str]] = defaultdict(list)
        for path in self.paths:
            folders[path.rpartition("/")[0]].append(path)
        beside: dict[str, float] = {}
        for paths in folders.values():
            total = sum(map(alone.__getitem__, paths))
            beside |= {path: (total - alone[path]) / sqrt(len(paths)) for path in paths}
        return [sqrt(beside[path]) for path in self.paths]
