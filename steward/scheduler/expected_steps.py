"""Which steps a home's daemon should have run. Reading it loads none of the daemon's clients."""

from datetime import datetime

from steward.day.timetable import Slot
from steward.journal.database import Journal
from steward.market.calendar import Session

NOT_RUNNING = "the daemon was not running"
"""Why a step was missed, if it was over before the daemon started."""
_FIRST_RUN = "first_run"


def first_run(journal: Journal) -> datetime | None:
    """When this home's daemon first ran, so that earlier steps do not count as missed."""
    text = journal.state(_FIRST_RUN)
    return datetime.fromisoformat(text) if text else None


def note_first_run(journal: Journal, now: datetime) -> datetime:
    if known := first_run(journal):
        return known
    journal.set_state(_FIRST_RUN, now.isoformat())
    return now


def is_expected(slot: Slot, session: Session, began: datetime) -> bool:
    """Whether the step should run. A home first run on a Saturday has no Friday to close."""
    return min(slot.end, session.close) > began
