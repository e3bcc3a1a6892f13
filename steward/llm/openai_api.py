"""Chat completions, as OpenAI, Ollama, llama.cpp and vLLM serve them. Import it when needed."""

import json
from functools import lru_cache
from typing import Any

import openai
from pydantic import BaseModel, Field

from steward.deadline import Deadline
from steward.journal.records import Usage
from steward.llm.endpoint import PUBLIC_URLS, Endpoint
from steward.llm.request import FINISHED, Reply, Request
from steward.llm.transport import Tokens, http_options, read_body, timeout

_STOP_REASONS = {"stop": FINISHED, "length": "max_tokens", "content_filter": "refusal"}
# Above any length that a prompt asks for, and any that the gate admits.
_LONGEST_TEXT = 1_000


class _Message(BaseModel):
    content: str | None = None
    refusal: str | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _PromptDetails(BaseModel):
    cached_tokens: Tokens | None = None


class _OpenAiUsage(BaseModel):
    prompt_tokens: Tokens
    completion_tokens: Tokens
    prompt_tokens_details: _PromptDetails | None = None


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    model: str = ""
    usage: _OpenAiUsage | None = None

    def as_reply(self) -> Reply:
        usage = Usage()
        if used := self.usage:
            details = used.prompt_tokens_details or _PromptDetails()
            cached = min(details.cached_tokens or 0, used.prompt_tokens)
            usage = Usage(used.prompt_tokens - cached, used.completion_tokens, cached)
        message, finish = self.choices[0].message, self.choices[0].finish_reason or ""
        reason = "refusal" if message.refusal else _STOP_REASONS.get(finish, finish)
        text = message.refusal or message.content or ""
        return Reply(text, reason, self.model, usage, unmetered=used is None)


@lru_cache(maxsize=4)
def client(endpoint: Endpoint) -> openai.OpenAI:
    sdk = openai.OpenAI(
        api_key=endpoint.key or "none",  # The SDK insists on one; a local server ignores it.
        base_url=endpoint.url,
        max_retries=0,
        http_client=openai.DefaultHttpxClient(**http_options()),
    )
    # It fills these from OPENAI_ variables, and would send them to whichever server is named.
    sdk.admin_api_key = sdk.organization = sdk.project = None
    sdk._custom_headers = {}
    return sdk


def _bounded(request: Request) -> dict[str, Any]:
    """A small model rambles or invents symbols until it is cut off, which loses the whole report.

    Each symbol takes a line of the input, so no honest list has more entries than that has lines.
    """
    schema: dict[str, Any] = json.loads(request.schema)
    definitions = schema.get("$defs", {})
    for record in (schema, *definitions.values()):
        for field in record.get("properties", {}).values():
            item = field.get("items", {}).get("$ref", "").rpartition("/")[2]
            if "symbol" in definitions.get(item, {}).get("properties", ()):
                field.setdefault("maxItems", request.message.count("\n"))
            elif field.get("type") == "string":
                field.setdefault("maxLength", _LONGEST_TEXT)
    return schema


def send(request: Request, endpoint: Endpoint, deadline: Deadline) -> Reply:
    # OpenAI's reasoning models refuse the older name, and some local servers ignore the newer.
    is_openai = endpoint.url == PUBLIC_URLS[endpoint.provider]
    shape = json.loads(request.schema) if is_openai else _bounded(request)
    schema = {"name": request.role, "strict": True, "schema": shape}
    parameters: dict[str, Any] = {
        "model": request.model,
        "max_completion_tokens" if is_openai else "max_tokens": request.max_tokens,
        "messages": [
            {"role": "system", "content": request.prompt},
            {"role": "user", "content": request.message},
        ],
        "response_format": {"type": "json_schema", "json_schema": schema},
        **({"reasoning_effort": request.effort.value} if request.effort else {}),
    }
    completions = client(endpoint).chat.completions.with_streaming_response
    with completions.create(**parameters, timeout=timeout(deadline)) as response:
        body = read_body(response.iter_bytes(), deadline)
    return _Completion.model_validate_json(body).as_reply()
