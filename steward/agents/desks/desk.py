"""What a desk is, and what it concludes about one symbol."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from steward.agents.desks.settings import DeskSettings
from steward.agents.inputs import DeskInputs
from steward.agents.role import Role
from steward.agents.roles.panel_trader import Contradiction
from steward.agents.roles.quartet import Thesis
from steward.agents.runner import AgentRunner
from steward.agents.votes import Agreement, Vote, signal_of, signals, spread
from steward.core.intents import Target
from steward.journal.records import MARKET, Opinion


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
class ScoreRange:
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
class Remarks:
    """Something said after the analysts, verbatim."""

    speaker: str
    text: str


@dataclass(frozen=True, slots=True)
class DeskVerdict:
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
    dialogue: tuple[Remarks, ...] = ()
    cases: dict[str, Thesis] = field(default_factory=dict)


def verdict_in_book(
    symbol: str,
    votes: Sequence[Vote],
    agreement: Agreement,
    targets: Sequence[Target] | None,
    summary: str,
) -> DeskVerdict:
    """One symbol's part of a decision about the whole book. `targets` is None after a failure."""
    target = next((each for each in targets or () if each.symbol == symbol), None)
    if target is None:
        verdict = Conclusion.FAILED if targets is None else Conclusion.HOLD
        return DeskVerdict(symbol, tuple(votes), agreement, verdict, summary)
    return DeskVerdict(
        symbol,
        tuple(votes),
        agreement,
        Conclusion.BUY if target.weight else Conclusion.SELL,
        target.thesis,
        target.confidence,
        target.weight,
        target.invalidation,
    )


@dataclass(frozen=True, slots=True)
class Desk:
    name: str
    roles: tuple[Role[Any, Any], ...]
    propose: Callable[[DeskInputs, AgentRunner, DeskSettings], list[Target] | None]
    """The morning's targets, most wanted first. None where the deciding role failed."""
    examine: Callable[[DeskInputs, AgentRunner, DeskSettings, str], DeskVerdict]
    """Its conclusion about one symbol of the shortlist."""
    calls: Callable[[DeskSettings, int], dict[str, int]]
    """The most questions that a morning puts to each role, given the number of holdings."""
    analysts: tuple[str, ...]
    """The roles whose opinions are its signals."""
    scale: ScoreRange = ScoreRange(-1, 1)
    reads_earnings: bool = True
    """Whether the earnings analyst's notes on filings bear on its decision."""
    reads_excerpts: bool = False
    """Whether its roles are shown passages of each company's latest filing."""

    def signals(self, opinions: Iterable[tuple[str, Opinion]]) -> dict[str, dict[str, float]]:
        """Each analyst's signal by symbol, from one morning's (role, opinion) pairs.

        The disagreement about a symbol is `votes.spread` of its signals.
        """
        found: dict[str, dict[str, float]] = defaultdict(dict)
        for role, opinion in opinions:
            if role in self.analysts:
                found[opinion.symbol][role] = signal_of(opinion)
        market = found.pop(MARKET, {})
        return {symbol: own | market for symbol, own in found.items()}
