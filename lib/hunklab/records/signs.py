"""The facts of a trial's course that bear on its blame, read from its calls, attempts and events."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from hunklab.keys import content_key
from hunklab.loops import looping_since
from hunklab.reasons import Blame, Reason
from hunklab.records.events import Event
from hunklab.records.handicaps import handicaps
from hunklab.records.record import Attempt, Sign, TrialDetails

# Obstacles: each can lose a trial. Where the trial overcame one, it is a flag.
REPLY_CUT = "reply_cut"
EDIT_REFUSED = "edit_refused"
ANSWER_IN_THOUGHTS = "answer_in_thoughts"
ACTION_UNREAD = "action_unread"
REPLY_FAILED = "reply_failed"
PROMPT_CUT = "prompt_cut"
CUT_SHORT = "cut_short"
END_UNKNOWN = "end_unknown"
NO_TRAJECTORY = "no_trajectory"
# A doubt: the model may have written something that was not taken.
REPLY_UNCLEAR = "reply_unclear"
# Flags. handicaps.py has more.
FORMAT_ERROR = "format_error"
ACTION_LOOP = "action_loop"
HISTORY_CUT = "history_cut"
OTHER_PROTOCOL = "other_protocol"

_LIMITS = (Reason.ROUND_LIMIT, Reason.DEADLINE, Reason.COST_LIMIT)


def signs_of(details: TrialDetails) -> tuple[Sign, ...]:
    steps: dict[str, int] = {}
    for step, entry in enumerate(details.calls, 1):
        steps.setdefault(entry["key"], step)
    found = [
        *_of_calls(details),
        *(
            sign
            for attempt in details.attempts
            for sign in _of_attempt(attempt, steps.get(attempt["call"]), details.patch)
        ),
        *_if_starved(list(_of_episode(details, steps)), details.events),
    ]
    return in_brief(found, len(details.calls))


def in_brief(found: Sequence[Sign], calls: int) -> tuple[Sign, ...]:
    """In the order of the trial, and only the first of each kind that was overcome and the first that was
    not, so that a row stays small."""
    first: dict[tuple[str, bool], Sign] = {}
    for sign in sorted(found, key=lambda sign: sign.step or calls):
        first.setdefault((sign.kind, sign.overcome), sign)
    return tuple(first.values())


def _of_calls(details: TrialDetails) -> Iterator[Sign]:
    """Cut replies outside an episode. One did no harm if it only gave an opinion, or had named its files."""
    told = {
        event["call"]: event for event in details.events if event["kind"] in ("round", "localize", "verify")
    }
    for step, entry in enumerate(details.calls, 1):
        event = told.get(entry["key"], {})
        if entry.get("reason") == Reason.OUTPUT_TRUNCATED and event.get("kind") != "round":
            harmless = event.get("kind") == "verify" or bool(event.get("files"))
            yield _cut(step, f"the {entry['stage']} reply", harmless)


def _cut(step: int | None, reply: str, overcome: bool) -> Sign:
    return Sign(REPLY_CUT, step, f"The token cap cut off {reply}.", Reason.OUTPUT_TRUNCATED, overcome)


def _of_attempt(attempt: Attempt, step: int | None, patch: str) -> Iterator[Sign]:
    reason = attempt["reason"]
    if reason and reason == attempt["strict_reason"] and not attempt["repaired_reason"]:
        landed_later = attempt.get("repaired_patch") == content_key(patch)
        yield Sign(
            EDIT_REFUSED, step, "The strict parser refused an edit that repair lands.", reason, landed_later
        )
    elif reason == Reason.ANSWER_IN_THOUGHTS:
        yield Sign(ANSWER_IN_THOUGHTS, step, attempt["detail"], reason)
    elif where := attempt.get("elsewhere"):
        yield Sign(REPLY_UNCLEAR, step, f"The reply has no answer outside its {where.replace('_', ' ')}.")
    elif not reason and OTHER_PROTOCOL in attempt.get("repairs", ()):
        yield Sign(OTHER_PROTOCOL, step, "The edit is in another protocol than the one asked for.")


def _of_episode(details: TrialDetails, steps: Mapping[str, int]) -> Iterator[Sign]:
    """An agent hears of each obstacle. If it changed the source afterwards, it had its chance."""
    events = details.events
    last_change = max((at for at, event in enumerate(events) if _is_change(event)), default=-1)
    last_action = next((event for event in reversed(events) if event["kind"] == "action"), None)
    step = None
    actions: list[tuple[int | None, Event]] = []
    moves: list[tuple[int | None, str, str]] = []  # what the agent did at each step, and what it heard
    for at, event in enumerate(events):
        kind, overcome = event["kind"], at < last_change or event.get("flow") == "reproduce"
        if kind == "round":
            step = steps.get(event["call"])
            yield from _of_round(event, step, overcome)
        elif kind == "action":
            actions.append((step, event))
            # A log may end before the answer to its last action. To ask again is then no new step.
            unanswered = event is last_action and not event["output"] and event.get("exit_code") is None
            if not (unanswered and any(code == event["code"] for _, code, _ in moves)):
                moves.append((step, event["code"], event["output"]))
            if event.get("repairable"):
                detail = "The strict parser refused an edit that repair lands."
                yield Sign(EDIT_REFUSED, step, detail, event["reason"], overcome)
        elif kind == "parser_suspect" and event.get("clear"):
            yield Sign(ACTION_UNREAD, step, event["detail"][:500], Reason.UNREAD_ACTION, overcome)
        elif kind == "parser_suspect":
            yield Sign(REPLY_UNCLEAR, step, event["detail"][:500], overcome=overcome)
        elif kind == "refusal":
            moves.append((step, "", event["detail"]))
            yield Sign(FORMAT_ERROR, step, event["detail"][:500], overcome=overcome)
        elif kind == "stop":
            yield from _of_stop(event, step, moves)
    if actions:
        yield from handicaps(actions, details.patch, step)


def _if_starved(signs: list[Sign], events: Sequence[Event]) -> list[Sign]:
    """An obstacle that took half of the rounds of an episode that then ran out of them was not overcome."""
    if not any(event["kind"] == "stop" and event["stop"] in _LIMITS for event in events):
        return signs
    rounds = sum(event["kind"] == "round" for event in events)
    counts = Counter(sign.kind for sign in signs if sign.reason)
    return [replace(sign, overcome=False) if 2 * counts[sign.kind] >= rounds > 3 else sign for sign in signs]


def _of_round(event: Event, step: int | None, overcome: bool) -> Iterator[Sign]:
    if event["cut"] == Reason.OUTPUT_TRUNCATED:
        yield _cut(step, f"the reply of round {event['round']}", overcome)
    elif event["cut"] == Reason.SERVER_ERROR:
        detail = f"The server ended or withheld the reply of round {event['round']}."
        yield Sign(REPLY_FAILED, step, detail, Reason.SERVER_ERROR, overcome)
    elif event["cut"] == Reason.CONTEXT_OVERFLOW:  # the agent does not hear of this one
        detail = f"In round {event['round']} the server counted too few tokens for the whole chat."
        yield Sign(PROMPT_CUT, step, detail, Reason.CONTEXT_OVERFLOW)
    if event.get("rounds_left_out"):
        yield Sign(HISTORY_CUT, step, "The oldest rounds no longer fitted the window.")


def _of_stop(event: Event, step: int | None, moves: Sequence[tuple[int | None, str, str]]) -> Iterator[Sign]:
    stop, reason = event["stop"], Reason(event["reason"]) if event.get("reason") else None
    ended_itself = stop in ("finished", "refusal_limit", "format_errors")
    since = None if ended_itself else looping_since([move[1:] for move in moves])
    if since is not None or stop == Reason.ACTION_LOOP:
        start = step if since is None else moves[since][0]
        yield Sign(ACTION_LOOP, start, "The agent repeated the same actions with the same outputs.")
    # What ended the episode cut its work short, also where a patch was taken from it and graded.
    if reason and reason.blame is not Blame.MODEL and (since is None or reason.blame is not Blame.BUDGET):
        kind = {"missing": NO_TRAJECTORY, "unknown": END_UNKNOWN}.get(stop, CUT_SHORT)
        yield Sign(kind, step, event.get("detail") or f"The episode ended as {stop}.", reason)


def _is_change(event: Event) -> bool:
    """Other tools do not log which actions changed a file, so there any action counts."""
    changed = event.get("changed_source", event.get("changed", True))
    return event["kind"] == "action" and bool(changed) and event["flow"] != "reproduce"
