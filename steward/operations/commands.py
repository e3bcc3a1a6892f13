"""An operator's command, such as pause or flatten: checked, journaled, and its effect in words."""

from collections.abc import Callable, Iterator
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
from steward.operations.status import Status, TradingState, read_status
from steward.render.wording import fractions, one_line

LONGEST_REASON = 500
_ABOUT_A_HOLDING = Command.WRITE_OFF, Command.RENAME, Command.LEAVE, Command.MANAGE

CommandLine = Callable[[str], str]
"""Spells out a command to suggest, from arguments such as "lock AAPL"."""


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


def when_it_applies(status: Status, line: CommandLine) -> str:
    if status.state is TradingState.SIMULATED:
        return "This home is a simulation: it takes effect when that is run further."
    if status.running_since is None:
        return f"No daemon is running: it takes effect at the next {line('run')}"
    if not status.is_alive:
        return f"The daemon is running but stalled: see {line('status')}"
    return "The daemon acts on it at its next tick, within seconds."


def resume_caveats(status: Status) -> Iterator[str]:
    if status.halted:
        yield "The breaker has halted trading until the next session. Resume cannot lift that."
    if locks := sorted(status.restrictions.locks):
        yield f"Still locked: {', '.join(locks)}."


def flatten_caveats(status: Status, symbol: str | None, line: CommandLine) -> Iterator[str]:
    """What delays the sale, what stays, and what may be bought again."""
    account, restrictions = status.account, status.restrictions
    positions = [p for p in status.held.values() if symbol in (None, p.symbol)]
    if positions and not Calendar(status.exchange).is_open(status.at):
        yield "The market is closed, so the sale waits for the open. Stops stay until then."
    elif not positions and not symbol:
        yield "At the last tick the account held nothing."
    for p in positions:
        if p.symbol in restrictions.left_to_owner:
            yield f"{p.symbol} stays: it is left to the owner. See {line('holding')}"
        elif p.set_apart:
            yield f"{p.symbol} may stay: it is set apart. See {line('holding')}"
    if account and (parts := {s: n for s, n in account.fractions.items() if symbol in (None, s)}):
        yield f"Fractions of a share stay: {fractions(parts)}. Sell them at the broker."
    if restrictions.paused is None and symbol not in restrictions.locks:
        guard = line(f"lock {symbol}" if symbol else "pause")
        yield f"The next morning plan may buy again. To prevent that: {guard}"
