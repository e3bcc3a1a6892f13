"""The single desk: one model given the raw evidence. Every other desk has this to beat."""

from steward.agents.case import Case
from steward.agents.council import Council
from steward.agents.desks.desk import Desk
from steward.agents.desks.finding import Finding, finding_in_book
from steward.agents.desks.poll import vote
from steward.agents.desks.settings import DeskSettings
from steward.agents.mind import Question
from steward.agents.roles.generalist import GENERALIST, generalist_brief
from steward.agents.votes import Agreement, Silence, Vote
from steward.core.intents import Target
from steward.memory.records import Stance


def _propose(case: Case, council: Council, _: DeskSettings) -> list[Target] | None:
    report = council.ask(GENERALIST, generalist_brief(case))
    return report.as_targets() if report else None


def _examine(case: Case, council: Council, _: DeskSettings, symbol: str) -> Finding:
    question = Question(GENERALIST, generalist_brief(case))
    report = council.ask(GENERALIST, question.brief)
    summary = report.summary if report else "The generalist failed."
    said = vote(question, report, symbol)
    if said.stance is Silence.ABSTAIN:
        # It had the data, and leaving the symbol out of its targets is its answer.
        said = Vote(GENERALIST.name, Stance.NEUTRAL, 0.0, reason=summary)
    wanted = report.as_targets() if report else None
    return finding_in_book(symbol, [said], Agreement.TOO_FEW, wanted, summary)


SINGLE = Desk(
    "single", (GENERALIST,), _propose, _examine, lambda *_: {GENERALIST.name: 1}, (GENERALIST.name,)
)
