import json
from datetime import UTC, datetime

import pytest

from steward.home import Home
from steward.market.clock import SimulatedClock
from steward.operations.doctor import CheckStatus, _check, check_models
from steward.settings import Settings
from tests.support.model_server import Body, ModelServer

NO_USAGE = {"choices": [{"message": {"content": '{"ready": true}'}, "finish_reason": "stop"}]}


@pytest.mark.parametrize(
    ("context", "reply", "verdict", "detail"),
    [
        (32_768, None, CheckStatus.OK, "local at ollama read"),
        (4_096, None, CheckStatus.FAILED, "local at ollama: the server cut the prompt short"),
        (9_000, None, CheckStatus.FAILED, "it read 9,000 tokens"),
        (None, "Yes, quite ready.", CheckStatus.FAILED, "ignores the JSON schema"),
        (None, Body(json.dumps(NO_USAGE).encode()), CheckStatus.WARNING, "no token counts"),
    ],
)
def test_each_provider_is_probed_at_real_size(
    tmp_path, monkeypatch, context, reply, verdict, detail
):
    with (
        ModelServer(lambda _: reply or {"ready": True}, key=None, context=context) as ollama,
        ModelServer(lambda _: {"ready": True}) as claude,
    ):
        for name, value in claude.environ.items():
            monkeypatch.setenv(name, value)
        models = {
            "providers": {"ollama": {"base_url": f"{ollama.url}/v1"}},
            "small": {"provider": "ollama", "model": "local"},
            "catalogue": {"local": {"input": 0, "output": 0}},
        }
        home = Home(tmp_path, Settings(mind="model", models=models))
        clock = SimulatedClock(datetime(2025, 4, 4, tzinfo=UTC))
        check = _check("models", lambda: check_models(home, clock))
    assert check.verdict is verdict and detail in check.detail
    assert [request.model for request in claude.requests] == [
        "claude-sonnet-5-6",
        "claude-opus-5-6",
    ]
    assert len(claude.requests[-1].message.split()) > 14_000
