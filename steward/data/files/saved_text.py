"""Decodes text in any usual encoding, and reads small text files such as settings and prompts."""

from contextlib import suppress
from pathlib import Path

from steward.errors import InputError

# Without a list, short Western texts are taken for other alphabets.
_ENCODINGS = (
    "ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252",
    "gb18030",
)  # fmt: skip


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


def detect_encoding(data: bytes) -> str:
    """Looks at every byte, since a file's only accent may be on its last line."""
    import chardet

    found = chardet.detect(
        data, include_encodings=_ENCODINGS, max_bytes=len(data) + 1, compat_names=False
    )
    return found["encoding"] or "utf-8"
