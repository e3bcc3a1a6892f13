"""The quartet desk: four agents who never see one another, and code that will not pick a side."""

from dataclasses import replace
from functools import partial

from steward.agents.desks.desk import Conclusion, Desk, DeskContext, DeskVerdict, propose_each
from steward.agents.desks.poll import failures, unless_left_out, vote
from steward.agents.mind import AgentRequest
from steward.agents.roles.quartet import QUARTET_AGENTS, Thesis, symbol_brief
from steward.agents.votes import Agreement, Vote, agreement, mean, side_of, signals, spread
from steward.journal.records import Stance

_NAMES = tuple(role.name for role in QUARTET_AGENTS)


def _examine(context: DeskContext, symbol: str) -> DeskVerdict:
    shown = symbol_brief(context.inputs.evidence, symbol)
    asked = (AgentRequest(role, shown, symbol) for role in QUARTET_AGENTS)
    questions = unless_left_out(context.settings, *asked)
    answered = list(zip(questions, context.runner.ask_together(*questions), strict=True))
    votes = tuple(vote(question, report, symbol) for question, report in answered)
    cases: dict[str, Thesis] = {q.role.name: report for q, report in answered if report}
    accord = _agreement(votes)
    finding = DeskVerdict(symbol, votes, accord, Conclusion.FAILED, "", cases=cases)
    if failed := failures(votes):
        return replace(finding, reason=f"No answer from {', '.join(failed)}, who might dissent.")
    if accord is Agreement.TOO_FEW:
        return replace(finding, verdict=Conclusion.HOLD, reason="Fewer than two agents had data.")
    said = list(signals(votes).values())
    lean, apart = round(mean(said), 2), round(spread(said), 2)
    finding = replace(finding, figures={"spread": apart})
    sides = ", ".join(f"{name} {thesis.direction}" for name, thesis in cases.items())
    if accord is Agreement.SPLIT:
        reason = f"Split: {sides}. The desk does not pick."
        return replace(finding, verdict=Conclusion.NO_PICK, reason=reason, unresolved=True)
    confidence = round((1 - apart) * len(said) / len(votes), 2)
    absent = ", ".join(each.role for each in votes if each.signal is None)
    reason = f"{accord.capitalize()}: {sides}; mean conviction {lean:+.2f}."
    side = Stance.NEUTRAL if accord is Agreement.UNDECIDED else side_of(lean)
    verdict = {Stance.BULLISH: Conclusion.BUY, Stance.BEARISH: Conclusion.SELL}.get(side)
    strongest = max(cases.values(), key=lambda thesis: abs(thesis.signal))
    return replace(
        finding,
        verdict=verdict or Conclusion.HOLD,
        reason=f"{reason} Abstained: {absent}." if absent else reason,
        confidence=confidence,
        weight=context.full_position * (1 - apart) * (verdict is Conclusion.BUY),
        invalidation=strongest.would_change_my_mind if verdict else "",
    )


def _agreement(votes: tuple[Vote, ...]) -> Agreement:
    accord = agreement(votes)
    if accord is Agreement.DIVERGENT:
        return Agreement.SPLIT
    unanimous = len({each.stance for each in votes if each.signal is not None}) == 1
    whole = accord is not Agreement.TOO_FEW and not failures(votes)
    return Agreement.CONSENSUS if unanimous and whole else accord


QUARTET = Desk(
    "quartet",
    QUARTET_AGENTS,
    lambda context: propose_each(context, partial(_examine, context)),
    _examine,
    lambda settings, holdings: dict.fromkeys(_NAMES, holdings + settings.candidates),
    _NAMES,
    reads_earnings=False,
    reads_excerpts=True,
)
