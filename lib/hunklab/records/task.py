"""One thing to fix."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from hunklab.keys import content_key

IMAGE_NAME = r"^([A-Za-z0-9][A-Za-z0-9_./:@-]*)?$"


@dataclass(frozen=True)
class Task:
    """A SWE-bench row or an entry of a task folder. Hints are dropped on loading, so none can leak."""

    instance_id: str
    repo: str
    base_commit: str
    problem_statement: str
    patch: str = ""  # the gold patch; empty where none is known

    # SWE-bench rows. The last three are empty in the older schema.
    test_patch: str = ""
    fail_to_pass: tuple[str, ...] = ()
    pass_to_pass: tuple[str, ...] = ()
    version: str = ""
    created_at: str = ""
    environment_setup_commit: str = ""
    eval_script: str = ""
    log_parser: str = ""
    eval_type: str = ""

    # Task folders. Commands run in a shell at the repository's root.
    test_command: str = ""  # set exactly for the tasks of a folder
    hidden_tests: dict[str, str] = field(default_factory=dict)  # path in the repository -> content
    check_command: str = ""  # a visible check: it runs without the hidden tests
    requirements: tuple[str, ...] = ()  # packages that the tests need
    local_repo: str = ""  # the git directory that holds base_commit

    image: str = ""  # for a container: a row's official one, or the one that a task of a folder names
    difficulty: str = ""  # a label, as in SWE-bench Verified

    def fields(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @cached_property
    def key(self) -> str:
        """Changes with its content, not with its difficulty or where its repository or official image is."""
        labels = ("local_repo", "difficulty", *(() if self.test_command else ("image",)))
        return content_key(
            {name: value for name, value in self.fields().items() if value and name not in labels}
        )


def difficulties(tasks: Iterable[Task]) -> dict[str, str]:
    return {task.instance_id: task.difficulty for task in tasks if task.difficulty}
