"""How a running notebook tells the run that started it how far it is: a small file, replaced whole."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec

RECENT = 100  # trials that give the pace


class Status(msgspec.Struct):
    run_size: int = 0  # the trials that all jobs of its run have to do
    asked: int = 0  # trials that need no further call
    done: int = 0  # and no further grading
    done_at: list[float] = []  # when the last few were that needed a call or a test run
    calling: bool = True  # more calls may come
    finished: bool = False
    paid_calls: int = 0
    held: int = 0  # stored trials that would need new calls, and were left as they were
    held_calls: int = 0
    held_since: str = ""
    stopped: str = ""  # why its model can do no more in this run
    problems: list[str] = []
    notes: list[str] = []  # the last few of `note_count`
    note_count: int = 0

    def finish_one(self, worked: bool) -> None:
        self.done += 1
        if worked:
            self.done_at = [*self.done_at[1 - RECENT :], time.time()]

    def note(self, text: str) -> None:
        self.notes = [*self.notes[-4:], text]
        self.note_count += 1


def run_folder(output: Path) -> Path:
    return output / ".run"


def job_file(output: Path, job: str) -> Path:
    return run_folder(output) / f"{job}.job"


def retried_file(output: Path) -> Path:
    """The keys of the stored errors that the run tries again."""
    return run_folder(output) / "retried.txt"


def read_status(output: Path, job: str) -> Status | None:
    try:
        return msgspec.json.decode((run_folder(output) / f"{job}.json").read_bytes(), type=Status)
    except (OSError, msgspec.DecodeError):
        return None


def read_statuses(output: Path) -> list[Status]:
    found = (read_status(output, path.stem) for path in sorted(run_folder(output).glob("*.json")))
    return [status for status in found if status]


def write_status(output: Path, job: str, status: Status) -> None:
    path = run_folder(output) / f"{job}.json"
    draft = path.with_suffix(f".{os.getpid()}")
    with suppress(OSError):  # on a full disk the records' own error is the one to show
        draft.write_bytes(msgspec.json.encode(status))
        draft.replace(path)


def any_calling(output: Path, jobs: Iterable[str]) -> bool:
    """A job's file goes when the job ends, however it does."""
    return any(
        job_file(output, job).exists() and (read_status(output, job) or Status()).calling for job in jobs
    )


def held_notice(statuses: Iterable[Status], how: str) -> str:
    """What it would cost to bring the held trials up to date, and `how` to agree; "" if none was held."""
    held = [status for status in statuses if status.held]
    if not held:
        return ""
    why = " or ".join(dict.fromkeys(status.held_since for status in held))
    return (
        f"{sum(s.held for s in held):,} stored trials would now send other requests, because {why}. "
        f"Making them again would pay for about {sum(s.held_calls for s in held):,} calls. None was made: "
        f"the trials stay as they were, marked `outdated`. To pay for them, {how}."
    )
