"""Coming back: Today, the alerts and the calendar, in real Chromium."""

import re
import shutil
from dataclasses import replace
from datetime import timedelta
from decimal import Decimal
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from steward.core.orders import Cause, Order, OrderStatus, OrderType, Side, Ticket
from steward.home import Home
from steward.journal.provenance import read_last_snapshot, write_last_snapshot
from steward.journal.records import Command, EventKind
from steward.journal.tables import CloseRow, EventRow, FaultRow, OrderRow
from steward.market.clock import SimulatedClock
from steward.operations.alerts import unread_alerts
from tests.support.browser import DESKTOP, PHONE, follow, sound
from tests.support.console import HOSTILE, serving
from tests.support.live_home import MONDAY, after_open, invoke, live_home
from tests.support.trading import buy

pytestmark = pytest.mark.long

TUESDAY, FRIDAY, SATURDAY = (MONDAY + timedelta(days) for days in (1, 4, 5))


@pytest.fixture(scope="module")
def record(tmp_path_factory):
    """An outside trade and the breaker on Monday, purchases on Tuesday, and then no daemon."""
    with live_home(tmp_path_factory.mktemp("today"), after_open(MONDAY, 335)) as live:
        with live.lanes() as lanes:
            live.broker.trade_by_hand("by-hand", buy("SPY", 100))
            lanes.go(live.clock.now(), 60)
            live.lose(0.04)
            lanes.go(after_open(MONDAY, 360))
            lanes.go(after_open(MONDAY, 391), 5)
            live.recover()
            lanes.go(after_open(TUESDAY, 5))
        live.command(Command.FLATTEN, min(live.held()))
        return live.home.path, live.clock.now()


@pytest.fixture
def back(record, tmp_path):
    home, clock = Home(shutil.copytree(record[0], tmp_path / "home")), SimulatedClock(record[1])
    with home.journal() as journal, serving(home, clock=clock) as client:

        def alert(message, kind=EventKind.BARE_HOLDING):
            event = {"kind": kind, "key": message, "alert": True, "message": message}
            journal.add(EventRow(day=TUESDAY, at=clock.now(), **event))

        yield SimpleNamespace(home=home, clock=clock, journal=journal, client=client, alert=alert)


def add_order(back, name, symbol, *statuses):
    ticket, now = Ticket(symbol, Side.BUY, OrderType.LIMIT, 7, Decimal("12.5")), back.clock.now()
    for status in statuses:
        order = Order(name, ticket, status, now)
        terms = {"symbol": symbol, "status": status, "cause": Cause.MANAGER, "order": order}
        back.journal.add(OrderRow(day=TUESDAY, at=now, client_id=name, **terms))


def test_the_first_screen_has_the_breaker_the_waiting_command_and_the_holdings(back, page):
    for kind in set(EventKind) - {EventKind.BREAKER, EventKind.COMMAND}:
        back.alert(f"{HOSTILE} {'A long story. ' * 40}", kind)
    add_order(back, "open", "WORK", OrderStatus.UNKNOWN, OrderStatus.WORKING)
    add_order(back, "ended", "GONE", OrderStatus.WORKING, OrderStatus.CANCELLED)
    account = read_last_snapshot(back.journal)
    twelve = [replace(account.positions[0], symbol=f"S{n}") for n in range(12)]
    write_last_snapshot(back.journal, replace(account, positions=tuple(twelve)))
    rows = page.locator("#holdings tbody tr")
    for size, shown in ((DESKTOP, (rows.last, page.locator("#orders"))), (PHONE, (rows.first,))):
        page.set_viewport_size(size)
        page.goto(back.client.url)
        wanted = "Equity is down", "Waiting", f"{account.cash:,.2f}"
        for part in (*shown, *map(page.get_by_text, wanted)):
            expect(part).to_be_in_viewport(ratio=0.3 if part not in shown else 1)
        expect(page.locator("#since li").last).to_be_hidden()
        page.get_by_text("Show all").first.click()
        expect(page.locator("#since li").last).to_be_visible()
        assert "Nothing needs attention" not in sound(page)
    expect(page.locator(".order")).to_have_text(["Buy 7 WORK at 12.50"])
    assert HOSTILE in follow(page, "unread alerts")
    assert page.locator("main li").count() == len(unread_alerts(back.journal).alerts)


@pytest.mark.parametrize("size", [DESKTOP, PHONE])
def test_a_click_clears_the_alerts_shown_and_ack_the_rest(back, page, size):
    page.set_viewport_size(size)
    page.goto(back.client.url)
    since = page.locator("#since")
    expect(since).to_contain_text(re.compile(r"1 session, [1-9]\d* fills, 1 breaker trip"))
    back.alert("It came after the page.")
    back.clock.advance(1)
    page.get_by_role("button", name="Clear alerts").click()
    expect(since).to_contain_text(re.compile(r"0 sessions, 0 fills,\s+1 unread alert"))
    expect(since.locator("li")).to_contain_text(["It came after the page."])
    invoke("ack", home=back.home, clock=back.clock)
    page.reload()
    expect(since).to_contain_text("no unread alert")


def test_another_site_or_a_bad_cursor_clears_nothing(back):
    before, ours = unread_alerts(back.journal), {"Origin": back.client.url}
    for headers, form, code in (
        ({"Origin": "http://127.0.0.1:1"}, {"cursor": before.cursor}, 403),
        ({}, {"cursor": before.cursor}, 403),
        (ours, {}, 400),
    ):
        assert back.client.post("/alerts/ack", data=form, headers=headers).status_code == code
    assert unread_alerts(back.journal) == before


def test_pages_refresh_themselves_and_keep_what_is_open_or_typed(back, page):
    page.clock.install()
    page.goto(back.client.url)
    page.get_by_text("Show all").first.click()
    back.alert("News since the page was opened.")
    page.clock.run_for(15_000)
    expect(page.get_by_text("News since the page was opened.")).to_be_visible()
    expect(page.locator("#all-alerts[open] summary")).to_be_focused()

    page.get_by_role("link", name="Commands").first.click()
    page.get_by_label("Symbol").fill("half-typ")
    invoke("pause", "--reason", "from a terminal", home=back.home, clock=back.clock)
    page.clock.run_for(15_000)
    expect(page.get_by_role("link", name="Resume")).to_be_visible()
    expect(page.get_by_label("Symbol")).to_have_value("half-typ")

    expect(page.get_by_role("alert")).to_be_hidden()
    page.route("**/commands", lambda route: route.fulfill(status=401))
    page.clock.run_for(15_000)
    expect(page.get_by_role("alert")).to_contain_text("out of date")


def test_an_old_figure_carries_its_own_date_and_a_set_apart_holding_its_flag(back, page):
    def figures():
        page.goto(back.client.url)
        return " ".join(page.locator("#holdings").inner_text().split())

    account = read_last_snapshot(back.journal)
    change = f"{float(account.equity) / account.previous_equity - 1:+z.2%}"
    assert f"Today {change}" in figures() and "Loss on the day" in sound(page)

    back.clock.advance_to(after_open(FRIDAY, 60))
    old = figures()
    assert "as of Tue 19 Nov, 09:35" in old and f"On Tue 19 Nov {change}" in old
    assert "Today" not in old and not re.search("Loss on the day|Today.s decisions", sound(page))

    # A tick before the open has a new date, and no session behind it yet.
    held = replace(account.positions[0], set_apart="it has no price")
    early = replace(account, at=after_open(FRIDAY, -60), positions=(held,))
    write_last_snapshot(back.journal, early)
    close = back.journal.latest(CloseRow).snapshot
    assert f"On Mon 18 Nov {float(close.equity) / close.previous_equity - 1:+.2%}" in figures()
    expect(page.locator(".figures + .notes")).to_contain_text(f"{held.symbol} is set apart at")


@pytest.mark.parametrize("size", [DESKTOP, PHONE])
def test_the_calendar_marks_days_by_shape_and_opens_their_logs(back, page, size):
    back.clock.advance_to(after_open(MONDAY + timedelta(7), 0))
    back.journal.add(FaultRow(day=SATURDAY, at=back.clock.now(), message=HOSTILE))
    page.set_viewport_size(size)
    page.goto(back.client.url)
    assert HOSTILE in follow(page, "Calendar")
    signs = {text[2:]: text[0] for text in page.locator(".legend li").all_inner_texts()}
    assert len(set(signs.values())) == 4
    for day, marks in {
        "Mon 18": ("Breaker tripped", "Missed step", "Outside trade"),
        "Tue 19": (),
        "Thu 21": ("Missed step",),
        "Sat 23": ("Failure",),
    }.items():
        cell = page.locator(".month").get_by_role("link", name=day)
        assert cell.locator(".sign").all_inner_texts() == [signs[mark] for mark in marks]
        assert all(mark in cell.get_attribute("aria-label") for mark in marks)
    assert page.locator(".month a").count() == 6  # Today's steps are not yet missed.
    assert "Trading is halted for the day" in follow(page, "Mon 18 Nov")


def test_the_calendar_shows_a_year_at_a_time(back):
    def months(**query):
        return re.findall("<caption>(.*)</", back.client.get("/calendar", params=query).text)

    back.clock.advance(timedelta(days=440).total_seconds())
    assert months()[::11] == ["March 2025", "February 2026"]
    assert months(year=2024) == ["November 2024", "December 2024"]
    assert back.client.get("/calendar?year=2023").status_code == 404
