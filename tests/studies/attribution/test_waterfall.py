from datetime import timedelta

import pytest

from steward.core.orders import Cause
from steward.market.bars import Bar
from steward.studies.attribution.result import BookName, rescore
from steward.studies.attribution.waterfall import ShortfallCause
from tests.support.scripted_journal import MONDAY, Script


def effects(script, cost_bps=0, **window):
    """Those that are not zero, as (return, exposure)."""
    fall = rescore(script.record(**window), cost_bps).waterfall
    found = {e.cause: (e.total_return, e.exposure) for e in fall.effects}
    assert fall.intended_return + sum(r for r, _ in found.values()) == pytest.approx(
        fall.realised_return, abs=1e-12
    )
    assert fall.intended_exposure + sum(e for _, e in found.values()) == pytest.approx(
        fall.realised_exposure, abs=1e-12
    )
    return {cause: pair for cause, pair in found.items() if max(map(abs, pair)) > 1e-12}


def test_each_layer_is_charged_with_its_own_cut(tmp_path):
    script = Script(tmp_path)
    script.decide({"A": 100}, {"A": 0.8}, {"A": 0.7}, {"A": 0.5}, {"A": 0.2})
    script.trade("A", 150, 100, wanted=200)
    script.close(A=100)
    script.close(A=110)

    found = effects(script)

    cuts = {
        ShortfallCause.SIZER: 0.1,
        ShortfallCause.RULES: 0.2,
        ShortfallCause.RISK_MANAGER: 0.3,
        ShortfallCause.UNFILLED: 0.05,
    }
    assert found == {cause: pytest.approx((-cut / 10, -cut / 2)) for cause, cut in cuts.items()}


@pytest.mark.parametrize(
    ("cause", "shortfall"),
    [
        (Cause.REVIEWER, ShortfallCause.REVIEWS),
        (Cause.STOP, ShortfallCause.STOPS),
        (Cause.BREAKER, ShortfallCause.BREAKER),
        (Cause.OPERATOR, ShortfallCause.OPERATOR),
    ],
)
def test_a_sale_during_the_day_is_credited_with_the_fall_it_avoided(tmp_path, cause, shortfall):
    script = Script(tmp_path)
    script.decide({"A": 100}, {"A": 0.5})
    script.trade("A", 500, 100)
    script.close(A=100)
    script.decide({"A": 100})
    script.trade("A", -500, 96, cause)
    script.close(A=90)

    found = effects(script)

    assert list(found) == [shortfall]
    assert found[shortfall] == pytest.approx((500 * 6 / 100_000, -500 * 90 / 98_000 / 2))


def test_a_stop_that_filled_before_the_decision_is_not_counted_twice(tmp_path):
    script = Script(tmp_path)
    script.decide({"A": 100}, {"A": 0.5})
    script.trade("A", 500, 100)
    script.close(A=100)
    script.trade("A", -500, 95, Cause.STOP)
    script.decide({"A": 95}, {"A": 9_500 / 97_500})
    script.trade("A", 100, 95)
    script.close(A=95)
    script.close(A=99)

    assert effects(script) == {}


def test_timing_is_told_apart_from_slippage_and_fees(tmp_path):
    script = Script(tmp_path)
    script.decide({"A": 100}, {"A": 0.1})
    script.trade("A", 100, 100.5, decided=100, fee=10)
    script.close(A=103)

    found = effects(script, cost_bps=10)

    assert found == {
        ShortfallCause.TIMING: pytest.approx((300 / 100_000, 0)),
        ShortfallCause.ASSUMED_COSTS: pytest.approx((0.001 * 10_300 / 100_240, 0)),
        ShortfallCause.COSTS: pytest.approx((-60 / 100_000, 0)),
    }


def test_splits_dividends_missed_days_and_failed_mornings_leave_no_residual(tmp_path):
    script = Script(tmp_path)
    script.decide({"A": 100, "B": 50}, {"A": 0.3, "B": 0.1})
    script.trade("A", 300, 100)
    script.trade("B", 200, 50)
    script.close(A=100, B=50)
    script.trade("B", -200, 45, Cause.STOP)
    script.close(A=Bar(26, 26, 26, 26, split=4), B=44, closed=False)
    script.decide({"A": 26}, failed=True)
    script.close(A=Bar(25, 25, 25, 25, dividend=0.5), B=40)
    script.close(A=27)

    assert list(effects(script)) == [ShortfallCause.STOPS]
    scope = rescore(script.record()).scope
    assert (scope.days, scope.missed_days, scope.undecided_days) == (3, 1, 2)


def test_a_stop_hit_in_the_instant_of_the_decision_leaves_no_residual(tmp_path):
    script = Script(tmp_path)
    script.decide({"A": 100}, {"A": 0.1})
    script.trade("A", 100, 100)
    script.close(A=100)
    instant = script.when()
    script.when = lambda: instant
    script.decide({"A": 96})
    script.trade("A", -100, 96, Cause.STOP)
    del script.when
    script.close(A=90)
    script.close(A=99)

    assert list(effects(script)) == [ShortfallCause.STOPS]


def test_money_that_no_price_or_fill_explains_is_named_residual(tmp_path):
    script = Script(tmp_path)
    script.close(A=100)
    script.cash += 1_000
    script.close(A=100)

    assert effects(script) == {ShortfallCause.RESIDUAL: pytest.approx((0.01, 0))}


def test_the_intended_book_neither_borrows_nor_earns_the_day_it_was_decided(tmp_path):
    script = Script(tmp_path)
    script.close(A=50, B=50)
    script.decide({"A": 100, "B": 100}, {"A": 0.9, "B": 0.9, "NOSUCH": 0.5}, {})
    script.close(A=100, B=100)
    script.close(A=110, B=110)

    book = rescore(script.record(), 0).books[BookName.INTENDED]

    assert book.returns == pytest.approx((0, 0, 0.1))
    assert max(book.exposures) == pytest.approx(1)


def test_a_later_window_starts_every_book_from_the_accounts_holdings(tmp_path):
    script = Script(tmp_path)
    script.decide({"A": 100}, {"A": 0.8}, {"A": 0.2})
    script.trade("A", 200, 100)
    script.close(A=100)
    script.close(A=110)

    result = rescore(script.record(first=MONDAY + timedelta(1)), 0)

    for name in set(BookName):
        assert result.books[name].returns == pytest.approx((0.02,)), name
