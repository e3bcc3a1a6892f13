"""A fault that lasts is alerted again each day, and stops the dead-man ping."""

import shutil
from datetime import timedelta
from types import SimpleNamespace

from steward.core.plan import Stage
from steward.core.reasons import Reason
from steward.day.minds import daily_mind
from steward.journal.records import Command, EventKind
from steward.journal.tables import AdjustmentRow, EventRow
from steward.scheduler.lasting_trouble import alert_lasting_trouble
from tests.support.live_home import CALENDAR, MONDAY, after_open, live_home
from tests.support.model_server import ModelServer, Status

DAYS = [MONDAY + timedelta(n) for n in range(5)]


def morning(live, lanes, day):
    """Returns whether the daemon would ping after that day's plan."""
    lanes.go(after_open(day, 5))
    for _ in range(2):
        alert_lasting_trouble(live.journal, CALENDAR, live.clock)
    status = live.status()
    assert status.is_alive
    return status.is_well


def test_three_sessions_of_failed_models_alert_daily_until_a_plan_is_made(tmp_path):
    fault = Status(400, "Your credit balance is too low.")
    with (
        ModelServer(lambda request: fault) as models,
        live_home(tmp_path, after_open(MONDAY, 5), 'mind = "model"', **models.environ) as live,
        live.lanes(mind=daily_mind(live.home, live.journal)) as lanes,
    ):
        assert [morning(live, lanes, day) for day in DAYS[:4]] == [True, True, False, False]
        fault = None
        assert morning(live, lanes, DAYS[4])
        assert [row.day for row in live.rows(EventRow, kind=EventKind.CANNOT_BUY)] == DAYS[2:4]
        assert live.receiver.text.count("prevented every purchase") == 2


def test_a_pause_is_no_fault_but_a_broker_that_refuses_every_purchase_is(tmp_path):
    with live_home(tmp_path, after_open(MONDAY, 5)) as live, live.lanes() as lanes:
        live.command(Command.PAUSE)
        assert all(morning(live, lanes, day) for day in DAYS[:3]) and not live.held()
        cut = {"symbol": "SPY", "stage": Stage.SIZER, "weight_before": 0.1, "weight_after": 0}
        for day in DAYS[:3]:
            refusal = {"day": day, "at": live.clock.now(), "reason": Reason.BROKER_REFUSED}
            live.journal.add(AdjustmentRow(**refusal, **cut))
        assert not live.status().is_well and "broker refused" in str(live.status().problems)


def test_downtime_is_no_fault(tmp_path):
    with live_home(tmp_path, after_open(MONDAY, 5)) as live:
        with live.lanes() as lanes:
            lanes.go(live.clock.now())
        live.clock.advance_to(after_open(DAYS[4], -120))
        with live.lanes() as lanes:
            lanes.go(live.clock.now())
            assert live.steps("missed").count("morning") == 3 and live.status().is_well


def test_a_nearly_full_disk_alerts_daily_until_there_is_room(tmp_path, monkeypatch):
    with live_home(tmp_path, after_open(MONDAY, 5)) as live, live.lanes() as lanes:
        with monkeypatch.context() as patch:
            patch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=120_000_000))
            assert [morning(live, lanes, day) for day in DAYS[:2]] == [False, False]
        assert morning(live, lanes, DAYS[2])
        assert live.receiver.text.count("nearly full, with 120 MB free") == 2
