"""The daemon's heartbeat file. It is outside the journal, so it can report a journal failure."""

import os
from dataclasses import dataclass, replace
from datetime import datetime

import structlog
from pydantic import ValidationError

from steward.home import Home
from steward.journal.columns import adapter

log = structlog.get_logger()

_FILE_BYTES = 4096
_LONGEST_TEXT = 300


@dataclass(frozen=True, slots=True)
class Heartbeat:
    started_at: datetime
    at: datetime
    """When the last tick ended, whether or not it reached the broker."""
    journal_failure: str | None = None
    tick_failure: str | None = None


def write_heartbeat(home: Home, beat: Heartbeat) -> None:
    """Overwritten in place at a fixed size, which needs no new block on a full disk."""
    journal, tick = (t and t[:_LONGEST_TEXT] for t in (beat.journal_failure, beat.tick_failure))
    body = adapter(Heartbeat).dump_json(replace(beat, journal_failure=journal, tick_failure=tick))
    try:
        with os.fdopen(os.open(home.heartbeat, os.O_WRONLY | os.O_CREAT, 0o644), "wb") as file:
            file.write(body.ljust(_FILE_BYTES))
    except OSError as error:
        log.warning("heartbeat_not_written", cause=error.strerror)


def read_heartbeat(home: Home) -> Heartbeat | None:
    """The running daemon's heartbeat, or None if no daemon is running."""
    if not home.has_writer():
        return None
    for _ in range(3):  # A read can catch a write half-way.
        try:
            beat: Heartbeat = adapter(Heartbeat).validate_json(home.heartbeat.read_bytes())
        except (OSError, ValidationError):
            continue
        return beat
    return None
