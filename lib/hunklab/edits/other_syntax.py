"""What tree-sitter says of a text that is not Python.

A grammar is no compiler, and to refuse a sound edit would blame a model for our fault. So the grammar's word
counts only where it has shown that it can read the file. Elsewhere the brackets must be wrong too.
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
_PAIRS = {"(": ")", "[": "]", "{": "}"}
# Some texts make a lexer read to their end at every token. Real files take under a tenth of this.
_READS_A_CHUNK, _CHUNK = 64, 512


class _Reading(NamedTuple):
    message: str = ""  # empty if it parses
    line: int = 0
    brackets_pair: bool = True


def fault_in(language: str, before: str, after: str) -> tuple[str, int]:
    """The fault that the edit brought in, and its line; "" if it brought none that is sure."""
    now = _read(language, after)
    if not now.message:
        return "", 0
    old, new = Counter(before.split("\n")), Counter(after.split("\n"))
    then, changed = _read(language, before), [*(new - old), *(old - new)]
    hidden = language in _PREPROCESSED and any(map(_MAYBE_MACRO.search, changed))
    # Each branch of an #if may open the same bracket.
    branched = hidden and any(map(_BRANCHES.match, changed))
    by_grammar = bool(before.strip()) and not then.message and not hidden
    by_brackets = then.brackets_pair and not now.brackets_pair and not branched
    others = (_read(other, after) for other in _ALSO_READ_BY.get(language, ()))
    if not (by_grammar or by_brackets) or any(not other.message for other in others):
        return "", 0
    return ("its brackets do not pair", 0) if then.message else (now.message, now.line)


@lru_cache(maxsize=8)
def _read(language: str, text: str) -> _Reading:
    from tree_sitter import Parser

    code = text.encode("utf-8", "replace")
    left = _READS_A_CHUNK * (len(code) // _CHUNK + 1)

    def chunk(at: int, _: object) -> bytes:
        nonlocal left
        left -= 1
        return code[at : at + _CHUNK] if left > 0 else b""

    root = Parser(grammar(language)).parse(chunk).root_node
    if left <= 0:
        return _Reading("it is too tangled to read", brackets_pair=False)
    if not root.has_error:
        return _Reading()
    fault = root
    while inner := next((child for child in fault.children if child.has_error), None):
        fault = inner
    line = code.count(b"\n", 0, fault.start_byte) + 1
    what = f"{fault.type!r} is missing" if fault.is_missing else "invalid syntax"
    tokens = Counter(_tokens(root))
    return _Reading(f"{what} (line {line})", line, all(tokens[a] == tokens[b] for a, b in _PAIRS.items()))


def _tokens(root: "Node") -> Iterator[str]:
    """The characters of the keywords and punctuation, so that `${` opens as `{` does."""
    nodes = [root]
    while nodes:
        node = nodes.pop()
        if node.child_count:
            nodes += node.children
        elif not (node.is_named or node.is_missing):
            yield from node.type
