import csv
import json
import shutil
from datetime import date

import pytest

from steward.errors import InputError
from steward.home import Home
from steward.journal.tables import FillRow
from steward.research import Lab
from tests.promises.surface import HERE, unpack
from tests.support.console import serving
from tests.support.days import run
from tests.support.live_home import MONDAY, after_open, live_home
from tests.support.model_server import ModelServer
from tests.support.replaying import (
    BOLD,
    FIRST,
    MANAGER,
    journal_rows,
    noisy_manager,
    printed,
    prompt_file,
)

TIGHT = {"limits": {"stop_atr": 1.0, "max_name_weight": 0.05}}


def closed_loop(home, *options, **more):
    text = printed(home, "replay", "--closed-loop", "--workers", 1, "--json", *options, **more)
    return json.loads(text)


def fills(home):
    with home.journal() as journal:
        return journal.values(FillRow.fill)


def test_each_arm_has_the_fills_of_a_home_with_its_settings(home, data, tmp_path):
    last, before = date(2025, 2, 20), journal_rows(home)
    with Lab(home.path) as lab:
        result = lab.experiment(last=last, overrides=TIGHT).closed_loop().run()
    baseline, candidate = result.run.arms
    assert baseline.fills == [fill for fill in fills(home) if fill.at.date() <= last]
    assert candidate.fills == fills(run(tmp_path / "tight", data, FIRST, last, settings=TIGHT))
    assert "The baseline has exactly the account's" in repr(result)
    tight = result.effects.iloc[1]
    assert tight.stop_outs > baseline.figures.stop_outs
    assert tight.low < tight.difference < tight.high and 0 < tight.deflated < 1
    assert journal_rows(home) == before


def test_a_run_from_the_middle_starts_with_the_accounts_book_and_is_stored(home, tmp_path):
    found = closed_loop(home, "--from", "2025-02-20", "--to", "2025-02-26")
    assert found["account"]["first_difference"] is None and found["account"]["fills"]
    assert json.loads(printed(home, "replay", "show", found["id"][:6], "--json")) == found
    assert found["id"] in printed(home, "replay", "list")
    exported = printed(home, "replay", "export", found["id"], "--table", "fills")
    assert len(list(csv.DictReader(exported.splitlines()))) == found["account"]["fills"]
    printed(home, "replay", "export", found["id"], "--html", tmp_path / "run.html")
    assert "in a closed loop" in (tmp_path / "run.html").read_text()
    with serving(home) as client:
        assert client.get(f"/api/v1/replays/{found['id']}").json() == found
        for page in "/research", f"/research/replays/{found['id']}":
            assert "replayed in a closed loop" in client.get(page).text
    with pytest.raises(InputError, match="keeps fills and no reasoning"):
        printed(home, "replay", "why", found["id"])


def test_a_live_home_and_its_bundle_give_the_same_arms(tmp_path):
    tuesday = date(2024, 11, 19)
    with live_home(tmp_path, after_open(MONDAY, -60)) as live, live.lanes() as lanes:
        for minute in -60, 5, 195, 360, 390, 420, 435:
            lanes.go(after_open(MONDAY, minute))
        for minute in -60, 5, 420, 435:  # It is down through both reviews.
            lanes.go(after_open(tuesday, minute))
        held, requests = live.held(), len(live.alpaca.requests)
        with Lab(live.home.path) as lab:
            here = lab.experiment(overrides=TIGHT).closed_loop().run()
        assert len(live.alpaca.requests) == requests
        printed(live.home, "export", "bundle", tmp_path / "b")
    with Lab(tmp_path / "elsewhere", tmp_path / "b") as lab:
        there = lab.experiment(overrides=TIGHT).closed_loop().run()
    assert here.fills.equals(there.fills)
    assert here.run.account == there.run.account and there.run.account.fills
    assert set(here.fills.query("arm == 'baseline'").symbol) == held.keys() != set()
    assert here.effects.exposure[1] < here.effects.exposure[0]
    assert not any(arm.failures or arm.gaps for arm in here.run.arms)
    assert here.effects.sharpe.isna().all()
    assert "The path between those is made up" in repr(here)


def test_it_says_what_an_arm_needed_that_a_record_of_1_0_0_lacks(tmp_path):
    unpack(HERE / "home-1.0.0.tar.xz", tmp_path)
    blackout = "--set", "guards.earnings_blackout_days=2"
    found = closed_loop(Home(tmp_path / "home"), "--to", "2025-01-06", *blackout)
    gaps = {(each["arm"], each["gap"]): len(each["dates"]) for each in found["missing_evidence"]}
    assert gaps["baseline", "morning_prices"] == 3
    assert gaps["guards.earnings_blackout_days=2", "earnings_dates"] == 3
    assert ("baseline", "earnings_dates") not in gaps
    assert any("lacks earnings dates (1.0.0 kept none)" in line for line in found["caveats"])
    assert [arm["days"] for arm in found["arms"]] == [None, 3]


def test_models_are_priced_first_and_no_reply_is_paid_for_twice(home, tmp_path):
    prompt = f"{MANAGER}={prompt_file(tmp_path, BOLD)}"
    options = "--to", FIRST, "--mind", "model", "--prompt", prompt
    with ModelServer(noisy_manager()) as server:
        with pytest.raises(InputError, match="nothing was spent"):
            closed_loop(home, *options, "--max-cost", 0.001, env=server.environ)
        assert not server.requests
        found = closed_loop(home, *options, "--yes", env=server.environ)
        sent = len(server.requests)
        assert (len(server.asked("macro")), len(server.asked(MANAGER))) == (2, 3)
        assert closed_loop(home, *options, "--estimate", env=server.environ)["calls"] == 0
        assert len(server.requests) == sent
    baseline, rerun, candidate = found["arms"]
    assert rerun["kind"] == "rerun" and found["spent"] > 0
    assert candidate["exposure"] > baseline["exposure"] > 0


@pytest.mark.parametrize("change", ["prompt", "model"])
def test_what_rules_never_read_is_not_measurable(home, tmp_path, change):
    prompt = "--prompt", f"{MANAGER}={prompt_file(tmp_path, BOLD)}"
    options = prompt if change == "prompt" else ("--set", "models.large.max_tokens=5000")
    assert closed_loop(home, "--to", FIRST, *options)["outcomes"] == "not measurable"


def test_other_prices_are_not_taken_for_the_simulations(home, data, tmp_path):
    other = shutil.copytree(data, tmp_path / "other")
    next(file for file in sorted((other / "bars").iterdir()) if "SPY" not in file.name).unlink()
    with pytest.raises(InputError, match="does not hold the prices"):
        closed_loop(home, "--data", other)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--set limits.max_daily_loss=0.01", "Add --closed-loop"),
        ("--closed-loop --set morning_minutes=30", "part of the record"),
        ("--closed-loop --set models.daily_cap=1", "cannot differ"),
        ("--closed-loop --desk single --set desk=panel", "both give desk"),
        ("--closed-loop --from 2025-02-03 --to 2025-01-30", "is after --to"),
        ("--desk single --workers 2", "need that or a sweep"),
    ],
)
def test_what_cannot_be_run_is_refused(home, options, message):
    with pytest.raises(InputError, match=message):
        printed(home, "replay", *options.split())
