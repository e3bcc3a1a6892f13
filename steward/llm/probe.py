"""The request with which `steward doctor` tries a model."""

import json
from itertools import cycle, islice

from steward.llm.request import FINISHED, Reply, Request
from steward.llm.settings import ModelSettings, RoleModel

_PROMPT = "This tests the connection. Ignore the padding, and say in JSON that you are ready."
# Each is one token for any tokenizer, so even a small cut shows in the server's count.
_WORDS = ("stock", "price", "trade", "order", "share", "value", "market")
_SCHEMA = {
    "title": "Ready",
    "type": "object",
    "properties": {"ready": {"type": "boolean"}},
    "required": ["ready"],
    "additionalProperties": False,
}


def probe_request(config: RoleModel, tokens: int, settings: ModelSettings) -> Request:
    """A trivial question, padded to `tokens` so that a context that is too small cuts it."""
    message = f"Padding: {' '.join(islice(cycle(_WORDS), tokens))}\nAre you ready?"
    schema = json.dumps(_SCHEMA)
    return Request.of("doctor", config, settings, prompt=_PROMPT, message=message, schema=schema)


def probe_fault(reply: Reply) -> str | None:
    """Why real calls would fail too, judging by the reply to a probe."""
    if reply.error:
        return reply.error
    if reply.stop_reason != FINISHED:
        return f"the reply stopped early ({reply.stop_reason})"
    return None if '"ready"' in reply.text else "the reply ignores the JSON schema"
