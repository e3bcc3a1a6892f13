"""The job runner on real threads. Each wait ends with an event; the timeouts only catch a hang."""

import queue
import threading
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta

import pytest

from steward.scheduler.jobs import JobRunner

HOUR = timedelta(hours=1)
PATIENCE = 20


class SettableClock:
    shift = timedelta()

    def now(self):
        return datetime.now(UTC) + self.shift


@contextmanager
def running(clock, **jobs):
    runner, stopping = JobRunner(clock, lambda name: suppress(KeyError), 1), threading.Event()
    for name, job in jobs.items():
        runner.add(name, job)
    thread = threading.Thread(target=runner.run, args=(stopping,))
    thread.start()
    try:
        yield runner
    finally:
        stopping.set()
        thread.join()


def every(pause, clock, runs):
    def job():
        runs.put(now := clock.now())
        return now + pause

    return job


def test_a_job_runs_when_it_asks_to_and_not_in_between():
    clock, often, seldom = SettableClock(), queue.Queue(), queue.Queue()
    clock.shift, pause = -1000 * HOUR, timedelta(seconds=0.4)
    with running(clock, often=every(pause, clock, often), seldom=every(HOUR, clock, seldom)):
        first, _, third = (often.get(timeout=PATIENCE) for _ in range(3))
    assert third - first > 1.9 * pause
    assert seldom.qsize() == 1


@pytest.mark.parametrize("jump", [9 * HOUR, -9 * HOUR], ids=["slept", "set back"])
def test_a_jump_of_the_clock_wakes_a_job_that_was_not_due_for_an_hour(jump):
    clock, runs = SettableClock(), queue.Queue()
    with running(clock, job=every(HOUR, clock, runs)):
        before = runs.get(timeout=PATIENCE)
        clock.shift = jump
        assert abs(runs.get(timeout=PATIENCE) - before) > 8 * HOUR


def test_no_wake_up_during_a_run_is_lost():
    clock, started, proceed = SettableClock(), queue.Queue(), threading.Semaphore(0)

    def job():
        started.put(None)
        proceed.acquire(timeout=PATIENCE)
        return clock.now() + HOUR

    with running(clock, job=job) as runner:
        for _ in range(50):
            assert started.get(timeout=PATIENCE) is None
            runner.wake("job")
            proceed.release()
        proceed.release()


def test_a_job_that_raises_runs_again():
    clock, runs = SettableClock(), queue.Queue()

    def job():
        runs.put(clock.now())
        raise KeyError

    with running(clock, job=job):
        assert runs.get(timeout=PATIENCE) < runs.get(timeout=PATIENCE)
