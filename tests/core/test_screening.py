import math

import pytest

from steward.core.guards import GuardInputs
from steward.core.intents import Target
from steward.core.limits import Guards
from steward.core.plan import Plan, Trade
from steward.core.screening import screen
from tests.support.books import LIMITS, book, history, reasons, resulting

SALE = Trade("OIL", 100, 0, 100)


def purchase(symbol="AAA", held=0, shares=100, **target):
    return Trade(symbol, held, shares, 100, 96, 4, target=Target(symbol, 0.1, **target))


def screened(*trades, account=None, guards=None, **guard_inputs):
    account, guards = account or book({"OIL": 100}), Guards(**guards or {})
    return screen(Plan(trades), account, history(), GuardInputs(**guard_inputs), LIMITS, guards)


def test_a_rule_refuses_the_purchase_that_does_not_fit_and_never_resizes_it():
    plan = screened(*(purchase(symbol, shares=150) for symbol in ("AAA", "BBB", "CCC", "UUU")))
    assert resulting(plan) == {"AAA": 150, "BBB": 150, "UUU": 150}
    assert reasons(plan) == ["sector_cap"]


def test_a_purchase_is_judged_at_the_top_of_its_collar():
    assert resulting(screened(purchase(shares=198))) == {"AAA": 198}
    assert reasons(screened(purchase(shares=199))) == ["name_cap"]


def test_sales_make_room_wherever_they_stand_in_the_plan():
    poor = book({"OIL": 100}, cash=1000.0)
    assert reasons(screened(purchase(), account=poor)) == ["cash"]
    assert resulting(screened(purchase(), SALE, account=poor)) == {"OIL": 0, "AAA": 100}


# A guard, its reason, what just passes it, and what just fails it.
GUARDED = [
    ({"no_adding": True}, "already_held", {}, {"trade": purchase(held=1)}),
    *(
        (
            {"min_confidence": 0.5},
            "low_confidence",
            {"trade": purchase(confidence=0.5)},
            {"trade": purchase(confidence=confidence)},
        )
        for confidence in (0.499, None, math.nan)
    ),
    ({"no_contradiction": True}, "contradiction", {}, {"trade": purchase(contradiction=True)}),
    ({"max_trades_per_day": 3}, "trade_count", {"trades_today": 1}, {"trades_today": 2}),
    (
        {"min_hours_between_analyses": 2},
        "too_soon",
        {"hours_since_analysis": {"AAA": 2, "BBB": 0}},
        {"hours_since_analysis": {"AAA": 1.99}},
    ),
    *(({"max_vix": 35}, "high_vix", {"vix": 35}, {"vix": v}) for v in (35.01, None, math.nan)),
    ({"max_volume_share": 0.0001}, "order_size", {}, {"trade": purchase(shares=101)}),
    *(
        (
            {"earnings_blackout_days": days},
            "earnings_soon",
            {"sessions_to_earnings": {"AAA": days + 1, "OIL": 0}},
            {"sessions_to_earnings": {"AAA": days}},
        )
        for days in (0, 2)
    ),
]


@pytest.mark.parametrize(("guard", "reason", "passing", "failing"), GUARDED)
def test_a_guard_is_off_until_set_and_never_blocks_a_sale(guard, reason, passing, failing):
    def outcome(guards, trade=None, **guard_inputs):
        plan = screened(SALE, trade or purchase(), guards=guards, **guard_inputs)
        return list(resulting(plan)), reasons(plan)

    assert outcome(guard, **passing) == outcome({}, **failing) == (["OIL", "AAA"], [])
    assert outcome(guard, **failing) == (["OIL"], [reason])


@pytest.mark.parametrize(
    ("cooldown", "since", "refused"),
    [(None, 0, True), (0, 0, True), (None, 1, False), (2, 2, True), (2, 3, False)],
)
def test_a_stopped_out_symbol_waits_out_the_day_and_the_cooldown(cooldown, since, refused):
    plan = screened(
        SALE,
        purchase(),
        purchase("BBB"),
        guards={"cooldown_days": cooldown},
        sessions_since_stop_out={"AAA": since, "OIL": since},
    )
    assert list(resulting(plan)) == (["OIL", "BBB"] if refused else ["OIL", "AAA", "BBB"])
    assert reasons(plan) == ["cooldown"] * refused
