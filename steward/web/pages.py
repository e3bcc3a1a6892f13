"""The operator's pages: the decision log, a call and the symbols."""

from datetime import date, timedelta
from typing import Any
from urllib.parse import quote

from fastapi import APIRouter, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse
from pydantic import ValidationError

from steward.agents.desks.catalogue import DESKS
from steward.errors import InputError
from steward.journal.provenance import read_last_snapshot, read_provenance
from steward.operations import symbol_chart
from steward.operations.call import call_record
from steward.operations.day_log import calls_on, day_log, last_day, next_day
from steward.operations.known_symbols import last_desk_inputs
from steward.operations.symbol_entries import entries_by_symbol, narrowed
from steward.operations.why import why
from steward.studies.analyze.result import stored
from steward.web import analyzing
from steward.web.rendering import page
from steward.web.site import (
    CallId,
    CurrentSite,
    DayQuery,
    Form,
    ReasonQuery,
    Site,
    Symbol,
    SymbolQuery,
)

router = APIRouter(include_in_schema=False)

_MOST_ANALYSES = 6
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
    around: dict[str, Any] = {
        "day": day,
        "before": last_day(site.journal, day - _DAY) if day > date.min else None,
        "after": next_day(site.journal, day),
        "symbol": symbol,
        "reason": reason,
    }
    if last_day(site.journal, day) != day:
        return page(request, "log.html", 404, log=None, **around)
    whole = day_log(site.journal, day)
    shown = narrowed(whole, symbol, reason)
    return page(
        request,
        "log.html",
        log=shown,
        by_symbol=entries_by_symbol(shown),
        symbols=sorted(filter(None, {symbol, *(line.symbol for line in whole.lines)})),
        reasons=sorted(filter(None, {reason, *(line.reason for line in whole.lines)})),
        **around,
    )


@router.get("/calls/{call_id}")
def call(request: Request, site: CurrentSite, call_id: CallId) -> Response:
    return page(request, "call.html", call=call_record(site.journal, call_id))


@router.get("/symbols")
def symbols(request: Request, site: CurrentSite, symbol: SymbolQuery = None) -> Response:
    if symbol:
        return RedirectResponse(f"/symbols/{quote(symbol)}", 303)
    inputs, account = last_desk_inputs(site.journal), read_last_snapshot(site.journal)
    return page(
        request,
        "symbols.html",
        evidence=inputs.evidence if inputs else None,
        provenance=read_provenance(site.journal),
        weights={p.symbol: account.weight(p) for p in account.positions} if account else {},
        analyses=stored(site.home.path, most=_MOST_ANALYSES),
        **_analysis_form(site),
    )


@router.get("/symbols/{symbol}")
def symbol(request: Request, site: CurrentSite, symbol: Symbol, day: DayQuery = None) -> Response:
    analyses = stored(site.home.path, symbol, most=_MOST_ANALYSES)
    values = {"symbol": symbol, "analyses": analyses, **_analysis_form(site)}
    try:
        explanation = why(site.journal, symbol, day)
    except InputError as unknown:  # It can be analysed all the same.
        code = 200 if analyses else 404
        return page(request, "symbol.html", code, explanation=None, unknown=str(unknown), **values)
    prices = symbol_chart.prices(site.journal, symbol, explanation.chapters[-1].date)
    return page(
        request,
        "symbol.html",
        explanation=explanation,
        dated=day is not None,
        prices=prices,
        chart=symbol_chart.chart(prices) if prices.closes else None,
        calls={each.date: calls_on(site.journal, each.date) for each in explanation.chapters},
        **values,
    )


@router.post("/analyses")
def start_analysis(site: CurrentSite, form: Form) -> Response:
    try:
        asked = analyzing.AnalysisRequest.model_validate(form)
    except ValidationError as error:
        raise RequestValidationError(error.errors()) from None
    analyzing.analyze(site, asked)
    return RedirectResponse(f"/symbols/{quote(asked.symbol)}#analyses", 303)


def _analysis_form(site: Site) -> dict[str, Any]:
    return {
        "no_analysis": analyzing.unavailable(site),
        "desks": list(DESKS),
        "settings": site.home.settings,
        "has_data": site.data is not None,
    }
