"""Joins the broker's report with the writer's own records, into what the core reads."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date, datetime

from steward.broker.protocol import Account, Position
from steward.core.book import Book, Pending
from steward.core.instruments import Instrument
from steward.core.orders import Cause, Side, Status
from steward.core.prices import Price, positive
from steward.core.standing import Rejection, Standing, reserved_shares
from steward.day.writer.goals import Goals
from steward.day.writer.holdings import Holdings
from steward.day.writer.tracker import Tracked, Tracker
from steward.memory.commands import Restrictions
from steward.memory.records import PositionState, Snapshot


@dataclass(slots=True)
class Picture:
    """One look at the broker. The records are shared, so it follows what the writer then does."""

    now: datetime
    day: date
    market_open: bool
    account: Account
    positions: Mapping[str, Position]
    instruments: dict[str, Instrument]
    holdings: Holdings
    tracker: Tracker
    goals: Goals
    restrictions: Restrictions
    refused_stops: Mapping[str, Rejection]
    halted: bool
    prices: dict[str, Price] = field(default_factory=dict)
    untradable: frozenset[str] = frozenset()
    spent: float = 0.0
    """On purchases that filled since `account` was read."""

    def standings(self) -> list[Standing]:
        """Symbols with a goal come first, in the order decided."""
        orders: dict[str, list[Tracked]] = defaultdict(list)
        for tracked in self.tracker.open.values():
            orders[tracked.order.ticket.symbol].append(tracked)
        others = sorted(self.holdings.symbols() | self.positions.keys() | orders.keys())
        return [self._standing(s, orders[s]) for s in dict.fromkeys([*self.goals.open, *others])]

    def book(self, without_order: str | None = None) -> Book:
        """Where the counts differ, caps use the larger and sales the smaller."""
        counts = {
            s: self._counts(s) for s in sorted(self.holdings.symbols() | self.positions.keys())
        }
        sellable = {s: min(self.holdings.certain(s), theirs) for s, (_, theirs) in counts.items()}
        purchases, open_orders = [], self.tracker.open
        sales = defaultdict(list)
        for client_id, tracked in open_orders.items():
            order, symbol = tracked.order, tracked.order.ticket.symbol
            if client_id == without_order or (order.status is Status.HELD and order.parent_id):
                continue
            if order.ticket.side is Side.SELL:
                sales[symbol].append(order)
            else:
                price = positive(order.ticket.limit) or self._mark(symbol) or math.nan
                purchases.append(Pending(symbol, order.remaining, price))
        foreign = {key for key, tracked in open_orders.items() if tracked.cause is Cause.OUTSIDE}
        for symbol, orders in sales.items():
            sellable[symbol] = sellable.get(symbol, 0) - reserved_shares(orders, foreign)
        splits = self.holdings.unapplied_splits()
        cash = math.nan if self.account.cash is None else float(self.account.cash) - self.spent
        # The proceeds of someone's short sale are not cash to spend.
        short = any(position.shares < 0 for position in self.positions.values())
        return Book(
            cash=cash if math.isfinite(cash) and not short else None,
            equity=positive(self.account.equity),
            previous_equity=self._previous_equity(),
            instruments=self.instruments,
            prices=self.prices,
            shares={symbol: max(pair) for symbol, pair in counts.items() if max(pair)},
            marks={symbol: mark for symbol in counts if (mark := self._mark(symbol))},
            stops={s: float(stop) for s in counts if (stop := self.holdings[s].stop)},
            purchases=tuple(purchases),
            sellable=sellable,
            untradable=self.untradable,
            locked=frozenset(self.restrictions.locks.keys() | splits.keys()),
            market_open=self.market_open,
            halted=self.halted,
            paused=self.restrictions.paused is not None,
        )

    def snapshot(self, standings: list[Standing]) -> Snapshot:
        states = []
        for s in sorted(standings, key=lambda s: s.symbol):
            if (position := self.positions.get(s.symbol)) is None:
                continue
            lots, about = (
                self.holdings[s.symbol].lots,
                self.instruments.get(s.symbol) or Instrument(s.symbol),
            )
            cost = (
                float(sum(lot.cost for lot in lots) / sum(lot.shares for lot in lots))
                if lots
                else None
            )
            stops = [o.ticket.stop for o in s.stops if o.status is Status.WORKING and o.ticket.stop]
            states.append(
                PositionState(
                    s.symbol,
                    position.shares,
                    positive(position.mark),
                    cost,
                    lots[0].opened_at if lots else None,
                    min(stops, default=None),
                    s.covered,
                    about.sector,
                    about.leverage,
                )
            )
        account = self.account
        return Snapshot(
            self.now, account.cash, account.equity, self._previous_equity(), tuple(states)
        )

    def _standing(self, symbol: str, orders: list[Tracked]) -> Standing:
        ours, theirs = self._counts(symbol)
        position, progress = self.positions.get(symbol), self.goals.open.get(symbol)
        key, certain = progress.goal.key if progress else "", self.holdings.certain(symbol)
        return Standing(
            symbol,
            held=min(certain, theirs),
            disputed=not certain == ours == theirs,
            unsellable=position.unsellable if position else 0,
            stop=self.holdings[symbol].stop,
            orders=tuple(tracked.order for tracked in orders),
            foreign=frozenset(t.order.client_id for t in orders if t.cause is Cause.OUTSIDE),
            goal=progress.goal if progress else None,
            goal_orders=frozenset(t.order.client_id for t in orders if t.goal_key == key),
            filled=progress.filled if progress else 0,
            refused=progress.refused if progress else None,
            stop_refused=self.refused_stops.get(symbol),
            stops_block_buying=progress is not None and progress.stops_block_buying,
        )

    def _counts(self, symbol: str) -> tuple[int, int]:
        position = self.positions.get(symbol)
        return self.holdings[symbol].shares, max(0, position.shares) if position else 0

    def _mark(self, symbol: str) -> float | None:
        if price := self.prices.get(symbol):
            return price.mid
        if position := self.positions.get(symbol):
            return positive(position.mark)
        # Just bought, and not yet among the broker's positions.
        lots = self.holdings[symbol].lots
        return float(lots[-1].cost / lots[-1].shares) if lots else None

    def _previous_equity(self) -> float | None:
        """Less what a split that the broker ignored seems to have lost today."""
        previous, splits = positive(self.account.previous_equity), self.holdings.unapplied_splits()
        false_loss = sum(split.false_loss for split in splits.values() if split.day == self.day)
        return positive(previous - false_loss) if previous else None
