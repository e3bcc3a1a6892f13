"""Alerts stay until they are acknowledged."""

import json
from datetime import timedelta
from functools import partial

import pytest

from steward.errors import InputError
from steward.journal.records import EventKind, Outcome
from steward.journal.tables import CallRow, EventRow, FaultRow
from steward.operations.alerts import acknowledge, unread_alerts
from tests.support.live_home import MONDAY, after_open, invoke, live_home
from tests.support.trading import buy


@pytest.fixture
def live(tmp_path):
    with live_home(tmp_path, after_open(MONDAY, 5)) as live:
        live.run = partial(invoke, home=live.home, clock=live.clock)
        yield live


def fault(live, message, days_ago=0):
    ago = timedelta(days_ago)
    live.journal.add(FaultRow(day=MONDAY - ago, at=live.clock.now() - ago, message=message))


def test_the_breaker_and_missed_steps_are_unread_days_later_and_until_ack(live):
    live.broker.trade_by_hand("by-hand", buy("SPY", 100))
    live.lose(0.04)
    with live.lanes() as lanes:
        lanes.go(live.clock.now(), 20)
        for minutes in (-60, 5, 195, 360, 390, 420, 435):
            lanes.go(after_open(MONDAY + timedelta(2), minutes))
        result = live.run("status", "--json")
        unread = json.loads(result.stdout)["unread_alerts"]
        found = {(alert["date"], alert["kind"]) for alert in unread}
        assert {(str(MONDAY), "breaker"), (str(MONDAY + timedelta(1)), "step_missed")} <= found
        assert result.exit_code == 0 and "Trading is halted" in live.run("status").stdout

        assert json.loads(live.run("ack", "--json").stdout)["acknowledged"] == unread
        assert live.status().unread_alerts == () and "unread" not in live.run("status").stdout
        assert "No alert is unread" in live.run("ack").stdout


def test_a_cursor_clears_only_what_was_read_and_an_old_one_brings_nothing_back(live):
    fault(live, "seen")
    page = unread_alerts(live.journal)
    fault(live, "not seen")
    assert acknowledge(live.journal, live.clock.now(), page.cursor) == page.alerts != ()
    left = unread_alerts(live.journal)
    assert ([a.message for a in left.alerts], left.since) == (["not seen"], live.clock.now())
    acknowledge(live.journal, live.clock.now(), "99.99.99.99")
    acknowledge(live.journal, live.clock.now(), page.cursor)
    fault(live, "later")
    assert [a.message for a in unread_alerts(live.journal).alerts] == ["later"]
    with pytest.raises(InputError, match="not a cursor"):
        acknowledge(live.journal, live.clock.now(), "1.2")


def test_a_role_that_keeps_failing_alerts_once_a_day(live):
    with live.lanes() as lanes:
        lanes.go(live.clock.now())
    call = live.rows(CallRow)[0].model_dump(exclude={"id"}) | {"outcome": Outcome.FAILED}
    live.journal.add(CallRow(**call), CallRow(**call))
    assert [a.kind for a in acknowledge(live.journal, live.clock.now())] == ["call_failed"]
    live.journal.add(CallRow(**call), CallRow(**call | {"day": MONDAY + timedelta(1)}))
    assert [a.date for a in unread_alerts(live.journal).alerts] == [MONDAY + timedelta(1)]


def test_months_of_alerts_take_a_few_lines_and_bury_no_breaker(live):
    with live.lanes() as lanes:
        lanes.go(live.clock.now())
    when = {"day": MONDAY - timedelta(200), "at": live.clock.now() - timedelta(200)}
    live.journal.add(EventRow(**when, kind=EventKind.BREAKER, key="b", alert=True, message="Trip"))
    for days_ago in range(180, 0, -1):
        fault(live, f"Fault {days_ago}.", days_ago)
    shown = live.run("status").stdout
    assert "181 unread alerts" in shown and "Trip" in shown and shown.count("Fault ") == 1
    assert "Fault 1. (and 179 earlier of this kind)" in shown
    assert len(live.status().unread_alerts) == 181
