"""Small hand-made markets, and a simulated account on them."""

from dataclasses import dataclass, field
from datetime import date, timedelta
from decimal import Decimal

import numpy as np

from steward.broker.conditions import SimulationSettings
from steward.broker.simulated import SimulatedBroker
from steward.core.book import Book
from steward.core.instruments import Instrument
from steward.core.limits import Limits
from steward.core.orders import OrderType, Side, Ticket
from steward.core.prices import Price, Quote
from steward.core.rules import Cleared, clear
from steward.errors import SourceDown
from steward.market.bars import Bar, Bars, actions_in
from steward.market.calendar import Calendar
from steward.market.clock import SimulatedClock
from steward.market.tape import HistoricalTape

MONDAY = date(2024, 3, 4)
SMOOTH = {"partial_fill_chance": 0, "slow_cancel_chance": 0}


def flat(price, **events):
    return Bar(price, price, price, price, **events)


def daily_bars(rows, calendar, first=MONDAY):
    """One `Bar` for each session from `first`. None leaves that session without one."""
    sessions = calendar.sessions(first, first + timedelta(2 * len(rows) + 20))
    kept = [(session.day, bar) for session, bar in zip(sessions, rows, strict=False) if bar]
    names = ("open", "high", "low", "close", "volume", "split", "dividend")
    columns = (np.array([getattr(bar, name) for _, bar in kept], dtype=float) for name in names)
    return Bars(np.array([day for day, _ in kept], dtype="datetime64[D]"), *columns)


class Market:
    """A simulated account, five minutes into the first session. Fills and cancels are prompt
    unless `settings` says otherwise."""

    def __init__(self, rows, exchange="XNYS", lot=1, settings=None, seed=1, **options):
        self.calendar = Calendar(exchange)
        self.daily = {symbol: daily_bars(bars, self.calendar) for symbol, bars in rows.items()}
        self.instruments = {symbol: Instrument(symbol, lot=lot) for symbol in rows}
        self.clock = SimulatedClock(self.session(0).open + timedelta(minutes=5))
        self.settings, self.seed = SimulationSettings(**SMOOTH | (settings or {})), seed
        self.broker = self.open_account(**options)

    def open_account(self, tape=None, **options):
        tape = tape or HistoricalTape(self.daily, {}, self.calendar, self.seed)
        return SimulatedBroker(
            tape, self.clock, self.calendar, self.instruments, self.settings, self.seed, **options
        )

    def session(self, number):
        return self.calendar.sessions(MONDAY, MONDAY + timedelta(2 * number + 20))[number]

    def go(self, session, minutes=0):
        """Move the clock to that many minutes after a session's open."""
        self.clock.advance_to(self.session(session).open + timedelta(minutes=minutes))


@dataclass
class Feed:
    """A live source of bars and quotes that a test sets by hand."""

    daily: dict
    clock: SimulatedClock
    prices: dict = field(default_factory=dict)
    down: set = field(default_factory=set)
    delay: timedelta = timedelta(0)
    announced: list = field(default_factory=list)
    """Corporate actions beyond the splits and dividends of the bars."""

    def quotes(self, symbols):
        self._answer("quotes")
        at = self.clock.now() - self.delay
        return {s: Quote(last=self.prices[s], traded_at=at) for s in symbols if s in self.prices}

    def bars(self, symbols, through, count):
        self._answer("bars")
        return {s: self.daily[s].through(through, count) for s in symbols if s in self.daily}

    def corporate_actions(self, symbols, day):
        self._answer("splits")
        announced = [a for a in self.announced if a.symbol in symbols and a.day == day]
        return actions_in(self.daily, symbols, day) + announced

    def _answer(self, what):
        if what in self.down:
            raise SourceDown(f"no {what} today")


def buy(symbol, shares, limit=None, stop=None):
    kind = OrderType.LIMIT if limit else OrderType.MARKET
    return Ticket(symbol, Side.BUY, kind, shares, _price(limit), _price(stop))


def sell(symbol, shares, limit=None, stop=None):
    kind = OrderType.LIMIT if limit else OrderType.STOP if stop else OrderType.MARKET
    return Ticket(symbol, Side.SELL, kind, shares, _price(limit), _price(stop))


def cleared(client_id, ticket):
    """Pass a ticket through the real rules, on a book so rich that they have no objection."""
    symbol, price = ticket.symbol, float(ticket.limit or 1)
    book = Book(
        1e12,
        1e12,
        1e12,
        {symbol: Instrument(symbol)},
        prices={symbol: Price(price, price)},
        sellable={symbol: ticket.shares},
    )
    order = clear(client_id, ticket, book, Limits())
    assert isinstance(order, Cleared), order
    return order


def _price(value):
    return None if value is None else Decimal(str(value))
