"""The Evening Analyst. Its grades are kept beside code's, and feed nothing."""

from dataclasses import dataclass
from datetime import date
from typing import ClassVar

from steward.agents.brief_text import optional
from steward.agents.role import Item, Report, Role, Tier
from steward.core.grades import Grade, grade
from steward.core.orders import Cause, Side
from steward.journal.records import MARKET, Opinion, Stance, stance_of
from steward.memory.layers import Calibration


@dataclass(frozen=True, slots=True)
class TradeResult:
    symbol: str
    side: Side
    cause: Cause
    traded_on: date
    days_since: int
    symbol_return: float
    excess_return: float


@dataclass(frozen=True, slots=True)
class Mover:
    symbol: str
    return_today: float
    morning_rating: str


@dataclass(frozen=True, slots=True)
class HoldingReturn:
    symbol: str
    weight: float
    return_today: float | None


@dataclass(frozen=True, slots=True)
class EveningBrief:
    journal_key: ClassVar[str] = "EveningBrief"

    day: date
    portfolio_return: float | None
    invested: float | None
    benchmark_return: float | None
    benchmark_return_21d: float | None
    trades_today: tuple[TradeResult, ...]
    matured_trades: tuple[TradeResult, ...]
    missed_movers: tuple[Mover, ...]
    own_forecasts: tuple[Calibration, ...]
    holdings: tuple[HoldingReturn, ...] | None = optional(
        "those at the close, each with its return since the last close."
    )


class TradeGrade(Item):
    symbol: str
    side: Side
    grade: Grade


class EveningReport(Report):
    grades: list[TradeGrade]
    lessons: str
    outlook: Stance

    def summarize(self) -> str:
        return f"{self.lessons} Outlook for the next session: {self.outlook}."

    def opinions(self) -> list[Opinion]:
        return [Opinion(MARKET, self.outlook.sign, self.outlook.value, self.lessons)]


def _grade_by_returns(brief: EveningBrief) -> EveningReport:
    """Grade by what the day has shown so far, and expect the last month's direction to go on."""
    lessons = []
    if brief.portfolio_return is not None and brief.benchmark_return is not None:
        book, market = brief.portfolio_return, brief.benchmark_return
        lessons.append(f"The book made {book:+.2%} and the benchmark {market:+.2%}.")
    if brief.missed_movers:
        best = brief.missed_movers[0]
        lessons.append(f"The best name not held was {best.symbol}, at {best.return_today:+.1%}.")
    trades = {(trade.symbol, trade.side): trade for trade in brief.trades_today}.values()
    return EveningReport(
        grades=[
            TradeGrade(symbol=t.symbol, side=t.side, grade=grade(t.side, t.excess_return, 1))
            for t in trades
        ],
        lessons=" ".join(lessons) or "Nothing to measure.",
        outlook=stance_of(brief.benchmark_return_21d or 0),
    )


def _validate(brief: EveningBrief, item: object) -> str | None:
    made = {(trade.symbol, trade.side) for trade in brief.trades_today}
    invented = isinstance(item, TradeGrade) and (item.symbol, item.side) not in made
    return "no such trade was made today" if invented else None


EVENING = Role(
    "evening",
    EveningBrief,
    EveningReport,
    _grade_by_returns,
    Tier.MIDDLE,
    validate=_validate,
    asked_about=lambda brief: [trade.symbol for trade in brief.trades_today],
)
