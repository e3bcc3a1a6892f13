import json
from datetime import UTC, date, datetime
from itertools import count

import pytest

from steward.backup import back_up
from steward.errors import InputError
from steward.home import Home
from steward.journal.commands import leave_command, read_restrictions
from steward.journal.database import Journal
from steward.journal.tables import CallRow, CloseRow, CommandRow
from steward.market.clock import SimulatedClock
from tests.support.checker import check_home
from tests.support.console import serving
from tests.support.days import FIRST, Scripted, run, small_market
from tests.support.live_home import invoke
from tests.support.shadows import comparisons, record

THIRD, MIDDLE, NEXT = date(2025, 1, 23), date(2025, 1, 31), date(2025, 2, 3)
TIGHT = {"limits": {"stop_atr": 1.0, "max_name_weight": 0.05}}
SHADOWS = {"shadows": {"same": {}, "tight": TIGHT, "quartet": {"desk": "quartet"}}}


@pytest.fixture(scope="module")
def market(tmp_path_factory):
    return small_market(tmp_path_factory.mktemp("market") / "data").folder


@pytest.fixture(scope="module")
def alone(market, tmp_path_factory):
    return run(tmp_path_factory.mktemp("alone"), market)


@pytest.fixture(scope="module")
def shadowed(market, tmp_path_factory):
    return run(tmp_path_factory.mktemp("shadowed"), market, settings=SHADOWS)


def test_shadows_leave_the_accounts_record_as_it_was(alone, shadowed):
    assert record(shadowed) == record(alone)
    assert len(record(alone)[0]) > 10


def test_an_empty_shadow_has_the_accounts_fills_and_no_difference(shadowed):
    assert record(shadowed, "same") == record(shadowed)
    same = comparisons(shadowed)["same"]
    assert (same.days, same.difference, same.verdict) == (19, 0, "inconclusive")


@pytest.mark.parametrize("name", ["tight", "quartet"])
def test_a_shadow_has_the_fills_of_a_home_with_its_settings(name, shadowed, market, tmp_path):
    home = run(tmp_path, market, settings=SHADOWS["shadows"][name])
    assert record(shadowed, name) == record(home) != record(shadowed)
    with home.journal() as own, Journal(shadowed.path / "shadows" / name / "journal.db") as shadow:
        assert shadow.values(CallRow.brief_hash) == own.values(CallRow.brief_hash)
    assert check_home(shadowed.path / "shadows" / name, market)["closes"] == 19


def test_a_later_shadow_starts_from_the_accounts_holdings(alone, market, tmp_path):
    run(tmp_path, market, last=MIDDLE)
    home = run(tmp_path, market, settings={"shadows": {"late": {}}})
    assert record(home) == record(alone)
    late = comparisons(home)["late"]
    assert (late.first_day, late.days, late.difference) == (NEXT, 10, 0)
    assert record(home, "late") == record(home, since=NEXT)


def test_changed_settings_start_a_new_record_and_keep_the_old(market, tmp_path):
    run(tmp_path, market, last=THIRD, settings={"shadows": {"a": {}, "gone": {}}})
    before = record(Home(tmp_path), "a")
    home = run(tmp_path, market, last=MIDDLE, settings={"shadows": {"a": TIGHT}})
    assert {name: each.days for name, each in comparisons(home).items()} == {"a": 6}
    ended = comparisons(home, ended=True)
    assert [(ended[n].days, ended[n].days_left_out) for n in ("a.1", "gone")] == [(3, 0)] * 2
    assert record(home, "a.1") == before


class Killed(BaseException):
    pass


def test_a_run_killed_inside_a_shadows_day_resumes_to_the_same_end(shadowed, market, tmp_path):
    def kill(question, report):
        if question.brief.portfolio.mandate.max_name_weight == 0.05 and next(mornings) == 4:
            raise Killed
        return report

    mornings, settings = count(), {"shadows": {"same": {}, "tight": TIGHT}}
    with pytest.raises(Killed):
        run(tmp_path, market, mind=Scripted(portfolio_manager=kill), settings=settings)
    home = run(tmp_path, market, settings=settings)
    for name in None, "same", "tight":
        assert record(home, name) == record(shadowed, name)


def test_a_shadow_that_fails_is_counted_harms_nothing_and_catches_up(shadowed, market, tmp_path):
    def fail(question, report):
        if question.brief.portfolio.mandate.max_name_weight == 0.05 and next(mornings) == 4:
            raise ZeroDivisionError("a bug")
        return report

    mornings, settings = count(), {"shadows": {"same": {}, "tight": TIGHT}}
    home = run(tmp_path, market, mind=Scripted(portfolio_manager=fail), settings=settings)
    tight = comparisons(home)["tight"]
    assert tight.failure == "ZeroDivisionError: a bug"
    assert (tight.days, tight.days_left_out) == (4, 15)
    assert record(home) == record(home, "same") == record(shadowed)
    run(tmp_path, market, settings=settings)
    assert record(home, "tight") == record(shadowed, "tight")
    assert comparisons(home)["tight"] == comparisons(shadowed)["tight"]


def test_the_operators_pause_reaches_a_shadow_and_the_accounts_drawdown_does_not(market, tmp_path):
    settings = {"limits": {"max_drawdown": 0.001}}
    settings["shadows"] = {"deep": {"limits": {"max_drawdown": 0.5}}}
    home = run(tmp_path, market, last=MIDDLE, settings=settings)
    with home.journal() as account, Journal(tmp_path / "shadows/deep/journal.db") as shadow:
        assert "max_drawdown" in read_restrictions(account).paused
        assert read_restrictions(shadow).paused is None
        now = account.latest(CloseRow).at
        leave_command(account, CommandRow(day=MIDDLE, at=now, command="pause", reason="away"))
        run(tmp_path, market, last=NEXT, settings=settings)
        assert read_restrictions(shadow).paused == "away"


def test_a_backup_holds_the_shadows(shadowed, tmp_path):
    back_up(shadowed, tmp_path / "copy")
    assert comparisons(Home(tmp_path / "copy")) == comparisons(shadowed)


def test_the_console_shows_each_shadow(shadowed):
    with serving(shadowed) as client:
        assert "Shadow same: +0.0 bp a day" in client.get("/research").text
        assert "limits.stop_atr = 1.0" in client.get("/research/shadows").text
        assert client.get("/api/v1/shadows").json()["shadows"][1]["difference"] == 0


def test_commands_read_a_shadow(shadowed):
    def output(*words):
        return invoke(*words, home=shadowed, clock=SimulatedClock(datetime.now(UTC))).stdout

    listed = json.loads(output("shadows", "--json"))["shadows"]
    assert [each["name"] for each in listed] == ["quartet", "same", "tight"]
    assert {"days", "difference", "low", "high", "verdict"} <= listed[0].keys()
    assert "limits.stop_atr = 1.0" in output("shadows")
    symbol = record(shadowed, "tight")[0][0][1]
    for words in ("export", "fills"), ("log", FIRST), ("why", symbol), ("report", "--json"):
        assert output(*words, "--shadow", "tight") != output(*words)
    assert output("export", "fills", "--shadow", "same") == output("export", "fills")
    with pytest.raises(InputError, match="Use one of: quartet, same, tight"):
        output("log", "--shadow", "..")
