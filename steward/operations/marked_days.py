"""The days of a calendar: which are on record, and their trips, failures and outside trades."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from enum import StrEnum

from steward.journal.database import Between, Journal
from steward.journal.records import EventKind, Outcome, StepStatus
from steward.journal.tables import CallRow, EventRow, FaultRow, StepRow
from steward.market.calendar import Calendar


class DayMark(StrEnum):
    TRIP = "trip"
    FAILURE = "failure"
    MISSED = "missed"
    OUTSIDE = "outside"


_EVENT_MARKS = {
    EventKind.BREAKER: DayMark.TRIP,
    EventKind.BROKER_DOWN: DayMark.FAILURE,
    EventKind.JOURNAL_DOWN: DayMark.FAILURE,
    EventKind.OUTSIDE_TRADE: DayMark.OUTSIDE,
}


@dataclass(frozen=True, slots=True)
class MarkedDays:
    recorded: frozenset[date]
    """Those that have a log."""
    marks: dict[date, dict[DayMark, list[str]]]
    """What happened, under each mark of each marked day."""


def marked_days(
    journal: Journal, first: date, last: date, due: Calendar | None = None, today: date = date.max
) -> MarkedDays:
    """With `due`, each of its sessions before `today` on which no step ran is marked as missed."""
    days = Between(first, last)
    recorded = frozenset(journal.values(StepRow.day, day=days))
    found = list(_troubles(journal, days))
    for session in due.sessions(first, min(last, today - timedelta(1))) if due else ():
        if session.day not in recorded:
            found.append((session.day, DayMark.MISSED, "No step ran on this day."))
    marks: dict[date, dict[DayMark, list[str]]] = defaultdict(dict)
    for day, mark, text in sorted(dict.fromkeys(found), key=lambda x: list(DayMark).index(x[1])):
        marks[day].setdefault(mark, []).append(text)
    return MarkedDays(recorded, dict(marks))


def _troubles(journal: Journal, days: Between) -> Iterator[tuple[date, DayMark, str]]:
    for event in journal.rows(EventRow, day=days, kind=_EVENT_MARKS.keys()):
        yield event.day, _EVENT_MARKS[event.kind], event.message
    for fault in journal.rows(FaultRow, day=days):
        yield fault.day, DayMark.FAILURE, fault.message
    for step in journal.rows(StepRow, day=days, status=(StepStatus.FAILED, StepStatus.MISSED)):
        name = f"The {step.step.replace('_', ' ')} step"
        if step.status is StepStatus.FAILED:
            yield step.day, DayMark.FAILURE, f"{name} failed: {step.detail}"
        else:
            yield step.day, DayMark.MISSED, f"{name} was missed: {step.detail}"
    for call in journal.rows(CallRow, day=days, outcome=Outcome.FAILED):
        yield call.day, DayMark.FAILURE, f"{call.role} failed: {call.summary}"
