"""The default desk: four analysts report to a Portfolio Manager.

The earnings analyst works before the open, so its reports arrive with the evidence.
"""

from dataclasses import replace
from typing import Any

from steward.agents.desks.desk import Desk, DeskContext, DeskVerdict, verdict_in_book
from steward.agents.desks.poll import unless_left_out, vote
from steward.agents.desks.settings import DeskSettings
from steward.agents.inputs import DeskInputs
from steward.agents.mind import AgentRequest
from steward.agents.roles.earnings import EARNINGS
from steward.agents.roles.macro import MACRO, macro_brief
from steward.agents.roles.news import NEWS, news_brief
from steward.agents.roles.portfolio_manager import (
    PORTFOLIO_MANAGER,
    manager_brief,
    with_user_choices,
)
from steward.agents.roles.technical import TECHNICAL, technical_brief
from steward.agents.user.reports import ScoresReport, SourceBrief, signal_role
from steward.agents.votes import NoVote, Vote, agreement, side_of
from steward.core.intents import Target

_ROLES = (TECHNICAL, NEWS, MACRO, PORTFOLIO_MANAGER)
_FAVOURITES = 5


def _questions(inputs: DeskInputs, settings: DeskSettings) -> list[AgentRequest[Any, Any]]:
    return unless_left_out(
        settings,
        AgentRequest(TECHNICAL, technical_brief(inputs)),
        AgentRequest(NEWS, news_brief(inputs)),
        AgentRequest(MACRO, macro_brief(inputs)),
    )


def _propose(context: DeskContext) -> list[Target] | None:
    runner, settings = context.runner, context.settings
    signals = _signals(context)
    inputs = _with_favourites(context.inputs, signals)
    reports = runner.ask_together(*_questions(inputs, settings))
    brief = with_user_choices(manager_brief(inputs, *reports), signals, settings.leave_out)
    report = runner.ask(PORTFOLIO_MANAGER, brief)
    return report.as_targets() if report else None


def _examine(context: DeskContext, symbol: str) -> DeskVerdict:
    inputs, runner, settings = context.inputs, context.runner, context.settings
    signals, questions = _signals(context), _questions(inputs, settings)
    reports = runner.ask_together(*questions)
    votes = [vote(*answered, symbol) for answered in zip(questions, reports, strict=True)]
    votes.append(_earnings_vote(inputs, symbol))
    for name, scores in signals.items():
        brief = SourceBrief(inputs.evidence.day, settings.signals[name])
        votes.append(vote(AgentRequest(signal_role(name), brief), scores, symbol))
    asked = with_user_choices(manager_brief(inputs, *reports), signals, settings.leave_out)
    report = runner.ask(PORTFOLIO_MANAGER, asked)
    summary = report.summary if report else "The Portfolio Manager failed."
    wanted = report.as_targets() if report else None
    return verdict_in_book(symbol, votes, agreement(votes), wanted, summary)


def _signals(context: DeskContext) -> dict[str, ScoresReport | None]:
    return {
        name: context.runner.ask_user_source(signal_role(name), source, context.inputs)
        for name, source in context.settings.signals.items()
        if name not in context.settings.leave_out
    }


def _with_favourites(inputs: DeskInputs, signals: dict[str, ScoresReport | None]) -> DeskInputs:
    """Adds each signal's best names to the shortlist, since only those on it can be bought."""
    evidence, added = inputs.evidence, list[str]()
    for report in filter(None, signals.values()):
        liked = (s for s, score in report.scores.items() if score > 0 and s in evidence.charts)
        buyable = sorted(symbol for symbol in liked if symbol not in evidence.non_members)
        added += sorted(buyable, key=report.scores.__getitem__, reverse=True)[:_FAVOURITES]
    shortlist = tuple(dict.fromkeys([*evidence.shortlist, *added]))
    return replace(inputs, evidence=replace(evidence, shortlist=shortlist)) if added else inputs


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
