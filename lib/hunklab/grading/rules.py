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


def rules_key(cause: str | None, *, short: bool = False) -> str:
    at_limit = (cause or "").partition(":")[0].endswith("_limit")
    return content_key(RULES_FORMAT, not short, at_limit and asdict(chosen_limits(0)))


def still_stands(key: str | None, cause: str | None) -> bool:
    """Whether a grade given under that key is kept. A full run's is never replaced by a short run's."""
    return key in (rules_key(cause), rules_key(cause, short=not always_in_full()))
