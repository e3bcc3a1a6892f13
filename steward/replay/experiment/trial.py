"""A trial: the baseline twice and the candidate once, on the same days, reduced to figures."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import date

from steward.agents.desks.catalogue import ROLES
from steward.agents.learning import Measure
from steward.agents.roles.earnings import EARNINGS
from steward.journal.records import MindKind, Outcome
from steward.replay.arm import Arm
from steward.replay.days import ReplayedDay
from steward.replay.experiment import metrics
from steward.replay.experiment.metrics import METRICS, MetricKind
from steward.replay.experiment.scoring import COST_BPS, BookScorer
from steward.replay.recording import Recording

# The sessions for which one reading of a filing stays in the evidence.
_FILING_SESSIONS = 21
_OWN_CALLS = (Measure.BULLISH_SHARE, Measure.BEARISH_SHARE)

DailyValues = tuple[float | None, ...]


@dataclass(frozen=True, slots=True)
class Paired:
    """One value a day for each arm. None is unknown, such as an outcome that has not matured."""

    baseline: DailyValues
    rerun: DailyValues
    candidate: DailyValues
    horizon: int = 1
    """How many neighbouring days share their noise. Pass it on to the statistics."""


@dataclass(frozen=True, slots=True)
class Difference:
    """A symbol on which the candidate's day ends otherwise than the baseline's."""

    day: date
    symbol: str
    baseline: float
    rerun: float
    candidate: float


@dataclass(frozen=True, slots=True)
class Trial:
    days: tuple[date, ...]
    series: dict[str, Paired]
    """By the names in METRICS, which include every Measure."""
    differences: tuple[Difference, ...]
    days_changed: int
    """Days on which the candidate's trades or stops are not the baseline's."""
    days_changed_by_rerun: int
    asked: dict[str, int]
    """Questions put afresh over the three arms, by role."""
    model_calls: int
    failed_calls: int
    models: tuple[str, ...]
    """Those that were asked."""
    only_prompts_differ: bool = False
    cost_bps: float | None = None
    """Of each trade. None in a run of 1.0.0, whose outcomes had no stops, costs or interest."""
    cash_rate_known: bool = True


def trial_of(
    recording: Recording, arms: Sequence[Arm], roles: Collection[str], runs: list[list[ReplayedDay]]
) -> Trial:
    """Reduces the replayed days of the baseline, its rerun and the candidate to figures."""
    baseline, _, candidate = arms
    changed = {*roles, *(r for r in ROLES if baseline.prompts.text(r) != candidate.prompts.text(r))}
    dates = tuple(day.day for day in runs[0])
    books = [[metrics.weights(day) for day in run] for run in runs]
    scorer = BookScorer(recording, dates[0], dates[-1])
    rows = _rows(scorer, runs, changed)
    fresh = [
        (arm, call)
        for arm, run in zip(arms, runs, strict=True)
        for day in run
        for call in (*day.earlier_filings, *day.calls)
        if call.asked
    ]
    calls = [(arm, call) for arm, call in fresh if call.asked is MindKind.MODEL]
    lasting = any(call.role == EARNINGS.name for _, call in calls)
    return Trial(
        dates,
        {str(name): _paired(name, rows, lasting, changed) for name in METRICS},
        tuple(_differences(dates, books)),
        _days_changed(runs[0], runs[2]),
        _days_changed(runs[0], runs[1]),
        dict(Counter(call.role for _, call in fresh)),
        len(calls),
        sum(call.answer.outcome is Outcome.FAILED for _, call in calls),
        tuple(sorted({arm.models.config_for(call.question.role).model for arm, call in calls})),
        candidate != baseline and replace(candidate, prompts=baseline.prompts) == baseline,
        COST_BPS,
        scorer.has_cash_rate(),
    )


def _paired(
    name: str, rows: list[list[dict[str, float | None]]], lasting: bool, changed: set[str]
) -> Paired:
    """With `lasting`, a model's noise in reading one filing is shared by a month of mornings."""
    metric = METRICS[name]
    of_the_day = name in _OWN_CALLS and EARNINGS.name in changed
    shared = lasting and not of_the_day and metric.kind is not MetricKind.USAGE
    baseline, rerun, candidate = (tuple(row.get(name) for row in arm) for arm in rows)
    return Paired(baseline, rerun, candidate, max(metric.horizon, shared * _FILING_SESSIONS))


def _rows(
    scorer: BookScorer, runs: list[list[ReplayedDay]], changed: set[str]
) -> list[list[dict[str, float | None]]]:
    """Every metric, by arm and day."""
    rows = [[metrics.behaviour(day, changed) | scorer.outcomes(day) for day in run] for run in runs]
    for at, day in enumerate(runs[0]):
        # Both are measured from the baseline, so its own figure is the distance of its rerun.
        rows[0][at] |= metrics.distances(day, runs[1][at])
        rows[2][at] |= metrics.distances(day, runs[2][at])
    return rows


def _differences(dates: tuple[date, ...], books: list[list[dict[str, float]]]) -> list[Difference]:
    return [
        Difference(day, s, baseline.get(s, 0.0), rerun.get(s, 0.0), candidate.get(s, 0.0))
        for day, baseline, rerun, candidate in zip(dates, *books, strict=True)
        for s in sorted({*baseline, *candidate})
        if abs(baseline.get(s, 0.0) - candidate.get(s, 0.0)) > 1e-9
    ]


def _days_changed(one: list[ReplayedDay], other: list[ReplayedDay]) -> int:
    def orders(day: ReplayedDay) -> list[set[tuple[object, ...]]]:
        return [
            {(t.symbol, t.shares, t.stop) for t in d.plan.trades}
            | {(stop.symbol, stop.price) for stop in d.plan.stops}
            for d in day.decisions
        ]

    return sum(orders(a) != orders(b) for a, b in zip(one, other, strict=True))
