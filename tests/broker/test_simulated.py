import json
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from steward.broker.conditions import BrokerBehaviour, SplitHandling
from steward.broker.protocol import ActivityKind, OrderRefused
from steward.core.orders import OrderStatus
from steward.errors import InputError
from steward.market.bars import Bar
from tests.broker.statement import payments
from tests.support.trading import Market, buy, flat, sell

ROUGH = {"partial_fill_chance": 0.4, "slow_cancel_chance": 0.5}
CHOPPY = {
    "A": [Bar(100, 103, 97, 99), Bar(98, 101, 95, 100, dividend=0.37), Bar(101, 104, 99, 103)],
    "B": [Bar(100, 102, 96, 101), None, Bar(100, 103, 98, 99)],
}


def play(seed, look):
    """Forty random orders and cancels over three days, calling `look` between them."""
    market, dice = Market(CHOPPY, settings=ROUGH, seed=seed), random.Random(seed)
    for number in range(40):
        look(market, market.clock.now() + timedelta(seconds=dice.choice([0, 3, 40, 900, 25_000])))
        symbol, shares, price = dice.choice("AB"), dice.randint(1, 30), dice.randint(96, 103)
        tickets = [buy(symbol, shares, price, price - 2), sell(symbol, shares, price)]
        tickets += [sell(symbol, shares, stop=price), sell(symbol, shares), buy(symbol, shares)]
        with suppress(OrderRefused):
            market.broker.trade_by_hand(f"order-{number}", dice.choice(tickets))
        if dice.random() < 0.3 and (orders := market.broker.open_orders()):
            market.broker.cancel(dice.choice(orders).broker_id)
    return market.broker


def jump(market, until):
    market.clock.advance_to(until)


def poll(market, until):
    step = (until - market.clock.now()) / 7
    while step and market.clock.now() + step < until:
        market.clock.advance_to(market.clock.now() + step)
        market.broker.account()
    jump(market, until)


def restart(market, until):
    market.broker = market.open_account(state=market.broker.snapshot())
    jump(market, until)


def follow_events(market, until):
    while True:
        before, at = market.broker.executions, market.broker.next_event(until)
        jump(market, at - timedelta.resolution if at else until)
        assert market.broker.executions == before
        if at is None:
            return
        orders = market.broker.orders()
        jump(market, at)
        assert market.broker.orders() != orders


@settings(max_examples=10)
@given(st.integers(0, 10_000))
def test_the_outcome_does_not_depend_on_polling_restarts_or_jumping_to_events(seed):
    plain = json.loads(play(seed, jump).snapshot())
    for look in (poll, restart, follow_events):
        assert json.loads(play(seed, look).snapshot()) == plain


@settings(max_examples=15)
@given(st.integers(0, 10_000))
def test_cash_shares_and_orders_are_exactly_the_sum_of_the_fills(seed):
    broker = play(seed, jump)
    fills, paid = broker.executions, sum(line.cash for line in payments(broker))
    spent = sum(fill.signed_shares * fill.price + fill.fee for fill in fills)
    assert fills
    assert broker.account().cash == 100_000 - spent + paid
    held = {position.symbol: position.shares for position in broker.positions()}
    for symbol in "AB":
        assert held.get(symbol, 0) == sum(f.signed_shares for f in fills if f.symbol == symbol)
    for order in broker.orders():
        own = [fill for fill in fills if fill.client_id == order.client_id]
        assert order.filled_value == sum(fill.shares * fill.price for fill in own)
        assert order.fees == sum(fill.fee for fill in own)
        if order.ticket.limit:
            assert all(f.signed_shares * (order.ticket.limit - f.price) >= 0 for f in own)
    assert all(f.price == round(f.price, 4) and f.fee == round(f.fee, 2) for f in fills)


def test_a_round_trip_costs_the_spread_and_two_fees():
    broker = Market({"A": [flat(100)]}).broker
    broker.trade_by_hand("in", buy("A", 100))
    broker.trade_by_hand("out", sell("A", 100))
    assert broker.account().cash == 100_000 - 4 - 2


def test_about_one_order_in_ten_fills_in_part():
    broker = Market({"A": [flat(1)]}, settings={"partial_fill_chance": 0.1}).broker
    orders = [broker.trade_by_hand(str(n), buy("A", 10))[0] for n in range(300)]
    assert 15 <= sum(order.remaining > 0 for order in orders) <= 45


def test_a_resting_limit_gets_its_limit_unless_the_market_opens_beyond_it():
    market = Market({"A": [Bar(100, 101, 95, 100), flat(80)]})
    market.broker.trade_by_hand("touched", buy("A", 1, 97))
    market.broker.trade_by_hand("gapped", buy("A", 1, 90, 70))
    market.go(1)
    assert [fill.price for fill in market.broker.executions] == [97, Decimal("80.016")]


def test_an_order_sent_after_the_close_waits_for_the_open():
    market = Market({"A": [flat(100), flat(110)]})
    market.go(0, 400)
    assert market.broker.trade_by_hand("late", buy("A", 1))[0].filled == 0
    assert market.broker.next_event(market.session(1).close) == market.session(1).open


def test_a_symbol_without_a_bar_that_day_does_not_trade():
    market = Market({"A": [flat(100), None, flat(90)]})
    market.broker.trade_by_hand("entry", buy("A", 1, 101, 95))
    market.go(1, 60)
    assert market.broker.quotes(["A"])["A"].quoted_at == market.session(0).close
    assert market.broker.trade_by_hand("more", buy("A", 1))[0].filled == 0


def test_a_stop_expires_after_ninety_days():
    market = Market({"A": [flat(100)] * 70})
    _, leg = market.broker.trade_by_hand("entry", buy("A", 1, 101, 95))
    assert market.broker.next_event(leg.expires_at + timedelta(5)) == leg.expires_at
    market.clock.advance_to(leg.expires_at)
    assert [o.status for o in market.broker.find("entry")] == [
        OrderStatus.FILLED,
        OrderStatus.EXPIRED,
    ]


@pytest.mark.parametrize(
    ("mode", "shares", "stop", "left_after_open"),
    [
        (SplitHandling.APPLIED, 100, sell("A", 100, stop=9.5), [100]),
        (SplitHandling.SHARES_ONLY, 100, sell("A", 10, stop=95), [90]),
        (SplitHandling.IGNORED, 10, sell("A", 10, stop=95), []),
    ],
)
def test_a_split_is_applied_ignored_or_half_applied(mode, shares, stop, left_after_open):
    market = Market({"A": [flat(100), flat(10, split=10)]}, behaviour=BrokerBehaviour(splits=mode))
    market.broker.trade_by_hand("entry", buy("A", 10, 101, 95))
    market.go(1, -60)
    assert [(p.shares, p.mark) for p in market.broker.positions()] == [(shares, 10)]
    assert [order.ticket for order in market.broker.open_orders()] == [stop]
    market.go(1)
    assert [position.shares for position in market.broker.positions()] == left_after_open


def test_a_reverse_split_pays_cash_in_lieu_and_cancels_resting_entries():
    market = Market({"A": [flat(10), flat(30, split=1 / 3)]})
    market.broker.trade_by_hand("held", buy("A", 10))
    market.broker.trade_by_hand("resting", buy("A", 10, 9, 8))
    market.go(1, 1)
    assert market.broker.positions()[0].shares == 3
    (paid,) = payments(market.broker)
    assert (paid.kind, paid.shares, paid.cash) == (ActivityKind.REORGANISATION, -7, 10)
    assert market.broker.account().equity == market.broker.account().previous_equity
    assert market.broker.open_orders() == []


def test_a_dividend_goes_to_shares_held_into_the_open_and_shows_no_loss():
    market = Market({"A": [flat(100), flat(98, dividend=2)]})
    market.broker.trade_by_hand("before", buy("A", 10))
    market.go(1)
    assert market.broker.account().equity == market.broker.account().previous_equity
    market.broker.trade_by_hand("after", buy("A", 10))
    assert [(e.kind, e.cash) for e in payments(market.broker)] == [(ActivityKind.INCOME, 20)]


def test_plain_orders_on_both_sides_are_a_wash_trade_if_they_could_meet():
    broker = Market({"A": [flat(100)]}).broker
    broker.trade_by_hand("held", buy("A", 10))
    broker.trade_by_hand("target", sell("A", 5, limit=105))
    broker.trade_by_hand("below", buy("A", 1, 99))
    for ticket in (buy("A", 1, 105), buy("A", 1), sell("A", 5, stop=90)):
        with pytest.raises(OrderRefused, match="wash trade"):
            broker.trade_by_hand("crossing", ticket)


def test_a_halted_symbol_has_no_quote_and_fills_when_the_halt_lifts():
    market = Market({"A": [flat(100)]}, behaviour=BrokerBehaviour(halted=frozenset("A")))
    market.broker.trade_by_hand("entry", buy("A", 1))
    market.go(0, 60)
    assert market.broker.quotes(["A"]) == {}
    market.broker.behaviour = BrokerBehaviour()
    assert [fill.at for fill in market.broker.executions] == [market.clock.now()]


def test_a_halt_takes_away_a_quote_that_was_just_given():
    market = Market({"A": [flat(100)]})
    assert market.broker.quotes(["A"])["A"].last == 100
    market.broker.behaviour = BrokerBehaviour(halted=frozenset("A"))
    assert market.broker.quotes(["A"]) == {}


def test_positions_and_proceeds_can_lag_a_sale():
    behaviour = BrokerBehaviour(position_lag_seconds=10, proceeds_lag_seconds=60)
    market = Market(
        {"A": [flat(100)]}, settings={"spread_bps": 0, "fee_bps": 0}, behaviour=behaviour
    )
    broker = market.broker
    broker.trade_by_hand("in", buy("A", 10))
    assert broker.positions() == []
    market.clock.advance(10)
    broker.trade_by_hand("out", sell("A", 10))
    assert broker.positions()[0].shares == 10
    market.clock.advance(10)
    assert broker.positions() == []
    assert (broker.account().cash, broker.account().equity) == (99_000, 100_000)
    market.clock.advance(50)
    assert broker.account().cash == 100_000


def test_hong_kong_trades_board_lots_and_stops_for_lunch():
    market = Market({"A": [flat(10), flat(8, split=1.25)]}, "XHKG", lot=100)
    with pytest.raises(OrderRefused, match="board lot of 100"):
        market.broker.trade_by_hand("odd", buy("A", 150))
    lunch, back = market.session(0).lunch
    market.clock.advance_to(lunch)
    assert not market.broker.is_open()
    assert market.broker.trade_by_hand("entry", buy("A", 100))[0].filled == 0
    market.go(1)
    assert market.broker.find("entry")[0].filled_at == back
    assert market.broker.trade_by_hand("left over", sell("A", 25))[0].filled == 25


def test_in_shanghai_todays_shares_cannot_be_sold_and_their_stop_waits_for_the_next_open():
    rows = {"A": [Bar(100, 100, 90, 99), flat(98)]}
    market = Market(rows, "XSHG", lot=100, next_day_selling=True)
    broker = market.broker
    broker.trade_by_hand("entry", buy("A", 100))
    assert broker.positions()[0].unsellable == 100
    with pytest.raises(OrderRefused, match="next session"):
        broker.trade_by_hand("sale", sell("A", 100))
    broker.trade_by_hand("stop", sell("A", 100, stop=95))
    market.go(1, -1)
    assert [(p.shares, p.unsellable) for p in broker.positions()] == [(100, 0)]
    market.go(1, 30)
    assert broker.find("stop")[0].filled_at == market.session(1).open
    with pytest.raises(OrderRefused, match="insufficient qty"):
        broker.trade_by_hand("short", sell("A", 100))


def test_old_orders_are_forgotten_but_not_before_an_absent_owner_could_look():
    market = Market({"A": [flat(100)] * 30, "B": [flat(100)] + [flat(90)] * 29})
    market.broker.trade_by_hand("stands", buy("A", 1, 101, 95))
    market.broker.trade_by_hand("stopped", buy("B", 1, 101, 95))
    market.go(20)
    market.broker.trade_by_hand("back", buy("B", 1))
    assert market.broker.find("stopped")[1].status is OrderStatus.FILLED
    market.broker.trade_by_hand("again", buy("B", 1))
    assert market.broker.find("stopped") == []
    assert len(market.broker.find("stands")) == 2


def test_each_change_is_saved_and_a_failed_save_is_made_up():
    saved, failures = [], [OSError("disk full")]

    def save(state):
        if failures:
            raise failures.pop()
        saved.append(state)

    market = Market({"A": [flat(100)]}, on_change=save)
    with pytest.raises(OSError, match="disk full"):
        market.broker.trade_by_hand("entry", buy("A", 1, 101, 95))
    for minute in (6, 7):
        market.go(0, minute)
        market.broker.account()
    [state] = saved
    assert market.open_account(state=state).snapshot() == market.broker.snapshot()


@pytest.mark.parametrize("state", ["", "{}", '{"cash": "NaN"'])
def test_a_damaged_state_is_refused_rather_than_replaced_by_a_new_account(state):
    with pytest.raises(InputError, match="backup"):
        Market({"A": [flat(100)]}, state=state)


def test_threads_that_send_the_same_orders_place_each_once():
    market = Market({"A": [Bar(100, 101, 99, 100)]})

    def send(_):
        for number in range(50):
            market.clock.advance(1)
            market.broker.trade_by_hand(str(number), buy("A", 1, 105, 90))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(send, range(4)))
    assert market.broker.positions()[0].shares == len(market.broker.open_orders()) == 50


def test_activities_and_successors_survive_a_restart_and_are_forgotten_with_old_orders():
    market = Market({"A": [flat(100)] * 12})
    _, leg = market.broker.trade_by_hand("entry", buy("A", 10, 101, 95))
    market.broker.replace_by_hand(leg.broker_id, "raised", sell("A", 10, stop=96))
    since = market.session(0).open
    before = market.broker.activities(since), market.broker.find("entry")
    restart(market, market.session(10).open)
    assert (market.broker.activities(since), market.broker.find("entry")) == before
    assert [len(part) for part in before] == [1, 3]
    for name in ("one", "two"):
        market.broker.trade_by_hand(name, buy("A", 1, 50, 40))
    assert market.broker.activities(since) == []


def test_a_state_stored_before_there_were_activities_loads():
    market = Market({"A": [flat(100)]})
    market.broker.trade_by_hand("entry", buy("A", 10, 101, 95))
    state = json.loads(market.broker.snapshot())
    del state["activities"], state["activity_count"], state["delisted"]
    del state["holdings"]["A"]["fraction"]
    resumed = market.open_account(state=json.dumps(state))
    assert (resumed.account(), resumed.orders()) == (
        market.broker.account(),
        market.broker.orders(),
    )
