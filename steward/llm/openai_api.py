"""OpenAI's chat completions, which every provider but Anthropic serves. Slow to import."""

import json
from functools import lru_cache
from typing import Any

import openai
from pydantic import BaseModel, Field

from steward.deadline import Deadline
from steward.journal.records import Usage
from steward.llm.endpoint import Endpoint
from steward.llm.providers import APIS, Provider
from steward.llm.request import FINISHED, Reply, Request
from steward.llm.schemas import describe_bounds, limit_lengths, with_short_fields_last
from steward.llm.transport import ContentPart, Tokens, http_options, read_body, timeout

_STOP_REASONS = {"stop": FINISHED, "length": "max_tokens", "content_filter": "refusal"}
_SCHEMA_IN_PROMPT = "\n\nReply with one JSON object that follows this JSON Schema:\n"


class _Message(BaseModel):
    content: str | list[ContentPart] | None = None
    """Mistral's reasoning models send a list, with their thinking before the text."""
    refusal: str | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "".join(part.text for part in self.content if part.type == "text")
        return self.refusal or self.content or ""


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _PromptDetails(BaseModel):
    cached_tokens: Tokens | None = None


class _OpenAiUsage(BaseModel):
    prompt_tokens: Tokens
    completion_tokens: Tokens
    total_tokens: Tokens | None = None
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
            # Gemini bills thinking as output, and shows it only in the total.
            output = max(used.completion_tokens, (used.total_tokens or 0) - used.prompt_tokens)
            usage = Usage(used.prompt_tokens - cached, output, cached)
        message, finish = self.choices[0].message, self.choices[0].finish_reason or ""
        reason = "refusal" if message.refusal else _STOP_REASONS.get(finish, finish)
        return Reply(message.text, reason, self.model, usage, unmetered=used is None)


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


def parameters(request: Request, endpoint: Endpoint) -> dict[str, Any]:
    api, prompt, schema = endpoint.api, request.prompt, with_short_fields_last(request.schema)
    if not api.hosts:
        # Each symbol takes a line of the input, so no honest list is longer than that.
        limit_lengths(schema, most_symbols=request.message.count("\n"))
    if not api.takes_bounds:
        describe_bounds(schema)
    response_format: dict[str, Any] = {"type": "json_object"}
    if api.takes_schema:
        strict = {"name": request.role, "strict": True, "schema": schema}
        response_format = {"type": "json_schema", "json_schema": strict}
    else:
        prompt += _SCHEMA_IN_PROMPT + json.dumps(schema, separators=(",", ":"))
    chosen = {
        "model": request.model,
        api.length_parameter: request.max_tokens,
        "messages": [
            {"role": "system", "content": prompt},
            {"role": "user", "content": request.message},
        ],
        "response_format": response_format,
        "reasoning_effort": request.effort.value if request.effort else None,
        "temperature": request.temperature if api.takes_temperature else None,
    }
    if request.seed is not None and api.takes_seed:
        # Reruns measure how much replies vary, which one seed for all of them would hide.
        chosen["seed"] = request.seed + request.repeat
    if api is APIS[Provider.OPENROUTER]:
        # Otherwise it may pick a host that ignores the schema.
        chosen["extra_body"] = {"provider": {"require_parameters": True}}
    return {name: value for name, value in chosen.items() if value is not None}


def send(request: Request, endpoint: Endpoint, deadline: Deadline) -> Reply:
    completions = client(endpoint).chat.completions.with_streaming_response
    with completions.create(**parameters(request, endpoint), timeout=timeout(deadline)) as response:
        body = read_body(response.iter_bytes(), deadline)
    return _Completion.model_validate_json(body).as_reply()
