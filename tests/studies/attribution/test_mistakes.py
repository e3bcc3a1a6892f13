from dataclasses import replace
from datetime import date, timedelta
from types import SimpleNamespace

import numpy as np
import pytest
from typer.testing import CliRunner

from steward.agents.desks.desk import Conclusion
from steward.agents.desks.panel import PANEL, analyst_weight
from steward.cli.main import app
from steward.home import Home
from steward.memory.recall import forecast_record
from steward.render.blocks import Table
from steward.studies.analyze.result import GENERATED, store
from steward.studies.analyze.run import analyze
from steward.studies.attribution import mistakes_report
from steward.studies.attribution.mistakes import analysis_record, mistake_tests
from steward.studies.attribution.result import rescore
from steward.studies.journal_window import read_window
from tests.support.days import FIRST, run, small_market
from tests.support.scripted_journal import MONDAY, Script

NAMES = "ABCDEF"


def drifting(folder, drifts, days=60):
    script, random = Script(folder), np.random.default_rng(0)
    prices = dict.fromkeys(NAMES, 100.0)
    for _ in range(days):
        prices = {s: p * (1 + drifts.get(s, 0) + random.normal(0, 0.01)) for s, p in prices.items()}
        script.close(SPY=100, **prices)
    return script.record()


@pytest.mark.parametrize("drift", [0.007, 0])
def test_a_contradiction_is_found_only_where_its_names_went_wrong(tmp_path, drift):
    window = drifting(tmp_path, {s: -drift if s in "ABC" else drift for s in NAMES})
    said = {
        "technical": dict.fromkeys(NAMES, 0.9),
        "fundamental": {s: -0.3 if s in "ABC" else 0.8 for s in NAMES},
    }

    found = {each.sign: each for each in mistake_tests(window, [said] * 60)}

    for sign in "disagreement", "value_trap":
        assert found[sign].calls == 3 * 55
        assert found[sign].more_often_wrong.days == 55
        assert (found[sign].adjusted_p < 0.05) is bool(drift)
        assert (found[sign].more_often_wrong.low > 0.5) is bool(drift)
    assert (found["distribution"].calls, found["distribution"].adjusted_p) == (0, None)


def test_verdicts_count_once_from_their_close_and_only_on_the_journals_kind_of_prices(tmp_path):
    window = drifting(tmp_path, {"A": 0.05, "B": -0.05})

    def verdict(day, symbol, conclusion, *caveats):
        return SimpleNamespace(date=day, symbol=symbol, verdict=conclusion, caveats=caveats)

    days = [day.day for day in window.days]
    buys = [
        verdict(day, "B" if at % 4 == 0 else "A", Conclusion.BUY) for at, day in enumerate(days)
    ]
    others = [
        verdict(MONDAY, "B", Conclusion.SELL),
        verdict(MONDAY, "A", Conclusion.SELL, GENERATED),
        verdict(MONDAY, "UNPRICED", Conclusion.SELL),
        verdict(MONDAY, "A", Conclusion.HOLD),
        verdict(MONDAY - timedelta(9), "A", Conclusion.SELL),
    ]

    found = analysis_record(window, [*buys, *buys, *others]).hit_rates

    buy, sell = found[Conclusion.BUY], found[Conclusion.SELL]
    assert (buy.calls, buy.rate) == (55, pytest.approx(41 / 55))
    assert 0.5 < buy.low < buy.rate < buy.high
    assert (sell.calls, sell.rate, sell.low) == (1, 1, None)


def test_what_a_record_cannot_answer_is_called_not_measurable(tmp_path):
    shown = mistakes_report.blocks(rescore(drifting(tmp_path, {}, days=3)))

    (table,) = (block for block in shown if isinstance(block, Table))
    assert [row[3] for row in table.rows] == ["not measurable"] * 4
    assert sum(getattr(b, "text", "").startswith("Not measurable") for b in shown) == 2


def test_a_panels_weights_and_a_stored_analysis_reach_the_command(tmp_path):
    data, last = small_market(tmp_path / "data", stocks=3).folder, date(2025, 2, 4)
    home = run(tmp_path / "home", data, last=last, settings={"desk": "panel"})
    with home.journal() as journal:
        window = read_window(journal)
        weights = {each.role: each.weights for each in rescore(window).analyst_weights}
        record = forecast_record(journal, last)
    symbol = next(symbol for symbol in window.matrix.bars if symbol != "SPY")
    analysis = analyze(Home(tmp_path / "none"), symbol, data=data, day=FIRST)
    store(replace(analysis, verdict=Conclusion.BUY), home.path)

    shown = CliRunner().invoke(app, ["rescore", "--home", str(home.path)], env={"COLUMNS": "200"})

    assert list(weights["technical"]) == [date(2025, 1, 31), last]
    latest = {role: own[last] for role, own in weights.items()}
    assert latest == {role: analyst_weight(role, record) for role in PANEL.analysts}
    assert set(latest.values()) != {1}
    lines = [line.split() for line in shown.output.splitlines()]
    assert [str(last), *(f"{weight:.2f}" for weight in latest.values())] in lines
    assert any(line[:3] == ["Buy", "1", "1"] for line in lines)
