"""Describes the account's performance as blocks and JSON."""

from dataclasses import fields
from pathlib import Path

import numpy as np

from steward.journal.database import Journal
from steward.render import charts
from steward.render.blocks import Block, Chart, Emphasis, Heading, Notes, Paragraph, Table
from steward.render.html import write_html
from steward.render.wording import cell, counted, daily_bps, dollars
from steward.statistics.performance import Performance, drawdowns
from steward.statistics.sharpe import DAYS_A_YEAR
from steward.studies.attribution import report as rescore_report
from steward.studies.attribution.result import Rescore, rescore
from steward.studies.journal_window import read_window
from steward.studies.performance import explanation
from steward.studies.performance.breakdown import ReturnSource
from steward.studies.performance.result import (
    LEAST_DAYS,
    Benchmark,
    Blend,
    PerformanceReport,
    Skill,
)
from steward.studies.performance.result import report as measure_performance
from steward.studies.scope import EvidenceKind

NOTHING_YET = "Nothing to score yet: no trading day has been closed and marked in this journal."
EMPTY_SUMMARY = {"evidence": None, "scope": {"days": 0, "caveats": [NOTHING_YET]}}
_TITLE = "Steward's performance"
_LONGEST_WAIT_YEARS = 50
_LEAST_DAYS_FOR_SHARPE = 20
_SYMBOLS_IN_A_TERMINAL, _SYMBOLS_ON_A_PAGE = 10, 20


def blocks(report: PerformanceReport, rescored: Rescore) -> list[Block]:
    """For a terminal: no charts, and only two sections of the re-scoring."""
    return [
        *_opening(report),
        *account_blocks(report, page=False, most_symbols=_SYMBOLS_IN_A_TERMINAL),
        *rescore_report.waterfall(rescored),
        *rescore_report.sales(rescored),
    ]


def account_blocks(
    report: PerformanceReport, page: bool = True, most_symbols: int = _SYMBOLS_ON_A_PAGE
) -> list[Block]:
    """The same for the terminal, the file and the console, so that none can lack a caveat."""
    return [
        *explanation.breakdown(report, chart=page),
        Notes(report.scope.caveats, Emphasis.FAINT),
        *returns(report),
        *(_charts(report) if page else ()),
        *explanation.profit(report, most_symbols),
        *_costs(report),
    ]


def write_page(report: PerformanceReport, rescored: Rescore, path: Path) -> None:
    own = [*_opening(report), *account_blocks(report)]
    write_html(path, _TITLE, [*own, *rescore_report.page(rescored)])


def write_report(journal: Journal, path: Path) -> None:
    """Scores the whole journal and writes its page."""
    if (window := read_window(journal)) is None:
        write_html(path, _TITLE, [Paragraph(NOTHING_YET)])
    else:
        write_page(measure_performance(window), rescore(window, home=journal.path.parent), path)


def summary(report: PerformanceReport, rescored: Rescore) -> dict[str, object]:
    """For JSON: the report, with the parts of the re-scoring that the terminal shows."""
    also = "evidence", "waterfall", "left_behind", "agent_sales", "agreement"
    return {field.name: getattr(report, field.name) for field in fields(report)} | {
        "finding": verdict(report),
        "rescored": {name: getattr(rescored, name) for name in also},
    }


def verdict(report: PerformanceReport) -> str:
    days, own = counted(report.scope.days, "trading day"), report.performance.total_return
    text = f"The account returned {cell(own, '+.2%')} in {days}"
    if any(report.interest):
        text += f", or {cell(report.with_interest.total_return, '+.2%')} with interest on its cash"
    if matched := report.benchmarks.get(Benchmark.BETA_MATCHED):
        text += (
            f"; a blend of {report.scope.benchmark} and cash with the same beta returned "
            f"{cell(matched.performance.total_return, '+.2%')}"
        )
    found = report.verdict.skill
    if found is Skill.TOO_SHORT:
        return (
            f"This record is too short to show skill. {text}. Nothing under {LEAST_DAYS} days is "
            "judged, and it usually takes years."
        )
    if found is Skill.INCONCLUSIVE:
        if report.verdict.more_days_needed == 0:
            return f"Inconclusive: no skill is shown. {text}. Luck alone could explain any gap."
        return (
            f"Inconclusive: this record is too short to show skill, or the lack of it. {text}. "
            "Luck alone could explain the gap."
        )
    side = "beat" if found is Skill.AHEAD else "trailed"
    text = f"The account {side} its matched blend by more than luck explains. {text}."
    if report.scope.generated_prices:
        return f"{text} The prices are generated, so this says nothing about a real market."
    if report.evidence is EvidenceKind.BACKTEST:
        return f"{text} It is a backtest: only trading forward in time can show skill."
    return f"{text} That holds only if this window was not picked for its result."


def _opening(report: PerformanceReport) -> list[Block]:
    return [
        Paragraph(f"{rescore_report.period(report.scope)} Evidence: {report.label}."),
        Paragraph(verdict(report)),
    ]


def returns(report: PerformanceReport) -> list[Block]:
    blends = _benchmarks(report)
    rows = [_row(_account_name(report), report.with_interest, report.exposure)]
    if any(report.interest):
        real, earned = report.performance, -report.breakdown.of(ReturnSource.INTEREST)
        total, fall = cell(real.total_return, "+.2%"), cell(real.max_drawdown, ".1%")
        rows = [
            ("Account", total, "", "", fall, "", ""),
            ("Interest on idle cash", cell(earned, "+.2%"), "", "", "", "", ""),
            *rows,
        ]
    rows += [_row(name, blend.performance, blend.weight) for name, blend in blends.items()]
    gaps = [(n, *daily_bps(b.advantage), cell(b.adjusted_p, ".3f")) for n, b in blends.items()]
    return [
        Heading("Return and risk", report.label),
        Table(("", ">Return", ">Sharpe", ">95% interval", ">Drawdown", ">Beta", ">Exposure"), rows),
        Paragraph(f"{_about_cash(report)} {_about_sharpe(report)}"),
        Paragraph(_about_beta(report)),
        Table((f"{_account_name(report)} less", ">bp a day", ">95% interval", ">p (Holm)"), gaps),
        Paragraph(_about_power(report)),
    ]


def _about_cash(report: PerformanceReport) -> str:
    if report.cash_rate is None:
        return "No cash rate is recorded, so Sharpe ratios subtract none and cash earns nothing."
    return (
        f"Cash earns {report.cash_rate:.2%} a year on average in every comparison, the account's "
        "idle cash too, and Sharpe ratios subtract that."
    )


def _about_beta(report: PerformanceReport) -> str:
    found = report.beta
    if found is None or found.low is None or found.week is None:
        return "These days are too few, or too alike, to say how sure beta is."
    return (
        f"Beta is {cell(found.beta, '.2f')} (95% interval {cell(found.low, '.2f')} to "
        f"{cell(found.high, '.2f')}). Without {found.week[0]} to {found.week[1]}, the five days "
        f"on which it depends most, it is {cell(found.without_week, '.2f')}."
    )


def _about_power(report: PerformanceReport) -> str:
    found = report.verdict
    if found.least_detectable_edge is None:
        return "What edge this record could have detected is not measurable yet."
    text = (
        "The least edge over the beta-matched blend that this record could have detected, four "
        f"times in five, is {found.least_detectable_edge:.1%} a year."
    )
    if more := found.more_days_needed:
        text += f" An edge of {found.edge_sought:.0%} a year would need {_span(more)} more."
    return text


def _costs(report: PerformanceReport) -> list[Block]:
    done, models, currency = report.execution, report.models, report.scope.currency
    spent = f"{dollars(models.dollars)} in {counted(models.calls, 'call')}"
    if models.share_of_equity:
        spent += f", {models.share_of_equity:.2%} of equity"
    rows = [
        ("Equity", f"{report.start_equity:,.2f} to {report.end_equity:,.2f} {currency}"),
        ("Exposure", f"{report.exposure:.1%} invested, {cell(report.net_exposure, '.1%')} net"),
        ("Turnover", _turnover(report)),
        (
            "Fill rate",
            f"{cell(done.fill_rate, '.1%')} by value; {done.trades_completed:,} of "
            f"{counted(done.trades_decided, 'trade')} in full",
        ),
        ("Slippage", _slippage(done.slippage_bps, "the price at the decision")),
        ("Stop slippage", _slippage(done.stop_slippage_bps, "the trigger")),
        ("Fees", f"{done.fees:,.2f} {currency}, counted in the returns"),
        (
            "Model cost",
            f"{spent}, not counted in the returns" if models.calls else "no model calls",
        ),
    ]
    return [Heading("Trading and costs", report.label), Table(("Figure", "Value"), rows)]


def _charts(report: PerformanceReport) -> list[Chart]:
    """A day on which the benchmark's return is unknown is drawn flat."""
    daily = {_account_name(report): np.add(report.returns, report.interest)}
    daily |= {name: np.nan_to_num(each.returns) for name, each in _benchmarks(report).items()}
    equity = {name: report.start_equity * np.cumprod(1 + r) for name, r in daily.items()}
    falls = charts.drawdown(report.dates, {name: drawdowns(r) for name, r in daily.items()})
    # On a phone the five names stack up, and the usual height would leave no room for the lines.
    falls.update_layout(height=320)
    label = report.label
    return [
        Chart(f"Equity in {report.scope.currency}", charts.lines(report.dates, equity), label),
        Chart("Drawdown", falls, label),
    ]


def _account_name(report: PerformanceReport) -> str:
    return "Account with interest" if any(report.interest) else "Account"


def _benchmarks(report: PerformanceReport) -> dict[str, Blend]:
    names = {
        Benchmark.BENCHMARK: report.scope.benchmark,
        Benchmark.BETA_MATCHED: "Beta-matched",
        Benchmark.EXPOSURE_MATCHED: "Exposure-matched",
        Benchmark.HALF: "50/50",
    }
    standard = {names[key]: blend for key, blend in report.benchmarks.items()}
    return standard | {
        s: blend for s, blend in report.other_benchmarks.items() if s not in standard
    }


def _row(name: str, figures: Performance, exposure: float) -> tuple[str, ...]:
    sharpe = figures.sharpe if figures.days >= _LEAST_DAYS_FOR_SHARPE else None
    return (
        name,
        cell(figures.total_return, "+.2%"),
        cell(sharpe.ratio if sharpe else None, ".2f"),
        f"{cell(sharpe.low, '.1f')} to {cell(sharpe.high, '.1f')}" if sharpe else "n/a",
        cell(figures.max_drawdown, ".1%"),
        cell(figures.beta, ".2f"),
        cell(exposure, ".0%"),
    )


def _about_sharpe(report: PerformanceReport) -> str:
    found = report.verdict
    if report.scope.days < _LEAST_DAYS_FOR_SHARPE:
        return f"Under {_LEAST_DAYS_FOR_SHARPE} days none is shown, since it is a yearly figure."
    if report.performance.sharpe is None:
        return "There is no Sharpe ratio until the account's daily return has varied."
    least = found.minimum_track_record_days
    text = (
        f"A Sharpe ratio like the account's takes {_span(least)} of record to show above zero."
        if least
        else "The account's Sharpe ratio is not above zero, so no length of record would prove it."
    )
    short = f" Ratios are scaled to a year from only {counted(report.scope.days, 'day')}."
    scaled = short if report.scope.days < LEAST_DAYS else ""
    return (
        f"{text} Deflated for {counted(found.trials, 'trial')}, the confidence that it beats luck "
        f"is {cell(found.deflated_sharpe, '.0%')}.{scaled}"
    )


def _turnover(report: PerformanceReport) -> str:
    """A short record is not scaled up to a year."""
    yearly, sessions = report.execution.turnover, report.scope.days + report.scope.missed_days
    if sessions >= LEAST_DAYS:
        return f"{yearly:.1f} times equity a year, one way"
    return f"{yearly * sessions / DAYS_A_YEAR:.2f} times equity in these days, one way"


def _span(days: int) -> str:
    years = days / DAYS_A_YEAR
    if years > _LONGEST_WAIT_YEARS:
        return f"over {_LONGEST_WAIT_YEARS} years"
    return f"about {years:.0f} years" if years >= 2 else f"about {counted(days, 'trading day')}"


def _slippage(bps: float | None, origin: str) -> str:
    return "none measured" if bps is None else f"{cell(bps, '.1f')} bp lost from {origin}"
