"""The quartet desk: four agents who never see one another, and code that will not pick a side."""

from dataclasses import replace
from functools import partial

from steward.agents.case import Case
from steward.agents.council import Council
from steward.agents.desks.desk import Desk
from steward.agents.desks.finding import Conclusion, Finding
from steward.agents.desks.name_by_name import full_position, propose_each
from steward.agents.desks.poll import failures, vote
from steward.agents.desks.settings import DeskSettings
from steward.agents.mind import Question
from steward.agents.roles.quartet import QUARTET_AGENTS, Thesis, packet
from steward.agents.votes import Agreement, Vote, agreement, mean, side_of, signals, spread
from steward.memory.records import Stance

_NAMES = tuple(role.name for role in QUARTET_AGENTS)


def _examine(case: Case, council: Council, settings: DeskSettings, symbol: str) -> Finding:
    shown = packet(case.evidence, symbol)
    questions = [Question(role, shown, symbol) for role in QUARTET_AGENTS]
    answered = list(zip(questions, council.ask_together(*questions), strict=True))
    votes = tuple(vote(question, report, symbol) for question, report in answered)
    cases: dict[str, Thesis] = {q.role.name: report for q, report in answered if report}
    accord = _agreement(votes)
    finding = Finding(symbol, votes, accord, Conclusion.FAILED, "", cases=cases)
    if failed := failures(votes):
        return replace(finding, reason=f"No answer from {', '.join(failed)}, who might dissent.")
    if accord is Agreement.TOO_FEW:
        return replace(finding, verdict=Conclusion.HOLD, reason="Fewer than two agents had data.")
    said = list(signals(votes).values())
    lean, apart = round(mean(said), 2), round(spread(said), 2)
    finding = replace(finding, confidence=round(1 - apart, 2), figures={"spread": apart})
    sides = ", ".join(f"{name} {thesis.direction}" for name, thesis in cases.items())
    if accord is Agreement.SPLIT:
        reason = f"Split: {sides}. The desk does not pick."
        return replace(finding, verdict=Conclusion.NO_PICK, reason=reason, unresolved=True)
    side = Stance.NEUTRAL if accord is Agreement.UNDECIDED else side_of(lean)
    verdict = {Stance.BULLISH: Conclusion.BUY, Stance.BEARISH: Conclusion.SELL}.get(side)
    strongest = max(cases.values(), key=lambda thesis: abs(thesis.signal))
    return replace(
        finding,
        verdict=verdict or Conclusion.HOLD,
        reason=f"{accord.capitalize()}: {sides}; mean conviction {lean:+.2f}.",
        weight=full_position(case, settings) * (1 - apart) * (verdict is Conclusion.BUY),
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
    partial(propose_each, _examine),
    _examine,
    lambda settings, holdings: dict.fromkeys(_NAMES, holdings + settings.candidates),
    _NAMES,
    reads_earnings=False,
)
