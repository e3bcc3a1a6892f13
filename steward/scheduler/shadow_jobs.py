"""Runs the shadows in the daemon: each has a job, an order loop and a step scheduler of its own.

The account's threads call only `note_tick`, and take no lock that a shadow can hold. A shadow reads
the account's journal through the connections that steps share, never through the order loop's.
"""

import threading
import time
from collections.abc import Callable
from contextvars import copy_context
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial

import structlog

from steward.day.live import LiveConnections, check_home
from steward.day.timetable import Slot, timetable
from steward.day.trader import Trader
from steward.errors import InputError
from steward.home import Home
from steward.journal.database import Journal
from steward.journal.provenance import read_provenance
from steward.journal.records import MindKind, Snapshot, Step, StepStatus
from steward.journal.tables import StepRow
from steward.llm.request import Reply, Request
from steward.market.calendar import Session
from steward.market.shared_prices import ReusedPrices
from steward.scheduler.expected_steps import note_first_run
from steward.scheduler.faults import Faults
from steward.scheduler.jobs import JobFunction
from steward.scheduler.order_loop import OrderLoop
from steward.scheduler.step_scheduler import StepScheduler
from steward.shadows.commands import follow_commands
from steward.shadows.folders import ShadowFolder, ShadowRecord, end_others, fingerprint
from steward.shadows.live import shadow_connections, start_live_shadow
from steward.shadows.minds import PaidReplies, Send, read_prompts, shadow_mind
from steward.shadows.settings import NO_LEARNINGS, Shadow
from steward.shadows.steps import AccountEvidence, shadow_steps
from steward.shadows.without_learnings import shadow_without_learnings

log = structlog.get_logger()

# The account tells a shadow nothing, so each looks this often for a step or a command.
_POLL = timedelta(seconds=2)
_RETRY_OPENING = timedelta(minutes=5)
_FIRST_SNAPSHOT_LIFE = timedelta(minutes=2)
# Providers count requests and tokens by the minute.
_QUIET_BEFORE_STEP = timedelta(minutes=1)
_CALLS_AT_ONCE = 2
_TURN_POLL_SECONDS = 0.5


@dataclass(frozen=True, slots=True)
class _Running:
    trader: Trader
    order_loop: OrderLoop
    steps: StepScheduler


class ShadowJobs:
    def __init__(
        self,
        home: Home,
        account: Trader,
        connections: LiveConnections,
        account_is_busy: Callable[[], bool],
        launch: Callable[[Callable[[], None]], object] | None = None,
    ) -> None:
        """`launch` runs a shadow's step. By default each gets a thread, so none waits for one."""
        self._home, self._account, self._account_is_busy = home, account, account_is_busy
        self._launch = launch or _start_thread
        assert connections.prices is not None
        self._sources, self._prices = connections.sources, ReusedPrices(connections.prices)
        self._evidence = AccountEvidence(account.journal)
        self._paid = PaidReplies(account.journal, home.settings.models)
        self._describe = Faults(account, home.environ).describe
        self._first_snapshot: Snapshot | None = None
        self._running: dict[str, _Running] = {}
        self._configured = shadows = home.settings.enabled_shadows()
        self._without_learnings = shadow_without_learnings(home.settings, account.journal)
        self._end_others()
        self.jobs: dict[str, JobFunction] = {
            f"shadow {s.name}": partial(self._run, s) for s in shadows
        }
        self.jobs[f"shadow {NO_LEARNINGS}"] = self._run_without_learnings

    @property
    def is_busy(self) -> bool:
        return any(running.steps.is_busy for running in list(self._running.values()))

    def note_tick(self) -> None:
        """Keeps the account as it was before its first step, for new shadows to start from."""
        if self._first_snapshot is None and (view := self._account.writer.view):
            self._first_snapshot = view.snapshot

    def _end_others(self) -> None:
        end_others(self._home, [*self._configured, *filter(None, [self._without_learnings])])

    def _run_without_learnings(self) -> datetime:
        """Starts it, starts it again or ends it, after a promotion or a revert."""
        wanted = shadow_without_learnings(self._home.settings, self._account.journal)
        running = self._running.get(NO_LEARNINGS)
        if wanted != self._without_learnings and not (running and running.steps.is_busy):
            self._without_learnings = wanted
            if running:
                self._running.pop(NO_LEARNINGS).trader.journal.close()
            self._end_others()
        if self._without_learnings is None:
            return self._account.clock.now() + _POLL * 15
        return self._run(self._without_learnings)

    def _run(self, shadow: Shadow) -> datetime:
        """Does what is due. A failure goes in the shadow's record, never in the account's."""
        folder, clock = ShadowFolder(self._home, shadow.name), self._account.clock
        structlog.contextvars.bind_contextvars(shadow=shadow.name)
        try:
            if shadow.name not in self._running and not self._open(shadow, folder):
                return clock.now() + _POLL
            running = self._running[shadow.name]
            if follow_commands(self._account.journal, running.trader.journal):
                running.order_loop.wake()
            tick = running.order_loop.tick_if_due()
            step = running.steps.start_due()
            # A step that is due asks for a fresh tick first.
            if running.order_loop.tick_if_due() != tick:
                step = running.steps.start_due()
            beat = running.order_loop.beat
            folder.update(failure=beat.journal_failure or beat.tick_failure or "")
            return min(tick, step, clock.now() + _POLL)
        except Exception as error:  # noqa: BLE001 - no fault of a shadow may reach the account
            cause = str(error) if isinstance(error, InputError) else self._describe(error)
            log.warning("shadow_failed", cause=cause)
            folder.note_failure(cause, self._account.calendar.day_of(clock.now()))
            return clock.now() + (_POLL * 15 if shadow.name in self._running else _RETRY_OPENING)
        finally:
            structlog.contextvars.unbind_contextvars("shadow")

    def _open(self, shadow: Shadow, folder: ShadowFolder) -> bool:
        """Returns False while a new shadow has no account to start from."""
        account = self._account
        identity = fingerprint(shadow, read_prompts(self._home, shadow))
        home = Home(folder.path, self._home.settings.model_copy(update=dict(shadow.settings)))
        home.environ = {}  # Without Alpaca's keys, it can only be the simulated account's record.
        if not folder.holds(identity):
            if (snapshot := self._snapshot()) is None:
                return False
            folder.make_new()
            with Journal(folder.journal_path) as journal:
                first_day = start_live_shadow(home, journal, account, snapshot)
                note_first_run(journal, snapshot.at)
            folder.write(ShadowRecord(identity, first_day, dict(shadow.overrides)))
        record, journal = folder.read(), home.journal()
        assert record is not None
        try:
            journal.limit_connections()
            check_home(home, read_provenance(journal))
            parts = account.clock, self._prices, self._sources, account.journal
            own = shadow_connections(home, *parts)
            paced = partial(self._paced, threading.Semaphore(_CALLS_AT_ONCE))
            mind = shadow_mind(self._home, shadow, journal, self._paid, paced)
            own_steps = shadow_steps(self._evidence, record.first_day)
            trader = own.trader(shadow.settings, journal, account.clock, mind, own_steps)
            faults = Faults(trader, self._home.environ)
            loop = OrderLoop(home, trader, own, faults, _raise, lambda: None, lambda: None)
            is_ready = partial(self._is_ready, shadow)
            steps = StepScheduler(trader, loop, faults, self._launch, is_ready)
        except BaseException:
            journal.close()
            raise
        self._running[shadow.name] = _Running(trader, loop, steps)
        return True

    def _snapshot(self) -> Snapshot | None:
        first, view = self._first_snapshot, self._account.writer.view
        now = self._account.clock.now()
        for snapshot in first, view.snapshot if first and view else None:
            if snapshot and snapshot.equity and now - snapshot.at < _FIRST_SNAPSHOT_LIFE:
                return snapshot
        return None

    def _is_ready(self, shadow: Shadow, slot: Slot, session: Session) -> bool:
        """Rules need only the evidence. Models wait for the account's answers, to reuse them."""
        if slot.step is Step.CLOSE:
            return True
        if shadow.settings.mind is MindKind.RULE and self._evidence.has(session.day, slot.step):
            return True
        ended = StepStatus.DONE, StepStatus.MISSED
        journal = self._account.journal
        return journal.count(StepRow, day=session.day, step=slot.step, status=ended) > 0

    def _paced(self, slots: threading.Semaphore, send: Send) -> Send:
        """Leaves the provider's rate limit to the account whenever that needs it."""

        def send_in_turn(request: Request) -> Reply:
            with slots:
                while self._is_accounts_turn():
                    time.sleep(_TURN_POLL_SECONDS)
                return send(request)

        return send_in_turn

    def _is_accounts_turn(self) -> bool:
        account, now = self._account, self._account.clock.now()
        if account.settings.mind is MindKind.RULE:
            return False
        session = account.calendar.session(account.calendar.day_of(now))
        minutes = account.settings.morning_minutes
        slots = timetable(session, account.calendar, minutes) if session else []
        soon = any(now < slot.start <= now + _QUIET_BEFORE_STEP for slot in slots)
        return soon or self._account_is_busy()


def _start_thread(step: Callable[[], None]) -> None:
    """In the caller's context, so that the step's log lines name the shadow."""
    threading.Thread(target=copy_context().run, args=[step], daemon=True).start()


def _raise(error: InputError) -> None:
    raise error
