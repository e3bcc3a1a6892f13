"""The daily-loss breaker's latch. It needs no model, no feed and no other step."""

from datetime import date, datetime
from decimal import Decimal

from sqlmodel import col, select

from steward.broker.protocol import Account
from steward.core.arithmetic import breaker_trips
from steward.core.book import Book
from steward.core.breaker import next_check
from steward.core.limits import Limits
from steward.day.writer.outbox import Outbox
from steward.market.calendar import Session
from steward.memory.journal import Journal
from steward.memory.records import EventKind
from steward.memory.tables import BreakerRow


class Breaker:
    def __init__(self, journal: Journal, outbox: Outbox, limits: Limits) -> None:
        self._outbox, self._limits = outbox, limits
        self._last = journal.first(select(BreakerRow).order_by(col(BreakerRow.id).desc()))

    def halted(self, day: date) -> bool:
        """Nothing lifts a halt but the date changing."""
        return self._last is not None and self._last.day == day and self._last.tripped

    def opening_equity(self, account: Account, day: date) -> Decimal | None:
        """For a new account, which has no close to measure from: its cash before it traded."""
        if self._last and self._last.day == day:
            return Decimal(str(self._last.previous_equity))
        return account.cash if account.cash == account.equity else None

    def due_at(self, session: Session) -> datetime | None:
        """The session's next check, or None if it has no more."""
        checked = self._last.at if self._last and self._last.day == session.day else None
        due = next_check(session.open, checked)
        if session.lunch and session.lunch[0] <= due < session.lunch[1]:
            due = session.lunch[1]
        return None if self.halted(session.day) or due >= session.close else due

    def check(self, book: Book, session: Session, now: datetime) -> bool:
        """Look, if it is time, and say whether it tripped. Unknown equity leaves the check due."""
        due, equity, previous = self.due_at(session), book.equity, book.previous_equity
        if due is None or now < due or not book.market_open or equity is None or previous is None:
            return False
        tripped = breaker_trips(equity, previous, self._limits.max_daily_loss)
        self._last = BreakerRow(
            **self._outbox.when(), equity=equity, previous_equity=previous, tripped=tripped
        )
        self._outbox.stage(self._last)
        if tripped:
            message = (
                f"Equity is down {1 - equity / previous:.2%} since the last close. "
                "Trading is halted for the day and everything is being sold."
            )
            self._outbox.event(EventKind.BREAKER, message)
        return tripped
