"""The charts of a report and a re-scoring. Each caption names its kind of evidence."""

import numpy as np

from steward.core.grades import HEADLINE_HORIZON
from steward.market.bars import Floats
from steward.replay.rescore.analysts import Call
from steward.replay.rescore.result import BookName, Rescore
from steward.replay.statistics.performance import drawdowns
from steward.reports import charts
from steward.reports.document import Chart
from steward.reports.performance import Report
from steward.reports.performance_text import name_of
from steward.reports.rescore_text import BOOKS, LEAKS, ROUNDING


def equity(report: Report) -> Chart:
    curves = {
        name: report.start_equity * np.cumprod(1 + returns)
        for name, returns in _daily(report).items()
    }
    caption = _captioned(f"Equity in {report.scope.currency}", report)
    return Chart(caption, charts.lines(report.dates, curves))


def drawdown(report: Report) -> Chart:
    falls = {name: drawdowns(returns) for name, returns in _daily(report).items()}
    # On a phone the five names stack up, and the usual height would leave no room for the lines.
    figure = charts.drawdown(report.dates, falls).update_layout(height=320)
    return Chart(_captioned("Drawdown", report), figure)


def shadow_books(result: Rescore) -> Chart:
    names = BookName.REALISED, BookName.INTENDED, BookName.BUY_RATINGS, BookName.NO_EXITS
    curves = {BOOKS[n]: np.cumprod(1 + np.array(result.books[n].returns)) - 1 for n in names}
    return Chart(_captioned("Return so far", result), charts.lines(result.dates, curves, ".1~%"))


def exposure(result: Rescore) -> Chart:
    shown = {"Realised": BookName.REALISED, "Intended": BookName.INTENDED}
    series = {name: result.books[book].exposures for name, book in shown.items()}
    figure = charts.lines(result.dates, series, ".0%")
    figure.update_yaxes(rangemode="tozero")
    return Chart(_captioned("Intended and realised exposure at each close", result), figure)


def return_waterfall(result: Rescore) -> Chart:
    fall = result.waterfall
    steps = {LEAKS[e.cause]: e.total_return for e in fall.effects if abs(e.total_return) > ROUNDING}
    figure = charts.waterfall("Intended", fall.intended_return, steps, "Realised", ".2%")
    return Chart(_captioned("Where the intended return went", result), figure)


def exposure_waterfall(result: Rescore) -> Chart:
    fall = result.waterfall
    steps = {LEAKS[e.cause]: e.exposure for e in fall.effects if abs(e.exposure) > ROUNDING}
    figure = charts.waterfall("Intended", fall.intended_exposure, steps, "Realised", ".1%")
    return Chart(_captioned("Where the intended exposure went", result), figure)


def calibration(result: Rescore) -> list[Chart]:
    """One chart for each analyst who rates names, bullish calls first."""
    found = []
    for role in dict.fromkeys(each.role for each in result.calibration):
        own = {each.call: each for each in result.calibration if each.role == role}
        calls = [own[call] for call in reversed(Call) if call in own]
        labels = [f"{each.call} ({each.opinions:,})" for each in calls]
        figure = charts.bars(labels, {role: [each.beat_benchmark for each in calls]}, ".0%")
        figure.update_xaxes(range=(0, 1))
        figure.add_vline(0.5, line={"dash": "dot", "width": 1, "color": "#85888f"})
        caption = (
            f"Calibration of {role}: how often the names in each call beat the benchmark over "
            f"{HEADLINE_HORIZON} days"
        )
        found.append(Chart(_captioned(caption, result), figure))
    return found


def _daily(report: Report) -> dict[str, Floats]:
    """A day on which the benchmark's return is unknown is drawn flat."""
    blends = {name_of(key, report): blend.returns for key, blend in report.benchmarks.items()}
    return {name: np.nan_to_num(r) for name, r in ({"Account": report.returns} | blends).items()}


def _captioned(text: str, source: Report | Rescore) -> str:
    return f"{text} ({source.scope.label(source.evidence)})"
