"""Asks analysts, and reads each answer as a vote on one symbol."""

from dataclasses import replace
from typing import Any

from steward.agents.desks.desk import DeskContext
from steward.agents.desks.settings import DeskSettings
from steward.agents.mind import AgentRequest
from steward.agents.role import Report, Role
from steward.agents.roles.macro import MacroBrief
from steward.agents.roles.quartet import Thesis
from steward.agents.roles.technical import TechnicalReport
from steward.agents.roles.view import View
from steward.agents.votes import NoVote, Vote, side_of, signal_of
from steward.journal.records import MARKET
from steward.market.evidence import MACRO_SERIES

LEFT_OUT = "left out by desks.leave_out"


def unless_left_out(
    settings: DeskSettings, *questions: AgentRequest[Any, Any]
) -> list[AgentRequest[Any, Any]]:
    """The same questions, on which an analyst that the settings leave out abstains."""
    return [
        replace(q, role=replace(q.role, skip_reason=lambda _: LEFT_OUT))
        if q.role.name in settings.leave_out
        else q
        for q in questions
    ]


def poll(
    context: DeskContext, symbol: str, *asked: tuple[Role[Any, Any], object]
) -> tuple[Vote, ...]:
    """The vote of each role, given its brief about the symbol."""
    questions = unless_left_out(context.settings, *(AgentRequest(*each, symbol) for each in asked))
    reports = context.runner.ask_together(*questions)
    return tuple(vote(q, report, symbol) for q, report in zip(questions, reports, strict=True))


def vote(question: AgentRequest[Any, Any], report: Report | None, symbol: str) -> Vote:
    """The signal is the journaled opinion's, so that the vote can be counted again later."""
    name = question.role.name
    if report is None:
        reason = question.role.skip_reason(question.brief)
        return Vote(name, NoVote.ABSTAIN, reason=reason) if reason else Vote(name, NoVote.FAILED)
    opinion = next((o for o in report.opinions() if o.symbol in (symbol, MARKET)), None)
    if opinion is None:
        return Vote(name, NoVote.ABSTAIN, reason="nothing to say about this symbol")
    signal = signal_of(opinion)
    stance = report.direction if isinstance(report, Thesis) else side_of(signal)
    return Vote(name, stance, signal, _confidence(question.brief, report, symbol), opinion.note)


def failures(votes: tuple[Vote, ...]) -> list[str]:
    return [each.role for each in votes if each.stance is NoVote.FAILED]


def _confidence(brief: object, report: Report, symbol: str) -> float | None:
    match report:
        case View():
            return report.confidence
        case Thesis():
            return report.conviction
        case TechnicalReport():
            return next(a.conviction for a in report.assessments if a.symbol == symbol)
    if isinstance(brief, MacroBrief):
        # The macro analyst states none, so it is the share of its series that it had fresh.
        fresh = [r for r in brief.readings if r.series in MACRO_SERIES and not r.stale]
        return round(len(fresh) / len(MACRO_SERIES), 2)
    return None
