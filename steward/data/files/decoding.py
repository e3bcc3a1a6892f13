"""Turns a file's bytes into text."""

import gzip
import io
import zlib
from pathlib import Path

from steward.errors import InputError

MAX_BYTES = 1_000_000_000
# Without a list, short Western texts are taken for other alphabets.
_ENCODINGS = (
    "ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252",
    "gb18030",
)  # fmt: skip


def detect_encoding(data: bytes) -> str:
    """Looks at every byte, since a file's only accent may be on its last line."""
    import chardet

    found = chardet.detect(
        data, include_encodings=_ENCODINGS, max_bytes=len(data) + 1, compat_names=False
    )
    return found["encoding"] or "utf-8"


def too_large(path: Path) -> InputError:
    return InputError(
        f"{path} holds more than {MAX_BYTES // 10**9} GB. Split it into several files."
    )


def open_text(path: Path, gzipped: bool, encoding: str | None) -> io.TextIOWrapper:
    """The file's text, with LF line ends."""
    try:
        with gzip.open(path) if gzipped else path.open("rb") as file:
            # Seeking measures a gzipped file without holding it in memory.
            if file.seek(MAX_BYTES) and file.read(1):
                raise too_large(path)
            file.seek(0)
            data = file.read()
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{path} is damaged or cut short. Download it again.") from None
    return io.TextIOWrapper(io.BytesIO(data), encoding or detect_encoding(data), "replace")
