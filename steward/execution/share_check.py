"""Compares the broker's positions with the journal's count, and adopts what cash bears out."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal

from steward.broker.protocol import Position
from steward.core.lots import Lot
from steward.core.orders import Cause, Fill, OrderStatus, Side
from steward.core.prices import positive
from steward.execution.account_records import AccountRecords
from steward.execution.balance import LASTING_AFTER, ROUNDING
from steward.execution.cash_check import SMALL, brokers_sum
from steward.execution.replies import Replies
from steward.journal.records import EventKind

# Positions can lag a fill of ours by about ten seconds.
_SETTLING = timedelta(seconds=30)
# A sale would have shown in cash by then.
_PROCEEDS = timedelta(seconds=90)
# Until then a dispute may be a fault of the whole list. After it, it is the symbol's own.
_CONFINED_AFTER = timedelta(minutes=2)
# Orders and activities get this long to give the real price before one is estimated.
_ESTIMATE_AFTER = timedelta(minutes=5)
_STALE = timedelta(days=4)
# After a start, cash gets this long to show whether shares were sold while nothing watched.
_FIRST_REPLY = timedelta(seconds=15)


@dataclass(slots=True)
class ShareMismatch:
    theirs: int
    since: datetime
    missing: int = 0
    """How many fewer the broker last listed than the journal then had."""
    doubted: int = 0
    """Shares that may be gone. It outlasts our own next sale, which could hide them."""
    paid: bool = False
    """Cash, when it was last read, showed a sale."""
    vouched: bool = False
    """The broker omits the symbol, but nothing else shows a sale."""
    paid_out: bool = False
    """The broker omits the symbol, and its price has leapt as if a reverse split left no share."""


class ShareCheck:
    def __init__(self, records: AccountRecords, is_tradable: Callable[[str], bool]) -> None:
        self._outbox, self._calendar = records.outbox, records.outbox.calendar
        self._holdings, self._balance = records.holdings, records.balance
        self._tracker, self._actions = records.tracker, records.actions
        self._bookkeeper, self._is_tradable = records.bookkeeper, is_tradable
        self.disputes: dict[str, ShareMismatch] = {}
        self._surplus = self._surplus_when_agreed = Decimal(0)
        """The broker's cash beyond ours: as last read, and when the positions last agreed."""
        self._unbooked_gain = 0.0
        self._compared = False
        """The positions have been read since this process started."""
        self._cash_awaited_until = records.outbox.now() + _FIRST_REPLY

    @property
    def cash_is_up(self) -> bool:
        return self._surplus > ROUNDING

    def differences(self, replies: Replies) -> dict[str, int]:
        """The broker's count less ours, where they differ."""
        if replies.positions is None:
            return {}
        ours, ignored = self._holdings.counts(), self._balance.record.written_off
        if (theirs := replies.counts) == ours:
            return {}
        symbols = sorted((ours.keys() | theirs.keys()).difference(ignored))
        return {s: d for s in symbols if (d := theirs.get(s, 0) - ours.get(s, 0))}

    def compare(self, replies: Replies, cash_difference: Decimal, now: datetime) -> None:
        if replies.cash is not None:
            self._surplus = max(cash_difference, Decimal(0))
            self._cash_awaited_until = replies.read_at
        if replies.positions is None:
            return
        self._compared = True
        differences, before, self.disputes = self.differences(replies), self.disputes, {}
        self._surplus_when_agreed = Decimal(0) if differences else self._surplus
        for symbol in differences.keys() | before.keys():
            shares, dispute = differences.get(symbol, 0), before.get(symbol)
            ours = self._holdings.counts().get(symbol, 0)
            if dispute is None and shares < 0 and symbol in self._balance.record.set_apart:
                # It was disputed before a restart, and cash may then have shown its sale.
                dispute = ShareMismatch(ours + shares, now, missing=-shares, paid=True)
            if not shares or self.may_lag(symbol, shares, now) or self._is_due(symbol, shares):
                if dispute and ours and self._may_still_be_missing(symbol, dispute, shares, now):
                    self.disputes[symbol] = dispute
                continue
            dispute = self.disputes[symbol] = dispute or ShareMismatch(ours + shares, now)
            dispute.missing = max(0, -shares)
            if dispute.theirs != ours + shares:
                dispute.theirs, dispute.since = ours + shares, now
            if replies.cash is not None:
                moved = self._cash_moved([symbol], cash_difference, now)
                dispute.paid = moved > -shares * self.price(symbol) / 4 > 0
            if not self._open_shares(symbol, Side.SELL) and (dispute.theirs or dispute.paid):
                dispute.doubted = max(0, -shares)
            # A sale that no list shows may have filled, and the history would not show it either.
            may_be_sold = dispute.paid or symbol in self._tracker.missing(Side.SELL)
            may_be_sold |= self._holdings[symbol].ratio_to_none is not None
            dispute.vouched = not may_be_sold and (
                dispute.vouched or self._is_plausible(symbol, replies, now)
            )

    def adopt(self, replies: Replies, cash_difference: Decimal, now: datetime) -> Decimal:
        """Estimate the trades that only cash shows. Returns the cash that waits for their fills."""
        differences = {s: n for s, n in self.differences(replies).items() if s in self.disputes}
        self._unbooked_gain = 0.0
        if not differences or replies.cash is None:
            return Decimal(0)
        moved = self._cash_moved(differences, cash_difference, now)
        cash = float(moved)
        prices = self._prices_paid(differences, cash) or self._paid_in_lieu(differences, cash)
        if prices and all(self._has_waited(s, differences[s], now) for s in prices):
            for symbol, price in prices.items():
                self._book_estimate(symbol, differences[symbol], price, now)
        elif prices:
            gain = sum(differences[s] * (self.price(s) - price) for s, price in prices.items())
            self._unbooked_gain = max(0.0, gain)
            return moved
        for symbol, position in self._unpaid(replies).items():
            value = differences[symbol] * replies.marks[symbol]
            waited = self._has_waited(symbol, 1, now) and self._age(symbol, now) >= _CONFINED_AFTER
            in_other = self._is_in_other(value, replies)
            # Those that the first list omitted are adopted as the first start would have done.
            omitted = in_other and self._balance.may_lack_positions(now)
            if waited or omitted:
                if in_other:
                    self._balance.record.other = (self._balance.record.other or 0) - value
                self._receive(position, differences[symbol], omitted, now)
        return Decimal(0)

    def certain(self, replies: Replies) -> dict[str, int]:
        """For each symbol whose count is not agreed, the shares that can be sold or covered."""
        ours = self._holdings.counts()
        if replies.positions is None:
            by_history = replies.history_read and replies.read_at >= self._cash_awaited_until
            may_be_proceeds = self._surplus - self._surplus_when_agreed > ROUNDING
            trusted = not may_be_proceeds and (by_history or replies.cash is not None)
            return {s: self._last_certain(s) if trusted else 0 for s in ours}
        found = {}
        for symbol in self.differences(replies).keys() | self.disputes.keys():
            listed, dispute = replies.counts.get(symbol, 0), self.disputes.get(symbol)
            vouched = dispute is not None and dispute.vouched and not listed
            found[symbol] = max(
                0, min(self._confirmed_shares(symbol), ours.get(symbol, 0) if vouched else listed)
            )
        return found

    def describe(self, symbol: str) -> str | None:
        if (dispute := self.disputes.get(symbol)) is None:
            return None
        ours = self._holdings.counts().get(symbol, 0)
        return f"the broker shows {dispute.theirs} shares and the journal {ours}"

    def new_dispute(self, now: datetime) -> str | None:
        set_apart = self._balance.record.set_apart
        for symbol in sorted(self.disputes):
            if symbol not in set_apart or now - set_apart[symbol].since < _CONFINED_AFTER:
                return f"for {symbol}, {self.describe(symbol)}"
        return None

    def unbooked_value(self, replies: Replies) -> float:
        """Shares that came for no cash, and what shares that cash shows sold have lost since."""
        unpaid = self._unpaid(replies).items()
        value = sum((p.shares - self._holdings[s].shares) * float(p.mark or 0) for s, p in unpaid)
        counted = not unpaid or self._is_in_other(value, replies)
        return self._unbooked_gain + (0.0 if counted else value)

    def _cash_moved(self, symbols: Iterable[str], difference: Decimal, now: datetime) -> Decimal:
        """The difference in cash, less any that stood well before those symbols were disputed."""
        record = self._balance.record
        began = max(record.set_apart[s].since if s in record.set_apart else now for s in symbols)
        stood = record.unexplained_since and began - record.unexplained_since >= LASTING_AFTER
        return difference - round(Decimal(record.unexplained), 4) * bool(stood and difference)

    def _confirmed_shares(self, symbol: str) -> int:
        dispute = self.disputes.get(symbol)
        return max(0, self._holdings[symbol].shares - (dispute.doubted if dispute else 0))

    def _last_certain(self, symbol: str) -> int:
        """A dispute does not end because the positions cannot be read, or with a restart."""
        dispute, shares = self.disputes.get(symbol), self._confirmed_shares(symbol)
        if not self._compared and symbol in self._balance.record.set_apart:
            return 0
        if split := self._holdings[symbol].pending_split:
            # The broker may have applied a reverse split by now, before our sales since or after.
            held = self._holdings[symbol].shares
            before_sales = int(split.shares * split.ratio) - (split.shares - held)
            shares = max(0, min(shares, int(held * split.ratio), before_sales))
        if dispute is None or (dispute.vouched and not dispute.theirs):
            return shares
        return max(0, min(shares, self._holdings[symbol].shares - dispute.missing))

    def price(self, symbol: str) -> float:
        """Of a share as we count them. A reverse split can leave none, and pay for the part."""
        return self._balance.record.prices.get(symbol, 0) * (
            self._holdings[symbol].ratio_to_none or 1
        )

    def note_payout(self, symbol: str, leap: float) -> bool:
        """Whether a price that many times the last shows that a reverse split left no share."""
        dispute = self.disputes[symbol]
        if not dispute.theirs and leap > self._holdings[symbol].shares + 0.5:
            dispute.paid_out = True
            return True
        return False

    def _age(self, symbol: str, now: datetime) -> timedelta:
        return now - self.disputes[symbol].since

    def may_lag(self, symbol: str, difference: int, now: datetime) -> bool:
        """The broker's count may not show a recent fill yet. Only a sale leaves it too high."""
        sides = (Side.SELL,) if difference > 0 else Side
        times = (self._holdings.last_traded.get((symbol, side)) for side in sides)
        return any(at is not None and now - at < _SETTLING for at in times)

    def _is_due(self, symbol: str, difference: int) -> bool:
        """A spin-off's shares, which are booked once their parent has a price."""
        spin_off = self._balance.record.spin_offs.get(symbol)
        return bool(spin_off and spin_off.price_before and abs(difference - spin_off.shares) < 1)

    def _may_still_be_missing(
        self, symbol: str, dispute: ShareMismatch, difference: int, now: datetime
    ) -> bool:
        """Whether a dispute outlasts a fill that the positions may not show yet.

        A list that lags our own sale could hide missing shares, but never rises.
        """
        if dispute.missing and difference < 0:
            return True
        risen = difference >= 0 and self._holdings[symbol].shares + difference > dispute.theirs
        if not dispute.doubted or (risen and not dispute.paid):
            return False
        at = self._bookkeeper.own_sales.get(symbol)
        return at is not None and now - at < _SETTLING

    def _open_shares(self, symbol: str, side: Side) -> int:
        orders = (
            t.order for t in self._tracker.open.values() if t.order.status is not OrderStatus.HELD
        )
        return sum(
            o.remaining for o in orders if (o.ticket.symbol, o.ticket.side) == (symbol, side)
        )

    def _is_plausible(self, symbol: str, replies: Replies, now: datetime) -> bool:
        """Nobody can sell shares that a standing stop reserves, or without an order, or unpaid."""
        reserved = self._open_shares(symbol, Side.SELL) >= self._holdings[symbol].shares
        if reserved and replies.orders_listed:
            return True
        if replies.cash is None:
            return False  # The history alone would miss an order that no list shows.
        unpaid = self._age(symbol, now) >= _PROCEEDS
        # Equity that lacks them too is a second witness, as after a transfer.
        equity, ours = replies.account and replies.account.equity, self._balance.equity()
        lacking = equity and ours and ours - float(equity) > self._balance.value([symbol]) / 2
        return (replies.history_read or unpaid) and not lacking

    def _has_waited(self, symbol: str, difference: int, now: datetime) -> bool:
        """Whether the orders have had their time to explain it."""
        side, opposite = (Side.BUY, Side.SELL) if difference > 0 else (Side.SELL, Side.BUY)
        left_none = self._holdings[symbol].ratio_to_none or self.disputes[symbol].paid_out
        paid_out = side is Side.SELL and left_none
        if paid_out or symbol in self._tracker.missing(side):
            return self._age(symbol, now) >= _ESTIMATE_AFTER
        today, traded = self._outbox.today(), self._holdings.last_traded.get((symbol, opposite))
        overnight = self._calendar.day_of(self.disputes[symbol].since) < today
        # Stale positions and stale cash would look like the undoing of a recent trade.
        lately = _STALE if side is Side.BUY else timedelta(0)
        if traded and today - self._calendar.day_of(traded) <= lately:
            return overnight
        if not self._open_shares(symbol, side):
            # Extra shares have no stop meanwhile.
            return self._age(symbol, now) >= (_SETTLING if side is Side.BUY else _ESTIMATE_AFTER)
        if not self._is_tradable(symbol):
            return self._age(symbol, now) >= _ESTIMATE_AFTER
        return overnight

    def _prices_paid(self, differences: dict[str, int], cash: float) -> dict[str, float]:
        """The prices at which all of these differences, or else one, would account for the cash."""
        for group in (differences, *({s: n} for s, n in differences.items())):
            gross = sum(abs(n) * self.price(s) for s, n in group.items())
            if abs(cash) <= max(float(ROUNDING), gross / 4):
                continue
            surplus = (
                (cash + sum(n * self.price(s) for s, n in group.items())) / gross if gross else 9
            )
            # A takeover can pay far more than the last price. Nobody buys far under it.
            if -0.5 <= surplus <= (1 if all(n < 0 for n in group.values()) else 0.25):
                return {
                    s: self.price(s) * (1 + (surplus if n < 0 else -surplus))
                    for s, n in group.items()
                }
        return {}

    def _paid_in_lieu(self, differences: dict[str, int], cash: float) -> dict[str, float]:
        """A reverse split says itself that no share is left, so other cash may have come too."""
        gone = (s for s, n in differences.items() if n == -self._holdings[s].shares)
        prices = {s: self.price(s) for s in gone if self._holdings[s].ratio_to_none}
        return {s: price for s, price in prices.items() if cash > -differences[s] * price > 0}

    def _book_estimate(self, symbol: str, difference: int, price: float, now: datetime) -> None:
        ended = difference < 0 and (
            symbol in self._actions.endings or not self._is_tradable(symbol)
        )
        cause = Cause.CORPORATE_ACTION if ended else Cause.OUTSIDE
        message = (
            f"For {symbol}, {self.describe(symbol)}. Cash bears that out, and no order or "
            f"activity gives the price, so it is booked at an estimated {price:.2f}."
        )
        kind = EventKind.CORPORATE_ACTION if ended else EventKind.OUTSIDE_TRADE
        self._outbox.event(kind, message, symbol, key=f"{now:%H%M%S}")
        fill = estimated_fill(symbol, difference, Decimal(f"{price:.4f}"), cause, now)
        stop = self._tracker.stop_of_missing_purchase(symbol) if difference > 0 else None
        self._bookkeeper.book_fill(fill, stop)
        self._balance.record.estimates.append(fill)
        del self.disputes[symbol]

    def _unpaid(self, replies: Replies) -> dict[str, Position]:
        """Extra shares with a price, which equity includes and cash did not pay for."""
        record, positions = self._balance.record, replies.positions or {}
        extra = {
            s: positions[s]
            for s, dispute in self.disputes.items()
            if s in replies.marks
            and dispute.theirs > self._holdings[s].shares
            and s not in record.spin_offs
            and not self._open_shares(s, Side.BUY)
        }
        equity = positive(replies.account.equity) if extra and replies.account else None
        if not equity or replies.cash is None or record.cash is None:
            return {}
        value = sum(
            (p.shares - self._holdings[s].shares) * float(p.mark or 0) for s, p in extra.items()
        )
        beyond = equity - brokers_sum(replies) - (record.other or 0)
        included = abs(beyond) <= value / 4 or self._is_in_other(value, replies)
        paid = record.cash - replies.cash > max(value / 4, float(ROUNDING))
        return extra if included and not paid else {}

    def _is_in_other(self, value: float, replies: Replies) -> bool:
        """The first list of positions lacked them, and they were taken for other assets."""
        equity = positive(replies.account.equity) if replies.account else None
        other = self._balance.record.other or 0
        fell = other - ((equity or 0) - brokers_sum(replies))
        return equity is not None and other > value / 2 and fell > max(value / 2, equity * SMALL)

    def _receive(self, position: Position, shares: int, omitted: bool, now: datetime) -> None:
        symbol, price = position.symbol, position.entry_price or position.mark or Decimal(0)
        if omitted:
            self._holdings.fill(estimated_fill(symbol, shares, price, Cause.OUTSIDE, now))
        else:
            self._holdings.receive(symbol, (Lot(now, shares, shares * price, estimated=True),))
        how = "were not listed at first" if omitted else "arrived with no order and for no cash"
        message = f"{shares} shares of {symbol} {how}. They are adopted."
        self._outbox.event(EventKind.OUTSIDE_TRADE, message, symbol, key=f"{now:%H%M%S}")
        del self.disputes[symbol]


def estimated_fill(
    symbol: str, difference: int, price: Decimal, cause: Cause, now: datetime
) -> Fill:
    side = Side.BUY if difference > 0 else Side.SELL
    return Fill(now, symbol, side, abs(difference), price, Decimal(0), cause, estimated=True)
