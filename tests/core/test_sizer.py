import math
from itertools import product

import pytest

from steward.core.instruments import Instrument
from steward.core.intents import Target, Trigger
from steward.core.limits import Limits
from steward.core.plan import BarStats, StopMove
from steward.core.prices import Price
from steward.core.sizer import size
from tests.support.books import LIMITS, book, history, reasons, resulting

POLICY = Limits(exits_need_trigger=True)


def sized(target, account=None, atr=2.0, limits=LIMITS, triggers=None):
    return size([target], account or book(), history(atr), triggers or {}, limits)


def test_a_small_target_is_bought_in_whole_shares_with_room_for_the_collar():
    (trade,) = sized(Target("AAA", 0.05)).trades
    assert (trade.shares, trade.stop, trade.risk_per_share) == (49, 96, 4)


def test_a_large_target_is_cut_to_half_a_percent_of_risk():
    plan = sized(Target("AAA", 0.2))
    assert (resulting(plan), reasons(plan)) == ({"AAA": 125}, ["risk_budget"])


@pytest.mark.parametrize(
    ("asked", "shares", "stop"), [(90, 50, 90), (97, 125, 97), (99.9, 125, 98), (500, 125, 98)]
)
def test_a_wider_stop_costs_size_and_a_tighter_one_gains_none(asked, shares, stop):
    (trade,) = sized(Target("AAA", 0.2, asked)).trades
    assert (trade.shares, trade.stop) == (shares, stop)


def test_a_holding_that_is_set_apart_adds_nothing_to_the_budget_and_forces_no_trim():
    apart = {"set_apart": frozenset({"BBB"})}
    (trade,) = sized(Target("AAA", 0.2), book({"BBB": 200}, **apart)).trades
    assert trade.shares == 100
    assert not sized(Target("AAA", 0.2), book({"AAA": 125, "BBB": 200}, **apart)).trades


def test_a_top_up_gets_no_fresh_budget_and_never_lowers_the_stop():
    (trade,) = sized(Target("AAA", 0.2, 80), book({"AAA": 100}, stops={"AAA": 97.0})).trades
    assert (trade.shares, trade.stop) == (125, 97)
    assert not sized(Target("AAA", 0.2), book({"AAA": 125})).trades


def test_a_holding_that_outgrew_its_budget_is_trimmed():
    assert resulting(sized(Target("AAA", 0.15), book({"AAA": 190}))) == {"AAA": 125}


def test_naming_a_wide_stop_is_no_way_round_the_exit_policy():
    assert not sized(Target("AAA", 0.1, 1), book({"AAA": 100}), limits=POLICY).trades


@pytest.mark.parametrize(
    ("weight", "shares"), [(0.096, None), (0.095, 95), (0.1051, None), (0.1061, 105)]
)
def test_changes_under_half_a_point_are_not_traded(weight, shares):
    assert resulting(sized(Target("AAA", weight), book({"AAA": 100}))).get("AAA") == shares


def test_a_full_exit_is_traded_however_small():
    assert resulting(sized(Target("AAA", 0), book({"AAA": 1}))) == {"AAA": 0}


def test_purchases_are_whole_board_lots():
    assert resulting(sized(Target("LOT", 0.2))) == {"LOT": 100}


def test_a_weight_in_a_leveraged_fund_is_money_and_not_exposure():
    assert resulting(sized(Target("BEAR", 0.06))) == {"BEAR": 59}


@pytest.mark.parametrize("weight", [math.nan, math.inf, -math.inf, -0.1, 1.01])
def test_a_weight_that_is_not_one_changes_nothing(weight):
    plan = sized(Target("AAA", weight), book({"AAA": 100}))
    assert (plan.trades, reasons(plan)) == ((), ["bad_target"])


def test_a_repeated_symbol_changes_nothing():
    plan = size([Target("AAA", 0), Target("AAA", 0.1)], book({"AAA": 50}), history(), {}, LIMITS)
    assert (plan.trades, set(reasons(plan))) == ((), {"bad_target"})


@pytest.mark.parametrize(
    ("reason", "changes", "atr"),
    [
        ("bad_account", {"equity": None}, 2),
        ("bad_account", {"equity": math.nan}, 2),
        ("bad_price", {"prices": {}}, 2),
        ("bad_price", {"prices": {"AAA": Price(200, 200)}}, 2),
        ("bad_price", {"prices": {"AAA": Price(50, 50)}}, 2),
        ("no_volatility", {}, None),
        ("no_volatility", {}, math.nan),
        ("no_volatility", {}, math.inf),
    ],
)
def test_missing_input_neither_buys_nor_sells(reason, changes, atr):
    plan = sized(Target("AAA", 0.12), book({"AAA": 100}, **changes), atr)
    assert (plan.trades, reasons(plan)) == ((), [reason])


def test_an_unknown_symbol_is_refused_by_name():
    assert reasons(sized(Target("NOPE", 0.1))) == ["not_in_universe"]


@pytest.mark.parametrize("weight", [0, 0.05])
@pytest.mark.parametrize("claimed", [Trigger.NONE, Trigger.BAD_NEWS])
def test_under_the_exit_policy_an_unconfirmed_sale_only_tightens_the_stop(weight, claimed):
    target, found = Target("AAA", weight, trigger=claimed), {"AAA": [Trigger.DOWNGRADE]}
    plan = sized(target, book({"AAA": 100}), limits=POLICY, triggers=found)
    assert (plan.trades, plan.stops, reasons(plan)) == ((), (StopMove("AAA", 98),), ["no_trigger"])


def test_under_the_exit_policy_a_confirmed_sale_goes():
    target, found = Target("AAA", 0, trigger=Trigger.DOWNGRADE), {"AAA": [Trigger.DOWNGRADE]}
    assert resulting(sized(target, book({"AAA": 100}), limits=POLICY, triggers=found)) == {"AAA": 0}


def test_the_exit_policy_is_off_by_default_but_the_sale_is_marked():
    (trade,) = sized(Target("AAA", 0), book({"AAA": 100})).trades
    assert not trade.confirmed


def at_price(price, held, weight, lot=1, atr_fraction=0.005, limits=LIMITS, shown=None):
    account = book(
        {"X": held} if held else {},
        instruments={"X": Instrument("X", lot=lot)},
        prices={"X": Price(price, price)},
        stops={},
    )
    bars = {"X": BarStats(price, price * atr_fraction)}
    return size([Target("X", weight)], account, bars, {}, limits, {"X": shown})


@pytest.mark.parametrize(
    ("price", "held", "lot"), [(955.36, 6, 1), (7_013.7, 1, 1), (61.27, 100, 100), (540.9, 10, 1)]
)
@pytest.mark.parametrize("places", [2, 3, 4])
def test_asking_for_the_weight_held_sells_nothing_however_it_is_rounded(price, held, lot, places):
    weight = math.floor(held * price / 100_000 * 10**places) / 10**places
    if places == 2:
        weight = round(held * price / 100_000, 2)
    assert not at_price(price, held, weight, lot).trades


@pytest.mark.parametrize(("price", "held", "lot"), [(1.37, 9_000, 1), (955, 12, 1), (20, 700, 100)])
def test_asking_for_the_weight_shown_trades_nothing_after_the_price_moves(price, held, lot):
    shown = round(held * price / 100_000, 4)
    policies = LIMITS, Limits(min_trade_weight=0), POLICY
    for move, limits in product([0.8, 0.999, 1, 1.001, 1.25], policies):
        plan = at_price(price * move, held, shown, lot, limits=limits, shown=shown)
        assert (plan.trades, plan.stops) == ((), ())


def test_a_price_move_never_turns_more_into_a_sale_or_less_into_a_purchase():
    assert not at_price(125, 100, 0.11, shown=0.1).trades
    assert not at_price(75, 100, 0.09, shown=0.1).trades
    assert resulting(at_price(100, 100, 0.09, shown=0.1)) == {"X": 90}
    assert resulting(at_price(100, 100, 0.11, shown=0.1)) == {"X": 108}


def test_a_dear_share_or_a_lot_is_still_sold_when_the_desk_asks():
    assert resulting(at_price(1_000, 6, 0.05, shown=0.06)) == {"X": 5}
    assert resulting(at_price(50, 200, 0.05, lot=100, shown=0.1)) == {"X": 100}


def test_a_holding_just_over_its_budget_loses_no_whole_lot():
    assert not at_price(50, 200, 0.15, lot=100, atr_fraction=0.0251).trades
    assert resulting(at_price(50, 200, 0.15, lot=100, atr_fraction=0.04)) == {"X": 100}


@pytest.mark.parametrize(
    ("weight", "reason"), [(0.2, "risk_budget"), (0.08, "no_trigger"), (0.03, "no_trigger")]
)
def test_under_the_exit_policy_the_risk_budget_sells_nothing_without_a_trigger(weight, reason):
    plan = sized(Target("AAA", weight), book({"AAA": 120}), atr=4, limits=POLICY)
    assert (plan.trades, reasons(plan)) == ((), [reason])
    assert bool(plan.stops) == (reason == "no_trigger")


@pytest.mark.parametrize(("weight", "atr_fraction"), [(0.065, 0.005), (0.2, 0.04)])
def test_a_share_dearer_than_the_target_or_the_budget_is_called_that(weight, atr_fraction):
    (said,) = at_price(9_000, 0, weight, atr_fraction=atr_fraction).adjustments
    assert said.reason == "one_share"
    assert said.detail.startswith("a share costs 9,000, 9.0% of equity")
