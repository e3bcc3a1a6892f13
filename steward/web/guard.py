"""The checks that every request passes before any route sees it."""

from collections.abc import Awaitable, Callable

import structlog
from fastapi import Request, Response

from steward.web.access import TOKEN_VARIABLE
from steward.web.rendering import error, page, wants_json
from steward.web.site import Site, site_for
from steward.web.throttle import Throttled, TokenThrottle

MOST_BODY_BYTES = 4096
_MOST_ADDRESS_BYTES = 8192

log = structlog.get_logger()

_OPEN = frozenset({"/login", "/healthz", "/openapi.json"})
# It changes nothing about trading, and without a token only this machine can ask.
_NEEDS_NO_TOKEN = "/alerts/ack"
# Plotly adds an empty style element and fills it from its script. This is the hash of nothing.
_EMPTY_STYLE = "'sha256-47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU='"
_HEADERS = {
    "Content-Security-Policy": (
        f"default-src 'none'; script-src 'self'; style-src 'self' {_EMPTY_STYLE}; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


async def guard(request: Request, route: Callable[[Request], Awaitable[Response]]) -> Response:
    try:
        response = _refusal(request, request.app.state.site) or await route(request)
    except Exception:
        log.exception("console_request_failed", path=request.scope["path"][:200])
        response = error(request, 500, "The cause is in the server's log. Trading is not affected.")
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
    return response


def is_the_token(request: Request, offered: str) -> bool:
    """The one place where a token is tried, from a header or a form. Raises Throttled."""
    site: Site = request.app.state.site
    throttle: TokenThrottle = request.app.state.throttle
    address = request.client.host if request.client else ""
    return throttle.attempt(address, site.clock.now(), lambda: site.access.accepts(offered.strip()))


def _refusal(request: Request, site: Site) -> Response | None:
    access, headers, path = site.access, request.headers, request.scope["path"]
    request.state.signed_in = False
    if not access.answers_to(headers.get("host", "")):
        message = "The console does not answer to that host name. Start it with --allow-host NAME."
        return Response(message, 400, media_type="text/plain")
    if len(path) + len(request.scope["query_string"]) > _MOST_ADDRESS_BYTES:
        message = f"An address may hold at most {_MOST_ADDRESS_BYTES:,} bytes."
        return Response(message, 414, media_type="text/plain")
    session = access.honours(request.cookies.get(access.cookie, ""), site.clock.now())
    request.state.session = (
        session if session and session not in request.app.state.signed_out else None
    )
    is_open = path in _OPEN or path.startswith("/static/")
    scheme, _, offered = headers.get("authorization", "").partition(" ")
    bearer = False
    if access.token is not None and scheme.lower() == "bearer":
        try:
            bearer = is_the_token(request, offered)
        except Throttled as throttled:
            if not (request.state.session or is_open):
                response = error(request, 429, str(throttled))
                response.headers.update(throttled.headers)
                return response
    request.state.signed_in = bearer or request.state.session is not None
    reads = request.method in ("GET", "HEAD")
    if access.token is None and not reads and path != _NEEDS_NO_TOKEN:
        message = f"This console only reads. To do more, set {TOKEN_VARIABLE} and restart it."
        return error(request, 403, message)
    if access.token is not None and not (request.state.signed_in or is_open):
        return _challenge(request)
    return None if reads else _unfit_post(request, bearer)


def _challenge(request: Request) -> Response:
    if wants_json(request):
        response = error(request, 401, "Send the token as `Authorization: Bearer TOKEN`.")
    else:
        url = request.url
        asked = f"{url.path}?{url.query}".removesuffix("?") if request.method == "GET" else "/"
        response = page(site_for(request), "login.html", 401, onward=asked, refusal=None)
    response.headers["WWW-Authenticate"] = "Bearer"
    return response


def _unfit_post(request: Request, bearer: bool) -> Response | None:
    headers = request.headers
    if "sec-fetch-site" in headers:
        ours = headers["sec-fetch-site"] == "same-origin"
    elif "origin" in headers:  # All that a browser sends over plain HTTP to another machine.
        ours = headers["origin"].partition("://")[2] == headers["host"]
    else:  # No browser adds a bearer token by itself, as it does a cookie.
        ours = bearer
    if not ours:
        return error(request, 403, "The request did not come from one of the console's own pages.")
    if "transfer-encoding" in headers:
        return error(request, 411, "Send the body with a Content-Length.")
    if int(headers.get("content-length", 0)) > MOST_BODY_BYTES:
        return error(request, 413, f"A request may hold at most {MOST_BODY_BYTES:,} bytes.")
    return None
