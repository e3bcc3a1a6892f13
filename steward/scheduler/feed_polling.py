"""Polls the feeds around the clock, since a feed holds only its latest items."""

from collections.abc import Sequence
from datetime import datetime, timedelta

import structlog

from steward.data.feeds import Feed
from steward.errors import SourceDown
from steward.market.clock import Clock

log = structlog.get_logger()


class FeedPoller:
    """A job for `JobRunner`. A run polls one feed, so a shutdown waits for one request."""

    def __init__(self, feeds: Sequence[Feed], clock: Clock, interval: timedelta) -> None:
        self._clock, self._interval = clock, interval
        self._tried_at: dict[Feed, datetime | None] = dict.fromkeys(feeds)
        self._failing: set[Feed] = set()

    def poll_next(self) -> datetime:
        now = self._clock.now()
        feed = min(self._tried_at, key=self._due)
        if self._due(feed) <= now:
            self._tried_at[feed] = now
            self._poll(feed)
        return min(map(self._due, self._tried_at))

    def _due(self, feed: Feed) -> datetime:
        tried_at, now = self._tried_at[feed], self._clock.now()
        # A time in the future is from before the clock was set back.
        return tried_at + self._interval if tried_at and tried_at <= now else now - self._interval

    def _poll(self, feed: Feed) -> None:
        """An outage is logged once. The next step reports it, if it lasts until then."""
        try:
            feed.poll()
        except SourceDown as error:
            if feed not in self._failing:
                log.warning("feed_not_polled", feed=feed.name, cause=str(error))
            self._failing.add(feed)
        else:
            self._failing.discard(feed)
