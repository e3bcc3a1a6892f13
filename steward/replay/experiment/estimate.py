"""What a trial will probably cost, found by rehearsing it without a model."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Any

from steward.agents.desks.catalogue import DESKS, ROLES
from steward.agents.mind import Answer, Mind, Question, RuleMind
from steward.agents.models.pricing import estimate_cost
from steward.agents.models.reading import read_reply
from steward.agents.models.reply import Reply
from steward.agents.models.request import Request, build_request
from steward.agents.role import R
from steward.agents.roles.earnings import EARNINGS
from steward.agents.roles.risk_manager import RISK_MANAGER
from steward.memory.records import MindKind, Step
from steward.replay.engine.arm import Arm
from steward.replay.engine.hearing import Pending
from steward.replay.engine.recording import Recording
from steward.replay.engine.replaying import ReplayedDay, replay_days
from steward.replay.experiment.design import Design
from steward.replay.experiment.purse import Purse, RequestMind


@dataclass(frozen=True, slots=True)
class Estimate:
    days: int
    calls: int
    """Still to be paid for. Zero means that nothing will be spent."""
    cost: Decimal


def estimate(
    recording: Recording, days: Sequence[date], design: Design, purse: Purse, repeat: int = 0
) -> Estimate:
    arms = (design.baseline, design.baseline, design.candidate)
    return estimate_arms(recording, days, arms, design.roles, purse, repeat)


def estimate_arms(
    recording: Recording,
    days: Sequence[date],
    arms: Sequence[Arm],
    roles: frozenset[str],
    purse: Purse,
    repeat: int = 0,
) -> Estimate:
    """For `replay_days` with these arguments."""
    missing: set[str] = set()

    def kept(request: Request) -> Reply:
        if reply := purse.kept(request):
            return reply
        missing.add(request.role)
        raise Pending

    def from_cache(arm: Arm, number: int) -> Mind:
        return RequestMind(arm, number, kept)

    try:
        replay_days(recording, days, arms, from_cache, roles=roles, repeat=repeat)
    except Pending as pending:
        unfinished = pending.days
    else:
        return Estimate(len(days), 0, Decimal(0))

    costs: dict[str, Decimal] = {}
    roles |= _downstream(recording, unfinished, arms, missing)
    rehearsed = replay_days(
        recording,
        unfinished,
        arms,
        lambda arm, number: _StandIn(arm, number, purse, costs),
        roles=roles,
        repeat=repeat,
    )
    for index, (arm, run) in enumerate(zip(arms, rehearsed, strict=True)):
        for question in (question for day in run for question in _spared(day, arm)):
            _StandIn(arm, repeat * len(arms) + index, purse, costs).answer(question)
    return Estimate(len(days), len(costs), sum(costs.values(), Decimal(0)))


@dataclass(frozen=True, slots=True)
class _StandIn:
    """Prices each request that is not paid for yet, and lets the role's rule answer it."""

    arm: Arm
    repeat: int
    purse: Purse
    costs: dict[str, Decimal]

    @property
    def kind(self) -> MindKind:
        return MindKind.MODEL

    def answer(self, question: Question[Any, R]) -> Answer[R]:
        models = self.arm.models
        request = build_request(question, models, self.arm.prompts, self.repeat)
        if reply := self.purse.kept(request):
            return read_reply(question, request, reply, models)
        if not self.purse.is_awaited(request):
            cost = estimate_cost(request, models, batched=self.purse.batch)
            self.costs[request.fingerprint] = cost
        return RuleMind().answer(question)


def _spared(day: ReplayedDay, arm: Arm) -> list[Question[Any, Any]]:
    """The Risk Manager's, where a stand-in left it no trade to rule on. A model may well not."""
    if (morning := day.steps.get(Step.MORNING)) is None:
        return []
    guessed = any(h.asked is MindKind.MODEL and not h.answer.transcript for h in morning.heard)
    if not guessed or arm.kind(RISK_MANAGER.name, morning.recorded.settings) is MindKind.RULE:
        return []
    return [h.question for h in morning.heard if h.role == RISK_MANAGER.name and not h.asked]


def _downstream(
    recording: Recording, days: Sequence[date], arms: Sequence[Arm], asked: set[str]
) -> set[str]:
    """Who reads the reports of `asked`. A stand-in may agree with the record, as no model would."""
    mornings = (step for day in days for step in recording.steps(day, [Step.MORNING]))
    names = {step.settings.desk for step in mornings} | {arm.desk for arm in arms}
    found = set()
    for desk in (DESKS[name] for name in names if name):
        order = [EARNINGS.name, *(role.name for role in desk.roles), RISK_MANAGER.name]
        first = min((at for at, name in enumerate(order) if name in asked), default=len(order))
        later = order[first + 1 :]
        found |= {name for name in later if ROLES[name].decides or name not in desk.analysts}
    return found
