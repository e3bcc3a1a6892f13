"""The visible text of an HTML filing, line by line, without holding it all in memory."""

import codecs
import re
from collections.abc import Iterator
from typing import NamedTuple

from lxml import etree

from steward.data.edgar.formats import UnreadableFiling
from steward.data.files.saved_text import detect_encoding
from steward.data.headlines import printable

# The parser searches every open element for each stray closing tag, so depth must be bounded.
# Tags that only style text are dropped first: they are the ones that filers leave unclosed.
MAX_DEPTH = 500
_INLINE_TAG = re.compile(rb"</?(?:span|font|[abiu]|em|strong|su[bp])(?:\s[^<>]*)?>", re.I)
_CHUNK_BYTES = 1 << 18
_LONGEST_LINE = 50_000
# Filers put currency signs, percent signs and closing brackets in cells of their own.
_CELL_GAP = re.compile(r"(?<=\$) (?=[\d(])|(?<=[\d)]) (?=[%)])")


class FilingLine(NamedTuple):
    """A paragraph or a table row."""

    text: str
    table: int = 0
    """Rows of one table share a number. Zero outside tables."""


def text_lines(document: bytes | memoryview) -> Iterator[FilingLine]:
    target = _LineCollector()
    parser = etree.HTMLParser(target=target, encoding="utf-8", huge_tree=True)  # type: ignore[arg-type]
    held = b" "
    for chunk in codecs.iterdecode(_chunks(document), detect_encoding(bytes(document)), "replace"):
        held += chunk.encode()
        # The last tag may be cut in two, so it waits for the next chunk.
        whole = max(held.rfind(b"<", -_CHUNK_BYTES), 0) or len(held)
        parser.feed(_INLINE_TAG.sub(b"", held[:whole]))
        held = held[whole:]
        yield from target.take()
    parser.feed(_INLINE_TAG.sub(b"", held))
    parser.close()
    yield from target.take()


class _LineCollector:
    """A target for lxml's parser, which then builds no tree."""

    _BLOCKS = frozenset({"p", "div", "br", "li", "table", "h1", "h2", "h3", "h4", "h5", "h6"})
    _HIDDEN = frozenset({"script", "style", "title", "ix:header"})

    def __init__(self) -> None:
        self._lines: list[FilingLine] = []
        self._pieces: list[str] = []
        self._depth = self._rows = self._hidden = self._tables = self._length = 0

    def take(self) -> list[FilingLine]:
        lines, self._lines = self._lines, []
        return lines

    def start(self, tag: str, attributes: object) -> None:
        self._tables += tag == "table"
        self._on_tag(tag, 1)

    def end(self, tag: str) -> None:
        self._on_tag(tag, -1)

    def data(self, text: str) -> None:
        if not self._hidden:
            self._pieces.append(text)
            self._length += len(text)
            if self._length > _LONGEST_LINE:
                self.close()

    def close(self) -> None:
        """Ends the current line."""
        if text := printable("".join(self._pieces)):
            row = FilingLine(_CELL_GAP.sub("", text), self._tables) if self._rows else None
            self._lines.append(row or FilingLine(text))
        self._pieces.clear()
        self._length = 0

    def _on_tag(self, tag: str, step: int) -> None:
        self._depth += step
        if self._depth > MAX_DEPTH:
            raise UnreadableFiling(f"nests its markup over {MAX_DEPTH} deep")
        if tag in self._HIDDEN:
            self._hidden += step
        elif tag == "tr":
            self.close()
            self._rows += step
        elif tag in self._BLOCKS and not self._rows:
            self.close()
        elif tag in self._BLOCKS or tag in ("td", "th"):
            self.data(" ")


def _chunks(document: bytes | memoryview) -> Iterator[bytes]:
    starts = range(0, len(document), _CHUNK_BYTES)
    return (bytes(document[at : at + _CHUNK_BYTES]) for at in starts)
