"""Starts each step when it is due, tries it again if it fails, and records it if it is missed.

The journal is the schedule: what is outstanding is read from it, so downtime needs no special case.
"""

from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime, timedelta
from functools import partial

import structlog

from steward.day.timetable import Slot
from steward.day.trader import Trader
from steward.journal.database import JournalUnavailable
from steward.journal.records import Step, StepStatus
from steward.journal.tables import StepRow
from steward.market.calendar import Session
from steward.scheduler.expected_steps import NOT_RUNNING, is_expected, note_first_run
from steward.scheduler.faults import Faults
from steward.scheduler.order_loop import OrderLoop

log = structlog.get_logger()

# Starts are counted in the journal, so a step that takes the process down with it is bounded too.
MOST_TRIES = 10
_FIRST_RETRY = timedelta(minutes=1)
_SLOWEST_RETRY = timedelta(minutes=30)
# Steps take turns, but one that has run this long no longer holds up the next.
_LONGEST_TURN = timedelta(minutes=10)
_FRESH_VIEW = timedelta(seconds=30)
_SETTLED = "settled_before"


class StepScheduler:
    def __init__(
        self,
        trader: Trader,
        order_loop: OrderLoop,
        faults: Faults,
        launch: Callable[[Callable[[], None]], object],
        is_ready: Callable[[Slot, Session], bool] = lambda slot, session: True,
    ) -> None:
        """`launch` runs a step on another thread. A step that is due waits until it `is_ready`."""
        self._trader, self._order_loop = trader, order_loop
        self._faults, self._launch, self._is_ready = faults, launch, is_ready
        now = trader.clock.now()
        self._began = note_first_run(trader.journal, now)
        stored = trader.journal.state(_SETTLED)
        self._from = date.fromisoformat(stored) if stored else trader.calendar.day_of(self._began)
        self._running: dict[tuple[date, Step], datetime] = {}
        self._retry_at: dict[tuple[date, Step], datetime] = {}
        self._next_due = now

    @property
    def is_busy(self) -> bool:
        return bool(self._running)

    def start_due(self) -> datetime:
        """Starts the steps that are due, and returns when the timetable or a retry next has one.

        Call it after each tick as well: a step waits for a fresh tick, and its end brings one on.
        """
        now = self._trader.clock.now()
        self._next_due = now + _SLOWEST_RETRY
        if not self._order_loop.beat.journal_failure:
            with suppress(JournalUnavailable):  # The order loop reports it.
                self._check_sessions(now)
        return self._next_due

    def _check_sessions(self, now: datetime) -> None:
        trader, today = self._trader, self._trader.calendar.day_of(now)
        unsettled = today
        for session in trader.calendar.sessions(self._from, today):
            # Before the journal is read, or a step that ends in between would be started again.
            running = set(self._running)
            for slot in trader.outstanding(session):
                if not is_expected(slot, session, self._began):
                    continue
                is_running = (session.day, slot.step) in running
                if is_running or not self._start_if_due(slot, session, now):
                    unsettled = min(unsettled, session.day)
        if unsettled > self._from:
            trader.journal.set_state(_SETTLED, unsettled.isoformat())
            self._from = unsettled
            for key in [key for key in list(self._retry_at) if key[0] < unsettled]:
                del self._retry_at[key]

    def _start_if_due(self, slot: Slot, session: Session, now: datetime) -> bool:
        """Returns True once the step is given up and recorded as missed."""
        key = session.day, slot.step
        turn = max((at + _LONGEST_TURN for at in list(self._running.values())), default=slot.start)
        due = max(slot.start, self._retry_at.get(key, now), min(turn, slot.end - _LONGEST_TURN))
        if now < min(due, slot.end):
            self._next_due = min(self._next_due, due, slot.end)
            return False
        rows = self._trader.journal.rows(StepRow, day=session.day, step=slot.step)
        tries = sum(row.status is StepStatus.STARTED for row in rows)
        if now >= slot.end or tries >= MOST_TRIES:
            why = self._why_missed(slot, rows, tries)
            self._trader.record(slot.step, session, StepStatus.MISSED, why)
            log.warning("step_missed", step=slot.step.value, day=str(session.day), cause=why)
            return True
        if not self._is_ready(slot, session):
            return False
        view, since = self._trader.writer.view, max(slot.start, now - _FRESH_VIEW)
        if view is None or view.snapshot.at < since:
            # So an outage of the broker uses up no tries.
            self._order_loop.wake(unless_since=since)
        else:
            self._running[key] = now
            self._launch(partial(self._run, slot.step, session, tries))
        return False

    def _why_missed(self, slot: Slot, rows: list[StepRow], tries: int) -> str:
        if rows:
            last = rows[-1].detail or "it was interrupted"
            return f"unfinished after {tries} {'try' if tries == 1 else 'tries'}: {last}"
        if self._order_loop.beat.started_at >= slot.end:
            return NOT_RUNNING
        return "the broker or the journal was unavailable, or the machine was asleep"

    def _run(self, step: Step, session: Session, earlier_tries: int) -> None:
        key, finished = (session.day, step), False
        bound = log.bind(step=step.value, day=str(session.day))
        try:
            bound.info("step_started")
            if finished := self._trader.run(step, session):
                bound.info("step_done")
        except Exception as error:  # noqa: BLE001 - a bug in one step must not end the schedule
            cause = self._faults.describe(error)
            bound.error("step_failed", cause=cause, traceback=self._faults.trace(error))
            with suppress(JournalUnavailable):
                self._trader.record(step, session, StepStatus.FAILED, cause)
        finally:
            if not finished:
                pause = min(_FIRST_RETRY * 2**earlier_tries, _SLOWEST_RETRY)
                self._retry_at[key] = self._trader.clock.now() + pause
            del self._running[key]
            self._order_loop.wake()
