"""Prices as the journal recorded them each evening, so that scoring needs no source."""

from collections import defaultdict
from datetime import date

import numpy as np

from steward.journal.database import Between, Journal
from steward.journal.tables import BarsRow
from steward.market.bars import Bar, Bars
from steward.market.returns import EQUAL_WEIGHT, Returns


def recorded_bars(journal: Journal, first: date, last: date) -> dict[str, Bars]:
    """Every symbol's bars from `first` to `last`, both included, as they traded."""
    hashes = {row.day: row.document_hash for row in journal.rows(BarsRow, day=Between(first, last))}
    days: dict[str, list[date]] = defaultdict(list)
    values: dict[str, list[tuple[float | None, ...]]] = defaultdict(list)
    with journal.batch():
        for day, body in sorted(hashes.items()):
            for symbol, b in journal.load(body, dict[str, Bar]).items():
                days[symbol].append(day)
                values[symbol].append(
                    (b.open, b.high, b.low, b.close, b.volume, b.split, b.dividend)
                )
    return {
        symbol: Bars(
            np.array(days[symbol], dtype="datetime64[D]"),
            *np.array(values[symbol], dtype=np.float64).T.copy(),
        )
        for symbol in sorted(days)
    }


def recorded_benchmark(journal: Journal, last: date) -> str:
    """The benchmark in force on the last recorded day up to `last`."""
    row = journal.latest(BarsRow, day=Between(last=last))
    return row.benchmark if row and row.benchmark else EQUAL_WEIGHT


def recorded_returns(journal: Journal, first: date, last: date) -> Returns:
    return Returns(recorded_bars(journal, first, last), recorded_benchmark(journal, last))
