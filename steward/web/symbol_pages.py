"""The list of symbols, each one's page, and the form that starts an analysis."""

from dataclasses import dataclass
from datetime import date
from typing import Any
from urllib.parse import quote

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import TypeAdapter, ValidationError

from steward.agents.desks.catalogue import DESKS
from steward.errors import InputError
from steward.journal.provenance import read_last_snapshot, read_provenance
from steward.operations import symbol_chart
from steward.operations.day_log import last_day
from steward.operations.known_symbols import last_desk_inputs
from steward.operations.why import why
from steward.studies.analyze.result import stored
from steward.web import analyzing
from steward.web.log_pages import days_around
from steward.web.rendering import link, page
from steward.web.site import CurrentSite, DayQuery, Form, Site, Symbol

router = APIRouter(include_in_schema=False)

_MOST_ANALYSES = 6
_SYMBOL: TypeAdapter[str] = TypeAdapter(Symbol)


@dataclass(frozen=True, slots=True)
class _TypedForm:
    """A form's fields as they were typed, and what was wrong with them."""

    fields: dict[str, str]
    problem: str = ""
    code: int = 200


_BLANK = _TypedForm({})


@router.get("/symbols")
def symbols(site: CurrentSite, symbol: str = "", day: DayQuery = None) -> Response:
    if not symbol:
        return _symbols_page(site)
    try:
        found = _SYMBOL.validate_python(symbol)
    except ValidationError as error:
        typo = _TypedForm({"symbol": symbol, "date": str(day or "")}, _cause(error), 422)
        return _symbols_page(site, lookup=typo)
    return RedirectResponse(link(f"/symbols/{quote(found)}", date=day), 303)


@router.get("/symbols/{symbol}")
def symbol(site: CurrentSite, symbol: Symbol, day: DayQuery = None, analysis: str = "") -> Response:
    return _symbol_page(site, symbol, day, analysis)


@router.post("/analyses")
def start_analysis(request: Request, site: CurrentSite, form: Form) -> Response:
    """A request that cannot be met comes back as its own page, with the form as it was typed."""
    on_symbol_page = form.pop("page", None) == "symbol"
    try:
        asked = analyzing.AnalysisRequest.model_validate(form)
    except ValidationError as error:
        return _symbols_page(site, asking=_TypedForm(form, _cause(error), 422))
    try:
        key = analyzing.analyze(request, site, asked, join=True).key
    except InputError as error:
        refused = _TypedForm(form, str(error), 400)
    except HTTPException as busy:
        refused = _TypedForm(form, busy.detail, busy.status_code)
    else:
        address = link(f"/symbols/{quote(asked.symbol)}", analysis=key)
        return RedirectResponse(f"{address}#analyses", 303)
    if on_symbol_page:
        return _symbol_page(site, asked.symbol, asking=refused)
    return _symbols_page(site, asking=refused)


def _symbols_page(site: Site, lookup: _TypedForm = _BLANK, asking: _TypedForm = _BLANK) -> Response:
    inputs, account = last_desk_inputs(site.journal), read_last_snapshot(site.journal)
    return page(
        site,
        "symbols.html",
        max(lookup.code, asking.code),
        evidence=inputs.evidence if inputs else None,
        universe=inputs.evidence.instruments if inputs else (),
        provenance=read_provenance(site.journal),
        weights={p.symbol: account.weight(p) for p in account.positions} if account else {},
        analyses=stored(site.home.path, most=_MOST_ANALYSES),
        lookup=lookup,
        **_analysis_form(site, asking),
    )


def _symbol_page(
    site: Site,
    symbol: str,
    day: date | None = None,
    analysis: str = "",
    asking: _TypedForm = _BLANK,
) -> Response:
    """`analysis` is the key of one to show first, however old it is."""
    wanted = stored(site.home.path, symbol, analysis, most=1) if analysis else []
    others = [a for a in stored(site.home.path, symbol, most=_MOST_ANALYSES) if a not in wanted]
    inputs, day = last_desk_inputs(site.journal), day or last_day(site.journal)
    values = _analysis_form(site, asking) | days_around(site, day)
    values |= {"symbol": symbol, "analyses": [*wanted, *others], "wanted": wanted}
    values |= {"universe": inputs.evidence.instruments if inputs else (), "explanation": None}
    typed = {"symbol": symbol, "date": str(day or "")}
    values["closed"] = closed = day is not None and last_day(site.journal, day) != day
    try:
        explanation = why(site.journal, symbol, day)
    except InputError as unknown:  # It can be analysed all the same.
        code = asking.code if wanted or others or asking.problem else 404
        lookup = _TypedForm(typed, "" if closed and inputs else str(unknown))
        return page(site, "symbol.html", code, lookup=lookup, **values)
    prices = symbol_chart.prices(site.journal, symbol, explanation.chapters[-1].date)
    values |= {"explanation": explanation, "prices": prices, "lookup": _TypedForm(typed)}
    chart = symbol_chart.chart(prices) if prices.closes else None
    return page(site, "symbol.html", asking.code, chart=chart, **values)


def _analysis_form(site: Site, asking: _TypedForm) -> dict[str, Any]:
    return {
        "asking": asking,
        "no_analysis": analyzing.unavailable(site),
        "desks": list(DESKS),
        "settings": site.home.settings,
        "has_data": site.data is not None,
    }


def _cause(error: ValidationError) -> str:
    first = error.errors()[0]
    name = str(first["loc"][-1])[:40] if first["loc"] else "symbol"
    return f"Check the {name}: {first['msg'].removeprefix('Value error, ')}."
