"""Calling an outside service: within a deadline, a size limit and the service's rate limit."""

import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import wait
from datetime import datetime, timedelta
from http import HTTPStatus
from typing import TypeVar

import requests
import urllib3

from steward import __version__
from steward.deadline import in_background
from steward.market.clock import Clock
from steward.market.sources import SourceDown

USER_AGENT = f"steward-trader/{__version__}"
REST = timedelta(minutes=1)

_LONGEST_REST_SECONDS = 3600
_CHUNK_BYTES = 1 << 16
_STATUS_NAMES = {status.value: status.phrase for status in HTTPStatus}

T = TypeVar("T")


class Refused(SourceDown):
    """The service answered with an error status."""

    def __init__(self, service: str, status: int) -> None:
        super().__init__(f"{service} answered {status} {_STATUS_NAMES.get(status, '')}".strip())
        self.status = status


class Unavailable(SourceDown):
    """The service as a whole cannot be used for now, so further requests would fail too."""

    def __init__(self, message: str, rest: timedelta = REST) -> None:
        super().__init__(message)
        self.rest = rest


class Service:
    """One provider. Messages name it and never quote a URL or a reply, which may hold a key.

    After a stall, a lost connection or a request to slow down it rests, failing at once, so that
    a hundred symbols do not each wait out the deadline.
    """

    def __init__(
        self, name: str, clock: Clock, timeout_seconds: float, rate: int, per_seconds: float = 1
    ) -> None:
        self.name = name
        self._clock = clock
        self._timeout = timeout_seconds
        self._starts: deque[float] = deque(maxlen=rate)
        self._window = per_seconds
        self._pacing = threading.Lock()
        self._resting: tuple[datetime, str] | None = None

    def get(self, url: str, max_bytes: int, headers: Mapping[str, str] | None = None) -> bytes:
        """The body of a successful reply. A server error is tried once more."""
        sent = {"User-Agent": USER_AGENT, **(headers or {})}
        try:
            return self.call(lambda: self._download(url, max_bytes, sent))
        except Refused as refusal:
            if refusal.status < HTTPStatus.INTERNAL_SERVER_ERROR:
                raise
        return self.call(lambda: self._download(url, max_bytes, sent))

    def call(self, request: Callable[[], T]) -> T:
        if self._resting and self._clock.now() < self._resting[0]:
            raise Unavailable(self._resting[1])
        self._wait_for_turn()
        try:
            return self._within_deadline(request)
        except Unavailable as error:
            self._resting = self._clock.now() + error.rest, str(error)
            raise

    def _wait_for_turn(self) -> None:
        with self._pacing:
            if len(self._starts) == self._starts.maxlen:
                time.sleep(max(0, self._starts[0] + self._window - time.monotonic()))
            self._starts.append(time.monotonic())

    def _within_deadline(self, request: Callable[[], T]) -> T:
        outcome = in_background(self.name, request)
        if not wait([outcome], self._timeout).done:
            raise self._too_slow()
        return outcome.result()

    def _download(self, url: str, max_bytes: int, headers: Mapping[str, str]) -> bytes:
        deadline = time.monotonic() + self._timeout
        hooks = {"response": _drop_redirect_body}
        try:
            with requests.get(
                url, headers=headers, timeout=self._timeout, stream=True, hooks=hooks
            ) as reply:
                self._check_status(reply)
                body = bytearray()
                while chunk := reply.raw.read1(_CHUNK_BYTES, decode_content=True):
                    body += chunk
                    if len(body) > max_bytes:
                        raise SourceDown(f"{self.name} sent over {max_bytes / 1e6:g} MB, the limit")
                    if time.monotonic() > deadline:
                        raise self._too_slow()
                return bytes(body)
        except (requests.Timeout, urllib3.exceptions.ReadTimeoutError):
            failure = self._too_slow()
        except (OSError, ValueError, urllib3.exceptions.HTTPError) as error:
            failure = Unavailable(f"The connection to {self.name} failed ({type(error).__name__})")
        # Raised out here so that no traceback chains to the library's error, which quotes the URL.
        raise failure

    def _check_status(self, reply: requests.Response) -> None:
        if reply.status_code == HTTPStatus.OK:
            return
        refusal = Refused(self.name, reply.status_code)
        # The SEC says "slow down" with 403.
        if reply.status_code in (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.FORBIDDEN):
            asked = reply.headers.get("Retry-After", "")[:9]
            seconds = min(int(asked), _LONGEST_REST_SECONDS) if asked.isdecimal() else 0
            raise Unavailable(str(refusal), max(REST, timedelta(seconds=seconds)))
        raise refusal

    def _too_slow(self) -> Unavailable:
        return Unavailable(f"{self.name} did not finish answering in {self._timeout:g} s")


def _drop_redirect_body(reply: requests.Response, **_: object) -> None:
    """Left open, requests would read it whole, whatever its size."""
    if reply.is_redirect:
        reply.close()
