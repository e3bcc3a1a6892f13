"""One wrong figure, at a moment when there is little to check it against."""

from dataclasses import replace
from datetime import timedelta
from decimal import Decimal

import pytest

from steward.broker.protocol import BrokerUnavailable, OrderRefused, Position
from steward.core.orders import OrderType
from steward.core.prices import Quote
from steward.journal.provenance import write_last_snapshot
from steward.journal.records import Step
from steward.journal.tables import BreakerRow, StopRow
from tests.support import corporate_events as events
from tests.support.trading import buy, sell


@pytest.fixture
def a(account):
    return account()


def down(real, *args):
    raise BrokerUnavailable("501")


def tripped(a):
    return any(row.tripped for row in a.rows(BreakerRow))


def shifted(amount):
    def account(real):
        r = real()
        return replace(r, cash=r.cash + amount, equity=r.equity + amount)

    return account


def to_close(a, day=0):
    a.clock.advance_to(a.session(day).close - timedelta(seconds=10))
    a.run(60)


def raise_with_dead_replace(a, seconds=600):
    a.hold(AAA=100)
    calls = []
    a.line.always["replace"] = lambda *args: (calls.append(args), down(*args))
    a.journal.add(StopRow(**a.when(), step=Step.MIDDAY, symbol="AAA", price=98))
    a.run(seconds)
    return calls


@pytest.mark.parametrize("after", [10, 600])
def test_flatten_does_not_wait_for_a_replacement_that_gets_no_answer(a, after):
    calls = raise_with_dead_replace(a, after)
    a.command("flatten")
    start = a.clock.now()
    a.run(900)
    assert (a.fills()[-1].at - start).total_seconds() <= 30 and not a.held("AAA"), len(calls)


def test_a_stop_is_raised_by_cancelling_where_replacing_gets_no_answer(a):
    raise_with_dead_replace(a)
    assert a.stops("AAA") == {98: 100}


def test_a_position_that_equity_does_not_include_is_not_adopted(a):
    a.hold(AAA=100)
    ghost = Position("BBB", 100, Decimal(100), Decimal(100))
    a.line.always["positions"] = lambda real: [*real(), ghost]
    a.run(200)
    a.line.always.clear()
    a.run(3600)
    stops = dict(a.stops("BBB"))
    a.command("flatten")
    a.run(60)
    sales = [o for o in a.broker.orders() if o.ticket.symbol == "BBB"]
    assert (stops, a.held("BBB"), len(sales)) == ({}, 0, 0)


def test_a_first_start_on_a_balance_that_is_too_low_sells_nothing(a):
    a.broker.trade_by_hand("mine", buy("AAA", 100))
    a.go(1, 5)
    a.restart()
    a.line.instead["account"].append(shifted(-5000))
    a.run(120)
    assert (tripped(a), a.held("AAA")) == (False, 100)


def test_a_first_start_on_zeroed_balances_sells_nothing(a):
    a.broker.trade_by_hand("mine", buy("AAA", 100))
    a.go(1, 5)
    a.restart()
    zero = Decimal(0)
    a.line.instead["account"].append(lambda real: replace(real(), cash=zero, equity=zero))
    a.run(120)
    assert (tripped(a), a.held("AAA")) == (False, 100)


def test_one_wrong_previous_close_after_a_missed_close_sells_nothing(a):
    a.hold(AAA=100)
    a.go(1, 5)
    a.restart()
    a.line.instead["account"].append(lambda r: replace(r(), previous_equity=Decimal(105000)))
    a.run(120)
    assert (tripped(a), a.held("AAA")) == (False, 100)


def test_cash_that_comes_after_the_open_hides_no_loss_after_a_missed_close(a):
    a.hold(stop=50, AAA=10).broker.trade_by_hand("mine", buy("BBB", 500))
    a.run(600)
    a.go(1, -30)
    a.restart()
    a.run(60)
    a.go(1, 5)
    a.price(BBB=93)
    a.line.always["account"] = shifted(5000)
    a.restart()
    a.run(60)
    assert tripped(a)


def test_a_deposit_on_the_day_of_a_missed_close_is_no_loss_on_the_next(a):
    a.hold(AAA=100)
    events.transfer(a.broker, 10_000, told=False)
    a.go(1, -30)
    a.restart()
    a.run(2 * 3600)
    assert (tripped(a), a.held("AAA")) == (False, 100)


@pytest.mark.parametrize("reply", [down, shifted(-5000), shifted(-30_000)])
def test_that_deposit_is_no_loss_when_cash_then_reads_low_or_not_at_all(a, reply):
    a.hold(AAA=100)
    events.transfer(a.broker, 10_000, told=False)
    a.line.always["activities"] = down
    a.clock.advance_to(a.session(0).close + timedelta(hours=8))
    a.restart()
    a.run(60)
    a.go(1, -3)
    a.run(60)
    a.line.always["account"] = reply
    a.run(600)
    a.restart()
    a.run(120)
    assert (tripped(a), a.held("AAA")) == (False, 100)


def test_cash_that_was_too_high_beside_a_deposit_hides_no_loss_once_it_is_right_again(a):
    a.hold(stop=50, AAA=10).broker.trade_by_hand("mine", buy("BBB", 500))
    a.run(600)
    events.transfer(a.broker, 1000, told=False)
    a.line.always |= {"activities": down, "account": shifted(30_000)}
    a.go(1, -60)
    a.restart()
    a.run(60)
    del a.line.always["account"]
    a.run(3000)
    a.go(1, 5)
    a.price(BBB=91)
    a.run(60)
    assert tripped(a)


def test_cash_that_was_too_high_the_day_before_hides_no_loss_while_cash_cannot_be_read(a):
    a.hold(stop=50, AAA=10).broker.trade_by_hand("mine", buy("BBB", 500))
    a.run(600)
    a.line.always["account"] = shifted(30_000)
    a.run(60)
    del a.line.always["account"]
    a.run(60)
    a.go(1, 5)
    a.price(BBB=91)
    a.line.instead["account"].append(lambda real: real())
    a.line.always["account"] = down
    a.restart()
    a.run(60)
    assert tripped(a)


def test_a_wrong_previous_close_late_in_a_day_of_doubt_sells_nothing(a):
    a.hold(AAA=100)
    a.go(1, 5)
    events.transfer(a.broker, -10_000, told=False)
    a.restart()
    a.run(3600)
    a.line.always["account"] = lambda real: replace(real(), previous_equity=Decimal(105000))
    a.restart()
    a.run(900)
    assert (tripped(a), a.held("AAA")) == (False, 100)


def test_a_wrong_mark_at_the_close_is_not_what_tomorrow_is_measured_from(a):
    a.hold(AAA=100)
    a.line.always["positions"] = lambda real: [replace(p, mark=Decimal(150)) for p in real()]
    a.line.always["account"] = lambda real: replace(real(), equity=real().equity + 5000)
    to_close(a)
    a.line.always.clear()
    a.go(1, 0)
    a.run(120)
    assert (tripped(a), a.held("AAA")) == (False, 100)


def test_one_wrong_stop_price_lowers_nothing(a):
    a.hold(AAA=100)
    a.line.instead["open_orders"].append(
        lambda real: [replace(o, ticket=replace(o.ticket, stop=Decimal(88))) for o in real()]
    )
    a.run(3600)
    assert a.stops("AAA") == {96.1: 100}


def test_one_stale_snapshot_invents_no_fill(a):
    a.hold(AAA=100)
    positions, account = a.broker.positions(), a.broker.account()
    a.want("AAA", 0)
    a.run(60)
    to_close(a)
    a.go(1, 5)
    a.run(60)
    a.line.instead["positions"].append(lambda real: positions)
    a.line.instead["account"].append(lambda real: account)
    a.run(3600)
    assert (len(a.fills()), dict(a.stops("AAA"))) == (2, {})


def test_stopped_out_shares_are_no_loss_while_orders_are_down(a):
    a.hold(AAA=100, BBB=100)
    for name in ("open_orders", "find", "orders_since", "activities"):
        a.line.always[name] = down
    a.price(AAA=95)
    a.run(60)
    assert a.held("AAA") == 0
    a.price(AAA=65)
    a.run(1800)
    assert not tripped(a), a.broker.account()


def test_a_true_loss_trips_after_a_delisting_during_downtime(a):
    a.hold(stop=96, AAA=100, BBB=100)
    a.go(1, -60)
    events.delist(a.broker, "AAA")
    a.go(2, 5)
    a.restart()
    a.run(300)
    a.price(BBB=50)
    a.run(3600)
    assert tripped(a), (a.broker.account(), a.rows(BreakerRow)[-1])


def test_shares_that_leave_positions_and_equity_with_no_activity_get_no_stop(a):
    a.hold(AAA=100)
    a.line.always["activities"] = down
    for order in a.broker.open_orders():
        a.broker.cancel(order.broker_id)
    with a.broker.back_office() as office:
        del office.ledger.holdings["AAA"]
    before = len(a.broker.orders())
    a.run(3600)
    assert (dict(a.stops("AAA")), len(a.broker.orders()) - before) == ({}, 0)


def test_owners_crypto_does_not_block_buying(a):
    start = a.clock.now()

    def account(real):  # 20,000 of crypto, 5% up, that swings by 1% from hour to hour
        hours = int((a.clock.now() - start).total_seconds() // 3600)
        r, coin = real(), 20000 + (1000 + 200 * (hours % 2) if hours else 0)
        return replace(r, equity=r.equity + coin, previous_equity=r.previous_equity + 20000)

    a.line.always["account"] = account
    a.run(60)
    while a.clock.now() < a.session(3).open:
        a.tick()
        a.clock.advance_to(a.clock.now() + timedelta(minutes=30))
    a.want("AAA", 50)
    a.run(300)
    assert a.held("AAA") == 50, a.writer.view.snapshot.doubt


def test_refused_sales_back_off(a):
    a.hold(AAA=100)
    writes = []

    def submit(real, order):
        writes.append(order)
        if order.ticket.kind is OrderType.MARKET:
            raise OrderRefused("market orders are not accepted during a halt")
        return real(order)

    a.line.always["submit"] = submit
    a.line.always["cancel"] = lambda real, key: (writes.append(key), real(key))[1]
    a.command("flatten")
    a.run(1800)
    assert len(writes) < 60


def test_a_stop_that_fills_before_the_first_positions_are_read_is_no_short_sale(a):
    a.broker.trade_by_hand("mine", buy("AAA", 100))
    a.go(0, 10)
    a.broker.trade_by_hand("stop", sell("AAA", 100, stop=98))
    a.restart()
    a.line.always["positions"] = down
    a.run(10)
    a.price(AAA=97)
    a.run(20)
    a.line.always.clear()
    a.run(600)
    state = tripped(a)
    to_close(a)
    a.go(1, 5)
    a.run(300)
    a.want("BBB", 50)
    a.run(300)
    assert (state, a.held("BBB")) == (False, 50), a.writer.view.snapshot


def upgrade(a, snapshot):
    """As a home of 1.0.0 stands: a pulse, and no balance record."""
    write_last_snapshot(a.journal, snapshot)
    a.journal.set_state("balance", "")
    a.restart()


def test_an_upgrade_at_night_does_not_keep_the_close_before_last(a):
    a.hold(AAA=100)
    to_close(a)
    a.go(1, -540)  # 00:30. The broker still gives the close before, which was 3.5% higher.
    a.tick()
    upgrade(a, replace(a.writer.view.snapshot, previous_equity=103600.0))
    a.tick()
    a.go(1, 0)
    a.run(120)
    assert (tripped(a), a.held("AAA")) == (False, 100)


def test_an_upgrade_does_not_trust_cash_from_before_the_last_sale(a):
    a.hold(AAA=100, BBB=100)
    snapshot = a.writer.view.snapshot
    a.want("BBB", 0)
    a.run(60)
    upgrade(a, snapshot)
    a.run(1800)
    assert (tripped(a), a.held("AAA")) == (False, 100)


def test_one_wrong_quote_against_the_brokers_marks_and_equity_sells_nothing(a):
    a.hold(AAA=100)
    a.go(0, 30)
    bad = Quote(last=50.0, traded_at=a.clock.now())
    a.line.instead["quotes"].append(lambda real, symbols: real(symbols) | {"AAA": bad})
    a.run(60)
    assert (tripped(a), a.held("AAA")) == (False, 100)


@pytest.mark.parametrize(("hedge", "trips"), [(110, False), (100, True)])
def test_with_no_prices_a_stop_out_trips_only_if_the_brokers_equity_shows_the_loss(a, hedge, trips):
    a.hold(AAA=190, BBB=190)
    to_close(a)
    a.go(1, -1)
    a.run(10)
    a.line.always |= {"positions": down, "quotes": lambda real, symbols: {}}
    a.price(AAA=80, BBB=hedge)
    a.run(300)
    assert (a.held("AAA"), tripped(a)) == (0, trips)


def test_cash_that_was_agreed_stays_so_through_a_restart(a):
    a.go(1, -120)
    a.run(3600)
    a.go(1, 1)
    a.line.always["account"] = shifted(-100_000)
    a.restart()
    a.run(600)
    assert not tripped(a)
    assert a.writer.view.snapshot.cash == 100_000


def test_a_difference_that_ended_before_a_restart_has_not_stood_since(a):
    a.run(600)
    a.line.always["account"] = shifted(-300)
    a.tick()
    del a.line.always["account"]
    a.run(600)
    a.line.always["account"] = shifted(-300)
    a.restart()
    a.tick()
    assert a.writer.view.snapshot.cash == 100_000


def test_an_owners_purchase_gives_way_to_a_stop_though_the_positions_cannot_be_read(a):
    a.hold(AAA=100)
    for order in a.broker.open_orders():
        a.broker.cancel(order.broker_id)
    a.broker.trade_by_hand("owner", buy("AAA", 10, limit=90))
    a.line.always["positions"] = down
    a.run(60)
    assert a.stops("AAA") == {96.1: 100}


def test_an_order_that_never_arrived_is_not_sent_again_after_its_deadline(a):
    a.hold(AAA=100)
    for order in a.broker.open_orders():
        a.broker.cancel(order.broker_id)
    a.want("AAA", 0)
    a.clock.advance(30 * 60 - 2)
    a.line.instead["submit"].append(down)
    a.run(120)
    assert (a.held("AAA"), a.stops("AAA")) == (100, {96.1: 100})


def test_a_purchase_that_only_the_activities_show_gets_no_second_stop(a):
    def unanswered(real, order):
        real(order)
        a.line.always.update(dict.fromkeys(["open_orders", "orders_since", "find"], down))
        a.line.always["submit"] = lambda real, order: later.append(order.ticket) or real(order)
        raise BrokerUnavailable("504")

    later = []
    a.run(60)
    a.line.instead["submit"].append(unanswered)
    a.want("AAA", 100)
    a.run(120)
    assert [fill.shares for fill in a.fills()] == [100]
    assert [ticket for ticket in later if ticket.kind is OrderType.STOP] == []
    assert a.stops("AAA") == {96.1: 100}


def test_a_holding_that_the_first_list_omits_keeps_its_stop_and_is_adopted_once_listed(a):
    a.broker.trade_by_hand("mine", buy("AAA", 100))
    a.go(1, 5)
    a.broker.trade_by_hand("my stop", sell("AAA", 10, stop=90))
    a.restart()
    a.line.always["positions"] = lambda real: []
    a.run(180)
    assert a.stops("AAA") == {90: 10}
    assert a.tick() - a.clock.now() <= timedelta(seconds=30)
    a.line.always = {}
    a.run(10)
    assert sum(a.stops("AAA").values()) == 100


def test_a_failed_reading_of_positions_does_not_keep_a_previous_close_from_being_agreed(a):
    a.run(25)
    a.clock.advance_to(a.clock.now() + timedelta(seconds=10))
    a.line.instead["positions"].append(down)
    a.tick()
    a.line.always["account"] = lambda real: replace(real(), previous_equity=Decimal(105_000))
    a.run(3600)
    assert not tripped(a)
