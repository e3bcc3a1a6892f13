"""Finds damage in a journal's file, and writes nothing to it."""

import hashlib
import os
import sqlite3
import zlib
from contextlib import closing
from pathlib import Path

from steward.errors import InputError

READ_ONLY = "The home is read-only. Make it writable, or work on a copy of it."

# SQLite's default, which Steward never changes.
_PAGE_BYTES = 4096
_LOCK_WAIT_SECONDS = 10


class JournalDamaged(InputError):
    def __init__(self, path: Path, cause: object) -> None:
        super().__init__(
            f"{path} is damaged ({cause}) and is left untouched. Stop the daemon and restore a "
            f"backup: see {path.parent / 'backups'}, and 'Backup and restore' in docs/operating.md."
        )


def write_ahead_log(path: Path) -> Path:
    return path.with_name(f"{path.name}-wal")


def has_pending_writes(path: Path) -> bool:
    """Whether part of the database is still in its write-ahead log."""
    try:
        return write_ahead_log(path).stat().st_size > 0
    except FileNotFoundError:
        return False


def connect_read_only(path: Path) -> sqlite3.Connection:
    """With no write-ahead log, nobody is writing, and SQLite must not try to make one."""
    in_use = is_writable(path) or write_ahead_log(path).exists()
    mode = "mode=ro" if in_use else "immutable=1"
    return sqlite3.connect(f"{path.absolute().as_uri()}?{mode}", uri=True, check_same_thread=False)


def is_writable(path: Path) -> bool:
    """SQLite needs the folder too, for its write-ahead log."""
    return os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)


def peek(path: Path) -> sqlite3.Connection:
    """For reading a database that may be in use. Closing it folds no old log into the file."""
    if is_writable(path) and not has_pending_writes(path):
        return sqlite3.connect(path, _LOCK_WAIT_SECONDS)
    return connect_read_only(path)


def has_state(path: Path, *keys: str) -> bool:
    """Whether a journal of any schema has a value for one of the keys. False if unreadable."""
    query = f"SELECT 1 FROM state WHERE value != '' AND key IN ({', '.join('?' * len(keys))})"
    try:
        check_length(path)
        with closing(peek(path)) as database:
            return database.execute(query, keys).fetchone() is not None
    except (JournalDamaged, sqlite3.DatabaseError):
        return False


def check_length(path: Path) -> None:
    """Refuses an emptied or cut file, which SQLite takes for a new one or pads with zeros.

    SQLite itself notices the loss of whole pages.
    """
    if (size := path.stat().st_size) == 0:
        raise JournalDamaged(path, "the file is empty")
    if size % _PAGE_BYTES == 0:
        return
    # A full disk can stop a checkpoint in mid-page, and then the log still has that page.
    if not has_pending_writes(path):
        raise JournalDamaged(path, "the file is cut short, or is not a database")
    with closing(connect_read_only(path)) as database:
        if damage := damage_in(database):
            raise JournalDamaged(path, damage)


def check_whole(path: Path) -> None:
    """Reads every page and document."""
    with closing(peek(path)) as database:
        if damage := damage_in(database):
            raise JournalDamaged(path, damage)


def damage_in(database: sqlite3.Connection, *, is_journal: bool = True) -> str | None:
    """The first fault in its pages and indexes, or in a journal's documents."""
    try:
        if (verdict := database.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
            return str(verdict).splitlines()[-1]
        if is_journal:
            for name, packed in database.execute("SELECT hash, zlib_json FROM documents"):
                if hashlib.sha256(zlib.decompress(packed)).hexdigest() != name:
                    return f"document {name[:12]} has changed"
    except zlib.error:
        return "a document cannot be unpacked"
    except sqlite3.DatabaseError as error:
        if not is_damage(error):
            raise
        return str(error)
    return None


def is_damage(error: object) -> bool:
    """The bare class is how SQLite reports a damaged file."""
    return type(error) is sqlite3.DatabaseError
