"""Signs that a patch might pass a test only after other tests have run, as they do not in a short run.

The controls show that the gold patch does not. A sign costs a full run, and never a verdict.
"""

import ast
import re
from collections.abc import Iterator

from hunklab.edits.syntax import parse_python
from hunklab.grading.families import Run
from hunklab.tasks.git import Changes
from hunklab.tasks.snapshot import Snapshot, file_of

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_CHANGES = re.compile(
    r"append\w*|add|extend|insert|update|setdefault|pop\w*|remove|discard|clear|register\w*"
)
# The state of the process, and files.
_ALWAYS_SHARED = re.compile(
    r"\w*(cache|memoi[sz]e)\w*|modules|environ|globals|builtins|seed|open|exists|isfile"
)
_ABSENT = re.compile(
    r"(Import|ModuleNotFound|Name|Key|Lookup|FileNotFound)Error|AttributeError: (module|type object|function)"
)


def misses_something(run: Run, none: Run) -> bool:
    """It fails, unlike the unpatched code, for want of what an earlier test might have imported or made."""
    return any(_ABSENT.match(error) for error in run.errors if error not in none.errors)


def touches_state(snapshot: Snapshot, changes: Changes) -> bool:
    """Whether an added or removed line of Python names something that one call can leave for the next."""
    for path in changes:
        if path.endswith(".py"):
            old, new = (file.data if file else b"" for file in (file_of(snapshot, path), changes[path]))
            lines = b"\n".join(set(old.splitlines()) ^ set(new.splitlines()))
            words = set(re.findall(r"\w+", re.sub(rb"(?m)^\s*#.*", b"", lines).decode("latin-1")))
            if any(map(_ALWAYS_SHARED.fullmatch, words)):
                return True
            module = parse_python(new)
            if not module or not words.isdisjoint(_shared(module)):
                return True
    return False


def _shared(module: ast.Module) -> Iterator[str]:
    """The names under which functions write to a module, a class, a closure or a default value."""
    functions: list[_Function] = []
    of_classes: set[str] = set()
    pending: list[ast.AST] = [module]
    for scope in pending:
        for node in ast.iter_child_nodes(scope):
            if isinstance(node, _Function):
                functions.append(node)
            elif isinstance(node, ast.stmt | ast.ExceptHandler):
                pending.append(node)
                if isinstance(scope, ast.ClassDef):
                    of_classes |= {name for name in _bound(node) if not isinstance(node, ast.ClassDef)}
    for function in functions:
        nodes, arguments = list(ast.walk(function)), function.args
        declared = {name for n in nodes if isinstance(n, ast.Global | ast.Nonlocal) for name in n.names}
        yield from declared
        defaults = [
            *zip(arguments.args[::-1], arguments.defaults[::-1], strict=False),
            *zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True),
        ]
        lasting = {name.arg for name, value in defaults if value and not isinstance(value, ast.Constant)}
        own = set(_bound(function)) - declared - lasting - {"cls"}
        for chain in filter(None, map(_written, nodes)):
            # Assigning to `self.name` makes the object's own; changing it in place may change the class's.
            if chain[0] not in own or "__class__" in chain or not of_classes.isdisjoint(chain[1:-1]):
                names = [name for name in chain if name and name not in ("cls", "self", "type", "__class__")]
                yield from names[-1:] or chain[:1]


def _bound(scope: ast.AST) -> Iterator[str]:
    for node in ast.walk(scope):
        if isinstance(node, ast.arg):
            yield node.arg
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id


def _written(node: ast.AST) -> list[str]:
    """For a write to `a.b.c` its three names. One into the value of `a.b` ends in an empty name."""
    if isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
        return _chain(node)
    if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Attribute):
        return [*_chain(node.target), ""]
    if isinstance(node, ast.Call):
        if isinstance(node.func, ast.Attribute) and _CHANGES.fullmatch(node.func.attr):
            return [*chain, ""] if (chain := _chain(node.func.value)) else []
        if isinstance(node.func, ast.Name) and node.func.id in ("setattr", "next") and node.args:
            return [*chain, ""] if (chain := _chain(node.args[0])) else []
    return []


def _chain(node: ast.expr) -> list[str]:
    names: list[str] = []
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        if isinstance(node, ast.Call):
            # What a call gives is taken for a new object, but for a class.
            return ["type", *names] if getattr(node.func, "id", "") == "type" else []
        names.insert(0, node.attr if isinstance(node, ast.Attribute) else "")
        node = node.value
    return [node.id, *names] if isinstance(node, ast.Name) else []
