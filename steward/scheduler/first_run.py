"""Records when a home's daemon first ran, so that earlier steps do not count as missed."""

from datetime import datetime

from steward.day.timetable import Slot
from steward.journal.database import Journal
from steward.market.calendar import Session

_KEY = "first_run"


def first_run(journal: Journal) -> datetime | None:
    text = journal.state(_KEY)
    return datetime.fromisoformat(text) if text else None


def note_first_run(journal: Journal, now: datetime) -> datetime:
    if known := first_run(journal):
        return known
    journal.set_state(_KEY, now.isoformat())
    return now


def is_expected(slot: Slot, session: Session, began: datetime) -> bool:
    """Whether the step should run. A home first run on a Saturday has no Friday to close."""
    return min(slot.end, session.close) > began
