"""Trading sessions, from exchange_calendars."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import cache, cached_property, lru_cache
from typing import Any
from zoneinfo import ZoneInfo

from steward.errors import InputError
from steward.market.exchanges import conventions_of, exchange_code

# Sessions are built in blocks of this many years on first use, so no bound is fixed at start-up.
_BLOCK_YEARS = 10
_LONGEST_CLOSURE_DAYS = 60


@dataclass(frozen=True, slots=True)
class Session:
    """One trading day. Times are UTC, and the closing minute counts as closed."""

    day: date
    open: datetime
    close: datetime
    lunch: tuple[datetime, datetime] | None = None

    def is_open(self, moment: datetime) -> bool:
        at_lunch = self.lunch is not None and self.lunch[0] <= moment < self.lunch[1]
        return self.open <= moment < self.close and not at_lunch

    def overlaps(self, start: datetime, end: datetime) -> bool:
        """Whether any moment from `start` through `end` lies between the open and the close."""
        return start < self.close and self.open <= end


def check_period(first: date | None, last: date | None) -> None:
    if first and last and first > last:
        raise InputError(f"--from {first} is after --to {last}. Swap them.")


class Calendar:
    def __init__(self, exchange: str = "XNYS") -> None:
        self.exchange = exchange
        # Not from the library, which takes a second to import.
        self.zone = ZoneInfo(conventions_of(exchange).zone)

    def day_of(self, moment: datetime) -> date:
        """The date at the exchange."""
        return _date_in(self.zone, moment)

    def session(self, day: date) -> Session | None:
        return _session(self.exchange, day)

    def sessions(self, first: date, last: date) -> list[Session]:
        days = (first + timedelta(n) for n in range((last - first).days + 1))
        return [session for day in days if (session := self.session(day))]

    def session_after(self, day: date) -> Session:
        return self._nearest(day, 1)

    def session_before(self, day: date) -> Session:
        return self._nearest(day, -1)

    def is_open(self, moment: datetime) -> bool:
        session = self.session(self.day_of(moment))
        return session is not None and session.is_open(moment)

    def _nearest(self, day: date, direction: int) -> Session:
        for distance in range(1, _LONGEST_CLOSURE_DAYS):
            if session := self.session(day + timedelta(direction * distance)):
                return session
        raise InputError(f"{self.exchange} has no session near {day}. Choose other dates.")


@lru_cache(maxsize=64)  # A tick asks about its own moment many times.
def _date_in(zone: ZoneInfo, moment: datetime) -> date:
    return moment.astimezone(zone).date()


@lru_cache(maxsize=64)
def _session(exchange: str, day: date) -> Session | None:
    sessions, known = _block(exchange, day.year // _BLOCK_YEARS)
    if not known[0] <= day <= known[1]:
        raise InputError(
            f"The {exchange} calendar does not cover {day}. Choose other dates, or "
            "upgrade the exchange_calendars package for later ones."
        )
    return sessions.get(day)


def _schedule(kind: Any, start: date, end: date) -> Any:
    from pandas.tseries.offsets import CustomBusinessDay

    def day(self: Any) -> Any:
        """The library's own works out the holidays of 230 years, whatever is asked."""
        regular = self.regular_holidays.holidays(start, end) if self.regular_holidays else ()
        return CustomBusinessDay(holidays=[*self.adhoc_holidays, *regular], weekmask=self.weekmask)

    return type(kind.__name__, (kind,), {"day": cached_property(day)})(start, end).schedule


@cache
def _block(exchange: str, block: int) -> tuple[dict[date, Session], tuple[date, date]]:
    """The sessions of one block of years, and the dates of it that the library covers."""
    import pandas as pd
    from exchange_calendars import calendar_utils

    kind = getattr(calendar_utils, f"{exchange_code(exchange)}ExchangeCalendar")
    earliest, latest = kind.bound_min(), kind.bound_max()
    first = max(block * _BLOCK_YEARS, 1950), 1, 1
    last = min((block + 1) * _BLOCK_YEARS - 1, 2199), 12, 31
    start = max(date(*first), earliest.date() if earliest else date.min)
    end = min(date(*last), latest.date() if latest else date.max)
    if start >= end:
        return {}, (date.max, date.min)
    sessions = {}
    for row in _schedule(kind, start, end).itertuples():
        lunch = None
        if not pd.isna(row.break_start):
            lunch = _utc(row.break_start), _utc(row.break_end)
        day = row.Index.date()
        sessions[day] = Session(day, _utc(row.open), _utc(row.close), lunch)
    return sessions, (start, end)


def _utc(timestamp: Any) -> datetime:
    """Times compare many times faster when they share the clock's very tzinfo."""
    return datetime.fromtimestamp(timestamp.timestamp(), UTC)
