"""The single desk: one model given the raw evidence. Every other desk has this to beat."""

from steward.agents.desks.desk import Desk, DeskContext, DeskVerdict, verdict_in_book
from steward.agents.desks.poll import vote
from steward.agents.mind import AgentRequest
from steward.agents.roles.generalist import GENERALIST, generalist_brief
from steward.agents.votes import Agreement, NoVote, Vote
from steward.core.intents import Target
from steward.journal.records import Stance


def _propose(context: DeskContext) -> list[Target] | None:
    report = context.runner.ask(GENERALIST, generalist_brief(context.inputs))
    return report.as_targets() if report else None


def _examine(context: DeskContext, symbol: str) -> DeskVerdict:
    question = AgentRequest(GENERALIST, generalist_brief(context.inputs))
    report = context.runner.ask(GENERALIST, question.brief)
    summary = report.summary if report else "The generalist failed."
    said = vote(question, report, symbol)
    if said.stance is NoVote.ABSTAIN:
        # It had the data, and leaving the symbol out of its targets is its answer.
        said = Vote(GENERALIST.name, Stance.NEUTRAL, 0.0, reason=summary)
    wanted = report.as_targets() if report else None
    return verdict_in_book(symbol, [said], Agreement.TOO_FEW, wanted, summary)


SINGLE = Desk(
    "single", (GENERALIST,), _propose, _examine, lambda *_: {GENERALIST.name: 1}, (GENERALIST.name,)
)
