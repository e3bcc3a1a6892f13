"""Grades trades and scores opinions by later returns, on the day that each horizon ends."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from statistics import fmean

from steward.core.grades import HEADLINE_HORIZON, HORIZONS, grade
from steward.core.orders import Cause, Side
from steward.journal.database import Journal
from steward.journal.records import MARKET, Stance, Step
from steward.journal.tables import FillRow, GradeRow, OpinionRow, ScoreRow
from steward.journal.trading_queries import opinions_before_evening
from steward.market.returns import Returns


@dataclass(frozen=True)
class TradeOutcome:
    """One day's purchases or sales of a symbol for one cause, followed to a later close.

    Its fields are columns of a `GradeRow`.
    """

    traded_on: date
    symbol: str
    side: Side
    cause: Cause
    notional: float
    symbol_return: float
    benchmark_return: float

    @property
    def excess_return(self) -> float:
        return self.symbol_return - self.benchmark_return


def trade_outcomes(
    journal: Journal, returns: Returns, days: list[date], until: date
) -> list[TradeOutcome]:
    """A fill at an estimated price, or one that nobody decided, has no result."""
    groups: dict[tuple[date, str, Side, Cause], list[FillRow]] = defaultdict(list)
    for row in journal.rows(FillRow, day=days):
        if not (fill := row.fill).estimated and fill.cause is not Cause.CORPORATE_ACTION:
            groups[row.day, row.symbol, fill.side, fill.cause].append(row)
    found = []
    for (day, symbol, side, cause), rows in groups.items():
        fills = [row.fill for row in rows]
        notional = float(sum(fill.shares * fill.price for fill in fills))
        price = notional / sum(fill.shares for fill in fills)
        own = returns.from_price(symbol, day, price, until)
        then = next((row.benchmark_price for row in rows if row.benchmark_price), None)
        market = returns.benchmark_from_price(day, then, until)
        if own is not None and market is not None:
            found.append(TradeOutcome(day, symbol, side, cause, notional, own, market))
    return found


def grade_trades(
    journal: Journal, returns: Returns, days_back: Sequence[date], now: datetime
) -> list[GradeRow]:
    """`days_back[n]` is the session n before the one being graded, which is `days_back[0]`."""
    horizons, day = {days_back[horizon]: horizon for horizon in HORIZONS}, days_back[0]
    return [
        GradeRow(
            day=day,
            at=now,
            **vars(r),
            horizon=horizons[r.traded_on],
            grade=grade(r.side, r.excess_return, horizons[r.traded_on]),
        )
        for r in trade_outcomes(journal, returns, list(horizons), day)
    ]


def score_opinions(
    journal: Journal, returns: Returns, days_back: Sequence[date], now: datetime
) -> list[ScoreRow]:
    """A morning's opinion runs from that open for five days; an evening's outlook for one."""
    day, morning, evening = days_back[0], days_back[HEADLINE_HORIZON], days_back[1]
    outcomes: dict[tuple[date, str, Stance], list[float]] = defaultdict(list)
    market = returns.benchmark_from_open(morning, day)
    for role, opinion in opinions_before_evening(journal, morning):
        own = returns.from_open(opinion.symbol, morning, day)
        if market is not None and (own is not None or opinion.symbol == MARKET):
            outcomes[morning, role, opinion.stance].append(market if own is None else own - market)
    if (overnight := returns.benchmark_from_price(evening, None, day)) is not None:
        for row in journal.rows(OpinionRow, day=evening, step=Step.EVENING):
            outcomes[evening, row.role, row.opinion.stance].append(overnight)
    return [
        ScoreRow(
            day=day,
            at=now,
            given_on=given_on,
            role=role,
            stance=stance,
            samples=len(values),
            hits=sum((value > 0) == (stance is Stance.BULLISH) for value in values),
            excess_return=fmean(sorted(values)),
        )
        for (given_on, role, stance), values in sorted(outcomes.items())
        if stance is not Stance.NEUTRAL
    ]
