"""A range of the journal's days, with its prices. A longer journal costs no more to read."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any, TypeVar

import numpy as np

from steward.core.orders import Goal
from steward.errors import InputError
from steward.journal.database import Between, Journal
from steward.journal.prices import recorded_bars
from steward.journal.provenance import Provenance, read_provenance
from steward.journal.records import Snapshot
from steward.journal.study_queries import first_scorable_close, last_scorable_close, scorable_closes
from steward.journal.tables import BarsRow, CloseRow, FillRow, GoalRow, Row, StepRow
from steward.market.bars import Bars, Floats
from steward.market.calendar import check_period
from steward.statistics.performance import cash_returns

R = TypeVar("R", bound=Row)


class PriceMatrix:
    """A symbol with no bar on a day stays at its last close. Before its first, it has no price."""

    def __init__(
        self,
        days: Sequence[date],
        bars: Mapping[str, Bars],
        benchmark: str,
        benchmark_returns: Sequence[float | None],
    ) -> None:
        self.days, self.bars, self.benchmark = tuple(days), bars, benchmark
        self.columns = {symbol: column for column, symbol in enumerate(bars)}
        shape = len(days), len(bars)
        self.close: Floats = np.zeros(shape)
        self._traded = np.zeros(shape, dtype=bool)
        growth, stamps = np.ones(shape), np.array(days, dtype="datetime64[D]")
        for column, series in enumerate(bars.values()):
            rows = stamps.searchsorted(series.days)
            worth = (series.close + series.dividend) * series.split
            growth[rows[1:], column] = worth[1:] / series.close[:-1]
            latest = series.days.searchsorted(stamps, side="right") - 1
            self.close[:, column] = np.where(latest >= 0, series.close[latest], 0.0)
            self._traded[rows, column] = True
        self._index = np.cumprod(growth, axis=0)
        self._benchmark_growth = 1 + np.array(benchmark_returns, dtype=np.float64)
        if (own := self.columns.get(benchmark)) is not None:
            # Its own prices bridge a missing bar or a long outage; the daily figures do not.
            priced = np.append(False, self.close[:-1, own] > 0)
            self._benchmark_growth[priced] = growth[priced, own]

    def vector(self, by_symbol: Mapping[str, float]) -> Floats:
        """One value for each column. Symbols that have no prices are left out."""
        values = np.zeros(len(self.columns))
        for symbol, value in by_symbol.items():
            if symbol in self.columns:
                values[self.columns[symbol]] = value
        return values

    def price(self, symbol: str, row: int) -> float:
        """The symbol's close in that row, or zero where there is none."""
        return float(self.close[row, self.columns[symbol]]) if symbol in self.columns else 0.0

    def growth(self, start: int, end: int) -> Floats:
        """What one unit of money in each symbol became, close to close, with dividends."""
        growth: Floats = self._index[end] / self._index[max(start, 0)]
        return growth

    def benchmark_return(self, start: int, end: int) -> float:
        return float(self._benchmark_growth[start + 1 : end + 1].prod()) - 1

    def excess_return(self, symbols: Sequence[str], row: int, horizon: int) -> Floats:
        """Over the benchmark, from that row's close. NaN without a bar at both ends."""
        end, found = row + horizon, np.full(len(symbols), np.nan)
        if end >= len(self.days):
            return found
        own = np.where(self._traded[row] & self._traded[end], self.growth(row, end) - 1, np.nan)
        for at, symbol in enumerate(symbols):
            if symbol in self.columns:
                found[at] = own[self.columns[symbol]]
        found -= self.benchmark_return(row, end)
        return found


@dataclass(frozen=True, slots=True)
class RecordedDay:
    """From one recorded close to the next. After an outage that is several sessions."""

    day: date
    start: int
    """The price matrix's row for the close before, or -1 on the journal's first day."""
    row: int
    opening: Snapshot | None
    opening_equity: float
    closing: Snapshot
    equity: float
    fills: tuple[FillRow, ...]


@dataclass(frozen=True, slots=True, eq=False)
class JournalWindow:
    journal: Journal
    provenance: Provenance
    days: tuple[RecordedDay, ...]
    matrix: PriceMatrix
    cash_rates: tuple[float | None, ...]
    """Yearly, for each row of the price matrix."""
    goals: dict[str, Goal]

    @property
    def first(self) -> date:
        """The day after the opening close, so that what happened in an outage is counted."""
        day = self.days[0]
        return self.matrix.days[day.start] + timedelta(1) if day.opening else day.day

    @property
    def last(self) -> date:
        return self.days[-1].day

    @property
    def sessions(self) -> int:
        return self.days[-1].row - self.days[0].start

    def rows(self, table: type[R], **conditions: Any) -> list[R]:
        """The window's rows, by day. The conditions are those of `Journal.rows`."""
        return _rows(self.journal, table, self.first, self.last, **conditions)

    def row_of(self, day: date) -> int:
        """The price matrix's row for that day, or for the next session."""
        return bisect_left(self.matrix.days, day)

    def returns(self) -> Floats:
        return np.array([day.equity / day.opening_equity - 1 for day in self.days])

    def exposures(self) -> Floats:
        return np.array([day.closing.invested for day in self.days])

    def benchmark_returns(self) -> Floats:
        return np.array([self.matrix.benchmark_return(day.start, day.row) for day in self.days])

    def cash_rate(self) -> Floats:
        """For each day, the yearly rate that pays in one session what cash earned over its span."""
        known, carried = 0.0, []
        for rate in self.cash_rates:
            known = known if rate is None else rate
            carried.append(1 + known)
        return np.array([np.prod(carried[day.start + 1 : day.row + 1]) - 1 for day in self.days])

    def idle_cash(self) -> Floats:
        """The share of equity that was not invested as each day began."""
        return np.array([1 - day.opening.invested if day.opening else 1.0 for day in self.days])

    def interest(self) -> Floats:
        """What idle cash would have added to each day's return. A paper account is paid none."""
        return self.idle_cash() * cash_returns(self.cash_rate())

    def settings(self, day: date, section: str) -> dict[str, Any]:
        """One section of the settings that were in force on that day."""
        step = self.journal.latest(StepRow, day=Between(last=day))
        stored = self.journal.load(step.settings_hash, dict[str, Any]) if step else {}
        return dict(stored.get(section, {}))


def read_window(
    journal: Journal, first: date | None = None, last: date | None = None
) -> JournalWindow | None:
    """Reads the days up to `last`. None until a day has both a close and its evening's bars."""
    check_period(first, last)
    with journal.batch():
        provenance = read_provenance(journal)
        earliest, latest = first_scorable_close(journal), last_scorable_close(journal)
        if provenance is None or earliest is None or latest is None:
            return None
        start, end = first or earliest.day, last or latest.day
        closes = scorable_closes(journal, start, end)
        if not closes:
            raise InputError(
                f"The journal has no closed day from {first or 'its start'} to "
                f"{last or 'its end'}. It runs from {earliest.day} to {latest.day}: choose dates "
                "inside that."
            )
        return _window(journal, provenance, last_scorable_close(journal, closes[0].day), closes)


def _window(
    journal: Journal, provenance: Provenance, base: CloseRow | None, closes: list[CloseRow]
) -> JournalWindow:
    since, last = (base or closes[0]).day, closes[-1].day
    first = since + timedelta(1) if base else since
    marks = _rows(journal, BarsRow, since, last)
    matrix = PriceMatrix(
        [mark.day for mark in marks],
        recorded_bars(journal, since, last),
        marks[-1].benchmark,
        [mark.benchmark_return for mark in marks],
    )
    # What is booked after a day's close, such as an evening's write-off, shows in the next one.
    ends = [(close.day, close.at) for close in closes]
    fills: list[list[FillRow]] = [[] for _ in closes]
    for fill in _rows(journal, FillRow, since, last):
        booked = fill.day, fill.at
        if booked <= ends[-1] and not (base and booked <= (base.day, base.at)):
            fills[bisect_left(ends, booked)].append(fill)

    days, start, opening = [], 0 if base else -1, base.snapshot if base else None
    for close, filled in zip(closes, fills, strict=True):
        now, row = close.snapshot, bisect_left(matrix.days, close.day)
        equity = float(now.equity or 0)
        before = float(opening.equity or 0) if opening else now.previous_equity or equity
        days.append(RecordedDay(close.day, start, row, opening, before, now, equity, tuple(filled)))
        start, opening = row, now
    goals = {row.key: row.goal for row in _rows(journal, GoalRow, first, last)}
    rates = tuple(mark.cash_rate for mark in marks)
    return JournalWindow(journal, provenance, tuple(days), matrix, rates, goals)


def _rows(journal: Journal, table: type[R], first: date, last: date, **conditions: Any) -> list[R]:
    rows = journal.rows(table, day=Between(first, last), **conditions)
    return sorted(rows, key=lambda row: row.day)
