from datetime import date

import pytest

from tests.support.checker import check_home
from tests.support.days import run, small_market
from tests.support.shadows import comparisons, record

MIDDLE, NEXT = date(2025, 1, 31), date(2025, 2, 3)
TIGHT = {"limits": {"stop_atr": 1.0, "max_name_weight": 0.05}}
SHADOWS = {"shadows": {"same": {}, "tight": TIGHT, "quartet": {"desk": "quartet"}}}


@pytest.fixture(scope="module")
def market(tmp_path_factory):
    return small_market(tmp_path_factory.mktemp("market") / "data").folder


@pytest.fixture(scope="module")
def alone(market, tmp_path_factory):
    return run(tmp_path_factory.mktemp("alone"), market)


@pytest.fixture(scope="module")
def shadowed(market, tmp_path_factory):
    return run(tmp_path_factory.mktemp("shadowed"), market, settings=SHADOWS)


def test_shadows_leave_the_accounts_record_as_it_was(alone, shadowed):
    assert record(shadowed) == record(alone)
    assert len(record(alone)[0]) > 10


def test_an_empty_shadow_has_the_accounts_fills_and_no_difference(shadowed):
    assert record(shadowed, "same") == record(shadowed)
    same = comparisons(shadowed)["same"]
    assert (same.days, same.difference, same.verdict) == (19, 0, "inconclusive")


@pytest.mark.parametrize("name", ["tight", "quartet"])
def test_a_shadow_has_the_fills_of_a_home_with_its_settings(name, shadowed, market, tmp_path):
    home = run(tmp_path, market, settings=SHADOWS["shadows"][name])
    assert record(shadowed, name) == record(home) != record(shadowed)
    assert check_home(shadowed.path / "shadows" / name, market)["closes"] == 19


def test_a_later_shadow_starts_from_the_accounts_holdings(alone, market, tmp_path):
    run(tmp_path, market, last=MIDDLE)
    home = run(tmp_path, market, settings={"shadows": {"late": {}}})
    assert record(home) == record(alone)
    late = comparisons(home)["late"]
    assert (late.first_day, late.days, late.difference) == (NEXT, 10, 0)
    assert record(home, "late") == record(home, since=NEXT)
