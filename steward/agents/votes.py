"""Analysts' opinions of one symbol on one scale, and how far they agree."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum

from steward.journal.records import MARKET, Opinion, Stance, stance_of

SIDE = 0.2
"""A weaker signal takes no side. On a scale of ten, neutral lies between 4 and 6."""


class NoVote(StrEnum):
    ABSTAIN = "abstain"
    FAILED = "failed"


class Action(StrEnum):
    BUY = "buy"
    SELL = "sell"
    HOLD = "hold"

    @property
    def sign(self) -> int:
        return (self is Action.BUY) - (self is Action.SELL)


class Agreement(StrEnum):
    CONSENSUS = "consensus"
    """Every quartet agent with data points the same way."""
    ALIGNED = "aligned"
    """At least half take one side, and nobody the other."""
    LONE_DISSENT = "lone_dissent"
    """Aligned but for the contrarian."""
    DIVERGENT = "divergent"
    SPLIT = "split"
    """The quartet's word for divergent."""
    UNDECIDED = "undecided"
    """Most take no side."""
    TOO_FEW = "too_few"
    """Fewer than two had a view."""


@dataclass(frozen=True, slots=True)
class Vote:
    role: str
    stance: Stance | NoVote
    signal: float | None = None
    """From -1 to 1. None where the role abstained or failed."""
    confidence: float | None = None
    reason: str = ""


def side_of(signal: float) -> Stance:
    return stance_of(signal if abs(round(signal, 6)) >= SIDE else 0)


def signal_of(opinion: Opinion) -> float:
    """A view of the whole market counts half for any one symbol."""
    return opinion.score / 2 if opinion.symbol == MARKET else opinion.score


def signals(votes: Iterable[Vote]) -> dict[str, float]:
    """By role, for those who had a view."""
    return {vote.role: vote.signal for vote in votes if vote.signal is not None}


def mean(values: Sequence[float]) -> float:
    return math.fsum(values) / len(values) if values else 0.0


def spread(values: Sequence[float]) -> float:
    """The population standard deviation."""
    centre = mean(values)
    return math.sqrt(mean([(value - centre) ** 2 for value in values]))


def agreement(votes: Sequence[Vote], dissenter: str = "") -> Agreement:
    """Counted by sides, because the mean of a split looks just like the mean of indifference."""
    heard = len(signals(votes))
    bulls = [vote.role for vote in votes if vote.stance is Stance.BULLISH]
    bears = [vote.role for vote in votes if vote.stance is Stance.BEARISH]
    fewer, more = sorted((bulls, bears), key=len)
    if heard < 2:
        return Agreement.TOO_FEW
    if fewer:
        alone = fewer == [dissenter] and len(more) > 1
        return Agreement.LONE_DISSENT if alone else Agreement.DIVERGENT
    return Agreement.ALIGNED if 2 * len(more) >= heard else Agreement.UNDECIDED
