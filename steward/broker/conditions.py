"""The simulated broker's settings, and the misbehaviour that tests can switch on."""

from dataclasses import dataclass
from decimal import Decimal
from enum import StrEnum

from pydantic import Field

from steward.broker.protocol import ActivityKind
from steward.core.settings_model import SettingsModel


class SimulationSettings(SettingsModel):
    """The simulated account, used by `simulate` and by `run` without Alpaca keys."""

    starting_cash: Decimal = Field(Decimal(100_000), gt=0, le=10**12, decimal_places=2)
    """In the exchange's currency."""
    spread_bps: float = Field(4.0, ge=0, le=200)
    """From bid to ask. Each trade pays half."""
    fee_bps: float = Field(1.0, ge=0, le=50)
    """Charged on the value of each fill."""
    partial_fill_chance: float = Field(0.1, ge=0, le=1)
    """How often an order fills only in part. The rest can fill within a minute."""
    slow_cancel_chance: float = Field(0.1, ge=0, le=1)
    """How often a cancel takes 5 to 15 seconds, in which the order can still fill."""


class SplitHandling(StrEnum):
    APPLIED = "applied"
    """Shares and stops are restated; other open orders are cancelled."""
    IGNORED = "ignored"
    SHARES_ONLY = "shares_only"
    """Shares are restated and orders are left as they were."""


class Replacing(StrEnum):
    ALLOWED = "allowed"
    NOT_ATTACHED = "not_attached"
    """Refused for a stop that came attached to an entry."""
    REFUSED = "refused"


@dataclass(frozen=True, slots=True)
class BrokerBehaviour:
    """How the simulated broker misbehaves, as real ones are reported to. Fault tests set it."""

    oto_exempt: bool = True
    """Whether an entry with an attached stop, and that stop, escape the wash-trade rule."""
    splits: SplitHandling = SplitHandling.APPLIED
    replacing: Replacing = Replacing.ALLOWED
    unreported: frozenset[ActivityKind] = frozenset()
    """Activities of these kinds are left out of the statement."""
    stuck_cancel_seconds: float = 0
    """Every cancel stays pending at least this long."""
    halted: frozenset[str] = frozenset()
    """Orders in these are taken, but nothing fills and there is no quote."""
    untradable: frozenset[str] = frozenset()
    """Orders in these are refused."""
    position_lag_seconds: float = 0
    """Positions show a fill this long after its order does."""
    proceeds_lag_seconds: float = 0
    """Cash shows a sale this long after it filled. Equity counts it at once."""
