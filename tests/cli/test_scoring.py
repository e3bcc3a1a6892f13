"""Both commands on the journal of a real simulation, after its data folder is gone."""

import json
import re
import shutil
from datetime import date

import numpy as np
import pytest
from sqlmodel import select
from typer.testing import CliRunner

from steward.cli.main import app
from steward.data.generated.market import write_market
from steward.day.simulation import open_data
from steward.errors import InputError
from steward.home import Home
from steward.journal.prices import recorded_bars, recorded_returns
from steward.journal.tables import CloseRow
from steward.operations.simulate import simulate

FIRST, LAST = date(2025, 1, 2), date(2025, 1, 31)


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scoring")
    write_market(folder / "market", seed=1, first=FIRST, last=LAST, stocks=10, documents=False)
    home = Home(folder / "home")
    home.create()
    data = open_data(folder / "market", home.settings.market)
    simulate(home, data, FIRST, LAST, seed=1)
    shutil.rmtree(folder / "market")
    return home, data.daily


@pytest.fixture
def home(simulated):
    return simulated[0]


def run(home, *arguments):
    given = [*map(str, arguments), "--home", str(home.path)]
    result = CliRunner().invoke(app, given, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout) if "--json" in arguments else " ".join(result.stdout.split())


def test_recorded_prices_are_the_markets_own(simulated):
    home, daily = simulated
    with home.journal() as journal:
        bars, returns = recorded_bars(journal, FIRST, LAST), recorded_returns(journal, FIRST, LAST)

    assert bars.keys() == daily.keys()
    assert all(bars[s].on(day) == daily[s].on(day) for s in daily for day in (FIRST, LAST))
    gain = daily["SPY"].on(LAST).close / daily["SPY"].on(FIRST).close - 1
    assert returns.benchmark_from_price(FIRST, None, LAST) == pytest.approx(gain)


def test_the_realised_book_is_the_journals_equity(home):
    with home.journal() as journal:
        equity = [float(row.snapshot.equity) for row in journal.all(select(CloseRow))]

    realised = run(home, "rescore", "--json")["books"]["realised"]

    assert 100_000 * np.cumprod(1 + np.array(realised["returns"])) == pytest.approx(equity)
    assert run(home, "report", "--json")["equity"] == equity


@pytest.mark.parametrize("window", [(), ("--from", "2025-01-18", "--to", "2025-01-29")])
def test_the_causes_explain_the_whole_gap_with_nothing_left_over(home, window):
    fall = run(home, "rescore", "--json", *window)["waterfall"]

    named = [effect for effect in fall["effects"] if effect["cause"] != "residual"]
    for whole, part in ("return", "total_return"), ("exposure", "exposure"):
        gap = fall[f"realised_{whole}"] - fall[f"intended_{whole}"]
        assert abs(gap) > 1e-4
        assert sum(effect[part] for effect in named) == pytest.approx(gap, abs=1e-9)


def test_no_book_depends_on_later_days(home):
    whole, early = (run(home, "rescore", "--json", *to) for to in ((), ("--to", "2025-01-24")))

    for name, book in early["books"].items():
        assert book["returns"] == pytest.approx(whole["books"][name]["returns"][:15]), name
        assert max(whole["books"][name]["exposures"]) <= 1 + 1e-9


def test_the_terminal_and_the_page_give_the_verdict_and_the_evidence(home, tmp_path):
    said = run(home, "report", "--html", tmp_path / "report.html")

    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    for words in "too short to show skill", "(backtest, generated prices)", "left behind":
        assert words in said and words in page
    captions = " ".join(re.findall("<figcaption>(.*?)</figcaption>", page))
    for chart in "Equity", "Drawdown", "realised exposure", "return went", "Calibration":
        assert chart in captions
    assert not re.search(r"<(script|link|img)[^>]* (src|href)=", page.split("<script>")[0])
    assert "technical" in run(home, "rescore")


def test_an_empty_home_has_nothing_to_score(tmp_path):
    home = Home(tmp_path / "empty")
    home.create()

    for command in "report", "rescore":
        assert "Nothing to score yet" in run(home, command)
        assert run(home, command, "--json")["scope"]["days"] == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("report", "--from", "2025-02-01", "--to", "2025-01-01"), "Swap them"),
        (("rescore", "--cost-bps", "nan"), "--cost-bps cannot be nan"),
        (("report", "--html", "no/such/folder.html"), "Cannot write"),
    ],
)
def test_bad_input_is_refused_with_its_fix(home, arguments, message):
    with pytest.raises(InputError, match=message):
        run(home, *arguments)


def test_the_page_never_overwrites_the_journal(home):
    with pytest.raises(InputError, match="is the journal"):
        run(home, "report", "--html", home.journal_path)


@pytest.mark.parametrize(
    ("line", "target", "message"),
    [
        ("backtest --data market --html", "market/bars/SPY.csv", "is part of the data"),
        ("backtest --data market/bars/SPY.csv --html", "market/bars/SPY.csv", "is the data"),
        ("backtest --data market --entries scores.csv --html", "scores.csv", "is the entries"),
        ("backtest --data market --html", "home/journal.db", "belongs to the home"),
        ("backtest --data market --html", "link.html", "belongs to the home"),
        ("report --home home --html", "home/steward.toml", "belongs to the home"),
        ("report --home home --html", "home/.env", "belongs to the home"),
        ("analyze SPY --data market --save", "home/research/runs/a.json", "belongs to the home"),
        ("analyze SPY --data market --save", "market/filings/facts.json", "is part of the data"),
    ],
)
def test_no_output_replaces_an_input_or_a_homes_file(
    home, tmp_path, monkeypatch, line, target, message
):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(home.path, "home")
    (tmp_path / "link.html").symlink_to("home/steward.toml")
    if not (file := tmp_path / target).exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("kept")
    before = file.read_bytes()
    with pytest.raises(InputError, match=message):
        CliRunner().invoke(app, [*line.split(), target], catch_exceptions=False)
    assert file.read_bytes() == before


def test_an_earlier_page_in_the_home_is_replaced(home):
    (page := home.path / "report.html").write_text("earlier")
    run(home, "report", "--html", page)
    assert "<html" in page.read_text()
