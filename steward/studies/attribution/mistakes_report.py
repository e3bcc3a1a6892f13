"""Describes when the analysts were wrong, how the panel weighed them, and how analyses did."""

from steward.core.grades import HEADLINE_HORIZON
from steward.render import charts
from steward.render.blocks import Block, Chart, Heading, Paragraph, Table
from steward.render.wording import cell, counted, interval, spaced
from steward.studies.attribution.mistakes import HitRate, MistakeTest
from steward.studies.attribution.result import Rescore

_SIGNIFICANT = 0.05
_NOT_MEASURABLE = "not measurable"
_HIT_RATE = ">Calls", ">Days", ">Hit rate", ">95% interval"
_NEEDS = f"Each day counts equally, and an interval needs {3 * HEADLINE_HORIZON} days with calls."


def blocks(result: Rescore, chart: bool = False) -> list[Block]:
    return [*_mistakes(result), *_weights(result, chart), *_analyses(result)]


def _mistakes(result: Rescore) -> list[Block]:

    def row(each: MistakeTest) -> tuple[str, ...]:
        test = each.more_often_wrong
        counts = spaced(each.sign).capitalize(), f"{each.calls:,}", str(test.days)
        if test.low is None:
            return *counts, _NOT_MEASURABLE, "", ""
        figures = cell(test.effect, "+.1%"), interval(test, "+.1%"), cell(each.adjusted_p, ".3f")
        return *counts, *figures

    shown = [
        f"{spaced(each.sign)} went with "
        + ("more" if (each.more_often_wrong.effect or 0) > 0 else "fewer")
        for each in result.mistakes
        if each.adjusted_p is not None and each.adjusted_p <= _SIGNIFICANT
    ]
    found = (
        f"Beyond luck: {' and '.join(shown)} mistakes."
        if shown
        else "None is shown to predict mistakes."
    )
    if all(each.more_often_wrong.low is None for each in result.mistakes):
        found = "None is measurable in this window."
    headings = "Sign", ">Calls", ">Days", ">More often wrong by", ">95% interval", ">p (Holm)"
    return [
        Heading("Did disagreement go with mistakes?", result.label),
        Table(headings, [row(each) for each in result.mistakes]),
        Paragraph(
            f"{found} The analysts' mean is wrong if the name goes the other way against the "
            f"benchmark in {HEADLINE_HORIZON} days. Names with the sign are compared with the same "
            "day's others. Disagreement is the more disputed half. A value trap sets technical "
            "against fundamental, distribution sentiment against flow, and regime risk macro "
            f"against the rest, so each needs those analysts. {_NEEDS}"
        ),
    ]


def _weights(result: Rescore, chart: bool) -> list[Block]:
    heading = Heading("The analysts' weights over time", result.label)
    analysts = result.analyst_weights
    if not analysts:
        return [heading, Paragraph("Not measurable: only the panel desk weighs its analysts.")]
    days = list(analysts[0].weights)
    over_time = [(str(day), *(f"{each.weights[day]:.2f}" for each in analysts)) for day in days]
    found: list[Block] = [
        heading,
        Table(("Morning", *(f">{each.role}" for each in analysts)), over_time),
        Table(("Analyst", *_HIT_RATE), [(each.role, *_rate(each.hit_rate)) for each in analysts]),
        Paragraph(
            "A weight starts at 1 and follows the analyst's recent hit rate. Where the interval "
            f"holds 50%, luck could explain how it moved. {_NEEDS}"
        ),
    ]
    if chart:
        figure = charts.lines(days, {each.role: each.weights.values() for each in analysts}, ".2f")
        found.append(Chart("Each analyst's weight", figure, heading.evidence))
    return found


def _analyses(result: Rescore) -> list[Block]:
    heading, record = Heading("Were the stored analyses right?", result.label), result.analyses
    if not record.stored:
        return [heading, Paragraph("Not measurable: no stored analysis is dated in this window.")]
    rows = [(verdict.capitalize(), *_rate(rate)) for verdict, rate in record.hit_rates.items()]
    return [
        heading,
        Table(("Verdict", *_HIT_RATE), rows),
        Paragraph(
            f"Of {counted(record.stored, 'stored verdict')}, these are the ones to buy or sell "
            f"whose next {HEADLINE_HORIZON} days the journal has prices for. A hit went that way "
            f"against the benchmark. {_NEEDS} You chose the names and dates, and a model may "
            "remember what followed a past one."
        ),
    ]


def _rate(found: HitRate) -> tuple[str, ...]:
    bounds = _NOT_MEASURABLE if found.low is None else f"{found.low:.0%} to {found.high:.0%}"
    return f"{found.calls:,}", str(found.days), cell(found.rate, ".0%"), bounds
