"""What can be traded."""

from dataclasses import dataclass

UNKNOWN_SECTOR = "unknown"


@dataclass(frozen=True, slots=True)
class Instrument:
    """A stock or fund. `symbol` is upper case, with a hyphen before a share class (BRK-B)."""

    symbol: str
    name: str = ""
    sector: str = UNKNOWN_SECTOR
    is_fund: bool = False
    leverage: float = 1.0
    """Exposure for each unit of money held: -3 for a triple inverse fund."""
    lot: int = 1
    """Shares in a board lot."""
