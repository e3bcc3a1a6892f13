from dataclasses import replace
from datetime import date

import numpy as np
import pytest
from scipy import stats

from steward.data.files.folder import DataFolder
from steward.data.generated.market import write_market
from steward.data.generated.prices import PlantedEffects
from steward.errors import InputError
from steward.market.listings import Delisting, Membership
from steward.statistics.paired import compare
from steward.studies.backtest import entries
from steward.studies.backtest.bar_matrix import build_bar_matrix
from steward.studies.backtest.design import BacktestSpec, Entries
from steward.studies.backtest.study import run_study
from tests.support.histories import bars_of, rough_market, weekdays

FLAT = (100, 101, 99, 100)


def panel_of(daily, instruments=None, last=None):
    return build_bar_matrix(daily, instruments or {}, last, 14)


def test_momentum_spans_126_days_to_the_previous_close_and_needs_both_ends():
    rising = [(p, p, p, p) for p in range(100, 240)]
    matrix = panel_of({"A": bars_of(rising), "LATE": bars_of(rising[1:], weekdays(140)[1:])})

    scores = entries.momentum_scores(matrix, np.array([126, 127, 128]), 126)

    assert scores[1, 0] == 226 / 100 - 1
    assert entries.best(scores, 10).tolist() == [[-1, -1], [0, -1], [0, 1]]


def test_a_week_starts_on_its_first_trading_day_and_so_does_the_run():
    days = np.delete(weekdays(12), 5)
    matrix = panel_of({"A": bars_of([FLAT] * 11, days)})

    assert [matrix.day(row).day for row in matrix.rebalances(2)] == [3, 9, 15]


def test_one_files_stray_row_is_no_trading_day():
    stray = bars_of([FLAT] * 6, np.arange(weekdays(1)[0], weekdays(1)[0] + np.timedelta64(6, "D")))

    assert len(panel_of({"A": bars_of([FLAT] * 9), "B": bars_of([FLAT] * 9), "C": stray}).days) == 9


def test_random_draws_are_even_and_owe_nothing_to_the_window_or_the_other_names():
    daily = {f"S{at}": bars_of([FLAT] * 400) for at in range(20)}
    matrix, rows = panel_of(daily), np.arange(1, 400)
    draws = entries.random_scores(matrix, rows, 7)
    del daily["S9"]

    assert (entries.random_scores(panel_of(daily), rows[50:], 7) == draws[50:, :-1]).all()
    assert not (entries.random_scores(matrix, rows, 8) == draws).any()
    assert stats.chisquare(np.bincount(entries.best(draws, 5).ravel())).pvalue > 0.01


def test_a_score_is_usable_from_the_open_after_its_date():
    matrix = panel_of({"A": bars_of([FLAT] * 12), "B": bars_of([FLAT] * 12)})
    signals = {date(2024, 1, 2): {"A": 1, "B": 0}, date(2024, 1, 8): {"B": -5}}

    scores = entries.signal_scores(matrix, np.array([1, 2, 5, 6]), signals)

    assert entries.best(scores, 2).tolist() == [[-1, -1], [0, 1], [0, 1], [1, -1]]


def test_a_raw_split_is_no_loss_and_a_dividend_is_income():
    raw = bars_of([FLAT] * 30 + [(10, 10.1, 9.9, 10)] * 5 + [(9.9, 10, 9.8, 9.9)] * 5)
    raw.split[30], raw.dividend[35] = 10, 0.1

    study = run_study(panel_of({"A": raw}), BacktestSpec(lookback=20, cost_bps=0))

    for variant in study.variants.values():
        assert variant.exposure > 0.05
        assert variant.max_drawdown == pytest.approx(0, abs=1e-12)
    assert panel_of({"A": raw}, last=raw.day(29)).bars["close"][-1, 0] == 100


def test_inverse_funds_are_left_out():
    daily, instruments = rough_market(0)

    kept = {i.symbol for i in panel_of(daily, instruments).instruments}

    assert daily.keys() - kept == {"S01"}


@pytest.mark.parametrize("match", ["core", "no-sizer"])
def test_matched_has_the_exposure_of_the_variant_that_it_controls(match):
    design = BacktestSpec(entries=Entries.RANDOM, seeds=5, match=match)

    variants = run_study(panel_of(*rough_market(2)), design).variants

    assert variants["matched"].exposure == pytest.approx(variants[match].exposure, abs=1e-3)
    assert variants["matched"].exposure < 0.9 < variants["none"].exposure <= 1
    assert variants["matched"].seeds_drawdown_fell == 5


def test_figures_are_medians_over_seeds():
    matrix, design = panel_of(*rough_market(3)), BacktestSpec(entries=Entries.RANDOM, seeds=5)

    together = run_study(matrix, design).variants["stops-only"]
    apart = [
        run_study(matrix, design.model_copy(update={"seeds": 1, "seed": seed})).variants
        for seed in range(5)
    ]

    falls = np.array([[v[name].max_drawdown for v in apart] for name in ("stops-only", "none")])
    assert len(set(falls[0])) == 5
    assert together.max_drawdown == np.median(falls[0])
    assert together.seeds_drawdown_fell == (falls[0] < falls[1]).sum()


@pytest.mark.parametrize(
    ("effects", "found"), [(PlantedEffects(), True), (PlantedEffects(0, 0, 0), False)]
)
def test_momentum_beats_random_entries_just_where_it_was_planted(tmp_path, effects, found):
    first, last = date(2025, 1, 2), date(2025, 12, 31)
    write_market(tmp_path, seed=0, first=first, last=last, effects=effects, documents=False)
    folder = DataFolder(tmp_path)
    matrix = panel_of(folder.daily, folder.instruments)

    # Without costs, or momentum would win on its lower turnover.
    momentum, chance = (
        run_study(matrix, BacktestSpec(entries=kind, seeds=1, cost_bps=0), first).typical_returns[
            "none"
        ]
        for kind in (Entries.MOMENTUM, Entries.RANDOM)
    )

    result = compare(momentum, chance)
    assert (result.low > 0, result.significant) == (found, found)


def test_history_before_the_first_day_warms_the_study_up():
    matrix = panel_of(*rough_market(5))

    assert run_study(matrix, BacktestSpec()).days[0] == matrix.days[127]
    assert run_study(matrix, BacktestSpec(), matrix.day(200)).typical_returns["core"][0] != 0
    early = run_study(matrix, BacktestSpec(), matrix.day(0))
    assert not early.typical_returns["none"][:127].any()
    assert any("fewer than 10 names" in caveat for caveat in early.caveats)


def test_a_book_that_never_trades_has_no_sharpe():
    still = replace(bars_of([FLAT] * 9), open=np.full(9, 1e9), high=np.full(9, 1e9))

    core = run_study(panel_of({"A": still}), BacktestSpec(lookback=2)).variants["core"]

    assert (core.total_return, core.sharpe, core.max_drawdown, core.exposure) == (0, None, 0, 0)
    assert core.cagr is None


def test_a_window_is_cut_out_of_the_long_run_and_only_a_year_has_a_cagr():
    matrix, design = panel_of(*rough_market(1, count=300)), BacktestSpec(lookback=8)
    whole, cut = (run_study(matrix, design, measure_from=day) for day in (None, matrix.day(-31)))

    last_30 = whole.typical_returns["core"][-30:]
    assert np.array_equal(cut.typical_returns["core"], last_30)
    assert cut.variants["core"].total_return == pytest.approx(np.prod(1 + last_30) - 1)
    assert cut.variants["matched"].exposure == pytest.approx(
        cut.variants["core"].exposure, abs=0.01
    )
    assert (cut.variants["core"].cagr, len(cut.days)) == (None, 30)
    assert whole.variants["core"].cagr is not None
    for outside in (matrix.day(0), matrix.day(-1)):
        with pytest.raises(InputError, match="outside the run"):
            run_study(matrix, design, measure_from=outside)


def test_a_stated_delisting_pays_its_price_on_its_date():
    daily = {"A": bars_of([FLAT] * 8), "B": bars_of([FLAT] * 14)}
    stated = {"A": Delisting(weekdays(14)[11].item(), 20)}
    design = BacktestSpec(lookback=1, names=2, cost_bps=0)

    returns = run_study(build_bar_matrix(daily, {}, None, 14, stated), design).typical_returns

    assert returns["none"].tolist() == pytest.approx([0] * 9 + [-0.4, 0, 0])


@pytest.mark.parametrize("ranking", [Entries.MOMENTUM, Entries.RANDOM])
def test_only_members_are_chosen_and_those_without_prices_are_counted(ranking):
    rising = bars_of([(p, p, p, p) for p in range(100, 120)])
    days, ever = weekdays(20).tolist(), [(date.min, date.max)]
    membership = Membership({"A": [(days[10], days[15])], "B": ever, "GONE": ever})
    matrix = build_bar_matrix(
        {"A": rising, "B": bars_of([FLAT] * 20)}, {}, None, 14, {}, membership
    )
    design = BacktestSpec(entries=ranking, seeds=1, lookback=1, names=2, cost_bps=0)

    study = run_study(matrix, design, days[5])

    assert np.flatnonzero(study.typical_returns["none"]).tolist() == [6, 7, 8, 9, 10]
    assert "of the 3 members" in study.caveats[0]
    assert "no prices number 1" in study.caveats[0]


def test_a_weight_that_the_name_cap_always_refuses_is_pointed_out():
    study = run_study(panel_of(*rough_market(0)), BacktestSpec(names=3))

    assert study.variants["caps-only"].exposure == 0
    assert any("Lower --core-weight" in caveat for caveat in study.caveats)


def test_too_little_history_is_refused_with_the_fix():
    daily = {"A": bars_of([FLAT] * 100)}

    with pytest.raises(InputError, match="shorter --lookback"):
        run_study(panel_of(daily), BacktestSpec())
    with pytest.raises(InputError, match="earlier --from"):
        run_study(panel_of(daily), BacktestSpec(), date(2030, 1, 1))
    with pytest.raises(InputError, match="no bars up to 2020-01-01"):
        panel_of(daily, last=date(2020, 1, 1))
