"""The account's own record over a window, beside what could have been had without skill."""

from dataclasses import dataclass
from datetime import date
from enum import StrEnum

import numpy as np

from steward.market.bars import Floats
from steward.replay.rescore.evidence import EvidenceKind, Scope, scope_of
from steward.replay.rescore.record import Record
from steward.replay.statistics.paired import Comparison, compare, holm, more_days_needed
from steward.replay.statistics.performance import Performance, blend, performance
from steward.reports.performance_costs import Execution, Spending, execution, spending

# One quarter. A shorter run is one market mood, whatever a test says of it.
LEAST_DAYS = 63


class Yardstick(StrEnum):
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
    advantage: Comparison
    """The account's daily return less this blend's."""
    adjusted_p: float | None
    """By Holm, over the blends."""
    returns: tuple[float, ...]


@dataclass(frozen=True, slots=True)
class Verdict:
    skill: Skill
    more_days_needed: int | None
    """For a gap of the size seen to stand out from luck."""
    minimum_track_record_days: int | None
    """For a Sharpe ratio of the size seen to be shown above zero."""
    trials: int
    deflated_sharpe: float | None


@dataclass(frozen=True, slots=True)
class Report:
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
    benchmarks: dict[Yardstick, Blend]
    verdict: Verdict
    execution: Execution
    models: Spending
    dates: tuple[date, ...]
    equity: tuple[float, ...]
    returns: tuple[float, ...]


def report(record: Record, trials: int = 1) -> Report:
    """`trials` counts the configurations that were tried before this one was chosen."""
    returns = record.returns()
    own = performance(returns, record.benchmark_returns(), record.cash_rate())
    net = float(np.mean([day.closing.net_exposure for day in record.days]))
    weights = {
        Yardstick.BENCHMARK: 1.0,
        Yardstick.BETA_MATCHED: own.beta,
        Yardstick.EXPOSURE_MATCHED: net,
        Yardstick.HALF: 0.5,
    }
    blends = _blends(record, returns, {k: w for k, w in weights.items() if w is not None})
    rates = [rate for rate in record.cash_rates if rate is not None]
    with record.journal.batch():
        scope = scope_of(record)
        return Report(
            scope.record,
            scope,
            record.days[0].opening_equity,
            record.days[-1].equity,
            own,
            float(record.exposures().mean()),
            net,
            float(np.mean(rates)) if rates else None,
            blends,
            _verdict(own, blends.get(Yardstick.BETA_MATCHED), trials),
            execution(record),
            spending(record),
            tuple(day.day for day in record.days),
            tuple(day.equity for day in record.days),
            tuple(returns.tolist()),
        )


def _blends(record: Record, own: Floats, weights: dict[Yardstick, float]) -> dict[Yardstick, Blend]:
    market, cash = record.benchmark_returns(), record.cash_rate()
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


def _verdict(own: Performance, matched: Blend | None, trials: int) -> Verdict:
    gap, sharpe = matched.advantage if matched else None, own.sharpe
    if own.days < LEAST_DAYS:
        skill = Skill.TOO_SHORT
    # Having tried several configurations, the best needs that much stronger evidence.
    elif gap is None or gap.p_value is None or gap.p_value * trials > 1 - gap.confidence:
        skill = Skill.INCONCLUSIVE
    else:
        skill = Skill.AHEAD if (gap.effect or 0) > 0 else Skill.BEHIND
    return Verdict(
        skill,
        more_days_needed(gap) if gap and skill is Skill.INCONCLUSIVE else None,
        sharpe.minimum_days() if sharpe else None,
        trials,
        sharpe.deflated(trials) if sharpe else None,
    )
