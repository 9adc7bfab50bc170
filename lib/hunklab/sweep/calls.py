"""Calls that are paid for once: answered from the store where possible, and stored before they are used."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

from msgspec.structs import astuple

from hunklab.keys import content_key
from hunklab.locks import Slots, lock_number, locks_of
from hunklab.models.client import Client
from hunklab.models.endpoint import Endpoint
from hunklab.reasons import Reason
from hunklab.records.call import Call, Message
from hunklab.records.costs import cost_of
from hunklab.records.log import CannotWrite, Line, Place
from hunklab.records.store import Store, call_key
from hunklab.sweep.job import Job
from hunklab.sweep.params import MOST_REPEATS
from hunklab.sweep.status import Status


class Stopped(Exception):
    """No further call can be made in this run. The trial stays unrecorded, for the next run to do."""


class Held(Exception):
    """A stored trial would need a new call, to which nobody has agreed. It stays as it was."""


@dataclass
class Asking:
    """The calls of one trial so far."""

    seed: int
    stored_first: float = 0  # so many must come from the store before one may be paid for
    draws: Counter[str] = field(default_factory=Counter)
    places: dict[str, Place] = field(default_factory=dict)
    last: Call | None = None


class _Paid(Line, frozen=True):
    cost: float = 0


class Spending:
    """What all runs on this output folder have paid, as far as their prices were known."""

    def __init__(self, store: Store, cap: float | None) -> None:
        self._log, self._cap, self._total = store.spending, cap, 0.0

    def total(self) -> float:
        self._total += sum(entry.cost for entry in self._log.unread(_Paid))
        return self._total

    def check(self) -> None:
        if self._cap and self.total() >= self._cap:
            raise Stopped(
                f"The study has spent {self._total:.4g} of max_cost: {self._cap:g}. Raise it to go on."
            )

    def add(self, call: Call, cost: float | None) -> None:
        if cost:
            self._log.put(call.key, {"cost": cost})


class Caller:
    """One endpoint, as one job calls it."""

    def __init__(self, job: Job, tier: int, store: Store, spending: Spending, status: Status) -> None:
        endpoint = job.model.tiers[tier]
        self.client = Client(_keyless(endpoint) if job.model.unreachable else endpoint, status.note)
        self._store, self._spending, self._status = store, spending, status
        self._locks = locks_of(job.output)
        self._slots = Slots(self._locks, endpoint.machine, endpoint.settings.concurrency)
        self._scope = "" if job.params.reuse_calls else job.cell.scope
        self._price = job.cell.prices[tier]

    async def call(self, asking: Asking, messages: list[Message], tools: list[dict[str, Any]] | None) -> Call:
        key, request = self._request(messages, tools, asking.seed)
        draw = asking.draws[key]
        asking.draws[key] += 1
        if draw:  # the same request again is a further draw, with a seed that no repeat has
            key, request = self._request(messages, tools, (asking.seed + draw * MOST_REPEATS) % 2**31)
        # Whoever else wants this very call, in any process, waits here and then finds it stored.
        async with self._locks.hold(lock_number(key)):
            call, place = self._store.answer(key, request) or (None, "")
            call = None if call and self._had_less_room(call) else call
            if call and not call.failed:
                call = replace(call, model=self.client.endpoint.settings.name, reused=True)
            elif len(asking.places) < asking.stored_first:
                raise Held
            else:
                call, place = await self._pay(key, request, asking.last, call)
        asking.last, asking.places[key] = call, place
        return call

    def _had_less_room(self, call: Call) -> bool:
        """A refusal lowers the default cap and that of `why`. A reply cut there is none of the user's."""
        cap = self.client.endpoint.settings.max_tokens
        if not cap or self.client.lowers_any_cap or call.reason is not Reason.OUTPUT_TRUNCATED:
            return False
        return bool(call.sampling.get("max_tokens", cap) < cap)

    def _request(
        self, messages: list[Message], tools: list[dict[str, Any]] | None, seed: int
    ) -> tuple[str, dict[str, Any]]:
        return self._keyed(self.client.request(messages, tools, seed))

    def _keyed(self, request: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        identity = self.client.endpoint.identity
        return call_key(identity, content_key(identity, request, self._scope)), request

    async def _pay(
        self, key: str, request: dict[str, Any], earlier: Call | None, failed: Call | None
    ) -> tuple[Call, Place]:
        """What the same call `failed` for in an earlier run stays in its cost."""
        async with self._slots.hold():
            if why := self.client.stopped or self._status.stopped:
                raise Stopped(why)
            self._spending.check()
            # What one cell has learned from a server's refusal, no other has to.
            identity = self.client.endpoint.identity
            learned = (self._store.lessons.get(identity) or {}).get("learned", {})
            self.client.learned = learned | self.client.learned
            call = await self.client.send(key, request)
            cost = cost_of(call.usages(), self._price)
            billed = map(astuple, failed.usages() if failed else ())
            call = replace(call, failed_usages=[*billed, *call.failed_usages])
            self._status.paid_calls += 1
            self._status.stopped = self._status.stopped or self.client.stopped
            try:
                place = self._store.add_call(call, earlier)
                if self.client.learned != learned:
                    self._store.lessons.put(identity, {"learned": self.client.learned})
                self._spending.add(call, cost)
            except CannotWrite as error:  # said before the slot goes to the next call
                self._status.stopped = str(error)
                raise
        return call, place


def _keyless(endpoint: Endpoint) -> Endpoint:
    """Stored calls need no key."""
    return replace(endpoint, settings=endpoint.settings.model_copy(update={"api_key_env": ""}))
