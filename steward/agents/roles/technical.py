"""The technical analyst."""

from collections import Counter
from dataclasses import dataclass
from datetime import date
from enum import StrEnum
from functools import lru_cache

from pydantic import Field

from steward.agents.brief_text import optional
from steward.agents.inputs import DeskInputs
from steward.agents.role import Item, Report, Role, Tier, unrequested
from steward.agents.today import SymbolToday, symbol_today
from steward.journal.records import Opinion
from steward.market.indicators import Indicators

PLAIN = 0.75
"""What a plain rating counts for, beside a strong one."""
_OVERBOUGHT_RSI = 70


@dataclass(frozen=True, slots=True)
class TechnicalInputs:
    name: str
    chart: Indicators
    earlier_ratings: tuple[str, ...] = ()
    today: SymbolToday | None = optional()
    leverage: float | None = optional("given for a leveraged fund, and negative if inverse.")


@dataclass(frozen=True, slots=True)
class TechnicalBrief:
    day: date
    benchmark: Indicators | None
    subjects: tuple[TechnicalInputs, ...]


class Rating(StrEnum):
    STRONG_SELL = "strong_sell"
    SELL = "sell"
    HOLD = "hold"
    BUY = "buy"
    STRONG_BUY = "strong_buy"

    @property
    def direction(self) -> int:
        """From -2 to 2."""
        return _RATINGS.index(self) - 2


_RATINGS = tuple(Rating)


class Assessment(Item):
    symbol: str
    rating: Rating
    conviction: float = Field(ge=0, le=1)
    stop: float | None = Field(gt=0)
    price_target: float | None = Field(gt=0)
    reason: str
    invalidation: str

    @property
    def score(self) -> float:
        """From -1 to 1."""
        strength = (-1, -PLAIN, 0, PLAIN, 1)[self.rating.direction + 2]
        return round(strength * self.conviction, 4)


class TechnicalReport(Report):
    assessments: list[Assessment]

    def summarize(self) -> str:
        counts = Counter(assessment.rating for assessment in self.assessments)
        parts = (f"{counts[r]} {r.replace('_', ' ')}" for r in reversed(Rating) if counts[r])
        return ", ".join(parts) or "Rated nothing."

    def opinions(self) -> list[Opinion]:
        return [
            Opinion(a.symbol, a.score, str(a.rating), a.reason, a.price_target)
            for a in self.assessments
        ]


def technical_brief(inputs: DeskInputs, symbol: str | None = None) -> TechnicalBrief:
    """Of the whole shortlist, or of one symbol for the desks that work name by name."""
    evidence = inputs.evidence
    subjects = tuple(
        TechnicalInputs(
            evidence.instruments[s].name,
            evidence.charts[s],
            inputs.ratings.get(s, ()),
            today := symbol_today(evidence, s),
            leverage if (leverage := evidence.instruments[s].leverage) != 1 and today else None,
        )
        for s in ((symbol,) if symbol else evidence.shortlist)
    )
    return TechnicalBrief(evidence.day, evidence.charts.get(evidence.benchmark), subjects)


def atr_fraction(chart: Indicators) -> float | None:
    return round(chart.atr14 / chart.close, 4) if chart.atr14 else None


@lru_cache(maxsize=256)  # Each shadow rates much the same charts.
def assess(chart: Indicators) -> Assessment:
    """Follow the trend: buy above both averages after a rising half year, sell in the mirror case.

    A rating is strong when the last month agrees and RSI is not stretched. Conviction grows with
    the half year's move. Signals that a short history lacks are left out.
    """
    signals = {
        "50-day average": chart.vs_sma50,
        "200-day average": chart.vs_sma200,
        "price six months ago": chart.return_126d,
    }
    known = {name: value for name, value in signals.items() if value is not None}
    signs = {1 if value > 0 else -1 for value in known.values()}
    trend = signs.pop() if len(signs) == 1 else 0
    stretched = abs((chart.rsi14 or 50) - 50) >= _OVERBOUGHT_RSI - 50
    strong = trend * (chart.return_21d or 0) > 0 and not stretched
    reason = ", ".join(f"{value:+.1%} against its {name}" for name, value in known.items())
    stop = target = None
    if trend > 0 and chart.atr14 and chart.close > 2 * chart.atr14:
        stop, target = (round(chart.close + n * chart.atr14, 4) for n in (-2, 4))
    return Assessment(
        symbol=chart.symbol,
        rating=_RATINGS[2 + trend * (2 if strong else 1)],
        conviction=round(min(1.0, 0.5 + abs(chart.return_126d or 0)), 2) if trend else 0.5,
        stop=stop,
        price_target=target,
        reason=reason or "Too little history for a trend.",
        invalidation="A close on the other side of the 50-day average." if trend else "",
    )


TECHNICAL = Role(
    "technical",
    TechnicalBrief,
    TechnicalReport,
    rule=lambda brief: TechnicalReport(assessments=[assess(s.chart) for s in brief.subjects]),
    tier=Tier.MIDDLE,
    skip_reason=lambda brief: None if brief.subjects else "no price history",
    validate=lambda brief, item: unrequested(item, [s.chart.symbol for s in brief.subjects]),
    asked_about=lambda brief: [s.chart.symbol for s in brief.subjects],
)
