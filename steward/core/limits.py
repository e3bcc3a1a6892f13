"""The settings of the core. They are read once at start and journaled with every step."""

from typing import Self

from pydantic import Field, model_validator

from steward.core.settings_model import SettingsModel


class Limits(SettingsModel):
    """What the account may risk. Ratios are fractions of equity: 0.2 is 20%."""

    risk_per_position: float = Field(0.005, gt=0, le=0.05)
    """Equity that a whole position may lose between its entry and its stop."""
    stop_atr: float = Field(2.0, gt=0, le=10)
    """The default stop, in ATRs under the entry. Also the least distance used for sizing."""
    min_stop_atr: float = Field(1.0, gt=0, le=10)
    """No agent can put a stop closer to the price than this many ATRs."""
    min_trade_weight: float = Field(0.005, ge=0, le=0.05)
    """Smaller changes of weight are not traded. A full exit always is."""
    max_name_weight: float = Field(0.20, gt=0, le=1)
    """Most exposure to one symbol."""
    max_sector_weight: float = Field(0.40, gt=0, le=1)
    """Most exposure to one sector."""
    max_net_exposure: float = Field(0.90, gt=0, le=1)
    """Most net exposure, long or inverse."""
    max_daily_loss: float = Field(0.03, gt=0, le=0.2)
    """The loss since the previous close that blocks purchases and trips the breaker."""
    max_drawdown: float | None = Field(None, gt=0, lt=1)
    """A fall from the highest equity that pauses entries until `steward resume`. Off when unset."""
    collar: float = Field(0.01, gt=0, le=0.03)
    """How far an order may chase the price beyond where it stood at the decision."""
    max_spread: float = Field(0.01, gt=0, le=0.05)
    """A wider quote is ignored in favour of a recent trade."""
    max_price_age_seconds: int = Field(120, gt=0, le=1800)
    """An older quote or trade is not a price."""
    exits_need_trigger: bool = False
    """An agent's sale needs a trigger that code confirms; without one it only tightens the stop."""

    @model_validator(mode="after")
    def _floor_is_inside_the_default(self) -> Self:
        if self.min_stop_atr > self.stop_atr:
            raise ValueError("min_stop_atr must not exceed stop_atr")
        return self


class Guards(SettingsModel):
    """Further rules on purchases, for any desk. Each is off when unset; none blocks a sale."""

    desk_defaults: bool = True
    """Let the panel desk turn on each guard that is not set here."""
    cooldown_days: int | None = Field(None, ge=0, le=250)
    """Refuse a stopped-out symbol for this many more sessions. That same day it always is."""
    no_adding: bool | None = None
    """Refuse to add to a holding."""
    min_confidence: float | None = Field(None, ge=0, le=1)
    """Refuse a purchase proposed with less confidence, or with none stated."""
    no_contradiction: bool | None = None
    """Refuse a purchase whose analysts left a major contradiction unresolved."""
    max_trades_per_day: int | None = Field(None, ge=1)
    """Refuse purchases once this many trades were decided that day, sales included."""
    min_hours_between_analyses: float | None = Field(None, gt=0, le=24 * 30)
    """Refuse a purchase of a symbol that was already analysed this recently."""
    max_vix: float | None = Field(None, gt=0)
    """Refuse purchases while VIX is above this level. An unknown VIX refuses too."""
    max_volume_share: float | None = Field(None, gt=0, le=1)
    """Refuse an order above this fraction of the symbol's mean daily volume."""
    earnings_blackout_days: int | None = Field(None, ge=0, le=60)
    """Refuse a purchase this many sessions or fewer before a known earnings report. 0: that day."""


class ExecutionSettings(SettingsModel):
    """How the planner works an order."""

    cross_bps: float = Field(5.0, ge=0, le=100)
    """How far through the quote a limit order is priced."""
    reprice_seconds: int = Field(15, ge=5, le=300)
    """An unfilled limit order is cancelled and priced again after this long."""
    deadline_minutes: int = Field(30, ge=1, le=120)
    """An agent's trade is given up after this long. Protective sales have no deadline."""
    retry_seconds: int = Field(30, ge=5, le=600)
    """The pause after the broker refuses an order."""
