"""Wrong replies, corporate actions and the owner's orders, through the real Alpaca adapter."""

from collections import Counter
from contextlib import ExitStack
from dataclasses import replace
from datetime import timedelta
from decimal import Decimal

import pytest

from steward.broker.conditions import SplitHandling
from steward.core.corporate_actions import ActionKind, CorporateAction
from steward.core.orders import Cause, OrderStatus, Side
from steward.journal.records import Command, EventKind, Step
from steward.journal.tables import BreakerRow, ClosedLotRow, CommandRow, EventRow, StopRow
from steward.scheduler.notifications import newest, next_notification
from steward.settings import Topic
from tests.support import corporate_events as events
from tests.support.alpaca_account import HELD, AlpacaAccount
from tests.support.alpaca_server import Fault
from tests.support.trading import MONDAY, buy, flat, sell

TUESDAY = MONDAY + timedelta(1)
INVESTED = dict.fromkeys(HELD, 65)


@pytest.fixture
def alpaca_account(tmp_path):
    with ExitStack() as stack:
        yield lambda rows=None, **behaviour: stack.enter_context(
            AlpacaAccount(tmp_path / "journal.db", rows, **behaviour)
        )


def assert_journal_has_the_real_fills_only(account):
    def totals(fills):
        found = Counter()
        for fill in fills:
            found[fill.symbol, fill.side, round(fill.price, 2)] += fill.shares
        return found

    traded = [fill for fill in account.fills() if fill.cause is not Cause.CORPORATE_ACTION]
    assert totals(traded) == totals(account.broker.executions)
    assert not any(fill.estimated for fill in traded)


def shown(account, symbol):
    return next(p for p in account.writer.view.snapshot.positions if p.symbol == symbol)


def can_buy(account):
    account.want("NEW", 20)
    account.run(60)
    return account.held("NEW") == 20


@pytest.mark.parametrize("status", [404, 500])
def test_an_order_that_cannot_be_looked_up_holds_up_no_stop_flatten_or_breaker(
    alpaca_account, status
):
    account, lost = alpaca_account().invest(), set()

    def lose_the_purchase(request, process):
        if request.method == "POST" and request.body["symbol"] == "NEW":
            lost.add(request.body["client_order_id"])
            return Fault(status=504, body=b"Gateway Timeout")
        if request.query.get("client_order_id") in lost:
            return Fault(status=status, body={"message": "no such resource"})
        return process()

    account.alpaca.answer = lose_the_purchase
    account.want("NEW", 20)
    account.run(150)
    assert lost
    if status == 500:
        assert account.alerts().count("lost_order") == 1

    account.broker.cancel(account.stop_order("BBB").broker_id)
    account.command(Command.FLATTEN, "AAA")
    account.run(60)
    assert account.stops("BBB") == {93: 65} and not account.held("AAA")

    account.approach_a_check()
    account.price(**dict.fromkeys(HELD, 93.1))
    account.run(90)
    assert account.tripped() and account.book() == {}
    trip = next(check for check in account.rows(BreakerRow) if check.tripped)
    assert account.broker.executions[-1].at - trip.at <= timedelta(seconds=30)
    assert_journal_has_the_real_fills_only(account)


@pytest.mark.parametrize("keep_orders", [True, False])
def test_a_delisted_holding_is_set_apart_and_the_rest_trades_on(alpaca_account, keep_orders):
    account = alpaca_account({"AAA": [flat(100), None, None, flat(99)]}).invest()
    before = len(account.writes())
    account.night(lambda: events.delist(account.broker, "AAA", keep_orders=keep_orders))
    account.run(180)

    assert not account.tripped() and account.book() == INVESTED
    assert len(account.writes()) == before
    assert shown(account, "AAA").set_apart and shown(account, "AAA").mark == 100
    assert float(account.writer.view.snapshot.equity) == pytest.approx(100_000, abs=50)

    account.restart()
    account.night()
    assert can_buy(account) and not account.tripped()
    assert account.alerts().count("set_apart") == 1

    account.night(lambda: events.relist(account.broker, "AAA"))
    account.run(120)
    assert not shown(account, "AAA").set_apart and shown(account, "AAA").mark == 99
    assert account.stops("AAA") == {93: 65} and not account.tripped()
    assert_journal_has_the_real_fills_only(account)


@pytest.mark.parametrize("seconds", [70, 600])
def test_an_empty_list_of_positions_cancels_no_stop_and_books_no_fill(alpaca_account, seconds):
    account = alpaca_account().invest()
    account.run(60)
    before = len(account.writes())
    account.line.always["positions"] = lambda real: []
    account.run(seconds)
    del account.line.always["positions"]
    account.run(60)

    assert len(account.writes()) == before and not account.tripped()
    assert all(account.stops(symbol) == {93: 65} for symbol in HELD)
    assert_journal_has_the_real_fills_only(account)
    assert can_buy(account)


def test_the_end_of_doubt_is_notified_and_its_return_is_alerted_again(alpaca_account):
    def too_low(real):
        true = real()
        return replace(true, cash=true.cash - 5000, equity=true.equity - 5000)

    def told_after(seconds):
        before = newest(account.journal)
        account.run(seconds)
        told = next_notification(account.journal, before, newest(account.journal), [Topic.ALERTS])
        return told.body if told else ""

    account = alpaca_account().hold(93, AAA=65)
    for seconds, is_alerted in ((30, False), (180, True), (180, True)):
        account.line.always["account"] = too_low
        assert ("Buying is blocked" in told_after(seconds)) is is_alerted
        del account.line.always["account"]
        assert told_after(60).count("agree with ours again") == is_alerted


def test_a_count_in_dispute_is_not_alerted_as_a_case_for_a_write_off(alpaca_account):
    account = alpaca_account().hold(93, AAA=65)
    account.line.always["positions"] = lambda real: []
    account.run(180)
    (alert,) = account.events(EventKind.SET_APART)
    assert "usually clears by itself" in alert.message and "write it off" not in alert.message


def test_a_balance_that_is_far_too_low_stops_buying_and_sells_nothing(alpaca_account):
    def too_low(real):
        true = real()
        return replace(true, cash=true.cash - 5000, equity=true.equity - 5000)

    account = alpaca_account().invest()
    account.price(**dict.fromkeys(HELD, 102.35))
    account.approach_a_check()
    account.line.always["account"] = too_low
    account.run(90)
    assert not account.tripped() and account.book() == INVESTED
    assert account.writer.view.snapshot.doubt and not can_buy(account)

    del account.line.always["account"]
    account.run(60)
    assert not account.writer.view.snapshot.doubt and can_buy(account)
    assert not account.tripped()


@pytest.mark.parametrize(
    ("splits", "delivered"),
    [
        (SplitHandling.APPLIED, True),
        (SplitHandling.APPLIED, False),
        (SplitHandling.SHARES_ONLY, True),
    ],
)
def test_a_reverse_split_with_a_spin_off_is_no_loss(alpaca_account, splits, delivered):
    """Two shares at 100 become one at 100, and one of a new company at 100."""
    rows = {"AAA": [flat(100), flat(100, split=0.5), flat(100)], "KID": [None, *[flat(100)] * 2]}
    account = alpaca_account(rows, splits=splits).hold(96.5, AAA=130).hold(93, BBB=65)
    spin_off = CorporateAction(ActionKind.SPIN_OFF, "AAA", TUESDAY, 0.5, new_symbol="KID")
    account.alpaca.announced.append(spin_off)
    account.night(lambda: delivered and events.spin_off(account.broker, "KID", 65))
    account.run(180)

    assert not account.tripped()
    assert account.book() == {"AAA": 65, "BBB": 65} | ({"KID": 65} if delivered else {})
    assert account.stops("AAA") == {96.5: 65}
    assert shown(account, "AAA").entry_price == pytest.approx(100, abs=0.5)
    assert sum(account.stops("KID").values()) == account.held("KID")
    assert_journal_has_the_real_fills_only(account)

    account.night()
    account.run(180)
    assert not account.tripped() and account.held("AAA") == 65 and can_buy(account)
    chart = account.alpaca.data().bars(["AAA"], TUESDAY, 5)["AAA"].adjusted()
    assert chart.close.tolist() == pytest.approx([100, 100])


def test_an_exit_that_is_replaced_is_booked_at_its_successors_price(alpaca_account):
    account = alpaca_account().hold(93, AAA=65)
    account.price(AAA=123)

    def replace_the_sale(request, process):
        if request.method != "POST" or request.body["type"] != "limit":
            return process()
        account.behaviour(halted=frozenset({"AAA"}))
        reply = process()
        (sale,) = account.broker.find(request.body["client_order_id"])
        events.owner_replaces(account.broker, sale, limit=120)
        account.behaviour(halted=frozenset())
        return reply

    account.alpaca.answer = replace_the_sale
    account.want("AAA", 0, price=123)
    account.run(120)

    assert any(order.replaced_by for order in account.broker.orders()) and account.book() == {}
    assert_journal_has_the_real_fills_only(account)
    assert account.fills()[-1].cause is Cause.MANAGER
    assert sum(row.lot.profit for row in account.rows(ClosedLotRow)) == pytest.approx(1495, abs=10)


@pytest.mark.parametrize(("announced", "told"), [(True, True), (True, False), (False, True)])
def test_a_takeover_for_cash_is_booked_at_the_price_paid(alpaca_account, announced, told):
    account = alpaca_account({"AAA": [flat(100)]}).hold(93, AAA=65, BBB=65)
    if announced:
        merger = CorporateAction(ActionKind.CASH_MERGER, "AAA", TUESDAY, cash=123.3)
        account.alpaca.announced.append(merger)
    account.night(lambda: events.cash_merger(account.broker, "AAA", 123.3, told=told))
    account.run(60)

    (sale,) = (fill for fill in account.fills() if fill.side is Side.SELL)
    assert (sale.symbol, sale.shares, sale.price) == ("AAA", 65, Decimal("123.3"))
    assert sale.cause is Cause.CORPORATE_ACTION and not sale.estimated
    assert can_buy(account) and not account.tripped()


@pytest.mark.parametrize("keep_orders", [True, False])
def test_a_renamed_holding_keeps_its_cost_and_its_stop(alpaca_account, keep_orders):
    rows = {"AAA": [flat(100)], "ZZZ": [None, flat(110)]}
    account = alpaca_account(rows).hold(93, AAA=65)
    rename = CorporateAction(ActionKind.RENAME, "AAA", TUESDAY, new_symbol="ZZZ")
    account.alpaca.announced.append(rename)
    account.night(lambda: events.rename(account.broker, "AAA", "ZZZ", keep_orders=keep_orders))
    account.run(60)

    assert_journal_has_the_real_fills_only(account)
    assert len(account.fills()) == 1 and account.stops("ZZZ") == {93: 65}
    assert [p.symbol for p in account.writer.view.snapshot.positions] == ["ZZZ"]
    assert shown(account, "ZZZ").entry_price == pytest.approx(100, abs=0.1)
    assert can_buy(account)


@pytest.mark.parametrize("activities_lag", [True, False])
def test_a_stop_that_fills_while_orders_lag_is_booked_once(alpaca_account, activities_lag):
    account = alpaca_account().hold(93, AAA=19)
    account.run(60)
    orders, now = account.broker.orders(), account.clock.now()
    groups = {order.client_id: account.broker.find(order.client_id) for order in orders}
    account.line.always["orders"] = lambda real: orders
    account.line.always["find"] = lambda real, key: groups.get(key) or real(key)
    if activities_lag:
        account.line.always["activities"] = lambda real, since: [
            line for line in real(since) if line.at < now
        ]
    account.price(AAA=92)
    account.run(50)
    account.line.always.clear()
    account.run(120)

    assert account.book() == {}
    assert_journal_has_the_real_fills_only(account)
    assert [(fill.shares, fill.cause) for fill in account.fills()[1:]] == [(19, Cause.STOP)]


@pytest.mark.parametrize("successor", [True, False])
def test_a_stop_that_the_owner_tightens_is_kept(alpaca_account, successor):
    account = alpaca_account().hold(93, AAA=65)
    events.lower_stops(account.broker, "AAA", -5, successor=successor)
    account.run(120)
    account.restart()
    account.night()

    assert account.stops("AAA") == {98: 65}


def test_no_order_of_the_owners_is_cancelled_unannounced_at_the_first_start(alpaca_account):
    account = alpaca_account()
    theirs = {
        "take-profit": sell("AAA", 50, limit=120),
        "bargain": buy("BBB", 10, limit=80),
        "trailing": sell("CCC", 50, stop=95),
    }
    for symbol in "AAA", "CCC":
        account.broker.trade_by_hand(f"bought {symbol}", buy(symbol, 50))
    account.clock.advance(60)
    for client_id, ticket in theirs.items():
        account.broker.trade_by_hand(client_id, ticket)

    def trail(request, process):
        reply = process()
        for order in reply.body if isinstance(reply.body, list) else [reply.body]:
            if isinstance(order, dict) and order.get("client_order_id") == "trailing":
                order |= {"type": "trailing_stop", "trail_percent": "5", "hwm": "100"}
        return reply

    account.alpaca.answer = trail
    account.clock.advance(60)
    account.run(180)

    announced = {row.symbol for row in account.events(EventKind.OWNER_ORDER) if row.alert}
    ended = [t.symbol for key, t in theirs.items() if account.broker.find(key)[0].status.is_final]
    assert announced >= set(ended)
    said = " ".join(row.message for row in account.rows(EventRow))
    assert all(ticket.symbol in said for ticket in theirs.values())
    assert sum(account.stops("AAA").values()) == 50 and min(account.stops("CCC")) >= 95


def test_a_resting_purchase_of_the_owners_does_not_freeze_the_stop(alpaca_account):
    account = alpaca_account().hold(93, AAA=65)
    account.broker.trade_by_hand("bargain", buy("AAA", 10, limit=80))
    account.run(60)
    account.journal.add(StopRow(**account.when(), step=Step.MIDDAY, symbol="AAA", price=97))
    account.run(120)

    assert account.stops("AAA") == {97: 65}
    kept = account.broker.find("bargain")[0].status is OrderStatus.WORKING
    assert kept or "owner_order" in account.alerts()


def test_the_owners_tight_stop_on_one_share_moves_no_other_stop(alpaca_account):
    account = alpaca_account().hold(93, AAA=65)
    account.broker.trade_by_hand("one share", buy("AAA", 1))
    account.clock.advance(5)
    account.broker.trade_by_hand("tight", sell("AAA", 1, stop=99))
    account.run(120)
    assert account.stops("AAA") == {93: 65, 99: 1}

    account.price(AAA=98)
    account.run(120)
    assert account.book() == {"AAA": 65} and account.stops("AAA") == {93: 65}


def test_a_stop_is_lowered_by_the_dividend_so_that_the_drop_does_not_cross_it(alpaca_account):
    account = alpaca_account({"AAA": [flat(100), flat(96, dividend=4)]}).hold(97, AAA=65)
    account.night()
    account.run(120)

    assert account.book() == {"AAA": 65} and account.stops("AAA") == {93: 65}
    assert [row.symbol for row in account.events(EventKind.STOP_MOVED)] == ["AAA"]


@pytest.mark.parametrize("successor", [True, False])
@pytest.mark.parametrize("dividend", [0, 4], ids=["unannounced", "announced"])
def test_the_brokers_own_lowering_is_neither_undone_nor_repeated(
    alpaca_account, successor, dividend
):
    account = alpaca_account({"AAA": [flat(100), flat(96, dividend=dividend)]}).hold(97, AAA=65)
    level = account.stop_order("AAA").ticket.stop

    def lower():
        if account.stop_order("AAA").ticket.stop == level:
            events.lower_stops(account.broker, "AAA", 4, successor=successor)

    account.night(lower)
    account.run(120)

    assert account.book() == {"AAA": 65} and account.stops("AAA") == {93: 65}


def test_a_write_off_ends_a_delisted_holding_without_tripping_the_breaker(alpaca_account):
    account = alpaca_account({"AAA": [flat(100)]}).hold(93, AAA=65, BBB=65)
    account.night(lambda: events.delist(account.broker, "AAA"))
    account.command(Command.WRITE_OFF, "AAA")
    account.run(60)
    account.approach_a_check()
    account.run(60)

    (lot,) = (row.lot for row in account.rows(ClosedLotRow))
    assert (lot.shares, lot.proceeds, lot.estimated) == (65, 0, True)
    assert not account.writer.view.snapshot.caveats and not account.tripped()
    account.restart()
    account.night()
    assert can_buy(account) and not account.tripped()
    assert float(account.writer.view.snapshot.equity) == pytest.approx(93_500, abs=20)


def test_the_operator_renames_a_holding_that_the_broker_lists_under_both_symbols(alpaca_account):
    def list_both():
        events.delist(account.broker, "AAA", keep_orders=False)
        events.spin_off(account.broker, "ZZZ", 65, told=False)

    account = alpaca_account({"AAA": [flat(100)], "ZZZ": [None, flat(110)]}).hold(93, AAA=65)
    account.night(list_both)
    account.run(180)
    rename = {"command": Command.RENAME, "symbol": "AAA", "new_symbol": "ZZZ", "reason": "test"}
    account.journal.add(CommandRow(**account.when(), **rename))
    account.run(60)
    account.approach_a_check()
    account.run(60)

    snapshot = account.writer.view.snapshot
    assert [(p.symbol, p.shares) for p in snapshot.positions] == [("ZZZ", 65)]
    assert shown(account, "ZZZ").entry_price == pytest.approx(100, abs=0.1)
    assert sum(account.stops("ZZZ").values()) == 65
    assert not snapshot.caveats and not account.tripped()


def test_a_spin_offs_drop_does_not_fire_the_parents_stop(alpaca_account):
    rows = {"AAA": [flat(100), flat(80)], "KID": [None, flat(20)]}
    account = alpaca_account(rows).hold(93, AAA=65)
    spin_off = CorporateAction(ActionKind.SPIN_OFF, "AAA", TUESDAY, 1, new_symbol="KID")
    account.alpaca.announced.append(spin_off)
    account.night(lambda: events.spin_off(account.broker, "KID", 65))
    account.run(180)

    assert account.book() == {"AAA": 65, "KID": 65} and not account.tripped()
    assert account.stops("AAA") == {74.4: 65} and "set_apart" not in account.alerts()
