"""Reads small text files, such as settings and prompts, in any usual encoding."""

from contextlib import suppress
from pathlib import Path

from steward.data.files.decoding import detect_encoding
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
    with suppress(UnicodeDecodeError):
        if "\0" not in (text := data.decode(detect_encoding(data))):
            return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    raise InputError(f"{name} is not a text file. Save it as UTF-8.")
