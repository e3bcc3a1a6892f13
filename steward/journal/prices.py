"""Prices as the journal recorded them, so that scoring and replay need no source.

Each evening stores that day's bars. A symbol's earlier ones are stored once, on the first morning
that charts it, so that a replayed desk gets a full price history.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from datetime import date, datetime
from typing import ClassVar

import numpy as np

from steward.journal.database import Between, Journal, document
from steward.journal.records import Step
from steward.journal.tables import BarsRow, DocumentRow, InputRow
from steward.market.bars import Bar, Bars
from steward.market.returns import EQUAL_WEIGHT, Returns

_COLUMNS = [field.name for field in fields(Bars)][1:]
# So that no document outgrows a line of a bundle.
_SYMBOLS_A_DOCUMENT = 200


@dataclass(frozen=True, slots=True)
class EarlierBars:
    journal_key: ClassVar[str] = "EarlierBars"

    symbols: dict[str, tuple[list[date], dict[str, list[float | None]]]]
    """Each one's days, and its columns by name, as they traded."""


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


def history_rows(
    bars: Mapping[str, Bars], day: date, at: datetime
) -> Iterator[tuple[DocumentRow, InputRow]]:
    symbols = sorted(bars)
    for start in range(0, len(symbols), _SYMBOLS_A_DOCUMENT):
        part = {
            s: (bars[s].days.tolist(), {name: getattr(bars[s], name).tolist() for name in _COLUMNS})
            for s in symbols[start : start + _SYMBOLS_A_DOCUMENT]
        }
        body, name = document(EarlierBars(part)), EarlierBars.journal_key
        yield body, InputRow(day=day, at=at, step=Step.MORNING, name=name, document_hash=body.hash)


def recorded_history(journal: Journal) -> dict[str, Bars]:
    """Every bar that the record holds, as it traded."""
    history = recorded_bars(journal, date.min, date.max)
    for found in journal.values(InputRow.document_hash, name=EarlierBars.journal_key):
        for symbol, (days, columns) in journal.load(found, EarlierBars).symbols.items():
            values = (np.array(columns[name], dtype=np.float64) for name in _COLUMNS)
            earlier = Bars(np.array(days, dtype="datetime64[D]"), *values)
            history[symbol] = history[symbol].joined(earlier) if symbol in history else earlier
    return history
