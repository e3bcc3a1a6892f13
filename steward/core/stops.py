"""Stops only rise, and keep their distance from the price."""

from decimal import Decimal

from steward.core.book import Book
from steward.core.limits import Limits
from steward.core.plan import BarStats, Plan, Stage, StopMove, note
from steward.core.prices import positive, round_down
from steward.core.reasons import Reason

# Shares that arrive without a stop get one this far under the price, until a review raises it.
_FIRST_STOP_DISTANCE = 0.08


def first_stop(price: float) -> Decimal:
    return round_down(price * (1 - _FIRST_STOP_DISTANCE))


def highest_stop(price: float, atr: float, limits: Limits) -> float:
    return price - limits.min_stop_atr * atr


def raise_stop(
    symbol: str,
    asked: float | None,
    book: Book,
    history: BarStats | None,
    limits: Limits,
    stage: Stage,
) -> Plan:
    """Move a holding's stop up to `asked` (None: the default distance), as far as is allowed."""
    held = book.shares[symbol]
    atr = positive(history.atr) if history else None
    if symbol not in book.prices:
        return note(book, symbol, stage, Reason.BAD_PRICE, held, held)
    if atr is None:
        return note(book, symbol, stage, Reason.NO_VOLATILITY, held, held)
    price, current = book.prices[symbol].mid, book.stops.get(symbol, 0.0)
    wanted = positive(asked) or price - limits.stop_atr * atr
    if wanted <= current:
        detail = f"stop {wanted:.2f} is not above {current:.2f}"
        return note(book, symbol, stage, Reason.RAISES_RISK, held, held, detail)
    allowed = min(wanted, highest_stop(price, atr, limits))
    stop = float(round_down(allowed))
    plan = Plan(stops=(StopMove(symbol, stop),) if stop > current else ())
    if allowed < wanted:
        detail = f"{wanted:.2f} -> {max(stop, current):.2f}"
        plan += note(book, symbol, stage, Reason.STOP_FLOOR, held, held, detail)
    return plan
