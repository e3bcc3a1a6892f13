"""A request to a model and its raw reply. Both are plain data, which the cache stores."""

import hashlib
import json
from dataclasses import astuple, dataclass, field
from typing import Self

from steward.journal.records import ModelCall, Usage
from steward.llm.settings import Effort, Provider

FINISHED = "end_turn"


@dataclass(frozen=True, slots=True)
class Request:
    """Its fields and their order make the key of every cached reply, so they cannot change."""

    role: str
    decides: bool
    provider: Provider
    model: str
    effort: Effort | None
    max_tokens: int
    prompt: str
    message: str
    schema: str
    """The report's JSON Schema, as JSON."""
    repeat: int = 0
    """Tells apart deliberate reruns of one request. The model does not see it."""
    server: str = ""
    """Where replies are kept, the address that gives them if it is not the provider's own."""

    @property
    def fingerprint(self) -> str:
        """A key for a cache or a batch: it changes with anything that could change the reply."""
        return hashlib.sha256(json.dumps(astuple(self)).encode()).hexdigest()


@dataclass(frozen=True, slots=True)
class Reply:
    text: str = ""
    stop_reason: str = ""
    """In Anthropic's words, whoever the provider is."""
    model: str = ""
    usage: Usage = field(default_factory=Usage)
    error: str = ""
    """Why no reply came. One with an error is not worth caching."""
    sent: bool = True
    unmetered: bool = False
    """The provider may have billed it without saying how much."""
    batched: bool = False
    latency_ms: int = 0
    retries: int = 0
    queued: bool = False
    """The request is left to a batch. Send it again once that has been collected."""

    @classmethod
    def recorded(cls, exchange: ModelCall) -> Self:
        """The reply of a journaled call, to be read again."""
        answered = exchange.stop_reason or exchange.reply
        return cls(
            exchange.reply,
            exchange.stop_reason,
            exchange.model,
            exchange.usage,
            error="" if answered else "the recorded call had no reply",
            unmetered=exchange.cost > 0 and exchange.usage == Usage(),
            latency_ms=exchange.latency_ms,
            retries=exchange.retries,
        )
