"""Takeovers, renames, spin-offs, dividends and delistings, and what the operator can do."""

from dataclasses import replace

import pytest

from steward.broker.conditions import SplitHandling
from steward.broker.protocol import BrokerUnavailable
from steward.core.corporate_actions import ActionKind, CorporateAction
from steward.core.orders import OrderStatus, OrderType, Side, Ticket
from steward.journal.records import EventKind, Step
from steward.journal.tables import (
    BreakerRow,
    ClosedLotRow,
    CommandRow,
    CorporateActionRow,
    OrderRow,
    SplitRow,
    StopRow,
)
from tests.support import corporate_events as events
from tests.support.trading import flat

MINUTE = 60


def the_night_before(account, rows=None, stop=96, **behaviour):
    """150 AAA and 100 BBB at 100, an hour before the second session."""
    a = account(rows, **behaviour).hold(stop=stop, AAA=150, BBB=100)
    a.go(0, 390)
    a.tick()
    a.go(1, -60)
    return a


def announce(a, kind, **terms):
    action = CorporateAction(kind, "AAA", a.when()["day"], **terms)
    a.journal.add(CorporateActionRow(**a.when(), symbol="AAA", action=action, previous_close=100))


def position(a, symbol):
    return next(p for p in a.writer.view.snapshot.positions if p.symbol == symbol)


def todays_return(a):
    return a.writer.view.book.equity / a.writer.view.book.previous_equity - 1


def trades_on(a):
    assert not any(check.tripped for check in a.rows(BreakerRow))
    assert a.stops("BBB") == {96.1: 100}
    a.hold(CCC=10)


@pytest.mark.parametrize("keep_orders", [True, False])
def test_a_delisted_holding_is_set_apart_with_one_alert_and_the_rest_trades_on(
    account, keep_orders
):
    a = the_night_before(account)
    events.delist(a.broker, "AAA", keep_orders=keep_orders)
    a.run(70 * MINUTE)
    a.go(2, 5)
    a.restart()
    trades_on(a)
    assert (position(a, "AAA").mark, todays_return(a)) == (100, pytest.approx(0, abs=1e-4))
    assert position(a, "AAA").set_apart
    assert (a.alerts(), a.rows(OrderRow, OrderRow.status == OrderStatus.REJECTED)) == (
        ["set_apart"],
        [],
    )
    assert sum(a.stops("AAA").values()) == 150 * keep_orders


def test_a_holding_that_trades_again_takes_its_first_real_price_and_gets_its_stop(account):
    a = the_night_before(account, {"AAA": [flat(100), flat(100), flat(98)]})
    events.delist(a.broker, "AAA", keep_orders=False)
    a.run(70 * MINUTE)
    a.go(2, 5)
    events.relist(a.broker, "AAA")
    a.run(MINUTE)
    assert (position(a, "AAA").mark, position(a, "AAA").set_apart) == (98, None)
    assert a.stops("AAA") == {96.1: 150}


def test_a_write_off_is_the_lots_loss_and_not_the_days(account):
    a = the_night_before(account)
    events.delist(a.broker, "AAA")
    a.run(70 * MINUTE)
    for symbol in ("AAA", "BBB"):
        a.command("write_off", symbol)
    a.run(40 * MINUTE)
    trades_on(a)
    (closed,) = a.rows(ClosedLotRow)
    assert (closed.symbol, closed.lot.proceeds, closed.lot.estimated) == ("AAA", 0, True)
    assert a.writer.view.book.equity == pytest.approx(85_000, abs=20)
    assert "Nothing was done" in a.events(EventKind.COMMAND)[-1].message


@pytest.mark.parametrize(
    ("told", "announced", "estimated"),
    [(True, False, False), (False, True, False), (False, False, True)],
)
def test_a_takeover_for_cash_is_booked_at_its_price(account, told, announced, estimated):
    a = the_night_before(account)
    if announced:
        announce(a, ActionKind.CASH_MERGER, cash=130)
    events.cash_merger(a.broker, "AAA", 130, told=told)
    a.run(70 * MINUTE)
    sale = a.fills()[-1]
    assert (sale.price, sale.cause, sale.estimated) == (130, "corporate_action", estimated)
    assert todays_return(a) == pytest.approx(0.045, abs=1e-3)
    trades_on(a)


@pytest.mark.parametrize("announced", [True, False])
@pytest.mark.parametrize("keep_orders", [True, False])
def test_a_rename_carries_cost_and_stop_over_with_no_trade(account, announced, keep_orders):
    a = the_night_before(account, {"NEW": [flat(100)] * 3})
    cost = position(a, "AAA").entry_price
    if announced:
        announce(a, ActionKind.RENAME, new_symbol="NEW")
    events.rename(a.broker, "AAA", "NEW", keep_orders=keep_orders, told=False)
    a.run(70 * MINUTE)
    assert (len(a.fills()), a.stops("NEW")) == (2, {96.1: 150})
    assert position(a, "NEW").entry_price == pytest.approx(cost)
    assert todays_return(a) == pytest.approx(0, abs=1e-4)


@pytest.mark.parametrize("announced", [True, False])
def test_a_takeover_for_shares_and_cash_keeps_its_premium(account, announced):
    a = the_night_before(account, {"NEW": [flat(200)] * 3})
    if announced:
        announce(a, ActionKind.STOCK_MERGER, ratio=0.5, cash=10, new_symbol="NEW")
    events.stock_merger(a.broker, "AAA", "NEW", 0.5, 10)
    a.run(70 * MINUTE)
    assert (len(a.fills()), sum(a.stops("NEW").values())) == (2, 75)
    assert a.writer.view.book.equity == pytest.approx(float(a.broker.account().equity))
    assert 0 <= todays_return(a) < 0.016


def test_the_operator_can_rename_a_holding_that_the_broker_cannot_explain(account):
    a = the_night_before(account, {"NEW": [flat(100)] * 3})
    events.delist(a.broker, "AAA", keep_orders=False)
    a.run(70 * MINUTE)
    events.spin_off(a.broker, "NEW", 150, told=False)
    a.journal.add(
        CommandRow(**a.when(), command="rename", symbol="AAA", new_symbol="NEW", reason="test")
    )
    a.run(10 * MINUTE)
    assert [p.symbol for p in a.writer.view.snapshot.positions] == ["BBB", "NEW"]
    assert (a.stops("NEW"), todays_return(a)) == ({96.1: 150}, pytest.approx(0, abs=1e-4))


@pytest.mark.parametrize("delivered", [True, False])
@pytest.mark.parametrize(
    "treatment", [SplitHandling.SHARES_ONLY, SplitHandling.APPLIED, SplitHandling.IGNORED]
)
def test_a_reverse_split_with_a_spin_off_follows_the_observed_price(account, treatment, delivered):
    rows = {"AAA": [flat(100), flat(99, split=0.5), flat(99)], "NEW": [None, flat(101), flat(101)]}
    a = the_night_before(account, rows, splits=treatment)
    announce(a, ActionKind.SPIN_OFF, ratio=0.5, new_symbol="NEW")
    a.journal.add(SplitRow(**a.when(), symbol="AAA", ratio=0.5, previous_close=100))
    if delivered:
        events.spin_off(a.broker, "NEW", 75)
    a.run(70 * MINUTE)
    shares = 150 if treatment is SplitHandling.IGNORED else 75
    assert (len(a.fills()), a.stops("AAA")) == (2, {95.1: shares})
    assert position(a, "AAA").entry_price == pytest.approx(99, rel=0.001)
    assert sum(a.stops("NEW").values()) == 75 * delivered
    assert todays_return(a) == pytest.approx(0, abs=1e-4)


def test_a_spin_off_that_drops_through_the_stop_is_no_sale_and_no_loss_of_the_day(account):
    a = the_night_before(account, {"AAA": [flat(100), flat(60), flat(60)]})
    announce(a, ActionKind.SPIN_OFF, ratio=1, new_symbol="NEW")
    a.run(70 * MINUTE)
    trades_on(a)
    assert (a.stops("AAA"), todays_return(a)) == ({57.6: 150}, pytest.approx(0, abs=1e-4))


@pytest.mark.parametrize(
    ("announced", "lowered"),
    [(True, None), (True, "in place"), (False, "in place"), (False, "by a successor")],
)
def test_a_stop_within_a_dividend_of_the_price_is_lowered_once(account, announced, lowered):
    a = account({"AAA": [flat(100), flat(98, dividend=2), flat(98)]}).hold(AAA=150)
    a.journal.add(StopRow(**a.when(), step=Step.MIDDAY, symbol="AAA", price=99))
    a.run(10)
    a.go(1, -60)
    if lowered:
        events.lower_stops(a.broker, "AAA", 2, successor=lowered == "by a successor")
    if announced:
        announce(a, ActionKind.DIVIDEND, cash=2)
    for _ in range(2):
        a.run(40 * MINUTE)
        a.restart()
    a.tick()
    assert (a.stops("AAA"), len(a.events(EventKind.STOP_MOVED)), a.alerts()) == ({97: 150}, 1, [])


def test_a_holding_left_to_the_owner_is_neither_protected_nor_sold_until_it_is_taken_back(account):
    a = account().hold(AAA=100, BBB=100)
    a.command("leave", "AAA")
    a.command("flatten")
    a.run(5 * MINUTE)
    assert (a.held("AAA"), a.held("BBB"), a.broker.open_orders()) == (100, 0, [])
    assert "Not sold: AAA" in a.events(EventKind.COMMAND)[-1].message
    a.price(AAA=90)
    a.command("manage", "AAA")
    a.run(MINUTE)
    assert a.stops("AAA") == {82.8: 100}


@pytest.mark.parametrize("positions", ["down", "stale"])
def test_a_takeovers_cash_is_not_counted_beside_its_shares(account, positions):
    def wrong(real):
        if positions == "down":
            raise BrokerUnavailable("504")
        return stale

    a = the_night_before(account)
    stale, a.line.always["positions"] = a.broker.positions(), wrong
    events.cash_merger(a.broker, "AAA", 110)
    a.run(MINUTE)
    del a.line.always["positions"]
    a.run(10 * MINUTE)
    snapshot = a.writer.view.snapshot
    assert [p.symbol for p in snapshot.positions] == ["BBB"]
    assert (snapshot.equity, a.fills()[-1].price) == (a.broker.account().equity, 110)


def test_a_short_list_of_positions_is_not_taken_for_an_awaited_reverse_split(account):
    rows = {"AAA": [flat(100), flat(200, split=0.5)]}
    a = the_night_before(account, rows, splits=SplitHandling.IGNORED)
    a.journal.add(SplitRow(**a.when(), symbol="AAA", ratio=0.5, previous_close=100))
    a.run(70 * MINUTE)
    a.line.always["positions"] = lambda real: [replace(p, shares=p.shares // 2) for p in real()]
    a.run(MINUTE)
    assert a.stops("AAA") == {192.2: 150}


def test_an_agents_sale_leaves_the_stop_on_shares_that_are_in_doubt(account):
    rows = {"AAA": [flat(100), flat(500, split=0.2)]}
    a = the_night_before(account, rows, splits=SplitHandling.IGNORED)
    a.journal.add(SplitRow(**a.when(), symbol="AAA", ratio=0.2, previous_close=100))
    a.run(70 * MINUTE)
    a.line.always["positions"] = down
    a.want("AAA", 0, price=500)
    a.run(3 * MINUTE)
    assert a.held("AAA") == sum(a.stops("AAA").values()) == 150
    del a.line.always["positions"]
    a.run(MINUTE)
    assert a.held("AAA") == 0


def test_flatten_sells_no_more_than_an_unseen_reverse_split_has_left(account):
    a = the_night_before(account, {"AAA": [flat(100), flat(500, split=0.2)]})
    a.journal.add(SplitRow(**a.when(), symbol="AAA", ratio=0.2, previous_close=100))
    a.line.always["positions"] = down
    a.run(70 * MINUTE)
    a.command("flatten", "AAA")
    a.run(3 * MINUTE)
    assert a.held("AAA") == 0
    assert [o.ticket.shares for o in a.broker.orders() if o.ticket.kind == "market"] == [30]


def test_flatten_also_sells_a_spin_offs_shares_that_are_not_booked_yet(account):
    a = the_night_before(account, {"AAA": [flat(100), flat(98)], "NEW": [None, flat(4)]})
    announce(a, ActionKind.SPIN_OFF, ratio=0.5, new_symbol="NEW")
    events.spin_off(a.broker, "NEW", 75)
    a.command("flatten")
    a.run(70 * MINUTE)
    assert a.broker.positions() == []


def test_a_reverse_split_that_leaves_no_whole_share_is_booked_from_its_cash(account):
    a = account({"AAA": [flat(100), flat(500, split=0.2)]}).hold(AAA=3)
    a.go(1, -60)
    a.journal.add(SplitRow(**a.when(), symbol="AAA", ratio=0.2, previous_close=100))
    a.line.always["activities"] = lambda real, since: []
    a.tick()
    a.restart()
    a.run(70 * MINUTE)
    assert a.writer.view.snapshot.positions == ()
    assert (a.fills()[-1].shares, a.fills()[-1].price) == (3, pytest.approx(100, abs=0.1))


def down(*_):
    raise BrokerUnavailable("503")


@pytest.mark.parametrize("unread", [["positions", "account"], ["account"]])
def test_shares_that_a_reverse_split_paid_out_get_no_stop_while_cash_is_unread(account, unread):
    a = account({"AAA": [flat(100), flat(500, split=0.2)]}).hold(AAA=3)
    a.go(1, -60)
    a.journal.add(SplitRow(**a.when(), symbol="AAA", ratio=0.2, previous_close=100))
    a.line.always.update(dict.fromkeys(unread, down), activities=lambda real, since: [])
    a.run(5 * MINUTE)
    assert not a.stops("AAA")


def test_a_dispute_outlasts_a_restart_while_the_positions_cannot_be_read(account):
    a = the_night_before(account)
    a.line.always["positions"] = lambda real: [replace(p, shares=p.shares // 2) for p in real()]
    for order in a.broker.open_orders():
        a.broker.cancel(order.broker_id)
    a.run(3 * MINUTE)
    assert a.stops("AAA") == {96.1: 75}
    a.line.always.update(positions=down, account=down)
    a.restart()
    a.run(MINUTE)
    assert a.stops("AAA") == {96.1: 75}


@pytest.mark.parametrize("failures", [0, 1, 6])
def test_a_sale_yet_to_be_listed_is_not_taken_for_an_awaited_reverse_split(account, failures):
    rows = {"AAA": [flat(100), flat(200, split=0.5)]}
    a = account(rows, splits=SplitHandling.IGNORED).hold(AAA=75).hold(AAA=150)
    a.go(1, -60)
    a.journal.add(SplitRow(**a.when(), symbol="AAA", ratio=0.5, previous_close=100))
    a.run(4 * 60 * MINUTE)
    before = a.broker.open_orders()
    a.broker.cancel(before[0].broker_id)
    a.broker.trade_by_hand("sale", Ticket("AAA", Side.SELL, OrderType.MARKET, 75))
    a.line.instead["open_orders"] += [down] * failures or [lambda real: before]
    for question in ("orders_since", "activities"):
        a.line.instead[question] += [down] * failures or [lambda real, since: []]
    a.run(3 * MINUTE)
    assert position(a, "AAA").shares == sum(a.stops("AAA").values()) == 75


@pytest.mark.parametrize(("ratio", "side", "left"), [(0.5, Side.SELL, 75), (2, Side.BUY, 300)])
def test_an_owners_trade_is_not_taken_for_an_awaited_split(account, ratio, side, left):
    rows = {"AAA": [flat(100), flat(100 / ratio, split=ratio)]}
    a = the_night_before(account, rows, splits=SplitHandling.IGNORED)
    a.journal.add(SplitRow(**a.when(), symbol="AAA", ratio=ratio, previous_close=100))
    a.run(70 * MINUTE)
    for order in a.broker.open_orders():
        a.broker.cancel(order.broker_id)
    a.broker.trade_by_hand("owner", Ticket("AAA", side, OrderType.MARKET, abs(left - 150)))
    a.run(MINUTE)
    assert position(a, "AAA").shares == sum(a.stops("AAA").values()) == left


@pytest.mark.parametrize("unread", [["account"], ["positions", "account"]])
def test_shares_sold_unseen_during_downtime_get_no_stop_before_cash_is_read(account, unread):
    a = account().hold(AAA=150)
    for order in a.broker.open_orders():
        a.broker.cancel(order.broker_id)
    a.broker.trade_by_hand("unlisted", Ticket("AAA", Side.SELL, OrderType.MARKET, 150))
    a.line.always.update(dict.fromkeys(["activities", "orders_since"], lambda real, since: []))
    a.line.always.update(dict.fromkeys(unread, down))
    a.restart()
    a.run(10)
    for question in unread:
        del a.line.always[question]
    a.run(MINUTE)
    assert not a.stops("AAA")


def test_a_split_that_leaves_the_count_as_it_is_does_not_lock_the_symbol(account):
    a = account({"AAA": [flat(150), flat(100, split=1.5)]})
    a.want("AAA", 1, stop=144, price=150)
    a.run(MINUTE)
    a.go(1, -60)
    a.journal.add(SplitRow(**a.when(), symbol="AAA", ratio=1.5, previous_close=150))
    a.run(70 * MINUTE)
    a.hold(AAA=50)
    assert todays_return(a) == pytest.approx(0, abs=1e-4)


def test_a_spin_off_whose_session_was_missed_is_settled_that_evening(account):
    a = the_night_before(account, {"AAA": [flat(100), flat(60)], "NEW": [None, flat(40)]})
    announce(a, ActionKind.SPIN_OFF, ratio=1, new_symbol="NEW")
    events.spin_off(a.broker, "NEW", 150)
    a.run(MINUTE)
    a.go(1, 395)
    a.restart()
    a.run(MINUTE)
    assert (a.stops("AAA"), a.stops("NEW")) == ({57.6: 150}, {36.8: 150})


def test_a_spin_offs_shares_get_their_stop_though_the_positions_fail_from_the_open(account):
    a = the_night_before(account, {"AAA": [flat(100), flat(98)], "NEW": [None, flat(4)]})
    announce(a, ActionKind.SPIN_OFF, ratio=0.5, new_symbol="NEW")
    events.spin_off(a.broker, "NEW", 75)
    a.run(59 * MINUTE)
    a.line.always["positions"] = down
    a.run(3 * MINUTE)
    assert sum(a.stops("NEW").values()) == 75


def test_a_reverse_splits_cash_is_found_beside_a_deposit_that_nothing_explains(account):
    a = account({"AAA": [flat(100), flat(500, split=0.2)]}).hold(AAA=3)
    a.go(1, -60)
    a.journal.add(SplitRow(**a.when(), symbol="AAA", ratio=0.2, previous_close=100))
    events.transfer(a.broker, 10_000, told=False)
    a.line.always["activities"] = lambda real, since: []
    a.run(10 * MINUTE)
    assert a.writer.view.snapshot.positions == ()
    assert (a.fills()[-1].shares, a.fills()[-1].price) == (3, pytest.approx(100, abs=0.1))


@pytest.mark.parametrize("announced", [True, False])
@pytest.mark.parametrize(
    ("split", "listed", "withdrawn"),
    [(10, True, 0), (5, False, 0), (10, False, 0), (10, False, 10_000)],
)
def test_a_reverse_splits_fraction_is_no_gain_or_loss_though_the_close_was_not_seen(
    account, announced, split, listed, withdrawn
):
    """The fraction is worth 400, which is soon adopted, or 900, which is not."""
    a = account({"AAA": [flat(100), flat(100 * split, split=1 / split)]}).hold(AAA=39)
    a.go(1, -60)
    if announced:
        a.journal.add(SplitRow(**a.when(), symbol="AAA", ratio=1 / split, previous_close=100))
    if not listed:
        a.line.always["activities"] = lambda real, since: []
    a.run(30 * MINUTE)
    if withdrawn:
        events.transfer(a.broker, -withdrawn, told=False)
    a.run(40 * MINUTE)
    assert position(a, "AAA").shares == 39 // split
    assert todays_return(a) == pytest.approx(0, abs=0.0002)


def test_a_reverse_splits_cash_does_not_hide_a_loss_past_the_limit(account):
    rows = {"AAA": [flat(100), flat(1000, split=0.1)], "BBB": [flat(100), flat(78)]}
    a = account(rows).hold(AAA=39, BBB=150)
    a.go(1, -60)
    a.journal.add(SplitRow(**a.when(), symbol="AAA", ratio=0.1, previous_close=100))
    a.line.always["activities"] = lambda real, since: []
    a.run(62 * MINUTE)
    assert any(check.tripped for check in a.rows(BreakerRow))


@pytest.mark.parametrize("listed", [True, False])
@pytest.mark.parametrize("close_seen", [True, False])
def test_a_reverse_split_that_pays_out_a_whole_holding_is_no_loss(account, listed, close_seen):
    a = account({"AAA": [flat(100), flat(5000, split=0.02)]}).hold(AAA=40, BBB=100)
    if close_seen:
        a.go(0, 390)
        a.tick()
    a.go(1, -60)
    a.journal.add(SplitRow(**a.when(), symbol="AAA", ratio=0.02, previous_close=100))
    if not listed:
        a.line.always["activities"] = lambda real, since: []
    a.run(70 * MINUTE)
    assert [p.symbol for p in a.writer.view.snapshot.positions] == ["BBB"]
    assert todays_return(a) == pytest.approx(0, abs=0.0002)
    trades_on(a)


def test_an_unannounced_reverse_split_that_leaves_no_whole_share_is_no_gain(account):
    rows = {"AAA": [flat(100), flat(5000, split=0.02)]}
    a = account(rows, splits=SplitHandling.SHARES_ONLY).hold(AAA=40, BBB=100)
    a.go(0, 390)
    a.tick()
    a.line.always["activities"] = lambda real, since: []
    a.go(1, -60)
    a.run(70 * MINUTE)
    assert [p.symbol for p in a.writer.view.snapshot.positions] == ["BBB"]
    assert todays_return(a) == pytest.approx(0, abs=0.0002)


def test_a_sale_of_half_during_downtime_is_no_reverse_split_though_the_price_doubled(account):
    a = the_night_before(account, {"AAA": [flat(100), flat(200)]})
    a.go(1, 5)
    a.broker.cancel(next(o.broker_id for o in a.broker.open_orders() if o.ticket.symbol == "AAA"))
    a.broker.trade_by_hand("theirs", Ticket("AAA", Side.SELL, OrderType.MARKET, 75))
    a.go(1, 20)
    a.restart()
    a.run(MINUTE)
    assert (position(a, "AAA").shares, a.stops("AAA")) == (75, {96.1: 75})
    assert not a.events(EventKind.SPLIT)


@pytest.mark.parametrize("trade", ["sale that the positions lag", "purchase between two replies"])
def test_a_trade_in_another_symbol_is_no_rename_of_a_holding_that_the_list_omits(account, trade):
    def positions(real):
        if orders:
            a.broker.trade_by_hand("theirs", orders.pop())
        return [p for p in real() if p.symbol != "AAA"]

    a, orders = account().hold(AAA=100, BBB=100), []
    a.behaviour(untradable=frozenset({"AAA"}))
    a.line.always["positions"] = positions
    a.run(MINUTE)
    if trade.startswith("sale"):
        a.behaviour(position_lag_seconds=10)
        a.want("BBB", 0)
    else:
        orders.append(Ticket("CCC", Side.BUY, OrderType.MARKET, 100))
    a.run(MINUTE)
    assert not a.events(EventKind.CORPORATE_ACTION)
    assert position(a, "AAA").shares == 100
