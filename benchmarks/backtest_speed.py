"""The backtest's kernel beside vectorbt, on the same rules and data, as ratios from one run.

    pip install . -r benchmarks/requirements.txt
    python benchmarks/backtest_speed.py [--data DIR]

Times are CPU times. Exits with status 1 if the results differ or a goal is missed.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

SYMBOLS, DAYS = 100, 2900


def generated(symbols, days):
    from steward.core.instruments import Instrument
    from steward.market.bars import Bars

    random = np.random.default_rng(0)
    calendar = np.busday_offset("2014-01-02", np.arange(days))
    market = random.standard_t(3, days) * 0.008
    daily, instruments = {}, {}
    for at in range(symbols):
        moves = market + random.normal(0, 0.012, days)
        # Each path ends where it began, so that a century of prices stays affordable.
        path = np.cumsum(moves)
        close = 100 * np.exp(path - np.linspace(0, path[-1], days))
        opens = close * np.exp(-0.7 * moves)
        high, low = np.maximum(opens, close) * 1.004, np.minimum(opens, close) / 1.004
        ones, symbol = np.ones(days), f"S{at}"
        daily[symbol] = Bars(calendar, opens, high, low, close, ones, ones, np.zeros(days))
        instruments[symbol] = Instrument(symbol, sector=str(at % 6))
    return daily, instruments


def load(data):
    if data is None:
        return generated(SYMBOLS, DAYS)
    from steward.data.files.folder import DataFolder

    folder = DataFolder(data)
    # The study for vectorbt knows no halts, so a symbol that missed a session is left out.
    sessions = np.unique(np.concatenate([bars.days for bars in folder.daily.values()]))
    daily = {s: b for s, b in folder.daily.items() if len(b) == (sessions >= b.days[0]).sum()}
    return daily, {symbol: folder.instruments[symbol] for symbol in daily}


def engine(name, market, seed=0):
    """A function that makes one run of `core` on random entries."""
    from steward.studies.backtest import entries
    from steward.studies.backtest.bar_matrix import build_bar_matrix
    from steward.studies.backtest.design import CORE, BacktestSpec

    design = BacktestSpec()
    panel = build_bar_matrix(*market, None, design.atr_days)
    rows = panel.rebalances(20)
    picks = entries.best(entries.random_scores(panel, rows, seed), design.names)
    if name == "vectorbt":
        from vectorbt_study import prepare

        return prepare(panel, rows, picks, design)
    from steward.studies.backtest.decisions import rules_for
    from steward.studies.backtest.kernel import simulate

    return lambda: simulate(panel, rows, picks, rules_for(design, CORE))


def fresh_process(name, data, cache):
    """CPU seconds and peak megabytes of a process that goes from bars to one equity curve."""
    command = [sys.executable, __file__, "--once", name, *(["--data", data] if data else [])]
    output = subprocess.check_output(command, env=os.environ | {"NUMBA_CACHE_DIR": cache})
    return [float(figure) for figure in output.split()]


def best_seconds(functions, rounds, repeats=1):
    """Taken in turns, so that a busy moment slows all alike."""
    best = [np.inf] * len(functions)
    for _ in range(rounds):
        for at, function in enumerate(functions):
            start = time.process_time()
            for _ in range(repeats):
                function()
            best[at] = min(best[at], (time.process_time() - start) / repeats)
    return best


def assert_equal_results(market):
    for seed in range(5):
        ours, theirs = engine("steward", market, seed)(), engine("vectorbt", market, seed)()
        np.testing.assert_allclose(ours.equity, theirs.value().to_numpy(), rtol=1e-9)
        assert (ours.invested == 0).any(), "the breaker never tripped, so it was not compared"


def whole_study(symbols, days):
    from steward.studies.backtest.bar_matrix import build_bar_matrix
    from steward.studies.backtest.design import BacktestSpec, Entries
    from steward.studies.backtest.study import run_study

    market, design = generated(symbols, days), BacktestSpec(entries=Entries.RANDOM, seeds=5)
    return lambda: run_study(build_bar_matrix(*market, None, design.atr_days), design)


def report(label, ours, theirs, goal):
    met = theirs / ours >= goal
    print(
        f"{label:32}{ours:10.2f}{theirs:10.2f}{theirs / ours:9.1f}x{goal:6}x",
        "" if met else "MISSED",
    )
    return met


def compare(data, cache):
    # These go first: a child's peak memory starts from its parent's.
    first = [fresh_process(name, data, cache) for name in ("steward", "vectorbt")]
    later = [fresh_process(name, data, cache) for name in ("steward", "vectorbt")]
    os.environ["NUMBA_CACHE_DIR"] = cache
    market = load(data)
    assert_equal_results(market)
    # A study makes fourteen runs in a row on each seed's picks.
    engines = [engine(name, market) for name in ("steward", "vectorbt")]
    warm = best_seconds(engines, rounds=10, repeats=14)
    print("Equity agrees on every day of 5 seeds, to one part in a billion.\n")
    print(f"{'':32}{'steward':>10}{'vectorbt':>10}{'ratio':>10}{'goal':>7}")
    met = [
        report("Warm run, ms", warm[0] * 1e3, warm[1] * 1e3, 20),
        report("Cold start, empty cache, s", first[0][0], first[1][0], 1),
        report("Cold start, filled cache, s", later[0][0], later[1][0], 1),
        report("Peak MB, empty cache", first[0][1], first[1][1], 2),
        report("Peak MB, filled cache", later[0][1], later[1][1], 2),
    ]
    sizes = [(SYMBOLS, DAYS), (10 * SYMBOLS, DAYS), (SYMBOLS, 10 * DAYS)]
    base, wide, long = best_seconds([whole_study(*size) for size in sizes], rounds=3)
    print(f"\nA whole study of 5 seeds, {SYMBOLS} symbols and {DAYS} days takes {base:.2f} s;")
    print(f"ten times the symbols, {wide / base:.1f}x; ten times the days, {long / base:.1f}x.")
    # Linear is 10, and the rest is room for the processor's caches.
    return all(met) and max(wide, long) < 15 * base


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, help="A data folder; by default, generated prices.")
    parser.add_argument("--once", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.once:
        result = engine(options.once, load(options.data))()
        if options.once == "vectorbt":
            result.value()
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        print(time.process_time(), peak / (2**20 if sys.platform == "darwin" else 2**10))
        return
    with tempfile.TemporaryDirectory() as cache:
        sys.exit(0 if compare(options.data, cache) else 1)


if __name__ == "__main__":
    main()
