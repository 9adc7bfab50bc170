"""What the commits before this one say: where work like the issue's was done, and what changes together."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache
from heapq import nlargest
from itertools import chain
from math import exp, log
from typing import NamedTuple

from hunklab.edits import is_test
from hunklab.grounding.clues import SHORT_ID, Clues
from hunklab.grounding.scoring import K1, B, Signals, rarity
from hunklab.grounding.words import terms, words
from hunklab.tasks.snapshot import Snapshot

COMMITS = 5_000  # whose subjects are searched
ALIKE = 150  # of those, the best matches and
RECENT = 300  # the latest have their files listed
CITED = 10  # as have the latest of those that the issue cites
SWEEPING = 30  # a commit to more files than this says nothing of any one
USUAL = 0.08  # a changelog that is written only at each release is in a smaller share of commits
DIFFS_ALIKE, DIFFS_RECENT = 25, 15  # of those that touch the likeliest files, these have their lines read

_AS_PATCH = ("-U1", "--text", "--no-prefix", "--indent-heuristic")
_NUMBER = re.compile(r"#(\d+)")
_FIX = re.compile(r"fix|bug|crash|regress|correct|error|wrong|fail|closes", re.I)


class Commit(NamedTuple):
    id: str
    age: int  # the commits since
    match: float  # of its subject to the issue, as a share of the best
    cited: float  # 1 if the issue cites it alone, and less if it is one of several
    paths: list[str]
    subject: str

    @property
    def weight(self) -> float:
        """Of each of its files. A fix and its test are the usual two."""
        return 2 / max(len(self.paths), 2)

    @property
    def has_test(self) -> bool:
        return any(is_test(path, ()) for path in self.paths)


@lru_cache(maxsize=2 * COMMITS)  # the commits of one repository share most of their ancestors
def _read(subject: str) -> tuple[tuple[str, ...], int]:
    found = words(subject)
    return tuple(chain.from_iterable(map(terms, found))), len(found)


def _matches(query: Mapping[str, float], subjects: list[str]) -> tuple[list[float], dict[str, int]]:
    """BM25 in which a term counts once, and how many subjects have each term."""
    holders: dict[str, list[int]] = {term: [] for term in query}
    asked, lengths = set(query), []
    for number, (said, length) in enumerate(map(_read, subjects)):
        lengths.append(length)
        for term in asked.intersection(said):
            holders[term].append(number)
    scores = [0.0] * len(subjects)
    for term, found in holders.items():
        weight = query[term] * rarity(len(found), len(subjects))
        for number in found:
            scores[number] += weight
    mean = sum(lengths) / max(len(subjects), 1) or 1
    scores = [x / (1 + K1 * (1 - B + B * n / mean)) for x, n in zip(scores, lengths, strict=True)]
    best = max(scores, default=0) or 1
    return [value / best for value in scores], {term: len(found) for term, found in holders.items()}


def _cited(clues: Clues, ids: list[str], subjects: list[str]) -> list[int]:
    """The ages of the commits that the issue cites, by their id or by a number in their subject."""
    return [
        age
        for age, (commit, subject) in enumerate(zip(ids, subjects, strict=True))
        if commit[:SHORT_ID] in clues.commits
        or (clues.tickets and not clues.tickets.isdisjoint(_NUMBER.findall(subject)))
    ][:CITED]


class History:
    """Only the commit and its ancestors are read. What a shallow or partial clone lacks is passed over."""

    def __init__(self, clues: Clues, snapshot: Snapshot, commits: int = COMMITS) -> None:
        self._git = snapshot.git
        self.commits: list[Commit] = []
        self.spread: dict[str, int] = {}  # for each term of the issue, the subjects that have it
        if not commits:
            return
        # With no space before it, an empty subject would get no line.
        options = ("--no-merges", "--min-parents=1", f"-n{commits}", "--encoding=UTF-8", "--format= %s")
        lines = self._git.text("rev-list", *options, snapshot.commit, "--", check=False).split("\n")
        ids, subjects = [line.removeprefix("commit ") for line in lines[:-1:2]], lines[1::2]
        (match, self.spread), cited = _matches(clues.stressed, subjects), _cited(clues, ids, subjects)
        alike = nlargest(ALIKE, range(len(match)), key=match.__getitem__)
        ages = {ids[age]: age for age in chain(range(min(RECENT, len(match))), alike, cited)}
        for commit, listing in self._changes(ages, "--name-only", "-z"):
            age, paths = ages[commit], listing.strip("\0\n").split("\0")
            if len(paths) <= SWEEPING:
                share = (age in cited) / (len(cited) or 1)
                self.commits.append(Commit(commit, age, match[age], share, paths, subjects[age]))

    def _changes(self, commits: Collection[str], *options: str) -> Iterator[tuple[str, str]]:
        command = (
            "-c",
            "core.quotePath=false",
            "--literal-pathspecs",
            "diff-tree",
            "--stdin",
            "-r",
            "--encoding=UTF-8",
            "--format=%x00%x01%H%x01",
            *options,
        )
        asked = "".join(f"{commit}\n" for commit in commits).encode()
        for part in self._git.text(*command, stdin=asked, check=False).split("\0\1")[1:] if asked else ():
            commit, _, changes = part.partition("\1")
            if commit in commits:
                yield commit, changes

    def signals(self, paths: list[str]) -> Signals:
        """All are 0 for a file that none of the commits touched."""
        recent, alike, very, best, cited, tested, fixed, both = (
            defaultdict[str, float](float) for _ in range(8)
        )
        for commit in self.commits:
            weight, has_test, fixes = commit.weight, commit.has_test, bool(_FIX.search(commit.subject))
            for path in commit.paths:
                recent[path] += weight * exp(-commit.age / 150)
                alike[path] += weight * commit.match**2
                very[path] += weight * commit.match**4
                best[path] = max(best[path], commit.match * weight**0.25)
                cited[path] += weight * commit.cited
                tested[path] += weight * has_test
                fixed[path] += weight * fixes
                both[path] += weight * has_test * fixes

        def scaled(values: Mapping[str, float], unit: float = 0) -> list[float]:
            found = [values.get(path, 0) for path in paths]
            unit = unit or max(found, default=0) / 30 or 1
            return [log(1 + value / unit) / 3 for value in found]

        return {
            "recent": scaled(recent, 0.1),
            "alike_commits": scaled(alike),
            "very_alike_commits": scaled(very),
            "best_commit": [best.get(path, 0) for path in paths],
            "cited_commit": [cited.get(path, 0) ** 0.5 for path in paths],
            # These say much the same, so together they count as one in a first guess.
            **{
                f"{name}_commits": [value / 3 for value in scaled(values, 0.5)]
                for name, values in {"tested": tested, "fixing": fixed, "tested_fixing": both}.items()
            },
        }

    def usual(self, path: str) -> bool:
        """Whether the commits that change a test tend to change this file too."""
        found = [path in commit.paths for commit in self.commits if commit.has_test]
        return sum(found) > USUAL * len(found)

    def said_of(self, path: str) -> dict[str, float]:
        """The terms in the subjects of a file's commits."""
        found: dict[str, float] = defaultdict(float)
        for commit in self.commits:
            for term in set(_read(commit.subject)[0]) if path in commit.paths else ():
                found[term] += commit.weight
        return found

    def together(self, chance: Mapping[str, float]) -> dict[str, float]:
        """For each file, how often it changed with the likely ones."""
        total: dict[str, float] = defaultdict(lambda: 2)
        for commit in self.commits:
            for path in commit.paths:
                total[path] += commit.weight
        found: dict[str, float] = defaultdict(float)
        for commit in self.commits:
            own = [commit.weight * chance.get(path, 0) / total[path] for path in commit.paths]
            for path, value in zip(commit.paths, own, strict=True):
                found[path] += max(sum(own) - value, 0)
        return found

    def lines(self, paths: list[str]) -> Iterator[tuple[Commit, str, list[str]]]:
        """The lines that the most telling commits wrote in each of these files, and those beside them."""
        touching = [commit for commit in self.commits if not set(paths).isdisjoint(commit.paths)]
        chosen = nlargest(DIFFS_ALIKE, touching, key=lambda commit: commit.match) + touching[:DIFFS_RECENT]
        commits = {commit.id: commit for commit in chosen + [each for each in touching if each.cited]}
        for commit, patch in self._changes(commits, *_AS_PATCH, "--", *paths):
            for part in patch.split("\n+++ ")[1:]:
                name, *body = part.split("\n")
                if (path := name.removesuffix("\t")) in paths:
                    yield commits[commit], path, [line[1:].strip() for line in body if line[:1] in "+ "]
