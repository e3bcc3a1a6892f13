"""Scores a replayed day: its book is followed through later bars as it would have been traded.

Trades fill at the price decided on and pay a cost. Stops stand where the day left them, and sell
at the stop, or at the open after a gap. Cash earns the recorded rate. No later decision is made.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cache

import numpy as np

from steward.core.book import Book
from steward.core.plan import Plan
from steward.journal.database import Between
from steward.journal.records import Step
from steward.journal.tables import BarsRow
from steward.market.bars import Bars, Floats
from steward.market.calendar import Calendar
from steward.replay.days import ReplayedDay
from steward.replay.experiment.metrics import (
    HORIZONS,
    MATURITY,
    NET_RETURN,
    excess_return,
    stops_after,
)
from steward.replay.recording import RecordedStep, Recording
from steward.statistics.sharpe import DAYS_A_YEAR

COST_BPS = 5.0
"""Paid on each purchase and sale, a stop's too."""
_COST = COST_BPS / 10_000


@dataclass(frozen=True, slots=True)
class _ScoredPosition:
    """One symbol, from the moment of a decision."""

    symbol: str
    day: date
    price: float | None
    benchmark_price: float | None
    morning: bool
    stop: float | None
    """From the next session on."""
    stop_today: float | None
    """One that stood before the decision, so the day's low cannot have reached it earlier."""
    new_stop_counts_today: bool = False


def stop_fill(bars: Bars, stop: float | None, stop_today: float | None) -> tuple[int, float] | None:
    """The row and the price at which a stop sells. The first bar is the day of the decision."""
    if stop_today and bars.low[0] <= stop_today:
        return 0, stop_today
    if stop and len(reached := np.flatnonzero(bars.low[1:] <= stop)):
        row = int(reached[0]) + 1
        return row, min(stop, float(bars.open[row]))
    return None


class BookScorer:
    """Scores days of one recording, from `first` to `last`."""

    def __init__(self, recording: Recording, first: date, last: date) -> None:
        self._returns = recording.returns(first, last + MATURITY)
        rows = recording.journal.rows(BarsRow, day=Between(first, last + MATURITY))
        self._cash_rates = {row.day: row.cash_rate for row in rows if row.cash_rate is not None}
        # The arms hold much the same, so most holdings are followed once.
        self._follow = cache(self._followed)
        self._sessions = cache(_sessions)

    def has_cash_rate(self) -> bool:
        return bool(self._cash_rates)

    def outcomes(self, day: ReplayedDay) -> dict[str, float | None]:
        """Every outcome, as a fraction of equity. None until its last session is recorded."""
        decided = [(step.recorded, step.decision) for step in day.steps.values() if step.decision]
        if not decided:
            return {}
        sessions = self._sessions(decided[0][0].settings.market.exchange, day.day)
        interest = self._cash_growth(sessions)[list(HORIZONS)]
        # Rows: the return over the benchmark's, and over cash's. A column for each horizon.
        total = np.zeros((2, len(HORIZONS)))
        for at, (step, decision) in enumerate(decided):
            if step.risk_inputs is None:
                continue
            book, plan = step.risk_inputs.book, decision.plan
            # A later step starts from the recorded book, so only what it changes counts.
            changed = {each.symbol for each in plan.trades} | {each.symbol for each in plan.stops}
            symbols = sorted(changed if at else changed | book.shares.keys())
            for weight, holding in _holdings(step, book, plan, symbols):
                total += weight * self._follow(holding, sessions)
            for weight, holding in _holdings(step, book, Plan(), symbols if at else ()):
                total -= weight * self._follow(holding, sessions)
            total -= _COST * sum(book.weight(t.symbol, abs(t.shares - t.held)) for t in plan.trades)
        ends = [self._returns.benchmark_from_price(day.day, None, sessions[h]) for h in HORIZONS]
        total[:, [end is None for end in ends]] = np.nan
        figures = dict(zip(map(excess_return, HORIZONS), total[0], strict=True))
        figures[NET_RETURN] = total[1, 0] + interest[0] - 1
        return {name: None if np.isnan(value) else float(value) for name, value in figures.items()}

    def _followed(self, holding: _ScoredPosition, sessions: tuple[date, ...]) -> Floats:
        """What one unit of money in the holding gains over the benchmark, and over cash.

        Once a stop has sold, the proceeds are cash, and the market's later moves are not its part.
        """
        gains, cash = np.full((2, len(HORIZONS)), np.nan), self._cash_growth(sessions)
        for column, horizon in enumerate(HORIZONS):
            bars = self._returns.bars_from(holding.symbol, holding.day, sessions[horizon])
            if bars is None:
                continue
            today = holding.stop_today
            # If the day opened under the new stop, its low may have come before the decision.
            if holding.new_stop_counts_today and holding.stop and bars.open[0] > holding.stop:
                today = holding.stop
            sold = stop_fill(bars, holding.stop, today)
            row, price = (sold[0], sold[1] * (1 - _COST)) if sold else (-1, bars.close[-1])
            growth, end = price / (holding.price or bars.close[0]), bars.day(row)
            if (market := self._market_return(holding, end)) is not None:
                held = cash[np.searchsorted(np.array(sessions), np.array(end))]
                gains[:, column] = growth - 1 - market, (growth / held - 1) * cash[horizon]
        return gains

    def _market_return(self, holding: _ScoredPosition, until: date) -> float | None:
        if holding.benchmark_price is None and holding.morning:
            return self._returns.benchmark_from_open(holding.day, until)
        return self._returns.benchmark_from_price(holding.day, holding.benchmark_price, until)

    def _cash_growth(self, sessions: tuple[date, ...]) -> Floats:
        """Of one unit of cash, by the close of each session. A missing rate is the last known."""
        rate, growth = self._cash_rates.get(sessions[0], 0.0), [1.0]
        for session in sessions[1:]:
            rate = self._cash_rates.get(session, rate)
            growth.append(growth[-1] * (1 + rate) ** (1 / DAYS_A_YEAR))
        return np.array(growth)


def _sessions(exchange: str, day: date) -> tuple[date, ...]:
    """The day, and the sessions up to the longest horizon."""
    calendar, sessions = Calendar(exchange), [day]
    while len(sessions) <= max(HORIZONS):
        sessions.append(calendar.session_after(sessions[-1]).day)
    return tuple(sessions)


def _holdings(
    step: RecordedStep, book: Book, plan: Plan, symbols: Sequence[str]
) -> Iterator[tuple[float, _ScoredPosition]]:
    """The weight and the stop of each of `symbols` that is held once the plan is carried out."""
    market, morning = step.settings.market, step.step is Step.MORNING
    prices = book.marks | {symbol: price.mid for symbol, price in book.prices.items()}
    weights, stops = plan.weights(book), stops_after(book, plan)
    benchmark = prices.get(market.benchmark_symbol)
    for symbol in symbols:
        if not (weight := weights.get(symbol, 0.0)):
            continue
        terms = prices.get(symbol), benchmark, morning, stops.get(symbol), book.stops.get(symbol)
        holding = _ScoredPosition(symbol, step.day, *terms, new_stop_counts_today=morning)
        bought = weight - book.weight(symbol, book.shares.get(symbol, 0))
        if market.conventions.next_day_selling and bought > 0:
            yield bought, replace(holding, stop_today=None, new_stop_counts_today=False)
            weight -= bought
        yield weight, holding
