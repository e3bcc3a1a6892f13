"""How often calls were wrong: where the analysts disagreed, by analyst, and in stored analyses.

For disagreement, names are compared within a day, so that a bad day for everyone predicts nothing.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from statistics import median

from steward.agents.desks.desk import Conclusion
from steward.agents.desks.panel import PANEL, analyst_weight, contradictions
from steward.agents.inputs import DeskInputs
from steward.agents.roles.panel_trader import Conflict
from steward.agents.votes import Vote, mean, side_of, signal_of, spread
from steward.core.grades import HEADLINE_HORIZON
from steward.journal.records import MARKET, Opinion, Stance, Step
from steward.journal.study_queries import morning_outcomes
from steward.journal.tables import ScoreRow
from steward.statistics.paired import PairedTest, holm, mean_effect
from steward.statistics.series import mean_or_none
from steward.studies.analyze.result import GENERATED, Analysis
from steward.studies.attribution.analysts import Scores
from steward.studies.journal_window import JournalWindow

_BySymbol = Mapping[str, Mapping[str, float]]
"""One morning's signals, by symbol and then by analyst."""

DISAGREEMENT = "disagreement"
_DIRECTIONS = {Conclusion.BUY: 1, Conclusion.SELL: -1}


@dataclass(frozen=True, slots=True)
class MistakeTest:
    sign: str
    """`disagreement`, or the name of a contradiction."""
    calls: int
    """The names and days on which it appeared, and whose outcome is known."""
    more_often_wrong: PairedTest
    """Their share of wrong calls, less that of the same day's other names."""
    adjusted_p: float | None = None
    """By Holm, over the signs."""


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


def mistake_tests(window: JournalWindow, scores: Scores) -> tuple[MistakeTest, ...]:
    days: dict[str, list[tuple[list[bool], list[bool]]]] = defaultdict(list)
    for day, said in zip(window.days, scores, strict=True):
        signals = _signals(said)
        wrong = wrong_calls(window, day.row, signals)
        days[DISAGREEMENT].append(by_disagreement(signals, wrong))
        named = {symbol: _conflicts(signals[symbol]) for symbol in wrong}
        for kind in Conflict:
            flagged = [wrong[symbol] for symbol in wrong if kind in named[symbol]]
            days[kind].append((flagged, [wrong[s] for s in wrong if kind not in named[s]]))
    found = [_test(sign, groups) for sign, groups in days.items()]
    adjusted = holm([each.more_often_wrong.p_value for each in found])
    return tuple(replace(each, adjusted_p=p) for each, p in zip(found, adjusted, strict=True))


def wrong_calls(window: JournalWindow, row: int, signals: _BySymbol) -> dict[str, bool]:
    """For each name with two opinions: whether it went against their mean, over the benchmark."""
    calls = {s: mean(list(said.values())) for s, said in sorted(signals.items()) if len(said) > 1}
    outcomes = window.matrix.excess_return(list(calls), row, HEADLINE_HORIZON).tolist()
    # Unknown outcomes are NaN, and the benchmark's own is zero.
    return {
        symbol: call * outcome < 0
        for (symbol, call), outcome in zip(calls.items(), outcomes, strict=True)
        if call and abs(outcome) > 1e-12
    }


def by_disagreement(signals: _BySymbol, wrong: Mapping[str, bool]) -> tuple[list[bool], list[bool]]:
    """The calls whose disagreement is above the day's median, and those below it."""
    apart = {symbol: round(spread(list(signals[symbol].values())), 9) for symbol in wrong}
    middle = median(apart.values()) if apart else 0.0
    return (
        [wrong[symbol] for symbol in wrong if apart[symbol] > middle],
        [wrong[symbol] for symbol in wrong if apart[symbol] < middle],
    )


def _signals(by_role: Mapping[str, Mapping[str, float]]) -> _BySymbol:
    found: dict[str, dict[str, float]] = defaultdict(dict)
    for role, scores in by_role.items():
        for symbol, score in scores.items():
            found[symbol][role] = signal_of(Opinion(symbol, score, ""))
    market = found.pop(MARKET, {})
    return {symbol: own | market for symbol, own in found.items()}


def _conflicts(said: Mapping[str, float]) -> set[Conflict]:
    votes = [Vote(role, side_of(signal), signal) for role, signal in said.items()]
    return {each.kind for each in contradictions(votes)}


def _test(sign: str, days: Sequence[tuple[list[bool], list[bool]]]) -> MistakeTest:
    gaps = [mean(flagged) - mean(others) for flagged, others in days if flagged and others]
    calls = sum(len(flagged) for flagged, _ in days)
    return MistakeTest(str(sign), calls, mean_effect(gaps, HEADLINE_HORIZON))


def analyst_weights(window: JournalWindow) -> tuple[AnalystWeights, ...]:
    """Empty unless the panel desk decided, since no other weighs its analysts."""
    mornings = sorted(morning_outcomes(window.journal, window.first, window.last))
    month_ends = {(day.year, day.month): day for day, desk, _ in mornings if desk == PANEL.name}
    records = {
        day: inputs.memory.calibration
        for day in month_ends.values()
        if (inputs := window.journal.recorded_input(day, Step.MORNING, DeskInputs))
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
