"""Whole trading days with models in every role, through the real Anthropic SDK."""

import json
from datetime import date
from decimal import Decimal

import pytest
from sqlmodel import select
from typer.testing import CliRunner

from steward.agents.desks.catalogue import DESKS
from steward.agents.models.mind import ModelMind
from steward.agents.prompts import Prompts
from steward.cli.main import app
from steward.core.orders import Side
from steward.core.reasons import Reason
from steward.data.generated.market import write_market
from steward.day.minds import daily_estimate
from steward.day.simulation import open_data
from steward.errors import InputError
from steward.home import Home
from steward.journal.records import Outcome, StepStatus
from steward.journal.tables import AdjustmentRow, CallRow, CloseRow, FillRow, StepRow, TargetRow
from steward.llm.client import resumable_client
from steward.operations.simulate import simulate
from steward.settings import Settings
from tests.support.model_replies import target
from tests.support.model_server import KEY, ModelServer, Says, Stall, Status
from tests.support.questions import MANAGER

FIRST, SECOND = date(2025, 2, 10), date(2025, 2, 11)
DAILY_ROLES = {
    "technical", "news", "macro", "earnings", "portfolio_manager", "risk_manager",
    "position_reviewer", "evening",
}  # fmt: skip


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("market")
    write_market(folder, seed=1, first=FIRST, last=date(2025, 2, 14), stocks=8, crash=False)
    return open_data(folder, Settings().market)


class Trial:
    def __init__(self, path, data, server):
        self.path, self.data, self.server = path, data, server

    def run(self, script=lambda request: None, last=FIRST, desk="standard", **models):
        self.server.script = script
        self.home = Home(self.path, Settings(mind="model", desk=desk, models=models))
        self.home.create()
        simulate(self.home, self.data, FIRST, last, seed=0)
        assert not self.rows(StepRow, StepRow.status == StepStatus.FAILED)

    def rows(self, table, *conditions):
        with self.home.journal() as journal:
            return journal.all(select(table).where(*conditions).order_by(table.id))

    def failures(self):
        return {c.role: c.summary for c in self.rows(CallRow, CallRow.outcome == Outcome.FAILED)}

    def bought(self, day=FIRST):
        return {r.symbol for r in self.rows(FillRow, FillRow.day == day) if r.fill.side is Side.BUY}

    def costs(self, *flags):
        command = ["costs", "--home", str(self.path), *flags]
        return CliRunner().invoke(app, command, catch_exceptions=False).stdout


@pytest.fixture
def trial(tmp_path, data, monkeypatch):
    with ModelServer() as server:
        for name, value in server.environ.items():
            monkeypatch.setenv(name, value)
        yield Trial(tmp_path / "home", data, server)


def test_all_eight_agents_trade_a_day_and_every_call_is_journaled_and_costed(trial):
    trial.run()
    calls = trial.rows(CallRow)
    assert {call.role for call in calls} == DAILY_ROLES
    assert {(call.outcome, call.dropped) for call in calls} == {(Outcome.REPORTED, ())}
    assert len(trial.bought()) == 3
    with trial.home.journal() as journal:
        kept = [
            (journal.load(c.prompt_hash, str), journal.load(c.message_hash, str)) for c in calls
        ]
    assert sorted(kept) == sorted((r.prompt, r.message) for r in trial.server.requests)

    models, environ = trial.home.settings.models, trial.server.environ
    client = resumable_client(models, environ, trial.path, "research")
    mind = ModelMind(client, models, Prompts.shipped())
    experiment = mind.answer(MANAGER).transcript.exchange.cost
    costs = json.loads(trial.costs("--json"))
    assert Decimal(costs["trading"]["total"]) == sum(call.exchange.cost for call in calls) > 0
    assert set(costs["trading"]["by_role"]) == DAILY_ROLES
    assert list(costs["trading"]["by_day"]) == [str(FIRST)]
    assert Decimal(costs["research"]["total"]) == experiment
    assert "position_reviewer" in trial.costs()
    assert "Trading: no model was called" in trial.costs("--from", str(SECOND))
    with pytest.raises(InputError, match="Swap"):
        trial.costs("--from", str(SECOND), "--to", str(FIRST))


@pytest.mark.parametrize("desk", sorted(DESKS.keys() - {"standard"}))
def test_the_default_cap_leaves_room_for_a_day_of_any_desk(trial, desk):
    trial.run(lambda request: Says(input_tokens=6_000, output_tokens=3_000), desk=desk)
    assert not trial.failures()
    assert {role.name for role in DESKS[desk].roles} & {r.role for r in trial.server.requests}
    settings = trial.home.settings
    open_to_all = settings.models.daily_cap * (1 - settings.models.reserved_share)
    assert 0 < daily_estimate(settings).cost < open_to_all / 2


def test_failed_analysts_are_recorded_and_the_managers_go_on(trial):
    failures = {
        "technical": Says('{"assessments": [{"sym', "max_tokens"),
        "news": Says("", "refusal"),
        "macro": "",
        "earnings": Status(429, headers={"Retry-After": "3600"}),
        "position_reviewer": "Hold everything.",
        "evening": Status(400, f"Bad request for {KEY}"),
    }
    trial.run(lambda request: failures.get(request.role))
    assert trial.failures().keys() == failures.keys()
    assert trial.server.asked("portfolio_manager")[0].brief["technical"] is None
    assert len(trial.bought()) == 3
    assert KEY not in repr(trial.rows(CallRow))

    unread = {call.subject for call in trial.rows(CallRow, CallRow.role == "earnings")}
    trial.run(last=SECOND)
    read = trial.rows(CallRow, CallRow.role == "earnings", CallRow.outcome == Outcome.REPORTED)
    assert unread & {call.subject for call in read}


@pytest.mark.parametrize(
    ("role", "failure", "cause"),
    [("portfolio_manager", Stall(), "timed out"), ("risk_manager", Status(401), "401")],
)
def test_without_either_manager_nothing_is_bought_and_stops_go_on(trial, role, failure, cause):
    def script(request):
        if request.role == role:
            return failure
        if request.role == "portfolio_manager":
            wanted = request.brief["candidates"][3:]
            return {"summary": "", "targets": [target(row["symbol"], 0.04) for row in wanted]}
        return None

    trial.run()
    trial.run(script, SECOND, call_seconds=0.2 if isinstance(failure, Stall) else 60)
    assert cause in trial.failures()[role]
    assert not trial.bought(SECOND)
    refused = trial.rows(AdjustmentRow, AdjustmentRow.reason == Reason.RISK_UNAVAILABLE)
    assert bool(refused) == (role == "risk_manager")
    positions = trial.rows(CloseRow, CloseRow.day == SECOND)[0].snapshot.positions
    assert positions
    assert all(position.stop_shares == position.shares for position in positions)


def test_malformed_and_unrequested_items_are_dropped_and_the_rest_is_traded(trial):
    def script(request):
        report = request.default()
        if request.role == "portfolio_manager":
            report["targets"][0]["weight"] = -1
            report["targets"].append(target("NOSUCH", 0.1))
        return report | ({"symbol": "OTHER"} if request.role == "earnings" else {})

    trial.run(script)
    (manager,) = trial.rows(CallRow, CallRow.role == "portfolio_manager")
    assert len(manager.dropped) == 2
    assert trial.bought() == {row.symbol for row in trial.rows(TargetRow)}
    assert len(trial.bought()) == 2
    assert trial.failures() == {"earnings": "it was not asked about that symbol"}


def test_with_the_analysts_share_spent_the_managers_still_decide(trial):
    trial.run(daily_cap=1, reserved_share=1)
    assert trial.failures().keys() == {"technical", "news", "macro", "earnings", "evening"}
    assert trial.bought()


def test_symbols_that_were_asked_about_and_not_answered_show_in_the_log_and_why(trial):
    lists = {"technical": "assessments", "position_reviewer": "reviews", "evening": "grades"}

    def first_item_only(request):
        if name := lists.get(request.role):
            return request.default() | {name: request.default()[name][:1]}
        return None

    def shown(*command):
        command = [*command, "--home", str(trial.path)]
        return CliRunner().invoke(app, command, catch_exceptions=False).stdout

    trial.run(first_item_only)
    first, *others = (row["symbol"] for row in trial.server.asked("technical")[0].brief["subjects"])
    lines = json.loads(shown("log", "--json"))["lines"]
    missed = {(line["by"], line["symbol"]) for line in lines if line["kind"] == "unanswered"}
    assert {role for role, _ in missed} == lists.keys()
    assert {symbol for role, symbol in missed if role == "technical"} == set(others)
    assert "did not answer" in " ".join(shown("log").split())
    passed_over = min(set(others) - trial.bought())
    answer = json.loads(shown("why", passed_over, "--json"))["chapters"][-1]["answer"]
    assert answer.startswith("Not bought (technical was asked about it and did not answer)")
    assert "technical was asked" not in shown("why", first, "--json")
