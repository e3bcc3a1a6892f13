"""A real `steward run`, on a fast clock, against loopback Alpaca and Anthropic servers."""

import json
import resource
import signal
import sqlite3
import sys
import threading
from collections import Counter
from contextlib import closing
from datetime import timedelta

import pytest

from steward.core.orders import Side
from steward.memory.provenance import read_pulse
from steward.memory.records import Command, Outcome, Step, StepStatus
from steward.memory.tables import (
    BreakerRow,
    CallRow,
    CommandRow,
    DecisionRow,
    FillRow,
    GoalEndRow,
)
from steward.reports.problems import Trouble
from steward.reports.status import Health, State
from steward.scheduler.instructions import leave_command
from tests.support.alpaca_server import SECRET
from tests.support.fast_clock import FastClock
from tests.support.live_home import CALENDAR, MONDAY, LiveHome, after_open, small_market
from tests.support.model_server import KEY, ModelServer, Stall
from tests.support.trading import buy

SPEED = 15
DONE = StepStatus.DONE


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return small_market(tmp_path_factory.mktemp("market"))


@pytest.fixture
def clock(tmp_path):
    clock = FastClock(tmp_path / "clock")
    clock.set(after_open(MONDAY, -61), 0)
    return clock


def start(live):
    """Time stands still while Python starts, however busy the machine is."""
    live.clock.set(now := live.clock.now() + timedelta(seconds=1), 0)
    daemon = live.spawn("run")
    live.wait_for(lambda: (pulse := read_pulse(live.journal)) and pulse.at >= now)
    live.clock.set(now, SPEED)
    return daemon


def test_a_day_survives_sigterm_on_a_hung_model_and_sigkill_in_mid_order(tmp_path, data, clock):
    hanging = threading.Event()

    def script(request):
        if request.role == "portfolio_manager" and not hanging.is_set():
            hanging.set()
            return Stall()
        return None

    with (
        ModelServer(script) as models,
        LiveHome(tmp_path / "home", data, clock, 'mind = "model"', **models.environ) as live,
    ):
        daemon = start(live)
        live.wait_for(lambda: live.steps(DONE) == ["premarket"])
        clock.set(after_open(MONDAY, 5), SPEED)
        live.wait_for(hanging.is_set)
        daemon.terminate()
        assert daemon.wait(60) == 0
        assert live.status().state is State.STOPPED
        # The morning is left to resume, not closed with a failed manager and no plan.
        assert not live.rows(DecisionRow) and not live.rows(CallRow, outcome=Outcome.FAILED)
        paid_for = len(models.asked("technical"))

        def kill_before_the_reply(request):
            if request.method == "POST":
                live.alpaca.on_request = None
                daemon.kill()
                daemon.wait()

        live.alpaca.on_request = kill_before_the_reply
        daemon = start(live)
        assert daemon.wait(90) == -signal.SIGKILL
        assert len(live.broker.orders()) == 2 and not live.rows(FillRow)

        daemon = start(live)
        session = CALENDAR.session(MONDAY)
        live.wait_for(lambda: len(live.rows(GoalEndRow)) == len(wanted(live)))
        for count, moment in enumerate((195, 360, 390, 420), 3):
            clock.set(after_open(MONDAY, moment), SPEED)
            live.wait_for(lambda count=count: len(live.steps(DONE)) == count)
        live.wait_for(lambda: f"Close of {session.day}" in live.receiver.text)

        assert live.steps(DONE) == [step.value for step in Step if step is not Step.LEARNING]
        assert len(models.asked("technical")) == paid_for > 0
        bought, net = Counter(), Counter()
        for fill in live.broker.executions:
            bought[fill.symbol] += fill.shares * (fill.side is Side.BUY)
        for row in live.rows(FillRow):
            net[row.symbol] += row.fill.shares * (1 if row.fill.side is Side.BUY else -1)
        assert +bought == wanted(live)
        assert +net == live.held() == live.covered() != {}
        told = live.receiver.text.splitlines()
        assert len(told) == len(set(told)) and live.receiver.pings
        assert (live.status().state, live.status().health) == (State.ACTIVE, Health.OK)
        daemon.terminate()
        assert daemon.wait(60) == 0
        assert {json.loads(line)["level"] for line in live.log.splitlines()} == {"info"}
        kept = live.log.encode() + b"".join(f.read_bytes() for f in live.home.path.glob("[hj]*"))
        assert not any(secret.encode() in kept for secret in (KEY, SECRET, "made-up-token"))


def wanted(live):
    plan = live.rows(DecisionRow, step=Step.MORNING)[0].decision.plan
    return {trade.symbol: trade.shares for trade in plan.trades}


@pytest.mark.skipif(sys.platform != "linux", reason="limits another process's file size")
def test_a_locked_or_full_journal_stops_entries_but_not_the_breaker(tmp_path, data, clock):
    with LiveHome(tmp_path / "home", data, clock) as live:

        def problems():
            return {problem.kind: problem.message for problem in live.status().problems}

        daemon = start(live)
        second = live.spawn("run")
        assert second.wait(60) == 2 and "Another Steward is already trading" in live.log
        live.wait_for(lambda: live.steps(DONE) == ["premarket"])

        with closing(sqlite3.connect(live.home.journal_path, 30)) as other_program:
            other_program.execute("BEGIN IMMEDIATE")
            clock.set(after_open(MONDAY, 5), SPEED)
            live.wait_for(lambda: "database is locked" in live.receiver.text)
            assert "database is locked" in problems()[Trouble.JOURNAL]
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
        assert "disk I/O error" in problems()[Trouble.JOURNAL]
        assert len(live.rows(FillRow)) == written

        resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, unlimited)
        live.wait_for(lambda: "Trading is halted" in live.receiver.text)
        live.wait_for(lambda: len(live.rows(FillRow)) == len(live.broker.executions))
        assert live.status().state is State.HALTED and live.rows(BreakerRow, tripped=True)


def test_the_breaker_and_commands_act_while_every_model_call_hangs(tmp_path, data, clock):
    clock.set(after_open(MONDAY, 5), 0)
    with (
        ModelServer(lambda request: Stall()) as models,
        LiveHome(tmp_path / "home", data, clock, 'mind = "model"', **models.environ) as live,
    ):
        first, second = sorted(data.instruments)[:2]
        for symbol in first, second:
            live.broker.trade_by_hand(f"by-hand-{symbol}", buy(symbol, 10))
        start(live)
        live.wait_for(lambda: models.requests)
        command = {"command": Command.FLATTEN, "symbol": first, "reason": "a test"}
        leave_command(live.journal, CommandRow(day=MONDAY, at=clock.now(), **command))
        live.wait_for(lambda: live.held() == {second: 10})
        live.lose(0.04)
        clock.set(max(clock.now(), after_open(MONDAY, 30)), SPEED)
        live.wait_for(lambda: not live.held())
        assert live.rows(BreakerRow, tripped=True) and "morning" not in live.steps(DONE)
