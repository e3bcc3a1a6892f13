"""Results kept as JSON files, each with a format number."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import structlog
from pydantic import BaseModel, ValidationError

from steward.atomic import write_atomically
from steward.errors import InputError
from steward.market.files.saved_text import read_text
from steward.memory.columns import adapter

T = TypeVar("T")

MOST_BYTES = 128 * 1024 * 1024

log = structlog.get_logger()


class _Header(BaseModel):
    format: int


def store(path: Path, result: object) -> None:
    """A reader sees the whole of it or none."""
    kind: Any = type(result)
    try:
        write_atomically(path, adapter(kind).dump_json(result))
    except OSError as error:
        raise InputError(
            f"Cannot store the result in {path.parent}: {error.strerror}. Check the disk and the "
            "folder's permissions, or choose another --home."
        ) from None


def read_stored(path: Path, kind: type[T], newest_format: int) -> T:
    text = read_text(path, MOST_BYTES)
    try:
        if _Header.model_validate_json(text).format > newest_format:
            raise InputError(f"{path} was written by a newer version. Upgrade Steward to open it.")
        result: T = adapter(kind).validate_json(text)  # type: ignore[arg-type]
    except ValidationError:
        raise InputError(f"{path} is damaged. Delete it and run its command again.") from None
    return result


def read_folder(folder: Path, kind: type[T], newest_format: int) -> Iterator[T]:
    """A file that cannot be read is left out; `read_stored` says why."""
    for path in folder.glob("*.json"):
        try:
            yield read_stored(path, kind, newest_format)
        except InputError as error:
            log.warning("stored result unreadable", cause=str(error))
