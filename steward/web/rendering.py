"""Turns values into pages. Every string is escaped; no template marks anything as safe."""

import json
import re
from datetime import datetime
from functools import cache
from http import HTTPStatus
from typing import Any
from urllib.parse import urlencode

from fastapi import Request, Response
from fastapi.responses import HTMLResponse, JSONResponse
from jinja2 import Environment, PackageLoader, StrictUndefined, pass_context
from jinja2.runtime import Context
from markupsafe import Markup

from steward import __version__
from steward.reports import analysis, experiment, threads
from steward.reports.wording import cell, counted, dollars, fractions, price
from steward.web import assets

# Control characters, and those that reverse the direction of the text around them.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_COMMAND = re.compile(r"`(steward [^`]{1,80})`")


def page(request: Request, template: str, code: int = 200, /, **values: Any) -> Response:
    site, signed_in = request.app.state.site, request.state.signed_in
    locked = site.access.token is not None and not signed_in
    # Looked up only if it is used: an error page must not need the journal.
    zone = cache(lambda: site.zone)
    values |= {"signed_in": signed_in, "locked": locked, "zone": zone}
    return HTMLResponse(_templates.get_template(template).render(values), code)


def wants_json(request: Request) -> bool:
    path: str = request.scope["path"]
    return path.startswith(("/api/", "/healthz", "/metrics"))


def error(request: Request, code: int, message: str) -> Response:
    if wants_json(request):
        return JSONResponse({"detail": message}, code)
    return page(request, "error.html", code, title=HTTPStatus(code).phrase, message=message)


def link(path: str, **query: object) -> str:
    given = urlencode({name: value for name, value in query.items() if value})
    return f"{path}?{given}" if given else path


def _printable(text: str) -> str:
    return _UNPRINTABLE.sub("\N{REPLACEMENT CHARACTER}", text)


def _shown(value: object) -> object:
    return _printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _commands(text: str) -> Markup:
    """Messages are written for a terminal, with `backticks` around what is to be typed."""
    parts = _COMMAND.split(_printable(text))
    return Markup().join(
        Markup("<code>{}</code>").format(part) if at % 2 else part for at, part in enumerate(parts)
    )


@pass_context
def _time(context: Context, moment: datetime, style: str = "%H:%M") -> str:
    return moment.astimezone(context["zone"]()).strftime(style)


_templates = Environment(
    loader=PackageLoader("steward.web"),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=_shown,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals.update(
    version=__version__,
    asset=assets.address,
    map_styles_id=assets.map_styles_id,
    link=link,
    analysis_text=analysis,
    experiment_text=experiment,
    call_behind=threads.call_behind,
    verdict_of=threads.verdict_of,
)
_templates.filters.update(
    cell=cell,
    commands=_commands,
    counted=counted,
    dollars=dollars,
    fractions=fractions,
    price=price,
    time=_time,
    day=lambda day: f"{day:%a} {day.day} {day:%b %Y}",
    arrows=lambda text: text.replace("% -> ", "% \N{RIGHTWARDS ARROW} "),
    words=lambda name: name.replace("_", " "),
    kind=lambda value: type(value).__name__,
    indented=lambda value: json.dumps(value, indent=2, ensure_ascii=False),
)
