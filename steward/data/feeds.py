"""News and social posts from RSS and Atom feeds."""

import hashlib
import io
import re
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import Any, TypeVar
from urllib.parse import urlsplit

import feedparser
from pydantic import TypeAdapter, ValidationError

from steward.core.instruments import Instrument
from steward.data.cache import FOREVER, Cache
from steward.data.headlines import MAX_HEADLINE_CHARS, clean, web_link
from steward.data.mentions import mentions_of
from steward.errors import PartlyDown, SourceDown
from steward.http import HttpClient
from steward.market.clock import Clock
from steward.market.evidence import Headline, Post
from steward.market.sources import STEP_ALLOWANCE

MAX_FEED_BYTES = 20_000_000
MAX_ITEMS = 20_000
MAX_POST_CHARS = 500
FEED_REQUESTS_PER_SECOND = 5
REFRESH = timedelta(minutes=5)
RETENTION = timedelta(days=14)

T = TypeVar("T")

# A feed is frozen after so many times its longest gap between items, within these bounds. The
# shorter outlasts a holiday weekend, and the longer applies while it has too few items to tell.
_IDLE_GAPS, _LEAST_IDLE, _MOST_IDLE = 3, timedelta(days=5), timedelta(days=30)
_ITEMS_FOR_GAPS = 5
_TOKEN = re.compile(r"[\w-]{16,}")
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
class _FeedState:
    polled_at: datetime | None = None
    items: dict[str, _FeedItem] = field(default_factory=dict)
    newest_at: datetime | None = None
    """When its newest item became known, or the first poll if it never had one."""
    may_idle: timedelta = _MOST_IDLE
    """How long it may go without a new item before it counts as frozen."""


_STATE = TypeAdapter(_FeedState)


@dataclass(eq=False, repr=False)  # A private feed's address may be its password.
class Feed:
    """One feed, as a `NewsSource` and a `SocialSource`.

    A feed shows only its latest items, so those seen before are kept in the cache.
    """

    url: str
    http: HttpClient
    cache: Cache
    clock: Clock
    instruments: Mapping[str, Instrument]
    user_agent: str
    _lock: threading.Lock = field(default_factory=threading.Lock, init=False)

    @property
    def name(self) -> str:
        return self.http.name

    def headlines(self, since: datetime, until: datetime) -> list[Headline]:
        def headline(known_at: datetime, item: _FeedItem) -> Headline:
            return Headline(known_at, item.title or item.summary, self.name, url=item.url)

        return self._between(since, until, headline)

    def posts(self, since: datetime, until: datetime) -> list[Post]:
        """A feed does not say how old an account is."""
        mentions = mentions_of(self.instruments)

        def post(known_at: datetime, item: _FeedItem) -> Post:
            repeats = item.summary.startswith(item.title.removesuffix("\u2026"))
            text = clean(
                item.summary if repeats else f"{item.title} {item.summary}", MAX_POST_CHARS
            )
            return Post(known_at, text, mentions.symbols(text))

        return self._between(since, until, post)

    def poll(self) -> None:
        """Adds what the feed shows now to the cache, unless it was polled a moment ago."""
        with self._lock:
            state, now = self._load(), self.clock.now()
            if state.polled_at is None or abs(now - state.polled_at) >= REFRESH:
                self._update(state, now)

    def _between(
        self, since: datetime, until: datetime, convert: Callable[[datetime, _FeedItem], T]
    ) -> list[T]:
        """A feed that is down or frozen raises PartlyDown, with what earlier polls found."""
        failure = None
        with self._lock:
            state, now = self._load(), self.clock.now()
            # However recent the last poll, what came after it would be lost to the next window.
            if state.polled_at is None or not min(until, now) <= state.polled_at <= now:
                moment = until if now - STEP_ALLOWANCE <= until <= now else now
                try:
                    state = self._update(state, moment)
                except SourceDown as error:
                    failure = str(error)
        items = [(item.known_at, item) for item in state.items.values() if item.known_at]
        items.sort(key=lambda pair: pair[0])
        found = [convert(at, item) for at, item in items if since < at <= until]
        if not (failure or found) and state.newest_at and now - state.newest_at > state.may_idle:
            failure = f"{self.name} is frozen: nothing new since {state.newest_at:%Y-%m-%d}"
        if failure:
            raise PartlyDown(failure, found)
        return found

    def _update(self, state: _FeedState, moment: datetime) -> _FeedState:
        state = _with_new_items(state, self._fetch(), moment)
        self.cache.put(self.url, _STATE.dump_json(state))
        return state

    def _load(self) -> _FeedState:
        try:
            return _STATE.validate_json(self.cache.get(self.url, FOREVER) or b"{}")
        except ValidationError:
            return _FeedState()

    def _fetch(self) -> dict[str, _FeedItem]:
        body = self.http.get(self.url, MAX_FEED_BYTES, {"User-Agent": self.user_agent})
        # A private feed may repeat its token in each link, and links are cached and journaled.
        address = urlsplit(self.url)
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
        url = web_link(entry.get("link", ""))
        # A rewritten title is a new item, since its words were not known at the old one's time.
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


def _with_new_items(state: _FeedState, current: dict[str, _FeedItem], now: datetime) -> _FeedState:
    recent = [(k, v) for k, v in state.items.items() if v.known_at and now - v.known_at < RETENTION]
    items = dict(recent[-MAX_ITEMS:])
    for identity, item in current.items():
        items[identity] = state.items.get(identity) or replace(
            item, known_at=_known_at(item.known_at, state.polled_at, now)
        )
    times = sorted({item.known_at for item in items.values() if item.known_at})
    newest_at = max(filter(None, [state.newest_at, *times[-1:]]), default=now)
    return _FeedState(now, items, newest_at, _may_idle(times))


def _may_idle(times: list[datetime]) -> timedelta:
    if len(times) < _ITEMS_FOR_GAPS:
        return _MOST_IDLE
    longest_gap = max(later - earlier for earlier, later in pairwise(times))
    return min(max(_IDLE_GAPS * longest_gap, _LEAST_IDLE), _MOST_IDLE)


def _known_at(claimed: datetime | None, last_poll: datetime | None, now: datetime) -> datetime:
    """The item's own date, held between the last poll, which lacked it, and this one.

    Otherwise a story that reached the feed late would fall in a window that was already read.
    """
    if claimed is None or claimed > now:
        return now
    if last_poll and last_poll - _LATEST_ARRIVAL < claimed <= last_poll:
        return min(now, last_poll + timedelta(seconds=1))
    return claimed
