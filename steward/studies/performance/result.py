"""The account's performance and costs over a window, beside benchmarks that need no skill."""

import difflib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from enum import StrEnum

import numpy as np

from steward.core.orders import Cause
from steward.errors import InputError
from steward.journal.study_queries import model_calls_and_cost
from steward.journal.tables import OrderRow
from steward.market.bars import Floats
from steward.market.symbols import normal_symbol
from steward.render.wording import some
from steward.statistics.paired import (
    PairedTest,
    compare,
    holm,
    least_detectable_effect,
    more_days_needed,
)
from steward.statistics.performance import (
    Performance,
    beta,
    beta_interval,
    blend,
    cash_returns,
    most_influential_week,
    performance,
    sharpe,
)
from steward.statistics.series import known, varies
from steward.statistics.sharpe import DAYS_A_YEAR
from steward.studies.attribution.books import fill_gains, signed_shares
from steward.studies.journal_window import JournalWindow
from steward.studies.performance.breakdown import ReturnBreakdown, breakdown
from steward.studies.performance.profit import ProfitAndLoss, profit_and_loss
from steward.studies.scope import EvidenceKind, Scope, scope_of

# One quarter. A shorter run sees a single regime, whatever a test says of it.
LEAST_DAYS = 63
# Fixed beforehand, since a wait worked out from the gap that was seen only restates its p-value.
YEARLY_EDGE_SOUGHT = 0.05


@dataclass(frozen=True, slots=True)
class ExecutionCosts:
    turnover: float
    """One way, in multiples of equity a year."""
    trades_decided: int
    """By agents. A trade may take several orders."""
    trades_completed: int
    fill_rate: float | None
    """The part of the value decided that was filled."""
    slippage_bps: float | None
    """Of agents' fills, from the price at the decision. Positive is worse."""
    stop_slippage_bps: float | None
    """Of stops' fills, from their trigger, gaps included."""
    fees: float


@dataclass(frozen=True, slots=True)
class ModelSpending:
    calls: int
    dollars: float
    share_of_equity: float | None
    """None for an account in another currency, since the journal holds no exchange rate."""


def execution(window: JournalWindow) -> ExecutionCosts:
    fills = [row.fill for day in window.days for row in day.fills]
    fills = [f for f in fills if not f.estimated and f.cause is not Cause.CORPORATE_ACTION]
    goals = {key: goal for key, goal in window.goals.items() if goal.cause.is_agent}
    filled: Counter[str | None] = Counter()
    for fill in fills:
        filled[fill.goal_key] += fill.shares
    wanted = {key: abs(goal.shares - goal.held) for key, goal in goals.items()}
    asked = sum(wanted[key] * (goal.price or 0) for key, goal in goals.items())
    got = sum(min(filled[key], wanted[key]) * (goal.price or 0) for key, goal in goals.items())

    stops = window.rows(OrderRow, cause=Cause.STOP)
    triggers = {row.client_id: float(row.order.ticket.stop or 0) for row in stops}
    decided = {key: goal.price or 0.0 for key, goal in goals.items()}
    traded = float(sum(fill.shares * fill.price for fill in fills))
    equity = float(np.mean([day.equity for day in window.days]))
    return ExecutionCosts(
        traded / 2 / equity * DAYS_A_YEAR / window.sessions,
        len(goals),
        sum(filled[key] >= shares for key, shares in wanted.items()),
        got / asked if asked else None,
        _slippage(
            [(signed_shares(f), float(f.price), decided.get(f.goal_key or "")) for f in fills]
        ),
        _slippage([(-f.shares, float(f.price), triggers.get(f.client_id or "")) for f in fills]),
        float(sum(fill.fee for fill in fills)),
    )


def spending(window: JournalWindow) -> ModelSpending:
    """Totals model calls and cost. A role that abstained for want of data is not counted."""
    calls, micros = model_calls_and_cost(window.journal, window.first, window.last)
    dollars, in_dollars = micros / 1_000_000, window.provenance.currency == "USD"
    return ModelSpending(
        calls, dollars, dollars / window.days[0].opening_equity if in_dollars else None
    )


def _slippage(fills: list[tuple[int, float, float | None]]) -> float | None:
    """From (signed shares, price paid, price expected), leaving out those that expected none."""
    priced = [(shares, paid, expected) for shares, paid, expected in fills if expected]
    value = sum(abs(shares) * expected for shares, _, expected in priced)
    lost = sum(shares * (paid - expected) for shares, paid, expected in priced)
    return 10_000 * lost / value if value else None


class Benchmark(StrEnum):
    BENCHMARK = "benchmark"
    BETA_MATCHED = "beta_matched"
    EXPOSURE_MATCHED = "exposure_matched"
    HALF = "half_and_half"


class Skill(StrEnum):
    """Judged against the beta-matched blend alone, which is fixed beforehand as the test."""

    TOO_SHORT = "too_short"
    INCONCLUSIVE = "inconclusive"
    AHEAD = "ahead"
    BEHIND = "behind"


@dataclass(frozen=True, slots=True)
class Blend:
    weight: float
    """In the benchmark. The rest earns the cash rate."""
    performance: Performance
    advantage: PairedTest
    """The account's daily return, with its idle cash credited, less this blend's."""
    adjusted_p: float | None
    """By Holm, over the blends."""
    returns: tuple[float, ...]


@dataclass(frozen=True, slots=True)
class SkillVerdict:
    skill: Skill
    more_days_needed: int | None
    """For a true edge of `edge_sought` to stand out from luck, four times in five."""
    minimum_track_record_days: int | None
    """For a Sharpe ratio of the size seen to be shown above zero."""
    trials: int
    deflated_sharpe: float | None
    edge_sought: float
    least_detectable_edge: float | None
    """Like `edge_sought`, a yearly return over the beta-matched blend."""


@dataclass(frozen=True, slots=True)
class BetaEstimate:
    """Of returns over cash. The rest is None where the record is under 20 days."""

    beta: float
    low: float | None
    high: float | None
    week: tuple[date, date] | None
    """The first and last of the five days in a row on which it depends most."""
    without_week: float | None


@dataclass(frozen=True, slots=True)
class PerformanceReport:
    evidence: EvidenceKind
    scope: Scope
    start_equity: float
    end_equity: float
    performance: Performance
    """Of the real equity. Only its Sharpe ratio, a comparison with cash, counts interest."""
    exposure: float
    """The mean share of equity invested at the close."""
    net_exposure: float
    """The same with leveraged and inverse funds counted by their multiple."""
    cash_rate: float | None
    """The mean of the yearly rates recorded, if any were."""
    benchmarks: dict[Benchmark, Blend]
    verdict: SkillVerdict
    execution: ExecutionCosts
    models: ModelSpending
    dates: tuple[date, ...]
    equity: tuple[float, ...]
    returns: tuple[float, ...]
    interest: tuple[float, ...]
    """What idle cash would have added to each day's return. Every comparison credits it."""
    with_interest: Performance
    beta: BetaEstimate | None
    breakdown: ReturnBreakdown
    profit: ProfitAndLoss
    other_benchmarks: dict[str, Blend]
    """By symbol, those that were asked for."""

    @property
    def label(self) -> str:
        return self.scope.label(self.evidence)


def report(window: JournalWindow, trials: int = 1, others: Sequence[str] = ()) -> PerformanceReport:
    """Measures performance. `trials` counts the configurations tried before this was chosen.

    `others` are the symbols of further benchmarks.
    """
    returns, market, cash = window.returns(), window.benchmark_returns(), window.cash_rate()
    credited, real = returns + window.interest(), performance(returns, market)
    # An account of cash alone has no Sharpe ratio, though the interest credited to it varies.
    own = replace(performance(credited, market), sharpe=real.sharpe and sharpe(credited, cash))
    net = float(np.mean([day.closing.net_exposure for day in window.days]))
    estimate = _beta(window, credited)
    weights = {
        Benchmark.BENCHMARK: 1.0,
        Benchmark.BETA_MATCHED: estimate.beta if estimate else None,
        Benchmark.EXPOSURE_MATCHED: net,
        Benchmark.HALF: 0.5,
    }
    standard = {k: (w, blend(market, w, cash)) for k, w in weights.items() if w is not None}
    asked = {symbol: (1.0, _held(window, symbol)) for symbol in map(normal_symbol, others)}
    blends = _blends(window, credited, [*standard.values(), *asked.values()])
    benchmarks = dict(zip(standard, blends, strict=False))
    rates = [rate for rate in window.cash_rates if rate is not None]
    fills = list(fill_gains(window))
    with window.journal.batch():
        scope = scope_of(window)
        return PerformanceReport(
            scope.record,
            scope,
            window.days[0].opening_equity,
            window.days[-1].equity,
            replace(real, sharpe=own.sharpe),
            float(window.exposures().mean()),
            net,
            float(np.mean(rates)) if rates else None,
            benchmarks,
            _verdict(own, benchmarks.get(Benchmark.BETA_MATCHED), trials),
            execution(window),
            spending(window),
            tuple(day.day for day in window.days),
            tuple(day.equity for day in window.days),
            tuple(returns.tolist()),
            tuple(window.interest().tolist()),
            own,
            estimate,
            breakdown(window, fills, net),
            profit_and_loss(window, fills),
            dict(zip(asked, blends[len(standard) :], strict=True)),
        )


def _beta(window: JournalWindow, credited: Floats) -> BetaEstimate | None:
    if not varies(known(window.benchmark_returns())):
        return None
    cash = cash_returns(window.cash_rate())
    own, market = credited - cash, window.benchmark_returns() - cash
    if (whole := beta(own, market)) is None:
        return None
    low, high = beta_interval(own, market) or (None, None)
    if (week := most_influential_week(own, market)) is None:
        return BetaEstimate(whole, low, high, None, None)
    days = window.days[week.first].day, window.days[week.last].day
    return BetaEstimate(whole, low, high, days, week.beta)


def _held(window: JournalWindow, symbol: str) -> Floats:
    """A symbol's daily returns with dividends. The journal's first day counts from its open."""
    matrix = window.matrix
    if (bars := matrix.bars.get(symbol)) is None:
        near = difflib.get_close_matches(symbol, matrix.bars) or list(matrix.bars)
        raise InputError(
            f"The journal has no prices for {symbol[:40]!r} on these days. A benchmark must be in "
            f"the universe that it recorded, such as {some(near)}."
        )
    if bars.day(0) > matrix.days[0] or bars.day(-1) < window.last:
        raise InputError(
            f"The journal has closes of {symbol} only from {bars.day(0)} to {bars.day(-1)}. Choose "
            "a --from after the first, and a --to no later than the last."
        )
    column = matrix.columns[symbol]
    growth: Floats = np.array([matrix.growth(day.start, day.row)[column] for day in window.days])
    if window.days[0].start < 0:
        growth[0] *= bars.close[0] / bars.open[0]
    return growth - 1


def _blends(
    window: JournalWindow, own: Floats, series: Sequence[tuple[float, Floats]]
) -> list[Blend]:
    """From each one's weight and daily returns."""
    market, cash = window.benchmark_returns(), window.cash_rate()
    gaps = [compare(own, returns) for _, returns in series]
    adjusted = holm([gap.p_value for gap in gaps])
    return [
        Blend(weight, performance(returns, market, cash), gap, p, tuple(returns.tolist()))
        for (weight, returns), gap, p in zip(series, gaps, adjusted, strict=True)
    ]


def _verdict(own: Performance, matched: Blend | None, trials: int) -> SkillVerdict:
    ratio, gap = own.sharpe, matched.advantage if matched else None
    # Having tried several configurations, the best needs that much stronger evidence.
    gap = gap and replace(gap, confidence=1 - (1 - gap.confidence) / trials)
    if own.days < LEAST_DAYS:
        skill = Skill.TOO_SHORT
    elif gap is None or not gap.significant:
        skill = Skill.INCONCLUSIVE
    else:
        skill = Skill.AHEAD if (gap.effect or 0) > 0 else Skill.BEHIND
    waiting = gap if skill is Skill.INCONCLUSIVE else None
    least = least_detectable_effect(gap) if gap else None
    return SkillVerdict(
        skill,
        more_days_needed(waiting, YEARLY_EDGE_SOUGHT / DAYS_A_YEAR) if waiting else None,
        ratio.minimum_days() if ratio else None,
        trials,
        ratio.deflated(trials) if ratio else None,
        YEARLY_EDGE_SOUGHT,
        None if least is None else least * DAYS_A_YEAR,
    )
