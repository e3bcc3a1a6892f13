"""Tells the operator, once, about what the order writer cannot put right by itself."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from steward.core.book import Book
from steward.core.orders import Status
from steward.core.standing import Standing
from steward.day.writer.first_start import describe_order
from steward.day.writer.outbox import Outbox
from steward.day.writer.picture import Picture
from steward.day.writer.reconciler import PATIENCE
from steward.memory.records import EventKind

_OUTAGE = timedelta(minutes=1)

_Troubles = dict[tuple[EventKind, str | None], str]


class Watch:
    def __init__(self, outbox: Outbox) -> None:
        self._outbox = outbox
        self._since: dict[tuple[EventKind, str | None], datetime] = {}
        self._down_since: datetime | None = None
        self._outage_key: str | None = None

    def look(
        self, picture: Picture, standings: Sequence[Standing], book: Book, now: datetime
    ) -> None:
        self._note_outage(picture.replies.failure, now)
        if picture.replies.is_silent:
            return
        if None in (book.cash, book.equity, book.previous_equity) and not book.doubt:
            message = "Buying is blocked: the previous close is unknown, or a position is short."
            self._outbox.event(EventKind.BAD_ACCOUNT, message)
        if book.halted:
            self._note_flat(picture, standings)
        troubles = _account_troubles(picture)
        for s in standings:
            troubles |= _symbol_troubles(s)
        self._since = {key: self._since.get(key, now) for key in troubles}
        for (kind, symbol), since in self._since.items():
            # The reconciler gives that alert, so that it is not repeated on later days.
            if now - since >= PATIENCE and kind is not EventKind.SET_APART:
                self._outbox.event(kind, troubles[kind, symbol], symbol, key="lasting")

    def is_overdue(self, symbol: str, now: datetime) -> bool:
        """Whether a symbol has been in trouble so long that polling it quickly is pointless."""
        return any(s == symbol and now - since >= PATIENCE for (_, s), since in self._since.items())

    def has_new_trouble(self, now: datetime) -> bool:
        """Doubt that will probably be over in a few seconds."""
        kinds = EventKind.BAD_ACCOUNT, EventKind.SET_APART, EventKind.LOST_ORDER
        return any(k in kinds and now - since < PATIENCE for (k, _), since in self._since.items())

    def _note_outage(self, cause: str | None, now: datetime) -> None:
        if cause is None:
            if self._outage_key:
                message = "The broker answers again."
                self._outbox.event(EventKind.BROKER_UP, message, key=self._outage_key, alert=False)
            self._down_since = self._outage_key = None
            return
        self._down_since = self._down_since or now
        if now - self._down_since >= _OUTAGE:
            self._outage_key = key = f"{self._down_since:%H%M}"
            message = f"The broker does not answer: {cause}"
            self._outbox.event(EventKind.BROKER_DOWN, message, key=key)

    def _note_flat(self, picture: Picture, standings: Sequence[Standing]) -> None:
        ours = (s for s in standings if not (s.left_to_owner or s.untradable))
        positions = picture.replies.positions
        if positions is None or any(s.held or s.disputed or s.working for s in ours):
            return
        left = [f"{p.shares + p.fraction} {symbol}" for symbol, p in sorted(positions.items())]
        message = (
            f"All that Steward can sell is sold. The broker still shows {', '.join(left)}."
            if left
            else "The broker shows no positions."
        )
        self._outbox.event(EventKind.FLAT, message, alert=False)


def _account_troubles(picture: Picture) -> _Troubles:
    troubles: _Troubles = {}
    if picture.findings.doubt and not picture.replies.failure:
        troubles[EventKind.BAD_ACCOUNT, None] = (
            f"Buying is blocked: {picture.findings.doubt}. Stops stay, and nothing is sold on it."
        )
    for symbol, reason in picture.findings.set_apart.items():
        troubles[EventKind.SET_APART, symbol] = reason
    for symbol in picture.holdings.unapplied_splits() if picture.market_open else ():
        troubles[EventKind.SPLIT, symbol] = (
            f"The broker has not applied the split of {symbol}. It is locked against purchases "
            "until it does."
        )
    for client_id in picture.tracker.unseen:
        if tracked := picture.tracker.open.get(client_id):
            troubles[EventKind.LOST_ORDER, tracked.order.ticket.symbol] = (
                f"The broker does not show the {describe_order(tracked.order)} ({client_id}). "
                "That symbol is not bought meanwhile. Stops, the breaker and flatten go on."
            )
    return troubles


def _symbol_troubles(s: Standing) -> _Troubles:
    bare = f"{s.held - s.covered} of {s.held} shares have no stop at the broker."
    if any(order.status is Status.CANCELLING for order in s.orders):
        text = f"A cancel for {s.symbol} is still pending."
        return {
            (EventKind.STUCK_CANCEL, s.symbol): f"{text} {bare}" if s.covered < s.held else text
        }
    if s.covered < s.held and not (s.left_to_owner or s.untradable):
        why = f" The broker said: {s.stop_refused.message}" if s.stop_refused else ""
        return {(EventKind.BARE_HOLDING, s.symbol): f"{s.symbol}: {bare}{why}"}
    return {}
