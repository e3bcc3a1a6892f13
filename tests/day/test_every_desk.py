"""Every desk through whole days of the generated market, under the independent checker."""

from datetime import date, timedelta

import pytest
from sqlmodel import select

from steward.agents.desks.catalogue import DESKS
from steward.agents.inputs import DeskInputs
from steward.core.reasons import Reason
from steward.data.files.folder import DataFolder
from steward.data.generated.market import write_market
from steward.errors import InputError
from steward.home import Home
from steward.journal.records import MindKind, Outcome, Step
from steward.journal.tables import AdjustmentRow, CallRow, FillRow, SourceRow, TargetRow
from steward.market.calendar import Calendar
from steward.market.clock import SimulatedClock
from steward.operations.simulate import simulate
from steward.settings import validated
from steward.studies.analyze.run import analyze
from tests.support.checker import check_home
from tests.support.model_server import ModelServer

FIRST, LAST = date(2025, 2, 18), date(2025, 2, 21)
RIVALS = pytest.mark.parametrize("desk", ["single", "debate", "panel", "quartet"])


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("market")
    write_market(folder, seed=1, first=FIRST, last=LAST, stocks=10, crash=False)
    return DataFolder(folder)


def new_home(path, **settings):
    home = Home(path, validated(settings, "the test"))
    home.create()
    return home


def rows(home, table, *conditions):
    with home.journal() as journal:
        return journal.all(select(table).where(*conditions))


@RIVALS
def test_it_trades_with_rules_and_the_market_feeds_every_role(desk, data, tmp_path):
    home = new_home(tmp_path / "home", desk=desk, desks={"candidates": 8})
    simulate(home, data, FIRST, LAST, seed=1)
    assert check_home(home.path, data.path)["purchases"]
    reported = {call.role for call in rows(home, CallRow, CallRow.outcome == Outcome.REPORTED)}
    assert {role.name for role in DESKS[desk].roles} <= reported
    assert rows(home, CallRow, CallRow.outcome == Outcome.FAILED) == []


def enthusiast(request):
    """Likes whatever it is shown."""
    report = request.default()
    if request.role == "generalist":
        symbol = next(row["symbol"] for row in request.brief["candidates"] if row["leverage"] == 1)
        return report | {"targets": [t for t in report["targets"] if t["symbol"] == symbol]}
    liking = {"stance": "bullish", "direction": "bullish", "side": "bullish", "action": "buy"}
    liking |= {"score": 8, "confidence": 0.8}
    return report | {name: value for name, value in liking.items() if name in report}


@RIVALS
def test_it_trades_a_day_through_a_model(desk, data, tmp_path, monkeypatch):
    with ModelServer(enthusiast) as server:
        for name, value in server.environ.items():
            monkeypatch.setenv(name, value)
        home = new_home(tmp_path / "home", desk=desk, mind="model", desks={"candidates": 1})
        simulate(home, data, FIRST, FIRST, seed=1)
    assert check_home(home.path, data.path)["purchases"] == 1
    calls = rows(home, CallRow, CallRow.step == Step.MORNING, CallRow.outcome != Outcome.ABSTAINED)
    assert {(call.mind, call.outcome) for call in calls} == {(MindKind.MODEL, Outcome.REPORTED)}
    assert all(server.asked(call.role) for call in calls)


@pytest.fixture(scope="module")
def panels_choice(data, tmp_path_factory):
    home = new_home(tmp_path_factory.mktemp("home"), desk="panel")
    simulate(home, data, FIRST, FIRST, seed=1)
    return rows(home, FillRow)[0].fill.symbol


@pytest.mark.parametrize(("hours", "refused"), [(1, True), (3, False), (-1, False)])
def test_an_analysis_under_two_hours_earlier_blocks_the_panels_purchase(
    hours, refused, panels_choice, data, tmp_path
):
    home = new_home(tmp_path / "home", desk="panel")
    clock = SimulatedClock(Calendar().session(FIRST).open - timedelta(hours=hours))
    analyze(home, panels_choice, data=data.path, day=FIRST, clock=clock)
    simulate(home, data, FIRST, FIRST, seed=1)
    too_soon = [
        a.symbol for a in rows(home, AdjustmentRow, AdjustmentRow.reason == Reason.TOO_SOON)
    ]
    assert too_soon == [panels_choice] * refused
    assert (panels_choice in {row.fill.symbol for row in rows(home, FillRow)}) is not refused


def test_yesterdays_look_counts_against_a_longer_rest(data, tmp_path):
    guards = {"min_hours_between_analyses": 30, "max_trades_per_day": 1}
    home = new_home(tmp_path / "home", desk="panel", guards=guards)
    simulate(home, data, FIRST, FIRST + timedelta(1), seed=1)
    refused = rows(home, AdjustmentRow, AdjustmentRow.reason == Reason.TOO_SOON)
    assert {(a.day, a.detail) for a in refused} == {(FIRST + timedelta(1), "24.0 hours ago")}


def test_a_users_factor_reaches_the_panel_through_the_record(data, panels_choice, tmp_path):
    others = [symbol for symbol in data.daily if symbol != panels_choice]
    lines = [f"2025-02-14,{s},{n}" for n, s in enumerate([panels_choice, *others])]
    file = tmp_path / "scores.csv"
    file.write_text("\n".join(["date,symbol,score", *lines, f"{FIRST},{panels_choice},99"]))
    home = new_home(tmp_path / "home", desk="panel", desks={"factor_file": file})
    simulate(home, data, FIRST, FIRST, seed=1)
    assert panels_choice not in {row.symbol for row in rows(home, TargetRow)}
    assert [row.ok for row in rows(home, SourceRow, SourceRow.source == "factor file")] == [True]
    with home.journal() as journal:
        (known,) = journal.recorded_input(FIRST, Step.MORNING, DeskInputs).evidence.factor
    assert known.scores[panels_choice] == 0


def test_a_missing_factor_file_is_refused_before_any_trade(data, tmp_path):
    home = new_home(tmp_path / "home", desk="panel", desks={"factor_file": "absent.csv"})
    with pytest.raises(InputError, match=r"desks\.factor_file names absent\.csv"):
        simulate(home, data, FIRST, FIRST, seed=1)
