"""Anthropic's Messages API. The SDK is slow to import, so import this module when it is needed."""

from functools import lru_cache
from typing import Any

import anthropic
from pydantic import BaseModel

from steward.deadline import Deadline
from steward.journal.records import Usage
from steward.llm.endpoint import Endpoint
from steward.llm.request import Reply, Request
from steward.llm.schemas import with_short_fields_last
from steward.llm.transport import ContentPart, Tokens, http_options, read_body, timeout


class _AnthropicUsage(BaseModel):
    input_tokens: Tokens
    output_tokens: Tokens
    cache_read_input_tokens: Tokens | None = None
    cache_creation_input_tokens: Tokens | None = None


class AnthropicMessage(BaseModel):
    """A reply of the Messages API. The SDK does not validate one."""

    content: list[ContentPart]
    model: str = ""
    stop_reason: str | None = None
    usage: _AnthropicUsage | None = None

    def as_reply(self) -> Reply:
        usage = Usage()
        if used := self.usage:
            cached = used.cache_read_input_tokens or 0, used.cache_creation_input_tokens or 0
            usage = Usage(used.input_tokens, used.output_tokens, *cached)
        text = "".join(block.text for block in self.content if block.type == "text")
        return Reply(text, self.stop_reason or "", self.model, usage, unmetered=used is None)


@lru_cache(maxsize=4)
def client(endpoint: Endpoint) -> anthropic.Anthropic:
    """An SDK client. Given a key and an address, it reads no profile or credential variable."""
    sdk = anthropic.Anthropic(
        api_key=endpoint.key,
        base_url=endpoint.url,
        max_retries=0,
        open_telemetry=False,
        http_client=anthropic.DefaultHttpxClient(**http_options()),
    )
    # It has no switch against ANTHROPIC_CUSTOM_HEADERS, which could carry another's credentials.
    sdk._custom_headers = {}
    return sdk


def parameters(request: Request) -> dict[str, Any]:
    schema = anthropic.transform_schema(with_short_fields_last(request.schema))
    effort = {"effort": request.effort.value} if request.effort else {}
    return {
        "model": request.model,
        "max_tokens": request.max_tokens,
        "system": [
            {"type": "text", "text": request.prompt, "cache_control": {"type": "ephemeral"}}
        ],
        "messages": [{"role": "user", "content": request.message}],
        "output_config": {"format": {"type": "json_schema", "schema": schema}, **effort},
    }


def send(request: Request, endpoint: Endpoint, deadline: Deadline) -> Reply:
    # Not `parse`, which ignores the stop reason and loses the usage of a reply that it rejects.
    messages = client(endpoint).messages.with_streaming_response
    with messages.create(**parameters(request), timeout=timeout(deadline)) as response:
        body = read_body(response.iter_bytes(), deadline)
    return AnthropicMessage.model_validate_json(body).as_reply()
