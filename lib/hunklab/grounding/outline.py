"""A file as pieces that follow its definitions. Indentation decides, so the file need not parse."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from hunklab.grounding.context import Source, read_text
from hunklab.tasks.snapshot import Snapshot

PIECE_CHARS = 900  # a longer definition is cut into pieces, at blank lines where there are any
PROSE_CHARS = 250  # a longer docstring or comment is a piece apart from its code

_KEYWORD = r"""
    (?:(?:async|export|default|declare|pub(?:\(\w++\))?|public|protected|private|internal|override|static|final
        |abstract|sealed|unsafe|const|typedef|c?pdef|cdef)\ ){0,4}+
    (def|function|func|fn|fun|class|struct|interface|trait|enum|impl|module|namespace|type|macro_rules!)
    (?:<[^{\n]{0,80}?>)?\ (?:\([^()\n]{0,80}\)\ |self\.|[*&]|[\w:<>]{1,80}+\ for\ )?(\w{1,80}+)"""
# C, Java and the methods of JavaScript have no keyword: a name, its parameters and a brace.
_BRACED = r"""
    (?!(?:if|else|for|foreach|while|switch|match|catch|try|return|new|function|func)\b)
    (?:[\w<>\[\],:?.]{1,80}+[ *&]{1,9}+){0,12}+(?:\w{1,80}+::)?(\w{1,80}+)\ ?
    \((?:[^;{}()]{1,400}+|\([^;{}()]{0,80}+\)){0,9}+\)[^;{}()=\n]{0,120}+\s{0,40}+\{"""
_ASSIGNED = r"""
    (?:\w{1,9}+\ ){0,2}(?:\w{1,80}+\.){0,3}+(\w{1,80}+)(?:\ =|:)\ (?:async\ )?
    (?:function\b|\([^;()]{0,400}+\)[^;=\n]{0,80}+=>)"""
# Each starts at a line feed: the matcher finds a literal much faster than it tries `^` everywhere.
_IN_PYTHON = re.compile(r"\n[ \t]*+(?:async |cdef )?(def|class|cdef|cpdef) (?:\w++ )?(\w{1,80}+)(?=[(:\[])")
_ELSEWHERE = re.compile(rf"\n[ \t]*+(?:{_KEYWORD}|{_BRACED}|{_ASSIGNED})", re.X)
_FUNCTIONS = frozenset({"def", "cdef", "cpdef", "function", "func", "fn", "fun", "macro_rules!", None})
_QUOTES = re.compile(r"""\"\"\"|'''|#.*|"(?:[^"\\]|\\.)*+"?|'(?:[^'\\]|\\.)*+'?""")
# What ends a block or stands at the margin inside one: Ruby's `end`, a label, a line for C's preprocessor.
_PASSING = re.compile(r"end\b|rescue\b|ensure\b|where\b|\w+:\s*(?:$|/[/*])|#[a-z]")


class Piece(NamedTuple):
    first: int
    last: int
    scope: tuple[str, ...]  # the enclosing classes and function, outermost first
    start: int  # the first line of the definition, or of the run of statements, that this is a piece of
    is_function: bool
    prose: float  # the share of its lines that are comments or lie in long strings

    @property
    def function(self) -> str:
        return self.scope[-1] if self.is_function else ""

    @property
    def classes(self) -> tuple[str, ...]:
        return self.scope[:-1] if self.is_function else self.scope


def is_python(path: str) -> bool:
    return path.endswith((".py", ".pyi", ".pyx"))


def definitions(text: str, python: bool) -> Iterator[tuple[int, str, bool]]:
    """The index of the line of each definition, its name and whether it is a function."""
    text = "\n" + text.removeprefix("\ufeff")
    line = counted = 0
    for found in (_IN_PYTHON if python else _ELSEWHERE).finditer(text):
        line += text.count("\n", counted, found.start())
        counted = found.start()
        yield line, found[found.lastindex or 0], found[1] in _FUNCTIONS


def _quoted(lines: list[str]) -> list[bool]:
    """For each line of Python, whether it begins inside a triple-quoted string."""
    inside, quote = [], ""
    for line in lines:
        inside.append(bool(quote))
        at = 0 if '"""' in line or "'''" in line else -1
        while at >= 0:
            if quote:
                if (at := line.find(quote, at)) >= 0:
                    at, quote = at + 3, ""
            elif token := _QUOTES.search(line, at):
                at, quote = token.end(), token[0] if token[0] in ('"""', "'''") else ""
            else:
                break
    return inside


def _blocks(lines: list[str], prose: list[bool], python: bool) -> Iterator[tuple[int, tuple[str, ...], bool]]:
    """Where the scope changes: the line's index, the new scope and whether that is a function."""
    defined = {line: (name, function) for line, name, function in definitions("\n".join(lines), python)}
    stack: list[tuple[int, str, bool]] = []  # indent, name, is a function
    lead = None  # decorators and comments belong to what follows them
    for number, line in enumerate(lines):
        code = line.lstrip()
        if not code:
            continue
        if code.startswith(("@", "#[", "# ", "//", "/*", "template")) and number not in defined:
            lead = number if lead is None else lead
            continue
        if prose[number]:
            continue
        indent = len(line) - len(code)
        start, lead = number if lead is None else lead, None
        if (stack and stack[-1][2] and indent > stack[-1][0]) or code[0] in ")]}{":
            continue
        if not python and _PASSING.match(code):
            continue
        depth = len(stack)
        while stack and indent <= stack[-1][0]:
            stack.pop()
        if found := defined.get(number):
            stack.append((indent, *found))
        if found or len(stack) < depth:
            yield start, tuple(name for _, name, _ in stack), bool(found) and stack[-1][2]


def _runs(lines: list[str], prose: list[bool], start: int, end: int) -> Iterator[int]:
    """The ends of the long runs of prose in one block, and of the code between them."""
    at = start
    while at < end:
        first, at = at, at + 1
        if not prose[first]:
            continue
        while at < end and (prose[at] or not lines[at].strip()):
            at += 1
        if sum(map(len, lines[first:at])) > PROSE_CHARS:
            yield from (cut for cut in (first, at) if start < cut < end)
    yield end


def _cuts(lines: list[str], start: int, end: int) -> Iterator[int]:
    """The ends of the pieces of one run."""
    left, size = sum(map(len, lines[start:end])), 0
    if left > PIECE_CHARS:
        for number in range(start + 1, end):
            size += len(lines[number - 1])
            left -= len(lines[number - 1])
            due = size > PIECE_CHARS or (size > PIECE_CHARS / 2 and not lines[number - 1].strip())
            if due and left > PIECE_CHARS / 4 and lines[number].strip():
                yield number
                size = 0
    yield end


def outline(lines: list[str], python: bool) -> list[Piece]:
    """Pieces that cover every line once, in order."""
    marks = ("#", '"""', 'r"""', "'''") if python else ("//", "/*", "* ", "*/", "# ")
    prose = [(code := line.strip()).startswith(marks) or code in ("*", "#") for line in lines]
    if python:
        prose = [comment or quoted for comment, quoted in zip(prose, _quoted(lines), strict=True)]
    blocks = [(0, (), False), *_blocks(lines, prose, python)]
    ends = [start for start, _, _ in blocks[1:]] + [len(lines)]
    pieces = []
    for (start, scope, is_function), end in zip(blocks, ends, strict=True):
        first = start
        for stop in _runs(lines, prose, start, end) if start < end else ():
            for last in _cuts(lines, first, stop):
                share = sum(prose[first:last]) / (last - first)
                pieces.append(Piece(first + 1, last, scope, start + 1, is_function, share))
                first = last
    return pieces


class Document(Source):
    """A file with its pieces."""

    def __init__(self, path: str, text: str) -> None:
        super().__init__(path, text)
        self.pieces = outline(self.lines, is_python(path))
        self._firsts = [piece.first for piece in self.pieces]

    def scope_at(self, line: int) -> str:
        piece = self.pieces[bisect_right(self._firsts, line) - 1]
        return ".".join(piece.classes if line == piece.start else piece.scope)


_document = lru_cache(maxsize=128)(Document)  # by text, since most files outlast a commit


def document(snapshot: Snapshot, path: str) -> Document:
    return _document(path, read_text(snapshot, path))
