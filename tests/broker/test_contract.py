"""What the order writer relies on, checked on the simulated broker and through alpaca-py."""

from contextlib import ExitStack
from dataclasses import replace
from datetime import timedelta
from decimal import Decimal
from functools import partial
from itertools import accumulate

import pytest

from steward.broker.conditions import BrokerBehaviour, Replacing
from steward.broker.protocol import ActivityKind, OpposingOrder, OrderRefused
from steward.core.orders import OrderStatus, OrderType, Side
from tests.support import corporate_events as events
from tests.support.alpaca_server import AlpacaServer
from tests.support.trading import Market, buy, cleared, flat, sell


@pytest.fixture(params=["simulated", "alpaca"])
def start(request):
    """Opens an account on a stock that is 100 today and 90 tomorrow."""
    with ExitStack() as stack:

        def start(behaviour=None, tomorrow=None, **settings):
            rows = {"BRK-B": [flat(100), tomorrow or flat(90)], "NEW": [None, flat(100)]}
            market = Market(rows, settings={"fee_bps": 0} | settings, behaviour=behaviour)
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
    assert (entry.status, entry.filled) == (OrderStatus.FILLED, 10)
    assert (entry.filled_value, entry.filled_at) == (Decimal("1000.2"), market.clock.now())
    assert (leg.status, leg.parent_id) == (OrderStatus.WORKING, "entry")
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
    assert [order.status for order in group] == [OrderStatus.WORKING, OrderStatus.HELD]
    assert broker.open_orders() == group
    broker.cancel(group[member].broker_id)
    assert [order.status for order in broker.find("entry")] == [OrderStatus.CANCELLED] * 2
    assert broker.open_orders() == []


def test_a_partly_filled_entry_has_no_working_stop_and_keeps_its_fills_when_cancelled(start):
    _, broker = start(partial_fill_chance=1)
    entry, leg = enter(broker, shares=100)
    assert 0 < entry.filled < 100
    assert leg.status is OrderStatus.HELD
    broker.cancel(entry.broker_id)
    assert broker.find("entry")[0] == replace(entry, status=OrderStatus.CANCELLED)
    assert broker.positions()[0].shares == entry.filled


def test_a_gap_through_a_stop_fills_at_the_open(start):
    market, broker = start()
    _, leg = enter(broker)
    market.go(1, 30)
    assert broker.open_orders() == broker.positions() == []
    [stop] = broker.find(leg.client_id)
    assert (stop.status, stop.parent_id) == (OrderStatus.FILLED, "entry")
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
    assert (broker.orders_since(since), sale[0].status) == (sale, OrderStatus.FILLED)


def test_an_order_that_never_arrived_is_not_found(start):
    assert start()[1].find("no such/id?") == []


def test_a_stop_reserves_its_shares_until_its_cancel_is_final(start):
    market, broker = start(BrokerBehaviour(stuck_cancel_seconds=60))
    _, leg = enter(broker)
    broker.cancel(leg.broker_id)
    assert [order.status for order in broker.open_orders()] == [OrderStatus.CANCELLING]
    with pytest.raises(OrderRefused, match="insufficient qty available"):
        broker.submit(cleared("early", sell("BRK-B", 10)))
    assert broker.find("early") == []
    market.clock.advance(60)
    [sale] = broker.submit(cleared("sale", sell("BRK-B", 10)))
    assert (sale.status, sale.ticket.kind) == (OrderStatus.FILLED, OrderType.MARKET)


def test_a_cancel_can_lose_to_a_fill_and_is_harmless_afterwards(start):
    market, broker = start(BrokerBehaviour(stuck_cancel_seconds=2 * 86_400))
    _, leg = enter(broker)
    broker.cancel(leg.broker_id)
    market.go(1)
    broker.cancel(leg.broker_id)
    broker.cancel("00000000-0000-4000-8000-000000000000")
    assert broker.find(leg.client_id)[0].status is OrderStatus.FILLED


def test_a_day_sale_expires_at_the_close_and_a_stop_stands(start):
    market, broker = start()
    market.broker.trade_by_hand("hand", buy("BRK-B", 20))
    [sale] = broker.submit(cleared("sale", sell("BRK-B", 10, limit=120)))
    [stop] = broker.submit(cleared("stop", sell("BRK-B", 10, stop=80)))
    assert sale.expires_at == market.session(0).close
    market.clock.advance_to(sale.expires_at)
    assert broker.find("sale")[0].status is OrderStatus.EXPIRED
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
    with pytest.raises(OrderRefused, match=message) as refusal:
        broker.submit(cleared("bad", ticket))
    assert not isinstance(refusal.value, OpposingOrder)
    assert broker.open_orders() == []


def test_adding_to_a_stopped_holding_is_a_wash_trade_only_without_the_exemption(start):
    market, broker = start()
    enter(broker)
    assert enter(broker, "second")[0].status is OrderStatus.FILLED
    market.broker.behaviour = BrokerBehaviour(oto_exempt=False)
    with pytest.raises(OpposingOrder, match="potential wash trade"):
        enter(broker, "third")


def test_it_knows_the_hours_and_what_can_be_traded(start):
    market, broker = start(BrokerBehaviour(untradable=frozenset({"GONE"})))
    assert [broker.is_tradable(s) for s in ("BRK-B", "GONE", "NOPE")] == [True, False, False]
    market.clock.advance_to(market.session(0).close - timedelta(seconds=1))
    assert broker.is_open()
    market.clock.advance(1)
    assert not broker.is_open()


def raise_stop(broker, old, client_id="raised", stop=97):
    return broker.replace(old.broker_id, cleared(client_id, sell("BRK-B", 10, stop=stop)))


def statement(market, broker):
    lines = broker.activities(market.session(0).open)
    return [(a.kind, a.symbol, a.shares, a.cash) for a in lines if a.kind is not ActivityKind.FILL]


def holdings(broker):
    return {position.symbol: position.shares for position in broker.positions()}


def test_a_replaced_stop_ends_cancelled_and_its_successor_protects_the_shares(start):
    market, broker = start()
    entry, leg = enter(broker)
    [new] = raise_stop(broker, leg)
    assert (new.client_id, new.status, new.replaces) == (
        "raised",
        OrderStatus.WORKING,
        leg.broker_id,
    )
    assert new.ticket == sell("BRK-B", 10, stop=97)
    assert raise_stop(broker, leg) == broker.open_orders() == [new]
    old = replace(leg, status=OrderStatus.CANCELLED, replaced_by=new.broker_id)
    assert broker.find(leg.client_id) == [old, new]
    raise_stop(broker, new, "again", 98)
    market.go(1)
    *earlier, last = broker.find("entry")
    assert [order.client_id for order in earlier] == [entry.client_id, leg.client_id, "raised"]
    assert (last.client_id, last.filled, broker.positions()) == ("again", 10, [])


def test_a_stop_can_be_replaced_beside_an_open_purchase_and_for_more_shares(start):
    market, broker = start()
    market.broker.trade_by_hand("hand", buy("BRK-B", 10))
    [stop] = broker.submit(cleared("stop", sell("BRK-B", 4, stop=80)))
    enter(broker, limit=85, stop=70)
    market.broker.behaviour = BrokerBehaviour(oto_exempt=False)
    assert raise_stop(broker, stop)[0].ticket.shares == 10


@pytest.mark.parametrize(
    ("behaviour", "shares", "stop"),
    [
        (BrokerBehaviour(replacing=Replacing.REFUSED), 10, 97),
        (BrokerBehaviour(replacing=Replacing.NOT_ATTACHED), 10, 97),
        (BrokerBehaviour(), 11, 97),
        (BrokerBehaviour(), 10, 100),
    ],
)
def test_after_a_refused_replacement_the_old_stop_stands(start, behaviour, shares, stop):
    _, broker = start(behaviour)
    _, leg = enter(broker)
    with pytest.raises(OrderRefused):
        broker.replace(leg.broker_id, cleared("raised", sell("BRK-B", shares, stop=stop)))
    assert (broker.open_orders(), broker.find("raised")) == ([leg], [])


def test_a_stop_that_has_filled_cannot_be_replaced(start):
    market, broker = start()
    _, leg = enter(broker)
    market.go(1)
    with pytest.raises(OrderRefused, match="only open orders"):
        raise_stop(broker, leg, stop=80)
    assert broker.open_orders() == broker.positions() == []


def test_an_exit_that_the_owner_replaced_is_found_with_its_real_price(start):
    market, broker = start()
    market.broker.trade_by_hand("hand", buy("BRK-B", 10))
    [sale] = broker.submit(cleared("sale", sell("BRK-B", 10, limit=120)))
    events.owner_replaces(market.broker, sale, limit=99)
    assert broker.open_orders() == []
    for _ in range(2):
        old, new = broker.find("sale")
        assert (old.filled, old.replaced_by) == (0, new.broker_id)
        assert (new.filled_value, new.replaces) == (Decimal("999.8"), sale.broker_id)


@pytest.mark.parametrize(("member", "change"), [(0, {"limit": 98}), (1, {"stop": 80})])
def test_a_waiting_stop_stays_with_its_entry_when_either_is_replaced(start, member, change):
    market, broker = start()
    events.owner_replaces(market.broker, enter(broker, limit=99, stop=85)[member], **change)
    assert sorted(order.status for order in broker.open_orders()) == [
        OrderStatus.HELD,
        OrderStatus.WORKING,
    ]
    market.go(1)
    [stop] = broker.open_orders()
    assert (stop.status, stop.ticket.shares) == (OrderStatus.WORKING, 10)
    assert stop.ticket.stop == change.get("stop", 85)
    assert broker.find("entry")[-1] == stop


@pytest.mark.parametrize("successor", [False, True])
def test_a_stop_that_the_broker_lowered_is_found_under_our_id(start, successor):
    market, broker = start()
    _, leg = enter(broker)
    events.lower_stops(market.broker, "BRK-B", 1.5, successor=successor)
    found = broker.find(leg.client_id)
    assert (len(found), found[-1].ticket.stop) == (1 + successor, Decimal("93.5"))


def test_activities_give_each_fill_with_its_order_and_price(start):
    market, broker = start(partial_fill_chance=1)
    entry, _ = enter(broker, shares=100)
    market.go(0, 60)
    fills = broker.activities(market.session(0).open)
    assert len({fill.id for fill in fills}) == len(market.broker.executions) > 1
    assert [fill.order_filled for fill in fills] == list(accumulate(f.shares for f in fills))
    for fill, real in zip(fills, market.broker.executions, strict=True):
        assert (fill.at, fill.shares, fill.price) == (real.at, real.shares, real.price)
        assert (fill.symbol, fill.side, fill.order_id) == ("BRK-B", Side.BUY, entry.broker_id)
    assert broker.activities(fills[0].at) == fills[1:]


def test_activities_explain_all_cash_and_shares_however_many_there_are(start):
    market, broker = start(fee_bps=5, tomorrow=flat(40, split=2.5, dividend=0.3))
    for number in range(121):
        market.broker.trade_by_hand(f"hand-{number}", buy("BRK-B", 1))
    market.go(1, 1)
    events.transfer(market.broker, -500)
    lines = broker.activities(market.session(0).open)
    spent = sum(line.shares * line.price for line in lines if line.kind is ActivityKind.FILL)
    assert broker.account().cash == 100_000 - spent + sum(line.cash for line in lines)
    assert holdings(broker) == {"BRK-B": sum(line.shares for line in lines)} == {"BRK-B": 302}
    assert [line.at for line in lines] == sorted(line.at for line in lines)
    assert statement(market, broker)[-3:] == [
        (ActivityKind.REORGANISATION, "BRK-B", 181, 20),
        (ActivityKind.INCOME, "BRK-B", 0, Decimal("90.6")),
        (ActivityKind.TRANSFER, None, 0, -500),
    ]


def test_a_fraction_is_listed_even_when_it_is_all_that_is_left(start):
    market, broker = start()
    market.broker.trade_by_hand("hand", buy("BRK-B", 10))
    events.add_fraction(market.broker, "BRK-B", 0.25)
    broker.submit(cleared("sale", sell("BRK-B", 10)))
    assert [(p.shares, p.fraction) for p in broker.positions()] == [(0, Decimal("0.25"))]
    assert broker.account().equity == broker.account().cash + 25


@pytest.mark.parametrize("keep_orders", [True, False])
def test_a_delisted_holding_stays_listed_with_no_price_until_it_trades_again(start, keep_orders):
    market, broker = start()
    enter(broker)
    events.delist(market.broker, "BRK-B", keep_orders=keep_orders)
    market.go(1, 30)
    account = broker.account()
    assert [(p.shares, p.mark) for p in broker.positions()] == [(10, None)]
    assert account.cash == account.equity == account.previous_equity
    assert (broker.is_tradable("BRK-B"), market.broker.quotes(["BRK-B"])) == (False, {})
    assert len(broker.open_orders()) == keep_orders
    with pytest.raises(OrderRefused, match="not tradable"):
        broker.submit(cleared("sale", sell("BRK-B", 10)))
    events.relist(market.broker, "BRK-B")
    assert [p.mark for p in broker.positions()] == ([] if keep_orders else [90])


@pytest.mark.parametrize("told", [True, False])
@pytest.mark.parametrize(
    ("event", "held", "lines", "stops"),
    [
        (partial(events.cash_merger, symbol="BRK-B", price=130), {}, [("BRK-B", -10, 1300)], []),
        (
            partial(events.stock_merger, symbol="BRK-B", new_symbol="NEW", ratio=0.75, cash=2),
            {"NEW": 7},
            [("BRK-B", -10, 20), ("NEW", 7, 50)],
            [],
        ),
        (
            partial(events.rename, symbol="BRK-B", new_symbol="NEW"),
            {"NEW": 10},
            [("BRK-B", -10, 0), ("NEW", 10, 0)],
            ["NEW"],
        ),
        (
            partial(events.spin_off, new_symbol="NEW", shares=2.5),
            {"BRK-B": 10, "NEW": 2},
            [("NEW", 2, 50)],
            ["BRK-B"],
        ),
    ],
)
def test_a_reorganisation_moves_shares_and_cash_with_no_fill(
    start, event, held, lines, stops, told
):
    market, broker = start()
    enter(broker, stop=80)
    cash = broker.account().cash
    market.go(1, -60)
    event(market.broker, told=told)
    market.go(1, 5)
    assert (holdings(broker), len(market.broker.executions)) == (held, 1)
    assert broker.account().cash == cash + sum(line[2] for line in lines)
    assert [order.ticket.symbol for order in broker.open_orders()] == stops
    expected = [(ActivityKind.REORGANISATION, *line) for line in lines]
    assert statement(market, broker) == (expected if told else [])
