"""The cache of replies that were paid for, keyed by the fingerprint of their request."""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from pydantic import ValidationError

from steward.errors import InputError
from steward.journal.columns import adapter
from steward.llm.request import Reply

_FORMAT = 1
_LOCK_WAIT_SECONDS = 30
_TABLES = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS replies (fingerprint TEXT PRIMARY KEY, reply TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS awaited (fingerprint TEXT PRIMARY KEY, batch TEXT NOT NULL);
PRAGMA user_version = {_FORMAT};
COMMIT;
"""


class ReplyCache:
    """`<research>/replies.db`, safe across threads and processes. Reading creates nothing."""

    def __init__(self, research: Path) -> None:
        self._path = research / "replies.db"

    def get(self, fingerprint: str) -> Reply | None:
        found = self._rows("SELECT reply FROM replies WHERE fingerprint = ?", fingerprint)
        try:
            return adapter(Reply).validate_json(found[0][0]) if found else None
        except ValidationError:
            return None

    def keep(self, replies: Mapping[str, Reply]) -> None:
        """Stores the replies, except errors, whose requests the next run tries again."""
        dump = adapter(Reply).dump_json
        good = [(key, dump(reply).decode()) for key, reply in replies.items() if not reply.error]
        with self._open() as database:
            database.executemany("INSERT OR REPLACE INTO replies VALUES (?, ?)", good)
            database.executemany("DELETE FROM awaited WHERE fingerprint = ?", zip(replies))

    def awaited(self) -> dict[str, str]:
        """The batch of each request whose reply is paid for and not yet kept."""
        return {row[0]: row[1] for row in self._rows("SELECT fingerprint, batch FROM awaited")}

    def await_batches(self, batches: Mapping[str, str]) -> None:
        with self._open() as database:
            database.executemany("INSERT OR REPLACE INTO awaited VALUES (?, ?)", batches.items())

    def forget_batch(self, batch_id: str) -> None:
        with self._open() as database:
            database.execute("DELETE FROM awaited WHERE batch = ?", [batch_id])

    def _rows(self, query: str, *values: str) -> list[tuple[str, ...]]:
        if not self._path.exists():
            return []
        with self._open() as database:
            return database.execute(query, values).fetchall()

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with (
                closing(sqlite3.connect(self._path, timeout=_LOCK_WAIT_SECONDS)) as database,
                database,
            ):
                version = database.execute("PRAGMA user_version").fetchone()[0]
                if version > _FORMAT:
                    raise InputError(
                        f"{self._path} was written by a newer version of Steward and is left "
                        "untouched. Upgrade Steward to use it."
                    )
                if version < _FORMAT:
                    database.executescript(_TABLES)
                yield database
        except (OSError, sqlite3.Error) as error:
            raise InputError(
                f"{self._path} cannot be used to keep replies: {error}. Check the disk and the "
                "file's permissions, or move the file away and pay for its replies again."
            ) from None
