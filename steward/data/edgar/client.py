"""Filings from the SEC's own servers.

sec-edgar-downloader supplies the addresses, from private modules that only this one imports. Its
one public name, `Downloader`, has no deadline, size limit or choice of server, prints failures to
stdout, and drops the time at which a filing was accepted.
"""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from typing import Any, TypeVar
from urllib.parse import urlsplit

from sec_edgar_downloader import _constants as sec
from sec_edgar_downloader._orchestrator import get_to_download

from steward.data.cache import FOREVER, Cache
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
from steward.errors import SourceDown
from steward.http import HttpClient, RequestFailed
from steward.market.evidence import Excerpt, Filing, Financials, InsiderTrade, Ownership

REQUESTS_PER_SECOND = sec.SEC_REQUESTS_PER_SEC_MAX - 2
"""The SEC's limit covers all of a user's machines, so some of it is left unused."""
MAX_INSIDER_FORMS = 300

_FACTS_URL = f"https://{sec.HOST_DATA_SEC}/api/xbrl/companyfacts/CIK{{cik}}.json"
_LIST_FRESH = timedelta(minutes=30)
_FRESH = timedelta(days=7)
_ACCESSION = re.compile(r"\d{10}-\d{2}-\d{6}")

T = TypeVar("T")


class Edgar:
    """A `CompanySource`. `url`, if given, stands in for both of the SEC's hosts."""

    def __init__(self, user_agent: str, url: str | None, http: HttpClient, cache: Cache) -> None:
        self._headers = {"User-Agent": user_agent}
        self._url = url
        self._http = http
        self._cache = cache
        self._tickers: tuple[bytes, dict[str, str]] = b"", {}

    def filings(self, symbol: str, since: datetime, until: datetime) -> list[Filing]:
        listed = self.submissions(symbol, since, until)
        return [each.filing(symbol) for each in listed if each.form in REPORT_FORMS]

    def excerpts(self, filing: Filing) -> list[Excerpt]:
        listed = self.submissions(filing.symbol, filing.known_at - timedelta(1), filing.known_at)
        for each in listed:
            if each.accession == filing.accession:
                try:
                    return read_excerpts(self.document(filing.symbol, each) or b"")
                except UnreadableFiling as error:
                    raise SourceDown(f"{filing.symbol}'s {filing.form} {error}") from None
        raise SourceDown(f"EDGAR no longer lists {filing.accession} for {filing.symbol}")

    def financials(self, symbol: str, as_of: datetime) -> Financials | None:
        reports = [each for each in self._listed(symbol) if each.form in REPORT_FORMS]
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
            return facts.financials(as_of)
        except UnreadableFiling as error:
            raise SourceDown(f"EDGAR's file of figures for {symbol} {error}") from None

    def insider_trades(self, symbol: str, since: datetime, until: datetime) -> list[InsiderTrade]:
        forms = [s for s in self.submissions(symbol, since, until) if s.form == INSIDER_FORM]
        return [
            trade
            for form in forms[-MAX_INSIDER_FORMS:]
            if (document := self.document(symbol, form))
            for trade in Form4(document).trades(symbol, form.known_at)
        ]

    def ownership(self, symbol: str, as_of: datetime) -> list[Ownership]:
        """EDGAR files Form 13F under the holder, and cannot be asked by company."""
        return []

    def submissions(self, symbol: str, since: datetime, until: datetime) -> list[Submission]:
        """10-Qs, 10-Ks and Forms 4, oldest first."""
        return [s for s in self._listed(symbol, since.date()) if since < s.known_at <= until]

    def document(self, symbol: str, submission: Submission) -> bytes | None:
        """The main document; None for a Form 4 about another company's stock."""
        cik = self._cik(symbol) or ""
        url = get_to_download(cik, submission.accession, submission.document).primary_doc_uri

        def ours(body: bytes) -> bytes | None:
            return body if submission.form != INSIDER_FORM or Form4(body).concerns(cik) else None

        return self._get(url, submission.max_bytes, FOREVER, ours)

    def facts(self, symbol: str, max_age: timedelta = _LIST_FRESH) -> bytes | None:
        """The company facts file, where there is one."""
        if cik := self._cik(symbol):
            try:
                return self._get(_FACTS_URL.format(cik=cik), MAX_JSON_BYTES, max_age, _facts_file)
            except RequestFailed as error:
                if error.status != 404:
                    raise
        return None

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
        url = sec.URL_SUBMISSIONS.format(submission=sec.SUBMISSION_FILE_FORMAT.format(cik=cik))
        listed, pages = self._get(url, MAX_JSON_BYTES, _LIST_FRESH, _latest_page)
        for name, last_day in pages.items():
            if last_day >= back_to:
                url = sec.URL_SUBMISSIONS.format(submission=name)
                listed += self._get(url, MAX_JSON_BYTES, _FRESH, _older_page)
        return sorted(set(listed))

    def _get(self, url: str, max_bytes: int, max_age: timedelta, read: Callable[[bytes], T]) -> T:
        """Only what `read` accepts is cached, so an error page is not served again."""
        path = urlsplit(url).path
        url = self._url.rstrip("/") + path if self._url else url
        cached = self._cache.get(url, max_age)
        body = cached or self._http.get(url, max_bytes, self._headers)
        try:
            result = read(body)
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
            raise SourceDown(f"EDGAR's reply for {path[:200]!r} cannot be read") from None
        if not cached:
            self._cache.put(url, body)
        return result


def _facts_file(body: bytes) -> bytes:
    if "facts" not in json.loads(body):
        raise UnreadableFiling("holds no facts")
    return body


def _latest_page(body: bytes) -> tuple[list[Submission], dict[str, date]]:
    filings = json.loads(body)["filings"]
    pages = {page["name"]: date.fromisoformat(page["filingTo"]) for page in filings["files"]}
    return list(_submissions(filings["recent"])), pages


def _older_page(body: bytes) -> list[Submission]:
    return list(_submissions(json.loads(body)))


def _submissions(columns: Any) -> Iterator[Submission]:
    names = "accessionNumber", "form", "primaryDocument", "filingDate", "acceptanceDateTime"
    for accession, form, document, filed, accepted in zip(*map(columns.get, names), strict=True):
        wanted = form in REPORT_FORMS or (form == INSIDER_FORM and document.endswith(".xml"))
        if wanted and document and _ACCESSION.fullmatch(accession):
            yield Submission(_known_at(accepted, filed), accession, form, document)


def _known_at(accepted: str, filed: str) -> datetime:
    """The stamp ends in Z but is sometimes Eastern time. Read as Eastern, it is never early."""
    closing = end_of_filing_day(date.fromisoformat(filed))
    with suppress(ValueError, TypeError):
        eastern = datetime.fromisoformat(accepted).replace(tzinfo=EASTERN)
        return min(closing, eastern).astimezone(UTC)
    return closing
