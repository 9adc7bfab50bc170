"""What is known of a trial, a call or an event, as labelled phrases."""

import json
from collections.abc import Iterable
from typing import Any

from hunklab.analysis.frames import cache_share
from hunklab.records.call import Call
from hunklab.records.record import TrialRecord

SHORT_CHARS = 60
_USUAL = [
    ("flow", "main"),
    *((name, False) for name in ("timed_out", "shortened", "changed", "changed_source", "code_shortened")),
    ("rounds_left_out", 0),
]

Facts = list[tuple[str, str]]


def event_fields(event: dict[str, Any]) -> tuple[Facts, Facts]:
    """The fields of an event of any kind: those that fit in a line, and those that need a block."""
    short: Facts = []
    long: Facts = []
    for name, value in event.items():
        if name not in ("kind", "call") and value not in (None, "", []):
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            block = name in ("code", "output") or len(text) > SHORT_CHARS or "\n" in text
            (long if block else short).append((name, text))
    return short, long


def event_news(event: dict[str, Any]) -> tuple[Facts, Facts]:
    """The same, without what its place under a call tells already, or what is so for nearly every event."""
    told = {name: value for name, value in event.items() if name != "round" and (name, value) not in _USUAL}
    return event_fields(told)


def trial_facts(record: TrialRecord) -> Facts:
    steps = {sign.kind: f" (call {sign.step})" for sign in reversed(record.signs) if sign.step}
    return _known(
        ("flags", "{}", ", ".join(flag + steps.get(flag, "") for flag in record.flags) or None),
        ("recovered by", "{}", record.recovered_by),
        ("why", "{}", record.why_detail),
        ("outdated", "{}", record.outdated or None),
        ("prompt intact", "{}", record.prompt_intact),
        ("FAIL_TO_PASS", "{} of {} pass", record.f2p_passed, record.f2p_total),
        ("PASS_TO_PASS", "{} of {} fail", record.p2p_failed, record.p2p_total),
        ("gold file shown", "{}", record.gold_file_shown),
        ("gold lines shown", "{}", record.gold_lines_shown),
        ("strict reason", "{}", record.strict_reason if record.strict_reason != record.reason else None),
        ("retry recovered", "{}", record.retry_recovered if record.retry_attempted else None),
        ("tier", "{}", record.tier),
        ("chosen sample", "{} of {}", record.chosen_sample, record.samples),
        ("votes", "{}", record.sample_votes),
        ("calls", "{:,}", record.calls),
        ("rounds", "{:,}", record.rounds),
        ("actions", "{:,}", record.actions),
        ("checks", "{} syntactic, {} executing", record.syntactic_checks, record.executing_checks),
        ("gate fired", "{}", record.gate_fired),
        ("reproduced", "{}", record.reproduced),
        ("parser suspects", "{}", record.parser_suspects),
        ("stop", "{}", record.stop),
        ("tokens in", "{:,}", record.prompt_tokens),
        ("read from cache", "{:.0%}", cache_share(record.cached_tokens, record.prompt_tokens)),
        ("tokens out", "{:,}", record.completion_tokens),
        ("model time", "{:,.1f} s", record.latency_s),
        ("wall time", "{:,.1f} s", record.wall_s),
        ("cost", "≥{:.4g}" if record.cost_is_lower_bound else "{:.4g}", record.cost),
        ("providers", "{}", ", ".join(record.providers) or None),
        ("sampling", "{}", record.sampling),
        *((name, "{}", value) for name, value in record.extra.items()),
    )


def call_facts(call: Call) -> Facts:
    return _known(
        ("answered by", "{}", call.answered_by),
        ("finish", "{}", call.finish_reason),
        ("tokens in", "{:,}", call.prompt_tokens),
        ("tokens out", "{:,}", call.completion_tokens),
        ("latency", "{:,.1f} s", call.latency_s),
    )


def _known(*facts: tuple[Any, ...]) -> Facts:
    return [(label, form.format(*_worded(values))) for label, form, *values in facts if None not in values]


def _worded(values: Iterable[object]) -> list[object]:
    return [("yes" if value else "no") if isinstance(value, bool) else value for value in values]
