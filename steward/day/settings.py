"""The settings that a decision depends on. Each step records them, and playback uses those."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field

from steward.agents.desks.settings import DeskSettings
from steward.agents.inputs import Mandate
from steward.agents.user.names import SourceName
from steward.core.limits import ExecutionSettings, Guards, Limits
from steward.core.settings_model import SettingsModel
from steward.journal.records import MindKind
from steward.llm.settings import ModelSettings
from steward.market.exchanges import MarketSettings
from steward.memory.layers import Layer
from steward.overrides import allow_only, refuse_keys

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
    desk: SourceName = "standard"
    """What makes the morning's targets: a built-in desk, FILE.py:FUNCTION or FILE.csv."""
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

    @property
    def active_guards(self) -> Guards:
        """The panel desk turns every guard on, except where the settings say otherwise."""
        if self.desk != "panel" or not self.guards.desk_defaults:
            return self.guards
        return _PANEL_GUARDS.model_copy(update=self.guards.model_dump(exclude_none=True))

    @property
    def mandate(self) -> Mandate:
        """The limits that agents are told."""
        limits = self.limits
        return Mandate(
            limits.max_name_weight,
            limits.max_sector_weight,
            limits.max_net_exposure,
            limits.exits_need_trigger,
            limits.risk_per_position,
            limits.stop_atr,
            self.active_guards.earnings_blackout_days,
        )


def check_may_differ(overrides: Mapping[str, Any]) -> None:
    """Refuses what runs that are compared must share: their days, files, servers and caps."""
    why = "cannot differ between runs that are compared. Set it in steward.toml."
    models = (f"models.{name}" for name in ("provider", "small", "middle", "large", "roles"))
    trading = DaySettings.model_fields.keys() - {"models", "market"}
    allow_only(overrides, (*trading, *models, "market.universe", "simulation"), why)
    refuse_keys(overrides, ["desks.factor_file"], why)
