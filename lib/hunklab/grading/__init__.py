"""Whether a patch works: its task's hidden tests, run in a sandbox after two controls."""

from hunklab.grading.families import foreseen_pulls
from hunklab.grading.predictions import take_patch
from hunklab.grading.rules import rules_key, still_stands
from hunklab.grading.trees import DoesNotApply
from hunklab.grading.verdicts import grade, visible_check
from hunklab.grading.workspace import Workspace, open_workspace
from hunklab.records.grade import Grade
from hunklab.sandbox import Execution, unavailable

__all__ = [
    "DoesNotApply",
    "Execution",
    "Grade",
    "Workspace",
    "foreseen_pulls",
    "grade",
    "open_workspace",
    "rules_key",
    "still_stands",
    "take_patch",
    "unavailable",
    "visible_check",
]
