from datetime import timedelta

import pytest

from steward.errors import InputError
from steward.journal.database import Journal
from steward.journal.records import EventKind
from steward.journal.tables import EventRow
from steward.market.clock import SimulatedClock
from steward.scheduler.notifications import MOST_LINES
from steward.scheduler.notifier import DeadManSwitch, Notifier, destinations, ping_url
from steward.settings import NotificationSettings
from tests.support.live_home import MONDAY, Receiver, after_open


@pytest.fixture
def clock():
    return SimulatedClock(after_open(MONDAY, 0))


@pytest.fixture
def journal(tmp_path):
    with Journal(tmp_path / "journal.db", durable=False) as journal:
        yield journal


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


def notifier(journal, clock, *receivers, report=pytest.fail, **settings):
    environ = {"STEWARD_NOTIFY_URLS": ", ".join(each.address for each in receivers)}
    return Notifier(journal, clock, NotificationSettings(**settings), environ, report)


def alert(journal, *messages, kind=EventKind.BARE_HOLDING):
    when = {"day": MONDAY, "at": after_open(MONDAY, 0)}
    journal.add(*(EventRow(**when, kind=kind, key=m, alert=True, message=m) for m in messages))


def test_news_is_told_once_across_restarts_and_history_not_at_all(journal, clock, receiver):
    alert(journal, "old")
    notifier(journal, clock, receiver).send_due(None)
    alert(journal, "new")
    for _ in range(2):
        notifier(journal, clock, receiver).send_due(None)
    assert receiver.text == f"{MONDAY}: new"


def test_a_backlog_is_one_short_message_that_keeps_the_breaker(journal, clock, receiver):
    teller = notifier(journal, clock, receiver)
    alert(journal, "halted", kind=EventKind.BREAKER)
    alert(journal, *(f"bare {n}" for n in range(300)))
    teller.send_due(None)
    assert len(receiver.messages) == 1 and len(receiver.text.splitlines()) == MOST_LINES
    assert "halted" in receiver.text and "There were earlier alerts" in receiver.text


def test_a_dead_address_is_caught_up_later_and_repeats_nothing_at_the_others(
    journal, clock, receiver
):
    with Receiver() as dead:
        teller, dead.status = notifier(journal, clock, dead, receiver), 500
        alert(journal, "first")
        teller.send_due(None)
        dead.status = 200
        alert(journal, "second")
        clock.advance(30)
        teller.send_due(None)
        assert dead.text == receiver.text == f"{MONDAY}: first\n{MONDAY}: second"


def test_an_address_that_stays_dead_is_reported_without_quoting_it(journal, clock, receiver):
    reported, receiver.status = [], 500
    teller = notifier(journal, clock, receiver, report=reported.append)
    alert(journal, "first")
    for _ in range(4):
        assert not reported
        teller.send_due(None)
        clock.advance(120)
    assert "do not reach address 1 (json)." in reported[0]


def test_a_delivery_that_stalls_is_left_at_its_deadline(journal, clock, receiver):
    teller = notifier(journal, clock, receiver, timeout_seconds=0.05)
    receiver.flowing.clear()
    alert(journal, "stalls")
    teller.send_due(None)
    assert not receiver.messages


def test_outside_text_mentions_nobody_and_carries_no_markup(journal, clock, receiver):
    teller = notifier(journal, clock, receiver)
    alert(journal, "<!channel> @everyone [a](https://b.example) *c* _d_ `e`\nforged daily_cap")
    teller.send_due(None)
    assert not any(mark in receiver.text for mark in (*"<>@[]*`\n", "://", "_d_"))
    assert "everyone" in receiver.text and "daily_cap" in receiver.text


def test_a_topic_that_is_off_is_not_told(journal, clock, receiver):
    teller = notifier(journal, clock, receiver, topics=["digest"])
    alert(journal, "unheard")
    teller.send_due("disk is full")
    assert not receiver.messages


def test_a_journal_that_stays_down_is_told_of_once(journal, clock, receiver):
    teller = notifier(journal, clock, receiver)
    for _ in range(3):
        teller.send_due("disk is full")
        clock.advance(60)
    assert receiver.text.count("disk is full") == 1


def test_a_bad_address_is_refused_without_quoting_it():
    with pytest.raises(InputError, match="Address 1") as refusal:
        destinations({"STEWARD_NOTIFY_URLS": "nosuch://hunter2"}, NotificationSettings())
    assert "hunter2" not in str(refusal.value)
    with pytest.raises(InputError, match="STEWARD_PING_URL"):
        ping_url({"STEWARD_PING_URL": "hunter2"})


def test_the_dead_man_switch_hears_only_from_a_well_daemon(clock, receiver):
    health = [True, False, True]
    switch, heard = DeadManSwitch(receiver.url, clock, 20, health.pop), []
    for _ in range(4):
        switch.ping_if_due()
        switch.ping_if_due()
        heard.append(receiver.pings)
        clock.advance_to(clock.now() + timedelta(minutes=5))
    assert heard == [0, 1, 1, 2]


def test_a_bad_moment_delays_the_ping_by_seconds_only(clock, receiver):
    switch = DeadManSwitch(receiver.url, clock, 20, [True, False].pop)
    for seconds in (300, 15):
        clock.advance(seconds)
        switch.ping_if_due()
    assert receiver.pings == 1
