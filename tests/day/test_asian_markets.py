"""Hong Kong and Shanghai, as a user with a folder of price files meets them."""

import csv
import io
import json
from datetime import date
from pathlib import Path

import pytest
from typer.testing import CliRunner

from steward.cli.main import app
from steward.errors import InputError
from steward.home import Home
from steward.market.calendar import Calendar
from steward.studies.analyze.run import analyze

DAY, NEXT = date(2025, 4, 1), date(2025, 4, 2)


def write_prices(exchange, levels, fall=0.0):
    """Each symbol climbs to its level by DAY, and loses `fall` during that day."""
    Path("prices").mkdir(exist_ok=True)
    days = [s.day for s in Calendar(exchange).sessions(date(2024, 5, 2), NEXT)]
    for symbol, level in levels.items():
        lines = ["Date,Open,High,Low,Close,Volume"]
        for day in days:
            trend = level * 1.002 ** (day - DAY).days
            start, end = trend * (1 - fall * (day > DAY)), trend * (1 - fall * (day >= DAY))
            lines.append(
                f"{day},{start:.2f},{start * 1.005:.2f},{end * 0.995:.2f},{end:.2f},9000000"
            )
        Path("prices", f"{symbol}.csv").write_text("\n".join(lines))


def settle_in(exchange, more=""):
    Path("steward-home").mkdir()
    Path("steward-home/steward.toml").write_text(f'[market]\nexchange = "{exchange}"\n{more}')


def steward(line):
    result = CliRunner().invoke(app, line.split(), env={"COLUMNS": "200"}, catch_exceptions=False)
    return result.stdout


def words(line):
    return " ".join(steward(line).split())


SIMULATE = f"simulate --data prices --from {DAY} --to {NEXT}"


def test_data_check_takes_the_calendar_from_the_symbols_and_shows_their_lots():
    write_prices("XHKG", {"0700.HK": 400, "0005.HK": 80})
    Path("prices/symbols.csv").write_text("symbol,lot\n0005.HK,400\n")
    found = json.loads(steward("data check prices --json"))
    assert found["exchange"] == "XHKG"
    assert [(s["lot"], s["gaps"]) for s in found["symbols"]] == [(400, []), (100, [])]


def test_asian_prices_are_not_simulated_on_the_new_york_calendar():
    write_prices("XHKG", {"0700.HK": 400})
    with pytest.raises(InputError, match='set exchange = "XHKG"'):
        steward(SIMULATE)
    assert not Path("steward-home").exists()


def test_a_stray_symbol_is_named_by_its_ending_or_its_dates():
    write_prices("XSHG", {"601398.SS": 6, "600036.SS": 40, "601318.SS": 50, "0700.HK": 40})
    write_prices("XNYS", {"AAA": 50})
    with Path("prices/AAA.csv").open("a") as file:
        file.write("".join(f"\n2025-04-0{n},50,51,49,50,1000" for n in (3, 4, 7)))
    settle_in("XSHG")
    found = json.loads(steward("simulate --data prices --from 2025-04-02 --json"))
    named = {warning["kind"]: warning["names"] for warning in found["cautions"]}
    assert (named["other_market"], named["other_calendar"]) == (["0700.HK"], ["AAA"])


def test_a_lot_that_the_account_cannot_afford_is_explained_in_its_own_currency():
    write_prices("XSHG", {"600519.SS": 1500, "601398.SS": 6})
    settle_in("SSE")
    summary = words(SIMULATE)
    assert "CNY" in summary
    assert "600519.SS: never bought, since one board lot is too large for this account" in summary
    assert "a lot of 100 shares costs 150," in words(f"log {DAY}")
    assert "$" not in words("status").replace("US$", "")


def test_in_shanghai_neither_stop_nor_breaker_sells_before_the_next_open():
    write_prices("XSHG", {"601398.SS": 6}, fall=0.09)
    settle_in("XSHG", "[limits]\nmax_daily_loss = 0.002")
    steward(SIMULATE)
    fills = list(csv.DictReader(io.StringIO(steward("export fills"))))
    first_day = next(csv.DictReader(io.StringIO(steward("export days"))))
    assert first_day["breaker_time"]
    assert {f["side"] for f in fills if f["time"] < str(NEXT)} == {"buy"}
    sale = next(f for f in fills if f["side"] == "sell")
    assert sale["time"].startswith(f"{NEXT}T09:30")
    assert float(sale["price"]) < 0.92 * float(fills[0]["price"])


def test_alpaca_keys_are_refused_for_an_analysis_on_another_exchange():
    settle_in("XHKG", 'universe = ["0700.HK"]')
    Path("steward-home/.env").write_text("ALPACA_API_KEY=made-up\nALPACA_SECRET_KEY=made-up\n")
    with pytest.raises(InputError, match="Alpaca does not trade on XHKG"):
        analyze(Home(Path("steward-home")), "0700.HK")
