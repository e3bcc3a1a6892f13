"""A re-scoring in words and tables, for the terminal and the page alike."""

from steward.core.grades import HEADLINE_HORIZON, HORIZONS, Grade
from steward.core.orders import Side
from steward.replay.rescore.analysts import Information
from steward.replay.rescore.outcomes import TRAILING_SESSIONS
from steward.replay.rescore.result import BookName, Rescore
from steward.replay.rescore.waterfall import Leak
from steward.reports.document import Block, Heading, Notes, Paragraph, Table
from steward.reports.wording import cell, counted, daily_bps, interval, window

BOOKS = {
    BookName.BUY_RATINGS: "Analysts' buys",
    BookName.INTENDED: "Manager's targets",
    BookName.SIZED: "After the sizer",
    BookName.SCREENED: "After the rules",
    BookName.FINAL: "After Risk Manager",
    BookName.NO_EXITS: "No agent exits",
    BookName.EXIT_POLICY: "Strict exit policy",
    BookName.REALISED: "Really filled",
}
LEAKS = {leak: leak.replace("_", " ").capitalize() for leak in Leak} | {
    Leak.RISK_MANAGER: "Risk Manager",
    Leak.ASSUMED_COSTS: "Assumed costs back",
    Leak.COSTS: "Costs paid",
}
_SIGNIFICANT = 0.05
ROUNDING = 1e-9
"""An effect smaller than this is binary rounding, and is shown as none."""


def everything(result: Rescore) -> list[Block]:
    opening: list[Block] = [Paragraph(window(result.scope))]
    opening += [Notes(result.scope.caveats)] if result.scope.caveats else []
    parts = books, waterfall, analysts, refused, sales, feedback
    return opening + [block for part in parts for block in part(result)]


def books(result: Rescore) -> list[Block]:
    rows = [
        (
            BOOKS[name],
            cell(book.performance.total_return, "+.2%"),
            cell(book.performance.max_drawdown, ".1%"),
            cell(book.exposure, ".0%"),
            *(("", "") if name is BookName.REALISED else daily_bps(book.over_realised)),
        )
        for name, book in result.books.items()
    ]
    return [
        _heading("Shadow books", result),
        Table(("Book", ">Return", ">Drawdown", ">Exposure", ">Lead, bp", ">95% interval"), rows),
        Paragraph(
            "Lead is the mean daily return over what was really filled, which is the "
            f"{result.scope.record} account itself. Trades that were never made pay "
            f"{result.cost_bps:g} bp a side."
        ),
    ]


def waterfall(result: Rescore) -> list[Block]:
    fall = result.waterfall

    def row(name: str, total: float, exposure: float, sign: str = "") -> tuple[str, ...]:
        return name, cell(total, "+.2%"), cell(exposure, f"{sign}.1%")

    rows = [(*row("Intended", fall.intended_return, fall.intended_exposure), "", "")]
    rows += [
        (*row(LEAKS[e.cause], e.total_return, e.exposure, "+"), *daily_bps(e.daily))
        if max(abs(e.total_return), abs(e.exposure)) > ROUNDING
        else (LEAKS[e.cause], "none", "none", "", "")
        for e in fall.effects
    ]
    rows.append((*row("Realised", fall.realised_return, fall.realised_exposure), "", ""))
    return [
        _heading("From intended to realised", result),
        Table(("Cause", ">Return", ">Exposure", ">bp a day", ">95% interval"), rows),
        Paragraph(
            "Each cause counts until the manager next decides. Timing is the gain from trading at "
            "the decision rather than at the close. Assumed costs make way for "
            "those paid. The residual is what the recorded prices and fills do not explain."
        ),
    ]


def analysts(result: Rescore) -> list[Block]:
    heading = _heading("Analysts' information coefficients", result)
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
    heading = _heading("What refused trades went on to do", result)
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
    rows = [
        (
            each.closed_by.capitalize(),
            f"{each.sales:,}",
            cell(each.realised_profit, "+,.0f"),
            *(cell(each.left_behind[horizon], "+,.0f") for horizon in HORIZONS[1:]),
            cell(each.excess_return.effect, "+.1%"),
            interval(each.excess_return, "+.1%"),
        )
        for each in result.left_behind
    ]
    later = (f">Left {horizon}d" for horizon in HORIZONS[1:])
    return [
        _heading("Profit left behind after sales", result),
        Table(("Sold by", ">Sales", ">Realised", *later, ">Excess", ">95% interval"), rows),
        Paragraph(
            f"In {result.scope.currency}. Left is what the shares sold went on to make; below "
            "zero, the sale saved money. Excess is their return over the benchmark in "
            f"{HEADLINE_HORIZON} days, each day of sales counting once. Sales too near the "
            "window's end are not followed."
        ),
        *_agreement(result),
    ]


def feedback(result: Rescore) -> list[Block]:
    heading, found = _heading("Does exposure follow the hit rate?", result), result.feedback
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
    heading = _heading("The Evening Analyst's grades and code's", result)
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


def _analyst(each: Information) -> str:
    return f"{each.role}, on the market" if each.market_timing else each.role


def _heading(text: str, result: Rescore) -> Heading:
    return Heading(f"{text} ({result.scope.label(result.evidence)})")
