"""Shadows of a live account, against loopback Alpaca and model servers."""

import threading
from datetime import timedelta
from types import SimpleNamespace

import pytest

from steward.evolution import commands
from steward.journal.database import Journal
from steward.journal.provenance import read_last_snapshot
from steward.journal.records import Command, StepStatus
from steward.journal.tables import BreakerRow, FaultRow, FillRow, StepRow
from steward.scheduler import shadow_jobs
from steward.scheduler.notifications import newest, next_notification
from steward.scheduler.shadow_jobs import ShadowJobs
from steward.settings import Topic
from tests.support.fast_clock import FastClock
from tests.support.live_home import MONDAY, LiveHome, after_open, live_home, small_market
from tests.support.model_server import ModelServer, Stall
from tests.support.prompt_repository import add, prepared
from tests.support.shadows import comparisons, record

pytestmark = pytest.mark.long

TUESDAY = MONDAY + timedelta(1)
STEP_MINUTES = -60, 5, 195, 360, 390, 420, 435


class WithShadows:
    """The daemon's jobs with those of its shadows, on one thread."""

    def __init__(self, live, lanes):
        self.lanes, self.clock = lanes, live.clock
        parts = live.home, lanes.trader, lanes.connections
        self.shadows = ShadowJobs(*parts, lambda: False, launch=lambda step: step())

    def go(self, moment, seconds=75):
        self.clock.advance_to(moment)
        for _ in range(0, seconds, 5):
            self.lanes.tick()
            self.shadows.note_tick()
            self.lanes.run_due()
            for job in self.shadows.jobs.values():
                job()
                for poller in (t for t in threading.enumerate() if t.name == "tape"):
                    poller.join()
            self.clock.advance(5)

    def day(self, day, minutes=STEP_MINUTES):
        for minute in minutes:
            self.go(after_open(day, minute), 75 if minute == 5 else 15)


def shadow_journal(live, name):
    return live.enter_context(Journal(live.home.path / "shadows" / name / "journal.db"))


def test_shadows_trade_a_live_day_and_never_reach_the_broker(tmp_path):
    tables = "[shadows.same]\n[shadows.small]\nlimits.max_name_weight = 0.03"
    tables += "\n[simulation]\nfee_bps = 30"
    with live_home(tmp_path, after_open(MONDAY, -60), tables) as live, live.lanes() as lanes:
        daemon, before = WithShadows(live, lanes), newest(live.journal)
        daemon.day(MONDAY)
        held = {
            name: {symbol: shares for _, symbol, shares, *_ in record(live.home, name)[2]}
            for name in (None, "same", "small")
        }
        assert held[None] == live.held() and held[None]
        assert held["same"].keys() == held[None].keys()
        assert all(0 < shares < held[None][s] for s, shares in held["small"].items())
        assert len(live.broker.executions) == live.journal.count(FillRow)
        assert not live.rows(FaultRow)

        same = comparisons(live.home)["same"]
        assert (same.days, same.days_left_out, same.failure) == (1, 0, "")
        # The stand-in for Alpaca charges less than the simulated broker, which must not show.
        assert same.fills_difference < -5e-4
        assert abs(same.difference) < abs(same.fills_difference) / 5
        digest = next_notification(live.journal, before, newest(live.journal), list(Topic)).body
        assert "Shadow small: " in digest and "over 1 day, inconclusive" in digest
        assert "Models so far US$" in digest  # The account's line above it gives the day's.


def test_shadows_add_no_request_for_evidence(tmp_path):
    def requests(name, tables):
        (tmp_path / name).mkdir()
        with live_home(tmp_path / name, after_open(MONDAY, -60), tables) as live:
            seen = []
            live.alpaca.on_request = lambda request: seen.append(request.path)
            with live.lanes() as lanes:
                WithShadows(live, lanes).day(MONDAY)
            return seen

    alone, one = requests("alone", ""), requests("one", "[shadows.a]")
    assert requests("three", "[shadows.a]\n[shadows.b]\n[shadows.c]") == one
    prices = "snapshots", "corporate-actions", "bars"
    assert [p for p in one if not any(kind in p for kind in prices)] == [
        p for p in alone if not any(kind in p for kind in prices)
    ]


def test_a_shadow_added_at_midday_starts_from_the_holdings_and_obeys_flatten(tmp_path):
    with live_home(tmp_path, after_open(MONDAY, -60)) as live:
        with live.lanes() as lanes:
            WithShadows(live, lanes).day(MONDAY, (-60, 5))
        path = live.home.settings_path
        path.write_text(path.read_text() + "\n[shadows.late]\n")
        del live.home.settings
        with live.lanes() as lanes:
            daemon = WithShadows(live, lanes)
            daemon.day(MONDAY, (100, 195, 360, 390, 420))
            shadow = shadow_journal(live, "late")
            assert [row[:5] for row in record(live.home, "late")[2]] == [
                row[:5] for row in record(live.home)[2]
            ]
            assert live.held() and not shadow.count(FillRow)
            late = comparisons(live.home)["late"]
            assert (late.first_day, late.days, late.days_left_out) == (TUESDAY, 0, 0)

            daemon.go(after_open(TUESDAY, 2))
            live.command(Command.FLATTEN)
            daemon.go(after_open(TUESDAY, 3.5), 60)
            assert not read_last_snapshot(shadow).positions


def test_each_promotion_or_revert_starts_the_shadow_without_learnings_again(tmp_path):
    passing = "When the macro regime is risk_on, do not buy that symbol or add to it."
    settings = "rules_apply_learnings = true"
    with live_home(tmp_path, after_open(MONDAY, -60), settings) as live, live.lanes() as lanes:
        daemon, repository = WithShadows(live, lanes), prepared(live.home.prompts)
        daemon.day(MONDAY, (-60, 5))
        assert live.held() and not comparisons(live.home)

        first = add(repository, passing, agent="portfolio_manager")
        daemon.day(MONDAY, (390, 420, 435, 440))
        assert comparisons(live.home)["no-learnings"].first_day == TUESDAY
        second = add(repository)
        daemon.day(TUESDAY, (*STEP_MINUTES, 440))
        found = comparisons(live.home, ended=True)
        assert (found["no-learnings.1"].days, found["no-learnings.1"].failure) == (1, "")
        assert found["no-learnings"].first_day == TUESDAY + timedelta(1)
        started = read_last_snapshot(shadow_journal(live, "no-learnings"))
        assert {each.symbol: each.shares for each in started.positions} == live.held()

        for each in first, second:
            commands.revert(live.home, each.id, "")
        daemon.day(TUESDAY, (445,))
        assert not comparisons(live.home) and not live.rows(FaultRow)


def test_a_shadow_that_cannot_start_is_reported_and_the_account_trades(tmp_path):
    tables = '[shadows.lost]\nprompts.news = "missing.md"'
    with live_home(tmp_path, after_open(MONDAY, -60), tables) as live, live.lanes() as lanes:
        WithShadows(live, lanes).day(MONDAY, (-60, 5))
        assert "missing.md" in comparisons(live.home)["lost"].failure
        assert live.held() and not live.rows(FaultRow)


def test_a_shadows_call_waits_from_a_minute_before_the_accounts_step_to_its_end(
    tmp_path, monkeypatch
):
    start, end = after_open(MONDAY, 5), after_open(MONDAY, 7)
    with (
        live_home(tmp_path, after_open(MONDAY, 3), 'mind = "model"') as live,
        live.lanes() as lanes,
    ):
        clock, parts = live.clock, (live.home, lanes.trader, lanes.connections)
        monkeypatch.setattr(shadow_jobs, "time", SimpleNamespace(sleep=clock.advance))
        jobs = ShadowJobs(*parts, account_is_busy=lambda: start <= clock.now() < end)
        sent_at = jobs._paced(threading.Semaphore(), lambda request: clock.now())
        assert sent_at(None) == after_open(MONDAY, 3)
        clock.advance(60)
        assert sent_at(None) == end


def test_the_breaker_trips_and_the_daemon_stops_while_shadows_models_hang(tmp_path):
    clock = FastClock(tmp_path / "clock")
    clock.set(after_open(MONDAY, 5), 1)
    tables = '[shadows.hung]\nmind = "model"\nmodels.call_seconds = 3600'
    with (
        ModelServer(lambda _: Stall()) as models,
        LiveHome(tmp_path / "home", small_market(), clock, tables, **models.environ) as live,
    ):
        daemon = live.spawn("run")
        live.wait_for(lambda: models.requests and live.held())
        clock.set(after_open(MONDAY, 29), 15)
        live.wait_for(lambda: live.covered() == live.held())
        live.lose(0.04)
        clock.set(after_open(MONDAY, 60), 15)
        live.wait_for(lambda: live.rows(BreakerRow, tripped=True) and not live.held())
        shadow = shadow_journal(live, "hung")
        assert shadow.latest(StepRow, step="morning").status is StepStatus.STARTED
        daemon.terminate()
        assert daemon.wait(20) == 0
        assert '"shadow": "hung"' in live.log
