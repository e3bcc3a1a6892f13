"""The prices that the simulated broker trades on: recorded history, or a live source."""

import threading
from bisect import bisect_right
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache
from typing import NamedTuple, Protocol

import numpy as np
import structlog

from steward.core.prices import positive
from steward.errors import SourceDown
from steward.market.bars import Bar, Bars, Floats, IntradayBars
from steward.market.calendar import Calendar, Session
from steward.market.listings import Delisting
from steward.market.minute_paths import (
    HELD_MINUTES,
    RandomWalks,
    correlation_through,
    independent_walks,
    known_path,
    stable_hash,
    stretched_paths,
    trading_minutes,
    walks_following,
)
from steward.market.sources import BarSource, QuoteSource, split_ratios

log = structlog.get_logger()

_DAYS_CACHED = 3
_RETRY = timedelta(seconds=30)
_DIVIDEND_BARS = 10


class TapeTrade(NamedTuple):
    at: datetime
    price: float


class Tape(Protocol):
    """Only `refresh` may be called from two threads at once, and only it waits for a source."""

    is_history: bool
    """Its answers never change, so the broker may look ahead to skip idle time."""

    def refresh(self, symbols: Collection[str], since: datetime, now: datetime) -> None:
        """Get ready for questions about the time from `since` to `now`."""
        ...

    def last(self, symbol: str, moment: datetime) -> TapeTrade | None:
        """The latest trade, however old, in the shares of that moment."""
        ...

    def crossing(
        self, symbol: str, start: datetime, end: datetime, floor: float, ceiling: float
    ) -> TapeTrade | None:
        """The first moment, within one day and inclusive, at which the symbol is trading at or
        under `floor`, or at or over `ceiling`."""
        ...

    def split(self, symbol: str, day: date) -> float | None:
        """New shares for each old one from that day, usually 1. None if not known yet."""
        ...

    def dividend(self, symbol: str, day: date) -> float | None:
        """Cash a share that goes ex on that day, usually 0. None if not known yet."""
        ...

    def is_halted(self, symbol: str, day: date) -> bool:
        """Whether it is known not to trade in that day's session."""
        ...

    def payout(self, symbol: str, day: date) -> float | None:
        """Cash for each share that is still held before that day's open, if it is delisted."""
        ...


@dataclass(slots=True)
class _ExchangeDay:
    """What has been worked out about one date at the exchange."""

    date: date
    start: datetime
    end: datetime
    session: Session | None
    minutes: list[datetime]
    bars: dict[str, Bar | None] = field(default_factory=dict)
    paths: dict[str, Floats] = field(default_factory=dict)
    carried: dict[str, TapeTrade | None] = field(default_factory=dict)
    walks: dict[float, RandomWalks] = field(default_factory=dict)
    """By their correlation with the benchmark."""


class HistoricalTape:
    """A day's path depends only on the seed, the symbol, the date and that day's bars.

    With a `benchmark`, another symbol's path moves with its path, as much as in earlier months.
    With `delistings`, even if empty, a session without a bar is a halt and not a hole in the data.
    """

    is_history = True

    def __init__(
        self,
        daily: Mapping[str, Bars],
        intraday: Mapping[str, IntradayBars],
        calendar: Calendar,
        seed: int,
        benchmark: str | None = None,
        delistings: Mapping[str, Sequence[Delisting]] | None = None,
    ) -> None:
        self._delistings = delistings
        self._daily, self._intraday, self._benchmark = daily, intraday, benchmark
        self._calendar, self._seed = calendar, seed
        self._days: list[_ExchangeDay] = []
        self._correlations: dict[str, tuple[date, float]] = {}
        # A tick asks about one moment for every symbol.
        self._locate = lru_cache(maxsize=2)(self._find_minute)

    def refresh(self, symbols: Collection[str], since: datetime, now: datetime) -> None:
        """History is all at hand, but paths are quicker to make together than one by one."""
        day, step, _ = self._locate(now)
        if HELD_MINUTES <= step < len(day.minutes):
            self._make_paths([symbol for symbol in symbols if symbol not in day.paths], day)

    def last(self, symbol: str, moment: datetime) -> TapeTrade | None:
        day, step, traded_at = self._locate(moment)
        if symbol in day.paths and 0 <= step < len(day.minutes):
            return TapeTrade(traded_at, day.paths[symbol].item(step))
        bar = self._bar(symbol, day)
        if bar is None or step < 0:
            if symbol not in day.carried:
                day.carried[symbol] = self._last_close(symbol, day.date, bar.split if bar else 1.0)
            return day.carried[symbol]
        return TapeTrade(traded_at, self._price(symbol, day, bar, step))

    def crossing(
        self, symbol: str, start: datetime, end: datetime, floor: float, ceiling: float
    ) -> TapeTrade | None:
        day = self._locate(start)[0]
        bar = self._bar(symbol, day)
        if bar is None or day.session is None or (floor < bar.low and bar.high < ceiling):
            return None
        first = bisect_right(day.minutes, start) - day.session.is_open(start)
        for step in range(first, bisect_right(day.minutes, end)):
            price = self._price(symbol, day, bar, step)
            if not floor < price < ceiling:
                return TapeTrade(max(start, day.minutes[step]), price)
        return None

    def split(self, symbol: str, day: date) -> float:
        bar = self._bar_on(symbol, day)
        return bar.split if bar else 1.0

    def dividend(self, symbol: str, day: date) -> float:
        bar = self._bar_on(symbol, day)
        return bar.dividend if bar else 0.0

    def is_halted(self, symbol: str, day: date) -> bool:
        if self._delistings is None:
            return False
        return self._bar_on(symbol, day) is None

    def payout(self, symbol: str, day: date) -> float | None:
        ends = (self._delistings or {}).get(symbol, ())
        return next((end.price for end in ends if end.applies(day)), None)

    def _find_minute(self, moment: datetime) -> tuple[_ExchangeDay, int, datetime]:
        """The day, the step of its path (negative before the open) and the last time it traded."""
        day = self._day(moment)
        if day.session is None or moment < day.session.open:
            return day, -1, moment
        if moment >= day.session.close:
            return day, len(day.minutes), day.session.close
        step = bisect_right(day.minutes, moment) - 1
        return day, step, moment if day.session.is_open(moment) else day.minutes[step]

    def _day(self, moment: datetime) -> _ExchangeDay:
        for day in self._days:
            if day.start <= moment < day.end:
                return day
        today = self._calendar.day_of(moment)
        session = self._calendar.session(today)
        day = _ExchangeDay(
            today,
            day_start(self._calendar, today),
            day_start(self._calendar, today + timedelta(1)),
            session,
            trading_minutes(session) if session else [],
        )
        self._days = [day, *self._days[: _DAYS_CACHED - 1]]
        return day

    def _bar(self, symbol: str, day: _ExchangeDay) -> Bar | None:
        if symbol not in day.bars:
            day.bars[symbol] = self._daily[symbol].on(day.date) if symbol in self._daily else None
        return day.bars[symbol]

    def _bar_on(self, symbol: str, day: date) -> Bar | None:
        known = next((each for each in self._days if each.date == day), None)
        return self._bar(symbol, known or self._day(day_start(self._calendar, day)))

    def _price(self, symbol: str, day: _ExchangeDay, bar: Bar, step: int) -> float:
        if step < HELD_MINUTES:
            return bar.open
        if step >= len(day.minutes):
            return bar.close
        return self._path(symbol, day).item(step)

    def _path(self, symbol: str, day: _ExchangeDay) -> Floats:
        if symbol not in day.paths:
            self._make_paths([symbol], day)
        return day.paths[symbol]

    def _make_paths(self, symbols: list[str], day: _ExchangeDay) -> None:
        by_walks: dict[RandomWalks, list[tuple[str, Bar, int]]] = {}
        for symbol in symbols:
            if (bar := self._bar(symbol, day)) is None:
                continue
            seed = self._path_seed(symbol, day)
            if (path := known_path(bar, day.minutes, self._intraday.get(symbol), seed)) is None:
                by_walks.setdefault(self._walks(symbol, day), []).append((symbol, bar, seed))
            else:
                day.paths[symbol] = path
        for walks, group in by_walks.items():
            names, bars, seeds = zip(*group, strict=True)
            day.paths.update(zip(names, stretched_paths(bars, walks, seeds), strict=True))

    def _walks(self, symbol: str, day: _ExchangeDay) -> RandomWalks:
        benchmark, independent = self._benchmark, independent_walks(len(day.minutes), self._seed)
        if benchmark is None or symbol == benchmark or not (bar := self._bar(benchmark, day)):
            return independent
        month_end = day.date - timedelta(day.date.day)
        measured_on, correlation = self._correlations.get(symbol, (None, 0.0))
        if measured_on != month_end:
            correlation = correlation_through(
                month_end, self._daily[symbol], self._daily[benchmark]
            )
            self._correlations[symbol] = month_end, correlation
        if correlation not in day.walks:
            path, seed = self._path(benchmark, day), self._path_seed(benchmark, day)
            day.walks[correlation] = walks_following(independent, bar, path, seed, correlation)
        return day.walks[correlation]

    def _path_seed(self, symbol: str, day: _ExchangeDay) -> int:
        return stable_hash(self._seed, symbol, day.date.isoformat())

    def _last_close(self, symbol: str, day: date, split: float) -> TapeTrade | None:
        bars = self._daily.get(symbol)
        row = int(bars.days.searchsorted(np.datetime64(day))) - 1 if bars else -1
        if not bars or row < 0:
            return None
        session = self._calendar.session(bars.day(row))
        at = session.close if session else day_start(self._calendar, bars.day(row))
        return TapeTrade(at, float(bars.close[row]) / split)


class LiveTape:
    """Sees the price only when asked, so a dip between two polls triggers nothing.

    A session that passed with no poll at all is played from its daily bar. While a source is
    down nothing trades.
    """

    is_history = False

    def __init__(
        self,
        quotes: QuoteSource,
        bars: BarSource,
        calendar: Calendar,
        seed: int = 0,
        poll_seconds: float = 5,
        max_age_seconds: float = 300,
    ) -> None:
        self._quotes, self._bars, self._calendar, self._seed = quotes, bars, calendar, seed
        self._poll = timedelta(seconds=poll_seconds)
        self._max_age = timedelta(seconds=max_age_seconds)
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
        fresh = trade.at >= max(session.open, at - self._max_age) and at - seen_at <= self._poll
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
        return HistoricalTape({symbol: bars} if bars else {}, {}, self._calendar, self._seed)


def day_start(calendar: Calendar, day: date) -> datetime:
    """Midnight at the exchange, in UTC."""
    return datetime.combine(day, time(), calendar.zone).astimezone(UTC)
