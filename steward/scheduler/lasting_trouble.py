"""Trouble that lasts without stalling the daemon. It alerts daily and stops the dead-man ping."""

import shutil
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, timedelta
from pathlib import Path

from steward.core.orders import Side
from steward.core.reasons import Reason
from steward.journal.database import Journal, JournalUnavailable
from steward.journal.records import EventKind, Step, StepStatus
from steward.journal.tables import AdjustmentRow, CloseRow, DecisionRow, EventRow, FillRow, StepRow
from steward.market.calendar import Calendar
from steward.market.clock import Clock
from steward.scheduler.expected_steps import NOT_RUNNING

LEAST_FREE_BYTES = 500_000_000
_SESSIONS = 3
_CHECK_EVERY = timedelta(minutes=5)
# Limits, pauses and the Risk Manager's own refusals are no faults.
_FAULTS = (
    Reason.BAD_ACCOUNT,
    Reason.BAD_PRICE,
    Reason.BROKER_REFUSED,
    Reason.JOURNAL_DOWN,
    Reason.RISK_UNAVAILABLE,
)


def free_bytes(path: Path) -> int:
    """On the disk that holds the path, or would."""
    path = path.absolute()
    return shutil.disk_usage(next(p for p in (path, *path.parents) if p.exists())).free


def lasting_trouble(
    journal: Journal, calendar: Calendar, now: datetime
) -> Iterator[tuple[EventKind, str]]:
    if (free := free_bytes(journal.path)) < LEAST_FREE_BYTES:
        yield (
            EventKind.LOW_DISK,
            f"The disk is nearly full, with {free / 1e6:,.0f} MB free. When it is full, nothing "
            "is bought. The home's cache/ can be deleted at any time.",
        )
    if cause := _why_nothing_was_bought(journal, calendar, calendar.day_of(now)):
        yield (
            EventKind.CANNOT_BUY,
            f"A fault has prevented every purchase for {_SESSIONS} sessions or more. The latest: "
            f"{cause.removesuffix('.')}. See `steward log` and `steward doctor`.",
        )


def alert_lasting_trouble(journal: Journal, calendar: Calendar, clock: Clock) -> datetime:
    """Journals an alert for each trouble, once a day. Returns when to look again."""
    now = clock.now()
    day = calendar.day_of(now)
    with suppress(JournalUnavailable):  # The order loop reports it.
        for kind, message in lasting_trouble(journal, calendar, now):
            if not journal.count(EventRow, day=day, key=kind.value):
                journal.add(
                    EventRow(
                        day=day, at=now, kind=kind, key=kind.value, alert=True, message=message
                    )
                )
    return now + _CHECK_EVERY


def _why_nothing_was_bought(journal: Journal, calendar: Calendar, today: date) -> str | None:
    """The latest cause, if each of the last sessions had one. Today counts after its plan."""
    ended = StepStatus.DONE, StepStatus.MISSED
    planned = journal.count(StepRow, day=today, step=Step.MORNING, status=ended)
    day = today if planned else calendar.session_before(today).day
    causes = []
    for _ in range(_SESSIONS):
        if (cause := _fault_on(journal, day)) is None:
            return None
        causes.append(cause)
        day = calendar.session_before(day).day
    return causes[0]


def _fault_on(journal: Journal, day: date) -> str | None:
    if any(row.goal_key and row.fill.side is Side.BUY for row in journal.rows(FillRow, day=day)):
        return None
    morning = journal.latest(StepRow, day=day, step=Step.MORNING)
    if morning is None or morning.detail == NOT_RUNNING:
        return None
    if morning.status is not StepStatus.DONE:
        return f"the morning step did not finish: {morning.detail}"
    if any(d.failed for d in journal.values(DecisionRow.decision, day=day, step=Step.MORNING)):
        return "the deciding role failed"
    for row in journal.rows(AdjustmentRow, day=day, reason=_FAULTS):
        if row.weight_after < row.weight_before:
            return row.reason.meaning
    close = journal.latest(CloseRow, day=day)
    return close.snapshot.doubt if close else None
