"""Runs `analyze`, the only action that the console offers. It never trades or edits a prompt."""

import datetime
import threading
from collections.abc import Callable
from concurrent.futures import Future

from fastapi import HTTPException, Request
from pydantic import BaseModel, ConfigDict, Field

from steward.agents.desks.catalogue import DESKS
from steward.errors import InputError
from steward.home import Home
from steward.journal.provenance import read_provenance
from steward.studies.analyze import run
from steward.studies.analyze.result import Analysis
from steward.web.access import TOKEN_VARIABLE
from steward.web.site import Site, Symbol


class AnalysisRequest(BaseModel):
    """The mind, the models, the data and the spending cap are the home's, and cannot be named."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    symbol: Symbol
    desk: str | None = Field(None, description=f"{', '.join(DESKS)}. Unset: the home's.")
    date: datetime.date | None = Field(None, description="Only if served with --data.")


class OneAtATime:
    """Runs one analysis at a time. Whoever asks for the one that is running can wait for it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running: tuple[object, Future[Analysis]] | None = None

    def run(self, name: object, job: Callable[[], Analysis], join: bool) -> Analysis:
        """With `join`, a job of the same name that is running answers in place of this one."""
        own = Future[Analysis]()
        with self._lock:
            if self._running is None or self._running[1].done():
                self._running = name, own
            running, result = self._running
        if result is own:
            try:
                own.set_result(job())
            except BaseException as error:
                own.set_exception(error)
                raise
        elif not (join and running == name):
            raise HTTPException(429, "Another analysis is running. Try again when it has finished.")
        return result.result()


def unavailable(site: Site) -> str | None:
    """Why no analysis can be started here."""
    if site.access.token is None:
        return f"To start an analysis from here, set {TOKEN_VARIABLE} and restart the console."
    if site.data is None and (record := read_provenance(site.journal)) and not record.live:
        return "This home holds a simulation. To analyze on its prices, serve it with --data DIR."
    return None


def analyze(request: Request, site: Site, asked: AnalysisRequest, join: bool = False) -> Analysis:
    """One at a time. It is finished and stored even if whoever asked has gone.

    With `join`, the same request made twice, as by a double click, shares one answer.
    """
    settings = site.home.settings
    if reason := unavailable(site):
        raise InputError(reason)
    # A request never names a file. It may only repeat the name of the home's own desk.
    desk = settings.desk if asked.desk in (None, "", settings.desk) else asked.desk
    if desk is not settings.desk and desk not in DESKS:
        raise InputError(f"There is no such desk. Choose one of {', '.join(DESKS)}.")
    home = Home(site.home.path, settings.model_copy(update={"desk": desk}))

    def job() -> Analysis:
        return run.analyze(home, asked.symbol, data=site.data, day=asked.date, clock=site.clock)

    analyses: OneAtATime = request.app.state.analyses
    return analyses.run((asked.symbol, desk, asked.date), job, join)
