"""What a desk concludes about one symbol."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from steward.agents.roles.panel_trader import Contradiction
from steward.agents.roles.quartet import Thesis
from steward.agents.votes import Agreement, Vote, signals, spread
from steward.core.intents import Target


class Conclusion(StrEnum):
    BUY = "buy"
    SELL = "sell"
    HOLD = "hold"
    NO_TRADE = "no_trade"
    """The debate was too contested."""
    NO_PICK = "no_pick"
    """The quartet split, and code does not choose for it."""
    FAILED = "failed"


@dataclass(frozen=True, slots=True)
class Scale:
    """The range in which a desk states its scores."""

    low: float
    high: float

    def score(self, signal: float) -> float:
        return round(self.low + (signal + 1) / 2 * (self.high - self.low), 4)

    def disagreement(self, votes: Sequence[Vote]) -> float | None:
        """The standard deviation of the scores. None with fewer than two."""
        scores = [self.score(signal) for signal in signals(votes).values()]
        return round(spread(scores), 2) if len(scores) > 1 else None


@dataclass(frozen=True, slots=True)
class Turn:
    """Something said after the analysts, verbatim."""

    speaker: str
    text: str


@dataclass(frozen=True, slots=True)
class Finding:
    symbol: str
    votes: tuple[Vote, ...]
    agreement: Agreement
    verdict: Conclusion
    reason: str
    confidence: float | None = None
    weight: float = 0.0
    """Wanted in the symbol, if the verdict is to buy."""
    invalidation: str = ""
    unresolved: bool = False
    """A major contradiction stands."""
    contradictions: tuple[Contradiction, ...] = ()
    figures: dict[str, float] = field(default_factory=dict)
    """The desk's own arithmetic."""
    dialogue: tuple[Turn, ...] = ()
    cases: dict[str, Thesis] = field(default_factory=dict)


def finding_in_book(
    symbol: str,
    votes: Sequence[Vote],
    agreement: Agreement,
    targets: Sequence[Target] | None,
    summary: str,
) -> Finding:
    """One symbol's part of a decision about the whole book. `targets` is None after a failure."""
    target = next((each for each in targets or () if each.symbol == symbol), None)
    if target is None:
        verdict = Conclusion.FAILED if targets is None else Conclusion.HOLD
        return Finding(symbol, tuple(votes), agreement, verdict, summary)
    return Finding(
        symbol,
        tuple(votes),
        agreement,
        Conclusion.BUY if target.weight else Conclusion.SELL,
        target.thesis,
        target.confidence,
        target.weight,
        target.invalidation,
    )
