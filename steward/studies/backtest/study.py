"""Runs every variant on the same picks, seed by seed, and takes the medians."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from statistics import median

import numpy as np

from steward.core.instruments import UNKNOWN_SECTOR
from steward.errors import InputError
from steward.market.bars import Floats, Moments
from steward.market.listings import DELISTING_RULE, survivor_caveat
from steward.statistics import performance
from steward.statistics.series import known_median
from steward.statistics.sharpe import DAYS_A_YEAR
from steward.studies.backtest import entries
from steward.studies.backtest.bar_matrix import BarMatrix, Rows
from steward.studies.backtest.decisions import rules_for
from steward.studies.backtest.design import CORE, PROTECTED, UNPROTECTED, BacktestSpec, Entries
from steward.studies.backtest.kernel import VariantRun, simulate

# Whole shares make exposure a little less than proportional to weight, so matching is repeated.
_MATCHING_ROUNDS = 3
# A smaller difference between two drawdowns is rounding.
_NO_DIFFERENCE = 1e-9
_STALE_SIGNAL_DAYS = 35
# A calendar year has as few as this many sessions in Shanghai.
_FEWEST_DAYS_FOR_CAGR = 240


@dataclass(frozen=True, slots=True)
class BacktestFigures:
    cagr: float | None
    """None for less than a year, which cannot be stated as a yearly rate."""
    sharpe: float | None
    max_drawdown: float
    exposure: float
    """The mean share of equity that was invested at the close."""
    turnover: float
    """Half of purchases plus sales, in multiples of equity a year."""
    sharpe_standard_error: float | None
    total_return: float


@dataclass(frozen=True, slots=True)
class Variant(BacktestFigures):
    """Medians over seeds."""

    seeds_drawdown_fell: int
    """Seeds in which the drawdown was less than under `none`."""
    seeds_drawdown_below_matched: int


@dataclass(frozen=True, slots=True, eq=False)
class BacktestResult:
    design: BacktestSpec
    days: Moments
    """Those that are measured."""
    symbols: int
    seeds: int
    variants: dict[str, Variant]
    caveats: list[str]
    typical_seed: int
    """The seed with the median drawdown under `core`."""
    typical_returns: dict[str, Floats]
    """Each variant's daily returns in that seed."""
    traded_from: date


def run_study(
    matrix: BarMatrix,
    design: BacktestSpec,
    first: date | None = None,
    signals: entries.Signals | None = None,
    generated: bool = False,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
    measure_from: date | None = None,
) -> BacktestResult:
    """Runs the backtest. Without `first`, it starts on the first day with a name to choose.

    With `measure_from`, the figures start at that day's close, with whatever was held then.
    """
    signals = signals or {}
    rows = matrix.rebalances(_first_row(matrix, design, first, signals))
    skipped = _days_skipped(matrix, int(rows[0]), measure_from)

    def picks(seed: int) -> Rows:
        return entries.best(_scores(matrix, rows, design, signals, seed), design.names)

    chosen = picks(design.seed)
    if (chosen < 0).all():
        raise _nothing_to_choose(design)
    count = design.seeds if design.entries is Entries.RANDOM else 1
    by_seed: dict[int, dict[str, BacktestFigures]] = {}
    for seed in range(design.seed, design.seed + count):
        runs = run_variants(matrix, rows, picks(seed), design, skipped)
        by_seed[seed] = {name: _figures(run, design.cash, skipped) for name, run in runs.items()}
        on_progress(len(by_seed), count)

    typical = sorted(by_seed, key=lambda seed: by_seed[seed]["core"].max_drawdown)[count // 2]
    runs = run_variants(matrix, rows, picks(typical), design, skipped)
    return BacktestResult(
        design,
        matrix.days[rows[0] + skipped :],
        len(matrix.instruments),
        count,
        {name: _medians(name, list(by_seed.values())) for name in runs},
        _data_caveats(matrix, int(rows[0]), generated)
        + _caveats(matrix, chosen, design)
        + _signal_caveats(matrix, signals),
        typical,
        {name: _returns(run, design.cash)[skipped:] for name, run in runs.items()},
        matrix.day(rows[0]),
    )


def run_variants(
    matrix: BarMatrix, rows: Rows, picks: Rows, design: BacktestSpec, skipped: int = 0
) -> dict[str, VariantRun]:
    """Exposure is matched over the days after the first `skipped`."""
    protected = {
        name: simulate(matrix, rows, picks, rules_for(design, mechanisms))
        for name, mechanisms in PROTECTED.items()
    }
    rules, wanted = rules_for(design, UNPROTECTED), protected[design.match].after(skipped).exposure
    none = matched = simulate(matrix, rows, picks, rules)
    for _ in range(_MATCHING_ROUNDS):
        if (exposure := matched.after(skipped).exposure) > 0:
            rules = rules._replace(weight=rules.weight * wanted / exposure)
            matched = simulate(matrix, rows, picks, rules)
    return {"none": none, "matched": matched, **protected}


def _first_row(
    matrix: BarMatrix, design: BacktestSpec, first: date | None, signals: entries.Signals
) -> int:
    if first is None:
        scores = _scores(matrix, np.arange(len(matrix.days)), design, signals, design.seed)
        return int(np.isfinite(scores).any(axis=1).argmax())
    row = int(matrix.days.searchsorted(np.datetime64(first)))
    if row == len(matrix.days):
        raise InputError(
            f"There is no trading day to test from {first}: the last is {matrix.day(-1)}. "
            "Choose an earlier --from."
        )
    return row


def _days_skipped(matrix: BarMatrix, first_row: int, measure_from: date | None) -> int:
    if measure_from is None:
        return 0
    row = int(matrix.days.searchsorted(np.datetime64(measure_from), side="right"))
    if not first_row < row < len(matrix.days):
        raise InputError(
            f"--measure-from {measure_from} is outside the run. Choose a day from "
            f"{matrix.day(first_row)}, and before {matrix.day(-1)}."
        )
    return row - first_row


def _scores(
    matrix: BarMatrix, rows: Rows, design: BacktestSpec, signals: entries.Signals, seed: int
) -> Floats:
    match design.entries:
        case Entries.MOMENTUM:
            return entries.momentum_scores(matrix, rows, design.lookback)
        case Entries.RANDOM:
            return entries.random_scores(matrix, rows, seed)
        case Entries.SIGNALS:
            return entries.signal_scores(matrix, rows, signals)


def _nothing_to_choose(design: BacktestSpec) -> InputError:
    needs = {
        Entries.MOMENTUM: f"{design.lookback + 1} earlier days of bars. Give a longer history, "
        "or a shorter --lookback",
        Entries.RANDOM: "a previous close. Give a longer history",
        Entries.SIGNALS: "a previous close and a score dated before that day. Check the signal "
        "file's dates and symbols against the data",
    }
    return InputError(f"No name can be chosen at any rebalance: one needs {needs[design.entries]}.")


def _returns(run: VariantRun, cash: float) -> Floats:
    return performance.returns_of(np.concatenate([[cash], run.equity]))


def _figures(whole: VariantRun, cash: float, skipped: int) -> BacktestFigures:
    returns, run = _returns(whole, cash)[skipped:], whole.after(skipped)
    sharpe = performance.sharpe(returns)
    return BacktestFigures(
        performance.cagr(returns) if len(returns) >= _FEWEST_DAYS_FOR_CAGR else None,
        sharpe.ratio if sharpe else None,
        performance.max_drawdown(returns) or 0.0,
        run.exposure,
        float((run.traded / run.equity).mean()) / 2 * DAYS_A_YEAR,
        sharpe.standard_error if sharpe else None,
        performance.compounded(returns),
    )


def _medians(name: str, seeds: Sequence[dict[str, BacktestFigures]]) -> Variant:
    def below(control: str) -> int:
        return sum(s[control].max_drawdown - s[name].max_drawdown > _NO_DIFFERENCE for s in seeds)

    own = [seed[name] for seed in seeds]
    return Variant(
        known_median(o.cagr for o in own),
        known_median(o.sharpe for o in own),
        median(o.max_drawdown for o in own),
        median(o.exposure for o in own),
        median(o.turnover for o in own),
        known_median(o.sharpe_standard_error for o in own),
        median(o.total_return for o in own),
        below("none"),
        below("matched"),
    )


def _data_caveats(matrix: BarMatrix, first_row: int, generated: bool) -> list[str]:
    members, caveats = None, []
    if matrix.membership:
        closes = zip(matrix.instruments, matrix.bars["close"].T, strict=True)
        priced = {i.symbol: matrix.days[~np.isnan(close)] for i, close in closes}
        members = matrix.membership.count(priced, matrix.day(first_row), matrix.day(-1))
    if generated:
        caveats.append(
            "Generated prices: these figures show how the rules work, and nothing about any market."
        )
    if members or not generated:
        caveats += [survivor_caveat(members), DELISTING_RULE]
    return caveats


def _caveats(matrix: BarMatrix, picks: Rows, design: BacktestSpec) -> list[str]:
    caveats = ["Cash earns nothing, and no cash rate is subtracted in the Sharpe ratios."]
    if short := int(((picks >= 0).sum(axis=1) < design.names).sum()):
        caveats.append(
            f"{short} of {len(picks)} rebalances had fewer than {design.names} names to choose "
            "from. The rest stayed in cash."
        )
    if design.weight(CORE) > design.limits.max_name_weight:
        caveats.append(
            f"A weight of {design.weight(CORE):.0%} is above the cap on one name, so the caps skip "
            "every name that the sizer does not shrink. Lower --core-weight."
        )
    if (unknown := sum(i.sector == UNKNOWN_SECTOR for i in matrix.instruments)) > 1:
        caveats.append(
            f"{unknown} symbols have no sector, so they share one sector cap. "
            "Give their sectors in symbols.csv."
        )
    return caveats


def _signal_caveats(matrix: BarMatrix, signals: entries.Signals) -> list[str]:
    if not signals:
        return []
    caveats = ["Signals are taken on trust: each score must have been known by its date's end."]
    scored = {symbol for scores in signals.values() for symbol in scores}
    if unused := sorted(scored - {i.symbol for i in matrix.instruments}):
        caveats.append(
            f"Scored but left out, as inverse funds or for want of bars: {', '.join(unused[:5])}"
            + (f" and {len(unused) - 5} more." if len(unused) > 5 else ".")
        )
    if (matrix.day(-1) - max(signals)).days > _STALE_SIGNAL_DAYS:
        caveats.append(f"The scores end on {max(signals)}, and that ranking is held from then on.")
    return caveats
