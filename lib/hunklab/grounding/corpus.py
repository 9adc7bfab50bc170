"""The files of a commit that are searched, and how names and paths lead to them."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import lru_cache
from itertools import chain

from hunklab.grounding.context import is_file
from hunklab.grounding.index import Digest, Index
from hunklab.grounding.outline import is_python
from hunklab.grounding.roles import Role, role
from hunklab.grounding.words import count_terms, words
from hunklab.tasks.snapshot import Snapshot

OTHER_FILES = 50  # of the files that are neither source nor tests, those nearest the root are searched
OTHER_FILES_WITHOUT_SOURCE = 5_000
CHANGELOGS = ("CHANGELOG.md", "CHANGELOG.rst", "CHANGELOG")


@lru_cache(maxsize=1 << 14)
def path_terms(path: str) -> Counter[str]:
    """The terms of a file's name and of its folder's."""
    return count_terms(words(" ".join(module_of(path)[-2:])))


def module_of(path: str) -> tuple[str, ...]:
    folder, _, name = path.rpartition("/")
    stem = name.rpartition(".")[0] or name
    return (*filter(None, folder.split("/")), *([] if stem in ("__init__", "index", "mod") else [stem]))


class Corpus:
    """Depends on the commit alone, and is safe to share between threads."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.index = Index(snapshot)
        self._by_name: dict[str, list[str]] = defaultdict(list)
        self._by_folder: dict[str, dict[str, list[str]]] = {}
        by_role: dict[Role, list[str]] = defaultdict(list)
        for path in snapshot.entries:
            self._by_name[path.rpartition("/")[2]].append(path)
            by_role[role(path, snapshot.entries)].append(path)
        self.source = set(by_role[Role.SOURCE])
        others = [
            path
            for kind in (Role.OTHER, Role.ASIDE)
            for path in sorted(by_role[kind], key=lambda p: p.count("/"))
        ]
        known = any(not path.endswith(".sh") for path in self.source)  # any language has shell scripts
        searched = [*self.source, *others[: OTHER_FILES if known else OTHER_FILES_WITHOUT_SOURCE]]
        self.digests = self.read(searched or by_role[Role.TEST])
        self.chars = sum(digest.chars for digest in self.digests.values())

        self.definers: dict[str, list[str]] = defaultdict(list)
        self.bases: dict[str, list[str]] = defaultdict(list)
        self._modules: dict[tuple[str, ...], list[str]] = defaultdict(list)
        self._importable: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for path, digest in self.digests.items():
            if path in self.source:
                for name in digest.defines:
                    self.definers[name].append(path)
                for name, bases in digest.bases.items():
                    self.bases[name] += bases
                module = module_of(path)
                for start in range(len(module)):
                    self._modules[module[start:]].append(path)
                    # No import starts inside a package: `import json` never means shop/json.py.
                    if "/".join(module[:start]) + "/__init__.py" not in snapshot.entries:
                        self._importable[module[start:]].append(path)
        self.imports = {path: self._imports(path) for path in self.digests}
        self.importers = Counter(chain.from_iterable(self.imports.values()))

    def read(self, paths: Iterable[str]) -> dict[str, Digest]:
        """The digests of those files that can be searched, by path."""
        digests = ((path, self.index.digest(path)) for path in sorted(paths) if is_file(self.snapshot, path))
        return {path: digest for path, digest in digests if digest.chars}

    def _imports(self, path: str) -> list[str]:
        found = []
        for name in self.digests[path].imports:
            level = len(name) - len(name.lstrip("."))
            dotted = (*(path.split("/")[:-level] if level else ()), *name[level:].split("."))
            forms = [dotted, dotted[:-1]]  # the last part may be a name in the file
            if not is_python(path):  # and the first, such as `crate`, may be no folder
                forms += [dotted[1:], dotted[1:-1]]
            files = next(filter(None, map(self._importable.get, forms)), [])
            if len(files) > 1:  # a stub or a header beside the module
                files = [each for each in files if each.endswith((".py", ".pyx", ".h"))]
            if len(files) == 1:
                found += files
        return list(dict.fromkeys(found))

    def changelog(self, path: str) -> str:
        """The one that is nearest above a file, if there is any."""
        found = [
            log
            for name in CHANGELOGS
            for log in self._by_name.get(name, ())
            if path.startswith(log.removesuffix(name))
        ]
        return max(found, key=len, default="")

    def by_module(self, dotted: tuple[str, ...]) -> list[str]:
        """The files that the longest leading part of a dotted name may mean. One word is too little."""
        for end in range(len(dotted), 1, -1):
            if files := self._modules.get(dotted[:end]):
                return files
        return []

    def _by_ending(self, parts: list[str]) -> list[str]:
        """The files of a name that lie in a folder of the given name or at the root. Many are index.js."""
        name, *folder = parts
        if not folder:
            return self._by_name.get(name, [])
        if name not in self._by_folder:
            found = defaultdict(list)
            for path in self._by_name.get(name, ()):
                found["".join(path.split("/")[-2:-1])].append(path)
            self._by_folder[name] = found
        return [*self._by_folder[name].get(folder[0], ()), *self._by_folder[name].get("", ())]

    def by_path(self, mention: str) -> list[str]:
        """The files that end most like a path from someone else's machine."""
        parts = [part for part in reversed(mention.split("/")) if part.strip(".")]
        shared = {}
        for path in self._by_ending(parts[:2]):
            own = path.split("/")[::-1]
            shortest = min(len(own), len(parts))
            shared[path] = next((i for i in range(shortest) if own[i] != parts[i]), shortest)
        most = max(shared.values(), default=0)
        return [path for path, count in shared.items() if count == most]


@lru_cache(maxsize=4)
def corpus_of(snapshot: Snapshot) -> Corpus:
    return Corpus(snapshot)
