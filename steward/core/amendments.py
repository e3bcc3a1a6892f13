"""The Risk Manager's review. It can shrink a purchase or raise its stop, and never stops a sale."""

from collections.abc import Mapping
from dataclasses import replace

from steward.core import arithmetic
from steward.core.book import Book
from steward.core.intents import Amendment, RiskReview, Verdict
from steward.core.limits import Limits
from steward.core.plan import Adjustment, BarStats, Plan, Stage, Trade, note
from steward.core.prices import positive
from steward.core.reasons import Reason
from steward.core.stops import highest_stop


def amend(
    plan: Plan,
    risk_review: RiskReview | None,
    book: Book,
    history: Mapping[str, BarStats],
    limits: Limits,
) -> Plan:
    """Apply a review. With none, because the Risk Manager failed, nothing is bought."""
    result = replace(plan, trades=())
    for trade in plan.trades:
        if not trade.is_purchase:
            result += Plan((trade,))
        elif risk_review is None:
            result += _cut(trade, trade.held, Reason.RISK_UNAVAILABLE, book, limits)
        elif risk_review.verdict is Verdict.REJECT:
            result += _cut(trade, trade.held, Reason.RISK_REJECTED, book, limits)
        else:
            # A scale and amendments count under any other verdict: the stricter reading wins.
            step = _scale(trade, risk_review.scale, book, limits)
            for amendment in risk_review.amendments:
                if step.trades and amendment.symbol == trade.symbol:
                    atr = history[trade.symbol].atr
                    amended = _amend(step.trades[0], amendment, book, atr, limits)
                    step = replace(step, trades=()) + amended
            result += step if step.trades else _without_stop_raises(step)
    return result


def _scale(trade: Trade, scale: float, book: Book, limits: Limits) -> Plan:
    if scale > 1:
        return Plan((trade,)) + _ignored(trade, book, f"scale {scale:g}")
    added = int((trade.shares - trade.held) * scale) if scale > 0 else 0
    return _cut(trade, trade.held + added, Reason.RISK_SCALED, book, limits)


def _amend(
    trade: Trade, amendment: Amendment, book: Book, atr: float | None, limits: Limits
) -> Plan:
    plan = Plan()
    if (asked := positive(amendment.stop)) and atr and (planned := trade.stop):
        stop = min(asked, highest_stop(trade.price, atr, limits))
        if stop > planned:
            plan += _note_unchanged(
                trade, book, Reason.RISK_AMENDED, f"stop {planned:.2f} -> {stop:.2f}"
            )
            trade = replace(trade, stop=stop)
        elif asked < planned:
            plan += _ignored(trade, book, f"stop {asked:.2f}")
    shares = trade.shares
    if (weight := amendment.weight) is not None:
        if weight > book.weight(trade.symbol, trade.shares + 1):
            plan += _ignored(trade, book, f"weight {weight:g}")
        else:
            shares = arithmetic.shares_for_weight(weight, book.equity or 0, trade.price)
    return plan + _cut(trade, shares, Reason.RISK_AMENDED, book, limits)


def _cut(trade: Trade, shares: int, reason: Reason, book: Book, limits: Limits) -> Plan:
    """Lower a purchase to `shares`. What is left is dropped if it is too small to trade."""
    if shares >= trade.shares:
        return Plan((trade,))
    lot = book.instrument(trade.symbol).lot
    added = max(0, shares - trade.held) // lot * lot
    if not arithmetic.worth_trading(added, trade.price, book.equity or 0, limits.min_trade_weight):
        added = 0
    kept = Plan((replace(trade, shares=trade.held + added),) if added else ())
    return kept + note(
        book, trade.symbol, Stage.RISK_MANAGER, reason, trade.shares, trade.held + added
    )


def _without_stop_raises(cancelled: Plan) -> Plan:
    """A raised stop goes to the broker with its purchase, so with none it is not raised."""
    kept = (a for a in cancelled.adjustments if not is_stop_raise(a))
    return replace(cancelled, adjustments=tuple(kept))


def is_stop_raise(adjustment: Adjustment) -> bool:
    return adjustment.reason is Reason.RISK_AMENDED and adjustment.detail.startswith("stop ")


def _ignored(trade: Trade, book: Book, what: str) -> Plan:
    return _note_unchanged(trade, book, Reason.RAISES_RISK, what)


def _note_unchanged(trade: Trade, book: Book, reason: Reason, detail: str) -> Plan:
    return note(book, trade.symbol, Stage.RISK_MANAGER, reason, trade.shares, trade.shares, detail)
