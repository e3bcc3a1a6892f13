"""The journal: one SQLite file in WAL mode, shared by the daemon and every command.

Inserts and simple reads are plain SQL: through SQLAlchemy they take a quarter of a simulation's
time.
"""

import hashlib
import sqlite3
import threading
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, NoReturn, Self, TypeVar, cast, overload

from pydantic import ValidationError
from sqlalchemy import URL, event
from sqlalchemy.dialects import sqlite
from sqlalchemy.exc import DatabaseError
from sqlmodel import Session, SQLModel, create_engine, select
from sqlmodel.sql.expression import Select, SelectOfScalar

from steward.errors import InputError, StorageError
from steward.journal.columns import adapter
from steward.journal.schema import upgrade
from steward.journal.tables import DocumentRow, Row, StateRow

_ON_CONFLICT = {DocumentRow: "IGNORE", StateRow: "REPLACE"}

T = TypeVar("T")
R = TypeVar("R", bound=Row)
Params = dict[str, Any] | None

# Long enough for any other writer of ours to finish, short enough not to hold up the breaker.
_LOCK_WAIT_SECONDS = 2.0
# Without the plus sign SQLite scans the whole table in that order, and ignores the index of days.
_AS_WRITTEN = "ORDER BY +id"


@dataclass(frozen=True, slots=True)
class Between:
    """A range of a column's values. Both ends are included, and None leaves one open."""

    first: Any = None
    last: Any = None


class _Converter(NamedTuple):
    write: Callable[[Any], Any]
    read: Callable[[Any], Any]


def insertion(row: SQLModel) -> tuple[str, list[Any]]:
    table: Any = type(row)
    columns, values = _converters(table), vars(row)
    return _insert(table), [c.write(values[name]) for name, c in columns.items() if name != "id"]


def selection(table: Any, what: str, conditions: Mapping[str, Any]) -> tuple[str, list[Any]]:
    """A condition is a value, a collection of values or a `Between`."""
    clauses, values = ["1"], []
    for name, wanted in conditions.items():
        write = _converters(table)[name].write
        if isinstance(wanted, Between):
            for sign, end in ((">=", wanted.first), ("<=", wanted.last)):
                if end is not None:
                    clauses.append(f'"{name}" {sign} ?')
                    values.append(write(end))
        elif isinstance(wanted, Collection) and not isinstance(wanted, str):
            clauses.append(f'"{name}" IN ({", ".join("?" * len(wanted))})')
            values += map(write, wanted)
        else:
            clauses.append(f'"{name}" IS ?')
            values.append(write(wanted))
    return f"SELECT {what} FROM {table.__tablename__} WHERE {' AND '.join(clauses)}", values


@cache
def column_list(table: Any) -> str:
    return ", ".join(f'"{name}"' for name in _converters(table))


def read_row(table: Any, stored: Sequence[Any]) -> Any:
    columns = _converters(table).items()
    return table(**{name: c.read(value) for (name, c), value in zip(columns, stored, strict=True)})


def column_reader(table: Any, name: str) -> Callable[[Any], Any]:
    return _converters(table)[name].read


@cache
def _insert(table: Any) -> str:
    names = [f'"{name}"' for name in _converters(table) if name != "id"]
    return (
        f"INSERT OR {_ON_CONFLICT.get(table, 'ABORT')} INTO {table.__tablename__} "
        f"({', '.join(names)}) VALUES ({', '.join('?' * len(names))})"
    )


@cache
def _converters(table: Any) -> dict[str, _Converter]:
    dialect = sqlite.dialect()
    kinds = {column.name: column.type.dialect_impl(dialect) for column in table.__table__.columns}
    return {
        name: _Converter(
            kind.bind_processor(dialect) or _unchanged,
            kind.result_processor(dialect, None) or _unchanged,
        )
        for name, kind in kinds.items()
    }


def _unchanged(value: Any) -> Any:
    return value


class JournalUnavailable(StorageError):
    """The disk is full, the file is locked or the like. Nothing already written is harmed."""


def document(value: Any, kind: Any = None) -> DocumentRow:
    """A value packed for the journal. Equal values get equal hashes and are stored once."""
    kind = kind or type(value)
    body = adapter(kind).dump_json(value)
    return DocumentRow(hash=hashlib.sha256(body).hexdigest(), zlib_json=zlib.compress(body, 1))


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
        read = column_reader(table, name)
        return [read(stored) for (stored,) in found]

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
        with self._driver() as driver:
            return driver.execute(f"{statement} {order}", values).fetchall()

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
        with self._driver() as driver:
            return tuple(driver.execute(f"SELECT {', '.join(each)}").fetchone())

    def load(self, document_hash: str, kind: type[T]) -> T:
        body = self.first(select(DocumentRow.zlib_json).where(DocumentRow.hash == document_hash))
        if body is None:
            raise InputError(f"{self.path} lacks document {document_hash}. Restore a backup.")
        value: T = adapter(kind).validate_json(zlib.decompress(body))  # type: ignore[arg-type]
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
        if session := getattr(self._thread, "session", None):
            yield session
            return
        try:
            with Session(self._engine, expire_on_commit=False, autoflush=False) as session:
                self._thread.session = session
                yield session
                session.commit()
        except (DatabaseError, sqlite3.DatabaseError) as error:
            self._fail(error)
        finally:
            self._thread.session = None

    @contextmanager
    def _driver(self) -> Iterator[sqlite3.Connection]:
        """The batch's transaction or one of its own, without the cost of SQLAlchemy's session."""
        if session := getattr(self._thread, "session", None):
            yield session.connection().connection.driver_connection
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
