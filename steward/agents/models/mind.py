"""The mind that asks a language model."""

import json
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar

from steward.agents.brief_text import render
from steward.agents.masking.briefs import masked_message
from steward.agents.masking.text import masked_prompt
from steward.agents.mind import AgentRequest, AgentResult
from steward.agents.models.parsing import parse_reply
from steward.agents.prompts import Prompts
from steward.agents.role import R
from steward.journal.records import MindKind
from steward.llm.client import ModelClient
from steward.llm.request import Request
from steward.llm.settings import ModelSettings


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
    return json.dumps(_closed(report_type.model_json_schema()), separators=(",", ":"))


def _closed(schema: dict[str, Any]) -> dict[str, Any]:
    """As strict decoding wants it: every field required, and no others allowed."""
    if "$ref" in schema:
        return {"$ref": schema["$ref"]}
    # A field's title only repeats its name, and would be paid for in every call.
    unwanted = ("default",) if "properties" in schema else ("default", "title")
    closed = {key: value for key, value in schema.items() if key not in unwanted}
    for key in closed.keys() & {"$defs", "properties"}:
        closed[key] = {name: _closed(inner) for name, inner in closed[key].items()}
    if "anyOf" in closed:
        closed["anyOf"] = [_closed(inner) for inner in closed["anyOf"]]
    if "items" in closed:
        closed["items"] = _closed(closed["items"])
    if "properties" in closed:
        closed |= {"required": list(closed["properties"]), "additionalProperties": False}
    return closed
