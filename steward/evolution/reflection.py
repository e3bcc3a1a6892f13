"""Builds the Meta Reflector's brief, and the journal rows that record its gated proposals."""

import re
from collections.abc import Iterator
from datetime import date, datetime
from typing import Any

from pydantic_core import from_json

from steward.agents.adjustments import ADJUSTMENTS
from steward.agents.brief_text import fields
from steward.agents.desks.catalogue import ROLES
from steward.agents.learning import MIN_SAMPLES, Measure
from steward.agents.mind import AgentResult
from steward.agents.prompts import Editable, Prompts
from steward.agents.roles.meta_reflector import (
    Learner,
    OfferedAdjustment,
    PastProposal,
    Reflection,
    ReflectorBrief,
)
from steward.evolution.candidate import Candidate
from steward.evolution.digest import digest
from steward.evolution.gate import Breaches, Gate, explain
from steward.evolution.proposals import ProposalHistory, read_proposals
from steward.journal.database import Journal, document
from steward.journal.learnings import HoldoutSplit, Standing
from steward.journal.records import MindKind
from steward.journal.tables import DocumentRow, ProposalRow, ReflectionRow, Row
from steward.market.calendar import Calendar

_MOST_PAST_PROPOSALS = 30
# The reply is journaled whole, so an absurd text need not be kept twice.
_MOST_KEPT = 2_000


def reflector_brief(
    journal: Journal,
    calendar: Calendar,
    cycle: str,
    split: HoldoutSplit,
    prompts: Prompts,
    *,
    typed: bool = False,
) -> ReflectorBrief:
    """`typed` has the rule reflector propose typed learnings, since rules will apply them."""
    # A later verdict was reached on days that are now withheld, and would give them away.
    earlier = read_proposals(journal, split.known_until)[-_MOST_PAST_PROPOSALS:]
    return ReflectorBrief(
        cycle,
        MIN_SAMPLES,
        digest(journal, calendar, split, earlier),
        tuple(
            PastProposal(
                d.key,
                d.proposal.agent,
                d.proposal.text,
                d.standing,
                d.rows[-1].reason,
                d.repeatable,
            )
            for d in earlier
        ),
        tuple(_learner(agent, prompts) for agent in Editable),
        {measure.value: measure.description for measure in Measure},
        tuple(
            OfferedAdjustment(rule.agent, then, rule.words, rule.cautious, str(rule.needs or ""))
            for then, rule in ADJUSTMENTS.items()
        ),
        typed or None,
    )


def _learner(agent: Editable, prompts: Prompts) -> Learner:
    return Learner(
        agent,
        prompts.base(agent),
        tuple(lesson.text for lesson in prompts.learnings(agent)),
        ", ".join(fields(ROLES[agent].brief_type)),
        tuple(measure for measure in Measure if agent in measure.agents),
    )


def reflection_rows(
    brief: ReflectorBrief,
    answer: AgentResult[Reflection],
    mind: MindKind,
    split: HoldoutSplit,
    day: date,
    at: datetime,
) -> list[Row | DocumentRow]:
    body = document(brief)
    row = ReflectionRow(
        day=day,
        at=at,
        cycle=brief.cycle,
        mind=mind,
        outcome=answer.outcome,
        summary=answer.report.summarize()[:_MOST_KEPT] if answer.report else answer.cause,
        split=split,
        brief_hash=body.hash,
    )
    if (transcript := answer.transcript) is None:
        return [body, row]
    prompt, message = document(transcript.prompt), document(transcript.message)
    row.prompt_hash, row.message_hash, row.exchange = prompt.hash, message.hash, transcript.exchange
    return [body, prompt, message, row]


def gated(
    answer: AgentResult[Reflection], gate: Gate, taken: int, day: date, at: datetime
) -> list[ProposalHistory]:
    """A history for every proposal, malformed ones last. `taken` keys of the cycle are in use."""
    cycle, proposals = gate.review.cycle, list[ProposalHistory]()

    def enter(said: Candidate, breaches: Breaches, fault: str = "", **more: Any) -> None:
        key = f"{cycle}-{taken + len(proposals) + 1}"
        agent, text = said.agent[:_MOST_KEPT], said.text[:_MOST_KEPT]
        row = ProposalRow(day=day, at=at, key=key, cycle=cycle, agent=agent, text=text, **more)
        why = "; ".join(filter(None, (explain(breaches), fault)))
        standing = Standing.REFUSED if why else Standing.WAITING
        proposal = ProposalHistory(row).moved(
            standing, why or "passed the gate", day, at, breaches=breaches
        )
        proposals.append(proposal)

    learnings = answer.report.learnings if answer.report else []
    for learning, breaches in zip(learnings, gate.check_cycle(learnings), strict=True):
        enter(Candidate.of(learning), breaches, learning=learning.model_dump(mode="json"))
    for candidate, fault in _dropped(answer):
        enter(candidate, gate.check(candidate), f"schema: {fault}")
    return proposals


def _dropped(answer: AgentResult[Reflection]) -> Iterator[tuple[Candidate, str]]:
    """What each item that failed the schema said, from the raw reply."""
    if not answer.dropped or answer.transcript is None:
        return
    reply = answer.transcript.exchange.reply
    items = from_json(reply[reply.index("{") : reply.rindex("}") + 1])["learnings"]
    for fault in answer.dropped:
        place = re.match(r"learnings item (\d+): ", fault)
        item = items[int(place[1]) - 1] if place else None
        yield Candidate.of(item), fault[place.end() :] if place else fault
