"""Headlines from Alpaca's news API, which come tagged with symbols and reach back to 2015."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta

from steward.data.alpaca import AlpacaData
from steward.data.alpaca_client import JsonObject, from_alpaca, moment, rows
from steward.data.headlines import MAX_HEADLINE_CHARS, clean, web_link
from steward.errors import PartlyDown, SourceDown
from steward.market.evidence import Headline

PAGE_SIZE = 50
MOST_PAGES_A_STEP = 40

_MAX_SOURCE_CHARS = 100
# An article edited longer than this after it appeared is old news under a new time.
_LATEST_EDIT = timedelta(days=1)


class AlpacaNews:
    """A `NewsSource`. Only an article's last wording is served, so it counts from its last edit."""

    name = "Alpaca"

    def __init__(self, data: AlpacaData, symbols: Sequence[str]) -> None:
        self._data, self._symbols = data, symbols

    def headlines(self, since: datetime, until: datetime) -> list[Headline]:
        found: list[Headline] = []
        pages = news_pages(self._data, self._symbols, since, until, MOST_PAGES_A_STEP)
        try:
            for count, page in enumerate(pages, start=1):
                found += page
                # A large universe takes several batches, which must leave requests for prices.
                if count > MOST_PAGES_A_STEP:
                    raise SourceDown(f"Alpaca's news runs past {MOST_PAGES_A_STEP} pages")
        except SourceDown as error:
            raise PartlyDown(str(error), found) from None
        return found


def news_pages(
    data: AlpacaData,
    symbols: Sequence[str],
    since: datetime,
    until: datetime,
    most_pages: int,
    *,
    oldest_first: bool = False,
) -> Iterator[list[Headline]]:
    """Yields the headlines known after `since` and by `until`, a page at a time."""
    query = {
        "start": f"{since.astimezone(UTC):%FT%TZ}",
        "end": f"{until.astimezone(UTC):%FT%TZ}",
        "sort": "asc" if oldest_first else "desc",
        "limit": PAGE_SIZE,
    }
    for page in data.pages("/v1beta1/news", symbols, query, most_pages=most_pages):
        if "news" not in page:
            raise SourceDown("Alpaca sent something other than a list of news")
        found = filter(None, map(_headline, rows(page["news"])))
        yield [headline for headline in found if since < headline.known_at <= until]


def _headline(article: JsonObject) -> Headline | None:
    created, text = moment(article.get("created_at")), _text(article, "headline")
    if created is None or not (text := clean(text, MAX_HEADLINE_CHARS)):
        return None
    edited = max(created, moment(article.get("updated_at")) or created)
    if edited - created > _LATEST_EDIT:
        return None
    tags = article.get("symbols")
    symbols = {from_alpaca(str(tag)) for tag in tags} if isinstance(tags, list) else set()
    source = clean(_text(article, "source"), _MAX_SOURCE_CHARS) or AlpacaNews.name
    return Headline(edited, text, source, tuple(sorted(symbols)), web_link(_text(article, "url")))


def _text(article: JsonObject, field: str) -> str:
    return value if isinstance(value := article.get(field), str) else ""
