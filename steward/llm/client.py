"""`ModelClient`, through which every call to a language model goes."""

import math
import threading
from collections.abc import Callable, Mapping
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

from steward.deadline import Deadline
from steward.errors import InputError
from steward.llm.batches import BatchLost, BatchQueue
from steward.llm.budget import Budget, Ledger, OverCap
from steward.llm.cache import ReplyCache
from steward.llm.endpoint import Endpoint, custom_address
from steward.llm.ledgers import research_budget
from steward.llm.prices import cost_of, worst_cost
from steward.llm.providers import Provider
from steward.llm.request import SCHEMA_FAILED, Reply, Request
from steward.llm.settings import ModelSettings
from steward.llm.transport import fail_if_truncated, with_retries
from steward.market.clock import WallClock

_MOST_ERRORS_IN_A_ROW = 5
_QUEUED = Reply(error="its reply is to come in a batch", sent=False, queued=True)


class ModelClient:
    """Sends requests within a budget, `settings.concurrency` at once. Threads may share it.

    - `seconds` is the deadline for all its calls, counted from now.
    - With a `cache`, no request is paid for twice.
    - With `batches`, which need that cache, a reply may be `queued`: see `collect_batches`.
    - With `fail_fast`, what is no fault of the model raises InputError: a cap, a missing key, the
      deadline, or five errors in a row. Otherwise every failure is a reply with an `error`.
    """

    def __init__(
        self,
        settings: ModelSettings,
        environ: Mapping[str, str],
        budget: Budget[Ledger],
        *,
        seconds: float = math.inf,
        cache: ReplyCache | None = None,
        batches: BatchQueue | None = None,
        fail_fast: bool = False,
    ) -> None:
        self._settings, self._environ, self._budget = settings, environ, budget
        self._deadline, self._fail_fast = Deadline(seconds), fail_fast
        self._cache, self._batches = cache, batches
        self._lock = threading.Condition()
        self._in_flight = self._errors_in_a_row = 0
        self._errors: dict[str, Reply] = {}
        self._discarded: dict[str, Reply] = {}
        self.fingerprints: set[str] = set()
        """Of every request that was looked up in the cache."""

    def send(self, request: Request) -> Reply:
        """The priced reply. One that the provider could not hold to its schema is asked for again.

        That happens once, and whatever the first reply said, so it is not a second decision.
        """
        if self._fail_fast and not self._deadline.remaining:
            raise InputError("Its time ran out. Every reply so far is kept.")
        request = replace(request, provider_name=request.provider_name or self._settings.provider)
        known = None
        if self._cache:
            # The address is part of the key, so that one server's replies never pass for another's.
            server = custom_address(request.provider_name, self._settings, self._environ)
            request = replace(request, server=server)
            self.fingerprints.add(key := request.fingerprint)
            known = self._errors.get(key) or self._cache.get(key)
        reply = self._priced(request, known) if known else self._fetch(request)
        if reply.stop_reason != SCHEMA_FAILED or reply.resent:
            return reply
        second = self._fetch(request, discarded=reply)
        return second if second.sent or second.queued else reply

    def queued(self) -> list[Request]:
        """The requests that wait for `collect_batches`."""
        return list(self._batches.queued.values()) if self._batches else []

    def unpaid(self) -> list[Request]:
        """Those of them that were not submitted by an earlier run."""
        return self._batches.unpaid() if self._batches else []

    def collect_batches(self, pause: Callable[[float], None]) -> None:
        """Submits what is queued, waits, and caches the replies for the next `send` to find."""
        try:
            for replies in self._batches.collect(pause) if self._batches else ():
                for key in replies.keys() & self._discarded.keys():
                    replies[key] = replies[key].after(self._discarded.pop(key))
                self._record(replies)
        except (OverCap, BatchLost) as error:
            raise _stopped(str(error)) from None

    def _fetch(self, request: Request, discarded: Reply | None = None) -> Reply:
        """Queues the request for a batch, or sends it now."""
        if self._batches and self._batches.offer(request):
            if discarded:
                self._discarded[request.fingerprint] = discarded
            return _QUEUED
        reply = self._call(request)
        if reply.sent:
            reply = reply.after(discarded) if discarded else reply
            self._record({request.fingerprint: reply})
        elif self._fail_fast:
            raise _stopped(reply.error)
        return reply

    def _priced(self, request: Request, reply: Reply) -> Reply:
        return replace(reply, cost=cost_of(request, reply, self._settings))

    def _call(self, request: Request) -> Reply:
        try:
            endpoint = Endpoint.of(request.provider_name, self._settings, self._environ)
            worst = worst_cost(request, self._settings)
            send = _transport(endpoint.provider)
            ticket = self._admit(request, worst)
        except (InputError, TimeoutError) as error:
            return Reply(error=str(error), sent=False)
        try:
            # Cut short by the deadline, a call would count as a failure of the model.
            left = math.inf if self._fail_fast else self._deadline.remaining
            deadline = Deadline(min(self._settings.call_seconds, left))
            reply = with_retries(lambda: send(request, endpoint, deadline), endpoint, deadline)
            reply = self._priced(request, fail_if_truncated(request, reply, endpoint))
            with self._lock:
                if not reply.unmetered:
                    self._budget.settle({ticket: cost_of(request, reply, self._settings)})
            return reply
        finally:
            with self._lock:
                self._in_flight -= 1
                self._lock.notify_all()

    def _admit(self, request: Request, worst: Decimal) -> int:
        """Waits for a free slot and for room in the budget, and gives the call's ticket."""
        with self._lock:
            while self._deadline.remaining:
                if self._in_flight < self._settings.concurrency:
                    try:
                        [ticket] = self._budget.reserve([(request, worst)])
                    except OverCap:
                        # Calls in flight count at their worst, so their end usually makes room.
                        if not self._in_flight:
                            raise
                    else:
                        self._in_flight += 1
                        return ticket
                self._lock.wait(self._deadline.poll_seconds)
        raise TimeoutError("the step's time ran out before this call")

    def _record(self, replies: Mapping[str, Reply]) -> None:
        """Caches replies. Errors are held in memory only, so that the next run tries again."""
        if self._cache:
            self._cache.keep(replies)
        errors = {key: reply for key, reply in replies.items() if reply.error}
        with self._lock:
            self._errors |= errors
            all_failed = len(errors) == len(replies)
            self._errors_in_a_row = self._errors_in_a_row + len(errors) if all_failed else 0
            if self._fail_fast and errors and self._errors_in_a_row >= _MOST_ERRORS_IN_A_ROW:
                raise _stopped(f"call after call failed: {next(iter(errors.values())).error}")


def resumable_client(
    settings: ModelSettings,
    environ: Mapping[str, str],
    home: Path,
    purpose: str,
    *,
    max_cost: Decimal | None = None,
    batch: bool = False,
    seconds: float = math.inf,
) -> ModelClient:
    """A client on the research budget that fails fast. A new run resumes from its cache."""
    # The dollars are real under a simulated clock too, so the cap goes by the real day.
    budget = research_budget(settings, home, WallClock(), purpose, max_cost)
    cache = ReplyCache(home / "research")
    batches = BatchQueue(settings, environ, budget, cache, takes_all=batch)
    return ModelClient(
        settings, environ, budget, seconds=seconds, cache=cache, batches=batches, fail_fast=True
    )


def _stopped(why: str) -> InputError:
    return InputError(
        f"The run stopped: {why.rstrip('.')}. Every reply so far is kept: the same command goes "
        "on from here."
    )


def _transport(provider: Provider) -> Callable[[Request, Endpoint, Deadline], Reply]:
    """The function that sends to that provider. Its SDK takes over a second to import."""
    if provider is Provider.ANTHROPIC:
        from steward.llm import anthropic_api

        return anthropic_api.send
    from steward.llm import openai_api

    return openai_api.send
