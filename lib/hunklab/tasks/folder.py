"""A user's own tasks: a tasks.yaml beside the repositories, hidden tests and fixes that it names."""

import fnmatch
import os
import tempfile
import unicodedata
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, field_validator

from hunklab.cache import lock
from hunklab.errors import HunklabError
from hunklab.files import read_text, read_yaml, validate
from hunklab.keys import content_key
from hunklab.paths import cache_dir
from hunklab.records.task import IMAGE_NAME, Task
from hunklab.tasks.git import EXECUTABLE, PLAIN, File, Git
from hunklab.tasks.snapshot import Snapshot, diff

# What tools leave in a folder. It is no part of a task, and must not change a task's key.
LITTER = (
    "__pycache__", ".DS_Store", "._*", ".ipynb_checkpoints", ".pytest_cache", ".mypy_cache", ".ruff_cache",
)  # fmt: skip


class _Shared(BaseModel):
    """Keys that a task may set itself or take from the top of the file."""

    model_config = ConfigDict(extra="forbid")

    repo: str | None = None
    commit: str | None = None
    hidden_tests: str | None = None
    test_command: str | None = None
    check_command: str | None = None
    requirements: tuple[str, ...] | None = None
    image: str | None = Field(None, pattern=IMAGE_NAME)

    @field_validator("test_command", "check_command")
    @classmethod
    def _no_invisible_characters(cls, command: str | None) -> str | None:
        """A no-break space from a web page looks like a space, and would fail every trial."""
        for character in command or "":
            if not character.isprintable() and character not in "\n\t":
                raise ValueError(f"it has the invisible character {character!r}. Type the command again.")
        return command

    @field_validator("requirements", mode="before")
    @classmethod
    def _one_requirement(cls, requirements: Any) -> Any:
        return [requirements] if isinstance(requirements, str) else requirements


class _Entry(_Shared):
    id: str
    issue: str | None = None
    issue_file: str | None = None
    fix: str | None = None
    difficulty: str = ""


class _Listing(_Shared):
    tasks: list[_Entry]


def listing_in(folder: Path) -> Path:
    usual, other = folder / "tasks.yaml", folder / "tasks.yml"
    return other if other.exists() and not usual.exists() else usual


def repo_name(repo: Path) -> str:
    return (repo.parent if repo.name == ".git" else repo).name.removesuffix(".git")


def read_folder(path: Path) -> list[Task]:
    """The tasks of a folder, or of a listing that is named itself."""
    file = listing_in(path) if path.is_dir() else path
    if path.is_dir() and not file.exists():
        raise HunklabError(f"{path} is not a task folder: it has no tasks.yaml.")
    listing = validate(_Listing, read_yaml(file), file)
    shared = listing.model_dump(exclude={"tasks"}, exclude_unset=True)
    entries = [_Entry(**shared | entry.model_dump(exclude_unset=True)) for entry in listing.tasks]
    named = {name for entry in entries for name in (entry.hidden_tests, entry.fix) if name}
    secrets = [
        file.resolve(),
        *((file.parent / os.path.expanduser(name)).resolve() for name in sorted(named)),
    ]

    @cache
    def open_repo(repo: Path, commit: str | None) -> Snapshot:
        return _open_repo(repo, commit, secrets)

    tasks = []
    for entry in entries:
        try:
            repo = _find(file.parent, "repo", entry.repo)
            tasks.append(_task(entry, file.parent, repo, open_repo(repo, entry.commit)))
        except (HunklabError, OSError) as error:
            raise HunklabError(f"{file}, task {entry.id!r}: {error}") from None
    return tasks


def _find(folder: Path, key: str, name: str | None) -> Path:
    if not name:
        raise HunklabError(f"{key!r} is missing.")
    path = (folder / os.path.expanduser(name)).resolve()
    if not path.exists():
        raise HunklabError(f"{key} names {path}, which does not exist.")
    return path


def _task(entry: _Entry, folder: Path, repo: Path, snapshot: Snapshot) -> Task:
    if entry.issue and entry.issue_file:
        raise HunklabError("give only one of issue and issue_file.")
    issue = read_text(_find(folder, "issue_file", entry.issue_file)) if entry.issue_file else entry.issue
    if not entry.id.strip():
        raise HunklabError("'id' is empty.")
    if not issue or not issue.strip():
        raise HunklabError("it needs the text of its issue, in issue or issue_file.")
    if issue.endswith((".md", ".txt")) and os.path.isfile(folder / issue):
        raise HunklabError(f"issue is the text itself; for a file, write `issue_file: {issue}`.")
    if not entry.test_command or not entry.test_command.strip():
        raise HunklabError("'test_command' is missing.")
    return Task(
        instance_id=entry.id.strip(),
        repo=repo_name(repo),
        base_commit=snapshot.commit,
        problem_statement=issue.strip(),
        patch=_gold_patch(_find(folder, "fix", entry.fix), snapshot) if entry.fix else "",
        test_command=entry.test_command.strip(),
        hidden_tests=_hidden_tests(_find(folder, "hidden_tests", entry.hidden_tests)),
        check_command=(entry.check_command or "").strip(),
        requirements=entry.requirements or (),
        image=entry.image or "",
        local_repo=str(snapshot.repo_path),
        difficulty=entry.difficulty,
    )


def _open_repo(repo: Path, commit: str | None, secrets: list[Path]) -> Snapshot:
    if not repo.is_dir():
        raise HunklabError(f"repo names {repo}, which is not a folder.")
    if commit:
        snapshot = Snapshot(repo, commit)
    elif (repo / ".git").exists() or ((repo / "HEAD").is_file() and (repo / "objects").is_dir()):
        raise HunklabError(f"{repo} is a git repository, so say which `commit` has the bug.")
    else:
        snapshot = _commit_folder(repo)
    for secret in secrets:
        if _holds(snapshot, repo, secret):
            raise HunklabError(f"{secret} is part of the repository, where a model could read it.")
    return snapshot


def _holds(snapshot: Snapshot, repo: Path, secret: Path) -> bool:
    """The disk is asked which paths are the same, since a Mac's ignores case and how an accent is written."""
    root = next((up for up in (secret, *secret.parents) if _same(up, repo)), None)
    if root is None:
        return False
    inside = secret.relative_to(root).parts
    name = _folded("/".join(inside))
    starts = {"/".join(path.split("/")[: len(inside)]) for path in snapshot.entries}
    return any(_folded(start) == name and _same(repo / start, secret) for start in starts)


def _folded(name: str) -> str:
    return unicodedata.normalize("NFD", name).casefold()


def _same(first: Path, second: Path) -> bool:
    return first.exists() and second.exists() and first.samefile(second)


def _commit_folder(folder: Path) -> Snapshot:
    store = cache_dir("folders") / f"{content_key(str(folder))}.git"
    with lock(f"folders-{store.name}"), tempfile.TemporaryDirectory() as scratch:
        git = Git.own(store, folder)
        (store / "info/exclude").write_text("\n".join([*LITTER, ".venv", ".env", ""]))
        git.variables["GIT_INDEX_FILE"] = f"{scratch}/index"
        git("add", "--all")
        commit = git.text("commit-tree", git.text("write-tree").strip(), "-m", "base").strip()
    snapshot = Snapshot(store, commit)
    if not snapshot.entries:
        raise HunklabError(f"{folder} has no files.")
    return snapshot


def _files(folder: Path) -> dict[str, bytes]:
    """Everything under a folder that mirrors the repository, by its path there."""
    paths = sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    wanted = [path for path in paths if not any(fnmatch.filter(path.parts, litter) for litter in LITTER)]
    files = {path.as_posix(): (folder / path).read_bytes() for path in wanted}
    if not files:
        raise HunklabError(f"{folder} has no files.")
    return files


def _hidden_tests(path: Path) -> dict[str, str]:
    files = _files(path) if path.is_dir() else {path.name: path.read_bytes()}
    return {name: data.decode("utf-8", "surrogateescape") for name, data in files.items()}


def _gold_patch(path: Path, snapshot: Snapshot) -> str:
    if path.is_dir():
        return _diff(snapshot, _files(path))
    if path.suffix.lower() not in (".patch", ".diff"):
        targets = [name for name in snapshot.entries if name.rpartition("/")[2] == path.name]
        if len(targets) != 1:
            raise HunklabError(
                f"the repository has {len(targets)} files named {path.name}. Give the fix as a folder "
                "with the same layout as the repository, or as a .patch file."
            )
        return _diff(snapshot, {targets[0]: path.read_bytes()})
    patch = path.read_bytes().decode("utf-8-sig", "surrogateescape")
    # git ends header lines with LF even in a patch to a CRLF file, so CRLF throughout is an editor's.
    if patch.count("\r\n") == patch.count("\n"):
        patch = patch.replace("\r\n", "\n")
    if "\n@@ -" not in patch and "diff --git " not in patch:
        raise HunklabError(f"{path} is not a unified diff.")
    return patch if patch.endswith("\n") else patch + "\n"


def _diff(snapshot: Snapshot, fixed: dict[str, bytes]) -> str:
    executable = {name for name, entry in snapshot.entries.items() if entry.mode == EXECUTABLE}
    patch = diff(snapshot, {n: File(EXECUTABLE if n in executable else PLAIN, fixed[n]) for n in fixed})
    if not patch:
        raise HunklabError("its fix changes nothing.")
    return patch
