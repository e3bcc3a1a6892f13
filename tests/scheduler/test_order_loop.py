import sqlite3
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import pytest

from steward.core.reasons import Reason
from steward.day.live import open_connections
from steward.journal.records import Command
from steward.journal.tables import BreakerRow, FaultRow, GoalEndRow
from steward.operations.problems import ProblemKind
from steward.scheduler.daemon import Daemon
from tests.support.live_home import MONDAY, after_open, invoke, live_home
from tests.support.trading import buy


class Buggy:
    """A broker whose library raises what nobody expects."""

    def __init__(self):
        self.failing = False

    def around(self, broker):
        self._broker = broker
        return self

    def __getattr__(self, name):
        if self.failing and name == "positions":
            raise ZeroDivisionError("in the library")
        return getattr(self._broker, name)


def test_an_unexpected_exception_is_reported_once_and_loses_neither_command_nor_breaker(tmp_path):
    broker = Buggy()
    with (
        live_home(tmp_path, after_open(MONDAY, 335)) as live,
        live.lanes(wrap=broker.around) as lanes,
    ):
        live.broker.trade_by_hand("by-hand", buy("SPY", 10))
        lanes.run_due()
        broker.failing = True
        live.command(Command.FLATTEN)
        lanes.go(live.clock.now(), 30)
        assert [problem.kind for problem in live.status().problems] == [ProblemKind.WRITER]
        assert len(live.rows(FaultRow)) == live.receiver.text.count("ZeroDivisionError") == 1

        broker.failing = False
        lanes.go(after_open(MONDAY, 360))
        assert not live.held() and live.status().is_alive
        assert live.rows(BreakerRow)[-1].at == after_open(MONDAY, 360)
        assert "ZeroDivisionError" in invoke("log", home=live.home, clock=live.clock).stdout


def test_a_damaged_journal_stops_entries_but_not_the_breaker(tmp_path):
    with live_home(tmp_path, after_open(MONDAY, 335)) as live, live.lanes() as lanes:
        live.broker.trade_by_hand("by-hand", buy("SPY", 100))
        lanes.go(live.clock.now(), 60)
        live.journal.close()
        with live.home.journal_path.open("r+b") as file:
            file.write(b"overwritten" * 10)
        live.lose(0.04)
        lanes.go(after_open(MONDAY, 360))
        assert not live.held() and "not a database" in live.receiver.text


def test_an_idle_writer_spares_the_rate_limit_yet_obeys_a_command_at_once(tmp_path):
    with live_home(tmp_path, after_open(MONDAY, 381)) as live, live.lanes() as lanes:
        live.broker.trade_by_hand("by-hand", buy("SPY", 10))
        lanes.go(live.clock.now(), 30)
        before = len(live.alpaca.requests)
        lanes.go(live.clock.now(), 60)
        assert 0 < len(live.alpaca.requests) - before <= 14
        live.command(Command.FLATTEN, "SPY")
        lanes.tick()
        assert not live.held()


def test_a_plan_is_not_bought_while_the_journal_is_locked(tmp_path):
    with live_home(tmp_path, after_open(MONDAY, 5)) as live, live.lanes() as lanes:
        while "morning" not in live.steps("done"):
            lanes.tick()
            lanes.start_steps()
        with closing(sqlite3.connect(live.home.journal_path)) as other_program:
            other_program.execute("BEGIN IMMEDIATE")
            lanes.tick()
        lanes.go(live.clock.now() + timedelta(minutes=1))
        assert not live.broker.orders()
        assert {row.reason for row in live.rows(GoalEndRow)} == {Reason.JOURNAL_DOWN}
        assert "could not be written (journal.db: database is locked)" in live.receiver.text


def open_files_of(journal):
    files = (descriptor.resolve() for descriptor in Path("/proc/self/fd").iterdir())
    return sorted(file.name for file in files if str(file).startswith(str(journal.path.resolve())))


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_crowd_of_readers_holds_up_no_order_and_leaves_no_open_file(tmp_path):
    reading, release, stopping = threading.Semaphore(0), threading.Event(), threading.Event()

    def read_at_length():
        with journal.batch():
            journal.count(FaultRow)
            reading.release()
            release.wait()

    with (
        live_home(tmp_path, after_open(MONDAY, 381), "[backups]\nevery_hours = 0") as live,
        live.home.journal() as journal,
        ThreadPoolExecutor(21) as threads,
    ):
        (tmp_path / "daemon.log").touch()
        live.broker.trade_by_hand("by-hand", buy("SPY", 10))
        connections = open_connections(live.home, live.clock)
        daemon = Daemon(live.home, journal, live.clock, connections, lambda: True)
        live.journal.count(FaultRow)  # The test's own connection.
        before = open_files_of(journal)
        try:
            readers = [threads.submit(read_at_length) for _ in range(20)]
            for _ in range(4):
                reading.acquire()
            threads.submit(daemon.run, stopping)
            live.wait_for(live.covered, patience=30)
            live.command(Command.FLATTEN, "SPY")
            live.wait_for(lambda: not live.held(), patience=30)
        finally:
            release.set()
            stopping.set()
        for reader in readers:
            reader.result()
        assert open_files_of(journal) == before
