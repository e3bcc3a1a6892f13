"""Sends requests within a budget of dollars, of time and of calls at once."""

import math
import threading
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Protocol

from steward.agents.models.endpoint import Endpoint
from steward.agents.models.pricing import cost_of, worst_cost
from steward.agents.models.reply import Reply
from steward.agents.models.request import Request
from steward.agents.models.settings import ModelSettings, Provider
from steward.agents.models.wire import with_retries
from steward.deadline import Deadline
from steward.errors import InputError


class OverCap(InputError):
    """The call might take the day's spending past its cap."""


class Budget(Protocol):
    """One caller never uses it from two threads at once."""

    def reserve(self, request: Request, worst: Decimal) -> int:
        """Count the call at its worst and return a ticket for it, or raise OverCap."""
        ...

    def settle(self, ticket: int, cost: Decimal) -> None: ...


class Caller:
    """Safe to share between threads. `seconds` runs from now and covers all its calls."""

    def __init__(
        self,
        settings: ModelSettings,
        environ: Mapping[str, str],
        budget: Budget,
        seconds: float = math.inf,
    ) -> None:
        self._settings, self._environ, self._budget = settings, environ, budget
        self._deadline = Deadline(seconds)
        self._turn = threading.Condition()
        self._in_flight = 0

    def send(self, request: Request) -> Reply:
        """A failure is a reply with an `error`."""
        try:
            endpoint = Endpoint.of(self._settings, self._environ)
            worst = worst_cost(request, self._settings)
            send = _transport(endpoint.provider)
            ticket = self._admit(request, worst)
        except (InputError, TimeoutError) as error:
            return Reply(error=str(error), sent=False)
        try:
            deadline = Deadline(min(self._settings.call_seconds, self._deadline.remaining))
            reply = with_retries(lambda: send(request, endpoint, deadline), endpoint, deadline)
            with self._turn:
                if not reply.unmetered:
                    self._budget.settle(ticket, cost_of(request, reply, self._settings))
            return reply
        finally:
            with self._turn:
                self._in_flight -= 1
                self._turn.notify_all()

    def _admit(self, request: Request, worst: Decimal) -> int:
        with self._turn:
            while self._deadline.remaining:
                if self._in_flight < self._settings.concurrency:
                    try:
                        ticket = self._budget.reserve(request, worst)
                    except OverCap:
                        # Calls in flight count at their worst, so their end usually makes room.
                        if not self._in_flight:
                            raise
                    else:
                        self._in_flight += 1
                        return ticket
                self._turn.wait(self._deadline.poll_seconds)
        raise TimeoutError("the step's time ran out before this call")


def _transport(provider: Provider) -> Callable[[Request, Endpoint, Deadline], Reply]:
    """Each SDK takes over a second to import, which only its own users should pay."""
    if provider is Provider.ANTHROPIC:
        from steward.agents.models import anthropic_api

        return anthropic_api.send
    from steward.agents.models import openai_api

    return openai_api.send
