"""What a data folder was understood to hold, and where it departs from the exchange's calendar."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime

import numpy as np

from steward.data.files.data_warnings import DataWarning, data_warnings, file_name
from steward.data.files.folder import DataFolder
from steward.errors import InputError
from steward.market.bars import Moments
from steward.market.calendar import Calendar
from steward.market.evidence import MACRO_SERIES
from steward.market.exchanges import MarketSettings


@dataclass(frozen=True, slots=True)
class Gap:
    """Consecutive sessions with no bar."""

    first: date
    last: date
    sessions: int


@dataclass(frozen=True, slots=True)
class FileCheck:
    file: str
    columns: dict[str, str]
    date_order: str
    notes: list[str]


@dataclass(frozen=True, slots=True)
class TableCheck:
    """How one file was read, whether it holds prices or anything else."""

    file: str
    encoding: str
    times: str
    columns: dict[str, str]
    """The field that each heading was read as."""
    unused_columns: list[str]
    notes: list[str]


@dataclass(frozen=True, slots=True)
class SymbolCheck:
    symbol: str
    rows: int
    first: date
    last: date
    last_close: float
    sector: str
    leverage: float
    lot: int
    splits: dict[date, float]
    dividends: int
    intraday_minutes: int | None
    gaps: list[Gap]
    closed_days: list[date]
    """Days with a bar on which the exchange was shut."""
    files: list[FileCheck]


@dataclass(frozen=True, slots=True)
class EvidenceCheck:
    name: str
    count: int
    first_known: datetime
    last_known: datetime


@dataclass(frozen=True, slots=True)
class DataCheck:
    exchange: str
    generated: bool
    symbols: list[SymbolCheck]
    evidence: list[EvidenceCheck]
    missing_series: list[str]
    cautions: list[DataWarning]
    files: list[TableCheck]


def check_data(folder: DataFolder, market: MarketSettings) -> DataCheck:
    first = min(bars.day(0) for bars in folder.daily.values())
    last = max(bars.day(-1) for bars in folder.daily.values())
    sessions, closed = _open_and_closed(Calendar(market.exchange), first, last)
    files: dict[str, list[FileCheck]] = {symbol: [] for symbol in folder.daily}
    for each in folder.readings:
        files[each.symbol].append(
            FileCheck(each.path.name, each.columns, each.date_order, each.notes)
        )
    series = folder.macro.observations if folder.macro else {}
    return DataCheck(
        market.exchange,
        folder.generated,
        [_symbol(folder, symbol, sessions, closed, files[symbol]) for symbol in folder.daily],
        _evidence(folder),
        [name for name in MACRO_SERIES if not series.get(name)],
        data_warnings(folder, market),
        [
            TableCheck(file_name(folder, path), r.encoding, r.times, r.taken, r.unused, r.notes)
            for path, r in folder.log.items()
        ],
    )


def _open_and_closed(calendar: Calendar, first: date, last: date) -> tuple[Moments, Moments]:
    """Days that the calendar does not cover are neither: vendors' histories go further back."""
    sessions: list[date] = []
    closed: list[date] = []
    for day in map(date.fromordinal, range(first.toordinal(), last.toordinal() + 1)):
        with suppress(InputError):
            (sessions if calendar.session(day) else closed).append(day)
    return np.array(sessions, "M8[D]"), np.array(closed, "M8[D]")


def _symbol(
    folder: DataFolder, symbol: str, sessions: Moments, closed: Moments, files: list[FileCheck]
) -> SymbolCheck:
    bars, instrument = folder.daily[symbol], folder.instruments[symbol]
    expected = sessions[(sessions >= bars.days[0]) & (sessions <= bars.days[-1])]
    missing = np.flatnonzero(~np.isin(expected, bars.days))
    runs = np.split(missing, np.flatnonzero(np.diff(missing) > 1) + 1) if len(missing) else []
    within = folder.intraday.get(symbol)
    return SymbolCheck(
        symbol=symbol,
        rows=len(bars),
        first=bars.day(0),
        last=bars.day(-1),
        last_close=float(bars.close[-1]),
        sector=instrument.sector,
        leverage=instrument.leverage,
        lot=instrument.lot,
        splits={
            bars.day(n): float(bars.split[n]) for n in np.flatnonzero(bars.split != 1).tolist()
        },
        dividends=int((bars.dividend > 0).sum()),
        intraday_minutes=within.minutes if within else None,
        gaps=[Gap(expected[run[0]].item(), expected[run[-1]].item(), len(run)) for run in runs],
        closed_days=bars.days[np.isin(bars.days, closed)].tolist(),
        files=files,
    )


def _evidence(folder: DataFolder) -> list[EvidenceCheck]:
    series = folder.macro.observations if folder.macro else {}
    known = {f"macro {name}": [v.known_at for v in values] for name, values in series.items()}
    known["headlines"] = [item.known_at for item in folder.news.items] if folder.news else []
    known["posts"] = [item.known_at for item in folder.social.items] if folder.social else []
    known["ownership"] = [holding.known_at for holding in folder.ownership]
    reports = folder.earnings.reports.values() if folder.earnings else ()
    known["earnings dates"] = [known_at for each in reports for known_at, _ in each]
    if companies := folder.sources().companies:
        ever = datetime(1900, 1, 1, tzinfo=UTC), datetime(2200, 1, 1, tzinfo=UTC)
        known["filings"] = [
            filing.known_at for name in folder.daily for filing in companies.filings(name, *ever)
        ]
    return [EvidenceCheck(name, len(at), min(at), max(at)) for name, at in known.items() if at]
