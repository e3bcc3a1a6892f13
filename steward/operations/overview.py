"""What the Today page adds to the status: recent activity, the day's change and working orders."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta

from steward.core.orders import Order, OrderType
from steward.journal.database import Between, Journal
from steward.journal.records import EventKind, Snapshot
from steward.journal.tables import CloseRow, EventRow, FillRow, OrderRow
from steward.market.calendar import Calendar

# Any order but a stop is given up within its day. The broker may be slow to end one.
_OLDEST_ORDER = timedelta(days=31)


@dataclass(frozen=True, slots=True)
class RecentTrading:
    sessions: int
    """Those that have closed."""
    fills: int
    trips: int


@dataclass(frozen=True, slots=True)
class DayChange:
    date: date
    ratio: float | None


def activity_since(journal: Journal, calendar: Calendar, since: datetime | None) -> RecentTrading:
    """With None, in the whole record."""
    then = {"day": Between(calendar.day_of(since), date.max), "at": Between(since)} if since else {}
    return RecentTrading(
        journal.count(CloseRow, **then),
        journal.count(FillRow, **then),
        len(set(journal.values(EventRow.day, kind=EventKind.BREAKER, **then))),
    )


def day_change(journal: Journal, calendar: Calendar, account: Snapshot) -> DayChange | None:
    """Equity's change in the last session that had opened by the account's time, with its date."""
    day = calendar.day_of(account.at)
    session = calendar.session(day)
    if session is None or account.at < session.open:
        if (close := journal.latest(CloseRow, day=Between(last=day))) is None:
            return None
        day, account = close.day, close.snapshot
    return DayChange(day, account.day_return)


def working_orders(journal: Journal, through: date) -> list[Order]:
    """The unfinished orders, apart from stops, as the broker last reported them."""
    days = Between(through - _OLDEST_ORDER, date.max)
    # Rows that are written between the two reads come last, so the pairs still match.
    ids, statuses = (
        journal.values(OrderRow.client_id, day=days),
        journal.values(OrderRow.status, day=days),
    )
    unfinished = [i for i, s in dict(zip(ids, statuses, strict=False)).items() if not s.is_final]
    latest = {row.client_id: row.order for row in journal.rows(OrderRow, client_id=unfinished)}
    return [
        order
        for order in latest.values()
        if order.ticket.kind is not OrderType.STOP and not order.status.is_final
    ]
