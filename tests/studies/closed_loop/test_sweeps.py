import json
from datetime import date

import pytest

from steward.errors import InputError
from steward.home import Home
from steward.research import Lab
from tests.support.days import run
from tests.support.replaying import FIRST, LAST, printed
from tests.support.shadows import record

SECOND, THIRD = date(2025, 1, 22), date(2025, 1, 23)
CAP = "limits.max_name_weight"
SWEEP = "--set", f"{CAP}=[0.02, 0.04]", "--workers", 1, "--json"


def test_simulate_trades_as_a_home_with_those_settings_and_keeps_them(data, tmp_path):
    home, period = Home(tmp_path / "set"), ("simulate", "--data", data, "--from", FIRST, "--to")
    printed(home, *period, SECOND, "--set", f"{CAP}=0.02")
    assert f"{CAP}=0.02, from {FIRST}" in printed(home, *period, THIRD)
    plain = run(
        tmp_path / "toml", data, FIRST, THIRD, settings={"limits": {"max_name_weight": 0.02}}
    )
    assert record(home) == record(plain)
    assert json.loads(printed(home, "replay", "--json"))["days_changed"] == 0
    with pytest.raises(InputError, match="use another --home"):
        printed(home, *period, THIRD, "--set", f"{CAP}=0.04")


def test_every_point_that_a_home_has_simulated_counts_as_a_trial(data, tmp_path):
    home = Home(tmp_path / "home")
    found = json.loads(
        printed(home, "simulate", "--data", data, "--from", FIRST, "--to", SECOND, *SWEEP)
    )
    baseline, small, larger = (arm["exposure"] for arm in found["arms"])
    assert small < larger < baseline
    assert (found["trials"], found["evidence"], home.exists) == (3, "backtest", False)
    again = Lab(home.path).simulate(data, SECOND, SECOND, overrides={CAP: [0.04, 0.06]})
    assert again["trials"] == 4


def test_each_point_of_a_replay_is_a_run_that_counts_the_others(home):
    found = json.loads(printed(home, "replay", "--to", SECOND, *SWEEP))
    assert [each["behaviour"] for each in found["runs"]] == ["changed"] * found["trials"]
    assert len(json.loads(printed(home, "replay", "list", "--json"))["runs"]) == 2
    with Lab(home.path) as lab:
        assert all(lab.result(each["id"]).run.verdict.earlier_tests for each in found["runs"])
        assert len(lab.reasoning(found["runs"][0]["id"]))
        alone = lab.experiment(last=SECOND, overrides={CAP: 0.02}).run()
    assert alone.id == found["runs"][0]["id"]
    assert alone.differences.candidate.max() <= 0.021 < alone.differences.baseline.max()


def test_compare_runs_each_desk_at_each_point(data, tmp_path):
    options = {"desks": "single", "seeds": 1, "noise": 0, "overrides": {CAP: [0.02, 0.04]}}
    result = Lab(tmp_path).compare(data, FIRST, FIRST, **options).run()
    exposure = result.standings.query("kind == 'desk'").set_index("point").exposure
    assert exposure[f"{CAP}=0.02"] < exposure[f"{CAP}=0.04"]
    assert result.comparison.trials == 2 and f"#2 has {CAP}=0.04." in repr(result)


def test_a_cluster_gives_what_this_process_does(home):
    distributed = pytest.importorskip("distributed")
    loopback = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None}
    loopback |= {"n_workers": 1, "processes": False}
    quiet = {"scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
    with Lab(home.path) as lab, distributed.LocalCluster(**loopback, **quiet) as dask:
        day, address = date(2025, 2, 20), dask.scheduler_address
        experiment = lab.experiment(day, day, overrides={CAP: [0.02]})
        here, there = (experiment.closed_loop().run(cluster=at) for at in (None, address))
        assert here.run.arms == there.run.arms and here.run.arms[1].fills
        here, there = (experiment.sweep(cluster=at).results[0] for at in (None, address))
        assert here.run.trial == there.run.trial


def test_a_sweep_of_days_that_have_not_matured_says_so(home):
    shown = printed(home, "replay", "--from", LAST, *SWEEP[:-1], env={"COLUMNS": "200"})
    assert shown.count("not matured") == 2
