"""Waiting that ends on time, whatever a socket does."""

import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

T = TypeVar("T")

_GLANCE_SECONDS = 0.1


class Deadline:
    """On the machine's monotonic time, since a model is no faster under a simulated clock."""

    def __init__(self, seconds: float = math.inf) -> None:
        self._end = time.monotonic() + seconds

    @property
    def remaining(self) -> float:
        return max(0.0, self._end - time.monotonic())

    @property
    def glance(self) -> float:
        """How long to block before looking at the deadline again."""
        return min(self.remaining, _GLANCE_SECONDS)

    def pause(self, seconds: float) -> None:
        time.sleep(min(seconds, self.remaining))

    def run(self, work: Callable[[], T]) -> T:
        """Raises TimeoutError. A socket's own timeout covers neither name lookup nor a drip."""
        if not self.remaining:
            raise TimeoutError
        outcome: Future[T] = Future()

        def run() -> None:
            try:
                outcome.set_result(work())
            except Exception as error:  # noqa: BLE001 - raised again in the caller's thread
                outcome.set_exception(error)

        threading.Thread(target=run, name="model call", daemon=True).start()
        while not wait([outcome], self.glance).done:
            if not self.remaining:
                raise TimeoutError
        return outcome.result()
