"""The journal's record of an order is behind the broker's, and no reply shows it yet."""

from datetime import timedelta

import pytest

from steward.broker.conditions import Replacing
from steward.broker.protocol import BrokerUnavailable
from steward.core.orders import OrderStatus
from steward.execution.writer import TICK
from steward.journal.tables import OrderRow, SplitRow
from tests.support.corporate_events import rename
from tests.support.trading import buy, flat, sell

MINUTE = 60


def down(real, *args):
    raise BrokerUnavailable("504")


def test_a_stop_that_ended_unseen_does_not_make_its_successor_one_too_many(account):
    a = account().hold(AAA=100)
    (ours,) = a.broker.open_orders()
    a.line.always["find"] = down
    a.broker.cancel(ours.broker_id)
    a.broker.trade_by_hand("theirs", sell("AAA", 100, stop=97))
    a.line.always["orders_since"] = down
    a.run(2 * MINUTE)
    assert [order.client_id for order in a.broker.open_orders()] == ["theirs"]


def test_a_stop_follows_a_split_whole_though_the_orders_are_not_listed(account):
    a = account({"AAA": [flat(100), flat(50, split=2)]}).hold(AAA=150)
    a.go(1, -60)
    a.journal.add(SplitRow(**a.when(), symbol="AAA", ratio=2, previous_close=100))
    sent = []
    a.line.always |= dict.fromkeys(("open_orders", "orders_since", "replace"), down)
    a.line.always["submit"] = lambda real, order: sent.append(order.ticket.shares) or real(order)
    a.run(MINUTE)
    assert (sent, sum(a.stops("AAA").values())) == ([300], 300)


def test_the_history_tells_how_an_old_order_ended_that_cannot_be_looked_up(account):
    a = account().hold(AAA=100)
    (stop,) = a.broker.open_orders()
    a.run(180 * MINUTE)
    a.line.always["find"] = down
    a.broker.cancel(stop.broker_id)
    a.tick()
    assert (
        a.rows(OrderRow, OrderRow.client_id == stop.client_id)[-1].status is OrderStatus.CANCELLED
    )
    assert a.stops("AAA") == {96.1: 100}


def test_no_second_stop_is_sent_after_a_rename_until_the_orders_are_listed(account):
    a = account({"NEW": [flat(100)] * 2}).hold(AAA=100)
    a.go(1, -60)
    rename(a.broker, "AAA", "NEW")
    a.line.always["open_orders"] = a.line.always["orders_since"] = down
    a.run(MINUTE)
    assert [position.symbol for position in a.writer.view.snapshot.positions] == ["NEW"]
    assert (a.rows(OrderRow, OrderRow.symbol == "NEW"), a.stops("NEW")) == ([], {96.1: 100})


def after_an_unlisted_sale(account):
    def unlisted(real, *args):
        return [order for order in real(*args) if order.ticket.kind != "limit"]

    a = account().hold(AAA=100)
    a.line.instead["submit"].append(lambda real, order: down(real(order)))
    a.line.always |= {"find": lambda real, key: unlisted(real, key) or down(real)}
    a.line.always |= {"open_orders": unlisted, "orders_since": unlisted, "activities": down}
    a.want("AAA", 0)
    a.run(4 * MINUTE)
    return a


def test_no_stop_is_sent_for_shares_that_an_unlisted_sale_took_while_cash_cannot_be_read(account):
    a = after_an_unlisted_sale(account)
    a.line.always["account"] = down
    a.run(MINUTE)
    assert (a.held("AAA"), a.broker.open_orders()) == (0, [])


def test_an_unlisted_sale_of_the_day_of_purchase_is_estimated_without_waiting_a_night(account):
    a = after_an_unlisted_sale(account)
    a.run(3 * MINUTE)
    assert a.writer.view.snapshot.positions == ()
    assert [fill.estimated for fill in a.fills()] == [False, True]


def test_a_missing_purchase_is_not_given_up_while_the_positions_cannot_be_read(account):
    a = account()
    a.run(MINUTE)
    a.line.always |= {"submit": down, "find": down}
    a.want("AAA", 100)
    a.run(MINUTE)
    a.line.always["positions"] = down
    a.run(12 * MINUTE)
    assert a.rows(OrderRow)[-1].status is OrderStatus.UNKNOWN
    del a.line.always["positions"]
    a.run(MINUTE)
    assert a.rows(OrderRow)[0].client_id in {
        row.client_id for row in a.rows(OrderRow, OrderRow.status == OrderStatus.CANCELLED)
    }


def test_a_failed_read_of_the_history_is_repeated_on_the_next_tick(account):
    a = account().hold(AAA=100)
    a.broker.trade_by_hand("theirs", buy("BBB", 10, 101))
    a.line.instead["orders_since"].append(down)
    a.line.always["activities"] = down
    a.tick()
    assert a.stops("BBB") == {}
    a.run(6)
    assert sum(a.stops("BBB").values()) == 10


def test_a_cancel_that_cannot_be_confirmed_costs_one_reading_of_the_broker_a_tick(account):
    a = account().hold(AAA=100)
    a.line.always |= dict.fromkeys(("open_orders", "orders_since", "find"), down)
    a.want("AAA", 0)
    a.tick()
    readings = []
    a.line.always["account"] = lambda real: readings.append(1) or real()
    a.tick()
    assert len(readings) == 1


def test_an_unlisted_purchase_that_is_booked_by_estimate_keeps_its_attached_stop(account):
    def unlisted(real, *args):
        return [order for order in real(*args) if order.ticket.kind != "limit"]

    a = account(oto_exempt=True).hold(AAA=50)
    a.line.instead["submit"].append(lambda real, order: down(real(order)))
    a.line.always |= {"submit": lambda real, o: down(real) if o.ticket.limit else real(o)}
    a.line.always |= {"open_orders": unlisted, "orders_since": unlisted}
    a.line.always |= {"find": down, "activities": down}
    a.want("AAA", 100, stop=98)
    a.run(8 * MINUTE)
    assert a.fills()[-1].estimated
    assert a.stops("AAA") == {98.1: 100}


@pytest.mark.parametrize("replacing", [Replacing.ALLOWED, Replacing.REFUSED])
def test_no_stop_is_raised_while_a_top_ups_attached_stop_is_not_listed(account, replacing):
    def unanswered(real, order):
        a.line.always |= dict.fromkeys(("open_orders", "find", "orders_since"), down)
        down(real(order))

    a = account(replacing=replacing).hold(AAA=50)
    a.line.instead["submit"].append(unanswered)
    a.want("AAA", 100, stop=98)
    a.run(3 * MINUTE)
    assert a.writer.view.snapshot.positions[0].shares == sum(a.stops("AAA").values()) == 100
    assert not a.rows(OrderRow, OrderRow.status == OrderStatus.REJECTED)
    a.line.always.clear()
    a.run(MINUTE)
    assert a.stops("AAA") == {98.1: 100}


def test_flatten_sells_all_but_the_shares_under_a_top_ups_unlisted_stop(account):
    def unanswered(real, order):
        a.line.always |= dict.fromkeys(("open_orders", "orders_since"), down)
        a.line.always["find"] = lambda real, key: down(real) if "buy" in key else real(key)
        down(real(order))

    a = account(oto_exempt=True)
    a.hold(AAA=50).broker.cancel(a.broker.open_orders()[0].broker_id)
    a.run(MINUTE)
    a.line.instead["submit"].append(unanswered)
    a.want("AAA", 80)
    a.run(MINUTE)
    a.command("flatten")
    a.run(3 * MINUTE)
    assert (a.held("AAA"), sum(a.stops("AAA").values())) == (30, 30)
    assert not a.rows(OrderRow, OrderRow.status == OrderStatus.REJECTED)
    a.line.always.clear()
    a.run(MINUTE)
    assert a.held("AAA") == 0


def test_no_second_stop_is_sent_for_a_purchase_that_arrives_just_after_the_list(account):
    late = []

    def arrives(real):
        a.broker.submit(late.pop())
        return real()

    a = account()
    a.run(MINUTE)
    a.line.instead["submit"].append(lambda real, order: down(late.append(order)))
    a.want("AAA", 100)
    a.tick()
    a.line.instead["positions"].append(arrives)
    a.line.instead["orders_since"].append(down)
    a.clock.advance_to(a.clock.now() + TICK)
    a.run(MINUTE)
    assert a.stops("AAA") == {96.1: 100}
    assert not a.rows(OrderRow, OrderRow.status == OrderStatus.REJECTED)


def test_no_stop_is_sent_in_old_prices_at_night_before_a_reverse_split_is_booked(account):
    a = account({"AAA": [flat(100), flat(500, split=0.2)]}, oto_exempt=True)
    a.hold(AAA=53).hold(AAA=105)
    a.go(1, -60)
    a.line.always["account"] = down
    a.run(MINUTE)
    assert min(a.stops("AAA")) > 400
    a.line.always = {}
    a.run(MINUTE)
    assert (sum(a.stops("AAA").values()), min(a.stops("AAA")) > 400) == (21, True)


def test_a_given_up_sale_that_an_activity_showed_is_not_booked_again_when_it_is_listed(account):
    def unlisted(real, *args):
        return [order for order in real(*args) if order.ticket.kind != "limit"]

    a = account().hold(AAA=100)
    a.line.instead["submit"].append(lambda real, order: down(real(order)))
    a.line.always |= {"submit": down, "find": lambda real, k: down(k) if "limit" in k else real(k)}
    a.line.always |= {"orders_since": unlisted, "activities": down}
    a.want("AAA", 0)
    a.run(15 * MINUTE)
    del a.line.always["activities"]
    a.run(5 * MINUTE)
    assert [fill.shares for fill in a.fills() if fill.side == "sell"] == [100]
    a.line.always = {"orders_since": lambda real, since: real(since - timedelta(hours=1))}
    a.restart()
    a.run(MINUTE)
    assert [fill.shares for fill in a.fills() if fill.side == "sell"] == [100]
    assert a.rows(OrderRow)[-1].client_id.endswith("sell-limit-1")
