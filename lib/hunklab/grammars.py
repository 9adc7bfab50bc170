"""The tree-sitter grammar for a file, by its name. Python has its own parser, and is not here."""

from functools import cache
from importlib import import_module
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Language

# A language's name: its package, the function that gives the grammar, and its files' suffixes.
_GRAMMARS = {
    "C": ("c", "language", ".c"),
    "C++": ("cpp", "language", ".h .cc .cpp .cxx .hh .hpp .hxx"),  # C++ reads most C headers too
    "Go": ("go", "language", ".go"),
    "Java": ("java", "language", ".java"),
    "JavaScript": ("javascript", "language", ".js .mjs .cjs .jsx"),
    "PHP": ("php", "language_php", ".php"),
    "Ruby": ("ruby", "language", ".rb .rake .gemspec"),
    "Rust": ("rust", "language", ".rs"),
    "TSX": ("typescript", "language_tsx", ".tsx"),
    "TypeScript": ("typescript", "language_typescript", ".ts .mts .cts"),
}
_BY_SUFFIX = {suffix: name for name, (_, _, suffixes) in _GRAMMARS.items() for suffix in suffixes.split()}


def language_of(path: str) -> str | None:
    return _BY_SUFFIX.get(PurePosixPath(path).suffix)


@cache
def grammar(language: str) -> "Language":
    from tree_sitter import Language

    package, function, _ = _GRAMMARS[language]
    return Language(getattr(import_module(f"tree_sitter_{package}"), function)())
