"""Filings from the SEC's own servers.

sec-edgar-downloader supplies the addresses, from private modules that only this one imports. Its
one public name, `Downloader`, has no deadline, size limit or choice of server, prints failures to
stdout, and drops the time at which a filing was accepted.
"""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache, partial
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urlsplit

from sec_edgar_downloader import _constants as sec
from sec_edgar_downloader._orchestrator import get_to_download

from steward.data.cache import FOREVER, Cache
from steward.data.edgar.excerpts import (
    EXTRACTS_KEPT,
    has_discussion,
    read_excerpts,
    reports_to_compare,
)
from steward.data.edgar.facts import CompanyFacts, with_former_facts
from steward.data.edgar.formats import (
    ANNUAL_REPORT_EXHIBIT,
    EASTERN,
    INSIDER_FORM,
    MAX_JSON_BYTES,
    RELEASE_EXHIBIT,
    REPORT_FORMS,
    Form4,
    Submission,
    UnreadableFiling,
    end_of_filing_day,
    is_raw_submission,
    with_only,
)
from steward.errors import SourceDown
from steward.http import HttpClient, unless_absent
from steward.market.clock import Clock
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

SEC_REQUESTS_PER_SECOND = sec.SEC_REQUESTS_PER_SEC_MAX - 2
"""The SEC's limit covers all of a user's machines, so some of it is left unused."""
MAX_INSIDER_FORMS = 300

_FACTS_URL = f"https://{sec.HOST_DATA_SEC}/api/xbrl/companyfacts/CIK{{cik}}.json"
_LIST_FRESH = timedelta(minutes=30)
_FRESH = timedelta(days=7)
_ACCESSION = re.compile(r"\d{10}-\d{2}-\d{6}")
_RESULTS_ITEM = "2.02"
# Far enough to list the last 10-K, whose risk factors a report's are compared with.
_COMPARED_BACK = timedelta(days=380)
_SUCCESSION_FORMS = frozenset({"8-K12B", "8-K12G3"})
_MOST_SENDERS_TRIED = 3
_KNOWN_PREDECESSORS = {2115436: 34088}  # ExxonMobil Holdings, and Exxon Mobil until July 2026.

T = TypeVar("T")


class _Listing(NamedTuple):
    """The latest page of one registrant's list of filings."""

    submissions: list[Submission]
    older_pages: dict[str, date]
    """The last filing date on each."""
    possible_predecessors: list[str]
    """If it registered as another company's successor: the CIKs that sent its filings."""


@dataclass(eq=False, repr=False)
class Edgar:
    """A `CompanySource`. `url`, if given, stands in for both of the SEC's hosts.

    `former_ciks` names, by symbol, the registrant that a company's history was left with.
    """

    user_agent: str
    url: str | None
    http: HttpClient
    cache: Cache
    clock: Clock
    former_ciks: Mapping[str, int]

    def __post_init__(self) -> None:
        self.former_ciks = {normal_symbol(symbol): cik for symbol, cik in self.former_ciks.items()}
        self._tickers: tuple[bytes, dict[str, str]] = b"", {}
        self._excerpts = lru_cache(EXTRACTS_KEPT)(self._read_excerpts)

    def filings(self, symbol: str, since: datetime, until: datetime) -> list[Filing]:
        listed = self.submissions(symbol, since, until)
        return [each.filing(symbol) for each in listed if each.has_results]

    def excerpts(self, filing: Filing, chars: int = EXTRACT_CHARS) -> list[Excerpt]:
        return list(self._excerpts(filing, chars))

    def financials(self, symbol: str, as_of: datetime) -> Financials | None:
        return self._from_facts(symbol, lambda facts: facts.financials(as_of))

    def annual_statements(self, symbol: str, as_of: datetime) -> list[AnnualStatement]:
        return self._from_facts(symbol, lambda facts: facts.annual_statements(as_of)) or []

    def insider_trades(self, symbol: str, since: datetime, until: datetime) -> list[InsiderTrade]:
        forms = [s for s in self.submissions(symbol, since, until) if s.form == INSIDER_FORM]
        return [
            trade
            for form in forms[-MAX_INSIDER_FORMS:]
            if (document := self.document(form))
            for trade in Form4(document).trades(symbol, form.known_at)
        ]

    def ownership(self, symbol: str, as_of: datetime) -> list[Ownership]:
        """EDGAR files Form 13F under the holder, and cannot be asked by company."""
        return []

    def submissions(self, symbol: str, since: datetime, until: datetime) -> list[Submission]:
        """10-Qs, 10-Ks, earnings releases and Forms 4, oldest first."""
        return [s for s in self._listed(symbol, since.date()) if since < s.known_at <= until]

    def document(self, submission: Submission) -> bytes | None:
        """The main document, with the exhibit that holds the text if it only points to one.

        None for a Form 4 about another company's stock.
        """
        cik, limit = submission.cik, submission.max_bytes
        urls = get_to_download(cik, submission.accession, submission.document)

        def with_exhibit(kind: str) -> bytes:
            return self._get(urls.raw_filing_uri, limit, FOREVER, lambda b: _trimmed(b, kind))

        def own_stock(body: bytes) -> bytes | None:
            return body if Form4(body).concerns(cik) else None

        if submission.form == RELEASE_FORM:
            return with_exhibit(RELEASE_EXHIBIT)
        if submission.form == INSIDER_FORM:
            return self._get(urls.primary_doc_uri, limit, FOREVER, own_stock)
        main = self._get(urls.primary_doc_uri, limit, FOREVER, bytes)
        with suppress(UnreadableFiling):  # Reading its excerpts reports that.
            if submission.form == "10-K" and not has_discussion(main):
                return with_exhibit(ANNUAL_REPORT_EXHIBIT)
        return main

    def facts(self, symbol: str, max_age: timedelta = _LIST_FRESH) -> bytes | None:
        """The company facts file, where there is one, with those of a former registrant."""
        if not (cik := self._cik(symbol)):
            return None
        current = self._facts_of(cik, max_age, _facts_file)
        listing = self._listing(cik)
        if not (former := self._former_cik(symbol, cik, listing)):
            return current
        until = _first_report(listing).date()
        joined = self._facts_of(former, max_age, lambda old: with_former_facts(current, old, until))
        return joined or current

    def _read_excerpts(self, filing: Filing, chars: int) -> list[Excerpt]:
        listed = self._listed(filing.symbol, filing.known_at.date() - _COMPARED_BACK)
        found = next((each for each in listed if each.accession == filing.accession), None)
        if found is None:
            raise SourceDown(f"EDGAR no longer lists {filing.accession} for {filing.symbol}")

        def content(submission: Submission) -> bytes:
            return self.document(submission) or b""

        earlier = [partial(content, each) for each in reports_to_compare(listed, found)]
        try:
            return read_excerpts(content(found), found.form, chars, earlier)
        except UnreadableFiling as error:
            raise SourceDown(f"{filing.symbol}'s {filing.form} {error}") from None

    def _from_facts(self, symbol: str, read: Callable[[CompanyFacts], T]) -> T | None:
        reports = [each for each in self._listed(symbol) if each.is_report]
        accepted = {report.accession: report.known_at for report in reports}
        if not reports:
            return None
        try:
            # The figures can trail their filing. Until they arrive, ask again more often.
            for max_age in (_FRESH, _LIST_FRESH):
                if not (document := self.facts(symbol, max_age)):
                    return None
                facts = CompanyFacts(document, accepted)
                if reports[-1].accession in facts.accessions:
                    break
            return read(facts)
        except UnreadableFiling as error:
            raise SourceDown(f"EDGAR's file of figures for {symbol} {error}") from None

    def _facts_of(self, cik: str, max_age: timedelta, read: Callable[[bytes], T]) -> T | None:
        return unless_absent(
            lambda: self._get(_FACTS_URL.format(cik=cik), MAX_JSON_BYTES, max_age, read)
        )

    def _cik(self, symbol: str) -> str | None:
        return self._get(sec.URL_CIK_MAPPING, MAX_JSON_BYTES, _FRESH, self._ticker_map).get(symbol)

    def _ticker_map(self, body: bytes) -> dict[str, str]:
        if body != self._tickers[0] or not body:
            table = json.loads(body)
            ticker, cik = table["fields"].index("ticker"), table["fields"].index("cik")
            self._tickers = body, {row[ticker]: f"{int(row[cik]):010}" for row in table["data"]}
        return self._tickers[1]

    def _listed(self, symbol: str, back_to: date = date.max) -> list[Submission]:
        """The latest page, which spans at least a year, and older ones as far as `back_to`."""
        if not (cik := self._cik(symbol)):
            return []
        listing = self._listing(cik)
        listed = self._all_pages(cik, listing, back_to)
        if former := self._former_cik(symbol, cik, listing):
            # The former registrant may go on filing as a subsidiary, about itself alone.
            until = _first_report(listing)
            earlier = self._all_pages(former, self._listing(former), back_to)
            listed = [each for each in earlier if each.known_at < until] + listed
        return sorted({each.accession: each for each in listed}.values())

    def _listing(self, cik: str) -> _Listing:
        url = sec.URL_SUBMISSIONS.format(submission=sec.SUBMISSION_FILE_FORMAT.format(cik=cik))
        read = partial(_latest_page, cik, self.clock.now())
        return self._get(url, MAX_JSON_BYTES, _LIST_FRESH, read)

    def _all_pages(self, cik: str, listing: _Listing, back_to: date) -> list[Submission]:
        listed, read = list(listing.submissions), partial(_older_page, cik, self.clock.now())
        for name, last_day in listing.older_pages.items():
            if last_day >= back_to:
                url = sec.URL_SUBMISSIONS.format(submission=name)
                listed += self._get(url, MAX_JSON_BYTES, _FRESH, read)
        return listed

    def _former_cik(self, symbol: str, cik: str, listing: _Listing) -> str | None:
        """The registrant that a reorganised company left its history with.

        EDGAR records no such link. But a successor's first filings are often sent under the old
        CIK, which has reports of its own, unlike a filing agent, and no longer has a ticker.
        """
        if known := self.former_ciks.get(symbol) or _KNOWN_PREDECESSORS.get(int(cik)):
            return f"{known:010}" if known != int(cik) else None
        for sender in listing.possible_predecessors:
            if sender not in self._tickers[1].values():
                theirs = unless_absent(partial(self._listing, sender))
                if theirs and _first_report(theirs) < _first_report(listing):
                    return sender
        return None

    def _get(self, url: str, max_bytes: int, max_age: timedelta, read: Callable[[bytes], T]) -> T:
        """Only what `read` accepts is cached, so an error page is not served again."""
        path = urlsplit(url).path
        url = self.url.rstrip("/") + path if self.url else url
        cached = self.cache.get(url, max_age)
        body = cached or self.http.get(url, max_bytes, {"User-Agent": self.user_agent})
        try:
            result = read(body)
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
            raise SourceDown(f"EDGAR's reply for {path[:200]!r} cannot be read") from None
        if not cached:
            self.cache.put(url, body)
        return result


def _facts_file(body: bytes) -> bytes:
    if "facts" not in json.loads(body):
        raise UnreadableFiling("holds no facts")
    return body


def _trimmed(body: bytes, exhibit: str) -> bytes:
    if not is_raw_submission(body):
        raise UnreadableFiling("is not a complete submission")
    return with_only(body, exhibit)


def _first_report(listing: _Listing) -> datetime:
    reports = (each.known_at for each in listing.submissions if each.is_report)
    return min(reports, default=datetime.max.replace(tzinfo=UTC))


def _latest_page(cik: str, now: datetime, body: bytes) -> _Listing:
    filings = json.loads(body)["filings"]
    pages = {page["name"]: date.fromisoformat(page["filingTo"]) for page in filings["files"]}
    recent, senders = filings["recent"], Counter[str]()
    if not _SUCCESSION_FORMS.isdisjoint(recent["form"]):
        rows = zip(recent["accessionNumber"], recent["form"], strict=True)
        # A shareholder sends its own forms, so only the company's reports count.
        own = (number for number, form in rows if form.startswith((RELEASE_FORM, *REPORT_FORMS)))
        senders.update(number[:10] for number in own if _ACCESSION.fullmatch(number))
        del senders[cik]
    candidates = [sender for sender, _ in senders.most_common(_MOST_SENDERS_TRIED)]
    return _Listing(list(_submissions(cik, now, recent)), pages, candidates)


def _older_page(cik: str, now: datetime, body: bytes) -> list[Submission]:
    return list(_submissions(cik, now, json.loads(body)))


def _submissions(cik: str, now: datetime, columns: Any) -> Iterator[Submission]:
    names = "accessionNumber", "form", "primaryDocument", "filingDate", "acceptanceDateTime"
    items = columns.get("items") or [""] * len(columns["form"])
    rows = zip(*map(columns.get, names), items, strict=True)
    for accession, form, document, filed, accepted, listed_items in rows:
        wanted = (
            form in REPORT_FORMS
            or (form == RELEASE_FORM and _RESULTS_ITEM in (listed_items or ""))
            or (form == INSIDER_FORM and document.endswith(".xml"))
        )
        if wanted and document and _ACCESSION.fullmatch(accession):
            yield Submission(_known_at(accepted, filed, now), accession, form, document, cik)


def _known_at(accepted: str, filed: str, now: datetime) -> datetime:
    """The stamp ends in Z but is sometimes Eastern time. Read as Eastern, it is never early.

    But a listed filing is already public, so a stamp that would be in the future is in UTC.
    """
    closing = end_of_filing_day(date.fromisoformat(filed))
    with suppress(ValueError, TypeError):
        stamp = datetime.fromisoformat(accepted)
        latest = min(closing, stamp.replace(tzinfo=EASTERN)).astimezone(UTC)
        return latest if latest <= now else min(latest, stamp.replace(tzinfo=UTC))
    return closing
