"""Signing in and out. The token travels once, in a form's body, and is exchanged for a cookie."""

import os
import re
from datetime import datetime
from pathlib import Path

import structlog
from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from steward.web.access import SESSION_LIFE
from steward.web.guard import is_the_token
from steward.web.rendering import page
from steward.web.site import CurrentSite, Form
from steward.web.throttle import Throttled

router = APIRouter(include_in_schema=False)
log = structlog.get_logger()

_OWN_PAGE = re.compile(r"/(?!login)([a-z][\w./?&=%^+-]*)?", re.ASCII)


@router.get("/login")
def login_form(site: CurrentSite) -> Response:
    if not site.is_locked:
        return RedirectResponse("/", 303)
    return page(site, "login.html", onward="/", refusal=None)


@router.post("/login")
async def login(request: Request, site: CurrentSite, form: Form) -> Response:
    """On the event loop, as the throttle needs."""
    onward = form["onward"] if _OWN_PAGE.fullmatch(form.get("onward", "")) else "/"
    try:
        if not is_the_token(request, form.get("token", "")):
            return page(site, "login.html", 401, onward=onward, refusal="That is not the token.")
    except Throttled as throttled:
        refused = page(site, "login.html", 429, onward=onward, refusal=str(throttled))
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


class SignedOut:
    """The sessions that were signed out before their time, so a copied cookie is worth nothing.

    Each is an empty file, which every console on the home sees, also after a restart.
    A session is named by the part of its cookie that is no secret, which starts with its end.
    """

    def __init__(self, home: Path) -> None:
        self._folder = home / "signed-out"
        self._unsaved: set[str] = set()

    def __contains__(self, session: str) -> bool:
        return session in self._unsaved or os.access(self._folder / session, os.F_OK)

    def add(self, session: str, now: datetime) -> None:
        """In a home that cannot be written, it lasts until the console is restarted."""
        try:
            self._folder.mkdir(exist_ok=True)
            (self._folder / session).touch()
            for file in self._folder.iterdir():
                ends = file.name.partition("-")[0]
                if ends.isdecimal() and int(ends) < now.timestamp():
                    file.unlink(missing_ok=True)
        except OSError as error:
            self._unsaved.add(session)
            log.warning("sign_out_not_saved", cause=str(error))
