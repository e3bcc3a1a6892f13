"""The Performance page, and its tables as CSV."""

import io
from dataclasses import dataclass
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Response

from steward.errors import InputError
from steward.operations.exports import write_csv
from steward.render.blocks import Block
from steward.render.spreadsheet import named_tables
from steward.studies.attribution.report import attribution_view, calibration_view
from steward.studies.attribution.result import Rescore, rescore
from steward.studies.performance import report as performance_report
from steward.studies.performance.period import Period, calendar_quarters, recorded_range
from steward.studies.performance.result import PerformanceReport, report
from steward.web.rendering import link, page
from steward.web.site import CurrentSite, PeriodQuery, Site

router = APIRouter(include_in_schema=False)


@dataclass(frozen=True)
class PerformanceQuery(PeriodQuery):
    view: Literal["returns", "attribution", "calibration"] = "returns"

    def address(self, path: str = "/performance", **changes: object) -> str:
        days = {"span": self.span, "date": self.day, "from": self.first, "to": self.last}
        return link(path, **{"view": self.view} | days | changes)


Asked = Annotated[PerformanceQuery, Depends()]


@router.get("/performance")
def performance(site: CurrentSite, asked: Asked) -> Response:
    if (recorded := recorded_range(site.journal)) is None:
        return page(site, "empty.html", section="performance", title="Performance")
    values = {"asked": asked, "recorded": recorded, "quarters": calendar_quarters(recorded)}
    try:
        period = asked.period(site)
    except InputError as empty:
        return page(site, "performance.html", 404, result=None, problem=str(empty), **values)
    result, blocks = _scored(site, period, asked)
    return page(
        site,
        "performance.html",
        period=period,
        result=result,
        finding=performance_report.verdict(result) if isinstance(result, PerformanceReport) else "",
        blocks=blocks,
        downloads={
            table.place: asked.address("/performance.csv", table=name)
            for name, table in named_tables(blocks).items()
        },
        **values,
    )


@router.get("/performance.csv")
def performance_table(site: CurrentSite, asked: Asked, table: str = "") -> Response:
    result, blocks = _scored(site, asked.period(site), asked)
    if isinstance(result, PerformanceReport):  # The page sums all but the best and worst symbols.
        every = len(result.profit.symbols)
        blocks = performance_report.account_blocks(result, page=False, most_symbols=every)
    if table not in (tables := named_tables(blocks)):
        raise InputError(f"This view has no such table. Choose one of {', '.join(tables)}.")
    write_csv(tables[table].rows, text := io.StringIO())
    name = f"{table}-{result.scope.first}-to-{result.scope.last}.csv"
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(text.getvalue(), headers=headers, media_type="text/csv")


def _scored(
    site: Site, period: Period, asked: PerformanceQuery
) -> tuple[PerformanceReport | Rescore, list[Block]]:
    if asked.view == "returns":
        own = report(period.record)
        return own, performance_report.account_blocks(own)
    scored = rescore(period.record, home=site.home.path)
    return scored, (attribution_view if asked.view == "attribution" else calibration_view)(scored)
