"""A time limit on blocking work, such as a request, that holds whatever a socket does."""

import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

T = TypeVar("T")

_POLL_SECONDS = 0.1


class Deadline:
    """On the machine's monotonic time, since a server is no faster under a simulated clock."""

    def __init__(self, seconds: float = math.inf) -> None:
        self._end = time.monotonic() + seconds

    @property
    def remaining(self) -> float:
        return max(0.0, self._end - time.monotonic())

    @property
    def poll_seconds(self) -> float:
        """How long to block before checking the deadline again."""
        return min(self.remaining, _POLL_SECONDS)

    def pause(self, seconds: float) -> None:
        time.sleep(min(seconds, self.remaining))

    def run(self, work: Callable[[], T]) -> T:
        """Returns the work's result, or raises TimeoutError and leaves it to end on its thread."""
        if not self.remaining:
            raise TimeoutError
        outcome = _in_background(work)
        while not wait([outcome], self.poll_seconds).done:
            if not self.remaining:
                raise TimeoutError
        return outcome.result()


def _in_background(work: Callable[[], T]) -> Future[T]:
    """A socket's timeout covers neither name lookup nor a reply that drips; a thread does.

    It is a daemon thread, unlike an executor's, so one that is left behind never delays the exit.
    """
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:  # noqa: BLE001 - raised again in the caller's thread
            outcome.set_exception(error)

    threading.Thread(target=run, name="deadline", daemon=True).start()
    return outcome
