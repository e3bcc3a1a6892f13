"""Requests to outside services, with a deadline, a size limit, a rate limit and one retry."""

import io
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from datetime import datetime, timedelta
from http import HTTPStatus
from typing import Any, TypeVar

import requests
import urllib3

from steward import __version__
from steward.deadline import Deadline
from steward.errors import SourceDown

USER_AGENT = f"steward-trader/{__version__}"

_BACKOFF = timedelta(minutes=1)
_LONGEST_BACKOFF_SECONDS = 3600
_CHUNK_BYTES = 1 << 16
_STATUS_NAMES = {status.value: status.phrase for status in HTTPStatus}

T = TypeVar("T")


class RequestFailed(SourceDown):
    """One request failed. `status` is the service's answer, where that was the cause."""

    def __init__(self, message: str, status: int | None = None, *, retry: bool = False) -> None:
        super().__init__(message)
        self.status, self.retry = status, retry


class ServiceUnavailable(SourceDown):
    """The service as a whole cannot be used for now, so further requests would fail too."""

    def __init__(self, message: str, backoff: timedelta = _BACKOFF) -> None:
        super().__init__(message)
        self.backoff = backoff


class ReplyTooLarge(Exception):
    """Raised by `BoundedSession`."""


class BoundedSession(requests.Session):
    """A session with a deadline on each whole exchange and a limit on the decompressed reply.

    It raises TimeoutError, ReplyTooLarge, or a ConnectionError that holds only the name of the
    library's error, whose text quotes the URL.
    """

    def __init__(
        self,
        timeout_seconds: float,
        max_bytes: int,
        check_status: Callable[[requests.Response], None],
    ) -> None:
        """`check_status` sees each reply before its body is read, and may raise."""
        super().__init__()
        self._timeout, self._max_bytes = timeout_seconds, max_bytes
        self._check_status = check_status

    def request(self, *arguments: Any, **options: Any) -> requests.Response:
        deadline = Deadline(self._timeout)
        options |= {"timeout": self._timeout, "stream": True, "hooks": {"response": self._on_reply}}
        try:
            return deadline.run(lambda: self._download(arguments, options, deadline))
        except (TimeoutError, requests.Timeout, urllib3.exceptions.ReadTimeoutError):
            failure: OSError = TimeoutError()
        except (OSError, ValueError, urllib3.exceptions.HTTPError) as error:
            failure = ConnectionError(type(error).__name__)
        # Raised out here so that no traceback chains to the library's error.
        raise failure

    def _on_reply(self, reply: requests.Response, **_: object) -> None:
        # Left open, a redirect would be read whole, whatever its size.
        if reply.is_redirect:
            reply.close()
        try:
            self._check_status(reply)
        except Exception:
            reply.close()
            raise

    def _download(
        self, arguments: tuple[Any, ...], options: dict[str, Any], deadline: Deadline
    ) -> requests.Response:
        body = bytearray()
        with super().request(*arguments, **options) as reply:
            while chunk := reply.raw.read1(_CHUNK_BYTES, decode_content=True):
                body += chunk
                if len(body) > self._max_bytes:
                    raise ReplyTooLarge
                if not deadline.remaining:
                    raise TimeoutError
        reply.raw, reply.encoding = io.BytesIO(body), "utf-8"
        return reply


def unless_absent(get: Callable[[], T]) -> T | None:
    """None where the service answers 404."""
    try:
        return get()
    except RequestFailed as error:
        if error.status != HTTPStatus.NOT_FOUND:
            raise
    return None


class RateLimiter:
    """Counts the requests of the last `window_seconds`. `now` gives the time in seconds."""

    def __init__(self, window_seconds: float, now: Callable[[], float]) -> None:
        self._window, self._now = window_seconds, now
        self._starts: deque[float] = deque()
        self._lock = threading.Lock()

    def try_acquire(self, limit: int) -> bool:
        """Counts one more request, unless the window holds `limit` already."""
        with self._lock:
            if allowed := self._count() < limit:
                self._starts.append(self._now())
            return allowed

    def has_room(self, limit: int) -> bool:
        with self._lock:
            return self._count() < limit

    def acquire(self, limit: int) -> None:
        """Counts one more request, first waiting until the window holds fewer than `limit`."""
        with self._lock:
            if self._count() >= limit:
                time.sleep(max(0, self._starts[-limit] + self._window - self._now()))
            self._starts.append(self._now())

    def _count(self) -> int:
        now = self._now()
        # A start in the future is from before the clock was set back.
        while self._starts and not now - self._window < self._starts[0] <= now:
            self._starts.popleft()
        return len(self._starts)


class HttpClient:
    """The client of one service. Its errors never quote a URL or a reply, which may hold a key.

    After a stall, a lost connection or a request to slow down it backs off, failing at once, so
    that a hundred symbols do not each wait out the deadline.
    """

    def __init__(
        self,
        name: str,
        now: Callable[[], datetime],
        timeout_seconds: float,
        rate: int,
        per_seconds: float = 1,
    ) -> None:
        self.name = name
        self._now, self._timeout = now, timeout_seconds
        self._rate, self._limiter = rate, RateLimiter(per_seconds, time.monotonic)
        self._outage: tuple[datetime, ServiceUnavailable] | None = None

    def get(self, url: str, max_bytes: int, headers: Mapping[str, str] | None = None) -> bytes:
        """The body of a successful reply. A server error is tried once more."""
        sent = {"User-Agent": USER_AGENT, **(headers or {})}
        return self._with_retry(lambda: self._download(url, max_bytes, sent))

    def call(self, request: Callable[[], T]) -> T:
        """Runs a library's own request under the deadline, rate limit, retry and back-off."""
        return self._with_retry(lambda: Deadline(self._timeout).run(request))

    def _with_retry(self, request: Callable[[], T]) -> T:
        try:
            return self._attempt(request)
        except RequestFailed as error:
            if not error.retry:
                raise
        return self._attempt(request)

    def _attempt(self, request: Callable[[], T]) -> T:
        if self._outage:
            since, failure = self._outage
            # A time in the future is from before the clock was set back.
            if since <= self._now() < since + failure.backoff:
                raise ServiceUnavailable(str(failure))
        self._limiter.acquire(self._rate)
        try:
            return request()
        except TimeoutError:
            failure = ServiceUnavailable(
                f"{self.name} did not finish answering in {self._timeout:g} s"
            )
        except ServiceUnavailable as error:
            failure = error
        self._outage = self._now(), failure
        raise failure

    def _download(self, url: str, max_bytes: int, headers: Mapping[str, str]) -> bytes:
        try:
            with BoundedSession(self._timeout, max_bytes, self._check_status) as session:
                return bytes(session.get(url, headers=headers).raw.read())
        except ReplyTooLarge:
            cause = f"{self.name} sent over {max_bytes / 1e6:g} MB, the limit"
            raise RequestFailed(cause) from None
        except ConnectionError as error:
            raise ServiceUnavailable(f"The connection to {self.name} failed ({error})") from None

    def _check_status(self, reply: requests.Response) -> None:
        status = reply.status_code
        if status == HTTPStatus.OK or reply.is_redirect:
            return
        message = f"{self.name} answered {status} {_STATUS_NAMES.get(status, '')}".strip()
        # The SEC says "slow down" with 403.
        if status in (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.FORBIDDEN):
            asked = reply.headers.get("Retry-After", "")[:9]
            seconds = min(int(asked), _LONGEST_BACKOFF_SECONDS) if asked.isdecimal() else 0
            raise ServiceUnavailable(message, max(_BACKOFF, timedelta(seconds=seconds)))
        raise RequestFailed(message, status, retry=status >= HTTPStatus.INTERNAL_SERVER_ERROR)
