"""The bars from before the record began, so that a replayed desk gets a full price history.

A symbol's are stored once, on the first morning that charts it. The evenings add the rest.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from datetime import date, datetime
from typing import ClassVar

import numpy as np

from steward.journal.database import Journal, document
from steward.journal.prices import recorded_bars
from steward.journal.records import Step
from steward.journal.tables import DocumentRow, InputRow
from steward.market.bars import Bars

_COLUMNS = [field.name for field in fields(Bars)][1:]
# So that no document outgrows a line of a bundle.
_SYMBOLS_A_DOCUMENT = 200


@dataclass(frozen=True, slots=True)
class EarlierBars:
    journal_key: ClassVar[str] = "EarlierBars"

    symbols: dict[str, tuple[list[date], dict[str, list[float | None]]]]
    """Each one's days, and its columns by name, as they traded."""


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
            history[symbol] = _merged(history[symbol], earlier) if symbol in history else earlier
    return history


def _merged(*both: Bars) -> Bars:
    days, rows = np.unique(np.concatenate([bars.days for bars in both]), return_index=True)
    return Bars(days, *(np.concatenate([getattr(b, n) for b in both])[rows] for n in _COLUMNS))
