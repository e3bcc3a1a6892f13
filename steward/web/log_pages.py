"""The decision log of a day, and one call in it."""

from datetime import date, timedelta
from typing import Any

from fastapi import APIRouter, Request, Response

from steward.errors import InputError
from steward.operations.call import call_record
from steward.operations.day_log import day_log, last_day, next_day
from steward.operations.known_symbols import last_desk_inputs
from steward.operations.symbol_entries import entries_by_symbol, narrowed, refused_alike
from steward.operations.why import why
from steward.web.rendering import page
from steward.web.site import CurrentSite, DayQuery, ReasonQuery, RowId, Site, SymbolQuery

router = APIRouter(include_in_schema=False)

_DAY = timedelta(1)


@router.get("/log")
def log(
    request: Request,
    site: CurrentSite,
    day: DayQuery = None,
    symbol: SymbolQuery = None,
    reason: ReasonQuery = None,
) -> Response:
    if (latest := last_day(site.journal)) is None:
        return page(request, "empty.html", section="log", title="Decision log")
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
        return page(request, "log.html", 404, log=None, **values)
    shown = narrowed(whole, symbol, reason)
    by_symbol = entries_by_symbol(shown)
    values |= {"answer": None, "unknown": None}
    if symbol and not reason:
        try:
            values["answer"] = why(site.journal, symbol, day, earlier=0).chapters[-1]
        except InputError as unknown:
            values["unknown"] = str(unknown)
    alike = {} if symbol or reason else refused_alike(by_symbol)
    return page(request, "log.html", log=shown, by_symbol=by_symbol, alike=alike, **values)


@router.get("/calls/{call_id}")
def call(request: Request, site: CurrentSite, call_id: RowId) -> Response:
    return page(request, "call.html", call=call_record(site.journal, call_id))


def days_around(site: Site, day: date | None) -> dict[str, Any]:
    """A day, and the recorded days on either side of it."""
    before = last_day(site.journal, day - _DAY) if day and day > date.min else None
    return {"day": day, "before": before, "after": next_day(site.journal, day) if day else None}
