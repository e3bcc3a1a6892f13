"""The default desk: four analysts report to a Portfolio Manager.

The earnings analyst works before the open, so its reports arrive with the evidence.
"""

from typing import Any

from steward.agents.desks.desk import Desk, DeskVerdict, verdict_in_book
from steward.agents.desks.poll import vote
from steward.agents.desks.settings import DeskSettings
from steward.agents.inputs import DeskInputs
from steward.agents.mind import AgentRequest
from steward.agents.roles.earnings import EARNINGS
from steward.agents.roles.macro import MACRO, macro_brief
from steward.agents.roles.news import NEWS, news_brief
from steward.agents.roles.portfolio_manager import PORTFOLIO_MANAGER, manager_brief
from steward.agents.roles.technical import TECHNICAL, technical_brief
from steward.agents.runner import AgentRunner
from steward.agents.votes import NoVote, Vote, agreement, side_of
from steward.core.intents import Target

_ROLES = (TECHNICAL, NEWS, MACRO, PORTFOLIO_MANAGER)


def _questions(inputs: DeskInputs) -> tuple[AgentRequest[Any, Any], ...]:
    return (
        AgentRequest(TECHNICAL, technical_brief(inputs)),
        AgentRequest(NEWS, news_brief(inputs)),
        AgentRequest(MACRO, macro_brief(inputs)),
    )


def _propose(inputs: DeskInputs, runner: AgentRunner, _: DeskSettings) -> list[Target] | None:
    technical, news, macro = runner.ask_together(*_questions(inputs))
    report = runner.ask(PORTFOLIO_MANAGER, manager_brief(inputs, technical, news, macro))
    return report.as_targets() if report else None


def _examine(inputs: DeskInputs, runner: AgentRunner, _: DeskSettings, symbol: str) -> DeskVerdict:
    questions = _questions(inputs)
    reports = runner.ask_together(*questions)
    votes = [vote(*answered, symbol) for answered in zip(questions, reports, strict=True)]
    votes.append(_earnings_vote(inputs, symbol))
    report = runner.ask(PORTFOLIO_MANAGER, manager_brief(inputs, *reports))
    summary = report.summary if report else "The Portfolio Manager failed."
    wanted = report.as_targets() if report else None
    return verdict_in_book(symbol, votes, agreement(votes), wanted, summary)


def _earnings_vote(inputs: DeskInputs, symbol: str) -> Vote:
    notes = [note for note in inputs.evidence.earnings if note.symbol == symbol]
    if not notes:
        return Vote(EARNINGS.name, NoVote.ABSTAIN, reason="no recent filing")
    note = max(notes, key=lambda each: each.day)
    return Vote(EARNINGS.name, side_of(note.score), note.score, abs(note.score), note.text)


STANDARD = Desk(
    "standard",
    _ROLES,
    _propose,
    _examine,
    lambda *_: {role.name: 1 for role in _ROLES},
    (TECHNICAL.name, NEWS.name, MACRO.name, EARNINGS.name),
)
