"""Companies' next earnings dates, from the calendar that yfinance reads."""

import json
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from urllib.parse import quote

from steward.data.cache import Cache
from steward.errors import SourceDown
from steward.http import HttpClient, unless_absent
from steward.market.calendar import Calendar
from steward.market.evidence import EarningsDate, ReportTiming

_MAX_REPLY_BYTES = 1_000_000
# From before the open until after the close, so that a day asks once for each symbol.
_FRESH = timedelta(hours=12)


class YahooEarnings:
    """An `EarningsCalendar`. It knows only the present, so it serves live accounts alone.

    `fetch` gives a symbol's `calendarEvents` reply, or None for a symbol that Yahoo lacks.
    """

    def __init__(self, fetch: Callable[[str], bytes | None], calendar: Calendar, cache: Cache):
        self._fetch, self._calendar, self._cache = fetch, calendar, cache

    def report_dates(self, symbol: str, since: date, as_of: datetime) -> list[EarningsDate]:
        cached = self._cache.get(key := f"earnings {symbol}", _FRESH)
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
        return unless_absent(lambda: http.get(f"{url.rstrip('/')}/{query}", _MAX_REPLY_BYTES))

    return fetch
