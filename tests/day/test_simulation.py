import csv
import io
import json
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import date

import pytest

from steward.errors import InputError
from steward.operations import exports
from tests.support.checker import check_home
from tests.support.days import FIRST, LAST, Scripted, run, small_market
from tests.support.environment import clean_environment, real_data, steward

MIDDLE = date(2025, 1, 31)


@pytest.fixture(scope="module")
def market(tmp_path_factory):
    return small_market(tmp_path_factory.mktemp("market") / "data")


@pytest.fixture(scope="module")
def finished(market, tmp_path_factory):
    return run(tmp_path_factory.mktemp("finished"), market.folder)


def record(home):
    with home.journal() as journal:
        return [list(table(journal)) for table in (exports.fills, exports.days, exports.positions)]


def rows(home, query):
    with closing(sqlite3.connect(home.journal_path)) as connection:
        return connection.execute(query).fetchall()


def test_an_independent_checker_agrees_with_the_record(finished, market):
    checked = check_home(finished.path, market.folder)
    assert checked["closes"] == 19
    assert len(record(finished)[0]) > 10


def test_each_step_runs_once_a_day(finished):
    counts = rows(finished, "SELECT COUNT(*) FROM steps WHERE status = 'done' GROUP BY day, step")
    assert set(counts) == {(1,)}
    assert rows(finished, "SELECT COUNT(*) FROM steps WHERE step = 'morning'") == [(2 * 19,)]


def test_the_same_seed_gives_the_same_fills_and_another_seed_does_not(finished, market, tmp_path):
    assert record(run(tmp_path / "same", market.folder)) == record(finished)
    assert record(run(tmp_path / "other", market.folder, seed=5))[0] != record(finished)[0]


def test_a_finished_simulation_carries_on_to_a_later_day(finished, market, tmp_path):
    run(tmp_path, market.folder, last=MIDDLE)
    assert record(run(tmp_path, market.folder)) == record(finished)


def test_carrying_on_needs_no_first_day(finished, market, tmp_path):
    run(tmp_path, market.folder, last=MIDDLE)
    assert record(run(tmp_path, market.folder, first=None)) == record(finished)


def test_running_it_again_changes_nothing(finished, market):
    before = rows(finished, "SELECT COUNT(*) FROM steps")
    assert rows(run(finished.path, market.folder), "SELECT COUNT(*) FROM steps") == before


def test_a_killed_simulation_resumes_and_ends_the_same(finished, market, tmp_path):
    # The process kills itself in the middle of a day's transaction.
    script = f"""
import os, signal, sys
from pathlib import Path
sys.path[:0] = {sys.path!r}
from tests.support.days import Scripted, run
def die(question, report):
    if question.brief.day.isoformat() == "{MIDDLE}":
        os.kill(os.getpid(), signal.SIGKILL)
    return report
run(Path("home"), Path({str(market.folder)!r}), mind=Scripted(position_reviewer=die))
"""
    killed = subprocess.run([sys.executable, "-c", script], env=clean_environment(), check=False)
    assert killed.returncode == -signal.SIGKILL
    assert record(run(tmp_path / "home", market.folder)) == record(finished)


def test_a_resumed_step_does_not_ask_again_what_was_already_answered(finished, market, tmp_path):
    def interrupt(question, report):
        if question.brief.day == MIDDLE:
            raise KeyboardInterrupt
        return report

    # With models, every answer is committed as it arrives.
    paid = {"settings": {"mind": "model"}}
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path, market.folder, mind=Scripted(portfolio_manager=interrupt), **paid)
    resumed = Scripted()
    home = run(tmp_path, market.folder, mind=resumed, **paid)
    assert resumed.asked[0].role.name == "portfolio_manager"
    assert resumed.asked[0].brief.day == MIDDLE
    assert record(home) == record(finished)


def rewrite(path, change):
    table = list(csv.DictReader(io.StringIO(path.read_text())))
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, table[0])
        writer.writeheader()
        writer.writerows(row | change(row) for row in table)


def test_changing_data_after_a_moment_changes_nothing_before_it(finished, market, tmp_path):
    data, day = shutil.copytree(market.folder, tmp_path / "data"), str(MIDDLE)

    def later_prices(row):
        if row["date"] == day:  # Only the open of that day is known in the morning.
            return {"low": float(row["low"]) * 0.9, "close": float(row["low"]) * 0.92}
        return {
            k: float(row[k]) * 0.9 for k in ("open", "high", "low", "close") if row["date"] > day
        }

    for path in (data / "bars").iterdir():
        rewrite(path, later_prices)
    for path in (data / "macro").iterdir():
        rewrite(path, lambda row, p=path: {p.stem: 77} if row["observation_date"] >= day else {})
    rewrite(
        data / "news" / "headlines.csv",
        lambda row: {"headline": "Fraud probe"} if row["published_utc"] > f"{day}T14:36" else {},
    )
    changed = run(tmp_path / "home", data)

    moment = f"{day} 14:35:01"
    for query in (
        "SELECT at, role, brief_hash, report FROM calls",
        "SELECT at, name, document_hash FROM inputs",
        "SELECT at, decision FROM decisions",
        "SELECT at, fill FROM fills",
    ):
        before = rows(finished, f"{query} WHERE at < '{moment}' ORDER BY id")
        assert before
        assert rows(changed, f"{query} WHERE at < '{moment}' ORDER BY id") == before
        assert rows(changed, query) != rows(finished, query)


@pytest.mark.parametrize(
    ("change", "named"), [({"seed": 9}, "seed"), ({"first": date(2025, 1, 2)}, "first day")]
)
def test_another_simulation_is_not_mixed_into_a_home(finished, market, change, named):
    before = record(finished)
    with pytest.raises(InputError, match=f"differs in its {named}.*--home"):
        run(finished.path, market.folder, **change)
    assert record(finished) == before


def test_a_second_writer_is_refused_and_readers_are_not(finished, market):
    with finished.sole_writer():
        with pytest.raises(InputError, match="already trading"):
            run(finished.path, market.folder)
        assert record(finished)[0]


def test_dates_outside_the_data_are_refused_with_its_range(market, tmp_path):
    with pytest.raises(InputError, match=f"to {LAST}: choose dates inside"):
        run(tmp_path, market.folder, first=date(2026, 1, 5), last=date(2026, 2, 5))


@pytest.mark.parametrize("exchange", ["XHKG", "XSHG"])
def test_asian_markets_trade_in_board_lots_around_the_lunch_break(exchange, tmp_path):
    first, last = date(2025, 3, 3), date(2025, 3, 21)
    data = small_market(tmp_path / "data", exchange=exchange, first=first, last=last).folder
    settings = {"market": {"exchange": exchange}, "simulation": {"starting_cash": 5_000_000}}
    home = run(tmp_path / "home", data, first, last, settings=settings)
    check_home(home.path, data)
    fills = record(home)[0][1:]
    assert fills
    assert all(
        time.endswith("+08:00") and not "12:00" <= time[11:16] < "13:00" for time, *_ in fills
    )
    assert all(shares % 100 == 0 for _, _, _, shares, *_ in fills)
    if exchange == "XSHG":
        bought = {(time[:10], symbol) for time, symbol, side, *_ in fills if side == "buy"}
        first_days = {symbol: min(d for d, s in bought if s == symbol) for _, symbol in bought}
        assert all(first_days[s] < time[:10] for time, s, side, *_ in fills if side == "sell")


def test_a_raw_split_is_no_crash(tmp_path):
    data = real_data("samples", "unadjusted")
    home = run(tmp_path, data, date(2020, 8, 24), date(2020, 9, 1))
    check_home(home.path, data)
    held = {str(day): shares for day, symbol, shares, *_ in record(home)[2] if symbol == "AAPL"}
    assert held["2020-08-31"] >= 3 * held["2020-08-28"] > 0
    assert not any(breaker for *_, breaker in record(home)[1][1:])


def test_the_crash_of_march_2020_breaks_no_limit(tmp_path):
    data = real_data("market")
    home = run(tmp_path, data, date(2020, 2, 18), date(2020, 3, 17))
    assert check_home(home.path, data)["closes"] == 21


def test_the_command_prints_one_json_document(market):
    result = steward(
        "simulate", "--data", market.folder, "--from", FIRST, "--to", "2025-01-23", "--json"
    )
    summary = json.loads(result.stdout)
    assert (summary["days"], summary["start_equity"]) == (3, "100000.00")
    assert summary["evidence"] == "backtest on generated prices"
