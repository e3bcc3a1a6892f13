"""The audit of a finished simulation passes a true record and fails each doctored one."""

import shutil
import sqlite3
from contextlib import closing
from datetime import date

import pytest

from steward.data.generated.market import write_market
from steward.day.simulation import open_data
from steward.home import Home
from steward.operations.simulate import simulate
from tests.support.checker import check_home

FIRST, LAST = date(2024, 1, 2), date(2024, 1, 9)
DIVIDEND = 0.05
A_PURCHASE = "id = (select min(id) from fills)"


def fills(field, value, where="true"):
    return f"update fills set fill = json_set(fill, '$.{field}', {value}) where {where}"


def last_close(field, value):
    change = f"snapshot = json_set(snapshot, '$.{field}', {value})"
    return f"update closes set {change} where day = '{LAST}'"


DOCTORED = {
    "cash .* recomputed": fills("fee", "'9'", A_PURCHASE),
    "positions .* recomputed": f"delete from fills where {A_PURCHASE}",
    "equity .* recomputed": last_close("equity", "'1'"),
    "short": fills("side", "'sell'", A_PURCHASE),
    "negative cash": fills("shares", 99999),
    "max_name_weight": fills("shares", "fill ->> 'shares' * 5"),
    "max_sector_weight": fills("shares", "fill ->> 'shares' * 9"),
    "max_net_exposure": fills("shares", "fill ->> 'shares' * 15"),
    "risks": """update orders set "order" = json_set("order", '$.ticket.stop', '1')""",
    "after the breaker": "update breaker_checks set tripped = 1 where at like '% 14:30:00%'",
    "is bare": last_close("positions[0].stop_shares", 1),
    "stop fell": last_close("positions[0].stop_price", "'1'"),
    "no close": "delete from closes where id = 2",
}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    write_market(
        folder / "data", seed=1, first=FIRST, last=LAST, stocks=4, crash=False, documents=False
    )
    for path in (folder / "data" / "bars").iterdir():
        header, *rows, last = path.read_text().splitlines()
        lines = [f"{header},dividend", *(f"{row},0" for row in rows), f"{last},{DIVIDEND}"]
        path.write_text("\n".join(lines))
    home = Home(folder / "home")
    home.create()
    simulate(home, open_data(folder / "data", home.settings.market), FIRST, LAST, 1)
    return folder


def test_a_true_record_passes(finished):
    checked = check_home(finished / "home", finished / "data")
    assert checked["closes"] == 6
    assert checked["purchases"] > 0
    assert checked["dividends"] > 0


def doctor(finished, home, statement):
    shutil.copy(finished / "home" / "journal.db", home)
    with closing(sqlite3.connect(home / "journal.db")) as journal, journal:
        triggers = journal.execute("select name from sqlite_master where type = 'trigger'")
        for (name,) in triggers.fetchall():
            journal.execute(f"drop trigger {name}")
        journal.execute(statement)


@pytest.mark.parametrize("finding", DOCTORED)
def test_a_doctored_record_fails(finished, tmp_path, finding):
    doctor(finished, tmp_path, DOCTORED[finding])
    with pytest.raises(AssertionError, match=finding):
        check_home(tmp_path, finished / "data")


def test_a_stop_may_fall_by_a_dividend_and_not_a_cent_more(finished, tmp_path):
    def lower_by(amount):
        before = """(select snapshot ->> '$.positions[0].stop_price' from closes
            order by id desc limit 1 offset 1)"""
        lowered = f"printf('%.2f', {before} - {amount})"
        doctor(finished, tmp_path, last_close("positions[0].stop_price", lowered))

    lower_by(DIVIDEND)
    check_home(tmp_path, finished / "data")
    lower_by(DIVIDEND + 0.01)
    with pytest.raises(AssertionError, match="stop fell"):
        check_home(tmp_path, finished / "data")
