"""The prices that the simulated broker trades on in `steward run`, polled from a live source."""

import threading
from collections.abc import Collection
from datetime import date, datetime, timedelta

import structlog

from steward.core.prices import positive
from steward.errors import SourceDown
from steward.market.bars import Bar, Bars
from steward.market.calendar import Calendar
from steward.market.sources import BarSource, QuoteSource, split_ratios
from steward.market.tape import HistoricalTape, TapeTrade

log = structlog.get_logger()

_RETRY = timedelta(seconds=30)
_DIVIDEND_BARS = 10
_OLDEST_TRADE = timedelta(minutes=5)
_NIGHT_POLL = timedelta(minutes=30)
_DOWNTIME = timedelta(minutes=10)


class LiveTape:
    """Sees the price only when asked, so a dip between two polls triggers nothing.

    A session that passed with no poll at all is played from its daily bar. While a source is
    down nothing trades.
    """

    is_history = False
    _poll = timedelta(seconds=5)

    def __init__(self, quotes: QuoteSource, bars: BarSource, calendar: Calendar) -> None:
        self._quotes, self._bars, self._calendar = quotes, bars, calendar
        self._lock = threading.Lock()
        self._asked: dict[tuple[str, str], datetime] = {}
        self._seen: dict[str, tuple[datetime, TapeTrade]] = {}
        self._splits: dict[str, tuple[date, float | None]] = {}
        self._finished: dict[str, tuple[date, Bars | None]] = {}
        self._missed: set[date] = set()
        self._oldest = date.max

    def refresh(self, symbols: Collection[str], since: datetime, now: datetime) -> None:
        today = self._calendar.day_of(now)
        with self._lock:
            self._oldest = min(self._oldest, self._calendar.day_of(since))
            passed = self._calendar.sessions(self._calendar.day_of(since), today - timedelta(1))
            self._missed |= {session.day for session in passed if since < session.open}
            quoted = self._due("quote", symbols, now, self._poll)
            behind = [s for s in symbols if self._finished.get(s, (None,))[0] != today]
            behind = self._due("bars", behind, now, _RETRY)
            unsure = [s for s in symbols if self.split(s, today) is None]
            if self._before_open(now):
                unsure = [s for s in unsure if self._splits.get(s) != (today, None)]
            unsure = self._due("splits", unsure, now, _RETRY)
        # Outside the lock, so that a slow poll of the whole universe holds up no other thread.
        for fetch, wanted in (
            (self._fetch_bars, behind),
            (self._fetch_splits, unsure),
            (self._fetch_quotes, quoted),
        ):
            try:
                if wanted:
                    fetch(wanted, now)
            except SourceDown as error:
                log.warning("tape_source_down", cause=str(error))

    def last(self, symbol: str, moment: datetime) -> TapeTrade | None:
        day = self._calendar.day_of(moment)
        session = self._calendar.session(day)
        ended = session is not None and moment >= session.close
        if (day in self._missed or ended) and self._bar(symbol, day):
            return self._history(symbol).last(symbol, moment)
        if symbol not in self._seen:
            return None
        trade = self._seen[symbol][1]
        traded_on = self._calendar.day_of(trade.at)
        if traded_on < day:
            return TapeTrade(trade.at, trade.price / (self.split(symbol, day) or 1.0))
        return trade if traded_on == day else None

    def crossing(
        self, symbol: str, start: datetime, end: datetime, floor: float, ceiling: float
    ) -> TapeTrade | None:
        if self._calendar.day_of(start) in self._missed:
            return self._history(symbol).crossing(symbol, start, end, floor, ceiling)
        if symbol not in self._seen:
            return None
        seen_at, trade = self._seen[symbol]
        at = max(start, seen_at)
        session = self._calendar.session(self._calendar.day_of(at))
        if at > end or session is None or not session.is_open(at):
            return None
        fresh = trade.at >= max(session.open, at - _OLDEST_TRADE) and at - seen_at <= self._poll
        return TapeTrade(at, trade.price) if fresh and not floor < trade.price < ceiling else None

    def split(self, symbol: str, day: date) -> float | None:
        asked_on, ratio = self._splits.get(symbol, (None, None))
        if asked_on == day and ratio:
            return ratio
        if self._finished.get(symbol, (day,))[0] <= day:
            return None
        bar = self._bar(symbol, day)
        return bar.split if bar else 1.0

    def dividend(self, symbol: str, day: date) -> float | None:
        if self._finished.get(symbol, (day,))[0] <= day:
            return None
        bar = self._bar(symbol, day)
        return bar.dividend if bar else 0.0

    def is_halted(self, symbol: str, day: date) -> bool:
        """A live source cannot tell a halt from its own silence."""
        return False

    def payout(self, symbol: str, day: date) -> float | None:
        return None

    def _due(self, what: str, symbols: Collection[str], now: datetime, age: timedelta) -> list[str]:
        due = sorted(s for s in symbols if now - self._asked.get((what, s), now - age) >= age)
        self._asked |= {(what, symbol): now for symbol in due}
        return due

    def _fetch_quotes(self, symbols: list[str], now: datetime) -> None:
        for symbol, quote in self._quotes.quotes(symbols).items():
            if (price := positive(quote.last)) and quote.traded_at:
                self._seen[symbol] = now, TapeTrade(quote.traded_at, price)

    def _fetch_splits(self, symbols: list[str], now: datetime) -> None:
        today = self._calendar.day_of(now)
        found = split_ratios(self._bars.corporate_actions(symbols, today))
        # A split can be published late, so "none" is believed only once the market has opened.
        otherwise = None if self._before_open(now) else 1.0
        self._splits |= {symbol: (today, found.get(symbol, otherwise)) for symbol in symbols}

    def _before_open(self, now: datetime) -> bool:
        session = self._calendar.session(self._calendar.day_of(now))
        return session is not None and now < session.open

    def _fetch_bars(self, symbols: list[str], now: datetime) -> None:
        today = self._calendar.day_of(now)
        count = (today - self._oldest).days + _DIVIDEND_BARS
        found = self._bars.bars(symbols, self._calendar.session_before(today).day, count)
        self._finished |= {symbol: (today, found.get(symbol)) for symbol in symbols}
        self._oldest = today

    def _bar(self, symbol: str, day: date) -> Bar | None:
        _, bars = self._finished.get(symbol, (None, None))
        return bars.on(day) if bars else None

    def _history(self, symbol: str) -> HistoricalTape:
        _, bars = self._finished.get(symbol, (None, None))
        return HistoricalTape({symbol: bars} if bars else {}, {}, self._calendar, seed=0)


class BackgroundTape(LiveTape):
    """Polls on a thread of its own, so the order writer never waits for the latest prices."""

    # Yahoo takes one request for each symbol, and blocks those who ask too often.
    _poll = timedelta(seconds=30)

    def __init__(self, quotes: QuoteSource, bars: BarSource, calendar: Calendar) -> None:
        super().__init__(quotes, bars, calendar)
        self._wanted: set[str] = set()
        self._polled_at: datetime | None = None
        self._poller: threading.Thread | None = None

    def refresh(self, symbols: Collection[str], since: datetime, now: datetime) -> None:
        calendar = self._calendar
        if now - since > _DOWNTIME and calendar.day_of(since) < calendar.day_of(now):
            # The account is about to play the days that it slept through, and only their bars can
            # say which stops were hit. Until then it has no equity for the breaker to judge.
            super().refresh(symbols, since, now)
            return
        with self._lock:
            self._wanted.update(symbols)
            busy = self._poller is not None and self._poller.is_alive()
            if busy or not self._wanted or self._is_resting(now):
                return
            request = self._wanted, since, now
            self._wanted, self._polled_at = set(), now
            self._poller = threading.Thread(
                target=super().refresh, args=request, name="tape", daemon=True
            )
            self._poller.start()

    def _is_resting(self, now: datetime) -> bool:
        if self._polled_at is None or self._calendar.is_open(now):
            return False
        # One poll after the close finds the closing prices.
        return not self._calendar.is_open(self._polled_at) and now - self._polled_at < _NIGHT_POLL
