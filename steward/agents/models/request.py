"""A question made ready for a model. Building one needs no key and no network."""

import hashlib
import json
from dataclasses import astuple, dataclass
from functools import cache
from typing import Any

from steward.agents.mind import Question
from steward.agents.models.settings import Effort, ModelSettings, Provider
from steward.agents.prompts import Prompts
from steward.agents.render import render


@dataclass(frozen=True, slots=True)
class Request:
    role: str
    decides: bool
    provider: Provider
    model: str
    effort: Effort | None
    max_tokens: int
    prompt: str
    message: str
    schema: str
    """The report's JSON Schema, as JSON."""
    repeat: int = 0
    """Tells apart deliberate reruns of one request. The model does not see it."""
    server: str = ""
    """Where replies are kept, the address that gives them if it is not the provider's own."""

    @property
    def fingerprint(self) -> str:
        """A key for a cache or a batch: it changes with anything that could change the reply."""
        return hashlib.sha256(json.dumps(astuple(self)).encode()).hexdigest()


def build_request(
    question: Question[Any, Any], settings: ModelSettings, prompts: Prompts, repeat: int = 0
) -> Request:
    role = question.role
    report_type: type = role.report_type
    return Request(
        role.name,
        role.decides,
        settings.provider,
        *settings.choice(role),
        prompts.text(role.name),
        render(question.brief),
        _schema(report_type),
        repeat,
    )


@cache
def _schema(report_type: Any) -> str:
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
