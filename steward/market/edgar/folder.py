"""Filings kept in a data folder.

Each company has `<SYMBOL>/index.csv`, the documents that it lists, and `companyfacts.json`.
What sec-edgar-downloader writes needs no index.
"""

import csv
import io
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, date, datetime
from functools import cached_property
from operator import attrgetter
from pathlib import Path, PurePath

from steward.errors import InputError
from steward.market.edgar.downloads import (
    DOWNLOADS_FOLDER,
    SUBMISSION_FILE,
    downloaded_submissions,
    main_document,
)
from steward.market.edgar.facts import CompanyFacts
from steward.market.edgar.form4 import Form4
from steward.market.edgar.formats import (
    INSIDER_FORM,
    MAX_DOCUMENT_BYTES,
    MAX_FORM4_BYTES,
    MAX_JSON_BYTES,
    REPORT_FORMS,
    Submission,
    Unreadable,
    end_of_filing_day,
)
from steward.market.edgar.sections import read_excerpts
from steward.market.evidence import Excerpt, Filing, Financials, InsiderTrade, Ownership
from steward.market.sources import SourceDown

INDEX_FILE, FACTS_FILE = "index.csv", "companyfacts.json"
INDEX_COLUMNS = ("accession", "form", "accepted_utc", "document")
_MAX_INDEX_BYTES = 20_000_000
_KNOWN_AT = attrgetter("known_at")


class FilingFolder:
    """A `CompanySource`. `root` is the `filings` folder, or the data folder that holds it.

    Indexes are read at once, and a bad one is an `InputError`. Documents are read when first
    needed, and a bad one is `SourceDown` for that company alone.
    """

    def __init__(self, root: Path, ownership: Sequence[Ownership] = ()) -> None:
        for inner in ("filings", DOWNLOADS_FOLDER):
            root = root / inner if (root / inner).is_dir() else root
        folders = sorted(path for path in root.glob("[!.]*") if path.is_dir())
        companies = (_Company(folder) for folder in folders)
        self._companies = {company.symbol: company for company in companies}
        self._ownership: dict[str, list[Ownership]] = defaultdict(list)
        for holding in sorted(ownership, key=_KNOWN_AT):
            self._ownership[holding.symbol].append(holding)

    def filings(self, symbol: str, since: datetime, until: datetime) -> list[Filing]:
        company = self._companies.get(symbol)
        reports = _between(company.reports, since, until) if company else ()
        return [Filing(symbol, each.form, each.accession, each.known_at) for each in reports]

    def excerpts(self, filing: Filing) -> list[Excerpt]:
        company = self._companies.get(filing.symbol)
        return company.excerpts(filing.accession) if company else []

    def financials(self, symbol: str, as_of: datetime) -> Financials | None:
        company = self._companies.get(symbol)
        return company.financials(as_of) if company else None

    def insider_trades(self, symbol: str, since: datetime, until: datetime) -> list[InsiderTrade]:
        company = self._companies.get(symbol)
        return company.insider_trades(since, until) if company else []

    def ownership(self, symbol: str, as_of: datetime) -> list[Ownership]:
        holdings = self._ownership.get(symbol, [])
        known = holdings[: bisect_right(holdings, as_of, key=_KNOWN_AT)]
        quarters = {holding.period: holding for holding in known}
        return [quarters[period] for period in sorted(quarters)[-2:]]


class _Company:
    def __init__(self, folder: Path) -> None:
        self.symbol = folder.name.upper()
        self._folder = folder
        self._index = read_index(folder / INDEX_FILE) or downloaded_submissions(folder)
        self.reports = [each for each in self._index if each.form in REPORT_FORMS]
        self._insider_forms = [each for each in self._index if each.form == INSIDER_FORM]
        self._trades: dict[str, list[InsiderTrade]] = {}

    def excerpts(self, accession: str) -> list[Excerpt]:
        for report in self.reports:
            if report.accession == accession:
                with self._reading(report.document) as path:
                    return read_excerpts(_read(path, MAX_DOCUMENT_BYTES))
        return []

    def financials(self, as_of: datetime) -> Financials | None:
        try:
            return self._facts.financials(as_of) if self._facts else None
        except Unreadable as error:
            raise SourceDown(f"{self.symbol}/{FACTS_FILE} {error}") from None

    def insider_trades(self, since: datetime, until: datetime) -> list[InsiderTrade]:
        trades = []
        for form in _between(self._insider_forms, since, until):
            if form.accession not in self._trades:
                with self._reading(form.document) as path:
                    parsed = Form4(_read(path, MAX_FORM4_BYTES))
                self._trades[form.accession] = parsed.trades(self.symbol, form.known_at)
            trades += self._trades[form.accession]
        return trades

    @cached_property
    def _facts(self) -> CompanyFacts | None:
        path = self._folder / FACTS_FILE
        accepted = {each.accession: each.known_at for each in self._index}
        return CompanyFacts(_read(path, MAX_JSON_BYTES), accepted) if path.exists() else None

    @contextmanager
    def _reading(self, document: str) -> Iterator[Path]:
        try:
            yield self._folder / document
        except Unreadable as error:
            raise SourceDown(f"{self.symbol}/{document} {error}") from None


def read_index(path: Path) -> list[Submission]:
    """Oldest first, each accession once. A company without an index has no filings."""
    if not path.exists():
        return []
    columns = ",".join(INDEX_COLUMNS)
    try:
        text = _read(path, _MAX_INDEX_BYTES).decode("utf-8-sig", "replace")
        header, *rows = list(csv.reader(io.StringIO(text, newline=""))) or [[]]
    except (Unreadable, csv.Error) as error:
        raise InputError(f"{path}: {error}. Save it as CSV with columns {columns}.") from None
    header = [name.strip().lower() for name in header]
    if not set(INDEX_COLUMNS) <= set(header):
        raise InputError(f"{path} lacks a column. Begin it with the line {columns}.")
    submissions = {}
    for number, row in enumerate(rows, start=2):
        cells = dict(zip(header, map(str.strip, row), strict=False))
        if any(cells.values()):
            submission = _submission(cells, f"{path}, line {number}")
            submissions[submission.accession] = submission
    return sorted(submissions.values())


def _submission(cells: dict[str, str], where: str) -> Submission:
    accession, form, accepted, document = (cells.get(name, "") for name in INDEX_COLUMNS)
    name = PurePath(document)
    if not accession or not name.name or name.anchor or ".." in name.parts or "\0" in document:
        raise InputError(f"{where}: give an accession and the name of a file in this folder.")
    try:
        return Submission(_moment(accepted), accession, form.upper(), document)
    except (ValueError, OverflowError):
        raise InputError(
            f"{where}: {accepted[:40]!r} is not a time. Write it like 2025-08-01T10:00:42Z."
        ) from None


def _moment(text: str) -> datetime:
    if len(text) <= len("2025-08-01"):
        return end_of_filing_day(date.fromisoformat(text))
    moment = datetime.fromisoformat(text)
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def _between(listed: list[Submission], since: datetime, until: datetime) -> list[Submission]:
    first, last = (bisect_right(listed, moment, key=_KNOWN_AT) for moment in (since, until))
    return listed[first:last]


def _read(path: Path, max_bytes: int) -> bytes:
    try:
        if path.stat().st_size > max_bytes:
            raise Unreadable(f"is over the limit of {max_bytes // 1_000_000} MB")
        content = path.read_bytes()
    except OSError as error:
        raise Unreadable(f"cannot be read ({error.strerror})") from None
    return main_document(content) if path.name == SUBMISSION_FILE else content
