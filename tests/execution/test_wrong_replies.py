"""Doubt stops buying, and only proof sells."""

from dataclasses import replace
from datetime import timedelta
from decimal import Decimal

import pytest

from steward.broker.protocol import BrokerUnavailable
from steward.core.limits import Limits
from steward.core.orders import OrderStatus, OrderType
from steward.journal.records import EventKind, Step
from steward.journal.tables import BreakerRow, CommandRow, OrderRow, StopRow
from tests.support.corporate_events import add_fraction, transfer
from tests.support.trading import buy, sell

MINUTE = 60


class Killed(BaseException):
    pass


def down(real, *args):
    raise BrokerUnavailable("504")


def nothing(real, *args):
    return []


def off_by(amount, *figures):
    def account(real):
        true = real()
        return replace(true, **{name: getattr(true, name) + amount for name in figures})

    return account


def exposed(account, **options):
    return account(**options).hold(stop=50, AAA=190, BBB=190)


def no_history(a):
    a.line.always["orders_since"] = a.line.always["activities"] = down
    return a


WRONG = {
    "no positions": {"positions": nothing},
    "positions down": {"positions": down},
    "account down": {"account": down},
    "orders down": {"open_orders": down},
    "balance low": {"account": off_by(-5000, "cash", "equity")},
    "equity high": {"account": off_by(5000, "equity")},
    "all but orders down": {"positions": down, "account": down},
}
each_wrong_reply = pytest.mark.parametrize("wrong", WRONG.values(), ids=WRONG)


@each_wrong_reply
def test_a_wrong_reply_holds_purchases_back_and_changes_nothing_else(account, wrong):
    a = exposed(account)
    stops, fills = a.broker.open_orders(), a.fills()
    a.go(0, 29.5)
    a.line.always |= wrong
    a.want("CCC", 10)
    a.run(100)
    assert (a.broker.open_orders(), a.fills(), a.writer.view.book.halted) == (stops, fills, False)
    a.line.always.clear()
    a.run(30)
    assert a.held("CCC") == 10


@each_wrong_reply
def test_a_true_loss_is_flat_within_thirty_seconds_of_its_check_whatever_is_reported(
    account, wrong
):
    a = exposed(account)
    a.go(0, 29.5)
    a.line.always |= wrong
    a.price(AAA=80)
    a.run(MINUTE)
    assert (a.rows(BreakerRow)[-1].tripped, a.broker.positions()) == (True, [])
    assert [fill.cause for fill in a.fills()[2:]] == ["breaker"] * 2


@each_wrong_reply
def test_doubt_blocks_neither_flatten_nor_a_missing_stop(account, wrong):
    a = exposed(account)
    a.line.always |= wrong
    a.run(10)
    a.broker.cancel(next(o for o in a.broker.open_orders() if o.ticket.symbol == "BBB").broker_id)
    a.command("flatten", "AAA")
    a.run(30)
    assert (a.held("AAA"), a.held("BBB"), a.stops("BBB")) == (0, 190, {50.1: 190})


def test_a_doubtful_check_repeats_and_alerts_after_five_minutes(account):
    a = exposed(account)
    a.line.always["account"] = off_by(-5000, "cash", "equity")
    a.run(28 * MINUTE)
    assert not a.events(EventKind.DOUBTFUL_CHECK)
    a.run(2 * MINUTE)
    assert len(a.events(EventKind.DOUBTFUL_CHECK)) == 1
    a.price(AAA=80)
    a.run(20)
    assert a.broker.positions() == []


@pytest.mark.parametrize("error", [-5000, 5000])
@pytest.mark.parametrize(("price", "trips"), [(100, False), (80, True)])
def test_the_loss_is_measured_from_our_own_close(account, error, price, trips):
    a = exposed(account)
    a.go(0, 390)
    a.tick()
    a.restart()
    a.line.always["account"] = off_by(error, "previous_equity")
    a.go(1)
    a.price(AAA=price)
    a.run(10)
    assert a.rows(BreakerRow)[-1].tripped is trips


@pytest.mark.parametrize("told", [True, False])
def test_a_withdrawal_is_no_loss_and_buying_goes_on_once_it_is_borne_out(account, told):
    a = account().hold(AAA=100)
    transfer(a.broker, -20_000, told=told)
    a.want("BBB", 10)
    a.run(6.5 * 60 * MINUTE)
    assert (a.held("AAA"), a.held("BBB")) == (100, 10 * told)
    a.go(1, 5)
    a.hold(CCC=10)
    book = a.writer.view.book
    assert (
        book.equity == pytest.approx(book.previous_equity, abs=5) == pytest.approx(80_000, abs=20)
    )


def test_orders_that_lag_a_stop_for_minutes_give_one_fill_at_its_real_price(account):
    a = account().hold(AAA=100)
    stale = a.broker.open_orders()
    no_history(a).line.always["open_orders"] = lambda real: stale
    a.price(AAA=95)
    a.run(20 * MINUTE)
    assert len(a.fills()) == 1
    a.line.always.clear()
    a.run(3 * MINUTE)
    assert [(f.shares, f.cause, f.estimated) for f in a.fills()[1:]] == [(100, "stop", False)]


def test_activities_give_a_fill_that_the_orders_do_not_show_yet_and_it_is_booked_once(account):
    a = account().hold(AAA=100)
    stale = a.broker.open_orders()
    a.line.always |= {"open_orders": lambda real: stale, "orders_since": nothing}
    a.price(AAA=95)
    a.run(10)
    booked = a.fills()
    a.line.always.clear()
    a.run(MINUTE)
    assert a.fills() == booked
    assert (booked[-1].cause, booked[-1].price) == ("stop", a.broker.executions[-1].price)


def test_an_earlier_withdrawal_does_not_hide_the_proceeds_of_a_sale(account):
    a = no_history(account().hold(AAA=100))
    a.go(1, 5)
    transfer(a.broker, -9_000, told=False)
    a.run(30 * MINUTE)
    a.broker.cancel(a.broker.open_orders()[0].broker_id)
    a.broker.trade_by_hand("mine", sell("AAA", 100))
    a.run(8 * MINUTE)
    estimate = a.fills()[-1]
    assert (estimate.side, estimate.shares, estimate.estimated) == ("sell", 100, True)
    assert estimate.price == pytest.approx(a.broker.executions[-1].price, abs=Decimal("0.02"))


def test_a_withdrawal_that_passed_for_late_proceeds_is_adopted_by_the_next_open(account):
    a = no_history(account().hold(AAA=100))
    a.want("AAA", 0)
    a.run(5 * MINUTE)
    transfer(a.broker, -10_000, told=False)
    a.run(60 * MINUTE)
    a.go(1, 5)
    a.want("BBB", 50)
    a.run(3 * MINUTE)
    assert a.held("BBB") == 50


def test_an_earlier_deposit_is_not_taken_for_the_proceeds_of_omitted_shares(account):
    a = no_history(account().hold(AAA=100))
    a.go(1, 5)
    transfer(a.broker, 10_000, told=False)
    a.run(30 * MINUTE)
    a.line.always["positions"] = nothing
    a.broker.cancel(a.broker.open_orders()[0].broker_id)
    a.run(15 * MINUTE)
    assert [fill.side for fill in a.fills()] == ["buy"]


def test_a_trade_that_only_cash_shows_is_estimated_and_corrected_when_its_order_turns_up(account):
    a = no_history(account().hold(AAA=100))
    a.go(1, 5)
    a.broker.trade_by_hand("mine", buy("BBB", 30))
    a.run(35)
    estimate = a.fills()[-1]
    assert (estimate.symbol, estimate.estimated, a.stops("BBB")) == ("BBB", True, {92: 30})
    assert estimate.price == pytest.approx(a.broker.executions[-1].price, abs=Decimal("0.02"))
    a.line.always.clear()
    a.run(30 * MINUTE)
    assert (a.fills()[-1], len(a.events(EventKind.CORRECTION))) == (estimate, 1)
    assert a.writer.view.snapshot.doubt is None


def test_positions_and_cash_from_before_our_sale_invent_no_purchase(account):
    a = account().hold(AAA=100)
    positions, balance = a.broker.positions(), a.broker.account()
    a.line.always |= {"positions": lambda real: positions, "account": lambda real: balance}
    a.command("flatten")
    a.run(60 * MINUTE)
    assert (len(a.fills()), a.broker.open_orders(), a.broker.positions()) == (2, [], [])


def test_a_short_sale_by_hand_and_its_cover_leave_no_lot(account):
    a = account().hold(AAA=10)
    for name, ticket in (("short", sell("BBB", 10)), ("cover", buy("BBB", 10))):
        a.clock.advance(MINUTE)
        a.broker.trade_by_hand(name, ticket)
        a.run(MINUTE)
    assert [p.symbol for p in a.writer.view.snapshot.positions] == ["AAA"]
    a.hold(CCC=10)


def test_an_order_that_can_never_be_looked_up_holds_up_only_purchases_of_its_symbol(account):
    a = exposed(account)
    a.line.always["submit"] = lambda real, o: (down if o.ticket.side == "buy" else real)(o)
    a.line.always["find"] = lambda real, key: real(key) or down(real)
    a.go(0, 25)
    a.want("AAA", 195, stop=50)
    a.run(4 * MINUTE)
    assert a.alerts() == ["lost_order"]
    a.price(BBB=80)
    a.run(70)
    assert a.broker.positions() == []


def test_a_purchase_that_may_have_arrived_is_not_ordered_again(account):
    a = account()
    a.line.always["submit"] = down
    a.line.always["find"] = down
    a.want("AAA", 10)
    a.run(4 * MINUTE)
    assert len({row.client_id for row in a.rows(OrderRow)}) == 1


def test_an_agents_trade_waits_while_its_symbol_is_set_apart(account):
    a = exposed(account)
    a.line.always["positions"] = lambda real: [
        replace(p, mark=None) if p.symbol == "AAA" else p for p in real()
    ]
    a.want("AAA", 100)
    a.run(MINUTE)
    assert (a.held("AAA"), a.writer.view.book.set_apart) == (190, {"AAA"})
    a.line.always.clear()
    a.run(MINUTE)
    assert a.held("AAA") == 100


def test_a_stop_is_raised_without_a_moment_in_which_a_crash_could_leave_none(account):
    a = account().hold(AAA=100)

    def die(real, *args):
        real(*args)
        raise Killed

    a.line.always |= {"cancel": die, "replace": die}
    a.journal.add(StopRow(**a.when(), step=Step.MIDDAY, symbol="AAA", price=98))
    with pytest.raises(Killed):
        a.tick()
    assert a.stops("AAA") == {98: 100}
    a.restart()
    a.run(MINUTE)
    assert (a.stops("AAA"), a.alerts()) == ({98: 100}, [])
    assert not a.rows(OrderRow, OrderRow.status == OrderStatus.REJECTED)


def test_a_name_whose_stop_has_filled_today_is_not_bought_by_a_decision_that_missed_it(account):
    a = account().hold(AAA=100)
    a.price(AAA=95)
    a.run(10)
    a.restart()
    a.want("AAA", 50, stop=90, price=95)
    a.run(MINUTE)
    assert (a.outcome(), a.held("AAA")) == ("stopped_out", 0)


def test_a_drawdown_pauses_entries_until_resume_and_then_counts_afresh(account):
    a = exposed(account)
    a.limits = Limits(max_drawdown=0.04)
    a.restart()
    for day, price in enumerate((88, 76)):
        a.go(day, 30)
        a.price(AAA=price)
        a.run(6 * 60 * MINUTE)
        assert len(a.rows(CommandRow)) == day
    a.go(2, 5)
    a.want("CCC", 10)
    a.run(10)
    assert (a.outcome(), a.alerts(), a.held("AAA")) == ("paused", ["drawdown"], 190)
    a.command("resume")
    a.run(31 * MINUTE)
    a.hold(CCC=10)


def test_a_withdrawal_is_no_drawdown(account):
    a = exposed(account)
    a.limits = Limits(max_drawdown=0.04)
    a.restart()
    a.run(31 * MINUTE)
    transfer(a.broker, -20_000, told=True)
    a.run(61 * MINUTE)
    assert a.writer.view.book.equity == pytest.approx(80_000, abs=50)
    assert not a.rows(CommandRow)


def test_a_drawdown_pauses_nothing_until_the_figures_are_agreed(account):
    a = exposed(account)
    a.limits = Limits(max_drawdown=0.01)
    a.restart()
    a.run(31 * MINUTE)
    a.line.always["account"] = off_by(5000, "equity")
    a.price(AAA=92)
    a.run(31 * MINUTE)
    assert not a.rows(CommandRow)
    a.line.always.clear()
    a.run(MINUTE)
    assert "drawdown" in a.alerts()


def test_flatten_says_what_fraction_it_leaves(account):
    a = account()
    a.broker.trade_by_hand("mine", buy("AAA", 10))
    add_fraction(a.broker, "AAA", 0.4)
    a.run(10)
    a.command("flatten")
    a.run(MINUTE)
    assert "0.4 of a share of AAA" in a.events(EventKind.FRACTION)[0].message
    assert a.writer.view.snapshot.fractions == {"AAA": Decimal("0.4")}
    assert not [o for o in a.broker.open_orders() if o.ticket.kind is OrderType.STOP]


def after_a_missed_close(account):
    a = exposed(account)
    a.go(1, -10)
    a.restart()
    return a


def test_a_wrong_previous_close_sells_nothing_after_a_close_that_was_not_seen(account):
    a = after_a_missed_close(account)
    a.line.always["account"] = off_by(5000, "previous_equity")
    a.run(15 * MINUTE)
    assert a.writer.view.snapshot.doubt
    del a.line.always["account"]
    a.run(30 * MINUTE)
    assert (a.held("AAA"), a.writer.view.book.halted) == (190, False)


def test_a_previous_close_that_stands_proves_a_loss_made_after_hours(account):
    a = after_a_missed_close(account)
    a.line.always["account"] = off_by(5000, "previous_equity")
    a.run(21 * MINUTE)
    assert (a.held("AAA"), a.writer.view.book.halted) == (0, True)


def test_shares_in_dispute_are_not_sold_once_the_positions_cannot_be_read(account):
    a = account().hold(AAA=100)
    a.line.always["positions"] = lambda real: [replace(p, shares=60) for p in real()]
    a.run(MINUTE)
    a.line.always["positions"] = down
    a.command("flatten")
    a.run(20)
    assert a.held("AAA") == 40


def test_doubted_shares_are_sold_as_soon_as_more_are_listed_than_a_lag_could_show(account):
    a = account().hold(AAA=100)
    a.line.always["positions"] = lambda real: [replace(p, shares=20) for p in real()]
    a.run(MINUTE)
    a.command("flatten")
    a.tick()
    assert a.held("AAA") == 80
    del a.line.always["positions"]
    a.run(10)
    assert a.held("AAA") == 0


def test_shares_that_cash_shows_sold_stay_in_doubt_whatever_is_listed_after_our_sale(account):
    a = no_history(account().hold(AAA=100))
    stale = a.broker.positions()
    a.broker.cancel(a.broker.open_orders()[0].broker_id)
    a.broker.trade_by_hand("mine", sell("AAA", 40))
    a.run(MINUTE)
    a.command("flatten")
    a.tick()
    a.line.always["positions"] = lambda real: stale
    a.run(20)
    assert a.held("AAA") == 0
    assert not a.rows(OrderRow, OrderRow.status == OrderStatus.REJECTED)


def test_an_entry_that_only_the_activities_show_filled_keeps_its_attached_stop(account):
    def unfilled(real, *args):
        (entry, stop, *_), zero = a.broker.orders(), Decimal(0)
        waiting = replace(entry, status=OrderStatus.WORKING, filled=0, filled_value=zero, fees=zero)
        return [waiting, replace(stop, status=OrderStatus.HELD)]

    def lagging(real, order):
        real(order)
        a.line.always |= dict.fromkeys(("open_orders", "find", "orders_since"), unfilled)
        return unfilled(real)

    a = account()
    a.run(MINUTE)
    a.line.instead["submit"].append(lagging)
    a.want("AAA", 100)
    a.run(10)
    assert [order.status for order in a.broker.orders()] == [
        OrderStatus.FILLED,
        OrderStatus.WORKING,
    ]
    assert a.writer.view.snapshot.positions[0].stop_shares == 100


def test_a_stale_list_of_positions_is_not_taken_for_a_rename(account):
    a = account().hold(AAA=100)
    stale = a.broker.positions()
    a.want("AAA", 0)
    a.hold(BBB=100)
    a.line.always["positions"] = lambda real: stale
    a.run(10 * MINUTE)
    assert [p.symbol for p in a.writer.view.snapshot.positions] == ["BBB"]
    assert (a.stops("AAA"), a.stops("BBB")) == ({}, {96.1: 100})


def test_cash_that_read_high_beside_agreed_positions_holds_up_no_stop_once_they_are_down(account):
    a = account().hold(AAA=100)
    a.line.always["account"] = off_by(20_000, "cash")
    a.run(MINUTE)
    a.line.always["positions"] = down
    a.broker.cancel(a.broker.open_orders()[0].broker_id)
    a.run(MINUTE)
    assert a.stops("AAA") == {96.1: 100}


def test_cash_that_rises_further_while_the_positions_are_down_may_be_a_sale(account):
    a = account().hold(AAA=100)
    a.line.always["account"] = off_by(20_000, "cash")
    a.run(MINUTE)
    a.line.always |= {"positions": down, "orders_since": nothing, "activities": nothing}
    a.broker.cancel(a.broker.open_orders()[0].broker_id)
    a.broker.trade_by_hand("unlisted", sell("AAA", 100))
    a.run(MINUTE)
    assert (a.held("AAA"), a.stops("AAA")) == (0, {})


def test_restarts_do_not_put_off_the_alert_about_a_holding_with_no_price(account):
    a = account().hold(AAA=100)
    a.run(5 * MINUTE)
    a.line.always["positions"] = lambda real: [replace(p, mark=None) for p in real()]
    for _ in range(3):
        a.restart()
        a.run(MINUTE)
    assert a.alerts() == ["set_apart"]


@pytest.mark.parametrize("failing", ["account", "quotes"])
@pytest.mark.parametrize("shares", [0, 150])
def test_one_bad_reply_at_the_deadline_is_not_logged_as_why_a_trade_waited(
    account, failing, shares
):
    a = account().hold(stop=50, AAA=100)
    a.price(AAA=105 if shares else 95)
    a.want("AAA", shares, stop=97)
    a.run(30 * MINUTE - 1)
    a.clock.advance_to(a.clock.now() + timedelta(seconds=2))
    a.line.instead[failing].append(down if failing == "account" else lambda real, symbols: {})
    a.run(MINUTE)
    assert (a.outcome(), a.held("AAA")) == ("outside_collar", 100)


@pytest.mark.parametrize("restart", [False, True])
def test_shares_stay_in_doubt_when_a_purchase_follows_and_the_positions_then_fail(account, restart):
    a = account().hold(AAA=100)
    a.broker.cancel(a.broker.open_orders()[0].broker_id)
    with a.broker.back_office() as records:
        records.ledger.holdings["AAA"].shares = 60
    a.run(MINUTE)
    a.broker.cancel(a.broker.open_orders()[0].broker_id)
    a.broker.trade_by_hand("theirs", buy("AAA", 10, 101))
    if restart:
        a.restart()
    a.run(10)
    a.line.always["positions"] = down
    a.run(MINUTE)
    assert sum(a.stops("AAA").values()) == 70
    assert not a.rows(OrderRow, OrderRow.status == OrderStatus.REJECTED)
