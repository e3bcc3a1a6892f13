"""Runs the daemon's jobs with APScheduler, each on its own thread and at the time it asks for.

No trigger is stored: a job works out what is due whenever it runs, and all run at the start and
after a jump of the clock. So neither a restart nor a sleeping host loses anything.
"""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from datetime import UTC, datetime, timedelta

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.base import BaseTrigger

from steward.deadline import Deadline
from steward.market.clock import Clock

JobFunction = Callable[[], datetime]
"""Does whatever is due, which may be nothing, and returns when to run again."""

_SHORTEST_PAUSE = timedelta(seconds=0.2)
_PAUSE_AFTER_FAILURE = timedelta(seconds=1)
_CLOCK_CHECK_SECONDS = 0.2
_CLOCK_JUMP_SECONDS = 1
# Inside the ten seconds that Docker allows before it kills.
_STOP_SECONDS = 5


class JobRunner:
    def __init__(
        self,
        clock: Clock,
        caught: Callable[[str], AbstractContextManager[None]],
        task_threads: int,
    ) -> None:
        """`caught` reports and suppresses a job's exception. `submit` has `task_threads`."""
        self._clock, self._caught = clock, caught
        self._jobs: dict[str, tuple[JobFunction, threading.Lock]] = {}
        self._stopping = threading.Event()
        # It would warn of each wake-up that finds another one waiting.
        logging.getLogger("apscheduler").setLevel(logging.ERROR)
        self._scheduler = BackgroundScheduler(
            executors={"default": ThreadPoolExecutor(task_threads)},
            # One run under way and one waiting, so that a wake-up during a run is not lost.
            job_defaults={"misfire_grace_time": None, "max_instances": 2},
            timezone=UTC,
        )

    def add(self, name: str, job: JobFunction) -> None:
        self._jobs[name] = job, threading.Lock()
        self._scheduler.add_executor(ThreadPoolExecutor(1), name)

    def wake(self, name: str) -> None:
        """Runs a job now, or as soon as its current run ends."""
        # Under an id of its own, or the trigger that the current run places could replace it.
        self._place(name, f"{name}, woken", trigger=None)

    def submit(self, task: Callable[[], None]) -> None:
        """Runs a task once, now. `run` does not wait for it."""
        self._scheduler.add_job(task, name="task")

    def run(self, stopping: threading.Event) -> bool:
        """Runs the jobs until `stopping`. Returns False if one is still at work after the grace."""
        self._stopping = stopping
        self._scheduler.start()
        offset = self._wake_all()
        # The wait is timed for signals too: Python runs their handlers in the main thread alone,
        # and one that lands on another thread does not wake it.
        while not stopping.wait(_CLOCK_CHECK_SECONDS):
            if abs(self._clock_offset() - offset) > _CLOCK_JUMP_SECONDS:
                offset = self._wake_all()
        self._scheduler.pause()
        # This also waits for a dispatch that is under way, which a shutdown would break.
        self._scheduler.remove_all_jobs()
        deadline = Deadline(_STOP_SECONDS)
        idle = all(_is_released(lock, deadline) for _, lock in self._jobs.values())
        self._scheduler.shutdown(wait=False)
        return idle

    def _wake_all(self) -> float:
        """Returns the clock's offset, under which the jobs now place their triggers."""
        offset = self._clock_offset()
        for name in self._jobs:
            self.wake(name)
        return offset

    def _clock_offset(self) -> float:
        """Constant unless the clock is set or the host sleeps."""
        return self._clock.now().timestamp() - time.monotonic()

    def _run_job(self, name: str) -> None:
        job, busy = self._jobs[name]
        with busy:
            if self._stopping.is_set():
                return
            due = self._clock.now() + _PAUSE_AFTER_FAILURE
            with self._caught(f"The {name}"):
                due = job()
            self._place(name, name, _ClockTrigger(self._clock, due))

    def _place(self, name: str, id: str, trigger: "_ClockTrigger | None") -> None:
        self._scheduler.add_job(
            self._run_job, trigger, [name], id=id, executor=name, replace_existing=True
        )


class _ClockTrigger(BaseTrigger):  # type: ignore[misc]
    """Fires once, when Steward's clock reads `due`. APScheduler itself reads only the host's."""

    def __init__(self, clock: Clock, due: datetime) -> None:
        self._clock, self._due = clock, due

    def get_next_fire_time(
        self, previous_fire_time: datetime | None, now: datetime
    ) -> datetime | None:
        if previous_fire_time:
            return None
        return now + max(self._due - self._clock.now(), _SHORTEST_PAUSE)


def _is_released(lock: threading.Lock, deadline: Deadline) -> bool:
    if released := lock.acquire(timeout=deadline.remaining):
        lock.release()
    return released
