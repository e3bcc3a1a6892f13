"""How the steps of the last two sessions went, and which one comes next."""

from dataclasses import dataclass
from datetime import date, datetime

from steward.day.timetable import timetable
from steward.journal.database import Between, Journal
from steward.journal.records import Step, StepStatus
from steward.journal.tables import StepRow
from steward.market.calendar import Calendar
from steward.scheduler.first_run import is_expected


@dataclass(frozen=True, slots=True)
class StepProgress:
    step: Step
    date: date
    due: datetime
    until: datetime
    """The end of its window."""
    status: StepStatus | None
    """None while it has not been started."""
    tries: int
    detail: str

    @property
    def is_over(self) -> bool:
        return self.status in (StepStatus.DONE, StepStatus.MISSED)


def progress(
    journal: Journal, calendar: Calendar, morning_minutes: int, began: datetime, now: datetime
) -> list[StepProgress]:
    """Each step of the previous session, of today's if there is one, and of the next, in order."""
    today = calendar.day_of(now)
    first, last = calendar.session_before(today).day, calendar.session_after(today).day
    rows = journal.rows(StepRow, day=Between(first, last))
    found = []
    for session in calendar.sessions(first, last):
        for slot in timetable(session, calendar, morning_minutes):
            own = [row for row in rows if (row.day, row.step) == (session.day, slot.step)]
            if own or is_expected(slot, session, began):
                status, detail = (own[-1].status, own[-1].detail) if own else (None, "")
                tries = sum(row.status is StepStatus.STARTED for row in own)
                found.append(
                    StepProgress(
                        slot.step, session.day, slot.start, slot.end, status, tries, detail
                    )
                )
    return found
