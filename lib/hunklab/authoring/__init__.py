"""Making a task of the commit that fixed a bug: `task_from_commit` adds one to a task folder."""

from hunklab.authoring.new_task import NewTask, task_from_commit

__all__ = ["NewTask", "task_from_commit"]
