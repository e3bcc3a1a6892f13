"""A live tape that keeps the order writer from waiting for Yahoo."""

import threading
from collections.abc import Collection
from datetime import datetime, timedelta

from steward.market.calendar import Calendar
from steward.market.live_tape import LiveTape
from steward.market.sources import BarSource, QuoteSource

# Yahoo takes one request for each symbol, and blocks those who ask too often.
_POLL_SECONDS = 30
_NIGHT_POLL = timedelta(minutes=30)
_DOWNTIME = timedelta(minutes=10)


class BackgroundTape(LiveTape):
    """Polls the source on a thread of its own. The account trades on the latest prices polled."""

    def __init__(self, quotes: QuoteSource, bars: BarSource, calendar: Calendar) -> None:
        super().__init__(quotes, bars, calendar, poll_seconds=_POLL_SECONDS)
        self._wanted: set[str] = set()
        self._polled_at: datetime | None = None
        self._poller: threading.Thread | None = None

    def refresh(self, symbols: Collection[str], since: datetime, now: datetime) -> None:
        calendar = self._calendar
        if now - since > _DOWNTIME and calendar.day_of(since) < calendar.day_of(now):
            # The account is about to play the days that it slept through, and only their bars can
            # say which stops were hit. Until then it has no equity for the breaker to judge.
            super().refresh(symbols, since, now)
            return
        with self._lock:
            self._wanted.update(symbols)
            busy = self._poller is not None and self._poller.is_alive()
            if busy or not self._wanted or self._is_resting(now):
                return
            request = self._wanted, since, now
            self._wanted, self._polled_at = set(), now
            self._poller = threading.Thread(
                target=super().refresh, args=request, name="tape", daemon=True
            )
            self._poller.start()

    def _is_resting(self, now: datetime) -> bool:
        if self._polled_at is None or self._calendar.is_open(now):
            return False
        # One poll after the close finds the closing prices.
        return not self._calendar.is_open(self._polled_at) and now - self._polled_at < _NIGHT_POLL
