"""What happened on a day besides decisions: the breaker, commands, faults and outages."""

from dataclasses import dataclass
from datetime import date, datetime

from sqlmodel import col, select

from steward.journal.database import Journal
from steward.journal.tables import EventRow, FaultRow, SourceRow

SOURCE_UNAVAILABLE = "source_unavailable"


@dataclass(frozen=True, slots=True)
class Notice:
    at: datetime
    kind: str
    alert: bool
    text: str


def notices(journal: Journal, day: date) -> list[Notice]:
    """In order of time. A source appears once, at its first failure."""
    events = journal.all(select(EventRow).where(EventRow.day == day))
    faults = journal.all(select(FaultRow).where(FaultRow.day == day))
    down = journal.all(select(SourceRow).where(SourceRow.day == day, ~col(SourceRow.ok)))
    found = [Notice(row.at, row.kind, row.alert, row.message) for row in events]
    found += [Notice(row.at, "fault", True, row.message) for row in faults]
    for source, row in {row.source: row for row in reversed(down)}.items():
        found.append(Notice(row.at, SOURCE_UNAVAILABLE, True, f"{source}: {row.detail}"))
    return sorted(found, key=lambda notice: notice.at)
