"""When the breaker looks. Whether it trips is `arithmetic.breaker_trips`."""

from datetime import datetime, timedelta

INTERVAL = timedelta(minutes=30)


def next_check(opened_at: datetime, last_check: datetime | None) -> datetime:
    """At the open, then on each half hour from it. A check that was missed is due at once."""
    if last_check is None:
        return opened_at
    return opened_at + ((last_check - opened_at) // INTERVAL + 1) * INTERVAL
