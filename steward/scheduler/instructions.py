"""The operator's commands, left in the journal for the order writer's next tick."""

from dataclasses import dataclass, field

from sqlmodel import col, select

from steward.memory.columns import adapter
from steward.memory.commands import Restrictions
from steward.memory.journal import Journal
from steward.memory.tables import CommandRow

_KEY = "restrictions"


@dataclass(frozen=True, slots=True)
class _Tally:
    """What the commands up to one id add up to, so that nobody reads them all again."""

    through: int = 0
    restrictions: Restrictions = field(default_factory=Restrictions)


def read_restrictions(journal: Journal) -> Restrictions:
    return _tally(journal).restrictions


def leave_command(journal: Journal, row: CommandRow) -> int:
    """Returns its id."""
    with journal.batch():
        journal.add(row)
        tally = _tally(journal)
        journal.set_state(_KEY, adapter(_Tally).dump_json(tally).decode())
    return tally.through


def _tally(journal: Journal) -> _Tally:
    stored = journal.state(_KEY)
    tally: _Tally = adapter(_Tally).validate_json(stored) if stored else _Tally()
    newer = select(CommandRow).where(col(CommandRow.id) > tally.through)
    rows = journal.all(newer.order_by(col(CommandRow.id)))
    return _Tally(rows[-1].id or 0, tally.restrictions.after(rows)) if rows else tally
