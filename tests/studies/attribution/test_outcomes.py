from decimal import Decimal

import numpy as np
import pytest

from steward.core.grades import Grade, grade
from steward.core.lots import ClosedLot
from steward.core.orders import Cause, Side
from steward.core.plan import Stage
from steward.core.reasons import Reason
from steward.journal.records import MindKind, Outcome, Step
from steward.journal.tables import AdjustmentRow, CallRow, ClosedLotRow, GradeRow
from steward.studies.attribution import outcomes
from steward.studies.attribution.outcomes import ExitReason
from steward.studies.attribution.result import rescore
from tests.support.scripted_journal import MONDAY, Script


def graded(script, symbol, side, cause, change, notional=1_000, horizon=5, traded_on=MONDAY):
    row = GradeRow(
        **script.when(),
        traded_on=traded_on,
        symbol=symbol,
        side=side,
        cause=cause,
        horizon=horizon,
        notional=notional,
        symbol_return=change,
        benchmark_return=0.01,
        grade=grade(side, change - 0.01, horizon),
    )
    script.add(row)


def test_a_refusal_is_followed_in_the_direction_of_the_trade_refused(tmp_path):
    script = Script(tmp_path)
    for reason, before, after in [(Reason.CASH, 0.1, 0), (Reason.NO_TRIGGER, 0, 0.05)]:
        weights = {"weight_before": before, "weight_after": after}
        script.add(
            AdjustmentRow(**script.when(), symbol="A", stage=Stage.RULES, reason=reason, **weights)
        )
    for price in 100, 100, 100, 100, 100, 110, 500:
        script.close(A=price, SPY=100 + (price - 100) / 5)

    found = {
        r.reason: (r.mean_weight, r.advantage.effect) for r in rescore(script.record()).refused
    }

    assert found == {
        Reason.CASH: pytest.approx((0.1, 0.08)),
        Reason.NO_TRIGGER: pytest.approx((0.05, -0.08)),
    }


def test_profit_left_behind_is_split_by_who_sold(tmp_path):
    script = Script(tmp_path)
    sales = [("A", Cause.MANAGER, 0.1), ("B", Cause.REVIEWER, 0.2), ("C", Cause.STOP, -0.05)]
    for symbol, cause, _ in sales:
        at = script.when()["at"]
        lot = ClosedLot(symbol, at, at, 10, Decimal(900), Decimal(1_000), cause)
        script.add(ClosedLotRow(**script.when(), symbol=symbol, lot=lot))
    script.close(A=1)
    for symbol, cause, change in sales:
        graded(script, symbol, Side.SELL, cause, change)
    graded(script, "A", Side.BUY, Cause.MANAGER, 9)
    script.close(A=1)

    found = rescore(script.record()).left_behind

    assert [(f.closed_by, f.sales, f.realised_profit, f.left_behind[5]) for f in found] == [
        (ExitReason.AGENT, 2, 200, pytest.approx(300)),
        (ExitReason.STOP, 1, 100, pytest.approx(-50)),
        (ExitReason.BREAKER, 0, 0, None),
    ]
    assert found[0].excess_return.effect == pytest.approx(0.14)
    assert found[0].left_behind[20] is None


def test_an_agents_trims_are_counted_apart_from_its_exits(tmp_path):
    script = Script(tmp_path)
    for symbol in "ABC":
        script.trade(symbol, 10, 100, Cause.OPERATOR)
    for symbol, shares, change in ("A", 10, 0.1), ("B", 2, 0.2), ("C", 3, 0.3):
        script.trade(symbol, -shares, 100)
        at = script.when()["at"]
        lot = ClosedLot(symbol, at, at, shares, Decimal(0), Decimal(shares), Cause.MANAGER)
        script.add(ClosedLotRow(**script.when(), symbol=symbol, lot=lot))
        graded(script, symbol, Side.SELL, Cause.MANAGER, change)
    script.close(A=100, B=100, C=100)

    found = rescore(script.record()).agent_sales

    assert [(f.sales, f.realised_profit, f.left_behind[5]) for f in (found.exits, found.trims)] == [
        (1, 10, pytest.approx(100)),
        (2, 5, pytest.approx(500)),
    ]


def test_a_grader_who_calls_every_sale_correct_agrees_no_more_than_chance(tmp_path):
    script = Script(tmp_path)
    grades = [{"symbol": symbol, "side": "sell", "grade": "correct"} for symbol in "ABCDE"]
    call = CallRow(
        **script.when(),
        step=Step.EVENING,
        role="evening",
        mind=MindKind.RULE,
        outcome=Outcome.REPORTED,
        summary="",
        brief_hash="",
        report={"grades": grades, "lessons": "", "outlook": "neutral"},
        dropped=(),
    )
    script.add(call)
    script.close(A=1)
    for symbol, change in zip("ABCD", (-0.1, 0.02, 0.1, -0.01), strict=True):
        graded(script, symbol, Side.SELL, Cause.MANAGER, change)
    graded(script, "D", Side.SELL, Cause.STOP, 0.1, notional=9_000)
    graded(script, "E", Side.SELL, Cause.MANAGER, -0.1, horizon=1)
    script.close(A=1)

    (sales,) = rescore(script.record()).agreement

    assert (sales.trades, sales.agreed, sales.agreed_by_chance) == (4, 1, 1)
    assert sales.code == {Grade.CORRECT: 1, Grade.PREMATURE: 1, Grade.WRONG: 2}


def test_exposure_that_chases_the_hit_rate_is_found_and_other_exposure_seldom_is(tmp_path):
    script, random = Script(tmp_path), np.random.default_rng(0)
    changes = random.normal(0.01, 0.05, 400)
    for change in changes:
        graded(script, "A", Side.BUY, Cause.MANAGER, change)
        script.close(A=1)
    window = script.record()
    grades = outcomes.read_grades(window)

    def following(hits):
        before = np.convolve(np.append(0, hits), np.ones(20))[:400]
        return outcomes.feedback(window, grades, before / np.arange(400).clip(1, 20)).intended

    chasing = following(changes > 0.01)
    assert chasing.significant and chasing.effect == pytest.approx(1)
    # At a true 5%, more than 10 alarms in 100 come about once in a hundred seeds.
    assert sum(following(random.random(400) > 0.5).significant for _ in range(100)) <= 10
