"""Waiting that ends on time, whatever a socket does."""

import math
import time
from collections.abc import Callable
from concurrent.futures import wait
from typing import TypeVar

from steward.market.background import in_background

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
        """Raises TimeoutError."""
        if not self.remaining:
            raise TimeoutError
        outcome = in_background("model call", work)
        while not wait([outcome], self.glance).done:
            if not self.remaining:
                raise TimeoutError
        return outcome.result()
