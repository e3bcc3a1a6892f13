"""One window of the journal. Every query is bounded by day, so a longer journal costs no more."""

from bisect import bisect_left
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any, TypeVar

import numpy as np
from sqlmodel import col, func, select

from steward.core.orders import Goal
from steward.errors import InputError
from steward.market.bars import Floats
from steward.memory.journal import Journal
from steward.memory.provenance import Provenance, read_provenance
from steward.memory.records import Snapshot
from steward.memory.tables import BarsRow, CloseRow, FillRow, GoalRow, Row, StepRow
from steward.replay.prices import recorded_bars
from steward.replay.rescore.grid import Grid

R = TypeVar("R", bound=Row)


@dataclass(frozen=True, slots=True)
class Day:
    """From one recorded close to the next. After an outage that is several sessions."""

    day: date
    start: int
    """The grid's row for the close before, or -1 on the journal's first day."""
    row: int
    opening: Snapshot | None
    opening_equity: float
    closing: Snapshot
    equity: float
    fills: tuple[FillRow, ...]


@dataclass(frozen=True, slots=True, eq=False)
class Record:
    journal: Journal
    provenance: Provenance
    days: tuple[Day, ...]
    grid: Grid
    cash_rates: tuple[float | None, ...]
    """Yearly, for each row of the grid."""
    goals: dict[str, Goal]

    @property
    def first(self) -> date:
        """The day after the opening close, so that what happened in an outage is counted."""
        day = self.days[0]
        return self.grid.days[day.start] + timedelta(1) if day.opening else day.day

    @property
    def last(self) -> date:
        return self.days[-1].day

    @property
    def sessions(self) -> int:
        return self.days[-1].row - self.days[0].start

    def rows(self, table: type[R], *conditions: Any) -> list[R]:
        return _rows(self.journal, table, self.first, self.last, *conditions)

    def row_of(self, day: date) -> int:
        """The grid's row for that day, or for the next session."""
        return bisect_left(self.grid.days, day)

    def returns(self) -> Floats:
        return np.array([day.equity / day.opening_equity - 1 for day in self.days])

    def exposures(self) -> Floats:
        return np.array([day.closing.invested for day in self.days])

    def benchmark_returns(self) -> Floats:
        return np.array([self.grid.benchmark_return(day.start, day.row) for day in self.days])

    def cash_rate(self) -> Floats:
        """For each day, the yearly rate that pays in one session what cash earned over its span."""
        known, carried = 0.0, []
        for rate in self.cash_rates:
            known = known if rate is None else rate
            carried.append(1 + known)
        return np.array([np.prod(carried[day.start + 1 : day.row + 1]) - 1 for day in self.days])

    def settings(self, day: date, section: str) -> dict[str, Any]:
        """One section of the settings that were in force on that day."""
        query = select(StepRow.settings_hash).where(StepRow.day <= day)
        found = self.journal.first(query.order_by(col(StepRow.day).desc(), col(StepRow.id).desc()))
        return self.journal.load(found, dict[str, Any]).get(section, {}) if found else {}


def read_record(
    journal: Journal, first: date | None = None, last: date | None = None
) -> Record | None:
    """None until a day has both a close and its evening's prices. Nothing after `last` is read."""
    if first and last and first > last:
        raise InputError(f"--from {first} is after --to {last}. Swap them.")
    with journal.batch():
        provenance = read_provenance(journal)
        earliest, latest = _close(journal, date.max, newest=False), _close(journal, date.max)
        if provenance is None or earliest is None or latest is None:
            return None
        start, end = first or earliest.day, last or latest.day
        closes = _rows(journal, CloseRow, start, end, *_scorable())
        if not closes:
            raise InputError(
                f"The journal has no closed day from {first or 'its start'} to "
                f"{last or 'its end'}. It runs from {earliest.day} to {latest.day}: choose dates "
                "inside that."
            )
        return _record(journal, provenance, _close(journal, closes[0].day), closes)


def _record(
    journal: Journal, provenance: Provenance, base: CloseRow | None, closes: list[CloseRow]
) -> Record:
    since, last = (base or closes[0]).day, closes[-1].day
    first = since + timedelta(1) if base else since
    marks = _rows(journal, BarsRow, since, last)
    grid = Grid(
        [mark.day for mark in marks],
        recorded_bars(journal, since, last),
        marks[-1].benchmark,
        [mark.benchmark_return for mark in marks],
    )
    dates = [close.day for close in closes]
    fills: list[list[FillRow]] = [[] for _ in closes]
    for fill in _rows(journal, FillRow, first, last):
        fills[bisect_left(dates, fill.day)].append(fill)

    days, start, opening = [], 0 if base else -1, base.snapshot if base else None
    for close, filled in zip(closes, fills, strict=True):
        now, row = close.snapshot, bisect_left(grid.days, close.day)
        equity = float(now.equity or 0)
        before = float(opening.equity or 0) if opening else now.previous_equity or equity
        days.append(Day(close.day, start, row, opening, before, now, equity, tuple(filled)))
        start, opening = row, now
    goals = {row.key: row.goal for row in _rows(journal, GoalRow, first, last)}
    rates = tuple(mark.cash_rate for mark in marks)
    return Record(journal, provenance, tuple(days), grid, rates, goals)


def _scorable() -> tuple[Any, ...]:
    marked = select(BarsRow.id).where(BarsRow.day == CloseRow.day).exists()
    # Money is stored as text, which SQLite turns into a number for arithmetic.
    return marked, func.json_extract(CloseRow.snapshot, "$.equity") + 0 > 0


def _close(journal: Journal, before: date, newest: bool = True) -> CloseRow | None:
    order = col(CloseRow.day).desc() if newest else col(CloseRow.day).asc()
    return journal.first(
        select(CloseRow).where(CloseRow.day < before, *_scorable()).order_by(order)
    )


def _rows(journal: Journal, table: type[R], first: date, last: date, *conditions: Any) -> list[R]:
    query = select(table).where(col(table.day).between(first, last), *conditions)
    return journal.all(query.order_by(col(table.day), col(table.id)))
