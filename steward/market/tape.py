"""What the simulated broker asks about prices, and the answers from recorded history."""

from bisect import bisect_right
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache
from typing import NamedTuple, Protocol

import numpy as np

from steward.market.bars import Bar, Bars, Floats, IntradayBars
from steward.market.calendar import Calendar, Session
from steward.market.listings import Delisting
from steward.market.minute_paths import (
    HELD_MINUTES,
    PathRequest,
    RandomWalks,
    as_walk,
    correlation_through,
    independent_walks,
    known_path,
    stable_hash,
    stretched_paths,
    trading_minutes,
    walks_following,
)

# Shadows come after the account through a long weekend, and must still find its paths.
_DAYS_CACHED = 6


class TapeTrade(NamedTuple):
    at: datetime
    price: float


class Tape(Hashable, Protocol):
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
        self._asked_for: set[str] = set()
        self._correlations: dict[str, tuple[date, float]] = {}
        # A tick asks about one moment for every symbol, and each shadow about the same moments.
        self._locate = lru_cache(maxsize=64)(self._find_minute)

    def refresh(self, symbols: Collection[str], since: datetime, now: datetime) -> None:
        """History is all at hand."""
        self._asked_for.update(symbols)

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
        if day.session is None or not day.session.overlaps(start, end):
            return None
        bar = self._bar(symbol, day)
        if bar is None or (floor < bar.low and bar.high < ceiling):
            return None
        first = bisect_right(day.minutes, start) - day.session.is_open(start)
        prices = self._path(symbol, day)[first : bisect_right(day.minutes, end)]
        if not len(crossed := np.flatnonzero((prices <= floor) | (prices >= ceiling))):
            return None
        step = crossed.item(0)
        return TapeTrade(max(start, day.minutes[first + step]), prices.item(step))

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
        """Paths are quicker to make together, so those of all symbols asked for so far are."""
        if symbol not in day.paths:
            others = () if symbol == self._benchmark else self._asked_for - day.paths.keys()
            self._make_paths([*{symbol, *others}], day)
        return day.paths[symbol]

    def _make_paths(self, symbols: list[str], day: _ExchangeDay) -> None:
        wanted: dict[str, tuple[Bar, int, float]] = {}
        month_end = day.date - timedelta(day.date.day)
        for symbol in symbols:
            if (bar := self._bar(symbol, day)) is None:
                continue
            seed = self._path_seed(symbol, day)
            if (path := known_path(bar, day.minutes, self._intraday.get(symbol), seed)) is None:
                wanted[symbol] = bar, seed, self._correlation(symbol, month_end)
            else:
                day.paths[symbol] = path
        if wanted:
            self._make_walks({correlation for *_, correlation in wanted.values()}, day)
            requests = [PathRequest(bar, seed, day.walks[c]) for bar, seed, c in wanted.values()]
            day.paths.update(zip(wanted, stretched_paths(requests), strict=True))

    def _correlation(self, symbol: str, month_end: date) -> float:
        """With the benchmark."""
        benchmark = self._daily.get(self._benchmark or "")
        if benchmark is None or symbol == self._benchmark:
            return 0.0
        measured_on, correlation = self._correlations.get(symbol, (None, 0.0))
        if measured_on != month_end:
            correlation = correlation_through(month_end, self._daily[symbol], benchmark)
            self._correlations[symbol] = month_end, correlation
        return correlation

    def _make_walks(self, correlations: set[float], day: _ExchangeDay) -> None:
        independent = independent_walks(len(day.minutes), self._seed)
        benchmark, following = self._benchmark or "", [*correlations - day.walks.keys() - {0}]
        bar = self._bar(benchmark, day)
        if following and bar and bar.high > bar.low:
            path, seed = self._path(benchmark, day), self._path_seed(benchmark, day)
            made = walks_following(independent, as_walk(independent, bar, path, seed), following)
            day.walks.update(zip(following, made, strict=True))
        day.walks = dict.fromkeys(correlations, independent) | day.walks

    def _path_seed(self, symbol: str, day: _ExchangeDay) -> int:
        return stable_hash(self._seed, symbol, day.date.isoformat())

    def _last_close(self, symbol: str, day: date, split: float) -> TapeTrade | None:
        bars = self._daily.get(symbol)
        row = bars.count_through(day - timedelta(1)) - 1 if bars else -1
        if not bars or row < 0:
            return None
        session = self._calendar.session(bars.day(row))
        at = session.close if session else day_start(self._calendar, bars.day(row))
        return TapeTrade(at, float(bars.close[row]) / split)


def day_start(calendar: Calendar, day: date) -> datetime:
    """Midnight at the exchange, in UTC."""
    return datetime.combine(day, time(), calendar.zone).astimezone(UTC)
