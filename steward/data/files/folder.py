"""A data folder, a plain folder of price files, or one price file."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import fields
from datetime import date, datetime, time
from functools import cached_property
from pathlib import Path

import numpy as np

from steward.core.corporate_actions import CorporateAction
from steward.core.instruments import Instrument
from steward.data.files.columns import MAX_SYMBOLS, too_many_symbols
from steward.data.files.headings import PRICES
from steward.data.files.instruments import default_instrument, read_instruments
from steward.data.files.intraday import in_daily_terms
from steward.data.files.news import NewsFiles, SocialFiles
from steward.data.files.prices import PriceFile, joined_daily, joined_intraday, read_prices
from steward.data.files.series import MacroFiles, read_ownership
from steward.data.files.symbols import bare_name, named_after_a_ticker
from steward.data.files.table import MissingColumns
from steward.errors import InputError
from steward.market.bars import Bars, IntradayBars, actions_in
from steward.market.calendar import Calendar
from steward.market.evidence import Ownership
from steward.market.sources import CompanySource, Sources
from steward.market.universe import DEFAULT_UNIVERSE

MAX_FILES = 20_000
_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".pq", ".gz")
_NOT_DATA = ("readme", "license", "notes", "generated")
_OTHER_FILES = ("symbols", "ownership")
_OTHER_FOLDERS = ("news", "social", "macro", "filings")


class DataFolder:
    """Prices are read at once; other evidence when it is first asked for."""

    def __init__(self, path: Path, calendar: Calendar | None = None, lot: int = 1) -> None:
        if not path.exists():
            raise InputError(f"{path} does not exist. Give a data folder or a price file.")
        self.path = path
        self._calendar = calendar
        self.generated = (path / "GENERATED").is_file()
        listing = self._file("symbols")
        listed = read_instruments(listing, lot) if listing else {}
        self.readings = self._read_prices(DEFAULT_UNIVERSE | listed)
        self.daily: dict[str, Bars] = {}
        self.intraday: dict[str, IntradayBars] = {}
        by_symbol: dict[str, list[PriceFile]] = {}
        for file in self.readings:
            by_symbol.setdefault(file.symbol, []).append(file)
        if len(by_symbol) > MAX_SYMBOLS:
            raise too_many_symbols(path)
        for symbol in sorted(by_symbol):
            self._add(symbol, by_symbol[symbol])
        self.instruments: dict[str, Instrument] = {
            symbol: listed.get(symbol) or default_instrument(symbol, lot) for symbol in self.daily
        }

    def bars(self, symbols: Sequence[str], through: date, count: int) -> dict[str, Bars]:
        found = ((s, self.daily[s].through(through, count)) for s in symbols if s in self.daily)
        return {symbol: bars for symbol, bars in found if len(bars)}

    def corporate_actions(self, symbols: Sequence[str], day: date) -> list[CorporateAction]:
        return actions_in(self.daily, symbols, day)

    def fingerprint(self, through: date) -> str:
        """Changes with any price up to that day, and with none after it."""
        hasher = hashlib.sha256()
        for symbol, whole in self.daily.items():
            if not len(bars := whole.through(through, len(whole))):
                continue
            columns = [getattr(bars, field.name) for field in fields(Bars)]
            if within := self.intraday.get(symbol):
                day_end = datetime.combine(bars.day(-1), time.max, self._get_calendar().zone)
                end = within.starts.searchsorted(np.datetime64(int(day_end.timestamp()), "s"))
                columns += [getattr(within, field)[:end] for field in ("starts", *PRICES)]
            hasher.update(f"{symbol} {len(bars)}".encode())
            for column in columns:
                hasher.update(column.tobytes())
        return hasher.hexdigest()

    def sources(self) -> Sources:
        news, social = [self.news] if self.news else [], [self.social] if self.social else []
        return Sources(self.instruments, self, news, social, self.macro, self._companies)

    def unread(self) -> list[Path]:
        """What lies among the prices and was passed over: workbooks, other tables, folders."""
        files = {price_file.path for price_file in self.readings}
        folders = {self.path, *(file.parent for file in files)} if self.path.is_dir() else set()
        entries = {entry for folder in folders for entry in _among_prices(_entries(folder))}
        return sorted(entries - files - folders)

    @cached_property
    def news(self) -> NewsFiles | None:
        files = _tables(self._part("news"))
        return NewsFiles(files, self.daily) if files else None

    @cached_property
    def social(self) -> SocialFiles | None:
        files = _tables(self._part("social"))
        return SocialFiles(files, self.daily) if files else None

    @cached_property
    def macro(self) -> MacroFiles | None:
        files = _tables(self._part("macro"))
        return MacroFiles(files) if files else None

    @cached_property
    def ownership(self) -> list[Ownership]:
        file = self._file("ownership")
        return read_ownership(file) if file else []

    @cached_property
    def _companies(self) -> CompanySource | None:
        filings = self._part("filings")
        if not filings.is_dir() and not self.ownership:
            return None
        from steward.data.edgar.folder import FilingFolder

        return FilingFolder(filings, self.ownership)

    def _add(self, symbol: str, files: list[PriceFile]) -> None:
        whole_days = [file for file in files if file.intraday is None]
        within_days = [(file, file.intraday) for file in files if file.intraday]
        # Days summed from the shortest bars are the fullest, and the first file to hold a day wins.
        within_days.sort(key=lambda pair: pair[1].minutes)
        finest = [r for r, part in within_days if part.minutes == within_days[0][1].minutes]
        bars = self.daily[symbol] = joined_daily(whole_days or finest)
        parts = []
        for file, part in within_days:
            if file not in finest:
                file.notes.append(f"not used: {finest[0].path.name} has shorter bars")
            elif whole_days:
                parts.append(in_daily_terms(part, bars, self._get_calendar(), file.notes))
            else:
                parts.append(part)
        if any(len(part.starts) for part in parts):
            self.intraday[symbol] = joined_intraday(parts)

    def _get_calendar(self) -> Calendar:
        self._calendar = self._calendar or Calendar()
        return self._calendar

    def _read_prices(self, known: Mapping[str, Instrument]) -> list[PriceFile]:
        """A table of something else is passed over, unless it stands in for a symbol's prices."""
        files: list[PriceFile] = []
        strays: list[InputError] = []
        for file in self._price_files():
            try:
                files += read_prices(file, self._get_calendar, known)
            except MissingColumns as error:
                beside_bars = file.parent == self.path and self._part("bars").is_dir()
                expected = named_after_a_ticker(file, known) and not beside_bars
                if expected or not error.fields >= {"open", "high", "low"}:
                    raise
                strays.append(error)
        if strays and not files:
            raise strays[0]
        if not files:
            raise InputError(
                f"{self.path} holds no price files. Put CSV or Parquet files such as AAPL.csv in "
                "it or in its bars folder; save workbooks as CSV, and unpack archives."
            )
        return files

    def _price_files(self) -> list[Path]:
        if not self.path.is_dir():
            return [self.path]
        usual = [self._part("bars"), self.path, self._part("intraday")]
        return _prices_in(usual) or _prices_in(_among_prices(_entries(self.path)))

    def _part(self, name: str) -> Path:
        found = (entry for entry in _entries(self.path) if entry.name.lower() == name)
        return next(found, self.path / name)

    def _file(self, name: str) -> Path | None:
        return next((file for file in _tables(self.path) if bare_name(file).lower() == name), None)


def _entries(folder: Path) -> list[Path]:
    try:
        entries = list(folder.iterdir()) if folder.is_dir() else []
    except OSError as error:
        raise InputError(f"Cannot list {folder}: {error.strerror}. Check its rights.") from None
    if len(entries) > MAX_FILES:
        raise InputError(f"{folder} holds over {MAX_FILES:,} files. Keep fewer in it.")
    # Hidden files and the lock files of spreadsheets are nobody's data.
    shown = (entry for entry in entries if not entry.name.startswith((".", "~$")))
    return sorted(entry for entry in shown if entry.stem.lower() not in _NOT_DATA)


def _prices_in(folders: list[Path]) -> list[Path]:
    return [file for folder in folders for file in _among_prices(_tables(folder))]


def _among_prices(entries: list[Path]) -> list[Path]:
    return [
        entry
        for entry in entries
        if bare_name(entry).lower() not in (_OTHER_FOLDERS if entry.is_dir() else _OTHER_FILES)
    ]


def _tables(folder: Path) -> list[Path]:
    return [
        file for file in _entries(folder) if file.suffix.lower() in _SUFFIXES and file.is_file()
    ]
