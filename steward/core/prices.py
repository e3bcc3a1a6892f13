"""Which quotes count as a price, and how a computed price becomes one a broker accepts."""

import math
from dataclasses import dataclass
from datetime import datetime
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal

_CENT = Decimal("0.01")
_SUB_DOLLAR_TICK = Decimal("0.0001")


@dataclass(frozen=True, slots=True)
class Quote:
    """What a source said, however stale or absurd. A missing side is None or zero."""

    bid: float | None = None
    ask: float | None = None
    quoted_at: datetime | None = None
    last: float | None = None
    traded_at: datetime | None = None


@dataclass(frozen=True, slots=True)
class Price:
    """A quote that is fit to trade on."""

    bid: float
    ask: float

    @property
    def mid(self) -> float:
        return (self.bid + self.ask) / 2


def positive(value: float | Decimal | None) -> float | None:
    """The value if it is a finite number above zero."""
    number = math.nan if value is None else float(value)
    return number if 0 < number < math.inf else None


def usable_price(
    quote: Quote, now: datetime, max_age_seconds: float, max_spread: float
) -> Price | None:
    """A fresh, two-sided, narrow quote; failing that a fresh trade; failing that nothing."""
    bid, ask = quote.bid, quote.ask
    if bid and ask and 0 < bid <= ask < math.inf:
        narrow = ask - bid <= max_spread * bid
        if narrow and _is_fresh(quote.quoted_at, now, max_age_seconds):
            return Price(bid, ask)
    if (last := positive(quote.last)) and _is_fresh(quote.traded_at, now, max_age_seconds):
        return Price(last, last)
    return None


def _is_fresh(at: datetime | None, now: datetime, max_age_seconds: float) -> bool:
    return at is not None and abs((now - at).total_seconds()) <= max_age_seconds


def tick_size(price: float | Decimal) -> Decimal:
    return _CENT if price >= 1 else _SUB_DOLLAR_TICK


def round_down(price: float) -> Decimal:
    return _exact(price).quantize(tick_size(price), ROUND_FLOOR)


def round_up(price: float) -> Decimal:
    return _exact(price).quantize(tick_size(price), ROUND_CEILING)


def _exact(price: float) -> Decimal:
    # Eight places drop binary noise, which would otherwise round 0.1 + 0.2 up to 0.31.
    return Decimal(f"{price:.8f}")
