import pytest

from steward.agents.models.mind import build_request
from steward.agents.prompts import Prompts
from steward.errors import InputError
from steward.journal.database import Journal
from steward.llm.cache import ReplyCache
from steward.llm.client import ModelClient, resumable_client
from steward.llm.ledgers import research_charges, trading_budget
from steward.llm.settings import ModelSettings
from tests.support.model_server import ModelServer
from tests.support.questions import DAY, MANAGER, RISK

SETTINGS = ModelSettings()
FIRST, SECOND = (build_request(q, SETTINGS, Prompts.shipped()) for q in (MANAGER, RISK))


def test_clients_share_a_cache_and_keep_their_budgets_apart(tmp_path):
    with ModelServer() as server, Journal(tmp_path / "journal.db", durable=False) as journal:
        paid = resumable_client(SETTINGS, server.environ, tmp_path, "replay").send(FIRST)
        nothing = trading_budget(ModelSettings(daily_cap=0), journal, DAY)
        other = ModelClient(
            SETTINGS, server.environ, nothing, cache=ReplyCache(tmp_path / "research")
        )
        assert other.send(FIRST) == paid
        assert "over the daily cap" in other.send(SECOND).error
    assert len(server.requests) == len(research_charges(tmp_path)) == 1


def test_past_its_deadline_a_client_that_fails_fast_raises_and_sends_nothing(tmp_path):
    with ModelServer() as server, pytest.raises(InputError, match="time ran out"):
        resumable_client(SETTINGS, server.environ, tmp_path, "learning", seconds=0).send(FIRST)
    assert not server.requests
