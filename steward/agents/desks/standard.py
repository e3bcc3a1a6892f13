"""The default desk: four analysts report to a Portfolio Manager.

The earnings analyst works before the open, so its reports arrive with the evidence.
"""

from typing import Any

from steward.agents.case import Case
from steward.agents.council import Council
from steward.agents.desks.desk import Desk
from steward.agents.desks.finding import Finding, finding_in_book
from steward.agents.desks.poll import vote
from steward.agents.desks.settings import DeskSettings
from steward.agents.mind import Question
from steward.agents.roles.earnings import EARNINGS
from steward.agents.roles.macro import MACRO, macro_brief
from steward.agents.roles.news import NEWS, news_brief
from steward.agents.roles.portfolio_manager import PORTFOLIO_MANAGER, manager_brief
from steward.agents.roles.technical import TECHNICAL, technical_brief
from steward.agents.votes import Silence, Vote, agreement, side_of
from steward.core.intents import Target

_ROLES = (TECHNICAL, NEWS, MACRO, PORTFOLIO_MANAGER)


def _questions(case: Case) -> tuple[Question[Any, Any], ...]:
    return (
        Question(TECHNICAL, technical_brief(case)),
        Question(NEWS, news_brief(case)),
        Question(MACRO, macro_brief(case)),
    )


def _propose(case: Case, council: Council, _: DeskSettings) -> list[Target] | None:
    technical, news, macro = council.ask_together(*_questions(case))
    report = council.ask(PORTFOLIO_MANAGER, manager_brief(case, technical, news, macro))
    return report.as_targets() if report else None


def _examine(case: Case, council: Council, _: DeskSettings, symbol: str) -> Finding:
    questions = _questions(case)
    reports = council.ask_together(*questions)
    votes = [vote(*answered, symbol) for answered in zip(questions, reports, strict=True)]
    votes.append(_earnings_vote(case, symbol))
    report = council.ask(PORTFOLIO_MANAGER, manager_brief(case, *reports))
    summary = report.summary if report else "The Portfolio Manager failed."
    wanted = report.as_targets() if report else None
    return finding_in_book(symbol, votes, agreement(votes), wanted, summary)


def _earnings_vote(case: Case, symbol: str) -> Vote:
    notes = [note for note in case.evidence.earnings if note.symbol == symbol]
    if not notes:
        return Vote(EARNINGS.name, Silence.ABSTAIN, reason="no recent filing")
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
