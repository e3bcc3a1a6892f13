"""alpaca-py's REST client with what it lacks: deadlines, a request budget and a fixed address.

Replies stay raw, because the SDK's models reject a whole list over one unknown status.
"""

import json
import re
import threading
from collections import deque
from datetime import UTC, datetime, timedelta
from decimal import Decimal, InvalidOperation
from enum import IntEnum
from typing import Any

import requests

from steward.deadline import in_background
from steward.errors import InputError
from steward.market.clock import Clock

_OCTET = r"(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_LOOPBACK = rf"https?://(localhost|127(\.{_OCTET}){{3}}|\[::1\])(:\d{{1,5}})?"
_LARGEST_REPLY_BYTES = 32_000_000
_LARGEST_NUMBER = Decimal(10) ** 15
_WINDOW = timedelta(minutes=1)
_REST_AFTER_429 = timedelta(seconds=3)

Row = dict[str, Any]


class Priority(IntEnum):
    """A request goes only while fewer than this many went in the last minute. Alpaca allows 200."""

    BULK = 120
    READ = 180
    WRITE = 200


class AlpacaError(Exception):
    """`status` is set only where Alpaca itself judged the request and said no.

    `passing` marks a stall, a lost connection or a server error, which may not happen again.
    """

    def __init__(self, message: str, status: int | None = None, *, passing: bool = False) -> None:
        super().__init__(message)
        self.status, self.passing = status, passing


class AlpacaClient:
    """Never sleeps and never repeats a request: the caller's next tick is the retry."""

    def __init__(self, key: str, secret: str, url: str, timeout: float, clock: Clock) -> None:
        from alpaca.common.rest import RESTClient

        self._keys = key.strip(), secret.strip()
        if not all(re.fullmatch(r"[!-~]{1,256}", part) for part in self._keys):
            raise InputError(
                "ALPACA_API_KEY or ALPACA_SECRET_KEY is empty or holds a space or a stray "
                "character. Copy both again from Alpaca's paper dashboard."
            )
        self._sdk = RESTClient(url, *self._keys, raw_data=True)
        self._sdk._retry = 0  # It would re-send an order after a 504.
        self._sdk._session = _BoundedSession(timeout, direct=_is_loopback(url))
        self._clock = clock
        self._lock = threading.Lock()
        self._sent: deque[datetime] = deque()
        self._resting_until = clock.now()

    def request(
        self,
        method: str,
        path: str,
        data: Row | None = None,
        priority: Priority = Priority.READ,
        version: str = "v2",
    ) -> Any:
        from alpaca.common.exceptions import APIError

        self._spend(priority)
        try:
            return self._sdk._request(method, path, data, api_version=version)
        except APIError as error:
            raise self._explain(error.status_code, str(error)) from None
        except ValueError:
            raise AlpacaError("Alpaca's reply is not JSON") from None
        except requests.RequestException as error:
            cause = f"Alpaca cannot be reached ({type(error).__name__})"
            raise AlpacaError(cause, passing=True) from None

    def _spend(self, priority: Priority) -> None:
        with self._lock:
            now = self._clock.now()
            while self._sent and not now - _WINDOW < self._sent[0] <= now:
                self._sent.popleft()
            resting = now < self._resting_until <= now + _REST_AFTER_429
            if len(self._sent) >= priority or (resting and priority < Priority.WRITE):
                raise AlpacaError("Held back to stay inside Alpaca's rate limit")
            self._sent.append(now)

    def _explain(self, status: int, body: str) -> AlpacaError:
        for part in self._keys:
            body = body.replace(part, "[key]")
        try:
            message = str(json.loads(body)["message"])[:300]
        except (ValueError, TypeError, KeyError):
            message = ""
        if status == 429:
            self._resting_until = self._clock.now() + _REST_AFTER_429
            return AlpacaError("Alpaca's rate limit was reached (429)")
        if status == 401 or (status == 403 and message.rstrip(".").lower() in ("", "forbidden")):
            return AlpacaError(
                f"Alpaca refused the keys ({status}). Set ALPACA_API_KEY and ALPACA_SECRET_KEY to "
                "the paper account's; resetting the account makes new ones."
            )
        if message and status in (400, 403, 404, 422):
            return AlpacaError(message, status)
        return AlpacaError(f"Alpaca answered {status} {message}".strip(), passing=status >= 500)


class _BoundedSession(requests.Session):
    """A deadline on the whole exchange, a limit on its size, and no redirects."""

    def __init__(self, timeout: float, direct: bool) -> None:
        super().__init__()
        self._timeout = timeout
        # A proxy would carry a loopback request off this machine. Through one, TLS still proves
        # that the other end is Alpaca.
        self.trust_env = not direct

    def request(self, *args: Any, **options: Any) -> requests.Response:
        late = threading.Event()
        reply = in_background("alpaca", lambda: self._exchange(args, options, late))
        try:
            return reply.result(self._timeout)
        except (TimeoutError, requests.Timeout):
            late.set()
            cause = f"Alpaca did not answer within {self._timeout:g} s"
            raise AlpacaError(cause, passing=True) from None

    def _exchange(
        self, args: tuple[Any, ...], options: Row, late: threading.Event
    ) -> requests.Response:
        options |= {"timeout": self._timeout, "stream": True, "allow_redirects": False}
        with super().request(*args, **options) as response:
            if 300 <= response.status_code < 400:
                raise AlpacaError("Alpaca answered with a redirect, which is never followed")
            body = bytearray()
            for chunk in response.iter_content(2**16):
                body += chunk
                if late.is_set() or len(body) > _LARGEST_REPLY_BYTES:
                    raise AlpacaError(f"Alpaca's reply is over {_LARGEST_REPLY_BYTES / 1e6:g} MB")
            response._content, response.encoding = bytes(body), "utf-8"
            return response


def permitted_url(url: str, home: str) -> str | None:
    """`home` or a loopback address, in the form that the SDK wants. None for anything else.

    Matched whole rather than parsed, so no two URL parsers can disagree about the host.
    """
    plain = url.strip().lower().removesuffix("/").removesuffix("/v2")
    return plain if plain == home or _is_loopback(plain) else None


def _is_loopback(url: str) -> bool:
    return re.fullmatch(_LOOPBACK, url, re.ASCII) is not None


def to_alpaca(symbol: str) -> str:
    return symbol.replace("-", ".")


def from_alpaca(symbol: str) -> str:
    return symbol.upper().replace(".", "-")


def number(value: object) -> Decimal | None:
    try:
        parsed = Decimal(str(value))
    except InvalidOperation:
        return None
    return parsed if parsed.is_finite() and parsed.copy_abs() < _LARGEST_NUMBER else None


def moment(value: object) -> datetime | None:
    try:
        parsed = datetime.fromisoformat(str(value))
    except ValueError:
        return None
    # Alpaca writes "never" as the year 1.
    return parsed.astimezone(UTC) if parsed.tzinfo and 1970 < parsed.year < 2200 else None


def row(value: object) -> Row:
    return value if isinstance(value, dict) else {}


def rows(value: object) -> list[Row]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
