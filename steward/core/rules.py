"""The blocking rules, and the only maker of orders that a broker accepts.

A rule refuses or says nothing; it never resizes. Each is judged on the book that would result,
with open purchases counted and open sales not yet credited.
"""

import math
from collections.abc import Callable
from dataclasses import InitVar, dataclass

from steward.core import arithmetic
from steward.core.book import Book, OpenPurchase
from steward.core.instruments import Instrument
from steward.core.limits import Limits
from steward.core.orders import OrderType, Side, Ticket
from steward.core.prices import positive, tick_size
from steward.core.reasons import Reason

# Held back from cash for fees, which are known only after the fill.
FEE_ALLOWANCE = 0.005
# A limit further than this above the ask was not priced from it.
_MAX_PREMIUM = 0.05
_SEAL = object()


@dataclass(frozen=True, slots=True)
class Refusal:
    reason: Reason
    detail: str = ""


@dataclass(frozen=True, slots=True)
class Cleared:
    """An order that has passed the rules. Only `clear` can make one, or a changed copy of one."""

    client_id: str
    ticket: Ticket
    seal: InitVar[object]

    def __post_init__(self, seal: object) -> None:
        if seal is not _SEAL:
            raise TypeError("only steward.core.rules.clear makes a cleared order")


@dataclass(frozen=True, slots=True)
class Purchase:
    """What a rule judges: `book` already counts this purchase among its pending ones."""

    instrument: Instrument
    price: float
    stop: float | None
    book: Book
    limits: Limits


def known_account(p: Purchase) -> Refusal | None:
    book = p.book
    if book.doubt:
        return Refusal(Reason.BAD_ACCOUNT, book.doubt)
    figures = [math.nan if book.cash is None else book.cash, *(v for _, v in book.exposures())]
    if positive(book.equity) and positive(book.previous_equity) and math.isfinite(sum(figures)):
        return None
    return Refusal(Reason.BAD_ACCOUNT)


def not_halted(p: Purchase) -> Refusal | None:
    return Refusal(Reason.HALTED) if p.book.halted else None


def no_daily_loss(p: Purchase) -> Refusal | None:
    equity, previous = p.book.equity or math.nan, p.book.previous_equity or math.nan
    if arithmetic.breaker_trips(equity, previous, p.limits.max_daily_loss):
        return Refusal(Reason.DAILY_LOSS, f"down {1 - equity / previous:.2%}")
    return None


def not_paused(p: Purchase) -> Refusal | None:
    return Refusal(Reason.PAUSED) if p.book.paused else None


def not_locked(p: Purchase) -> Refusal | None:
    return Refusal(Reason.LOCKED) if p.instrument.symbol in p.book.locked else None


def not_set_apart(p: Purchase) -> Refusal | None:
    return Refusal(Reason.SET_APART) if p.instrument.symbol in p.book.set_apart else None


def market_open(p: Purchase) -> Refusal | None:
    return None if p.book.market_open else Refusal(Reason.MARKET_CLOSED)


def in_universe(p: Purchase) -> Refusal | None:
    if p.instrument.symbol in p.book.non_members:
        return Refusal(Reason.NOT_IN_UNIVERSE, "not a member today")
    return None if p.instrument.symbol in p.book.instruments else Refusal(Reason.NOT_IN_UNIVERSE)


def tradable(p: Purchase) -> Refusal | None:
    return Refusal(Reason.NOT_TRADABLE) if p.instrument.symbol in p.book.untradable else None


def sane_price(p: Purchase) -> Refusal | None:
    market = p.book.prices.get(p.instrument.symbol)
    if market and 0 < p.price <= market.ask * (1 + _MAX_PREMIUM):
        return None
    return Refusal(Reason.BAD_PRICE)


def has_stop(p: Purchase) -> Refusal | None:
    market = p.book.prices.get(p.instrument.symbol)
    ceiling = min(p.price, market.bid) if market else p.price
    if p.stop is not None and 0 < p.stop <= ceiling - float(tick_size(1)) + arithmetic.EPSILON:
        return None
    return Refusal(Reason.NO_STOP)


def enough_cash(p: Purchase) -> Refusal | None:
    cost = sum(buy.shares * buy.price for buy in p.book.purchases) * (1 + FEE_ALLOWANCE)
    if p.book.cash is not None and cost <= p.book.cash:
        return None
    return Refusal(Reason.CASH, f"needs {cost:,.0f} of {p.book.cash or 0:,.0f}")


def name_cap(p: Purchase) -> Refusal | None:
    exposure = _gross(p.book, lambda other: other.symbol == p.instrument.symbol)
    return _over(exposure, p.limits.max_name_weight, p.book, Reason.NAME_CAP, p.instrument.symbol)


def sector_cap(p: Purchase) -> Refusal | None:
    sector = p.instrument.sector
    exposure = _gross(p.book, lambda other: other.sector == sector)
    return _over(exposure, p.limits.max_sector_weight, p.book, Reason.SECTOR_CAP, sector)


def net_exposure(p: Purchase) -> Refusal | None:
    # A pending hedge may never fill, so it makes no room for a purchase on the other side.
    same_side = (v for _, v in p.book.pending_exposures() if v * p.instrument.leverage > 0)
    exposure = sum(v for _, v in p.book.exposures()) + sum(same_side)
    if exposure * p.instrument.leverage < 0:
        return None  # It brings net exposure toward zero, even if not yet under the cap.
    return _over(exposure, p.limits.max_net_exposure, p.book, Reason.NET_EXPOSURE, "net")


RULES: tuple[Callable[[Purchase], Refusal | None], ...] = (
    known_account,
    not_halted,
    no_daily_loss,
    not_paused,
    not_locked,
    not_set_apart,
    market_open,
    in_universe,
    tradable,
    sane_price,
    has_stop,
    enough_cash,
    name_cap,
    sector_cap,
    net_exposure,
)


def judge_purchase(
    buy: OpenPurchase, stop: float | None, book: Book, limits: Limits
) -> Refusal | None:
    """The first rule that refuses."""
    instrument = book.instrument(buy.symbol)
    purchase = Purchase(instrument, buy.price, stop, book.with_purchase(buy), limits)
    return next(filter(None, (rule(purchase) for rule in RULES)), None)


def clear(client_id: str, ticket: Ticket, book: Book, limits: Limits) -> Cleared | Refusal:
    """The last look before the broker. A sale or a stop need only not go short."""
    if ticket.shares <= 0:
        return Refusal(Reason.SMALL_CHANGE)
    if ticket.side is Side.SELL:
        free = book.sellable.get(ticket.symbol, 0)
        if ticket.shares > free:
            return Refusal(Reason.SHORT_SALE, f"{ticket.shares} shares of {free}")
    elif ticket.kind is not OrderType.LIMIT or ticket.limit is None:
        return Refusal(Reason.BAD_PRICE, "a purchase needs a limit")
    else:
        buy = OpenPurchase(ticket.symbol, ticket.shares, float(ticket.limit))
        if refusal := judge_purchase(buy, positive(ticket.stop), book, limits):
            return refusal
    return Cleared(client_id, ticket, _SEAL)


def _gross(book: Book, counts: Callable[[Instrument], bool]) -> float:
    return sum(abs(v) for i, v in book.exposures() + book.pending_exposures() if counts(i))


def _over(exposure: float, cap: float, book: Book, reason: Reason, what: str) -> Refusal | None:
    equity = book.equity or math.nan
    if arithmetic.within_cap(exposure, equity, cap):
        return None
    return Refusal(reason, f"{what} would be {exposure / equity:.1%}, limit {cap:.0%}")
