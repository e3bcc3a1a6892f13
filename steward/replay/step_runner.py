"""Reruns one recorded step with a given mind, and lists the calls that it makes."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from pydantic import ValidationError

from steward.agents.inputs import DeskInputs
from steward.agents.masking.mapping import Mask
from steward.agents.mind import AgentRequest, AgentResult, Mind
from steward.agents.role import R
from steward.agents.roles.earnings import EARNINGS
from steward.agents.roles.evening import EVENING, EveningBrief
from steward.agents.roles.position_reviewer import ReviewBrief
from steward.agents.runner import AgentRunner, UserMinds, validated_answer
from steward.core.decision import Decision, RiskInputs
from steward.day.deciding import decide_morning, decide_review
from steward.day.settings import DaySettings
from steward.journal.records import MindKind
from steward.journal.tables import CallRow
from steward.replay.recording import RecordedStep, StepInputs

T = TypeVar("T")
U = TypeVar("U")


@dataclass(frozen=True, slots=True)
class ReplayedCall:
    """One question and its validated answer."""

    question: AgentRequest[Any, Any]
    answer: AgentResult[Any]
    asked: MindKind | None = None
    """Who was asked afresh. None where the record answered, or the role had nothing to go on."""

    @property
    def role(self) -> str:
        return self.question.role.name


class ReplayRunner(AgentRunner):
    """Asks one question at a time, since replay runs whole days in parallel instead.

    Once an answer is waiting for a batch, nothing that could depend on it is asked. The desk then
    runs to its end as it would after failed calls, and what it decides is void.
    """

    def __init__(
        self,
        mind: Mind,
        user_minds: UserMinds,
        alter_briefs: Mapping[str, Callable[[Any], Any]] | None = None,
        mask: Mask | None = None,
    ) -> None:
        super().__init__(mind, user_minds=user_minds, mask=mask)
        self._alter_briefs = alter_briefs or {}
        self.calls: list[ReplayedCall] = []
        self.waiting = False

    def each(self, work: Callable[[T], U], items: Iterable[T]) -> list[U]:
        """Runs `work` on each item. One that waits for a batch does not hold up the others."""
        results, before, after = [], self.waiting, self.waiting
        for item in items:
            self.waiting = before
            results.append(work(item))
            after |= self.waiting
        self.waiting = after
        return results

    def _report(self, question: AgentRequest[Any, R], mind: Mind) -> R | None:
        if self.waiting:
            return None
        if alter := self._alter_briefs.get(question.role.name):
            question = replace(question, brief=alter(question.brief))
        answer = validated_answer(mind, question)
        self.calls.append(ReplayedCall(question, answer))
        self.waiting |= answer.waiting  # A user's desk may have asked a role that is waiting.
        return answer.report


def rerun_step(
    inputs: StepInputs, risk_inputs: RiskInputs | None, settings: DaySettings, runner: ReplayRunner
) -> Decision | None:
    """Reruns a step on its inputs. The premarket and the evening return no decision."""
    match inputs, risk_inputs:
        case DeskInputs() as desk_inputs, RiskInputs() as facts:
            return decide_morning(desk_inputs, runner, lambda: facts, settings)
        case ReviewBrief() as brief, RiskInputs() as facts:
            return decide_review(brief, runner, lambda: facts, settings)
        case EveningBrief() as brief, _:
            runner.ask(EVENING, brief)
        case dict() as filings, _:
            runner.each(lambda name: runner.ask(EARNINGS, filings[name], name), filings)
    return None


def same_call(step: RecordedStep, question: AgentRequest[Any, Any]) -> CallRow | None:
    """Finds the recorded call with the same role, subject and brief."""
    call = step.calls.get((question.role.name, question.subject))
    return call if call and step.journal.holds(call.brief_hash, question.brief) else None


def as_recorded(step: RecordedStep, question: AgentRequest[Any, Any]) -> AgentResult[Any] | None:
    """The recorded answer. None if the question differs or the report no longer fits its type."""
    if (call := same_call(step, question)) is None:
        return None
    if call.report is None:
        return AgentResult(call.outcome, cause=call.summary)
    try:
        report = question.role.report_type.model_validate(call.report)
    except ValidationError:
        return None
    return AgentResult(call.outcome, report, dropped=call.dropped)
