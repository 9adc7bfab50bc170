"""The shapes of what a study stores. docs/records.md describes each field."""

from dataclasses import dataclass, field
from typing import Any, NotRequired, TypedDict

import msgspec

from hunklab.records.call import Usage
from hunklab.records.events import Event
from hunklab.records.log import Line, Place

Slot = tuple[str, str, str, int]
Rates = tuple[float, float, float]  # a price: per million tokens of input, output and cached input


class Sign(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """A fact about a trial's course. Whether it is to blame for anything is for records/blame.py to say."""

    kind: str
    step: int | None = None  # the call that shows it, from 1
    detail: str = ""
    reason: str = ""  # set where it can lose a trial: the Reason that the trial would then have
    overcome: bool = False  # the trial went on as if it had not happened


class Charge(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """What one call used. It is priced when it is read, so that a price is only a label."""

    call: str  # the end of its key
    tier: int
    tries: tuple[Usage, ...]


class TrialRecord(Line, frozen=True, kw_only=True, gc=False):
    """One row of `hunklab.load`. What is not known is None, never 0. Its `key` is that of its details.

    Of two rows for one trial, the later stands.
    """

    model: str
    condition: str
    instance_id: str
    repo: str
    repeat: int
    origin: str  # run, score or import
    outcome: str  # an Outcome
    # As stored, `reason` and `detail` say how a rejected trial or an error ended, and the next three are
    # empty. `Store.current_trials` fills all five from the evidence.
    reason: str | None = None
    detail: str | None = None
    blame: str | None = None
    step: int | None = None  # the call that shows the cause, from 1
    flags: tuple[str, ...] = ()  # handicaps that did not end the trial
    recovered_by: str | None = None  # the intervention that resolves a lost trial
    # What `hunklab why` found, set when it is read.
    why_finding: str | None = None  # as `recovered_by`, or else model or unknown
    why_detail: str | None = None
    blame_held: bool | None = None

    # What the record rules out. The model is blamed only where these are True.
    had_code: bool | None = None  # it was shown the lines to change, or could look for itself
    prompt_intact: bool | None = None  # token counts show that no prompt was cut
    finishes_known: bool | None = None  # the server said how each reply ended, in words that we know
    signs: tuple[Sign, ...] = ()  # in the order of the trial

    # The reply that stood, judged both ways. A reason is None where that way accepts it, or none was judged.
    edit_found: bool | None = None
    lands_strict: bool | None = None
    lands_repaired: bool | None = None
    strict_reason: str | None = None
    repairs: tuple[str, ...] = ()  # what repair forgave, or would have
    finish_reason: str | None = None
    cut_while_thinking: bool | None = None

    first_reason: str | None = None  # of the first attempt
    attempts: int | None = None
    retry_attempted: bool | None = None
    retry_recovered: bool | None = None

    latency_s: float | None = None  # None where a call of the trial got no answer
    call_latencies_s: tuple[float, ...] = ()  # of the calls that were answered
    queue_s: float | None = None
    wall_s: float | None = None
    calls: int | None = None
    reused_calls: int | None = None
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    reasoning_tokens: int | None = None
    cached_tokens: int | None = None
    longest_reply_tokens: int | None = None  # the least cap that cuts none of its replies sooner
    charges: tuple[Charge, ...] = ()
    cost: float | None = None  # of all calls and all tiers; worked out from the charges, where there are any
    cost_is_lower_bound: bool | None = None
    spent: float | None = None  # the same, with each call counted for one trial of the study only
    tier: str | None = None  # in a cascade, the tier that gave the result
    tier_number: int | None = None

    # Set when it is read, with each factor's value in `extra`.
    experiment: str | None = None  # the name of the condition that has `vary`
    confounded: str | None = None  # those of its factors that also changed the code that it was shown

    # With `samples`. Calls, tokens and cost are of all draws, and all else is of the chosen one.
    samples: int | None = None
    chosen_sample: int | None = None  # from 1
    chosen_calls: tuple[int, int] | None = None  # the steps of its first and last call
    sample_votes: int | None = None  # draws with the chosen patch
    first_resolved: bool | None = None
    any_resolved: bool | None = None

    grounding: str | None = None
    context_key: str | None = None  # of the code that was chosen for the first prompt
    gold_file_shown: bool | None = None
    gold_lines_shown: bool | None = None
    gold_files_touched: bool | None = None  # the patch changes every file that the gold patch does

    # Evidence from the stored requests and events, never from the settings.
    answered_by: tuple[str, ...] = ()
    providers: tuple[str, ...] = ()  # that a gateway passed the calls to
    sampling: str | None = None  # the settings in force for the last call, as JSON
    levers_sent: tuple[str, ...] = ()  # prompt levers whose text is in a request
    retry_had_diagnostic: bool | None = None
    first_request: str | None = None  # content key of the first request's messages
    requests: str | None = None  # content key of all requests' messages

    # Agents.
    actions: int | None = None
    rounds: int | None = None
    stop: str | None = None  # why the episode ended
    syntactic_checks: int | None = None
    executing_checks: int | None = None
    parser_suspects: int | None = None
    gate_fired: int | None = None
    reproduced: bool | None = None
    dialects: tuple[str, ...] = ()

    grade_key: str | None = None  # in Store.grades
    grade_cause: str | None = None  # why it is not graded, or what ended the tests
    graded_by: str | None = None  # hunklab, official or source
    graded_in: str | None = None  # the sandbox of a verdict that hunklab gave: see Grade.sandbox
    f2p_passed: int | None = None
    f2p_total: int | None = None
    p2p_failed: int | None = None
    p2p_total: int | None = None

    graded_under: str | None = None  # the rules of a verdict that hunklab gave

    task_key: str | None = None  # in Store.tasks
    patch_key: str | None = None
    setup: str | None = None  # of its Cell
    identity: str | None = None  # content key of the pinned model identity
    code: str | None = None  # what made it, besides its settings: see Cell.code
    outdated: bool = False  # its cell would now make it otherwise; set when it is read
    details_at: Place | None = None
    grade_at: Place | None = None
    extra: dict[str, Any] = {}  # a user's own fields, each a column of the frame

    @property
    def slot(self) -> Slot:
        return (self.model, self.condition, self.instance_id, self.repeat)


# Not columns of the frame.
INTERNAL = (
    *("v", "line", "written", "signs", "charges", "tier_number", "graded_under", "patch_key"),
    *("details_at", "grade_at", "extra", "context_key", "chosen_calls"),
)
# What a condition may say of an episode.
EPISODE = (
    *("actions", "rounds", "stop", "syntactic_checks", "executing_checks", "parser_suspects", "gate_fired"),
    *("reproduced", "dialects", "repairs"),
)
VERDICT = (
    *("outcome", "grade_key", "grade_cause", "graded_by", "graded_in", "graded_under", "grade_at"),
    *("f2p_passed", "f2p_total", "p2p_failed", "p2p_total"),
)


PREDICTION = "prediction"  # the stage of a patch that was made elsewhere, and is no reply to judge


class CallEntry(TypedDict):
    key: str
    stage: str
    reused: bool
    reason: NotRequired[str | None]  # the Call's
    at: NotRequired[Place | None]


class Attempt(TypedDict, total=False):
    """One reply, judged as an edit. A reason is "" where that way of judging accepts the reply."""

    call: str  # its key
    tier: int
    reason: str
    detail: str
    strict_reason: str
    strict_detail: str
    repaired_reason: str
    repaired_detail: str
    repaired_patch: str  # its key
    reply_lines: list[tuple[int, int]]
    repairs: list[str]
    prompt_chars: int
    elsewhere: str  # `thoughts` or `tool_calls`, where the answer holds no edit and one may be there


@dataclass(frozen=True)
class TrialDetails:
    """The bulky part of a trial, read only when someone opens it."""

    patch: str = ""
    protocol: str = "udiff"
    repair: bool = True
    calls: list[CallEntry] = field(default_factory=list)
    attempts: list[Attempt] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    spans: list[tuple[str, int, int]] = field(default_factory=list)  # the lines that the prompt showed
    sample_patches: list[str] = field(default_factory=list)  # of each draw; "" where it has none


class Cell(msgspec.Struct, frozen=True, omit_defaults=True):
    """A model under a condition. Its trials are those with its `setup`, whatever they were called then."""

    model: str
    condition: str
    setup: str
    basis: str = ""  # the key of all its settings that can change a trial; empty in format 1
    identity: str = ""
    earlier: list[str] = []  # the setups that format 1 gave the same trials
    scope: str = ""  # whose its calls are, where conditions do not share them
    # The keys of hunklab's prompts and rules and of the window, and for a user's own code one of the run.
    code: str = ""
    passed: bool = False  # its condition came from Python, so a params file cannot name it
    tiers: list[str] = []  # the names of a cascade's
    prices: list[Rates | None] = []  # of each tier
    experiment: str = ""  # the name of the condition whose `vary` made it
    factors: dict[str, Any] = {}


class Manifest(Line, frozen=True, kw_only=True):
    """What a run, an import or a scoring set out to do. The latest run's says which trials are current."""

    name: str
    origin: str  # run, score or import
    cells: list[Cell] = []  # in the order of the params
    tasks: dict[str, str] = {}  # instance id -> task key
    difficulty: dict[str, str] = {}  # instance id -> its label, where the source has one
    repeats: int = 1
    params: dict[str, Any] = {}  # as validated, with defaults filled in
    levers: dict[str, dict[str, str]] = {}  # condition -> prompt lever -> its text
    repos: dict[str, str] = {}  # owner/name -> the local clone that --repos named
    params_file: str = ""  # from the output folder; empty for params that came from Python
    version: str = ""  # of hunklab
    commit: str | None = None  # of the repository that holds the params, with "-dirty" where it was
    made: float = 0  # seconds since the epoch: a label, and never the order of records


class Served(msgspec.Struct, frozen=True):
    """One model at one address."""

    address: str
    name: str  # at the server
    facts: dict[str, Any]
    identity: str = ""  # empty in format 1, where it follows from the facts
    renamed: str = ""  # what the params call it, where the server answers to any name


class Pin(Line, frozen=True, kw_only=True):
    """What a server said about a model, before or after a run."""

    model: str
    identity: str  # as it was before the run
    facts: dict[str, Any] = {}  # such as digest, quantization and window; in a cascade, these by tier
    changed: bool = False  # the check after the run found other facts: the ones given here
    spoilt: bool = False  # it changed after the study, while `why` asked it
    served: list[Served] = []  # for each tier
