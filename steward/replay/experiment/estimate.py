"""What a replay will probably cost, found by running it without sending a request."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, ClassVar

from steward.agents.desks.catalogue import ROLES, desk_of
from steward.agents.mind import AgentRequest, AgentResult, Mind, RuleMind
from steward.agents.role import R
from steward.agents.roles.earnings import EARNINGS
from steward.agents.roles.risk_manager import RISK_MANAGER
from steward.journal.records import MindKind, Outcome, Step
from steward.journal.tables import CallRow
from steward.llm.client import ModelClient
from steward.llm.request import Request
from steward.replay.arm import Arm, ReplayPlan, model_minds
from steward.replay.days import ReplayedDay, replay_days
from steward.replay.recording import Recording


def unpaid_requests(
    recording: Recording, plan: ReplayPlan, batch_client: Callable[[], ModelClient], repeat: int
) -> list[Request]:
    """The requests that the plan will probably make, less those that are already paid for.

    `batch_client` makes a client that queues what it has not cached. No queue is ever submitted.
    """
    # First the cache alone, to find the days that it cannot finish and the roles that they lack.
    client, arms = batch_client(), plan.arms
    runs = replay_days(
        recording, plan.days, arms, model_minds(client), roles=plan.roles, repeat=repeat
    )
    unfinished = [day.day for day in runs[0] if day.waiting]
    missing = {request.role for request in client.queued()}
    roles = plan.roles | _downstream(recording, unfinished, arms, missing)

    # Then those days to their end, with rules answering in place of the missing replies.
    client = batch_client()

    def stand_in(arm: Arm, number: int) -> Mind:
        return _RuleStandIn(model_minds(client)(arm, number), recording)

    runs = replay_days(recording, unfinished, arms, stand_in, roles=roles, repeat=repeat)
    for index, (arm, run) in enumerate(zip(arms, runs, strict=True)):
        for question in (question for day in run for question in _skipped_risk_review(day, arm)):
            stand_in(arm, repeat * len(arms) + index).answer(question)
    return client.unpaid()


@dataclass(frozen=True, slots=True)
class _RuleStandIn:
    """Lets the role's rule answer where the model's request has only been queued."""

    model: Mind
    recording: Recording
    kind: ClassVar[MindKind] = MindKind.MODEL

    def answer(self, question: AgentRequest[Any, R]) -> AgentResult[R]:
        answer = self.model.answer(question)
        if not answer.waiting:
            return answer
        if question.role.name in ROLES:
            return RuleMind().answer(question)
        # A user's role need have no rule, so a report that it gave stands in.
        call = self.recording.journal.latest(
            CallRow, role=question.role.name, outcome=Outcome.REPORTED
        )
        report = question.role.report_type.model_validate(call.report) if call else None
        return AgentResult(Outcome.REPORTED if report else Outcome.FAILED, report)


def _skipped_risk_review(day: ReplayedDay, arm: Arm) -> list[AgentRequest[Any, Any]]:
    """The Risk Manager's request, where the rule proposed no trade but a model might."""
    if (morning := day.steps.get(Step.MORNING)) is None:
        return []
    guessed = any(c.asked is MindKind.MODEL and not c.answer.transcript for c in morning.calls)
    if not guessed or arm.kind(RISK_MANAGER.name, morning.recorded.settings) is MindKind.RULE:
        return []
    return [c.question for c in morning.calls if c.role == RISK_MANAGER.name and not c.asked]


def _downstream(
    recording: Recording, days: Sequence[date], arms: Sequence[Arm], asked: set[str]
) -> set[str]:
    """The roles that read the reports of `asked`, which a model's new answer would reach."""
    mornings = (step for day in days for step in recording.steps(day, [Step.MORNING]))
    names = {step.settings.desk for step in mornings} | {arm.desk for arm in arms}
    found = {RISK_MANAGER.name} if asked - ROLES.keys() else set()
    for desk in (desk_of(name) for name in names if name):
        order = [EARNINGS.name, *(role.name for role in desk.roles), RISK_MANAGER.name]
        first = min((at for at, name in enumerate(order) if name in asked), default=len(order))
        later = order[first + 1 :]
        found |= {name for name in later if ROLES[name].decides or name not in desk.analysts}
    return found
