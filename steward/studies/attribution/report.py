"""Describes a re-scoring as blocks: where the return went, and how good the analysts were."""

import numpy as np

from steward.core.grades import HEADLINE_HORIZON, HORIZONS, Grade
from steward.core.orders import Side
from steward.render import charts
from steward.render.blocks import Block, Chart, Emphasis, Heading, Notes, Paragraph, Table
from steward.render.wording import cell, counted, daily_bps, interval
from steward.studies.attribution import mistakes_report
from steward.studies.attribution.analysts import Information, OpinionStrength
from steward.studies.attribution.outcomes import TRAILING_SESSIONS, ExitReason
from steward.studies.attribution.result import BookName, Rescore, ScoredBook
from steward.studies.attribution.waterfall import Shortfall, ShortfallCause
from steward.studies.scope import Scope

_BOOKS = {
    BookName.BUY_RATINGS: "Analysts, all in",
    BookName.BUY_RATINGS_MATCHED: "Analysts, matched",
    BookName.INTENDED: "Manager's targets",
    BookName.SIZED: "After the sizer",
    BookName.SCREENED: "After the rules",
    BookName.FINAL: "After Risk Manager",
    BookName.NO_EXITS: "No agent sales",
    BookName.EXIT_POLICY: "Strict exit policy",
    BookName.REALISED: "Really filled",
}
_SHORTFALL_CAUSES = {each: each.replace("_", " ").capitalize() for each in ShortfallCause} | {
    ShortfallCause.RISK_MANAGER: "Risk Manager",
    ShortfallCause.STOPS: "Stops, for one day",
    ShortfallCause.BREAKER: "Breaker, for one day",
    ShortfallCause.TIMING: "Time of day",
    ShortfallCause.ASSUMED_COSTS: "Assumed costs back",
    ShortfallCause.COSTS: "Costs paid",
}
NOT_WITHOUT_STOPS = (
    "It is not what the account would have made without stops: losses that they prevented on later "
    "days are not in it, and can outweigh it. Only a simulation with wider stops measures that."
)
_SIGNIFICANT = 0.05
ROUNDING = 1e-9
"""An effect smaller than this is binary rounding, and is shown as none."""


def blocks(result: Rescore) -> list[Block]:
    """Every section, without charts."""
    sections = books, waterfall, analysts, mistakes_report.blocks, refused, sales, feedback
    return [
        Paragraph(period(result.scope)),
        Notes(result.scope.caveats, Emphasis.FAINT),
        *(block for section in sections for block in section(result)),
    ]


def page(result: Rescore) -> list[Block]:
    """Every section, each followed by its charts."""
    return [
        *waterfall(result),
        *_waterfall_charts(result),
        _exposure_chart(result),
        *books(result),
        _books_chart(result),
        *analysts(result),
        *_calibration_charts(result),
        *mistakes_report.blocks(result, chart=True),
        *refused(result),
        *sales(result),
        *feedback(result),
    ]


def attribution_view(result: Rescore) -> list[Block]:
    """The console's half of the page about where the return went, charts first."""
    return [
        Notes(result.scope.caveats),
        _exposure_chart(result),
        *_waterfall_charts(result),
        *waterfall(result),
        *books(result),
        _books_chart(result),
        *refused(result),
    ]


def calibration_view(result: Rescore) -> list[Block]:
    """The console's other half."""
    return [
        Notes(result.scope.caveats),
        *_calibration_charts(result),
        *analysts(result),
        *mistakes_report.blocks(result, chart=True),
        *sales(result),
        *feedback(result),
    ]


def period(scope: Scope) -> str:
    who = [
        f"{' and '.join(names)} {what}"
        for names, what in ((scope.desks, "desk"), (scope.minds, "minds"))
        if names
    ]
    parts = [counted(scope.days, "trading day"), *who, f"in {scope.currency}"]
    return f"{scope.first} to {scope.last}: {', '.join(parts)}."


def books(result: Rescore) -> list[Block]:
    rows = [
        (
            _BOOKS[name],
            cell(book.performance.total_return, "+.2%"),
            cell((book.with_interest or 0) - (book.performance.total_return or 0), "+.2%"),
            cell(book.performance.max_drawdown, ".1%"),
            cell(book.exposure, ".0%"),
            *(("", "") if name is BookName.REALISED else daily_bps(book.over_realised)),
        )
        for name, book in result.books.items()
    ]
    headings = ">Return", ">Interest", ">Drawdown", ">Exposure", ">Lead", ">95% interval"
    return [
        Heading("Hypothetical books", result.label),
        Table(("Book", *headings), rows),
        Paragraph(
            "Interest is what idle cash would add to the return. Lead counts it, and is in bp a "
            f"day over what was really filled, which is the {result.scope.record} account itself. "
            f"Trades that were never made pay {result.cost_bps:g} bp a side."
        ),
        Paragraph(_manager_against_analysts(result)),
    ]


def _manager_against_analysts(result: Rescore) -> str:
    gap = result.manager_over_analysts
    if not result.information or gap.low is None:
        return "Whether the manager adds to its analysts is not measurable in this window."
    lead, bounds = daily_bps(gap)
    return (
        "The analysts' books hold their bullish names: with all the money, or matched to what the "
        f"manager wanted invested. Over the matched one, the manager made {lead} bp a day "
        f"({bounds}), which "
        f"{'is more than luck explains' if gap.significant else 'luck could explain'}."
    )


def waterfall(result: Rescore) -> list[Block]:
    fall = result.waterfall

    def end(name: str, book: ScoredBook) -> tuple[str, ...]:
        returns = book.performance.total_return, book.with_interest
        return name, *(cell(r, "+.2%") for r in returns), cell(book.exposure, ".1%"), "", ""

    def row(effect: Shortfall) -> tuple[str, ...]:
        name = _SHORTFALL_CAUSES[effect.cause]
        if max(abs(effect.total_return), abs(effect.exposure)) <= ROUNDING:
            return name, "none", "none", "none", "", ""
        returns = (cell(r, "+.2%") for r in (effect.total_return, effect.with_interest))
        return name, *returns, cell(effect.exposure, "+.1%"), *daily_bps(effect.daily)

    rows = [
        end("Intended", result.books[BookName.INTENDED]),
        *map(row, fall.effects),
        end("Realised", result.books[BookName.REALISED]),
    ]
    headings = "Cause", ">Return", ">With interest", ">Exposure", ">bp a day", ">95% interval"
    return [
        Heading("From intended to realised", result.label),
        Table(headings, rows),
        Paragraph(
            "Each cause counts only until the manager next decides, so the line for stops runs "
            f"from each sale to the next day's close. {NOT_WITHOUT_STOPS}"
        ),
        Paragraph(
            "Time of day is the gain from trading at the decision rather than at the close. "
            "Assumed costs make way for those paid. The residual is what the recorded prices and "
            "fills do not explain."
        ),
    ]


def analysts(result: Rescore) -> list[Block]:
    heading = Heading("Analysts' information coefficients", result.label)
    if not result.information:
        return [heading, Paragraph("No analyst gave an opinion in this window.")]
    rows = [
        (
            _analyst(each),
            str(each.horizon),
            str(each.coefficient.days),
            cell(each.coefficient.effect, "+.3f"),
            interval(each.coefficient, "+.3f"),
            cell(each.adjusted_p, ".3f"),
        )
        for each in result.information
    ]
    shown = {
        f"{_analyst(each)} ({'right' if (each.coefficient.effect or 0) > 0 else 'wrong'} way)": None
        for each in result.information
        if each.adjusted_p is not None and each.adjusted_p <= _SIGNIFICANT
    }
    found = f"Beyond luck: {', '.join(shown)}." if shown else "None is shown to be more than luck."
    return [
        heading,
        Table(("Analyst", ">Horizon", ">Days", ">IC", ">95% interval", ">p (Holm)"), rows),
        Paragraph(f"The rank correlation of scores with the returns after that close. {found}"),
    ]


def refused(result: Rescore) -> list[Block]:
    heading = Heading("What refused trades went on to do", result.label)
    if not result.refused:
        return [heading, Paragraph("Nothing was refused or cut in this window.")]
    rows = [
        (
            f"{each.stage}: {each.reason}",
            f"{each.trades:,}",
            cell(each.mean_weight, ".1%"),
            cell(each.advantage.effect, "+.2%"),
            interval(each.advantage, "+.1%"),
        )
        for each in result.refused
    ]
    return [
        heading,
        Table(("Refused by", ">Trades", ">Weight", ">Excess", ">95% interval"), rows),
        Paragraph(
            f"Excess is what the refused part would have made over the benchmark in "
            f"{HEADLINE_HORIZON} days. Above zero, the refusal cost money."
        ),
    ]


def sales(result: Rescore) -> list[Block]:
    sellers = {"Agent: exits": result.agent_sales.exits, "Agent: trims": result.agent_sales.trims}
    sellers |= {
        each.closed_by.capitalize(): each
        for each in result.left_behind
        if each.closed_by is not ExitReason.AGENT
    }
    rows = [
        (
            seller,
            f"{each.sales:,}",
            cell(each.realised_profit, "+,.0f"),
            *(cell(each.left_behind[horizon], "+,.0f") for horizon in HORIZONS[1:]),
            cell(each.excess_return.effect, "+.1%"),
            interval(each.excess_return, "+.1%"),
        )
        for seller, each in sellers.items()
    ]
    later = (f">Left {horizon}d" for horizon in HORIZONS[1:])
    return [
        Heading("Profit left behind after sales", result.label),
        Table(("Sold by", ">Sales", ">Realised", *later, ">Excess", ">95% interval"), rows),
        Paragraph(
            f"In {result.scope.currency}. An exit closes a position, and a trim leaves some of it. "
            "Left is what the shares sold went on to make; below zero, the sale saved money. It "
            "ignores what the money made instead. Excess is their return over the benchmark in "
            f"{HEADLINE_HORIZON} days, each day of sales counting once. Sales too near the "
            "window's end are not followed."
        ),
        *_agreement(result),
    ]


def feedback(result: Rescore) -> list[Block]:
    heading, found = Heading("Does exposure follow the hit rate?", result.label), result.feedback
    if found.intended.effect is None and found.realised.effect is None:
        return [heading, Paragraph("Too few purchases have matured in this window to say.")]
    both = {"Intended": found.intended, "Realised": found.realised}
    rows = [(n, str(c.days), cell(c.effect, "+.2f"), interval(c, "+.2f")) for n, c in both.items()]
    if not found.intended.significant:
        answer = "This record does not show that it does."
    elif (found.intended.effect or 0) > 0:
        answer = "The manager wanted more after good runs. The market may be moving both."
    else:
        answer = "The manager wanted less after good runs. The market may be moving both."
    return [
        heading,
        Table(("Exposure", ">Days", ">Rank correlation", ">95% interval"), rows),
        Paragraph(
            f"Against the share of purchases graded correct in the {TRAILING_SESSIONS} sessions "
            f"before. {answer}"
        ),
    ]


def _agreement(result: Rescore) -> list[Block]:
    heading = Heading("The Evening Analyst's grades and code's", result.label)
    if not result.agreement:
        return [heading, Paragraph("No trade in this window has both grades.")]
    rows = [
        (
            "Purchases" if each.side is Side.BUY else "Sales",
            f"{each.trades:,}",
            f"{each.agreed / each.trades:.0%}",
            f"{each.agreed_by_chance / each.trades:.0%}",
            f"{each.analyst[Grade.CORRECT]:,}",
            f"{each.code[Grade.CORRECT]:,}",
        )
        for each in result.agreement
    ]
    columns = "", ">Graded", ">Agree", ">By chance", ">Analyst: correct", ">Code: correct"
    return [
        heading,
        Table(columns, rows),
        Paragraph(
            f"The analyst grades on the day, code {counted(HEADLINE_HORIZON, 'day')} later. Only "
            "code's grade feeds memory and learning."
        ),
    ]


def _books_chart(result: Rescore) -> Chart:
    names = BookName.REALISED, BookName.INTENDED, BookName.BUY_RATINGS_MATCHED, BookName.NO_EXITS
    curves = {_BOOKS[n]: np.cumprod(1 + np.array(result.books[n].returns)) - 1 for n in names}
    return Chart(
        "Return so far, without interest", charts.lines(result.dates, curves, ".1~%"), result.label
    )


def _exposure_chart(result: Rescore) -> Chart:
    shown = {"Realised": BookName.REALISED, "Intended": BookName.INTENDED}
    series = {name: result.books[book].exposures for name, book in shown.items()}
    figure = charts.lines(result.dates, series, ".0%")
    figure.update_yaxes(rangemode="tozero")
    return Chart("Intended and realised exposure at each close", figure, result.label)


def _waterfall_charts(result: Rescore) -> list[Chart]:
    def chart(
        caption: str, start: float, effects: dict[ShortfallCause, float], style: str
    ) -> Chart:
        steps = {
            _SHORTFALL_CAUSES[cause]: size
            for cause, size in effects.items()
            if abs(size) > ROUNDING
        }
        figure = charts.waterfall("Intended", start, steps, "Realised", style)
        return Chart(caption, figure, result.label)

    fall = result.waterfall
    returns = {effect.cause: effect.total_return for effect in fall.effects}
    exposures = {effect.cause: effect.exposure for effect in fall.effects}
    about_returns = "Where the intended return went. Each cause counts until the next decision"
    return [
        chart(about_returns, fall.intended_return, returns, ".2%"),
        chart("Where the intended exposure went", fall.intended_exposure, exposures, ".1%"),
    ]


def _calibration_charts(result: Rescore) -> list[Chart]:
    """One chart for each analyst who rates names, bullish calls first."""
    found = []
    for role in dict.fromkeys(each.role for each in result.calibration):
        own = {each.call: each for each in result.calibration if each.role == role}
        calls = [own[call] for call in reversed(OpinionStrength) if call in own]
        labels = [f"{each.call} ({each.opinions:,})" for each in calls]
        figure = charts.bars(labels, {role: [each.beat_benchmark for each in calls]}, ".0%")
        figure.update_xaxes(range=(0, 1))
        figure.add_vline(0.5, line={"dash": "dot", "width": 1, "color": "#85888f"})
        caption = (
            f"Calibration of {role}: how often the names in each call beat the benchmark over "
            f"{HEADLINE_HORIZON} days"
        )
        found.append(Chart(caption, figure, result.label))
    return found


def _analyst(each: Information) -> str:
    return f"{each.role}, on the market" if each.market_timing else each.role
