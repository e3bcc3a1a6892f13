"""The mind that asks a language model: it builds the request, and parses the reply into a report.

Repairs are made here, by code, and touch form only. A model is never asked to mend its reply,
because a second reply would be a second decision.
"""

import json
import re
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails, from_json

from steward.agents.brief_text import render
from steward.agents.masking.briefs import masked_message, unmasked
from steward.agents.masking.text import clear_text, masked_prompt
from steward.agents.mind import AgentRequest, AgentResult, Transcript
from steward.agents.prompts import Prompts
from steward.agents.role import R
from steward.data.headlines import printable
from steward.journal.records import MindKind, ModelCall, Outcome
from steward.llm.client import ModelClient
from steward.llm.prices import cost_of
from steward.llm.request import FINISHED, PROMPT_TRUNCATED, SCHEMA_FAILED, Reply, Request
from steward.llm.schemas import closed
from steward.llm.settings import ModelSettings

_MOST_ITEMS = 1_000
_FENCED = re.compile(r"```(?:json)?(.*)```", re.DOTALL)
_STOPPED = {
    "max_tokens": "the reply was cut off at max_tokens",
    "refusal": "the model refused to answer",
    "model_context_window_exceeded": "the reply was cut off: the model's context is full",
    SCHEMA_FAILED: "the provider could not hold the reply to its schema",
    PROMPT_TRUNCATED: "the server cut the prompt short",
    "": "the reply does not say that it is complete",
}


@dataclass(frozen=True, slots=True)
class ModelMind:
    client: ModelClient
    settings: ModelSettings
    prompts: Prompts
    repeat: int = 0
    """Another number draws new replies where the client has cached ones."""
    kind: ClassVar[MindKind] = MindKind.MODEL

    def answer(self, question: AgentRequest[Any, R]) -> AgentResult[R]:
        request = build_request(question, self.settings, self.prompts, self.repeat)
        return parse_reply(question, request, self.client.send(request), self.settings)


def build_request(
    question: AgentRequest[Any, Any], settings: ModelSettings, prompts: Prompts, repeat: int = 0
) -> Request:
    """Needs no key and no network."""
    role = question.role
    report_type: type = role.report_type
    prompt = prompts.text(role.name) if role.name in prompts.roles else role.prompt or ""
    mask = question.mask
    return Request.of(
        role.name,
        settings.config_for(role),
        settings,
        prompt=masked_prompt(prompt, mask) if mask else prompt,
        message=masked_message(question.brief, mask) if mask else render(question.brief),
        schema=report_schema(report_type),
        decides=role.decides,
        repeat=repeat,
    )


@cache
def report_schema(report_type: Any) -> str:
    return json.dumps(closed(report_type.model_json_schema()), separators=(",", ":"))


class _Unreadable(Exception):
    pass


def parse_reply(
    question: AgentRequest[Any, R], request: Request, reply: Reply, settings: ModelSettings
) -> AgentResult[R]:
    """Pure, so a stored reply gives the same answer again without a model."""
    if not reply.sent:
        return AgentResult(Outcome.FAILED, cause=reply.error, waiting=reply.queued)
    exchange = ModelCall(
        provider=request.provider_name or request.provider.value,
        requested_model=request.model,
        effort=request.effort.value if request.effort else None,
        max_tokens=request.max_tokens,
        model=reply.model,
        reply=reply.text,
        stop_reason=reply.stop_reason,
        usage=reply.usage,
        cost=cost_of(request, reply, settings),
        latency_ms=reply.latency_ms,
        retries=reply.retries,
        temperature=request.temperature,
        seed=request.seed,
    )
    transcript = Transcript(request.prompt, request.message, exchange)
    try:
        schema = json.loads(request.schema)
        values = _tidied(_json_object(reply), schema, schema.get("$defs", {}))
        report, dropped = _validated(question.role.report_type, values)
    except _Unreadable as fault:
        return AgentResult(Outcome.FAILED, cause=str(fault), transcript=transcript)
    if mask := question.mask:
        report, dropped = unmasked(report, mask), tuple(clear_text(d, mask) for d in dropped)
    return AgentResult(Outcome.REPORTED, report, dropped=dropped, transcript=transcript)


def _json_object(reply: Reply) -> dict[str, Any]:
    if reply.error:
        raise _Unreadable(reply.error)
    if (reason := reply.stop_reason) != FINISHED:
        raise _Unreadable(_STOPPED.get(reason, f"the reply stopped early ({_short(reason)})"))
    if not (text := reply.text.strip()):
        raise _Unreadable("the reply was empty")
    try:
        values = from_json(fenced[1] if (fenced := _FENCED.fullmatch(text)) else text)
    except ValueError:
        values = None
    if not isinstance(values, dict):
        raise _Unreadable("the reply was not a JSON report")
    return values


def _tidied(value: Any, schema: dict[str, Any], definitions: dict[str, Any]) -> Any:
    """Restore the capitals of an enum, and take off delimiters copied from the input."""
    if "$ref" in schema:
        return _tidied(value, definitions[schema["$ref"].rpartition("/")[2]], definitions)
    for option in schema.get("anyOf", ()):
        value = _tidied(value, option, definitions)
    if isinstance(value, dict) and (properties := schema.get("properties")):
        return {k: _tidied(v, properties.get(k, {}), definitions) for k, v in value.items()}
    if isinstance(value, list) and "items" in schema:
        if len(value) > _MOST_ITEMS:
            raise _Unreadable(f"the reply lists over {_MOST_ITEMS:,} items")
        return [_tidied(item, schema["items"], definitions) for item in value]
    if isinstance(value, bool) and schema.get("type") in ("number", "integer"):
        return str(value)  # Pydantic would read false as 0, and a weight of 0 sells.
    if isinstance(value, str):
        text = value.strip().removeprefix("«").removesuffix("»")
        return {str(word).casefold(): word for word in schema.get("enum", ())}.get(
            text.casefold(), text
        )
    return value


def _validated(report_type: type[R], values: dict[str, Any]) -> tuple[R, tuple[str, ...]]:
    try:
        return report_type.model_validate(values), ()
    except ValidationError as error:
        faults = error.errors()
    dropped: dict[tuple[str, int], str] = {}
    for fault in faults:
        match fault["loc"]:
            case (str(name), int(index), *_):
                item = values[name][index]
                symbol = item.get("symbol") if isinstance(item, dict) else None
                label = repr(_short(symbol)) if isinstance(symbol, str) else f"item {index + 1}"
                dropped.setdefault((name, index), f"{name} {label}: {_described(fault, skip=2)}")
    for name, index in sorted(dropped, reverse=True):
        del values[name][index]
    try:
        return report_type.model_validate(values), tuple(dropped.values())
    except ValidationError as error:
        raise _Unreadable(f"the report is malformed: {_described(error.errors()[0])}") from None


def _described(fault: ErrorDetails, skip: int = 0) -> str:
    place = _short(".".join(map(str, fault["loc"][skip:])))
    message = fault["msg"].removeprefix("Value error, ")
    return f"{place}: {message}" if place else message


def _short(text: str) -> str:
    return printable(text[:40])
