"""Describes an analysis as blocks."""

from collections.abc import Iterator, Sequence

from steward.agents.desks.desk import Conclusion
from steward.agents.votes import Agreement
from steward.journal.records import MindKind, Stance
from steward.render.blocks import Document, Emphasis, Table, TextLine, TitledList
from steward.render.markdown import to_markdown
from steward.render.wording import dollars
from steward.studies.analyze.result import Analysis

VERDICTS = {
    Conclusion.BUY: "Buy",
    Conclusion.SELL: "Sell, or stay out",
    Conclusion.HOLD: "Hold: no reason to trade",
    Conclusion.NO_TRADE: "No trade: the debate was too contested",
    Conclusion.NO_PICK: "No pick: the agents split",
    Conclusion.FAILED: "No verdict: a role gave no answer",
}
AGREEMENTS = {
    Agreement.CONSENSUS: "Consensus: every agent with data points the same way, and they may "
    "share a blind spot.",
    Agreement.ALIGNED: "Aligned: at least half take one side, and nobody the other.",
    Agreement.LONE_DISSENT: "Lone dissent: only the contrarian takes the other side.",
    Agreement.DIVERGENT: "Divergent: the analysts take opposite sides.",
    Agreement.SPLIT: "Split: the agents take opposite sides.",
    Agreement.UNDECIDED: "Undecided: most take no side.",
    Agreement.TOO_FEW: "Fewer than two opinions, so there is no agreement to measure.",
}


def document(analysis: Analysis) -> Document:
    name = f" ({analysis.name})" if analysis.name else ""
    opinions = [
        (each.role, each.stance, _number(each.score), _number(each.confidence), each.reason)
        for each in analysis.opinions
    ]
    headings = "Role", "Stance", ">Score", ">Confidence", "Reason"
    return Document(
        f"{analysis.symbol}{name} on {analysis.date}: the {analysis.desk} desk",
        opening=[TextLine(scope(analysis), Emphasis.FAINT)],
        body=[Table(headings, opinions), *reasoning(analysis)],
    )


def markdown(analysis: Analysis) -> str:
    text = document(analysis)
    return to_markdown(text.title, text.page_blocks())


def scope(analysis: Analysis) -> str:
    models = ", ".join(sorted(set(analysis.models.values())))
    mind = f"{models}, {dollars(analysis.cost)}" if analysis.mind is MindKind.MODEL else "Rules"
    origin = f" Stored result of {analysis.made_at:%Y-%m-%d %H:%M} UTC." if analysis.cached else ""
    return (
        f"{mind}. {_prices(analysis)}; judged as a new position. Scores run from "
        f"{analysis.scale.low:g} (bearish) to {analysis.scale.high:g}.{origin}"
    )


def _prices(analysis: Analysis) -> str:
    if analysis.price_now is None or analysis.gap is None:
        return "Prices through the previous close"
    return f"At {analysis.price_now:,.2f}, {analysis.gap:+z.1%} from the previous close"


def listing(analyses: Sequence[Analysis]) -> Table:
    headings = "Made", "Symbol", "Date", "Desk", "Mind", ">Repeat", "Agreement", "Verdict"
    rows = [
        (
            f"{each.made_at:%Y-%m-%d %H:%M} UTC",
            each.symbol,
            str(each.date),
            each.desk,
            each.mind,
            str(each.repeat),
            "under two opinions" if each.agreement is Agreement.TOO_FEW else each.agreement,
            each.verdict,
        )
        for each in analyses
    ]
    return Table(headings, rows)


def reasoning(analysis: Analysis) -> list[TitledList]:
    """What follows the table of opinions."""
    failures = [f"{call.role}: {call.cause}" for call in analysis.failures]
    listed = (
        *_cases(analysis),
        TitledList("Disagreement", list(_disagreement(analysis))),
        TitledList("Discussion", [f"{turn.speaker}: {turn.text}" for turn in analysis.dialogue]),
        TitledList("Failures", failures),
        TitledList(f"Verdict: {analysis.verdict.replace('_', ' ')}", list(_verdict(analysis))),
        TitledList("Caveats", analysis.caveats),
    )
    return [part for part in listed if part.lines]


def _cases(analysis: Analysis) -> Iterator[TitledList]:
    """Each agent's case word for word, the bullish first and the bearish last."""
    for stance in Stance:
        for role, case in analysis.cases.items():
            if case.direction is stance:
                lines = [*case.facts, f"Would change its mind: {case.would_change_my_mind}"]
                yield TitledList(f"The {role} agent's {stance} case", lines)


def _disagreement(analysis: Analysis) -> Iterator[str]:
    yield AGREEMENTS[analysis.agreement]
    if analysis.disagreement is not None:
        yield f"The standard deviation of the scores is {analysis.disagreement:.2f}."
    for each in analysis.contradictions:
        state = ("major, unresolved" if analysis.unresolved else "major") if each.major else "minor"
        yield f"{each.kind.replace('_', ' ').capitalize()} ({state}): {each.detail}."


def _verdict(analysis: Analysis) -> Iterator[str]:
    yield analysis.reason
    if analysis.confidence is not None:
        weight = f", for {analysis.weight:.1%} of the portfolio" if analysis.weight else ""
        yield f"Confidence {analysis.confidence:.2f}{weight}."
    if analysis.invalidation:
        yield f"Wrong if: {analysis.invalidation}"


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:z.2f}"
