"""The research pages: learnings, shadows and experiments."""

from fastapi import APIRouter, Response

from steward.evolution.overview import learning_year, learnings
from steward.evolution.page import life_blocks
from steward.operations.shadows import shadow_report
from steward.shadows import report as shadows_report
from steward.studies.compare import report as comparison
from steward.studies.compare.result import list_comparisons, load_comparison
from steward.studies.stored_replays import (
    document_of,
    evidence_of,
    list_replays,
    load_replay,
    outline_of,
)
from steward.web.rendering import page
from steward.web.site import CurrentSite

router = APIRouter(include_in_schema=False)


@router.get("/research")
def research(site: CurrentSite, year: int | None = None) -> Response:
    outline = learning_year(site.journal, site.home.prompts, year)
    compared = [
        (each, comparison.scope(each), comparison.verdict(each)[0])
        for each in list_comparisons(site.home.research)
    ]
    runs = [(outline_of(run), evidence_of(run)) for run in list_replays(site.home.research)]
    shadows = shadows_report.digest_lines(shadow_report(site.home, site.journal).shadows)
    values = {"learnings": outline, "runs": runs, "comparisons": compared, "shadows": shadows}
    return page(site, "research.html", **values)


@router.get("/research/shadows")
def shadows(site: CurrentSite) -> Response:
    found = shadow_report(site.home, site.journal, ended=True)
    return page(site, "shadows.html", blocks=shadows_report.blocks(found))


@router.get("/research/learnings/{name}")
def learning(site: CurrentSite, name: str) -> Response:
    found = learnings(site.journal, site.home.prompts, name)
    return page(site, "learning.html", found=found, blocks=list(life_blocks(found)))


@router.get("/research/replays/{name}")
def replay(site: CurrentSite, name: str) -> Response:
    run = load_replay(site.home.research, name)
    return page(site, "replay.html", run=run, document=document_of(run), evidence=evidence_of(run))


@router.get("/research/comparisons/{name}")
def compared_desks(site: CurrentSite, name: str) -> Response:
    found = load_comparison(site.home.research, name)
    scope, blocks = comparison.scope(found), comparison.document(found).page_blocks()
    return page(site, "comparison.html", found=found, scope=scope, blocks=blocks)
