"""From the benchmark's return to the account's, in parts that add up exactly.

Each part is the difference between two series of daily returns that differ only by it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import pairwise

import numpy as np

from steward.core.orders import Cause
from steward.market.bars import Floats
from steward.statistics.paired import PairedTest, compare
from steward.statistics.performance import blend, compounded
from steward.studies.attribution.books import FillGain, holding_gains, signed_shares
from steward.studies.journal_window import JournalWindow

_PROTECTIVE = Cause.STOP, Cause.BREAKER


class ReturnSource(StrEnum):
    EXPOSURE = "exposure"
    """Holding the benchmark at the mean net exposure, and cash with interest."""
    TIMING = "exposure_timing"
    """Holding it at each day's own exposure."""
    SELECTION = "selection"
    """Holding the account's names in its place."""
    STOPS = "stops"
    """The price of each sale by a stop or the breaker, against that day's close."""
    COSTS = "costs"
    OTHER = "other"
    """What the recorded prices and fills do not explain, such as a deposit."""
    INTEREST = "interest"
    """What idle cash was credited above and never paid."""


@dataclass(frozen=True, slots=True)
class ReturnPart:
    source: ReturnSource
    total_return: float
    daily: PairedTest


@dataclass(frozen=True, slots=True)
class ReturnBreakdown:
    """The benchmark's return plus the parts is the account's."""

    benchmark_return: float
    parts: tuple[ReturnPart, ...]
    account_return: float

    def of(self, source: ReturnSource) -> float:
        return next(part.total_return for part in self.parts if part.source is source)


def breakdown(window: JournalWindow, fills: Sequence[FillGain], exposure: float) -> ReturnBreakdown:
    """`exposure` is the mean net exposure. An unknown return of the benchmark counts as zero."""
    market, interest = np.nan_to_num(window.benchmark_returns()), window.interest()
    equity = np.array([day.opening_equity for day in window.days])
    overnight = np.array([day.opening.net_exposure if day.opening else 0 for day in window.days])
    held = np.array([holding_gains(window, day).sum() for day in window.days])
    traded, traded_market, stopped, costs = np.zeros((4, len(equity)))
    for each in fills:
        costs[each.day_index] += each.cost
        if each.row.fill.cause in _PROTECTIVE:
            stopped[each.day_index] += each.gain
        else:
            traded[each.day_index] += each.gain
            traded_market[each.day_index] += _gain_in_the_benchmark(window, each)

    chosen = interest + (held + traded) / equity
    after: dict[ReturnSource, Floats] = {
        ReturnSource.EXPOSURE: blend(market, exposure, window.cash_rate()),
        ReturnSource.TIMING: interest + overnight * market + traded_market / equity,
        ReturnSource.SELECTION: chosen,
        ReturnSource.STOPS: chosen + stopped / equity,
        ReturnSource.COSTS: chosen + (stopped - costs) / equity,
        ReturnSource.OTHER: window.returns() + interest,
        ReturnSource.INTEREST: window.returns(),
    }
    parts = (
        ReturnPart(source, compounded(later) - compounded(earlier), compare(later, earlier))
        for source, (earlier, later) in zip(after, pairwise([market, *after.values()]), strict=True)
    )
    return ReturnBreakdown(compounded(market), tuple(parts), compounded(window.returns()))


def _gain_in_the_benchmark(window: JournalWindow, each: FillGain) -> float:
    """What the same exposure in the benchmark made from the time of a fill to the close."""
    row, day, matrix = each.row, window.days[each.day_index], window.matrix
    then = window.row_of(row.day)
    if not row.benchmark_price or not (close := matrix.price(matrix.benchmark, then)):
        return 0.0
    positions = (*day.closing.positions, *(day.opening.positions if day.opening else ()))
    leverage = next((p.leverage for p in positions if p.symbol == row.symbol), 1.0)
    growth = close / row.benchmark_price * (1 + matrix.benchmark_return(then, day.row))
    return signed_shares(row.fill) * float(row.fill.price) * leverage * (growth - 1)
