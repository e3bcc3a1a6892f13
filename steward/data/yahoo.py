"""Bars, last trades and earnings dates from Yahoo, which needs no key and promises nothing."""

import io
import json
from collections.abc import Callable, Sequence
from datetime import UTC, date, datetime, timedelta
from typing import Any, TypeVar
from urllib.parse import quote

import numpy as np
import pandas as pd
import structlog
import yfinance
from yfinance.data import YfData
from yfinance.exceptions import YFRateLimitError, YFTickerMissingError
from yfinance.scrapers.quote import _QUOTE_SUMMARY_URL_

from steward.core.corporate_actions import CorporateAction
from steward.core.prices import Quote, positive
from steward.data.cache import Cache
from steward.errors import SourceDown
from steward.http import HttpClient, RequestFailed, ServiceUnavailable, unless_absent
from steward.market.bars import Bars, as_actions
from steward.market.calendar import Calendar
from steward.market.clock import Clock
from steward.market.evidence import EarningsDate, ReportTiming

MAX_REPLY_BYTES = 20_000_000
REQUESTS_PER_SECOND = 8
SETTLING = timedelta(minutes=20)
"""How long after the close a day's bar may still change."""

_FRESH = timedelta(minutes=15)
_EARLIEST = date(1970, 1, 2)
# More symbols than this with no usable reply is an outage, and not their own fault.
_MOST_UNREADABLE = 3
_COLUMNS = ["Open", "High", "Low", "Close", "Volume", "Stock Splits", "Dividends"]

_MAX_EARNINGS_BYTES = 1_000_000
# From before the open until after the close, so that a day asks once for each symbol.
_EARNINGS_FRESH = timedelta(hours=12)

T = TypeVar("T")

log = structlog.get_logger()


class Yahoo:
    """A `BarSource` and a `QuoteSource`. `session` replaces the HTTP session of yfinance."""

    def __init__(
        self,
        calendar: Calendar,
        clock: Clock,
        cache: Cache,
        timeout_seconds: float,
        session: object | None = None,
    ) -> None:
        self._calendar = calendar
        self._clock = clock
        self._cache = cache
        self._timeout = timeout_seconds
        self.session = session or _browser_session()
        self._http = HttpClient("Yahoo", clock.now, timeout_seconds, REQUESTS_PER_SECOND)
        # Hidden, an outage would look like a symbol that has no bars.
        yfinance.config.debug.hide_exceptions = False
        yfinance.set_tz_cache_location(str(cache.folder / "yfinance"))

    def bars(self, symbols: Sequence[str], through: date, count: int) -> dict[str, Bars]:
        finished = last_finished_day(self._calendar, self._clock)
        through = min(through, finished)
        days = min(count * 8 // 5 + 15, (through - _EARLIEST).days)
        found = self._each(symbols, lambda s: self._history(s, through - timedelta(days), finished))
        bars = {symbol: _as_traded(rows).through(through, count) for symbol, rows in found.items()}
        return {symbol: series for symbol, series in bars.items() if len(series)}

    def corporate_actions(self, symbols: Sequence[str], day: date) -> list[CorporateAction]:
        finished = last_finished_day(self._calendar, self._clock)
        # A symbol that was left out would read as "no split".
        start = day - timedelta(15)
        found = self._each(symbols, lambda s: self._history(s, start, finished), spare=0)
        return [action for s, rows in found.items() for action in _actions(s, rows, day)]

    def quotes(self, symbols: Sequence[str]) -> dict[str, Quote]:
        """Last trades only: Yahoo's bid and ask carry no time."""
        return self._each(symbols, lambda symbol: self._ask(symbol, self._last_trade))

    def calendar_events(self, symbol: str) -> bytes | None:
        """The reply behind `Ticker.calendar`, which itself drops the hour of a report."""
        query = {"modules": "calendarEvents", "formatted": "false", "symbol": symbol}

        def read(ticker: Any) -> bytes:
            url, data = f"{_QUOTE_SUMMARY_URL_}/{ticker.ticker}", YfData(session=self.session)
            return json.dumps(data.get_raw_json(url, query, self._timeout)).encode()

        return self._ask(symbol, read)

    def _each(
        self,
        symbols: Sequence[str],
        fetch: Callable[[str], T | None],
        spare: int = _MOST_UNREADABLE,
    ) -> dict[str, T]:
        """Fetches each symbol. Up to `spare` of them may fail, and are left out."""
        found, failures = {}, []
        for symbol in symbols:
            try:
                if (value := fetch(symbol)) is not None:
                    found[symbol] = value
            except SourceDown as error:
                failures.append(error)
                if isinstance(error, ServiceUnavailable) or len(failures) > spare:
                    raise
                log.warning("yahoo_symbol_skipped", cause=str(error))
        if failures and not found:
            raise failures[0]
        if len(symbols) > 1 and not found:
            raise SourceDown(f"Yahoo had nothing for any of {len(symbols)} symbols")
        return found

    def _history(self, symbol: str, start: date, finished: date) -> Any:
        """Rows of the day's number and `_COLUMNS`, up to now: every later split must be undone."""
        now = self._clock.now()
        today = self._calendar.day_of(now)
        # A split may show only with the day's first trade, so no reply outlives the open.
        session = self._calendar.session(today)
        key = f"{symbol} {finished} {session is not None and now >= session.open}"
        if cached := self._cache.get(key, _FRESH):
            held = np.load(io.BytesIO(cached))
            if held["start"] <= start.toordinal():
                return held["rows"]
        rows = self._ask(symbol, lambda t: self._daily_rows(t, start, today + timedelta(2)))
        if rows is not None:
            np.savez(saved := io.BytesIO(), start=start.toordinal(), rows=rows)
            self._cache.put(key, saved.getvalue())
        return rows

    def _daily_rows(self, ticker: Any, start: date, end: date) -> Any:
        frame = ticker.history(
            start=str(start), end=str(end), auto_adjust=False, timeout=self._timeout
        ).sort_index()
        if frame.empty:
            return None
        days = frame.index.tz_localize(None).to_numpy().astype("datetime64[D]").astype(int)
        return np.column_stack([days, frame[_COLUMNS].to_numpy(float)])

    def _last_trade(self, ticker: Any) -> Quote | None:
        ticker.history(period="5d", auto_adjust=False, timeout=self._timeout)
        latest = ticker.get_history_metadata()
        price, at = positive(latest.get("regularMarketPrice")), latest.get("regularMarketTime")
        if price and isinstance(at, pd.Timestamp):
            return Quote(last=price, traded_at=at.to_pydatetime().astimezone(UTC))
        return None

    def _ask(self, symbol: str, read: Callable[[Any], T | None]) -> T | None:
        def request() -> T | None:
            try:
                return read(yfinance.Ticker(symbol, session=self.session))
            except YFTickerMissingError:
                return None
            except YFRateLimitError:
                raise ServiceUnavailable("Yahoo answered 429 Too Many Requests") from None
            except Exception as error:  # noqa: BLE001 - it passes on whatever a bad reply causes
                if getattr(getattr(error, "response", None), "status_code", None) == 404:
                    return None
                cause = type(error).__name__
                if isinstance(error, OSError) and not isinstance(error, ValueError):
                    raise ServiceUnavailable(f"The connection to Yahoo failed ({cause})") from None
                # yfinance keeps some replies for the life of the process, error pages included.
                YfData.cache_get.cache_clear()
                message = f"Yahoo gave no usable reply for {symbol} ({cause})"
                raise RequestFailed(message, retry=True) from None

        return self._http.call(request)


def last_finished_day(calendar: Calendar, clock: Clock) -> date:
    now = clock.now()
    today = calendar.day_of(now)
    session = calendar.session(today)
    if session and now >= session.close + SETTLING:
        return today
    return calendar.session_before(today).day


def _browser_session() -> object:
    """What yfinance makes for itself, with a limit on the size of a reply."""
    from curl_cffi import CurlOpt, requests

    return requests.Session(
        impersonate="chrome", curl_options={CurlOpt.MAXFILESIZE: MAX_REPLY_BYTES}
    )


def _actions(symbol: str, rows: Any, day: date) -> list[CorporateAction]:
    """A day's split and dividend, undoing later splits. Its row may have no prices yet."""
    number, splits = np.datetime64(day).astype(int), np.where(rows[:, 6] > 0, rows[:, 6], 1)
    today, later = rows[:, 0] == number, splits[rows[:, 0] > number].prod()
    dividend = round(float(np.nansum(rows[today, 7]) * later), 6)
    return as_actions(symbol, day, float(splits[today].prod()), dividend)


def _as_traded(rows: Any) -> Bars:
    """Undoes the splits that Yahoo applies to prices, volume and dividends, even if told not to."""
    days, prices, volume = rows[:, 0], rows[:, 1:5], rows[:, 5]
    shares = np.cumprod(np.where(rows[:, 6] > 0, rows[:, 6], 1))
    later = shares[-1] / shares
    prices = np.round(prices * later[:, None], 4)
    sound = (np.isfinite(prices) & (prices > 0)).all(axis=1)
    # Differences of running totals move an event on a row without prices to the next bar.
    splits = shares[sound] / np.concatenate([[1], shares[sound][:-1]])
    paid = np.diff(np.cumsum(np.nan_to_num(rows[:, 7]))[sound], prepend=0)
    prices = prices[sound]
    return Bars(
        days=days[sound].astype(int).astype("datetime64[D]"),
        open=prices[:, 0],
        high=prices.max(axis=1),
        low=prices.min(axis=1),
        close=prices[:, 3],
        volume=np.round(volume / later)[sound],
        split=np.round(splits, 10),
        dividend=np.round(paid * later[sound], 6),
    ).without_bad_dividends()


class YahooEarnings:
    """An `EarningsCalendar`. It knows only the present, so it serves live accounts alone.

    `fetch` gives a symbol's `calendarEvents` reply, or None for a symbol that Yahoo lacks.
    """

    def __init__(self, fetch: Callable[[str], bytes | None], calendar: Calendar, cache: Cache):
        self._fetch, self._calendar, self._cache = fetch, calendar, cache

    def report_dates(self, symbol: str, since: date, as_of: datetime) -> list[EarningsDate]:
        cached = self._cache.get(key := f"earnings {symbol}", _EARNINGS_FRESH)
        reply = cached or self._fetch(symbol) or b'{"quoteSummary": {"result": null}}'
        try:
            report = self._read(reply)
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError, OSError):
            raise SourceDown(f"Yahoo's calendar for {symbol} cannot be read") from None
        if not cached:
            self._cache.put(key, reply)
        return [report] if report and report.day >= since else []

    def _read(self, reply: bytes) -> EarningsDate | None:
        (result,) = json.loads(reply)["quoteSummary"]["result"] or [{}]
        earnings = result.get("calendarEvents", {}).get("earnings", {})
        if not (stamps := earnings.get("earningsDate")):
            return None
        moment = datetime.fromtimestamp(min(stamps), UTC)
        # Two dates are the ends of a range. The hour of an estimate means nothing.
        if earnings.get("isEarningsDateEstimate") or len(set(stamps)) > 1:
            return EarningsDate(moment.date(), estimated=True)
        day, timing = self._calendar.day_of(moment), None
        if day != moment.date():
            return EarningsDate(moment.date())
        if (session := self._calendar.session(day)) and not session.open <= moment < session.close:
            timing = ReportTiming.BEFORE_OPEN if moment < session.open else ReportTiming.AFTER_CLOSE
        return EarningsDate(day, timing)


def calendar_from(url: str, http: HttpClient) -> Callable[[str], bytes | None]:
    """A `fetch` that asks a server which answers as Yahoo's quoteSummary does."""

    def fetch(symbol: str) -> bytes | None:
        query = f"{quote(symbol, safe='')}?modules=calendarEvents&formatted=false"
        return unless_absent(lambda: http.get(f"{url.rstrip('/')}/{query}", _MAX_EARNINGS_BYTES))

    return fetch
