import json
import runpy
import sys
import threading
from datetime import date
from pathlib import Path

import pandas as pd
import pytest

from steward.agents.user import tables
from steward.agents.user.messages import SourceFailed
from steward.core.intents import Target
from steward.research import Lab
from tests.support.environment import CHECKOUT, real_data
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


def test_a_row_is_traded_once_on_the_first_session_after_its_date(lab, prices):
    closes = pd.read_csv(next(prices.glob(f"bars/{STOCK}*")), index_col="date").close
    stop = round(closes["2025-02-07"] * 0.9)
    rows = f"""
        date,symbol,weight,stop
        2025-02-06,{STOCK},0.01,
        2025-02-07,{STOCK},0.02,
        2025-02-09,{STOCK},5%,{stop}
        2025-02-09,NOPE,0.1,
        {TUESDAY},NOPE,0.1,
    """
    write("home/steward.toml", '[shadows.file]\ndesk = "targets.csv"')
    file = write("home/targets.csv", rows)
    lab.simulate(prices, MONDAY, WEDNESDAY, desk=file)
    assert [(t["weight"], t["stop"]) for t in logged(MONDAY)["targets"]] == [(0.05, stop)]
    assert "dropped targets 'NOPE': not a symbol" in printed(f"log {MONDAY}")
    assert weights(MONDAY, "--shadow file") == {STOCK: 0.05}
    quiet = logged(TUESDAY)
    assert (quiet["targets"], quiet["failures"]) == ([], [])
    assert [each["symbol"] for each in quiet["close"]["positions"]] == [STOCK]
    assert "latest rows are dated 2025-02-09" in printed(f"log {TUESDAY}")
    [failure] = logged(WEDNESDAY)["failures"]
    assert failure["cause"] == "targets.csv, line 6: 'NOPE' is not a symbol of the universe"
    assert weights(WEDNESDAY) == {}
    file.unlink()
    assert lab.playback().days_changed == 0


def test_a_file_that_is_being_written_is_read_once_it_is_whole():
    file = Path("targets.csv").absolute()
    file.write_text("date,symbol,weight\n2025-02-07,AAA,0.")
    rest = threading.Timer(0.2, write, (file, "date,symbol,weight\n2025-02-07,AAA,0.15\n"))
    rest.start()
    rows, _ = tables.settled_table(file, False, 30)
    assert [line.target for line in rows[date(2025, 2, 7)]] == [Target("AAA", 0.15)]


@pytest.mark.parametrize(
    "text", ["", "date,sym", "date,symbol,weight\n2025-02-07,AAA,0.1\n2025-02-07,BB"]
)
def test_a_file_that_was_cut_short_gives_no_targets(text):
    file = write("targets.csv", text).absolute()
    with pytest.raises(SourceFailed, match=r"targets\.csv"):
        rows, _ = tables.settled_table(file, False, 1)
        tables.targets_in(file, list(rows.values()), {"AAA", "BB"})


def test_a_signal_is_one_more_analyst_and_any_analyst_can_be_left_out(lab, prices):
    write(
        "home/tips.csv",
        f"date,symbol,score\n2025-02-07,{STOCK},0.8\n{MONDAY},{STOCK},-0.5\n{TUESDAY},{STOCK},7",
    )
    write(
        "home/steward.toml",
        """
        [desks]
        signals = { tips = "tips.csv" }
        leave_out = ["technical", "news", "macro", "earnings"]
        """,
    )
    lab.simulate(prices, MONDAY, WEDNESDAY)
    [bought] = logged(MONDAY)["targets"]
    assert (bought["symbol"], bought["thesis"]) == (STOCK, "Votes: tips +0.80.")
    assert weights(TUESDAY) == {STOCK: 0}
    assert [failure["role"] for failure in logged(WEDNESDAY)["failures"]] == ["tips"]
    outcomes = {call["role"]: call["outcome"] for call in logged(MONDAY)["calls"]}
    assert outcomes["technical"] == outcomes["macro"] == "abstained"
    assert "earnings" not in outcomes
    assert "tips" in printed("rescore")
    assert lab.playback().days_changed == 0
    for desk in "standard", "panel", "debate":
        line = f"analyze {STOCK} --desk {desk} --data {prices} --date {MONDAY} --json"
        stances = {o["role"]: o["stance"] for o in json.loads(printed(line))["opinions"]}
        assert stances["technical"] == "abstain"
        assert stances.get("tips") == ("bullish" if desk == "standard" else None)


def test_real_ratings_of_another_system_trade_and_get_a_report(monkeypatch):
    ratings = real_data("events", "decisions", "tradingagents_ratings.csv")
    year = real_data("events", "year2026")
    monkeypatch.setattr(sys, "argv", ["", ratings, "made.csv"])
    runpy.run_path(CHECKOUT / "examples" / "ratings_to_targets.py")
    targets = write("targets.csv", Path("made.csv").read_text())
    with Lab("home") as lab:
        summary = lab.simulate(year, "2026-06-01", "2026-06-03", desk=targets)
    assert summary["fills"] > 0 and summary["failures"] == 0
    assert "Sharpe" in printed("report")
