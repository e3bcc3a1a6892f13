"""Checks a plan against the limits independently: it shares no code with the sizer or rules."""

import math
from collections.abc import Iterator

from steward.core.book import Book
from steward.core.limits import Limits
from steward.core.plan import Plan, Trade

_ROUNDING = 1e-6


def breaches(plan: Plan, book: Book, limits: Limits, *, may_buy: bool) -> Iterator[str]:
    """Each limit that is broken if every trade fills at its price.

    A holding that has grown past a cap breaks nothing until it is added to.
    """
    for trade in plan.trades:
        if trade.shares < 0:
            yield f"{trade.symbol} would be sold short"
    for stop in plan.stops:
        if stop.price < book.stops.get(stop.symbol, 0):
            yield f"the stop of {stop.symbol} would be lowered"
    bought = [t for t in plan.trades if t.shares > book.shares.get(t.symbol, 0)]
    if not bought:
        return
    equity, cash, previous = book.equity, book.cash, book.previous_equity
    if not equity or not previous or cash is None:
        yield "a purchase is made on an unknown account"
        return
    if not may_buy or book.halted or book.paused or not book.market_open:
        yield "a purchase is made while buying is not allowed"
    if equity / previous < 1 - limits.max_daily_loss:
        yield "a purchase is made past the daily loss limit"
    outlay = sum((t.shares - book.shares.get(t.symbol, 0)) * t.price for t in plan.trades)
    if outlay + sum(p.shares * p.price for p in book.purchases) > cash + _ROUNDING:
        yield "the purchases cost more than there is cash"
    exposures = _exposures(plan, book, equity)
    for trade in bought:
        yield from _of_purchase(trade, exposures, book, limits, equity)


def _exposures(plan: Plan, book: Book, equity: float) -> dict[str, float]:
    money = {symbol: n * book.marks.get(symbol, math.nan) for symbol, n in book.shares.items()}
    money |= {trade.symbol: trade.shares * trade.price for trade in plan.trades}
    for pending in book.purchases:
        money[pending.symbol] = money.get(pending.symbol, 0) + pending.shares * pending.price
    return {s: value * book.instrument(s).leverage / equity for s, value in money.items()}


def _of_purchase(
    trade: Trade, exposures: dict[str, float], book: Book, limits: Limits, equity: float
) -> Iterator[str]:
    symbol, about = trade.symbol, book.instrument(trade.symbol)
    if symbol not in book.instruments or symbol in book.locked | book.untradable:
        yield f"{symbol} may not be bought"
    if trade.stop is None or not 0 < trade.stop < trade.price:
        yield f"{symbol} has no stop under its price"
        return
    sector = sum(abs(v) for s, v in exposures.items() if book.instrument(s).sector == about.sector)
    net = sum(exposures.values()) * math.copysign(1, about.leverage)
    for name, share, cap in (
        ("risk", trade.shares * (trade.price - trade.stop) / equity, limits.risk_per_position),
        ("weight", abs(exposures[symbol]), limits.max_name_weight),
        ("sector", sector, limits.max_sector_weight),
        ("net exposure", net, limits.max_net_exposure),
    ):
        if not share <= cap + _ROUNDING:
            yield f"with {symbol}, the {name} would be {share:.2%}, over the limit of {cap:.2%}"
