"""The kinds of loss, and what to change for each."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from hunklab.reasons import Blame, Outcome, Reason
from hunklab.records.blame import Cause, cause_of, first_obstacle
from hunklab.records.record import TrialRecord

FIRST_TRIALS = 10
_LEAST_LOST, NEARLY_ALL = 5, 0.8

Step = Literal["run", "why", "show"]


@dataclass(frozen=True)
class LossKind:
    """Losses that a reader can tell from others, and act on."""

    name: str
    blame: Blame
    reasons: str  # the kind with none takes the rest of its blame
    how: str  # what the trials did
    here: str  # what to change in a study that hunklab ran
    step: Step  # the command that follows from it
    elsewhere: str  # and in a harness whose settings are not ours


_TESTS = " ".join(reason for reason in Reason if reason.outcome == Outcome.UNRESOLVED)
_OWN = "these losses are the model's own"
_CHECK_LOOP = "check the chat template and the temperature"
_CHECK_THOUGHTS = "check the server's reasoning parser and chat template"
_READ_LIMIT = "read which one, and raise it"
_RETRY = "allow more `retries`"
_RETRY_OR = f"{_RETRY}, or try another `protocol`"
_LEAVE_OUT = "leave those tasks out, or grade them with the official harness"
_LOG = "next time log each prompt, raw reply, finish reason and token count, on tasks with a gold patch"

# fmt: off
KINDS = (
    LossKind("wrong_patch", Blame.MODEL, _TESTS, "wrote a wrong patch", _OWN, "show", _OWN),
    LossKind("no_change", Blame.MODEL, "no_change", "changed nothing",
             _RETRY, "run", "have your harness refuse an empty change, and say so to the model"),
    LossKind("loop", Blame.MODEL, "degenerate_output action_loop", "fell into a loop",
             _CHECK_LOOP, "show", _CHECK_LOOP),
    LossKind("no_edit", Blame.MODEL, "empty_extraction no_action", "gave no edit",
             _RETRY_OR, "run", "check that your prompt shows the format of an edit"),
    LossKind("bad_edit", Blame.MODEL, "", "wrote a broken edit",
             _RETRY_OR, "run", "tell the model what failed, or try another format"),
    LossKind("cap", Blame.BUDGET, "output_truncated", "hit the token cap",
             "raise `max_tokens`", "why", "raise your harness's cap on a reply"),
    LossKind("window", Blame.BUDGET, "context_overflow", "overflowed the window",
             "enlarge the context window at the server, or lower `budget_chars`", "run",
             "enlarge the context window at the server, or have your harness send less"),
    LossKind("rounds", Blame.BUDGET, "round_limit", "ran out of rounds",
             "raise `max_rounds`", "why", "raise your harness's limit on steps"),
    LossKind("time", Blame.BUDGET, "deadline", "ran out of time",
             "raise `deadline_s`", "why", "raise your harness's time limit"),
    LossKind("money", Blame.BUDGET, "cost_limit", "ran out of money",
             _READ_LIMIT, "show", "raise your harness's limit on cost or tokens"),
    LossKind("limit", Blame.BUDGET, "", "met a limit", _READ_LIMIT, "show", _READ_LIMIT),
    LossKind("timeout", Blame.SERVER, "timeout", "timed out",
             "raise `timeout_s` or lower `concurrency`", "run", "let your harness wait longer for a reply"),
    LossKind("rate", Blame.SERVER, "rate_limited", "met a rate limit",
             "lower `concurrency`", "run", "run those tasks again in your harness, fewer at a time"),
    LossKind("quota", Blame.SERVER, "quota_exhausted", "met a spent quota",
             "renew it, or give the model another `api_key_env`", "run",
             "run those tasks again in your harness once it is renewed"),
    LossKind("failed_call", Blame.SERVER, "", "met a failed call",
             "check the model's `base_url`, and mend what the server's message names", "run",
             "mend what the server's message names, and run those tasks again in your harness"),
    LossKind("unread", Blame.PARSER, "unread_action format_errors", "had an action go unread",
             "switch the condition's `tools`, so that actions come in a form that is read", "run",
             "teach your harness the way in which this model writes its tool calls"),
    LossKind("thoughts", Blame.PARSER, "answer_in_thoughts", "answered only in thoughts",
             _CHECK_THOUGHTS, "show", _CHECK_THOUGHTS),
    LossKind("refused", Blame.PARSER, "", "had a clear edit refused",
             "set `repair: true`, or report them as the parser's losses", "why",
             "use a more forgiving parser, or report them as the parser's losses"),
    LossKind("unseen", Blame.RETRIEVAL, "", "did not see the code",
             "raise `budget_chars`, or compare with a `grounding: oracle` condition", "why",
             "have your harness show the lines to change"),
    LossKind("broken", Blame.ENVIRONMENT, "", "met a broken harness",
             "mend what the error names (`hunklab doctor` checks the machine)", "run",
             "mend what the error names, and run or grade those tasks again"),
    LossKind("bad_task", Blame.TASK, "", "had a faulty task", _LEAVE_OUT, "show", _LEAVE_OUT),
    LossKind("untold", Blame.UNKNOWN, "", "left too little evidence",
             "read what each record lacks", "show", _LOG),
)
# fmt: on


def kind_of(blame: str, reason: str, stop: str | None) -> LossKind:
    """An episode that a limit ended has the reason of its patch, and the limit as its `stop`."""
    kinds = (kind for kind in KINDS if kind.blame == blame)
    return next(kind for kind in kinds if not kind.reasons or {reason, stop} & set(kind.reasons.split()))


def stop_of(row: TrialRecord) -> str | None:
    """A graded patch has the reason of its tests, so the limit that it met is told by its first obstacle."""
    return obstacle.reason if (obstacle := first_obstacle(row)) else row.stop


def early_warning(label: str, rows: Sequence[TrialRecord], which: str = "trials so far") -> str:
    """Given rows of one cell, as stored or as shown. "" unless the harness lost nearly all."""
    lost = [
        loss for row in rows if (loss := _loss(row)) and loss[0].blame not in (Blame.MODEL, Blame.UNKNOWN)
    ]
    if len(lost) < max(_LEAST_LOST, NEARLY_ALL * len(rows)):
        return ""
    kind, count = Counter(kind for kind, _ in lost).most_common(1)[0]
    detail = next(detail for its, detail in lost if its is kind)
    example = "".join(filter(str.isprintable, " ".join(detail.split())))[:200].rstrip(".")
    return (
        f"{label}: {len(lost):,} of {len(rows):,} {which} were lost to the harness, not the model. "
        f"{count:,} {kind.how}{f' ({example})' if example else ''}. {kind.here[0].upper()}{kind.here[1:]}."
    )


def _loss(row: TrialRecord) -> tuple[LossKind, str] | None:
    cause = (
        Cause(Reason(row.reason or ""), Blame(row.blame), row.detail or "") if row.blame else cause_of(row)
    )
    return (kind_of(cause.blame, cause.reason, stop_of(row)), cause.detail) if cause else None
