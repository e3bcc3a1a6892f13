"""Takes the simulated account through time: order events, midnights, opens and closes."""

import math
from collections.abc import Callable
from dataclasses import replace
from datetime import date, datetime, timedelta
from decimal import Decimal

from steward.broker.conditions import SplitHandling
from steward.broker.ledger import CENT, SimulatedHolding, on_tick
from steward.broker.matching import MatchingEngine
from steward.broker.protocol import ActivityKind
from steward.core.orders import OrderStatus, OrderType
from steward.core.prices import round_down, tick_size
from steward.market.tape import day_start

# A dividend that no source has confirmed for this long is given up.
_DIVIDEND_WAIT = timedelta(days=10)


class Timeline:
    def __init__(self, matching: MatchingEngine) -> None:
        self._matching = matching
        self._ledger, self._tape = matching.ledger, matching.tape
        self._calendar = matching.calendar
        self._day_event = self._next_day_event(self._ledger.as_of)
        self._idle_until = self._ledger.as_of

    def advance(self, now: datetime) -> bool:
        """Play everything up to and including `now`, in order. Says whether anything happened."""
        ledger = self._ledger
        if now < self._idle_until:
            ledger.as_of = now
            return False
        changed = bool(ledger.splits_due) and self._settle_splits()
        while True:
            due_at, handle = self._day_event
            # History can be looked ahead in, so the same search tells how long nothing happens.
            ahead = self._tape.is_history or due_at <= now
            event = self._matching.first_event(
                ledger.as_of, due_at - timedelta.resolution if ahead else now
            )
            if event and event.at <= now:
                ledger.as_of = event.at
                self._matching.apply(event)
            elif due_at <= now:
                ledger.as_of, self._day_event = due_at, self._next_day_event(due_at)
                handle()
            else:
                ledger.as_of = now
                if ahead:
                    self._idle_until = event.at if event else due_at
                return changed
            changed = True

    def replan(self) -> None:
        """After a change from outside, play what it makes happen at once."""
        self._idle_until = self._ledger.as_of
        self.advance(self._ledger.as_of)

    def next_event(self, until: datetime) -> datetime | None:
        if until < self._idle_until:
            return None
        start, (due_at, _) = self._ledger.as_of, self._day_event
        if start < self._idle_until < due_at:
            return self._idle_until
        while True:
            end = min(until, due_at - timedelta.resolution)
            if event := self._matching.first_event(start, end):
                return event.at
            if due_at > until:
                return None
            day = self._calendar.day_of(due_at)
            # A split rewrites the orders, so what lies beyond it cannot be told from here.
            if day != self._calendar.day_of(start) and any(
                self._tape.split(symbol, day) not in (1, None) for symbol in self._ledger.symbols()
            ):
                return due_at
            start, (due_at, _) = due_at, self._next_day_event(due_at)

    def mark(self, symbol: str, holding: SimulatedHolding) -> Decimal:
        trade = self._tape.last(symbol, self._ledger.as_of)
        if trade is None or trade.at < holding.marked_at or symbol in self._ledger.splits_due:
            return holding.mark
        return on_tick(trade.price)

    def _next_day_event(self, moment: datetime) -> tuple[datetime, Callable[[], None]]:
        day = self._calendar.day_of(moment)
        session = self._calendar.session(day)
        if session and moment < session.open:
            return session.open, self._open
        if session and moment < session.close:
            return session.close, self._close
        return day_start(self._calendar, day + timedelta(1)), self._start_day

    def _start_day(self) -> None:
        ledger = self._ledger
        ledger.previous_equity = ledger.closing_equity
        for holding in ledger.holdings.values():
            holding.bought_today = 0
        day = self._calendar.day_of(ledger.as_of)
        for symbol in sorted(ledger.symbols()):
            price = self._tape.payout(symbol, day)
            if price is not None and self._calendar.session(day):
                self._pay_out(symbol, price)
            else:
                ledger.splits_due.setdefault(symbol, []).append(day)
        self._settle_splits()

    def _pay_out(self, symbol: str, price: float) -> None:
        """As in a merger for cash: the orders are cancelled, and the shares go for no fee."""
        ledger = self._ledger
        for each in list(ledger.open.values()):
            if each.order.ticket.symbol == symbol and not each.order.status.is_final:
                self._matching.finish(each, OrderStatus.CANCELLED, ledger.as_of)
        if holding := ledger.holdings.pop(symbol, None):
            amount = ((holding.shares + holding.fraction) * Decimal(f"{price:.4f}")).quantize(CENT)
            ledger.cash += amount
            ledger.report(ActivityKind.REORGANISATION, symbol, -holding.shares, amount)

    def _follow_halts(self, day: date) -> None:
        """A halted holding keeps its orders and has no price, so that Steward sets it apart."""
        ledger = self._ledger
        for symbol in sorted({*ledger.holdings, *ledger.halted}):
            halted = self._tape.is_halted(symbol, day)
            if halted and symbol not in ledger.delisted:
                ledger.halted.append(symbol)
                ledger.delisted.append(symbol)
            elif not halted and symbol in ledger.halted:
                ledger.halted.remove(symbol)
                ledger.delisted.remove(symbol)

    def _open(self) -> None:
        ledger, today = self._ledger, self._calendar.day_of(self._ledger.as_of)
        self._follow_halts(today)
        # Paid as the price drops, weeks before a real broker would, so equity shows no false loss.
        held = (item for item in ledger.holdings.items() if item[0] not in ledger.delisted)
        due = ledger.dividends_due + [(today, s, h.shares) for s, h in held if h.shares]
        ledger.dividends_due = []
        for day, symbol, shares in due:
            dividend = self._tape.dividend(symbol, day)
            if dividend is None and today - day < _DIVIDEND_WAIT:
                ledger.dividends_due.append((day, symbol, shares))
            elif dividend:
                amount = (shares * Decimal(str(dividend))).quantize(CENT)
                ledger.cash += amount
                ledger.report(ActivityKind.INCOME, symbol, cash=amount)

    def _close(self) -> None:
        ledger = self._ledger
        for symbol, holding in ledger.holdings.items():
            holding.mark = self.mark(symbol, holding)
        ledger.closing_equity = ledger.equity({s: h.mark for s, h in ledger.holdings.items()})

    def _settle_splits(self) -> bool:
        settled, wanted = False, self._ledger.symbols()
        for symbol, days in list(self._ledger.splits_due.items()):
            while days and (ratio := self._tape.split(symbol, days[0])) is not None:
                since, settled = day_start(self._calendar, days.pop(0)), True
                if ratio != 1 and self._matching.behaviour.splits is not SplitHandling.IGNORED:
                    self._split_holding(symbol, ratio, since)
                if ratio != 1 and self._matching.behaviour.splits is SplitHandling.APPLIED:
                    self._split_orders(symbol, ratio, since)
            if not days or symbol not in wanted:
                del self._ledger.splits_due[symbol]
        return settled

    def _split_holding(self, symbol: str, ratio: float, since: datetime) -> None:
        holding = self._ledger.holdings.get(symbol)
        if holding is None:
            return
        before, exact = holding.shares, float(holding.shares + holding.fraction) * ratio
        holding.shares = _whole(exact)
        holding.entry_price = round(holding.entry_price / Decimal(ratio), 6)
        holding.mark, holding.marked_at = on_tick(float(holding.mark) / ratio), since
        rest, amount = Decimal(exact - holding.shares), Decimal(0)
        if holding.fraction:
            holding.fraction = max(Decimal(0), round(rest, 9))
        elif amount := (rest * holding.mark).quantize(CENT):
            self._ledger.cash += amount
        self._ledger.report(ActivityKind.REORGANISATION, symbol, holding.shares - before, amount)
        if not holding.shares and not holding.fraction:
            del self._ledger.holdings[symbol]

    def _split_orders(self, symbol: str, ratio: float, since: datetime) -> None:
        for record in list(self._ledger.open.values()):
            order, ticket = record.order, record.order.ticket
            if ticket.symbol != symbol or order.status.is_final or order.submitted_at >= since:
                continue
            shares = _whole(ticket.shares * ratio)
            # Fills so far are in the old shares, so only an untouched stop can be restated.
            if ticket.kind is OrderType.STOP and ticket.stop and shares and not order.filled:
                stop = round_down(float(ticket.stop) / ratio) or tick_size(0)
                record.order = replace(order, ticket=replace(ticket, shares=shares, stop=stop))
            elif order.status is not OrderStatus.HELD:
                self._matching.finish(record, OrderStatus.CANCELLED, self._ledger.as_of)


def _whole(shares: float) -> int:
    """Toward zero, forgiving a ratio such as 0.333333 that stands for a third."""
    nearest = round(shares)
    return nearest if math.isclose(shares, nearest, rel_tol=2e-6) else math.trunc(shares)
