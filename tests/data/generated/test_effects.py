from dataclasses import replace
from datetime import date

import pytest

from steward.data.generated.market import write_market
from steward.data.generated.prices import PlantedEffects
from steward.errors import InputError
from tests.support.planted import Study

FIRST, LAST = date(2024, 1, 2), date(2025, 12, 31)
NONE = PlantedEffects(momentum=0, news_drift=0, earnings_drift=0)
# Chance passes this about three times in a thousand.
CLEAR_T = 3


def study(folder, effects, **options):
    market = write_market(folder, seed=1, first=FIRST, last=LAST, effects=effects, **options)
    return Study(market, FIRST)


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    return study(tmp_path_factory.mktemp("planted"), PlantedEffects())


@pytest.fixture(scope="module")
def barren(tmp_path_factory):
    return study(tmp_path_factory.mktemp("barren"), NONE)


@pytest.mark.parametrize("signal", ["momentum", "headlines", "guidance", "revenue_growth"])
def test_a_planted_effect_is_found_and_is_gone_at_zero(planted, barren, signal):
    assert getattr(planted, signal)().t > CLEAR_T
    assert abs(getattr(barren, signal)().t) < CLEAR_T


def test_drifts_are_as_strong_as_they_were_set(planted):
    assert planted.headlines().mean == pytest.approx(PlantedEffects().news_drift, rel=0.25)
    assert planted.guidance().mean == pytest.approx(PlantedEffects().earnings_drift, rel=0.3)


@pytest.mark.parametrize("signal", ["posts", "insiders", "ownership", "valuation"])
def test_decoys_predict_nothing(planted, signal):
    assert abs(getattr(planted, signal)().t) < CLEAR_T


def test_earnings_drift_does_not_pass_for_an_effect_of_headlines(tmp_path):
    earnings = study(tmp_path, replace(NONE, earnings_drift=0.2))
    assert earnings.guidance().t > CLEAR_T
    assert abs(earnings.headlines().t) < CLEAR_T


def test_drift_after_events_looks_like_momentum_unless_the_last_month_is_skipped(tmp_path):
    drifting = study(tmp_path, PlantedEffects(momentum=0), stocks=200, documents=False)
    assert drifting.momentum().t > CLEAR_T
    assert abs(drifting.momentum(skip=20).t) < CLEAR_T


def test_news_drift_accrues_evenly_and_ends(tmp_path, barren):
    news = study(tmp_path, replace(NONE, news_drift=0.05), documents=False)
    # The noise is the same in both markets, so their difference is the effect.
    for sessions, expected in ((1, 0.005), (5, 0.025), (10, 0.05), (15, 0.05)):
        drift = news.headlines(sessions).mean - barren.headlines(sessions).mean
        assert drift == pytest.approx(expected, rel=0.2)


def test_valuations_range_from_cheap_to_dear(planted):
    ratios = planted.price_to_earnings()
    assert 4 < ratios.min() < 12 and 40 < ratios.max() < 90


@pytest.mark.parametrize("strength", [-0.1, 2, float("nan")])
def test_a_strength_that_is_no_fraction_is_refused(strength):
    with pytest.raises(InputError, match=r"news_drift.*fraction"):
        PlantedEffects(news_drift=strength)
