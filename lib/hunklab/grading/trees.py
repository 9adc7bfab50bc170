"""Files in and out of git: checkouts, patches and diffs, with no user or repository configuration."""

import base64
import hashlib
import io
import os
import shlex
import stat
import tarfile
import time
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from hunklab import cache
from hunklab.errors import HunklabError
from hunklab.grading import faults
from hunklab.sandbox import Execution
from hunklab.tasks.git import (
    EXECUTABLE,
    PLAIN,
    SUBMODULE,
    SYMLINK,
    Changes,
    File,
    GitRefuses,
    empty_repository,
)
from hunklab.tasks.snapshot import Entry, Snapshot, Tree, file_of

# Bytecode and compiled files count as fresh by their source's time, so no checkout may look new.
CHECKOUT_TIME = 1_000_000_000
# Prints the files that its input names, from inside a sandbox.
PACK = "tar -c --no-recursion --hard-dereference --null -T - 2>/dev/null | base64"


class DoesNotApply(HunklabError):
    pass


class ChangedTree:
    """A commit's files with changes, read like a Snapshot."""

    def __init__(self, base: Snapshot, changes: Changes) -> None:
        self._base, self._changes = base, changes
        self.entries = {path: entry for path, entry in base.entries.items() if path not in changes}
        self.entries |= {
            path: Entry(file.mode, _blob_id(file.data)) for path, file in changes.items() if file
        }

    def __contains__(self, path: object) -> bool:
        return path in self.entries

    def read_bytes(self, path: str) -> bytes:
        if path not in self.entries:
            raise KeyError(path)
        file = self._changes.get(path)
        return file.data if file else self._base.read_bytes(path)


def _blob_id(data: bytes) -> str:
    return hashlib.sha1(b"blob %d\0%s" % (len(data), data), usedforsecurity=False).hexdigest()


def read_file(at: Path, status: os.stat_result) -> File | None:
    """What git would store. No link is followed."""
    if stat.S_ISLNK(status.st_mode):
        return File(SYMLINK, os.fsencode(os.readlink(at)))
    if not stat.S_ISREG(status.st_mode):
        return None
    if not status.st_mode & stat.S_IRUSR:
        at.chmod(status.st_mode | stat.S_IRUSR)
    return File(EXECUTABLE if status.st_mode & stat.S_IXUSR else PLAIN, at.read_bytes())


def _bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def checkout(snapshot: Snapshot, folder: Path) -> None:
    """Write the commit's files, and no history. Those that a partial clone lacks are left out."""
    folder.mkdir(exist_ok=True)
    with empty_repository() as git:
        git.variables["GIT_OBJECT_DIRECTORY"] = snapshot.objects_folder
        git("read-tree", snapshot.commit)
        git("checkout-index", "--all", f"--prefix={folder}/", check=False)
        sizes = {}
        for path, status in cache.walk(folder):
            os.utime(folder / path, (CHECKOUT_TIME, CHECKOUT_TIME), follow_symlinks=False)
            sizes[path] = status.st_size
        # git fails alike for a blob that is absent, which is no fault, and for a full disk, which is.
        listed = [(path, entry) for path, entry in snapshot.entries.items() if entry.mode != SUBMODULE]
        doubtful = [(path, entry) for path, entry in listed if not sizes.get(path)]
        asked = "".join(f"{entry.blob}\n" for _, entry in doubtful).encode()
        answers = git("cat-file", "--batch-check=%(objectsize)", stdin=asked).splitlines()
    for (path, _), answer in zip(doubtful, answers, strict=True):
        if not answer.endswith(b"missing") and int(answer) != sizes.get(path):
            raise HunklabError(f"Cannot write {path} in {folder}. Is the disk full?")


def carry(changes: Changes, made_on: Tree, onto: Tree) -> Changes:
    """The same changes on other versions of the files. Where both changed a line, `changes` wins."""
    carried = dict(changes)
    for path, file in changes.items():
        if not file or made_on.entries.get(path) == onto.entries.get(path):
            continue
        old, other = file_of(made_on, path), file_of(onto, path)
        if file == old:
            carried[path] = other
        elif old and other and not any(b"\0" in version.data for version in (file, old, other)):
            with empty_repository() as git:
                for name, version in (("ours", file), ("old", old), ("other", other)):
                    Path(git.variables["GIT_WORK_TREE"], name).write_bytes(version.data)
                merged = git("merge-file", "--stdout", "--ours", "ours", "old", "other")
            carried[path] = File(other.mode if file.mode == old.mode else file.mode, merged)
    return carried


def apply(files: Tree, patch: str, *, reverse: bool = False, merge_with: str = "") -> Changes:
    """What `git apply` would change. Given a folder of objects to `merge_with`, as with `--3way`."""
    if not patch.strip():
        return {}
    data = _bytes(patch if patch.endswith("\n") else patch + "\n")
    with empty_repository() as git:
        try:
            # Each direction names one side of a rename.
            counted = git.records("apply", "--numstat", stdin=data)
            counted += git.records("apply", "--numstat", "--reverse", stdin=data)
            before = {path: file_of(files, path) for path in {line.split("\t", 2)[2] for line in counted}}
            git.commit("before", before)
            git("read-tree", "before")
            options = ["--reverse"] * reverse + ["--3way"] * bool(merge_with)
            git.variables["GIT_ALTERNATE_OBJECT_DIRECTORIES"] = merge_with
            git("apply", "--cached", "--whitespace=nowarn", *options, stdin=data)
        except GitRefuses as error:
            raise (HunklabError if faults.reported(str(error)) else DoesNotApply)(str(error)) from None
        after: Changes = dict.fromkeys(before)
        for line in git.records("ls-files", "--stage"):
            head, _, path = line.partition("\t")
            mode, blob, _ = head.split()
            if mode != SUBMODULE:
                after[path] = File(mode, git("cat-file", "blob", blob))
    return changed(before, after)


def changed(before: Changes, after: Changes) -> Changes:
    return {path: file for path, file in sorted(after.items()) if file != before.get(path)}


def ignored(files: Tree, paths: Sequence[str]) -> set[str]:
    """Those of `paths` that the .gitignore files among `files` name."""
    if not paths:
        return set()
    with empty_repository() as git:
        tree = Path(git.variables["GIT_WORK_TREE"])
        for path, entry in files.entries.items():
            if path.rpartition("/")[2] == ".gitignore" and entry.mode in (PLAIN, EXECUTABLE):
                (tree / path).parent.mkdir(parents=True, exist_ok=True)
                (tree / path).write_bytes(files.read_bytes(path))
        asked = b"".join(b"./%s\0" % _bytes(path) for path in paths)
        return {
            path[2:]
            for path in git.records("check-ignore", "--no-index", "--stdin", stdin=asked, check=False)
        }


def delivery(*steps: Changes) -> tuple[list[str], bytes]:
    """For each step a command that makes its changes inside a sandbox, and the input that they share.

    Only there are a patch's links harmless. The first step's files are new, so that a build sees them.
    Python files of later steps get a time that follows from their content, so that their bytecode lasts.
    """
    commands, data = [], b""
    for step, changes in enumerate(steps):
        buffer = io.BytesIO()
        with tarfile.open(fileobj=buffer, mode="w", format=tarfile.GNU_FORMAT, encoding="utf-8") as tar:
            for path, file in changes.items():
                if file:
                    member = tarfile.TarInfo(path)
                    member.mtime = int(time.time())
                    if step and path.endswith(".py"):
                        member.mtime = CHECKOUT_TIME + 1 + zlib.crc32(file.data) % 2**28
                    member.mode = 0o755 if file.mode == EXECUTABLE else 0o644
                    if file.mode == SYMLINK:
                        member.type, member.linkname = tarfile.SYMTYPE, os.fsdecode(file.data)
                    else:
                        member.size = len(file.data)
                    tar.addfile(member, io.BytesIO(file.data))
        # An archive is whole records long, so dd takes exactly one from the shared input.
        records = len(buffer.getvalue()) // tarfile.RECORDSIZE
        commands.append(
            f"printf '%s\\0' {shlex.join(changes)} | xargs -0 rm -rf -- && "
            f"dd bs={tarfile.RECORDSIZE} count={records} status=none | tar -xi --no-same-owner"
            if changes
            else "true"
        )
        data += buffer.getvalue() if changes else b""
    return commands, data


def unpacked(done: Execution) -> Changes:
    """The files that PACK printed, as git would store them."""
    found: Changes = {}
    try:
        with tarfile.open(fileobj=io.BytesIO(decoded(done)), mode="r:", encoding="utf-8") as tar:
            for member in tar:
                path = member.name.removeprefix("./")
                if member.issym():
                    found[path] = File(SYMLINK, _bytes(member.linkname))
                elif member.isreg() and not member.issparse() and (content := tar.extractfile(member)):
                    found[path] = File(EXECUTABLE if member.mode & stat.S_IXUSR else PLAIN, content.read())
    except tarfile.TarError as error:
        raise HunklabError(f"Cannot read the sandbox's files: {error}") from None
    return found


def decoded(done: Execution) -> bytes:
    """The output of a command that ends in `base64`."""
    with suppress(ValueError):
        if not done.exit_code:
            return base64.b64decode(done.output.replace("\n", ""), validate=True)
    raise HunklabError(f"Cannot read the sandbox's files: {done.limit or done.output[-300:].strip()}")
