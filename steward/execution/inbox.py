"""How decisions and commands reach the order writer: as journal rows, which each tick reads.

`StepContext.commit` writes `rows_for_writer`, and `OrderWriter.tick` calls `Inbox.collect`.
"""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import TypeVar

from steward.core.orders import Cause
from steward.core.plan import Plan
from steward.journal.database import Between, Journal
from steward.journal.records import EventKind, Step
from steward.journal.tables import (
    CommandRow,
    CorporateActionRow,
    EventRow,
    GoalRow,
    Row,
    SplitRow,
    StopRow,
)

T = TypeVar("T", bound=Row)

# Stops and announcements are safe to apply twice, so a restart reads the recent ones again.
_LOOK_BACK = timedelta(days=30)
_TABLES: tuple[type[Row], ...] = (GoalRow, StopRow, SplitRow, CorporateActionRow, CommandRow)


def rows_for_writer(
    plan: Plan, cause: Cause, step: Step, day: date, now: datetime, deadline: datetime
) -> list[Row]:
    """A plan's raised stops, and a goal for each of its trades."""
    rows: list[Row] = [
        StopRow(day=day, at=now, step=step, symbol=stop.symbol, price=stop.price)
        for stop in plan.stops
    ]
    for trade in plan.trades:
        goal = trade.as_goal(f"{day}/{step}/{trade.symbol}", cause, now, deadline)
        rows.append(GoalRow(day=day, at=now, key=goal.key, symbol=goal.symbol, goal=goal))
    return rows


@dataclass(frozen=True, slots=True)
class Updates:
    goals: list[GoalRow]
    stops: list[StopRow]
    splits: list[SplitRow]
    corporate_actions: list[CorporateActionRow]
    commands: list[CommandRow]


class Inbox:
    def __init__(self, journal: Journal, last_goal_id: int, today: date) -> None:
        self._journal = journal
        self._since = today - _LOOK_BACK
        self._read: dict[type[Row], int] = dict.fromkeys(_TABLES, 0) | {GoalRow: last_goal_id}
        obeyed = journal.values(EventRow.key, kind=EventKind.COMMAND)
        self.obeyed = {int(key.rpartition(":")[2]) for key in obeyed}
        """The ids of commands that an earlier run carried out."""

    def has_updates(self) -> bool:
        ids = zip(_TABLES, self._journal.newest_ids(_TABLES), strict=True)
        return any(newest > self._read[table] for table, newest in ids)

    def collect(self) -> Updates | None:
        """Everything new. With nothing new, which is nearly always, it costs one query."""
        if not self.has_updates():
            return None
        with self._journal.batch():
            ids = self._journal.newest_ids(_TABLES)
            newest = dict(zip(_TABLES, ids, strict=True))
            updates = Updates(
                self._new(GoalRow, newest[GoalRow], date.min),
                self._new(StopRow, newest[StopRow], self._since),
                self._new(SplitRow, newest[SplitRow], self._since),
                self._new(CorporateActionRow, newest[CorporateActionRow], self._since),
                self._new(CommandRow, newest[CommandRow], date.min),
            )
        self._read.update(newest.items())
        return updates

    def _new(self, table: type[T], newest: int, since: date) -> list[T]:
        if newest <= self._read[table]:
            return []
        unread = Between(self._read[table] + 1, newest)
        return self._journal.rows(table, id=unread, day=Between(since))
