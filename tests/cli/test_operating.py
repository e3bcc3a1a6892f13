"""The operator's commands, `status` and `doctor`, beside a daemon's lanes."""

import json
import sqlite3
from contextlib import closing
from datetime import timedelta
from functools import partial

import pytest
from sqlalchemy import event

from steward.data.generated.market import write_market
from steward.day.simulation import open_data
from steward.errors import InputError
from steward.home import Home
from steward.journal.provenance import Provenance, write_provenance
from steward.journal.records import Step
from steward.journal.tables import BreakerRow, CallRow, CommandRow, SourceRow, StepRow
from steward.market.clock import SimulatedClock
from steward.market.exchanges import MarketSettings
from steward.operations.simulate import simulate
from tests.support.environment import steward
from tests.support.live_home import MONDAY, after_open, invoke, live_home, open_journal
from tests.support.model_server import ModelServer, Status
from tests.support.sources import ENVIRON, Reply, SourceServer
from tests.support.trading import buy


@pytest.fixture
def live(tmp_path):
    with live_home(tmp_path, after_open(MONDAY, 5)) as live:
        live.run = partial(invoke, home=live.home, clock=live.clock)
        yield live


def test_pause_keeps_the_plan_from_being_bought_and_is_journaled_with_its_reason(live):
    assert "No daemon is running" in live.run("pause", "--reason", "Fed\x1b[2J day").stdout
    with live.lanes() as lanes:
        lanes.go(live.clock.now())
        assert not live.held() and "entries are paused" in live.receiver.text
        shown = json.loads(live.run("status", "--json").stdout)
        assert (shown["state"], shown["restrictions"]["paused"]) == ("paused", "Fed[2J day")
        assert "next tick" in live.run("resume").stdout
        assert live.status().state == "active"
    assert [row.reason for row in live.rows(CommandRow)] == ["Fed[2J day", "by the operator"]


def test_flatten_and_lock_say_what_they_leave_open(live):
    with live.lanes() as lanes:
        lanes.go(live.clock.now())
        symbol, *others = sorted(live.held())
        said = live.run("flatten", symbol.lower()).stdout
        assert (
            "next tick" in said and f"may buy again. To prevent that: steward lock {symbol}" in said
        )
        lanes.go(live.clock.now())
        assert sorted(live.held()) == others != []
        live.run("lock", symbol)
        said = live.run("flatten", symbol).stdout
        assert f"held no {symbol}" in said and "may buy again" not in said
        assert f"was not locked. Locked: {symbol}" in live.run("unlock", "AAPL").stdout
        assert "is unlocked" in live.run("unlock", symbol).stdout
    live.clock.advance_to(after_open(MONDAY, 400))
    said = live.run("flatten").stdout
    assert "No daemon is running" in said and "waits for the open" in said


def test_a_stop_is_told_as_placed_and_then_as_cancelled_before_the_sale(live):
    with live.lanes() as lanes:
        lanes.go(live.clock.now(), seconds=60)
        live.run("flatten", symbol := min(live.held()))
        lanes.go(live.clock.now())
    story = live.run("why", symbol).stdout
    way = ["bought", "in place", "cancelled", "at market", "sold"]
    assert sorted(way, key=story.index) == way


def test_a_mistyped_symbol_is_taken_with_a_warning_that_names_the_nearest(live):
    with live.lanes() as lanes:
        lanes.go(live.clock.now())
    held = min(live.held())
    typo = f"{held}X"
    assert f"not in the universe. Did you mean {held}?" in live.run("lock", typo).stdout
    assert typo in live.status().restrictions.locks
    assert f"held no {typo}. Did you mean {held}?" in live.run("flatten", typo).stdout
    assert "universe" not in live.run("lock", "INVRZ").stdout


def test_a_new_home_knows_its_spending_cap(live):
    shown = json.loads(live.run("status", "--json").stdout)
    assert (shown["state"], float(shown["spending"]["daily_cap"])) == ("new", 20)


def test_resume_cannot_lift_the_breaker(live):
    live.broker.trade_by_hand("by-hand", buy("SPY", 100))
    live.lose(0.04)
    with live.lanes() as lanes:
        lanes.go(live.clock.now(), 20)
        assert "cannot lift" in live.run("resume").stdout
        lanes.go(live.clock.now())
        assert live.status().state == "halted" and not live.held()
        assert [o.client_id for o in live.broker.orders() if o.ticket.side == "buy"] == ["by-hand"]


@pytest.mark.parametrize(
    "arguments", [("flatten", ""), ("lock", "a b;"), ("pause", "--reason", "x" * 501)]
)
def test_a_bad_command_leaves_nothing_in_the_journal(live, arguments):
    with pytest.raises(InputError):
        live.run(*arguments)
    assert not live.rows(CommandRow)


def test_a_dead_feed_degrades_the_status_but_only_a_stall_fails_the_health_check(live):
    def codes():
        return live.run("status").exit_code, live.run("status", "--liveness").exit_code

    assert codes() == (0, 1) and "Nothing has traded" in live.run("status").stdout
    with live.lanes() as lanes:
        lanes.go(live.clock.now())
        assert codes() == (0, 0) and "cover 100.0%" in live.run("status").stdout
        when = {"day": MONDAY, "at": live.clock.now(), "step": Step.MORNING}
        live.journal.add(SourceRow(**when, source="news: a", ok=False, detail="answered 404"))
        assert codes() == (1, 0)
        live.clock.advance(600)
        assert codes() == (1, 1) and "has not ticked for 10 minutes" in live.run("status").stdout
        live.clock.advance(3 * 3600)
        assert "has not ticked for 3 hours" in live.run("status").stdout
    assert codes() == (1, 1) and live.status().state == "stopped"


def test_status_does_no_more_work_on_an_old_journal(live):
    with live.lanes() as lanes:
        lanes.go(live.clock.now())

    def instructions():
        counted = []

        def count(connection, *_):
            connection.set_progress_handler(lambda: counted.append(1), 10)

        event.listen(live.journal._engine, "checkout", count)
        live.status()
        event.remove(live.journal._engine, "checkout", count)
        return len(counted)

    def add_history(days):
        for table in StepRow, SourceRow, CallRow, BreakerRow:
            rows = [row.model_dump(exclude={"id"}) for row in live.rows(table, day=MONDAY)]
            old = (table(**row | {"day": MONDAY - timedelta(n)}) for n in days for row in rows)
            live.journal.add(*old, table(**rows[-1] | {"day": MONDAY - timedelta(days[0])}))

    add_history(range(40, 42))
    young = instructions()
    add_history(range(42, 140))
    assert 0 < instructions() <= 1.2 * young


def test_a_simulated_home_is_judged_at_its_own_time(tmp_path):
    write_market(tmp_path / "data", seed=1, first=MONDAY, last=MONDAY, stocks=3, crash=False)
    home, today = Home(tmp_path), SimulatedClock(after_open(MONDAY + timedelta(700), 0))
    open_journal(home).close()
    simulate(home, open_data(tmp_path / "data", MarketSettings()), MONDAY, MONDAY, 0)
    result = invoke("status", home=home, clock=today)
    assert result.exit_code == 0
    assert f"simulated time {MONDAY} 16:45 EST" in result.stdout
    assert "backtest on generated prices" in result.stdout


def test_doctor_tries_each_part_and_gives_a_fix_for_each_failure(tmp_path):
    def script(request):
        return Status(404, "No such model.") if "opus" in request.model else {"ready": True}

    with (
        SourceServer() as sources,
        ModelServer(script) as models,
        live_home(
            tmp_path, after_open(MONDAY, 5), 'mind = "model"', **ENVIRON, **models.environ
        ) as live,
    ):
        feeds = [
            sources.feed("/good", [("Apple rises", None)]),
            sources.feed("/bad", Reply(b"", 404)),
            sources.feed("/frozen", [("Apple rose", live.clock.now() - timedelta(days=200))]),
        ]
        sources.series["DGS10"] = [(MONDAY - timedelta(3), "4.2", MONDAY - timedelta(3))]
        sources.company("AAPL", 320193)
        here = f'feeds = {feeds}\nfred_url = "{sources.url}/fred"\nedgar_url = "{sources.url}"'
        settings = live.home.settings_path
        settings.write_text(settings.read_text().replace("feeds = []", here))
        result = invoke("doctor", "--json", "--notify", home=live.home, clock=live.clock)
        checks = {check["name"]: check for check in json.loads(result.stdout)["checks"]}
        failed = {name: check for name, check in checks.items() if check["verdict"] != "ok"}
        assert result.exit_code == 1 and failed.keys() == {
            "news: 127.0.0.1 #2",
            "news: 127.0.0.1 #3",
            "models",
        }
        assert "frozen" in failed["news: 127.0.0.1 #3"]["detail"] and "news: Alpaca" in checks
        assert all(check["fix"] for check in failed.values())
        assert {"account", "prices", "macro", "filings", "git", "disk"} <= checks.keys()
        assert len(live.receiver.messages) == 1 and not live.broker.orders()

        live.alpaca.inject("GET /v2/account", 401, {"message": "unauthorized"})
        assert "Set ALPACA_API_KEY" in invoke("doctor", home=live.home, clock=live.clock).stdout
        settings.write_text("mnid = 1")
        result = invoke("doctor", home=live.home, clock=live.clock)
        assert result.exit_code == 1 and "Did you mean mind?" in result.stdout


def test_a_damaged_journal_is_one_message_and_no_traceback(live):
    write_provenance(live.journal, Provenance(True, "an-account", "XNYS", "USD"))
    live.journal.close()
    with closing(sqlite3.connect(live.home.journal_path)) as database:
        [(page,)] = database.execute("SELECT rootpage FROM sqlite_master WHERE name = 'state'")
    with live.home.journal_path.open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"x" * 4096)
    result = steward("log", "--home", live.home.path, env={"PYTHONPROFILEIMPORTTIME": "1"})
    said = [line for line in result.stderr.splitlines() if not line.startswith("import time")]
    assert result.returncode == 2 and len(said) == 1 and "restore a backup" in said[0]
    assert "steward.cli.log_text" in result.stderr and " pandas" not in result.stderr
