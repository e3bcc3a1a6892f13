import hashlib
import json
import math
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from steward import Target
from steward.agents.user.checks import checked_scores, checked_targets
from steward.errors import InputError
from steward.research import Lab
from tests.support.console import serving
from tests.support.environment import steward
from tests.support.user_desks import (
    MONDAY,
    STOCK,
    TUESDAY,
    WEDNESDAY,
    logged,
    printed,
    weights,
    write,
)

MARKING = f"""
    import pathlib, steward
    pathlib.Path(__file__).with_name("imported").touch()

    def propose(inputs):
        return [steward.Target("{STOCK}", 0.9)]
"""


def test_importing_steward_imports_nothing_else():
    code = "import sys; a = set(sys.modules); import steward; print(*set(sys.modules) - a)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["steward"]


def test_a_function_sees_the_past_only_and_a_replay_of_any_record_shows_it_the_same(lab, prices):
    seen = []

    def look(inputs):
        seen.append((inputs, inputs.close.copy()))
        inputs.close.iloc[:] = 0
        with pytest.raises(TypeError):
            inputs.holdings[STOCK] = 1
        return []

    with Lab("own") as own:
        assert own.simulate(prices, MONDAY, WEDNESDAY, desk=look)["failures"] == 0
    inputs, close = seen[-1]
    on_disk = pd.read_csv(next(prices.glob(f"bars/{STOCK}*"))).set_index("date")
    assert (str(inputs.day), str(close.index[-1].date()), len(close)) == (WEDNESDAY, TUESDAY, 260)
    assert close[STOCK].iloc[-1] == on_disk.close[TUESDAY]
    assert inputs.benchmark.index.equals(close.index)
    assert inputs.symbols.index.equals(close.columns)

    lab.simulate(prices, MONDAY, WEDNESDAY)
    printed(f"export bundle part.steward --from {TUESDAY}")
    for bundle in None, "part.steward":
        seen.clear()
        with Lab("home", bundle) as record:
            record.experiment(TUESDAY, TUESDAY, desk=look).run()
        pd.testing.assert_frame_equal(seen[-1][1].tail(200), close.iloc[-201:-1], rtol=0.02)
        assert seen[-1][1][STOCK].iloc[-1] == on_disk.close[MONDAY]
        assert len(seen[-1][1]) == 260


@pytest.mark.parametrize(
    ("returned", "said"),
    [
        (None, "returned None"),
        ({"AAA": 0.1}, "not a list"),
        ([("AAA", 0.1)], "not a steward.Target"),
        ([Target("AAA", math.nan)], "weight of AAA is nan"),
        ([Target("AAA", -0.1)], "from 0 to 1"),
        ([Target("AAA", 5)], "from 0 to 1"),
        ([Target("AAA", "0.1")], "is '0.1'"),
        ([Target("AAA", False)], "is False"),
        ([Target("AAA", 0.1, stop=math.inf)], "not a price"),
        ([Target("AAA", 0.1, confidence=2)], "confidence"),
        ([Target(7, 0.1)], "7 is not a symbol"),
        ([Target("AAA", 0.1), Target("AAA", 0.1)], "two targets"),
    ],
)
def test_nonsense_is_named(returned, said):
    with pytest.raises(ValueError, match=said):
        checked_targets(returned)


def test_numpy_values_are_accepted():
    given = Target(np.str_("AAA"), np.float32(0.5), np.int64(9))
    assert checked_targets((given,)) == [Target("AAA", 0.5, 9.0)]
    assert checked_scores(pd.Series({"AAA": -1})) == {"AAA": -1.0}


def test_a_desk_that_prints_raises_and_hangs_is_a_recorded_failure_that_buys_nothing(prices):
    write("home/steward.toml", "[desks]\ntimeout_seconds = 3")
    write(
        "wild.py",
        f"""
        import os, re, sys, steward
        print("loading")

        def propose(inputs):
            os.write(1, b"noise")
            if inputs.day.day == 10:
                sys.exit(3)
            if inputs.day.day == 11:
                return [steward.Target("{STOCK}", 0.1), steward.Target("SPY", -1)]
            re.match("(a+)+$", "a" * 99 + "b")  # It never ends, and never lets go of the GIL.
        """,
    )
    line = f"simulate --data {prices} --from {MONDAY} --to {WEDNESDAY} --desk wild.py:propose"
    done = steward(*line.split(), "--home", "home", "--json")
    summary = json.loads(done.stdout)
    assert (summary["fills"], summary["failures"], summary["days"]) == (0, 3, 3)
    assert "noise" in done.stderr
    causes = [logged(day)["failures"][0]["cause"] for day in (MONDAY, TUESDAY, WEDNESDAY)]
    assert causes[0] == "wild.py, line 7: SystemExit: 3 (at `sys.exit(3)`)"
    assert causes[1].startswith("wild.py, line 9: the weight of SPY is -1")
    assert causes[2].startswith("wild.py, line 10: no answer within 3 seconds")
    assert logged(WEDNESDAY)["close"] is not None
    assert json.loads(printed("replay --json"))["days_changed"] == 0


def test_the_core_caps_a_desk_and_its_record_opens_without_ever_importing_it(lab, prices):
    file, mark = write("mine.py", MARKING), Path("imported")
    lab.simulate(prices, MONDAY, TUESDAY, desk=f"{file.absolute()}:propose")
    log = logged(MONDAY)
    assert weights(MONDAY) == {STOCK: 0.9}
    assert 0 < log["exposure"]["realised"] < 0.21
    assert hashlib.sha256(file.read_bytes()).hexdigest()[:12] in printed(f"log {MONDAY}")
    assert log["desk"] == "mine.py:propose"
    mark.unlink()

    printed("export bundle all.steward")
    for line in (
        *("log", f"why {STOCK}", "report", "rescore", "status", "grounding", "export fills"),
        *("export targets", "export calls", "log --bundle all.steward"),
        *("replay", "replay --bundle all.steward", "replay --desk single --bundle all.steward"),
    ):
        printed(line)
    with serving(lab._home, "t" * 32, prices) as console:
        console.headers["Authorization"] = f"Bearer {'t' * 32}"
        for page in "/", "/log", "/calls/1", f"/symbols/{STOCK}":
            assert console.get(page).status_code == 200
        asked = {"symbol": STOCK, "desk": "mine.py:propose"}
        refused = console.post("/api/v1/analyses", json=asked)
        assert "no such desk" in refused.text
    assert not mark.exists()

    file.unlink()
    assert lab.playback().days_changed == 0


def test_an_entry_point_named_in_the_settings_analyzes_a_symbol(prices, monkeypatch):
    write("site/their_desk.py", MARKING)
    write("site/theirs-1.dist-info/METADATA", "Name: theirs\nVersion: 1")
    write(
        "site/theirs-1.dist-info/entry_points.txt", "[steward.desks]\ntheirs = their_desk:propose"
    )
    monkeypatch.syspath_prepend(Path("site").absolute())
    write("home/steward.toml", 'desk = "theirs"')
    found = json.loads(printed(f"analyze {STOCK} --data {prices} --date {MONDAY} --json"))
    assert (found["desk"], found["verdict"], found["weight"]) == ("theirs", "buy", 0.9)


def test_a_file_that_does_not_load_is_refused_with_its_line(lab, prices):
    with pytest.raises(InputError, match=r"There is no file .*typo\.py"):
        lab.simulate(prices, MONDAY, MONDAY, desk="typo.py:propose")
    write("broken.py", "x = 1\ndef propose(inputs:\n")
    with pytest.raises(InputError, match=r"broken\.py, line 2: SyntaxError"):
        lab.simulate(prices, MONDAY, MONDAY, desk="broken.py:propose")


def test_a_function_is_compared_with_other_desks_and_is_run_afresh_each_time(lab, prices):
    write("home/steward.toml", "")
    wanted = []

    def mine(inputs):
        return wanted

    def exposure():
        comparison = lab.compare(prices, MONDAY, TUESDAY, desks=[mine], seeds=2)
        return comparison.run(workers=2).standings.query("kind == 'desk'").exposure.item()

    assert exposure() == 0
    wanted.append(Target(STOCK, 0.1))
    assert exposure() > 0.02


def test_settings_are_varied_around_a_desk_whose_code_runs_only_if_the_user_names_it(lab, prices):
    sessions = []

    def mine(inputs):
        sessions.append(len(inputs.close))
        return [Target(STOCK, 0.1)]

    lab.simulate(prices, MONDAY, MONDAY, overrides={"desk": mine})
    printed("export bundle all.steward")
    sessions.clear()
    with pytest.raises(InputError, match=r"needs the code of 'mine\(\)'"):
        lab.simulate(prices, TUESDAY, TUESDAY)
    with Lab("home", "all.steward") as record:
        capped = {"limits.max_name_weight": 0.05}
        [row] = record.experiment(overrides=capped).run().differences.itertuples()
        assert row.candidate < 0.051 < row.baseline
        with pytest.raises(InputError, match=r"needs the code of 'mine\(\)'"):
            record.experiment(overrides=capped).closed_loop()
        assert sessions == []
        record.experiment(desk=mine, overrides=capped).closed_loop().run()
    assert sessions == [260, 260]


def test_two_files_of_one_name_are_told_apart_or_refused(lab, prices):
    desk = "import steward\ndef run(inputs): return [steward.Target({!r}, {})]"
    old, new = (
        f"{write(f'{folder}/mine.py', desk.format(STOCK, weight)).absolute()}:run"
        for folder, weight in (("home", 0.02), ("newer", 0.05))
    )
    write("home/steward.toml", 'desk = "mine.py:run"')
    lab.simulate(prices, MONDAY, MONDAY)
    baseline, candidate = lab.experiment(desk=new).closed_loop().run().effects.exposure
    assert baseline < 0.03 < candidate
    with pytest.raises(InputError, match=r"Two desks are called mine\.py:run"):
        lab.sweep(prices, MONDAY, MONDAY, overrides={"desk": [old, new]})


def test_a_signal_that_only_the_record_names_is_refused_and_not_run(lab, prices):
    calls = []

    def tips(inputs):
        calls.append(inputs.day)
        return {STOCK: 1}

    lab.simulate(prices, MONDAY, MONDAY, overrides={"desks.signals.tips": tips})
    with pytest.raises(InputError, match=r"the signal tips needs the code of 'tips\(\)'"):
        lab.simulate(prices, TUESDAY, TUESDAY)
    assert len(calls) == 1
