"""Whether an edit breaks a file's syntax. Python's own compiler judges Python, and runs nothing."""

import ast
import builtins
import re
import symtable
import warnings
from functools import lru_cache

from hunklab.edits.other_syntax import fault_in
from hunklab.edits.source import Source
from hunklab.grammars import language_of

_FILENAME = "<hunklab syntax check>"
_IGNORE = ("ignore", None, Warning, re.compile(_FILENAME), 0)
_NOT_PYTHON = (SyntaxError, ValueError, RecursionError, MemoryError)


def parse_python(code: str | bytes) -> ast.Module | None:
    _silence_warnings()
    try:
        return ast.parse(code, _FILENAME)
    except _NOT_PYTHON:
        return None


def unbound_names(code: str) -> set[str]:
    try:
        top = symtable.symtable(code, _FILENAME, "exec")
    except _NOT_PYTHON:
        return set()
    bound, used, tables = set(dir(builtins)), set[str](), [top]
    for table in tables:
        tables += table.get_children()
        for symbol in table.get_symbols():
            if table is top or symbol.is_global():
                (bound if symbol.is_local() or symbol.is_assigned() else used).add(symbol.get_name())
    return used - bound


def syntax_fault(path: str, before: str, after: str) -> str:
    """What is wrong with a file that was sounder before; "" if nothing is."""
    if path.endswith((".py", ".pyi", ".pyw")):
        language, (message, line) = "Python", _python_fault(before, after)
    elif language := language_of(path) or "":
        message, line = fault_in(language, before, after)
    else:
        return ""
    quote = Source(after).quote(line - 4, line + 2) if line else ""
    return message and f"{path} is no longer valid {language} after the edit: {message}\n{quote}".strip()


def _python_fault(before: str, after: str) -> tuple[str, int]:
    level, message, line = _compile_check(after)
    return (message, line) if message and level < _compile_check(before)[0] else ("", 0)


@lru_cache(maxsize=8)
def _compile_check(text: str) -> tuple[int, str, int]:
    """2 if it compiles, 1 if it only parses (a stray `return`), or 0; then the fault and its line."""
    _silence_warnings()
    code = text.encode("utf-8", "surrogateescape")  # bytes, so that a BOM and a declared encoding count
    message, line = "", 0
    for level, flags in ((2, 0), (1, ast.PyCF_ONLY_AST)):
        try:
            compile(code, _FILENAME, "exec", flags, dont_inherit=True, optimize=0)
        except SyntaxError as error:
            line = error.lineno or 0
            message = f"{error.msg} (line {line})"
        except (ValueError, RecursionError, MemoryError) as error:
            message = str(error) or "it is nested too deeply"
        else:
            return level, message, line
    return 0, message, line


def _silence_warnings() -> None:
    if _IGNORE not in warnings.filters[:1]:  # catch_warnings is not safe among threads
        warnings.filterwarnings("ignore", module=_FILENAME)
