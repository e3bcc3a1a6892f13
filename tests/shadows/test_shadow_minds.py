"""Shadows with model minds, in a simulation, against a loopback server."""

import json
import subprocess
from collections import Counter
from datetime import date
from decimal import Decimal

import pytest
from typer.testing import CliRunner

from steward.agents.prompts import Prompts
from steward.cli.main import app
from steward.home import Home
from steward.journal.database import Journal
from steward.journal.tables import CallRow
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
