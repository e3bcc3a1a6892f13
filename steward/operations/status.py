"""What `steward status` shows. It asks no broker, and reads only the newest rows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from enum import StrEnum

from steward.core.limits import Limits
from steward.day.settings import DaySettings
from steward.home import Home
from steward.journal.alerts import Alert
from steward.journal.commands import Restrictions, read_restrictions
from steward.journal.database import Between, Journal
from steward.journal.log_queries import model_spending
from steward.journal.provenance import read_last_snapshot, read_provenance
from steward.journal.records import (
    EventKind,
    MindKind,
    Outcome,
    PositionState,
    Snapshot,
    Step,
    StepStatus,
)
from steward.journal.tables import BreakerRow, CallRow, EventRow, SourceRow, StepRow
from steward.market.calendar import Calendar
from steward.market.clock import Clock
from steward.operations.alerts import SOURCE_UNAVAILABLE, Notice, notices, unread_alerts
from steward.operations.problems import (
    Problem,
    ProblemKind,
    StepProgress,
    account_problems,
    daemon_problems,
    progress,
    step_problems,
)
from steward.render.wording import counted
from steward.scheduler.expected_steps import first_run
from steward.scheduler.heartbeat import read_heartbeat
from steward.scheduler.lasting_trouble import lasting_trouble

_MOST_ALERTS = 10


class TradingState(StrEnum):
    NEW = "new"
    """Nothing has traded here."""
    SIMULATED = "simulated"
    STOPPED = "stopped"
    HALTED = "halted"
    PAUSED = "paused"
    ACTIVE = "active"


class Health(StrEnum):
    OK = "ok"
    DEGRADED = "degraded"
    STALLED = "stalled"
    """Ticks or steps are not completing."""


@dataclass(frozen=True, slots=True)
class FinishedStep:
    step: Step
    date: date
    at: datetime


@dataclass(frozen=True, slots=True)
class LimitHeadroom:
    """One limit, in fractions of equity. Prices can carry a holding past it: `left` is negative."""

    limit: str
    subject: str
    """The symbol or sector that is nearest to it."""
    used: float
    most: float
    left: float


@dataclass(frozen=True, slots=True)
class SourceState:
    source: str
    ok: bool
    detail: str
    at: datetime


@dataclass(frozen=True, slots=True)
class Spending:
    """US dollars spent on models for trading."""

    today: Decimal
    month: Decimal
    daily_cap: Decimal


@dataclass(frozen=True, slots=True)
class Status:
    state: TradingState
    health: Health
    at: datetime
    """The moment that it is judged at: now, or for a simulation the time that it has reached."""
    mind: MindKind
    desk: str
    exchange: str
    currency: str
    restrictions: Restrictions
    spending: Spending
    evidence: str | None = None
    """The label that belongs beside its figures."""
    problems: tuple[Problem, ...] = ()
    running_since: datetime | None = None
    halted: bool = False
    breaker_checked_at: datetime | None = None
    last_step: FinishedStep | None = None
    next_step: StepProgress | None = None
    steps: tuple[StepProgress, ...] = ()
    """Those of the previous session, today's and the next."""
    account: Snapshot | None = None
    """At the order writer's last tick."""
    stop_coverage: float | None = None
    """The fraction of the shares that Steward manages which a stop covers. None with none."""
    limits: tuple[LimitHeadroom, ...] = ()
    sources: tuple[SourceState, ...] = ()
    alerts: tuple[Notice, ...] = ()
    """The latest of the day."""
    unread_alerts: tuple[Alert, ...] = ()
    """Those of any day, oldest first, until `steward ack`. They do not count against `health`."""

    @property
    def held(self) -> dict[str, PositionState]:
        """By symbol, at the order writer's last tick."""
        return {p.symbol: p for p in self.account.positions} if self.account else {}

    @property
    def is_alive(self) -> bool:
        """A daemon is running, and its ticks and steps are completing."""
        return self.running_since is not None and self.health is not Health.STALLED

    @property
    def is_well(self) -> bool:
        """Alive and without lasting trouble. The dead-man switch is pinged only then."""
        lasting = ProblemKind.LOW_DISK, ProblemKind.CANNOT_BUY
        return self.is_alive and not any(problem.kind in lasting for problem in self.problems)


def read_status(home: Home, journal: Journal, clock: Clock) -> Status:
    """Limits are those that the last step ran under. Raises JournalUnavailable."""
    provenance, snapshot = read_provenance(journal), read_last_snapshot(journal)
    last = next(iter(journal.last_written(StepRow)), None)
    done = next(iter(journal.last_written(StepRow, status=StepStatus.DONE)), None)
    settings = journal.load(last.settings_hash, DaySettings) if last else home.settings
    restrictions, market = read_restrictions(journal), settings.market
    about = settings.mind, settings.desk, market.exchange, market.conventions.currency, restrictions
    missing = home.missing_prompts()
    damage = (Problem(ProblemKind.PROMPTS, missing),) if missing else ()
    if provenance is None:
        unspent = _spending(journal, clock.now().date(), settings.models.daily_cap)
        return Status(
            TradingState.NEW,
            _health(damage),
            clock.now(),
            *about,
            spending=unspent,
            problems=damage,
        )

    live, calendar = provenance.live, Calendar(provenance.exchange)
    now = clock.now() if live else max((x.at for x in (snapshot, last) if x), default=clock.now())
    today, beat = calendar.day_of(now), read_heartbeat(home) if live else None
    since = calendar.session_before(today).day
    steps = progress(journal, calendar, settings.morning_minutes, first_run(journal) or now, now)
    sources = _sources(journal, since, steps)
    lasting = lasting_trouble(journal, calendar, now) if beat else ()
    problems = (
        *damage,
        *(Problem(ProblemKind(kind.value), message) for kind, message in lasting),
        *(daemon_problems(beat, snapshot, now) if live else ()),
        *step_problems(steps, beat.started_at if beat else None, now),
        *(
            account_problems(snapshot, _alerted_mismatches(journal, snapshot, calendar))
            if snapshot
            else ()
        ),
        *(Problem(ProblemKind.SOURCE, f"{s.source}: {s.detail}") for s in sources if not s.ok),
        *_failed_calls(journal, since),
    )
    check = next(iter(journal.last_written(BreakerRow)), None)
    halted = check is not None and check.tripped and check.day == today
    return Status(
        _state(live, beat is not None, halted, restrictions),
        _health(problems),
        now,
        *about,
        evidence=provenance.label,
        problems=problems,
        running_since=beat.started_at if beat else None,
        halted=halted,
        breaker_checked_at=check.at if check else None,
        last_step=FinishedStep(done.step, done.day, done.at) if done else None,
        next_step=next((each for each in steps if not each.is_over and each.until > now), None),
        steps=tuple(steps),
        account=snapshot,
        stop_coverage=_coverage(snapshot) if snapshot else None,
        limits=_headroom(snapshot, settings.limits) if snapshot else (),
        sources=sources,
        spending=_spending(journal, today, settings.models.daily_cap),
        alerts=_alerts(journal, today),
        unread_alerts=unread_alerts(journal).alerts,
    )


def _state(live: bool, running: bool, halted: bool, restrictions: Restrictions) -> TradingState:
    if not live:
        return TradingState.SIMULATED
    if not running:
        return TradingState.STOPPED
    if halted:
        return TradingState.HALTED
    return TradingState.ACTIVE if restrictions.paused is None else TradingState.PAUSED


def _health(problems: Sequence[Problem]) -> Health:
    if any(problem.stalls for problem in problems):
        return Health.STALLED
    return Health.DEGRADED if problems else Health.OK


def _alerted_mismatches(
    journal: Journal, snapshot: Snapshot, calendar: Calendar
) -> set[str | None]:
    """The unreconciled symbols (None for the account) that have lasted long enough to alert."""
    found: set[str | None] = set()
    if not snapshot.caveats:
        return found
    alerts = EventKind.BAD_ACCOUNT, EventKind.BROKER_DOWN, EventKind.SET_APART
    found.update(journal.values(EventRow.symbol, day=calendar.day_of(snapshot.at), kind=alerts))
    changes = EventKind.SET_APART, EventKind.RECONCILED
    for symbol in {p.symbol for p in snapshot.positions if p.set_apart} - found:
        if any(row.alert for row in journal.last_written(EventRow, symbol=symbol, kind=changes)):
            found.add(symbol)
    return found


def _coverage(snapshot: Snapshot) -> float | None:
    held = [p for p in snapshot.positions if p.shares > 0 and not p.left_to_owner]
    covered = sum(min(p.stop_shares, p.shares) for p in held)
    return covered / sum(p.shares for p in held) if held else None


def _headroom(snapshot: Snapshot, limits: Limits) -> tuple[LimitHeadroom, ...]:
    if not snapshot.equity or not snapshot.previous_equity:
        return ()
    names: dict[str, float] = {}
    sectors: dict[str, float] = {}
    for p in snapshot.positions:
        names[p.symbol] = abs(snapshot.weight(p) * p.leverage)
        sectors[p.sector] = sectors.get(p.sector, 0) + names[p.symbol]
    name, sector = (max(x.items(), key=lambda i: i[1], default=("", 0.0)) for x in (names, sectors))
    loss = max(0.0, 1 - float(snapshot.equity) / snapshot.previous_equity)
    usage = (
        ("daily_loss", "", loss, limits.max_daily_loss),
        ("name_weight", *name, limits.max_name_weight),
        ("sector_weight", *sector, limits.max_sector_weight),
        ("net_exposure", "", abs(snapshot.net_exposure), limits.max_net_exposure),
        ("invested", "", snapshot.invested, 1.0),
    )
    return tuple(
        LimitHeadroom(limit, subject, round(used, 6), most, round(most - used, 6))
        for limit, subject, used, most in usage
    )


def _sources(
    journal: Journal, since: date, steps: Sequence[StepProgress]
) -> tuple[SourceState, ...]:
    """A source that its step has since finished without asking is no longer in use."""
    done_on = {each.step: each.date for each in steps if each.status is StepStatus.DONE}
    # With one end of the range open, SQLite would scan the table instead of using the index.
    rows = journal.rows(SourceRow, day=Between(since, date.max))
    latest = {row.source: row for row in rows if row.day >= done_on.get(row.step, row.day)}
    return tuple(SourceState(name, r.ok, r.detail, r.at) for name, r in sorted(latest.items()))


def _failed_calls(journal: Journal, since: date) -> list[Problem]:
    """The calls that failed on the last day that each role was called."""
    rows = journal.rows(CallRow, day=Between(since, date.max))
    last_day = {row.role: row.day for row in rows}
    latest = {(r.role, r.step, r.subject): r for r in rows if r.day == last_day[r.role]}
    failed = [row for row in latest.values() if row.outcome is Outcome.FAILED]
    causes = {row.role: f"failed on {row.day}: {row.summary}" for row in failed}
    return [
        Problem(ProblemKind.CALLS, f"{role}: {counted(count, 'call')} {causes[role]}")
        for role, count in Counter(row.role for row in failed).items()
    ]


def _spending(journal: Journal, today: date, cap: float) -> Spending:
    month = model_spending(journal, today.replace(day=1), today)
    return Spending(model_spending(journal, today, today), month, Decimal(str(cap)))


def _alerts(journal: Journal, today: date) -> tuple[Notice, ...]:
    """A source is a problem while it is down, and no alert once it is back."""
    raised = [n for n in notices(journal, today) if n.alert and n.kind != SOURCE_UNAVAILABLE]
    return tuple(raised[-_MOST_ALERTS:])
