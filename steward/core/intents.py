"""Everything that an agent can ask of the core. None of it is trusted."""

from dataclasses import dataclass
from enum import StrEnum


class Trigger(StrEnum):
    """A reason to sell that code can confirm in the record."""

    NONE = "none"
    BELOW_TREND = "below_trend"
    DOWNGRADE = "downgrade"
    BAD_NEWS = "bad_news"
    BAD_EARNINGS = "bad_earnings"
    TARGET_REACHED = "target_reached"
    RISK_OFF = "risk_off"


@dataclass(frozen=True, slots=True)
class Target:
    """The weight wanted in one symbol. Zero sells it; a holding with no target is left alone."""

    symbol: str
    weight: float
    stop: float | None = None
    thesis: str = ""
    invalidation: str = ""
    trigger: Trigger = Trigger.NONE
    confidence: float | None = None
    contradiction: bool = False


class Verdict(StrEnum):
    APPROVE = "approve"
    REJECT = "reject"
    AMEND = "amend"
    SCALE = "scale"


@dataclass(frozen=True, slots=True)
class Amendment:
    symbol: str
    weight: float | None = None
    stop: float | None = None


@dataclass(frozen=True, slots=True)
class RiskReview:
    """The Risk Manager's answer to a plan."""

    verdict: Verdict
    scale: float = 1.0
    amendments: tuple[Amendment, ...] = ()


class ReviewAction(StrEnum):
    """There is no way to buy in a review."""

    HOLD = "HOLD"
    REDUCE = "REDUCE"
    SELL = "SELL"
    TRAIL_STOP = "TRAIL_STOP"


@dataclass(frozen=True, slots=True)
class PositionReview:
    symbol: str
    action: ReviewAction
    fraction: float | None = None
    """For REDUCE, the part of the holding to sell. Half when not given."""
    stop: float | None = None
    """For TRAIL_STOP. The default distance under the price when not given."""
    trigger: Trigger = Trigger.NONE
