"""A request to a model and its raw reply. Both are plain data, which the cache stores."""

import hashlib
import json
from dataclasses import astuple, dataclass, field, replace
from decimal import Decimal
from typing import Self

from steward.journal.records import ModelCall, Usage
from steward.llm.providers import Provider
from steward.llm.settings import Effort, ModelSettings, RoleModel

FINISHED = "end_turn"
SCHEMA_FAILED = "schema_enforcement_failed"
PROMPT_TRUNCATED = "prompt_truncated"


@dataclass(frozen=True, slots=True)
class Request:
    """One request to a model. Its fields, in this order, make the key of a cached reply."""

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
    """The provider's address if it is not the usual one. A client with a cache fills it in."""
    temperature: float | None = None
    seed: int | None = None
    provider_name: str = ""
    """Selects the address and the key; empty for the default provider. Not part of the key."""

    @classmethod
    def of(
        cls,
        role: str,
        config: RoleModel,
        settings: ModelSettings,
        *,
        prompt: str,
        message: str,
        schema: str,
        decides: bool = False,
        repeat: int = 0,
    ) -> Self:
        return cls(
            role,
            decides,
            settings.kind_of(config.provider),
            config.model,
            config.effort,
            config.max_tokens,
            prompt,
            message,
            schema,
            repeat,
            temperature=config.temperature,
            seed=config.seed,
            provider_name=config.provider,
        )

    @property
    def fingerprint(self) -> str:
        """A key for a cache or a batch: it changes with anything that could change the reply."""
        *key, temperature, seed, _ = astuple(self)
        # Left out where unset, so that the replies that 1.0.0 cached are still found.
        if (temperature, seed) != (None, None):
            key += [temperature, seed]
        return hashlib.sha256(json.dumps(key).encode()).hexdigest()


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
    cost: Decimal | None = None
    """In dollars, once the client has priced it."""
    resent: bool = False
    """It follows a reply that broke its schema, and its usage and cost include that one's."""

    def after(self, first: "Reply") -> Self:
        """This reply, with the bill and the time of the discarded `first` added to its own."""
        return replace(
            self,
            usage=first.usage + self.usage,
            cost=(first.cost or Decimal(0)) + (self.cost or Decimal(0)),
            latency_ms=first.latency_ms + self.latency_ms,
            retries=first.retries + self.retries + 1,
            resent=True,
        )

    @classmethod
    def recorded(cls, call: ModelCall) -> Self:
        """The reply of a journaled call, to be parsed again."""
        answered = call.stop_reason or call.reply
        return cls(
            call.reply,
            call.stop_reason,
            call.model,
            call.usage,
            error="" if answered else "the recorded call had no reply",
            unmetered=call.cost > 0 and call.usage == Usage(),
            latency_ms=call.latency_ms,
            retries=call.retries,
            cost=call.cost,
        )
