"""The account's performance and costs over a window, beside benchmarks that need no skill."""

from collections import Counter
from dataclasses import dataclass
from datetime import date
from enum import StrEnum

import numpy as np

from steward.core.orders import Cause
from steward.journal.study_queries import model_calls_and_cost
from steward.journal.tables import OrderRow
from steward.market.bars import Floats
from steward.statistics.paired import PairedTest, compare, holm, more_days_needed
from steward.statistics.performance import Performance, blend, performance
from steward.statistics.sharpe import DAYS_A_YEAR
from steward.studies.attribution.waterfall import signed_shares
from steward.studies.journal_window import JournalWindow
from steward.studies.scope import EvidenceKind, Scope, scope_of

# One quarter. A shorter run is one market mood, whatever a test says of it.
LEAST_DAYS = 63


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
    known = [(shares, paid, expected) for shares, paid, expected in fills if expected]
    value = sum(abs(shares) * expected for shares, _, expected in known)
    lost = sum(shares * (paid - expected) for shares, paid, expected in known)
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
    """The account's daily return less this blend's."""
    adjusted_p: float | None
    """By Holm, over the blends."""
    returns: tuple[float, ...]


@dataclass(frozen=True, slots=True)
class SkillVerdict:
    skill: Skill
    more_days_needed: int | None
    """For a gap of the size seen to stand out from luck."""
    minimum_track_record_days: int | None
    """For a Sharpe ratio of the size seen to be shown above zero."""
    trials: int
    deflated_sharpe: float | None


@dataclass(frozen=True, slots=True)
class PerformanceReport:
    evidence: EvidenceKind
    scope: Scope
    start_equity: float
    end_equity: float
    performance: Performance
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


def report(window: JournalWindow, trials: int = 1) -> PerformanceReport:
    """Measures performance. `trials` counts the configurations tried before this was chosen."""
    returns = window.returns()
    own = performance(returns, window.benchmark_returns(), window.cash_rate())
    net = float(np.mean([day.closing.net_exposure for day in window.days]))
    weights = {
        Benchmark.BENCHMARK: 1.0,
        Benchmark.BETA_MATCHED: own.beta,
        Benchmark.EXPOSURE_MATCHED: net,
        Benchmark.HALF: 0.5,
    }
    blends = _blends(window, returns, {k: w for k, w in weights.items() if w is not None})
    rates = [rate for rate in window.cash_rates if rate is not None]
    with window.journal.batch():
        scope = scope_of(window)
        return PerformanceReport(
            scope.record,
            scope,
            window.days[0].opening_equity,
            window.days[-1].equity,
            own,
            float(window.exposures().mean()),
            net,
            float(np.mean(rates)) if rates else None,
            blends,
            _verdict(own, blends.get(Benchmark.BETA_MATCHED), trials),
            execution(window),
            spending(window),
            tuple(day.day for day in window.days),
            tuple(day.equity for day in window.days),
            tuple(returns.tolist()),
        )


def _blends(
    window: JournalWindow, own: Floats, weights: dict[Benchmark, float]
) -> dict[Benchmark, Blend]:
    market, cash = window.benchmark_returns(), window.cash_rate()
    series = {name: blend(market, weight, cash) for name, weight in weights.items()}
    gaps = {name: compare(own, returns) for name, returns in series.items()}
    adjusted = dict(zip(gaps, holm([gap.p_value for gap in gaps.values()]), strict=True))
    return {
        name: Blend(
            weights[name],
            performance(returns, market, cash),
            gaps[name],
            adjusted[name],
            tuple(returns.tolist()),
        )
        for name, returns in series.items()
    }


def _verdict(own: Performance, matched: Blend | None, trials: int) -> SkillVerdict:
    gap, sharpe = matched.advantage if matched else None, own.sharpe
    if own.days < LEAST_DAYS:
        skill = Skill.TOO_SHORT
    # Having tried several configurations, the best needs that much stronger evidence.
    elif gap is None or gap.p_value is None or gap.p_value * trials > 1 - gap.confidence:
        skill = Skill.INCONCLUSIVE
    else:
        skill = Skill.AHEAD if (gap.effect or 0) > 0 else Skill.BEHIND
    return SkillVerdict(
        skill,
        more_days_needed(gap) if gap and skill is Skill.INCONCLUSIVE else None,
        sharpe.minimum_days() if sharpe else None,
        trials,
        sharpe.deflated(trials) if sharpe else None,
    )
