"""Tells the operator, once, about what the order writer cannot put right by itself."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from steward.core.book import Book
from steward.core.orders import OrderStatus
from steward.core.symbol_state import SymbolState
from steward.execution.account_state import AccountState
from steward.execution.first_start import describe_order
from steward.execution.outbox import Outbox
from steward.execution.reconciler import PATIENCE
from steward.journal.records import EventKind

_OUTAGE = timedelta(minutes=1)

_Problems = dict[tuple[EventKind, str | None], str]


class ExecutionAlerts:
    def __init__(self, outbox: Outbox) -> None:
        self._outbox = outbox
        self._since: dict[tuple[EventKind, str | None], datetime] = {}
        self._down_since: datetime | None = None
        self._outage_key: str | None = None
        self._doubt_key, self._doubt_alerted = "lasting", False

    def check(
        self, state: AccountState, symbol_states: Sequence[SymbolState], book: Book, now: datetime
    ) -> None:
        self._note_outage(state.replies.failure, now)
        if state.replies.is_silent:
            return
        if None in (book.cash, book.equity, book.previous_equity) and not book.doubt:
            message = "Buying is blocked: the previous close is unknown, or a position is short."
            self._outbox.event(EventKind.BAD_ACCOUNT, message)
        if book.halted:
            self._note_flat(state, symbol_states)
        problems = _account_problems(state)
        for s in symbol_states:
            if not s.is_at_rest:
                problems |= _symbol_problems(s)
        self._since = {key: self._since.get(key, now) for key in problems}
        for (kind, symbol), since in self._since.items():
            # The reconciler gives that alert, so that it is not repeated on later days.
            if now - since >= PATIENCE and kind is not EventKind.SET_APART:
                is_doubt = kind is EventKind.BAD_ACCOUNT
                self._doubt_alerted |= is_doubt
                key = self._doubt_key if is_doubt else "lasting"
                self._outbox.event(kind, problems[kind, symbol], symbol, key=key)
        if self._doubt_alerted and not (state.findings.doubt or state.replies.failure):
            message = "The broker's figures agree with ours again."
            self._outbox.event(EventKind.DOUBT_ENDED, message, key=self._doubt_key, alert=False)
            # Under a new key, doubt that returns today is alerted again.
            self._doubt_key, self._doubt_alerted = f"{now:%H%M}", False

    def is_overdue(self, symbol: str, now: datetime) -> bool:
        """Whether a symbol has been in trouble so long that polling it quickly is pointless."""
        return any(s == symbol and now - since >= PATIENCE for (_, s), since in self._since.items())

    def has_new_problem(self, now: datetime) -> bool:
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

    def _note_flat(self, state: AccountState, symbol_states: Sequence[SymbolState]) -> None:
        ours = (s for s in symbol_states if not (s.left_to_owner or s.untradable))
        positions = state.replies.positions
        if positions is None or any(s.held or s.unreconciled or s.working for s in ours):
            return
        left = [f"{p.shares + p.fraction} {symbol}" for symbol, p in sorted(positions.items())]
        message = (
            f"All that Steward can sell is sold. The broker still shows {', '.join(left)}."
            if left
            else "The broker shows no positions."
        )
        self._outbox.event(EventKind.FLAT, message, alert=False)


def _account_problems(state: AccountState) -> _Problems:
    problems: _Problems = {}
    if state.findings.doubt and not state.replies.failure:
        problems[EventKind.BAD_ACCOUNT, None] = (
            f"Buying is blocked: {state.findings.doubt}. Stops stay, and nothing is sold on it."
        )
    for symbol, reason in state.findings.set_apart.items():
        problems[EventKind.SET_APART, symbol] = reason
    for symbol in state.holdings.unapplied_splits() if state.market_open else ():
        problems[EventKind.SPLIT, symbol] = (
            f"The broker has not applied the split of {symbol}. It is locked against purchases "
            "until it does."
        )
    for client_id in state.tracker.unseen:
        if tracked := state.tracker.open.get(client_id):
            problems[EventKind.LOST_ORDER, tracked.order.ticket.symbol] = (
                f"The broker does not show the {describe_order(tracked.order)} ({client_id}). "
                "That symbol is not bought meanwhile. Stops, the breaker and flatten go on."
            )
    return problems


def _symbol_problems(s: SymbolState) -> _Problems:
    unprotected = f"{s.held - s.covered} of {s.held} shares have no stop at the broker."
    if any(order.status is OrderStatus.CANCELLING for order in s.orders):
        text = f"A cancel for {s.symbol} is still pending."
        return {
            (EventKind.STUCK_CANCEL, s.symbol): f"{text} {unprotected}"
            if s.covered < s.held
            else text
        }
    if s.covered < s.held and not (s.left_to_owner or s.untradable):
        why = f" The broker said: {s.stop_refused.message}" if s.stop_refused else ""
        return {(EventKind.BARE_HOLDING, s.symbol): f"{s.symbol}: {unprotected}{why}"}
    return {}
