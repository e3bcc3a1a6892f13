"""Filings kept in a data folder.

Each company has `<SYMBOL>/index.csv`, the documents that it lists, and `companyfacts.json`.
What sec-edgar-downloader writes needs no index.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import TypeVar

from steward.errors import SourceDown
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
    MAX_JSON_BYTES,
    REPORT_FORMS,
    Submission,
    Unreadable,
)
from steward.market.edgar.index import INDEX_FILE, read_index
from steward.market.edgar.sections import read_excerpts
from steward.market.evidence import Excerpt, Filing, Financials, InsiderTrade, Ownership
from steward.market.files.symbols import normal_symbol

FACTS_FILE = "companyfacts.json"

_KNOWN_AT = attrgetter("known_at")

T = TypeVar("T")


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
        except Unreadable as error:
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
        except Unreadable as error:
            raise SourceDown(f"{self.symbol}/{submission.document} {error}") from None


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
