"""A quarter or a year of the record, which costs the same to score however long the journal is."""

from dataclasses import dataclass
from datetime import date, timedelta
from enum import StrEnum

from sqlmodel import col, func, select

from steward.memory.journal import Journal
from steward.memory.tables import BarsRow
from steward.replay.rescore.record import Record, read_record


class Span(StrEnum):
    QUARTER = "quarter"
    YEAR = "year"


_LENGTHS = {Span.QUARTER: timedelta(days=91), Span.YEAR: timedelta(days=365)}


@dataclass(frozen=True, slots=True)
class Window:
    record: Record
    earlier: date | None
    later: date | None
    """Where the neighbouring windows end, if there are any."""


def window(journal: Journal, span: Span, through: date | None = None) -> Window | None:
    """None where no day had been scored by then."""
    if (last := _last_marked(journal, through or date.max)) is None:
        return None
    before = last - _LENGTHS[span]
    if (record := read_record(journal, before + timedelta(1), last)) is None:
        return None
    following = journal.first(select(func.min(BarsRow.day)).where(BarsRow.day > last))
    later = following and _last_marked(journal, max(following, last + _LENGTHS[span]))
    return Window(record, _last_marked(journal, before), later)


def _last_marked(journal: Journal, through: date) -> date | None:
    return journal.first(select(func.max(BarsRow.day)).where(col(BarsRow.day) <= through))
