import shutil
import subprocess
import sys
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import talib

from steward.core.book import Book, OpenPurchase
from steward.core.instruments import Instrument
from steward.core.intents import Target
from steward.core.limits import Limits
from steward.core.plan import BarStats
from steward.core.prices import Price
from steward.core.reasons import Reason
from steward.core.rules import judge_purchase
from steward.core.sizer import size
from steward.studies.backtest import entries
from steward.studies.backtest.bar_matrix import build_bar_matrix
from steward.studies.backtest.decisions import fits_caps, rules_for, sized
from steward.studies.backtest.design import CORE, PROTECTED, UNPROTECTED, BacktestSpec, Mechanism
from steward.studies.backtest.kernel import simulate
from tests.support.environment import CHECKOUT, clean_environment
from tests.support.histories import bars_of, rough_market
from tests.support.plain_backtest import PlainBacktest

CALM = [(100, 101, 99, 100)] * 20
"""Four weeks with an ATR of 2, so that the next Monday's stop is 4 under its open."""


def run_momentum(daily, instruments, mechanisms, first=3, last=None):
    matrix = build_bar_matrix(daily, instruments, last, 14)
    rows = matrix.rebalances(first)
    picks = entries.best(entries.momentum_scores(matrix, rows, 8), 10)
    return matrix, simulate(matrix, rows, picks, rules_for(BacktestSpec(), mechanisms))


def hold_one(rows, mechanisms, cost_bps=0):
    matrix = build_bar_matrix({"A": bars_of(CALM + rows)}, {}, None, 14)
    weeks = matrix.rebalances(len(CALM))
    rules = rules_for(BacktestSpec(core_weight=0.5, none_weight=0.5, cost_bps=cost_bps), mechanisms)
    return simulate(matrix, weeks, np.zeros((len(weeks), 1), np.int64), rules)


def test_every_variant_matches_the_plain_reference():
    events = Counter()
    for seed, mechanisms in enumerate([UNPROTECTED, *PROTECTED.values(), CORE, CORE]):
        daily, instruments = rough_market(seed)
        matrix, run = run_momentum(daily, instruments, mechanisms)
        on = {mechanism.name.lower() for mechanism in mechanisms}
        plain = PlainBacktest(daily, instruments, on, 0.09 if on else 0.1, lookback=8)

        assert run.equity == pytest.approx(plain.run(matrix.day(3)), rel=1e-10), mechanisms
        events += plain.events
    wanted = {"stop", "breaker", "cap", "delisting", "no bar", "no atr", "short of cash"}
    assert events.keys() == wanted


def test_sizes_and_caps_are_the_cores_own_decisions():
    random, seen = np.random.default_rng(0), set()
    # The daemon counts a purchase at the top of its collar. The study fills at the open.
    limits = Limits(collar=1e-15)
    for _ in range(1500):
        equity, price = random.uniform(2e4, 1e6), random.uniform(2, 900)
        weight, atr = random.uniform(0.01, 0.25), price * random.choice([np.nan, 0.005, 0.02, 0.06])
        held = int(random.choice([0, 0.3, 0.97, 1, 1.03, 2]) * weight * equity / price)
        name = Instrument("A", sector="x", leverage=random.choice([1, 1, 3]))
        peer, other = random.uniform(0, 0.4) * equity, random.uniform(0, 0.6) * equity
        universe = {"A": name, "P": Instrument("P", sector="x"), "O": Instrument("O", sector="y")}
        empty = Book(3 * equity, equity, equity, universe, {"A": Price(price, price)})
        rules = rules_for(BacktestSpec(core_weight=weight, limits=limits), CORE)

        holding = replace(empty, shares={"A": held}, marks={"A": price})
        plan = size([Target("A", weight)], holding, {"A": BarStats(price, atr)}, {}, limits)
        shares = plan.trades[0].shares if plan.trades else held
        assert sized(held, equity, price, atr, rules) == shares

        ranked_above = replace(
            empty, purchases=(OpenPurchase("P", 1, peer), OpenPurchase("O", 1, other))
        )
        refusal = judge_purchase(OpenPurchase("A", shares, price), price / 2, ranked_above, limits)
        exposure = shares * price * name.leverage
        assert fits_caps(exposure, peer, peer + other, equity, rules) == (refusal is None)
        seen |= {a.reason for a in plan.adjustments} | {refusal and refusal.reason}
    assert seen >= {Reason.RISK_BUDGET, Reason.SMALL_CHANGE, Reason.NO_VOLATILITY}
    assert seen >= {Reason.NAME_CAP, Reason.SECTOR_CAP, Reason.NET_EXPOSURE, None}


def test_only_the_difference_from_the_holding_is_traded_and_charged():
    run = hold_one([(100, 100, 100, 100)] * 6, UNPROTECTED, cost_bps=5)

    assert list(run.traded) == [50_000, 0, 0, 0, 0, 100]
    assert run.equity[-1] == pytest.approx(100_000 - 25 - 0.05)


@pytest.mark.parametrize(("bar", "fill"), [((99, 99, 96, 98), 96), ((90, 99, 89, 99), 90)])
def test_a_stop_fills_at_the_lower_of_open_and_stop_and_stays_flat_for_the_week(bar, fill):
    run = hold_one([CALM[0], bar, *CALM[:4]], Mechanism.STOPS)

    assert run.equity[1] == 100_000 - 500 * (100 - fill)
    assert list(run.invested > 0) == [True, False, False, False, False, True]


def test_the_breaker_takes_the_whole_days_loss_and_misses_only_the_night():
    run = hold_one([CALM[0], (100, 100, 80, 80), (70, 75, 70, 75)], Mechanism.BREAKER)

    assert list(run.equity) == [100_000, 90_000, 92_500]
    assert list(run.invested) == [50_000, 0, 500 * 75]


@pytest.mark.parametrize(("close", "invested"), [(94, 0), (94.02, 47_010)])
def test_the_breaker_trips_at_exactly_three_percent(close, invested):
    run = hold_one([(100, 100, close, close)], Mechanism.BREAKER)

    assert run.invested[0] == pytest.approx(invested)


def test_later_bars_change_nothing_earlier():
    daily, instruments = rough_market(1)
    matrix, whole = run_momentum(daily, instruments, CORE)

    for row in (40, 41, 42, 43, 44, 100, 170):
        _, part = run_momentum(daily, instruments, CORE, last=matrix.day(row))
        assert list(part.equity) == list(whole.equity[: row - 2])


def test_an_edit_to_the_cores_arithmetic_is_not_hidden_by_the_cache(tmp_path):
    """Also that the kernel loads where no cache can be written."""
    shutil.copytree(
        CHECKOUT / "steward", tmp_path / "steward", ignore=shutil.ignore_patterns("__pycache__")
    )
    script = (
        "from steward.studies.backtest.kernel import _days as k;"
        "name, folder = k.py_func.__qualname__, k.stats.cache_path; print(name, folder);"
        "assert not folder or name in k._cache._cache_file._index_name"
    )

    def cache_name_and_folder():
        nowhere = str(tmp_path / "steward" / "errors.py" / "cache")
        environment = clean_environment(HOME=nowhere, XDG_CACHE_HOME=nowhere, NUMBA_CACHE_DIR="")
        command = [sys.executable, "-c", script]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    name, folder = cache_name_and_folder()
    arithmetic = tmp_path / "steward" / "core" / "arithmetic.py"
    arithmetic.write_text(arithmetic.read_text() + "\nEPSILON = 1e-6\n")
    # Permissions do not bind root, but a file where the folder should be stops anyone.
    shutil.rmtree(folder)
    (tmp_path / folder).touch()
    new_name, new_folder = cache_name_and_folder()

    assert new_name != name
    assert new_folder == "None"


@pytest.mark.parametrize("count", [14, 15, 16, 200])
def test_the_atr_is_the_one_that_the_daemon_gets_from_ta_lib(count):
    bars = rough_market(0)[0]["S05"][:count]
    ours = build_bar_matrix({"A": bars}, {}, None, 14).bars["atr"][1:, 0]
    np.testing.assert_allclose(
        ours, talib.ATR(bars.high, bars.low, bars.close, 14)[:-1], rtol=1e-12
    )
