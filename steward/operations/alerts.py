"""A day's notices, the alerts that the operator has not acknowledged, and `steward ack`."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime

from steward.errors import InputError
from steward.journal.alerts import Alert, call_alerts, step_alerts
from steward.journal.columns import adapter
from steward.journal.database import Between, Journal
from steward.journal.tables import CallRow, EventRow, FaultRow, SourceRow, StepRow

SOURCE_UNAVAILABLE = "source_unavailable"

_KEY = "acknowledged"
_TABLES = EventRow, FaultRow, StepRow, CallRow
_MOST_SHOWN = 10


@dataclass(frozen=True, slots=True)
class Notice:
    at: datetime
    kind: str
    alert: bool
    text: str


def notices(journal: Journal, day: date) -> list[Notice]:
    """In order of time. A source appears once, at its first failure."""
    found = [Notice(r.at, r.kind, r.alert, r.message) for r in journal.rows(EventRow, day=day)]
    found += [Notice(r.at, "fault", True, r.message) for r in journal.rows(FaultRow, day=day)]
    down = journal.rows(SourceRow, day=day, ok=False)
    for source, row in {row.source: row for row in reversed(down)}.items():
        found.append(Notice(row.at, SOURCE_UNAVAILABLE, True, f"{source}: {row.detail}"))
    return sorted(found, key=lambda notice: notice.at)


@dataclass(frozen=True, slots=True)
class UnreadAlerts:
    alerts: tuple[Alert, ...]
    """Oldest first."""
    since: datetime | None
    """When alerts were last acknowledged, if ever."""
    cursor: str
    """Give it to `acknowledge` to clear these alerts and none that came later."""


@dataclass(frozen=True, slots=True)
class _Acknowledged:
    ids: tuple[int, ...] = (0,) * len(_TABLES)
    at: datetime | None = None


def unread_alerts(journal: Journal) -> UnreadAlerts:
    read, newest = _acknowledged(journal), journal.newest_ids(_TABLES)
    return UnreadAlerts(_between(journal, read.ids, newest), read.at, ".".join(map(str, newest)))


def acknowledge(journal: Journal, now: datetime, cursor: str | None = None) -> tuple[Alert, ...]:
    """Clears the alerts up to `cursor`, or all, and returns them. Raises JournalUnavailable."""
    read, ids = _acknowledged(journal), journal.newest_ids(_TABLES)
    if cursor is not None:
        if not re.fullmatch(r"\.".join(["[0-9]{1,18}"] * len(_TABLES)), cursor):
            raise InputError("That is not a cursor of alerts. Read them again, then acknowledge.")
        ids = tuple(map(min, ids, map(int, cursor.split("."))))
    cleared = _between(journal, read.ids, ids)
    done = _Acknowledged(tuple(map(max, read.ids, ids)), now)
    journal.set_state(_KEY, adapter(_Acknowledged).dump_json(done).decode())
    return cleared


def condensed(alerts: Sequence[Alert]) -> list[tuple[Alert, int]]:
    """What to show, each with how many earlier ones of its kind it stands for.

    A few are all shown. Of many, the latest of each kind is, so that no kind buries another.
    """
    if len(alerts) <= _MOST_SHOWN:
        return [(alert, 0) for alert in alerts]
    counts, latest = Counter(a.kind for a in alerts), {a.kind: a for a in alerts}
    return [(a, counts[a.kind] - 1) for a in sorted(latest.values(), key=lambda a: a.at)]


def _acknowledged(journal: Journal) -> _Acknowledged:
    stored = journal.state(_KEY)
    return adapter(_Acknowledged).validate_json(stored) if stored else _Acknowledged()


def _between(journal: Journal, after: Sequence[int], through: Sequence[int]) -> tuple[Alert, ...]:
    events, faults, steps, calls = (Between(a + 1, b) for a, b in zip(after, through, strict=True))
    raised = journal.rows(EventRow, id=events, alert=True)
    found = [
        *(Alert(r.day, r.kind.value, r.message, r.at) for r in raised),
        *(Alert(r.day, "fault", r.message, r.at) for r in journal.rows(FaultRow, id=faults)),
        *step_alerts(journal, steps),
        *call_alerts(journal, calls),
    ]
    return tuple(sorted(found, key=lambda alert: (alert.date, alert.at)))
