"""A user's desk or signal in a replay: its recorded answer, or its code if the user named it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cache, partial
from typing import Any, ClassVar

from steward.agents.desks.catalogue import ROLES
from steward.agents.inputs import DeskInputs
from steward.agents.mind import AgentRequest, AgentResult
from steward.agents.runner import AgentRunner, UserMinds
from steward.agents.user.mind import UserFunctions, UserMind
from steward.agents.user.names import UserSource
from steward.agents.user.reports import USER_DESK
from steward.errors import InputError
from steward.journal.database import Journal
from steward.journal.history import recorded_history
from steward.journal.records import MindKind, Outcome, Step
from steward.journal.tables import CallRow, OpinionRow
from steward.market.bars import Bars
from steward.market.calendar import Calendar
from steward.replay.arm import Arm
from steward.replay.recording import RecordedStep
from steward.replay.runner import as_recorded


def user_roles_of(step: RecordedStep) -> set[str]:
    """The roles that the user's code asked in that step."""
    sources = USER_DESK.name, *step.settings.desks.signals
    return {role for role, _ in step.calls}.difference(ROLES, sources)


def recorded_user_roles(journal: Journal) -> set[str]:
    asked = set(journal.values(CallRow.role, step=Step.MORNING)).difference(ROLES, [USER_DESK.name])
    return asked.difference(journal.values(OpinionRow.role, role=asked))  # Those are signals.


@dataclass(frozen=True, slots=True)
class RecordedSources:
    """Gives what a desk or signal gave then. It runs nothing."""

    step: RecordedStep
    kind: ClassVar[MindKind] = MindKind.RULE

    def answer(self, question: AgentRequest[Any, Any]) -> AgentResult[Any]:
        recorded = as_recorded(self.step, question)
        return recorded or AgentResult(Outcome.FAILED, cause="the record holds no such call")


class ReplayedSources:
    """Shared by the arms of one replay. `roles` are asked afresh whatever the arms."""

    def __init__(self, journal: Journal, arms: Sequence[Arm], roles: Collection[str]) -> None:
        self.arms, self.roles, self.functions = arms, roles, UserFunctions()
        self._history = cache(partial(recorded_history, journal))

    def minds(self, step: RecordedStep, arm: Arm) -> UserMinds:
        return partial(_ArmSources, self, step, arm)

    def bars(self, symbols: list[str], through: date, count: int) -> dict[str, Bars]:
        history = self._history()
        return {s: history[s].through(through, count) for s in symbols if s in history}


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
            named = next((each for each in self.arm.user_sources if each == source), None)
            needed = self._is_reached(source, roles)
            # Against another desk, its roles are asked afresh if they can be, as ours would be.
            rival = any((arm.desk or settings.desk) != settings.desk for arm in shared.arms)
            if not needed and not (named and roles and rival):
                return recorded
            if named is None:
                raise InputError(
                    f"This change needs the code of {source[:100]!r}, and code is never run "
                    "because a record names it. If you trust it, name it with --desk or in "
                    "steward.toml."
                )
            question = replace(question, brief=replace(question.brief, source=named))
        parts = shared.functions, shared.bars, Calendar(settings.market.exchange), settings.desks
        return UserMind(*parts, self.inputs, self.runner).answer(question)

    def _is_reached(self, source: str, roles: Collection[str]) -> bool:
        arms, settings = self.shared.arms, self.step.settings
        if any(arm.alter_inputs for arm in arms) and not source.lower().endswith(".csv"):
            return True
        return any(
            role in self.shared.roles or len({arm.role_config(role, settings) for arm in arms}) > 1
            for role in roles
        )
