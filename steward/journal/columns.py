"""Column types that SQLite lacks: exact money, enums as their values, and typed JSON."""

from collections.abc import Callable
from dataclasses import fields
from decimal import Decimal
from enum import StrEnum
from functools import cache, lru_cache
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import Column, Dialect, Text, TypeDecorator
from sqlmodel import Field

_LAST_WRITTEN: dict[tuple[type, str], tuple[object, bytes]] = {}


@cache
def adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def json_of(value: Any, kind: Any) -> bytes:
    """A dataclass with `reuses_json` set is written field by field, to the same text.

    Its fields never change, so one that is the very object that was written last is not written
    again. An account and its shadows record the same evidence.
    """
    if not getattr(kind, "reuses_json", False):
        return adapter(kind).dump_json(value)
    parts = []
    for name, hint in _field_types(kind).items():
        field, last = getattr(value, name), _LAST_WRITTEN.get((kind, name))
        if last is None or last[0] is not field:
            last = _LAST_WRITTEN[kind, name] = field, json_of(field, hint)
        parts.append(b'"%b":%b' % (name.encode(), last[1]))
    return b"{%b}" % b",".join(parts)


@cache
def _field_types(kind: Any) -> dict[str, Any]:
    return {field.name: field.type for field in fields(kind)}


class Encoded(TypeDecorator[Any]):
    """Text, with the functions that write and read it. Plain SQL calls them directly."""

    impl = Text
    cache_ok = True

    def __init__(self, write: Callable[[Any], str], read: Callable[[str], Any]) -> None:
        super().__init__()
        self.write, self.read = write, read

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        return None if value is None else self.write(value)

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return None if value is None else self.read(value)


def as_text(kind: type[Decimal] | type[StrEnum], *, optional: bool = False) -> Any:
    """A value that `str` writes and its own constructor reads. A float would lose digits."""
    return _field(Encoded(str, lru_cache(maxsize=64)(kind)), optional)


def as_json(kind: Any, *, optional: bool = False, reread: int = 0) -> Any:
    """`reread` is for an immutable kind whose rows are read day after day.

    So many of the latest are kept by their text, so a kept one is just what the row holds.
    """

    def write(value: Any) -> str:
        return adapter(kind).serializer.to_json(value).decode()

    def read(text: str) -> Any:
        return adapter(kind).validator.validate_json(text)

    return _field(Encoded(write, lru_cache(reread)(read) if reread else read), optional)


def _field(column_type: TypeDecorator[Any], optional: bool) -> Any:
    column: Column[Any] = Column(column_type, nullable=optional)
    return Field(default=None, sa_column=column) if optional else Field(sa_column=column)
