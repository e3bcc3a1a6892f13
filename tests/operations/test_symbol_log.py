"""How a day's rows are told, in cases that a simulation seldom brings."""

from datetime import timedelta
from decimal import Decimal

import pytest

from steward.core.orders import Cause, Fill, Side
from steward.core.plan import Stage
from steward.core.reasons import Reason
from steward.journal.records import MindKind, Outcome, Step
from steward.journal.tables import AdjustmentRow, CallRow, FillRow, StopRow
from steward.operations.day_log import calls_on
from steward.operations.symbol_entries import verdict_of, what_happened
from steward.operations.symbol_log import eventful_days, symbol_log
from tests.support.scripted_journal import MONDAY, Script


@pytest.fixture
def script(tmp_path):
    return Script(tmp_path)


def told(script):
    script.record()
    return symbol_log(script.journal, MONDAY)


def amend(script, before, after, at=None):
    when = script.when() | ({"at": at} if at else {})
    weights = {"weight_before": before, "weight_after": after}
    cause = {"stage": Stage.RISK_MANAGER, "reason": Reason.RISK_AMENDED}
    script.add(AdjustmentRow(**when, step=Step.MORNING, symbol="AAA", **cause, **weights))


@pytest.mark.parametrize("held", [0, 0.04])
def test_a_cut_that_leaves_nothing_to_buy_is_a_refusal(script, held):
    amend(script, 0.07, held)
    lines = told(script)
    assert verdict_of(lines) == "blocked"
    assert what_happened(lines) == "Refused: the Risk Manager cut the purchase to nothing."
    assert eventful_days(script.journal, "AAA", MONDAY + timedelta(9), 5) == [MONDAY]


def test_a_cut_that_leaves_a_purchase_is_told_apart_from_a_raised_stop(script):
    script.trade("AAA", 10, 100)
    decided = told(script)[0].at
    amend(script, 0.07, 0.07, decided)
    amend(script, 0.07, 0.03, decided)
    lines = told(script)
    assert verdict_of(lines) == "traded"
    assert [line.text for line in lines[:2]] == [
        "the Risk Manager raised the stop",
        "7.0% -> 3.0%: the Risk Manager cut the purchase",
    ]


@pytest.mark.parametrize(
    ("bought", "text"),
    [
        (10, "15.0% -> 6.0%: the purchase was cut to the size that risks one budget to its stop"),
        (0, "15.0% wanted, stays at 6.0%: the target is above the size that risks one budget to "),
    ],
)
def test_only_an_order_that_was_made_smaller_is_said_to_be_cut(script, bought, text):
    when = script.when()
    if bought:
        script.trade("AAA", bought, 100)
        when["at"] = told(script)[0].at
    cause = {"stage": Stage.SIZER, "reason": Reason.RISK_BUDGET, "detail": "150 -> 60 shares"}
    weights = {"weight_before": 0.15, "weight_after": 0.06}
    script.add(AdjustmentRow(**when, step=Step.MORNING, symbol="AAA", **cause, **weights))
    said = told(script)[0].text
    assert said.startswith(text)
    assert ("cut" in said, "->" in said) == (bool(bought), bool(bought))


def test_within_a_minute_a_decision_is_told_before_a_fill_whichever_was_journaled_first(script):
    script.trade("AAA", -10, 100, Cause.STOP)
    script.add(StopRow(**script.when(), step=Step.MIDDAY, symbol="AAA", price=90))
    assert [line.text for line in told(script)] == ["raise to 90.00", "sold 10 at 100.00"]


def test_a_fill_that_happened_during_an_outage_says_when(script):
    now = script.when()
    sold = now["at"] - timedelta(hours=4), "AAA", Side.SELL, 5, Decimal(90), Decimal(0)
    script.add(FillRow(**now, symbol="AAA", fill=Fill(*sold, Cause.STOP, None, None)))
    assert [line.text for line in told(script)] == ["sold 5 at 90.00, 4 hours earlier"]


def test_a_role_that_abstains_on_every_try_is_listed_once_and_every_failure_is_kept(script):
    asked = {"step": Step.MORNING, "mind": MindKind.RULE, "summary": "no data", "brief_hash": ""}
    for _ in range(3):
        for role, outcome in (("news", Outcome.ABSTAINED), ("macro", Outcome.FAILED)):
            script.add(CallRow(**script.when(), **asked, role=role, outcome=outcome, dropped=()))
    script.record()
    assert [call.role for call in calls_on(script.journal, MONDAY)] == ["news", *["macro"] * 3]
