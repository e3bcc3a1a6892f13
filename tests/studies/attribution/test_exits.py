import numpy as np
import pytest

from steward.core.orders import Cause
from steward.core.plan import Stage
from steward.core.reasons import Reason
from steward.journal.tables import AdjustmentRow, BreakerRow
from steward.market.bars import Bar
from steward.studies.attribution.exits import under_the_exit_policy, without_discretionary_exits
from tests.support.scripted_journal import CASH, Script


@pytest.fixture
def script(tmp_path):
    """Holds 600 shares of A from 100, with a stop at 90."""
    script = Script(tmp_path)
    script.trade("A", 600, 100, stop=90)
    script.close(A=100, B=100)
    return script


def profit(script, book=without_discretionary_exits, cost=0.0):
    return CASH * (np.prod(1 + book(script.record(), cost).returns) - 1)


def test_what_an_agent_sold_is_held_through_splits_and_dividends(script):
    script.trade("A", -600, 100, Cause.REVIEWER)
    script.close(A=100)
    script.close(A=Bar(55, 55, 55, 55, split=2, dividend=1))

    assert profit(script) == pytest.approx(1200 * 56 - 60_000)


@pytest.mark.parametrize(("bar", "sold_at"), [(Bar(99, 99, 85, 98), 90), (Bar(80, 99, 80, 98), 80)])
def test_kept_shares_are_stopped_out_at_the_stop_or_through_a_gap(script, bar, sold_at):
    script.trade("A", -600, 100)
    script.close(A=100)
    script.close(A=bar)
    script.close(A=200)

    assert profit(script, cost=0.001) == pytest.approx(600 * (sold_at * 0.999 - 100))


def test_kept_shares_go_when_the_breaker_trips(script):
    script.trade("A", -600, 100)
    script.close(A=100)
    script.add(BreakerRow(**script.when(), equity=1, previous_equity=2, tripped=True))
    script.close(A=95)
    script.close(A=200)

    assert profit(script) == pytest.approx(-3_000)


def test_a_real_stop_also_closes_what_a_trim_had_kept(script):
    script.trade("A", -300, 100)
    script.close(A=100)
    script.trade("A", -300, 97, Cause.STOP)
    script.close(A=99)
    script.close(A=200)

    assert profit(script) == pytest.approx(-1_800)


def test_the_proceeds_of_a_sale_that_never_happened_are_not_spent(script):
    script.trade("A", -600, 100)
    script.trade("B", 1000, 100, stop=50)
    script.close(A=100, B=100)
    script.trade("B", -1000, 110, Cause.OPERATOR)
    script.close(A=100, B=120)

    assert profit(script) == pytest.approx(400 * 10)
    assert without_discretionary_exits(script.record(), 0).exposures[1] == pytest.approx(1)


def test_a_stop_later_in_the_day_does_not_pay_for_that_mornings_purchase(script):
    script.trade("A", -600, 100)
    script.close(A=100, B=100)
    script.trade("B", 1000, 100, stop=50)
    script.close(A=Bar(100, 100, 90, 90), B=110)

    assert profit(script) == pytest.approx(-6_000 + 400 * 10)


def test_buying_back_what_was_kept_does_not_double_the_position(script):
    script.trade("A", -600, 100)
    script.close(A=100)
    script.trade("A", 600, 105, stop=90)
    script.close(A=110)

    assert profit(script) == pytest.approx(6_000)


def test_a_trim_that_the_sizer_forced_is_not_discretionary(script):
    cut = {"stage": Stage.SIZER, "reason": Reason.RISK_BUDGET, "symbol": "A"}
    script.add(AdjustmentRow(**script.when(), **cut, weight_before=0.6, weight_after=0.3))
    script.trade("A", -300, 100)
    script.close(A=110)

    assert profit(script) == pytest.approx(3_000)


@pytest.mark.parametrize(("confirmed", "expected"), [(True, 0), (False, -600 * 2)])
def test_under_the_policy_an_unconfirmed_sale_only_tightens_the_stop(script, confirmed, expected):
    script.decide({"A": 100}, {}, atr=2)
    script.trade("A", -600, 100, confirmed=confirmed)
    script.close(A=Bar(96, 101, 95, 100))
    assert profit(script, under_the_exit_policy) == pytest.approx(0), "that low may have come first"

    script.close(A=Bar(100, 100, 97, 97))

    assert profit(script, under_the_exit_policy) == pytest.approx(expected)
