"""Checks an operator's command, such as pause or flatten, and journals it for the order writer."""

from collections.abc import Iterator
from contextlib import contextmanager

from steward.errors import InputError
from steward.home import Home
from steward.journal.commands import leave_command
from steward.journal.database import Journal, JournalUnavailable
from steward.journal.records import Command
from steward.journal.tables import CommandRow
from steward.market.calendar import Calendar
from steward.market.clock import WallClock
from steward.operations.holdings import check_holding_command
from steward.operations.problems import remedy
from steward.operations.status import Status, read_status
from steward.render.wording import one_line

LONGEST_REASON = 500
_ABOUT_A_HOLDING = Command.WRITE_OFF, Command.RENAME, Command.LEAVE, Command.MANAGE


def give_command(
    home: Home, command: Command, symbol: str | None, reason: str, new_symbol: str | None = None
) -> Status:
    """Journals the command, and returns the status just before it."""
    with _explaining_failure(), home.journal() as journal:
        before = read_status(home, journal, WallClock())
        leave_command(journal, _checked(before, command, symbol, reason, new_symbol))
    return before


def give_command_once(
    journal: Journal, before: Status, command: Command, symbol: str | None, reason: str, key: str
) -> int:
    """Returns the command's id. Sent again with the same `key`, it is not journaled again."""
    row, name = _checked(before, command, symbol, reason), f"command:{command}:{symbol}:{key}"
    with _explaining_failure(), journal.batch():
        # A write comes first, so that a simultaneous copy waits here for the write lock.
        journal.set_state("last_command_key", name)
        if (given := journal.state(name)) is None:
            journal.set_state(name, given := str(leave_command(journal, row)))
    return int(given)


def _checked(
    before: Status, command: Command, symbol: str | None, reason: str, new_symbol: str | None = None
) -> CommandRow:
    if len(reason) > LONGEST_REASON:
        raise InputError(f"The reason is over {LONGEST_REASON} characters. Shorten it.")
    reason = one_line(reason)
    if not reason and command in _ABOUT_A_HOLDING:
        raise InputError("The reason is empty. Say why with --reason, for the journal.")
    if symbol and command in _ABOUT_A_HOLDING:
        check_holding_command(before, command, symbol, new_symbol)
    return CommandRow(
        day=Calendar(before.exchange).day_of(before.at),
        at=before.at,
        command=command,
        symbol=symbol,
        reason=reason or "by the operator",
        new_symbol=new_symbol,
    )


@contextmanager
def _explaining_failure() -> Iterator[None]:
    try:
        yield
    except JournalUnavailable as error:
        raise InputError(
            f"The command was not taken, because the journal cannot be written ({error}). "
            f"{remedy(error)}"
        ) from None
