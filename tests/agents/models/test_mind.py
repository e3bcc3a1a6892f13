import json
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from itertools import count

import pytest

from steward.agents.call_log import JournalCallLog
from steward.agents.desks.catalogue import ROLES
from steward.agents.models.mind import build_request, parse_reply
from steward.agents.prompts import Prompts
from steward.day.minds import check_ready, trading_mind
from steward.errors import InputError
from steward.journal.database import Journal
from steward.journal.records import Outcome, Step
from steward.llm.request import Reply
from steward.llm.settings import ModelSettings
from steward.market.clock import SimulatedClock
from tests.support.model_replies import target
from tests.support.model_server import KEY, Body, Drip, HangUp, ModelServer, Says, Stall, Status
from tests.support.questions import ANALYST, DAY, MANAGER, RISK

PROMPTS = Prompts.shipped()
AT_ONCE = {"Retry-After": "0"}

# The journal keeps each day's spending, so every mind gets a day of its own.
_FRESH_DAYS = (DAY + timedelta(n) for n in count())


@pytest.fixture(scope="module")
def journal(tmp_path_factory):
    with Journal(tmp_path_factory.mktemp("models") / "journal.db", durable=False) as journal:
        yield journal


@pytest.fixture
def server():
    with ModelServer() as server:
        yield server


@pytest.fixture
def mind(server, journal):
    def make(reply=None, provider="anthropic", environ=None, **changes):
        server.script = reply if callable(reply) else lambda request: reply
        settings = (ModelSettings if provider == "anthropic" else server.openai_settings)(**changes)
        environ = server.environ if environ is None else environ
        return trading_mind(settings, PROMPTS, journal, next(_FRESH_DAYS), environ)

    return make


either_provider = pytest.mark.parametrize("provider", ["anthropic", "openai"])


@either_provider
def test_a_call_is_recorded_whole(mind, server, provider):
    answer = mind(provider=provider).answer(MANAGER)
    (asked,), transcript = server.requests, answer.transcript
    assert [t.symbol for t in answer.report.targets] == ["AAA", "BBB"]
    assert transcript.prompt == asked.prompt == PROMPTS.text("portfolio_manager")
    assert transcript.message == asked.message
    assert json.loads(transcript.exchange.reply) == asked.default()
    assert (transcript.exchange.provider, transcript.exchange.model) == (provider, asked.model)
    assert transcript.exchange.usage.output_tokens > 0


@either_provider
@pytest.mark.parametrize("role", ROLES.values(), ids=ROLES)
def test_the_provider_accepts_the_schema_of_every_role(mind, role, provider):
    answer = mind("Prose.", provider).answer(replace(MANAGER, role=role))
    assert answer.transcript.exchange.reply == "Prose."


@either_provider
@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Status(401), "HTTP 401: the key was refused"),
        (Status(402, "Out of credit."), "HTTP 402: Out of credit."),
        (Status(400, "long " * 100_000), 'HTTP 400: {"type"'),
        (Status(307, headers={"Location": "/elsewhere"}), "HTTP 307"),
        (Status(429, headers={"Retry-After": "86400"}), "no time to wait 86400 s"),
        ("", "empty"),
        ("I would hold everything.", "not a JSON report"),
        ("[" * 100_000, "not a JSON report"),
        ({"summary": "No list."}, "malformed: targets"),
        ({"summary": "", "targets": [1] * 1001}, "over 1,000 items"),
        (Says('{"summary": "Bu', "max_tokens"), "cut off"),
        (Says(stop_reason="max_tokens"), "cut off"),
        (Says("", "refusal"), "refused"),
        (Body(b"{}"), "not one of this API"),
        (Body(b"<html>Sign in</html>"), "not one of this API"),
        (Body(b" " * 4_000_001), "over 4 MB"),
        (Stall(), "timed out"),
        (Drip(), "timed out"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else type(value).__name__,
)
def test_a_failure_is_an_answer_with_its_cause(mind, server, provider, reply, cause):
    seconds = 0.2 if cause == "timed out" else 60
    answer = mind(reply, provider, call_seconds=seconds).answer(MANAGER)
    assert (answer.outcome, answer.report) == (Outcome.FAILED, None)
    assert cause in answer.cause
    assert answer.transcript.exchange.retries == 0
    assert len(server.requests) <= 1


@pytest.mark.parametrize(
    ("said", "cost"),
    [
        (Says(input_tokens=1000, output_tokens=100), "0.006"),
        (Says("", "refusal", input_tokens=1000, output_tokens=100), "0.006"),
        (Says(model="claude-unheard-of", input_tokens=1000, output_tokens=100), "0.006"),
        (Says(model="claude-fable-5-20260101", input_tokens=1000, output_tokens=100), "0.015"),
        (Says(model="claude-haiku-5-5", input_tokens=200_000, output_tokens=0), "0.1"),
        (Status(400), "0"),
    ],
)
def test_a_call_is_priced_by_the_model_that_answered_or_else_the_one_asked(mind, said, cost):
    assert mind(said).answer(MANAGER).transcript.exchange.cost == Decimal(cost)


def test_a_cached_prompt_costs_a_quarter_more_and_then_a_twentieth(mind):
    asker = mind()
    first, second = (asker.answer(MANAGER).transcript.exchange for _ in range(2))
    assert (tokens := first.usage.cache_write_tokens) == second.usage.cache_read_tokens > 0
    assert float(first.cost - second.cost) == pytest.approx(tokens * 4e-6 * 1.2, abs=2e-6)


def test_a_call_that_timed_out_is_not_counted_as_free(mind):
    exchange = mind(Stall(), call_seconds=0.1).answer(MANAGER).transcript.exchange
    assert exchange.cost > Decimal(16_000 * 20) / 1_000_000


@pytest.mark.parametrize("failure", [Status(529, headers=AT_ONCE), HangUp()])
def test_a_request_that_got_no_reply_is_sent_again(mind, server, failure):
    answer = mind(lambda _: failure if len(server.requests) == 1 else None).answer(MANAGER)
    assert (answer.outcome, answer.transcript.exchange.retries) == (Outcome.REPORTED, 1)


@pytest.mark.parametrize("status", [429, 529])
def test_a_busy_provider_is_tried_for_longer_than_a_broken_one(mind, server, status):
    assert f"HTTP {status}" in mind(Status(status, headers=AT_ONCE)).answer(MANAGER).cause
    assert len(server.requests) == 6


def test_retries_end(mind, server):
    assert "HTTP 500" in mind(Status(500, headers=AT_ONCE)).answer(MANAGER).cause
    assert len(server.requests) == 3


def test_a_step_out_of_time_makes_no_more_calls(mind, server):
    mind().answer(ANALYST)
    asker = mind(Stall(), step_seconds=0.3)
    assert "timed out" in asker.answer(ANALYST).cause
    assert "step's time ran out" in asker.answer(MANAGER).cause
    assert not server.asked("portfolio_manager")


@pytest.mark.parametrize(
    "bad", [{"weight": 7}, {"weight": False}, {"weight": float("nan")}, {"trigger": "whim"}]
)
def test_a_malformed_item_is_dropped_and_the_rest_stands(mind, server, bad):
    targets = [target("AAA", 0.1) | bad, "junk", target("BBB", 0.1)]
    answer = mind({"summary": "", "targets": targets}).answer(MANAGER)
    assert [t.symbol for t in answer.report.targets] == ["BBB"]
    assert answer.dropped[0].startswith(f"targets 'AAA': {next(iter(bad))}:")
    assert answer.dropped[1].startswith("targets item 2")
    assert len(server.requests) == 1


def test_a_malformed_amendment_is_not_an_approval(mind):
    veto = {"symbol": "AAA", "weight": "nothing", "stop": None}
    answer = mind({"verdict": "amend", "scale": 1, "amendments": [veto], "reason": ""}).answer(RISK)
    assert answer.outcome is Outcome.FAILED


def test_capitals_fences_and_copied_delimiters_are_mended(mind):
    report = {"summary": "", "targets": [target("«AAA»", 0, trigger="Bad_News")]}
    (mended,) = mind(f"```json\n{json.dumps(report)}\n```").answer(MANAGER).report.targets
    assert (mended.symbol, mended.trigger) == ("AAA", "bad_news")


def test_a_recorded_reply_gives_the_same_answer_without_a_model(mind):
    answer, settings = mind().answer(MANAGER), ModelSettings()
    request = build_request(MANAGER, settings, PROMPTS)
    assert (
        parse_reply(MANAGER, request, Reply.recorded(answer.transcript.exchange), settings)
        == answer
    )


@either_provider
@pytest.mark.parametrize("reply", [Status(400, f"Bad {KEY}"), Says(KEY, KEY, KEY)])
def test_a_key_that_the_server_quotes_is_not_kept(mind, provider, reply):
    answer = repr(mind(reply, provider).answer(MANAGER))
    assert KEY not in answer
    assert "[key]" in answer


@either_provider
def test_the_sdks_own_variables_are_ignored(mind, server, provider, monkeypatch):
    for prefix in ("ANTHROPIC", "OPENAI"):
        monkeypatch.setenv(f"{prefix}_BASE_URL", f"{server.url}/ambient")
        monkeypatch.setenv(f"{prefix}_CUSTOM_HEADERS", "Authorization: ambient\nX-More: ambient")
        for name in ("API_KEY", "AUTH_TOKEN", "PROFILE", "ORG_ID", "PROJECT_ID", "ADMIN_KEY"):
            monkeypatch.setenv(f"{prefix}_{name}", "ambient")
    assert mind(provider=provider).answer(MANAGER).outcome is Outcome.REPORTED
    assert "ambient" not in repr(server.requests[0].headers)


def test_a_local_model_cannot_list_symbols_or_ramble_without_end(mind, server):
    mind(provider="openai").answer(ANALYST)
    schema = server.requests[0].schema
    assert schema["properties"]["assessments"]["maxItems"] == 5
    assert schema["$defs"]["Assessment"]["properties"]["reason"]["maxLength"] == 1000


def test_a_local_server_needs_no_key(mind, server):
    server.key = None
    assert mind(provider="openai", environ={}).answer(MANAGER).outcome is Outcome.REPORTED


@pytest.mark.parametrize(
    ("changes", "variables", "cause"),
    [
        ({}, {"ANTHROPIC_API_KEY": " "}, "ANTHROPIC_API_KEY is not set"),
        ({}, {"ANTHROPIC_API_KEY": "sk-a\nb"}, "characters"),
        ({}, {"ANTHROPIC_BASE_URL": "nowhere"}, "ANTHROPIC_BASE_URL must be"),
        ({"large": {"model": "claude-unheard-of"}}, {}, "has no price"),
    ],
)
def test_bad_setup_is_refused_at_the_start_and_fails_a_call(
    mind, server, changes, variables, cause
):
    environ = server.environ | variables
    with pytest.raises(InputError, match=cause):
        check_ready(ModelSettings(**changes), environ)
    assert cause in mind(environ=environ, **changes).answer(MANAGER).cause
    assert not server.requests


def test_a_mistyped_role_is_refused(server):
    with pytest.raises(InputError, match="'tecnical'"):
        check_ready(ModelSettings(roles={"tecnical": {"effort": "low"}}), server.environ)


def test_a_role_overrides_its_tier_and_effort_goes_only_where_it_is_taken(mind, server):
    asker = mind(large={"effort": "max"}, roles={"technical": {"model": "claude-haiku-4-5"}})
    assert all(asker.answer(question).report for question in (MANAGER, ANALYST))
    sent = [(r.model, r.body["output_config"].get("effort")) for r in server.requests]
    assert sent == [("claude-opus-5-6", "max"), ("claude-haiku-4-5", None)]


def test_analysts_in_parallel_cannot_pass_the_cap_or_starve_a_decision(mind):
    asker = mind(Says(output_tokens=16_000), daily_cap=1.2, reserved_share=0.5)
    with ThreadPoolExecutor(8) as threads:
        answers = list(threads.map(asker.answer, [ANALYST] * 8))
    assert sum(answer.outcome is Outcome.REPORTED for answer in answers) == 3
    assert sum("kept for decisions" in answer.cause for answer in answers) == 5
    assert [bool(asker.answer(MANAGER).report) for _ in range(3)] == [True, True, False]


def test_calls_that_fit_only_in_turn_wait_for_each_other(mind):
    asker = mind(daily_cap=0.3, reserved_share=0)
    with ThreadPoolExecutor(6) as threads:
        assert all(answer.report for answer in threads.map(asker.answer, [ANALYST] * 6))


def test_the_cap_remembers_earlier_steps_of_the_same_day_only(server, tmp_path):
    server.script = lambda request: Says(output_tokens=16_000)
    settings, clock = ModelSettings(daily_cap=0.5), SimulatedClock(datetime(2025, 4, 4, tzinfo=UTC))
    with Journal(tmp_path / "journal.db", durable=False) as journal:
        first = trading_mind(settings, PROMPTS, journal, DAY, server.environ)
        minutes = JournalCallLog(journal, clock, DAY, Step.MORNING)
        minutes.record(MANAGER, first.answer(MANAGER), first.kind)
        today, tomorrow = (
            trading_mind(settings, PROMPTS, journal, day, server.environ).answer(MANAGER)
            for day in (DAY, DAY + timedelta(1))
        )
    assert "over the daily cap of US$0.50" in today.cause
    assert tomorrow.report


def test_a_call_in_flight_counts_for_an_overlapping_step_and_after_a_restart(server, tmp_path):
    arrived, released = threading.Event(), threading.Event()
    server.script = lambda request: None if arrived.is_set() else arrived.set() or hold()
    settings = ModelSettings(daily_cap=0.5)

    def hold():
        released.wait()

    def step(journal):
        return trading_mind(settings, PROMPTS, journal, DAY, server.environ)

    with Journal(tmp_path / "journal.db", durable=False) as journal, ThreadPoolExecutor() as pool:
        slow, beside = step(journal), step(journal)
        first = pool.submit(slow.answer, MANAGER)
        try:
            assert arrived.wait(60)
            with Journal(journal.path) as reopened:
                causes = [each.answer(MANAGER).cause for each in (beside, step(reopened))]
        finally:
            released.set()
        assert all("over the daily cap of US$0.50" in cause for cause in causes)
        assert first.result().report and beside.answer(MANAGER).report
