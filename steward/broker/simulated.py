"""A margin account that trades against a tape and behaves as Alpaca's paper account does.

It has no thread of its own: each call first plays what has happened since the last one.
"""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from datetime import datetime, timedelta
from decimal import Decimal
from functools import lru_cache
from itertools import takewhile

from steward.broker import ledger
from steward.broker.conditions import BrokerBehaviour, Replacing, SimulationSettings
from steward.broker.ledger import SimulatedFill, SimulatedLedger, SimulatedOrder, on_tick
from steward.broker.matching import MatchingEngine
from steward.broker.protocol import Account, Activity, OrderRefused, Position
from steward.broker.refusals import OrderRequest, check
from steward.broker.timeline import Timeline
from steward.core.instruments import Instrument
from steward.core.orders import Order, OrderStatus, Side, Ticket
from steward.core.prices import Quote
from steward.core.rules import Cleared
from steward.market.calendar import Calendar
from steward.market.clock import Clock
from steward.market.tape import Tape

_MARGIN_MULTIPLIER = 2


@lru_cache(maxsize=48)  # About two days' ticks.
def _known_quotes(tape: Tape, moment: datetime, spread_bps: float) -> dict[str, Quote]:
    """It is filled as they are asked for: by a step, by the writer, and then by each shadow."""
    return {}


class SimulatedBroker:
    """A `Broker` and a `QuoteSource`, safe to share between threads.

    `on_change` gets the new snapshot while the account is locked, so it must not wait for
    another thread that calls the broker.
    """

    def __init__(
        self,
        tape: Tape,
        clock: Clock,
        calendar: Calendar,
        instruments: Mapping[str, Instrument],
        settings: SimulationSettings,
        seed: int,
        next_day_selling: bool = False,
        state: str | None = None,
        on_change: Callable[[str], None] | None = None,
        *,
        behaviour: BrokerBehaviour | None = None,
    ) -> None:
        self._tape, self._clock, self._calendar = tape, clock, calendar
        self._on_change = on_change
        now, cash = clock.now(), settings.starting_cash
        fresh = SimulatedLedger(f"simulated-{seed}", now, now, cash, cash, cash)
        self._ledger = fresh if state is None else ledger.load(state)
        self._matching = MatchingEngine(
            self._ledger,
            tape,
            calendar,
            instruments,
            settings,
            seed,
            next_day_selling,
            behaviour or BrokerBehaviour(),
        )
        self._timeline = Timeline(self._matching)
        self._lock = threading.RLock()
        self._watched = self._ledger.symbols()
        self._unsaved = False
        self._marks: dict[str, Decimal] | None = None

    def account(self) -> Account:
        with self._current():
            recent = self._recent(self.behaviour.proceeds_lag_seconds)
            late = sum(fill.shares * fill.price for fill in recent if fill.side is Side.SELL)
            book = self._ledger
            return Account(book.account_id, book.cash - late, self._equity(), book.previous_equity)

    def positions(self) -> list[Position]:
        with self._current():
            marks, unsellable = self._current_marks(), self._matching.unsellable
            shown = {
                symbol: Position(
                    symbol,
                    h.shares,
                    h.entry_price,
                    None if symbol in self._ledger.delisted else marks[symbol],
                    unsellable(symbol),
                    h.fraction,
                )
                for symbol, h in self._ledger.holdings.items()
            }
            for fill in self._recent(self.behaviour.position_lag_seconds):
                now = shown.get(fill.symbol) or Position(fill.symbol, 0, fill.price, fill.price)
                shares = now.shares - fill.signed_shares
                locked = max(0, min(now.unsellable, shares))
                shown[fill.symbol] = replace(now, shares=shares, unsellable=locked)
            return [each for each in shown.values() if each.shares or each.fraction]

    def is_open(self) -> bool:
        return self._calendar.is_open(self._clock.now())

    def is_tradable(self, symbol: str) -> bool:
        with self._current([symbol]):
            return self._is_listed(symbol)

    def open_orders(self) -> list[Order]:
        with self._current():
            return [record.order for record in self._ledger.open.values()]

    def orders_since(self, since: datetime) -> list[Order]:
        return [order for order in self.orders() if order.submitted_at > since]

    def find(self, client_id: str) -> list[Order]:
        with self._current():
            return self._group(client_id)

    def activities(self, since: datetime) -> list[Activity]:
        with self._current():
            newest_first = reversed(self._ledger.activities)
            recent = list(takewhile(lambda line: line.at > since, newest_first))
            return [line for line in reversed(recent) if line.kind not in self.behaviour.unreported]

    def submit(self, order: Cleared) -> list[Order]:
        return self.trade_by_hand(order.client_id, order.ticket)

    def replace(self, broker_id: str, order: Cleared) -> list[Order]:
        return self.replace_by_hand(broker_id, order.client_id, order.ticket)

    def cancel(self, broker_id: str) -> None:
        with self._current():
            if record := self._ledger.open_record(broker_id):
                self._matching.request_cancel(record)
                self._after_write()

    def quotes(self, symbols: Sequence[str]) -> dict[str, Quote]:
        with self._current(symbols):
            tape, matching, now = self._tape, self._matching, self._ledger.as_of
            spread = matching.settings.spread_bps
            known = _known_quotes(tape, now, spread) if tape.is_history else {}
            for symbol in set(symbols).difference(known):
                if trade := tape.last(symbol, now):
                    at, price = trade
                    bid, ask = matching.bid_and_ask(price)
                    known[symbol] = Quote(bid, ask, at, round(price * 10_000) / 10_000, at)
            unquoted = matching.unquoted()
            return {s: known[s] for s in symbols if s in known and s not in unquoted}

    def next_event(self, until: datetime) -> datetime | None:
        """When an order next fills, triggers, expires, is cancelled or meets a split, if it is
        left alone and that happens by `until`."""
        with self._current():
            return self._timeline.next_event(until)

    def snapshot(self) -> str:
        with self._current():
            return ledger.dump(self._ledger)

    def trade_by_hand(self, client_id: str, ticket: Ticket) -> list[Order]:
        """Place an order as someone at the broker's own screen would: only its checks apply."""
        with self._current([ticket.symbol]):
            if not self._ledger.record(client_id):
                check(self._order_request(client_id, ticket))
                self._matching.place(client_id, ticket)
                self._after_write()
            return self._group(client_id)

    def replace_by_hand(self, broker_id: str, client_id: str, ticket: Ticket) -> list[Order]:
        """Replace any open order with one of the same symbol, side and kind."""
        with self._current([ticket.symbol]):
            if not self._ledger.record(client_id):
                old = self._replaceable(broker_id, ticket)
                check(self._order_request(client_id, ticket, old))
                self._matching.supersede(old, client_id, ticket)
                self._after_write()
            return self._group(client_id)

    @contextmanager
    def back_office(self) -> Iterator[MatchingEngine]:
        """The account's records, locked, for a change that no order makes. Nothing is checked."""
        with self._current():
            yield self._matching
            self._after_write()

    def orders(self) -> list[Order]:
        """Open orders, and the finished ones that are still remembered."""
        with self._current():
            records = (*self._ledger.finished.values(), *self._ledger.open.values())
            return [record.order for record in records]

    @property
    def executions(self) -> list[SimulatedFill]:
        """Every fill since this object was made. A snapshot does not carry them."""
        with self._current():
            return list(self._matching.executions)

    @property
    def behaviour(self) -> BrokerBehaviour:
        return self._matching.behaviour

    @behaviour.setter
    def behaviour(self, behaviour: BrokerBehaviour) -> None:
        with self._current():
            self._matching.behaviour = behaviour
            self._after_write()

    def _current(self, symbols: Sequence[str] = ()) -> AbstractContextManager[object]:
        """Brings the account up to now. Returns its lock, to be held while it is used."""
        now = self._clock.now()
        if symbols or now > self._ledger.as_of or not self._tape.is_history:
            self._tape.refresh(self._watched.union(symbols), self._ledger.as_of, now)
        with self._lock:
            if now > self._ledger.as_of:
                self._marks = None
                self._unsaved |= self._timeline.advance(now)
            if self._unsaved:
                self._save()
        return self._lock

    def _after_write(self) -> None:
        self._timeline.replan()
        self._unsaved, self._marks = True, None
        self._save()

    def _save(self) -> None:
        """If it fails, the next call tries again."""
        self._watched = self._ledger.symbols()
        if self._on_change:
            self._on_change(ledger.dump(self._ledger))
        self._unsaved = False

    def _group(self, client_id: str) -> list[Order]:
        return [record.order for record in self._ledger.group(client_id)]

    def _replaceable(self, broker_id: str, new: Ticket) -> SimulatedOrder:
        record, replacing = self._ledger.open_record(broker_id), self.behaviour.replacing
        if record is None or record.cancel_at or record.triggered:
            raise OrderRefused("only open orders can be replaced")
        if replacing is Replacing.REFUSED or (
            replacing is Replacing.NOT_ATTACHED and record.order.parent_id
        ):
            raise OrderRefused("this order cannot be replaced")
        old = record.order.ticket
        if (old.symbol, old.side, old.kind) != (new.symbol, new.side, new.kind):
            raise OrderRefused("only the quantity and the prices of an order can be replaced")
        return record

    def _current_marks(self) -> dict[str, Decimal]:
        if self._marks is None:
            self._marks = {s: self._timeline.mark(s, h) for s, h in self._ledger.holdings.items()}
        return self._marks

    def _equity(self) -> Decimal:
        return self._ledger.equity(self._current_marks())

    def _recent(self, seconds: float) -> list[SimulatedFill]:
        if not seconds:
            return []
        since = self._ledger.as_of - timedelta(seconds=seconds)
        return list(takewhile(lambda fill: fill.at > since, reversed(self._matching.executions)))

    def _is_listed(self, symbol: str) -> bool:
        known = symbol in self._matching.instruments or symbol in self._ledger.holdings
        known = known or self._tape.last(symbol, self._ledger.as_of) is not None
        return (
            known
            and symbol not in self.behaviour.untradable
            and symbol not in self._ledger.delisted
        )

    def _buying_power(self) -> Decimal:
        book, marks = self._ledger, self._current_marks()
        held = sum(abs(h.shares) * marks[symbol] for symbol, h in book.holdings.items())
        buys = (
            record.order for record in book.open.values() if record.order.ticket.side is Side.BUY
        )
        ordered = sum(
            o.remaining * (o.ticket.limit or self._last(o.ticket.symbol) or 0) for o in buys
        )
        return _MARGIN_MULTIPLIER * self._equity() - held - ordered

    def _last(self, symbol: str) -> Decimal | None:
        trade = self._tape.last(symbol, self._ledger.as_of)
        return on_tick(trade.price) if trade else None

    def _order_request(
        self, client_id: str, ticket: Ticket, old: SimulatedOrder | None = None
    ) -> OrderRequest:
        symbol, matching = ticket.symbol, self._matching
        others = (record for record in self._ledger.open.values() if record is not old)
        # A stop that waits for its entry is for shares that have yet to come.
        waiting = old is not None and old.order.status is OrderStatus.HELD
        return OrderRequest(
            client_id,
            ticket,
            listed=self._is_listed(symbol),
            price=self._last(symbol),
            held=self._ledger.shares(symbol) + (ticket.shares if waiting else 0),
            unsellable=matching.unsellable(symbol),
            others=[record for record in others if record.order.ticket.symbol == symbol],
            buying_power=self._buying_power(),
            lot=matching.lot(symbol),
            next_day_selling=matching.next_day_selling,
            oto_exempt=self.behaviour.oto_exempt,
            replacing=old is not None,
        )
