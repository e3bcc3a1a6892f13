"""What differs between markets, and the settings that choose one."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import AfterValidator, Field

from steward.core.section import Section
from steward.market.files.symbols import is_symbol, normal_symbol


@dataclass(frozen=True, slots=True)
class Conventions:
    currency: str = "USD"
    benchmark: str = "SPY"
    lot: int = 1
    """The board lot of a symbol that does not state its own."""
    next_day_selling: bool = False
    """Shares cannot be sold on the day they were bought."""


_CONVENTIONS = {
    "XHKG": Conventions("HKD", "2800.HK", lot=100),
    "XSHG": Conventions("CNY", "510300.SS", lot=100, next_day_selling=True),
}


def _symbol(text: str) -> str:
    if not is_symbol(symbol := normal_symbol(text)):
        raise ValueError('write each symbol on its own, like "AAPL" or "BRK-B"')
    return symbol


def _distinct(symbols: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(symbols))


_Symbol = Annotated[str, AfterValidator(_symbol)]


class MarketSettings(Section):
    """Where the account trades."""

    exchange: str = "XNYS"
    """A calendar name from exchange_calendars, such as XNYS, XHKG or XSHG."""
    benchmark: _Symbol | None = None
    """The symbol that trades are graded against. Unset: SPY, 2800.HK or 510300.SS, by exchange."""
    universe: Annotated[tuple[_Symbol, ...], AfterValidator(_distinct)] = Field((), max_length=5000)
    """The symbols that may be bought. Empty: all in the data folder, or the built-in 101 live."""

    @property
    def conventions(self) -> Conventions:
        return _CONVENTIONS.get(self.exchange, Conventions())

    @property
    def benchmark_symbol(self) -> str:
        return self.benchmark or self.conventions.benchmark
