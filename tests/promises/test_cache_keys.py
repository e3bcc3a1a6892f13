"""A request that is word for word one of 1.0.0 finds its reply, whatever today's prompts say."""

from dataclasses import replace
from pathlib import Path

import pytest

from steward.agents.roles.portfolio_manager import PORTFOLIO_MANAGER
from steward.errors import InputError
from steward.journal.database import Journal
from steward.journal.tables import CallRow
from steward.llm.client import resumable_client
from steward.llm.request import Request
from steward.llm.settings import ModelSettings
from tests.promises.surface import HERE, unpack


def test_an_unchanged_request_finds_its_reply_and_a_changed_one_does_not(tmp_path):
    unpack(HERE / "home-1.0.0.tar.xz", tmp_path)
    home, settings, role = Path(tmp_path, "home"), ModelSettings(), PORTFOLIO_MANAGER
    with Journal(home / "journal.db") as journal:
        call = journal.latest(CallRow, role=role.name)
        prompt, message = (journal.load(h, str) for h in (call.prompt_hash, call.message_hash))
    request = Request.of(
        role.name,
        settings.config_for(role),
        settings,
        prompt=prompt,
        message=message,
        schema=(HERE / "manager-schema-1.0.0.json").read_text(encoding="utf-8").strip(),
        decides=True,
    )
    # That address answered then, and is part of the key. With no API key, nothing can be sent.
    client = resumable_client(settings, {"ANTHROPIC_BASE_URL": "http://127.0.0.1:43035"}, home, "")
    reply = client.send(request)
    assert '"targets"' in reply.text and reply.cost > 0
    with pytest.raises(InputError, match="ANTHROPIC_API_KEY is not set"):
        client.send(replace(request, temperature=0.0))
