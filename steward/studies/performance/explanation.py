"""Describes where the return came from: against the benchmark, and by month, sector and symbol."""

from steward.render import charts
from steward.render.blocks import Block, Chart, Heading, Paragraph, Table
from steward.render.wording import cell, counted, daily_bps
from steward.studies.attribution.report import NOT_WITHOUT_STOPS, ROUNDING
from steward.studies.performance.breakdown import ReturnPart, ReturnSource
from steward.studies.performance.result import PerformanceReport

_SOURCES = {
    ReturnSource.EXPOSURE: "Exposure",
    ReturnSource.TIMING: "Timing of exposure",
    ReturnSource.SELECTION: "Selection",
    ReturnSource.STOPS: "Stops, on the day",
    ReturnSource.COSTS: "Costs",
    ReturnSource.OTHER: "Other",
    ReturnSource.INTEREST: "Interest not paid",
}
_OTHER = "deposits, unpaid dividends, or marks that differ from the recorded closes"
_HALF_A_CENT = 0.005


def breakdown(report: PerformanceReport, chart: bool = False) -> list[Block]:
    found, market = report.breakdown, report.scope.benchmark
    parts = [
        part
        for part in found.parts
        if part.source is not ReturnSource.OTHER or abs(part.total_return) > ROUNDING
    ]
    rows = [
        (market, cell(found.benchmark_return, "+.2%"), "", ""),
        *((_SOURCES[p.source], cell(p.total_return, "+.2%"), *_daily(p)) for p in parts),
        ("Account", cell(found.account_return, "+.2%"), "", ""),
    ]
    drawn: list[Block] = []
    if chart:
        steps = {_SOURCES[part.source]: part.total_return for part in parts}
        figure = charts.waterfall(market, found.benchmark_return, steps, "Account", ".2%")
        drawn.append(Chart("The parts add up to the account's return", figure, report.label))
    return [
        Heading(f"From {market} to the account", report.label),
        *drawn,
        *map(Paragraph, _sentences(report)),
        Table(("", ">Return", ">bp a day", ">95% interval"), rows),
    ]


def _daily(part: ReturnPart) -> tuple[str, str]:
    return daily_bps(part.daily) if abs(part.total_return) > ROUNDING else ("", "")


def _could_be_luck(part: ReturnPart) -> bool:
    return bool(round(part.total_return, 4)) and not part.daily.significant


def _sentences(report: PerformanceReport) -> list[str]:
    found, market = report.breakdown, report.scope.benchmark

    def did(source: ReturnSource) -> str:
        points = found.of(source) * 100
        if not round(points, 2):
            return "changed nothing"
        return f"{'added' if points > 0 else 'cost'} {abs(points):.2f} points"

    gap = (found.account_return - found.benchmark_return) * 100
    answer = (
        f"The account ended {abs(gap):.2f} points {'behind' if gap < 0 else 'ahead of'} {market}. "
        f"A mean exposure of {cell(report.net_exposure, '.0%')} {did(ReturnSource.EXPOSURE)}, "
        f"and the timing of that exposure {did(ReturnSource.TIMING)}. Holding its own names in "
        f"place of {market} {did(ReturnSource.SELECTION)}. Fees and slippage "
        f"{did(ReturnSource.COSTS)}."
    )
    if any(report.interest):
        answer += (
            f" A paper account is paid no interest on its cash, which {did(ReturnSource.INTEREST)}."
        )
    if abs(found.of(ReturnSource.OTHER)) > ROUNDING:
        answer += f" Other things ({_OTHER}) {did(ReturnSource.OTHER)}."
    skills = {ReturnSource.TIMING: "the timing", ReturnSource.SELECTION: "the choice of names"}
    if lucky := [skills[p.source] for p in found.parts if p.source in skills and _could_be_luck(p)]:
        answer += f" Luck could explain {' and '.join(lucky)}."
    if abs(found.of(ReturnSource.STOPS)) <= ROUNDING:
        return [answer]
    stops = (
        f"Sales by stops and the breaker {did(ReturnSource.STOPS)} against selling at the same "
        f"day's close. {NOT_WITHOUT_STOPS}"
    )
    return [answer, stops]


def profit(report: PerformanceReport, most_symbols: int) -> list[Block]:
    """Beyond `most_symbols`, the symbols between the best and the worst share one row."""
    found, scope = report.profit, report.scope
    label, amount = report.label, f">P&L, {scope.currency}"
    months = [
        (
            each.month,
            str(each.days),
            _money(each.profit),
            *(
                cell(value, "+.2%")
                for value in (each.account_return, each.with_interest, each.benchmark_return)
            ),
            cell(each.exposure, ".0%"),
        )
        for each in found.months
    ]
    headings = ">Days", amount, ">Return", ">With interest", f">{scope.benchmark}", ">Exposure"
    by_month: list[Block] = [Heading("P&L by month", label), Table(("Month", *headings), months)]
    if not found.symbols:
        return by_month

    sectors = [(sector, _money(value)) for sector, value in found.sectors.items()]
    symbols = [(each.symbol, each.sector, _money(each.profit)) for each in found.symbols]
    if len(symbols) > most_symbols + 1:
        middle = slice(most_symbols // 2, -(most_symbols // 2))
        rest = found.symbols[middle]
        symbols[middle] = [(counted(len(rest), "other"), "", _money(sum(e.profit for e in rest)))]
    note = "Realised and unrealised, with dividends, after costs. `--json` lists every symbol."
    if abs(found.other) > _HALF_A_CENT:
        note += f" Another {cell(found.other, '+,.2f')} comes from {_OTHER}."
    return [
        *by_month,
        Heading("P&L by sector", label),
        Table(("Sector", amount), sectors),
        Heading("P&L by symbol", label),
        Table(("Symbol", "Sector", amount), symbols),
        Paragraph(note),
    ]


def _money(amount: float) -> str:
    return cell(amount, "+,.0f")
