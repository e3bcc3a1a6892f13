"""A quarter or a year of the record, which costs the same to score however long the journal is."""

from dataclasses import dataclass
from datetime import date, timedelta
from enum import StrEnum

from steward.journal.database import Between, Journal
from steward.journal.tables import BarsRow
from steward.studies.journal_window import JournalWindow, read_window


class Span(StrEnum):
    QUARTER = "quarter"
    YEAR = "year"


_LENGTHS = {Span.QUARTER: timedelta(days=91), Span.YEAR: timedelta(days=365)}


@dataclass(frozen=True, slots=True)
class Period:
    record: JournalWindow
    earlier: date | None
    later: date | None
    """Where the neighbouring windows end, if there are any."""


def period_of(journal: Journal, span: Span, through: date | None = None) -> Period | None:
    """Reads the span that ends by `through`. None where no day had been scored by then."""
    if (last := _last_day_with_bars(journal, through or date.max)) is None:
        return None
    before = last - _LENGTHS[span]
    if (window := read_window(journal, before + timedelta(1), last)) is None:
        return None
    following = journal.earliest(BarsRow, day=Between(last + timedelta(1)))
    later = (
        _last_day_with_bars(journal, max(following.day, last + _LENGTHS[span]))
        if following
        else None
    )
    return Period(window, _last_day_with_bars(journal, before), later)


def _last_day_with_bars(journal: Journal, through: date) -> date | None:
    bars = journal.latest(BarsRow, day=Between(last=through))
    return bars.day if bars else None
