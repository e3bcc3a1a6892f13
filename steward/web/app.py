"""Builds the FastAPI app: routes, request checks and error responses."""

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.middleware.gzip import GZipMiddleware

from steward import __version__
from steward.errors import InputError
from steward.journal.database import JournalUnavailable
from steward.journal.integrity import JournalDamaged
from steward.operations.problems import unusable
from steward.web import (
    api,
    assets,
    command_pages,
    log_pages,
    login,
    monitoring,
    performance_page,
    research_pages,
    symbol_pages,
    today,
)
from steward.web.analyzing import OneAtATime
from steward.web.guard import guard
from steward.web.rendering import error
from steward.web.site import Site
from steward.web.throttle import TokenThrottle

_READERS = (
    today,
    command_pages,
    log_pages,
    symbol_pages,
    performance_page,
    research_pages,
    api,
)
ROUTERS = tuple(each.router for each in (*_READERS, monitoring, login, assets))


def create_app(site: Site) -> FastAPI:
    app = FastAPI(
        title="Steward",
        summary="Reads a home's journal. Nothing in this API trades or changes a prompt.",
        version=__version__,
        # FastAPI's own documentation pages load their scripts from a CDN.
        docs_url=None,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.site, app.state.analyses = site, OneAtATime()
    app.state.throttle, app.state.signed_out = TokenThrottle(), login.SignedOut(site.home.path)
    for router in ROUTERS:
        reads = any(router is each.router for each in _READERS)
        app.include_router(router, dependencies=[Depends(site.check_journal)] if reads else None)
    app.add_middleware(GZipMiddleware, compresslevel=5)
    app.middleware("http")(guard)

    @app.exception_handler(InputError)
    def bad_input(request: Request, problem: InputError) -> Response:
        return error(request, 404 if request.method == "GET" else 400, str(problem))

    @app.exception_handler(RequestValidationError)
    def malformed(request: Request, problem: ValidationError) -> Response:
        first = problem.errors()[0]
        cause = first["msg"].removeprefix("Value error, ")
        return error(request, 422, f"{str(first['loc'][-1])[:40]}: {cause}.")

    @app.exception_handler(HTTPException)
    def refused(request: Request, problem: HTTPException) -> Response:
        missing = problem.status_code == 404
        message = "There is nothing at this address." if missing else problem.detail
        response = error(request, problem.status_code, message)
        response.headers.update(problem.headers or {})
        return response

    @app.exception_handler(JournalDamaged)
    @app.exception_handler(JournalUnavailable)
    def unreadable(request: Request, problem: Exception) -> Response:
        return error(request, 503, unusable(problem))

    return app
