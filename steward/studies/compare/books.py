"""The books that are compared: a desk's account, the market, and a signal followed alone."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import date

import numpy as np

from steward.agents.votes import mean, side_of
from steward.core.limits import Limits
from steward.journal.records import Stance
from steward.market.bars import Floats
from steward.statistics.performance import cash_returns
from steward.studies.journal_window import JournalWindow, PriceMatrix


@dataclass(frozen=True, slots=True)
class ComparedBook:
    """One value a day, each a fraction of the previous close's equity."""

    gross: tuple[float, ...]
    traded: tuple[float, ...]
    """Purchases plus sales."""
    exposures: tuple[float, ...]
    """Net, as a fraction of that day's closing equity."""
    idle: tuple[float, ...] = ()
    """The cash with which each day began, where it is not simply what the exposure left."""

    def net(self, cost_bps: float) -> Floats:
        net: Floats = np.array(self.gross) - np.array(self.traded) * cost_bps / 10_000
        return net

    def with_interest(self, cost_bps: float, cash_rates: Floats) -> Floats:
        """Net returns with idle cash credited. A simulation pays it nothing."""
        idle = np.array(self.idle) if self.idle else 1 - np.array((0.0, *self.exposures[:-1]))
        credited: Floats = self.net(cost_bps) + idle * cash_returns(cash_rates)
        return credited

    def over_cash(self, cost_bps: float, cash_rates: Floats) -> Floats:
        """Daily returns over cash."""
        return self.with_interest(cost_bps, cash_rates) - cash_returns(cash_rates)


@dataclass(frozen=True, slots=True)
class MorningSignals:
    """What a desk knew when it decided."""

    signals: dict[str, dict[str, float]]
    """By symbol, then by analyst."""
    prices: dict[str, float]
    """Of the unleveraged names."""
    invested: float
    """The share of equity that its cleared plan would hold."""


def account_book(window: JournalWindow) -> ComparedBook:
    """The desk's account. Gross of costs only if the simulation charged no spread and no fee."""
    traded = (
        sum(float(row.fill.price) * row.fill.shares for row in day.fills) / day.opening_equity
        for day in window.days
    )
    exposures = (day.closing.net_exposure for day in window.days)
    returns, idle = window.returns().tolist(), window.idle_cash().tolist()
    return ComparedBook(tuple(returns), tuple(traded), tuple(exposures), tuple(idle))


def market_book(window: JournalWindow) -> ComparedBook:
    """The benchmark, bought once and held."""
    days = len(window.days)
    returns = tuple(window.benchmark_returns().tolist())
    return ComparedBook(returns, (1.0, *[0.0] * (days - 1)), (1.0,) * days, (0.0,) * days)


def signal_book(
    window: JournalWindow,
    mornings: Mapping[date, MorningSignals],
    roles: Collection[str],
    limits: Limits,
) -> ComparedBook:
    """The mean signal of `roles`, traded at the desk's own prices and with as much invested."""
    matrix = window.matrix
    held = np.zeros(len(matrix.columns))
    gross, traded, exposures = [], [], []
    for day in window.days:
        morning, closes = mornings.get(day.day), matrix.close[day.row]
        prices = matrix.vector(morning.prices if morning else {})
        priced = (prices > 0) & (closes > 0)
        to_close = np.divide(closes, prices, out=np.ones_like(held), where=priced)
        before = held * matrix.growth(day.start, day.row) / to_close
        equity = 1 + float(before.sum() - held.sum())
        after = before
        if morning:
            after = equity * _weights(matrix, morning, roles, before / equity, limits)
        closing = after * to_close
        equity += float(closing.sum() - after.sum())
        held = closing / equity
        gross.append(equity - 1)
        traded.append(float(np.abs(after - before).sum()))
        exposures.append(float(held.sum()))
    return ComparedBook(tuple(gross), tuple(traded), tuple(exposures))


def _weights(
    matrix: PriceMatrix,
    morning: MorningSignals,
    roles: Collection[str],
    held: Floats,
    limits: Limits,
) -> Floats:
    """Equal weights in the names that are bullish, or are held and not bearish."""
    chosen = []
    for symbol, said in morning.signals.items():
        if symbol in morning.prices and symbol in matrix.columns:
            side = side_of(mean([signal for role, signal in said.items() if role in roles]))
            if side is Stance.BULLISH or (side is Stance.NEUTRAL and held[matrix.columns[symbol]]):
                chosen.append(symbol)
    each = min(morning.invested / max(len(chosen), 1), limits.max_name_weight)
    wanted = matrix.vector(dict.fromkeys(chosen, each))
    return np.where((wanted > 0) & (np.abs(wanted - held) < limits.min_trade_weight), held, wanted)
