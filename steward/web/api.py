"""Version 1 of the JSON API: the queries behind the pages. Fields may be added, but not changed."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Depends, Request
from fastapi.security import HTTPBearer

from steward.evolution.overview import Learnings, LearningYear, learning_year, learnings
from steward.operations import symbol_chart
from steward.operations.call import CallRecord, call_record
from steward.operations.day_log import DayLog, day_log, recorded_day
from steward.operations.shadows import shadow_report
from steward.operations.status import Status
from steward.operations.symbol_entries import narrowed
from steward.operations.why import Why, why
from steward.replay.experiment.summary import RunOutline, RunSummary
from steward.shadows.comparison import ShadowReport
from steward.studies.analyze.result import Analysis
from steward.studies.analyze.run import stored_analyses
from steward.studies.attribution.result import Rescore, rescore
from steward.studies.closed_loop.summary import ClosedLoopSummary
from steward.studies.compare.result import StoredComparison, list_comparisons
from steward.studies.performance.result import PerformanceReport, report
from steward.studies.stored_replays import every_outline, load_replay, summary_of
from steward.web import analyzing
from steward.web.access import TOKEN_VARIABLE
from steward.web.site import (
    CurrentSite,
    DayQuery,
    PeriodQuery,
    ReasonQuery,
    RowId,
    Symbol,
    SymbolQuery,
)


@dataclass(frozen=True, slots=True)
class ErrorBody:
    detail: str


# A list is always a field of an object, so that others can be added beside it.
@dataclass(frozen=True, slots=True)
class Runs:
    runs: list[RunOutline]


@dataclass(frozen=True, slots=True)
class Comparisons:
    comparisons: list[StoredComparison]


@dataclass(frozen=True, slots=True)
class Analyses:
    analyses: list[Analysis]


# This only describes the token. The guard checks it, for every route.
_BEARER = HTTPBearer(auto_error=False, description=f"{TOKEN_VARIABLE}, where one is set.")

router = APIRouter(
    prefix="/api/v1",
    tags=["Journal"],
    dependencies=[Depends(_BEARER)],
    responses={"4XX": {"model": ErrorBody, "description": "The cause, and the fix."}},
)


@router.get("/status")
def status(site: CurrentSite) -> Status:
    """As `steward status --json`."""
    return site.status()


@router.get("/shadows")
def shadows(site: CurrentSite) -> ShadowReport:
    """As `steward shadows --json`."""
    return shadow_report(site.home, site.journal)


@router.get("/log")
def log(
    site: CurrentSite, day: DayQuery = None, symbol: SymbolQuery = None, reason: ReasonQuery = None
) -> DayLog:
    """As `steward log --json`. A reason keeps the whole day of each symbol that met it."""
    return narrowed(day_log(site.journal, day), symbol, reason)


@router.get("/calls/{call_id}")
def call(site: CurrentSite, call_id: RowId) -> CallRecord:
    """The exact prompt, memory, input and reply of a call in the log."""
    return call_record(site.journal, call_id)


@router.get("/symbols/{symbol}")
def story(site: CurrentSite, symbol: Symbol, day: DayQuery = None) -> Why:
    """As `steward why --json`."""
    return why(site.journal, symbol, day)


@router.get("/symbols/{symbol}/prices")
def prices(site: CurrentSite, symbol: Symbol, day: DayQuery = None) -> symbol_chart.SymbolPrices:
    """Closes, stops and trades of the half year through that day."""
    return symbol_chart.prices(site.journal, symbol, recorded_day(site.journal, day))


@router.get("/performance")
def performance(site: CurrentSite, asked: Annotated[PeriodQuery, Depends()]) -> PerformanceReport:
    """As `steward report --json`, without `finding` and `rescored`."""
    return report(asked.period(site).record)


@router.get("/attribution")
def attribution(site: CurrentSite, asked: Annotated[PeriodQuery, Depends()]) -> Rescore:
    """As `steward rescore --json`."""
    return rescore(asked.period(site).record, home=site.home.path)


@router.get("/learnings")
def proposals(site: CurrentSite, year: int | None = None) -> LearningYear:
    """One year's proposals in outline; by default the latest year's."""
    return learning_year(site.journal, site.home.prompts, year)


@router.get("/learnings/{name}")
def proposal(site: CurrentSite, name: str) -> Learnings:
    """One proposal with its evidence, checks, verdicts, diff and commit."""
    return learnings(site.journal, site.home.prompts, name)


@router.get("/replays")
def replays(site: CurrentSite) -> Runs:
    """As `steward replay list --json`."""
    return Runs(every_outline(site.home.research))


@router.get("/replays/{name}")
def replay(site: CurrentSite, name: str) -> RunSummary | ClosedLoopSummary:
    """As `steward replay show --json`."""
    return summary_of(load_replay(site.home.research, name))


@router.get("/comparisons")
def comparisons(site: CurrentSite) -> Comparisons:
    """Stored results of `steward compare`, newest first."""
    return Comparisons(list_comparisons(site.home.research))


@router.get("/analyses")
def analyses(site: CurrentSite, symbol: SymbolQuery = None) -> Analyses:
    """As `steward analyze --list --json`: the latest 200, newest first."""
    return Analyses(stored_analyses(site.home, symbol))


@router.post("/analyses")
def analyze(request: Request, site: CurrentSite, asked: analyzing.AnalysisRequest) -> Analysis:
    """Ask a desk about one symbol, and wait for it. Always needs the token; 429 while one runs."""
    return analyzing.analyze(request, site, asked)
