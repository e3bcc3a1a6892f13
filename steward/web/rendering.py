"""Turns values into pages. Every string is escaped; no template marks anything as safe."""

import json
from datetime import datetime
from functools import cache
from http import HTTPStatus
from typing import Any
from urllib.parse import urlencode

from fastapi import Request, Response
from fastapi.responses import HTMLResponse, JSONResponse
from jinja2 import pass_context
from jinja2.runtime import Context

from steward import __version__
from steward.operations import symbol_entries
from steward.render.html import template_environment
from steward.render.wording import cell, counted, dollars, fractions, price, spaced
from steward.studies.analyze import report
from steward.web import assets
from steward.web.site import Site, site_for


def page(site: Site, template: str, code: int = 200, /, **values: Any) -> Response:
    # Looked up only if it is used: an error page must not need the journal.
    zone = cache(lambda: site.zone)
    values |= {"signed_in": site.signed_in, "locked": site.is_locked, "zone": zone}
    return HTMLResponse(_templates.get_template(template).render(values), code)


def wants_json(request: Request) -> bool:
    path: str = request.scope["path"]
    return path.startswith(("/api/", "/healthz", "/metrics"))


def error(request: Request, code: int, message: str) -> Response:
    if wants_json(request):
        return JSONResponse({"detail": message}, code)
    title = HTTPStatus(code).phrase
    return page(site_for(request), "error.html", code, title=title, message=message)


def link(path: str, **query: object) -> str:
    given = urlencode({name: value for name, value in query.items() if value})
    return f"{path}?{given}" if given else path


@pass_context
def _time(context: Context, moment: datetime, style: str = "%H:%M") -> str:
    return moment.astimezone(context["zone"]()).strftime(style)


_templates = template_environment("steward.web")
_templates.globals.update(
    version=__version__,
    asset=assets.address,
    map_styles_id=assets.map_styles_id,
    link=link,
    analysis_report=report,
    actor=symbol_entries.actor,
    verdict_of=symbol_entries.verdict_of,
)
_templates.filters.update(
    cell=cell,
    counted=counted,
    dollars=dollars,
    fractions=fractions,
    price=price,
    time=_time,
    day=lambda day: f"{day:%a} {day.day} {day:%b %Y}",
    words=spaced,
    indented=lambda value: json.dumps(value, indent=2, ensure_ascii=False),
)
