"""What one run of the notebook is given: a cell of the grid, or a shard of one."""

from dataclasses import dataclass, field
from pathlib import Path

from hunklab.conditions.base import Condition
from hunklab.reasons import Outcome
from hunklab.records.record import Cell, TrialRecord
from hunklab.records.task import Task
from hunklab.sweep.params import Params
from hunklab.sweep.pinned import PinnedModel


@dataclass(frozen=True)
class Job:
    name: str  # of its notebook and its status file
    params: Params
    output: Path
    repos: dict[str, str]
    model: PinnedModel
    condition: Condition
    cell: Cell
    trials: list[tuple[Task, int]]  # each with its repeat
    ungraded: list[tuple[Task, TrialRecord]]  # finished trials that still need a grade
    earlier: dict[tuple[str, int], TrialRecord]  # the rows of those trials that are made again
    official: dict[tuple[str, int], TrialRecord] = field(
        default_factory=dict
    )  # their last with such a verdict
    consent: bool = False  # to pay for calls that an upgrade has changed
    after: tuple[str, ...] = ()  # jobs whose calls must end before this one's begin
    shard: int = 0
    run_size: int = 0  # the sum of `size` over the jobs of its run
    settled: int = 0  # stored trials of the cell that need no more work

    def is_answered(self, task: Task, repeat: int) -> bool:
        row = self.earlier.get((task.instance_id, repeat))
        return row is not None and row.outcome != Outcome.ERROR

    @property
    def retried(self) -> list[str]:
        """The keys of the errors that it tries again."""
        rows = (self.earlier.get((task.instance_id, repeat)) for task, repeat in self.trials)
        return [row.key for row in rows if row and row.outcome == Outcome.ERROR]

    @property
    def size(self) -> int:
        return len(self.trials) + len(self.ungraded)

    @property
    def label(self) -> str:
        return f"{self.model.name} × {self.condition.name}"
