"""Buffers the order writer's journal rows, so that a failed write never holds up a stop."""

from collections.abc import Callable
from datetime import date, datetime
from typing import Any

import structlog

from steward.journal.database import Journal, JournalUnavailable
from steward.journal.records import EventKind
from steward.journal.tables import AnyRow, EventRow
from steward.market.calendar import Calendar
from steward.market.clock import Clock

log = structlog.get_logger()


class Outbox:
    """Rows are staged and then written together, so a crash never keeps half of a change.

    While the journal cannot be written they wait here, and `failure` says why.
    """

    def __init__(self, journal: Journal, clock: Clock, calendar: Calendar) -> None:
        self._journal, self._clock, self.calendar = journal, clock, calendar
        self._rows: list[AnyRow] = []
        today = self.today()
        self._event_keys = {(today, key) for key in journal.values(EventRow.key, day=today)}
        self._state: Callable[[], AnyRow] | None = None
        self._state_changed = False
        self.failure: str | None = None

    def now(self) -> datetime:
        return self._clock.now()

    def today(self) -> date:
        return self.calendar.day_of(self._clock.now())

    def when(self) -> dict[str, Any]:
        """The `day` and `at` of a row made now."""
        now = self._clock.now()
        return {"day": self.calendar.day_of(now), "at": now}

    def stage(self, *rows: AnyRow) -> None:
        self._rows.extend(rows)
        self._state_changed = True

    def stage_reading(self, row: AnyRow) -> None:
        """A row that changes no state, which then need not be written again."""
        self._rows.append(row)

    def add_to_each_write(self, state: Callable[[], AnyRow]) -> None:
        """For state that must never be stored apart from the rows that changed it."""
        self._state = state

    def write_soon(self) -> None:
        """That state has changed, perhaps with no row."""
        self._state_changed = True

    def event(
        self,
        kind: EventKind,
        message: str,
        symbol: str | None = None,
        *,
        key: str = "",
        alert: bool = True,
    ) -> None:
        """Staged once a day for each kind, symbol and key."""
        today, name = self.today(), ":".join(filter(None, (kind, symbol, key)))
        if (today, name) in self._event_keys:
            return
        self._event_keys = {event for event in self._event_keys if event[0] == today} | {
            (today, name)
        }
        (log.warning if alert else log.info)(kind.value, symbol=symbol, message=message)
        self.stage(
            EventRow(
                **self.when(), kind=kind, key=name, symbol=symbol, alert=alert, message=message
            )
        )

    def flush(self, *also: AnyRow) -> bool:
        """Write what is staged, and `also`, which is not kept if that fails.

        After a failure nothing is tried until `retry`, so a locked file costs one wait a tick.
        """
        if self.failure is None and (self._rows or also or self._state_changed):
            state = [self._state()] if self._state and (also or self._state_changed) else []
            try:
                self._journal.add(*self._rows, *also, *state)
            except JournalUnavailable as error:
                self.fail(error)
            else:
                self._rows, self._state_changed = [], False
        return self.failure is None

    def fail(self, error: JournalUnavailable) -> None:
        self.failure = str(error)
        message = f"The journal cannot be written ({error}). No entries are made; stops go on."
        self.event(EventKind.JOURNAL_DOWN, message)

    def retry(self) -> None:
        self.failure = None
