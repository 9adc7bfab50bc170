"""The rules under which a verdict was given, so that one from other rules is not kept."""

import os
from dataclasses import asdict

from hunklab.keys import content_key
from hunklab.sandbox import chosen_limits

# Raise this when a change to grading can change a verdict.
RULES_FORMAT = 3


def always_in_full() -> bool:
    """The user wants every patch's PASS_TO_PASS counts."""
    return os.environ.get("HUNKLAB_GRADE_FULL", "").strip().lower() not in ("", "0", "no", "false")


def rules_key(cause: str | None) -> str:
    """Where this differs from what it was for a grade with this cause, grade the patch again."""
    at_limit = (cause or "").partition(":")[0].endswith("_limit")
    return content_key(RULES_FORMAT, always_in_full(), at_limit and asdict(chosen_limits(0)))
