"""alpaca-py's clients with what they lack: deadlines, a request budget and a fixed address.

Replies stay raw, because the SDK's models reject a whole list over one unknown status. Requests go
through `get`, `post`, `patch` and `delete`, because methods such as `get_stock_bars` fetch page
after page with no limit and outside the budget.
"""

import json
import re
from datetime import UTC, datetime, timedelta
from decimal import Decimal, InvalidOperation
from enum import IntEnum
from typing import TYPE_CHECKING, Any

import requests

from steward.errors import InputError
from steward.http import BoundedSession, RateLimiter, ReplyTooLarge
from steward.market.clock import Clock, is_pending

if TYPE_CHECKING:
    from alpaca.common.rest import RESTClient

_OCTET = r"(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_LOOPBACK = rf"https?://(localhost|127(\.{_OCTET}){{3}}|\[::1\])(:\d{{1,5}})?"
_LARGEST_REPLY_BYTES = 32_000_000
_LARGEST_NUMBER = Decimal(10) ** 15
_BACKOFF_AFTER_429 = timedelta(seconds=3)

JsonObject = dict[str, Any]


class Priority(IntEnum):
    """A request goes only while fewer than this many went in the last minute. Alpaca allows 200."""

    BULK = 120
    READ = 180
    WRITE = 200


class AlpacaError(Exception):
    """`status` is set only where Alpaca itself judged the request and said no.

    `code` is Alpaca's own error code, such as 40410000, where that reply has one.
    `transient` marks a stall, a lost connection or a server error, which may not happen again.
    """

    def __init__(
        self,
        message: str,
        status: int | None = None,
        code: int | None = None,
        *,
        transient: bool = False,
    ) -> None:
        super().__init__(message)
        self.status, self.code, self.transient = status, code, transient


class AlpacaClient:
    """Never sleeps and never repeats a request: the caller's next tick is the retry."""

    def __init__(self, key: str, secret: str, url: str, timeout: float, clock: Clock) -> None:
        self._keys = key.strip(), secret.strip()
        if not all(re.fullmatch(r"[!-~]{1,256}", part) for part in self._keys):
            raise InputError(
                "ALPACA_API_KEY or ALPACA_SECRET_KEY is empty or holds a space or a stray "
                "character. Copy both again from Alpaca's paper dashboard."
            )
        session = BoundedSession(timeout, _LARGEST_REPLY_BYTES, _refuse_redirect)
        # A proxy would carry a loopback request off this machine. Through one, TLS still proves
        # that the other end is Alpaca.
        session.trust_env = not _is_loopback(url)
        self._clients = _sdk_clients(*self._keys, url, session)
        self._timeout, self._clock = timeout, clock
        self._limiter = RateLimiter(60, lambda: clock.now().timestamp())
        self._backoff_until = clock.now()

    def has_room(self, priority: Priority) -> bool:
        return self._limiter.has_room(priority)

    def request(
        self,
        method: str,
        path: str,
        data: JsonObject | None = None,
        priority: Priority = Priority.READ,
        version: str | None = None,
    ) -> Any:
        """To the trading API, or with a `version` to the market data API of that version."""
        from alpaca.common.exceptions import APIError

        backing_off = is_pending(self._backoff_until, self._clock.now(), _BACKOFF_AFTER_429)
        if (backing_off and priority < Priority.WRITE) or not self._limiter.try_acquire(priority):
            raise AlpacaError("Held back to stay inside Alpaca's rate limit")
        try:
            return getattr(self._clients[version], method.lower())(path, data)
        except APIError as error:
            failure = self._explain(error.status_code, str(error))
        except ValueError:
            failure = AlpacaError("Alpaca's reply is not JSON")
        except ReplyTooLarge:
            failure = AlpacaError(f"Alpaca's reply is over {_LARGEST_REPLY_BYTES / 1e6:g} MB")
        except TimeoutError:
            failure = AlpacaError(
                f"Alpaca did not answer within {self._timeout:g} s", transient=True
            )
        except ConnectionError as error:
            failure = AlpacaError(f"Alpaca cannot be reached ({error})", transient=True)
        raise failure

    def _explain(self, status: int, body: str) -> AlpacaError:
        for part in self._keys:
            body = body.replace(part, "[key]")
        try:
            reply = json.loads(body)
            message, code = str(reply["message"])[:300], reply.get("code")
        except (ValueError, TypeError, KeyError):
            message, code = "", None
        if status == 429:
            self._backoff_until = self._clock.now() + _BACKOFF_AFTER_429
            return AlpacaError("Alpaca's rate limit was reached (429)")
        if status == 401 or (status == 403 and message.rstrip(".").lower() in ("", "forbidden")):
            return AlpacaError(
                f"Alpaca refused the keys ({status}). Set ALPACA_API_KEY and ALPACA_SECRET_KEY to "
                "the paper account's; resetting the account makes new ones."
            )
        if message and status in (400, 403, 404, 422):
            return AlpacaError(message, status, code if isinstance(code, int) else None)
        return AlpacaError(f"Alpaca answered {status} {message}".strip(), transient=status >= 500)


def _sdk_clients(
    key: str, secret: str, url: str, session: BoundedSession
) -> "dict[str | None, RESTClient]":
    """The trading client under None, and the market data clients under their API's version."""
    from alpaca.data.historical.corporate_actions import CorporateActionsClient
    from alpaca.data.historical.news import NewsClient
    from alpaca.data.historical.stock import StockHistoricalDataClient
    from alpaca.trading.client import TradingClient

    clients: dict[str | None, RESTClient] = {
        None: TradingClient(key, secret, raw_data=True, url_override=url),
        "v1": CorporateActionsClient(key, secret, raw_data=True, url_override=url),
        "v1beta1": NewsClient(key, secret, raw_data=True, url_override=url),
        "v2": StockHistoricalDataClient(key, secret, raw_data=True, url_override=url),
    }
    # The only private names used. The SDK has no setting for a timeout or a session, nor for
    # switching off its retries, which would send an order again after a 504.
    for client in clients.values():
        client._session, client._retry = session, 0
    return clients


def _refuse_redirect(reply: requests.Response) -> None:
    if 300 <= reply.status_code < 400:
        raise AlpacaError("Alpaca answered with a redirect, which is never followed")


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


def row(value: object) -> JsonObject:
    return value if isinstance(value, dict) else {}


def rows(value: object) -> list[JsonObject]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
