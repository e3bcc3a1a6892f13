"""Filings kept in a data folder: listed in index.csv, or as sec-edgar-downloader saves them.

Each company has `<SYMBOL>/index.csv`, the documents that it lists, and `companyfacts.json`.
What sec-edgar-downloader writes needs no index.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, date, datetime
from functools import cache, lru_cache, partial
from operator import attrgetter
from pathlib import Path, PurePath

from steward.data.edgar.excerpts import EXTRACTS_KEPT, read_excerpts, reports_to_compare
from steward.data.edgar.facts import CompanyFacts
from steward.data.edgar.formats import (
    HEADER_BYTES,
    INSIDER_FORM,
    MAX_JSON_BYTES,
    Form4,
    Submission,
    UnreadableFiling,
    accepted_at,
    announces_results,
    end_of_filing_day,
    form4_xml,
)
from steward.data.files.headings import heading_key
from steward.data.files.table import read_table
from steward.errors import InputError, SourceDown
from steward.market.evidence import (
    EXTRACT_CHARS,
    RELEASE_FORM,
    AnnualStatement,
    Excerpt,
    Filing,
    Financials,
    InsiderTrade,
    Ownership,
)
from steward.market.symbols import normal_symbol

DOWNLOADS_FOLDER, SUBMISSION_FILE = "sec-edgar-filings", "full-submission.txt"

INDEX_FILE = "index.csv"
INDEX_COLUMNS = ("accession", "form", "accepted_utc", "document")

FACTS_FILE = "companyfacts.json"

_KNOWN_AT = attrgetter("known_at")


def downloaded_submissions(company: Path) -> list[Submission]:
    """Oldest first. An 8-K that does not announce results is left out."""
    found = []
    for path in company.glob(f"*/*/{SUBMISSION_FILE}"):
        header, form = _header(path), path.parts[-3]
        if (accepted := accepted_at(header)) is None:
            raise InputError(
                f"{path} does not say when it was accepted. Download it again, or remove it."
            )
        if form != RELEASE_FORM or announces_results(header):
            name = str(path.relative_to(company))
            found.append(Submission(accepted, path.parent.name, form, name))
    return sorted(found)


def _header(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(HEADER_BYTES)
    except OSError:
        return b""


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
        self._folders = {normal_symbol(folder.name): folder for folder in folders}
        self._indexes = {normal_symbol(folder.name): _index_of(folder) for folder in folders}
        self._excerpts = lru_cache(EXTRACTS_KEPT)(self._read_excerpts)
        self._facts = cache(self._read_facts)
        self._trades = cache(self._read_trades)
        self._ownership: dict[str, list[Ownership]] = defaultdict(list)
        for holding in sorted(ownership, key=_KNOWN_AT):
            self._ownership[holding.symbol].append(holding)

    def filings(self, symbol: str, since: datetime, until: datetime) -> list[Filing]:
        listed = self._between(symbol, since, until)
        return [each.filing(symbol) for each in listed if each.has_results]

    def excerpts(self, filing: Filing, chars: int = EXTRACT_CHARS) -> list[Excerpt]:
        return list(self._excerpts(filing.symbol, filing.accession, chars))

    def annual_statements(self, symbol: str, as_of: datetime) -> list[AnnualStatement]:
        with _as_source_down(symbol, FACTS_FILE):
            return facts.annual_statements(as_of) if (facts := self._facts(symbol)) else []

    def financials(self, symbol: str, as_of: datetime) -> Financials | None:
        with _as_source_down(symbol, FACTS_FILE):
            return facts.financials(as_of) if (facts := self._facts(symbol)) else None

    def insider_trades(self, symbol: str, since: datetime, until: datetime) -> list[InsiderTrade]:
        forms = [each for each in self._between(symbol, since, until) if each.form == INSIDER_FORM]
        return [trade for form in forms for trade in self._trades(symbol, form)]

    def ownership(self, symbol: str, as_of: datetime) -> list[Ownership]:
        holdings = self._ownership.get(symbol, [])
        known = holdings[: bisect_right(holdings, as_of, key=_KNOWN_AT)]
        quarters = {holding.period: holding for holding in known}
        return [quarters[period] for period in sorted(quarters)[-2:]]

    def _between(self, symbol: str, since: datetime, until: datetime) -> list[Submission]:
        index = self._indexes.get(symbol, [])
        first, last = (bisect_right(index, moment, key=_KNOWN_AT) for moment in (since, until))
        return index[first:last]

    def _read_excerpts(self, symbol: str, accession: str, chars: int) -> list[Excerpt]:
        index, read = self._indexes.get(symbol, []), partial(self._document, symbol)
        for report in index:
            if report.has_results and report.accession == accession:
                earlier = [partial(read, each) for each in reports_to_compare(index, report)]
                with _as_source_down(symbol, report.document):
                    return read_excerpts(read(report), report.form, chars, earlier)
        return []

    def _read_facts(self, symbol: str) -> CompanyFacts | None:
        if symbol not in self._folders or not (path := self._folders[symbol] / FACTS_FILE).exists():
            return None
        accepted = {each.accession: each.known_at for each in self._indexes[symbol]}
        return CompanyFacts(_read(path, MAX_JSON_BYTES), accepted)

    def _read_trades(self, symbol: str, form: Submission) -> list[InsiderTrade]:
        with _as_source_down(symbol, form.document):
            return Form4(form4_xml(self._document(symbol, form))).trades(symbol, form.known_at)

    def _document(self, symbol: str, submission: Submission) -> bytes:
        return _read(self._folders[symbol] / submission.document, submission.max_bytes)


def _index_of(company: Path) -> list[Submission]:
    return read_index(company / INDEX_FILE) or downloaded_submissions(company)


@contextmanager
def _as_source_down(symbol: str, document: str) -> Iterator[None]:
    try:
        yield
    except UnreadableFiling as error:
        raise SourceDown(f"{symbol}/{document} {error}") from None


def _read(path: Path, max_bytes: int) -> bytes:
    try:
        if path.stat().st_size > max_bytes:
            raise UnreadableFiling(f"is over the limit of {max_bytes // 1_000_000} MB")
        return path.read_bytes()
    except OSError as error:
        raise UnreadableFiling(f"cannot be read ({error.strerror})") from None
