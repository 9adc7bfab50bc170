"""What to change, where a study's own trials are lost to something other than the model."""

from collections import Counter
from collections.abc import Sequence

from hunklab.reasons import Blame, Reason
from hunklab.records.blame import Cause

FIRST_TRIALS = 10
_LEAST_LOST, _NEARLY_ALL = 5, 0.8

_BY_REASON = {
    Reason.OUTPUT_TRUNCATED: "Raise the model's `max_tokens`.",
    Reason.CONTEXT_OVERFLOW: "Widen the window at the server, or lower `budget_chars`.",
    Reason.ROUND_LIMIT: "Raise the condition's `max_rounds`.",
    Reason.DEADLINE: "Raise the condition's `deadline_s`.",
    Reason.TIMEOUT: "Raise the model's `timeout_s`, or lower its `concurrency`.",
    Reason.RATE_LIMITED: "Lower the model's `concurrency`.",
    Reason.QUOTA_EXHAUSTED: "Renew the quota, or give the model another `api_key_env`.",
    Reason.UNREAD_ACTION: "Switch the condition's `tools`, so that actions come in a form that is read.",
    Reason.ANSWER_IN_THOUGHTS: "Mend the server's reasoning parser or chat template.",
}
_BY_BLAME = {
    Blame.BUDGET: "Raise the limit that this names.",
    Blame.SERVER: "Check the model's `base_url` and its server's log.",
    Blame.PARSER: "Set the condition's `repair: true`.",
    Blame.RETRIEVAL: "Raise `budget_chars`, or compare with a condition that has `grounding: oracle`.",
    Blame.ENVIRONMENT: "Mend what this names; `hunklab doctor` checks the machine.",
    Blame.TASK: "Choose other `tasks`; `hunklab controls` lists those that can be graded here.",
}


def remedy(cause: Cause, stop: str | None = None) -> str:
    """An episode that a limit ended has the reason of its patch, and the limit as its `stop`."""
    named = (reason for reason in _BY_REASON if reason in (cause.reason, stop))
    reason = next((reason for reason in named if reason.blame is cause.blame), None)
    return _BY_REASON[reason] if reason else _BY_BLAME[cause.blame]


def early_warning(label: str, trials: Sequence[tuple[Cause | None, str | None]]) -> str:
    """Given the cause and the `stop` of a cell's trials. "" unless the harness lost nearly all."""
    lost = [(cause, remedy(cause, stop)) for cause, stop in trials if cause and cause.blame in _BY_BLAME]
    if len(lost) < max(_LEAST_LOST, _NEARLY_ALL * len(trials)):
        return ""
    change, count = Counter(change for _, change in lost).most_common(1)[0]
    cause = next(cause for cause, its in lost if its == change)
    return (
        f"{label}: {len(lost)} of {len(trials)} trials so far were lost to the harness, not the model. "
        f"{count} are blamed on the {cause.blame}, such as {cause.reason}: "
        f"{' '.join(cause.detail.split())[:200].rstrip('.')}. {change}"
    )
