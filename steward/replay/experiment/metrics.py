"""What is compared, and how each figure is computed from a replayed day."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum

from steward.agents.learning import CALLERS, Measure
from steward.agents.roles.evening import EveningReport
from steward.agents.roles.macro import MacroReport
from steward.agents.roles.technical import TechnicalReport
from steward.core.book import Book
from steward.core.decision import Decision
from steward.core.plan import Plan, Trade
from steward.journal.records import Outcome, Stance, Step
from steward.replay.days import ReplayedDay
from steward.replay.step_runner import ReplayedCall
from steward.statistics.series import mean_or_none

HORIZONS = (5, 10, 20)
MATURITY = timedelta(days=45)
"""Calendar days that hold the longest horizon, holidays included."""
BOOK_DISTANCE = "book_distance"
STOP_DIFFERENCE = "stop_difference"
TARGET_DISTANCE = "target_distance"
DISTANCES = (BOOK_DISTANCE, TARGET_DISTANCE, STOP_DIFFERENCE)
"""The candidate's from the baseline, against the rerun's. If the change does nothing, which of the
two is further is decided by each day's own draws, so these days need no blocks."""
PURCHASE_STOP = "purchase_stop_atr"
NET_RETURN = f"net_return_{HORIZONS[0]}d"
"""With the market's part left in, so it shows what staying in cash gives up."""

# Prices move a holding's weight between the brief and the decision. That much is not a change.
_DRIFT = 0.005


class MetricKind(StrEnum):
    BEHAVIOUR = "behaviour"
    OUTCOME = "outcome"
    USAGE = "usage"
    """Any longer prompt uses more tokens, so these never count as changed behaviour."""


@dataclass(frozen=True, slots=True)
class Metric:
    kind: MetricKind
    margin: float | None = None
    """A daily effect smaller than this counts as none."""
    fraction: bool = False
    horizon: int = 1


def excess_return(horizon: int) -> str:
    return f"excess_return_{horizon}d"


_COUNT = Metric(MetricKind.BEHAVIOUR, 0.5)
# Half of a 5% position.
_WEIGHT = Metric(MetricKind.BEHAVIOUR, 0.025, fraction=True)
_SHARE = Metric(MetricKind.BEHAVIOUR, 0.10, fraction=True)
ACTIONS = ("opened", "added", "trimmed", "closed", "stops_raised")

METRICS: dict[str, Metric] = {
    Measure.NAMES_TARGETED: _COUNT,
    Measure.NEW_EXPOSURE: _WEIGHT,
    Measure.INTENDED_EXPOSURE: _WEIGHT,
    Measure.TURNOVER: _WEIGHT,
    # A day has few changes, so one sale moves this a long way.
    Measure.SELL_SHARE: Metric(MetricKind.BEHAVIOUR, 0.25, fraction=True),
    BOOK_DISTANCE: _WEIGHT,
    TARGET_DISTANCE: _SHARE,
    **dict.fromkeys(ACTIONS, _COUNT),
    PURCHASE_STOP: Metric(MetricKind.BEHAVIOUR, 0.25),
    STOP_DIFFERENCE: Metric(MetricKind.BEHAVIOUR, 0.01, fraction=True),
    Measure.BULLISH_SHARE: _SHARE,
    Measure.BEARISH_SHARE: _SHARE,
    Measure.MEAN_CONVICTION: _SHARE,
    Measure.STOP_DISTANCE: Metric(MetricKind.BEHAVIOUR, 0.01, fraction=True),
    Measure.SUGGESTED_EXPOSURE: Metric(MetricKind.BEHAVIOUR, 0.05, fraction=True),
    Measure.BULLISH_OUTLOOK: _SHARE,
    "failures": Metric(MetricKind.BEHAVIOUR, 0.1),
    "input_tokens": Metric(MetricKind.USAGE),
    "output_tokens": Metric(MetricKind.USAGE),
    # Two basis points a day is about 5% a year.
    **{excess_return(h): Metric(MetricKind.OUTCOME, h / 5_000, True, h) for h in HORIZONS},
    NET_RETURN: Metric(MetricKind.OUTCOME, HORIZONS[0] / 5_000, True, HORIZONS[0]),
}


def behaviour(day: ReplayedDay, changed: Collection[str]) -> dict[str, float | None]:
    actions = Counter(_action(t) for decision in day.decisions for t in decision.plan.trades)
    actions["stops_raised"] = sum(len(decision.plan.stops) for decision in day.decisions)
    calls = day.calls
    usages = [each.answer.transcript.exchange.usage for each in calls if each.answer.transcript]
    read = sum(u.input_tokens + u.cache_read_tokens + u.cache_write_tokens for u in usages)
    return {
        **{measure.value: value for measure, value in _measures(day, changed).items()},
        **{action: actions[action] for action in ACTIONS},
        PURCHASE_STOP: _purchase_stop(day),
        "failures": sum(each.answer.outcome is Outcome.FAILED for each in calls),
        "input_tokens": read,
        "output_tokens": sum(usage.output_tokens for usage in usages),
    }


def _measures(day: ReplayedDay, changed: Collection[str]) -> dict[Measure, float | None]:
    """What a learning may promise to move. None where it has no value, as after a failed call.

    "The analyst's own calls" are those of the `changed` analysts, or else of all three.
    """
    calls, morning = day.calls, day.steps.get(Step.MORNING)
    reports = [each.answer.report for each in calls if each.answer.report]
    callers = CALLERS.intersection(changed) or CALLERS
    stances = [
        opinion.stance
        for each in calls
        if each.role in callers and each.answer.report
        for opinion in each.answer.report.opinions()
    ]
    values: dict[Measure, float | None] = dict.fromkeys(Measure)
    if morning and morning.decision and not morning.decision.failed:
        values |= _of_targets(morning.decision)
    return values | {
        Measure.BULLISH_SHARE: mean_or_none(stance is Stance.BULLISH for stance in stances),
        Measure.BEARISH_SHARE: mean_or_none(stance is Stance.BEARISH for stance in stances),
        Measure.MEAN_CONVICTION: mean_or_none(
            a.conviction for r in reports if isinstance(r, TechnicalReport) for a in r.assessments
        ),
        Measure.STOP_DISTANCE: mean_or_none(gap for each in calls for gap in _stop_distances(each)),
        Measure.SUGGESTED_EXPOSURE: mean_or_none(
            r.suggested_exposure for r in reports if isinstance(r, MacroReport)
        ),
        Measure.BULLISH_OUTLOOK: mean_or_none(
            r.outlook is Stance.BULLISH for r in reports if isinstance(r, EveningReport)
        ),
    }


def _of_targets(decision: Decision) -> dict[Measure, float | None]:
    before, intended = decision.books.before, decision.books.intended
    moves = [intended.get(s, 0.0) - before.get(s, 0.0) for s in sorted({*before, *intended})]
    return {
        Measure.NAMES_TARGETED: sum(target.weight > 0 for target in decision.targets),
        Measure.NEW_EXPOSURE: sum(move for move in moves if move > 0),
        Measure.INTENDED_EXPOSURE: sum(intended.values()),
        Measure.TURNOVER: sum(map(abs, moves)),
        Measure.SELL_SHARE: mean_or_none(move < 0 for move in moves if abs(move) > _DRIFT),
    }


def _stop_distances(call: ReplayedCall) -> list[float]:
    if not isinstance(report := call.answer.report, TechnicalReport):
        return []
    closes = {each.chart.symbol: each.chart.close for each in call.question.brief.subjects}
    return [abs(1 - a.stop / closes[a.symbol]) for a in report.assessments if a.stop]


def _action(trade: Trade) -> str:
    if trade.is_purchase:
        return "added" if trade.held else "opened"
    return "trimmed" if trade.shares else "closed"


def _purchase_stop(day: ReplayedDay) -> float | None:
    """How far under its price the mean purchase's stop is placed, in ATRs."""
    return mean_or_none(
        (trade.price - trade.stop) / atr
        for step in day.steps.values()
        if step.decision and (facts := step.recorded.risk_inputs)
        for trade in step.decision.plan.trades
        if trade.is_purchase and trade.stop and (atr := facts.history[trade.symbol].atr)
    )


def weights(day: ReplayedDay) -> dict[str, float]:
    """The book after the day's first decision, plus what each later review changed in its own."""
    book: dict[str, float] = {}
    for at, decision in enumerate(day.decisions):
        before, final = decision.books.before if at else {}, decision.books.final
        for symbol in sorted({*before, *final}):
            if change := final.get(symbol, 0.0) - before.get(symbol, 0.0):
                book[symbol] = book.get(symbol, 0.0) + change
    return book


def distances(one: ReplayedDay, other: ReplayedDay) -> dict[str, float]:
    """How far apart two arms' days are, in each of DISTANCES."""
    return {
        BOOK_DISTANCE: _distance(weights(one), weights(other)),
        TARGET_DISTANCE: _distance(_targets(one), _targets(other)),
        STOP_DIFFERENCE: _stop_difference(one, other),
    }


def _targets(day: ReplayedDay) -> dict[str, float]:
    return {t.symbol: t.weight for decision in day.decisions for t in decision.targets}


def stops_after(book: Book, plan: Plan) -> dict[str, float]:
    """Each holding's stop once the plan is carried out. Stops only rise."""
    stops = dict(book.stops)
    asked = [(t.symbol, t.stop) for t in plan.trades] + [(s.symbol, s.price) for s in plan.stops]
    for symbol, price in asked:
        if price:
            stops[symbol] = max(price, stops.get(symbol, 0.0))
    return {symbol: stops[symbol] for symbol in plan.weights(book) if symbol in stops}


def _stop_difference(one: ReplayedDay, other: ReplayedDay) -> float:
    """How far apart two arms put the stops of what both hold, summed, as a fraction of each."""

    def stops(day: ReplayedDay) -> dict[tuple[Step, str], float]:
        return {
            (name, symbol): stop
            for name, step in day.steps.items()
            if step.decision and (facts := step.recorded.risk_inputs)
            for symbol, stop in stops_after(facts.book, step.decision.plan).items()
        }

    first, second = stops(one), stops(other)
    return sum(abs(second[key] / stop - 1) for key, stop in first.items() if stop and key in second)


def _distance(one: dict[str, float], other: dict[str, float]) -> float:
    """The turnover needed to get from one set of weights to the other."""
    return sum(abs(one.get(s, 0.0) - other.get(s, 0.0)) for s in sorted({*one, *other}))
