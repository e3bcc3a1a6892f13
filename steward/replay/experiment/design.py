"""Builds an experiment's baseline and candidate arms from the change that is asked for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date

from steward.agents.desks.catalogue import ROLES
from steward.agents.masking.mapping import Masking
from steward.agents.prompts import Prompts
from steward.agents.user.names import UserSource
from steward.day.settings import DaySettings, check_may_differ
from steward.errors import InputError
from steward.journal.records import MindKind
from steward.llm.prices import required_price
from steward.llm.settings import ModelConfig, ModelSettings
from steward.memory.layers import Layer
from steward.overrides import (
    Overrides,
    describe,
    refuse_keys,
    refuse_repeated_flags,
    with_overrides,
)
from steward.replay.arm import Arm, ReplayPlan, check_roles

NO_CHANGE = "no change"
_OF_THE_RECORD = "market", "morning_minutes", "simulation.starting_cash"
_BEYOND_ONE_STEP = (
    "execution",
    "simulation",
    "limits.max_daily_loss",
    "limits.max_drawdown",
    "limits.collar",
    "limits.max_spread",
    "limits.max_price_age_seconds",
    "guards.cooldown_days",
    "guards.min_hours_between_analyses",
)


@dataclass(frozen=True, slots=True)
class ExperimentChange:
    bases: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """By role, a file's name and its text, in place of its base prompt. Its learnings stay."""
    revision: tuple[str, Prompts] | None = None
    """A revision's name and its prompts."""
    model: str | None = None
    mind: MindKind | None = None
    """Alone, it is the change. With another change it holds for both arms."""
    desk: str | None = None
    memory_off: frozenset[Layer] = frozenset()
    roles: frozenset[str] = frozenset()
    """Limits `revision`, `model` and a lone `mind` to these, and has them asked afresh."""
    overrides: Overrides = field(default_factory=dict)
    """Of the candidate's settings."""
    user_sources: tuple[UserSource, ...] = ()
    user_roles: frozenset[str] = frozenset()
    """As an `Arm` has them."""
    mask: bool = False
    """Like `mind`: alone it is the change, and with another it holds for both arms."""

    def __post_init__(self) -> None:
        check_roles({*self.roles, *self.bases}, self.user_roles)
        refuse_repeated_flags(self.overrides, desk=self.desk, mind=self.mind)
        if self.model and self.mind is MindKind.RULE:
            raise InputError("Rules use no model. Leave out either --model or --mind rule.")
        if self.mask and self.mind is MindKind.RULE:
            raise InputError("Rules remember no history. Leave out either --mask or --mind rule.")

    @property
    def beyond_mind(self) -> bool:
        named = self.bases, self.revision, self.model, self.desk, self.memory_off, self.overrides
        return any(named)


@dataclass(frozen=True, slots=True)
class ExperimentDesign:
    baseline: Arm
    candidate: Arm
    roles: frozenset[str]
    baseline_label: str
    candidate_label: str

    @property
    def arms(self) -> tuple[Arm, Arm, Arm]:
        """The baseline, its rerun and the candidate."""
        return self.baseline, self.baseline, self.candidate

    def open_loop(self, days: Sequence[date]) -> ReplayPlan:
        """Refuses a setting that acts only through orders or earlier days, and would look inert."""
        why = "has no effect while each step starts from the recorded book. Add --closed-loop."
        refuse_keys(self.candidate.overrides, _BEYOND_ONE_STEP, why)
        return ReplayPlan(days, self.arms, self.roles)

    @property
    def changed_prompts(self) -> dict[str, str]:
        """The candidate's prompts that differ from the baseline's."""
        old, new = self.baseline.prompts, self.candidate.prompts
        changed = [role for role in ROLES if new.text(role) != old.text(role)]
        changed += [role for role in new.roles if role not in old.roles]
        return {role: new.text(role) for role in changed}


def design(
    change: ExperimentChange,
    prompts: Prompts,
    models: ModelSettings,
    recorded: DaySettings = DaySettings(),  # noqa: B008 - it is frozen
) -> ExperimentDesign:
    """Builds the arms. The baseline has `prompts`, `models`, and the rest as recorded.

    Overrides are checked against `recorded`, whose class says which settings there are.
    """
    shared = change.mind if change.beyond_mind else None
    shared, masking = (MindKind.MODEL, Masking.MASKED) if change.mask else (shared, None)
    baseline = Arm(
        prompts,
        models,
        shared,
        user_sources=change.user_sources,
        user_roles=change.user_roles,
        masking=masking,
    )
    candidate = replace(
        baseline,
        prompts=_prompts(change, prompts),
        desk=change.desk,
        memory_off=change.memory_off,
    )
    chosen = change.roles or [*ROLES, *sorted(change.user_roles)]
    kind = MindKind.MODEL if change.model else change.mind
    if kind and kind is not shared:
        candidate = replace(candidate, role_minds=dict.fromkeys(chosen, kind))
    if change.model:
        provider = models.provider_of(change.model, ROLES.values())
        required_price(change.model, provider, models)
        update = {"model": change.model, "provider": provider}
        choices = {
            role: models.roles.get(role, ModelConfig()).model_copy(update=update) for role in chosen
        }
        chosen_models = models.model_copy(update={"roles": models.roles | choices})
        candidate = replace(candidate, models=chosen_models)
    if change.overrides:
        candidate = _overridden(candidate, change.overrides, recorded)
    if change.revision and not change.roles and candidate == baseline:
        raise InputError(
            f"Revision {change.revision[0]} has the prompts now in force, which are the baseline. "
            "Name another: --revision HEAD~1 shows what undoing the last commit would change."
        )
    minds = f"{shared} minds" if shared else "the recorded kind of mind"
    if change.mask and change.beyond_mind:
        minds += ", masked"
    elif change.mask:
        baseline = replace(baseline, masking=Masking.CLEAR)
        minds += ", on the candidate's evidence unmasked"
    return ExperimentDesign(
        baseline,
        candidate,
        change.roles.union(change.bases),
        f"the prompts in force, with {minds}",
        _label(change),
    )


def _overridden(arm: Arm, overrides: Overrides, recorded: DaySettings) -> Arm:
    """A setting that the arm has a field for goes there, where a replay looks for it."""
    own = with_overrides(recorded.model_copy(update={"models": arm.models}), overrides, "--set")
    check_may_differ(overrides)
    refuse_keys(overrides, _OF_THE_RECORD, "is part of the record. Try it with `steward simulate`.")
    fields = ("mind", "desk", "models", "rules_apply_learnings")
    return replace(
        arm,
        **{name: getattr(own, name) for name in fields if name in overrides},
        memory_off=arm.memory_off.union(own.memory_off if "memory_off" in overrides else ()),
        overrides={name: value for name, value in overrides.items() if name not in fields},
    )


def _prompts(change: ExperimentChange, prompts: Prompts) -> Prompts:
    if change.revision and not change.roles:
        prompts = change.revision[1]
    elif change.revision:
        for role in change.roles - change.user_roles:
            prompts = prompts.with_parts(role, *change.revision[1].parts(role))
    for role, (_, text) in change.bases.items():
        replaced = prompts.with_user_role if role in change.user_roles else prompts.with_base
        prompts = replaced(role, text)
    return prompts


def _label(change: ExperimentChange) -> str:
    whom = f" for {', '.join(sorted(change.roles))}" if change.roles else ""
    said = [f"{file} for {role}" for role, (file, _) in sorted(change.bases.items())]
    if change.revision:
        said.append(f"the prompts of revision {change.revision[0]}{whom}")
    if change.model:
        said.append(f"the model {change.model}{whom}")
    if change.desk:
        said.append(f"the {change.desk} desk")
    if change.memory_off:
        said.append(f"memory without {', '.join(sorted(change.memory_off))}")
    if change.overrides:
        said.append(describe(change.overrides))
    if change.mask:
        said.append("masked")
    if change.mind and not said:
        said.append(f"{change.mind} minds{whom}")
    return "; ".join(said) or NO_CHANGE
