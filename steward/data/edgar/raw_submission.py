"""EDGAR's complete submission file: a header, then the main document and its exhibits."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime

from steward.data.edgar.formats import EASTERN

HEADER_BYTES = 4096
RELEASE_EXHIBIT, ANNUAL_REPORT_EXHIBIT = "EX-99", "EX-13"

_OPENING = re.compile(rb"\s*<(?:SEC-DOCUMENT|SEC-HEADER|DOCUMENT)>")
_ACCEPTED = re.compile(rb"<ACCEPTANCE-DATETIME>(\d{8})(\d{6})")
_TYPE = re.compile(rb"<TYPE>([\w./-]+)")
_BINARY = re.compile(rb"\s*(?:<PDF>|begin \d{3} )")
_RESULTS_ITEM = re.compile(rb"ITEM INFORMATION:\s*Results of Operations|<ITEMS>2\.02")


def is_raw_submission(content: bytes) -> bool:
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
