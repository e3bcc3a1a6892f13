"""A morning on a real model. It proves the plumbing, and says nothing about judgement.

LOCAL_MODEL_URL=http://127.0.0.1:18471/v1 pytest -s tests/agents/models/test_local_model.py
"""

import os
from datetime import date
from urllib.parse import urlsplit

import pytest
from sqlmodel import select

from steward.home import Home
from steward.market.generated.market import write_market
from steward.memory.records import Outcome, Step, StepStatus
from steward.memory.tables import CallRow, CloseRow, StepRow
from steward.scheduler.simulation import open_data, simulate
from steward.settings import Settings

URL, MODEL = os.environ.get("LOCAL_MODEL_URL", ""), os.environ.get("LOCAL_MODEL", "local")
DAY = date(2025, 2, 10)


@pytest.mark.skipif(
    urlsplit(URL).hostname not in ("127.0.0.1", "::1", "localhost"),
    reason="needs a model served on loopback: set LOCAL_MODEL_URL",
)
def test_a_morning_runs_on_a_local_model(tmp_path):
    models = {tier: {"model": MODEL, "max_tokens": 500} for tier in ("small", "middle", "large")}
    models |= {"provider": "openai", "base_url": URL, "concurrency": 1, "call_seconds": 600}
    models |= {"catalogue": {MODEL: {"input": 0, "output": 0}}}
    home = Home(tmp_path / "home", Settings(mind="model", desks={"shortlist": 2}, models=models))
    home.create()
    market = write_market(tmp_path / "data", seed=1, first=DAY, last=DAY, stocks=2, crash=False)
    simulate(home, open_data(market.folder, home.settings.market), DAY, DAY, seed=0)

    with home.journal() as journal:
        calls = [call for call in journal.all(select(CallRow)) if call.exchange]
        steps, (close,) = journal.all(select(StepRow)), journal.all(select(CloseRow))
    for call in calls:
        print(call.role, call.outcome, call.exchange.usage, call.summary[:200], call.dropped)
    morning = [call for call in calls if call.step is Step.MORNING]
    assert {"technical", "macro", "portfolio_manager"} <= {call.role for call in morning}
    assert all(call.exchange.usage.output_tokens and not call.cost_micros for call in calls)
    assert any(call.outcome is Outcome.REPORTED for call in morning)
    assert StepStatus.FAILED not in {step.status for step in steps}
    assert all(p.stop_shares == p.shares for p in close.snapshot.positions)
