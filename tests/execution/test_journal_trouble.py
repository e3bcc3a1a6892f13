"""A journal that real SQLite refuses to write."""

import sqlite3
from contextlib import closing, contextmanager

import pytest
from sqlalchemy import event

from steward.journal import database
from steward.journal.records import EventKind
from steward.journal.tables import BreakerRow, OrderRow


@contextmanager
def locked(a):
    with closing(sqlite3.connect(a.journal.path)) as other:
        other.execute("begin immediate")
        yield "locked"


@contextmanager
def full(a):
    """No page may be added, and every order needs some."""
    with closing(sqlite3.connect(a.journal.path)) as other:
        other.execute("create table ballast (bytes)")
        other.execute(
            "create trigger heavy before insert on orders "
            "begin insert into ballast values (zeroblob(20000)); end"
        )

    def limit(pages):
        return lambda connection, *_: connection.execute(f"pragma max_page_count = {pages}")

    engine, no_room = a.journal._engine, limit(1)
    event.listen(engine, "checkout", no_room)
    yield "full"
    event.remove(engine, "checkout", no_room)
    event.listen(engine, "checkout", limit(10**6))


@pytest.fixture(params=[locked, full])
def trouble(request, monkeypatch):
    monkeypatch.setattr(database, "_LOCK_WAIT_SECONDS", 0)
    return request.param


def test_no_entry_is_made_and_the_writer_says_why(account, trouble):
    a = account()
    a.want("AAA", 100)
    with trouble(a) as cause:
        a.tick()
        assert cause in a.writer.journal_failure
    a.run(30)
    assert (a.purchases(), a.outcome(), a.writer.journal_failure) == ([], "journal_down", None)
    assert cause in a.events(EventKind.JOURNAL_DOWN)[0].message


def test_stops_and_the_breaker_go_on_and_the_backlog_is_written_afterwards(account, trouble):
    a = account().hold(stop=50, AAA=190, BBB=190)
    written = a.rows(OrderRow)
    with trouble(a):
        a.broker.cancel(a.broker.open_orders()[0].broker_id)
        a.tick()
        assert a.stops("AAA") == {50.1: 190}
        a.price(AAA=80)
        a.run(25 * 60)
        assert (a.broker.positions(), a.rows(OrderRow)) == ([], written)
    a.run(30)
    assert a.rows(OrderRow)[: len(written)] == written
    assert [fill.client_id for fill in a.fills()] == [e.client_id for e in a.broker.executions]
    assert a.rows(BreakerRow)[-1].tripped


def test_the_writer_comes_back_soon_for_a_backlog_on_a_quiet_account(account, trouble):
    a = account().hold(AAA=100)
    with trouble(a):
        a.price(AAA=95)
        assert (a.tick() - a.clock.now()).total_seconds() <= 30


def test_a_sale_that_a_crash_left_unrecorded_is_found_and_not_made_again(account, trouble):
    a = account(position_lag_seconds=10).hold(AAA=100)
    a.run(60)
    a.want("AAA", 0)
    with trouble(a):
        a.tick()
    for _ in range(2):
        a.clock.advance(1)
        a.restart()
        a.run(120)
    assert a.broker.positions() == a.broker.open_orders() == []
    recorded = [(fill.client_id, fill.shares, fill.price) for fill in a.fills()]
    assert recorded == [(e.client_id, e.shares, e.price) for e in a.broker.executions]
    assert len(recorded) == 2


def test_a_stop_taken_off_for_a_top_up_that_cannot_be_journaled_is_back_in_the_same_tick(
    account, trouble
):
    a = account(oto_exempt=False).hold(AAA=60)
    a.want("AAA", 100)
    a.tick()
    assert "wash trade" in a.rows(OrderRow)[-1].order.message
    with trouble(a):
        a.tick()
        assert (a.held("AAA"), a.stops("AAA")) == (60, {96.1: 60})


@pytest.mark.parametrize("evidence", ["the trip file", "the ids of its sales"])
def test_a_trip_survives_a_dead_journal_and_then_a_crash(account, trouble, evidence):
    a = account().hold(stop=50, AAA=190, BBB=190)
    a.go(0, 30)
    a.price(AAA=80)
    if evidence == "the trip file":
        a.behaviour(stuck_cancel_seconds=20)
    else:
        a.journal.path.with_suffix(".trip").unlink()
        a.behaviour(halted=frozenset({"AAA"}))
    with trouble(a):
        a.tick()
    a.price(AAA=100)
    a.behaviour(halted=frozenset(), stuck_cancel_seconds=0)
    a.restart()
    a.run(60)
    assert (a.rows(BreakerRow)[-1].tripped, a.broker.positions()) == (True, [])
