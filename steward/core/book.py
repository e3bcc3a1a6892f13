"""The account as the sizer and the rules see it at one moment."""

import math
from dataclasses import dataclass, field, replace

from steward.core.instruments import Instrument
from steward.core.prices import Price


@dataclass(frozen=True, slots=True)
class OpenPurchase:
    """A purchase that is cleared or open, valued at the most it can cost."""

    symbol: str
    shares: int
    price: float


@dataclass(frozen=True, slots=True)
class Book:
    """Figures that are missing or not finite are None, and block purchases."""

    cash: float | None
    equity: float | None
    previous_equity: float | None
    instruments: dict[str, Instrument]
    """The universe."""
    prices: dict[str, Price] = field(default_factory=dict)
    """Only sane, fresh ones."""
    shares: dict[str, int] = field(default_factory=dict)
    marks: dict[str, float] = field(default_factory=dict)
    """What a share of each holding is worth: its fresh price, or else the broker's figure."""
    stops: dict[str, float] = field(default_factory=dict)
    purchases: tuple[OpenPurchase, ...] = ()
    sellable: dict[str, int] = field(default_factory=dict)
    """Shares that are certainly held and that no open sale or stop has reserved."""
    untradable: frozenset[str] = frozenset()
    locked: frozenset[str] = frozenset()
    market_open: bool = True
    halted: bool = False
    paused: bool = False
    doubt: str | None = None
    """How the broker's replies disagree with the journal or with one another."""
    set_apart: frozenset[str] = frozenset()
    """Holdings with no price or no agreed count. They count at their last known price."""
    non_members: tuple[str, ...] = ()
    """Those of `instruments` that are outside a point-in-time universe today."""

    def instrument(self, symbol: str) -> Instrument:
        """A holding from outside the universe counts too, in the shared unknown sector."""
        return self.instruments.get(symbol) or Instrument(symbol)

    def weight(self, symbol: str, shares: int) -> float:
        """What that many shares weigh in this book; zero where that cannot be known."""
        price = self.prices[symbol].mid if symbol in self.prices else self.marks.get(symbol)
        return shares * price / self.equity if price and self.equity else 0.0

    def weights(self) -> dict[str, float]:
        return {symbol: self.weight(symbol, shares) for symbol, shares in self.shares.items()}

    def exposures(self) -> list[tuple[Instrument, float]]:
        """The signed exposure of each holding, in money. NaN where its value is unknown."""
        held = ((self.instrument(symbol), shares) for symbol, shares in self.shares.items())
        return [(i, shares * self.marks.get(i.symbol, math.nan) * i.leverage) for i, shares in held]

    def pending_exposures(self) -> list[tuple[Instrument, float]]:
        pending = ((self.instrument(p.symbol), p) for p in self.purchases)
        return [(i, p.shares * p.price * i.leverage) for i, p in pending]

    def with_purchase(self, purchase: OpenPurchase) -> "Book":
        return replace(self, purchases=(*self.purchases, purchase))

    def after_sale(self, symbol: str, shares: int, price: float) -> "Book":
        left = self.shares[symbol] - shares
        held = {s: n for s, n in {**self.shares, symbol: left}.items() if n}
        cash = None if self.cash is None else self.cash + shares * price
        return replace(self, shares=held, cash=cash)
