"""Builds the clients of a live account's sources."""

import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from steward.core.instruments import Instrument
from steward.data.alpaca import AlpacaData
from steward.data.alpaca_news import AlpacaNews
from steward.data.cache import Cache
from steward.data.feeds import FEED_REQUESTS_PER_SECOND, Feed
from steward.data.fred import REQUESTS_PER_MINUTE, Fred
from steward.data.settings import SourceSettings
from steward.errors import InputError
from steward.http import USER_AGENT, HttpClient
from steward.market.calendar import Calendar
from steward.market.clock import Clock
from steward.market.sources import BarSource, EarningsCalendar, NewsSource, Sources

# Imported only where they are built: yfinance is large, and sec-edgar-downloader starts a thread.
if TYPE_CHECKING:
    from steward.data.edgar.client import Edgar
    from steward.data.yahoo import Yahoo

_CACHE_MB = {"feeds": 200, "fred": 50, "edgar": 2000, "yahoo": 200, "earnings": 20}
_IDENTITY = re.compile(r"[ -~]+ <?[!-~]+@[!-~]+\.[!-~]+")


class SourceClients:
    """Builds each service's client, with a folder of its own under `cache`."""

    def __init__(self, settings: SourceSettings, clock: Clock, cache: Path) -> None:
        self._settings, self._clock, self._root = settings, clock, cache
        self._timeout = settings.timeout_seconds

    def sources(
        self,
        instruments: Mapping[str, Instrument],
        bars: BarSource,
        environ: Mapping[str, str],
        alpaca: AlpacaData | None = None,
    ) -> Sources:
        """Makes no request. FRED needs FRED_API_KEY; EDGAR and the SEC's feeds EDGAR_USER_AGENT."""
        settings, by_url = self._settings, self._feeds(instruments, environ)
        news: list[NewsSource] = [by_url[u] for u in dict.fromkeys(settings.feeds) if u in by_url]
        if alpaca and settings.alpaca_news:
            news.append(AlpacaNews(alpaca, list(instruments)))
        return Sources(
            dict(instruments),
            bars,
            news=tuple(news),
            social=tuple(by_url[u] for u in dict.fromkeys(settings.social_feeds) if u in by_url),
            macro=self.fred(environ),
            companies=self.edgar(environ),
        )

    def fred(self, environ: Mapping[str, str]) -> Fred | None:
        if not (key := environ.get("FRED_API_KEY", "").strip()):
            return None
        http = self._http("FRED", REQUESTS_PER_MINUTE, per_seconds=60)
        return Fred(key, self._settings.fred_url, http, self._cache("fred"), self._clock)

    def edgar(self, environ: Mapping[str, str]) -> "Edgar | None":
        if not (identity := _identity(environ)):
            return None
        from steward.data.edgar.client import SEC_REQUESTS_PER_SECOND, Edgar

        settings, clock, store = self._settings, self._clock, self._cache("edgar")
        timeout = settings.edgar_timeout_seconds
        http = HttpClient("EDGAR", clock.now, timeout, SEC_REQUESTS_PER_SECOND)
        return Edgar(identity, settings.edgar_url, http, store, clock, settings.edgar_former_ciks)

    def yahoo(self, calendar: Calendar, session: object | None = None) -> "Yahoo":
        """Bars and quotes without Alpaca's keys. Tests must pass a local `session`."""
        from steward.data.yahoo import Yahoo

        return Yahoo(calendar, self._clock, self._cache("yahoo"), self._timeout, session)

    def earnings(self, calendar: Calendar, yahoo: "Yahoo | None") -> EarningsCalendar | None:
        """`yahoo` supplies the account's prices. Without it, Yahoo is contacted only on request."""
        url, wanted = self._settings.earnings_calendar_url, self._settings.earnings_calendar
        if not (yahoo or url if wanted is None else wanted):
            return None
        from steward.data.yahoo import REQUESTS_PER_SECOND, YahooEarnings, calendar_from

        if url:
            fetch = calendar_from(url, self._http("Earnings calendar", REQUESTS_PER_SECOND))
        else:
            # A client of its own, so that a refusal of the calendar does not hold back prices.
            fetch = self.yahoo(calendar, yahoo.session if yahoo else None).calendar_events
        return YahooEarnings(fetch, calendar, self._cache("earnings"))

    def _feeds(
        self, instruments: Mapping[str, Instrument], environ: Mapping[str, str]
    ) -> dict[str, Feed]:
        """Those of news and those of posts, by address."""
        identity = _identity(environ)
        feeds, store, hosts = {}, self._cache("feeds"), Counter[str]()
        for url in dict.fromkeys((*self._settings.feeds, *self._settings.social_feeds)):
            # Named by host alone, since the rest of a private feed's address may be its password.
            host = urlsplit(url).hostname or ""
            # The user's email address goes to the SEC, which refuses anyone without one, and to
            # nobody else.
            agent = identity if f".{host}".endswith(".sec.gov") else USER_AGENT
            if agent is None:
                continue
            hosts[host] += 1
            name = host if hosts[host] == 1 else f"{host} #{hosts[host]}"
            http = self._http(name, FEED_REQUESTS_PER_SECOND)
            feeds[url] = Feed(url, http, store, self._clock, instruments, agent)
        return feeds

    def _http(self, name: str, rate: int, per_seconds: float = 1) -> HttpClient:
        return HttpClient(name, self._clock.now, self._timeout, rate, per_seconds)

    def _cache(self, source: str) -> Cache:
        return Cache(self._root / source, self._clock, _CACHE_MB[source] * 1_000_000)


def _identity(environ: Mapping[str, str]) -> str | None:
    identity = environ.get("EDGAR_USER_AGENT", "").strip()
    if identity and not (len(identity) <= 200 and _IDENTITY.fullmatch(identity)):
        raise InputError(
            "EDGAR_USER_AGENT must be an organisation and an email address, in ASCII. "
            'Set it like "Example Research ops@example.com".'
        )
    return identity or None
