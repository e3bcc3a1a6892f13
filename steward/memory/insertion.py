"""A row as an INSERT for the driver, with its values converted as its columns would."""

from collections.abc import Callable
from functools import cache
from typing import Any

from sqlalchemy.dialects import sqlite
from sqlmodel import SQLModel

from steward.memory.tables import DocumentRow, StateRow

_ON_CONFLICT = {DocumentRow: "IGNORE", StateRow: "REPLACE"}


def insertion(row: SQLModel) -> tuple[str, list[Any]]:
    table: Any = type(row)
    statement, columns = _prepared(table)
    values = vars(row)
    return statement, [stored(values[name]) if stored else values[name] for name, stored in columns]


@cache
def _prepared(table: Any) -> tuple[str, list[tuple[str, Callable[[Any], Any] | None]]]:
    dialect = sqlite.dialect()
    columns = [column for column in table.__table__.columns if column.name != "id"]
    names = ", ".join(f'"{column.name}"' for column in columns)
    statement = (
        f"INSERT OR {_ON_CONFLICT.get(table, 'ABORT')} INTO {table.__tablename__} ({names}) "
        f"VALUES ({', '.join('?' * len(columns))})"
    )
    return statement, [
        (column.name, column.type.dialect_impl(dialect).bind_processor(dialect))
        for column in columns
    ]
