"""From the book that the manager wanted to the book that the account had, one cause at a time.

Each link of the chain is a whole book that differs from the one before by one cause. A cause's
effect is the difference between the two, so the effects add up to the whole gap.
"""

from collections import defaultdict
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import pairwise

import numpy as np

from steward.core.decision import Decision, Situation
from steward.core.orders import Cause, Fill, Side
from steward.market.bars import Floats
from steward.memory.records import Step
from steward.memory.tables import DecisionRow, FillRow, InputRow
from steward.replay.rescore.books import Track, follow, shares_held
from steward.replay.rescore.record import Day, Record
from steward.replay.statistics.paired import Comparison, compare
from steward.replay.statistics.performance import total_return


class Leak(StrEnum):
    """What comes between the intended book and the realised one, in order."""

    SIZER = "sizer"
    RULES = "rules"
    RISK_MANAGER = "risk_manager"
    UNFILLED = "unfilled_orders"
    REVIEWS = "reviews"
    STOPS = "stops"
    BREAKER = "breaker"
    OPERATOR = "operator"
    CORPORATE_ACTIONS = "corporate_actions"
    TIMING = "timing"
    ASSUMED_COSTS = "assumed_costs"
    """The shadow books' costs, given back so that the real ones can be taken."""
    COSTS = "costs"
    RESIDUAL = "residual"


_LATER_TRADES = {
    Leak.REVIEWS: (Cause.REVIEWER,),
    Leak.STOPS: (Cause.STOP,),
    Leak.BREAKER: (Cause.BREAKER,),
    Leak.OPERATOR: (Cause.OPERATOR, Cause.OUTSIDE),
    Leak.CORPORATE_ACTIONS: (Cause.CORPORATE_ACTION,),
}
_LEAK_OF = {cause: leak for leak, causes in _LATER_TRADES.items() for cause in causes}


@dataclass(frozen=True, slots=True, eq=False)
class Chain:
    intended: Track
    after: dict[Leak, Track]
    """The book once that cause and all before it have acted. The last is the account itself."""


@dataclass(frozen=True, slots=True)
class Effect:
    cause: Leak
    total_return: float
    exposure: float
    daily: Comparison
    """Its mean effect on a day's return."""


@dataclass(frozen=True, slots=True)
class Waterfall:
    """Intended plus the effects is realised, for return and for mean exposure."""

    intended_return: float
    realised_return: float
    intended_exposure: float
    realised_exposure: float
    effects: tuple[Effect, ...]


def build_chain(record: Record, cost: float) -> Chain:
    decisions = {
        r.day: r.decision for r in record.rows(DecisionRow, DecisionRow.step == Step.MORNING)
    }
    inputs = record.rows(InputRow, InputRow.step == Step.MORNING, InputRow.name == "Situation")
    situations = {row.day: row for row in inputs}
    weights = [
        _shares(record, day, decisions.get(day.day), situations.get(day.day))
        * (record.grid.close[day.row] / day.equity)
        for day in record.days
    ]
    intended, *tracks = (follow(record, book, cost) for book in zip(*weights, strict=True))
    after = dict(zip(Leak, tracks, strict=False))

    # These books trade at the close. What the real prices gained over it is added cause by cause.
    gains, gained = _gains_over_the_close(record), np.zeros(len(record.days))
    for leak in _LATER_TRADES:
        gained = gained + gains[leak]
        after[leak] = replace(after[leak], returns=after[leak].returns + gained)
    last = after[Leak.CORPORATE_ACTIONS]
    timed = after[Leak.TIMING] = replace(last, returns=last.returns + gains[Leak.TIMING])
    gross = after[Leak.ASSUMED_COSTS] = Track(timed.returns + timed.costs, timed.exposures)
    after[Leak.COSTS] = Track(gross.returns + gains[Leak.COSTS], gross.exposures)
    after[Leak.RESIDUAL] = Track(record.returns(), record.exposures())
    return Chain(intended, after)


def waterfall(chain: Chain) -> Waterfall:
    books = [chain.intended, *chain.after.values()]
    effects = (
        Effect(
            leak,
            _total(after) - _total(before),
            float(after.exposures.mean() - before.exposures.mean()),
            compare(after.returns, before.returns),
        )
        for leak, (before, after) in zip(chain.after, pairwise(books), strict=True)
    )
    ends = books[0], books[-1]
    intended, realised = (float(book.exposures.mean()) for book in ends)
    return Waterfall(_total(ends[0]), _total(ends[1]), intended, realised, tuple(effects))


def signed_shares(fill: Fill) -> int:
    return fill.shares if fill.side is Side.BUY else -fill.shares


def _total(track: Track) -> float:
    return total_return(track.returns) or 0.0


def _shares(record: Record, day: Day, decision: Decision | None, seen: InputRow | None) -> Floats:
    """The shares of the intended book, then of the book after each cause that trades."""
    grid = record.grid
    traded: dict[Leak, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for row in day.fills:
        fill = row.fill
        if row.day == day.day and not _was_seen(row, decision, seen):
            traded[_LEAK_OF.get(fill.cause, Leak.UNFILLED)][fill.symbol] += signed_shares(fill)
    changes = [grid.vector(traded[leak]) for leak in _LATER_TRADES]
    if decision is None or seen is None:
        filled = grid.vector(shares_held(day.closing)) - np.sum(changes, axis=0)
        planned = [filled] * 4
    else:
        book, stages = record.journal.load(seen.document_hash, Situation).book, decision.books

        def shares(symbol: str, weight: float) -> float:
            if per_share := book.weight(symbol, 1):
                return weight / per_share
            # It had no price when the manager asked for it.
            close = grid.price(symbol, day.row)
            return weight * day.equity / close if close else 0.0

        unvalued = {s: float(n) for s, n in book.shares.items() if not book.weight(s, 1)}
        planned = [
            grid.vector(unvalued | {s: shares(s, w) for s, w in weights.items() if w})
            for weights in (stages.intended, stages.sized, stages.screened, stages.final)
        ]
        filled = grid.vector(book.shares) + grid.vector(traded[Leak.UNFILLED])
    return np.vstack([*planned, np.cumsum([filled, *changes], axis=0)]).clip(min=0)


def _was_seen(row: FillRow, decision: Decision | None, seen: InputRow | None) -> bool:
    """What was sold before the manager looked is already absent from its books."""
    if seen is None or decision is None or row.fill.cause.is_agent:
        return False
    # On a simulated clock the look and the tick after it share one instant.
    return row.at < seen.at or (row.at == seen.at and row.symbol not in decision.books.before)


def _gains_over_the_close(record: Record) -> dict[Leak, Floats]:
    """What each day's fills made against trading at its close, as a share of opening equity."""
    grid, gains = record.grid, {leak: np.zeros(len(record.days)) for leak in Leak}
    for at, day in enumerate(record.days):
        for row in day.fills:
            fill, then = row.fill, record.row_of(row.day)
            gains[Leak.COSTS][at] -= float(fill.fee) / day.opening_equity
            # What an estimate gained is unknown. A write-off, at 0, took just that from equity.
            if (fill.estimated and fill.price) or not (close := grid.price(fill.symbol, then)):
                continue
            worth = close * grid.growth(then, day.row)[grid.columns[fill.symbol]]
            goal, price = record.goals.get(fill.goal_key or ""), float(fill.price)
            decided = goal.price if goal and goal.price and fill.cause.is_agent else price
            size = signed_shares(fill) / day.opening_equity
            gains[_LEAK_OF.get(fill.cause, Leak.TIMING)][at] += size * (worth - decided)
            gains[Leak.COSTS][at] += size * (decided - price)
    return gains
