"""The stages from the attempt to the tests, and where each trial was lost, but never to whom."""

import numpy as np
import pandas as pd

from hunklab.reasons import Outcome, Reason

STAGES = (
    "attempted",
    "answered",
    "prompt intact",
    "reply complete",
    "edit found",
    "patch lands",
    "tests pass",
)
_, ANSWERED, INTACT, COMPLETE, FOUND, LANDS, PASSES = range(len(STAGES))
_UNANSWERED = [reason for reason in Reason if reason.outcome == Outcome.ERROR]
_LOOPS = (Reason.DEGENERATE_OUTPUT, Reason.ACTION_LOOP)
_CUT_SHORT = (Reason.OUTPUT_TRUNCATED, Reason.ROUND_LIMIT, Reason.DEADLINE, *_LOOPS)
_NO_EDIT = (Reason.EMPTY_EXTRACTION, Reason.UNREAD_ACTION, Reason.ANSWER_IN_THOUGHTS)


def lost_at(trials: pd.DataFrame) -> np.ndarray:
    """The index of the stage that each trial did not pass; past the last for those that were never lost."""
    reason = trials["reason"]
    rules = [
        (trials["blame"].isna(), len(STAGES)),
        (trials["landed"], PASSES),
        (reason == Reason.CONTEXT_OVERFLOW, INTACT),
        (reason.isin(_UNANSWERED) | (trials["outcome"] == Outcome.ERROR), ANSWERED),
        (reason.isin(_CUT_SHORT), COMPLETE),
        (~trials["edit_found"].fillna(~reason.isin(_NO_EDIT)).astype(bool), FOUND),
    ]
    return np.select([rule for rule, _ in rules], [stage for _, stage in rules], LANDS)
