"""The inputs that a step recorded, read back by their type."""

from datetime import date
from typing import ClassVar, Protocol, TypeVar

from sqlmodel import col, select

from steward.journal.database import Journal
from steward.journal.records import Step
from steward.journal.tables import InputRow


class RecordedInput(Protocol):
    journal_key: ClassVar[str]
    """Names the type in the `inputs` table. Journals hold it, so it never changes."""


T = TypeVar("T", bound=RecordedInput)


def recorded_input(journal: Journal, day: date, step: Step, kind: type[T]) -> T | None:
    query = select(InputRow.document_hash).where(
        InputRow.day == day, InputRow.step == step, InputRow.name == kind.journal_key
    )
    found = journal.first(query.order_by(col(InputRow.id)))
    return journal.load(found, kind) if found else None
