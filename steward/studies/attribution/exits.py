"""The account as it would have been had some of the agents' sales not happened.

The book is kept as a difference from the real one: shares it kept, shares it could not afford, and
cash. With no sale skipped it is therefore the account itself, to the cent.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date

import numpy as np

from steward.core.decision import RiskInputs
from steward.core.limits import Limits
from steward.core.orders import Cause, Fill, Side
from steward.core.reasons import Reason
from steward.core.stops import highest_stop
from steward.journal.records import Snapshot, Step
from steward.journal.tables import AdjustmentRow, BreakerRow, FillRow
from steward.studies.attribution.books import ReturnSeries, shares_held, signed_shares
from steward.studies.journal_window import JournalWindow, RecordedDay

_Policy = Callable[[FillRow], float | None]
"""For an agent's sale: None lets it go; a price keeps the shares, with a stop at least there."""


def without_discretionary_exits(window: JournalWindow, cost: float) -> ReturnSeries:
    """The account without the agents' sales. Trims forced by the risk budget still happen."""
    cuts = window.rows(AdjustmentRow, reason=Reason.RISK_BUDGET)
    forced = {(cut.day, cut.symbol, Cause.MANAGER) for cut in cuts}
    return _WhatIfAccount(
        window, cost, lambda row: None if (row.day, row.symbol, row.fill.cause) in forced else 0.0
    ).run()


def under_the_exit_policy(window: JournalWindow, cost: float) -> ReturnSeries:
    """A sale whose trigger code did not confirm only tightens the stop, as in `core.exits`."""

    def tightened(row: FillRow) -> float | None:
        goal = window.goals.get(row.goal_key or "")
        if goal is None or goal.confirmed:
            return None
        step = Step(goal.key.split("/")[1])
        risk_inputs = window.journal.recorded_input(row.day, step, RiskInputs)
        history = risk_inputs.history.get(row.symbol) if risk_inputs else None
        if not (history and history.atr and goal.price):
            return 0.0
        limits = Limits.model_validate(window.settings(row.day, "limits"))
        return max(0.0, highest_stop(goal.price, history.atr, limits))

    return _WhatIfAccount(window, cost, tightened).run()


@dataclass(slots=True)
class _Kept:
    shares: float = 0.0
    stop: float = 0.0
    tightened: float = 0.0
    """A stop set during this session. The day's low may have come before it."""


class _WhatIfAccount:
    def __init__(self, window: JournalWindow, cost: float, policy: _Policy) -> None:
        self._window, self._matrix, self._cost, self._policy = window, window.matrix, cost, policy
        self._halts = {row.day for row in window.rows(BreakerRow, tripped=True)}
        self._kept: dict[str, _Kept] = defaultdict(_Kept)
        self._unbought: dict[str, float] = defaultdict(float)
        self._extra_cash = 0.0
        self._real_cash = 0.0
        self._real_shares: dict[str, float] = {}
        self._real_stops: dict[str, float] = {}

    def run(self) -> ReturnSeries:
        first = self._window.days[0]
        self._note(first.opening, first.opening_equity)
        equity, exposures = [first.opening_equity], []
        for day in self._window.days:
            for row in range(day.start + 1, day.row + 1):
                self._session(day, row)
            self._note(day.closing, day.equity)
            extra = sum(k.shares * self._matrix.price(s, day.row) for s, k in self._kept.items())
            extra -= sum(n * self._matrix.price(s, day.row) for s, n in self._unbought.items())
            equity.append(day.equity + self._extra_cash + extra)
            exposures.append((day.closing.invested * day.equity + extra) / equity[-1])
        values = np.array(equity)
        return ReturnSeries(values[1:] / values[:-1] - 1, np.array(exposures))

    def _note(self, snapshot: Snapshot | None, equity: float) -> None:
        """Notes the real account from its snapshot. A position has one stop for all of it."""
        positions = snapshot.positions if snapshot else ()
        self._real_cash = float(snapshot.cash or 0) if snapshot else equity
        self._real_shares = shares_held(snapshot)
        self._real_stops = {p.symbol: float(p.stop_price) for p in positions if p.stop_price}
        for symbol, kept in self._kept.items():
            kept.stop = max(kept.stop, self._real_stops.get(symbol, 0.0))

    def _session(self, day: RecordedDay, row: int) -> None:
        today = self._matrix.days[row]
        for symbol in sorted({*self._kept, *self._unbought, *self._real_shares}):
            self._open(symbol, today)
        for fill in day.fills:
            if max(self._window.row_of(fill.day), day.start + 1) == row:
                self._copy_fill(fill, row)
        # Only now, so that the day's purchases cannot spend what a later stop brings in.
        for symbol in list(self._kept):
            self._close(symbol, today)

    def _open(self, symbol: str, today: date) -> None:
        bars = self._matrix.bars.get(symbol)
        if bars is None or (bar := bars.on(today)) is None:
            return
        for shares in self._real_shares, self._unbought:
            if symbol in shares:
                shares[symbol] *= bar.split
        if symbol in self._real_stops:
            self._real_stops[symbol] /= bar.split
        self._extra_cash -= self._unbought.get(symbol, 0.0) * bar.dividend
        if kept := self._kept.get(symbol):
            kept.shares, kept.stop = kept.shares * bar.split, kept.stop / bar.split
            self._extra_cash += kept.shares * bar.dividend
            if bar.open <= kept.stop:
                self._sell_kept(symbol, bar.open)

    def _close(self, symbol: str, today: date) -> None:
        kept, bar = self._kept[symbol], self._matrix.bars[symbol].on(today)
        standing, kept.stop, kept.tightened = kept.stop, max(kept.stop, kept.tightened), 0.0
        if bar is None:
            return
        if bar.low <= standing or bar.close <= kept.stop:
            self._sell_kept(symbol, kept.stop)
        elif today in self._halts:
            self._sell_kept(symbol, bar.close)

    def _copy_fill(self, row: FillRow, session: int) -> None:
        fill, held = row.fill, self._real_shares.get(row.symbol, 0.0)
        paid = float(signed_shares(fill) * fill.price) + float(fill.fee)
        if fill.side is Side.BUY and (fill.estimated or fill.cause is Cause.CORPORATE_ACTION):
            paid = 0.0  # Shares that were found or delivered arrive in every book alike.
        elif self._matrix.price(fill.symbol, session):
            if fill.side is Side.BUY:
                self._buy(fill, paid / fill.shares)
            else:
                self._sell(row, -paid / fill.shares, fill.shares / max(held, fill.shares))
        self._real_cash -= paid
        self._real_shares[fill.symbol] = held + signed_shares(fill)

    def _buy(self, fill: Fill, price: float) -> None:
        """Shares already kept count toward the purchase; the rest is bought as cash allows."""
        symbol, goal = fill.symbol, self._window.goals.get(fill.goal_key or "")
        if goal and goal.stop:
            self._real_stops[symbol] = max(goal.stop, self._real_stops.get(symbol, 0.0))
        reused = self._take_kept(symbol, fill.shares)
        # Only this book's own shortfall limits it, so an account on margin is still mirrored.
        cash = max(self._real_cash, fill.shares * price) + self._extra_cash
        bought = min(fill.shares - reused, max(0.0, cash) / price)
        if unbought := fill.shares - reused - bought:
            self._unbought[symbol] += unbought
        self._extra_cash += (fill.shares - bought) * price

    def _sell(self, row: FillRow, price: float, part: float) -> None:
        fill, symbol = row.fill, row.symbol
        never_had = part * (unbought := self._unbought.pop(symbol, 0.0))
        if part < 1 and unbought:
            self._unbought[symbol] = unbought - never_had
        self._extra_cash -= never_had * price
        stop = self._policy(row) if fill.cause.is_agent else None
        if stop is not None:
            kept = self._kept[symbol]
            kept.shares += fill.shares - never_had
            kept.stop = max(kept.stop, self._real_stops.get(symbol, 0.0))
            kept.tightened = max(kept.tightened, stop)
            self._extra_cash -= (fill.shares - never_had) * price
        elif symbol in self._kept and fill.cause is not Cause.OUTSIDE:
            # Whatever closes the real position closes what an earlier trim had kept of it.
            self._extra_cash += self._take_kept(symbol, part * self._kept[symbol].shares) * price
        if part == 1:
            self._real_stops.pop(symbol, None)

    def _sell_kept(self, symbol: str, price: float) -> None:
        self._extra_cash += self._kept.pop(symbol).shares * price * (1 - self._cost)

    def _take_kept(self, symbol: str, most: float) -> float:
        if (kept := self._kept.get(symbol)) is None:
            return 0.0
        if kept.shares <= most:
            return self._kept.pop(symbol).shares
        kept.shares -= most
        return most
