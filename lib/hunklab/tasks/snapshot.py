"""One commit of a git repository, read without a checkout."""

import os
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Protocol

import msgspec

from hunklab.coprocess import Coprocess
from hunklab.errors import HunklabError
from hunklab.tasks.git import SUBMODULE as SUBMODULE
from hunklab.tasks.git import SYMLINK as SYMLINK
from hunklab.tasks.git import Changes, File, Git, GitRefuses, empty_repository


class Entry(msgspec.Struct, frozen=True, gc=False):
    """Not a named tuple: the collector would go through thousands of those for each open commit."""

    mode: str  # as git prints it: 100644, 100755, SYMLINK or SUBMODULE
    blob: str


class MissingBlob(HunklabError):
    """The tree names a file whose content the clone lacks, as a partial clone may."""


class _Objects:
    """One `git cat-file` process, shared by all snapshots of a repository and by all threads."""

    def __init__(self, path: str) -> None:
        # Named outright, since git may refuse to find a bare clone, or find another one above it.
        git_dir = f"{path}/.git" if os.path.exists(f"{path}/.git") else path
        # A partial clone would otherwise download what it lacks, and so be written to.
        self.git = Git(GIT_DIR=git_dir, GIT_NO_LAZY_FETCH="1", GIT_ALLOW_PROTOCOL="none", LC_ALL="C")
        try:
            self.folder = os.path.abspath(self.git.text("rev-parse", "--git-path", "objects")[:-1])
        except GitRefuses as error:
            raise HunklabError(f"git does not read {path}: {error}") from None
        self._reader = Coprocess(["git", "cat-file", "--batch"], self.git.variables)

    def read(self, name: str) -> tuple[str, bytes]:
        """The id and content of an object; KeyError where the repository lacks it."""
        with self._reader.ask(os.fsencode(name)) as answer:
            head = answer.readline().split()
            if not head:
                raise KeyError(name)  # some versions of git end on a missing object
            if head[-1].isdigit():
                if len(data := answer.read(int(head[-1]) + 1)) <= int(head[-1]):
                    raise HunklabError(f"git ended while it read {name}.")
                return head[0].decode(), data[:-1]
        raise KeyError(name)


@lru_cache(maxsize=32)
def _objects(path: str, pid: int) -> _Objects:
    return _Objects(path)


class Snapshot:
    """A read-only view of a commit in a bare or ordinary clone. Safe to share between threads."""

    def __init__(self, repo_path: str | os.PathLike[str], commit: str = "HEAD") -> None:
        self.repo_path = Path(repo_path).expanduser().absolute()
        try:
            if not commit.isprintable():
                raise KeyError(commit)
            self.commit, _ = self._objects.read(f"{commit}^{{commit}}")
        except KeyError:
            raise HunklabError(f"{self.repo_path} has no commit {commit!r}.") from None
        self._entries: dict[str, Entry] | None = None

    @property
    def _objects(self) -> _Objects:
        return _objects(str(self.repo_path), os.getpid())

    @property
    def entries(self) -> dict[str, Entry]:
        """Every path of the commit, in git's order."""
        if self._entries is None:
            entries = {}
            for line in self._objects.git.records("ls-tree", "-r", "--full-tree", self.commit):
                head, _, path = line.partition("\t")
                mode, _, blob = head.split()
                entries[path] = Entry(mode, blob)
            self._entries = entries
        return self._entries

    @property
    def git(self) -> Git:
        """For reading this repository. It downloads nothing."""
        return self._objects.git

    @property
    def objects_folder(self) -> str:
        return self._objects.folder

    def missing_blobs(self) -> set[str]:
        """The ids of the commit's files that a partial clone lacks."""
        options = ("--objects", "--quiet", "--no-walk", "--missing=print")
        return {word[1:] for word in self._objects.git.text("rev-list", *options, self.commit).split()}

    def __contains__(self, path: object) -> bool:
        return path in self.entries

    def read_bytes(self, path: str) -> bytes:
        """A file's content; KeyError for a path that the commit does not have."""
        blob = self.entries[path].blob
        try:
            return self._objects.read(blob)[1]
        except KeyError:
            raise MissingBlob(
                f"{self.repo_path} lacks the content of {path} at {self.commit[:12]}."
            ) from None

    def read(self, path: str) -> str:
        """A file's text with its own line ends; bytes that are not UTF-8 travel as surrogates."""
        return self.read_bytes(path).decode("utf-8", "surrogateescape")

    def __repr__(self) -> str:
        return f"Snapshot({str(self.repo_path)!r}, {self.commit!r})"


class Tree(Protocol):
    """A snapshot, or what is read like one."""

    @property
    def entries(self) -> Mapping[str, Entry]: ...
    def read_bytes(self, path: str) -> bytes: ...


def file_of(files: Tree, path: str) -> File | None:
    entry = files.entries.get(path)
    return File(entry.mode, files.read_bytes(path)) if entry and entry.mode != SUBMODULE else None


def diff(files: Tree, changes: Changes) -> str:
    """The patch that makes these changes, byte for byte."""
    if not changes:
        return ""
    with empty_repository() as git:
        git.commit("before", {path: file_of(files, path) for path in changes})
        git.commit("after", changes)
        return git.text("diff-tree", "-r", "-p", "--binary", "before", "after")
