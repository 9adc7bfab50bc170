"""What a model is shown: verbatim excerpts under a budget that counts every character."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate

from hunklab.errors import HunklabError
from hunklab.tasks.snapshot import SUBMODULE, SYMLINK, MissingBlob, Snapshot

Range = tuple[int, int]  # first and last line: 1-based, inclusive
GAP = "...\n"


@dataclass(frozen=True)
class Context:
    text: str = ""
    spans: tuple[tuple[str, int, int], ...] = ()  # (path, first_line, last_line) of exactly the lines shown
    files: tuple[str, ...] = ()  # the candidates, best first, shown or not


def is_file(snapshot: Snapshot, path: str) -> bool:
    """Whether this is a regular file with a name that fits on a header's line."""
    entry = snapshot.entries.get(path)
    return entry is not None and entry.mode not in (SYMLINK, SUBMODULE) and path.splitlines() == [path]


def read_text(snapshot: Snapshot, path: str) -> str:
    """A file's text; empty for whatever has no lines to show."""
    try:
        text = snapshot.read(path) if is_file(snapshot, path) else ""
    except MissingBlob:
        return ""
    return "" if "\0" in text else text


class Source:
    """A file as numbered lines. As in git, only a line feed ends a line."""

    def __init__(self, path: str, text: str) -> None:
        self.path = path
        self.lines = text.removesuffix("\n").split("\n") if text else []
        self.whole = (1, len(self.lines))
        self._offsets = [0, *accumulate(len(line) + 1 for line in self.lines)]
        self._fence = "`" * (max(map(len, re.findall("```+", text)), default=2) + 1)
        self._language = "python" if path.endswith((".py", ".pyi")) else ""

    def scope_at(self, line: int) -> str:
        """The class or function that an excerpt's header names, where that is known."""
        return ""

    def chars(self, first: int, last: int) -> int:
        return self._offsets[last] - self._offsets[first - 1]

    def lines_within(self, chars: int) -> int:
        """How many of the first lines have no more characters than this."""
        return bisect_right(self._offsets, chars) - 1

    def frame(self, first: int, last: int) -> tuple[str, str]:
        """What stands before and after an excerpt's lines."""
        where = ""
        if (first, last) != self.whole:
            scope = self.scope_at(first)
            where = f" (lines {first}-{last} of {len(self.lines)}{scope and f', in {scope}'})"
        gap = GAP if last < len(self.lines) else ""
        return f"### {self.path}{where}\n{self._fence}{self._language}\n", f"{self._fence}\n{gap}\n"

    def cost(self, first: int, last: int) -> int:
        return self.chars(first, last) + sum(map(len, self.frame(first, last)))

    def excerpt(self, first: int, last: int) -> str:
        before, after = self.frame(first, last)
        return before + "\n".join(self.lines[first - 1 : last]) + "\n" + after


class Page:
    """Excerpts gathered so far. It never holds more than its budget."""

    def __init__(self, budget_chars: int, *, bridge: bool = True) -> None:
        if budget_chars < 0:
            raise HunklabError(f"budget_chars must be 0 or more, not {budget_chars}.")
        self.room = budget_chars
        self._bridge = bridge  # whether to show a gap that is shorter than the header it would need
        self._shown: dict[Source, list[Range]] = {}

    def add(self, source: Source, first: int, last: int) -> bool:
        """Show these lines if they fit."""
        first, last = max(first, 1), min(last, len(source.lines))
        if first > last:
            return False
        shortest_gap = sum(map(len, source.frame(first, last))) if self._bridge else 0
        shown = self._shown.get(source, [])

        def joins(start: int, end: int) -> bool:
            return source.chars(min(end, last) + 1, max(start, first) - 1) <= shortest_gap

        low = high = bisect_right(shown, (first, last))
        while low and joins(*shown[low - 1]):
            low -= 1
        if low < high:
            first, last = shown[low][0], max(last, shown[high - 1][1])
        while high < len(shown) and joins(*shown[high]):
            last = max(last, shown[high][1])
            high += 1
        cost = source.cost(first, last) - sum(source.cost(*each) for each in shown[low:high])
        if cost > self.room:
            return False
        self.room -= cost
        self._shown.setdefault(source, [])[low:high] = [(first, last)]
        return True

    def add_start(self, source: Source, first: int, last: int) -> None:
        """Show as many of these lines as fit, from the first on."""
        for end in range(min(last, len(source.lines)), first - 1, -1):
            if self.add(source, first, end):
                return

    def add_whole(self, sources: Iterable[Source]) -> None:
        for source in sources:
            self.add(source, *source.whole)

    def context(self, files: Sequence[str]) -> Context:
        """The excerpts in the order of `files`, and within a file from top to bottom."""
        rank = {path: number for number, path in enumerate(files)}
        order = sorted(self._shown, key=lambda source: rank[source.path])
        shown = [(source, first, last) for source in order for first, last in self._shown[source]]
        return Context(
            text="".join(source.excerpt(first, last) for source, first, last in shown).removesuffix("\n"),
            spans=tuple((source.path, first, last) for source, first, last in shown),
            files=tuple(files),
        )
