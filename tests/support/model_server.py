"""A scripted loopback server for Anthropic's Messages and Batches and OpenAI's chat completions.

    def script(request):
        if request.role == "risk_manager":
            return request.default() | {"verdict": "reject"}

    with ModelServer(script) as server:
        steward("simulate", "--mind", "model", "--yes", ..., env=server.environ)

A script returns None for the default reply, a dict or a report, a string to be sent as it is, or
one of Says, Status, Body, Stall, Drip and HangUp. It is called from several threads.
"""

import json
import math
import re
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from pydantic import BaseModel

from steward.agents.desks.catalogue import ROLES
from steward.agents.prompts import Prompts
from steward.llm.settings import ModelSettings
from tests.support.model_replies import default_report, parse_brief

KEY = "sk-made-up-key-for-loopback"
THINKING = 300
"""Tokens that a server like Gemini's thinks for."""
_CHAT_PATHS = {
    "openrouter": "/api/v1",
    "gemini": "/v1beta/openai",
    "deepseek": "",
    "azure": "/openai/v1",
}
_ACCEPTED = {"model", "max_tokens", "system", "messages", "output_config", "metadata"}
_UNSUPPORTED = {
    "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength",
    "maxLength", "maxItems",
}  # fmt: skip
_SHORTEST_CACHED = 1024


@dataclass(frozen=True)
class Says:
    """A reply in detail. `content` is a dict, a report, text, or None for the default."""

    content: object = None
    stop_reason: str = "end_turn"
    model: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None


@dataclass(frozen=True)
class Status:
    code: int
    message: str = "Scripted failure."
    headers: dict = field(default_factory=dict)


@dataclass(frozen=True)
class Body:
    """These very bytes, with status 200."""

    content: bytes


class Stall:
    """Sends nothing until the server closes."""


class Drip:
    """Sends a space every 20 ms and never ends."""


class HangUp:
    """Closes the connection without a word."""


@dataclass
class Asked:
    """One request, in either API."""

    api: str
    """One of messages, batch and chat."""
    body: dict
    headers: dict

    @property
    def model(self):
        return self.body["model"]

    @property
    def prompt(self):
        if self.api == "chat":
            return self.body["messages"][0]["content"]
        return "".join(block["text"] for block in self.body["system"])

    @property
    def message(self):
        return self.body["messages"][-1]["content"]

    @property
    def schema(self):
        if self.api == "chat":
            if strict := self.body["response_format"].get("json_schema"):
                return strict["schema"]
            return json.loads(self.prompt.rpartition("\n")[2])
        return self.body["output_config"]["format"]["schema"]

    @cached_property
    def role(self):
        """By the schema's title; by the prompt's heading where that does not settle it."""
        title, shipped = self.schema["title"], Prompts.shipped()
        names = [name for name, role in ROLES.items() if role.report_type.__name__ == title]
        if len(names) == 1:
            return names[0]
        heading = self.prompt.partition("\n")[0] + "\n"
        return next(
            (r for r in names or shipped.roles if shipped.base(r).startswith(heading)), title
        )

    @cached_property
    def brief(self):
        return parse_brief(self.message)

    def default(self):
        return default_report(self.role, self.brief, self.schema)


class ModelServer:
    def __init__(self, script=None, *, key=KEY, polls_until_ended=1, like=None, context=None):
        """With `key=None` it asks for none, like a local server.

        `like` is a provider whose habits its chat completions take on. With a `context`, it cuts
        a longer prompt to that many tokens without an error, as Ollama does.
        """
        self.like, self.context = like, context
        self.script = script or (lambda request: None)
        self.key = key
        self.polls_until_ended = polls_until_ended
        self.requests = []
        self.batches = {}
        self.results_root = None
        """Where a batch says that its results are, if not here: a gateway passes Anthropic's on."""
        self.closing = threading.Event()
        self._errors = []
        self._cached = set()
        self._lock = threading.Lock()

    def __enter__(self):
        self._http = _Server(("127.0.0.1", 0), _Handler)
        self._http.models = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._http.shutdown()
        self._http.server_close()
        if self._errors:
            raise self._errors[0]  # A broken script would otherwise pass for a failed model.

    @property
    def environ(self):
        return {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": self.url, "OPENAI_API_KEY": KEY}

    def openai_settings(self, **changes):
        """Settings that put every tier on this server's chat completions, at no cost."""
        tiers = {tier: {"model": "local"} for tier in ("small", "middle", "large")}
        local = {"provider": "openai", "base_url": f"{self.url}/v1", **tiers}
        return ModelSettings(
            **local | {"catalogue": {"local": {"input": 0, "output": 0}}} | changes
        )

    def asked(self, role):
        return [request for request in self.requests if request.role == role]

    def answer(self, request):
        """A JSON body, or the failure to act out."""
        chat = request.api == "chat"
        if fault := _chat_fault(request, self.like) if chat else _messages_fault(request):
            return Status(400, fault)
        self.requests.append(request)
        try:
            said = self.script(request)
            if isinstance(said, Status | Body | Stall | Drip | HangUp):
                return said
            said = said if isinstance(said, Says) else Says(said)
            content = request.default() if said.content is None else said.content
        except Exception as error:  # noqa: BLE001 - raised again when the server closes
            self._errors.append(error)
            return Status(400, "The script failed.")
        if isinstance(content, BaseModel):
            content = content.model_dump(mode="json")
        text = content if isinstance(content, str) else json.dumps(content)
        return (self._chat if chat else self._message)(request, said, text)

    def _chat(self, request, said, text):
        body = _completion(request, said, text)
        usage = body["usage"]
        usage["prompt_tokens"] = min(usage["prompt_tokens"], self.context or math.inf)
        usage["total_tokens"] = sum(usage.values()) + (THINKING if self.like == "gemini" else 0)
        return body

    def _message(self, request, said, text):
        prefix, fresh = len(request.prompt) // 3, len(request.message) // 3
        usage = {"input_tokens": prefix + fresh, "output_tokens": len(text) // 3}
        if said.input_tokens is not None:
            usage["input_tokens"] = said.input_tokens
        elif "cache_control" in request.body["system"][-1] and prefix >= _SHORTEST_CACHED:
            kind = "read" if (request.model, request.prompt) in self._cached else "creation"
            self._cached.add((request.model, request.prompt))
            usage |= {"input_tokens": fresh, f"cache_{kind}_input_tokens": prefix}
        if said.output_tokens is not None:
            usage["output_tokens"] = said.output_tokens
        thinking = {"type": "thinking", "thinking": "", "signature": "made-up"}
        return {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": said.model or request.model,
            "content": [thinking, *([{"type": "text", "text": text}] if text else [])],
            "stop_reason": said.stop_reason,
            "usage": usage,
        }

    def create_batch(self, body, headers):
        ids = [entry["custom_id"] for entry in body["requests"]]
        if (
            not ids
            or len(set(ids)) < len(ids)
            or not all(re.fullmatch(r"[\w-]{1,64}", i) for i in ids)
        ):
            return Status(
                400, "requests: each needs a custom_id of its own, of up to 64 characters"
            )
        results = [
            {
                "custom_id": e["custom_id"],
                "result": _result(self.answer(Asked("batch", e["params"], headers))),
            }
            for e in body["requests"]
        ]
        with self._lock:
            batch_id = f"msgbatch_{len(self.batches) + 1}"
            # The real API promises no order.
            self.batches[batch_id] = {"polls": 0, "results": results[::-1]}
        return {"id": batch_id, "type": "message_batch", "processing_status": "in_progress"}

    def read_batch(self, batch_id, results):
        if (batch := self.batches.get(batch_id)) is None:
            return Status(404, "No such batch.")
        if results:
            lines = (json.dumps(line, ensure_ascii=False) + "\n" for line in batch["results"])
            return Body("".join(lines).encode())
        root = self.results_root or self.url
        batch["polls"] += 1
        ended = batch["polls"] >= self.polls_until_ended
        return {
            "id": batch_id,
            "type": "message_batch",
            "processing_status": "ended" if ended else "in_progress",
            "results_url": f"{root}/v1/messages/batches/{batch_id}/results" if ended else None,
        }


def _result(answer):
    if isinstance(answer, dict):
        return {"type": "succeeded", "message": answer}
    if isinstance(answer, Status):
        return {"type": "errored", "error": _error(answer)}
    return {"type": "expired"}


def _error(status):
    return {"type": "error", "error": {"type": "api_error", "message": status.message}}


def _completion(request, said, text):
    finish = {"end_turn": "stop", "max_tokens": "length", "refusal": "stop"}
    message = {"role": "assistant", "content": text}
    if said.stop_reason == "refusal":
        message |= {"content": None, "refusal": text or "No."}
    choice = {"message": message, "finish_reason": finish.get(said.stop_reason, said.stop_reason)}
    read, written = len(request.prompt + request.message) // 3, len(text) // 3
    usage = {
        "prompt_tokens": read if said.input_tokens is None else said.input_tokens,
        "completion_tokens": written if said.output_tokens is None else said.output_tokens,
    }
    return {
        "id": "chat_1",
        "model": said.model or request.model,
        "choices": [choice],
        "usage": usage,
    }


def _nodes(schema):
    yield schema
    inner = [*schema.get("$defs", {}).values(), *schema.get("properties", {}).values()]
    for node in [*inner, *schema.get("anyOf", ()), *filter(None, [schema.get("items")])]:
        yield from _nodes(node)


def _optional(node):
    return node.get("properties", {}).keys() - node.get("required", ())


def _is_open(node):
    return node.get("type") == "object" and node.get("additionalProperties") is not False


def _recurs(schema, node, seen=()):
    names = [inner["$ref"].split("/")[-1] for inner in _nodes(node) if "$ref" in inner]
    return any(n in seen or _recurs(schema, schema["$defs"][n], (*seen, n)) for n in names)


def _messages_fault(request):
    """What the real API is documented to refuse."""
    body, nodes = request.body, list(_nodes(request.schema))
    effort = body["output_config"].get("effort")
    fields = [name for node in nodes for name in node.get("properties", ())]
    faults = {
        f"not supported: {sorted(body.keys() - _ACCEPTED)}": body.keys() - _ACCEPTED,
        "max_tokens: required": "max_tokens" not in body,
        "prefill is not supported": body["messages"][-1]["role"] != "user",
        "messages: must not be empty": not request.message.strip(),
        "effort: unknown level": effort not in (None, "low", "medium", "high", "xhigh", "max"),
        "this model does not support effort": effort and "haiku-4" in request.model,
        "at most four cache breakpoints": json.dumps(body).count('"cache_control"') > 4,
        "schema: bounds are not supported": any(_UNSUPPORTED & node.keys() for node in nodes),
        "schema: additionalProperties must be false": any(map(_is_open, nodes)),
        "schema: an object allows no keys": any(node.get("properties") == {} for node in nodes),
        "schema: too many optional fields": sum(len(_optional(node)) for node in nodes) > 24,
        "schema: too many union fields": sum("anyOf" in node for node in nodes) > 16,
        "schema: recursion is not supported": _recurs(request.schema, request.schema),
        "schema: asks for reasoning": any(
            re.search("reasoning|thought|thinking", f) for f in fields
        ),
    }
    return next((fault for fault, found in faults.items() if found), None)


def _chat_fault(request, like):
    body, nodes = request.body, list(_nodes(request.schema))
    asks_for_schema = body["response_format"]["type"] == "json_schema"
    faults = {
        "This response_format type is unavailable now": like == "deepseek" and asks_for_schema,
        "The prompt must contain the word json": not asks_for_schema
        and "json" not in request.prompt.lower(),
        'Unknown name "seed"': like == "gemini" and "seed" in body,
        "Use 'max_completion_tokens' instead": like == "azure" and "max_tokens" in body,
        "strict: bounds are not permitted": like == "azure"
        and any(_UNSUPPORTED & node.keys() for node in nodes),
        "strict: additionalProperties must be false": any(map(_is_open, nodes)),
        "strict: every field must be required": any(map(_optional, nodes)),
        "strict: $ref cannot have keywords": any("$ref" in n and len(n) > 1 for n in nodes),
    }
    return next((fault for fault, found in faults.items() if found), None)


class _Server(ThreadingHTTPServer):
    request_queue_size = 64


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self._send(self._route(None))

    def do_POST(self):
        self._send(self._route(json.loads(self.rfile.read(int(self.headers["Content-Length"])))))

    def _route(self, body):
        models, path = self.server.models, self.path.partition("?")[0]
        headers = {name.lower(): value for name, value in self.headers.items()}
        key = headers.get("x-api-key") or headers.get("authorization", "").removeprefix("Bearer ")
        if models.key and key != models.key:
            return Status(401, f"Invalid key: {key}")
        chat = f"{_CHAT_PATHS.get(models.like, '/v1')}/chat/completions"
        if api := {"/v1/messages": "messages", chat: "chat"}.get(path):
            return models.answer(Asked(api, body, headers))
        if path == "/v1/messages/batches":
            return models.create_batch(body, headers)
        if batch := re.fullmatch(r"/v1/messages/batches/(\w+)(/results)?", path):
            return models.read_batch(*batch.groups())
        return Status(404, "No such path.")

    def _send(self, answer):
        closing = self.server.models.closing
        with suppress(ConnectionError):
            match answer:
                case dict():
                    self._write(200, json.dumps(answer).encode())
                case Body(content):
                    self._write(200, content)
                case Status(code, _, headers):
                    self._write(code, json.dumps(_error(answer)).encode(), headers)
                case Stall():
                    closing.wait()
                case Drip():
                    self._write(200, b"", {"Content-Length": "1000000"})
                    while not closing.wait(0.02):
                        self.wfile.write(b" ")

    def _write(self, code, content, headers=None):
        self.send_response(code)
        usual = {"Content-Type": "application/json", "Content-Length": str(len(content))}
        for name, value in (usual | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)
