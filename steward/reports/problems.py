"""What counts as wrong with a home."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

from steward.memory.records import Snapshot, StepStatus
from steward.render.wording import duration
from steward.reports.progress import Progress
from steward.scheduler.heartbeat import Heartbeat

REMEDY = "Free some disk space or close what has it locked. If it is damaged, restore a backup."
"""For a journal that cannot be written."""

# Three of the slowest idle ticks.
_SILENCE = timedelta(minutes=3)
_LATE = timedelta(hours=1)


class Trouble(StrEnum):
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


@dataclass(frozen=True, slots=True)
class Problem:
    kind: Trouble
    message: str
    stalls: bool = False
    """Ticks or steps are not completing, as opposed to completing on less than they should have."""


def daemon_problems(
    beat: Heartbeat | None, pulse: Snapshot | None, now: datetime
) -> Iterator[Problem]:
    if beat is None:
        message = "No daemon is running, so the breaker is not watching. Start `steward run`."
        yield Problem(Trouble.NOT_RUNNING, message, stalls=True)
        return
    if beat.journal_failure:
        message = (
            f"The journal cannot be written ({beat.journal_failure}). No entries are made; stops "
            f"and the breaker go on. {REMEDY}"
        )
        yield Problem(Trouble.JOURNAL, message, stalls=True)
    if beat.tick_failure:
        message = f"The order writer's last tick failed: {beat.tick_failure}"
        yield Problem(Trouble.WRITER, message, stalls=True)
    elif now - beat.at > _SILENCE:
        message = f"The order writer has not ticked for {duration(now - beat.at)}. Restart it."
        yield Problem(Trouble.WRITER, message, stalls=True)
    heard = max(pulse.at, beat.started_at) if pulse else beat.started_at
    if beat.at - heard > _SILENCE and not (beat.journal_failure or beat.tick_failure):
        message = f"The broker has not answered for {duration(now - heard)}. Run `steward doctor`."
        yield Problem(Trouble.BROKER, message, stalls=True)


def step_problems(
    steps: Sequence[Progress], up_since: datetime | None, now: datetime
) -> Iterator[Problem]:
    """A bad day stands until the same step has finished on a later one."""
    done_on = {each.step: each.date for each in steps if each.status is StepStatus.DONE}
    for each in steps:
        if each.step in done_on and done_on[each.step] >= each.date:
            continue
        name = f"The {each.step.replace('_', ' ')} step of {each.date}"
        late = up_since is not None and now - max(each.due, up_since) > _LATE
        if each.status is StepStatus.MISSED:
            yield Problem(Trouble.STEP, f"{name} was missed: {each.detail}", stalls=each.tries > 0)
        elif each.status is StepStatus.FAILED:
            yield Problem(Trouble.STEP, f"{name} failed: {each.detail}", stalls=late)
        elif late and (each.status is None or now > each.until):
            yield Problem(Trouble.STEP, f"{name} is {duration(now - each.due)} late.", stalls=True)


def account_problems(pulse: Snapshot, lasting: Collection[str | None]) -> Iterator[Problem]:
    """`lasting` has the symbols, and None for the account, whose doubt is no passing lag."""
    if None in (pulse.cash, pulse.equity, pulse.previous_equity):
        yield Problem(Trouble.ACCOUNT, "Cash or equity is unknown, so buying is blocked.")
    if pulse.doubt and None in lasting:
        doubt = pulse.doubt.removesuffix(".")
        yield Problem(Trouble.ACCOUNT, f"Buying is blocked while the account is in doubt: {doubt}.")
    for p in pulse.positions:
        if p.set_apart and p.symbol in lasting and not p.left_to_owner:
            why = p.set_apart.removesuffix(".")
            message = f"{p.symbol} is set apart: {why}. See `steward holding`."
            yield Problem(Trouble.SET_APART, message)
        if p.shares < 0 or (p.mark is None and not p.set_apart):
            what = "is held short" if p.shares < 0 else "has no price"
            yield Problem(Trouble.ACCOUNT, f"{p.symbol} {what}, so buying is blocked.")
        if p.unprotected_shares:
            message = f"{p.symbol}: {p.unprotected_shares} of {p.shares} shares have no stop."
            yield Problem(Trouble.BARE_HOLDING, message)
