"""A user's desk or signal in a replay: its recorded answer, or its code if the user named it."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from datetime import date
from functools import cache, partial
from typing import Any, ClassVar

from steward.agents.desks.catalogue import DESKS, ROLES
from steward.agents.inputs import DeskInputs
from steward.agents.mind import AgentRequest, AgentResult
from steward.agents.runner import AgentRunner, UserMinds
from steward.agents.user.mind import UserFunctions, UserMind
from steward.agents.user.names import UserSource, only_recorded
from steward.agents.user.reports import USER_DESK
from steward.day.settings import DaySettings
from steward.errors import InputError
from steward.journal.database import Journal
from steward.journal.prices import recorded_history
from steward.journal.records import MindKind, Outcome, Step
from steward.journal.tables import CallRow, OpinionRow
from steward.market.bars import Bars
from steward.market.calendar import Calendar
from steward.market.sources import BarsInMemory
from steward.replay.arm import Arm, ReplayPlan
from steward.replay.recording import RecordedStep
from steward.replay.step_runner import as_recorded


def user_roles_of(step: RecordedStep) -> set[str]:
    """The roles that the user's code asked in that step."""
    sources = USER_DESK.name, *step.settings.desks.signals
    return {role for role, _ in step.calls}.difference(ROLES, sources)


def recorded_user_roles(journal: Journal) -> set[str]:
    asked = set(journal.values(CallRow.role, step=Step.MORNING)).difference(ROLES, [USER_DESK.name])
    return asked.difference(journal.values(OpinionRow.role, role=asked))  # Those are signals.


def named_by_user(arm: Arm, recorded: str) -> UserSource:
    """What the user has named as the record does. Raises InputError if there is none."""
    if recorded not in arm.user_sources:
        raise InputError(f"This change {only_recorded(recorded)}.")
    return arm.user_sources[arm.user_sources.index(recorded)]


def with_sources(recorded: DaySettings, source: Callable[[str], UserSource]) -> DaySettings:
    """With a source in place of each name of a user's desk or signal."""
    desk = recorded.desk if recorded.desk in DESKS else source(recorded.desk)
    signals = {name: source(each) for name, each in recorded.desks.signals.items()}
    desks = recorded.desks.model_copy(update={"signals": signals})
    return recorded.model_copy(update={"desk": desk, "desks": desks})


@dataclass(frozen=True, slots=True)
class RecordedSources:
    """Gives what a desk or signal gave then. It runs nothing."""

    step: RecordedStep
    kind: ClassVar[MindKind] = MindKind.RULE

    def answer(self, question: AgentRequest[Any, Any]) -> AgentResult[Any]:
        recorded = as_recorded(self.step, question)
        return recorded or AgentResult(Outcome.FAILED, cause="the record holds no such call")


class ReplayedSources:
    """Shared by the arms of one replay."""

    def __init__(self, journal: Journal, plan: ReplayPlan) -> None:
        self.plan, self.functions = plan, UserFunctions()
        self._history = cache(partial(recorded_history, journal))

    def minds(self, step: RecordedStep, arm: Arm) -> UserMinds:
        return partial(_ArmSources, self, step, arm)

    def bars(self, symbols: list[str], through: date, count: int) -> dict[str, Bars]:
        return BarsInMemory(self._history()).bars(symbols, through, count)


@dataclass(frozen=True, slots=True)
class _ArmSources:
    shared: ReplayedSources
    step: RecordedStep
    arm: Arm
    inputs: DeskInputs
    runner: AgentRunner
    kind: ClassVar[MindKind] = MindKind.RULE

    def answer(self, question: AgentRequest[Any, Any]) -> AgentResult[Any]:
        shared, settings, source = self.shared, self.step.settings, question.brief.source
        if not isinstance(source, UserSource):
            recorded = RecordedSources(self.step).answer(question)
            roles = recorded.report.roles if recorded.report else user_roles_of(self.step)
            needed = self._is_reached(source, roles)
            # Against another desk, its roles are asked afresh if they can be, as ours would be.
            rival = any((arm.desk or settings.desk) != settings.desk for arm in shared.plan.arms)
            if not needed and not (source in self.arm.user_sources and roles and rival):
                return recorded
            named = named_by_user(self.arm, source)
            question = replace(question, brief=replace(question.brief, source=named))
        parts = shared.functions, shared.bars, Calendar(settings.market.exchange), settings.desks
        return UserMind(*parts, self.inputs, self.runner).answer(question)

    def _is_reached(self, source: str, roles: Collection[str]) -> bool:
        plan, settings = self.shared.plan, self.step.settings
        if any(arm.alter_inputs for arm in plan.arms) and not source.lower().endswith(".csv"):
            return True
        return any(plan.asks_afresh(role, settings) for role in roles)
