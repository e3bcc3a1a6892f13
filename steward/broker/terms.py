"""Time in force, expiry and attached stops of an order, the same at both brokers."""

from datetime import datetime, timedelta

from steward.core.orders import OrderType, Side, Ticket
from steward.market.calendar import Calendar

GOOD_TILL_CANCELLED = timedelta(days=90)


def has_leg(ticket: Ticket) -> bool:
    return ticket.side is Side.BUY and ticket.kind is not OrderType.STOP and ticket.stop is not None


def day_order_expiry(calendar: Calendar, placed_at: datetime) -> datetime:
    """An order placed after the close waits for the next session, and lasts through it."""
    day = calendar.day_of(placed_at)
    session = calendar.session(day)
    if session is None or placed_at >= session.close:
        session = calendar.session_after(day)
    return session.close
