"""Passes the operator's commands on to a shadow, so that only its settings set it apart."""

from datetime import date, datetime

from steward.journal.commands import leave_command, read_restrictions
from steward.journal.database import Between, Journal
from steward.journal.records import Command, EventKind
from steward.journal.tables import CommandRow, EventRow

_KEY = "followed_commands"
# The others correct the record of a holding at the account's own broker.
_FOLLOWED = Command.PAUSE, Command.RESUME, Command.FLATTEN, Command.LOCK, Command.UNLOCK


def copy_restrictions(account: Journal, shadow: Journal, day: date, now: datetime) -> None:
    """Starts a new shadow under the pause and the locks that are in force."""
    (newest,), standing = account.newest_ids([CommandRow]), read_restrictions(account)
    commands: list[tuple[Command, str | None, str]] = []
    commands += [(Command.LOCK, symbol, reason) for symbol, reason in standing.locks.items()]
    commands += [] if standing.paused is None else [(Command.PAUSE, None, standing.paused)]
    for command, symbol, reason in commands:
        row = CommandRow(day=day, at=now, command=command, symbol=symbol, reason=reason)
        leave_command(shadow, row)
    shadow.set_state(_KEY, str(newest))


def follow_commands(account: Journal, shadow: Journal) -> bool:
    """Copies the new ones, and says whether there were any."""
    rows = account.rows(CommandRow, id=Between(int(shadow.state(_KEY) or 0) + 1))
    if rows:
        with shadow.batch():
            for row in rows:
                if row.command in _FOLLOWED and not _is_drawdown_pause(account, row):
                    leave_command(shadow, row)
            shadow.set_state(_KEY, str(rows[-1].id))
    return bool(rows)


def _is_drawdown_pause(account: Journal, row: CommandRow) -> bool:
    """The account's own limit left it. A shadow has its own drawdown."""
    told = account.values(EventRow.message, day=row.day, kind=EventKind.DRAWDOWN)
    return row.command is Command.PAUSE and any(text.endswith(f": {row.reason}.") for text in told)
