import math

import pytest

from steward.core.exits import apply_reviews
from steward.core.intents import PositionReview, ReviewAction, Trigger
from steward.core.limits import Limits
from tests.support.books import LIMITS, book, history, reasons, resulting

HOLD, REDUCE, SELL, TRAIL = ReviewAction


def reviewed(*reviews, trimmed=(), limits=LIMITS, triggers=None, atr=2.0, **changes):
    account = book({"AAA": 100}, **changes)
    return apply_reviews(reviews, account, history(atr), triggers or {}, trimmed, limits)


@pytest.mark.parametrize(
    ("action", "fraction", "left"),
    [
        (HOLD, 1, None),
        (SELL, None, 0),
        (REDUCE, None, 50),
        (REDUCE, 0.25, 75),
        (REDUCE, 1, 0),
        *((REDUCE, fraction, None) for fraction in (0.04, 0, -1, 2, math.nan)),
    ],
)
def test_a_review_holds_reduces_or_sells(action, fraction, left):
    assert resulting(reviewed(PositionReview("AAA", action, fraction))).get("AAA") == left


def test_only_the_first_review_of_a_held_symbol_counts():
    plan = reviewed(
        PositionReview("AAA", HOLD), PositionReview("AAA", SELL), PositionReview("BBB", SELL)
    )
    assert (plan.trades, reasons(plan)) == ((), ["not_held"])


def test_there_is_one_trim_a_day_but_always_a_way_out():
    assert reasons(reviewed(PositionReview("AAA", REDUCE), trimmed=["AAA"])) == ["already_trimmed"]
    assert resulting(reviewed(PositionReview("AAA", SELL), trimmed=["AAA"])) == {"AAA": 0}


@pytest.mark.parametrize(
    ("asked", "stops"), [(None, [96]), (93.337, [93.33]), (99.9, [98]), (90, []), (80, [])]
)
def test_a_trailed_stop_only_rises_and_keeps_one_atr_from_the_price(asked, stops):
    assert [
        move.price for move in reviewed(PositionReview("AAA", TRAIL, stop=asked)).stops
    ] == stops


def test_the_floor_never_pulls_a_stop_down():
    assert not reviewed(PositionReview("AAA", TRAIL, stop=99.9), stops={"AAA": 99.0}).stops


@pytest.mark.parametrize(
    ("action", "missing", "reason"),
    [
        (TRAIL, {"prices": {}}, "bad_price"),
        (TRAIL, {"atr": None}, "no_volatility"),
        (REDUCE, {"prices": {}}, "bad_price"),
        (REDUCE, {"equity": None}, "bad_account"),
        (SELL, {"prices": {}, "marks": {}}, "bad_price"),
    ],
)
def test_a_review_without_its_inputs_changes_nothing(action, missing, reason):
    plan = reviewed(PositionReview("AAA", action), **missing)
    assert (plan.trades, plan.stops, reasons(plan)) == ((), (), [reason])


def test_the_exit_policy_lets_only_a_confirmed_trigger_sell():
    review, policy = (
        PositionReview("AAA", SELL, trigger=Trigger.BAD_NEWS),
        Limits(exits_need_trigger=True),
    )
    refused = reviewed(review, limits=policy, triggers={"BBB": [Trigger.BAD_NEWS]})
    assert (refused.trades, [move.price for move in refused.stops]) == ((), [98])
    assert reviewed(review, limits=policy, triggers={"AAA": [Trigger.BAD_NEWS]}).trades
