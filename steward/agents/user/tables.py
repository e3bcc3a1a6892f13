"""Reads a morning's targets or scores from a file that another program may be rewriting."""

from collections.abc import Callable, Collection
from datetime import date
from functools import lru_cache
from pathlib import Path
from typing import Any

from steward.agents.user.checks import add_target, checked_scores, within_universe
from steward.agents.user.messages import Returned, SourceFailed
from steward.agents.user.names import source_hash
from steward.core.intents import Target
from steward.data.files.desk_tables import TargetLine, read_scores, read_targets
from steward.deadline import Deadline
from steward.errors import InputError
from steward.market.clock import WallClock

# A file that was written this lately may be only half there.
_QUIET_SECONDS = 2


def settled_table(path: Path, scores: bool, seconds: float) -> tuple[dict[date, Any], str]:
    """Its rows by date, and its hash, once it has stopped changing. Raises SourceFailed."""
    deadline = Deadline(max(seconds, 2 * _QUIET_SECONDS))
    read: Callable[[Path], dict[date, Any]] = read_scores if scores else read_targets
    while deadline.remaining:
        before = _stamp(path)
        age = WallClock().now().timestamp() - before[0]
        if 0 <= age < _QUIET_SECONDS:
            deadline.pause(_QUIET_SECONDS - age)
            continue
        found = _read(read, path, before)
        if _stamp(path) == before:
            if isinstance(found, str):
                raise SourceFailed(found)
            return found
    raise SourceFailed(f"{path.name} is still being written")


def due(rows: dict[date, Any], previous_session: date, day: date) -> list[Any]:
    """Those for which `day` is the first session after their date, oldest first."""
    return [rows[dated] for dated in rows if previous_session <= dated < day]


def targets_in(path: Path, days: list[list[TargetLine]], symbols: Collection[str]) -> Returned:
    """Over a weekend, a symbol's latest row counts."""
    targets: dict[str, Target] = {}
    try:
        for lines in days:
            of_one_day: dict[str, Target] = {}
            for line in lines:
                add_target(of_one_day, line.target)
            targets |= of_one_day
        if targets:
            line = days[0][0]
        return Returned(*within_universe(list(targets.values()), symbols))
    except ValueError as error:
        raise SourceFailed(f"{path.name}, line {line.number}: {error}") from None


def scores_in(path: Path, days: list[dict[str, float]]) -> Returned:
    try:
        return Returned(checked_scores({s: score for day in days for s, score in day.items()}))
    except ValueError as error:
        raise SourceFailed(f"{path.name}: {error}") from None


def _stamp(path: Path) -> tuple[float, int, int]:
    try:
        status = path.stat()
    except OSError as error:
        raise SourceFailed(f"{path.name} cannot be read: {error.strerror}") from None
    return status.st_mtime, status.st_size, status.st_ino


@lru_cache(maxsize=8)
def _read(
    read: Callable[[Path], dict[date, Any]], path: Path, _stamp: object
) -> tuple[dict[date, Any], str] | str:
    """Text says why it cannot be read."""
    try:
        return read(path), source_hash(path)
    except InputError as error:
        return str(error)
