"""Records agents' requests and results in the journal."""

from datetime import date, timedelta
from typing import Any

from steward.agents.mind import AgentRequest, AgentResult
from steward.agents.role import R
from steward.journal.database import Journal, document
from steward.journal.records import MindKind, Outcome, Step
from steward.journal.tables import AnyRow, CallRow, OpinionRow
from steward.market.clock import Clock


class JournalCallLog:
    def __init__(
        self, journal: Journal, clock: Clock, day: date, step: Step, resumed: bool = True
    ) -> None:
        self._journal, self._clock, self._day, self._step = journal, clock, day, step
        # What an interrupted run of this step had already been told.
        rows = (
            journal.rows(CallRow, day=day, step=step, outcome=Outcome.REPORTED) if resumed else []
        )
        self._earlier = {(row.role, row.subject): row for row in rows}

    def recall(self, request: AgentRequest[Any, R]) -> R | None:
        row = self._earlier.get((request.role.name, request.subject))
        if row is None or not self._journal.holds(row.brief_hash, request.brief):
            return None
        return request.role.report_type.model_validate(row.report)

    def record(self, request: AgentRequest[Any, R], result: AgentResult[R], mind: MindKind) -> None:
        report, role, brief = result.report, request.role.name, self._journal.pack(request.brief)
        when: dict[str, Any] = {"day": self._day, "at": self._clock.now(), "step": self._step}
        call = CallRow(
            **when,
            role=role,
            subject=request.subject,
            mind=mind,
            outcome=result.outcome,
            summary=report.summarize() if report else result.cause,
            brief_hash=brief.hash,
            report=report.model_dump(mode="json") if report else None,
            dropped=result.dropped,
        )
        rows: list[AnyRow] = [brief]
        if transcript := result.transcript:
            prompt, message = document(transcript.prompt), document(transcript.message)
            call.prompt_hash, call.message_hash = prompt.hash, message.hash
            call.exchange = transcript.exchange
            call.cost_micros = round(transcript.exchange.cost * 1_000_000)
            rows += [prompt, message]
        elif result.learnings:
            rows.append(prompt := document("\n".join(result.learnings)))
            call.prompt_hash = prompt.hash
        rows.append(call)
        for opinion in report.opinions() if report else ():
            until = self._day + timedelta(opinion.lasts_days) if opinion.lasts_days else None
            rows.append(
                OpinionRow(**when, role=role, symbol=opinion.symbol, until=until, opinion=opinion)
            )
        self._journal.add(*rows)
