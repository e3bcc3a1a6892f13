"""Alerts for the failed and missed steps and the failed calls in a range of row ids."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime
from typing import TypeVar

from steward.journal.database import Between, Journal
from steward.journal.records import Outcome, StepStatus
from steward.journal.tables import CallRow, Row, StepRow

R = TypeVar("R", bound=Row)


@dataclass(frozen=True, slots=True)
class Alert:
    date: date
    kind: str
    """An event's kind, or `fault`, `step_missed`, `step_failed` or `call_failed`."""
    message: str
    at: datetime


def step_alerts(journal: Journal, ids: Between) -> Iterator[Alert]:
    """Missed steps, by day and cause, and the first failure of each step on each day."""
    missed: dict[tuple[date, str], list[StepRow]] = defaultdict(list)
    for row in journal.rows(StepRow, id=ids, status=StepStatus.MISSED):
        missed[row.day, row.detail].append(row)
    for (day, why), rows in missed.items():
        message = f"missed {', '.join(row.step for row in rows)}: {why}."
        yield Alert(day, "step_missed", message, rows[0].at)
    for row in _first_of_day(journal, StepRow, ids, "step", status=StepStatus.FAILED):
        message = f"the {row.step} step failed and will be tried again: {row.detail}"
        yield Alert(row.day, "step_failed", message, row.at)


def call_alerts(journal: Journal, ids: Between) -> Iterator[Alert]:
    """The first failed call of each role on each day."""
    for row in _first_of_day(journal, CallRow, ids, "role", outcome=Outcome.FAILED):
        message = f"{row.role} failed in the {row.step} step: {row.summary}"
        yield Alert(row.day, "call_failed", message, row.at)


def _first_of_day(
    journal: Journal, table: type[R], ids: Between, per: str, **conditions: object
) -> Iterator[R]:
    firsts: dict[tuple[date, object], R] = {}
    for row in journal.rows(table, id=ids, **conditions):
        firsts.setdefault((row.day, getattr(row, per)), row)
    before = Between(last=ids.first - 1)
    for (day, value), row in firsts.items():
        if not journal.count(table, id=before, day=day, **{per: value}, **conditions):
            yield row
