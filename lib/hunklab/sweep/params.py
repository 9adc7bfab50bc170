"""A params file: one study's grid."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from inspect import isabstract
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, PrivateAttr, SerializeAsAny, model_validator

from hunklab.conditions import KINDS, kind_class
from hunklab.conditions.base import Condition
from hunklab.edits.protocols import BUILT_IN, PROTOCOLS, EditProtocol, register
from hunklab.errors import HunklabError, nearest
from hunklab.files import read_yaml, validate
from hunklab.focus import CellName, planned_pairs, read_ids
from hunklab.grounding import Function, as_method
from hunklab.grounding.methods import BUILT_IN as GROUNDINGS
from hunklab.models.settings import Model
from hunklab.paths import file_name
from hunklab.records.task import Task
from hunklab.sweep.factors import expand
from hunklab.sweep.imports import imported, is_import_path
from hunklab.tasks.sources import TaskSelection, load_tasks

MOST_REPEATS = 10_000


class Params(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    name: str = Field(min_length=1)
    tasks: TaskSelection
    models: list[Model] = Field(min_length=1)
    conditions: list[SerializeAsAny[Condition]] = Field(min_length=1)
    repeats: int = Field(1, ge=1, le=MOST_REPEATS)
    seed: int = Field(0, ge=0, lt=2**31 - MOST_REPEATS)
    grade: bool = True
    budget_chars: int | None = Field(None, ge=200)
    reuse_calls: bool = True
    max_cost: float | None = Field(None, gt=0)
    # For the analysis alone.
    baseline: str | None = None
    comparisons: list[list[str]] = []
    leave_out: list[str] = []

    _folder: Path = PrivateAttr(default_factory=Path.cwd)
    _file: Path | None = PrivateAttr(None)
    _passed: frozenset[str] = PrivateAttr(frozenset())

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for what, entries in (("models", self.models), ("conditions", self.conditions)):
            name, count = Counter(entry.name for entry in entries).most_common(1)[0]
            if count > 1:
                raise ValueError(f"{count} {what} are named {name!r}.")
        unpriced = [tier.name for model in self.models for tier in model.tiers or [model] if not tier.price]
        if self.max_cost and unpriced:
            raise ValueError(f"max_cost needs a price for every model, and {unpriced[0]!r} has none.")
        return self

    @property
    def cells(self) -> list[CellName]:
        return [(model.name, condition.name) for model in self.models for condition in self.conditions]

    @property
    def folder(self) -> Path:
        """Where the params file lies."""
        return self._folder

    @property
    def file(self) -> Path | None:
        return self._file

    @property
    def passed(self) -> frozenset[str]:
        """The names of the conditions that were given as objects, and so are in no file."""
        return self._passed

    def output(self, given: str | os.PathLike[str] | None = None) -> Path:
        """Beside params/ in a study's folder, so that the command line and the notebooks agree."""
        if given:
            return Path(given).expanduser().absolute()
        root = self._folder.parent if self._folder.name == "params" else Path.cwd()
        plain = self.name.lower() == file_name(self.name.lower())
        return root / "outputs" / (self.name if plain else file_name(self.name))

    def load_tasks(self) -> list[Task]:
        return load_tasks(**dict(self.tasks), base=self._folder)


ParamsSource = Params | Mapping[str, Any] | str | os.PathLike[str]


def read_params(source: ParamsSource, conditions: Sequence[Condition] = ()) -> Params:
    """Validate a params file, or the same as a dict. `conditions` are added to those that it lists."""
    path = source.file if isinstance(source, Params) else None
    if isinstance(source, Params):
        where, data, folder = "params", dict(source), source.folder
    elif isinstance(source, Mapping):
        where, data, folder = "params", dict(source), Path.cwd()
    else:
        path = Path(source).expanduser().resolve()
        where, data, folder = str(source), read_yaml(source), path.parent
        if not isinstance(data, dict):
            raise HunklabError(f"{source} must have the keys name, tasks, models and conditions.")
    listed = data.get("conditions") or []
    passed = set(source.passed if isinstance(source, Params) else ())
    if isinstance(listed, list | tuple) and (listed or conditions):
        data["conditions"] = []
        for number, entry in enumerate([*listed, *conditions]):
            built = _conditions(entry, folder, f"{where}: conditions[{number}]")
            data["conditions"] += built
            if number >= len(listed) or (isinstance(entry, Condition) and not isinstance(source, Params)):
                passed.update(condition.name for condition in built)
    if isinstance(file := data.get("leave_out"), str | os.PathLike):
        data["leave_out"] = read_ids(folder / os.path.expanduser(file))
    params = validate(Params, data, where)
    try:
        planned_pairs(params.cells, params.baseline, params.comparisons)
    except HunklabError as error:
        raise HunklabError(f"{where}: {error}") from None
    params._folder, params._file, params._passed = folder, path, frozenset(passed)
    return params


def _conditions(entry: object, folder: Path, where: str) -> list[Condition]:
    """One, or with `vary` one for each combination."""
    if isinstance(entry, Condition):
        if entry.factors or not entry.vary:
            return [entry]
        kind, given = type(entry), {name: getattr(entry, name) for name in entry.model_fields_set}
    elif isinstance(entry, Mapping):
        given = {k: v.lower() if _is_ours(k, v) else v for k, v in entry.items()}
        kind = _kind(str(given.get("kind", "single")), folder, where)
        if "factors" in given:
            raise HunklabError(f"{where}: unknown key 'factors'. Did you mean 'vary'?")
    else:
        return [validate(kind_class("single"), entry, where)]

    def build(settings: dict[str, Any]) -> Condition:
        return validate(kind, _located(settings, folder, where), where)

    return list(expand(kind, given, build, where)) if given.get("vary") else [build(given)]


def _kind(name: str, folder: Path, where: str) -> type[Condition]:
    if name in KINDS:
        return kind_class(name)
    if not is_import_path(name):
        raise HunklabError(f"{where}: unknown kind {name!r}. {nearest(name, KINDS)}")
    found = imported(name, folder, where)
    if not (isinstance(found, type) and issubclass(found, Condition)) or isabstract(found):
        raise HunklabError(f"{where}: {name} is not a subclass of hunklab.Condition with a `solve`.")
    return found


def _located(settings: dict[str, Any], folder: Path, where: str) -> dict[str, Any]:
    """With what it names outside the params file looked up from there."""
    settings = {k: v.lower() if _is_ours(k, v) else v for k, v in settings.items()}
    if is_import_path(name := settings.get("protocol", "")) and name not in PROTOCOLS:
        if not isinstance(protocol := imported(name, folder, where), EditProtocol):
            raise HunklabError(f"{where}: {name} is not a hunklab.edits.EditProtocol.")
        settings["protocol"] = register(protocol).name
    if is_import_path(name := settings.get("grounding", "default")) and ":" in name:
        if not callable(function := imported(name, folder, where)):
            raise HunklabError(f"{where}: {name} is not a function.")
        settings["grounding"] = Function(str(name), function)
    elif "grounding" in settings:
        try:
            settings["grounding"] = as_method(name, folder)
        except HunklabError as error:
            raise HunklabError(f"{where}: {error}") from None
    if isinstance(prompts := settings.get("prompts"), Mapping):
        settings["prompts"] = {
            name: folder / os.path.expanduser(file) if isinstance(file, str) else file
            for name, file in prompts.items()
        }
    return settings


def _is_ours(key: str, value: object) -> bool:
    """Our own names mean the same in any case."""
    known = {"kind": KINDS, "protocol": [p.name for p in BUILT_IN], "grounding": GROUNDINGS}.get(key, ())
    return isinstance(value, str) and value.lower() in known and value not in PROTOCOLS
