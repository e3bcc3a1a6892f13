"""The sources of a live account, and their settings."""

import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field

from steward.core.instruments import Instrument
from steward.core.settings_model import SettingsModel
from steward.data.cache import Cache
from steward.errors import InputError
from steward.http import USER_AGENT, HttpClient
from steward.market.calendar import Calendar
from steward.market.clock import Clock
from steward.market.sources import BarSource, EarningsCalendar, NewsSource, Sources

# The clients are imported where they are built, so that reading the settings stays quick.
if TYPE_CHECKING:
    from steward.data.alpaca import AlpacaData
    from steward.data.edgar.client import Edgar
    from steward.data.feeds import Feed
    from steward.data.fred import Fred
    from steward.data.yahoo import Yahoo

_CNBC = "https://search.cnbc.com/rs/search/combinedcms/view.xml?partnerId=wrss01&id="
_DEFAULT_FEEDS = (
    _CNBC + "100003114",
    _CNBC + "20910258",
    "https://feeds.marketwatch.com/marketwatch/topstories/",
    "https://feeds.bbci.co.uk/news/business/rss.xml",
    "https://feeds.npr.org/1017/rss.xml",
    "https://www.federalreserve.gov/feeds/press_all.xml",
    "https://rss.nytimes.com/services/xml/rss/nyt/Business.xml",
    "https://www.sec.gov/news/pressreleases.rss",
)
_CACHE_MB = {"feeds": 200, "fred": 50, "edgar": 2000, "yahoo": 200, "earnings": 20}
_IDENTITY = re.compile(r"[ -~]+ <?[!-~]+@[!-~]+\.[!-~]+")


def _web_address(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("write a full address, starting with https://")
    return url


_Url = Annotated[str, Field(max_length=2000), AfterValidator(_web_address)]


class SourceSettings(SettingsModel):
    """Where a live account gets its news, economic series and filings."""

    feeds: tuple[_Url, ...] = Field(_DEFAULT_FEEDS, max_length=100)
    """RSS or Atom feeds of news. An empty list switches them off."""
    social_feeds: tuple[_Url, ...] = Field((), max_length=100)
    """RSS or Atom feeds of social posts."""
    poll_minutes: int = Field(15, ge=0, le=1440)
    """How often the daemon polls each feed, day and night. With 0, only a step does."""
    alpaca_news: bool = True
    """With Alpaca's keys, read its news on the universe too, from `alpaca.data_url`."""
    fred_url: _Url = "https://api.stlouisfed.org/fred"
    """The root of FRED's API. FRED_API_KEY is sent to it."""
    edgar_url: _Url | None = None
    """A server to use in place of both www.sec.gov and data.sec.gov."""
    edgar_former_ciks: dict[str, Annotated[int, Field(gt=0, lt=10**10)]] = Field(
        default_factory=dict
    )
    """By symbol, the CIK under which a reorganised company filed before, if that is not found."""
    earnings_calendar: bool | None = None
    """Read earnings dates from Yahoo. Unset: yes, except on Alpaca with no address set below."""
    earnings_calendar_url: _Url | None = None
    """A server to use in place of Yahoo's quoteSummary, which is asked for `<url>/<symbol>`."""
    timeout_seconds: float = Field(20, gt=0, le=600)
    """The longest that one request to a feed, FRED or Yahoo may take, from start to finish."""
    edgar_timeout_seconds: float = Field(60, gt=0, le=600)
    """The same for EDGAR, whose documents are larger."""


def live_sources(
    settings: SourceSettings,
    instruments: Mapping[str, Instrument],
    bars: BarSource,
    clock: Clock,
    cache: Path,
    environ: Mapping[str, str],
    alpaca: "AlpacaData | None" = None,
) -> Sources:
    """Makes no request. FRED needs FRED_API_KEY; EDGAR and the SEC's feeds, EDGAR_USER_AGENT."""
    clients = SourceClients(settings, clock, cache)
    feeds = clients.feeds(instruments, environ)
    news: list[NewsSource] = [feeds[url] for url in dict.fromkeys(settings.feeds) if url in feeds]
    if alpaca and settings.alpaca_news:
        from steward.data.alpaca_news import AlpacaNews

        news.append(AlpacaNews(alpaca, list(instruments)))
    return Sources(
        dict(instruments),
        bars,
        news=tuple(news),
        social=tuple(feeds[url] for url in dict.fromkeys(settings.social_feeds) if url in feeds),
        macro=clients.fred(environ),
        companies=clients.edgar(environ),
    )


class SourceClients:
    """Builds each service's client, with a folder of its own under `cache`."""

    def __init__(self, settings: SourceSettings, clock: Clock, cache: Path) -> None:
        self._settings, self._clock, self._root = settings, clock, cache
        self._timeout = settings.timeout_seconds

    def fred(self, environ: Mapping[str, str]) -> "Fred | None":
        if not (key := environ.get("FRED_API_KEY", "").strip()):
            return None
        from steward.data.fred import REQUESTS_PER_MINUTE, Fred

        http = self._http("FRED", REQUESTS_PER_MINUTE, per_seconds=60)
        return Fred(key, self._settings.fred_url, http, self._cache("fred"), self._clock)

    def edgar(self, environ: Mapping[str, str]) -> "Edgar | None":
        if not (identity := _identity(environ)):
            return None
        from steward.data.edgar.client import REQUESTS_PER_SECOND, Edgar

        settings, clock, store = self._settings, self._clock, self._cache("edgar")
        http = HttpClient("EDGAR", clock.now, settings.edgar_timeout_seconds, REQUESTS_PER_SECOND)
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

    def feeds(
        self, instruments: Mapping[str, Instrument], environ: Mapping[str, str]
    ) -> "dict[str, Feed]":
        """Those of news and those of posts, by address."""
        from steward.data.feeds import REQUESTS_PER_SECOND, Feed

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
            http = self._http(name, REQUESTS_PER_SECOND)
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
