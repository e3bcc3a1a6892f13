"""Tells the operator, once, about what the order writer cannot put right by itself."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

from steward.core.book import Book
from steward.core.orders import Status
from steward.core.standing import Standing
from steward.day.writer.outbox import Outbox
from steward.memory.records import EventKind, PendingSplit

# Longer than any ordinary cancel or exchange of one stop for another.
_PATIENCE = timedelta(minutes=2)
_OUTAGE = timedelta(minutes=1)


class Watch:
    def __init__(self, outbox: Outbox) -> None:
        self._outbox = outbox
        self._since: dict[tuple[EventKind, str], datetime] = {}
        self._down_since: datetime | None = None
        self._outage_key: str | None = None

    def note_outage(self, cause: str, now: datetime) -> None:
        self._down_since = self._down_since or now
        if now - self._down_since >= _OUTAGE:
            self._outage_key = key = f"{self._down_since:%H%M}"
            self._outbox.event(
                EventKind.BROKER_DOWN, f"The broker does not answer: {cause}", key=key
            )

    def look(
        self,
        standings: Sequence[Standing],
        book: Book,
        splits: Mapping[str, PendingSplit],
        now: datetime,
    ) -> None:
        """After a tick that reached the broker."""
        if self._outage_key:
            message = "The broker answers again."
            self._outbox.event(EventKind.BROKER_UP, message, key=self._outage_key, alert=False)
        self._down_since = self._outage_key = None
        unvalued = book.shares.keys() - book.marks.keys()
        if unvalued or None in (book.cash, book.equity, book.previous_equity):
            message = (
                "Buying is blocked: cash, equity or a value is unknown, or a position is short."
            )
            self._outbox.event(EventKind.BAD_ACCOUNT, message)
        if book.halted and not any(s.held or s.disputed or s.working for s in standings):
            self._outbox.event(EventKind.FLAT, "The broker shows no positions.", alert=False)
        self._note_lasting(
            {key: text for s in standings for key, text in _troubles(s)} | _unapplied(splits, book),
            now,
        )

    def is_overdue(self, symbol: str, now: datetime) -> bool:
        """Whether a symbol has been in trouble so long that polling it quickly is pointless."""
        return any(
            s == symbol and now - since >= _PATIENCE for (_, s), since in self._since.items()
        )

    def _note_lasting(self, troubles: dict[tuple[EventKind, str], str], now: datetime) -> None:
        self._since = {key: self._since.get(key, now) for key in troubles}
        for (kind, symbol), since in self._since.items():
            if now - since >= _PATIENCE:
                self._outbox.event(kind, troubles[kind, symbol], symbol, key="lasting")


def _troubles(s: Standing) -> list[tuple[tuple[EventKind, str], str]]:
    bare = f"{s.held - s.covered} of {s.held} shares have no stop at the broker."
    if any(order.status is Status.CANCELLING for order in s.orders):
        text = f"A cancel for {s.symbol} is still pending." + (
            f" {bare}" if s.covered < s.held else ""
        )
        return [((EventKind.STUCK_CANCEL, s.symbol), text)]
    if s.covered < s.held:
        why = f" The broker said: {s.stop_refused.message}" if s.stop_refused else ""
        return [((EventKind.BARE_HOLDING, s.symbol), f"{s.symbol}: {bare}{why}")]
    return []


def _unapplied(splits: Mapping[str, PendingSplit], book: Book) -> dict[tuple[EventKind, str], str]:
    text = (
        "The broker has not applied the split of {}. It is locked against purchases until it does."
    )
    return {(EventKind.SPLIT, s): text.format(s) for s in splits if book.market_open}
