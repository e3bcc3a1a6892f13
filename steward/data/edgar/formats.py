"""EDGAR's formats: a list of filings, the complete submission file, and Form 4."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from zoneinfo import ZoneInfo

from lxml import etree

from steward.core.prices import positive
from steward.data.headlines import clean
from steward.market.evidence import RELEASE_FORM, Filing, InsiderTrade

REPORT_FORMS = ("10-Q", "10-K")
INSIDER_FORM = "4"
MAX_REPORT_BYTES = 100_000_000
MAX_JSON_BYTES = 50_000_000
MAX_FORM4_BYTES = 5_000_000
EASTERN = ZoneInfo("America/New_York")

HEADER_BYTES = 4096
RELEASE_EXHIBIT, ANNUAL_REPORT_EXHIBIT = "EX-99", "EX-13"

_OPENING = re.compile(rb"\s*<(?:SEC-DOCUMENT|SEC-HEADER|DOCUMENT)>")
_ACCEPTED = re.compile(rb"<ACCEPTANCE-DATETIME>(\d{8})(\d{6})")
_TYPE = re.compile(rb"<TYPE>([\w./-]+)")
_BINARY = re.compile(rb"\s*(?:<PDF>|begin \d{3} )")
_RESULTS_ITEM = re.compile(rb"ITEM INFORMATION:\s*Results of Operations|<ITEMS>2\.02")

_DIRECTIONS = {"P": 1, "S": -1}
_PLAN = re.compile(r"10b5.?1", re.IGNORECASE)
_MAX_ROLE_CHARS = 80


class UnreadableFiling(ValueError):
    """A document is not what it should be. The message follows the document's name."""


@dataclass(frozen=True, slots=True, order=True)
class Submission:
    """One line of a company's list of filings."""

    known_at: datetime
    accession: str
    form: str
    document: str
    cik: str = ""
    """Whose list it is on. Empty in a data folder."""

    @property
    def is_report(self) -> bool:
        return self.form in REPORT_FORMS

    @property
    def has_results(self) -> bool:
        return self.is_report or self.form == RELEASE_FORM

    @property
    def max_bytes(self) -> int:
        return MAX_FORM4_BYTES if self.form == INSIDER_FORM else MAX_REPORT_BYTES

    def filing(self, symbol: str) -> Filing:
        return Filing(symbol, self.form, self.accession, self.known_at)


def end_of_filing_day(filed: date) -> datetime:
    """EDGAR closes at 22:00 Eastern, so whatever bears this date is public by then."""
    return datetime.combine(filed, time(22), EASTERN).astimezone(UTC)


def is_raw_submission(content: bytes) -> bool:
    """Whether it is a complete submission: a header, then the main document and its exhibits."""
    return bool(_OPENING.match(content))


def accepted_at(content: bytes) -> datetime | None:
    """When the SEC accepted it, from the header, whose time is always Eastern."""
    stamp = _ACCEPTED.search(content, 0, HEADER_BYTES)
    try:
        eastern = datetime.fromisoformat(b"T".join(stamp.groups()).decode() if stamp else "")
        return eastern.replace(tzinfo=EASTERN).astimezone(UTC)
    except (ValueError, OverflowError):
        return None


def announces_results(content: bytes) -> bool:
    """Whether an 8-K's header lists item 2.02."""
    return bool(_RESULTS_ITEM.search(content, 0, HEADER_BYTES))


def main_document(content: bytes) -> memoryview:
    """Anything but a complete submission is its own main document."""
    return next((text for _, text in _documents(content)), memoryview(content))


def form4_xml(content: bytes) -> bytes:
    if not is_raw_submission(content):
        return content
    return bytes(main_document(content)).strip().removeprefix(b"<XML>").removesuffix(b"</XML>")


def exhibits(content: bytes, kind: str) -> list[memoryview]:
    """In the order filed. `EX-99` finds `EX-99.1` too."""
    return [text for name, text in _documents(content) if name.partition(".")[0] == kind]


def with_only(content: bytes, kind: str) -> bytes:
    """The submission without images, XBRL and other exhibits, which are most of its size."""
    kept = [content[: max(0, content.find(b"<DOCUMENT>"))]]
    for at, (name, text) in enumerate(_documents(content)):
        if at == 0 or name.partition(".")[0] == kind:
            kept.append(b"<DOCUMENT>\n<TYPE>%b\n<TEXT>%b</TEXT>\n" % (name.encode(), bytes(text)))
            kept.append(b"</DOCUMENT>\n")
    return b"".join(kept)


def _documents(content: bytes) -> Iterator[tuple[str, memoryview]]:
    """The type and the text of each, as views, so that nothing is copied."""
    end = 0
    while is_raw_submission(content) and (start := content.find(b"<TEXT>", end)) >= 0:
        name = _TYPE.search(content, end, start)
        start += len(b"<TEXT>")
        end = found if (found := content.find(b"</TEXT>", start)) >= 0 else len(content)
        if not _BINARY.match(content, start):
            yield name[1].decode().upper() if name else "", memoryview(content)[start:end]


class Form4:
    """An insider's open-market trades."""

    def __init__(self, document: bytes) -> None:
        parser = etree.XMLParser(resolve_entities=False, no_network=True, load_dtd=False)
        try:
            self._root = etree.fromstring(document.strip(), parser)
        except etree.XMLSyntaxError:
            raise UnreadableFiling("is not well-formed XML") from None
        if self._root.tag != "ownershipDocument":
            raise UnreadableFiling("is not a Form 4")

    def concerns(self, cik: str) -> bool:
        """Whether it is about that company's stock, and not another's that the company owns."""
        return _text(self._root, "issuer/issuerCik").lstrip("0") == cik.lstrip("0")

    def trades(self, symbol: str, known_at: datetime) -> list[InsiderTrade]:
        """Purchases and sales. One without a date, a size or a price is left out."""
        # The tick box dates from 2023. Before it, a plan was disclosed in a footnote.
        ticked, role = _is_set(self._root, "aff10b5One"), self._role()
        notes = self._root.iterfind("footnotes/footnote")
        plans = {note.get("id") for note in notes if _PLAN.search(note.text or "")}
        trades = []
        for row in self._root.iterfind("nonDerivativeTable/nonDerivativeTransaction"):
            direction = _DIRECTIONS.get(_text(row, "transactionCoding/transactionCode"))
            try:
                day = date.fromisoformat(_text(row, "transactionDate/value")[:10])
                shares = _amount(row, "transactionShares")
                price = _amount(row, "transactionPricePerShare")
            except ValueError:
                continue
            planned = ticked or any(note.get("id") in plans for note in row.iter("footnoteId"))
            if direction and shares and price:
                trades.append(
                    InsiderTrade(symbol, known_at, day, direction * shares, price, role, planned)
                )
        return trades

    def _role(self) -> str:
        relationship = "reportingOwner/reportingOwnerRelationship/"
        title = clean(_text(self._root, relationship + "officerTitle"), _MAX_ROLE_CHARS)
        flags = {"isOfficer": "Officer", "isDirector": "Director", "isTenPercentOwner": "10% owner"}
        held = (role for flag, role in flags.items() if _is_set(self._root, relationship + flag))
        return title or next(held, "")


def _text(element: etree._Element, path: str) -> str:
    return (element.findtext(path) or "").strip()


def _is_set(element: etree._Element, path: str) -> bool:
    return _text(element, path).lower() in ("1", "true")


def _amount(row: etree._Element, name: str) -> float | None:
    return positive(float(_text(row, f"transactionAmounts/{name}/value")))
