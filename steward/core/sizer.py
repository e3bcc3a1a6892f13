"""Turns target weights into whole shares."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from steward.core import arithmetic
from steward.core.book import Book
from steward.core.exits import Triggers, discretionary_sale
from steward.core.intents import Target
from steward.core.limits import Limits
from steward.core.plan import Adjustment, History, Plan, Stage, Trade, note
from steward.core.prices import positive
from steward.core.reasons import Reason
from steward.core.stops import highest_stop

# A price this many times above or below the last close is likelier a split that nobody announced
# than a price, and the ATR says nothing about it.
_MAX_JUMP = 1.8


@dataclass(frozen=True, slots=True)
class _Budget:
    shares: int
    stop: float
    distance: float
    too_tight: float | None
    """The stop that was asked for, where it had to be moved back."""


def size(
    targets: Sequence[Target],
    book: Book,
    history: Mapping[str, History],
    triggers: Triggers,
    limits: Limits,
) -> Plan:
    """Each position is the smaller of its target weight and its risk budget."""
    mentions = Counter(target.symbol for target in targets)
    plan = Plan()
    for target in targets:
        if mentions[target.symbol] > 1 or not 0 <= target.weight <= 1:
            held = book.shares.get(target.symbol, 0)
            plan += note(book, target.symbol, Stage.SIZER, Reason.BAD_TARGET, held, held)
        else:
            plan += _size_one(target, book, history.get(target.symbol), triggers, limits)
    return plan


def _size_one(
    target: Target, book: Book, history: History | None, triggers: Triggers, limits: Limits
) -> Plan:
    symbol, held = target.symbol, book.shares.get(target.symbol, 0)
    confirmed = target.trigger in triggers.get(symbol, ())
    if target.weight == 0:
        return discretionary_sale(symbol, 0, confirmed, book, history, limits, Stage.SIZER)
    equity, price = positive(book.equity), _sane_price(symbol, book, history)
    if equity is None or price is None:
        return _unsized(target, book, _what_is_missing(symbol, book))

    wanted = _shares_wanted(target, book, equity, price, limits)
    atr = positive(history.atr) if history else None
    budget = _budget(target, book, equity, price, atr, limits) if atr else None
    if wanted < held and (budget is None or wanted <= budget.shares):
        if not arithmetic.worth_trading(wanted - held, price, equity, limits.min_trade_weight):
            return note(book, symbol, Stage.SIZER, Reason.SMALL_CHANGE, wanted, held)
        return discretionary_sale(symbol, wanted, confirmed, book, history, limits, Stage.SIZER)
    if budget is None:
        return _unsized(target, book, Reason.NO_VOLATILITY) if wanted > held else Plan()
    return _within_budget(target, wanted, budget, book, equity, price, limits)


def _shares_wanted(target: Target, book: Book, equity: float, price: float, limits: Limits) -> int:
    """A purchase is counted at the top of the collar, so it still fits its caps when it fills."""
    held, lot = book.shares.get(target.symbol, 0), book.instrument(target.symbol).lot
    at_price = arithmetic.shares_for_weight(target.weight, equity, price)
    if at_price < held:
        return at_price // lot * lot
    at_most = arithmetic.shares_for_weight(target.weight, equity, price * (1 + limits.collar))
    return max(held, at_most // lot * lot)


def _budget(
    target: Target, book: Book, equity: float, price: float, atr: float, limits: Limits
) -> _Budget:
    asked = positive(target.stop) or price - limits.stop_atr * atr
    allowed = min(asked, highest_stop(price, atr, limits))
    stop = max(allowed, book.stops.get(target.symbol, allowed))
    distance = arithmetic.risk_per_share(price, stop, atr, limits.stop_atr)
    shares = arithmetic.shares_for_risk(limits.risk_per_position, equity, distance)
    # Stops only rise, so naming a wide one can rule out a top-up but is no way to force a sale.
    usual = arithmetic.shares_for_risk(limits.risk_per_position, equity, limits.stop_atr * atr)
    shares = max(shares, min(usual, book.shares.get(target.symbol, 0)))
    return _Budget(shares, stop, distance, asked if allowed < asked else None)


def _within_budget(
    target: Target,
    wanted: int,
    budget: _Budget,
    book: Book,
    equity: float,
    price: float,
    limits: Limits,
) -> Plan:
    symbol, held = target.symbol, book.shares.get(target.symbol, 0)
    lot, stop, distance = book.instrument(symbol).lot, budget.stop, budget.distance
    shares = wanted if wanted <= budget.shares else budget.shares // lot * lot
    if lot > 1 and not held and not shares:
        cost = lot * price
        detail = f"a lot of {lot:,} shares costs {cost:,.0f}, {cost / equity:.1%} of equity"
        detail += f", and risks {lot * distance / equity:.2%}"
        return _unsized(target, book, Reason.BOARD_LOT, detail)

    plan = Plan()
    if shares < wanted:
        detail = f"{wanted} -> {shares} shares at {distance:.2f} of risk each"
        plan += note(book, symbol, Stage.SIZER, Reason.RISK_BUDGET, wanted, shares, detail)
    if not arithmetic.worth_trading(shares - held, price, equity, limits.min_trade_weight):
        if shares != held:
            return plan + note(book, symbol, Stage.SIZER, Reason.SMALL_CHANGE, shares, held)
        return plan if held or wanted else _unsized(target, book, Reason.SMALL_CHANGE)
    if shares < held:
        return plan + Plan((Trade(symbol, held, shares, price, target=target),))
    if budget.too_tight:
        detail = f"{budget.too_tight:.2f} -> {stop:.2f}"
        plan += note(book, symbol, Stage.SIZER, Reason.STOP_FLOOR, shares, shares, detail)
    return plan + Plan((Trade(symbol, held, shares, price, stop, distance, target=target),))


def _sane_price(symbol: str, book: Book, history: History | None) -> float | None:
    price = positive(book.prices[symbol].mid) if symbol in book.prices else None
    if price and history and not history.close / _MAX_JUMP < price < history.close * _MAX_JUMP:
        return None
    return price


def _what_is_missing(symbol: str, book: Book) -> Reason:
    if positive(book.equity) is None:
        return Reason.BAD_ACCOUNT
    return Reason.BAD_PRICE if symbol in book.instruments else Reason.NOT_IN_UNIVERSE


def _unsized(target: Target, book: Book, reason: Reason, detail: str = "") -> Plan:
    """Missing input leaves the position as it is."""
    kept = book.weight(target.symbol, book.shares.get(target.symbol, 0))
    adjustment = Adjustment(target.symbol, Stage.SIZER, reason, target.weight, kept, detail)
    return Plan(adjustments=(adjustment,))
