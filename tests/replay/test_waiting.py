"""A batch holds all that can be asked now, and nothing that depends on a reply still to come."""

import pytest

from steward.agents.desks.catalogue import DESKS
from steward.llm.client import resumable_client
from steward.llm.settings import ModelSettings
from steward.replay.arm import model_minds
from steward.replay.days import replay_days
from tests.support.model_server import ModelServer
from tests.support.replaying import IDLE, model_arm

SETTINGS = ModelSettings(research_daily_cap=1_000)


@pytest.mark.parametrize("desk", DESKS)
def test_batches_pay_only_for_the_calls_of_the_finished_day(recording, tmp_path, desk):
    roles = {role.name for role in DESKS[desk].roles}
    with ModelServer() as server:
        client = resumable_client(SETTINGS, server.environ, tmp_path, "replay", batch=True)
        arguments = recording, recording.days()[:1], [model_arm(desk=desk)], model_minds(client)
        while (day := replay_days(*arguments, roles=roles)[0][0]).waiting:
            client.collect_batches(pause=lambda seconds: None)
    made = {call.answer.transcript.message for call in day.calls if call.answer.transcript}
    assert made == {request.message for request in server.requests}
    assert len(server.requests) == len({(c.role, c.question.subject) for c in day.calls if c.asked})
    assert day.decisions and not client.queued()


def test_independent_questions_share_a_batch_and_the_manager_waits(recording, tmp_path):
    client = resumable_client(SETTINGS, {}, tmp_path, "replay", batch=True)
    roles, progress = ["technical", "macro", "portfolio_manager"], []
    (days,) = replay_days(
        recording,
        recording.days()[:2],
        [model_arm()],
        model_minds(client),
        roles=roles,
        on_progress=lambda *counts: progress.append(counts),
    )
    assert sorted(request.role for request in client.queued()) == ["macro"] * 2 + ["technical"] * 2
    assert all(day.waiting for day in days) and not progress


def test_mornings_wait_for_the_filings_that_feed_them(recording, tmp_path):
    client = resumable_client(SETTINGS, {}, tmp_path, "replay", batch=True)
    arms = [model_arm(), model_arm("earnings", IDLE)]
    runs = replay_days(recording, recording.days()[20:22], arms, model_minds(client))
    assert {request.role for request in client.queued()} == {"earnings"}
    assert all(day.waiting for run in runs for day in run)
