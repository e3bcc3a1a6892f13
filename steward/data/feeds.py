"""News and social posts from RSS and Atom feeds."""

import hashlib
import io
import re
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from typing import Any
from urllib.parse import urlsplit

import feedparser
from pydantic import TypeAdapter, ValidationError

from steward.core.instruments import Instrument
from steward.data.cache import FOREVER, Cache
from steward.data.headlines import MAX_HEADLINE_CHARS, clean
from steward.data.mentions import mentions_of
from steward.errors import SourceDown
from steward.http import USER_AGENT, HttpClient
from steward.market.clock import Clock
from steward.market.evidence import Headline, Post

MAX_FEED_BYTES = 20_000_000
MAX_ITEMS = 20_000
MAX_POST_CHARS = 500
REQUESTS_PER_SECOND = 5
REFRESH = timedelta(minutes=5)
RETENTION = timedelta(days=14)

_MAX_URL_CHARS = 1000
_TOKEN = re.compile(r"[\w-]{16,}")
# A step fixes its moment, then fetches. What it finds this soon after counts as known by then.
_STEP_ALLOWANCE = timedelta(minutes=10)
# An item that turns up with a date older than this is an old story shown again.
_LATEST_ARRIVAL = timedelta(days=1)
_ITEM_TAG = re.compile(rb"<(?:item|entry)[\s>/]")
# feedparser takes quadratic time over what precedes the first element, and over an item's
# categories. The first is limited; the second, which nothing here reads, is renamed out of its way.
_MAX_PROLOGUE_BYTES = 4096
_ELEMENT = re.compile(rb"<\w")
_CATEGORY_TAG = re.compile(rb"(</?(?:\w{1,20}:)?)(?:category|subject|keywords|tags)\b", re.I)


@dataclass(frozen=True, slots=True)
class _FeedItem:
    title: str
    summary: str
    url: str
    known_at: datetime | None


@dataclass(frozen=True, slots=True)
class _Seen:
    polled_at: datetime | None = None
    items: dict[str, _FeedItem] = field(default_factory=dict)


_SEEN = TypeAdapter(_Seen)


class Feed:
    """One feed, as a `NewsSource` and a `SocialSource`.

    A feed shows only its latest items, so those seen before are kept in the cache.
    """

    def __init__(
        self,
        url: str,
        http: HttpClient,
        cache: Cache,
        clock: Clock,
        instruments: Mapping[str, Instrument],
        user_agent: str = USER_AGENT,
    ) -> None:
        self._url = url
        self._http = http
        self._cache = cache
        self._clock = clock
        self._instruments = instruments
        self._user_agent = user_agent
        self._lock = threading.Lock()

    @property
    def name(self) -> str:
        return self._http.name

    def headlines(self, since: datetime, until: datetime) -> list[Headline]:
        return [
            Headline(known_at, item.title or item.summary, self.name, url=item.url)
            for known_at, item in self._between(since, until)
        ]

    def posts(self, since: datetime, until: datetime) -> list[Post]:
        """A feed does not say how old an account is."""
        mentions, posts = mentions_of(self._instruments), []
        for known_at, item in self._between(since, until):
            repeats = item.summary.startswith(item.title.removesuffix("\u2026"))
            text = clean(
                item.summary if repeats else f"{item.title} {item.summary}", MAX_POST_CHARS
            )
            posts.append(Post(known_at, text, mentions.symbols(text)))
        return posts

    def _between(self, since: datetime, until: datetime) -> list[tuple[datetime, _FeedItem]]:
        with self._lock:
            seen, now = self._recall(), self._clock.now()
            if seen.polled_at is None or now - seen.polled_at >= REFRESH:
                moment = until if now - _STEP_ALLOWANCE <= until <= now else now
                seen = _with_new_items(seen, self._poll(), moment)
                self._cache.put(self._url, _SEEN.dump_json(seen))
        items = [(item.known_at, item) for item in seen.items.values() if item.known_at]
        return sorted((pair for pair in items if since < pair[0] <= until), key=lambda p: p[0])

    def _recall(self) -> _Seen:
        try:
            return _SEEN.validate_json(self._cache.get(self._url, FOREVER) or b"{}")
        except ValidationError:
            return _Seen()

    def _poll(self) -> dict[str, _FeedItem]:
        body = self._http.get(self._url, MAX_FEED_BYTES, {"User-Agent": self._user_agent})
        # A private feed may repeat its token in each link, and links are cached and journaled.
        address = urlsplit(self._url)
        tokens = _TOKEN.findall(f"{address.path} {address.query}")
        tokens += filter(None, [address.password])
        return {
            identity: replace(item, url="") if any(t in item.url for t in tokens) else item
            for identity, item in read_feed(body, self.name).items()
        }


def read_feed(body: bytes, name: str) -> dict[str, _FeedItem]:
    """Items by identity, with the date that they claim."""
    markup = body.replace(b"\0", b"")  # So that UTF-16 is searched too.
    not_a_feed = SourceDown(f"{name} sent something other than an RSS or Atom feed")
    if not _ELEMENT.search(markup, 0, _MAX_PROLOGUE_BYTES):
        raise not_a_feed
    if b"<!ENTITY" in markup:
        raise SourceDown(f"{name} declares XML entities, which are not read")
    if len(_ITEM_TAG.findall(markup)) > MAX_ITEMS:
        raise SourceDown(f"{name} holds over {MAX_ITEMS:,} items, the limit")
    # Bare bytes would be tried as a file's path.
    stream = io.BytesIO(_CATEGORY_TAG.sub(rb"\1unread", body))
    try:
        feed = feedparser.parse(stream, sanitize_html=False, resolve_relative_uris=False)
    except Exception as error:  # Its lenient parser fails in many ways on bad XML.
        raise SourceDown(f"{name} sent a feed that cannot be read") from error
    if not feed.get("version") or (feed.bozo and not feed.entries):
        raise not_a_feed
    items = {}
    for entry in feed.entries:
        title = clean(entry.get("title", ""), MAX_HEADLINE_CHARS)
        summary = clean(entry.get("summary", ""), MAX_POST_CHARS)
        link = entry.get("link", "")
        fit = link.startswith(("https://", "http://")) and link.isprintable()
        url = link if fit and len(link) <= _MAX_URL_CHARS else ""
        # A rewritten title is a new item: the old one's time must not vouch for the new words.
        identity = hashlib.sha256(f"{url} {title or summary}".encode()).hexdigest()[:16]
        if title or summary:
            items[identity] = _FeedItem(title, summary, url, _published(entry))
    return items


def _published(entry: Any) -> datetime | None:
    # Looked up as a plain dict, since feedparser warns when it falls back from one to the other.
    parts = dict.get(entry, "published_parsed") or dict.get(entry, "updated_parsed")
    try:
        return datetime(*parts[:6]).replace(tzinfo=UTC) if parts else None  # noqa: DTZ001
    except ValueError:
        return None


def _with_new_items(seen: _Seen, current: dict[str, _FeedItem], now: datetime) -> _Seen:
    recent = [(k, v) for k, v in seen.items.items() if v.known_at and now - v.known_at < RETENTION]
    items = dict(recent[-MAX_ITEMS:])
    for identity, item in current.items():
        items[identity] = seen.items.get(identity) or replace(
            item, known_at=_known_at(item.known_at, seen.polled_at, now)
        )
    return _Seen(now, items)


def _known_at(claimed: datetime | None, last_poll: datetime | None, now: datetime) -> datetime:
    """The item's own date, held between the last poll, which lacked it, and this one.

    Otherwise a story that reached the feed late would fall in a window that was already read.
    """
    if claimed is None or claimed > now:
        return now
    if last_poll and last_poll - _LATEST_ARRIVAL < claimed <= last_poll:
        return min(now, last_poll + timedelta(seconds=1))
    return claimed
