"""What the steps know of the account. They read the order writer's view, never the broker."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from steward.core.book import Book
from steward.core.limits import Limits
from steward.core.prices import Price, usable_price
from steward.errors import SourceDown
from steward.journal.records import Snapshot
from steward.market.clock import Clock
from steward.market.sources import QuoteSource


@dataclass(frozen=True)
class AccountView:
    at: datetime
    book: Book
    make_snapshot: Callable[[], Snapshot]
    """Most ticks' snapshots are never read."""

    @cached_property
    def snapshot(self) -> Snapshot:
        return self.make_snapshot()


def fresh_prices(
    quotes: QuoteSource, symbols: Sequence[str], clock: Clock, limits: Limits
) -> dict[str, Price]:
    """A symbol with no sane, fresh price is left out, and the rules then refuse to buy it."""
    try:
        quoted = quotes.quotes(list(dict.fromkeys(symbols)))
    except SourceDown:
        return {}
    now, age, spread = clock.now(), limits.max_price_age_seconds, limits.max_spread
    return {s: price for s, q in quoted.items() if (price := usable_price(q, now, age, spread))}
