"""Turns target weights into whole shares."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from steward.core import arithmetic
from steward.core.book import Book
from steward.core.exits import Triggers, discretionary_sale
from steward.core.intents import Target
from steward.core.limits import Limits
from steward.core.plan import Adjustment, BarStats, Plan, Stage, Trade, note
from steward.core.prices import positive
from steward.core.reasons import Reason
from steward.core.stops import highest_stop

# A price this many times above or below the last close is likelier a split that nobody announced
# than a price, and the ATR says nothing about it.
_MAX_JUMP = 1.8
# Desks are shown weights to four places.
_SHOWN_PRECISION = 0.0001


@dataclass(frozen=True, slots=True)
class _RiskBudget:
    shares: int
    stop: float
    distance: float
    too_tight: float | None
    """The stop that was asked for, where it had to be moved back."""
    outgrown: bool
    """The holding is far enough over the budget to be trimmed."""


def size(
    targets: Sequence[Target],
    book: Book,
    history: Mapping[str, BarStats],
    triggers: Triggers,
    limits: Limits,
    shown: Mapping[str, float] | None = None,
) -> Plan:
    """Each position is the smaller of its target weight and its risk budget.

    `shown` has the holdings' weights as the desk saw them, which may be minutes older than `book`.
    """
    mentions = Counter(target.symbol for target in targets)
    plan = Plan()
    for target in targets:
        symbol = target.symbol
        if mentions[symbol] > 1 or not 0 <= target.weight <= 1:
            held = book.shares.get(symbol, 0)
            plan += note(book, symbol, Stage.SIZER, Reason.BAD_TARGET, held, held)
        else:
            seen = shown.get(symbol) if shown else None
            plan += _size_one(target, seen, book, history.get(symbol), triggers, limits)
    return plan


def _size_one(
    target: Target,
    shown: float | None,
    book: Book,
    history: BarStats | None,
    triggers: Triggers,
    limits: Limits,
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
    asked = _is_asked_for(wanted, target, shown, book, equity, price, limits)
    # Under the exit policy, naming a holding that has outgrown its budget is no way to sell it.
    may_trim = confirmed or not limits.exits_need_trigger
    if asked and wanted < held and (budget is None or wanted <= budget.shares or not may_trim):
        return discretionary_sale(symbol, wanted, confirmed, book, history, limits, Stage.SIZER)
    if budget and budget.outgrown and may_trim:
        return _trim(target, wanted if wanted > budget.shares else held, budget, book, price)
    tradable = arithmetic.worth_trading(wanted - held, price, equity, limits.min_trade_weight)
    if tradable and not asked:
        return _unsized(target, book, Reason.SMALL_CHANGE)
    if wanted < held and (budget is None or wanted <= budget.shares):
        return note(book, symbol, Stage.SIZER, Reason.SMALL_CHANGE, wanted, held)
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


def _is_asked_for(
    wanted: int,
    target: Target,
    shown: float | None,
    book: Book,
    equity: float,
    price: float,
    limits: Limits,
) -> bool:
    """Whether the desk meant the move to `wanted`, or rounding or a later price made it."""
    held, lot = book.shares.get(target.symbol, 0), book.instrument(target.symbol).lot
    if shown:
        change = target.weight - shown if wanted > held else shown - target.weight
        if change < max(limits.min_trade_weight, _SHOWN_PRECISION) - arithmetic.EPSILON:
            return False
    excess = held - target.weight * equity / price
    return wanted > held or arithmetic.worth_selling(
        excess, lot, price, equity, limits.min_trade_weight
    )


def _budget(
    target: Target, book: Book, equity: float, price: float, atr: float, limits: Limits
) -> _RiskBudget:
    held, lot = book.shares.get(target.symbol, 0), book.instrument(target.symbol).lot
    asked = positive(target.stop) or price - limits.stop_atr * atr
    allowed = min(asked, highest_stop(price, atr, limits))
    stop = max(allowed, book.stops.get(target.symbol, allowed))
    distance = arithmetic.risk_per_share(price, stop, atr, limits.stop_atr)
    # A holding that is set apart may be gone or worthless, so no new risk is taken against it.
    doubtful = sum(book.shares.get(s, 0) * book.marks.get(s, 0) for s in sorted(book.set_apart))
    shares = arithmetic.shares_for_risk(limits.risk_per_position, equity - doubtful, distance)
    # Stops only rise, so naming a wide one can rule out a top-up but is no way to force a sale.
    usual = arithmetic.shares_for_risk(limits.risk_per_position, equity, limits.stop_atr * atr)
    shares = max(shares, min(usual, held))
    excess = held - limits.risk_per_position * equity / (limits.stop_atr * atr)
    outgrown = arithmetic.worth_selling(excess, lot, price, equity, limits.min_trade_weight)
    return _RiskBudget(shares, stop, distance, asked if allowed < asked else None, outgrown)


def _trim(target: Target, wanted: int, budget: _RiskBudget, book: Book, price: float) -> Plan:
    symbol, lot = target.symbol, book.instrument(target.symbol).lot
    shares = budget.shares // lot * lot
    sale = Trade(symbol, book.shares[symbol], shares, price, target=target)
    return _cut_to_budget(symbol, wanted, shares, budget, book) + Plan((sale,))


def _within_budget(
    target: Target,
    wanted: int,
    budget: _RiskBudget,
    book: Book,
    equity: float,
    price: float,
    limits: Limits,
) -> Plan:
    """A purchase, or why there is none. It never sells."""
    symbol, held = target.symbol, book.shares.get(target.symbol, 0)
    lot, stop, distance = book.instrument(symbol).lot, budget.stop, budget.distance
    shares = wanted if wanted <= budget.shares else budget.shares // lot * lot
    if not held and not shares:
        unit, cost = f"a lot of {lot:,} shares" if lot > 1 else "a share", lot * price
        detail = f"{unit} costs {cost:,.0f}, {cost / equity:.1%} of equity"
        detail += f", and risks {lot * distance / equity:.2%}"
        return _unsized(target, book, Reason.BOARD_LOT if lot > 1 else Reason.ONE_SHARE, detail)

    if not arithmetic.worth_trading(shares - held, price, equity, limits.min_trade_weight):
        plan = _cut_to_budget(symbol, wanted, shares, budget, book)
        if shares != held:
            plan += note(book, symbol, Stage.SIZER, Reason.SMALL_CHANGE, shares, held)
        return plan
    if shares < held:
        return _cut_to_budget(symbol, wanted, held, budget, book)
    plan = _cut_to_budget(symbol, wanted, shares, budget, book)
    if budget.too_tight:
        detail = f"{budget.too_tight:.2f} -> {stop:.2f}"
        plan += note(book, symbol, Stage.SIZER, Reason.STOP_FLOOR, shares, shares, detail)
    return plan + Plan((Trade(symbol, held, shares, price, stop, distance, target=target),))


def _cut_to_budget(symbol: str, wanted: int, shares: int, budget: _RiskBudget, book: Book) -> Plan:
    if shares >= wanted:
        return Plan()
    detail = f"{wanted} -> {shares} shares at {budget.distance:.2f} of risk each"
    return note(book, symbol, Stage.SIZER, Reason.RISK_BUDGET, wanted, shares, detail)


def _sane_price(symbol: str, book: Book, history: BarStats | None) -> float | None:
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
