"""Orders that fill late, in part or never, and a line that fails at the worst moment."""

from dataclasses import replace
from datetime import timedelta
from decimal import Decimal

import pytest

from steward.broker.protocol import BrokerUnavailable, OrderRefused
from steward.core.orders import OrderStatus, OrderType, Side
from steward.core.prices import Quote
from steward.journal.records import Command, EventKind, Step
from steward.journal.tables import AdjustmentRow, FillRow, OrderRow, StopRow
from tests.support.trading import flat

MINUTE = 60


class Killed(BaseException):
    pass


def die(real, *args):
    raise Killed


def time_out(real, *args):
    raise BrokerUnavailable("504")


def lose_the_answer(real, *args):
    real(*args)
    raise BrokerUnavailable("504")


def refuse_sales(real, order):
    if order.ticket.kind is not OrderType.STOP:
        raise OrderRefused("no")
    return real(order)


def test_a_stop_outlasts_the_close_and_is_renewed_before_its_ninety_days(account):
    a = account({"AAA": [flat(100)] * 70}).hold(AAA=100)
    (first,) = a.broker.open_orders()
    for session in (1, 59, 69):
        a.go(session)
        assert a.stops("AAA") == {96.1: 100}
        a.run(10)
    assert a.clock.now() > first.expires_at


def test_an_entry_that_fills_in_part_is_covered_and_then_completed(account):
    a = account(settings={"partial_fill_chance": 1})
    a.want("AAA", 100)
    a.tick()
    a.behaviour(halted=frozenset({"AAA"}))
    a.run(5)
    assert 0 < a.held("AAA") < 100
    assert a.stops("AAA") == {96.1: a.held("AAA")}
    a.behaviour(halted=frozenset())
    a.run(5 * MINUTE)
    assert (a.outcome(), a.stops("AAA")) == ("reached", {96.1: 100})


def resting_entry(a, shares=100):
    """The price jumps just as the order goes out."""
    a.line.instead["submit"].append(lambda real, order: a.price(AAA=100.5) or real(order))
    a.want("AAA", shares)
    a.tick()
    assert a.purchases()[-1].status is OrderStatus.WORKING


def test_an_entry_that_fills_while_being_cancelled_is_not_bought_twice(account):
    a = account(stuck_cancel_seconds=40)
    resting_entry(a)
    a.run(20)
    a.price(AAA=100)
    a.run(MINUTE)
    assert (len(a.purchases()), a.held("AAA"), a.stops("AAA")) == (1, 100, {96.1: 100})


def test_an_entry_is_repriced_and_its_stop_follows_the_price_paid(account):
    a = account()
    resting_entry(a)
    a.run(20)
    assert (a.outcome(), a.stops("AAA")) == ("reached", {96.6: 100})


@pytest.mark.parametrize(("held", "wanted", "price"), [(0, 100, 101.1), (100, 0, 98.9)])
def test_a_price_outside_the_collar_is_not_chased_and_the_reason_is_kept(
    account, held, wanted, price
):
    a = account().hold(AAA=held)
    a.price(AAA=price)
    a.want("AAA", wanted)
    a.run(31 * MINUTE)
    assert (a.outcome(), a.held("AAA")) == ("outside_collar", held)
    assert sum(a.stops("AAA").values()) == held


def test_a_sale_waits_for_its_stop_to_be_cancelled(account):
    a = account(stuck_cancel_seconds=15).hold(AAA=100)
    a.want("AAA", 40)
    a.run(10)
    assert a.held("AAA") == 100
    a.run(10)
    assert (a.held("AAA"), a.stops("AAA")) == (40, {96.1: 40})
    assert not a.rows(OrderRow, OrderRow.status == OrderStatus.REJECTED)


@pytest.mark.parametrize("lag", [0, 10])
def test_a_stop_that_fills_while_being_cancelled_leaves_nothing_to_sell(account, lag):
    a = account(stuck_cancel_seconds=15, position_lag_seconds=lag).hold(AAA=100)
    a.command("flatten")
    a.run(5)
    a.price(AAA=95)
    a.run(MINUTE)
    assert (a.broker.positions(), a.broker.open_orders()) == ([], [])
    assert [fill.cause for fill in a.fills()] == ["manager", "stop"]


def test_a_rejected_sale_gets_its_stop_back_within_a_tick(account):
    a = account().hold(AAA=100)
    a.line.always["submit"] = refuse_sales
    a.want("AAA", 0)
    a.run(5)
    assert a.stops("AAA") == {96.1: 100}


def test_what_a_partly_filled_sale_leaves_gets_its_stop_back(account):
    a = account(settings={"partial_fill_chance": 1})
    a.want("AAA", 100)
    a.run(5 * MINUTE)
    a.want("AAA", 0)
    a.tick()
    a.price(AAA=98)
    a.run(20)
    assert 0 < a.held("AAA") < 100
    assert a.stops("AAA") == {96.1: a.held("AAA")}


def test_a_sale_that_cannot_fill_gives_way_to_a_stop_before_the_close(account):
    a = account().hold(AAA=100)
    a.go(0, 380)
    a.behaviour(halted=frozenset({"AAA"}))
    a.command("flatten")
    a.run(MINUTE)
    assert not a.stops("AAA")
    a.run(8 * MINUTE)
    assert a.stops("AAA") == {96.1: 100}


def test_a_sale_that_expired_during_downtime_gets_its_stop_back(account):
    a = account().hold(AAA=100)
    a.behaviour(halted=frozenset({"AAA"}))
    a.command("flatten")
    a.tick()
    a.go(0, 400)
    a.restart()
    a.tick()
    assert a.rows(OrderRow, OrderRow.status == OrderStatus.EXPIRED)
    assert a.stops("AAA") == {96.1: 100}


@pytest.mark.parametrize(("downtime", "left"), [(5, 0), (31 * MINUTE, 100)])
def test_dying_between_cancel_and_sale_ends_sold_or_covered(account, downtime, left):
    a = account().hold(AAA=100)
    a.want("AAA", 0)
    a.line.instead["submit"].append(die)
    with pytest.raises(Killed):
        a.tick()
    assert not a.stops("AAA")
    a.clock.advance(downtime)
    a.restart()
    a.run(30)
    assert a.held("AAA") == sum(a.stops("AAA").values()) == left


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("fault", [time_out, lose_the_answer, lambda real, o: real(o) and real(o)])
def test_an_unclear_or_repeated_submission_results_in_one_order(account, fault, restart):
    a = account()
    a.line.instead["submit"].append(fault)
    a.want("AAA", 100)
    a.tick()
    assert a.rows(OrderRow)[0].status is OrderStatus.UNKNOWN
    if restart:
        a.restart()
    a.run(MINUTE)
    assert (len(a.purchases()), len(a.fills()), a.stops("AAA")) == (1, 1, {96.1: 100})


def test_a_refused_second_copy_does_not_free_an_order_that_is_still_on_its_way(account):
    a, delayed = account().hold(AAA=100), []
    a.line.instead["submit"].append(lambda real, order: delayed.append(order) or time_out(real))
    a.line.always["submit"] = refuse_sales
    a.want("AAA", 0)
    a.run(9)
    a.broker.submit(*delayed)
    a.run(MINUTE)
    assert (a.outcome(), a.broker.positions(), a.broker.open_orders()) == ("reached", [], [])


def test_cash_spent_by_a_resent_order_is_not_spent_again(account):
    a = account()
    a.line.always["account"] = lambda real: replace(real(), cash=real().cash - 85_000)
    a.line.instead["submit"].append(time_out)
    a.want("AAA", 100)
    a.want("BBB", 100)
    a.run(MINUTE)
    assert (a.held("AAA"), a.held("BBB")) == (100, 0)


def test_an_order_list_that_goes_back_in_time_counts_no_fill_twice(account):
    a = account(settings={"partial_fill_chance": 1}, stuck_cancel_seconds=10)
    a.want("AAA", 100)
    a.tick()
    entry, leg = a.broker.open_orders()
    unfilled = replace(entry, filled=0, filled_value=Decimal(0), fees=Decimal(0))
    a.line.instead["open_orders"].append(lambda real: [unfilled, leg])
    a.run(5 * MINUTE)
    assert sum(fill.shares for fill in a.fills()) == a.held("AAA") == 100
    assert not a.alerts()


def test_a_cancel_pending_all_day_is_no_cover_alerts_once_and_holds_up_nothing(account):
    a = account(stuck_cancel_seconds=86_400).hold(AAA=100)
    a.want("AAA", 0)
    a.run(3 * MINUTE)
    a.restart()
    a.hold(BBB=50).run(3 * MINUTE)
    assert [p.stop_shares for p in a.writer.view.snapshot.positions] == [0, 50]
    assert a.alerts() == ["stuck_cancel"]


def test_one_stuck_cancel_does_not_keep_the_other_shares_from_being_sold(account):
    a = account().hold(AAA=60).hold(AAA=100)

    def stick(real, broker_id):
        a.behaviour(stuck_cancel_seconds=86_400)
        real(broker_id)
        a.behaviour(stuck_cancel_seconds=0)

    a.line.instead["cancel"].append(stick)
    a.command("flatten")
    a.run(10)
    assert a.held("AAA") == 60


def test_one_stuck_cancel_before_a_top_up_leaves_the_other_shares_covered(account):
    a = account().hold(AAA=60).hold(AAA=100)
    a.behaviour(oto_exempt=False)

    def stick(real, broker_id):
        a.behaviour(stuck_cancel_seconds=86_400)
        real(broker_id)
        a.behaviour(stuck_cancel_seconds=0)

    a.line.instead["cancel"].append(stick)
    a.want("AAA", 120)
    a.run(15)
    assert a.stops("AAA") == {96.1: 40}


def test_a_full_exit_cancels_a_resting_entry_first(account):
    a = account().hold(AAA=50)
    resting_entry(a)
    a.want("AAA", 0)
    a.run(10)
    assert (a.purchases()[-1].status, a.held("AAA")) == (OrderStatus.CANCELLED, 0)
    assert not a.rows(OrderRow, OrderRow.status == OrderStatus.REJECTED)


@pytest.mark.parametrize("exempt", [True, False])
def test_adding_to_a_holding_works_under_either_wash_trade_rule(account, exempt):
    a = account(oto_exempt=exempt).hold(AAA=60).hold(AAA=100, stop=97)
    assert a.stops("AAA") == {97.1: 100}


def test_a_stop_that_the_broker_calls_held_and_leaves_unlisted_is_still_found(account):
    def as_held(orders):
        return [replace(o, status=OrderStatus.HELD) if o.parent_id else o for o in orders]

    a = account()
    a.line.always["open_orders"] = lambda real: [o for o in real() if not o.parent_id]
    a.line.always["find"] = a.line.always["submit"] = lambda real, what: as_held(real(what))
    a.hold(AAA=100).restart()
    a.run(3 * MINUTE)
    assert (a.stops("AAA"), a.alerts()) == ({96.1: 100}, [])
    assert not a.rows(OrderRow, OrderRow.status == OrderStatus.REJECTED)


@pytest.mark.parametrize(
    ("price", "stop", "rounded"), [(110.215, 106.215, "106.30"), (0.64137, 0.60137, "0.6019")]
)
def test_computed_prices_reach_the_broker_on_the_tick(account, price, stop, rounded):
    a = account({"AAA": [flat(price)]})
    a.want("AAA", 100, stop, price)
    a.run(10)
    assert (a.outcome(), a.purchases()[0].ticket.stop) == ("reached", Decimal(rounded))


@pytest.mark.parametrize(("bid", "ask"), [(99, 0), (90, 118)])
@pytest.mark.parametrize(("last", "outcome"), [(100, "reached"), (None, "bad_price")])
def test_an_absurd_quote_drives_no_order(account, bid, ask, last, outcome):
    a = account().hold(BBB=100)
    a.line.always["quotes"] = lambda real, symbols: dict.fromkeys(
        symbols, Quote(bid, ask, a.clock.now(), last, a.clock.now())
    )
    a.want("AAA", 100)
    a.run(31 * MINUTE)
    assert (a.outcome(), a.stops("BBB")) == (outcome, {96.1: 100})
    assert all(order.ticket.limit < 100.2 for order in a.purchases())


@pytest.mark.parametrize(("lag", "outcome"), [(90, "reached"), (3600, "cash")])
def test_purchases_wait_for_the_proceeds_of_sales(account, lag, outcome):
    a = account(proceeds_lag_seconds=lag)
    a.line.always["account"] = lambda real: replace(real(), cash=real().cash - 89_000)
    a.hold(AAA=100)
    a.want("AAA", 0)
    a.want("BBB", 100)
    a.run(80)
    assert (a.held("AAA"), a.held("BBB")) == (0, 0)
    a.run(30 * MINUTE)
    assert a.outcome() == outcome
    assert [row.symbol for row in a.rows(AdjustmentRow)] == ["BBB"] * (outcome == "cash")


def test_sales_go_before_purchases(account):
    a = account(stuck_cancel_seconds=15).hold(AAA=100)
    a.want("BBB", 100)
    a.want("AAA", 0)
    a.run(MINUTE)
    assert [fill.side for fill in a.fills()[1:]] == [Side.SELL, Side.BUY]


def test_a_stop_moves_up_and_never_down(account):
    a = account().hold(AAA=100)
    for price in (98, 97):
        a.journal.add(StopRow(**a.when(), step=Step.MIDDAY, symbol="AAA", price=price))
        a.tick()
        assert a.stops("AAA") == {98: 100}


def test_a_price_that_falls_through_a_missing_stop_sells_at_once(account):
    a = account().hold(AAA=100)
    a.broker.cancel(a.broker.open_orders()[0].broker_id)
    a.price(AAA=95)
    a.tick()
    assert (a.held("AAA"), a.fills()[-1].cause) == (0, "stop")


def test_a_fill_is_recorded_with_the_benchmark_at_that_moment(account):
    a = account({"SPY": [flat(500)]}).hold(AAA=100)
    assert [row.benchmark_price for row in a.rows(FillRow)] == [pytest.approx(500)]


def test_a_silent_broker_is_retried_every_tick_and_reported_once(account):
    a = account()
    a.line.always["positions"] = time_out
    a.run(2 * MINUTE)
    assert a.tick() - a.clock.now() == timedelta(seconds=5)
    assert a.alerts() == ["broker_down"]


def test_each_outage_and_its_end_are_reported_and_a_hiccup_is_not(account):
    a = account()
    for seconds in (2 * MINUTE, 20, 2 * MINUTE):
        a.line.always["positions"] = time_out
        a.run(seconds)
        del a.line.always["positions"]
        a.run(MINUTE)
    assert a.alerts() == ["broker_down"] * 2
    assert len(a.events(EventKind.BROKER_UP)) == 2


def test_a_market_sale_that_is_slow_to_fill_does_not_hold_back_the_other_shares(account):
    a = account().hold(AAA=60).hold(AAA=100)

    def slow(real, broker_id):
        a.behaviour(stuck_cancel_seconds=10, halted=frozenset({"AAA"}))
        real(broker_id)
        a.behaviour(stuck_cancel_seconds=0)

    a.line.instead["cancel"].append(slow)
    a.command("flatten")
    a.run(20)
    offered = [(o.ticket.kind, o.remaining) for o in a.broker.open_orders()]
    assert offered == [(OrderType.MARKET, 40), (OrderType.MARKET, 60)]


def refusing(times):
    def refuse(real, order):
        times.append(order.client_id)
        raise OrderRefused("insufficient qty available for order")

    return refuse


def test_a_stop_that_is_always_refused_is_sent_ever_more_rarely(account):
    a, sent = account().hold(AAA=100), []
    a.line.always["submit"] = refusing(sent)
    a.broker.cancel(a.broker.open_orders()[0].broker_id)
    a.run(30 * MINUTE)
    assert 5 < len(sent) < 12


def test_refusals_whose_answers_are_lost_lengthen_the_wait_too(account):
    a, sent = account().hold(AAA=100), []
    a.line.instead["submit"].append(refusing([]))
    a.line.always["submit"] = lambda real, order: sent.append(order.client_id) or time_out(real)
    a.broker.cancel(a.broker.open_orders()[0].broker_id)
    a.run(30 * MINUTE)
    assert 5 < len(set(sent)) < 12


@pytest.mark.parametrize("flatten", [True, False])
def test_an_order_whose_id_always_fails_gives_way_to_another(account, flatten):
    a, failing = account().hold(AAA=100), []

    def submit(real, order):
        failing[:] = failing or [order.client_id]
        return time_out(real) if order.client_id in failing else real(order)

    a.line.always["submit"] = submit
    a.line.always["find"] = lambda real, key: time_out(real) if key in failing else real(key)
    a.broker.cancel(a.broker.open_orders()[0].broker_id)
    if flatten:
        a.command("flatten")
    a.run(3 * MINUTE)
    assert a.held("AAA") == sum(a.stops("AAA").values()) == (0 if flatten else 100)


def test_a_sale_lost_before_an_outage_does_not_wait_again_after_it(account):
    a = account().hold(AAA=100)
    reads = "open_orders", "positions", "account", "find"

    def lose_sale(real, order):
        if order.ticket.kind is OrderType.STOP:
            return real(order)
        a.line.always |= dict.fromkeys(reads, time_out)
        return time_out(real)

    a.line.always["submit"] = lose_sale
    a.want("AAA", 0)
    a.run(3 * MINUTE)
    assert not a.stops("AAA")
    a.line.always = {"find": time_out}
    a.run(20)
    assert a.held("AAA") == sum(a.stops("AAA").values())


@pytest.fixture
def half_hidden(account):
    """Of 100 shares, 40 are under a stop that the broker holds and neither lists nor finds."""
    a, hidden = account(oto_exempt=True).hold(AAA=60).hold(AAA=100), []

    def arrive_unseen(real, order):
        hidden.append(order.client_id)
        real(order)
        return time_out(real)

    def without_it(real, *since):
        return [order for order in real(*since) if order.client_id not in hidden]

    def lose_copies(real, order):
        return time_out(real) if order.client_id in hidden else real(order)

    a.line.instead["submit"].append(arrive_unseen)
    a.line.always = {"open_orders": without_it, "orders_since": without_it}
    a.broker.cancel(a.broker.open_orders()[-1].broker_id)
    a.tick()
    a.line.always |= {"find": time_out, "submit": lose_copies}
    a.run(5 * MINUTE)
    return a


def test_an_unlisted_stop_is_not_given_up_while_the_broker_holds_its_shares(half_hidden):
    a = half_hidden
    a.want("AAA", 0)
    a.run(15 * MINUTE)
    assert (a.held("AAA"), sum(a.stops("AAA").values())) == (100, 100)
    a.line.always = {}
    a.run(3 * MINUTE)
    assert a.held("AAA") == 0


def test_an_unlisted_stop_is_not_given_up_when_the_stop_beside_it_ends(half_hidden):
    a = half_hidden
    a.run(15 * MINUTE)
    a.broker.cancel(a.broker.open_orders()[0].broker_id)
    assert sum(a.stops("AAA").values()) == 40
    a.clock.advance_to(a.clock.now() + timedelta(minutes=1))  # A look-up is due with the next tick.
    a.run(MINUTE)
    assert sum(a.stops("AAA").values()) == 100


def test_an_unlisted_stop_is_not_given_up_for_another_that_gets_no_answer(half_hidden):
    a = half_hidden
    a.run(15 * MINUTE)
    a.line.always["submit"] = time_out
    for _ in range(25 * MINUTE // 5):
        a.clock.advance_to(a.clock.now() + timedelta(seconds=5))
        a.tick()
    given_up = {row.client_id for row in a.journal.rows(OrderRow, status=OrderStatus.CANCELLED)}
    assert not given_up & {order.client_id for order in a.broker.open_orders()}
    assert len(given_up) > 5  # The later ones, for the same shares, do not pile up.


def test_no_sale_races_an_unlisted_stop_that_is_about_to_fire(half_hidden):
    def after_it_fired(real, order):
        if order.ticket.kind is OrderType.MARKET:
            a.price(AAA=95)
            a.clock.advance_to(a.clock.now() + timedelta(minutes=1))
        return submit(real, order)

    a = half_hidden
    a.run(15 * MINUTE)
    submit, a.line.always["submit"] = a.line.always["submit"], after_it_fired
    a.price(AAA=max(float(order.ticket.stop) for order in a.broker.open_orders()) + 0.005)
    a.run(15 * MINUTE)
    assert (a.held("AAA"), sum(a.stops("AAA").values())) == (100, 100)


def test_flatten_sells_the_shares_that_an_unlisted_stop_does_not_hold(half_hidden):
    a = half_hidden
    a.command(Command.FLATTEN)
    a.run(20)
    assert (a.held("AAA"), sum(a.stops("AAA").values())) == (40, 40)
    a.line.always = {}
    a.run(3 * MINUTE)
    assert a.held("AAA") == 0


def test_a_refused_second_copy_is_not_sent_a_third_time(account):
    a, sent = account().hold(AAA=100), []
    a.line.instead["submit"].append(time_out)
    a.line.always["submit"] = refusing(sent)
    a.broker.cancel(a.broker.open_orders()[0].broker_id)
    a.run(25)
    assert len(sent) == 1


def test_yesterdays_refusals_do_not_delay_todays_second_try(account):
    a = account().hold(AAA=100)

    def refuse_sales(real, order):
        return real(order) if order.ticket.kind is OrderType.STOP else refusing([])(real, order)

    a.line.always["submit"] = refuse_sales
    a.command("flatten")
    a.run(60 * MINUTE)
    a.go(1, 1)
    a.run(5)
    del a.line.always["submit"]
    a.run(MINUTE)
    assert a.held("AAA") == 0
