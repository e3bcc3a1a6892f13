"""What a company can do to its shares, as a data source announces it."""

from dataclasses import dataclass
from datetime import date
from enum import StrEnum


class ActionKind(StrEnum):
    SPLIT = "split"
    """Forward or reverse, or a dividend paid in the same shares."""
    DIVIDEND = "dividend"
    SPIN_OFF = "spin_off"
    RENAME = "rename"
    CASH_MERGER = "cash_merger"
    STOCK_MERGER = "stock_merger"


@dataclass(frozen=True, slots=True)
class CorporateAction:
    """It takes effect at the open of `day`. Figures are for each share held the night before."""

    kind: ActionKind
    symbol: str
    day: date
    ratio: float = 1.0
    """Shares received: of `new_symbol` where there is one, else of `symbol` itself."""
    cash: float = 0.0
    new_symbol: str | None = None
