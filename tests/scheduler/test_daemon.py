"""A real `steward run`, on a fast clock, against loopback Alpaca and Anthropic servers."""

import json
import os
import resource
import signal
import sqlite3
import sys
import threading
import zlib
from collections import Counter
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import pytest
from sqlmodel import select

from steward.agents.inputs import DeskInputs
from steward.backup import back_up
from steward.core.orders import Side
from steward.errors import InputError
from steward.journal.provenance import read_last_snapshot
from steward.journal.records import Command, Outcome, Step, StepStatus
from steward.journal.tables import (
    BreakerRow,
    CallRow,
    DecisionRow,
    DocumentRow,
    FillRow,
    GoalEndRow,
    StepRow,
)
from steward.operations.problems import ProblemKind
from steward.operations.status import Health, TradingState
from tests.support import alpaca_server
from tests.support.fast_clock import FastClock
from tests.support.live_home import CALENDAR, MONDAY, LiveHome, after_open, invoke, small_market
from tests.support.model_server import KEY, ModelServer
from tests.support.sources import STALL, SourceServer

pytestmark = pytest.mark.long

SPEED = 15
DONE = StepStatus.DONE
# The last is in the addresses of both the notifications and the ping.
SECRETS = KEY, alpaca_server.KEY, alpaca_server.SECRET, "made-up-token"


@pytest.fixture
def clock(tmp_path):
    clock = FastClock(tmp_path / "clock")
    clock.set(after_open(MONDAY, -61), 0)
    return clock


def start(live):
    """Time stands still while Python starts, however busy the machine is."""
    live.clock.set(now := live.clock.now() + timedelta(seconds=1), 0)
    daemon = live.spawn("run")
    live.wait_for(lambda: (snapshot := read_last_snapshot(live.journal)) and snapshot.at >= now)
    live.clock.set(now, SPEED)
    return daemon


def test_feeds_are_polled_at_the_weekend_and_a_hung_one_delays_no_order(tmp_path, clock):
    saturday = after_open(MONDAY, 0) - timedelta(days=2)
    clock.set(saturday, 0)
    with SourceServer() as server, LiveHome(tmp_path / "home", small_market(), clock) as live:
        feeds = [
            server.feed("/news", [("Weekend deal", saturday)]),
            server.feed("/frozen", [("Last year", saturday - timedelta(days=365))]),
            server.feed("/hung", STALL),
        ]
        settings = live.home.settings_path
        polled = f"feeds = {feeds}\ntimeout_seconds = 600"
        settings.write_text(settings.read_text().replace("feeds = []", polled))
        start(live)
        live.wait_for(lambda: server.hits("/hung"))
        clock.set(later := saturday + timedelta(hours=2), SPEED)
        live.wait_for(lambda: read_last_snapshot(live.journal).at >= later)
        assert server.hits("/hung") == 1

        server.feed("/news", [])
        server.feed("/hung", [])
        server.release()
        live.alpaca.publish(later, "Tagged by Alpaca", [min(small_market().instruments)])
        clock.set(after_open(MONDAY, 15), SPEED)
        live.wait_for(lambda: "morning" in live.steps(DONE))
        evidence = live.journal.recorded_input(MONDAY, Step.MORNING, DeskInputs).evidence
        assert [h.text for h in evidence.headlines] == ["Tagged by Alpaca", "Weekend deal"]
        assert "frozen" in str(live.status().problems)


def shadow_steps_done(live):
    (path,) = live.home.path.glob("shadows/rules/**/journal.db")
    with closing(sqlite3.connect(path)) as journal:
        return journal.execute("select count(*) from steps where status = 'done'").fetchone()[0]


def test_a_whole_day_survives_sigkill_in_mid_order_and_a_hung_model(tmp_path, clock):
    answering, hanging = threading.Event(), threading.Event()

    def script(request):
        if not answering.is_set():
            hanging.set()
            answering.wait()

    def kill_before_the_reply(request):
        if request.method == "POST":
            live.alpaca.on_request = None
            daemon.kill()
            daemon.wait()

    def hang_at(moment):
        answering.clear()
        hanging.clear()
        clock.set(moment, SPEED)
        live.wait_for(hanging.is_set)

    answering.set()
    with (
        ModelServer(script) as models,
        LiveHome(
            tmp_path / "home", small_market(), clock, 'mind = "model"', **models.environ
        ) as live,
    ):
        live.callback(answering.set)
        live.alpaca.on_request = kill_before_the_reply
        daemon = start(live)
        live.wait_for(lambda: live.steps(DONE) == ["premarket"])
        clock.set(after_open(MONDAY, 5), SPEED)
        assert daemon.wait(90) == -signal.SIGKILL
        assert live.held() and not live.rows(FillRow)
        assert live.status().state is TradingState.STOPPED

        daemon = start(live)
        live.wait_for(lambda: len(live.rows(GoalEndRow)) == len(wanted(live)))
        hang_at(after_open(MONDAY, 195))
        clock.set(check := max(clock.now(), after_open(MONDAY, 210)), SPEED)
        live.wait_for(lambda: live.rows(BreakerRow)[-1].at >= check)
        assert "midday" not in live.steps(DONE)
        answering.set()
        for count, minutes in enumerate((210, 360, 390, 420, 435), 3):
            clock.set(max(clock.now(), after_open(MONDAY, minutes)), SPEED)
            live.wait_for(lambda count=count: len(live.steps(DONE)) == count)
            # A jump of the clock past a step that the default shadow has yet to run would miss it.
            live.wait_for(lambda count=count: shadow_steps_done(live) >= count)
        live.wait_for(lambda: f"Close of {MONDAY}" in live.receiver.text)

        assert live.steps(DONE) == [step.value for step in Step]
        bought, net = Counter(), Counter()
        for fill in live.broker.executions:
            bought[fill.symbol] += fill.shares * (fill.side is Side.BUY)
        for row in live.rows(FillRow):
            net[row.symbol] += row.fill.shares * (1 if row.fill.side is Side.BUY else -1)
        assert +bought == wanted(live)
        assert +net == live.held() == live.covered() != {}
        told = live.receiver.text.splitlines()
        assert len(told) == len(set(told))
        live.wait_for(lambda: live.receiver.pings)
        assert (live.status().state, live.status().health) == (TradingState.ACTIVE, Health.OK)

        hang_at(after_open(tuesday := MONDAY + timedelta(1), 5))
        daemon.terminate()
        assert daemon.wait(60) == 0
        # The morning is left to resume, not closed with failed calls and no plan.
        assert not live.rows(DecisionRow, day=tuesday)
        assert not live.rows(CallRow, outcome=Outcome.FAILED)
        assert {json.loads(line)["level"] for line in live.log.splitlines()} == {"info"}
        kept = everything_written(live)
        assert b"Scripted summary" in kept and b'"max_daily_loss"' in kept
        assert [secret for secret in SECRETS if secret.encode() in kept] == []


@pytest.mark.skipif(sys.platform != "linux", reason="signals one thread of another process")
def test_sigterm_stops_the_daemon_when_a_worker_thread_receives_it(tmp_path, clock):
    with LiveHome(tmp_path / "home", small_market(), clock) as live:
        daemon = start(live)
        live.wait_for(lambda: live.steps(DONE) == ["premarket"])
        threads = {int(task.name) for task in Path(f"/proc/{daemon.pid}/task").iterdir()}
        # Linux offers a signal first to the thread whose id was given. The oldest outlive the test.
        os.kill(min(threads - {daemon.pid}), signal.SIGTERM)
        assert daemon.wait(30) == 0


def test_a_step_and_a_command_do_not_wait_for_the_next_idle_tick(tmp_path, clock):
    """At the true speed, where no jump of the clock wakes the jobs, idle ticks are 60 s apart."""
    with LiveHome(tmp_path / "home", small_market(), clock) as live:
        daemon = live.spawn("run")
        live.wait_for(lambda: read_last_snapshot(live.journal))
        clock.set(after_open(MONDAY, -60) - timedelta(seconds=2), 1)
        live.wait_for(lambda: live.steps(DONE) == ["premarket"], patience=40)
        ended = live.rows(StepRow, status=DONE)[0].at
        live.wait_for(lambda: read_last_snapshot(live.journal).at >= ended, patience=40)
        left = clock.now()
        live.command(Command.PAUSE)
        live.wait_for(lambda: read_last_snapshot(live.journal).at >= left, patience=40)
        daemon.terminate()
        assert daemon.wait(60) == 0


def test_sighup_restarts_on_sound_settings_and_keys_and_on_no_others(tmp_path, clock):
    with LiveHome(tmp_path / "home", small_market(), clock) as live:
        daemon = start(live)
        live.wait_for(lambda: live.steps(DONE) == ["premarket"])
        live.wait_for(lambda: list(live.home.backups.glob("scheduled-*")))
        clock.set(clock.now(), 0)
        since, settings, env = (
            live.status().running_since,
            live.home.settings_path,
            live.home.path / ".env",
        )
        for file, right, wrong, cause in (
            (settings, "feeds =", "fedes =", "Did you mean sources.feeds?"),
            (env, alpaca_server.SECRET, "mistyped-secret", "The account cannot be opened"),
        ):
            file.write_text((text := file.read_text()).replace(right, wrong))
            daemon.send_signal(signal.SIGHUP)
            live.wait_for(lambda cause=cause: cause in str(live.status().unread_alerts))
            file.write_text(text)
        assert live.status().running_since == since and "restarting" not in live.log

        settings.write_text(settings.read_text() + "[limits]\nmax_name_weight = 0.07\n")
        daemon.send_signal(signal.SIGHUP)
        live.wait_for(lambda: live.log.count('"started"') == 2)
        clock.set(after_open(MONDAY, 5), SPEED)
        live.wait_for(lambda: "morning" in live.steps(DONE))
        assert 0.07 in [limit.most for limit in live.status().limits]
        assert len(list(live.home.backups.iterdir())) == 1
        restarted = live.status().running_since.astimezone(CALENDAR.zone)
        said = invoke("status", home=live.home, clock=clock).stdout
        assert f"started {restarted:%Y-%m-%d %H:%M}" in said
        daemon.terminate()
        assert daemon.wait(60) == 0


def everything_written(live):
    """The log, the notifications, the home and its backup, with the documents unpacked."""
    back_up(live.home, live.home.path / "backups" / "one")
    files = (file for file in live.home.path.rglob("*") if file.is_file())
    return b"".join(
        [
            (live.log + live.receiver.text).encode(),
            *(file.read_bytes() for file in files if file != live.home.path / ".env"),
            *map(zlib.decompress, live.journal.all(select(DocumentRow.zlib_json))),
        ]
    )


def wanted(live):
    plan = live.rows(DecisionRow, step=Step.MORNING)[0].decision.plan
    return {trade.symbol: trade.shares for trade in plan.trades}


@pytest.mark.skipif(sys.platform != "linux", reason="limits another process's file size")
def test_a_locked_or_full_journal_stops_entries_but_not_the_breaker(tmp_path, clock):
    with LiveHome(tmp_path / "home", small_market(), clock) as live:

        def problems():
            return {problem.kind: problem.message for problem in live.status().problems}

        daemon = start(live)
        with pytest.raises(InputError, match="already trading"), live.home.sole_writer():
            pass
        live.wait_for(lambda: live.steps(DONE) == ["premarket"])

        with closing(sqlite3.connect(live.home.journal_path, timeout=30)) as other_program:
            other_program.execute("BEGIN IMMEDIATE")
            clock.set(after_open(MONDAY, 5), SPEED)
            live.wait_for(lambda: "database is locked" in live.receiver.text)
            assert "database is locked" in problems()[ProblemKind.JOURNAL]
            assert not live.status().is_alive and not live.broker.orders()
        live.wait_for(lambda: live.held() and len(live.rows(GoalEndRow)) == len(wanted(live)))
        assert live.status().is_alive

        written = len(live.rows(FillRow))
        # No file can grow, the log among them, as on a full disk.
        unlimited = resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, (4096, unlimited[1]))
        live.wait_for(lambda: "disk I/O error" in live.receiver.text)
        live.lose(0.04)
        clock.set(after_open(MONDAY, 60), SPEED)
        live.wait_for(lambda: not live.held())
        assert "disk I/O error" in problems()[ProblemKind.JOURNAL]
        assert len(live.rows(FillRow)) == written

        resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, unlimited)
        live.wait_for(lambda: "Trading is halted" in live.receiver.text)
        live.wait_for(lambda: len(live.rows(FillRow)) == len(live.broker.executions))
        assert live.status().state is TradingState.HALTED and live.rows(BreakerRow, tripped=True)
        daemon.terminate()
        assert daemon.wait(60) == 0
