import json

import pandas as pd
import pytest
from pydantic import BaseModel, Field

from steward import Role, Target
from steward.errors import InputError
from tests.support.model_server import ModelServer
from tests.support.user_desks import MONDAY, STOCK, TUESDAY, logged, printed, weights, write


class Sized(BaseModel):
    summary: str
    weight: float = Field(le=0.1)


SIZER = Role("sizer", "Be careful.", Sized)


def ask_twice(inputs):
    columns = {"close": [1.5], "on": inputs.close.index[-1:]}
    table = pd.DataFrame(columns, pd.Index([STOCK], name="symbol"))
    inputs.ask(SIZER, {"day": inputs.day, "table": table, "note": "a|b\n" + "x" * 2000})
    return [Target(STOCK, inputs.ask(SIZER, f"again on {inputs.day}").weight)]


@pytest.fixture
def server(monkeypatch):
    def script(request):
        if request.role == "Sized":
            weight = 0.5 if TUESDAY in request.message else 0.05
            return {"summary": "So.", "weight": 0.1 if "bold" in request.prompt else weight}
        if request.prompt == "Argue.":
            objection = {"weight": 0.03, "objections": [], "fallback": None}
            return {"weight": 0.05, "objections": [objection], "fallback": None}
        return None

    with ModelServer(script) as running:
        for name, value in running.environ.items():
            monkeypatch.setenv(name, value)
        yield running


def test_a_role_is_paid_for_journaled_checked_and_replayed_under_another_prompt(
    lab, prices, server
):
    lab.simulate(prices, MONDAY, TUESDAY, mind="model", desk=ask_twice)
    first = server.asked("Sized")[0]
    assert first.prompt == "Be careful."
    assert f"symbol|close|on\n  {STOCK}|1.5|«2025-02-07»\n" in first.message
    assert f"note: «a;b ¶ {'x' * 2000}»" in first.message
    calls = [call for call in logged(MONDAY)["calls"] if call["role"] == "sizer"]
    assert [(c["summary"], float(c["cost"]) > 0) for c in calls] == [("So.", True)] * 2
    assert weights(MONDAY) == {STOCK: 0.05}
    role, desk = logged(TUESDAY)["failures"]
    assert role["role"] == "sizer" and "weight: Input should be less" in role["cause"]
    assert "test_roles.py, line" in desk["cause"] and "sizer gave no report" in desk["cause"]
    assert json.loads(printed("replay --json"))["days_changed"] == 0
    assert logged(MONDAY, "--shadow rules")["desk"] == "standard"

    bolder = {"sizer": write("bold.md", "Be bold.")}
    with pytest.raises(InputError, match=r"needs the code of 'ask_twice\(\)'"):
        lab.experiment(MONDAY, MONDAY, prompts=bolder).run()
    experiment = lab.experiment(MONDAY, MONDAY, prompts=bolder, desk=ask_twice)
    assert experiment.estimate().calls >= 6
    [row] = experiment.run().differences.itertuples()
    assert row.baseline == row.rerun < 0.051 < row.candidate
    fills = experiment.closed_loop().run().fills
    baseline, rerun, candidate = fills.groupby("arm", sort=False).shares.sum()
    assert baseline == rerun < candidate


def test_a_users_role_can_be_given_a_model_of_its_own(lab, prices, server):
    write("home/steward.toml", '[models.roles.sizer]\nmodel = "claude-haiku-5-5"')
    with pytest.raises(InputError, match="names 'sizer'"):
        lab.simulate(prices, MONDAY, MONDAY, mind="model")
    lab.simulate(prices, MONDAY, MONDAY, mind="model", desk=ask_twice)
    calls = [call for call in logged(MONDAY)["calls"] if call["role"] == "sizer"]
    assert [call["model"] for call in calls] == ["claude-haiku-5-5"] * 2


class Case(BaseModel):
    weight: float
    objections: list["Case"]
    fallback: "Case | None"


ARGUER = Role("arguer", "Argue.", Case)


def test_a_report_may_hold_reports_of_its_own_kind(lab, prices, server, monkeypatch):
    def desk(inputs):
        case = inputs.ask(ARGUER, "argue it")
        return [Target(STOCK, case.objections[0].weight)]

    monkeypatch.setenv("LOCAL_KEY", server.environ["OPENAI_API_KEY"])
    write(
        "home/steward.toml",
        f'[models]\nproviders.local.base_url = "{server.url}/v1"\n'
        'providers.local.key_variable = "LOCAL_KEY"\n'
        'roles.arguer = { provider = "local", model = "small" }\n'
        "catalogue.small = { input = 0, output = 0 }",
    )
    lab.simulate(prices, MONDAY, MONDAY, mind="model", desk=desk)
    assert logged(MONDAY)["failures"] == []
    assert weights(MONDAY) == {STOCK: 0.03}


def test_the_daily_cap_holds_for_a_users_role(lab, prices, server):
    write("home/steward.toml", "[models]\ndaily_cap = 0.0001")
    assert lab.simulate(prices, MONDAY, MONDAY, mind="model", desk=ask_twice)["fills"] == 0
    assert not server.asked("Sized")


def test_a_role_with_no_rule_says_so_under_rule_minds(lab, prices):
    lab.simulate(prices, MONDAY, MONDAY, desk=ask_twice)
    [failure] = logged(MONDAY)["failures"]
    assert "test_roles.py, line" in failure["cause"] and "sizer has no rule" in failure["cause"]


def test_a_sweep_puts_a_users_role_to_the_model_that_it_names(lab, prices, server):
    def desk(inputs):
        role = Role("sizer", "Be careful.", Sized, rule=lambda _: Sized(summary="", weight=0.01))
        return [Target(STOCK, inputs.ask(role, "size it").weight)]

    lab.simulate(prices, MONDAY, MONDAY, desk=desk)
    change = {"desk": desk, "roles": "sizer", "model": "claude-haiku-4-5"}
    swept = lab.experiment(**change, overrides={"limits.stop_atr": [2, 3]}).sweep()
    assert len(server.asked("Sized")) == 1
    assert all(each.differences.candidate.max() > 0.02 for each in swept.results)
