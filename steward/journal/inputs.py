"""The inputs that a step recorded, read back by their type."""

from datetime import date
from typing import ClassVar, Protocol, TypeVar

from steward.journal.database import Journal
from steward.journal.records import Step
from steward.journal.tables import InputRow


class RecordedInput(Protocol):
    journal_key: ClassVar[str]
    """Names the type in the `inputs` table. Journals hold it, so it never changes."""


T = TypeVar("T", bound=RecordedInput)


def recorded_input(journal: Journal, day: date, step: Step, kind: type[T]) -> T | None:
    row = journal.earliest(InputRow, day=day, step=step, name=kind.journal_key)
    return journal.load(row.document_hash, kind) if row else None
