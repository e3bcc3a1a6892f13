"""The journal: one SQLite file in WAL mode, shared by the daemon and every command."""

import hashlib
import sqlite3
import threading
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, Self, TypeVar, overload

from sqlalchemy import URL, Insert, event, insert
from sqlalchemy.exc import DatabaseError, OperationalError
from sqlmodel import Session, SQLModel, create_engine, select
from sqlmodel.sql.expression import Select, SelectOfScalar

from steward.errors import InputError, StorageError
from steward.memory.columns import adapter
from steward.memory.schema import upgrade
from steward.memory.tables import DocumentRow, StateRow

T = TypeVar("T")
Params = dict[str, Any] | None

# Long enough for any other writer of ours to finish, short enough not to hold up the breaker.
_LOCK_WAIT_SECONDS = 2.0


class JournalUnavailable(StorageError):
    """The disk is full, the file is locked or the like. Nothing already written is harmed."""


def document(value: Any, kind: Any = None) -> DocumentRow:
    """A value packed for the journal. Equal values get equal hashes and are stored once."""
    kind = kind or type(value)
    body = adapter(kind).dump_json(value)
    return DocumentRow(hash=hashlib.sha256(body).hexdigest(), zlib_json=zlib.compress(body, 1))


@cache
def _insertion(table: Any) -> tuple[Insert, list[str]]:
    conflict = {DocumentRow: "OR IGNORE", StateRow: "OR REPLACE"}.get(table, "")
    return insert(table.__table__).prefix_with(conflict), [
        n for n in table.model_fields if n != "id"
    ]


class Journal:
    """Safe to share between threads. No transaction outlives a call, except in a `batch`."""

    def __init__(self, path: Path, *, durable: bool = True) -> None:
        """Open or create it, migrating an older one.

        Without `durable`, a power cut (but no crash) may lose the last commits. That suits a
        simulation, which would just repeat them.
        """
        self.path = path
        self._thread = threading.local()
        self._engine = create_engine(
            URL.create("sqlite", database=str(path)),
            connect_args={"timeout": _LOCK_WAIT_SECONDS, "check_same_thread": False},
            max_overflow=-1,
        )

        @event.listens_for(self._engine, "connect")
        def _on_connect(connection: sqlite3.Connection, _: object) -> None:
            connection.execute(f"PRAGMA synchronous={'FULL' if durable else 'NORMAL'}")

        try:
            upgrade(self._engine, path)
        except DatabaseError as error:
            self.close()
            raise InputError(
                f"{path} cannot be opened as a journal: {error.orig}. Check the disk and the "
                "file's permissions, or restore a backup."
            ) from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._engine.dispose()

    def add(self, *rows: SQLModel) -> None:
        """Write all the rows or none."""
        tables: dict[type[SQLModel], list[dict[str, Any]]] = {}
        for row in rows:
            _, columns = _insertion(type(row))
            tables.setdefault(type(row), []).append({name: vars(row)[name] for name in columns})
        with self.batch() as session:
            for table, values in tables.items():
                session.connection().execute(_insertion(table)[0], values)

    @overload
    def all(self, query: SelectOfScalar[T], params: Params = None) -> list[T]: ...
    @overload
    def all(self, query: Select[*tuple[Any, ...]], params: Params = None) -> list[Any]: ...
    def all(self, query: Any, params: Params = None) -> list[Any]:
        with self.batch() as session:
            return list(session.exec(query, params=params))

    def first(self, query: SelectOfScalar[T]) -> T | None:
        return next(iter(self.all(query.limit(1))), None)

    def newest_ids(self, tables: Iterable[type[SQLModel]]) -> Sequence[int]:
        """Zero for an empty table. Plain SQL, since the order writer asks on every tick."""
        each = (f"(SELECT IFNULL(MAX(id), 0) FROM {table.__tablename__})" for table in tables)
        with self.batch() as session:
            return session.connection().exec_driver_sql(f"SELECT {', '.join(each)}").one()

    def load(self, document_hash: str, kind: type[T]) -> T:
        body = self.first(select(DocumentRow.zlib_json).where(DocumentRow.hash == document_hash))
        if body is None:
            raise InputError(f"{self.path} lacks document {document_hash}. Restore a backup.")
        value: T = adapter(kind).validate_json(zlib.decompress(body))  # type: ignore[arg-type]
        return value

    def state(self, key: str) -> str | None:
        return self.first(select(StateRow.value).where(StateRow.key == key))

    def set_state(self, key: str, value: str) -> None:
        self.add(StateRow(key=key, value=value))

    @contextmanager
    def batch(self) -> Iterator[Session]:
        """Make everything that this thread writes inside it one transaction.

        It holds the write lock from its first write, so it must not span a network call.
        """
        if session := getattr(self._thread, "session", None):
            yield session
            return
        try:
            with Session(self._engine, expire_on_commit=False, autoflush=False) as session:
                self._thread.session = session
                yield session
                session.commit()
        except DatabaseError as error:
            # The bare class is SQLite's word for a damaged file. Its other kinds are our bugs.
            if type(error) not in (OperationalError, DatabaseError):
                raise
            raise JournalUnavailable(f"{self.path.name}: {error.orig}") from error
        finally:
            self._thread.session = None
