"""The journal: one SQLite file in WAL mode, shared by the daemon and every command."""

import hashlib
import sqlite3
import threading
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NoReturn, Self, TypeVar, cast, overload

from isal import isal_zlib
from pydantic import ValidationError
from sqlalchemy import URL, Engine, NullPool, event
from sqlalchemy.exc import DatabaseError
from sqlmodel import Session, SQLModel, create_engine
from sqlmodel.sql.expression import Select, SelectOfScalar

from steward.errors import InputError, StorageError
from steward.journal.columns import adapter
from steward.journal.integrity import JournalDamaged, connect_read_only, is_writable
from steward.journal.schema import create, migrate, older_schema, unopenable
from steward.journal.statements import (
    Between,
    column_list,
    compiled_query,
    insertion,
    newest_ids_query,
    read_column,
    read_row,
    selection,
)
from steward.journal.tables import DocumentRow, Row, StateRow

__all__ = ["Between", "Journal", "JournalUnavailable", "document"]

T = TypeVar("T")
R = TypeVar("R", bound=Row)
Params = dict[str, Any] | None

# Long enough for any other writer of ours to finish, short enough not to hold up the breaker.
_LOCK_WAIT_SECONDS = 2.0
# Without the plus sign SQLite scans the whole table in that order, and ignores the index of days.
_AS_WRITTEN = "ORDER BY +id"


class _Batch(threading.local):
    """The transaction that this thread has open, if any."""

    session: Session | None = None
    driver: sqlite3.Connection | None = None


class JournalUnavailable(StorageError):
    """The disk is full, the file is locked or the like. Nothing already written is harmed."""


def document(value: Any, kind: Any = None) -> DocumentRow:
    """A value packed for the journal. Equal values get equal hashes and are stored once."""
    kind = kind or type(value)
    body = adapter(kind).dump_json(value)
    # The format is zlib's own. This library writes it three times as fast.
    return DocumentRow(hash=hashlib.sha256(body).hexdigest(), zlib_json=isal_zlib.compress(body, 1))


class Journal:
    """Safe to share between threads. No transaction outlives a call, except in a `batch`."""

    def __init__(self, path: Path, *, durable: bool = True) -> None:
        """Open or create it, migrating an older one.

        One that cannot be written is opened for reading, through a temporary copy if it is older.

        Without `durable`, a power cut (but no crash) may lose the last commits. That suits a
        simulation, which would just repeat them.
        """
        self.path = path
        self._batch = _Batch()
        self._scratch: TemporaryDirectory[str] | None = None
        try:
            if not path.exists():
                create(path)
            outdated = older_schema(path)
            if not is_writable(path):
                self._engine = self._reader(self._migrated_copy() if outdated else None)
                return
            if outdated:
                migrate(path)
        except (DatabaseError, sqlite3.DatabaseError) as error:
            raise unopenable(path, getattr(error, "orig", error)) from None
        self._engine = create_engine(
            URL.create("sqlite", database=str(path)),
            connect_args={"timeout": _LOCK_WAIT_SECONDS, "check_same_thread": False},
            max_overflow=-1,
        )

        @event.listens_for(self._engine, "connect")
        def _on_connect(connection: sqlite3.Connection, _: object) -> None:
            connection.execute(f"PRAGMA synchronous={'FULL' if durable else 'NORMAL'}")

    def _reader(self, copy: Path | None) -> Engine:
        # No connection is kept, since another user's daemon may start or stop meanwhile.
        connect = partial(connect_read_only, copy or self.path)
        return create_engine("sqlite://", creator=connect, poolclass=NullPool)

    def _migrated_copy(self) -> Path:
        self._scratch = TemporaryDirectory(prefix="steward-journal-")
        path = Path(self._scratch.name) / self.path.name
        with (
            closing(connect_read_only(self.path)) as source,
            closing(sqlite3.connect(path)) as copy,
        ):
            source.backup(copy)
        migrate(path)
        return path

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._engine.dispose()
        if self._scratch:
            self._scratch.cleanup()

    def add(self, *rows: SQLModel) -> None:
        """Write all the rows or none."""
        statements = [insertion(row) for row in rows]
        with self._driver() as driver:
            for statement in statements:
                driver.execute(*statement)

    def rows(self, table: type[R], **conditions: Any) -> list[R]:
        """In the order written. A condition is a value, a collection of them or a `Between`."""
        found = self._select(table, column_list(table), conditions, _AS_WRITTEN)
        return [read_row(table, stored) for stored in found]

    def values(self, column: T, **conditions: Any) -> list[T]:
        """One column of those rows, such as `FillRow.symbol`."""
        table, name = cast(Any, column).class_, cast(Any, column).key
        found = self._select(table, f'"{name}"', conditions, _AS_WRITTEN)
        return read_column(table, name, found)

    def earliest(self, table: type[R], **conditions: Any) -> R | None:
        """The first that was written for the first day."""
        found = self._select(table, column_list(table), conditions, "ORDER BY day, id LIMIT 1")
        return read_row(table, found[0]) if found else None

    def latest(self, table: type[R], **conditions: Any) -> R | None:
        """The last that was written for the last day."""
        order = "ORDER BY day DESC, id DESC LIMIT 1"
        found = self._select(table, column_list(table), conditions, order)
        return read_row(table, found[0]) if found else None

    def last_written(self, table: type[R], most: int = 1, **conditions: Any) -> list[R]:
        """The last `most` rows that were written, whatever their days, in the order written."""
        found = self._select(
            table, column_list(table), conditions, f"ORDER BY id DESC LIMIT {most}"
        )
        return [read_row(table, stored) for stored in reversed(found)]

    def count(self, table: type[Row], **conditions: Any) -> int:
        return int(self._select(table, "COUNT(*)", conditions)[0][0])

    def _select(
        self, table: type[SQLModel], what: str, conditions: dict[str, Any], order: str = ""
    ) -> list[Any]:
        statement, values = selection(table, what, conditions)
        return self._fetch(f"{statement} {order}", values)

    def _fetch(self, statement: str, values: Sequence[Any] = ()) -> list[Any]:
        if driver := self._batch.driver:
            return driver.execute(statement, values).fetchall()
        with self._driver() as driver:
            return driver.execute(statement, values).fetchall()

    @overload
    def all(self, query: SelectOfScalar[T], params: Params = None) -> list[T]: ...
    @overload
    def all(self, query: Select[*tuple[Any, ...]], params: Params = None) -> list[Any]: ...
    def all(self, query: Any, params: Params = None) -> list[Any]:
        """A query that takes `params` is one that is built once. It is compiled once too."""
        if params is not None:
            compiled = compiled_query(query)
            return [*map(compiled.read, self._fetch(compiled.sql, compiled.values(params)))]
        with self.batch() as session:
            return list(session.exec(query))

    def first(self, query: SelectOfScalar[T]) -> T | None:
        return next(iter(self.all(query.limit(1))), None)

    def newest_ids(self, tables: Iterable[type[SQLModel]]) -> Sequence[int]:
        """Zero for an empty table. Plain SQL, since the order writer asks on every tick."""
        return tuple(self._fetch(newest_ids_query(tuple(tables)))[0])

    def load(self, document_hash: str, kind: type[T]) -> T:
        found = self._select(DocumentRow, "zlib_json", {"hash": document_hash})
        if not found:
            raise InputError(f"{self.path} lacks document {document_hash}. Restore a backup.")
        try:
            text = zlib.decompress(found[0][0])
        except zlib.error:
            raise JournalDamaged(self.path, "a document cannot be unpacked") from None
        value: T = adapter(kind).validate_json(text)  # type: ignore[arg-type]
        return value

    def holds(self, document_hash: str, value: Any) -> bool:
        """Whether that document reads as `value`, with defaults for the fields added since."""
        wanted = document(value).hash
        if wanted == document_hash:
            return True
        try:
            return document(self.load(document_hash, type(value))).hash == wanted
        except ValidationError:
            return False

    def state(self, key: str) -> str | None:
        found = self._select(StateRow, "value", {"key": key})
        return found[0][0] if found else None

    def set_state(self, key: str, value: str) -> None:
        self.add(StateRow(key=key, value=value))

    @contextmanager
    def batch(self) -> Iterator[Session]:
        """Make everything that this thread writes inside it one transaction.

        It holds the write lock from its first write, so it must not span a network call.
        """
        batch = self._batch
        if batch.session:
            yield batch.session
            return
        try:
            with Session(self._engine, expire_on_commit=False, autoflush=False) as session:
                batch.session = session
                batch.driver = session.connection().connection.driver_connection
                yield session
                session.commit()
        except (DatabaseError, sqlite3.DatabaseError) as error:
            self._fail(error)
        finally:
            batch.session = batch.driver = None

    @contextmanager
    def _driver(self) -> Iterator[sqlite3.Connection]:
        """The batch's transaction or one of its own, without the cost of SQLAlchemy's session."""
        if driver := self._batch.driver:
            yield driver
            return
        try:
            with closing(self._engine.raw_connection()) as pooled:
                yield cast(sqlite3.Connection, pooled.driver_connection)
                pooled.commit()
        except (DatabaseError, sqlite3.DatabaseError) as error:
            self._fail(error)

    def _fail(self, error: Exception) -> NoReturn:
        cause = error.orig if isinstance(error, DatabaseError) else error
        # The bare class is how SQLite reports a damaged file. Its other kinds are our bugs.
        if type(cause) not in (sqlite3.OperationalError, sqlite3.DatabaseError):
            raise error
        raise JournalUnavailable(f"{self.path.name}: {cause}") from error
