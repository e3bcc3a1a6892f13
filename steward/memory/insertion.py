"""The journal's everyday INSERT and SELECT, for the driver, with values converted by their columns.

They run so often that SQLAlchemy's work on them would take a quarter of a simulation's time.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy.dialects import sqlite
from sqlmodel import SQLModel

from steward.memory.tables import DocumentRow, StateRow

_ON_CONFLICT = {DocumentRow: "IGNORE", StateRow: "REPLACE"}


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
