"""The operator's commands, left in the journal for the order writer, and what they add up to."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from steward.journal.columns import adapter
from steward.journal.database import Between, Journal
from steward.journal.records import Command
from steward.journal.tables import CommandRow

_KEY = "restrictions"


@dataclass(frozen=True, slots=True)
class Restrictions:
    paused: str | None = None
    """The reason, while entries are paused."""
    locks: dict[str, str] = field(default_factory=dict)
    """The reason for each locked symbol."""
    left_to_owner: dict[str, str] = field(default_factory=dict)
    """The reason for each symbol that Steward neither trades nor protects."""

    def after(self, commands: Iterable[CommandRow]) -> "Restrictions":
        paused, locks, left = self.paused, dict(self.locks), dict(self.left_to_owner)
        for row in commands:
            if row.command in (Command.PAUSE, Command.RESUME):
                paused = row.reason if row.command is Command.PAUSE else None
            elif row.command is Command.LOCK and row.symbol:
                locks[row.symbol] = row.reason
            elif row.command is Command.UNLOCK and row.symbol:
                locks.pop(row.symbol, None)
            elif row.command is Command.LEAVE and row.symbol:
                left[row.symbol] = row.reason
            elif row.command is Command.MANAGE and row.symbol:
                left.pop(row.symbol, None)
        return Restrictions(paused, locks, left)


@dataclass(frozen=True, slots=True)
class _RestrictionsSoFar:
    """What the commands up to one id add up to, so that nobody reads them all again."""

    through: int = 0
    restrictions: Restrictions = field(default_factory=Restrictions)


def read_restrictions(journal: Journal) -> Restrictions:
    return _restrictions_so_far(journal).restrictions


def leave_command(journal: Journal, row: CommandRow) -> int:
    """Returns its id."""
    with journal.batch():
        journal.add(row)
        tally = _restrictions_so_far(journal)
        journal.set_state(_KEY, adapter(_RestrictionsSoFar).dump_json(tally).decode())
    return tally.through


def _restrictions_so_far(journal: Journal) -> _RestrictionsSoFar:
    stored = journal.state(_KEY)
    tally: _RestrictionsSoFar = (
        adapter(_RestrictionsSoFar).validate_json(stored) if stored else _RestrictionsSoFar()
    )
    rows = journal.rows(CommandRow, id=Between(tally.through + 1))
    return _RestrictionsSoFar(rows[-1].id or 0, tally.restrictions.after(rows)) if rows else tally
