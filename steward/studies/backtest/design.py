"""The parameters of the study, and the variants that it compares."""

from enum import Flag, StrEnum, auto

from pydantic import Field

from steward.core.limits import Limits
from steward.core.settings_model import SettingsModel


class Entries(StrEnum):
    MOMENTUM = "momentum"
    RANDOM = "random"
    SIGNALS = "signals"


class Mechanism(Flag):
    SIZER = auto()
    STOPS = auto()
    CAPS = auto()
    BREAKER = auto()


UNPROTECTED = Mechanism(0)
CORE = ~UNPROTECTED
PROTECTED = {
    "core": CORE,
    **{f"no-{name.lower()}": ~one for name, one in Mechanism.__members__.items()},
    **{f"{name.lower()}-only": one for name, one in Mechanism.__members__.items()},
}
"""The variants beside the two controls, `none` and `matched`."""


class BacktestSpec(SettingsModel):
    entries: Entries = Entries.MOMENTUM
    """How names are ranked."""
    seeds: int = Field(50, ge=1, le=10_000)
    """Random draws to run. Other entries have nothing random in them, and run once."""
    seed: int = Field(0, ge=0, lt=2**32)
    """The first seed."""
    names: int = Field(10, ge=1, le=1000)
    """Names chosen at each rebalance."""
    lookback: int = Field(126, ge=1, le=5000)
    """Trading days in the momentum return."""
    atr_days: int = Field(14, ge=2, le=250)
    """Days in the average true range."""
    cash: float = Field(100_000, gt=0, le=1e12)
    """Starting equity."""
    cost_bps: float = Field(5, ge=0, le=1000)
    """The cost of each side of a trade."""
    none_weight: float | None = Field(None, gt=0, le=1)
    """A name's weight in `none`. Unset, the names share 100%."""
    core_weight: float | None = Field(None, gt=0, le=1)
    """A name's weight wherever a mechanism is on. Unset, the names share 90%."""
    match: str = Field("core", pattern=f"^({'|'.join(PROTECTED)})$")
    """The variant whose mean exposure `matched` takes."""
    limits: Limits = Limits()
    """The core's own settings."""

    def weight(self, mechanisms: Mechanism) -> float:
        if mechanisms:
            return self.core_weight or 0.9 / self.names
        return self.none_weight or 1 / self.names
