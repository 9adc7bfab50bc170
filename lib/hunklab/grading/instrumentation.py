"""Proof that a test ran to its end, which printing PASSED, skipping or leaving the process cannot give.

Each hidden test gets a line at its start and at its ends, which leaves a receipt through probe.py.
This needs nothing of the test runner, so it works with all of them.
"""

import ast
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

from hunklab.edits.syntax import parse_python
from hunklab.tasks.git import SYMLINK, Changes

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_SET_UP = re.compile(r"(async)?setup(_?(class|module|method|function))?", re.I)
_SKIPS = re.compile(r"skip|skipTest|SkipTest|importorskip|xfail")
_EXITS = re.compile(r"_?exit|quit|SystemExit")
# These call a test as often as they see fit, and abandon some of the calls.
_VARIES = re.compile(r"\b(given|flaky|retry)\b")
_MAY_FAIL = re.compile(r"[\w.]*\b(expectedFailure|xfail(\((\)|(reason|raises)=(?!.*condition=).*))?)")


@dataclass(frozen=True)
class Place:
    """A block of the hidden tests that must not be left halfway."""

    kind: Literal["test", "subtest", "setup", "module"]
    test: str  # path::Class::function, or the module's path
    summary: str = ""  # the first line of the function's docstring
    varies: bool = False  # it may rightly be left halfway
    may_fail: bool = False  # the tests' author expects that, on any machine

    @property
    def name(self) -> str:
        return self.test.rpartition("::")[2]


@dataclass(frozen=True)
class Receipts:
    """How often each place was entered and finished, by its number."""

    entered: dict[int, int] = field(default_factory=dict)
    finished: dict[int, int] = field(default_factory=dict)
    own_skips: int = 0  # how often the tests skipped themselves
    replaced: list[str] = field(default_factory=list)  # see probe.look

    def abandoned(self, number: int) -> int:
        return max(0, self.entered.get(number, 0) - self.finished.get(number, 0))

    def abandoned_tests(self, places: Mapping[int, Place]) -> set[str]:
        return {place.test for n, place in places.items() if self.abandoned(n) and not place.varies}


def read_receipts(listing: str) -> Receipts:
    """From the output of `uniq -c`."""
    counts = {receipt: int(count) for count, receipt in re.findall(r"^ *(\d{1,9}) (.*)", listing, re.M)}
    entered, finished = (
        {int(r[len(word) :]): n for r, n in counts.items() if re.fullmatch(rf"{word}\d{{1,9}}", r)}
        for word in ("in ", "out ")
    )
    replaced = [receipt.partition(" ")[2] for receipt in counts if receipt.startswith("replaced ")]
    return Receipts(entered, finished, counts.get("skip", 0) - counts.get("no skip", 0), replaced)


def add_receipts(
    tests: Changes, probe: str, wanted: Callable[[Place], bool]
) -> tuple[Changes, dict[int, Place]]:
    """The tests with receipts at the wanted places, and those places by their numbers."""
    changed = dict(tests)
    places: dict[int, Place] = {}
    for path, module in _modules(tests).items():
        file = tests[path]
        assert file
        source, found = _Source(file.data, probe), dict[int, Place]()
        for place, node in _places(path, module):
            if wanted(place):
                number = len(places) + len(found)
                found[number] = place
                source.enclose(node, number, "mark" if place.kind in ("subtest", "setup") else "look")
        if found:
            source.note_skips(module)
            if parse_python(data := source.written()):
                changed[path] = file._replace(data=data)
                places |= found
    return changed, places


def sizes_of(tests: Changes) -> dict[Place, int]:
    """Each test function, with its number of lines."""
    return {
        place: (node.end_lineno or 0) - min(part.lineno for part in (node, *node.decorator_list))
        for path, module in _modules(tests).items()
        for place, node in _places(path, module)
        if isinstance(node, _Function) and place.kind == "test"
    }


def keep_only(tests: Changes, wanted: Callable[[Place], bool]) -> Changes:
    """The other test functions lose their names and bodies, but for those that code refers to.

    Unlike names on a command line, this needs nothing of the test runner. Importing a file does what it
    did, decorators included, and no line moves.
    """
    modules, kept = _modules(tests), dict(tests)
    used = {_called(node) for module in modules.values() for node in ast.walk(module)}
    for path, module in modules.items():
        file = tests[path]
        assert file
        lines = file.data.splitlines(keepends=True)
        for place, node in _places(path, module):
            if place.kind == "test" and place.name not in used and not wanted(place):
                assert isinstance(node, _Function) and node.end_lineno
                first = node.body[0]
                start = min(part.lineno for part in (first, *getattr(first, "decorator_list", ()))) - 1
                if (indent := lines[start][: first.col_offset]).isspace():
                    lines[start : node.end_lineno] = [indent + b"pass\n"] + [b"\n"] * (
                        node.end_lineno - start - 1
                    )
                lines[node.lineno - 1] = re.sub(rb"(def\s+)test", rb"\1_", lines[node.lineno - 1], count=1)
        data = b"".join(lines)
        if data != file.data and re.search(rb"^def test", data, re.M):
            # A runner may print the file's result on its last test's line, where the parser then finds none.
            data += b"\n\ndef test_end_of_file(): pass\n"
        kept[path] = file._replace(data=data)
    return kept


def _modules(tests: Changes) -> dict[str, ast.Module]:
    """What does not parse is a test's data, or an older Python's code."""
    return {
        path: module
        for path, file in tests.items()
        if file and file.mode != SYMLINK and path.endswith(".py") and (module := parse_python(file.data))
    }


def _places(path: str, module: ast.Module) -> Iterator[tuple[Place, ast.Module | _Function | ast.With]]:
    if _body(module):
        yield Place("module", path), module
    for test, function in _functions(path, module):
        decorators = " ".join(ast.unparse(getattr(d, "func", d)) for d in function.decorator_list)
        own = list(_own_nodes(function))
        if not _body(function):
            continue
        if "fixture" in decorators or _SET_UP.fullmatch(function.name):
            yield Place("setup", test), function
        elif function.name.startswith("test") and not _has(own, ast.Yield, ast.YieldFrom):
            summary = (ast.get_docstring(function) or "").partition("\n")[0].strip()
            varies = bool(_VARIES.search(decorators))
            may_fail = any(_MAY_FAIL.fullmatch(ast.unparse(d)) for d in function.decorator_list)
            yield Place("test", test, summary, varies, may_fail), function
            # A failed subtest does not end its function.
            for node in own:
                if isinstance(node, ast.With) and _called(node.items[-1].context_expr) == "subTest":
                    jumps = _has(list(_own_nodes(node)), ast.Break, ast.Continue)
                    yield Place("subtest", test, summary, varies or jumps or not _body(node)), node


def _functions(prefix: str, scope: ast.AST) -> Iterator[tuple[str, _Function]]:
    for node in ast.iter_child_nodes(scope):
        if isinstance(node, _Function):
            yield f"{prefix}::{node.name}", node
        elif isinstance(node, ast.stmt):
            yield from _functions(
                f"{prefix}::{node.name}" if isinstance(node, ast.ClassDef) else prefix, node
            )


def _own_nodes(parent: ast.AST) -> Iterator[ast.AST]:
    pending = list(ast.iter_child_nodes(parent))
    for node in pending:
        if not isinstance(node, _Function | ast.Lambda | ast.ClassDef):
            yield node
            pending += ast.iter_child_nodes(node)


def _has(nodes: list[ast.AST], *kinds: type) -> bool:
    return any(isinstance(node, kinds) for node in nodes)


def _called(node: ast.AST | None) -> str:
    """The last name of what a call or a raise names."""
    named = getattr(node, "func", node)
    return str(getattr(named, "attr", "") or getattr(named, "id", ""))


def _body(node: ast.Module | _Function | ast.With) -> list[ast.stmt]:
    """Without what must stay first."""
    body = node.body if isinstance(node, ast.With) or ast.get_docstring(node) is None else node.body[1:]
    return [line for line in body if getattr(line, "module", "") != "__future__"]


class _Source:
    """A file's bytes, and what is to be put between them."""

    def __init__(self, data: bytes, probe: str) -> None:
        self._lines, self._probe = data.splitlines(keepends=True), probe
        self._insertions: list[tuple[int, int, int, str]] = []  # line, column, order at that spot, text

    def _call(self, receipt: str, function: str = "mark") -> str:
        return f"__import__('{self._probe}').{function}('{receipt}')"

    def enclose(self, block: ast.Module | _Function | ast.With, number: int, function: str) -> None:
        body, out = _body(block), self._call(f"out {number}", function)
        self._before(body[0], self._call(f"in {number}"))
        own = list(_own_nodes(block))
        for node in ast.walk(block) if isinstance(block, ast.Module) else own:
            if isinstance(node, ast.Return) and not isinstance(block, ast.Module) and not node.value:
                self._before(node, out)
            elif isinstance(block, ast.Module):
                if isinstance(node, ast.Call) and _EXITS.fullmatch(_called(node)) and node.args:
                    self._once_evaluated(node.args[0], out)
                elif isinstance(node, ast.Call) and (
                    _EXITS.fullmatch(_called(node)) or ast.unparse(node.func) == "unittest.main"
                ):
                    self._around(node, f"({out}, ", ")[1]")
            elif isinstance(node, ast.Return | ast.Yield | ast.YieldFrom):
                if node.value:
                    self._once_evaluated(node.value, out)
                elif isinstance(node, ast.Yield):
                    self._around(node, "", f" {out}")
        if not _has(own, ast.Yield, ast.YieldFrom):
            self._after(body[-1], out)

    def note_skips(self, module: ast.Module) -> None:
        for node in ast.walk(module):
            if isinstance(node, ast.Expr | ast.Assign | ast.Raise):
                call = node.exc if isinstance(node, ast.Raise) else node.value
                if isinstance(call, ast.Call | ast.Attribute | ast.Name) and _SKIPS.fullmatch(_called(call)):
                    self._before(node, self._call("skip"))
                    self._after(node, self._call("no skip"))

    def written(self) -> bytes:
        lines = list(self._lines)
        for line, column, _, text in reversed(sorted(self._insertions, key=lambda item: item[:3])):  # noqa: C413
            lines[line - 1] = lines[line - 1][:column] + text.encode() + lines[line - 1][column:]
        # pytest rewrites `assert`, and so a patch can take its teeth out.
        toothless = self._call("replaced assert@")
        return b"".join(lines) + f"\ntry: assert 0\nexcept AssertionError: pass\nelse: {toothless}\n".encode()

    def _indent(self, node: ast.stmt) -> str | None:
        """None where the statement shares its line with an earlier one."""
        start = self._lines[node.lineno - 1][: node.col_offset].removeprefix(b"\xef\xbb\xbf")
        return None if start.strip() else start.decode()

    def _before(self, node: ast.stmt, code: str) -> None:
        line = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
        indent = self._indent(node)
        bom = 3 * self._lines[line - 1].startswith(b"\xef\xbb\xbf")
        text = f"{code}; " if indent is None else f"{code}\n{indent}"
        self._insertions.append((line, node.col_offset + bom, 0, text))

    def _after(self, node: ast.stmt, code: str) -> None:
        assert node.end_lineno and node.end_col_offset
        if (indent := self._indent(node)) is None:
            self._insertions.append((node.end_lineno, node.end_col_offset, 2, f"; {code}"))
        else:
            end = len(self._lines[node.end_lineno - 1].rstrip(b"\r\n"))
            self._insertions.append((node.end_lineno, end, 10_000 - len(indent), f"\n{indent}{code}"))

    def _around(self, node: ast.expr, opening: str, closing: str) -> None:
        assert node.end_lineno and node.end_col_offset
        self._insertions.append((node.lineno, node.col_offset, 1, opening))
        self._insertions.append((node.end_lineno, node.end_col_offset, 1, closing))

    def _once_evaluated(self, node: ast.expr, code: str) -> None:
        self._around(node, "((", f"), {code})[0]")
