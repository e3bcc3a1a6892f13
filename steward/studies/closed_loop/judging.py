"""Reduces the arms to figures, and compares each with the baseline as a shadow is compared."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from statistics import fmean

import numpy as np

from steward import __version__
from steward.agents.desks.catalogue import role_named
from steward.core.orders import Cause, Fill
from steward.market.calendar import Calendar
from steward.market.clock import WallClock
from steward.replay.experiment.verdict import Outcomes
from steward.shadows.comparison import paired_differences
from steward.statistics.paired import holm, mean_effect
from steward.statistics.performance import max_drawdown, total_return
from steward.statistics.sequential import FEWEST_DAYS, confidence_sequence
from steward.statistics.sharpe import DAYS_A_YEAR, sharpe_of_excess
from steward.studies.closed_loop.arm_run import ArmRun
from steward.studies.closed_loop.plan import ArmPlan, ClosedLoopPlan
from steward.studies.closed_loop.result import (
    FORMAT,
    AccountMatch,
    ArmFigures,
    ArmKind,
    ClosedLoopRun,
    StoredArm,
)
from steward.studies.compare.books import ComparedBook
from steward.studies.compare.fingerprint import fingerprint

_ALPHA = 0.05


@dataclass(frozen=True, slots=True)
class TradedArm:
    kind: ArmKind
    configuration: str
    plan: ArmPlan
    run: ArmRun


def conclude(
    plan: ClosedLoopPlan,
    arms: Sequence[TradedArm],
    stored: Sequence[ClosedLoopRun],
    spent: Decimal,
    other_server: bool,
) -> ClosedLoopRun:
    baseline, calendar = arms[0], Calendar(plan.inputs.market.exchange)
    bundle = plan.bundle.name if plan.bundle else None
    overlapping = (run for run in stored if run.bundle == bundle and {*run.days} & {*plan.days})
    tried = {
        a.configuration
        for run in overlapping
        for a in run.arms
        if a.figures.kind is not ArmKind.RERUN
    }
    tried |= {arm.configuration for arm in arms if arm.kind is not ArmKind.RERUN}
    results = [_reduced(arm, baseline, calendar, len(tried)) for arm in arms]
    account = None
    if plan.account_fills is not None:
        differing = _days_differing(plan.account_fills, baseline.run.fills, calendar)
        account = AccountMatch(len(plan.account_fills), min(differing, default=None))
    prices = plan.inputs.files.fingerprint() if plan.inputs.files else ""
    tries = (
        [(arm.configuration, arm.plan.label) for arm in arms],
        plan.repeat,
        plan.start.checkpoint.seed,
    )
    return ClosedLoopRun(
        FORMAT,
        fingerprint(tries, plan.days, plan.record, bundle, prices, __version__)[:10],
        WallClock().now(),
        __version__,
        plan.record or baseline.run.evidence,
        bool(plan.record),
        bundle,
        plan.days,
        tuple(_judged(results, tried)),
        account,
        len(tried),
        plan.prompts,
        {
            (model := models.config_for(role_named(role)).model): models.cutoff(model)
            for models, roles in ((arm.plan.settings.models, arm.plan.model_roles) for arm in arms)
            for role in sorted(roles)
        },
        other_server and any(arm.plan.model_roles for arm in arms),
        spent,
        plan.notes,
    )


def _reduced(arm: TradedArm, baseline: TradedArm, calendar: Calendar, trials: int) -> StoredArm:
    run, other = arm.run, baseline.run
    figures, differences = _figures(arm, calendar, trials), {}
    if arm is not baseline:
        failures = other.failures | run.failures
        days = paired_differences(run.closes, other.closes, other.benchmark_returns, failures)
        differences = days.compared
        interval = confidence_sequence(list(differences.values()))
        figures = replace(
            figures,
            days=interval.days,
            days_left_out=len(days.left_out),
            days_changed=len(_days_differing(run.fills, other.fills, calendar)),
            difference=interval.effect,
            low=interval.low,
            high=interval.high,
        )
    equity = {day: float(close.equity or 0) for day, close in run.closes.items()}
    return StoredArm(
        figures, arm.configuration, equity, differences, run.fills, run.failures, run.gaps
    )


def _figures(arm: TradedArm, calendar: Calendar, trials: int) -> ArmFigures:
    run, traded = arm.run, defaultdict[date, float](float)
    for fill in run.fills:
        traded[calendar.day_of(fill.at)] += fill.shares * float(fill.price)
    days = [(day, c, c.previous_equity) for day, c in run.closes.items() if c.previous_equity]
    book = ComparedBook(
        tuple(float(close.equity or 0) / before - 1 for _, close, before in days),
        tuple(traded[day] / before for day, _, before in days),
        tuple(close.net_exposure for _, close, _ in days),
    )
    cash = np.array([run.cash_rates.get(day, 0.0) for day, *_ in days])
    # A few good days would show a ratio of 20, at a confidence that rests on a large sample.
    sharpe = sharpe_of_excess(book.over_cash(0, cash)) if len(days) >= FEWEST_DAYS else None
    stopped = {(calendar.day_of(f.at), f.symbol) for f in run.fills if f.cause is Cause.STOP}
    return ArmFigures(
        arm.kind,
        arm.plan.label if arm.kind is not ArmKind.RERUN else "the baseline, asked afresh",
        round(float(days[-1][1].equity or 0), 2),
        total_return(book.gross),
        max_drawdown(book.gross),
        fmean(book.exposures),
        len(run.fills),
        len(stopped),
        fmean(book.traded) * DAYS_A_YEAR / 2,
        sharpe.ratio if sharpe else None,
        sharpe.deflated(trials) if sharpe else None,
    )


def _judged(arms: Sequence[StoredArm], tried: set[str]) -> list[StoredArm]:
    """Holm's adjustment counts every configuration tried but the baseline's."""
    own = {arm.configuration: list(arm.differences.values()) for arm in arms}
    tests = sorted(tried - {arms[0].configuration})
    p_values = [mean_effect(own[key]).p_value if key in own else None for key in tests]
    adjusted, judged = dict(zip(tests, holm(p_values), strict=True)), []
    for arm in arms:
        figures, p = arm.figures, adjusted.get(arm.configuration)
        if figures.kind is ArmKind.CANDIDATE:
            same = arm.configuration not in adjusted
            verdict = Outcomes.NOT_MEASURABLE if same else _verdict(figures, p)
            figures = replace(figures, adjusted_p=p, verdict=verdict)
        judged.append(replace(arm, figures=figures))
    return judged


def _verdict(figures: ArmFigures, adjusted_p: float | None) -> Outcomes:
    low, high = figures.low, figures.high
    if low is None or high is None or low <= 0 <= high or adjusted_p is None or adjusted_p > _ALPHA:
        return Outcomes.INCONCLUSIVE
    return Outcomes.BETTER if low > 0 else Outcomes.WORSE


def _days_differing(one: Sequence[Fill], other: Sequence[Fill], calendar: Calendar) -> set[date]:
    a, b = (
        Counter((f.at, f.symbol, f.side, f.shares, f.price, f.fee) for f in fills)
        for fills in (one, other)
    )
    return {calendar.day_of(at) for at, *_ in (a - b) + (b - a)}
