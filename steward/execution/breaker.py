"""The daily-loss circuit breaker. It needs no model, no other step and no reply of the broker."""

import os
from contextlib import suppress
from datetime import date, datetime, timedelta
from pathlib import Path

from steward.core.arithmetic import breaker_trips
from steward.core.breaker import next_check
from steward.core.limits import Limits
from steward.execution.outbox import Outbox
from steward.journal.columns import adapter
from steward.journal.database import Journal
from steward.journal.records import EventKind
from steward.journal.tables import BreakerRow
from steward.market.calendar import Session

_CONFIRM = timedelta(seconds=10)
_ALERT_AFTER = timedelta(minutes=5)


class Breaker:
    def __init__(self, journal: Journal, outbox: Outbox, limits: Limits) -> None:
        self._outbox, self._limits = outbox, limits
        self._last_check = next(iter(journal.last_written(BreakerRow)), None)
        self._file = _TripFile(journal.path.with_suffix(".trip"))
        self.unproven_since: datetime | None = None
        self.doubtful_since: datetime | None = None
        """When the check that is still due was first made on figures that disagree."""
        if (trip := self._file.read()) and trip[0] == outbox.today():
            self.restore(*trip[1:])

    def halted(self, day: date) -> bool:
        """Nothing lifts a halt but the date changing."""
        last = self._last_check
        return last is not None and last.day == day and last.tripped

    def due_at(self, session: Session) -> datetime | None:
        """The session's next check, or None if it has no more."""
        last = self._last_check
        due = next_check(session.open, last.at if last and last.day == session.day else None)
        if session.lunch and session.lunch[0] <= due < session.lunch[1]:
            due = session.lunch[1]
        return None if self.halted(session.day) or due >= session.close else due

    def check(
        self,
        equity: float | None,
        previous: float | None,
        doubt: str | None,
        proven: bool,
        now: datetime,
    ) -> bool:
        """Test our own equity figure, and say whether it tripped. In doubt, the check stays due.

        A loss that is not `proven` rests on one reply, and must show for a few ticks.
        """
        lost_since, self.unproven_since = self.unproven_since, None
        if equity is None or previous is None:
            self._postpone_check("equity or the previous close is unknown", now)
            return False
        tripped = breaker_trips(equity, previous, self._limits.max_daily_loss)
        if tripped and not proven and now - (lost_since or now) < _CONFIRM:
            self.unproven_since = lost_since or now
            return False
        if doubt and not tripped:
            self._postpone_check(
                f"{doubt}. Our own sum shows {equity / previous - 1:+.2%} today", now
            )
            return False
        self._record(equity, previous, tripped)
        if tripped:
            message = (
                f"Equity is down {1 - equity / previous:.2%} since the last close. "
                "Trading is halted for the day and everything is being sold."
            )
            self._outbox.event(EventKind.BREAKER, message)
            if not self._outbox.flush():
                self._file.write(self._outbox.today(), equity, previous)
        return tripped

    def restore(self, equity: float, previous: float) -> None:
        """Latch a trip of today that the journal could not take."""
        if not self.halted(self._outbox.today()):
            self._record(equity, previous, tripped=True)
            message = (
                "The breaker tripped earlier today, while the journal could not be written. "
                "Trading stays halted for the day and everything is being sold."
            )
            self._outbox.event(EventKind.BREAKER, message)

    def _record(self, equity: float, previous: float, tripped: bool) -> None:
        when, self.doubtful_since = self._outbox.when(), None
        row = BreakerRow(**when, equity=equity, previous_equity=previous, tripped=tripped)
        self._outbox.stage_reading(row)
        self._last_check = row

    def _postpone_check(self, doubt: str, now: datetime) -> None:
        if self.doubtful_since is None or now - self.doubtful_since > timedelta(hours=12):
            self.doubtful_since = now
        if now - self.doubtful_since >= _ALERT_AFTER:
            message = (
                f"The breaker's check has been in doubt for five minutes: {doubt}. It repeats "
                "every tick, and sells only on a loss that our own sum shows."
            )
            self._outbox.event(EventKind.DOUBTFUL_CHECK, message)


class _TripFile:
    """Made in advance and overwritten in place, so that a full disk still has room for it."""

    _SIZE = 128
    _TRIP = tuple[date, float, float]

    def __init__(self, path: Path) -> None:
        self._path = path
        with suppress(OSError), path.open("xb") as file:
            file.write(b" " * self._SIZE)

    def read(self) -> tuple[date, float, float] | None:
        try:
            day, equity, previous = adapter(self._TRIP).validate_json(self._path.read_bytes())
        except (OSError, ValueError):
            return None
        return day, equity, previous

    def write(self, day: date, equity: float, previous: float) -> None:
        # If this fails too, the ids of the breaker's sales at the broker tell of the trip.
        with suppress(OSError), self._path.open("r+b", buffering=0) as file:
            file.write(adapter(self._TRIP).dump_json((day, equity, previous)).ljust(self._SIZE))
            os.fsync(file.fileno())
