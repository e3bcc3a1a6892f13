"""The `core` variant in vectorbt's flexible `from_order_func`, with every rule written again.

It is given every advantage: it visits only the chosen names, keeps no spare order records, and
values the book only when asked. It handles late listings, but not a missing bar in a holding.
"""

import numpy as np
import vectorbt as vbt
from numba import njit
from vectorbt.portfolio import nb

EPSILON = 1e-9
SELL, BUY, STOP, BREAK, DONE = range(5)
STATE = np.dtype([("week", "i8"), ("step", "i8"), ("at", "i8"), ("previous", "f8"), ("new", "?")])


@njit
def value(c, names, prices):
    equity = c.last_cash[0]
    for name in names:
        if name >= 0 and c.last_position[name] > 0:
            equity += c.last_position[name] * prices[c.i, name]
    return equity


@njit
def choose(c, old, new, opens, atr, sector, leverage, target, stop, limits):
    weight, _, risk, stop_atr, least, name_cap, sector_cap, net_cap, _ = limits
    equity, net, sectors = value(c, old, opens), 0.0, np.zeros(sector.max() + 1)
    for name in old:
        target[name] = 0
    for name in new:
        if name < 0:
            continue
        price, held, reach = opens[c.i, name], c.last_position[name], stop_atr * atr[c.i, name]
        exact = min(weight * equity / price, risk * equity / reach if reach > 0 else held)
        shares = np.floor(exact + EPSILON)
        change = held - exact if shares < held else shares - held
        if change < 0.5 - EPSILON or change * price < (least - EPSILON) * equity:
            shares = held
        exposure = shares * price * leverage[name]
        share = exposure / equity - EPSILON
        in_sector = sectors[sector[name]] / equity + share
        if share > name_cap or in_sector > sector_cap or net / equity + share > net_cap:
            shares, exposure = 0.0, 0.0
        target[name], stop[name] = shares, price - reach
        sectors[sector[name]] += exposure
        net += exposure


@njit
def start_day(c, states, rows, picks, opens, low, atr, sector, leverage, target, stop, limits):
    state = states[0]
    week = state.week
    state.new = week + 1 < len(rows) and c.i == rows[week + 1]
    state.step, state.at = SELL if state.new else BUY, 0
    if state.new:
        choose(c, picks[week], picks[week + 1], opens, atr, sector, leverage, target, stop, limits)
        state.week += 1
    return states, picks, opens, low, target, stop, limits[1], limits[8]


@njit
def next_order(c, states, picks, opens, low, target, stop, cost, max_loss):
    state = states[0]
    while state.step != DONE:
        names = picks[state.week - 1 if state.step == SELL else state.week]
        if state.at == len(names):
            state.step, state.at = state.step + 1, 0
            if state.step >= BREAK:
                equity = value(c, names, c.close)
                if state.step == DONE or 1 - equity / state.previous < max_loss - EPSILON:
                    state.step, state.previous = DONE, equity
            continue
        name = names[state.at]
        state.at += 1
        if name < 0:
            continue
        held, price, change = c.last_position[name], opens[c.i, name], 0.0
        if state.step == SELL:
            change = min(0.0, target[name] - held)
        elif state.step == BUY and target[name] > held:
            change = min(target[name] - held, np.floor(c.last_cash[0] / (price * (1 + cost))))
            target[name] = held + change
        elif state.step == STOP and low[c.i, name] <= stop[name]:
            change, price, target[name] = -held, min(price, stop[name]), 0
        elif state.step == BREAK:
            change, price = -held, c.close[c.i, name]
        if change:
            return name, nb.order_nb(size=change, price=price, fees=cost)
    return -1, nb.order_nothing_nb()


def prepare(panel, rows, picks, design):
    """Returns a function that runs the study once and gives vectorbt's portfolio."""
    bars, limits = panel.bars[rows[0] :], design.limits
    opens, low, close, atr = (bars[field].copy() for field in ("open", "low", "close", "atr"))
    sector, leverage = (np.ascontiguousarray(panel.names[f]) for f in ("sector", "leverage"))
    # An empty week comes first, so that the first real one has something to sell from.
    weeks = np.concatenate([[-1], rows - rows[0]]), np.vstack([np.full_like(picks[0], -1), picks])
    numbers = (
        design.core_weight or 0.9 / design.names,
        design.cost_bps / 1e4,
        limits.risk_per_position,
        limits.stop_atr,
        limits.min_trade_weight,
        limits.max_name_weight,
        limits.max_sector_weight,
        limits.max_net_exposure,
        limits.max_daily_loss,
    )

    def run():
        state, (target, stop) = np.zeros(1, STATE), np.zeros((2, len(sector)))
        state["previous"] = design.cash
        market = opens, low, atr, sector, leverage
        return vbt.Portfolio.from_order_func(
            close,
            next_order,
            flexible=True,
            pre_segment_func_nb=start_day,
            pre_segment_args=(state, *weeks, *market, target, stop, numbers),
            init_cash=float(design.cash),
            cash_sharing=True,
            group_by=True,
            ffill_val_price=False,
            fill_pos_record=False,
            max_orders=5 * picks.size,
        )

    return run
