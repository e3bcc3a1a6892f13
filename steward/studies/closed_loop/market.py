"""The market as a record shows it: each evening's bars, and the quotes that the steps saw."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, datetime, timedelta

from steward.agents.desks.catalogue import user_sources
from steward.agents.inputs import ReviewEvidence
from steward.core.decision import RiskInputs
from steward.core.instruments import Instrument
from steward.day.settings import DaySettings
from steward.day.simulation import SimulatedMarket
from steward.day.timetable import timetable
from steward.journal.database import Journal
from steward.journal.prices import recorded_bars, recorded_history
from steward.market.bars import Bars
from steward.market.calendar import Calendar
from steward.market.sources import BarsInMemory, Sources
from steward.market.tape import HistoricalTape, TapeTrade
from steward.replay.recording import DECIDING

_QUOTE_HOLDS = timedelta(minutes=1)
_INSTANT = timedelta(microseconds=1)

RecordedQuotes = Mapping[date, Sequence[tuple[datetime, Mapping[str, float]]]]
"""For each day, the start of each deciding step and the prices that it saw."""


def recorded_market(
    journal: Journal, days: Sequence[date], settings: DaySettings, seed: int
) -> SimulatedMarket:
    """A home and its bundle give the same market. Only a user's desk gets bars before `days`."""
    calendar, daily = Calendar(settings.market.exchange), recorded_bars(journal, days[0], days[-1])
    instruments: dict[str, Instrument] = {}
    quotes: dict[date, list[tuple[datetime, Mapping[str, float]]]] = defaultdict(list)
    for session in calendar.sessions(days[0], days[-1]):
        slots = timetable(session, calendar, settings.morning_minutes)
        for slot in (slot for slot in slots if slot.step in DECIDING):
            review = journal.recorded_input(session.day, slot.step, ReviewEvidence)
            prices = dict(review.prices) if review else {}
            if risk := journal.recorded_input(session.day, slot.step, RiskInputs):
                instruments |= risk.book.instruments
                prices |= {symbol: price.mid for symbol, price in risk.book.prices.items()}
            quotes[session.day].append((slot.start, prices))
    tape = QuotedTape(daily, quotes, calendar, seed, settings.market.benchmark_symbol)
    history = recorded_history(journal) if user_sources(settings.desk, settings.desks) else daily
    return SimulatedMarket(tape, Sources(instruments, BarsInMemory(history)))


class QuotedTape(HistoricalTape):
    """Paths made up from daily bars, but for a minute from each step, the price that it saw.

    Otherwise an arm that reads the real price would trade at an earlier or an invented one.
    """

    def __init__(
        self,
        daily: Mapping[str, Bars],
        quotes: RecordedQuotes,
        calendar: Calendar,
        seed: int,
        benchmark: str,
    ) -> None:
        super().__init__(daily, {}, calendar, seed, benchmark)
        self._quotes = quotes

    def last(self, symbol: str, moment: datetime) -> TapeTrade | None:
        for since, price in self._quoted(symbol, moment):
            if since <= moment < since + _QUOTE_HOLDS:
                return TapeTrade(moment, price)
        return super().last(symbol, moment)

    def crossing(
        self, symbol: str, start: datetime, end: datetime, floor: float, ceiling: float
    ) -> TapeTrade | None:
        for since, price in self._quoted(symbol, start):
            if start < since + _QUOTE_HOLDS and since <= end:
                before = symbol, start, since - _INSTANT, floor, ceiling
                if start < since and (earlier := super().crossing(*before)):
                    return earlier
                if not floor < price < ceiling:
                    return TapeTrade(max(start, since), price)
                start = since + _QUOTE_HOLDS
        return super().crossing(symbol, start, end, floor, ceiling) if start <= end else None

    def _quoted(self, symbol: str, moment: datetime) -> Iterator[tuple[datetime, float]]:
        steps = self._quotes.get(self._calendar.day_of(moment), ())
        return ((since, prices[symbol]) for since, prices in steps if symbol in prices)
