"""What differs between markets, and the settings that choose one."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from typing import Annotated

from pydantic import AfterValidator, Field

from steward.core.settings_model import SettingsModel
from steward.errors import InputError
from steward.market.symbols import is_symbol, normal_symbol


@dataclass(frozen=True, slots=True)
class Conventions:
    zone: str
    currency: str
    benchmark: str
    lot: int = 1
    """The board lot of a symbol that does not state its own."""
    next_day_selling: bool = False
    """Shares cannot be sold on the day they were bought."""


_CONVENTIONS = {
    "XNYS": Conventions("America/New_York", "USD", "SPY"),
    "XHKG": Conventions("Asia/Hong_Kong", "HKD", "2800.HK", lot=100),
    "XSHG": Conventions("Asia/Shanghai", "CNY", "510300.SS", lot=100, next_day_selling=True),
}
_ALIASES = {"NYSE": "XNYS", "XNAS": "XNYS", "NASDAQ": "XNYS", "HKEX": "XHKG", "SSE": "XSHG"}
# Shenzhen keeps Shanghai's hours and rules.
_SUFFIXES = {".HK": "XHKG", ".SS": "XSHG", ".SZ": "XSHG"}


def listed_on(symbol: str) -> str | None:
    """The exchange, where the symbol's ending tells it."""
    return _SUFFIXES.get(symbol[-3:])


def mostly_listed_on(symbols: Collection[str]) -> str | None:
    counts = Counter(map(listed_on, symbols))
    return next((name for name, count in counts.items() if 2 * count > len(symbols)), None)


def conventions_of(exchange: str) -> Conventions:
    return _CONVENTIONS[exchange_code(exchange)]


def exchange_code(name: str) -> str:
    """Any other would need its own currency, benchmark and trading rules."""
    if (code := _ALIASES.get(name.upper(), name.upper())) not in _CONVENTIONS:
        raise InputError(
            f"Unknown exchange {name[:30]!r}. Choose XNYS (the United States), "
            "XHKG (Hong Kong) or XSHG (Shanghai and Shenzhen)."
        )
    return code


def _symbol(text: str) -> str:
    if not is_symbol(symbol := normal_symbol(text)):
        raise ValueError('write each symbol on its own, like "AAPL" or "BRK-B"')
    return symbol


def _distinct(symbols: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(symbols))


_Symbol = Annotated[str, AfterValidator(_symbol)]


class MarketSettings(SettingsModel):
    """Where the account trades."""

    exchange: Annotated[str, AfterValidator(exchange_code)] = "XNYS"
    """XNYS for the United States, XHKG for Hong Kong or XSHG for Shanghai and Shenzhen."""
    benchmark: _Symbol | None = None
    """The symbol that trades are graded against. Unset: SPY, 2800.HK or 510300.SS, by exchange."""
    universe: Annotated[tuple[_Symbol, ...], AfterValidator(_distinct)] = Field((), max_length=5000)
    """The symbols that may be bought. Empty: all in the data folder, or the built-in 101 live."""

    @property
    def conventions(self) -> Conventions:
        return conventions_of(self.exchange)

    @property
    def benchmark_symbol(self) -> str:
        return self.benchmark or self.conventions.benchmark
