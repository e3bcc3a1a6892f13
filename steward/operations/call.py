"""One recorded agent call: its exact prompt, input and reply."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Any

from steward.errors import InputError
from steward.journal.database import Journal
from steward.journal.records import MindKind, ModelCall, Outcome, Step
from steward.journal.tables import CallRow
from steward.operations.day_log import provenance_of
from steward.studies.grounding.citations import NumberMention, ungrounded_in


@dataclass(frozen=True, slots=True)
class CallRecord:
    id: int
    date: date
    at: datetime
    step: Step
    role: str
    subject: str
    mind: MindKind
    outcome: Outcome
    summary: str
    dropped: tuple[str, ...]
    ungrounded: tuple[NumberMention, ...]
    evidence: str
    prompt: str | None
    """The system prompt, learnings included. None where no model was asked."""
    prompt_version: str | None
    message: str | None
    """`input` and `memory` as the model read them."""
    memory: dict[str, Any] | None
    """None for a role that is not given the memory layers."""
    input: dict[str, Any]
    exchange: ModelCall | None
    """With the reply, word for word."""
    report: dict[str, Any] | None
    """What was accepted of the answer."""


def call_record(journal: Journal, call_id: int) -> CallRecord:
    with journal.batch():
        if (row := journal.earliest(CallRow, id=call_id)) is None:
            raise InputError(f"The journal has no call {call_id}. Each day's log lists its calls.")
        brief = journal.load(row.brief_hash, dict[str, Any])
        prompt, message = (
            journal.load(each, str) if each else None
            for each in (row.prompt_hash, row.message_hash)
        )
        return CallRecord(
            id=call_id,
            date=row.day,
            at=row.at,
            step=row.step,
            role=row.role,
            subject=row.subject,
            mind=row.mind,
            outcome=row.outcome,
            summary=row.summary,
            dropped=row.dropped,
            ungrounded=ungrounded_in(journal, row),
            evidence=provenance_of(journal).label,
            prompt=prompt,
            prompt_version=row.prompt_hash,
            message=message,
            memory=brief.get("memory"),
            input={name: value for name, value in brief.items() if name != "memory"},
            exchange=row.exchange,
            report=row.report,
        )
