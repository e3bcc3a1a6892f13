"""From the book that the manager wanted to the book that the account had, one cause at a time.

Each stage is a whole book that differs from the one before by one cause. A cause's
effect is the difference between the two, so the effects add up to the whole gap.
"""

from collections import defaultdict
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import pairwise

import numpy as np

from steward.core.decision import Decision, RiskInputs
from steward.core.orders import Cause
from steward.journal.records import Step
from steward.journal.tables import DecisionRow, FillRow, InputRow
from steward.market.bars import Floats
from steward.statistics.paired import PairedTest, compare
from steward.statistics.performance import compounded
from steward.studies.attribution.books import (
    ReturnSeries,
    fill_gains,
    follow,
    shares_held,
    signed_shares,
    with_interest,
)
from steward.studies.journal_window import JournalWindow, RecordedDay


class ShortfallCause(StrEnum):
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
    """The hypothetical books' costs, given back so that the real ones can be taken."""
    COSTS = "costs"
    RESIDUAL = "residual"


_LATER_TRADES = {
    ShortfallCause.REVIEWS: (Cause.REVIEWER,),
    ShortfallCause.STOPS: (Cause.STOP,),
    ShortfallCause.BREAKER: (Cause.BREAKER,),
    ShortfallCause.OPERATOR: (Cause.OPERATOR, Cause.OUTSIDE),
    ShortfallCause.CORPORATE_ACTIONS: (Cause.CORPORATE_ACTION,),
}
_CAUSE_OF = {cause: shortfall for shortfall, causes in _LATER_TRADES.items() for cause in causes}


@dataclass(frozen=True, slots=True, eq=False)
class StageBook:
    intended: ReturnSeries
    after: dict[ShortfallCause, ReturnSeries]
    """The book once that cause and all before it have acted. The last is the account itself."""


@dataclass(frozen=True, slots=True)
class Shortfall:
    cause: ShortfallCause
    total_return: float
    exposure: float
    daily: PairedTest
    """Its mean effect on a day's return, with idle cash credited."""
    with_interest: float
    """Its effect on the total return, with idle cash credited."""


@dataclass(frozen=True, slots=True)
class Waterfall:
    """Intended plus the effects is realised, for return and for mean exposure."""

    intended_return: float
    realised_return: float
    intended_exposure: float
    realised_exposure: float
    effects: tuple[Shortfall, ...]


def build_stage_books(window: JournalWindow, cost: float) -> StageBook:
    decisions = {r.day: r.decision for r in window.rows(DecisionRow, step=Step.MORNING)}
    inputs = window.rows(InputRow, step=Step.MORNING, name=RiskInputs.journal_key)
    risk_inputs = {row.day: row for row in inputs}
    weights = [
        _shares(window, day, decisions.get(day.day), risk_inputs.get(day.day))
        * (window.matrix.close[day.row] / day.equity)
        for day in window.days
    ]
    intended, *series_by_book = (follow(window, book, cost) for book in zip(*weights, strict=True))
    after = dict(zip(ShortfallCause, series_by_book, strict=False))

    # These books trade at the close. What the real prices gained over it is added cause by cause.
    gains, gained = _gains_over_the_close(window), np.zeros(len(window.days))
    for cause in _LATER_TRADES:
        gained = gained + gains[cause]
        after[cause] = replace(after[cause], returns=after[cause].returns + gained)
    last = after[ShortfallCause.CORPORATE_ACTIONS]
    timed = replace(last, returns=last.returns + gains[ShortfallCause.TIMING])
    gross = ReturnSeries(timed.returns + timed.costs, timed.exposures)
    net = replace(gross, returns=gross.returns + gains[ShortfallCause.COSTS])
    after[ShortfallCause.TIMING] = timed
    after[ShortfallCause.ASSUMED_COSTS] = gross
    after[ShortfallCause.COSTS] = net
    after[ShortfallCause.RESIDUAL] = ReturnSeries(window.returns(), window.exposures())
    return StageBook(intended, after)


def waterfall(window: JournalWindow, stage_books: StageBook) -> Waterfall:
    books = [stage_books.intended, *stage_books.after.values()]
    credited = [(book, with_interest(window, book)) for book in books]
    effects = (
        Shortfall(
            cause,
            compounded(after.returns) - compounded(before.returns),
            float(after.exposures.mean() - before.exposures.mean()),
            compare(after_credited, before_credited),
            compounded(after_credited) - compounded(before_credited),
        )
        for cause, ((before, before_credited), (after, after_credited)) in zip(
            stage_books.after, pairwise(credited), strict=True
        )
    )
    first, last = books[0], books[-1]
    return Waterfall(
        compounded(first.returns),
        compounded(last.returns),
        float(first.exposures.mean()),
        float(last.exposures.mean()),
        tuple(effects),
    )


def _shares(
    window: JournalWindow, day: RecordedDay, decision: Decision | None, seen: InputRow | None
) -> Floats:
    """The shares of the intended book, then of the book after each cause that trades."""
    matrix = window.matrix
    traded: dict[ShortfallCause, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for row in day.fills:
        fill = row.fill
        if row.day == day.day and not _was_seen(row, decision, seen):
            cause = _CAUSE_OF.get(fill.cause, ShortfallCause.UNFILLED)
            traded[cause][fill.symbol] += signed_shares(fill)
    changes = [matrix.vector(traded[cause]) for cause in _LATER_TRADES]
    if decision is None or seen is None:
        filled = matrix.vector(shares_held(day.closing)) - np.sum(changes, axis=0)
        planned = [filled] * 4
    else:
        book, stages = window.journal.load(seen.document_hash, RiskInputs).book, decision.books

        def shares(symbol: str, weight: float) -> float:
            if per_share := book.weight(symbol, 1):
                return weight / per_share
            # It had no price when the manager asked for it.
            close = matrix.price(symbol, day.row)
            return weight * day.equity / close if close else 0.0

        unvalued = {s: float(n) for s, n in book.shares.items() if not book.weight(s, 1)}
        planned = [
            matrix.vector(unvalued | {s: shares(s, w) for s, w in weights.items() if w})
            for weights in (stages.intended, stages.sized, stages.screened, stages.final)
        ]
        filled = matrix.vector(book.shares) + matrix.vector(traded[ShortfallCause.UNFILLED])
    return np.vstack([*planned, np.cumsum([filled, *changes], axis=0)]).clip(min=0)


def _was_seen(row: FillRow, decision: Decision | None, seen: InputRow | None) -> bool:
    """What was sold before the manager looked is already absent from its books."""
    if seen is None or decision is None or row.fill.cause.is_agent:
        return False
    # On a simulated clock the look and the tick after it share one instant.
    return row.at < seen.at or (row.at == seen.at and row.symbol not in decision.books.before)


def _gains_over_the_close(window: JournalWindow) -> dict[ShortfallCause, Floats]:
    """What each day's fills made against trading at its close, as a share of opening equity."""
    gains = {cause: np.zeros(len(window.days)) for cause in ShortfallCause}
    for each in fill_gains(window):
        at, cause = each.day_index, _CAUSE_OF.get(each.row.fill.cause, ShortfallCause.TIMING)
        gains[cause][at] += each.gain / window.days[at].opening_equity
        gains[ShortfallCause.COSTS][at] -= each.cost / window.days[at].opening_equity
    return gains
