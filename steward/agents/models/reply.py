"""What came of sending a request, before anyone has judged it. Plain data, fit for a cache."""

from dataclasses import dataclass, field
from typing import Self

from steward.memory.records import Exchange, Usage

FINISHED = "end_turn"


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

    @classmethod
    def recorded(cls, exchange: Exchange) -> Self:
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
