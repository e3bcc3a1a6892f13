from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from steward.agents.models.costs import estimate_request
from steward.agents.models.mind import ModelMind, build_request, parse_reply
from steward.agents.prompts import Prompts
from steward.errors import InputError
from steward.llm.anthropic_batches import AnthropicBatches, BatchUnavailable
from steward.llm.budget import OverCap
from steward.llm.client import ModelClient
from steward.llm.ledgers import research_budget, research_charges
from steward.llm.prices import worst_cost
from steward.llm.settings import ModelSettings
from steward.market.clock import SimulatedClock
from tests.support.model_server import ModelServer, Says, Stall, Status
from tests.support.questions import ANALYST, MANAGER, RISK

PROMPTS, SETTINGS = Prompts.shipped(), ModelSettings()
REQUEST = build_request(MANAGER, SETTINGS, PROMPTS)


@pytest.fixture
def clock():
    return SimulatedClock(datetime(2025, 4, 4, 12, tzinfo=UTC))


def budget(settings, home, clock):
    return research_budget(settings, home, clock, "replay")


def research_mind(settings, home, clock, server):
    client = ModelClient(settings, server.environ, budget(settings, home, clock))
    return ModelMind(client, settings, PROMPTS)


def test_a_fingerprint_follows_all_that_could_change_the_reply():
    others = [
        build_request(RISK, SETTINGS, PROMPTS),
        build_request(MANAGER, SETTINGS, PROMPTS, repeat=1),
        build_request(MANAGER, ModelSettings(large={"effort": "low"}), PROMPTS),
        build_request(MANAGER, SETTINGS, PROMPTS.with_learning("portfolio_manager", "Be patient.")),
    ]
    assert len({request.fingerprint for request in [REQUEST, *others]}) == 5
    assert build_request(MANAGER, ModelSettings(daily_cap=1), PROMPTS) == REQUEST
    assert 0 < estimate_request(REQUEST, SETTINGS) < worst_cost(REQUEST, SETTINGS)


def test_research_has_a_cap_of_its_own_that_outlives_a_run(tmp_path, clock):
    settings = ModelSettings(daily_cap=0, research_daily_cap=0.5)
    with ModelServer(lambda _: Says(input_tokens=0, output_tokens=16_000)) as server:

        def ask():
            mind = research_mind(settings, tmp_path, clock, server)
            return mind.answer(MANAGER)

        assert ask().report
        assert "over the daily research cap" in ask().cause
        clock.advance(24 * 3600)
        assert ask().report
    charges = [(c.day.day, c.purpose, c.cost) for c in research_charges(tmp_path)]
    assert charges == [(4, "replay", Decimal("0.32")), (5, "replay", Decimal("0.32"))]


def test_ledgers_that_share_only_the_file_never_pass_the_cap(tmp_path, clock):
    def spend(_):
        with suppress(OverCap):
            budget(SETTINGS, tmp_path, clock).reserve([(REQUEST, Decimal(3))])

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(spend, range(16)))
    assert sum(charge.cost for charge in research_charges(tmp_path)) == 18


def test_a_broken_ledger_stops_calls(tmp_path, clock):
    (tmp_path / "research").mkdir()
    (tmp_path / "research" / "spending.db").write_text("not a database, though long enough")
    with ModelServer() as server:
        answer = research_mind(SETTINGS, tmp_path, clock, server).answer(MANAGER)
    assert "spending.db cannot be used" in answer.cause
    assert not server.requests


def test_a_batch_is_resumed_by_its_id_matched_and_charged_half(tmp_path, clock):
    script = {
        "portfolio_manager": Says(input_tokens=1000, output_tokens=100),
        "technical": Status(529, "Overloaded."),
        "risk_manager": Stall(),
    }
    requests = [build_request(q, SETTINGS, PROMPTS) for q in (MANAGER, ANALYST, RISK, MANAGER)]
    with ModelServer(lambda request: script[request.role], polls_until_ended=2) as server:
        batch = AnthropicBatches(
            SETTINGS, server.environ, budget(SETTINGS, tmp_path, clock)
        ).submit(requests)
        resumed = budget(SETTINGS, tmp_path, clock)
        assert resumed.ledger.awaited() == dict.fromkeys(batch.fingerprints, batch.id)
        later = AnthropicBatches(SETTINGS, server.environ, resumed)
        assert later.poll(batch.id) is None
        replies = later.poll(batch.id)
        assert later.poll(batch.id) == replies
        with pytest.raises(InputError, match="no batch"):
            later.poll("msgbatch_other")
    errors = [replies[key].error for key in batch.fingerprints]
    assert errors == ["", "errored in the batch: Overloaded.", "expired in the batch"]
    answer = parse_reply(MANAGER, REQUEST, replies[REQUEST.fingerprint], SETTINGS)
    assert answer.report.targets
    assert answer.transcript.exchange.cost == Decimal("0.003")
    assert sum(charge.cost for charge in research_charges(tmp_path)) == Decimal("0.003")
    assert not resumed.ledger.awaited()


def test_a_batch_takes_what_fits_and_collecting_it_makes_room(tmp_path, clock):
    settings = ModelSettings(research_daily_cap=0.5)
    requests = [build_request(MANAGER, settings, PROMPTS, repeat) for repeat in range(4)]
    with ModelServer() as server:
        batches = AnthropicBatches(settings, server.environ, budget(settings, tmp_path, clock))
        first = batches.submit(requests)
        assert first.fingerprints == tuple(request.fingerprint for request in requests[:2])
        with pytest.raises(OverCap):
            batches.submit(requests[2:])
        batches.poll(first.id)
        assert len(batches.submit(requests[2:]).fingerprints) == 2


def test_a_refused_batch_costs_nothing(tmp_path, clock):
    with ModelServer(key="another") as server, pytest.raises(BatchUnavailable, match="401"):
        AnthropicBatches(SETTINGS, server.environ, budget(SETTINGS, tmp_path, clock)).submit(
            [REQUEST]
        )
    assert [charge.cost for charge in research_charges(tmp_path)] == [0]


def test_results_are_read_from_the_address_that_the_key_belongs_to(tmp_path, clock):
    text = "One\u2028line"
    with ModelServer(lambda _: text) as gateway, ModelServer() as upstream:
        gateway.results_root = upstream.url
        batches = AnthropicBatches(SETTINGS, gateway.environ, budget(SETTINGS, tmp_path, clock))
        assert batches.poll(batches.submit([REQUEST]).id)[REQUEST.fingerprint].text == text
