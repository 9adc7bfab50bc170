"""The cache's folders: how they are built, shared between processes, measured and cleared."""

import json
import os
import shutil
import stat
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from hunklab import stopping
from hunklab.errors import HunklabError
from hunklab.locks import Slots, lock_number, locks_of
from hunklab.machine import cores
from hunklab.paths import cache_dir

# How long a failure that may pass is believed, so that a task's trials do not each wait for it again.
RETRY_AFTER_S = 600
# The cache may have been pointed at a folder that holds other things; only these are hunklab's.
PARTS = (
    "builds", "conda", "controls", "downloads", "environments", "folders", "grades", "grounding", "harness",
    "ollama", "repos", "scratch", "trees",
)  # fmt: skip


def lock(name: str) -> AbstractContextManager[None]:
    return locks_of(cache_dir("locks")).wait_for_one([lock_number(name)])


def setting(name: str) -> float | None:
    """A positive number from the environment."""
    if not (text := os.environ.get(name, "").strip()):
        return None
    with suppress(ValueError):
        if 0 < float(text) < float("inf"):
            return float(text)
    raise HunklabError(f"{name} must be a positive number, not {text!r}.")


@contextmanager
def slot(kind: str) -> Iterator[None]:
    """One of this machine's places for a `build` or a `grade`."""
    count = setting(f"HUNKLAB_{kind.upper()}_JOBS") or (cores() if kind == "grade" else cores() // 2)
    slots = Slots(locks_of(cache_dir("locks")), f"{kind}-{os.uname().nodename}", max(1, int(count)))
    with slots.wait(), scratch():  # which shows `clear` that the cache is in use
        yield


@contextmanager
def scratch() -> Iterator[Path]:
    """A folder for one job. Those that a killed process left behind go when the next is made."""
    root = cache_dir("scratch")
    for left in root.glob("*.lock"):
        with suppress(Timeout), FileLock(left, blocking=False):
            if left.with_suffix("").exists():
                remove(left.with_suffix(""))
                left.unlink(missing_ok=True)
    folder = root / uuid.uuid4().hex
    with FileLock(f"{folder}.lock"):
        folder.mkdir()
        try:
            yield folder
        finally:
            remove(folder)
            folder.with_suffix(".lock").unlink(missing_ok=True)


def built(part: str, key: str, build: Callable[[Path], object]) -> Path:
    """The folder that `build` fills. It gets its name only once it is whole."""
    folder = cache_dir(part) / key
    if not folder.exists():
        with lock(f"{part}-{key}"):
            if not folder.exists():
                with scratch() as work:
                    (work / key).mkdir()
                    build(work / key)
                    (work / key).rename(folder)
    return folder


def remembered(
    part: str, key: str, compute: Callable[[], dict[str, Any]], *, again: bool = False
) -> dict[str, Any]:
    """What `compute` gives, worked out once. A result with `transient` set is kept only for a while."""
    path = cache_dir(part) / f"{key}.json"
    with lock(f"{part}-{key}"):
        with suppress(FileNotFoundError, ValueError):
            known: dict[str, Any] = json.loads(path.read_bytes())
            expired = known.get("transient") and time.time() - path.stat().st_mtime > RETRY_AFTER_S
            if not again and not expired:
                return known
        result = compute()
        stopping.check()  # Ctrl-C also ends the programs that `compute` ran, which looks like their fault
        path.with_suffix(".part").write_text(json.dumps(result))
        path.with_suffix(".part").replace(path)
        return result


def remove(folder: Path) -> None:
    """Delete a tree, also where a sandbox left folders without permissions. No link is followed."""
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        for _ in walk(folder, unlock=True):
            pass
        shutil.rmtree(folder, ignore_errors=True)


def walk(
    root: Path,
    *,
    unlock: bool = False,
    skip: Iterable[str] = (),
    omit: Callable[[str, list[str]], Iterable[str]] = lambda folder, names: (),
) -> Iterator[tuple[str, os.stat_result]]:
    """The relative path and status of all but the folders under `root`. No link is followed.

    `skip` has names to pass over anywhere, and `omit` chooses more among the names in each folder.
    """
    skipped, pending = set(skip), [""]
    while pending:
        below = pending.pop()
        with suppress(OSError):
            if unlock and not os.access(root / below, os.R_OK | os.W_OK | os.X_OK):
                os.chmod(root / below, 0o755)
            entries = list(os.scandir(root / below))
            passed = skipped.union(omit(below, [entry.name for entry in entries]))
            for entry in entries:
                if entry.name not in passed:
                    status = entry.stat(follow_symlinks=False)
                    if stat.S_ISDIR(status.st_mode):
                        pending.append(f"{below}{entry.name}/")
                    else:
                        yield below + entry.name, status


def sizes() -> dict[str, int]:
    """Bytes on disk by part. A file that several parts share counts for the first."""
    seen: set[int] = set()
    found = {}
    for part in _parts():
        found[part.name] = 0
        for _, status in walk(part):
            if status.st_ino not in seen:
                found[part.name] += status.st_blocks * 512
                seen.add(status.st_ino)
    return found


def clear(parts: Iterable[str] | None = None) -> None:
    """Delete the named parts, or all. Refused while a grade, a build or a workspace uses the cache."""
    known = {part.name: part for part in _parts()}
    names = list(known if parts is None else parts)
    if unknown := [name for name in names if name not in known and name not in PARTS]:
        raise HunklabError(f"The cache has no part {unknown[0]!r}. Its parts: {', '.join(known)}.")
    if "environments" in names:
        names.append("builds")  # they are layers over the environments
    with ExitStack() as held:
        for path in cache_dir().glob("scratch/*.lock"):
            try:
                held.enter_context(FileLock(path, blocking=False))
            except Timeout:
                raise HunklabError("The cache is in use by a running hunklab. Try again later.") from None
        for name in set(names) & set(known):
            # Renamed first, so that an interrupted clearing leaves no half of a build under its name.
            doomed = cache_dir("scratch") / uuid.uuid4().hex
            remove(known[name] if name == "scratch" else known[name].rename(doomed))


def _parts() -> list[Path]:
    return [cache_dir() / name for name in sorted(PARTS) if (cache_dir() / name).is_dir()]
