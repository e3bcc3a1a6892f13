"""Any brief as the text that a model reads: named values, and a table for each list of records.

    day: 2025-04-04
    portfolio:
      invested: 0.42
      positions [2]:
        symbol|sector|weight
        AAA|«Energy»|0.3
        BBB|«Health Care»|0.12

Every string counts as outside text, since a model's earlier words may echo a headline. It is put
on one line between « and », and can hold neither those nor the bar that ends a cell.
"""

import dataclasses
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence, Set
from datetime import date, datetime
from decimal import Decimal
from enum import Enum
from typing import Any, NamedTuple, get_args, get_type_hints

from pydantic import BaseModel

from steward.data.headlines import printable

LONG_TEXT = {"characters": 8_000}
"""Metadata for a dataclass field that holds a document: `field(metadata=LONG_TEXT)`."""

_CHARACTERS = 1_200
_ROWS = 500
_INDENT = "  "
# Only these go without delimiters, and only while they look like what they should be.
_NAME_FIELD = re.compile(r"(.+_)?(symbol|serie|id|key|form|label|rating)s?")
_NAME = re.compile(r"(?!none$)[\w^][\w.^=/:-]{0,63}", re.ASCII)
_ESCAPES = str.maketrans(dict.fromkeys("«»\u2039\u203a《》⟪⟫≪≫", '"') | {"|": ";"})
# A local server reads such a tag as a change of speaker.
_TAG = re.compile(r"<(/?[A-Za-z;][^<>]{0,40})>|\[(/?INST)\]")


class _Field(NamedTuple):
    name: str
    value: Any
    characters: int = _CHARACTERS


def optional(meaning: str = "") -> Any:
    """A dataclass field that is left out while None, so that older briefs keep their text.

    Its `meaning` is shown under `notes`. That goes with the brief and not in a prompt, so that it
    also reaches a prompt that its operator has edited, and never describes a field that a recorded
    brief lacks.
    """
    return dataclasses.field(default=None, metadata={"meaning": meaning})


def render(brief: object) -> str:
    """Equal briefs give equal text."""
    parts = _parts(brief) if is_record(brief) else [_Field("input", brief)]
    lines = [line for part in parts for line in _lines(part)]
    if notes := dict(_meanings(brief)):
        lines += ["notes:", *(f"{_INDENT}{name}: {meaning}" for name, meaning in notes.items())]
    return "".join(f"{line}\n" for line in lines)


def _meanings(value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, list | tuple):
        for item in value:
            yield from _meanings(item)
    elif dataclasses.is_dataclass(value):
        for field in dataclasses.fields(value):
            if (inner := getattr(value, field.name)) is not None:
                if field.metadata.get("meaning"):
                    yield field.name, field.metadata["meaning"]
                yield from _meanings(inner)


def fields(brief_type: type) -> list[str]:
    """The dotted name of everything that a brief of this type can hold."""
    return list(dict.fromkeys(_leaves(brief_type, ())))


def _leaves(record: Any, within: tuple[type, ...]) -> Iterator[str]:
    if issubclass(record, BaseModel):
        hints = {name: field.annotation for name, field in record.model_fields.items()}
    else:
        resolved = get_type_hints(record)
        hints = {field.name: resolved[field.name] for field in dataclasses.fields(record)}
    within += (record,)
    for name, hint in hints.items():
        inner = [kind for kind in _record_types(hint) if kind not in within]
        yield from [f"{name}.{leaf}" for kind in inner for leaf in _leaves(kind, within)] or [name]


def _record_types(hint: Any) -> list[type]:
    if arguments := get_args(hint):
        return [kind for argument in arguments for kind in _record_types(argument)]
    is_model = isinstance(hint, type) and issubclass(hint, BaseModel)
    return [hint] if is_model or dataclasses.is_dataclass(hint) else []


def is_record(value: object) -> bool:
    return isinstance(value, BaseModel) or dataclasses.is_dataclass(value)


def _is_list(value: object) -> bool:
    return isinstance(value, list | tuple | Set)


def _fits_a_cell(value: Any) -> bool:
    if _is_list(value):
        return all(_fits_a_cell(item) for item in value)
    return not (is_record(value) or isinstance(value, Mapping))


def _parts(record: Any) -> list[_Field]:
    if isinstance(record, BaseModel):
        characters = getattr(type(record), "most_characters", _CHARACTERS)
        return [_Field(name, value, characters) for name, value in record]
    return [
        _Field(
            field.name, getattr(record, field.name), field.metadata.get("characters", _CHARACTERS)
        )
        for field in dataclasses.fields(record)
        if getattr(record, field.name) is not None or "meaning" not in field.metadata
    ]


def _lines(part: _Field) -> Iterator[str]:
    name, value = part.name, part.value
    if is_record(value):
        yield f"{name}:"
        yield from (_INDENT + line for inner in _parts(value) for line in _lines(inner))
    elif _fits_a_cell(value) or not value:
        yield f"{name}: {_cell(part) or 'none'}"
    else:
        rows = _rows(part)
        left_out = f", {len(rows) - _ROWS} more left out" if len(rows) > _ROWS else ""
        yield f"{name} [{min(len(rows), _ROWS)}{left_out}]:"
        yield from (_INDENT + line for line in _table(rows[:_ROWS]))


def _rows(part: _Field) -> list[list[_Field]]:
    def row(item: object) -> list[_Field]:
        return _parts(item) if is_record(item) else [_Field("value", item, part.characters)]

    if isinstance(part.value, Mapping):
        keys = sorted(part.value, key=str)
        return [[_Field("key", key), *row(part.value[key])] for key in keys]
    return [row(item) for item in _in_order(part.value)]


def _table(rows: list[list[_Field]]) -> Iterator[str]:
    flat = [dict(_flattened(row, "")) for row in rows]
    if not all(_fits_a_cell(part.value) for row in flat for part in row.values()):
        # A table cannot hold a table, so each record is set out on its own.
        for number, row in enumerate(rows, 1):
            yield f"{number}:"
            yield from (_INDENT + line for part in row for line in _lines(part))
        return
    cells = [{path: _cell(part) for path, part in row.items()} for row in flat]
    order = dict.fromkeys(path for row in cells for path in row)
    paths = [path for path in order if any(row.get(path) for row in cells)]
    last = {path: path.rpartition(".")[2] for path in paths}
    paths.sort(key=lambda path: last[path] != "symbol")
    uses = Counter(last.values())
    yield "|".join(last[path] if uses[last[path]] == 1 else path for path in paths)
    yield from ("|".join(row.get(path, "") for path in paths) for row in cells)


def _flattened(parts: Sequence[_Field], prefix: str) -> Iterator[tuple[str, _Field]]:
    for part in parts:
        if is_record(part.value):
            yield from _flattened(_parts(part.value), f"{prefix}{part.name}.")
        else:
            yield prefix + part.name, part


def _in_order(items: Any) -> list[Any]:
    return sorted(items, key=repr) if isinstance(items, Set) else list(items)


def _cell(part: _Field) -> str:
    match value := part.value:
        case None | Mapping():
            return ""
        case Enum():
            return str(value.value)
        case bool():
            return str(value).lower()
        case float() if part.name.endswith("_millions") and 1e6 <= abs(value) < math.inf:
            return f"{value:.0f}"
        case int() | float() | Decimal():
            return _number(float(value))
        case datetime():
            return value.isoformat(timespec="minutes")
        case date():
            return value.isoformat()
        case list() | tuple() | Set():
            cells = [_cell(part._replace(value=item)) for item in _in_order(value)[:_ROWS]]
            return ("; " if any(map(_is_list, value)) else ",").join(cells)
        case _ if _NAME_FIELD.fullmatch(part.name) and _NAME.fullmatch(str(value)):
            return str(value)
        case _:
            return _delimited(str(value), part.characters)


def _number(value: float) -> str:
    if not math.isfinite(value):
        return ""
    for size, suffix in (1e9, "B"), (1e6, "M"):
        if abs(value) >= size:
            return f"{Decimal(f'{value / size:.5g}'):f}{suffix}"
    return f"{Decimal(f'{round(value, 6) + 0.0:.6g}'):f}"


def _delimited(text: str, characters: int) -> str:
    # Cut first, so that the work is bounded whatever the length.
    head = unicodedata.normalize("NFKC", text[: 2 * characters])
    line = " ¶ ".join(filter(None, map(printable, head.splitlines()))).translate(_ESCAPES)
    line = _TAG.sub(lambda tag: f"({tag[1] or tag[2]})", line)
    if len(line) > characters or len(text) > 2 * characters:
        line = line[: characters - 1] + "…"
    return f"«{line}»" if line else ""
