"""Computed sentences: whose losses these are, and what to change before the next run."""

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from hunklab.analysis.report.values import listed
from hunklab.analysis.study import Study, flag, losses, tally
from hunklab.reasons import Blame, Outcome, Reason

# From this share of a model's trials, a loss to the harness distorts what can be said of the model.
SERIOUS_SHARE = 0.1
MAIN_POINTS = 5  # as many as a reader takes in at once

_LOST_TO = {
    Blame.MODEL: "by the model",
    Blame.BUDGET: "to a budget",
    Blame.SERVER: "to the server",
    Blame.PARSER: "to the parser",
    Blame.RETRIEVAL: "to retrieval",
    Blame.ENVIRONMENT: "to the environment",
    Blame.TASK: "to a faulty task",
    Blame.UNKNOWN: "for a cause that the records cannot tell",
}
_TESTS = " ".join(reason for reason in Reason if reason.outcome == Outcome.UNRESOLVED)
# For each blame: reasons -> what happened: what to change. The point with no reason takes the rest.
_POINTS = {
    Blame.MODEL: {
        _TESTS: "landed a patch that fails the tests: these losses are the model's own",
        "no_change": "left the code as it was: allow a retry, which says so",
        "degenerate_output action_loop": "fell into a loop: check the chat template and the temperature",
        "": "held no edit that fits the files, most often {reason}: compare edit protocols, or allow a retry",
    },
    Blame.BUDGET: {
        "output_truncated": "hit max_tokens{thinking}: raise it{cap}{serious}",
        "context_overflow": "overflowed the model's window: enlarge it at the server and run again",
        "round_limit": "ran out of rounds: raise max_rounds",
        "deadline": "ran out of time: give the agent a later deadline",
        "": "met a limit before the work was done: raise the one that `detail` names{serious}",
    },
    Blame.SERVER: {
        "timeout": "timed out: raise timeout_s or lower concurrency, and run again",
        "rate_limited": "stayed rate-limited: lower concurrency and run again",
        "quota_exhausted": "met a spent quota: run again once it is renewed",
        "": "met a failed or filtered call: read `detail`, then run again",
    },
    Blame.PARSER: {
        "unread_action format_errors": "held an action that the harness did not read: look for a missing "
        "tool-call dialect",
        "answer_in_thoughts": "had the answer filed under thoughts: check the server's reasoning parser",
        "": "held an edit that the parser refused: set `repair: true`, or report them as the parser's losses",
    },
    Blame.RETRIEVAL: {"": "had a prompt without the lines to change: {oracle} to see what retrieval costs"},
    Blame.ENVIRONMENT: {"": "met a broken workspace or harness: mend what `detail` names, and run again"},
    Blame.TASK: {"": "had a task that fails its controls: leave it out, or grade with the official harness"},
    Blame.UNKNOWN: {
        "": "cannot be blamed on anyone: `detail` says what the record lacks. Next time log each prompt, raw "
        "reply, finish reason and token count, on tasks with a gold patch",
    },
}


@dataclass(frozen=True)
class Advice:
    trials: int  # that it concerns
    blame: str | None  # of all those trials; None for a point that is about no loss
    text: str


def verdict(study: Study) -> str:
    """The one-sentence answer to "model or harness?"."""
    if study.trials.empty:
        return "This study has no trials yet."
    counts, total = losses(study.attempts), f"{len(study.attempts)} {_noun(study)}"
    if not (lost := sum(counts.values())):
        return f"None of {total} is known to be lost."
    parts = [f"{counts[blame]} {words}" for blame, words in _LOST_TO.items() if counts[blame]]
    return f"{lost} of {total} {'was' if lost == 1 else 'were'} lost: {'; '.join(parts)}."


def advise(study: Study) -> list[Advice]:
    """What to change, the point that concerns most trials first. Each lost trial is in one point."""
    return sorted((*_about_losses(study), *_notes(study)), key=lambda advice: -advice.trials)


def _noun(study: Study) -> str:
    scored = (study.attempts["origin"] == "score").all()
    return (("trials", "trial"), ("replies", "reply"))[int(scored)][len(study.attempts) == 1]


def _say(study: Study, hit: "pd.Series[bool]", blame: str | None, point: str) -> Iterator[Advice]:
    if not (total := int(hit.sum())):
        return
    trials = study.attempts
    model, count = next(iter(tally(trials["model"][hit]).items()))
    size, cap = int((trials["model"] == model).sum()), study.setting(model, "max_tokens")
    thinking = int(trials["cut_while_thinking"][hit].sum())
    what, _, remedy = point.format(
        reason=next(iter(tally(trials["reason"][hit])), ""),
        thinking=" while thinking" if thinking == total else f", {thinking} while thinking" * bool(thinking),
        cap=f" from {cap}" * bool(cap and "max_tokens" not in trials),  # where it is varied, there is no one
        serious=" before you conclude anything about this model" * (count / size >= SERIOUS_SHARE),
        oracle="compare with the oracle" if study.oracles else "add a `grounding: oracle` condition",
    ).partition(": ")
    if count == total:
        fact = f"{count} of {size} {_noun(study)} of {model} {what}"
    else:
        fact = f"{total} of {len(hit)} {_noun(study)} {what} (most for {model}: {count} of {size})"
    yield Advice(total, blame, f"{fact}: {remedy}.")


def _about_losses(study: Study) -> Iterator[Advice]:
    trials = study.attempts
    for blame, points in _POINTS.items():
        rest = trials["blame"] == blame
        for reasons, point in points.items():
            # An episode that a limit ended has the reason of its patch, and the limit as its `stop`.
            named = trials["reason"].isin(reasons.split()) | trials["stop"].isin(reasons.split())
            hit = rest & named if reasons else rest
            rest = rest & ~hit
            yield from _say(study, hit, blame, point)


def _notes(study: Study) -> Iterator[Advice]:
    trials = study.attempts
    point = "landed only by repair: name the parser when you compare with scores from another harness"
    yield from _say(study, trials["landed"] & flag(trials, "lands_strict", False), None, point)
    point = "sent a retry without the diagnostic: do not read them as a test of feedback"
    blind_retry = flag(trials, "retry_attempted") & flag(trials, "retry_had_diagnostic", False)
    yield from _say(study, blind_retry, None, point)

    for (model, condition), cell in study.cells.items():
        if study.conditions.get(condition, {}).get("gate") and not cell["gate_fired"].any():
            text = f"The gate of {condition} never fired for {model}: no gap there can be credited to it."
            yield Advice(len(cell), None, text)

    if count := int(trials["flags"].astype(bool).sum()):
        text = f"{count} of {len(trials)} {_noun(study)} had a handicap that did not decide the result"
        yield Advice(count, None, f"{text}: {listed(trials['flags'])}.")

    ungraded = trials["outcome"] == Outcome.NOT_GRADED
    if count := int(ungraded.sum()):
        causes = tally(trials["grade_cause"][ungraded])
        cause = textwrap.shorten(next(iter(causes), ""), 200).rstrip(".")
        why = f" ({'most often: ' * (len(causes) > 1)}{cause})" if cause else ""
        effect = "the resolved rates are lower bounds" if study.graded else "no resolved rate can be given"
        text = f"{count} of {int(trials['landed'].sum())} usable patches were not graded{why}: {effect}."
        yield Advice(count, None, text)

    if count := int((trials["origin"] == "score").sum()):
        text = "they compare parsers fairly, and models only if you know that those were asked alike"
        yield Advice(count, None, f"{count} replies were made elsewhere, with no prompt on record: {text}.")
