"""What other threads and processes have left in the journal for the order writer."""

from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import TypeVar

from sqlmodel import col, select

from steward.journal.database import Journal
from steward.journal.records import EventKind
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


@dataclass(frozen=True, slots=True)
class Updates:
    goals: list[GoalRow] = field(default_factory=list)
    stops: list[StopRow] = field(default_factory=list)
    splits: list[SplitRow] = field(default_factory=list)
    corporate_actions: list[CorporateActionRow] = field(default_factory=list)
    commands: list[CommandRow] = field(default_factory=list)


class Inbox:
    def __init__(self, journal: Journal, last_goal_id: int, today: date) -> None:
        self._journal = journal
        self._since = today - _LOOK_BACK
        self._read: dict[type[Row], int] = dict.fromkeys(_TABLES, 0) | {GoalRow: last_goal_id}
        obeyed = select(EventRow.key).where(EventRow.kind == EventKind.COMMAND)
        self.obeyed = {int(key.rpartition(":")[2]) for key in journal.all(obeyed)}
        """The ids of commands that an earlier run carried out."""

    def has_updates(self) -> bool:
        ids = zip(_TABLES, self._journal.newest_ids(_TABLES), strict=True)
        return any(newest > self._read[table] for table, newest in ids)

    def collect(self) -> Updates:
        """Everything new. With nothing new, which is nearly always, it costs one query."""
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
        unread = col(table.id).between(self._read[table] + 1, newest)
        query = select(table).where(unread, table.day >= since)
        return self._journal.all(query.order_by(col(table.id)))
