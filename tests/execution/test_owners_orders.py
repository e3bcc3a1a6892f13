"""The owner's own orders in the account."""

from decimal import Decimal

import pytest

from steward.core.orders import OrderStatus
from steward.journal.records import EventKind, Step
from steward.journal.tables import StopRow
from tests.support.corporate_events import owner_replaces
from tests.support.trading import buy, sell

MINUTE = 60


def raise_stop(a, price):
    a.journal.add(StopRow(**a.when(), step=Step.MIDDAY, symbol="AAA", price=price))
    a.run(MINUTE)


def test_a_stop_that_the_owner_tightens_is_kept_and_its_fill_is_a_stops(account):
    a = account().hold(AAA=100)
    theirs = owner_replaces(a.broker, a.broker.open_orders()[0], stop=98)
    a.run(MINUTE)
    a.restart()
    raise_stop(a, 97)
    assert (a.broker.open_orders(), a.writer.view.book.stops) == ([theirs], {"AAA": 98})
    a.price(AAA=97)
    a.run(10)
    assert a.fills()[-1].cause == "stop"


def test_a_stop_that_the_owner_loosens_is_put_back_with_notice(account):
    a = account().hold(AAA=100)
    owner_replaces(a.broker, a.broker.open_orders()[0], stop=92)
    a.run(MINUTE)
    assert (a.stops("AAA"), a.alerts()) == ({96.1: 100}, ["owner_order"])


def test_one_share_of_theirs_with_a_tight_stop_does_not_move_the_stop_of_all(account):
    a = account().hold(AAA=100)
    a.clock.advance(MINUTE)
    a.broker.trade_by_hand("mine", buy("AAA", 1, stop=99.5))
    a.run(MINUTE)
    assert a.stops("AAA") == {96.1: 100, 99.5: 1}


@pytest.mark.parametrize("exempt", [True, False])
def test_a_resting_purchase_of_theirs_does_not_freeze_the_stop(account, exempt):
    a = account().hold(AAA=100)
    a.broker.trade_by_hand("mine", buy("AAA", 10, limit=Decimal(90)))
    a.behaviour(oto_exempt=exempt)
    raise_stop(a, 98)
    assert (a.stops("AAA"), a.broker.find("mine")[0].status) == ({98: 100}, OrderStatus.WORKING)


def test_the_first_start_says_what_it_adopts_and_announces_each_cancellation(account):
    a = account()
    for symbol in ("AAA", "BBB", "CCC"):
        a.broker.trade_by_hand(symbol, buy(symbol, 30))
    a.broker.trade_by_hand("take profit", sell("AAA", 30, limit=120))
    a.broker.trade_by_hand("trailing", sell("BBB", 30, stop=85))
    a.broker.trade_by_hand("more", buy("CCC", 5, limit=90))
    a.broker.trade_by_hand("other", buy("SPY", 5, limit=90))
    a.run(MINUTE)
    (said,) = a.events(EventKind.OUTSIDE_TRADE)
    assert "30 shares of BBB are adopted, with a stop at 85" in said.message
    assert "sell 30 AAA at 120 will be cancelled" in said.message
    assert [a.stops(s) for s in ("AAA", "BBB", "CCC")] == [{92: 30}, {85: 30}, {92: 30}]
    cancelled = {o.ticket.symbol for o in a.broker.orders() if o.status is OrderStatus.CANCELLED}
    assert cancelled == {e.symbol for e in a.events(EventKind.OWNER_ORDER)} == {"AAA", "CCC"}


def test_the_first_start_promises_no_stop_to_a_holding_that_is_left_to_the_owner(account):
    a = account()
    a.broker.trade_by_hand("kept", buy("AAA", 10))
    a.broker.trade_by_hand("managed", buy("BBB", 10))
    a.command("leave", "AAA")
    a.run(MINUTE)
    (notice,) = a.events(EventKind.OUTSIDE_TRADE)
    assert "BBB" in notice.message and "AAA" not in notice.message
