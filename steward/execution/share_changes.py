"""Books shares that came or went with no order: a first start, corporate actions, transfers."""

import math
from collections.abc import Callable, Collection
from datetime import datetime
from decimal import Decimal

from steward.broker.protocol import ActivityKind, Position
from steward.core.arithmetic import EPSILON
from steward.core.corporate_actions import ActionKind
from steward.core.lots import Lot
from steward.core.orders import Cause, Fill, Side
from steward.core.prices import positive
from steward.execution.account_records import AccountRecords
from steward.execution.balance import ROUNDING
from steward.execution.cash_check import brokers_sum
from steward.execution.first_start import describe
from steward.execution.replies import Replies
from steward.execution.share_check import ShareCheck, estimated_fill
from steward.journal.records import EventKind


class ShareChanges:
    def __init__(
        self, records: AccountRecords, shares: ShareCheck, is_tradable: Callable[[str], bool]
    ) -> None:
        self._outbox, self._tracker, self._shares = records.outbox, records.tracker, shares
        self._holdings, self._balance = records.holdings, records.balance
        self._actions, self._bookkeeper = records.actions, records.bookkeeper
        self._is_tradable = is_tradable
        self._delivered: dict[str, Position] = {}
        """Shares of spin-offs as last listed, while they wait for their parent's first price."""

    def adopt_at_first_start(
        self, replies: Replies, left_to_owner: Collection[str], now: datetime
    ) -> None:
        record = self._balance.record
        if record.opened_at or replies.positions is None or not replies.orders_listed:
            return
        record.opened_at = record.read_until = now
        orders = [tracked.order for tracked in self._tracker.open.values()]
        orders = [order for order in orders if order.ticket.symbol not in left_to_owner]
        managed = [p for p in replies.positions.values() if p.symbol not in left_to_owner]
        if lines := describe(managed, orders):
            self._outbox.event(EventKind.OUTSIDE_TRADE, " ".join(lines), key="first start")
        for symbol, shares in self._shares.differences(replies).items():
            position = replies.positions.get(symbol)
            if position and position.shares < 0:
                self._holdings.adopt_short(symbol, -position.shares)
            elif position and shares > 0:
                price = position.entry_price or position.mark or Decimal(0)
                self._holdings.fill(estimated_fill(symbol, shares, price, Cause.OUTSIDE, now))

    def explain(self, replies: Replies, now: datetime) -> None:
        """Book the differences that a corporate action or a transfer accounts for."""
        positions, record = replies.positions or {}, self._balance.record
        self._receive_unlisted(replies)
        for symbol in list(record.written_off):
            if symbol in replies.marks and self._is_tradable(symbol):
                record.written_off.remove(symbol)
        self._explain_unchanged_counts(replies)
        for symbol, shares in self._shares.differences(replies).items():
            if self._shares.may_lag(symbol, shares, now):
                continue
            if symbol in positions and positions[symbol].shares:
                if shares < 0 and not self._equity_lacks(positions[symbol], -shares, replies):
                    continue
                # An order for just as many shares as a split moves would pass for it.
                if self._holdings[symbol].lots and self._may_be_fill(symbol, replies, now):
                    continue
                if not self._actions.explain_count(symbol, positions[symbol]):
                    self._transfer(symbol, shares, replies)
            elif shares < 0 and not self._exchange(symbol, replies, now):
                self._takeover(symbol, replies, now)
                self._transfer(symbol, shares, replies)

    def _may_be_fill(self, symbol: str, replies: Replies, now: datetime) -> bool:
        """Whether an order that is yet to be read may account for the difference."""
        dispute = self._shares.disputes.get(symbol)
        # By day an order can fill between two replies, so a new difference waits for the next list.
        unlisted = dispute is None or (dispute.paid and not replies.orders_listed)
        if unlisted and self._outbox.calendar.is_open(now):
            return True
        return replies.orders_listed and not replies.history_read

    def _explain_unchanged_counts(self, replies: Replies) -> None:
        """A split of too few shares to gain one leaves the count as it was."""
        for symbol, position in (replies.positions or {}).items():
            if position.shares == 1:
                self._actions.explain_price(symbol, position)
        for symbol, split in self._holdings.unapplied_splits().items():
            held, due = self._holdings[symbol].shares, int(split.shares * split.ratio + EPSILON)
            if due == split.shares == held == replies.counts.get(symbol):
                self._actions.count_split_shares(symbol, held)

    def _receive_unlisted(self, replies: Replies) -> None:
        """A spin-off's shares that were listed before the positions failed still need a stop."""
        due = self._balance.record.spin_offs
        if replies.positions is not None:
            self._delivered = {s: replies.positions[s] for s in due if s in replies.positions}
        elif replies.history_read:
            for symbol in sorted(self._delivered.keys() & due.keys()):
                if not self._holdings[symbol].short:
                    self._actions.explain_count(symbol, self._delivered[symbol])

    def _equity_lacks(self, position: Position, shares: int, replies: Replies) -> bool:
        """A list that is merely short can look like a reverse split, but equity then has them."""
        equity = positive(replies.account.equity) if replies.account else None
        if equity is None:
            return False
        unlisted = equity - brokers_sum(replies) - (self._balance.record.other or 0)
        return unlisted <= shares * (positive(position.mark) or math.inf) / 2

    def _exchange(self, symbol: str, replies: Replies, now: datetime) -> bool:
        positions, differences = replies.positions or {}, self._shares.differences(replies)
        ending = self._actions.endings.get(symbol)
        extra = {
            s: positions[s]
            for s, n in differences.items()
            if n > 0 and s in positions and not self._shares.may_lag(s, n, now)
            if (ending and ending.new_symbol == s) or not self._may_be_fill(s, replies, now)
        }
        # A stale list also lacks one holding and shows another, but there the first still trades.
        if not extra or (ending is None and self._is_tradable(symbol)):
            return False
        new = self._actions.successor(symbol, extra)
        if new is None and len(extra) == 1 and not self._is_tradable(symbol):
            ((only, position),) = extra.items()
            worth = differences[only] * float(position.mark or 0)
            new = only if 0.7 < worth / (self._balance.value([symbol]) or 1) < 2 else None
        if new:
            self._actions.exchange(symbol, new, differences[new])
        return new is not None

    def _takeover(self, symbol: str, replies: Replies, now: datetime) -> None:
        """A holding that has gone for cash, at the price in the activities or the announcement."""
        shares, action = self._holdings[symbol].shares, self._actions.endings.get(symbol)
        ours, least = self._balance.record.cash, self._balance.value([symbol]) / 2
        # Little cash may be part of a merger for shares, unless one for cash was announced.
        for_cash = action and action.kind is ActionKind.CASH_MERGER
        announced = shares * Decimal(str(action.cash)) if action and for_cash else Decimal("inf")
        paid = [
            a
            for a in replies.activities
            if (a.kind, a.symbol) == (ActivityKind.REORGANISATION, symbol)
            and (a.cash > least or (a.shares == -shares and abs(a.cash - announced) <= ROUNDING))
        ]
        if paid and self._balance.use(paid[-1].id):
            price = paid[-1].cash / shares
        elif action and action.kind is ActionKind.CASH_MERGER and replies.cash and ours is not None:
            price = Decimal(str(action.cash))
            if not price or replies.cash - ours < shares * price * Decimal("0.98"):
                return
        else:
            return
        fill = Fill(now, symbol, Side.SELL, shares, price, Decimal(0), Cause.CORPORATE_ACTION)
        self._bookkeeper.book_fill(fill)
        message = f"{symbol} was bought for cash: {shares} shares at {price:.2f}."
        self._outbox.event(EventKind.CORPORATE_ACTION, message, symbol, key="takeover")

    def _transfer(self, symbol: str, shares: int, replies: Replies) -> None:
        """Shares that the activities show to have been moved into or out of the account."""
        moved = (a for a in replies.activities if a.kind is ActivityKind.TRANSFER)
        activity = next((a for a in moved if (a.symbol, a.shares) == (symbol, shares)), None)
        held, position = self._holdings[symbol].shares, (replies.positions or {}).get(symbol)
        if not activity or held + shares < 0 or not self._balance.use(activity.id):
            return
        price = positive(position.mark if position else None) or self._shares.price(symbol)
        if shares > 0:
            cost = round(Decimal(shares * price), 2)
            self._holdings.receive(symbol, (Lot(activity.at, shares, cost, estimated=True),))
        else:
            self._holdings.recount(symbol, held + shares)
        today = self._outbox.calendar.day_of(activity.at) == self._outbox.today()
        self._balance.exclude_from_return(shares * price, today)
        message = (
            f"{abs(shares)} shares of {symbol} were transferred {'in' if shares > 0 else 'out'}."
        )
        self._outbox.event(EventKind.OUTSIDE_TRADE, message, symbol, key=activity.id)
