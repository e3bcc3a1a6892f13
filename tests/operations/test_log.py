import csv
import io
import json
from datetime import date, datetime

import pytest
from typer.testing import CliRunner

from steward.cli.main import app
from steward.errors import InputError
from steward.operations.day_log import day_log
from steward.operations.exports import write_csv
from steward.operations.known_symbols import did_you_mean
from steward.operations.why import why
from tests.support.days import FIRST, LAST, Scripted, run, small_market
from tests.support.environment import steward

HOSTILE = "[bold red]x[/] \x1b[2J\x1b]0;owned\x07 \u202egnp"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    def hostile(question, report):
        return report.model_copy(update={"narrative": HOSTILE})

    folder = tmp_path_factory.mktemp("reading")
    data, settings = small_market(folder / "data").folder, {"desks": {"shortlist": 4}}
    return run(folder / "home", data, mind=Scripted(news=hostile), settings=settings)


def printed(home, *arguments):
    result = CliRunner().invoke(
        app, [*map(str, arguments), "--home", str(home.path)], catch_exceptions=False
    )
    assert result.exit_code == 0
    return result.stdout


def exported(home, table):
    return list(csv.DictReader(io.StringIO(printed(home, "export", table))))


def test_the_log_follows_each_target_to_its_fill_stop_and_grade(home):
    log = json.loads(printed(home, "log", FIRST, "--json"))
    symbol = log["close"]["positions"][0]["symbol"]
    assert symbol in [target["symbol"] for target in log["targets"] if target["weight"]]
    kinds = [line["kind"] for line in log["lines"] if line["symbol"] == symbol]
    way = ["opinion", "target", "goal", "order", "fill", "stop", "grade"]
    assert [kind for kind in dict.fromkeys(kinds) if kind in way] == way
    assert log["failures"] == []


def test_the_log_labels_rules_and_generated_prices(home):
    text = " ".join(printed(home, "log").split())
    assert f"{LAST} (backtest on generated prices" in text
    assert "technical (rule)" in text


def test_an_agents_words_cannot_drive_the_terminal(home):
    text = printed(home, "log", FIRST)
    assert "[bold red]x[/]" in text
    assert not {"\x1b", "\x07", "\u202e"} & set(text)


def test_a_day_that_was_not_traded_names_its_neighbours(home):
    with home.journal() as journal, pytest.raises(InputError, match="2025-01-24 or 2025-01-27"):
        day_log(journal, date(2025, 1, 25))


def test_why_tells_what_became_of_a_holding(home):
    sale = next(row for row in exported(home, "fills") if row["cause"] == "stop")
    with home.journal() as journal:
        result = why(journal, sale["symbol"].lower(), date.fromisoformat(sale["time"][:10]), 99)
    assert result.chapters[0].answer.startswith("Bought by the manager")
    assert "Sold by its stop" in result.chapters[-1].answer
    assert result.realised_profit != 0
    assert "Sold by its stop" in printed(home, "why", sale["symbol"], "--earlier", 99)


def test_why_says_why_a_name_was_not_bought(home):
    with home.journal() as journal:
        log = day_log(journal, FIRST)
        rated = {line.symbol for line in log.lines if line.by == "technical"}
        unrated = min({"INVRZ", "SPY"} - rated)
        assert "the screen" in why(journal, unrated, FIRST).chapters[-1].answer
        with pytest.raises(InputError, match="Did you mean ZORWC"):
            why(journal, "ZORW")


def test_every_symbol_that_is_equally_near_is_suggested():
    assert did_you_mean("APPL", ["PYPL", "AAPL", "MSFT"]) == "Did you mean AAPL or PYPL?"
    assert did_you_mean("XOM", ["PYPL", "AAPL"]) == ""


def test_the_exports_add_up(home):
    fills, days, positions = (exported(home, table) for table in ("fills", "days", "positions"))
    assert all(datetime.fromisoformat(fill["time"]).tzinfo for fill in fills)
    sign = {"buy": -1, "sell": 1}
    flow = sum(
        sign[f["side"]] * int(f["shares"]) * float(f["price"]) - float(f["fee"]) for f in fills
    )
    assert float(days[-1]["cash"]) == pytest.approx(100_000 + flow)
    assert all(row["stop_shares"] == row["shares"] and row["stop_price"] for row in positions)


def test_a_formula_is_exported_as_text():
    stream = io.StringIO()
    write_csv([["=cmd|' /C calc'!A0", -5, "A"]], stream)
    assert stream.getvalue() == "'=cmd|' /C calc'!A0,-5,A\n"


@pytest.mark.parametrize(
    ("arguments", "message"), [(["log"], "There is no home"), (["why", "a;b"], "is not a symbol")]
)
def test_bad_input_names_its_cause(arguments, message):
    with pytest.raises(InputError, match=message):
        CliRunner().invoke(app, arguments, catch_exceptions=False)


def test_bad_input_is_one_message_and_status_2():
    result = steward("log", "4/4/25")
    assert (result.returncode, result.stdout) == (2, "")
    assert "like 2025-04-04" in result.stderr
    assert len(result.stderr.splitlines()) == 1
