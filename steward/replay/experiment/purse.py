"""Real models for a replay: cached, capped, and called one by one or in batches."""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from steward.agents.mind import Answer, Mind, Question
from steward.agents.models.caller import Caller, OverCap
from steward.agents.models.endpoint import other_server
from steward.agents.models.reading import read_reply
from steward.agents.models.reply import Reply
from steward.agents.models.request import Request, build_request
from steward.agents.models.research import Ledger, research_charges
from steward.agents.models.settings import ModelSettings
from steward.agents.role import R
from steward.errors import InputError
from steward.market.clock import Clock
from steward.memory.records import MindKind
from steward.replay.engine.arm import Arm
from steward.replay.engine.hearing import Pending
from steward.replay.experiment.replies import ReplyCache

if TYPE_CHECKING:
    from steward.agents.models.batches import Batches

T = TypeVar("T")

# A wrong key or a provider that is down says nothing about a prompt.
_MOST_ERRORS_IN_A_ROW = 5
_FIRST_PAUSE, _LONGEST_PAUSE = 2.0, 60.0


@dataclass(frozen=True, slots=True)
class RequestMind:
    """A model whose replies come from `fetch`."""

    arm: Arm
    repeat: int
    fetch: Callable[[Request], Reply]

    @property
    def kind(self) -> MindKind:
        return MindKind.MODEL

    def answer(self, question: Question[Any, R]) -> Answer[R]:
        request = build_request(question, self.arm.models, self.arm.prompts, self.repeat)
        return read_reply(question, request, self.fetch(request), self.arm.models)


class _RunLedger(Ledger):
    """The day's ledger, with a second cap for this run alone."""

    def __init__(
        self, home: Path, settings: ModelSettings, clock: Clock, purpose: str, cap: Decimal | None
    ) -> None:
        super().__init__(home, settings, clock, purpose)
        self._run_cap = cap
        self._costs: dict[int, Decimal] = {}

    def reserve_leading(self, calls: Sequence[tuple[Request, Decimal]]) -> list[int]:
        spent = total = sum(self._costs.values(), Decimal(0))
        fitting = []
        for request, worst in calls:
            total += worst
            if self._run_cap is not None and worst and total > self._run_cap:
                break
            fitting.append((request, worst))
        if not fitting:
            raise OverCap(
                f"over this run's cap of US${self._run_cap:.2f}: US${spent:.2f} is spent and "
                f"the next call could cost US${calls[0][1]:.2f}; raise --max-cost"
            )
        tickets = super().reserve_leading(fitting)
        self._costs |= {ticket: worst for ticket, (_, worst) in zip(tickets, fitting, strict=False)}
        return tickets

    def settle_all(self, costs: Mapping[int, Decimal]) -> None:
        super().settle_all(costs)
        self._costs |= {ticket: cost for ticket, cost in costs.items() if ticket in self._costs}


class Purse:
    """A MindFactory. Pass it to a replay inside `finish`, which waits for any batches.

    A call that a cap or a missing key prevents raises InputError: it is no failure of the model.
    """

    def __init__(
        self,
        home: Path,
        settings: ModelSettings,
        environ: Mapping[str, str],
        clock: Clock,
        *,
        purpose: str = "replay",
        max_cost: Decimal | None = None,
        batch: bool = False,
    ) -> None:
        self._home, self._settings, self._environ, self.batch = home, settings, environ, batch
        self._server = other_server(settings, environ)
        self._cache = ReplyCache(home / "research")
        self._ledger = _RunLedger(home, settings, clock, purpose, max_cost)
        self._caller = Caller(settings, environ, self._ledger)
        # The ledger knows of a batch first, and forgets it before its replies are kept.
        self._awaited = self._ledger.awaited() | self._cache.awaited()
        self._asked: set[str] = set()
        self._wanted: dict[str, Request] = {}
        self._errors: dict[str, Reply] = {}
        self._errors_in_a_row = 0
        self._lock = threading.Lock()

    def __call__(self, arm: Arm, repeat: int) -> Mind:
        return RequestMind(arm, repeat, self._reply)

    @property
    def spent(self) -> Decimal:
        """On every request that it was given, by this command or by an earlier one."""
        charges = research_charges(self._home)
        return sum((c.cost for c in charges if c.fingerprint in self._asked), Decimal(0))

    def kept(self, request: Request) -> Reply | None:
        return self._cache.get(self._addressed(request).fingerprint)

    def is_awaited(self, request: Request) -> bool:
        return self._addressed(request).fingerprint in self._awaited

    def finish(self, work: Callable[[], T], pause: Callable[[float], None] = time.sleep) -> T:
        """`work` again and again, each time with the batched replies that it last waited for."""
        while True:
            try:
                return work()
            except Pending:
                self._fetch_batches(pause)

    def _addressed(self, request: Request) -> Request:
        """So that a stand-in's replies, or its batches, never pass for the real model's."""
        return replace(request, server=self._server)

    def _reply(self, request: Request) -> Reply:
        request = self._addressed(request)
        self._asked.add(key := request.fingerprint)
        if reply := self._errors.get(key) or self._cache.get(key):
            return reply
        if self.batch or key in self._awaited:
            self._wanted[key] = request
            raise Pending
        reply = self._caller.send(request)
        if not reply.sent:
            raise _stopped(reply.error)
        self._keep({key: reply})
        return reply

    def _keep(self, replies: Mapping[str, Reply]) -> None:
        self._cache.keep(replies)
        errors = {key: reply for key, reply in replies.items() if reply.error}
        with self._lock:
            self._errors |= errors
            all_failed = len(errors) == len(replies)
            self._errors_in_a_row = self._errors_in_a_row + len(errors) if all_failed else 0
            if errors and self._errors_in_a_row >= _MOST_ERRORS_IN_A_ROW:
                raise _stopped(f"call after call failed: {next(iter(errors.values())).error}")

    def _fetch_batches(self, pause: Callable[[float], None]) -> None:
        # The SDK takes a second to import.
        from steward.agents.models.batches import Batches

        batches = Batches(self._settings, self._environ, self._ledger)
        wanted, self._wanted = self._wanted, {}
        if not wanted.keys() & self._awaited.keys():
            try:
                batch = batches.submit(wanted.values())
            except OverCap as error:
                raise _stopped(str(error)) from None
            self._awaited |= dict.fromkeys(batch.fingerprints, batch.id)
        self._cache.await_batches(self._awaited)
        needed = sorted({self._awaited[key] for key in wanted if key in self._awaited})
        if gone := [each for each in needed if not self._collect(batches, each, pause)]:
            # The estimate left these out as paid for, so nobody has agreed to pay for them again.
            raise _stopped(
                f"the provider no longer has batch {', '.join(gone)}, so what it held has to be "
                "asked and paid for again"
            )

    def _collect(self, batches: "Batches", batch_id: str, pause: Callable[[float], None]) -> bool:
        """Wait for its replies and keep them. False if it is gone, and so no longer awaited."""
        charges = self._ledger.in_batch(batch_id)
        replies = _results(batches, batch_id, pause) if charges else None
        self._awaited = {key: its for key, its in self._awaited.items() if its != batch_id}
        if replies is None:
            # What it really cost can no longer be known, so it stays counted at its worst.
            self._ledger.settle_all({charge.ticket: charge.cost for charge in charges})
            self._cache.forget_batch(batch_id)
        else:
            self._keep(replies)
        return replies is not None


def _results(
    batches: "Batches", batch_id: str, pause: Callable[[float], None]
) -> dict[str, Reply] | None:
    """None if the provider has no such batch. Any other failure to read it may pass."""
    from steward.agents.models.batches import BatchGone

    seconds = _FIRST_PAUSE
    try:
        while (replies := batches.poll(batch_id)) is None:
            pause(seconds)
            seconds = min(2 * seconds, _LONGEST_PAUSE)
    except BatchGone:
        return None
    return replies


def _stopped(why: str) -> InputError:
    return InputError(
        f"The run stopped: {why.rstrip('.')}. Every reply so far is kept: the same command goes "
        "on from here."
    )
