"""Records agents' requests and results in the journal."""

from datetime import date, timedelta
from typing import Any

from sqlmodel import SQLModel, bindparam, select

from steward.agents.mind import AgentRequest, AgentResult
from steward.agents.role import R
from steward.journal.database import Journal, document
from steward.journal.records import MindKind, Outcome, Step
from steward.journal.tables import CallRow, OpinionRow
from steward.market.clock import Clock

# What an interrupted run of a step had already heard.
_RECORDED = select(CallRow).where(
    CallRow.day == bindparam("day"),
    CallRow.step == bindparam("step"),
    CallRow.outcome == Outcome.REPORTED,
)


class JournalCallLog:
    def __init__(
        self, journal: Journal, clock: Clock, day: date, step: Step, resumed: bool = True
    ) -> None:
        self._journal, self._clock, self._day, self._step = journal, clock, day, step
        heard = journal.all(_RECORDED, {"day": day, "step": step}) if resumed else []
        self._earlier = {(row.role, row.subject): row for row in heard}

    def recall(self, question: AgentRequest[Any, R]) -> R | None:
        row = self._earlier.get((question.role.name, question.subject))
        if row is None or not self._journal.holds(row.brief_hash, question.brief):
            return None
        return question.role.report_type.model_validate(row.report)

    def record(
        self, question: AgentRequest[Any, R], answer: AgentResult[R], mind: MindKind
    ) -> None:
        report, role, brief = answer.report, question.role.name, document(question.brief)
        when: dict[str, Any] = {"day": self._day, "at": self._clock.now(), "step": self._step}
        call = CallRow(
            **when,
            role=role,
            subject=question.subject,
            mind=mind,
            outcome=answer.outcome,
            summary=report.summarize() if report else answer.cause,
            brief_hash=brief.hash,
            report=report.model_dump(mode="json") if report else None,
            dropped=answer.dropped,
        )
        rows: list[SQLModel] = [brief]
        if transcript := answer.transcript:
            prompt, message = document(transcript.prompt), document(transcript.message)
            call.prompt_hash, call.message_hash = prompt.hash, message.hash
            call.exchange = transcript.exchange
            call.cost_micros = round(transcript.exchange.cost * 1_000_000)
            rows += [prompt, message]
        rows.append(call)
        for opinion in report.opinions() if report else ():
            until = self._day + timedelta(opinion.lasts_days) if opinion.lasts_days else None
            rows.append(
                OpinionRow(**when, role=role, symbol=opinion.symbol, until=until, opinion=opinion)
            )
        self._journal.add(*rows)
