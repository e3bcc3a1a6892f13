"""The settings that a decision depends on. Each step records them, and playback uses those."""

from pydantic import Field, field_validator

from steward.agents.desks.catalogue import DESKS
from steward.agents.desks.settings import DeskSettings
from steward.core.limits import ExecutionSettings, Guards, Limits
from steward.core.settings_model import SettingsModel
from steward.journal.records import MindKind
from steward.llm.settings import ModelSettings
from steward.market.exchanges import MarketSettings
from steward.memory.layers import Layer

_PANEL_GUARDS = Guards(
    no_adding=True,
    min_confidence=0.5,
    no_contradiction=True,
    max_trades_per_day=3,
    min_hours_between_analyses=2,
    max_vix=35,
    max_volume_share=0.01,
)


class DaySettings(SettingsModel):
    mind: MindKind = MindKind.RULE
    """Who fills the roles: "rule" needs no key, "model" uses the [models] section."""
    rules_apply_learnings: bool = False
    """Rule minds apply typed learnings literally. If false, the rules are a fixed baseline."""
    desk: str = "standard"
    """Which arrangement of roles makes the morning's targets."""
    morning_minutes: int = Field(5, ge=1, le=90)
    """How long after the open the morning plan starts."""
    memory_off: tuple[Layer, ...] = ()
    """Layers of memory that agents do not see."""
    market: MarketSettings = MarketSettings()
    limits: Limits = Limits()
    guards: Guards = Guards()
    execution: ExecutionSettings = ExecutionSettings()
    desks: DeskSettings = DeskSettings()
    models: ModelSettings = ModelSettings()

    @field_validator("desk")
    @classmethod
    def _known_desk(cls, name: str) -> str:
        if name not in DESKS:
            raise ValueError(f"there is no desk {name!r}; choose from {', '.join(DESKS)}")
        return name

    @property
    def active_guards(self) -> Guards:
        """The panel desk turns every guard on, except where the settings say otherwise."""
        if self.desk != "panel" or not self.guards.desk_defaults:
            return self.guards
        return _PANEL_GUARDS.model_copy(update=self.guards.model_dump(exclude_none=True))
