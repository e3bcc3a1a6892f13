"""What happened on a day besides decisions: the breaker, commands, faults and outages."""

from dataclasses import dataclass
from datetime import date, datetime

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
    found = [Notice(r.at, r.kind, r.alert, r.message) for r in journal.rows(EventRow, day=day)]
    found += [Notice(r.at, "fault", True, r.message) for r in journal.rows(FaultRow, day=day)]
    down = journal.rows(SourceRow, day=day, ok=False)
    for source, row in {row.source: row for row in reversed(down)}.items():
        found.append(Notice(row.at, SOURCE_UNAVAILABLE, True, f"{source}: {row.detail}"))
    return sorted(found, key=lambda notice: notice.at)
