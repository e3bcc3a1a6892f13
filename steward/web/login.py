"""Signing in. The token travels once, in a form's body, and is exchanged for a cookie."""

import re

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from steward.web.access import SESSION_LIFE
from steward.web.guard import is_the_token
from steward.web.rendering import page
from steward.web.site import CurrentSite, Form
from steward.web.throttle import Throttled

router = APIRouter(include_in_schema=False)

_OWN_PAGE = re.compile(r"/(?!login)([a-z][\w./?&=%^+-]*)?", re.ASCII)


@router.get("/login")
def login_form(request: Request, site: CurrentSite) -> Response:
    if site.access.token is None or request.state.signed_in:
        return RedirectResponse("/", 303)
    return page(request, "login.html", onward="/", refusal=None)


@router.post("/login")
async def login(request: Request, site: CurrentSite, form: Form) -> Response:
    """On the event loop, as the throttle needs."""
    onward = form["onward"] if _OWN_PAGE.fullmatch(form.get("onward", "")) else "/"
    try:
        if not is_the_token(request, form.get("token", "")):
            return page(request, "login.html", 401, onward=onward, refusal="That is not the token.")
    except Throttled as throttled:
        refused = page(request, "login.html", 429, onward=onward, refusal=str(throttled))
        refused.headers.update(throttled.headers)
        return refused
    response = RedirectResponse(onward, 303)
    response.set_cookie(
        site.access.cookie,
        site.access.session(site.clock.now()),
        max_age=int(SESSION_LIFE.total_seconds()),
        secure=request.url.scheme == "https",
        httponly=True,
        samesite="lax",
    )
    return response


@router.post("/logout")
def logout(request: Request, site: CurrentSite) -> Response:
    if session := request.state.session:
        request.app.state.signed_out.add(session, site.clock.now())
    response = RedirectResponse("/login", 303)
    response.delete_cookie(site.access.cookie)
    return response
