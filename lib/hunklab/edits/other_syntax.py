"""What tree-sitter says of a text that is not Python.

Every grammar lacks some of its language, and to refuse a sound edit would blame a model for our fault. So a
parse error counts only with a second witness: brackets that no longer pair, or a common slip whose undoing
makes the whole file parse.
"""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from hunklab.grammars import grammar

if TYPE_CHECKING:
    from tree_sitter import Node

_ALSO_READ_BY = {"JavaScript": ("TSX",), "C": ("C++",), "C++": ("C",)}
_PREPROCESSED = ("C", "C++")
_MAYBE_MACRO = re.compile(r"#|\b[A-Z]\w*[A-Z_]|\b_|\w\s*\(")
_BRANCHES = re.compile(r"[ \t]*#[ \t]*(?:if|el)")
_NEED_SEMICOLONS = ("C", "C++", "Java", "PHP", "Rust")
_PAIRS = {"(": ")", "[": "]", "{": "}"}
# A reply's own marks, dots in place of code, a sentence, or a string that is left open.
_NO_CODE = re.compile(
    r"[+-]|\s*(?:```|[<=>]{7}|@@ |(?:\.\.\.|…)(?: |$)|[A-Z][a-z]*(?:,? [\w'`]+){3,}[.:]?$)"
    r'|[^"]*+(?:"[^"]*+"[^"]*+)*+"[^"]*+$'
)
# Some texts make a lexer read to their end at every token. Real files take under a tenth of this.
_READS_A_CHUNK, _CHUNK = 64, 512
_DEEP_GENERICS = re.compile(r"(?:<[\w\s.]*+){200}")  # and these take Java's parser quadratic time


class _Reading(NamedTuple):
    message: str = ""  # empty if it parses
    line: int = 0
    last_line: int = 0  # of the fault
    brackets_pair: bool = True


def fault_in(language: str, before: str, after: str) -> tuple[str, int]:
    """The fault that the edit brought in, and its line; "" if it brought none that is sure."""
    now = _read(language, after)
    if not now.line or any(_parses(other, after) for other in _ALSO_READ_BY.get(language, ())):
        return "", 0
    old, new = Counter(before.split("\n")), Counter(after.split("\n"))
    then, changed = _read(language, before), [*(new - old), *(old - new)]
    macros = language in _PREPROCESSED and any(map(_MAYBE_MACRO.search, changed))
    # Each branch of an #if may open the same bracket.
    branched = macros and any(map(_BRANCHES.match, changed))
    # The characters must agree, since a lexer that has lost its way takes brackets in strings for tokens.
    unpaired = then.brackets_pair and not now.brackets_pair and _surplus(before) != _surplus(after)
    if unpaired and not branched:
        return ("its brackets do not pair", 0) if then.message else (now.message, now.line)
    if then.message or not _is_slip(language, after, now, new.keys() - old.keys(), macros):
        return "", 0
    return now.message, now.line


def _surplus(text: str) -> list[int]:
    return [text.count(opens) - text.count(closes) for opens, closes in _PAIRS.items()]


def _is_slip(language: str, text: str, fault: _Reading, fresh: set[str], macros: bool) -> bool:
    """`fresh` are the lines that the file did not have before."""
    lines = text.split("\n")
    stray = {line for line in fresh if _NO_CODE.match(line.rstrip())}
    if stray and _parses(language, "\n".join(line for line in lines if line not in stray)):
        return True
    if macros:
        return False
    if language == "Ruby" and (_parses(language, f"{text}\nend") or _parses(language, f"begin\n{text}")):
        return True
    above = next((at for at in reversed(range(fault.line - 1)) if lines[at].strip()), 0)

    def lacks(mark: str) -> bool:
        return any(
            _parses(language, "\n".join([*lines[:at], lines[at].rstrip() + mark, *lines[at + 1 :]]))
            for at in {above, fault.line - 1, fault.last_line - 1}
        )

    if lacks(";"):  # where a line's end may stand for one, it is the grammar that missed it
        return language in _NEED_SEMICOLONS
    return not fresh or lacks(",")


def _parses(language: str, text: str) -> bool:
    return not _read(language, text).message


@lru_cache(maxsize=16)
def _read(language: str, text: str) -> _Reading:
    from tree_sitter import Parser

    code = text.encode("utf-8", "replace")
    left = 0 if _DEEP_GENERICS.search(text) else _READS_A_CHUNK * (len(code) // _CHUNK + 1)

    def chunk(at: int, _: object) -> bytes:
        nonlocal left
        left -= 1
        return code[at : at + _CHUNK] if left > 0 else b""

    root = Parser(grammar(language)).parse(chunk).root_node
    if left <= 0:
        return _Reading(
            "it is too tangled to read", brackets_pair=False
        )  # with no line, which refuses nothing
    # Ruby's grammar takes an `end` too many for a name.
    spare = (n for n in root.children if language == "Ruby" and code[n.start_byte : n.end_byte] == b"end")
    if not (fault := root if root.has_error else next(spare, None)):
        return _Reading()
    while inner := next((child for child in fault.children if child.has_error), None):
        fault = inner
    line, last = (code.count(b"\n", 0, at) + 1 for at in (fault.start_byte, fault.end_byte))
    what = f"{fault.type!r} is missing" if fault.is_missing else "invalid syntax"
    tokens = Counter(_tokens(root))
    paired = all(tokens[opens] == tokens[closes] for opens, closes in _PAIRS.items())
    return _Reading(f"{what} (line {line})", line, last, paired)


def _tokens(root: "Node") -> Iterator[str]:
    """The characters of the keywords and punctuation, so that `${` opens as `{` does."""
    nodes = [root]
    while nodes:
        node = nodes.pop()
        if node.child_count:
            nodes += node.children
        elif not (node.is_named or node.is_missing):
            yield from node.type
