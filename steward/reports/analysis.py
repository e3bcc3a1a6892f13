"""An analysis in words, for the terminal, a Markdown file and the web console alike."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from steward.agents.votes import Agreement
from steward.memory.records import MindKind, Stance
from steward.replay.analysis import Analysis
from steward.reports.wording import dollars

OPINION_HEADINGS = ("Role", "Stance", ">Score", ">Confidence", "Reason")
LIST_HEADINGS = ("Made", "Symbol", "Date", "Desk", "Mind", ">Repeat", "Agreement", "Verdict")

_AGREEMENTS = {
    Agreement.CONSENSUS: "Consensus: every agent with data points the same way, and they may "
    "share a blind spot.",
    Agreement.ALIGNED: "Aligned: at least half take one side, and nobody the other.",
    Agreement.LONE_DISSENT: "Lone dissent: only the contrarian takes the other side.",
    Agreement.DIVERGENT: "Divergent: the analysts take opposite sides.",
    Agreement.SPLIT: "Split: the agents take opposite sides.",
    Agreement.UNDECIDED: "Undecided: most take no side.",
    Agreement.TOO_FEW: "Fewer than two opinions, so there is no agreement to measure.",
}
_MARKUP = re.compile(r"[\\`*_\[\]<>|#~&$@]|:(?=//)|(?<=www)\.")


@dataclass(frozen=True, slots=True)
class Part:
    heading: str
    lines: Sequence[str]


def title(analysis: Analysis) -> str:
    name = f" ({analysis.name})" if analysis.name else ""
    return f"{analysis.symbol}{name} on {analysis.date}: the {analysis.desk} desk"


def scope(analysis: Analysis) -> str:
    models = ", ".join(sorted(set(analysis.models.values())))
    mind = f"{models}, {dollars(analysis.cost)}" if analysis.mind is MindKind.MODEL else "Rules"
    origin = f" Stored result of {analysis.made_at:%Y-%m-%d %H:%M} UTC." if analysis.cached else ""
    return (
        f"{mind}. Prices through the previous close; judged as a new position. Scores run from "
        f"{analysis.scale.low:g} (bearish) to {analysis.scale.high:g}.{origin}"
    )


def opinion_rows(analysis: Analysis) -> list[tuple[str, ...]]:
    return [
        (each.role, each.stance, _number(each.score), _number(each.confidence), each.reason)
        for each in analysis.opinions
    ]


def list_rows(analyses: Sequence[Analysis]) -> list[tuple[str, ...]]:
    return [
        (
            f"{each.made_at:%Y-%m-%d %H:%M} UTC",
            each.symbol,
            str(each.date),
            each.desk,
            each.mind,
            str(each.repeat),
            each.agreement,
            each.verdict,
        )
        for each in analyses
    ]


def parts(analysis: Analysis) -> list[Part]:
    """What follows the table of opinions."""
    failures = [f"{call.role}: {call.cause}" for call in analysis.failures]
    listed = (
        *_cases(analysis),
        Part("Disagreement", list(_disagreement(analysis))),
        Part("Discussion", [f"{turn.speaker}: {turn.text}" for turn in analysis.dialogue]),
        Part("Failures", failures),
        Part(f"Verdict: {analysis.verdict.replace('_', ' ')}", list(_verdict(analysis))),
        Part("Caveats", analysis.caveats),
    )
    return [part for part in listed if part.lines]


def markdown(analysis: Analysis) -> str:
    """Whatever a model or a headline said stays text: it makes no link, image, tag or cell."""

    def row(cells: Sequence[str]) -> str:
        return f"| {' | '.join(cells)} |"

    lines = [f"# {_text(title(analysis))}", "", _text(scope(analysis)), ""]
    lines.append(row([heading.removeprefix(">") for heading in OPINION_HEADINGS]))
    lines.append(row(["--:" if heading[0] == ">" else "---" for heading in OPINION_HEADINGS]))
    lines += [row([_text(cell) for cell in cells]) for cells in opinion_rows(analysis)]
    for part in parts(analysis):
        lines += ["", f"## {_text(part.heading)}", "", *(f"- {_text(x)}" for x in part.lines)]
    return "\n".join(lines) + "\n"


def _cases(analysis: Analysis) -> Iterator[Part]:
    """Each agent's case word for word, the bullish first and the bearish last."""
    for stance in Stance:
        for role, case in analysis.cases.items():
            if case.direction is stance:
                lines = [*case.facts, f"Would change its mind: {case.would_change_my_mind}"]
                yield Part(f"The {role} agent's {stance} case", lines)


def _disagreement(analysis: Analysis) -> Iterator[str]:
    yield _AGREEMENTS[analysis.agreement]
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


def _text(outside: str) -> str:
    line = "".join(filter(str.isprintable, " ".join(outside.split())))
    return _MARKUP.sub(lambda found: "\\" + found[0], line)
