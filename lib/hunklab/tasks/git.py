"""The one way in which hunklab runs git."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, Self

from hunklab.errors import HunklabError

PLAIN, EXECUTABLE, SYMLINK, SUBMODULE = "100644", "100755", "120000", "160000"

# Set inside a git hook, these would turn our commands on the user's own repository.
_REDIRECTS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR")
_DROPPED = (*_REDIRECTS, "GIT_DIFF_OPTS")  # which would overrule our own -U
# The same files give the same commit and patch, whoever runs this and however their git is set up.
_NEUTRAL = {
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ATTR_NOSYSTEM": "1",
    "LC_ALL": "C",
    **{
        f"GIT_{role}_{field}": value
        for role in ("AUTHOR", "COMMITTER")
        for field, value in {"NAME": "hunklab", "EMAIL": "", "DATE": "946684800 +0000"}.items()
    },
}


class File(NamedTuple):
    mode: str
    data: bytes


Changes = dict[str, File | None]  # None deletes


class GitRefuses(HunklabError):
    """git ran to its end, and failed."""


class Git:
    """Runs git in a folder, with the user's settings and these variables."""

    def __init__(self, folder: Path | None = None, **variables: str) -> None:
        self.folder = folder
        self.variables = {name: value for name, value in os.environ.items() if name not in _DROPPED}
        self.variables |= variables

    @classmethod
    def own(cls, git_dir: Path, folder: Path) -> Self:
        """A repository of hunklab's, made if need be, that no setting reaches. `folder` is its work tree."""
        for name in ("objects", "refs", "info"):
            (git_dir / name).mkdir(parents=True, exist_ok=True)
        if not (git_dir / "HEAD").exists() or not (git_dir / "HEAD").stat().st_size:
            (git_dir / "HEAD").write_text("ref: refs/heads/main\n")
        (git_dir / "info/attributes").write_text("* -text -filter -ident -working-tree-encoding\n")
        git = cls(folder)
        git.variables = _NEUTRAL | {"GIT_DIR": str(git_dir), "GIT_WORK_TREE": str(folder)}
        git.variables["PATH"] = os.environ.get("PATH", os.defpath)
        return git

    def __call__(self, *arguments: str, stdin: bytes = b"", check: bool = True) -> bytes:
        variables = self.variables | {"GIT_FLUSH": "0"}  # or git writes to a pipe one commit at a time
        try:
            done = subprocess.run(
                ["git", *arguments], input=stdin, capture_output=True, env=variables, cwd=self.folder
            )
        except FileNotFoundError as error:
            if error.filename != "git":
                raise
            raise HunklabError("git is not installed, or not on the PATH.") from None
        if done.returncode < 0:
            raise HunklabError(f"git was ended by signal {-done.returncode}.")
        if check and done.returncode:
            said = " ".join(done.stderr.decode(errors="replace").split())
            raise GitRefuses(f"git said: {said.rstrip('.')}.")
        return done.stdout

    def text(self, *arguments: str, stdin: bytes = b"", check: bool = True) -> str:
        return self(*arguments, stdin=stdin, check=check).decode("utf-8", "surrogateescape")

    def records(self, *arguments: str, stdin: bytes = b"", check: bool = True) -> list[str]:
        return self.text(*arguments, "-z", stdin=stdin, check=check).split("\0")[:-1]

    def commit(self, branch: str, files: Changes) -> None:
        stream = [b"commit refs/heads/%s\ncommitter h <h> 0 +0000\ndata 0\n" % branch.encode()]
        for path, file in files.items():
            if file:
                name = b"".join(b"\\%03o" % byte for byte in path.encode("utf-8", "surrogateescape"))
                head = b'M %s inline "%s"\ndata %d\n' % (file.mode.encode(), name, len(file.data))
                stream += [head, file.data, b"\n"]
        self("fast-import", "--quiet", stdin=b"".join(stream))


@contextmanager
def empty_repository() -> Iterator[Git]:
    """What a model wrote may enter its index, and never its work tree."""
    with tempfile.TemporaryDirectory(prefix="hunklab-") as folder:
        Path(folder, "tree").mkdir()
        yield Git.own(Path(folder, "git"), Path(folder, "tree"))
