"""The Position Reviewer, who can only hold, sell or tighten. Its prompt belongs to the core."""

from dataclasses import dataclass
from datetime import date
from typing import ClassVar

from pydantic import Field

from steward.agents.brief_text import optional
from steward.agents.inputs import PortfolioPosition
from steward.agents.role import Item, Report, Role, Tier, unrequested
from steward.agents.roles.news import BriefHeadline, CutHeadlines
from steward.agents.today import NEXT_REPORT
from steward.core.intents import PositionReview, ReviewAction, Trigger

_TRAIL_FROM_ATR = 3
_TRAIL_AFTER_GAIN_ATR = 1


@dataclass(frozen=True, slots=True)
class HoldingUnderReview:
    position: PortfolioPosition
    name: str
    return_today: float | None
    stop_distance_atr: float | None
    age_days: int | None
    thesis: str
    invalidation: str
    confirmed_triggers: tuple[Trigger, ...]
    trimmed_today: bool
    gain_atr: float | None = optional()
    first_stop: float | None = optional()
    next_report: str | None = optional(NEXT_REPORT)


@dataclass(frozen=True, slots=True)
class ReviewBrief:
    journal_key: ClassVar[str] = "ReviewBrief"

    day: date
    minutes_to_close: int
    exits_need_trigger: bool
    holdings: tuple[HoldingUnderReview, ...]
    headlines: tuple[BriefHeadline, ...]
    headlines_cut: tuple[CutHeadlines, ...] | None = optional()
    benchmark_return_today: float | None = optional()


class Instruction(Item):
    symbol: str
    action: ReviewAction
    fraction: float | None = Field(ge=0, le=1)
    stop: float | None = Field(gt=0)
    trigger: Trigger
    reason: str


class ReviewReport(Report):
    reviews: list[Instruction]

    def summarize(self) -> str:
        changes = [r for r in self.reviews if r.action is not ReviewAction.HOLD]
        count = len(self.reviews)
        kept = f"Left {count - len(changes)} of {count} holding{'s' * (count != 1)} unchanged."
        verbs = {ReviewAction.TRAIL_STOP: "Raise the stop of"}
        told = (
            f"{verbs.get(r.action, r.action.capitalize())} {r.symbol}: {r.reason}" for r in changes
        )
        return " ".join([kept, *told])

    def as_reviews(self) -> list[PositionReview]:
        return [
            PositionReview(r.symbol, r.action, r.fraction, r.stop, r.trigger) for r in self.reviews
        ]


def _review(holding: HoldingUnderReview) -> Instruction:
    """Sell on bad news under a broken trend; after a gain, trail a stop three ATRs behind."""
    has_gained = holding.gain_atr is None or holding.gain_atr >= _TRAIL_AFTER_GAIN_ATR
    action, trigger, reason = ReviewAction.HOLD, Trigger.NONE, "Nothing has changed."
    if {Trigger.BAD_NEWS, Trigger.BELOW_TREND} <= set(holding.confirmed_triggers):
        action, trigger = ReviewAction.SELL, Trigger.BAD_NEWS
        reason = "Bad news, and the price is under its 50-day average."
    elif has_gained and (distance := holding.stop_distance_atr or 0) >= _TRAIL_FROM_ATR:
        action, reason = ReviewAction.TRAIL_STOP, f"The stop is {distance:g} ATRs behind."
    symbol = holding.position.symbol
    return Instruction(
        symbol=symbol, action=action, fraction=None, stop=None, trigger=trigger, reason=reason
    )


POSITION_REVIEWER = Role(
    "position_reviewer",
    ReviewBrief,
    ReviewReport,
    rule=lambda brief: ReviewReport(reviews=[_review(holding) for holding in brief.holdings]),
    tier=Tier.MIDDLE,
    skip_reason=lambda brief: None if brief.holdings else "nothing is held",
    validate=lambda brief, item: unrequested(item, [h.position.symbol for h in brief.holdings]),
    decides=True,
    asked_about=lambda brief: [h.position.symbol for h in brief.holdings],
)
