"""Reads the broker. Each question can fail alone, and the answers to the others still count."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from decimal import Decimal
from typing import TypeVar

from steward.broker.protocol import (
    Account,
    Activity,
    ActivityKind,
    Broker,
    BrokerUnavailable,
    Position,
)
from steward.core.orders import Order
from steward.core.prices import positive
from steward.execution.account_records import AccountRecords

T = TypeVar("T")

# How far behind the history of orders may be, and how late a dividend or a merger may be listed.
_ORDERS_LAG = timedelta(hours=1)
_ACTIVITIES_LAG = timedelta(days=4)


@dataclass(slots=True)
class Replies:
    """What the broker said in one pass. None is a question that it did not answer."""

    read_at: datetime
    orders_listed: bool = False
    """The open orders were listed, and no purchase is known to have started a stop since."""
    positions: dict[str, Position] | None = None
    counts: dict[str, int] = field(default_factory=dict)
    """Of the positions that have whole shares."""
    marks: dict[str, float] = field(default_factory=dict)
    """Of the positions that have a price."""
    account: Account | None = None
    history_read: bool = False
    activities: list[Activity] = field(default_factory=list)
    """Other than fills."""
    failure: str | None = None

    @property
    def cash(self) -> Decimal | None:
        return self.account.cash if self.account else None

    @property
    def is_silent(self) -> bool:
        return not self.orders_listed and self.positions is None and self.account is None


class BrokerReader:
    def __init__(self, broker: Broker, records: AccountRecords) -> None:
        self._broker, self._now, self._tracker = broker, records.outbox.now, records.tracker
        self._bookkeeper, self._goals = records.bookkeeper, records.goals
        self._balance = records.balance.record
        self._activities: list[Activity] = []

    def read(self) -> Replies:
        """Orders come first, so a fill between the replies is a difference, and no false match."""
        replies = Replies(self._now(), activities=self._activities)
        listed = _ask(replies, self._broker.open_orders)
        replies.orders_listed = listed is not None
        changes = self._tracker.poll(self._broker, listed, self._goals.open, self._now())
        self._bookkeeper.book(changes)
        if (positions := _ask(replies, self._broker.positions)) is not None:
            replies.positions = held = {position.symbol: position for position in positions}
            replies.counts = {s: p.shares for s, p in held.items() if p.shares}
            replies.marks = {s: mark for s, p in held.items() if (mark := positive(p.mark))}
        if account := _ask(replies, self._broker.account):
            figures = account.cash, account.equity, account.previous_equity
            replies.account = Account(account.id, *map(_finite, figures))
        return replies

    def read_history(self, replies: Replies) -> None:
        """Book the fills of orders that were never in the open list, or have left it unseen."""
        now, ignored = self._now(), Replies(replies.read_at)
        until = self._balance.read_until or now
        since = until - _ORDERS_LAG
        orders = _ask(ignored, lambda: self._orders_since(since))
        self._bookkeeper.book(self._tracker.absorb(orders or (), now))
        activities = _ask(ignored, lambda: self._broker.activities(until - _ACTIVITIES_LAG))
        if activities is not None:
            first = max(since, self._balance.opened_at or now)
            fills = [a for a in activities if a.kind is ActivityKind.FILL and a.at > first]
            self._bookkeeper.book(changes := self._tracker.absorb_activities(fills, now))
            if any(self._tracker.in_unseen_stops(c.fill.symbol) for c in changes if c.fill):
                replies.orders_listed = False
            self._activities = [a for a in activities if a.kind is not ActivityKind.FILL]
        if orders is not None:
            self._balance.read_until = now
        replies.history_read, replies.activities = orders is not None, self._activities

    def _orders_since(self, since: datetime) -> list[Order]:
        """With any older one that is missing, since nothing else can tell how that ended."""
        missing = {k: t.order for k, t in self._tracker.open.items() if k in self._tracker.unseen}
        earliest = min([since, *(order.submitted_at - _ORDERS_LAG for order in missing.values())])
        orders = self._broker.orders_since(earliest)
        if earliest == since:
            return orders
        return [o for o in orders if o.submitted_at > since or o.client_id in missing]

    def is_open(self) -> bool:
        """The calendar says that it is, so without the broker's word it is."""
        return _ask(Replies(self._now()), self._broker.is_open) is not False

    def is_tradable(self, symbol: str) -> bool:
        """Stops must not wait for an answer. The broker itself refuses what it does not trade."""
        ignored = Replies(self._now())
        return _ask(ignored, lambda: self._broker.is_tradable(symbol)) is not False


def _ask(replies: Replies, question: Callable[[], T]) -> T | None:
    try:
        return question()
    except BrokerUnavailable as error:
        replies.failure = replies.failure or str(error)
        return None


def _finite(figure: Decimal | None) -> Decimal | None:
    return figure if figure is not None and figure.is_finite() else None
