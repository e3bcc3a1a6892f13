"""What the operator's commands add up to."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from steward.memory.records import Command
from steward.memory.tables import CommandRow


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
