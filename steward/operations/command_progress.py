"""What became of the operator's commands: waiting for the order writer, still selling, or done."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from steward.core.orders import Fill
from steward.errors import InputError
from steward.journal.database import Between, Journal
from steward.journal.records import Command, EventKind
from steward.journal.tables import CommandRow, EventRow, FillRow, GoalEndRow, GoalRow
from steward.journal.trading_queries import open_goals

# A flatten sets no goal for a symbol that is already being sold, perhaps since before a weekend.
_EARLIER_SALES = timedelta(days=7)


@dataclass(frozen=True, slots=True)
class CommandProgress:
    id: int
    at: datetime
    title: str
    """Such as "Flatten AAPL"."""
    symbol: str | None
    reason: str
    is_flatten: bool
    taken_at: datetime | None = None
    """When the order writer acted on it."""
    shortfall: str = ""
    """What the order writer could not do."""
    selling: tuple[str, ...] = ()
    """The symbols that a flatten has yet to sell."""
    fills: tuple[Fill, ...] = ()

    @property
    def is_waiting(self) -> bool:
        return self.taken_at is None or bool(self.selling)


def command_title(command: Command, *symbols: str | None) -> str:
    subject = " to ".join(filter(None, symbols)) or "everything" * (command is Command.FLATTEN)
    return f"{command.capitalize().replace('_', ' ')} {subject}".strip()


def command_progress(journal: Journal, command_id: int) -> CommandProgress:
    if not (rows := journal.rows(CommandRow, id=command_id)):
        raise InputError(f"The journal has no command {command_id}.")
    return _progress(journal, rows[0], _taken(journal))


def recent_commands(journal: Journal, most: int) -> list[CommandProgress]:
    """Newest first."""
    rows, taken = journal.last_written(CommandRow, most), _taken(journal)
    return [_progress(journal, row, taken) for row in reversed(rows)]


def waiting_commands(journal: Journal) -> list[CommandProgress]:
    """Of any age, newest first."""
    rows = journal.rows(CommandRow)
    taken = _taken(journal) if rows else {}
    is_selling = any(row.command is Command.FLATTEN for row in rows) and any(
        row.goal.deadline is None for row in open_goals(journal, *journal.newest_ids([GoalRow]))
    )
    unsettled = (
        _progress(journal, row, taken)
        for row in reversed(rows)
        if row.id not in taken or (is_selling and row.command is Command.FLATTEN)
    )
    return [each for each in unsettled if each.is_waiting]


def _taken(journal: Journal) -> dict[int | None, EventRow]:
    """The order writer's record of each command, by the command's id."""
    events = journal.rows(EventRow, kind=EventKind.COMMAND)
    return {int(event.key.rpartition(":")[2]): event for event in events}


def _progress(
    journal: Journal, row: CommandRow, taken: dict[int | None, EventRow]
) -> CommandProgress:
    title = command_title(row.command, row.symbol, row.new_symbol)
    is_flatten = row.command is Command.FLATTEN
    given = row.id or 0, row.at, title, row.symbol, row.reason, is_flatten
    if (event := taken.get(row.id)) is None:
        return CommandProgress(*given)
    shortfall = event.message.partition(f": {row.reason}. ")[2] if event.alert else ""
    sales = _sales(journal, event) if is_flatten else ((), ())
    return CommandProgress(*given, event.at, shortfall, *sales)


def _sales(journal: Journal, flatten: EventRow) -> tuple[tuple[str, ...], tuple[Fill, ...]]:
    """The symbols that are still being sold, and the fills since the flatten was taken."""
    days = Between(flatten.day - _EARLIER_SALES, flatten.day)
    symbols = {
        row.key: row.symbol
        for row in journal.rows(GoalRow, day=days, at=Between(last=flatten.at))
        if row.goal.deadline is None and flatten.symbol in (None, row.symbol)
    }
    ends = {row.goal_key: row.at for row in journal.rows(GoalEndRow, goal_key=symbols.keys())}
    ours = [key for key in symbols if ends.get(key, flatten.at) >= flatten.at]
    selling = sorted(symbols[key] for key in ours if key not in ends)
    return tuple(selling), tuple(journal.values(FillRow.fill, goal_key=ours))
