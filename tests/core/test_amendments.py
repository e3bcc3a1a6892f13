import math

import pytest

from steward.core.amendments import amend
from steward.core.intents import Amendment, RiskReview, Verdict
from steward.core.plan import Plan, Trade
from tests.support.books import LIMITS, book, history, reasons, resulting

PLAN = Plan((Trade("AAA", 20, 120, 100, 96, 4), Trade("BBB", 50, 0, 100)))


def ruled(risk_review):
    return amend(PLAN, risk_review, book({"AAA": 20, "BBB": 50}), history(), LIMITS)


def amended(**change):
    return RiskReview(
        Verdict.AMEND, amendments=(Amendment("AAA", **change), Amendment("BBB", 0.05))
    )


@pytest.mark.parametrize(
    ("risk_review", "shares", "reason"),
    [
        (RiskReview(Verdict.APPROVE), 120, None),
        (None, None, "risk_unavailable"),
        (RiskReview(Verdict.REJECT), None, "risk_rejected"),
        (RiskReview(Verdict.SCALE, 0.5), 70, "risk_scaled"),
        (RiskReview(Verdict.APPROVE, 0.5), 70, "risk_scaled"),
        (RiskReview(Verdict.SCALE, 0.04), None, "risk_scaled"),
        *((RiskReview(Verdict.SCALE, by), None, "risk_scaled") for by in (0, -1, math.nan)),
        *((RiskReview(Verdict.SCALE, by), 120, "raises_risk") for by in (1.01, math.inf)),
        (amended(weight=0.08), 80, "risk_amended"),
        *((amended(weight=w), None, "risk_amended") for w in (0.01, 0, -1, math.nan)),
        *((amended(weight=w), 120, "raises_risk") for w in (0.13, math.inf)),
    ],
)
def test_a_ruling_can_only_shrink_a_purchase_and_never_touches_a_sale(risk_review, shares, reason):
    plan = ruled(risk_review)
    assert resulting(plan) == {"BBB": 0} | ({"AAA": shares} if shares else {})
    assert reasons(plan) == ([reason] if reason else [])


@pytest.mark.parametrize(("asked", "stop"), [(97, 97), (99.9, 98), (90, 96), (math.nan, 96)])
def test_an_amended_stop_only_rises_and_keeps_its_floor(asked, stop):
    trade = ruled(amended(stop=asked)).trades[0]
    assert (trade.stop, trade.shares) == (stop, 120)


@pytest.mark.parametrize("apart", [False, True])
def test_a_cancelled_top_up_reports_no_raised_stop(apart):
    both = [Amendment("AAA", 0.02, 97)]
    changes = [Amendment("AAA", stop=97), Amendment("AAA", 0.02)] if apart else both
    plan = ruled(RiskReview(Verdict.AMEND, amendments=tuple(changes)))
    assert (resulting(plan), plan.stops) == ({"BBB": 0}, ())
    assert [(a.weight_after, a.detail) for a in plan.adjustments] == [(0.02, "")]
