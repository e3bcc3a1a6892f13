"""What is compared, and how each figure is computed from a replayed day."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date, timedelta
from enum import StrEnum

from steward.agents.learning import Measure
from steward.core.plan import Trade
from steward.journal.records import Outcome, Step
from steward.market.returns import Returns
from steward.replay.days import ReplayedDay
from steward.replay.measures import measure_day

HORIZONS = (5, 10, 20)
MATURITY = timedelta(days=45)
"""Calendar days that hold the longest horizon, holidays included."""
BOOK_DISTANCE = "book_distance"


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
    **dict.fromkeys(ACTIONS, _COUNT),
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
}


def behaviour(day: ReplayedDay, changed: Collection[str]) -> dict[str, float | None]:
    actions = Counter(_action(t) for decision in day.decisions for t in decision.plan.trades)
    actions["stops_raised"] = sum(len(decision.plan.stops) for decision in day.decisions)
    calls = day.calls
    usages = [each.answer.transcript.exchange.usage for each in calls if each.answer.transcript]
    read = sum(u.input_tokens + u.cache_read_tokens + u.cache_write_tokens for u in usages)
    return {
        **{measure.value: value for measure, value in measure_day(day, changed).items()},
        **{action: actions[action] for action in ACTIONS},
        "failures": sum(each.answer.outcome is Outcome.FAILED for each in calls),
        "input_tokens": read,
        "output_tokens": sum(usage.output_tokens for usage in usages),
    }


def _action(trade: Trade) -> str:
    if trade.is_purchase:
        return "added" if trade.held else "opened"
    return "trimmed" if trade.shares else "closed"


@dataclass(frozen=True, slots=True)
class WeightChange:
    """A weight taken on, or with a minus sign given up, in one step."""

    step: Step
    symbol: str
    weight: float
    price: float | None
    benchmark_price: float | None


def weight_changes(day: ReplayedDay) -> list[WeightChange]:
    """The book after the day's first decision, then what each later review changed in its own."""
    found: list[WeightChange] = []
    deciding = [step for step in day.steps.values() if step.decision]
    for step in deciding:
        recorded = step.recorded
        if step.decision is None or recorded.risk_inputs is None:
            continue
        books, book = step.decision.books, recorded.risk_inputs.book
        before = {} if step is deciding[0] else books.before
        prices = book.marks | {symbol: price.mid for symbol, price in book.prices.items()}
        benchmark = prices.get(recorded.settings.market.benchmark_symbol)
        for symbol in sorted({*before, *books.final}):
            if weight := books.final.get(symbol, 0.0) - before.get(symbol, 0.0):
                found.append(
                    WeightChange(recorded.step, symbol, weight, prices.get(symbol), benchmark)
                )
    return found


def weights_of(held: list[WeightChange]) -> dict[str, float]:
    book: dict[str, float] = {}
    for stake in held:
        book[stake.symbol] = book.get(stake.symbol, 0.0) + stake.weight
    return book


def distance(one: dict[str, float], other: dict[str, float]) -> float:
    """The turnover needed to get from one set of weights to the other."""
    return sum(abs(one.get(s, 0.0) - other.get(s, 0.0)) for s in sorted({*one, *other}))


def excess(held: list[WeightChange], returns: Returns, day: date, until: date) -> float | None:
    """The return of the weight changes over the benchmark's, from the prices decided on.

    None until `until` is recorded, and where one of the symbols has no price by then.
    """
    if returns.benchmark_from_price(day, None, until) is None:
        return None
    total = 0.0
    for stake in held:
        own = returns.from_price(stake.symbol, day, stake.price, until)
        if stake.benchmark_price is None and stake.step is Step.MORNING:
            market = returns.benchmark_from_open(day, until)
        else:
            market = returns.benchmark_from_price(day, stake.benchmark_price, until)
        if own is None or market is None:
            return None
        total += stake.weight * (own - market)
    return total
