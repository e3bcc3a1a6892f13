"""Runs one variant through one history, compiled. A day costs the same in any universe."""

import hashlib
import inspect
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from steward.core import arithmetic
from steward.market.bars import Floats
from steward.studies.backtest import decisions
from steward.studies.backtest.bar_matrix import BarMatrix, Records, Rows
from steward.studies.backtest.decisions import (
    Function,
    VariantRules,
    breaker_trips,
    compiled,
    fits_caps,
    sized,
)

_POSITION = np.dtype(
    [
        ("shares", "i8"),
        ("target", "i8"),
        ("parked", "i8"),  # sold by the breaker, to be bought back
        ("idle", "i8"),  # days since its last bar
        ("stop", "f8"),
        ("mark", "f8"),
    ]
)
_ACCOUNT = np.dtype([("cash", "f8"), ("traded", "f8"), ("cost", "f8")])
_Record = Any


@dataclass(frozen=True, slots=True, eq=False)
class VariantRun:
    """One figure for each day's close."""

    equity: Floats
    invested: Floats
    traded: Floats
    """Money bought plus money sold that day."""

    def after(self, days: int) -> "VariantRun":
        return VariantRun(self.equity[days:], self.invested[days:], self.traded[days:])

    @property
    def exposure(self) -> float:
        return float((self.invested / self.equity).mean())


def simulate(matrix: BarMatrix, rebalances: Rows, picks: Rows, rules: VariantRules) -> VariantRun:
    """Runs one variant from the first rebalance on. `picks` has a row for each rebalance."""
    days, count = len(matrix.days) - rebalances[0], len(matrix.names)
    closes = np.empty((3, days))
    book, account = np.zeros(count, _POSITION), np.zeros(1, _ACCOUNT)
    order, sectors = np.empty(count, np.int64), np.empty(matrix.names["sector"].max() + 1)
    _days(
        matrix.bars, matrix.names, rebalances, picks, rules, book, account, order, sectors, closes
    )
    return VariantRun(*closes)


def _cached(function: Function) -> Function:
    """Compiles once for each version of the rules, and in every process if nothing is writable.

    numba notices a change only in the cached function's own file. It names its cache files after
    the function, so a digest of the other sources in that name keeps old rules from being loaded.
    """
    sources = inspect.getsource(arithmetic) + inspect.getsource(decisions)
    function.__qualname__ += "_" + hashlib.sha256(sources.encode()).hexdigest()[:12]
    try:
        return compiled(function, cache=True)
    except RuntimeError:
        return compiled(function)


@_cached
def _days(
    bars: Records,
    names: Records,
    rebalances: Rows,
    picks: Rows,
    rules: VariantRules,
    book: Records,
    accounts: Records,
    order: Rows,
    sectors: Floats,
    closes: Floats,
) -> None:
    account, held, week, previous = accounts[0], order[:0], 0, rules.cash
    account["cash"], account["cost"] = rules.cash, rules.cost
    for day in range(closes.shape[1]):
        row = rebalances[0] + day
        today, account["traded"] = bars[row], 0.0
        _pay_out_delistings(today, book, held, account)
        if week < len(rebalances) and row == rebalances[week]:
            equity = _open_week(today, book, held, account)
            _set_targets(today, names, book, held, picks[week], sectors, equity, rules)
            held = order[: _rebalance(today, book, order, len(held), picks[week], account, rules)]
            week += 1
        invested = _trade_day(today, book, held, account)
        if rules.breaker and breaker_trips(
            account["cash"] + invested, previous, rules.max_daily_loss
        ):
            invested = _sell_at_close(book, held, account)
        previous = account["cash"] + invested
        closes[0, day], closes[1, day], closes[2, day] = previous, invested, account["traded"]


@compiled
def _pay_out_delistings(today: Records, book: Records, held: Rows, account: _Record) -> None:
    """Before the open. It is no trade, and costs nothing."""
    for column in held:
        position, price = book[column], today[column]["payout"]
        if not math.isnan(price):
            account["cash"] += position["shares"] * price
            position["shares"] = position["parked"] = 0


@compiled
def _open_week(today: Records, book: Records, held: Rows, account: _Record) -> float:
    """Equity at the open. Whatever can trade starts with a target of nothing."""
    invested = 0.0
    for column in held:
        position, price = book[column], today[column]["open"]
        position["parked"] = position["target"] = 0
        if not math.isnan(price):
            position["mark"] = price
        else:
            position["target"] = position["shares"]
        invested += position["shares"] * position["mark"]
    equity: float = account["cash"] + invested
    return equity


@compiled
def _set_targets(
    today: Records,
    names: Records,
    book: Records,
    held: Rows,
    picks: Rows,
    sectors: Floats,
    equity: float,
    rules: VariantRules,
) -> None:
    """Holdings that cannot trade today fill the caps first, then the picks in rank order."""
    net = 0.0
    sectors.fill(0.0)
    for column in held:
        exposure = book[column]["target"] * book[column]["mark"] * names[column]["leverage"]
        sectors[names[column]["sector"]] += exposure
        net += exposure
    for column in picks:
        if column < 0 or math.isnan(today[column]["open"]):
            continue
        position, bar, name = book[column], today[column], names[column]
        shares = sized(position["shares"], equity, bar["open"], bar["atr"], rules)
        exposure = shares * bar["open"] * name["leverage"]
        if rules.caps and not fits_caps(exposure, sectors[name["sector"]], net, equity, rules):
            shares, exposure = 0, 0.0
        position["target"] = shares
        sectors[name["sector"]] += exposure
        net += exposure


@compiled
def _rebalance(
    today: Records,
    book: Records,
    order: Rows,
    count: int,
    picks: Rows,
    account: _Record,
    rules: VariantRules,
) -> int:
    """Sales, then purchases in rank order. Lists the new holdings in `order`, and counts them."""
    kept = 0
    for at in range(count):
        column = order[at]
        position, price = book[column], today[column]["open"]
        if position["target"] < position["shares"]:
            _sell(position, position["shares"] - position["target"], price, account)
        if math.isnan(price) and position["shares"]:
            order[kept] = column
            kept += 1
    for column in picks:
        if column < 0 or math.isnan(today[column]["open"]):
            continue
        position, bar = book[column], today[column]
        _buy(position, position["target"] - position["shares"], bar["open"], account)
        if rules.stops and bar["atr"] > 0:
            position["stop"] = bar["open"] - rules.stop_atr * bar["atr"]
        order[kept] = column
        kept += 1
    return kept


@compiled
def _trade_day(today: Records, book: Records, held: Rows, account: _Record) -> float:
    """Buys back what the breaker sold, fills stops, and values what is left at the close."""
    for column in held:
        position, price = book[column], today[column]["open"]
        if position["parked"] and not math.isnan(price):
            _buy(position, position["parked"], price, account)
            position["parked"] = 0
    invested = 0.0
    for column in held:
        position, bar = book[column], today[column]
        if math.isnan(bar["close"]):
            position["idle"] += 1
        else:
            position["idle"], position["mark"] = 0, bar["close"]
            if bar["low"] <= position["stop"]:
                _sell(position, position["shares"], min(bar["open"], position["stop"]), account)
        invested += position["shares"] * position["mark"]
    return invested


@compiled
def _sell_at_close(book: Records, held: Rows, account: _Record) -> float:
    """Sells at the close whatever has one, and values the rest."""
    invested = 0.0
    for column in held:
        position = book[column]
        if position["idle"]:
            invested += position["shares"] * position["mark"]
        else:
            position["parked"] = position["shares"]
            _sell(position, position["shares"], position["mark"], account)
    return invested


@compiled
def _buy(position: _Record, shares: int, price: float, account: _Record) -> None:
    """As many of `shares` as cash allows."""
    shares = min(shares, int(account["cash"] / (price * (1 + account["cost"]))))
    position["shares"] += shares
    account["cash"] -= shares * price * (1 + account["cost"])
    account["traded"] += shares * price


@compiled
def _sell(position: _Record, shares: int, price: float, account: _Record) -> None:
    position["shares"] -= shares
    account["cash"] += shares * price * (1 - account["cost"])
    account["traded"] += shares * price
