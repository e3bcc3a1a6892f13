"""The settings of the outside services. Reading them imports no client."""

from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field

from steward.core.settings_model import SettingsModel

PAPER_URL = "https://paper-api.alpaca.markets"
DATA_URL = "https://data.alpaca.markets"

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


class AlpacaSettings(SettingsModel):
    """The Alpaca paper account, used when ALPACA_API_KEY and ALPACA_SECRET_KEY are set."""

    trading_url: str = PAPER_URL
    """Alpaca's paper host or a loopback address. Anything else is refused."""
    data_url: str = DATA_URL
    """Alpaca's market data host or a loopback address."""
    timeout_seconds: float = Field(10, gt=0, le=60)
    """The most that one request may take, from start to finish."""
