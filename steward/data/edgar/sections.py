"""The parts of a 10-Q or 10-K that an analyst reads, as plain text."""

import codecs
import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from lxml import etree

from steward.data.edgar.formats import UnreadableFiling
from steward.data.headlines import printable
from steward.market.evidence import Excerpt

DISCUSSION, OUTLOOK, RISKS = "Management's Discussion and Analysis", "Outlook", "Risk Factors"
CHARS = {DISCUSSION: 7_000, OUTLOOK: 2_000, RISKS: 3_000}

# The parser searches every open element for each stray closing tag, so depth must be bounded.
# Tags that only style text are dropped first: they are the ones that filers leave unclosed.
_MAX_DEPTH = 500
_INLINE_TAG = re.compile(rb"</?(?:span|font|[abiu]|em|strong|su[bp])(?:\s[^<>]*)?>", re.I)
_BLOCK_BYTES = 1 << 18
_LONGEST_HEADING = 160
_LONGEST_SUBHEADING = 60
# An item shorter than this may only point to where the text really is.
_POINTER_CHARS = 600
_ITEM = re.compile(r"(?:part i{1,2}\W{1,4})?item ?(\d{1,2}[a-c]?)\b\W*(.*)", re.IGNORECASE)
_TITLES = {
    DISCUSSION: re.compile(
        r"management\W{0,2}s discussion (and|&) analysis( of [a-z ]+)?( ?\(.{3,12}\))?\W*", re.I
    ),
    RISKS: re.compile(r"risk factors\W*", re.I),
}
_PAGE_FURNITURE = re.compile(r"\d{1,3}|table of contents|part i+|.{0,60}form 10-[qk] \W \d+", re.I)
_SAFE_HARBOUR = re.compile(r"forward.looking statements", re.I)
_RESULTS_HEADING = re.compile(r"(consolidated )?results of operations", re.I)
_OUTLOOK_HEADING = re.compile(r"(?<!accounting )\b(outlook|guidance)\b", re.I)
_EXPECTATION = re.compile(
    r"\b(we|company|corporation) (\w+ )?(expect|anticipate|forecast)s?\b", re.I
)
_SENTENCE_END = re.compile(r"(?<=[a-z0-9%)]\.) (?=[A-Z])")


def read_excerpts(document: bytes) -> list[Excerpt]:
    """The discussion, the outlook and the risk factors, each cut to its `CHARS`, where found."""
    lines = _lines(document)
    headings = list(_headings(lines))
    discussion, outlook = _without_outlook(_section(lines, headings, DISCUSSION))
    abridged = _abridged(discussion, CHARS[DISCUSSION])
    outlook += [line for line in _expectations(discussion) if line not in abridged]
    texts = {
        DISCUSSION: abridged,
        OUTLOOK: _cut(outlook, CHARS[OUTLOOK]),
        RISKS: _cut(_section(lines, headings, RISKS), CHARS[RISKS]),
    }
    return [Excerpt(title, text) for title, text in texts.items() if text]


class _Text:
    """A parser target that keeps the visible text, a line for each paragraph or table row."""

    _BLOCKS = frozenset({"p", "div", "br", "li", "table", "h1", "h2", "h3", "h4", "h5", "h6"})
    _UNSEEN = frozenset({"script", "style", "title", "ix:header"})

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._pieces: list[str] = []
        self._depth = self._rows = self._unseen = 0

    def start(self, tag: str, attributes: object) -> None:
        self._edge(tag, 1)

    def end(self, tag: str) -> None:
        self._edge(tag, -1)

    def data(self, text: str) -> None:
        if not self._unseen:
            self._pieces.append(text)

    def close(self) -> list[str]:
        self._end_line()
        return self._lines

    def _edge(self, tag: str, step: int) -> None:
        self._depth += step
        if self._depth > _MAX_DEPTH:
            raise UnreadableFiling(f"nests its markup over {_MAX_DEPTH} deep")
        if tag in self._UNSEEN:
            self._unseen += step
        elif tag == "tr":
            self._rows += step
            self._end_line()
        elif tag in self._BLOCKS and not self._rows:
            self._end_line()
        elif tag in self._BLOCKS or tag in ("td", "th"):
            self._pieces.append(" ")

    def _end_line(self) -> None:
        if line := printable("".join(self._pieces)):
            self._lines.append(line)
        self._pieces.clear()


def _lines(document: bytes) -> list[str]:
    # No tree is built and no second copy is made, so memory follows the visible text.
    parser = etree.HTMLParser(target=_Text(), encoding="utf-8", huge_tree=True)  # type: ignore[arg-type]
    held = b" "
    for block in codecs.iterdecode(_blocks(document), _encoding(document), "replace"):
        held += block.encode()
        # The last tag may be cut in two, so it waits for the next block.
        whole = max(held.rfind(b"<", -_BLOCK_BYTES), 0) or len(held)
        parser.feed(_INLINE_TAG.sub(b"", held[:whole]))
        held = held[whole:]
    parser.feed(_INLINE_TAG.sub(b"", held))
    lines: list[str] = parser.close()  # type: ignore[assignment]
    return lines


def _blocks(document: bytes) -> Iterator[bytes]:
    return (document[at : at + _BLOCK_BYTES] for at in range(0, len(document), _BLOCK_BYTES))


def _encoding(document: bytes) -> str:
    if document.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    try:
        deque(codecs.iterdecode(_blocks(document), "utf-8"), maxlen=0)
    except UnicodeDecodeError:
        return "cp1252"
    return "utf-8-sig"


@dataclass(frozen=True, slots=True)
class _ItemHeading:
    line: int
    item: str
    """Its number, such as "1a". Empty for a title that stands alone."""
    section: str | None


def _headings(lines: Sequence[str]) -> Iterator[_ItemHeading]:
    """An entry in the table of contents ends in a page number, so it names no section."""
    for at, line in enumerate(lines):
        if len(line) > _LONGEST_HEADING:
            continue
        if item := _ITEM.match(line):
            title = item[2] or "".join(lines[at + 1 : at + 2])[:_LONGEST_HEADING]
            yield _ItemHeading(at, item[1].lower(), _section_named(title))
        elif section := _section_named(line):
            yield _ItemHeading(at, "", section)


def _section_named(title: str) -> str | None:
    return next((name for name, pattern in _TITLES.items() if pattern.fullmatch(title)), None)


def _section(lines: Sequence[str], headings: Sequence[_ItemHeading], name: str) -> list[str]:
    """The text under the numbered item or, where that only points elsewhere, under the title."""
    numbered = _longest(lines, [heading for heading in headings if heading.item], name)
    if _length(numbered) >= _POINTER_CHARS:
        return numbered
    return max(numbered, _longest(lines, headings, name), key=_length)


def _longest(lines: Sequence[str], headings: Sequence[_ItemHeading], name: str) -> list[str]:
    spans: list[range] = []
    opened: _ItemHeading | None = None
    for heading in [*headings, _ItemHeading(len(lines), "end", None)]:
        if opened:
            # Some filers repeat the item's number or title at the top of every page.
            running = heading.item == opened.item and _ITEM.sub(r"\2", lines[heading.line]) == ""
            if heading.section == name or running:
                continue
            spans.append(range(opened.line + 1, heading.line))
        opened = heading if heading.section == name else None
    skipped = {heading.line for heading in headings}
    bodies = (
        [lines[n] for n in span if n not in skipped and _is_prose(lines[n])] for span in spans
    )
    return max(bodies, key=_length, default=[])


def _is_prose(line: str) -> bool:
    if len(line) <= _LONGEST_HEADING and (_PAGE_FURNITURE.fullmatch(line) or _section_named(line)):
        return False
    return not _SAFE_HARBOUR.search(line)


def _without_outlook(lines: Sequence[str]) -> tuple[list[str], list[str]]:
    """The discussion apart from, and then under, subheadings such as "Business Outlook"."""
    discussion: list[str] = []
    outlook: list[str] = []
    current = discussion
    for line in lines:
        if len(line) <= _LONGEST_SUBHEADING and line[-1].isalnum() and line[0].isupper():
            if _OUTLOOK_HEADING.search(line):
                current = outlook
                continue
            if outlook and line[-1].isalpha():
                current = discussion
        current.append(line)
    return discussion, outlook


def _abridged(lines: Sequence[str], chars: int) -> str:
    """A long overview must not crowd out the results, so it gets at most half of the room."""
    results = next((at for at, line in enumerate(lines) if _RESULTS_HEADING.fullmatch(line)), 0)
    if not results:
        return _cut(lines, chars)
    overview = _cut(lines[:results], max(chars // 2, chars - _length(lines[results:])))
    return _cut([overview, *lines[results:]], chars)


def _expectations(lines: Sequence[str]) -> list[str]:
    sentences = (sentence for line in lines for sentence in _SENTENCE_END.split(line))
    return list(dict.fromkeys(filter(_EXPECTATION.search, sentences)))


def _length(lines: Sequence[str]) -> int:
    return sum(map(len, lines))


def _cut(lines: Sequence[str], chars: int) -> str:
    text = "\n".join(lines[:chars])
    return text if len(text) <= chars else text[: chars - 1].rsplit(" ", 1)[0] + "\u2026"
