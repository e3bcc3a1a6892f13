"""When steps run: odd days, downtime, slowness and failure."""

import time
from datetime import UTC, date, datetime, timedelta

import pytest

from steward.agents.mind import RuleMind
from steward.day.timetable import timetable
from steward.journal.records import Step, StepStatus
from steward.journal.tables import CloseRow, StepRow
from steward.market.calendar import Calendar
from steward.operations.status import Health
from steward.scheduler.step_scheduler import MOST_TRIES
from tests.support.alpaca_server import SECRET
from tests.support.live_home import MONDAY, after_open, live_home

DONE, MISSED, STARTED = StepStatus.DONE, StepStatus.MISSED, StepStatus.STARTED
TUESDAY, THURSDAY = MONDAY + timedelta(1), MONDAY + timedelta(3)


@pytest.fixture
def host_in_asia():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "Asia/Shanghai")
        time.tzset()
        yield
    time.tzset()


def utc(*parts):
    return datetime(2024, *parts, tzinfo=UTC)


def test_a_holiday_has_no_steps_and_a_half_day_closes_early(tmp_path, host_in_asia):
    times = (13, 30), (14, 35), (16, 15), (17, 30), (18, 0), (18, 30)
    with live_home(tmp_path, utc(11, 28, 13)) as live, live.lanes() as lanes:
        lanes.go(utc(11, 28, 15))
        for count, moment in enumerate(utc(11, 29, *each) for each in times):
            lanes.go(moment - timedelta(seconds=1), 0)
            assert len(live.steps(STARTED)) == count
            lanes.go(moment, 0)
            assert len(live.steps(DONE, day=date(2024, 11, 29))) == count + 1
        assert live.rows(CloseRow)[0].snapshot.at == utc(11, 29, 18)


def test_the_premarket_follows_new_york_through_the_change_of_clocks(tmp_path, host_in_asia):
    with live_home(tmp_path, utc(11, 1, 12, 30)) as live, live.lanes() as lanes:
        for moment in utc(11, 1, 12, 30), utc(11, 4, 12, 30), utc(11, 4, 13, 30):
            lanes.go(moment, 0)
        started = live.rows(StepRow, step=Step.PREMARKET, status=STARTED)
        assert [row.at for row in started] == [utc(11, 1, 12, 30), utc(11, 4, 13, 30)]


def test_no_bound_of_the_calendar_is_fixed_at_import():
    calendar = Calendar("XNYS")
    session = calendar.session_after(date(2039, 12, 30))
    assert timetable(session, calendar, 5)[1].start == datetime(2040, 1, 3, 14, 35, tzinfo=UTC)


def test_quotes_that_come_back_let_the_morning_finish_and_leave_no_problem(tmp_path):
    with live_home(tmp_path, after_open(MONDAY, -60)) as live, live.lanes() as lanes:
        lanes.run_due()
        # The breaker's check asks first, then the step for its agents and for its sizer.
        live.alpaca.inject("/v2/stocks/snapshots", 403, {"message": "no"}, times=3)
        lanes.go(after_open(MONDAY, 5))
        assert "quotes" in [source.source for source in live.status().sources if not source.ok]
        lanes.go(after_open(MONDAY, 7))
        assert "morning" in live.steps(DONE)
        assert live.status().health is Health.OK


def test_downtime_is_caught_up_inside_a_window_and_reported_past_it(tmp_path):
    with live_home(tmp_path, after_open(MONDAY, -60)) as live:
        with live.lanes() as lanes:
            lanes.run_due()
        live.clock.advance_to(after_open(THURSDAY, 120))
        with live.lanes() as lanes:
            lanes.go(live.clock.now())
            assert live.status().health is Health.DEGRADED
        assert live.steps(DONE, day=THURSDAY) == ["premarket", "morning"]
        missed = [len(live.steps(MISSED, day=MONDAY + timedelta(n))) for n in range(4)]
        assert missed == [len(Step) - 1, len(Step), len(Step), 0]
        assert live.receiver.text.count("the daemon was not running") == 3


@pytest.mark.parametrize(("minutes", "owed"), [(365, ["close_review"]), (24 * 60 - 120, [])])
def test_nothing_is_missed_from_before_the_first_run(tmp_path, minutes, owed):
    with live_home(tmp_path, after_open(MONDAY, minutes)) as live, live.lanes() as lanes:
        lanes.go(live.clock.now())
        assert (live.steps(DONE), live.steps(MISSED)) == (owed, [])
        assert live.status().health is Health.OK


def test_the_close_and_the_evening_still_run_after_midnight(tmp_path):
    with live_home(tmp_path, after_open(MONDAY, 385)) as live, live.lanes() as lanes:
        lanes.go(after_open(TUESDAY, -7 * 60))
        assert live.steps(DONE, day=MONDAY) == ["close", "evening", "learning"]


def test_a_slow_premarket_does_not_cost_the_morning(tmp_path):
    with live_home(tmp_path, after_open(MONDAY, 1)) as live, live.lanes() as lanes:
        unfinished, run = [], lanes.launch
        lanes.launch = unfinished.append
        lanes.run_due()
        lanes.launch = run
        lanes.go(after_open(MONDAY, 5), 0)
        assert len(unfinished) == 1 and not live.steps(DONE)
        lanes.go(after_open(MONDAY, 11))
        assert live.steps(DONE) == ["morning"] and live.held()


def test_a_step_with_a_bug_is_tried_ever_more_slowly_then_given_up_and_the_day_goes_on(tmp_path):
    def mind(day, step):
        if step is Step.MORNING:
            raise KeyError(f"header {SECRET}")
        return RuleMind()

    with live_home(tmp_path, after_open(MONDAY, 5)) as live, live.lanes(mind=mind) as lanes:
        for minutes in (5, 5.5, 6, 7, 8, 12, 20, *range(36, 220, 30)):
            lanes.go(after_open(MONDAY, minutes), 0)
        tries = live.rows(StepRow, step=Step.MORNING, status=STARTED)
        expected = 5, 6, 8, 12, 20, 36, 66, 96, 126, 156
        assert [row.at for row in tries] == [after_open(MONDAY, n) for n in expected]
        assert len(tries) == MOST_TRIES
        assert (live.steps(MISSED), live.steps(DONE)) == (["morning"], ["premarket", "midday"])
        assert live.receiver.text.count("will be tried again: KeyError") == 1
        assert SECRET not in live.receiver.text + live.rows(StepRow, status=MISSED)[0].detail
        status = live.status()
        assert not status.is_alive and status.last_step.step is Step.MIDDAY


def test_a_morning_that_dies_half_way_asks_no_finished_question_again(tmp_path):
    asked = []

    class Dying(RuleMind):
        def answer(self, question):
            asked.append((question.role.name, question.subject))
            if question.role.name == "portfolio_manager" and asked.count(asked[-1]) == 1:
                raise MemoryError
            return super().answer(question)

    with (
        live_home(tmp_path, after_open(MONDAY, 5)) as live,
        live.lanes(mind=lambda day, step: Dying()) as lanes,
    ):
        lanes.run_due()
        assert live.status().last_step.step is Step.PREMARKET
        lanes.go(after_open(MONDAY, 6))
        assert live.status().last_step.step is Step.MORNING
        assert len(asked) == len(set(asked)) + 1 > 3


def test_a_stalled_broker_uses_up_no_tries_and_shows_in_the_health(tmp_path):
    with live_home(tmp_path, after_open(MONDAY, -60)) as live:
        settings = live.home.settings_path
        settings.write_text(settings.read_text() + "timeout_seconds = 2\n")
        with live.lanes() as lanes:
            lanes.run_due()
            live.alpaca.inject("GET /v2/orders", stall=True)
            live.alpaca.inject("GET /v2/orders", 503, times=2)
            live.alpaca.inject("GET /v2/(positions|account)", 503, times=6)
            lanes.go(after_open(MONDAY, 5), 10)
            assert live.steps(STARTED) == ["premarket"]
            assert "broker has not answered" in live.status().problems[0].message
            lanes.go(after_open(MONDAY, 6), 0)
            assert live.steps(DONE) == ["premarket", "morning"] and live.status().is_alive
