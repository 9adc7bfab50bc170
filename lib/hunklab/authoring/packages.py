"""The Python packages that a commit's tests need, as its files declare them. None of its code is run."""

import ast
import configparser
import re
import tomllib
from contextlib import suppress
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from hunklab.authoring.commit import Commit
from hunklab.tasks.snapshot import Snapshot

_TEST_GROUPS = ("test", "tests", "testing")
_LISTS = re.compile(r"requirements([-_/]test(s|ing)?)?\.txt|tests?[-_/]requirements\.txt")

Declared = tuple[str, list[str], dict[str, list[str]]]  # a project's name, dependencies and extras


def requirements_of(commit: Commit) -> tuple[str, list[str]]:
    """The project's name, and what the commit declares with what its base declared besides."""
    name, wanted = declared(commit.fixed)
    known = {canonicalize_name(one.name) for one in wanted}
    wanted += [one for one in declared(commit.base)[1] if canonicalize_name(one.name) not in known]
    return name, list(map(str, wanted))


def declared(snapshot: Snapshot) -> tuple[str, list[Requirement]]:
    """The project's name, and the packages that it and its tests name."""
    name = ""
    lines: list[str] = []
    extras: dict[str, list[str]] = {}
    for file, read in (("setup.py", _setup_py), ("setup.cfg", _setup_cfg), ("pyproject.toml", _pyproject)):
        if file in snapshot:
            # A file that cannot be read declares nothing, and the controls then name what is missing.
            with suppress(ValueError, SyntaxError, TypeError, AttributeError, configparser.Error):
                own, needed, optional = read(snapshot.read(file).removeprefix("\ufeff"))
                name, lines, extras = canonicalize_name(own) or name, [*lines, *needed], extras | optional
    for path in filter(_LISTS.fullmatch, snapshot.entries):
        lines += snapshot.read(path).removeprefix("\ufeff").splitlines()
    lines += [line for group in _TEST_GROUPS for line in extras.pop(group, [])]
    found = []
    while lines:
        if one := _parsed(lines.pop(0)):
            if canonicalize_name(one.name) == name:
                lines += [line for extra in sorted(one.extras) for line in extras.pop(extra, [])]
            else:
                found.append(one)
    return name, found


def _parsed(line: object) -> Requirement | None:
    """Options, paths and addresses are passed over: only the package index is asked."""
    with suppress(InvalidRequirement):
        if isinstance(line, str) and not (one := Requirement(line.split("#")[0].strip(" \t\\"))).url:
            return one
    return None


def _pyproject(text: str) -> Declared:
    data = tomllib.loads(text)
    project = data.get("project", {})
    extras = {name: list(lines) for name, lines in project.get("optional-dependencies", {}).items()}
    for name, lines in data.get("dependency-groups", {}).items():
        extras.setdefault(name, []).extend(lines)
    return project.get("name", ""), list(project.get("dependencies", [])), extras


def _setup_cfg(text: str) -> Declared:
    data = configparser.ConfigParser(interpolation=None)
    data.read_dict({"metadata": {"name": ""}, "options": {}, "options.extras_require": {}})
    data.read_string(text)
    needed = [data["options"].get(key, "") for key in ("install_requires", "tests_require")]
    extras = {name: lines.splitlines() for name, lines in data["options.extras_require"].items()}
    return data["metadata"]["name"], "\n".join(needed).splitlines(), extras


def _setup_py(text: str) -> Declared:
    """Arguments that are literals, or the names of literals."""
    values: dict[str, Any] = {}
    nodes = list(ast.walk(ast.parse(text)))
    for node in nodes:
        if isinstance(node, ast.Assign) and isinstance(target := node.targets[0], ast.Name):
            with suppress(ValueError, TypeError):
                values.setdefault(target.id, ast.literal_eval(node.value))
    given: dict[str | None, Any] = {}
    for node in nodes:
        if isinstance(node, ast.Call) and ast.unparse(node.func).endswith("setup"):
            for keyword in node.keywords:
                with suppress(ValueError, TypeError, KeyError):
                    value = keyword.value
                    given[keyword.arg] = (
                        values[value.id] if isinstance(value, ast.Name) else ast.literal_eval(value)
                    )

    def lines(value: Any) -> list[str]:
        return value.splitlines() if isinstance(value, str) else list(value)

    needed = [line for key in ("install_requires", "tests_require") for line in lines(given.get(key, []))]
    extras = {name: lines(value) for name, value in given.get("extras_require", {}).items()}
    return given.get("name", ""), needed, extras
