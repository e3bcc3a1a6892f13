"""Splits, and other people's trades in the same account."""

from dataclasses import replace
from decimal import Decimal

import pytest

from steward.broker.conditions import SplitHandling
from steward.core.orders import OrderStatus, OrderType, Side, Ticket
from steward.journal.records import EventKind
from steward.journal.tables import OrderRow, SplitRow
from tests.support.trading import buy, flat, sell


def split(account, ratio, announced, treatment):
    after = 100 / ratio
    a = account({"AAA": [flat(100), flat(after, split=ratio), flat(after)]}, splits=treatment)
    a.hold(AAA=100)
    if announced:
        day, now = a.session(1).day, a.clock.now()
        a.journal.add(SplitRow(day=day, at=now, symbol="AAA", ratio=ratio, previous_close=100))
    a.go(1, -60)
    a.run(65 * 60)
    return a


@pytest.mark.parametrize("announced", [True, False])
@pytest.mark.parametrize("treatment", [SplitHandling.APPLIED, SplitHandling.SHARES_ONLY])
@pytest.mark.parametrize(("ratio", "stop"), [(10, 9.6), (1.5, 64), (0.2, 480.4)])
def test_a_split_restates_stop_and_cost_and_is_no_trade(account, ratio, stop, announced, treatment):
    a = split(account, ratio, announced, treatment)
    (position,) = a.writer.view.snapshot.positions
    assert a.stops("AAA") == {stop: 100 * ratio}
    assert position.entry_price == pytest.approx(100 / ratio, rel=0.001)
    assert (len(a.fills()), a.alerts()) == (1, [])


def test_an_unannounced_reverse_split_that_pays_a_fraction_in_cash_keeps_its_true_ratio(account):
    a = account({"AAA": [flat(100), flat(500, split=0.2)]}).hold(AAA=48)
    a.go(1, -1)
    a.run(120)
    assert (a.stops("AAA"), len(a.fills())) == ({480.4: 9}, 1)


@pytest.mark.parametrize(("split", "stops"), [(1.5, {64: 1}), (1, {})])
def test_one_share_follows_an_unannounced_split_that_leaves_it_one(account, split, stops):
    a = account({"AAA": [flat(100), flat(66.67, split=split)]}).hold(AAA=1)
    a.go(1, -1)
    a.run(120)
    assert a.stops("AAA") == stops


def test_a_split_that_the_broker_ignores_locks_the_symbol_and_shows_no_false_loss(account):
    a = split(account, 10, True, SplitHandling.IGNORED)
    a.restart()
    a.want("AAA", 200, 9.6, 10)
    a.run(30 * 60)
    book, (position,) = a.writer.view.book, a.writer.view.snapshot.positions
    assert (a.outcome(), a.alerts(), a.stops("AAA")) == ("locked", ["split"], {9.6: 100})
    assert book.equity == pytest.approx(book.previous_equity)
    assert position.entry_price == pytest.approx(position.mark, rel=0.001)


def test_a_position_that_lags_a_sale_after_an_ignored_split_is_no_second_split(account):
    a = split(account, 5, True, SplitHandling.IGNORED)
    a.behaviour(position_lag_seconds=10)
    a.want("AAA", 20, price=20)
    a.run(60)
    assert (a.held("AAA"), a.stops("AAA")) == (20, {19.2: 20})


def test_shares_bought_by_hand_are_journaled_protected_and_reported(account):
    a = account()
    a.broker.trade_by_hand("mine", buy("AAA", 30))
    a.tick()
    assert [(fill.shares, fill.cause) for fill in a.fills()] == [(30, "outside")]
    assert (a.stops("AAA"), a.alerts()) == ({92: 30}, ["outside_trade"])


def test_shares_bought_by_hand_just_after_our_own_purchase_are_covered_at_once(account):
    a = account()
    a.want("AAA", 100)
    a.tick()
    a.broker.cancel(a.broker.open_orders()[0].broker_id)
    a.broker.trade_by_hand("mine", buy("AAA", 30))
    a.tick()
    assert a.stops("AAA") == {96.1: 130}


@pytest.mark.parametrize("sold", [40, 100])
def test_shares_sold_by_hand_are_journaled_and_the_rest_is_covered_at_once(account, sold):
    a = account().hold(AAA=100)
    a.broker.cancel(a.broker.open_orders()[0].broker_id)
    a.broker.trade_by_hand("mine", sell("AAA", sold))
    a.tick()
    assert sum(a.stops("AAA").values()) == 100 - sold
    a.run(60)
    assert (a.fills()[-1].shares, a.alerts()) == (sold, ["outside_trade"])


@pytest.mark.parametrize("sold", [30, 50])
def test_our_sale_just_after_one_by_hand_is_not_repeated_while_positions_lag(account, sold):
    a = account().hold(AAA=100)
    a.broker.cancel(a.broker.open_orders()[0].broker_id)
    a.broker.trade_by_hand("mine", sell("AAA", sold))
    a.clock.advance(11)
    a.behaviour(position_lag_seconds=10)
    a.command("flatten")
    a.run(120)
    assert a.broker.positions() == a.broker.open_orders() == []
    assert [(f.shares, f.cause) for f in a.fills()[1:]] == [
        (sold, "outside"),
        (100 - sold, "operator"),
    ]


def test_a_short_position_made_by_hand_blocks_buying(account):
    a = account()
    a.broker.trade_by_hand("mine", sell("BBB", 10))
    a.want("AAA", 10)
    a.run(60)
    assert (a.held("AAA"), a.held("BBB"), a.alerts()) == (0, -10, ["outside_trade", "bad_account"])


def test_a_write_off_ends_a_short_position_that_only_the_journal_has(account):
    a = account()
    a.broker.trade_by_hand("mine", sell("BBB", 50))
    a.run(60)
    a.line.always["positions"] = lambda real: [p for p in real() if p.symbol != "BBB"]
    a.line.always["account"] = lambda real: replace(real(), equity=real().equity + 5000)
    a.run(300)
    a.command("write_off", "BBB")
    a.run(3600)
    assert not a.writer.view.snapshot.positions and not a.writer.view.book.halted
    a.want("AAA", 10)
    a.run(60)
    assert a.held("AAA") == 10


def with_bracket(a, parent):
    """Someone's filled entry whose stop, at 95, and target both show as working."""
    _, leg = a.broker.trade_by_hand("mine", buy("AAA", 30, stop=95))
    entry = None if parent == "target" else parent

    def listed(real):
        orders = real()
        stops = [replace(o, parent_id=parent) for o in orders if o.client_id == leg.client_id]
        targets = [
            replace(o, client_id="target", ticket=sell("AAA", 30, 110), parent_id=entry)
            for o in stops
        ]
        return [o for o in orders if o.client_id != leg.client_id] + stops + targets

    a.line.always["open_orders"] = listed
    a.line.always["find"] = lambda real, key: (
        real(key)
        if key != "target"
        else [
            replace(leg, client_id=key, ticket=sell("AAA", 30, 110), status=OrderStatus.CANCELLED)
        ]
    )
    return leg


@pytest.mark.parametrize("parent", ["mine", "target"], ids=["bracket", "one cancels the other"])
def test_someone_elses_target_and_stop_claim_their_shares_once(account, parent):
    a = account()
    leg = with_bracket(a, parent)
    a.run(180)
    assert a.broker.open_orders() == [leg]
    assert (a.writer.view.book.stops, a.writer.view.book.sellable) == ({"AAA": 95}, {"AAA": 0})
    assert not a.events(EventKind.BARE_HOLDING)


def test_someone_elses_sale_and_stop_that_are_not_linked_each_claim_their_shares(account):
    a = account()
    a.broker.trade_by_hand("mine", buy("AAA", 30, stop=95))
    a.broker.cancel(a.broker.open_orders()[0].broker_id)
    a.broker.trade_by_hand("sale", sell("AAA", 10, 110))
    a.broker.trade_by_hand("stop", Ticket("AAA", Side.SELL, OrderType.STOP, 20, stop=Decimal(95)))
    a.run(1)
    assert all(row.status is not OrderStatus.REJECTED for row in a.rows(OrderRow))


def test_flatten_clears_someone_elses_bracket_out_of_the_way(account):
    a = account()
    with_bracket(a, "mine")
    a.run(10)
    a.command("flatten")
    a.run(10)
    assert (a.broker.positions(), a.broker.open_orders()) == ([], [])


def test_someone_elses_resting_purchase_is_left_alone_and_counts_against_the_caps(account):
    a = account()
    a.broker.trade_by_hand("mine", buy("BBB", 400, limit=Decimal(90)))
    a.want("AAA", 100)
    a.run(31 * 60)
    assert a.outcome() == "sector_cap"
    assert a.rows(OrderRow)[-1].status is OrderStatus.WORKING
