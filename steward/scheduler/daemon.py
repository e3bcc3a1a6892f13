"""Runs a live home on the wall clock: the order loop, the steps and the notifications."""

import threading
from collections.abc import Callable
from datetime import timedelta
from functools import partial

# Loaded now and not by the first quarter's review, so that the daemon's memory does not jump then.
import scipy.special  # noqa: F401
import structlog

from steward.agents.desks.catalogue import runnable_sources
from steward.broker.protocol import BrokerUnavailable
from steward.data.feeds import Feed
from steward.day.live import LiveConnections, bind, check_home
from steward.day.minds import daily_mind
from steward.day.trader import Trader
from steward.errors import InputError
from steward.evolution.commands import learning_step
from steward.home import Home
from steward.journal.database import Journal
from steward.journal.integrity import JournalDamaged
from steward.journal.provenance import read_provenance
from steward.journal.records import Step
from steward.market.clock import Clock
from steward.scheduler.backups import BackupSchedule
from steward.scheduler.faults import Faults
from steward.scheduler.feed_polling import FeedPoller
from steward.scheduler.jobs import JobRunner
from steward.scheduler.lasting_trouble import alert_lasting_trouble
from steward.scheduler.notifier import DeadManSwitch, Notifier, ping_url
from steward.scheduler.order_loop import OrderLoop
from steward.scheduler.shadow_jobs import ShadowJobs
from steward.scheduler.step_scheduler import StepScheduler

log = structlog.get_logger()

_ORDER_LOOP, _STEP_SCHEDULER = "order writer", "step scheduler"


def prepare(home: Home) -> None:
    """Completes the home. Only a new one may fail: damaged prompts must not stop the breaker."""
    is_new = not home.exists
    try:
        home.create()
    except InputError as error:
        if is_new or isinstance(error, JournalDamaged):
            raise
        log.warning("home_not_prepared", cause=str(error))


def _check_user_sources(trader: Trader, may_refuse: bool) -> None:
    """Once there is an account, its stops and breaker must run whatever has become of the desk."""
    settings = trader.settings
    for source in runnable_sources(settings.desk, settings.desks):
        if may_refuse and not source.is_table:  # A table's writer may start later.
            trader.user_functions.load(source, settings.desks)
        elif source.path and not source.path.is_file():
            log.warning("desk_file_missing", path=str(source.path))


class Daemon:
    def __init__(
        self,
        home: Home,
        journal: Journal,
        clock: Clock,
        connections: LiveConnections,
        is_well: Callable[[], bool],
    ) -> None:
        """Needs the home's `sole_writer`. The dead-man switch is pinged only while `is_well`."""
        journal.limit_connections()
        settings, bound = home.settings, read_provenance(journal)
        check_home(home, bound)
        mind = daily_mind(home, journal)
        steps = {Step.LEARNING: learning_step(home)}
        trader = connections.trader(settings, journal, clock, mind, steps)
        self._faults = faults = Faults(trader, home.environ)
        notifier = Notifier(journal, clock, settings.notifications, home.environ, faults.report)
        url = ping_url(home.environ)
        _check_user_sources(trader, may_refuse=bound is None)
        if bound is None:
            _bind_for_the_first_time(home, journal, connections)
        self._stopping = threading.Event()
        self._refusal: InputError | None = None
        self._jobs = jobs = JobRunner(clock, faults.caught, task_threads=2 * len(Step))
        self._shadows = ShadowJobs(home, trader, connections, lambda: self._steps.is_busy)

        def on_tick() -> None:
            self._shadows.note_tick()
            jobs.wake(_STEP_SCHEDULER)

        order_loop = OrderLoop(
            home,
            trader,
            connections,
            faults,
            self._give_up,
            on_wake=partial(jobs.wake, _ORDER_LOOP),
            on_tick=on_tick,
        )
        self._steps: StepScheduler = StepScheduler(trader, order_loop, faults, jobs.submit)
        jobs.add(_ORDER_LOOP, order_loop.tick_if_due)
        jobs.add("command check", order_loop.check_commands)
        jobs.add(_STEP_SCHEDULER, self._steps.start_due)
        jobs.add("notifier", lambda: notifier.send_due(order_loop.beat.journal_failure))
        sources = (*connections.sources.news, *connections.sources.social)
        feeds = [source for source in sources if isinstance(source, Feed)]
        if feeds and (minutes := settings.sources.poll_minutes):
            jobs.add("feed poller", FeedPoller(feeds, clock, timedelta(minutes=minutes)).poll_next)
        for name, job in self._shadows.jobs.items():
            jobs.add(name, job)
        jobs.add("trouble check", partial(alert_lasting_trouble, journal, trader.calendar, clock))
        if settings.backups.every_hours:
            jobs.add("backup", BackupSchedule(home, clock, faults.report).back_up_if_due)
        if url:
            timeout = settings.notifications.timeout_seconds
            jobs.add("dead-man ping", DeadManSwitch(url, clock, timeout, is_well).ping_if_due)
        if missing := home.missing_prompts():
            faults.report(missing)
        log.info("started", account=connections.name, mind=settings.mind.value, desk=settings.desk)

    def run(self, stopping: threading.Event) -> bool:
        """Until `stopping`. Returns False if work is under way, for the process's exit to cut.

        A step is not told to stop: it would take its abandoned calls for failures and decide to do
        nothing. Cut short, it resumes at the next start with the answers that it already has.
        """
        self._stopping = stopping
        idle = self._jobs.run(stopping)
        if self._refusal:
            raise self._refusal
        log.info("stopped")
        return idle and not (self._steps.is_busy or self._shadows.is_busy)

    def allows_restart(self, check: Callable[[], None]) -> bool:
        """Whether `check` passes. If not, that is an alert, and the daemon goes on as it is."""
        with self._faults.caught("The check of the settings"):
            try:
                check()
            except InputError as error:
                self._faults.report(f"SIGHUP changed nothing, and the old settings stay. {error}")
            else:
                log.info("restarting")
                return True
        return False

    def _give_up(self, refusal: InputError) -> None:
        self._refusal = refusal
        self._stopping.set()


def _bind_for_the_first_time(home: Home, journal: Journal, connections: LiveConnections) -> None:
    """Binds a new home to its account. An outage is an error here: the keys are likely wrong."""
    try:
        bind(home, journal, connections)
    except BrokerUnavailable as error:
        raise InputError(
            f"The account cannot be opened: {str(error).rstrip('.')}. `steward doctor` checks the "
            "keys and the connection."
        ) from None
