"""The Today page and the unread alerts."""

from fastapi import APIRouter, Response
from fastapi.responses import RedirectResponse

from steward.errors import InputError
from steward.journal.database import JournalUnavailable
from steward.journal.records import EventKind
from steward.market.calendar import Calendar
from steward.operations.alerts import acknowledge, condensed, unread_alerts
from steward.operations.command_progress import waiting_commands
from steward.operations.costs import research_costs
from steward.operations.day_log import day_log, last_day
from steward.operations.overview import activity_since, day_change, working_orders
from steward.operations.problems import remedy
from steward.operations.status import TradingState
from steward.operations.symbol_entries import entries_by_symbol
from steward.web.rendering import page
from steward.web.site import CurrentSite, Form

router = APIRouter(include_in_schema=False)

_MOST_LISTED = 500


@router.get("/")
def today(site: CurrentSite) -> Response:
    journal, wall_day = site.journal, site.clock.now().date()
    status, waiting = site.status(), waiting_commands(journal)
    if status.state is TradingState.NEW:
        return page(site, "new_home.html", status=status, waiting=waiting)
    calendar, unread, account = Calendar(status.exchange), unread_alerts(journal), status.account
    log = day_log(journal) if last_day(journal) else None
    newest_first = reversed(condensed(unread.alerts))
    return page(
        site,
        "today.html",
        status=status,
        today=calendar.day_of(status.at),
        unread=unread,
        alerts=sorted(newest_first, key=lambda each: each[0].kind != EventKind.BREAKER),
        can_clear=site.is_writable,
        activity=activity_since(journal, calendar, unread.since),
        waiting=waiting,
        change=day_change(journal, calendar, account) if account else None,
        orders=working_orders(journal, calendar.day_of(account.at if account else status.at)),
        log=log,
        by_symbol=[each for each in entries_by_symbol(log) if not each.routine] if log else [],
        research=research_costs(site.home, wall_day, wall_day).total,
        research_cap=site.home.settings.models.research_daily_cap,
    )


@router.get("/alerts")
def alerts(site: CurrentSite) -> Response:
    unread = unread_alerts(site.journal)
    listed = unread.alerts[::-1][:_MOST_LISTED]
    return page(site, "alerts.html", unread=unread, listed=listed, can_clear=site.is_writable)


@router.post("/alerts/ack")
def ack(site: CurrentSite, form: Form) -> Response:
    """Clears the alerts that the page showed, and none that came since."""
    try:
        acknowledge(site.journal, site.clock.now(), form.get("cursor", ""))
    except JournalUnavailable as error:
        raise InputError(f"The alerts were not cleared ({error}). {remedy(error)}") from None
    return RedirectResponse("/", 303)
