"""The calendar of days."""

from calendar import monthcalendar
from datetime import date
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from steward.errors import InputError
from steward.journal.provenance import read_provenance
from steward.journal.tables import StepRow
from steward.market.calendar import Calendar
from steward.operations.day_log import last_day
from steward.operations.marked_days import marked_days
from steward.web.rendering import page
from steward.web.site import CurrentSite

router = APIRouter(include_in_schema=False)


@router.get("/calendar")
def calendar(
    request: Request, site: CurrentSite, year: Annotated[int | None, Query()] = None
) -> Response:
    """One year, or the last twelve months."""
    journal = site.journal
    provenance, start, end = read_provenance(journal), journal.earliest(StepRow), last_day(journal)
    if provenance is None or start is None or end is None:
        return page(request, "empty.html", section="calendar", title="Calendar")
    exchange = Calendar(provenance.exchange)
    today = max(end, exchange.day_of(site.clock.now())) if provenance.live else end
    years = range(start.day.year, today.year + 1)
    if year is not None and year not in years:
        raise InputError(f"The record runs from {start.day} to {today}. Choose a year of it.")
    last = min(today, date(year, 12, 31)) if year else today
    after_a_year_ago = date(last.year - (last.month < 12), last.month % 12 + 1, 1)
    first = max(start.day, date(year, 1, 1) if year else after_a_year_ago)
    numbers = range(first.year * 12 + first.month - 1, last.year * 12 + last.month)
    months = [date(number // 12, number % 12 + 1, 1) for number in numbers]
    return page(
        request,
        "calendar.html",
        days=marked_days(journal, first, last, exchange if provenance.live else None, today),
        months={month: monthcalendar(month.year, month.month) for month in months},
        today=today,
        year=year,
        years=years,
        evidence=provenance.label,
    )
