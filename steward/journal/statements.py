"""Plain SQL for the journal's inserts and frequent reads.

Through SQLAlchemy's session they would take a third of a simulation's time.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache, lru_cache
from operator import itemgetter
from typing import Any, NamedTuple

from pydantic_core import from_json, to_json
from sqlalchemy import Date, DateTime, TableValuedAlias
from sqlalchemy.dialects import sqlite
from sqlalchemy.types import TypeEngine
from sqlmodel import SQLModel, bindparam, func
from sqlmodel.sql.expression import SelectOfScalar

from steward.journal.columns import Encoded
from steward.journal.tables import DocumentRow, StateRow

_ON_CONFLICT = {DocumentRow: "IGNORE", StateRow: "REPLACE"}
_DIALECT = sqlite.dialect()
_JSON = Encoded(lambda value: to_json(value).decode(), from_json)

Convert = Callable[[Any], Any]
_Conversions = list[tuple[int, Convert]]
"""The places in a row that need converting, each with its function."""


@dataclass(frozen=True, slots=True)
class Between:
    """A range of a column's values. Both ends are included, and None leaves one open."""

    first: Any = None
    last: Any = None


class _Converter(NamedTuple):
    """None where SQLite takes or gives the value as it is. Neither is called for NULL."""

    write: Convert | None
    read: Convert | None


_TIME_CONVERTERS: dict[type, _Converter] = {}
"""Rows of all tables share their days and times, which are slow to format and to parse."""


class CompiledQuery:
    """A query with named parameters, as SQL text and the conversions of its values."""

    def __init__(self, query: Any) -> None:
        compiled = query.compile(dialect=_DIALECT)
        self.sql, self._constants = str(compiled), compiled.params
        self._names = compiled.positiontup
        self._writers = _needed(_converter(compiled.binds[n].type).write for n in self._names)
        self._readers = _needed(_converter(column.type).read for column in query.selected_columns)
        self._is_scalar = isinstance(query, SelectOfScalar)
        selected = query.column_descriptions[0]["expr"]
        self._table = selected if isinstance(selected, type) else None

    def values(self, params: Mapping[str, Any]) -> list[Any]:
        given = self._constants | params
        return _converted(self._writers, [given[name] for name in self._names])

    def read(self, found: Sequence[Sequence[Any]]) -> list[Any]:
        """A table's rows, single values or tuples of values, as the query selects."""
        if self._table:
            return read_rows(self._table, found)
        columns = _columns(self._readers, found)
        return [*columns[0]] if self._is_scalar and found else [*zip(*columns, strict=True)]


compiled_query = lru_cache(maxsize=128)(CompiledQuery)


def items_of(name: str) -> TableValuedAlias:
    """The keys and values of a parameter that is given as a dict or a list."""
    return func.json_each(bindparam(name, type_=_JSON)).table_valued("key", "value")


def insertion(row: SQLModel) -> tuple[str, list[Any]]:
    table: Any = type(row)
    statement, values, writers = _insert(table)
    return statement, _converted(writers, values(vars(row)))


def selection(table: Any, what: str, conditions: Mapping[str, Any]) -> tuple[str, list[Any]]:
    """A condition is a value, a collection of values or a `Between`."""
    clauses, values = ["1"], []
    for name, wanted in conditions.items():
        write = _converters(table)[name].write or _unchanged
        if isinstance(wanted, Between):
            for sign, end in ((">=", wanted.first), ("<=", wanted.last)):
                if end is not None:
                    clauses.append(f'"{name}" {sign} ?')
                    values.append(write(end))
        elif not isinstance(wanted, str | date) and isinstance(wanted, Collection):
            clauses.append(f'"{name}" IN ({", ".join("?" * len(wanted))})')
            values += map(write, wanted)
        else:
            clauses.append(f'"{name}" IS ?')
            values.append(None if wanted is None else write(wanted))
    return f"SELECT {what} FROM {table.__tablename__} WHERE {' AND '.join(clauses)}", values


@cache
def column_list(table: Any) -> str:
    return ", ".join(f'"{name}"' for name in _converters(table))


@cache
def newest_ids_query(tables: tuple[Any, ...]) -> str:
    each = (f"(SELECT IFNULL(MAX(id), 0) FROM {table.__tablename__})" for table in tables)
    return f"SELECT {', '.join(each)}"


def read_rows(table: Any, found: Sequence[Sequence[Any]]) -> list[Any]:
    names, rows = _converters(table), [object.__new__(table) for _ in found]
    for row, *values in zip(rows, *_columns(_readers(table), found), strict=True):
        vars(row).update(zip(names, values, strict=True))
    return rows


def read_column(table: Any, name: str, found: Iterable[Sequence[Any]]) -> list[Any]:
    read = _converters(table)[name].read or _unchanged
    return [None if stored is None else read(stored) for (stored,) in found]


def _columns(conversions: _Conversions, found: Sequence[Sequence[Any]]) -> list[Sequence[Any]]:
    """Converted a column at a time, which takes fewer calls. There are none if no row was found."""
    columns: list[Sequence[Any]] = [*zip(*found, strict=True)]
    for place, convert in conversions if found else ():
        columns[place] = [None if value is None else convert(value) for value in columns[place]]
    return columns


@cache
def _readers(table: Any) -> _Conversions:
    return _needed(converter.read for converter in _converters(table).values())


@cache
def _insert(table: Any) -> tuple[str, Callable[[Any], Any], _Conversions]:
    """The statement, what takes its values from a row's fields, and their conversions."""
    columns = {name: c.write for name, c in _converters(table).items() if name != "id"}
    names = ", ".join(f'"{name}"' for name in columns)
    statement = (
        f"INSERT OR {_ON_CONFLICT.get(table, 'ABORT')} INTO {table.__tablename__} "
        f"({names}) VALUES ({', '.join('?' * len(columns))})"
    )
    return statement, itemgetter(*columns), _needed(columns.values())


@cache
def _converters(table: Any) -> dict[str, _Converter]:
    return {column.name: _converter(column.type) for column in table.__table__.columns}


def _converter(column_type: TypeEngine[Any]) -> _Converter:
    if isinstance(column_type, Encoded):
        return _Converter(column_type.write, column_type.read)
    kind = column_type.dialect_impl(_DIALECT)
    plain = _Converter(kind.bind_processor(_DIALECT), kind.result_processor(_DIALECT, None))
    if plain.write and plain.read and isinstance(getattr(kind, "impl", kind), Date | DateTime):
        cached = _Converter(lru_cache(64)(plain.write), lru_cache(256)(plain.read))
        return _TIME_CONVERTERS.setdefault(type(kind), cached)
    return plain


def _needed(converters: Iterable[Convert | None]) -> _Conversions:
    return [(place, convert) for place, convert in enumerate(converters) if convert]


def _converted(conversions: _Conversions, given: Iterable[Any]) -> list[Any]:
    values = list(given)
    for place, convert in conversions:
        if (value := values[place]) is not None:
            values[place] = convert(value)
    return values


def _unchanged(value: Any) -> Any:
    return value
