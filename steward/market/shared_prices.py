"""Remembers the prices that the account fetches, so that its shadows need not ask again."""

import threading
from collections.abc import Callable, Sequence
from datetime import date, datetime, timedelta
from typing import Generic, TypeVar

from steward.core.corporate_actions import CorporateAction
from steward.core.prices import Quote
from steward.market.bars import Bars
from steward.market.clock import Clock
from steward.market.sources import BarSource, QuoteSource

T = TypeVar("T")
R = TypeVar("R")

# Just over the pace at which the simulated account polls, so that its poll serves everyone.
_QUOTE_LIFE = timedelta(seconds=35)
# A split can be published late, and so can a day's bar.
_INCOMPLETE_LIFE = timedelta(minutes=1)
_BARS_LIFE = timedelta(hours=12)


class _Answers(Generic[T]):
    """The last answer for each symbol. Reading and writing take no lock."""

    def __init__(self) -> None:
        self._kept: dict[str, tuple[datetime, T]] = {}

    def keep(self, symbol: str, answer: T, until: datetime) -> None:
        self._kept[symbol] = until, answer

    def get(self, symbol: str, now: datetime) -> T | None:
        until, answer = self._kept.get(symbol, (now, None))
        return answer if now < until else None


class SharedPrices:
    """A `BarSource` and a `QuoteSource` for the account: every request goes to the source."""

    def __init__(self, bar_source: BarSource, quote_source: QuoteSource, clock: Clock) -> None:
        self._bar_source, self._quote_source, self.clock = bar_source, quote_source, clock
        self.known_quotes = _Answers[tuple[Quote | None]]()
        self.known_bars = _Answers[tuple[date, int, Bars | None]]()
        self.known_actions = _Answers[tuple[date, list[CorporateAction]]]()

    def quotes(self, symbols: Sequence[str]) -> dict[str, Quote]:
        until = self.clock.now() + _QUOTE_LIFE
        found = self._quote_source.quotes(symbols)
        for symbol in symbols:
            self.known_quotes.keep(symbol, (found.get(symbol),), until)
        return found

    def bars(self, symbols: Sequence[str], through: date, count: int) -> dict[str, Bars]:
        found, now = self._bar_source.bars(symbols, through, count), self.clock.now()
        for symbol in symbols:
            bars, kept = found.get(symbol), self.known_bars.get(symbol, now)
            if kept is None or kept[:2] <= (through, count):
                life = _BARS_LIFE if bars and bars.day(-1) == through else _INCOMPLETE_LIFE
                self.known_bars.keep(symbol, (through, count, bars), now + life)
        return found

    def corporate_actions(self, symbols: Sequence[str], day: date) -> list[CorporateAction]:
        found = self._bar_source.corporate_actions(symbols, day)
        until = self.clock.now() + _INCOMPLETE_LIFE
        for symbol in symbols:
            self.known_actions.keep(symbol, (day, [a for a in found if a.symbol == symbol]), until)
        return found


class ReusedPrices:
    """The same for all the shadows: only what nobody has fetched lately goes to the source.

    They ask one at a time, so that any number of shadows load the source as one would.
    """

    def __init__(self, shared: SharedPrices) -> None:
        self._shared, self._asking = shared, threading.Lock()

    def quotes(self, symbols: Sequence[str]) -> dict[str, Quote]:
        shared = self._shared
        known, fetched = self._split(symbols, shared.known_quotes, lambda _: True, shared.quotes)
        return {symbol: quote for symbol, (quote,) in known.items() if quote} | (fetched or {})

    def bars(self, symbols: Sequence[str], through: date, count: int) -> dict[str, Bars]:
        known, fetched = self._split(
            symbols,
            self._shared.known_bars,
            lambda kept: kept[0] == through and kept[1] >= count,
            lambda missing: self._shared.bars(missing, through, count),
        )
        cut = {s: bars.through(through, count) for s, (_, _, bars) in known.items() if bars}
        return cut | (fetched or {})

    def corporate_actions(self, symbols: Sequence[str], day: date) -> list[CorporateAction]:
        known, fetched = self._split(
            symbols,
            self._shared.known_actions,
            lambda kept: kept[0] == day,
            lambda missing: self._shared.corporate_actions(missing, day),
        )
        return [action for _, actions in known.values() for action in actions] + (fetched or [])

    def _split(
        self,
        symbols: Sequence[str],
        answers: _Answers[T],
        serves: Callable[[T], bool],
        fetch: Callable[[list[str]], R],
    ) -> tuple[dict[str, T], R | None]:
        """What is known, and the source's reply about the other symbols."""

        def known() -> dict[str, T]:
            now = self._shared.clock.now()
            return {s: kept for s in symbols if (kept := answers.get(s, now)) and serves(kept)}

        if (found := known()).keys() >= set(symbols):
            return found, None
        with self._asking:
            found = known()  # Another shadow may have asked meanwhile.
            missing = [symbol for symbol in symbols if symbol not in found]
            return found, fetch(missing) if missing else None
