"""The part of the record to score: the last quarter or year, a range of days, or all of it."""

from dataclasses import dataclass
from datetime import date, timedelta
from enum import StrEnum

from steward.errors import InputError
from steward.journal.database import Between, Journal
from steward.journal.study_queries import first_scorable_close, last_scorable_close, scorable_closes
from steward.journal.tables import BarsRow
from steward.studies.journal_window import JournalWindow, read_window


class Span(StrEnum):
    QUARTER = "quarter"
    YEAR = "year"
    ALL = "all"


_LENGTHS = {Span.QUARTER: timedelta(days=91), Span.YEAR: timedelta(days=365)}


@dataclass(frozen=True, slots=True)
class Period:
    record: JournalWindow
    earlier: date | None
    later: date | None
    """Where the neighbouring windows end, if there are any."""


@dataclass(frozen=True, slots=True)
class DayRange:
    first: date
    last: date


def recorded_range(journal: Journal) -> DayRange | None:
    """The first and last days that can be scored."""
    first, last = first_scorable_close(journal), last_scorable_close(journal)
    return DayRange(first.day, last.day) if first and last else None


def calendar_quarters(within: DayRange) -> dict[str, DayRange]:
    """Those that the range touches, newest first, by names such as "2025 Q2"."""

    def start(number: int) -> date:
        return date(number // 4, number % 4 * 3 + 1, 1)

    first, last = (day.year * 4 + (day.month - 1) // 3 for day in (within.first, within.last))
    return {
        f"{n // 4} Q{n % 4 + 1}": DayRange(start(n), start(n + 1) - timedelta(1))
        for n in range(last, first - 1, -1)
    }


def chosen_period(
    journal: Journal, span: Span, through: date | None, first: date | None, last: date | None
) -> Period | None:
    """`first` or `last` takes the place of the span. None only while nothing can be scored."""
    if (recorded := recorded_range(journal)) is None:
        return None
    if first and last and first > last:
        raise InputError(f"The range starts on {first}, after it ends on {last}. Swap the days.")
    ranged = first or last or span is Span.ALL
    last = last or through
    start, end = first or recorded.first, last or recorded.last
    # Reading a range costs as much as it is long, so a span is checked by its end alone.
    if end < recorded.first or (ranged and not scorable_closes(journal, start, end)):
        bounds = {"from": first, "up to": last}
        days = " ".join(f"{word} {day}" for word, day in bounds.items() if day)
        raise InputError(
            f"This range is empty: there is no closed trading day {days}. "
            f"The record covers {recorded.first} to {recorded.last}."
        )
    if not ranged:
        return period_of(journal, span, through)
    window = read_window(journal, first, last)
    return Period(window, None, None) if window else None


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
