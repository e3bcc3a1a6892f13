"""Validates settings, applies dotted overrides to them, and says plainly what is wrong."""

import difflib
import types
import typing
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from steward.errors import InputError

S = TypeVar("S", bound=BaseModel)


def with_overrides(settings: S, overrides: Mapping[str, Any], origin: str) -> S:
    """The settings with `overrides` in place, such as `{"limits.stop_atr": 3}`.

    Keys may be dotted or nested. Whatever they leave out of a section stays as it is. A mistake
    raises InputError, with a message that begins with `origin`.
    """
    values = dict(settings)
    for name, value in dotted(overrides):
        *sections, leaf = name
        table = values
        for section in sections:
            inner = table.get(section)
            if isinstance(inner, BaseModel):
                inner = {field: getattr(inner, field) for field in inner.model_fields_set}
            table[section] = dict(inner) if isinstance(inner, Mapping) else {}
            table = table[section]
        table[leaf] = value
    return validate_settings(type(settings), values, origin)


def dotted(overrides: Mapping[str, Any]) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Each value with its path. Only outer keys split at dots, since a model's id may hold one."""
    for key, value in overrides.items():
        yield from _leaves(tuple(key.split(".")), value)


def validate_settings(kind: type[S], values: dict[str, Any], origin: str) -> S:
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        faults = " ".join(_explain(kind, fault) for fault in error.errors()[:5])
        raise InputError(f"{origin}: {faults}") from None


def _leaves(path: tuple[str, ...], value: Any) -> Iterator[tuple[tuple[str, ...], Any]]:
    if not isinstance(value, Mapping):
        yield path, value
        return
    for key, inner in value.items():
        yield from _leaves((*path, key), inner)


def _section_of(annotation: Any) -> type[BaseModel] | None:
    """The model behind a field, if the field is a section or a table of them."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    if typing.get_origin(annotation) in (dict, types.UnionType):
        return next(filter(None, map(_section_of, typing.get_args(annotation))), None)
    return None


def _names(model: type[BaseModel], prefix: str = "") -> list[str]:
    names = []
    for name, field in model.model_fields.items():
        inner = _section_of(field.annotation)
        names += [prefix + name, *(_names(inner, f"{prefix}{name}.") if inner else [])]
    return names


def _explain(kind: type[BaseModel], error: ErrorDetails) -> str:
    # The value is never quoted: an address or a misplaced key could be a secret.
    name = ".".join(str(part) for part in error["loc"])
    if error["type"] != "extra_forbidden":
        return f"{name}: {error['msg'].removeprefix('Value error, ').rstrip('.')}."
    leaf, known = str(error["loc"][-1]).lower(), _names(kind)
    if any(word in leaf for word in ("api_key", "secret", "password")):
        return f"{name} is not a setting. Keys belong in the environment or in .env."
    misplaced = [each for each in known if each.rpartition(".")[2] == leaf]
    nearest = difflib.get_close_matches(name.lower(), misplaced or known, n=1, cutoff=0)
    return f"{name} is not a setting. Did you mean {nearest[0]}?"
