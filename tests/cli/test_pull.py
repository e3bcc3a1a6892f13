"""`steward data pull` against loopback. Alpaca's keys are always set, so Yahoo is never asked."""

import json
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pytest
from typer.testing import CliRunner

from steward.cli.main import app
from steward.data.files.folder import DataFolder
from steward.data.pull import PULLED_SERIES
from steward.errors import InputError
from steward.market.bars import Bars
from steward.market.calendar import Calendar
from steward.market.clock import WallClock
from tests.support.alpaca_server import KEY, SECRET, AlpacaServer
from tests.support.sources import ENVIRON, FRED_KEY, SourceServer, report_html

ALPACA = {"ALPACA_API_KEY": KEY, "ALPACA_SECRET_KEY": SECRET}
BARS = Bars(
    np.array(["2025-04-08", "2025-04-09"], "datetime64[D]"),
    *(np.array(pair, float) for pair in ([400, 101], [404, 102], [399, 99], [402, 100], [10, 40])),
    split=np.array([1.0, 4.0]),
    dividend=np.array([0.0, 0.25]),
)


@pytest.fixture
def pull(tmp_path):
    with (
        SourceServer() as sources,
        AlpacaServer(None, WallClock(), Calendar(), {"AAPL": BARS, "SPY": BARS}) as alpaca,
    ):
        alpaca.publish(datetime(2025, 4, 9, 12, tzinfo=UTC), "Apple rises", ["AAPL", "SPY"])
        sources.series = {name: [("2025-04-01", "4.2", "2025-04-02")] for name in PULLED_SERIES}
        sources.company("AAPL", 1).file("10-Q", "2025-05-02T06:00:00", report_html("Up."))
        (tmp_path / "steward.toml").write_text(
            f'[alpaca]\ndata_url = "{alpaca.url}"\n[market]\nuniverse = ["AAPL"]\n'
            f'[sources]\nfred_url = "{sources.url}/fred"\nedgar_url = "{sources.url}"\n'
        )

        def pull(*args, env=None):
            command = ["data", "pull", "data", "--home", ".", "--from", "2025-04-01", *args]
            return CliRunner().invoke(app, command, env=ALPACA | (env or {}))

        yield pull


def test_a_pull_fills_a_folder_that_reads_back_and_holds_no_key(pull, tmp_path):
    result = pull("--json", env=ENVIRON)
    report = json.loads(result.stdout)
    assert (result.exit_code, report["bars_from"], len(report["results"])) == (0, "Alpaca", 15)
    sources, now = DataFolder(tmp_path / "data").sources(), WallClock().now()
    bars = sources.bars.bars(["AAPL"], date(2025, 4, 9), 2)["AAPL"]
    assert [bars.bar(0), bars.bar(1)] == [BARS.bar(0), BARS.bar(1)]
    assert sources.instruments["SPY"].is_fund
    assert [each.value for each in sources.macro.series("DGS10", now, 1)] == [4.2]
    [filing] = sources.companies.filings("AAPL", now - timedelta(days=36_500), now)
    assert sources.companies.excerpts(filing)[0].text == "Up."
    [headline] = sources.news[0].headlines(now - timedelta(days=36_500), now)
    assert (headline.text, headline.symbols) == ("Apple rises", ("AAPL", "SPY"))
    written = "".join(p.read_text() for p in (tmp_path / "data").rglob("*") if p.is_file())
    assert not any(secret in written + result.output for secret in (KEY, SECRET, FRED_KEY))


def test_news_that_is_switched_off_is_pulled_only_when_asked_for(pull, tmp_path):
    with (tmp_path / "steward.toml").open("a") as settings:
        settings.write("alpaca_news = false\n")
    assert pull().exit_code == 0 and not (tmp_path / "data" / "news").exists()
    assert pull("--only", "news").exit_code == 0 and (tmp_path / "data" / "news").exists()


def test_a_failure_is_named_sets_the_status_and_is_tried_again(pull):
    for result in (pull("--symbols", "spy,gone"), pull()):
        assert result.exit_code == 1
        assert "GONE: No bars since 2025-04-01" in result.stdout
        assert "Set FRED_API_KEY to fetch macro too." in result.stdout


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--symbols", "A/../B"], "is not a symbol"),
        (["--only", "macro"], "needs FRED_API_KEY"),
        (["--from", "2999-01-01"], "out of range"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(pull, tmp_path, args, message):
    error = pull(*args).exception
    assert isinstance(error, InputError)
    assert message in str(error)
    assert not (tmp_path / "data").exists()
