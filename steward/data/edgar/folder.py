"""Filings kept in a data folder: listed in index.csv, or as sec-edgar-downloader saves them.

Each company has `<SYMBOL>/index.csv`, the documents that it lists, and `companyfacts.json`.
What sec-edgar-downloader writes needs no index.
"""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import UTC, date, datetime
from functools import cached_property
from operator import attrgetter
from pathlib import Path, PurePath
from typing import TypeVar

from steward.data.edgar.facts import CompanyFacts
from steward.data.edgar.form4 import Form4
from steward.data.edgar.formats import (
    EASTERN,
    INSIDER_FORM,
    MAX_JSON_BYTES,
    REPORT_FORMS,
    Submission,
    UnreadableFiling,
    end_of_filing_day,
)
from steward.data.edgar.sections import read_excerpts
from steward.data.files.table import heading_key, read_table
from steward.errors import InputError, SourceDown
from steward.market.evidence import Excerpt, Filing, Financials, InsiderTrade, Ownership
from steward.market.symbols import normal_symbol

DOWNLOADS_FOLDER, SUBMISSION_FILE = "sec-edgar-filings", "full-submission.txt"

_HEADER_BYTES = 4096
_ACCEPTED = re.compile(rb"<ACCEPTANCE-DATETIME>(\d{8})(\d{6})")

INDEX_FILE = "index.csv"
INDEX_COLUMNS = ("accession", "form", "accepted_utc", "document")

FACTS_FILE = "companyfacts.json"

_KNOWN_AT = attrgetter("known_at")

T = TypeVar("T")


def downloaded_submissions(company: Path) -> list[Submission]:
    """Oldest first."""
    return sorted(
        Submission(
            _accepted(path), path.parent.name, path.parts[-3], str(path.relative_to(company))
        )
        for path in company.glob(f"*/*/{SUBMISSION_FILE}")
    )


def main_document(submission: bytes) -> bytes:
    """The first of a raw submission's documents. The rest are exhibits."""
    text = submission.partition(b"</TEXT>")[0].partition(b"<TEXT>")[2].strip()
    return text.removeprefix(b"<XML>").removesuffix(b"</XML>")


def _accepted(path: Path) -> datetime:
    try:
        with path.open("rb") as file:
            stamp = _ACCEPTED.search(file.read(_HEADER_BYTES))
        eastern = datetime.fromisoformat(b"T".join(stamp.groups()).decode() if stamp else "")
        return eastern.replace(tzinfo=EASTERN).astimezone(UTC)
    except (OSError, ValueError, OverflowError):
        raise InputError(
            f"{path} does not say when it was accepted. Download it again, or remove it."
        ) from None


def read_index(path: Path) -> list[Submission]:
    """Oldest first, each accession once. A company without an index has no filings."""
    if not path.exists():
        return []
    table = read_table(path, {column: [heading_key(column)] for column in INDEX_COLUMNS})
    table.require(*INDEX_COLUMNS)
    submissions = {}
    rows = zip(*map(table.texts, INDEX_COLUMNS), strict=True)
    for row, (accession, form, accepted, document) in enumerate(rows):
        if not accession:
            raise table.fault(row, "accession", "is empty", "Give the SEC's number, or any name.")
        name = PurePath(document)
        if not name.name or name.anchor or ".." in name.parts or "\0" in document:
            raise table.fault(row, "document", "is not a file in this folder", "Give its name.")
        try:
            submissions[accession] = Submission(
                _moment(accepted), accession, form.upper(), document
            )
        except (ValueError, OverflowError):
            fix = "Write it like 2025-08-01T10:00:42Z."
            raise table.fault(row, "accepted_utc", "is not a time", fix) from None
    return sorted(submissions.values())


def _moment(text: str) -> datetime:
    if len(text) <= len("2025-08-01"):
        return end_of_filing_day(date.fromisoformat(text))
    moment = datetime.fromisoformat(text)
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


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
        return [each.filing(symbol) for each in reports]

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
        self.symbol = normal_symbol(folder.name)
        self._folder = folder
        self._index = read_index(folder / INDEX_FILE) or downloaded_submissions(folder)
        self.reports = [each for each in self._index if each.form in REPORT_FORMS]
        self._insider_forms = [each for each in self._index if each.form == INSIDER_FORM]
        self._trades: dict[str, list[InsiderTrade]] = {}

    def excerpts(self, accession: str) -> list[Excerpt]:
        for report in self.reports:
            if report.accession == accession:
                return self._parsed(report, read_excerpts)
        return []

    def financials(self, as_of: datetime) -> Financials | None:
        try:
            return self._facts.financials(as_of) if self._facts else None
        except UnreadableFiling as error:
            raise SourceDown(f"{self.symbol}/{FACTS_FILE} {error}") from None

    def insider_trades(self, since: datetime, until: datetime) -> list[InsiderTrade]:
        trades = []
        for form in _between(self._insider_forms, since, until):
            if form.accession not in self._trades:
                parsed = self._parsed(form, Form4)
                self._trades[form.accession] = parsed.trades(self.symbol, form.known_at)
            trades += self._trades[form.accession]
        return trades

    @cached_property
    def _facts(self) -> CompanyFacts | None:
        path = self._folder / FACTS_FILE
        accepted = {each.accession: each.known_at for each in self._index}
        return CompanyFacts(_read(path, MAX_JSON_BYTES), accepted) if path.exists() else None

    def _parsed(self, submission: Submission, parse: Callable[[bytes], T]) -> T:
        try:
            return parse(_read(self._folder / submission.document, submission.max_bytes))
        except UnreadableFiling as error:
            raise SourceDown(f"{self.symbol}/{submission.document} {error}") from None


def _between(listed: list[Submission], since: datetime, until: datetime) -> list[Submission]:
    first, last = (bisect_right(listed, moment, key=_KNOWN_AT) for moment in (since, until))
    return listed[first:last]


def _read(path: Path, max_bytes: int) -> bytes:
    try:
        if path.stat().st_size > max_bytes:
            raise UnreadableFiling(f"is over the limit of {max_bytes // 1_000_000} MB")
        content = path.read_bytes()
    except OSError as error:
        raise UnreadableFiling(f"cannot be read ({error.strerror})") from None
    return main_document(content) if path.name == SUBMISSION_FILE else content
