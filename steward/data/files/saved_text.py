"""Text as editors save it: with a byte-order mark, as UTF-16, in Windows-1252, with CRLF."""

import codecs
from pathlib import Path

from steward.data.files.decoding import wide_encoding
from steward.errors import InputError


def read_text(path: Path, max_bytes: int) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    check_size(len(data), str(path), max_bytes)
    return decode(data, str(path))


def check_size(size: int, name: str, max_bytes: int) -> None:
    if size > max_bytes:
        raise InputError(f"{name} is over the limit of {max_bytes // 1024:,} KiB. Shorten it.")


def decode(data: bytes, name: str) -> str:
    """The text with LF line ends and no byte-order mark."""
    for encoding in _encodings(data):
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError:
            continue
        if "\0" not in text:
            return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    raise InputError(f"{name} is not a text file. Save it as UTF-8.")


def _encodings(data: bytes) -> tuple[str, ...]:
    if wide := wide_encoding(data):
        return (wide,)
    return ("utf-8",) if data.startswith(codecs.BOM_UTF8) else ("utf-8", "cp1252")
