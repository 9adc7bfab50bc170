"""Locks among all processes that share a folder. The system frees them when their holder dies."""

import asyncio
import errno
import fcntl
import os
import threading
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import AbstractContextManager, asynccontextmanager, contextmanager, suppress
from pathlib import Path

from hunklab import stopping
from hunklab.errors import HunklabError
from hunklab.keys import content_key

POLL_S = 0.025
_USERS = range(256)  # far below any `lock_number`
SCHEDULING = range(256, 257)  # held while the files of a run's jobs are up to date
_opening = threading.Lock()
_opened: dict[tuple[int, int], "Locks"] = {}


def lock_number(*name: object) -> int:
    return int(content_key(*name)[:15], 16)


class Locks:
    """Each lock is one byte of one empty file. POSIX record locks also work over NFS."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
        self._held: set[int] = set()  # the system would let a process take its own lock twice
        self._mutex = threading.Lock()

    def take(self, number: int) -> bool:
        with self._mutex:
            if number in self._held:
                return False
            try:
                fcntl.lockf(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, number)
            except OSError as error:
                if error.errno in (errno.EACCES, errno.EAGAIN):
                    return False
                raise HunklabError(
                    f"Cannot lock {self._path}: {error.strerror}. Choose a disk that has file locks."
                ) from None
            self._held.add(number)
            return True

    def free(self, number: int) -> None:
        with self._mutex:
            fcntl.lockf(self._file, fcntl.LOCK_UN, 1, number)
            self._held.discard(number)

    def any_held(self, numbers: range) -> bool:
        with self._mutex:
            return not self._held.isdisjoint(numbers) or _held_elsewhere(self._file, numbers)

    @asynccontextmanager
    async def hold(self, number: int) -> AsyncIterator[None]:
        while not self.take(number):
            await asyncio.sleep(POLL_S)
        try:
            yield
        finally:
            self.free(number)

    @contextmanager
    def wait_for_one(self, numbers: Sequence[int]) -> Iterator[None]:
        """For a thread: block until any of these is free, and hold it."""
        while (number := next(filter(self.take, numbers), None)) is None:
            stopping.check()
            time.sleep(POLL_S)
        try:
            yield
        finally:
            self.free(number)


def locks_of(output: Path) -> Locks:
    """One object for each file, since closing any descriptor of a file frees all of a process's locks."""
    path = output / ".lock"
    with _opening:
        if not path.exists():
            path.touch()
        status = path.stat()
        key = status.st_dev, status.st_ino  # not its name, which a Mac's disk takes in any case
        if key not in _opened:
            _opened[key] = Locks(path.absolute())
        return _opened[key]


@contextmanager
def sole_use(output: Path) -> Iterator[None]:
    """Keep other commands from changing a study's trials meanwhile."""
    try:
        output.mkdir(parents=True, exist_ok=True)
        locks, number = locks_of(output), lock_number("run")
    except OSError as error:
        raise HunklabError(f"Cannot write to {output}: {error.strerror}.") from None
    if not locks.take(number):
        raise HunklabError(f"Another run is using {output}. Wait for it, or choose another --output.")
    try:
        with using(output):
            yield
    finally:
        locks.free(number)


def using(output: Path, role: range = _USERS) -> AbstractContextManager[None]:
    """Show that a command or a notebook works in the folder."""
    return locks_of(output).wait_for_one(role)


def in_use(output: Path, role: range = _USERS) -> bool:
    """Needs no right to write. It never tries the lock of `sole_use`, which would turn a run away."""
    path = output / ".lock"
    with _opening, suppress(OSError):
        status = path.stat()
        if locks := _opened.get((status.st_dev, status.st_ino)):
            return locks.any_held(role)
        with path.open("rb") as file:
            return _held_elsewhere(file.fileno(), role)
    return False


def _held_elsewhere(file: int, numbers: range) -> bool:
    """By a shared lock, so that two who ask do not see each other."""
    try:
        fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB, len(numbers), numbers.start)
    except (BlockingIOError, PermissionError):
        return True
    fcntl.lockf(file, fcntl.LOCK_UN, len(numbers), numbers.start)
    return False


class Slots:
    """At most `size` holders at once, across processes."""

    def __init__(self, locks: Locks, name: str, size: int) -> None:
        self._locks = locks
        self._numbers = range(lock_number(name), lock_number(name) + size)
        self._first_in_line = asyncio.Lock()  # only the first waiter polls
        self._freed = asyncio.Event()

    def wait(self) -> AbstractContextManager[None]:
        """As `hold`, for a thread."""
        return self._locks.wait_for_one(self._numbers)

    @asynccontextmanager
    async def hold(self) -> AsyncIterator[None]:
        async with self._first_in_line:
            while (number := next(filter(self._locks.take, self._numbers), None)) is None:
                self._freed.clear()
                with suppress(TimeoutError):
                    async with asyncio.timeout(POLL_S):
                        await self._freed.wait()
        try:
            yield
        finally:
            self._locks.free(number)
            self._freed.set()
