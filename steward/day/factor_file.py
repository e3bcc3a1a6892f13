"""The user's factor scores. They enter the evidence, so that replay needs no file."""

from collections.abc import Collection
from datetime import date
from functools import lru_cache
from pathlib import Path

from steward.agents.factor import known_scores
from steward.agents.inputs import FactorScores
from steward.data.files.desk_tables import read_scores
from steward.day.source_health import SourceHealthLog
from steward.errors import InputError
from steward.market.calendar import Calendar

_SOURCE = "factor file"


def read_factor_file(path: Path) -> dict[date, dict[str, float]]:
    """Read again only when it has changed."""
    try:
        status = path.stat()
    except OSError as error:
        raise InputError(
            f"desks.factor_file names {path}, which cannot be read: {error.strerror}. Correct the "
            "path, or remove the setting to use the built-in factor."
        ) from None
    return _read(path.absolute(), status.st_mtime_ns, status.st_size)


def factor_scores(
    path: Path | None,
    day: date,
    symbols: Collection[str],
    calendar: Calendar,
    health_log: SourceHealthLog,
) -> tuple[FactorScores, ...] | None:
    """A file that has gone bad or stale is a source that is down, never the built-in factor."""
    if path is None:
        return None
    try:
        known = known_scores(read_factor_file(path), day, symbols, calendar)
    except InputError as error:
        health_log.note(_SOURCE, str(error))
        return ()
    current = any(each.sessions_ago == 0 and each.scores for each in known)
    health_log.note(_SOURCE, None if current else f"no recent score for the universe before {day}")
    return known


@lru_cache(maxsize=1)
def _read(path: Path, *_version: int) -> dict[date, dict[str, float]]:
    return read_scores(path)
