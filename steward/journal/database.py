"""The journal: one SQLite file in WAL mode, shared by the daemon and every command."""

import hashlib
import sqlite3
import threading
import zlib
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext
from datetime import date
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NoReturn, Self, TypeVar, cast, overload

from isal import isal_zlib
from pydantic import ValidationError
from sqlalchemy import URL, Engine, NullPool, event
from sqlalchemy.exc import DatabaseError
from sqlalchemy.exc import TimeoutError as PoolTimeout
from sqlmodel import Session, SQLModel, create_engine
from sqlmodel.sql.expression import Select, SelectOfScalar

from steward.errors import InputError, StorageError
from steward.journal.columns import adapter, json_of
from steward.journal.integrity import JournalDamaged, connect_read_only, is_writable
from steward.journal.records import Input, Step
from steward.journal.schema import create, migrate, older_schema, unopenable
from steward.journal.statements import (
    Between,
    column_list,
    compiled_query,
    insertion,
    newest_ids_query,
    read_column,
    read_rows,
    selection,
)
from steward.journal.tables import DocumentRow, InputRow, Row, StateRow

__all__ = ["Between", "Journal", "JournalUnavailable", "document"]

T = TypeVar("T")
R = TypeVar("R", bound=Row)
Params = dict[str, Any] | None

# Long enough for any other writer of ours to finish, short enough not to hold up the breaker.
_LOCK_WAIT_SECONDS = 2.0
# Enough that a few long reads, such as the digest's, leave one for a step.
_SHARED_CONNECTIONS = 4
_CONNECTION_WAIT_SECONDS = 60
# For the order writer and for its check of commands.
_RESERVED_CONNECTIONS = 2
_FAILURES = DatabaseError, sqlite3.DatabaseError, PoolTimeout
# Without the plus sign SQLite scans the whole table in that order, and ignores the index of days.
_AS_WRITTEN = "ORDER BY +id"
# A day's steps record about ten inputs.
_DOCUMENTS_KEPT = 12


class _ThreadState(threading.local):
    """The transaction that this thread has open, if any, and which connections it takes."""

    session: Session | None = None
    driver: sqlite3.Connection | None = None
    reserved: bool = False


class JournalUnavailable(StorageError):
    """The disk is full, the file is locked or the like. Nothing already written is harmed."""


def document(value: Any, kind: Any = None) -> DocumentRow:
    """A value packed for the journal. Equal values get equal hashes and are stored once."""
    body = json_of(value, kind or type(value))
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
        self.path, self._durable = path, durable
        self._thread = _ThreadState()
        self._reserved: Engine | None = None
        self._kept: deque[tuple[DocumentRow, Any]] = deque(maxlen=_DOCUMENTS_KEPT)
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
        self._engine = self._writer(max_overflow=-1)

    def _writer(self, **pool: int) -> Engine:
        engine = create_engine(
            URL.create("sqlite", database=str(self.path)),
            connect_args={"timeout": _LOCK_WAIT_SECONDS, "check_same_thread": False},
            **pool,
        )

        @event.listens_for(engine, "connect")
        def _on_connect(connection: sqlite3.Connection, _: object) -> None:
            connection.execute(f"PRAGMA synchronous={'FULL' if self._durable else 'NORMAL'}")
            if not self._durable:
                # Each simulated day rewrites the same pages of the indexes, so they are copied
                # back from the log less often.
                connection.execute("PRAGMA wal_autocheckpoint=4000")
                connection.execute("PRAGMA cache_size=-8000")

        return engine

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
        if self._reserved:
            self._reserved.dispose()
        if self._scratch:
            self._scratch.cleanup()

    def limit_connections(self) -> None:
        """Opens a fixed number of connections, for a daemon. Call it before threads share this.

        SQLite keeps the descriptor of a closed connection while any other is open. So without a
        limit, each new peak of threads would leave more open files for good.
        """
        if not is_writable(self.path):
            return  # A reader keeps no connection.
        self._engine.dispose()
        self._engine = self._writer(
            pool_size=_SHARED_CONNECTIONS, max_overflow=0, pool_timeout=_CONNECTION_WAIT_SECONDS
        )
        self._reserved = self._writer(pool_size=_RESERVED_CONNECTIONS, max_overflow=-1)
        engines = [self._engine] * _SHARED_CONNECTIONS + [self._reserved] * _RESERVED_CONNECTIONS
        try:
            with ExitStack() as held:
                for engine in engines:
                    held.enter_context(engine.connect())
        except _FAILURES as error:
            self._fail(error)

    @contextmanager
    def reserved_connection(self) -> Iterator[None]:
        """Inside it this thread never waits for a connection. It is for the order loop."""
        before, self._thread.reserved = self._thread.reserved, True
        try:
            yield
        finally:
            self._thread.reserved = before

    def _threads_engine(self) -> Engine:
        return self._reserved if self._reserved and self._thread.reserved else self._engine

    def add(self, *rows: SQLModel) -> None:
        """Write all the rows or none."""
        statements = [insertion(row) for row in rows]
        batch = self._thread.driver
        with nullcontext(batch) if batch else self._own_transaction() as driver:
            for statement in statements:
                driver.execute(*statement)

    def rows(self, table: type[R], **conditions: Any) -> list[R]:
        """In the order written. A condition is a value, a collection of them or a `Between`."""
        return self._rows(table, conditions, _AS_WRITTEN)

    def values(self, column: T, **conditions: Any) -> list[T]:
        """One column of those rows, such as `FillRow.symbol`."""
        table, name = cast(Any, column).class_, cast(Any, column).key
        found = self._select(table, f'"{name}"', conditions, _AS_WRITTEN)
        return read_column(table, name, found)

    def earliest(self, table: type[R], **conditions: Any) -> R | None:
        """The first that was written for the first day."""
        return next(iter(self._rows(table, conditions, "ORDER BY day, id LIMIT 1")), None)

    def latest(self, table: type[R], **conditions: Any) -> R | None:
        """The last that was written for the last day."""
        return next(iter(self._rows(table, conditions, "ORDER BY day DESC, id DESC LIMIT 1")), None)

    def last_written(self, table: type[R], most: int = 1, **conditions: Any) -> list[R]:
        """The last `most` rows that were written, whatever their days, in the order written."""
        return self._rows(table, conditions, f"ORDER BY id DESC LIMIT {most}")[::-1]

    def count(self, table: type[Row], **conditions: Any) -> int:
        return int(self._select(table, "COUNT(*)", conditions)[0][0])

    def _rows(self, table: type[R], conditions: dict[str, Any], order: str) -> list[R]:
        return read_rows(table, self._select(table, column_list(table), conditions, order))

    def _select(
        self, table: type[SQLModel], what: str, conditions: dict[str, Any], order: str = ""
    ) -> list[Any]:
        statement, values = selection(table, what, conditions)
        return self._fetch(f"{statement} {order}", values)

    def _fetch(self, statement: str, values: Sequence[Any] = ()) -> list[Any]:
        if driver := self._thread.driver:
            return driver.execute(statement, values).fetchall()
        with self._own_transaction() as driver:
            return driver.execute(statement, values).fetchall()

    @overload
    def all(self, query: SelectOfScalar[T], params: Params = None) -> list[T]: ...
    @overload
    def all(self, query: Select[*tuple[Any, ...]], params: Params = None) -> list[Any]: ...
    def all(self, query: Any, params: Params = None) -> list[Any]:
        """A query that takes `params` is one that is built once. It is compiled once too."""
        if params is not None:
            compiled = compiled_query(query)
            return compiled.read(self._fetch(compiled.sql, compiled.values(params)))
        with self.batch() as session:
            return list(session.exec(query))

    def first(self, query: SelectOfScalar[T]) -> T | None:
        return next(iter(self.all(query.limit(1))), None)

    def newest_ids(self, tables: Iterable[type[SQLModel]]) -> Sequence[int]:
        """Zero for an empty table. Plain SQL, since the order writer asks on every tick."""
        return tuple(self._fetch(newest_ids_query(tuple(tables)))[0])

    def pack(self, value: Any) -> DocumentRow:
        """Like `document`, for a value that never changes. A recent one is packed only once."""
        packed = (body for body, kept in self._kept.copy() if kept is value)
        return next(packed, None) or document(value)

    def keep(self, body: DocumentRow, value: Any) -> None:
        """Spares `pack` and `load` their work for a while. The value must never change."""
        self._kept.append((body, value))

    def load(self, document_hash: str, kind: type[T]) -> T:
        for body, kept in self._kept.copy():
            if body.hash == document_hash and type(kept) is kind:
                return kept
        found = self._select(DocumentRow, "zlib_json", {"hash": document_hash})
        if not found:
            raise InputError(f"{self.path} lacks document {document_hash}. Restore a backup.")
        try:
            text = zlib.decompress(found[0][0])
        except zlib.error:
            raise JournalDamaged(self.path, "a document cannot be unpacked") from None
        value: T = adapter(kind).validate_json(text)  # type: ignore[arg-type]
        return value

    def recorded_input(self, day: date, step: Step, kind: type[Input]) -> Input | None:
        """What a step decided on, by its type."""
        row = self.earliest(InputRow, day=day, step=step, name=kind.journal_key)
        return self.load(row.document_hash, kind) if row else None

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
        batch = self._thread
        if batch.session:
            yield batch.session
            return
        engine = self._threads_engine()
        try:
            with Session(engine, expire_on_commit=False, autoflush=False) as session:
                self._enter(session)
                yield session
                session.commit()
        except _FAILURES as error:
            self._fail(error)
        finally:
            batch.session = batch.driver = None

    @contextmanager
    def outside_batch(self) -> Iterator[None]:
        """Commits what this thread's batch holds so far. Inside, each write stands alone."""
        batch = self._thread
        if session := batch.session:
            session.commit()
            batch.session = batch.driver = None
        try:
            yield
        finally:
            if session:
                self._enter(session)

    def _enter(self, session: Session) -> None:
        self._thread.session = session
        self._thread.driver = session.connection().connection.driver_connection

    @contextmanager
    def _own_transaction(self) -> Iterator[sqlite3.Connection]:
        """For a call outside a batch, without the cost of SQLAlchemy's session."""
        try:
            with closing(self._threads_engine().raw_connection()) as pooled:
                yield cast(sqlite3.Connection, pooled.driver_connection)
                pooled.commit()
        except _FAILURES as error:
            self._fail(error)

    def _fail(self, error: Exception) -> NoReturn:
        if isinstance(error, PoolTimeout):
            raise JournalUnavailable(f"{self.path.name}: every connection is busy") from error
        cause = error.orig if isinstance(error, DatabaseError) else error
        # The bare class is how SQLite reports a damaged file. Its other kinds are our bugs.
        if type(cause) not in (sqlite3.OperationalError, sqlite3.DatabaseError):
            raise error
        raise JournalUnavailable(f"{self.path.name}: {cause}") from error
