"""An arm is one variant in an experiment: the prompts, models, desk and memory it runs with."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import date
from typing import Any

from steward.agents.desks.catalogue import ROLES
from steward.agents.inputs import DeskInputs
from steward.agents.masking.mapping import Masking
from steward.agents.mind import Mind, RuleMind
from steward.agents.models.mind import ModelMind
from steward.agents.prompts import Prompts
from steward.agents.roles.earnings import EARNINGS
from steward.agents.roles.position_reviewer import ReviewBrief
from steward.agents.shortlist import cut_for_account
from steward.agents.user.names import UserSource
from steward.core.intents import Trigger
from steward.day.settings import DaySettings
from steward.errors import InputError
from steward.journal.records import MindKind
from steward.llm.client import ModelClient
from steward.llm.settings import ModelSettings
from steward.memory.layers import Layer
from steward.overrides import Overrides, with_overrides


@dataclass(frozen=True, slots=True)
class Arm:
    """Overrides for a replay. What is None or empty stays as recorded."""

    prompts: Prompts
    models: ModelSettings = field(default_factory=ModelSettings)
    """Always the caller's own, since they say where a key is sent and a record may be foreign."""
    mind: MindKind | None = None
    role_minds: Mapping[str, MindKind] = field(default_factory=dict)
    """Exceptions to `mind`, by the name of the role."""
    desk: str | None = None
    memory_off: frozenset[Layer] = frozenset()
    alter_inputs: Callable[[DeskInputs], DeskInputs] | None = None
    """Changes the morning's inputs before any role sees them."""
    alter_briefs: Mapping[str, Callable[[Any], Any]] = field(default_factory=dict)
    """By the name of the role: changes its brief just before it is asked."""
    rules_apply_learnings: bool | None = None
    overrides: Overrides = field(default_factory=dict)
    """Of the settings that no other field covers, such as limits."""
    user_sources: tuple[UserSource, ...] = ()
    """Named by this command or this home, and so fit to run where the record has the same name."""
    user_roles: frozenset[str] = frozenset()
    masking: Masking | None = None

    def rule_mind(self, recorded: DaySettings) -> Mind:
        return RuleMind.following(self.prompts) if self._applies(recorded) else RuleMind()

    def _applies(self, recorded: DaySettings) -> bool:
        own = self.rules_apply_learnings
        return recorded.rules_apply_learnings if own is None else own

    def kind(self, role: str, recorded: DaySettings) -> MindKind:
        return self.role_minds.get(role) or self.mind or recorded.mind

    def model_roles(self, recorded: DaySettings) -> frozenset[str]:
        """The roles that a model fills, the user's own among them."""
        roles = *ROLES, *self.user_roles
        return frozenset(role for role in roles if self.kind(role, recorded) is MindKind.MODEL)

    def role_config(self, name: str, recorded: DaySettings) -> tuple[object, ...]:
        """All that decides how the role answers a given brief."""
        kind = self.kind(name, recorded)
        if (role := ROLES.get(name)) is None:
            prompt = self.prompts.text(name) if name in self.prompts.roles else None
            return kind, repr(self.models.roles.get(name)), prompt
        model = self.models.config_for(role) if kind is MindKind.MODEL else self._applies(recorded)
        return kind, model, self.prompts.text(role.name)

    def settings(self, recorded: DaySettings) -> DaySettings:
        own = with_overrides(recorded, self.overrides, "--set") if self.overrides else recorded
        return own.model_copy(update={"desk": self.desk}) if self.desk else own

    def under_overrides(self, inputs: DeskInputs, recorded: DaySettings) -> DeskInputs:
        """With the mandate, shortlist and earnings notes that follow from them."""
        own = self.settings(recorded)
        was, now = asdict(recorded.mandate), asdict(own.mandate)
        moved = {name: value for name, value in now.items() if value != was[name]}
        portfolio = replace(inputs.portfolio, mandate=replace(inputs.portfolio.mandate, **moved))
        evidence, size = inputs.evidence, own.desks.shortlist
        notes = () if EARNINGS.name in own.desks.leave_out else evidence.earnings
        if size != recorded.desks.shortlist or notes != evidence.earnings:
            held = [position.symbol for position in portfolio.positions]
            evidence = cut_for_account(evidence, held, notes, inputs.memory.news, size)
        return replace(inputs, evidence=evidence, portfolio=portfolio)

    def altered_inputs(self, inputs: DeskInputs) -> DeskInputs:
        if off := self.memory_off:
            inputs = replace(
                inputs,
                memory=inputs.memory.without(off),
                ratings={} if Layer.HOLDINGS in off else inputs.ratings,
                narrative="" if Layer.NEWS in off else inputs.narrative,
            )
        return self.alter_inputs(inputs) if self.alter_inputs else inputs

    def review(self, brief: ReviewBrief) -> ReviewBrief:
        if Layer.HOLDINGS not in self.memory_off:
            return brief
        # The price target is part of a holding's story, so its trigger goes with it.
        holdings = tuple(
            replace(
                holding,
                age_days=None,
                first_stop=None,
                thesis="",
                invalidation="",
                confirmed_triggers=tuple(
                    t for t in holding.confirmed_triggers if t is not Trigger.TARGET_REACHED
                ),
            )
            for holding in brief.holdings
        )
        return replace(brief, holdings=holdings)


@dataclass(frozen=True, slots=True)
class ReplayPlan:
    """What to replay. `roles` are asked afresh even if the arms treat them alike."""

    days: Sequence[date]
    arms: Sequence[Arm]
    roles: frozenset[str]

    def asks_afresh(self, role: str, recorded: DaySettings) -> bool:
        """Whether the role is asked whatever its question: by name, or as the arms differ in it."""
        return role in self.roles or len({arm.role_config(role, recorded) for arm in self.arms}) > 1


MindFactory = Callable[[Arm, int], Mind]
"""The model of an arm, given a repeat number. Different numbers must give independent answers."""


def model_minds(client: ModelClient) -> MindFactory:
    return lambda arm, repeat: ModelMind(client, arm.models, arm.prompts, repeat)


def check_roles(names: set[str], user_roles: Collection[str] = ()) -> None:
    known = [*ROLES, *sorted(user_roles)]
    if unknown := sorted(names.difference(known)):
        raise InputError(f"No role is called {unknown[0]!r}. Use one of: {', '.join(known)}.")
