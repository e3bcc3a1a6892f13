"""Finds what makes a home's health degraded or stalled: in its steps, daemon and account."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from enum import StrEnum

from steward.day.timetable import timetable
from steward.errors import InputError
from steward.journal.database import Between, Journal
from steward.journal.integrity import READ_ONLY
from steward.journal.records import Snapshot, Step, StepStatus
from steward.journal.tables import StepRow
from steward.market.calendar import Calendar
from steward.render.wording import duration
from steward.scheduler.expected_steps import is_expected
from steward.scheduler.heartbeat import Heartbeat

# Three of the slowest idle ticks.
_LONGEST_WITHOUT_TICK = timedelta(minutes=3)
_LATE = timedelta(hours=1)


@dataclass(frozen=True, slots=True)
class StepProgress:
    step: Step
    date: date
    due: datetime
    until: datetime
    """The end of its window."""
    status: StepStatus | None
    """None while it has not been started."""
    tries: int
    detail: str

    @property
    def is_over(self) -> bool:
        return self.status in (StepStatus.DONE, StepStatus.MISSED)


def progress(
    journal: Journal, calendar: Calendar, morning_minutes: int, began: datetime, now: datetime
) -> list[StepProgress]:
    """Each step of the previous session, of today's if there is one, and of the next, in order."""
    today = calendar.day_of(now)
    first, last = calendar.session_before(today).day, calendar.session_after(today).day
    rows = journal.rows(StepRow, day=Between(first, last))
    found = []
    for session in calendar.sessions(first, last):
        for slot in timetable(session, calendar, morning_minutes):
            own = [row for row in rows if (row.day, row.step) == (session.day, slot.step)]
            if own or is_expected(slot, session, began):
                status, detail = (own[-1].status, own[-1].detail) if own else (None, "")
                tries = sum(row.status is StepStatus.STARTED for row in own)
                found.append(
                    StepProgress(
                        slot.step, session.day, slot.start, slot.end, status, tries, detail
                    )
                )
    return found


class ProblemKind(StrEnum):
    NOT_RUNNING = "not_running"
    WRITER = "writer"
    JOURNAL = "journal"
    BROKER = "broker"
    STEP = "step"
    ACCOUNT = "account"
    BARE_HOLDING = "bare_holding"
    SET_APART = "set_apart"
    SOURCE = "source"
    CALLS = "calls"
    PROMPTS = "prompts"
    LOW_DISK = "low_disk"
    CANNOT_BUY = "cannot_buy"


@dataclass(frozen=True, slots=True)
class Problem:
    kind: ProblemKind
    message: str
    stalls: bool = False
    """Ticks or steps are not completing, as opposed to completing on less than they should have."""


def remedy(failure: object) -> str:
    """For a journal that cannot be used, from SQLite's words for the cause."""
    if any(words in str(failure) for words in ("is malformed", "is not a database")):
        return "Stop the daemon and restore a backup: 'Backup and restore' in docs/operating.md."
    if "readonly database" in str(failure):
        return READ_ONLY
    return "Free some disk space or close what has it locked. If it is damaged, restore a backup."


def unusable(failure: Exception) -> str:
    """The cause and the fix, for a journal that is damaged or unavailable."""
    if isinstance(failure, InputError):
        return str(failure)
    return f"The journal cannot be used ({failure}). {remedy(failure)}"


def daemon_problems(
    beat: Heartbeat | None, snapshot: Snapshot | None, now: datetime
) -> Iterator[Problem]:
    if beat is None:
        message = "No daemon is running, so the breaker is not watching. Start `steward run`."
        yield Problem(ProblemKind.NOT_RUNNING, message, stalls=True)
        return
    if beat.journal_failure:
        message = (
            f"The journal cannot be written ({beat.journal_failure}). No entries are made; stops "
            f"and the breaker go on. {remedy(beat.journal_failure)}"
        )
        yield Problem(ProblemKind.JOURNAL, message, stalls=True)
    if beat.tick_failure:
        message = f"The order writer's last tick failed: {beat.tick_failure}"
        yield Problem(ProblemKind.WRITER, message, stalls=True)
    elif now - beat.at > _LONGEST_WITHOUT_TICK:
        message = f"The order writer has not ticked for {duration(now - beat.at)}. Restart it."
        yield Problem(ProblemKind.WRITER, message, stalls=True)
    heard = max(snapshot.at, beat.started_at) if snapshot else beat.started_at
    if beat.at - heard > _LONGEST_WITHOUT_TICK and not (beat.journal_failure or beat.tick_failure):
        message = f"The broker has not answered for {duration(now - heard)}. Run `steward doctor`."
        yield Problem(ProblemKind.BROKER, message, stalls=True)


def step_problems(
    steps: Sequence[StepProgress], up_since: datetime | None, now: datetime
) -> Iterator[Problem]:
    """A failed or missed step is a problem until that step finishes on a later day."""
    done_on = {each.step: each.date for each in steps if each.status is StepStatus.DONE}
    for each in steps:
        if each.step in done_on and done_on[each.step] >= each.date:
            continue
        name = f"The {each.step.replace('_', ' ')} step of {each.date}"
        late = up_since is not None and now - max(each.due, up_since) > _LATE
        if each.status is StepStatus.MISSED:
            yield Problem(
                ProblemKind.STEP, f"{name} was missed: {each.detail}", stalls=each.tries > 0
            )
        elif each.status is StepStatus.FAILED:
            yield Problem(ProblemKind.STEP, f"{name} failed: {each.detail}", stalls=late)
        elif late and (each.status is None or now > each.until):
            yield Problem(
                ProblemKind.STEP, f"{name} is {duration(now - each.due)} late.", stalls=True
            )


def account_problems(snapshot: Snapshot, lasting: Collection[str | None]) -> Iterator[Problem]:
    """`lasting` has the symbols, and None for the account, whose mismatch has raised an alert."""
    if None in (snapshot.cash, snapshot.equity, snapshot.previous_equity):
        yield Problem(ProblemKind.ACCOUNT, "Cash or equity is unknown, so buying is blocked.")
    if snapshot.doubt and None in lasting:
        doubt = snapshot.doubt.removesuffix(".")
        yield Problem(
            ProblemKind.ACCOUNT, f"Buying is blocked while the account is in doubt: {doubt}."
        )
    for p in snapshot.positions:
        if p.set_apart and p.symbol in lasting and not p.left_to_owner:
            why = p.set_apart.removesuffix(".")
            message = f"{p.symbol} is set apart: {why}. See `steward holding`."
            yield Problem(ProblemKind.SET_APART, message)
        if p.shares < 0 or (p.mark is None and not p.set_apart):
            what = "is held short" if p.shares < 0 else "has no price"
            yield Problem(ProblemKind.ACCOUNT, f"{p.symbol} {what}, so buying is blocked.")
        if p.unprotected_shares:
            message = f"{p.symbol}: {p.unprotected_shares} of {p.shares} shares have no stop."
            yield Problem(ProblemKind.BARE_HOLDING, message)
