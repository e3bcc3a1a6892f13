"""The Risk Manager, who approves, cuts or rejects a sized plan. Its prompt belongs to the core."""

from dataclasses import dataclass
from datetime import date

from pydantic import ValidationError, ValidatorFunctionWrapHandler, field_validator

from steward.agents.brief_text import optional
from steward.agents.inputs import Portfolio
from steward.agents.role import Item, Report, Role, Tier, unrequested
from steward.agents.today import BENCHMARK_GAP, GAP, NEXT_REPORT
from steward.core.intents import Amendment, RiskReview, Verdict
from steward.core.plan import Adjustment
from steward.market.macro_summary import MacroSummary
from steward.memory.layers import Remark


@dataclass(frozen=True, slots=True)
class PlannedTrade:
    symbol: str
    sector: str
    weight_now: float
    weight_after: float
    price: float
    stop: float | None
    equity_at_risk: float | None
    thesis: str
    gap: float | None = optional(GAP)
    atr_fraction: float | None = optional("the average daily range over the price.")
    next_report: str | None = optional(NEXT_REPORT)

    @property
    def is_purchase(self) -> bool:
        return self.weight_after > self.weight_now


@dataclass(frozen=True, slots=True)
class Cluster:
    """Names in the resulting book whose prices move together."""

    symbols: tuple[str, ...]
    weight: float


@dataclass(frozen=True, slots=True)
class RiskBrief:
    day: date
    portfolio: Portfolio
    invested_after: float
    trades: tuple[PlannedTrade, ...]
    adjustments: tuple[Adjustment, ...]
    clusters: tuple[Cluster, ...]
    macro: tuple[MacroSummary, ...]
    earlier_verdicts: tuple[Remark, ...]
    total_equity_at_risk: float | None = optional(
        "what the whole resulting book would lose from today's prices if every stop filled. "
        "A holding without a stop counts in full."
    )
    sector_weights_after: dict[str, float] | None = optional(
        "the resulting book by sector, leverage included."
    )
    benchmark_gap: float | None = optional(BENCHMARK_GAP)


class Change(Item):
    # No bounds here: a dropped amendment would be an approval. The core reads any value safely.
    symbol: str
    weight: float | None
    stop: float | None


class RiskReport(Report):
    verdict: Verdict
    scale: float
    amendments: list[Change]
    reason: str

    @field_validator("amendments", mode="wrap")
    @classmethod
    def _none_if_any_invalid(cls, value: object, validate: ValidatorFunctionWrapHandler) -> object:
        try:
            return validate(value)
        except ValidationError:
            raise ValueError(
                "one is unreadable, and dropping it would approve a purchase"
            ) from None

    def summarize(self) -> str:
        scale = f" by {self.scale:g}" if self.verdict is Verdict.SCALE else ""
        return f"{self.verdict.capitalize()}{scale}. {self.reason}"

    def as_risk_review(self) -> RiskReview:
        return RiskReview(
            self.verdict, self.scale, tuple(Amendment(**dict(a)) for a in self.amendments)
        )


def _cap_clusters(brief: RiskBrief) -> RiskReport:
    """Treat a correlated cluster like a sector, and halve purchases on a day already down 1.5%."""
    changes = []
    for cluster in brief.clusters:
        excess = cluster.weight - brief.portfolio.mandate.max_sector_weight
        for trade in reversed(brief.trades):
            if excess > 0 and trade.is_purchase and trade.symbol in cluster.symbols:
                weight = round(max(trade.weight_now, trade.weight_after - excess), 4)
                changes.append(Change(symbol=trade.symbol, weight=weight, stop=None))
                excess -= trade.weight_after - trade.weight_now
    reasons = ["A correlated cluster would pass the sector cap."] if changes else []
    verdict, scale = Verdict.AMEND if changes else Verdict.APPROVE, 1.0
    if (today := brief.portfolio.return_today or 0) <= -0.015:
        verdict, scale = Verdict.SCALE, 0.5
        reasons.append(f"The book is already at {today:.1%} today.")
    reason = " ".join(reasons) or "No cluster is crowded."
    return RiskReport(verdict=verdict, scale=scale, amendments=changes, reason=reason)


def _validate(brief: RiskBrief, item: object) -> str | None:
    """Dropping an amendment that was meant for a purchase would approve it, so the ruling fails."""
    planned = [trade.symbol for trade in brief.trades]
    if not isinstance(item, RiskReport):
        return unrequested(item, planned)
    named = [amendment.symbol for amendment in item.amendments]
    known = {*planned, *(position.symbol for position in brief.portfolio.positions)}
    unclear = [s for s in named if s not in known or (s in planned and named.count(s) > 1)]
    return f"an amendment for {unclear[0]!r} is repeated or not in the plan" if unclear else None


RISK_MANAGER = Role(
    "risk_manager",
    RiskBrief,
    RiskReport,
    rule=_cap_clusters,
    tier=Tier.LARGE,
    skip_reason=lambda brief: (
        None if any(t.is_purchase for t in brief.trades) else "no purchase to judge"
    ),
    validate=_validate,
    decides=True,
)
