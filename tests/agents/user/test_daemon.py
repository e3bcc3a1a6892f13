from datetime import timedelta

import pytest

from steward.day.live import open_connections
from steward.errors import InputError
from steward.journal.records import Outcome
from steward.journal.tables import CallRow
from steward.scheduler.daemon import Daemon
from tests.support.live_home import MONDAY, after_open, live_home, small_market
from tests.support.user_desks import write


def test_the_daemon_trades_rows_that_are_written_while_it_runs(tmp_path):
    stock = next(s for s, about in small_market().instruments.items() if not about.is_fund)
    tuesday = MONDAY + timedelta(1)
    with live_home(tmp_path, after_open(MONDAY, 0), 'desk = "targets.csv"') as live:
        with live.lanes() as lanes:
            lanes.go(after_open(MONDAY, 5))
            write(live.home.path / "targets.csv", f"date,symbol,weight\n{MONDAY},{stock},0.05\n")
            lanes.go(after_open(MONDAY, 10))
            assert live.held() == {}
            lanes.go(after_open(tuesday, 5), 60)
        missing, read = live.rows(CallRow, role="desk")
        assert (missing.outcome, read.outcome) == (Outcome.FAILED, Outcome.REPORTED)
        assert "targets.csv cannot be read" in missing.summary
        assert list(live.held()) == [stock]
        assert live.covered() == live.held()


def test_a_first_start_refuses_a_function_whose_file_is_missing(tmp_path):
    with live_home(tmp_path, after_open(MONDAY, 0), 'desk = "typo.py:propose"') as live:
        connections = open_connections(live.home, live.clock)
        with pytest.raises(InputError, match=r"There is no file .*typo\.py"):
            Daemon(live.home, live.journal, live.clock, connections, lambda: True)
