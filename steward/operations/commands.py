"""Checks an operator's command, such as pause or flatten, and journals it for the order writer."""

from steward.errors import InputError
from steward.home import Home
from steward.journal.commands import leave_command
from steward.journal.database import JournalUnavailable
from steward.journal.records import Command
from steward.journal.tables import CommandRow
from steward.market.calendar import Calendar
from steward.market.clock import WallClock
from steward.operations.holdings import check_holding_command
from steward.operations.problems import REMEDY
from steward.operations.status import Status, read_status
from steward.render.wording import one_line

_LONGEST_REASON = 500
_ABOUT_A_HOLDING = Command.WRITE_OFF, Command.RENAME, Command.LEAVE, Command.MANAGE


def give_command(
    home: Home, command: Command, symbol: str | None, reason: str, new_symbol: str | None = None
) -> Status:
    """Journals the command, and returns the status just before it."""
    if len(reason) > _LONGEST_REASON:
        raise InputError(f"The reason is over {_LONGEST_REASON} characters. Shorten it.")
    reason = one_line(reason)
    if not reason and command in _ABOUT_A_HOLDING:
        raise InputError("The reason is empty. Say why with --reason, for the journal.")
    try:
        with home.journal() as journal:
            before = read_status(home, journal, WallClock())
            if symbol and command in _ABOUT_A_HOLDING:
                check_holding_command(before, command, symbol, new_symbol)
            row = CommandRow(
                day=Calendar(before.exchange).day_of(before.at),
                at=before.at,
                command=command,
                symbol=symbol,
                reason=reason or "by the operator",
                new_symbol=new_symbol,
            )
            leave_command(journal, row)
    except JournalUnavailable as error:
        raise InputError(
            f"The command was not taken, because the journal cannot be written ({error}). {REMEDY}"
        ) from None
    return before
