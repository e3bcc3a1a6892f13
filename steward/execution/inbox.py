"""How decisions and commands reach the order writer: as journal rows, which each tick reads.

`StepContext.commit` writes `rows_for_writer`, and `OrderWriter.tick` calls `Inbox.collect`.
"""

from datetime import date, datetime, timedelta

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

# Stops and announcements are safe to apply twice, so a restart reads the recent ones again.
_LOOK_BACK = timedelta(days=30)
_REREAD: tuple[type[Row], ...] = (StopRow, SplitRow, CorporateActionRow)
_TABLES: tuple[type[Row], ...] = (GoalRow, *_REREAD, CommandRow)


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

    def collect(self) -> list[Row]:
        """Everything new, table by table. With none, which is usual, it costs one query."""
        if not self.has_updates():
            return []
        with self._journal.batch():
            newest = dict(zip(_TABLES, self._journal.newest_ids(_TABLES), strict=True))
            rows = [row for table in _TABLES for row in self._new(table, newest[table])]
        self._read.update(newest.items())
        return rows

    def _new(self, table: type[Row], newest: int) -> list[Row]:
        if newest <= self._read[table]:
            return []
        unread = Between(self._read[table] + 1, newest)
        since = self._since if table in _REREAD else date.min
        return self._journal.rows(table, id=unread, day=Between(since))
