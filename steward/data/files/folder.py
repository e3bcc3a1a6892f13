"""A data folder, a plain folder of price files, or one price file."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, replace
from datetime import date, datetime, time, timedelta
from functools import cached_property, partial
from operator import call
from pathlib import Path

import numpy as np

from steward.core.corporate_actions import ActionKind, CorporateAction
from steward.core.instruments import Instrument
from steward.data.files.columns import MAX_SYMBOLS, too_many_symbols
from steward.data.files.file_settings import SETTINGS_FILE
from steward.data.files.headings import PRICES
from steward.data.files.instruments import default_instrument, read_instruments
from steward.data.files.news import NewsFiles, SocialFiles
from steward.data.files.prices import (
    PriceFile,
    in_daily_terms,
    joined_daily,
    joined_intraday,
    read_prices,
)
from steward.data.files.read_log import ReadLog, read_each
from steward.data.files.series import MacroFiles, read_ownership
from steward.data.files.symbol_dates import EarningsFile, read_delistings, read_membership
from steward.data.files.symbols import bare_name, named_after_a_ticker
from steward.data.files.table import MissingColumns
from steward.errors import InputError
from steward.market.bars import Bars, IntradayBars, Moments, actions_in
from steward.market.calendar import Calendar
from steward.market.evidence import Ownership
from steward.market.listings import Delisting, Membership, find_delistings
from steward.market.sources import BarsInMemory, CompanySource, Sources
from steward.market.universe import DEFAULT_UNIVERSE

MAX_FILES = 20_000
_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".pq", ".gz", ".xlsx")
_NOT_DATA = ("readme", "license", "notes", "generated")
_OTHER_FILES = ("symbols", "ownership", "membership", "delistings", "earnings")
_OTHER_FOLDERS = ("news", "social", "macro", "filings")


class DataFolder(BarsInMemory):
    """Prices are read at once; other evidence when it is first asked for."""

    def __init__(
        self, path: Path, calendar: Calendar | None = None, lot: int = 1, read_all: bool = False
    ) -> None:
        """With `read_all`, the other evidence is read now, and one error gives every problem."""
        if not path.exists():
            raise InputError(f"{path} does not exist. Give a data folder or a price file.")
        self.path = path
        self._calendar = calendar or Calendar()
        self.generated = (path / "GENERATED").is_file()
        self.log: ReadLog = {}
        """Every reader passes this to `read_table`. A file that is not in it counts as unread."""
        self.bad_workbooks: dict[Path, str] = {}
        self._asked_for: set[str] = set()
        self._as_read: dict[str, Bars] = {}
        self.daily: dict[str, Bars] = {}
        """Without the days of no trading, and those from a stated delisting on."""
        self.stated_delistings: dict[str, Delisting] = {}
        self.intraday: dict[str, IntradayBars] = {}
        listed: dict[str, Instrument] = {}

        def read_listing() -> None:
            if listing := self._file("symbols"):
                listed.update(read_instruments(listing, lot, self.log))

        steps: list[Callable[[], object]] = [read_listing, lambda: self._load_prices(listed)]
        if read_all:
            lazy = [n for n, kind in vars(DataFolder).items() if isinstance(kind, cached_property)]
            steps += [partial(getattr, self, name) for name in lazy]
        read_each(steps, call)
        self.instruments: dict[str, Instrument] = {
            symbol: listed.get(symbol) or default_instrument(symbol, lot) for symbol in self.daily
        }

    def corporate_actions(self, symbols: Sequence[str], day: date) -> list[CorporateAction]:
        ends = ((s, end) for s in symbols for end in self.delistings.get(s, ()) if end.day == day)
        paid = [CorporateAction(ActionKind.CASH_MERGER, s, day, cash=end.price) for s, end in ends]
        return actions_in(self.daily, symbols, day) + paid

    def fingerprint(self, through: date) -> str:
        """Changes with any price up to that day, and with none after it."""
        hasher = hashlib.sha256()
        for symbol, whole in self._as_read.items():
            if not len(bars := whole.through(through, len(whole))):
                continue
            columns = [getattr(bars, field.name) for field in fields(Bars)]
            if within := self.intraday.get(symbol):
                day_end = datetime.combine(bars.day(-1), time.max, self._calendar.zone)
                end = within.starts.searchsorted(np.datetime64(int(day_end.timestamp()), "s"))
                columns += [getattr(within, field)[:end] for field in ("starts", *PRICES)]
            hasher.update(f"{symbol} {len(bars)}".encode())
            for column in columns:
                hasher.update(column.tobytes())
        for symbol, stated in sorted(self.stated_delistings.items()):
            if stated.day <= through:
                hasher.update(f"{symbol} {stated.day} {stated.price}".encode())
        hasher.update(self.membership.describe(through).encode() if self.membership else b"")
        return hasher.hexdigest()

    def sources(self) -> Sources:
        news, social = [self.news] if self.news else [], [self.social] if self.social else []
        return Sources(
            self.instruments,
            self,
            news,
            social,
            self.macro,
            self._companies,
            self.membership,
            self.earnings,
        )

    def unread(self) -> list[Path]:
        """The files and folders from which nothing was taken, of the parts asked for so far."""
        if not self.path.is_dir():
            return []
        later = {*_OTHER_FILES, *_OTHER_FOLDERS} - self._asked_for
        top = [entry for entry in _entries(self.path) if bare_name(entry).lower() not in later]
        folders = {file.parent for file in self.log} - {self.path}
        folders |= {e for e in top if e.is_dir() and e.name.lower() in self._asked_for}
        # Filings are no tables, and are read one by one when an analyst needs them.
        inner = [e for each in folders if each.name.lower() != "filings" for e in _entries(each)]
        return sorted({*top, *inner} - folders - self.log.keys() - self.bad_workbooks.keys())

    @cached_property
    def news(self) -> NewsFiles | None:
        files = _tables(self._part("news"))
        return NewsFiles(files, self.daily, self._calendar.zone, self.log) if files else None

    @cached_property
    def social(self) -> SocialFiles | None:
        files = _tables(self._part("social"))
        return SocialFiles(files, self.daily, self._calendar.zone, self.log) if files else None

    @cached_property
    def macro(self) -> MacroFiles | None:
        files = _tables(self._part("macro"))
        return MacroFiles(files, self._calendar.zone, self.log) if files else None

    @cached_property
    def ownership(self) -> list[Ownership]:
        file = self._file("ownership")
        return read_ownership(file, self.log) if file else []

    @cached_property
    def membership(self) -> Membership | None:
        file = self._file("membership")
        return read_membership(file, self.log) if file else None

    @cached_property
    def delistings(self) -> dict[str, list[Delisting]]:
        """Those that are stated, and those that a long halt brings."""
        days = np.unique(
            np.concatenate([np.empty(0, "M8[D]"), *(b.days for b in self.daily.values())])
        )
        return find_delistings(self.daily, self.stated_delistings, days, self._is_session)

    @cached_property
    def earnings(self) -> EarningsFile | None:
        file = self._file("earnings")
        return EarningsFile(file, self._calendar.zone, self.log) if file else None

    @cached_property
    def _companies(self) -> CompanySource | None:
        filings = self._part("filings")
        if not filings.is_dir() and not self.ownership:
            return None
        from steward.data.edgar.folder import FilingFolder

        return FilingFolder(filings, self.ownership)

    def _is_session(self, day: date) -> bool:
        try:
            return self._calendar.session(day) is not None
        except InputError:  # Vendors' histories go further back than the calendar.
            return False

    def _load_prices(self, listed: Mapping[str, Instrument]) -> None:
        self.readings = self._read_prices({**DEFAULT_UNIVERSE, **listed})
        by_symbol: dict[str, list[PriceFile]] = {}
        for file in self.readings:
            by_symbol.setdefault(file.symbol, []).append(file)
        if len(by_symbol) > MAX_SYMBOLS:
            raise too_many_symbols(self.path)
        read_each(sorted(by_symbol), lambda symbol: self._add(symbol, by_symbol[symbol]))
        # Every step searches each symbol's days, which is quicker when equal ones are one array.
        shared: dict[bytes, Moments] = {}
        for symbol, bars in self.daily.items():
            days = shared.setdefault(bars.days.tobytes(), bars.days)
            self.daily[symbol] = replace(bars, days=days)
        if path := self._file("delistings"):
            self.stated_delistings = read_delistings(path, self.daily, self.log)
        for symbol, end in self.stated_delistings.items():
            bars = self.daily[symbol]
            self.daily[symbol] = bars.through(end.day - timedelta(1), len(bars))

    def _add(self, symbol: str, files: list[PriceFile]) -> None:
        whole_days = [file for file in files if file.intraday is None]
        within_days = [(file, file.intraday) for file in files if file.intraday]
        # Days summed from the shortest bars are the fullest, and the first file to hold a day wins.
        within_days.sort(key=lambda pair: pair[1].minutes)
        finest = [r for r, part in within_days if part.minutes == within_days[0][1].minutes]
        bars = self._as_read[symbol] = joined_daily(whole_days or finest)
        self.daily[symbol] = bars.traded()
        parts = []
        for file, part in within_days:
            if file not in finest:
                file.notes.append(f"not used: {finest[0].path.name} has shorter bars")
            elif whole_days:
                parts.append(in_daily_terms(part, bars, self._calendar, file.notes))
            else:
                parts.append(part)
        if any(len(part.starts) for part in parts):
            self.intraday[symbol] = joined_intraday(parts)

    def _read_prices(self, known: Mapping[str, Instrument]) -> list[PriceFile]:
        """Skips a workbook that fails, and any other table that is not meant to hold prices."""
        skipped: list[InputError] = []

        def read(file: Path) -> list[PriceFile]:
            try:
                return read_prices(file, self._calendar, known, self.log)
            except InputError as error:
                if _is_workbook(file):
                    self.bad_workbooks[file] = str(error)
                elif not self._is_other_table(file, error, known):
                    raise
                self.log.pop(file, None)
                skipped.append(error)
                return []

        files = [each for found in read_each(self._price_files(), read) for each in found]
        if skipped and not files:
            raise InputError("\n\n".join(map(str, skipped)))
        if not files:
            raise InputError(
                f"{self.path} holds no price files. Put CSV, Parquet or .xlsx files such as "
                "AAPL.csv in it or in its bars folder, and unpack archives."
            )
        return files

    def _is_other_table(
        self, file: Path, error: InputError, known: Mapping[str, Instrument]
    ) -> bool:
        if not isinstance(error, MissingColumns) or not error.fields >= {"open", "high", "low"}:
            return False
        beside_bars = file.parent == self.path and self._part("bars").is_dir()
        return beside_bars or not named_after_a_ticker(file, known)

    def _price_files(self) -> list[Path]:
        if not self.path.is_dir():
            return [self.path]
        usual = [self._part("bars"), self.path, self._part("intraday")]
        if not all(map(_is_workbook, files := _prices_in(usual))):
            return files
        return sorted({*files, *_prices_in(_among_prices(_entries(self.path)))})

    def _part(self, name: str) -> Path:
        self._asked_for.add(name)
        found = (entry for entry in _entries(self.path) if entry.name.lower() == name)
        return next(found, self.path / name)

    def _file(self, name: str) -> Path | None:
        self._asked_for.add(name)
        return next((file for file in _tables(self.path) if bare_name(file).lower() == name), None)


def _entries(folder: Path) -> list[Path]:
    try:
        entries = list(folder.iterdir()) if folder.is_dir() else []
    except OSError as error:
        raise InputError(f"Cannot list {folder}: {error.strerror}. Check its rights.") from None
    if len(entries) > MAX_FILES:
        raise InputError(f"{folder} holds over {MAX_FILES:,} files. Keep fewer in it.")
    # Hidden files and the lock files of spreadsheets are not data.
    shown = (entry for entry in entries if not entry.name.startswith((".", "~$")))
    return sorted(e for e in shown if e.stem.lower() not in _NOT_DATA and e.name != SETTINGS_FILE)


def _prices_in(folders: list[Path]) -> list[Path]:
    return [file for folder in folders for file in _among_prices(_tables(folder))]


def _among_prices(entries: list[Path]) -> list[Path]:
    return [
        entry
        for entry in entries
        if bare_name(entry).lower() not in (_OTHER_FOLDERS if entry.is_dir() else _OTHER_FILES)
    ]


def _tables(folder: Path) -> list[Path]:
    """A workbook that was also saved in another format is left out."""
    files = [f for f in _entries(folder) if f.suffix.lower() in _SUFFIXES and f.is_file()]
    saved = {bare_name(file).lower() for file in files if not _is_workbook(file)}
    return [f for f in files if not _is_workbook(f) or bare_name(f).lower() not in saved]


def _is_workbook(file: Path) -> bool:
    return file.suffix.lower() == ".xlsx"
