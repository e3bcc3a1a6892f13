"""Reads overrides and sweeps of settings, applies them, and says plainly what is wrong."""

import difflib
import itertools
import json
import math
import tomllib
import types
import typing
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from steward.errors import InputError

S = TypeVar("S", bound=BaseModel)
Overrides = dict[str, Any]
"""Nested, as the tables of a TOML file are."""

MOST_POINTS = 200


@dataclass(frozen=True, slots=True)
class Sweep:
    fixed: Overrides
    """The keys with one value."""
    points: tuple[Overrides, ...]
    """Every combination of the keys with several. Empty if there are none."""


def parse_assignments(texts: Iterable[str]) -> Overrides:
    """Reads each KEY=VALUE as a line of TOML. Plain text needs no quotes."""
    found: dict[tuple[str, ...], Any] = {}
    for text in texts:
        for path, value in _leaves((), _assignment(text)):
            if path in found:
                raise InputError(
                    f"--set names {'.'.join(path)} twice. To try several values, give one list, "
                    "such as [2, 3, 4]."
                )
            found[path] = value
    return _nested(found.items())


def sweep_of(kind: type[BaseModel], overrides: Mapping[str, Any]) -> Sweep:
    """A list is values to try. For a setting that is itself a list, a list of lists is."""
    fixed, axes = [], {}
    for path, value in dotted(overrides):
        if path[-1].endswith("_url"):
            raise InputError(
                f"--set: {'.'.join(path)} is an address, which may hold a secret, and overrides "
                "are stored with their results. Set it in steward.toml."
            )
        if not isinstance(value, list | tuple | range) or (
            _holds_list(kind, path) and not any(isinstance(v, list | tuple) for v in value)
        ):
            fixed.append((path, value))
        elif value:
            axes[path] = value
        else:
            raise InputError(f"--set: {'.'.join(path)} has an empty list. Give values to try.")
    if (count := math.prod(map(len, axes.values()))) > MOST_POINTS:
        raise InputError(
            f"This sweep has {count:,} points, and the most is {MOST_POINTS}. Give fewer values."
        )
    combinations = itertools.product(*axes.values()) if axes else ()
    points = (_nested(zip(axes, values, strict=True)) for values in combinations)
    return Sweep(_nested(fixed), tuple({describe(point): point for point in points}.values()))


def merged(*overrides: Mapping[str, Any]) -> Overrides:
    """Where two have the same key, the later one holds."""
    return _nested(leaf for each in overrides for leaf in dotted(each))


def describe(overrides: Mapping[str, Any]) -> str:
    """Such as `limits.stop_atr=3, desk="single"`."""
    pairs = dotted(overrides)
    return ", ".join(f"{'.'.join(path)}={json.dumps(value, default=str)}" for path, value in pairs)


def keys_within(overrides: Mapping[str, Any], *names: str) -> list[str]:
    """The dotted keys that are among `names` or in those sections."""
    keys, starts = (".".join(path) for path, _ in dotted(overrides)), [f"{n}." for n in names]
    return [key for key in keys if f"{key}.".startswith(tuple(starts))]


def allow_only(overrides: Mapping[str, Any], names: Iterable[str], why: str) -> None:
    """Refuses any other key. `why` goes on from its name."""
    allowed = keys_within(overrides, *names)
    for key in (".".join(path) for path, _ in dotted(overrides)):
        if key not in allowed:
            raise InputError(f"--set: {key} {why}")


def refuse_keys(overrides: Mapping[str, Any], names: Iterable[str], why: str) -> None:
    if refused := keys_within(overrides, *names):
        raise InputError(f"--set: {refused[0]} {why}")


def refuse_repeated_flags(overrides: Mapping[str, Any], **flags: object) -> None:
    for name, value in flags.items():
        if value and keys_within(overrides, name):
            raise InputError(f"--{name} and --set both give {name}. Leave out one of them.")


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


def _nested(leaves: Iterable[tuple[tuple[str, ...], Any]]) -> Overrides:
    whole: Overrides = {}
    for (*sections, leaf), value in leaves:
        table = whole
        for section in sections:
            if not isinstance(table.get(section), dict):
                table[section] = {}
            table = table[section]
        table[leaf] = value
    return whole


def _assignment(text: str) -> dict[str, Any]:
    key, _, value = (part.strip() for part in text.partition("="))
    is_plain = value and not set(value) & set("[]{},\"'")
    for written in (value, json.dumps(value)) if is_plain else (value,):
        with suppress(ValueError, RecursionError):
            return tomllib.loads(f"{key} = {written}")
    raise InputError(
        f"--set cannot read {key[:60]!r} and its value. Write KEY=VALUE with a TOML value, such as "
        """limits.stop_atr=3. Put a list in quotes for the shell: 'desk=["single", "quartet"]'."""
    )


def _holds_list(kind: type[BaseModel], path: tuple[str, ...]) -> bool:
    annotation: Any = kind
    for name in path:
        if typing.get_origin(annotation) is dict:
            annotation = typing.get_args(annotation)[1]
            if annotation == dict[str, Any]:  # A shadow's table, which holds settings too.
                annotation = kind
        elif (section := _section_of(annotation)) and name in section.model_fields:
            annotation = section.model_fields[name].annotation
        else:
            return False
    return any(typing.get_origin(a) is tuple for a in (annotation, *typing.get_args(annotation)))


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
