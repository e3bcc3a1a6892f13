"""Ticks the order writer, which is also the breaker. It waits for no step, model or feed."""

import threading
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta

import structlog

from steward.broker.protocol import BrokerUnavailable
from steward.day.live import LiveConnections, bind
from steward.day.trader import Trader
from steward.errors import InputError
from steward.execution.writer import TICK
from steward.home import Home
from steward.journal.database import JournalUnavailable
from steward.journal.provenance import write_last_snapshot
from steward.journal.tables import CommandRow
from steward.scheduler.faults import Faults
from steward.scheduler.heartbeat import Heartbeat, write_heartbeat

log = structlog.get_logger()

# A settled tick is three requests, so this takes 12 of Alpaca's 200 a minute.
_IDLE_OPEN = timedelta(seconds=15)
# Half the age at which steps refuse the writer's view.
_IDLE_CLOSED = timedelta(minutes=1)
_COMMAND_POLL = timedelta(seconds=0.2)


class OrderLoop:
    def __init__(
        self,
        home: Home,
        trader: Trader,
        connections: LiveConnections,
        faults: Faults,
        give_up: Callable[[InputError], None],
        on_wake: Callable[[], None],
        on_tick: Callable[[], None],
    ) -> None:
        """`give_up` is called if the account turns out not to be this home's.

        `on_wake` must bring about a call of `tick_if_due`. `on_tick` is called after each tick.
        """
        self._on_wake, self._on_tick = on_wake, on_tick
        self._home, self._trader, self._connections = home, trader, connections
        self._faults, self._give_up = faults, give_up
        now = trader.clock.now()
        self._began = self._due = now
        self._woken = threading.Event()
        self._command: int | None = None
        self._bound = False
        self.beat = Heartbeat(now, now)
        """Replaced after each tick. Any thread may read it."""
        write_heartbeat(home, self.beat)

    def wake(self, unless_since: datetime | None = None) -> None:
        """Asks for a tick now, unless one has begun since that moment."""
        if unless_since is None or self._began < unless_since:
            self._woken.set()
            self._on_wake()

    def check_commands(self) -> datetime:
        """Asks for a tick if an operator has left a command. Returns when to check again.

        It has to poll: commands come from other processes, and SQLite announces no write.
        """
        journal = self._trader.journal
        with suppress(JournalUnavailable), journal.reserved_connection():
            if (newest := journal.newest_ids([CommandRow])[0]) != self._command:
                self._command = newest
                self.wake()
        return self._trader.clock.now() + _COMMAND_POLL

    def tick_if_due(self) -> datetime:
        """Ticks if it is time or was asked for. Returns when the next tick is due."""
        now = self._trader.clock.now()
        if self._woken.is_set() or not self._began <= now < self._due:
            self._woken.clear()
            self._began, self._due = now, now + TICK
            with self._trader.journal.reserved_connection():
                tick_failure = self._tick()
                self._write_heartbeat(self._write_snapshot(), tick_failure)
            self._on_tick()
        return self._due

    def _tick(self) -> str | None:
        """Returns what went wrong, if anything did."""
        trader = self._trader
        try:
            if not self._bound:
                bind(self._home, trader.journal, self._connections)
                self._bound = True
            asked = trader.writer.tick()
            self._connections.save()
            now = trader.clock.now()
            idle = _IDLE_OPEN if trader.calendar.is_open(now) else _IDLE_CLOSED
            self._due = min(asked, now + idle)
        except BrokerUnavailable as error:
            self._faults.report(cause := f"Trading waits until the account is confirmed: {error}")
            return cause
        except Exception as error:  # noqa: BLE001 - the breaker must be there for the next tick
            if isinstance(error, InputError) and not self._bound:
                self._give_up(error)
                return str(error)
            cause = self._faults.describe(error)
            self._faults.report(f"A tick failed with {cause}", error)
            # The writer's memory may be half changed. But while the journal is down that memory
            # holds rows that are nowhere else, and one fresh start for a run of failures is enough.
            if not (self.beat.tick_failure or self.beat.journal_failure):
                with suppress(JournalUnavailable):
                    trader.restart_writer()
            return cause
        return None

    def _write_snapshot(self) -> str | None:
        """Returns why the journal cannot be written, if it cannot."""
        writer = self._trader.writer
        if writer.journal_failure or writer.view is None:
            return writer.journal_failure
        try:
            write_last_snapshot(self._trader.journal, writer.view.snapshot)
        except JournalUnavailable as error:
            return str(error)
        return None

    def _write_heartbeat(self, journal_failure: str | None, tick_failure: str | None) -> None:
        before, now = self.beat.journal_failure, self._trader.clock.now()
        self.beat = Heartbeat(self.beat.started_at, now, journal_failure, tick_failure)
        write_heartbeat(self._home, self.beat)
        if journal_failure and not before:
            log.error("journal_unavailable", cause=journal_failure)
        elif before and not journal_failure:
            self._faults.report(f"The journal could not be written ({before}). It can again.")
