from datetime import UTC, date, datetime

import pytest

from steward.data.files.folder import DataFolder
from steward.data.live import SourceClients
from steward.data.pull import pull_bars, pull_macro
from steward.data.settings import SourceSettings
from steward.market.bars import Bar
from steward.market.calendar import Calendar
from steward.market.clock import SimulatedClock
from steward.market.evidence import CASH_RATE_SERIES, MACRO_SERIES
from steward.market.universe import DEFAULT_UNIVERSE
from tests.support.sources import ENVIRON, ERROR_PAGE, Reply, SourceServer
from tests.support.yahoo import YahooSession

NOW = datetime(2025, 4, 11, 12, tzinfo=UTC)
INSTRUMENTS = {symbol: DEFAULT_UNIVERSE[symbol] for symbol in ("BRK-B", "SQQQ")}
HISTORY = {
    date(2025, 3, 3): Bar(400.25, 410, 390, 404, 1000),
    date(2025, 4, 8): Bar(404, 412, 400, 408, 1100, dividend=0.8),
    date(2025, 4, 9): Bar(102, 104, 101, 103, 5000, split=4),
    date(2025, 4, 10): Bar(103, 106, 102, 105, 900),
}


@pytest.fixture
def session():
    with YahooSession() as session:
        session.history = dict.fromkeys(INSTRUMENTS, HISTORY)
        yield session


@pytest.fixture
def root(tmp_path):
    return tmp_path / "data"


@pytest.fixture
def pull(session, root, tmp_path):
    yahoo = SourceClients(SourceSettings(), SimulatedClock(NOW), tmp_path).yahoo(
        Calendar(), session
    )

    def pull(through=date(2025, 4, 10), since=None):
        results = pull_bars(root, yahoo, INSTRUMENTS, since, through)
        return {each.name: each.failure or each.added for each in results}

    return pull


def test_a_folder_updated_across_a_split_reads_back_as_traded(pull, root):
    assert pull(through=date(2025, 4, 8)) == {"BRK-B": 2, "SQQQ": 2}
    assert pull(since=date(2025, 4, 10)) == {"BRK-B": 2, "SQQQ": 2}
    assert pull() == {"BRK-B": 0, "SQQQ": 0}
    folder = DataFolder(root)
    assert {day: folder.daily["BRK-B"].on(day) for day in HISTORY} == HISTORY
    assert folder.instruments == INSTRUMENTS


def test_an_earlier_start_fills_in_history(pull):
    assert pull(since=date(2025, 4, 9))["SQQQ"] == 2
    assert pull(since=date(2025, 1, 1))["SQQQ"] == 2


def test_one_failing_symbol_costs_the_others_nothing(pull, session, root):
    session.faults["BRK-B"] = Reply(ERROR_PAGE)
    results = pull()
    assert "Yahoo" in results["BRK-B"]
    assert results["SQQQ"] == 4
    assert [path.name for path in (root / "bars").iterdir()] == ["SQQQ.csv"]


def test_the_users_own_prices_and_labels_are_left_alone(pull, root):
    (root / "bars").mkdir(parents=True)
    adjusted = "date,open,high,low,close,volume\n2025-03-03,99,99,99,99,1\n"
    (root / "bars" / "BRK-B.csv").write_text(adjusted)
    (root / "symbols.csv").write_text("symbol,name,sector,kind,leverage\nSQQQ,Mine,Hedges,etf,-3\n")
    assert "left alone" in pull()["BRK-B"]
    assert (root / "bars" / "BRK-B.csv").read_text() == adjusted
    assert DataFolder(root).instruments["SQQQ"].sector == "Hedges"


def test_series_read_back_and_keep_rows_that_fred_has_dropped(pull, root, tmp_path):
    pull()
    (root / "macro").mkdir()
    (root / "macro" / "DGS10.csv").write_text("observation_date,DGS10\n2025-03-02,4.92\n")
    with SourceServer() as server:
        server.series = {name: [("2025-03-03", "4.16", "2025-03-04")] for name in MACRO_SERIES}
        fred = SourceClients(server.settings(), SimulatedClock(NOW), tmp_path).fred(ENVIRON)
        failed = [each.name for each in pull_macro(root, fred, None, NOW) if each.failure]
    assert failed == [CASH_RATE_SERIES]
    assert [each.value for each in DataFolder(root).macro.series("DGS10", NOW, 5)] == [4.92, 4.16]
