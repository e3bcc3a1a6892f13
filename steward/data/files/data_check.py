"""What a data folder was understood to hold, and cautions about what may mislead a result."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime
from pathlib import Path

import numpy as np

from steward.core.instruments import UNKNOWN_SECTOR
from steward.data.files.file_settings import SETTINGS_FILE, unmatched_entries
from steward.data.files.folder import DataFolder
from steward.data.files.read_log import FileReport
from steward.errors import InputError
from steward.market.bars import Moments
from steward.market.calendar import Calendar
from steward.market.evidence import MACRO_SERIES
from steward.market.exchanges import MarketSettings, listed_on
from steward.market.listings import DELISTING_RULE

_SHORTEST_TREND_DAYS = 50
_INDEX = re.compile(r"\^.+|SPX|NDX|DJI|VIX")
_OTHER_MARKET = re.compile(r".+\.[A-Z]{1,4}|([A-Z]{2}\.?)?\d{4,6}|\d+")
# What an unused heading may contain if it is in fact a field that was not found.
_LOOKS_LIKE = {
    "leverage": "lever|multipl|invers|factor|direction",
    "sector": "sector|industry",
    "lot": r"(\b|_|board)lot",
    "split": "split|factor|cfac|fac(pr|shr)|bonus|复权|送|转增",
    "dividend": r"(\b|_|cash|dly)div(?!erg)|dividend|分红|派息",
    "adjusted": "adj",
    "volume": r"vol(ume|\b)",
    "symbol": r"symbol|ticker|\btic\b|代码",
    "known_at": "known|vintage|releas|publish",
}


@dataclass(frozen=True, slots=True)
class DataWarning:
    kind: str
    names: list[str]
    """The symbols or files that it concerns."""
    advice: str
    """Worded to follow the names."""


def data_warnings(
    folder: DataFolder, market: MarketSettings, last: date | None = None
) -> list[DataWarning]:
    """For a run that ends on `last`, or else with the data."""
    daily, currency = folder.daily, market.conventions.currency
    symbols = [symbol for symbol in market.universe or daily if symbol in daily]
    last = min(last or date.max, max(bars.day(-1) for bars in daily.values()))
    found = (
        DataWarning(
            "not_read",
            [str(entry.relative_to(folder.path)) for entry in folder.unread()],
            "not read. Data comes in CSV, Parquet or .xlsx files, and prices need a date, open, "
            f"high, low and close. {SETTINGS_FILE} can name the columns.",
        ),
        *_file_warnings(folder),
        DataWarning(
            "unmatched_settings",
            unmatched_entries(folder.path),
            f"in {SETTINGS_FILE}, but no such file. Give its path from there, like bars/AAPL.csv.",
        ),
        DataWarning(
            "ends_early",
            [s for s in symbols if daily[s].day(-1) < last and s not in folder.stated_delistings],
            f"prices end before {last}. {DELISTING_RULE} If the company still trades, update the "
            "file.",
        ),
        DataWarning(
            "never_member",
            [s for s in symbols if folder.membership and s not in folder.membership.spells],
            "not in membership.csv, so never bought. To trade one, give it a row with no dates.",
        ),
        DataWarning(
            "short_history",
            [symbol for symbol in symbols if len(daily[symbol]) <= _SHORTEST_TREND_DAYS],
            f"too short a history. The rules see no trend before {_SHORTEST_TREND_DAYS} days; "
            "a year before the first day traded gives every indicator.",
        ),
        DataWarning(
            "index",
            list(filter(_INDEX.fullmatch, symbols)),
            "an index, which would be bought like a stock. Remove the file, or list the other "
            "symbols in market.universe.",
        ),
        DataWarning(
            "other_market",
            [s for s in symbols if _OTHER_MARKET.fullmatch(s) and listed_on(s) != market.exchange],
            f"listed elsewhere, but would trade in {currency} on {market.exchange}'s calendar.",
        ),
        DataWarning(
            "unknown_sector",
            [symbol for symbol in symbols if folder.instruments[symbol].sector == UNKNOWN_SECTOR],
            "no known sector, so they share one sector's cap. Give each its sector, and any "
            "leverage, in symbols.csv.",
        ),
        DataWarning(
            "no_benchmark",
            [] if market.benchmark_symbol in daily else [market.benchmark_symbol],
            "no prices for this benchmark, so the mean of your symbols stands in for it.",
        ),
    )
    return [warning for warning in found if warning.names]


def file_name(folder: DataFolder, path: Path) -> str:
    return path.name if path == folder.path else path.relative_to(folder.path).as_posix()


def _file_warnings(folder: DataFolder) -> list[DataWarning]:
    names: dict[tuple[str, str], list[str]] = {}
    for path, problem in folder.bad_workbooks.items():
        names["not_read", f"not read. {problem}"] = [file_name(folder, path)]
    for path, report in folder.log.items():
        for caution in (report.cautions | _unused_column(report)).items():
            names.setdefault(caution, []).append(file_name(folder, path))
    return [DataWarning(kind, files, advice) for (kind, advice), files in names.items()]


def _unused_column(report: FileReport) -> dict[str, str]:
    missing = set(report.wanted) - set(report.taken.values())
    if "adjusted" not in missing:  # The adjusted close shows both kinds of event.
        missing -= {"split", "dividend"}
    doubts = [
        f"{heading[:40]!r} ({field}?)"
        for field, pattern in _LOOKS_LIKE.items()
        if field in missing
        for heading in report.unused
        if re.search(pattern, heading, re.IGNORECASE)
    ]
    advice = (
        f"not read, though it may matter: {', '.join(doubts[:5])}. If it does, rename the column "
        f"or name it under columns in {SETTINGS_FILE}."
    )
    return {"unused_column": advice} if doubts else {}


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
