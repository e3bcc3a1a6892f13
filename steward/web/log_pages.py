"""The decision log: its calendar of days, one day, and one call in that."""

from calendar import monthcalendar
from datetime import date, timedelta
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response

from steward.errors import InputError
from steward.journal.provenance import read_provenance
from steward.journal.tables import StepRow
from steward.market.calendar import Calendar
from steward.operations.call import call_record
from steward.operations.day_log import day_log, last_day, next_day
from steward.operations.known_symbols import last_desk_inputs
from steward.operations.marked_days import marked_days
from steward.operations.symbol_entries import entries_by_symbol, narrowed, refused_alike
from steward.operations.why import why
from steward.web.rendering import page
from steward.web.site import CurrentSite, DayQuery, ReasonQuery, RowId, Site, SymbolQuery

router = APIRouter(include_in_schema=False)

_DAY = timedelta(1)


@router.get("/calendar")
def calendar(site: CurrentSite, year: Annotated[int | None, Query()] = None) -> Response:
    """One year, or the last twelve months."""
    journal = site.journal
    provenance, start, end = read_provenance(journal), journal.earliest(StepRow), last_day(journal)
    if provenance is None or start is None or end is None:
        return page(site, "empty.html", section="calendar", title="Calendar")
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
        site,
        "calendar.html",
        days=marked_days(journal, first, last, exchange if provenance.live else None, today),
        months={month: monthcalendar(month.year, month.month) for month in months},
        today=today,
        year=year,
        years=years,
        evidence=provenance.label,
    )


@router.get("/log")
def log(
    site: CurrentSite, day: DayQuery = None, symbol: SymbolQuery = None, reason: ReasonQuery = None
) -> Response:
    if (latest := last_day(site.journal)) is None:
        return page(site, "empty.html", section="log", title="Decision log")
    day = day or latest
    inputs = last_desk_inputs(site.journal, day) or last_desk_inputs(site.journal)
    whole = day_log(site.journal, day) if last_day(site.journal, day) == day else None
    lines, universe = whole.lines if whole else [], inputs.evidence.instruments if inputs else {}
    values = days_around(site, day) | {
        "symbol": symbol,
        "reason": reason,
        "symbols": sorted(filter(None, {symbol, *universe, *(line.symbol for line in lines)})),
        "reasons": sorted(filter(None, {reason, *(line.reason for line in lines)})),
    }
    if whole is None:
        return page(site, "log.html", 404, log=None, **values)
    shown = narrowed(whole, symbol, reason)
    by_symbol = entries_by_symbol(shown)
    values |= {"answer": None, "unknown": None}
    if symbol and not reason:
        try:
            values["answer"] = why(site.journal, symbol, day, earlier=0).chapters[-1]
        except InputError as unknown:
            values["unknown"] = str(unknown)
    alike = {} if symbol or reason else refused_alike(by_symbol)
    return page(site, "log.html", log=shown, by_symbol=by_symbol, alike=alike, **values)


@router.get("/calls/{call_id}")
def call(site: CurrentSite, call_id: RowId) -> Response:
    return page(site, "call.html", call=call_record(site.journal, call_id))


def days_around(site: Site, day: date | None) -> dict[str, Any]:
    """A day, and the recorded days on either side of it."""
    before = last_day(site.journal, day - _DAY) if day and day > date.min else None
    return {"day": day, "before": before, "after": next_day(site.journal, day) if day else None}
