"""`steward holding`, and how a holding that is set apart or left to the owner is shown."""

import json
from dataclasses import replace
from datetime import timedelta
from decimal import Decimal
from functools import partial

import pytest

from steward.data.generated.market import write_market
from steward.errors import InputError
from steward.home import Home
from steward.journal.database import document
from steward.journal.provenance import (
    read_last_snapshot,
    read_provenance,
    write_last_snapshot,
    write_provenance,
)
from steward.journal.records import EventKind, PositionState
from steward.journal.tables import BarsRow, CloseRow, CommandRow, EventRow
from steward.market.bars import Bar
from steward.market.clock import SimulatedClock
from steward.scheduler.notifications import newest, next_notification
from steward.settings import Topic
from tests.support.console import serving
from tests.support.live_home import MONDAY, after_open, invoke, live_home, small_market
from tests.support.trading import buy, sell

SET_APART = "GONE is set apart at its last price, 65.00: the broker gives no price."
DOUBT = "cash is 5,000.00 short"


@pytest.fixture
def new(tmp_path):
    with live_home(tmp_path, after_open(MONDAY, -30)) as live:
        live.run = partial(invoke, home=live.home, clock=live.clock)
        yield live


@pytest.fixture
def live(new):
    """At the last tick, GONE was set apart, MINE left to the owner and FINE as it should be."""
    new.run("holding", "leave", "MINE", "--reason", "a gift")
    with new.lanes() as lanes:
        lanes.run_due()
    fine = PositionState("FINE", 100, 65.0, 60.0, None, Decimal(55), 100, "energy", 1)
    gone = replace(fine, symbol="GONE", set_apart="the broker gives no price")
    mine = replace(fine, symbol="MINE", stop_price=None, stop_shares=0, left_to_owner=True)
    extras = {"doubt": DOUBT, "fractions": {"FINE": Decimal("0.250")}}
    write_last_snapshot(
        new.journal,
        replace(read_last_snapshot(new.journal), positions=(fine, gone, mine), **extras),
    )
    return new


def test_the_list_says_why_and_every_command_that_it_offers_is_taken(live):
    gone, mine = json.loads(live.run("holding", "--json").stdout)["holdings"]
    assert (gone["state"], gone["shares"], gone["price"]) == ("set_apart", 100, 65)
    assert (mine["state"], mine["reason"]) == ("left_to_owner", "a gift")
    said = live.run("holding").stdout
    assert "GONE, 100 shares at 65.00, is set apart: the broker gives no price" in said
    for offered in (*gone["options"], *mine["options"]):
        assert f"steward {offered} --reason" in said
        assert "No daemon is running" in live.run(*offered.split(), "--reason", "news").stdout
    assert [(r.command, r.symbol, r.new_symbol, r.reason) for r in live.rows(CommandRow)[1:]] == [
        ("write_off", "GONE", None, "news"),
        ("rename", "GONE", "NEW", "news"),
        ("leave", "GONE", None, "news"),
        ("manage", "MINE", None, "news"),
    ]


def test_a_command_that_does_not_fit_names_the_cause_and_leaves_nothing(live):
    causes = {
        "write-off GONEE": "held no GONEE. Did you mean GONE?",
        "leave AAPL": "held no AAPL",
        "write-off FINE": "not set apart, so it cannot be written off",
        "rename FINE NEW": "not set apart, so it cannot be renamed",
        "rename GONE gone": "The new symbol is GONE too",
        "rename GONE a;b": "is not a symbol",
        "manage FINE": "was not left to the owner. Left to the owner: MINE",
        "--json write-off GONE": "Options go after the command",
    }
    for words, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            live.run("holding", *words.split(), "--reason", "why")
    assert live.run("holding", "write-off", "GONE").exit_code == 2
    with pytest.raises(InputError, match="reason is empty"):
        live.run("holding", "write-off", "GONE", "--reason", " ")
    write_provenance(live.journal, replace(read_provenance(live.journal), live=False))
    with pytest.raises(InputError, match="is a simulation"):
        live.run("holding", "write-off", "GONE", "--reason", "why")
    assert len(live.rows(CommandRow)) == 1


def test_doubt_is_a_problem_once_it_has_lasted_long_enough_for_its_alert(live):
    def problems_after(days_ago, kind, symbol, alert=True):
        when = {"day": MONDAY - timedelta(days_ago), "at": live.clock.now() - timedelta(days_ago)}
        live.journal.add(
            EventRow(**when, kind=kind, key="", symbol=symbol, alert=alert, message="")
        )
        return [problem.kind for problem in live.status().problems[1:]]

    assert problems_after(9, EventKind.BAD_ACCOUNT, None) == []
    assert problems_after(8, EventKind.SET_APART, "GONE") == ["set_apart"]
    assert problems_after(7, EventKind.RECONCILED, "GONE", alert=False) == []
    assert problems_after(0, EventKind.SET_APART, "GONE") == ["set_apart"]
    assert problems_after(0, EventKind.BAD_ACCOUNT, None) == ["account", "set_apart"]


def test_status_flags_equity_and_calls_no_holding_of_the_owners_unprotected(live):
    status, said = live.status(), live.run("status").stdout
    assert [p.kind for p in status.problems] == ["not_running"]
    assert status.stop_coverage == 1 and "BARE" not in said
    assert all(words in said for words in (SET_APART, DOUBT, "0.25 of FINE", "MINE: a gift"))


def test_flatten_says_what_will_stay(live):
    said = live.run("flatten").stdout
    assert all(words in said for words in ("GONE may stay", "MINE stays", "0.25 of FINE"))
    said = live.run("flatten", "FINE").stdout
    assert "0.25 of FINE" in said and "GONE" not in said


def test_uncertain_equity_is_flagged_wherever_it_is_shown(live):
    before, when = newest(live.journal), {"day": MONDAY, "at": live.clock.now()}
    bars = document({"FINE": Bar(65, 65, 65, 65)}, dict[str, Bar])
    marked = BarsRow(**when, document_hash=bars.hash, benchmark="FINE", benchmark_return=0)
    live.journal.add(CloseRow(**when, snapshot=read_last_snapshot(live.journal)), bars, marked)
    digest = next_notification(live.journal, before, newest(live.journal), [Topic.DIGEST]).body
    with serving(live.home, clock=live.clock) as client:
        today, log, metrics = (client.get(path).text for path in ("/", "/log", "/metrics"))
        assert "Set apart: the broker gives no price" in client.get("/symbols/GONE").text
    printed = live.run("log").stdout, live.run("export", "days", "--notes").stdout
    assert all(SET_APART in text and DOUBT in text for text in (digest, today, log, *printed))
    assert "(0 short of stops)" in digest and " bare" not in today and "0.25 of FINE" in today
    assert "positions_set_apart 1.0" in metrics and "account_in_doubt 1.0" in metrics
    assert "Closes whose equity is uncertain: 1" in live.run("report").stdout
    assert "left to the owner" in live.run("export", "positions", "--notes").stdout
    assert "NO STOP" not in live.run("why", "MINE").stdout


def test_a_simulations_summary_flags_its_last_equity(tmp_path):
    data, tuesday = tmp_path / "data", MONDAY + timedelta(1)
    write_market(data, seed=1, first=MONDAY, last=tuesday, stocks=3, crash=False, documents=False)
    home, clock = Home(tmp_path / "home"), SimulatedClock(after_open(tuesday, 500))
    run = partial(invoke, "simulate", "--data", data, "--from", MONDAY, home=home, clock=clock)
    assert "set apart" not in run("--to", MONDAY).stdout
    with home.journal() as journal:
        symbol = read_last_snapshot(journal).positions[0].symbol
        place = json.loads(journal.state("simulation"))
        place["broker"] = json.dumps(json.loads(place["broker"]) | {"delisted": [symbol]})
        journal.set_state("simulation", json.dumps(place))
    assert f"{symbol} is set apart at its last price" in run("--to", tuesday).stdout


def checks(live):
    return {
        check["name"]: check for check in json.loads(live.run("doctor", "--json").stdout)["checks"]
    }


def test_doctor_says_what_a_first_start_will_adopt_and_cancel(new):
    new.clock.advance_to(after_open(MONDAY, 1))
    symbol = min(small_market().instruments)
    assert checks(new)["first start"]["verdict"] == "ok"
    new.broker.trade_by_hand("bought", buy(symbol, 10))
    new.clock.advance(60)
    new.broker.trade_by_hand("take-profit", sell(symbol, 10, limit=9000))
    found = checks(new)["first start"]
    assert found["verdict"] == "warning" and f"10 shares of {symbol} are adopted" in found["detail"]
    assert "at 9000 will be cancelled" in found["detail"]

    new.run("holding", "leave", symbol, "--reason", "a gift")
    assert checks(new)["first start"]["detail"].startswith("nothing to adopt or cancel")
    with new.lanes() as lanes:
        lanes.go(new.clock.now())
    assert [order.client_id for order in new.broker.open_orders()] == ["take-profit"]
    assert "first start" not in checks(new)


def test_doctor_warns_of_a_holding_with_no_price_that_cannot_be_traded(new):
    assert checks(new)["holdings"]["verdict"] == "ok"
    position = {"symbol": "GONE", "qty": "10", "avg_entry_price": "60", "current_price": None}
    new.alpaca.inject("GET /v2/positions", 200, [position], times=9)
    found = checks(new)["holdings"]
    assert found["verdict"] == "warning"
    assert found["detail"] == "GONE has no price and cannot be traded"


def test_doctor_warns_of_an_account_too_small_for_one_share_of_many_names(new):
    assert checks(new)["account size"]["verdict"] == "ok"
    account = {"id": "small", "cash": "1000", "equity": "1000", "last_equity": "1000"}
    new.alpaca.inject("GET /v2/account", 200, account, times=9)
    found = checks(new)["account size"]
    assert found["verdict"] == "warning"
    assert "1,000 is too small for" in found["detail"] and "more than the 5.00" in found["detail"]
