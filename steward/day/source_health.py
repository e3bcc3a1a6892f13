"""Calls data sources and records their failures, so that a step goes on without a dead one."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import timedelta
from typing import TypeVar

from steward.errors import PartlyDown, SourceDown
from steward.market.clock import Clock

K = TypeVar("K")
T = TypeVar("T")

# So many failures in a row mean that the service is down, and not just one item of it.
_GIVE_UP_AFTER = 3
_PATIENCE = timedelta(minutes=3)


@dataclass(frozen=True, slots=True)
class SourceHealth:
    source: str
    ok: bool
    detail: str = ""


class SourceHealthLog:
    """Collects how each source answered."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._health: dict[str, SourceHealth] = {}

    @property
    def health(self) -> list[SourceHealth]:
        return [self._health[source] for source in sorted(self._health)]

    def note(self, source: str, failure: str | None = None) -> None:
        """A source's first failure stands, whatever it answers afterwards."""
        if self._health.get(source, SourceHealth(source, True)).ok:
            self._health[source] = SourceHealth(source, failure is None, failure or "")

    def ask(self, source: str, question: Callable[[], T]) -> T | None:
        try:
            answer = question()
        except SourceDown as error:
            self.note(source, str(error))
            return error.found if isinstance(error, PartlyDown) else None
        self.note(source)
        return answer

    def ask_each(
        self,
        source: str,
        keys: Iterable[K],
        question: Callable[[K], T],
        patience: timedelta = _PATIENCE,
    ) -> dict[K, T]:
        """The answers that came, until the source seems dead or has used up its time."""
        answers, failures, deadline = {}, 0, self._clock.now() + patience
        for key in keys:
            if self._clock.now() > deadline:
                self.note(source, f"too slow: gave up at {key}")
                break
            try:
                answers[key], failures = question(key), 0
            except SourceDown as error:
                self.note(source, f"{key}: {error}")
                if (failures := failures + 1) == _GIVE_UP_AFTER:
                    break
        self.note(source)
        return answers
