"""What stands for each symbol, and the price that its own are rebased to."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import ClassVar

from steward.core.instruments import Instrument
from steward.errors import InputError

PREFIX = "ASSET_"
UNLISTED = f"{PREFIX}0"
"""Stands for any symbol that the mask lacks. Nothing maps back from it."""
_INDEX = 100


class Masking(StrEnum):
    MASKED = "masked"
    CLEAR = "clear"
    """The evidence of a masked run, with its names, dates and prices. Masking is tested on it."""


def unmaskable(source: str) -> InputError:
    """For a user's desk or signal."""
    return InputError(
        f"{source} cannot be masked: your own code and files see real names, dates and prices, and "
        "could pass them to a model. Use one of Steward's desks without signals, or no mask."
    )


@dataclass(frozen=True, slots=True)
class Alias:
    text: str
    company: str = ""
    base: float | None = None
    """The price that reads as 100. None until the symbol has had one."""


@dataclass(frozen=True, slots=True)
class Mask:
    """A step records it, so that its replies can be mapped back again."""

    journal_key: ClassVar[str] = "Mask"

    seed: int
    masking: Masking = Masking.MASKED
    aliases: dict[str, Alias] = field(default_factory=dict)

    @property
    def hides(self) -> bool:
        return self.masking is Masking.MASKED

    def covering(self, instruments: Iterable[Instrument], prices: Mapping[str, float]) -> "Mask":
        """With the symbols and bases that it lacks. Those that it has never change."""
        names = dict.fromkeys(prices, "") | {each.symbol: each.name for each in instruments}
        aliases = dict(self.aliases)
        for symbol in sorted(names.keys() - aliases.keys(), key=self.draw):
            aliases[symbol] = Alias(f"{PREFIX}{len(aliases) + 1}", names[symbol])
        for symbol, price in prices.items():
            if aliases[symbol].base is None and price > 0:
                aliases[symbol] = replace(aliases[symbol], base=price)
        return replace(self, aliases=aliases)

    def after_splits(self, ratios: Mapping[str, float]) -> "Mask":
        """A price that fell to a tenth overnight would name the company and the day."""
        split = {
            symbol: replace(alias, base=alias.base / ratios[symbol])
            for symbol, alias in self.aliases.items()
            if alias.base and symbol in ratios
        }
        return replace(self, aliases=self.aliases | split)

    def draw(self, about: object) -> int:
        """A random number that depends only on the seed and on `about`."""
        return int.from_bytes(hashlib.sha256(f"{self.seed} {about}".encode()).digest()[:8])

    def alias(self, symbol: str) -> str:
        return self.aliases[symbol].text if symbol in self.aliases else UNLISTED

    def symbol(self, alias: str) -> str | None:
        return next((symbol for symbol, own in self.aliases.items() if own.text == alias), None)

    def rebased(self, symbol: str, price: float) -> float | None:
        """Rounded, since the steps of an exact one would show the size of a cent."""
        base = self._base(symbol)
        return float(f"{price * _INDEX / base:.5g}") if base else None

    def real_price(self, symbol: str, rebased: float) -> float | None:
        base = self._base(symbol)
        return float(f"{rebased * base / _INDEX:.7g}") if base else None

    def _base(self, symbol: str) -> float | None:
        return self.aliases[symbol].base if symbol in self.aliases else None
