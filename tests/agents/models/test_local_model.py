"""A morning on a real model. It proves the plumbing, and says nothing about judgement.

LOCAL_MODEL_URL=http://127.0.0.1:18471/v1 pytest -s tests/agents/models/test_local_model.py
"""

import os
from datetime import date
from urllib.parse import urlsplit

import pytest
from sqlmodel import select

from steward.agents.mind import RuleMind
from steward.data.generated.market import write_market
from steward.day.minds import daily_mind
from steward.day.simulation import open_data
from steward.home import Home
from steward.journal.records import MindKind, Outcome, Step, StepStatus
from steward.journal.tables import CallRow, CloseRow, StepRow
from steward.operations.simulate import simulate
from steward.settings import Settings

URL, MODEL = os.environ.get("LOCAL_MODEL_URL", ""), os.environ.get("LOCAL_MODEL", "local")
DAY = date(2025, 2, 10)


pytestmark = pytest.mark.skipif(
    urlsplit(URL).hostname not in ("127.0.0.1", "::1", "localhost"),
    reason="needs a model served on loopback: set LOCAL_MODEL_URL",
)


def trade_a_day(folder, only=None):
    """With `only`, rules fill the other roles. Returns the model's calls."""
    models = {tier: {"model": MODEL, "max_tokens": 2000} for tier in ("small", "middle", "large")}
    models |= {"provider": "openai", "base_url": URL, "concurrency": 1, "call_seconds": 1800}
    models |= {"catalogue": {MODEL: {"input": 0, "output": 0}}, "step_seconds": 7200}
    home = Home(folder / "home", Settings(mind="model", desks={"shortlist": 2}, models=models))
    home.create()
    market = write_market(folder / "data", seed=1, first=DAY, last=DAY, stocks=2, crash=False)
    with home.journal() as journal:
        model = daily_mind(home, journal)
        mind = (lambda *when: Mixed(model(*when), only)) if only else None
        simulate(home, open_data(market.folder, home.settings.market), DAY, DAY, 0, mind=mind)
        calls = [call for call in journal.all(select(CallRow)) if call.exchange]
        steps, (close,) = journal.all(select(StepRow)), journal.all(select(CloseRow))
    for call in calls:
        print(call.role, call.outcome, call.exchange.usage, call.summary[:200], call.dropped)
    assert all(call.exchange.usage.output_tokens and not call.cost_micros for call in calls)
    assert StepStatus.FAILED not in {step.status for step in steps}
    assert all(p.stop_shares == p.shares for p in close.snapshot.positions)
    return calls


class Mixed:
    kind = MindKind.MODEL

    def __init__(self, model, roles):
        self.model, self.roles = model, roles

    def answer(self, question):
        return (self.model if question.role.name in self.roles else RuleMind()).answer(question)


def test_a_morning_runs_on_a_local_model(tmp_path):
    morning = [call for call in trade_a_day(tmp_path) if call.step is Step.MORNING]
    assert {"technical", "macro", "portfolio_manager"} <= {call.role for call in morning}
    assert any(call.outcome is Outcome.REPORTED for call in morning)


def test_a_local_model_rules_on_a_plan_that_holds_purchases(tmp_path):
    calls = trade_a_day(tmp_path, only={"risk_manager", "position_reviewer"})
    assert calls[0].role == "risk_manager"
    assert calls[0].exchange.stop_reason == "end_turn"
