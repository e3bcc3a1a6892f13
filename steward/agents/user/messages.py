"""What passes between Steward and a user's function. None of it holds a class of the user's."""

import linecache
import pickle
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from queue import SimpleQueue
from typing import IO, Any

from steward.agents.inputs import Evidence
from steward.core.intents import Target
from steward.data.headlines import printable
from steward.market.bars import Bars


@dataclass(frozen=True, slots=True)
class Loaded:
    file: str
    source_hash: str
    roles: tuple[str, ...]
    """Those that are defined at the top of the function's module."""


@dataclass(frozen=True, slots=True)
class RunFunction:
    evidence: Evidence
    holdings: dict[str, float]
    bars: dict[str, Bars]
    wants_scores: bool
    """It is a signal, and no desk."""


@dataclass(frozen=True, slots=True)
class AskRole:
    """From the function. `RunRule` and `CheckReport` may follow, and then `RoleReplied`."""

    name: str
    prompt: str
    schema: str
    tier: str
    brief: Any
    """As JSON values."""


@dataclass(frozen=True, slots=True)
class RunRule:
    """Answered with the report's values."""


@dataclass(frozen=True, slots=True)
class CheckReport:
    """Answered with what is wrong with the values, or None."""

    values: dict[str, Any]


@dataclass(frozen=True, slots=True)
class RoleReplied:
    values: dict[str, Any] | None
    """None where the call failed."""


@dataclass(frozen=True, slots=True)
class Returned:
    value: list[Target] | dict[str, float]
    dropped: tuple[str, ...] = ()


class SourceFailed(Exception):
    """Says why, with the user's file and line."""


def at_line(cause: str, file: str, stack: Sequence[tuple[str, int]]) -> str:
    """The cause, after the last line of `stack` that is in the user's file."""
    cause = printable(" ".join(cause.split())[:500])
    if not (lines := [line for name, line in stack if name == file]):
        return f"{Path(file).name}: {cause}" if file else cause
    linecache.checkcache(file)
    code = printable(linecache.getline(file, lines[-1]).strip()[:120])
    return f"{Path(file).name}, line {lines[-1]}: {cause}" + (f" (at `{code}`)" if code else "")


def write_message(pipe: IO[bytes], message: object) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def read_messages(pipe: IO[bytes], inbox: SimpleQueue[Any]) -> None:
    """Until the other end closes."""
    with pipe, suppress(EOFError, pickle.UnpicklingError):
        while True:
            inbox.put(pickle.load(pipe))
