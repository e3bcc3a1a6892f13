"""The settings in docs/models.md, against stand-ins with each provider's habits."""

import json
import re
import subprocess
import sys
import tomllib
from dataclasses import replace
from datetime import UTC, date, datetime
from decimal import Decimal
from urllib.parse import urlsplit

import pytest

from steward.agents.desks.catalogue import ROLES
from steward.agents.models.mind import ModelMind, build_request, parse_reply
from steward.agents.prompts import Prompts
from steward.day.minds import check_ready
from steward.errors import InputError
from steward.journal.records import Outcome, Usage
from steward.llm.client import ModelClient, resumable_client
from steward.llm.endpoint import Endpoint
from steward.llm.ledgers import research_budget, research_charges
from steward.llm.openai_api import parameters
from steward.llm.prices import find_price, published_price
from steward.llm.providers import APIS
from steward.llm.request import Reply
from steward.llm.settings import ModelSettings
from steward.llm.transport import fail_if_truncated
from steward.market.clock import SimulatedClock
from steward.replay.experiment.design import ExperimentChange, design
from steward.settings import validated
from tests.support.environment import CHECKOUT, clean_environment, real_data
from tests.support.model_server import KEY, THINKING, Body, ModelServer, Says, Status
from tests.support.questions import ANALYST, MANAGER

PROMPTS = Prompts.shipped()
MILLION = Usage(1_000_000, 0)
KEYS = {api.key_variable: f"made-up-{kind}-key" for kind, api in APIS.items() if api.key_variable}
KEYS |= {"ANTHROPIC_API_KEY": KEY, "MISTRAL_API_KEY": "made-up-mistral-key"}


def documented(heading):
    page = (CHECKOUT / "docs" / "models.md").read_text(encoding="utf-8")
    toml = re.search(rf"### {heading}\n\n```toml\n(.*?)```", page, re.DOTALL)[1]
    return validated(tomllib.loads(toml), "docs").models


def moved_to(server, settings, name):
    """The same settings, with only that provider's host changed."""
    endpoint = Endpoint.of(name, settings, KEYS)
    here = {"base_url": server.url + urlsplit(endpoint.url).path}
    here["key_variable"] = endpoint.key_variable or None
    return ModelSettings.model_validate(settings.model_dump() | {"providers": {name: here}})


@pytest.fixture
def ask(tmp_path):
    def ask(question, settings, environ=KEYS, repeat=0):
        clock = SimulatedClock(datetime(2025, 4, 4, tzinfo=UTC))
        client = ModelClient(settings, environ, research_budget(settings, tmp_path, clock, "test"))
        return ModelMind(client, settings, PROMPTS, repeat).answer(question)

    return ask


def as_tier(tier):
    return replace(ANALYST, role=replace(ANALYST.role, tier=tier))


@pytest.mark.parametrize(
    ("heading", "tier", "sent"),
    [
        ("Ollama", "small", {"temperature": 0, "seed": 1, "max_tokens": 4000}),
        ("OpenRouter", "middle", {"provider": {"require_parameters": True}}),
        ("Gemini", "middle", {"reasoning_effort": "low"}),
        ("DeepSeek", "middle", {"temperature": 0.2, "response_format": {"type": "json_object"}}),
        ("Azure", "large", {"max_completion_tokens": 16_000, "reasoning_effort": "medium"}),
    ],
)
def test_a_documented_setting_works_beside_claude_and_keys_stay_apart(ask, heading, tier, sent):
    name, settings = heading.lower(), documented(heading)
    check_ready(settings, KEYS)
    key = KEYS.get(APIS[name].key_variable)
    with ModelServer(key=key, like=name) as server, ModelServer() as claude:
        settings, environ = moved_to(server, settings, name), KEYS | claude.environ
        answer = ask(as_tier(tier), settings, environ)
        other = replace(MANAGER, role=replace(MANAGER.role, tier="middle"))
        assert ask(other if tier == "large" else MANAGER, settings, environ).report
    (asked,), call = server.requests, answer.transcript.exchange
    assert [each.symbol for each in answer.report.assessments] == ["AAA"]
    assert sent.items() <= asked.body.items()
    assert (call.provider, call.cost > 0) == (name, name != "ollama")
    assert call.usage.output_tokens == len(call.reply) // 3 + (THINKING if name == "gemini" else 0)
    for request, own in (asked, key), (claude.requests[0], KEY):
        assert {each for each in KEYS.values() if each in repr(request)} == {own} - {None}
    assert not any(each in repr(answer) + settings.model_dump_json() for each in KEYS.values())


def test_another_server_is_priced_by_its_address_and_gets_only_its_own_key():
    settings = documented("Any other server")
    check_ready(settings, KEYS)
    assert Endpoint.of("mistral", settings, KEYS).key == KEYS["MISTRAL_API_KEY"]
    for name in ("mine", "openai"):
        keyless = ModelSettings(providers={name: {"base_url": "http://127.0.0.1:1/v1"}})
        assert Endpoint.of(name, keyless, KEYS).key == ""
    assert "mistral.ai" not in settings.without_addresses().model_dump_json()


@pytest.mark.parametrize(
    ("url", "parameter", "form"),
    [
        ("https://eu.api.openai.com/v1", "max_completion_tokens", "json_schema"),
        ("https://mine.openai.azure.com/openai/v1", "max_completion_tokens", "json_schema"),
        ("https://api.deepseek.com/v1", "max_tokens", "json_object"),
        ("http://127.0.0.1:8080/v1", "max_tokens", "json_schema"),
    ],
)
def test_a_top_level_address_keeps_its_key_and_is_recognised(url, parameter, form):
    settings = ModelSettings(provider="openai", base_url=url)
    endpoint = Endpoint.of("openai", settings, KEYS)
    body = parameters(build_request(MANAGER, settings, PROMPTS), endpoint)
    assert endpoint.key == KEYS["OPENAI_API_KEY"]
    assert (body[parameter], body["response_format"]["type"]) == (16_000, form)


@pytest.mark.parametrize(
    ("toml", "cause"),
    [
        ('small = { provider = "olama" }', "no provider 'olama'"),
        ('small = { provider = "ollama", model = "gpt-5.4" }', "has no price at ollama"),
        ('small = { provider = "azure", model = "gpt-5.4" }', "azure has no address"),
        ("large = { temperature = 0 }", "temperature, which anthropic does not take"),
        ('small = { provider = "gemini", model = "gemini-3.5-flash", seed = 1 }', "has a seed"),
        ('providers.mine = { key_variable = "sk-secret" }', "must name a variable"),
        ('providers.gemini = { key_variable = "OPENAI_API_KEY" }', "the key of openai"),
        ('providers.anthropic = { base_url = "http://127.0.0.1:1" }', "Set key_variable"),
        ('providers.anthropic = { key_variable = "SECOND_KEY" }', "SECOND_KEY is not set"),
    ],
)
def test_a_bad_setting_is_refused_at_the_start(toml, cause):
    with pytest.raises(InputError, match=cause) as error:
        check_ready(validated({"models": tomllib.loads(toml)}, "steward.toml").models, KEYS)
    assert "sk-secret" not in str(error.value)


def test_a_role_on_another_provider_does_not_inherit_sampling_and_replay_finds_the_provider():
    settings = documented("Ollama")
    for model, provider, seed in ("claude-opus-5-6", "anthropic", None), ("qwen3:8b", "ollama", 1):
        models = design(ExperimentChange(model=model), PROMPTS, settings).candidate.models
        assert {models.config_for(role).provider for role in ROLES.values()} == {provider}
        assert models.config_for(ROLES["news"]).seed == seed


def test_sampling_changes_the_cache_key_and_reruns_get_another_seed(ask):
    changes = {}, {"temperature": 0}, {"seed": 0}, {"seed": 1}
    requests = [build_request(MANAGER, ModelSettings(large=each), PROMPTS) for each in changes]
    assert len({request.fingerprint for request in requests}) == 4
    with ModelServer() as server:
        settings = server.openai_settings(large={"model": "local", "seed": 7})
        assert all(ask(MANAGER, settings, server.environ, repeat).report for repeat in (0, 1))
    assert [request.body["seed"] for request in server.requests] == [7, 8]


@pytest.mark.parametrize(
    ("sample", "text", "usage"),
    [
        ("gemini_chat_completion.json", "The current time is Noon.", Usage(66, 34)),
        ("mistral_reasoning_chat_completion.json", "4", Usage(28, 35)),
    ],
)
def test_a_recorded_reply_is_read(ask, sample, text, usage):
    body = Body(real_data("samples", "models", sample).read_bytes())
    with ModelServer(lambda _: body) as server:
        call = ask(MANAGER, server.openai_settings(), server.environ).transcript.exchange
    assert (call.reply, call.usage, call.stop_reason) == (text, usage, "end_turn")


def test_thinking_that_uses_up_the_budget_is_named_and_not_free(ask):
    spent = Status(400, "Could not finish because max_tokens or model output limit was reached.")
    with ModelServer(lambda _: spent, like="azure", key=None) as server:
        answer = ask(MANAGER, moved_to(server, documented("Azure"), "azure"))
    assert "thinking used up max_tokens" in answer.cause
    assert answer.transcript.exchange.cost > 0


def test_the_catalogue_comes_before_published_prices(ask):
    assert find_price("claude-fable-5-2", "", ModelSettings())(MILLION) == 8
    own = ModelSettings(catalogue={"claude-opus-5-6": {"input": 1, "output": 0}})
    with ModelServer(lambda _: Says(model="claude-opus-5-5", input_tokens=1000)) as server:
        assert ask(MANAGER, own, server.environ).transcript.exchange.cost == Decimal("0.001")


def test_a_price_that_varies_by_the_hour_is_its_highest_and_one_not_in_tokens_is_none():
    day = date(2026, 12, 1)
    assert published_price("deepseek-chat", "deepseek", "", day)(MILLION) == Decimal("0.27")
    assert published_price("whisper-1", "openai", "", day) is None


def test_prices_are_not_loaded_for_help():
    command = [sys.executable, "-X", "importtime", "-m", "steward", "--help"]
    run = subprocess.run(command, env=clean_environment(), capture_output=True, check=True)
    assert b"typer" in run.stderr and b"genai_prices" not in run.stderr


@pytest.mark.parametrize(("words", "context"), [(9_000, 3_000), (2_000, 4_096)])
def test_a_cut_prompt_fails_the_call_and_its_playback_and_is_not_cached(tmp_path, words, context):
    with ModelServer(lambda _: {"summary": "", "targets": []}, context=context) as server:
        settings = server.openai_settings()
        request = replace(build_request(MANAGER, settings, PROMPTS), message="stock " * words)

        def answer():
            client = resumable_client(settings, server.environ, tmp_path, "replay")
            return parse_reply(MANAGER, request, client.send(request), settings)

        cut = answer()
        server.context = 32_768
        assert answer().outcome is Outcome.REPORTED
    assert cut.report is None and "OLLAMA_CONTEXT_LENGTH" in cut.cause
    played = parse_reply(MANAGER, request, Reply.recorded(cut.transcript.exchange), settings)
    assert played.cause == "the server cut the prompt short"


@pytest.mark.parametrize(("provider", "is_cut"), [("ollama", True), ("openai", False)])
def test_a_count_that_fills_a_usual_context_is_a_cut_only_when_self_hosted(provider, is_cut):
    settings = ModelSettings(provider=provider)
    request = replace(
        build_request(MANAGER, settings, PROMPTS), prompt="", message="stock " * 4_000
    )
    endpoint = Endpoint.of(provider, settings, KEYS)
    reply = fail_if_truncated(request, Reply(usage=Usage(4_096, 10)), endpoint)
    assert bool(reply.error) is is_cut


def schema_failures(server, count):
    def script(_):
        reason = "schema_enforcement_failed" if len(server.requests) <= count else "end_turn"
        return Says(stop_reason=reason, input_tokens=1000, output_tokens=100)

    server.script = script


@pytest.mark.parametrize(("failures", "cause"), [(1, ""), (9, "could not hold the reply")])
@pytest.mark.parametrize(("batch", "cost"), [(False, "0.012"), (True, "0.006")])
def test_a_broken_schema_is_sent_once_more_and_both_bills_count(
    tmp_path, batch, cost, failures, cause
):
    settings = ModelSettings()
    request = build_request(MANAGER, settings, PROMPTS)
    with ModelServer() as server:
        schema_failures(server, failures)
        for _ in range(2):  # The second run finds it in the cache.
            client = resumable_client(settings, server.environ, tmp_path, "replay", batch=batch)
            while (reply := client.send(request)).queued:
                client.collect_batches(lambda seconds: None)
            answer = parse_reply(MANAGER, request, reply, settings)
            call = answer.transcript.exchange
            assert (call.cost, call.usage, call.retries) == (Decimal(cost), Usage(2000, 200), 1)
            assert cause in answer.cause and bool(answer.report) == (not cause)
    assert len(server.requests) == 2
    assert sum(charge.cost for charge in research_charges(tmp_path)) == Decimal(cost)


def test_a_second_try_that_would_pass_the_cap_is_not_sent(ask):
    failed = Says(stop_reason="schema_enforcement_failed", output_tokens=16_000)
    with ModelServer(lambda _: failed) as server:
        answer = ask(MANAGER, ModelSettings(research_daily_cap=0.5), server.environ)
    assert "schema" in answer.cause and len(server.requests) == 1
    assert answer.transcript.exchange.cost > Decimal("0.32")


@pytest.mark.parametrize("provider", ["anthropic", "openai"])
def test_no_list_item_that_is_sent_ends_in_free_text(ask, provider):
    with ModelServer(lambda _: "Prose.") as server:
        settings = ModelSettings() if provider == "anthropic" else server.openai_settings()
        for role in ROLES.values():
            ask(replace(MANAGER, role=role), settings, server.environ)
    items = {
        name: request.schema["$defs"][name]
        for request in server.requests
        for name in re.findall(r'"items": \{"\$ref": "#/\$defs/(\w+)', json.dumps(request.schema))
    }
    assert {"Assessment", "NewsItem", "Instruction"} <= items.keys()
    for name, item in items.items():
        if fields := list(item.get("properties", {}).values()):
            assert "enum" in fields[-1] or fields[-1].get("type") != "string", name
            assert item["required"] == list(item["properties"])
