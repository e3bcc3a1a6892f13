"""Reconciliation: the broker's replies are checked against our own record and one another.

A difference is adopted only when orders, activities or cash bear it out. Until then it is doubt,
which stops buying and does nothing else. Doubt about one symbol stays with that symbol.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from steward.core.prices import Price, positive
from steward.execution.account_records import AccountRecords
from steward.execution.balance import SetApart
from steward.execution.cash_check import CashCheck
from steward.execution.replies import BrokerReader, Replies
from steward.execution.share_changes import ShareChanges
from steward.execution.share_check import ShareCheck
from steward.journal.records import EventKind

PATIENCE = timedelta(minutes=2)
"""Longer than any ordinary lag or cancel. Trouble that outlasts it is reported."""
NO_PRICE = "the broker gives it no price"
NOT_TRADED = "the broker does not trade it"

_HISTORY_PAUSE = timedelta(seconds=15)
_LASTING_HISTORY_PAUSE = timedelta(minutes=2)


@dataclass(frozen=True, slots=True)
class Reconciliation:
    doubt: str | None = None
    """Why the account as a whole is not agreed."""
    certain: dict[str, int] = field(default_factory=dict)
    """For each symbol whose count is not agreed, the shares that are certainly held."""
    set_apart: dict[str, str] = field(default_factory=dict)
    untradable: frozenset[str] = frozenset()
    unbooked: float = 0.0
    """Value that the broker shows and our sum may lack. It must not pass for a loss."""


class Reconciler:
    def __init__(self, records: AccountRecords, reader: BrokerReader) -> None:
        self._reader, self._outbox, self._tracker = reader, records.outbox, records.tracker
        self._holdings, self._balance = records.holdings, records.balance
        self._actions, self._cash = records.actions, CashCheck(records)
        self._shares = ShareCheck(records, reader.is_tradable)
        self._changes = ShareChanges(records, self._shares, reader.is_tradable)
        self._differences: object = None
        """What differed when the history was last read. None makes the first tick read it."""
        self._started_at = records.outbox.now()
        self._differs_since = self._history_at = self._started_at

    def reconcile(
        self,
        replies: Replies,
        refused: Collection[str],
        left_to_owner: Collection[str],
        market_open: bool,
        now: datetime,
    ) -> Reconciliation:
        """`refused` are the symbols whose last order the broker turned down."""
        record = self._balance.record
        if record.opened_at is None and not replies.is_silent:
            self._reader.read_history(replies)
        self._changes.adopt_at_first_start(replies, left_to_owner, now)
        self._cash.open(replies)
        self._changes.explain(replies, now)
        self._read_history(replies, now)
        self._take_marks(replies)
        self._shares.compare(replies, self._cash.difference(replies), now)
        for_shares = self._shares.adopt(replies, self._cash.difference(replies), now)
        unreconciled = bool(self._shares.disputes) or replies.positions is None
        cash_doubt = self._cash.compare(replies, for_shares, unreconciled, now)
        doubt = replies.failure or cash_doubt or self._shares.new_dispute(now)
        self._set_apart(replies, refused, now)
        if not doubt:
            self._balance.note_overnight_equity(now)
        agreed = (
            None if replies.failure and not (cash_doubt or self._shares.disputes) else not doubt
        )
        doubt = self._cash.take_previous_equity(replies, market_open, agreed, now) or doubt
        return Reconciliation(
            doubt,
            self._shares.certain(replies),
            {symbol: apart.reason for symbol, apart in record.set_apart.items()},
            frozenset(s for s, apart in record.set_apart.items() if apart.reason == NOT_TRADED),
            self._shares.unbooked_value(replies) + self._cash.possible_deposit(replies, cash_doubt),
        )

    def is_ready(self, replies: Replies, now: datetime) -> bool:
        """Whether orders can go out. After a start, the history may hold sales that a run made
        while its journal was down, and those shares must not be sold again."""
        waited = self._differences is not None or now - self._started_at >= _HISTORY_PAUSE
        return waited and not replies.is_silent

    def take_quotes(self, prices: Mapping[str, Price], replies: Replies) -> None:
        """A fresh quote goes before the broker's mark."""
        held = prices.keys() & self._holdings.counts().keys()
        self._take_prices({symbol: prices[symbol].mid for symbol in held}, replies)

    def _read_history(self, replies: Replies, now: datetime) -> None:
        """When something new differs, and now and then for as long as it does."""
        record = self._balance.record
        differences = (
            self._shares.differences(replies),
            round(self._cash.difference(replies)),
            sorted(self._tracker.unseen),
            replies.positions is None or not replies.orders_listed,
        )
        estimated = any(now - fill.at < timedelta(hours=1) for fill in record.estimates)
        if self._differences is not None and not any(differences) and not estimated:
            self._differences, record.read_until = differences, now
            return
        if differences != self._differences:
            self._differs_since = now
        elif replies.positions is not None:
            lasting = now - self._differs_since >= PATIENCE
            if now - self._history_at < (_LASTING_HISTORY_PAUSE if lasting else _HISTORY_PAUSE):
                return
        if not replies.is_silent:
            self._reader.read_history(replies)
        if replies.history_read or self._differences is not None:
            self._differences = differences
        # Shares may be waiting for their stop, so at first a failed read is repeated every tick.
        if replies.history_read or now - self._differs_since >= _HISTORY_PAUSE:
            self._history_at = now
        else:
            self._history_at = min(self._history_at, now - _HISTORY_PAUSE)
        self._changes.explain(replies, now)

    def _take_marks(self, replies: Replies) -> None:
        prices, waiting, marks = self._balance.record.prices, self._actions.awaiting_price(), {}
        for symbol, position in (replies.positions or {}).items():
            if symbol in replies.marks and symbol not in waiting:
                marks[symbol] = replies.marks[symbol]
            elif symbol not in prices and (paid := positive(position.entry_price)):
                prices[symbol] = paid
        self._take_prices(marks, replies)

    def _take_prices(self, fresh: dict[str, float], replies: Replies) -> None:
        """Not one that has leapt while the broker lists another count: that may be a split."""
        prices, ours = self._balance.record.prices, self._holdings.counts()
        for symbol, price in fresh.items():
            leap = price / prices.get(symbol, price)
            if symbol in self._shares.disputes and self._shares.note_payout(symbol, leap):
                continue
            leapt = not (0.7 < leap < 1.4 or self._shares.cash_is_up)
            if leapt and symbol in ours and replies.counts.get(symbol) not in (None, ours[symbol]):
                continue
            prices[symbol] = price

    def _set_apart(self, replies: Replies, refused: Collection[str], now: datetime) -> None:
        """One alert when trouble with a holding has lasted, and a note when it has ended."""
        set_apart = self._balance.record.set_apart
        if replies.positions is None:
            return
        unpriced = replies.positions.keys() - replies.marks.keys()
        suspects = self._holdings.counts().keys() & {*unpriced, *refused}
        for symbol in sorted({*suspects, *self._shares.disputes, *set_apart}):
            apart = set_apart.get(symbol)
            reason = self._problem(symbol, replies, symbol in refused, now)
            if reason:
                apart = set_apart.setdefault(symbol, SetApart(reason, now))
                apart.reason = reason
                if not apart.announced and now - apart.since >= PATIENCE:
                    apart.announced = True
                    self._announce(symbol, apart)
            elif apart and set_apart.pop(symbol).announced:
                message = f"{symbol} is no longer set apart."
                key = f"{apart.since:%H%M}"
                self._outbox.event(EventKind.RECONCILED, message, symbol, key=key, alert=False)

    def _problem(self, symbol: str, replies: Replies, refused: bool, now: datetime) -> str | None:
        apart, reason = self._balance.record.set_apart.get(symbol), self._shares.describe(symbol)
        if not (reason or self._holdings[symbol].lots):
            return None
        unpriced = symbol in (replies.positions or {}) and symbol not in replies.marks
        lasting = apart and (apart.reason == NOT_TRADED or now - apart.since >= PATIENCE)
        if (unpriced or refused or lasting) and not self._reader.is_tradable(symbol):
            return NOT_TRADED
        return reason or (NO_PRICE if unpriced else None)

    def _announce(self, symbol: str, apart: SetApart) -> None:
        message = f"{symbol} is set apart: {apart.reason}."
        if apart.reason not in (NO_PRICE, NOT_TRADED):
            # A write-off cannot be undone, and a wrong reply is the likeliest cause.
            message += " This usually clears by itself. If it lasts, see `steward holding`."
        elif self._holdings[symbol].lots:
            message += (
                " The rest of the account trades on."
                f" It counts at its last price, {self._balance.record.prices.get(symbol, 0):.2f}. "
                "`steward holding` can write it off, rename it or leave it to you."
            )
        self._outbox.event(EventKind.SET_APART, message, symbol, key=f"{apart.since:%H%M}")
