"""Loading tasks from the demo set, the Hub, a file of rows or a task folder, and choosing among them."""

import ast
import json
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveInt,
    StringConstraints,
    TypeAdapter,
    field_validator,
    model_validator,
)

from hunklab.errors import HunklabError, nearest
from hunklab.files import ROW_SUFFIXES, StrPath, read_rows, validate
from hunklab.keys import content_key
from hunklab.paths import PACKAGE
from hunklab.records.task import IMAGE_NAME, Task

DEMO = PACKAGE / "tasks" / "demo"
HUB_ID = re.compile(r"(?P<name>\w[\w.-]*/\w[\w.-]*)(:(?P<split>[\w.-]+))?", re.ASCII)
YAML_SUFFIXES = (".yaml", ".yml")

# SWE-bench Pro's tests call names that only these columns give, so its own runs show them with the issue.
_PRO = {"requirements": "\n\nRequirements:\n", "interface": "\n\nNew interfaces introduced:\n"}
_PRO_TESTS = ("fail_to_pass", "pass_to_pass")
_SMITH = (
    "SWE-smith rows cannot be used as they are: they name no base_commit, and their `patch` makes the bug "
    "instead of fixing it. Set base_commit to the commit of the task's branch, and reverse the patch."
)

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class TaskSelection(BaseModel):
    """The `tasks` entry of a params file. With none of ids, first and sample, it is the whole source."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    source: Name
    ids: Annotated[tuple[Name, ...], Field(min_length=1)] | None = None
    first: PositiveInt | None = None
    sample: PositiveInt | None = None
    seed: int = 0

    @model_validator(mode="before")
    @classmethod
    def _source_alone(cls, data: Any) -> Any:
        return {"source": data} if isinstance(data, str) else data

    @field_validator("ids", mode="before")
    @classmethod
    def _one_id(cls, ids: Any) -> Any:
        return [ids] if isinstance(ids, str) else ids

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        given = [name for name in ("ids", "first", "sample") if getattr(self, name) is not None]
        if len(given) > 1:
            raise ValueError(f"give only one of {' and '.join(given)}.")
        if twice := _repeated(self.ids or ()):
            raise ValueError(f"ids lists {twice} more than once.")
        return self


class _Row(BaseModel):
    """A SWE-bench row in either schema. Other columns, the hints among them, are dropped."""

    instance_id: Name
    repo: Name
    base_commit: Name
    problem_statement: str
    patch: str = ""
    test_patch: str = ""
    fail_to_pass: tuple[str, ...] = Field((), validation_alias=AliasChoices("FAIL_TO_PASS", "fail_to_pass"))
    pass_to_pass: tuple[str, ...] = Field((), validation_alias=AliasChoices("PASS_TO_PASS", "pass_to_pass"))
    version: str = ""
    created_at: str = ""
    environment_setup_commit: str = ""
    eval_script: str = ""
    log_parser: str = ""
    eval_type: str = ""
    image: str = Field("", pattern=IMAGE_NAME)
    difficulty: Annotated[str, BeforeValidator(str)] = ""

    @field_validator("problem_statement")
    @classmethod
    def _has_an_issue(cls, text: str) -> str:
        if not text.strip():
            raise ValueError("it is empty.")
        return text

    @field_validator("fail_to_pass", "pass_to_pass", mode="before")
    @classmethod
    def _test_ids(cls, tests: Any) -> Any:
        if not isinstance(tests, str):
            return tests
        try:
            return ast.literal_eval(tests.strip()) if _in_python(tests) else json.loads(tests or "[]")
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            raise ValueError(f"expected a list of test ids, or one in JSON; found {tests!r:.60}.") from None

    @field_validator("version", mode="before")
    @classmethod
    def _version_is_text(cls, version: Any) -> Any:
        if isinstance(version, int | float):
            raise ValueError(
                f"{version} is a number, and as numbers 3.1 and 3.10 are the same. Export it as text "
                "(pandas.read_json keeps it so with dtype=False)."
            )
        return version

    @field_validator("created_at", mode="before")
    @classmethod
    def _time_as_published(cls, time: Any) -> Any:
        """pandas and datasets export this column as a timestamp, or as milliseconds since 1970."""
        if time == "":
            return time
        try:
            moment = _TIME.validate_python(time)
        except ValueError:
            raise ValueError(f"expected a date as in 2022-03-03T15:14:54Z; found {time!r:.60}.") from None
        return f"{moment.astimezone(UTC) if moment.tzinfo else moment:%Y-%m-%dT%H:%M:%SZ}"


_TIME = TypeAdapter(datetime)


def load_tasks(
    source: StrPath,
    *,
    ids: Sequence[str] | None = None,
    first: int | None = None,
    sample: int | None = None,
    seed: int = 0,
    base: Path | None = None,
) -> list[Task]:
    """The chosen tasks of a source. A relative path is tried in `base`, then in the working directory."""
    asked = {"source": os.fspath(source), "ids": ids, "first": first, "sample": sample, "seed": seed}
    selection = validate(TaskSelection, asked, "tasks")
    tasks = _read_source(selection.source, base)
    if not tasks:
        raise HunklabError(f"{source} has no tasks.")
    if twice := _repeated(task.instance_id for task in tasks):
        raise HunklabError(f"{source} has more than one task named {twice}.")
    if selection.ids:
        by_id = {task.instance_id: task for task in tasks}
        if unknown := [name for name in selection.ids if name not in by_id]:
            raise HunklabError(f"{source} has no task {_listed(unknown)}. {nearest(unknown[0], by_id)}")
        return [by_id[name] for name in selection.ids]
    if selection.sample:
        if selection.sample > len(tasks):
            raise HunklabError(f"Cannot sample {selection.sample} tasks: {source} has {len(tasks)}.")
        return _stratified(tasks, selection.sample, selection.seed)
    return tasks[: selection.first]


def _listed(names: list[str]) -> str:
    return ", ".join(map(repr, names[:10])) + (f" and {len(names) - 10} more" if len(names) > 10 else "")


def _repeated(names: Iterable[str]) -> str:
    return _listed([name for name, count in Counter(names).items() if count > 1])


def _stratified(tasks: list[Task], size: int, seed: int) -> list[Task]:
    """Each repository gets its share, rounded up or down by lot, so every task is equally likely.

    The lots are hashes, which depend on neither the order of the rows nor Python's `random`.
    """
    by_repo = defaultdict(list)
    for task in sorted(tasks, key=lambda task: content_key("task", seed, task.instance_id)):
        by_repo[task.repo].append(task)
    chosen = []
    carried = int(content_key("start", seed), 16) % len(tasks)
    for repo in sorted(by_repo, key=lambda repo: content_key("repo", seed, repo)):
        share, carried = divmod(carried + size * len(by_repo[repo]), len(tasks))
        chosen += by_repo[repo][:share]
    return sorted(chosen, key=lambda task: task.instance_id)


def _read_source(source: str, base: Path | None) -> list[Task]:
    if source == "demo":
        return _read_path(DEMO)
    folders = [Path(base).absolute(), Path.cwd()] if base else [Path.cwd()]
    places = list(dict.fromkeys(folder / os.path.expanduser(source) for folder in folders))
    for place in places:
        if os.path.exists(place):
            return _read_path(place)
    absent = f"There is no task file or folder at {' or '.join(map(str, places))}."
    hub_id = HUB_ID.fullmatch(source)
    is_file_name = source.lower().endswith((*ROW_SUFFIXES, *YAML_SUFFIXES, ".csv"))
    neighbours = [
        name for place in places if os.path.isdir(place.parent) for name in os.listdir(place.parent)
    ]
    hint = nearest(places[0].name, neighbours if "/" in source else ["demo", *neighbours])
    if not hub_id or is_file_name or ("." in source and neighbours):
        raise HunklabError(f"{absent} {hint}".rstrip())
    try:
        files = _hub_files(hub_id["name"], hub_id["split"] or "test")
    except HunklabError as error:
        raise HunklabError(" ".join(filter(None, [absent, hint, str(error)]))) from None
    return [task for file in files for task in _read_path(file)]


def _read_path(path: Path) -> list[Task]:
    if path.is_dir() or path.suffix.lower() in YAML_SUFFIXES:
        from hunklab.tasks.folder import read_folder

        return read_folder(path)
    tasks, specifications, published_as_pro = [], [], False
    for number, row in enumerate(read_rows(path), 1):
        # An empty cell is exported as null or as NaN, the one value that differs from itself.
        filled = {name: value for name, value in row.items() if value is not None and value == value}
        if "base_commit" not in filled and "swesmith" in f"{filled.get('repo')} {filled.get('image_name')}":
            raise HunklabError(f"{path}, row {number}: {_SMITH}")
        tasks.append(Task(**dict(validate(_Row, filled, f"{path}, row {number}"))))
        specifications.append(
            "".join(f"{head}{filled[name]}" for name, head in _PRO.items() if filled.get(name))
        )
        published_as_pro = published_as_pro or any(_in_python(filled.get(name)) for name in _PRO_TESTS)
    if not published_as_pro:  # in other data sets, `requirements` lists packages
        return tasks
    pairs = zip(tasks, specifications, strict=True)
    return [replace(task, problem_statement=task.problem_statement + more) for task, more in pairs]


def _in_python(tests: object) -> bool:
    """Whether a list of tests is text, and not JSON."""
    try:
        if isinstance(tests, str) and tests:
            json.loads(tests)
    except (ValueError, RecursionError):
        return True
    return False


def _hub_files(name: str, split: str) -> list[Path]:
    """The files of one split. With no network, those of the last download."""
    from huggingface_hub import snapshot_download

    stems = [split, f"{split}-*", f"*/{split}", f"*/{split}-*", f"{split}/*", f"*/{split}/*"]
    patterns = [stem + suffix for stem in stems for suffix in ROW_SUFFIXES]
    try:
        folder = Path(snapshot_download(name, repo_type="dataset", allow_patterns=patterns))
    except Exception as error:  # the client's errors have no common base, and differ between its versions
        cause = str(error).strip().partition("\n")[0]
        raise HunklabError(f"The Hub gave no data set {name} ({type(error).__name__}: {cause})") from None
    # The folder also holds the splits that were downloaded before.
    files = sorted(
        file
        for file in folder.rglob("*")
        if any(fnmatchcase(file.relative_to(folder).as_posix(), pattern) for pattern in patterns)
    )
    for suffix in ROW_SUFFIXES:  # some data sets publish the same rows in two formats
        if found := [file for file in files if file.suffix == suffix]:
            shards = re.search(r"-of-(\d+)", found[0].name)
            if shards and len(found) < int(shards[1]):
                raise HunklabError(f"The download of {name} is incomplete. Try again with the Hub in reach.")
            return found
    raise HunklabError(f"The Hub's {name} has no split {split!r}. Name another as in {name}:dev.")
