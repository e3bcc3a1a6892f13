"""What the order writer relies on, checked on the simulated broker and through alpaca-py."""

from contextlib import ExitStack
from dataclasses import replace
from datetime import timedelta
from decimal import Decimal

import pytest

from steward.broker.protocol import OrderRefused
from steward.broker.simulated import Quirks
from steward.core.orders import Kind, Status
from tests.support.alpaca_server import AlpacaServer
from tests.support.trading import Market, buy, cleared, flat, sell


@pytest.fixture(params=["simulated", "alpaca"])
def start(request):
    """Opens an account on a stock that is 100 today and 90 tomorrow."""
    with ExitStack() as stack:

        def start(quirks=None, **settings):
            rows = {"BRK-B": [flat(100), flat(90)]}
            market = Market(rows, settings={"fee_bps": 0} | settings, quirks=quirks)
            if request.param == "simulated":
                return market, market.broker
            server = AlpacaServer(market.broker, market.clock, market.calendar)
            return market, stack.enter_context(server).client()

        yield start


def enter(broker, client_id="entry", shares=10, limit=101, stop=95):
    return broker.submit(cleared(client_id, buy("BRK-B", shares, limit, stop)))


def test_a_purchase_fills_at_the_ask_and_arms_its_stop(start):
    market, broker = start()
    entry, leg = enter(broker)
    assert entry.ticket == buy("BRK-B", 10, 101, 95)
    assert (entry.status, entry.filled) == (Status.FILLED, 10)
    assert (entry.filled_value, entry.filled_at) == (Decimal("1000.2"), market.clock.now())
    assert (leg.status, leg.parent_id) == (Status.WORKING, "entry")
    assert leg.ticket == sell("BRK-B", 10, stop=95)
    assert leg.expires_at == market.clock.now() + timedelta(90)
    assert broker.open_orders() == broker.find(leg.client_id) == [leg]
    assert broker.find("entry") == [entry, leg]
    [position] = broker.positions()
    assert (position.symbol, position.shares, position.mark) == ("BRK-B", 10, 100)
    account = broker.account()
    assert (account.cash, account.equity) == (Decimal("98999.8"), Decimal("99999.8"))
    assert account.previous_equity == 100_000


@pytest.mark.parametrize("member", [0, 1])
def test_a_held_stop_is_listed_and_cancelled_with_its_entry(start, member):
    _, broker = start()
    group = enter(broker, limit=99)
    assert [order.status for order in group] == [Status.WORKING, Status.HELD]
    assert broker.open_orders() == group
    broker.cancel(group[member].broker_id)
    assert [order.status for order in broker.find("entry")] == [Status.CANCELLED] * 2
    assert broker.open_orders() == []


def test_a_partly_filled_entry_has_no_working_stop_and_keeps_its_fills_when_cancelled(start):
    _, broker = start(partial_fill_chance=1)
    entry, leg = enter(broker, shares=100)
    assert 0 < entry.filled < 100
    assert leg.status is Status.HELD
    broker.cancel(entry.broker_id)
    assert broker.find("entry")[0] == replace(entry, status=Status.CANCELLED)
    assert broker.positions()[0].shares == entry.filled


def test_a_gap_through_a_stop_fills_at_the_open(start):
    market, broker = start()
    _, leg = enter(broker)
    market.go(1, 30)
    assert broker.open_orders() == broker.positions() == []
    [stop] = broker.find(leg.client_id)
    assert (stop.status, stop.parent_id) == (Status.FILLED, "entry")
    assert (stop.filled_value, stop.filled_at) == (Decimal("899.82"), market.session(1).open)
    assert broker.account().previous_equity == Decimal("99999.8")


def test_sending_an_id_again_places_nothing(start):
    _, broker = start()
    assert enter(broker) == enter(broker)
    assert broker.positions()[0].shares == 10


def test_recent_orders_include_finished_ones_and_no_older(start):
    market, broker = start()
    market.broker.trade_by_hand("old", buy("BRK-B", 20))
    since = market.clock.now() + timedelta(seconds=1)
    market.clock.advance(2)
    sale = broker.submit(cleared("sale", sell("BRK-B", 10)))
    assert (broker.orders_since(since), sale[0].status) == (sale, Status.FILLED)


def test_an_order_that_never_arrived_is_not_found(start):
    assert start()[1].find("no such/id?") == []


def test_a_stop_reserves_its_shares_until_its_cancel_is_final(start):
    market, broker = start(Quirks(stuck_cancel_seconds=60))
    _, leg = enter(broker)
    broker.cancel(leg.broker_id)
    assert [order.status for order in broker.open_orders()] == [Status.CANCELLING]
    with pytest.raises(OrderRefused, match="insufficient qty available"):
        broker.submit(cleared("early", sell("BRK-B", 10)))
    assert broker.find("early") == []
    market.clock.advance(60)
    [sale] = broker.submit(cleared("sale", sell("BRK-B", 10)))
    assert (sale.status, sale.ticket.kind) == (Status.FILLED, Kind.MARKET)


def test_a_cancel_can_lose_to_a_fill_and_is_harmless_afterwards(start):
    market, broker = start(Quirks(stuck_cancel_seconds=2 * 86_400))
    _, leg = enter(broker)
    broker.cancel(leg.broker_id)
    market.go(1)
    broker.cancel(leg.broker_id)
    broker.cancel("00000000-0000-4000-8000-000000000000")
    assert broker.find(leg.client_id)[0].status is Status.FILLED


def test_a_day_sale_expires_at_the_close_and_a_stop_stands(start):
    market, broker = start()
    market.broker.trade_by_hand("hand", buy("BRK-B", 20))
    [sale] = broker.submit(cleared("sale", sell("BRK-B", 10, limit=120)))
    [stop] = broker.submit(cleared("stop", sell("BRK-B", 10, stop=80)))
    assert sale.expires_at == market.session(0).close
    market.clock.advance_to(sale.expires_at)
    assert broker.find("sale")[0].status is Status.EXPIRED
    assert broker.open_orders() == [stop]


def test_a_sale_of_shares_not_held_goes_short(start):
    _, broker = start()
    broker.submit(cleared("sale", sell("BRK-B", 5)))
    assert broker.positions()[0].shares == -5


@pytest.mark.parametrize(
    ("ticket", "message"),
    [
        (buy("BRK-B", 1, 106.215, 95), "sub-penny increment"),
        (sell("BRK-B", 1, stop=0.60137), "sub-penny increment"),
        (sell("BRK-B", 1, stop=100), "stop price must be less than current price"),
        (buy("BRK-B", 1, 102, 100), "stop_loss.stop_price must be"),
        (buy("BRK-B", 2000, 101, 95), "insufficient buying power"),
        (buy("NOPE", 1, 101, 95), "not tradable"),
    ],
)
def test_a_refusal_carries_the_brokers_words(start, ticket, message):
    _, broker = start()
    with pytest.raises(OrderRefused, match=message):
        broker.submit(cleared("bad", ticket))
    assert broker.open_orders() == []


def test_adding_to_a_stopped_holding_is_a_wash_trade_only_without_the_exemption(start):
    market, broker = start()
    enter(broker)
    assert enter(broker, "second")[0].status is Status.FILLED
    market.broker.quirks = Quirks(oto_exempt=False)
    with pytest.raises(OrderRefused, match="potential wash trade"):
        enter(broker, "third")


def test_it_knows_the_hours_and_what_can_be_traded(start):
    market, broker = start(Quirks(untradable=frozenset({"GONE"})))
    assert [broker.is_tradable(s) for s in ("BRK-B", "GONE", "NOPE")] == [True, False, False]
    market.clock.advance_to(market.session(0).close - timedelta(seconds=1))
    assert broker.is_open()
    market.clock.advance(1)
    assert not broker.is_open()
