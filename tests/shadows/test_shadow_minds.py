"""Shadows with model minds, in a simulation, against a loopback server."""

import json
import subprocess
from collections import Counter
from datetime import date
from decimal import Decimal

import pytest
from typer.testing import CliRunner

from steward.agents.call_log import JournalCallLog
from steward.agents.mind import AgentRequest
from steward.agents.prompts import Prompts
from steward.agents.roles.evening import EVENING, EveningBrief
from steward.agents.runner import AgentRunner
from steward.cli.main import app
from steward.day.minds import daily_mind
from steward.home import Home
from steward.journal.database import Journal
from steward.journal.records import Step
from steward.journal.tables import CallRow
from steward.market.clock import WallClock
from steward.settings import validated
from steward.shadows.minds import PaidReplies, shadow_mind
from steward.shadows.settings import configured_shadows
from tests.support.days import run, small_market
from tests.support.model_server import ModelServer, Stall
from tests.support.shadows import comparisons, record

SECOND = date(2025, 1, 22)
OWN = "Buy only what is cheap."


@pytest.fixture(scope="module")
def market(tmp_path_factory):
    return small_market(tmp_path_factory.mktemp("market") / "data", stocks=4).folder


def simulated(path, market, server, last=SECOND, **settings):
    path.mkdir(exist_ok=True)
    (path / ".env").write_text("".join(f"{k}={v}\n" for k, v in server.environ.items()))
    (path / "own.md").write_text(OWN)
    return run(path, market, last=last, settings={"mind": "model"} | settings)


def questions(server):
    return Counter((r.model, r.prompt, r.message) for r in server.requests)


def test_no_question_is_paid_for_twice_unless_the_shadow_is_a_rerun(market, tmp_path):
    changed = {"prompts": {"portfolio_manager": "own.md"}}
    with ModelServer() as server:
        home = simulated(tmp_path, market, server, shadows={"same": {}, "a": changed, "b": changed})
    assert set(questions(server).values()) == {1}
    found = comparisons(home)
    assert record(home, "same") == record(home) and record(home)[0]
    assert found["same"].model_cost == found["b"].model_cost == found["rules"].model_cost == 0
    assert abs(found["same"].model_cost_alone - found["same"].account_model_cost) < 1e-4
    assert 0 < found["a"].model_cost < found["a"].model_cost_alone
    assert sum(r.prompt.strip() == OWN for r in server.requests) == 2
    (home.shadows / "rules" / "journal.db").write_text("damaged")
    spent = json.loads(CliRunner().invoke(app, ["costs", "--json", "--home", home.path]).stdout)
    assert {n: Decimal(c["total"]) for n, c in spent["shadows"].items()} == {
        "a": found["a"].model_cost
    }
    assert list(spent["unreadable_shadows"]) == ["rules"]
    assert "Shadow a: US$" in CliRunner().invoke(app, ["costs", "--home", home.path]).stdout

    with ModelServer() as server:
        home = simulated(tmp_path / "rerun", market, server, shadows={"noise": {"rerun": True}})
    assert set(questions(server).values()) == {2}


def test_a_shadow_without_budget_spends_none_of_the_accounts(market, tmp_path):
    broke = {"rerun": True, "models": {"daily_cap": 0}}
    with ModelServer() as server:
        home = simulated(tmp_path, market, server, shadows={"broke": broke})
    assert set(questions(server).values()) == {1}
    found = comparisons(home)
    assert (found["broke"].days, found["broke"].days_left_out) == (0, 2)
    assert "daily cap" in found["broke"].failure
    assert (found["rules"].days, found["rules"].days_left_out) == (2, 0)
    with home.journal() as journal:
        assert not journal.count(CallRow, outcome="failed")


def test_an_empty_shadow_does_not_ask_what_the_account_could_not_afford(market, tmp_path):
    with ModelServer() as server:
        home = simulated(tmp_path, market, server, models={"daily_cap": 0.3}, shadows={"same": {}})
    with home.journal() as journal:
        assert journal.count(CallRow, outcome="failed") and journal.count(
            CallRow, outcome="reported"
        )
    assert record(home, "same") == record(home)
    assert comparisons(home)["same"].model_cost == 0


@pytest.fixture
def ask_both(tmp_path):
    """Puts one question to the account and then to a shadow. Gives its answer and both journals."""

    def ask(server, account_models, table):
        (tmp_path / ".env").write_text("".join(f"{k}={v}\n" for k, v in server.environ.items()))
        settings = validated({"mind": "model", "models": account_models}, "")
        home, step = Home(tmp_path, settings), Step.MIDDAY
        shadow = configured_shadows(settings, {"other": table})[-1]
        brief = EveningBrief(SECOND, None, None, None, None, (), (), (), ())
        log = JournalCallLog(account, WallClock(), SECOND, step)
        AgentRunner(daily_mind(home, account)(SECOND, step), log).ask(EVENING, brief)
        mind = shadow_mind(home, shadow, own, PaidReplies(account, settings.models))
        return mind(SECOND, step).answer(AgentRequest(EVENING, brief)), account, own

    with Journal(tmp_path / "account.db") as account, Journal(tmp_path / "own.db") as own:
        yield ask


def test_what_a_shadow_spends_counts_against_its_own_cap_alone(ask_both):
    with ModelServer() as server:
        answer, account, own = ask_both(server, {"daily_cap": 0}, {"models": {"daily_cap": 5}})
    assert answer.report
    accounts, shadows = (Decimal(each.state(f"spent:{SECOND}") or 0) for each in (account, own))
    assert accounts == 0 < shadows


def test_a_call_that_the_account_never_sent_is_not_sent_for_its_twin(ask_both):
    with ModelServer() as server:
        answer, *_ = ask_both(server, {"daily_cap": 0}, {})
    assert answer.cause.startswith("as for the account") and not server.requests


def test_a_shadow_on_another_server_does_not_take_the_accounts_reply(ask_both):
    with ModelServer() as server, ModelServer() as other:
        answer, *_ = ask_both(server, {}, {"models": {"base_url": other.url}})
    assert answer.report and len(server.requests) == len(other.requests) == 1


def test_a_shadow_whose_model_hangs_is_stopped(market, tmp_path):
    hung = {"mind": "model", "models": {"call_seconds": 0.2, "step_seconds": 0.3}}
    with ModelServer(lambda _: Stall()) as server:
        home = simulated(tmp_path, market, server, None, mind="rule", shadows={"hung": hung})
    found = comparisons(home)["hung"]
    assert "got no reply" in found.failure
    assert found.days == 0 and found.days_left_out == len(record(home)[1])


def test_shadows_follow_learnings_in_every_prompt_that_they_do_not_override(market, tmp_path):
    Home(tmp_path).create()
    lesson = "Weigh a headline that is repeated no more than one that is not."
    commit_learnings(tmp_path / "prompts", {"technical": lesson, "portfolio_manager": lesson})
    table = {"rerun": True, "prompts": {"portfolio_manager": "own.md"}}
    with ModelServer() as server:
        simulated(tmp_path, market, server, shadows={"own": table})
    with Journal(tmp_path / "shadows/own/journal.db") as journal:
        prompts = {
            role: journal.load(journal.latest(CallRow, role=role).prompt_hash, str)
            for role in ("technical", "portfolio_manager")
        }
    assert lesson in prompts["technical"]
    assert prompts["portfolio_manager"].strip() == OWN


def commit_learnings(path, texts):
    for role, text in texts.items():
        learning = Prompts.shipped().next_learning(role, text)
        (path / learning.path).parent.mkdir(parents=True, exist_ok=True)
        (path / learning.path).write_text(learning.content)
    git = "git", "-C", path, "-c", "user.name=Test", "-c", "user.email=test@example.com"
    subprocess.run([*git, "add", "."], check=True)
    subprocess.run([*git, "commit", "-qm", "Learn"], check=True)
