"""Reads the arguments of `Lab`, which may be given as a notebook or a command line would."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from datetime import date, datetime
from enum import StrEnum
from pathlib import Path
from typing import Any, TypeVar

from steward.agents.desks.catalogue import DESKS, given_desk
from steward.agents.prompts import MAX_PROMPT_BYTES
from steward.agents.user.names import GivenSource
from steward.data.files.saved_text import read_text
from steward.data.headlines import printable
from steward.errors import InputError
from steward.memory.layers import Layer
from steward.overrides import Sweep, sweep_of
from steward.settings import Settings, as_given

Day = date | str | None
E = TypeVar("E", bound=StrEnum)


def parse_date(value: Day) -> date | None:
    if isinstance(value, datetime):
        return value.date()
    try:
        return date.fromisoformat(value) if isinstance(value, str) else value
    except ValueError:
        raise InputError(f"{value!r} is not a date. Write it like 2025-04-04.") from None


def parse_period(first: Day, last: Day) -> tuple[date | None, date | None]:
    return parse_date(first), parse_date(last)


def parse_names(names: Iterable[str]) -> list[str]:
    """One name, several, or several with commas between them."""
    given = [names] if isinstance(names, str) else names
    return [name.strip() for each in given for name in each.split(",") if name.strip()]


def parse_member(kind: type[E], name: str, what: str) -> E:
    try:
        return kind(name.lower())
    except ValueError:
        raise InputError(f"{name!r} is not a {what}. Use one of: {', '.join(kind)}.") from None


def parse_layers(names: Iterable[str]) -> frozenset[Layer]:
    return frozenset(
        layer
        for name in names
        for layer in (Layer if name == "all" else [parse_member(Layer, name, "layer of memory")])
    )


def parse_desks(given: Iterable[GivenSource] | GivenSource) -> tuple[str, ...]:
    several = [given] if isinstance(given, str | Path) or callable(given) else given
    each = (
        name for one in several for name in (parse_names(one) if isinstance(one, str) else [one])
    )
    return tuple(
        given_desk(d.lower() if isinstance(d, str) and d.lower() in DESKS else d) for d in each
    )


def parse_sweep(overrides: Mapping[str, Any] | None) -> Sweep:
    return sweep_of(Settings, as_given(overrides or {}))


def read_prompt(given: Path | str) -> tuple[str, str]:
    """Its name and its text. A string is the text itself, unless it names a file or looks as if
    it should: a mistyped name must not be paid for as a prompt."""
    if isinstance(given, str) and not _is_file_name(given):
        if len(content := given.encode(errors="replace")) > MAX_PROMPT_BYTES:
            raise InputError(f"A prompt may have {MAX_PROMPT_BYTES:,} bytes at most. Shorten it.")
        return f"the text {hashlib.sha256(content).hexdigest()[:6]}", content.decode()
    file = Path(given).expanduser()
    return printable(file.name), read_text(file, MAX_PROMPT_BYTES)


def _is_file_name(text: str) -> bool:
    if "\n" in text:
        return False
    exists = os.path.exists(os.path.expanduser(text))  # noqa: PTH110, PTH111
    return exists or len(text.split()) < 2 or text.lower().endswith((".md", ".txt"))
