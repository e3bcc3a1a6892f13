"""Runs one job at a time. Whoever asks for the job that is running can wait for its result."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Generic, TypeVar

T = TypeVar("T")


class AlreadyRunning(Exception):
    """Another job is running."""


class OneAtATime(Generic[T]):
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running: tuple[object, Future[T]] | None = None

    def run(self, name: object, job: Callable[[], T], join: bool) -> T:
        """With `join`, a job of the same name that is running answers in place of this one."""
        own = Future[T]()
        with self._lock:
            if self._running is None or self._running[1].done():
                self._running = name, own
            running, result = self._running
        if result is own:
            try:
                own.set_result(job())
            except BaseException as error:
                own.set_exception(error)
                raise
        elif not (join and running == name):
            raise AlreadyRunning
        return result.result()
