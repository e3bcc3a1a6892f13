"""Cautions about data that can be read but may make a result misleading."""

import re
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from steward.core.instruments import UNKNOWN_SECTOR
from steward.data.files.file_settings import SETTINGS_FILE, unmatched_entries
from steward.data.files.folder import DataFolder
from steward.data.files.read_log import FileReport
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
