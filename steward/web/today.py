"""The Today page."""

from fastapi import APIRouter, Request, Response

from steward.operations.costs import costs
from steward.operations.day_log import day_log, last_day
from steward.operations.status import read_status
from steward.operations.symbol_entries import entries_by_symbol
from steward.web.rendering import page
from steward.web.site import CurrentSite

router = APIRouter(include_in_schema=False)


@router.get("/")
def today(request: Request, site: CurrentSite) -> Response:
    status, day = read_status(site.home, site.journal, site.clock), site.clock.now().date()
    log = day_log(site.journal) if status.evidence and last_day(site.journal) else None
    return page(
        request,
        "today.html",
        status=status,
        log=log,
        by_symbol=[each for each in entries_by_symbol(log) if not each.routine] if log else [],
        research=costs(None, site.home.path, day, day).research.total,
        research_cap=site.home.settings.models.research_daily_cap,
    )
