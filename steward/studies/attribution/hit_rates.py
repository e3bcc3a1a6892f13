"""How often calls were right: the panel's analysts, with their weights, and stored analyses."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date

from steward.agents.desks.desk import Conclusion
from steward.agents.desks.panel import PANEL, analyst_weight
from steward.agents.inputs import DeskInputs
from steward.core.grades import HEADLINE_HORIZON
from steward.journal.inputs import recorded_input
from steward.journal.records import Stance, Step
from steward.journal.study_queries import morning_outcomes
from steward.journal.tables import ScoreRow
from steward.statistics.paired import mean_effect
from steward.statistics.series import mean_or_none
from steward.studies.analyze.result import GENERATED, Analysis
from steward.studies.journal_window import JournalWindow

_DIRECTIONS = {Conclusion.BUY: 1, Conclusion.SELL: -1}


@dataclass(frozen=True, slots=True)
class HitRate:
    """The mean of each day's share of right calls. Without an interval it is not measurable."""

    calls: int
    days: int
    rate: float | None
    low: float | None
    high: float | None


@dataclass(frozen=True, slots=True)
class AnalystWeights:
    role: str
    weights: dict[date, float]
    """What the panel gave it on its last morning of each month."""
    hit_rate: HitRate
    """Of the calls from which the weight is worked out."""


@dataclass(frozen=True, slots=True)
class AnalysisRecord:
    """The stored verdicts of `steward analyze` that are dated inside the window."""

    stored: int
    hit_rates: dict[Conclusion, HitRate]
    """Of those to buy and to sell whose next five days the journal has prices for."""


def analyst_weights(window: JournalWindow) -> tuple[AnalystWeights, ...]:
    """Empty unless the panel desk decided, since no other weighs its analysts."""
    mornings = sorted(morning_outcomes(window.journal, window.first, window.last))
    month_ends = {(day.year, day.month): day for day, desk, _ in mornings if desk == PANEL.name}
    records = {
        day: inputs.memory.calibration
        for day in month_ends.values()
        if (inputs := recorded_input(window.journal, day, Step.MORNING, DeskInputs))
    }
    if not records:
        return ()
    scored = window.rows(ScoreRow, stance=(Stance.BULLISH, Stance.BEARISH))
    scored = [row for row in scored if row.given_on >= window.first]
    return tuple(
        AnalystWeights(
            role,
            {day: analyst_weight(role, record) for day, record in records.items()},
            _hit_rate((row.given_on, row.hits, row.samples) for row in scored if row.role == role),
        )
        for role in PANEL.analysts
    )


def analysis_record(window: JournalWindow, analyses: Sequence[Analysis]) -> AnalysisRecord:
    """Counts from the close of the verdict's day. Asking again for the same verdict adds none."""
    dated = [
        each
        for each in analyses
        if window.first <= each.date <= window.last
        and (GENERATED in each.caveats) == window.provenance.generated
    ]
    calls: dict[Conclusion, list[tuple[date, int, int]]] = {verdict: [] for verdict in _DIRECTIONS}
    for row, symbol, verdict in {(window.row_of(a.date), a.symbol, a.verdict) for a in dated}:
        (excess,) = window.matrix.excess_return([symbol], row, HEADLINE_HORIZON)
        # Unknown outcomes are NaN, and the benchmark's own is zero.
        if verdict in calls and abs(excess) > 1e-12:
            right = int(_DIRECTIONS[verdict] * excess > 0)
            calls[verdict].append((window.matrix.days[row], right, 1))
    return AnalysisRecord(len(dated), {verdict: _hit_rate(own) for verdict, own in calls.items()})


def _hit_rate(outcomes: Iterable[tuple[date, int, int]]) -> HitRate:
    """From (day, hits, calls). A day is one observation."""
    hits: dict[date, int] = defaultdict(int)
    calls: dict[date, int] = defaultdict(int)
    for day, right, made in outcomes:
        hits[day] += right
        calls[day] += made
    daily = [hits[day] / calls[day] for day in sorted(calls)]
    test = mean_effect(daily, HEADLINE_HORIZON)
    counts = sum(calls.values()), len(daily), mean_or_none(daily)
    # An unbroken run has no spread, which is not the same as no doubt.
    if test.low is None or test.high is None or not test.standard_error:
        return HitRate(*counts, None, None)
    return HitRate(*counts, max(0.0, test.low), min(1.0, test.high))
