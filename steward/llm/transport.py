"""What the providers share: size limits, timeouts, errors, retries and truncated prompts."""

import re
import time
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import replace
from http import HTTPStatus
from itertools import chain, islice
from typing import Annotated, Any, TypeVar

import httpx2
from pydantic import BaseModel, Field, ValidationError

from steward.data.headlines import printable
from steward.deadline import Deadline
from steward.llm.endpoint import Endpoint
from steward.llm.providers import Provider
from steward.llm.request import PROMPT_TRUNCATED, Reply, Request

T = TypeVar("T")
Tokens = Annotated[int, Field(ge=0, le=100_000_000)]

REPLY_BYTES = 4_000_000
_ERROR_BYTES = 64_000
_CONNECT_SECONDS = 10
_PAUSES = (0.5, 2.0)
# A busy provider stays so for longer than a fault lasts, and one lost call can cost the day.
_BUSY_PAUSES = (2.0, 5.0, 10.0, 20.0, 40.0)
_OVERLOADED = 529
_OUTPUT_LIMIT = "output limit was reached"
_LONGEST_PAUSE = 60
_TRANSIENT = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.CONFLICT, HTTPStatus.TOO_MANY_REQUESTS)
_WORD_OR_NUMBER = re.compile(r"[A-Za-z]+|\d{1,3}")
_CHARACTERS_A_TOKEN = 5
# No context is smaller. A lower count comes from a server that leaves out what it had cached.
_SMALLEST_CONTEXT = 500
# Ollama keeps the whole context, one token less, or half of it and two tokens.
_FULL_CONTEXTS = {2**power + more for power in range(11, 18) for more in (-1, 0, 2)}


class ContentPart(BaseModel):
    """A part of a reply, in either API. Thinking comes in parts whose type is not text."""

    type: str
    text: str = ""


class CallFailed(Exception):
    """A failed try, with a message that is safe to journal. `pauses` precede its retries."""

    def __init__(
        self,
        cause: str,
        *,
        pauses: tuple[float, ...] = (),
        billable: bool = False,
        wait: float | None = None,
        status: int | None = None,
    ) -> None:
        super().__init__(cause)
        self.pauses, self.billable, self.wait, self.status = pauses, billable, wait, status


def http_options() -> dict[str, Any]:
    """Options for both SDKs. A redirect would send the prompt to an address nobody chose."""
    return {"follow_redirects": False, "event_hooks": {"response": [_shorten_error]}}


def _shorten_error(response: httpx2.Response) -> None:
    """Cuts an error's body short, since the SDKs would read it whole."""
    if not response.is_success and isinstance(stream := response.stream, httpx2.SyncByteStream):
        with closing(stream):
            head = bytes(islice(chain.from_iterable(stream), _ERROR_BYTES))
        response.stream = httpx2.ByteStream(head)


def timeout(deadline: Deadline) -> httpx2.Timeout:
    # A second more, so that the deadline expires first and the socket is still closed soon after.
    return httpx2.Timeout(deadline.remaining + 1, connect=_CONNECT_SECONDS)


def read_body(chunks: Iterable[bytes], deadline: Deadline) -> bytes:
    body = bytearray()
    for chunk in chunks:
        body += chunk
        if len(body) > REPLY_BYTES:
            raise CallFailed(f"the reply is over {REPLY_BYTES / 1e6:g} MB", billable=True)
        if not deadline.remaining:
            raise TimeoutError
    return bytes(body)


def attempt(work: Callable[[], T], endpoint: Endpoint, deadline: Deadline) -> T:
    """One try at the provider. Whatever goes wrong comes out as CallFailed."""
    allowed = deadline.remaining
    try:
        return deadline.run(work)
    except CallFailed:
        raise
    except TimeoutError:
        failure = CallFailed(f"timed out after {allowed:.3g} s", billable=allowed > 0)
    except ValidationError:
        failure = CallFailed("the server's reply is not one of this API", billable=True)
    except Exception as error:  # noqa: BLE001 - two SDKs and any server can fail in any way
        failure = _as_failure(error, endpoint)
    # Raised out here so that no traceback chains to the SDK's error, which holds the request.
    raise failure


def with_retries(send: Callable[[], Reply], endpoint: Endpoint, deadline: Deadline) -> Reply:
    """Retries a request that got no reply. One that got a reply is never retried here."""
    started, retries = time.monotonic(), 0
    while True:
        try:
            reply = scrubbed(attempt(send, endpoint, deadline), endpoint)
        except CallFailed as failure:
            reply = Reply(error=str(failure), unmetered=failure.billable)
            if retries < len(failure.pauses):
                wait = failure.pauses[retries] if failure.wait is None else failure.wait
                if wait < deadline.remaining and wait <= _LONGEST_PAUSE:
                    deadline.pause(wait)
                    retries += 1
                    continue
                reply = replace(reply, error=f"{failure}; no time to wait {wait:g} s and retry")
        return replace(reply, retries=retries, latency_ms=int((time.monotonic() - started) * 1000))


def scrubbed(reply: Reply, endpoint: Endpoint) -> Reply:
    return replace(
        reply,
        text=endpoint.scrubbed(reply.text),
        model=quoted(reply.model, endpoint),
        stop_reason=quoted(reply.stop_reason, endpoint),
    )


def quoted(text: str, endpoint: Endpoint) -> str:
    """Text from a server, shortened and without control characters or the key."""
    return endpoint.scrubbed(printable(text[:10_000]))[:200]


def _as_failure(error: Exception, endpoint: Endpoint) -> CallFailed:
    response = getattr(error, "response", None)
    if isinstance(response, httpx2.Response):
        return _http_failure(response, getattr(error, "body", None), endpoint)
    root = error.__cause__ if isinstance(error.__cause__, httpx2.HTTPError) else error
    if isinstance(root, httpx2.TransportError):
        return CallFailed(f"the connection failed ({type(root).__name__})", pauses=_PAUSES)
    return CallFailed(f"the {endpoint.provider} client failed ({type(root).__name__})")


def _http_failure(response: httpx2.Response, body: object, endpoint: Endpoint) -> CallFailed:
    status = response.status_code
    if status == HTTPStatus.UNAUTHORIZED:
        # Its words are left out: they may quote a part of the key, which scrubbing would miss.
        variable = endpoint.key_variable or "the provider's key_variable"
        return CallFailed(f"HTTP 401: the key was refused; check {variable}")
    if isinstance(body, list) and body:
        body = body[0]  # Gemini wraps its error in a list.
    while isinstance(body, dict):
        body = body.get("error") or body.get("message")
    words = f": {quoted(body, endpoint)}" if isinstance(body, str) and body else ""
    if status == HTTPStatus.BAD_REQUEST and _OUTPUT_LIMIT in words:
        return CallFailed("thinking used up max_tokens (HTTP 400); raise it", billable=True)
    asked = response.headers.get("Retry-After", "").partition(".")[0][:12]
    wait = int(asked) if asked.isdecimal() else None
    # A 429 that names no wait may be a spending limit, which waiting does not lift.
    busy = status == _OVERLOADED or (status == HTTPStatus.TOO_MANY_REQUESTS and wait is not None)
    transient = status in _TRANSIENT or status >= HTTPStatus.INTERNAL_SERVER_ERROR
    pauses = _BUSY_PAUSES if busy else _PAUSES if transient else ()
    return CallFailed(f"HTTP {status}{words}", pauses=pauses, wait=wait, status=status)


def fail_if_truncated(request: Request, reply: Reply, endpoint: Endpoint) -> Reply:
    """Makes the reply an error if the server counted too few tokens to have read the prompt.

    Ollama cuts a prompt to fit its context, and reports no error. Tokenizers differ enough to hide
    a cut of half the prompt, so on a self-hosted server an exactly full context fails too.
    """
    if endpoint.provider is Provider.ANTHROPIC and request.model.startswith("claude"):
        return reply  # Anthropic refuses a prompt that is too long.
    text, usage = request.prompt + request.message, reply.usage
    read = usage.input_tokens + usage.cache_read_tokens + usage.cache_write_tokens
    fewest = min(len(_WORD_OR_NUMBER.findall(text)), len(text) // _CHARACTERS_A_TOKEN)
    if _SMALLEST_CONTEXT <= read < fewest:
        evidence = f"it read {read:,} tokens of at least {fewest:,}"
    elif read in _FULL_CONTEXTS and not endpoint.api.hosts:
        evidence = f"it read {read:,} tokens, which is a full context"
    else:
        return reply
    advice = "raise its context length (OLLAMA_CONTEXT_LENGTH for Ollama)"
    error = f"the server cut the prompt short: {evidence}; {advice}"
    return replace(reply, stop_reason=PROMPT_TRUNCATED, error=error)
