"""From a file's bytes to lines of text, whatever the encoding and compression."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from pathlib import Path

from steward.errors import InputError

MAX_BYTES = 1_000_000_000
MAX_LINE_CHARS = 1_000_000
_BLOCK_BYTES = 1 << 20
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def is_parquet(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"PAR1"


def too_large(path: Path) -> InputError:
    return InputError(
        f"{path} holds more than {MAX_BYTES // 10**9} GB. Split it into several files."
    )


def text_blocks(path: Path) -> Iterator[str]:
    """Whole lines with plain newlines, many at a time, without holding the file in memory."""
    try:
        encoding = _encoding(path)
        with io.TextIOWrapper(_open(path), encoding, errors="replace") as text:
            while block := text.read(_BLOCK_BYTES):
                if len(rest := text.readline(MAX_LINE_CHARS)) == MAX_LINE_CHARS:
                    raise InputError(
                        f"{path} has a line of over {MAX_LINE_CHARS:,} characters. "
                        "Save it as CSV, with one row on each line."
                    )
                yield (block + rest).removesuffix("\n") + "\n"
    except (gzip.BadGzipFile, EOFError, zlib.error, UnicodeError):
        raise InputError(f"{path} is damaged or cut short. Download it again.") from None


def _open(path: Path) -> gzip.GzipFile | io.BufferedReader:
    with path.open("rb") as file:
        packed = file.read(2) == b"\x1f\x8b"
    return gzip.GzipFile(path) if packed else path.open("rb")


def _encoding(path: Path) -> str:
    """Reads to the end: one accent far down rules out UTF-8, and gzip hides its size."""
    with _open(path) as file:
        block = file.read(_BLOCK_BYTES)
        if block.startswith(_WORKBOOKS):
            raise InputError(
                f"{path} is a workbook or a zip archive. Save the sheet as CSV, or unpack the "
                "archive."
            )
        encoding = wide_encoding(block)
        utf8, size = codecs.getincrementaldecoder("utf-8")(), 0
        while block:
            size += len(block)
            if size > MAX_BYTES:
                raise too_large(path)
            try:
                if encoding is None:
                    utf8.decode(block)
            except UnicodeDecodeError:
                encoding = "cp1252"
            block = file.read(_BLOCK_BYTES)
    return encoding or "utf-8-sig"


def wide_encoding(start: bytes) -> str | None:
    """UTF-16 or UTF-32, where the first bytes show it."""
    for mark, encoding in _MARKS:
        if start.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows in the zero half of each Latin letter.
    even, odd = start[:400:2].count(0), start[1:400:2].count(0)
    if max(even, odd) > len(start[:400]) // 4:
        return "utf-16-be" if even > odd else "utf-16-le"
    return None
