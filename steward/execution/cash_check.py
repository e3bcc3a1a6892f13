"""Compares the broker's cash and equity with our own, and adopts what evidence bears out."""

from datetime import datetime, timedelta
from decimal import Decimal
from itertools import accumulate

from steward.broker.protocol import Activity, ActivityKind
from steward.core.orders import Side
from steward.core.prices import positive
from steward.execution.account_records import AccountRecords
from steward.execution.balance import CONFIRMED_AFTER, LASTING_AFTER, ROUNDING
from steward.execution.replies import Replies
from steward.journal.records import EventKind
from steward.market.tape import day_start

SMALL = 0.005
"""As a part of equity: the size of a dividend or a fee. So much is no reason to stop buying."""

_SMALL_STANDS = timedelta(minutes=2)
_LARGE_STANDS = timedelta(hours=12)


def brokers_sum(replies: Replies) -> float:
    """What the broker's cash and positions add up to."""
    held = sum([replies.counts.get(symbol, 0) * mark for symbol, mark in replies.marks.items()])
    return float(replies.cash or 0) + held


class CashCheck:
    def __init__(self, records: AccountRecords) -> None:
        self._outbox, self._calendar = records.outbox, records.outbox.calendar
        self._holdings, self._balance = records.holdings, records.balance
        self._tracker = records.tracker
        self._gap: tuple[Decimal, datetime] = Decimal(0), records.outbox.now()
        """The broker's cash less ours, and since when, even if late proceeds may explain it."""

    def open(self, replies: Replies) -> None:
        """The first figure has nothing to be checked against."""
        record = self._balance.record
        if record.cash is None and record.opened_at and replies.cash is not None:
            record.cash = replies.cash

    def difference(self, replies: Replies) -> Decimal:
        """The broker's cash less ours. Zero where it is unknown, or only lags our latest fills."""
        ours, theirs = self._balance.record.cash, replies.cash
        if ours is None or theirs is None or theirs == ours:
            return Decimal(0)
        difference, fills = theirs - ours, self._balance.todays_fills[::-1]
        sales = [change for change in fills if change > 0]
        # The proceeds of a sale that no list shows could pass for a purchase not yet paid for.
        for latest in (sales,) if self._tracker.missing(Side.SELL) else (fills, sales):
            # A fee may be taken before the proceeds arrive.
            if any(abs(difference + late) <= abs(late) / 200 for late in accumulate(latest)):
                return Decimal(0)
        return difference

    def compare(
        self, replies: Replies, for_shares: Decimal, unreconciled: bool, now: datetime
    ) -> str | None:
        """Says what is in doubt. `for_shares` is cash that a disputed count accounts for."""
        record, account = self._balance.record, replies.account
        self._balance.spendable = None
        if account is None or record.cash is None:
            return "the broker has not given its cash"
        if account.cash is None or account.equity is None or account.previous_equity is None:
            return "the broker gives no figure for cash, equity or the previous close"
        if account.cash - record.cash != self._gap[0]:
            self._gap = account.cash - record.cash, now
        if difference := self.difference(replies) - for_shares:
            self._book_activities(replies, difference)
        cash = self.difference(replies) - for_shares
        if cash and abs(cash) <= ROUNDING:
            self._balance.post_cash(cash)
            cash = Decimal(0)
        stood = now - (record.opened_at or now) >= CONFIRMED_AFTER
        if stood and not cash:
            record.cash_confirmed = True
        equity = 0.0 if cash or replies.positions is None else self._equity_difference(replies)
        doubt = self._settle(cash, equity, unreconciled, now)
        self._note_extra_cash(float(self.difference(replies) - for_shares), now)
        self._balance.spendable = min(record.cash, account.cash)
        if doubt and cash:
            return (
                f"the broker shows cash of {account.cash:,.2f} and the journal {record.cash:,.2f}"
            )
        if doubt or self._hides_equity_difference(replies):
            ours = self._balance.equity()
            return f"the broker shows equity of {account.equity:,.2f} and our own sum {ours:,.2f}"
        return None

    def take_previous_equity(
        self, replies: Replies, by_day: bool, agreed: bool | None, now: datetime
    ) -> str | None:
        """Only for a day whose previous close we did not see. Says what is in doubt."""
        account, record = replies.account, self._balance.record
        if account is None or record.previous_equity is not None:
            return None
        if account.previous_equity == 0 and account.cash == account.equity:
            # A new account has no close to measure from, only its cash before it trades.
            record.previous_equity = positive(account.cash)
        elif reported := positive(account.previous_equity):
            left_out = self._left_out(float(account.equity or 0) - reported, replies)
            if not self._balance.take_previous_equity(reported + left_out, by_day, agreed, now):
                return (
                    f"the broker shows a previous close of {reported:,.2f} and our own "
                    f"figure is {record.overnight_equity:,.2f}"
                )
        return None

    def _left_out(self, brokers_change: float, replies: Replies) -> float:
        """The value of holdings that already had no price at the broker's previous close."""
        set_apart, listed = self._balance.record.set_apart, replies.positions or {}
        midnight = day_start(self._calendar, self._outbox.today())
        unpriced = [symbol for symbol in set_apart if symbol not in replies.marks]
        known = [symbol for symbol in unpriced if set_apart[symbol].since < midnight]
        unseen = self._balance.value(s for s in unpriced if s not in known and s in listed)
        # Had those lost their price only today, the broker's equity would show the fall.
        return self._balance.value(known) + (unseen if abs(brokers_change) < unseen / 4 else 0.0)

    def possible_deposit(self, replies: Replies, doubt: str | None) -> float:
        """The broker's previous close may include cash that our own figure still lacks."""
        record = self._balance.record
        if record.cash_confirmed and record.agreed_overnight_on == record.day:
            return 0.0
        if not (doubt and self._balance.is_provisional):
            return 0.0
        more = max(float(self.difference(replies)), record.extra_cash)
        if more > 0 and not record.cash_confirmed:
            more -= min(0.0, record.other or 0)  # That came from the same reply.
        return 0.0 if self._is_cash_in_lieu(more) else max(0.0, more)

    def _note_extra_cash(self, extra: float, now: datetime) -> None:
        record = self._balance.record
        lasted = now - (record.unexplained_since or now) >= LASTING_AFTER
        record.extra_cash = max(extra, record.extra_cash if extra and not lasted else 0.0)

    def _is_cash_in_lieu(self, cash: float) -> bool:
        """It makes up for what left our sum today as no loss, such as a split's fraction."""
        return abs(self._balance.record.moved_today + cash) <= ROUNDING

    def _book_activities(self, replies: Replies, difference: Decimal) -> None:
        """The latest few, or any one, that add up to the difference."""
        record = self._balance.record
        unused = (a for a in reversed(replies.activities) if a.cash and a.id not in record.used)
        new = [activity for activity in unused if not self._may_pay_for_shares(activity, replies)]
        groups = [new[: n + 1] for n in range(len(new))] + [[activity] for activity in new]
        for group in groups:
            if abs(sum(a.cash for a in group) - difference) <= ROUNDING:
                for activity in group:
                    self._book(activity)
                return

    def _may_pay_for_shares(self, activity: Activity, replies: Replies) -> bool:
        """A takeover's cash is booked with its sale. Alone, it would count beside the holding."""
        held = self._holdings[activity.symbol or ""].shares
        whole = replies.positions is None or 0 < held == -activity.shares
        return activity.kind is ActivityKind.REORGANISATION and whole

    def _book(self, activity: Activity) -> None:
        self._balance.use(activity.id)
        self._balance.post_cash(activity.cash)
        if activity.kind is not ActivityKind.INCOME:
            today = self._calendar.day_of(activity.at) == self._outbox.today()
            self._balance.exclude_from_return(float(activity.cash), today)
        if activity.kind is ActivityKind.TRANSFER:
            what = "deposit" if activity.cash > 0 else "withdrawal"
            message = f"A {what} of {abs(activity.cash):,.2f} is booked. It is no gain or loss."
            self._outbox.event(EventKind.RECONCILED, message, key=activity.id, alert=False)

    def _equity_difference(self, replies: Replies) -> float:
        """How far the reported equity is from both the broker's own figures and our sum."""
        record, account = self._balance.record, replies.account
        reported = float(account.equity or 0) if account else 0.0
        theirs = reported - brokers_sum(replies)
        if record.other is None:
            unpriced = (s for s in self._holdings.counts() if s not in replies.marks)
            counted = self._balance.value(unpriced)
            # The broker may or may not count holdings that it gives no price.
            record.other = round(theirs - counted if theirs > counted / 2 else theirs, 4)
        if abs(theirs - record.other) <= ROUNDING:
            return 0.0
        difference = min(theirs - record.other, reported - (self._balance.equity() or 0), key=abs)
        return difference if abs(difference) > ROUNDING else 0.0

    def _hides_equity_difference(self, replies: Replies) -> bool:
        """A small difference in cash must not hide a large one in equity."""
        unchecked = replies.positions is not None and self.difference(replies)
        return bool(unchecked) and not self._is_small(self._equity_difference(replies))

    def _is_small(self, difference: float) -> bool:
        return abs(difference) <= SMALL * abs(self._balance.equity() or 0)

    def _settle(self, cash: Decimal, equity: float, unreconciled: bool, now: datetime) -> bool:
        """Adopt a difference that has stood long enough. Returns whether a large one remains."""
        record, difference = self._balance.record, float(cash) + equity
        if not difference:
            record.unexplained_since = None
            return False
        moved = abs(difference - record.unexplained) > max(abs(difference) / 10, float(ROUNDING))
        # The owner's other assets move with their own prices.
        drift = not (cash or unreconciled) and abs(equity) < abs(record.other or 0) / 2
        small = drift or self._is_small(difference)
        if record.unexplained_since is None or (moved and not drift):
            gap, seen = self._gap
            passed_for_proceeds = cash and cash == gap and self._balance.is_before_today(seen)
            record.unexplained_since = seen if passed_for_proceeds else now
            record.unexplained = difference
        since = record.unexplained_since
        overnight = self._calendar.day_of(since) < self._outbox.today()
        if (small or not record.cash_confirmed) and not unreconciled:
            stood = now - since >= _SMALL_STANDS
        else:
            stood = overnight and now - since >= _LARGE_STANDS
        if stood:
            self._adopt(cash, equity, small)
        return not (small or stood)

    def _adopt(self, cash: Decimal, equity: float, small: bool) -> None:
        """Nothing proves it a gain or a loss, so it is neither."""
        record, difference = self._balance.record, float(cash) + equity
        self._balance.post_cash(cash)
        record.other, record.unexplained_since = (record.other or 0) + equity, None
        if not record.cash_confirmed:
            record.other = None  # The first reply was the wrong one.
            return
        self._balance.exclude_from_return(difference, self._is_cash_in_lieu(difference))
        if cash or not small:
            message = (
                f"The broker's {'cash' if cash else 'equity'} differs from the journal's by "
                f"{difference:+,.2f}, and nothing explains it. It has lasted, so it is adopted, as "
                "no gain or loss."
            )
            key = f"{difference:.0f}"
            self._outbox.event(EventKind.RECONCILED, message, key=key, alert=not small)
