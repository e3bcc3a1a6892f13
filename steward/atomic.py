"""Atomic writes: a reader, or the next start after a crash, sees all of a file or none of it."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomic_path(path: Path, *, draft_folder: Path | None = None) -> Iterator[Path]:
    """Yields a path at which to make a file or folder, and renames it to `path` unless that fails.

    The draft lies beside `path`, or in `draft_folder`, which must be on the same file system.
    """
    draft = (draft_folder or path.parent) / f".{secrets.token_hex(8)}.tmp"
    try:
        yield draft
        draft.replace(path)
    finally:
        if draft.is_dir():
            shutil.rmtree(draft, ignore_errors=True)
        elif draft.exists():
            draft.unlink()


def write_atomically(
    path: Path, content: bytes, *, durable: bool = False, draft_folder: Path | None = None
) -> None:
    """Replaces the file, making its folder if needed. `durable` waits for the disk first."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_path(path, draft_folder=draft_folder) as draft, draft.open("wb") as file:
        file.write(content)
        if durable:
            file.flush()
            os.fsync(file.fileno())
