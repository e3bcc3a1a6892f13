"""Runs a live home on the wall clock.

Each job is a glance at the clock, and does nothing unless its work is due. A time set in advance
would be lost in a restart and dropped when the machine sleeps.
"""

import logging
import threading
from collections.abc import Callable
from datetime import UTC

import structlog
from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.schedulers.background import BackgroundScheduler

from steward.broker.protocol import BrokerUnavailable
from steward.deadline import Deadline
from steward.errors import InputError
from steward.home import Home
from steward.market.clock import Clock
from steward.memory.journal import Journal
from steward.memory.provenance import read_provenance
from steward.memory.records import Step
from steward.scheduler.agenda import Agenda
from steward.scheduler.faults import Faults
from steward.scheduler.learning import learning_step
from steward.scheduler.minds import daily_mind
from steward.scheduler.notifier import DeadMan, Notifier, ping_url
from steward.scheduler.ticker import Ticker
from steward.scheduler.trader import Trader
from steward.scheduler.venue import Venue, bind, check_home

log = structlog.get_logger()

_GLANCE_SECONDS = 0.2
# Inside the ten seconds that Docker allows before it kills.
_STOP_SECONDS = 5


def prepare(home: Home) -> None:
    """A new home must be whole. In an old one, damaged prompts must not keep the breaker away."""
    is_new = not home.exists
    try:
        home.create()
    except InputError as error:
        if is_new:
            raise
        log.warning("home_not_prepared", cause=str(error))


class Daemon:
    def __init__(
        self, home: Home, journal: Journal, clock: Clock, venue: Venue, is_well: Callable[[], bool]
    ) -> None:
        """Needs the home's `sole_writer`. The dead-man switch is pinged only while `is_well`."""
        settings, bound = home.settings, read_provenance(journal)
        check_home(home, bound)
        mind = daily_mind(home, journal)
        trader = Trader(
            settings,
            journal,
            clock,
            venue.broker,
            venue.quotes,
            venue.sources,
            mind,
            venue.writer_quotes,
            learning_step(home),
        )
        self._faults = faults = Faults(trader, home.environ)
        notifier = Notifier(journal, clock, settings.notifications, home.environ, faults.report)
        url = ping_url(home.environ)
        if bound is None:
            _bind_for_the_first_time(home, journal, venue)
        self._stopping = threading.Event()
        self._refusal: InputError | None = None
        self._scheduler = BackgroundScheduler(
            executors={"steps": ThreadPoolExecutor(2 * len(Step))},
            job_defaults={"misfire_grace_time": None},
            timezone=UTC,
        )
        ticker = Ticker(home, trader, venue, faults, self._give_up)
        self._agenda = Agenda(trader, ticker, faults, self._launch)
        self._lanes: dict[str, Callable[[], None]] = {
            "order writer": ticker.glance,
            "agenda": self._agenda.glance,
            "notifier": lambda: notifier.glance(ticker.beat.journal_failure),
        }
        if url:
            timeout = settings.notifications.timeout_seconds
            self._lanes["dead-man ping"] = DeadMan(url, clock, timeout, is_well).glance
        self._busy = {name: threading.Lock() for name in self._lanes}
        log.info("started", account=venue.name, mind=settings.mind.value, desk=settings.desk)

    def run(self, stopping: threading.Event) -> bool:
        """Until `stopping`. Returns False if work is under way, for the process's exit to cut.

        A step is not told to stop: it would take its abandoned calls for failures and decide to do
        nothing. Cut short, it resumes at the next start with the answers that it already has.
        """
        self._stopping = stopping
        # It would warn at each glance that finds the last one still at work.
        logging.getLogger("apscheduler").setLevel(logging.ERROR)
        for name in self._lanes:
            self._scheduler.add_executor(ThreadPoolExecutor(1), name)
            self._scheduler.add_job(
                self._glance, "interval", [name], seconds=_GLANCE_SECONDS, executor=name
            )
        self._scheduler.start()
        # Python runs signal handlers in the main thread alone, and a signal that lands on another
        # thread does not wake this one.
        while not self._stopping.wait(_GLANCE_SECONDS):
            pass
        self._scheduler.pause()
        idle = self._drain()
        self._scheduler.shutdown(wait=False)
        if self._refusal:
            raise self._refusal
        log.info("stopped")
        return idle and not self._agenda.is_busy

    def _glance(self, name: str) -> None:
        with self._busy[name], self._faults.survived(f"The {name}"):
            if not self._stopping.is_set():
                self._lanes[name]()

    def _drain(self) -> bool:
        """Let a tick end, and a delivery be noted."""
        deadline = Deadline(_STOP_SECONDS)
        for lock in self._busy.values():
            if not lock.acquire(timeout=deadline.remaining):
                return False
            lock.release()
        return True

    def _launch(self, step: Callable[[], None]) -> None:
        self._scheduler.add_job(step, executor="steps", name="step")

    def _give_up(self, refusal: InputError) -> None:
        self._refusal = refusal
        self._stopping.set()


def _bind_for_the_first_time(home: Home, journal: Journal, venue: Venue) -> None:
    """A home that has run before waits out an outage, but here the cause is likely the keys."""
    try:
        bind(home, journal, venue)
    except BrokerUnavailable as error:
        raise InputError(
            f"The account cannot be opened: {str(error).rstrip('.')}. `steward doctor` checks the "
            "keys and the connection."
        ) from None
