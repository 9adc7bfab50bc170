"""What differs between kinds of task: where the environment and the tests come from, and who judges a run."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from hunklab import sandbox
from hunklab.errors import HunklabError
from hunklab.grading.families.base import Family, Report, Run, Tally
from hunklab.grading.families.folder import Folder
from hunklab.grading.families.folder_image import PYTHON_IMAGE, FolderImage
from hunklab.grading.families.official_image import OfficialImage
from hunklab.grading.families.swebench import SweBench
from hunklab.records.task import Task
from hunklab.sandbox import Engine
from hunklab.tasks.snapshot import Snapshot

__all__ = ["Family", "NoSandbox", "Report", "Run", "Tally", "engines_for", "family_of", "foreseen_pulls"]


class NoSandbox(HunklabError):
    pass


def family_of(task: Task, snapshot: Snapshot, engine: Engine | None = None) -> Family:
    """With no engine, under bubblewrap."""
    if task.test_command:
        return FolderImage(task, snapshot, engine) if engine else Folder(task, snapshot)
    return OfficialImage(task, snapshot, engine) if engine else SweBench(task, snapshot)


def engines_for(task: Task) -> Iterator[Engine | None]:
    """Where to try a task, in order; None is bubblewrap. An engine is looked for only when its turn comes."""
    # hunklab can build a Python project's environment by itself, and no other.
    needs_image = bool(task.image) and "conda activate" not in task.eval_script
    why = f"The task runs only in its image, {task.image}." if needs_image else sandbox.no_bubblewrap()
    if not why:
        yield None
        if task.image and isinstance(engine := sandbox.engine(), Engine):
            yield engine
    elif not task.test_command and not (task.image and task.eval_script):
        raise NoSandbox(
            f"{why} For a container the row needs an image and an eval_script, as in SWE-bench/*."
        )
    elif isinstance(engine := sandbox.engine(), Engine):
        yield engine
    else:
        raise NoSandbox(f"{why} {engine} {sandbox.ADVICE}")


def foreseen_pulls(tasks: Iterable[Task]) -> str | None:
    """What grading these tasks will download, in a sentence or two."""
    wanted: dict[str, Engine] = {}
    for task in {task.instance_id: task for task in tasks}.values():
        with suppress(NoSandbox):
            if engine := next(engines_for(task)):
                wanted[task.image or PYTHON_IMAGE] = engine
    return next(iter(wanted.values())).forecast(wanted) if wanted else None
