"""Column types that SQLite lacks: exact money, enums as their values, and typed JSON."""

from decimal import Decimal
from enum import StrEnum
from functools import cache
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import Column, Dialect, Text, TypeDecorator
from sqlmodel import Field


@cache
def adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


class _AsText(TypeDecorator[Any]):
    """A value that `str` writes and its own constructor reads. A float would lose digits."""

    impl = Text
    cache_ok = True

    def __init__(self, kind: type[Decimal] | type[StrEnum]) -> None:
        super().__init__()
        self.kind = kind

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        return None if value is None else str(value)

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return None if value is None else self.kind(value)


class _AsJson(TypeDecorator[Any]):
    impl = Text
    cache_ok = True

    def __init__(self, kind: Any) -> None:
        super().__init__()
        self.kind = kind

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        return None if value is None else adapter(self.kind).dump_json(value).decode()

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return None if value is None else adapter(self.kind).validate_json(value)


def as_text(kind: type[Decimal] | type[StrEnum], *, optional: bool = False) -> Any:
    return _field(_AsText(kind), optional)


def as_json(kind: Any, *, optional: bool = False) -> Any:
    return _field(_AsJson(kind), optional)


def _field(column_type: TypeDecorator[Any], optional: bool) -> Any:
    column: Column[Any] = Column(column_type, nullable=optional)
    return Field(default=None, sa_column=column) if optional else Field(sa_column=column)
