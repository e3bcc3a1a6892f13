"""Joins the broker's replies with the writer's own records, into what the core reads."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal
from typing import Any, NamedTuple

from steward.core.book import Book, OpenPurchase
from steward.core.instruments import Instrument
from steward.core.orders import Cause, Order, OrderStatus, OrderType, Side
from steward.core.prices import Price, positive
from steward.core.symbol_state import SymbolState, reserved_shares
from steward.execution.balance import Balance
from steward.execution.bookkeeper import Bookkeeper
from steward.execution.goals import Goals
from steward.execution.holdings import Holdings
from steward.execution.reconciler import Reconciliation
from steward.execution.replies import Replies
from steward.execution.tracker import OrderTracker, TrackedOrder
from steward.journal.commands import Restrictions
from steward.journal.records import Holding, PositionState, Snapshot


class _Shares(NamedTuple):
    """The part of a `Book` that holdings and orders decide, whatever the prices."""

    counted: dict[str, int]
    sellable: dict[str, int]
    stops: dict[str, float]
    purchases: list[Order]
    locked: frozenset[str]
    short: bool


class LastStates:
    """Little but prices changes between ticks, so what was worked out from the rest is kept."""

    def __init__(self) -> None:
        self._by_symbol: dict[str, tuple[dict[str, Any], SymbolState]] = {}
        self._inputs: object = None
        self.symbol_states: list[SymbolState] | None = None
        self.shares: _Shares | None = None

    def keep_for(self, inputs: object) -> "LastStates":
        """Forgets the account's figures unless they came from equal inputs. None equals nothing."""
        if inputs is None or inputs != self._inputs:
            self._inputs, self.symbol_states, self.shares = inputs, None, None
        return self

    def symbol_state(self, symbol: str, **fields: Any) -> SymbolState:
        last = self._by_symbol.get(symbol)
        if last is None or last[0] != fields:
            last = self._by_symbol[symbol] = fields, SymbolState(symbol, **fields)
        return last[1]


@dataclass(slots=True)
class AccountState:
    """The account as of one reading of the broker. Only `OrderWriter` sets its fields.

    The records are shared, so it follows what the writer then does.
    """

    now: datetime
    day: date
    next_day_selling: bool
    market_open: bool
    replies: Replies
    findings: Reconciliation
    instruments: dict[str, Instrument]
    holdings: Holdings
    balance: Balance
    tracker: OrderTracker
    bookkeeper: Bookkeeper
    goals: Goals
    restrictions: Restrictions
    halted: bool
    last_states: LastStates
    prices: dict[str, Price] = field(default_factory=dict)
    untradable: frozenset[str] = frozenset()

    def symbols(self) -> list[str]:
        """All that are wanted, held or ordered. Those with a goal come first, as decided."""
        ordered = [tracked.order.ticket.symbol for tracked in self.tracker.open.values()]
        others = sorted({*self.holdings.counts(), *self.findings.certain, *ordered})
        return list(dict.fromkeys([*self.goals.open, *others]))

    def is_trading(self) -> bool:
        """Whether an order that needs a price may follow."""
        if self.halted:
            return False
        return bool(self.goals.open) or not all(s.is_settled for s in self.symbol_states())

    def has_stale_prices(self) -> bool:
        """Whether a holding that trades has neither a quote nor a mark from this reading."""
        unquoted = self.holdings.counts().keys() - self.prices.keys()
        return self.replies.positions is None and bool(unquoted - self.findings.set_apart.keys())

    def symbol_states(self) -> list[SymbolState]:
        last = self._last()
        if last.symbol_states is None:
            orders: dict[str, list[TrackedOrder]] = defaultdict(list)
            for tracked in self.tracker.open.values():
                orders[tracked.order.ticket.symbol].append(tracked)
            last.symbol_states = [self._symbol_state(s, orders[s]) for s in self.symbols()]
        return last.symbol_states

    def book(self, without: Order | None = None) -> Book:
        """`without` is an order about to be judged. The stop that it replaces is left out too."""
        if without is None:
            last = self._last()
            shares = last.shares = last.shares or self._shares(None)
        else:
            shares = self._shares(without)
        balance, known = self.balance, self.balance.record.prices
        cash = balance.record.cash if balance.spendable is None else balance.spendable
        return Book(
            # The proceeds of someone's short sale are not cash to spend.
            cash=None if cash is None or shares.short else float(cash),
            equity=positive(balance.equity()),
            previous_equity=positive(balance.previous_equity),
            instruments=self.instruments,
            prices=self.prices,
            shares=shares.counted,
            marks={symbol: known.get(symbol, 0.0) for symbol in shares.counted},
            stops=shares.stops,
            purchases=tuple(map(self._open_purchase, shares.purchases)),
            sellable=shares.sellable,
            untradable=self.untradable | self.findings.untradable,
            locked=shares.locked,
            market_open=self.market_open,
            halted=self.halted,
            paused=self.restrictions.paused is not None,
            doubt=self.findings.doubt,
            set_apart=frozenset(self.findings.set_apart),
        )

    def snapshot_maker(self, symbol_states: list[SymbolState]) -> Callable[[], Snapshot]:
        """It gives the account as it is now, whenever and from whichever thread it is called."""
        held, record = self.holdings.copy(), self.balance.record
        cash, marks, equity = record.cash, dict(record.prices), self.balance.equity()
        previous, positions = positive(self.balance.previous_equity), self.replies.positions or {}

        def snapshot() -> Snapshot:
            states = {s.symbol: s for s in symbol_states if s.symbol in held}
            return Snapshot(
                self.now,
                cash,
                None if equity is None else Decimal(f"{equity:.4f}"),
                previous,
                tuple(self._position(states[s], held[s], marks.get(s)) for s in sorted(states)),
                self.findings.doubt,
                {p.symbol: p.fraction for p in positions.values() if p.fraction},
            )

        return snapshot

    def _last(self) -> LastStates:
        """Goals change in place and orders are lost by the clock, so with either none is kept."""
        positions = self.replies.positions
        if self.goals.open or self.tracker.unseen or positions is None:
            return self.last_states.keep_for(None)
        inputs = (
            self.day,
            [*self.tracker.open.values()],
            self.holdings.copy(),
            [(p.symbol, p.shares, p.unsellable) for p in positions.values()],
            self.replies.orders_listed,
            self.findings,
            self.restrictions,
            self.bookkeeper.refused_stops.copy(),
            self.balance.record.written_off.copy(),
            self.balance.may_lack_positions(self.now),
        )
        return self.last_states.keep_for(inputs)

    def _shares(self, without: Order | None) -> _Shares:
        """Where the counts differ, caps use the larger and sales only what is certain."""
        counts, positions = self.holdings.counts(), self.replies.positions or {}
        counted = {symbol: count for symbol, count in sorted(counts.items()) if count > 0}
        sellable = {symbol: self._held(symbol) for symbol in counted}
        for symbol in self.findings.certain:
            if symbol in positions and positions[symbol].shares > counted.get(symbol, 0):
                counted[symbol] = positions[symbol].shares
        purchases, sales = self._open_orders(without)
        external = {key for key, t in self.tracker.open.items() if t.cause is Cause.OUTSIDE}
        for symbol, orders in sales.items():
            sellable[symbol] = sellable.get(symbol, 0) - reserved_shares(orders, external)
        stops = {s: float(stop) for s in counted if (stop := self.holdings[s].stop)}
        locked = self.restrictions.locks, self.restrictions.left_to_owner
        return _Shares(
            counted,
            sellable,
            stops,
            purchases,
            frozenset().union(*locked, self.holdings.unapplied_splits()),
            any(n < 0 for n in (*counts.values(), *(p.shares for p in positions.values()))),
        )

    def _open_orders(self, without: Order | None) -> tuple[list[Order], dict[str, list[Order]]]:
        """The purchases, and each symbol's sales."""
        purchases, sales = [], defaultdict(list)
        for tracked in self.tracker.open.values():
            order = tracked.order
            judged = without is not None and (
                order.client_id == without.client_id
                or (without.replaces is not None and order.broker_id == without.replaces)
            )
            if judged or (order.status is OrderStatus.HELD and order.parent_id):
                continue
            if order.ticket.side is Side.BUY:
                purchases.append(order)
            elif not self.tracker.is_lost(order, self.now):
                sales[order.ticket.symbol].append(order)
        return purchases, sales

    def _open_purchase(self, order: Order) -> OpenPurchase:
        symbol = order.ticket.symbol
        quote = self.prices.get(symbol)
        price = quote.mid if quote else self.balance.record.prices.get(symbol, math.nan)
        return OpenPurchase(symbol, order.remaining, positive(order.ticket.limit) or price)

    def _held(self, symbol: str) -> int:
        ours = self.holdings.counts().get(symbol, 0) + self.holdings[symbol].short
        return min(ours, self.findings.certain.get(symbol, ours))

    def _symbol_state(self, symbol: str, tracked: list[TrackedOrder]) -> SymbolState:
        holding, progress = self.holdings[symbol], self.goals.open.get(symbol)
        in_unseen_stops = 0 if self.replies.orders_listed else self.tracker.in_unseen_stops(symbol)
        key, unseen = progress.goal.key if progress else "", self.tracker.unseen
        orders, external, for_goal, in_lost_sales = [], [], [], 0
        for t in tracked:
            if not self.tracker.is_lost(t.order, self.now):
                orders.append(t.order)
                if t.cause is Cause.OUTSIDE:
                    external.append(t.order.client_id)
                if t.goal_key == key:
                    for_goal.append(t.order.client_id)
            elif t.order.ticket.side is Side.SELL:
                in_lost_sales += t.order.remaining
        return self.last_states.symbol_state(
            symbol,
            held=self._held(symbol),
            unreconciled=self._is_unreconciled(symbol),
            unsellable=max(self._bought_today(symbol), in_unseen_stops),
            stop=holding.stop,
            orders=tuple(orders),
            external=frozenset(external),
            goal=progress.goal if progress else None,
            goal_orders=frozenset(for_goal),
            filled=progress.filled if progress else 0,
            refused=progress.refused if progress else None,
            stop_refused=self.bookkeeper.refused_stops.get(symbol),
            stops_block_buying=progress is not None and progress.stops_block_buying,
            restated_at=holding.restated_at,
            irreplaceable=self.bookkeeper.irreplaceable,
            has_lost_order=len(orders) < len(tracked),
            in_lost_sales=in_lost_sales,
            orders_unconfirmed=not self.replies.orders_listed
            or bool(unseen and any(order.client_id in unseen for order in orders))
            or (not holding.lots and self.balance.may_lack_positions(self.now)),
            may_inherit_stop=not self.replies.orders_listed
            and (self._has_stray_stop() or in_unseen_stops > 0),
            set_apart=symbol in self.findings.set_apart,
            untradable=symbol in self.findings.untradable,
            left_to_owner=symbol in self.restrictions.left_to_owner,
        )

    def _bought_today(self, symbol: str) -> int:
        """Shares that must wait for tomorrow. Our lots count too, as the positions can fail."""
        position = (self.replies.positions or {}).get(symbol)
        listed = position.unsellable if position else 0
        if not self.next_day_selling:
            return listed
        lots = (lot for lot in self.holdings[symbol].lots if not lot.estimated)
        today = (lot for lot in lots if not self.balance.is_before_today(lot.opened_at))
        return max(listed, sum(lot.shares for lot in today))

    def _has_stray_stop(self) -> bool:
        """A stop is recorded under a symbol that is no longer held."""
        return any(
            t.order.ticket.kind is OrderType.STOP
            and t.order.status is OrderStatus.WORKING
            and not self.holdings[t.order.ticket.symbol].lots
            for t in self.tracker.open.values()
        )

    def _is_unreconciled(self, symbol: str) -> bool:
        """Also when a fill has come since the positions were read."""
        if symbol in self.findings.certain or self.replies.positions is None:
            return True
        listed = self.replies.counts.get(symbol, 0)
        written_off = symbol in self.balance.record.written_off
        return not written_off and listed != self.holdings.counts().get(symbol, 0)

    def _position(self, s: SymbolState, holding: Holding, mark: float | None) -> PositionState:
        lots, shares = holding.lots, holding.shares - holding.short
        about = self.instruments.get(s.symbol) or Instrument(s.symbol)
        stops = [
            o.ticket.stop for o in s.stops if o.status is OrderStatus.WORKING and o.ticket.stop
        ]
        return PositionState(
            s.symbol,
            shares,
            mark,
            float(sum(lot.cost for lot in lots) / shares) if lots else None,
            lots[0].opened_at if lots else None,
            min(stops, default=None),
            s.covered,
            about.sector,
            about.leverage,
            self.findings.set_apart.get(s.symbol),
            s.left_to_owner,
        )
