"""Anthropic's Message Batches: half the price, for research that can wait up to a day."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from decimal import Decimal
from http import HTTPStatus
from itertools import chain
from typing import Any

import httpx2
from pydantic import BaseModel, Field, ValidationError

from steward.deadline import Deadline
from steward.errors import InputError
from steward.llm import anthropic_api
from steward.llm.batches import batch_provider
from steward.llm.budget import Budget
from steward.llm.endpoint import Endpoint
from steward.llm.ledgers import ResearchLedger
from steward.llm.prices import metered_cost, worst_cost
from steward.llm.request import Reply, Request
from steward.llm.settings import ModelSettings
from steward.llm.transport import REPLY_BYTES, CallFailed, attempt, quoted, scrubbed, timeout

# At up to 100 kB each, this many stay under the API's 256 MB.
_MOST_REQUESTS = 2_000
_FIRST_PAUSE, _LONGEST_PAUSE = 2.0, 60.0


class BatchUnavailable(InputError):
    """The provider did not take or return a batch. Trying again later loses nothing."""


class BatchGone(BatchUnavailable):
    """The provider has no such batch any more, and never will."""


@dataclass(frozen=True, slots=True)
class SubmittedBatch:
    id: str
    fingerprints: tuple[str, ...]


class _BatchState(BaseModel):
    id: str = Field(pattern=r"^[\w-]{1,100}$")
    processing_status: str


class _BatchLine(BaseModel):
    custom_id: str
    result: Any = None


class _BatchResult(BaseModel):
    type: str
    message: anthropic_api.AnthropicMessage | None = None
    error: dict[str, Any] = Field(default_factory=dict)


class AnthropicBatches:
    """Submits and collects batches. A request's fingerprint is its `custom_id`."""

    def __init__(
        self, settings: ModelSettings, environ: Mapping[str, str], budget: Budget[ResearchLedger]
    ) -> None:
        self._settings, self._budget = settings, budget
        self._provider = batch_provider(settings)
        self._endpoint = Endpoint.of(self._provider, settings, environ)
        self._sdk = anthropic_api.client(self._endpoint)
        self._api = self._sdk.messages.batches

    def submit(self, requests: Iterable[Request]) -> SubmittedBatch:
        """Send as many of the first requests as the cap allows at their worst cost.

        Collecting them usually makes room for more. Raises OverCap if not even one fits.
        """
        unique = list({request.fingerprint: request for request in requests}.values())
        if not unique:
            raise ValueError("A batch needs a request.")
        calls = [(r, worst_cost(r, self._settings, batched=True)) for r in unique[:_MOST_REQUESTS]]
        tickets = self._budget.reserve(calls)
        taken = unique[: len(tickets)]
        body: Any = [
            {"custom_id": r.fingerprint, "params": anthropic_api.parameters(r)} for r in taken
        ]
        deadline = Deadline(self._settings.call_seconds)

        def create() -> _BatchState:
            batch = self._api.create(requests=body, timeout=timeout(deadline))
            return _BatchState.model_validate(batch, from_attributes=True)

        try:
            # Never retried: a second batch would be a second bill.
            state = attempt(create, self._endpoint, deadline)
        except CallFailed as failure:
            if not failure.billable:
                self._budget.settle(dict.fromkeys(tickets, Decimal(0)))
            raise BatchUnavailable(f"The batch was not accepted: {failure}. Try again.") from None
        self._budget.ledger.assign(tickets, state.id)
        return SubmittedBatch(state.id, tuple(request.fingerprint for request in taken))

    def wait(self, batch_id: str, pause: Callable[[float], None]) -> dict[str, Reply] | None:
        """Polls until the batch ends. None if the provider or the ledger no longer has it."""
        charges, seconds = self._budget.ledger.in_batch(batch_id), _FIRST_PAUSE
        if not charges:
            return None
        try:
            while (replies := self.poll(batch_id)) is None:
                pause(seconds)
                seconds = min(2 * seconds, _LONGEST_PAUSE)
        except BatchGone:
            # What it really cost can no longer be known, so it stays counted at its worst.
            self._budget.settle({charge.ticket: charge.cost for charge in charges})
            return None
        return replies

    def poll(self, batch_id: str) -> dict[str, Reply] | None:
        """A reply for every fingerprint, or None while the batch runs. Any process may ask."""
        if not (charges := self._budget.ledger.in_batch(batch_id)):
            raise InputError(f"This home submitted no batch {batch_id!r}. Check the id and --home.")
        deadline = Deadline(self._settings.call_seconds)
        try:
            found = attempt(lambda: self._download(batch_id, deadline), self._endpoint, deadline)
        except CallFailed as failure:
            kind = BatchGone if failure.status == HTTPStatus.NOT_FOUND else BatchUnavailable
            raise kind(f"Batch {batch_id} was not read: {failure}. Try again.") from None
        if found is None:
            return None
        missing = Reply(error="the batch holds no result for it", unmetered=True)
        replies, costs = {}, {}
        for charge in charges:
            reply = replace(found.get(charge.fingerprint, missing), batched=True)
            metered = metered_cost(charge.model, self._provider, reply, self._settings)
            costs[charge.ticket] = charge.cost if reply.unmetered else metered
            replies[charge.fingerprint] = replace(reply, cost=costs[charge.ticket])
        self._budget.settle(costs)
        return replies

    def _download(self, batch_id: str, deadline: Deadline) -> dict[str, Reply] | None:
        state = self._api.retrieve(batch_id, timeout=timeout(deadline))
        if _BatchState.model_validate(state, from_attributes=True).processing_status != "ended":
            return None
        replies: dict[str, Reply] = {}
        # Not `results`, which takes the key to whichever address the server's reply names.
        response: Any = self._sdk.get(
            f"/v1/messages/batches/{batch_id}/results",
            cast_to=httpx2.Response,
            options={"headers": {"Accept": "application/binary"}, "timeout": timeout(deadline)},
            stream=True,
        )
        with closing(response):
            for count, text in enumerate(_lines(response.iter_bytes())):
                if count >= _MOST_REQUESTS or not deadline.remaining:
                    raise CallFailed("its results do not end")
                line = _BatchLine.model_validate_json(text)
                replies[line.custom_id] = self._reply(line.result)
        return replies

    def _reply(self, sent: object) -> Reply:
        try:
            result = _BatchResult.model_validate(sent)
        except ValidationError:
            return Reply(error="its result in the batch is unreadable", unmetered=True)
        if result.message:
            return scrubbed(result.message.as_reply(), self._endpoint)
        inner = result.error.get("error")
        detail = f": {inner.get('message')}" if isinstance(inner, dict) else ""
        return Reply(error=quoted(f"{result.type} in the batch{detail}", self._endpoint))


def _lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Splits at newline bytes. The HTTP library would also split at U+2028 inside a reply."""
    rest = b""
    for chunk in chain(chunks, [b"\n"]):
        *whole, rest = (rest + chunk).split(b"\n")
        if len(rest) > REPLY_BYTES:
            raise CallFailed(f"a result is over {REPLY_BYTES / 1e6:g} MB")
        yield from filter(bytes.strip, whole)
