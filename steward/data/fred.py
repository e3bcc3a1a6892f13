"""Economic series from FRED, as they were known on the day."""

import math
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from urllib.parse import quote
from xml.etree import ElementTree
from zoneinfo import ZoneInfo

import fredapi

from steward.data.cache import Cache
from steward.errors import SourceDown
from steward.http import HttpClient, RequestFailed
from steward.market.clock import Clock
from steward.market.evidence import MOOD_SERIES, Observation
from steward.market.sources import STEP_ALLOWANCE

MAX_REPLY_BYTES = 20_000_000
REQUESTS_PER_MINUTE = 100

_MAX_OBSERVATIONS = 100_000
_FRESH = timedelta(hours=12)
_ST_LOUIS = ZoneInfo("America/Chicago")


class Fred:
    """A `MacroSource`. Asked about now it gives today's vintage, and otherwise the day before's.

    A vintage has no time of day, so that of a past day could hold values from after the moment.
    """

    def __init__(self, key: str, url: str, http: HttpClient, cache: Cache, clock: Clock) -> None:
        self._past = _Client(key, url, http, cache)
        self._current = _Client(key, url, http, None)
        self._clock = clock

    def series(self, series_id: str, as_of: datetime, count: int) -> list[Observation]:
        if count < 1 or series_id in MOOD_SERIES:  # those come only from files
            return []
        today = as_of.astimezone(_ST_LOUIS).date()
        if abs(self._clock.now() - as_of) <= STEP_ALLOWANCE:
            client, vintage, known_at = self._current, today, as_of
        else:
            client, vintage = self._past, today - timedelta(days=1)
            known_at = datetime.combine(today, time(), _ST_LOUIS).astimezone(UTC)
        try:
            values = client.get_series(
                quote(series_id, safe=""),
                realtime_start=vintage,
                realtime_end=vintage,
                sort_order="desc",
                # Holidays take up rows, and hold no value.
                limit=min(count + count // 10 + 10, _MAX_OBSERVATIONS),
            )
            periods = sorted((period.date(), float(value)) for period, value in values.items())
        except ValueError:
            raise SourceDown(f"FRED sent observations of {series_id} that cannot be read") from None
        return [
            Observation(period, value, known_at)
            for period, value in periods
            if math.isfinite(value) and period <= vintage
        ][-count:]


class _Client(fredapi.Fred):  # type: ignore[misc]
    """fredapi, with its one network call replaced by one that has limits and hides the key.

    That call is private, and the library offers no timeout, size limit or session in its place.
    """

    def __init__(self, key: str, url: str, http: HttpClient, cache: Cache | None) -> None:
        """Without a `cache` for today's vintage, which grows through the day."""
        # The parent's constructor would install a proxy for every user of urllib in the process.
        self.api_key = key
        self.root_url = url.rstrip("/")
        self._http = http
        self._cache = cache

    def _Fred__fetch_data(self, url: str) -> ElementTree.Element:
        if self._cache and (cached := self._cache.get(url, _FRESH)):
            return _observations(cached)
        try:
            body = self._http.get(f"{url}&api_key={quote(self.api_key)}", MAX_REPLY_BYTES)
        except RequestFailed as error:
            hint = ": check FRED_API_KEY and the series' name" if error.status == 400 else ""
            raise SourceDown(f"{error}{hint}") from None
        root = _observations(body)
        if self._cache:
            self._cache.put(url, body)
        return root


def _observations(body: bytes) -> ElementTree.Element:
    """Checked here, before fredapi reads it, so that a bad reply is never cached."""
    # Without a document type there are no entities to expand.
    if b"<!DOCTYPE" not in body.replace(b"\0", b""):
        with suppress(ElementTree.ParseError, LookupError, ValueError):
            root = ElementTree.fromstring(body)
            for row in root:
                date.fromisoformat(row.attrib["date"])
                float("nan" if row.attrib["value"] == "." else row.attrib["value"])
            if root.tag == "observations":
                return root
    raise SourceDown("FRED sent something other than a list of observations")
