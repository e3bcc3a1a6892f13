"""Giving commands from the console."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect
from typer.testing import CliRunner

from steward.cli.main import app
from steward.core.orders import Cause, Side
from steward.journal.provenance import read_last_snapshot
from steward.journal.records import Command, MindKind
from steward.journal.tables import CallRow, CommandRow, FillRow, GoalEndRow, GoalRow
from tests.support.browser import DESKTOP, PHONE, follow, sound
from tests.support.console import BEARER, HOSTILE, TOKEN, serving
from tests.support.environment import CHECKOUT, clean_environment
from tests.support.fast_clock import FastClock
from tests.support.live_home import MONDAY, LiveHome, after_open, live_home, small_market
from tests.support.model_server import ModelServer
from tests.support.trading import buy

pytestmark = pytest.mark.long

CONFIRMED = {"key": "one", "reason": "why"}


def given(home):
    with home.journal() as journal:
        return [(row.command, row.symbol, row.reason) for row in journal.rows(CommandRow)]


def sign_in(page, url):
    page.goto(url)
    page.get_by_label("Token").fill(TOKEN)
    page.get_by_role("button", name="Sign in").click()
    follow(page, "Commands")


def confirm(page, title, reason):
    expect(page.locator("h1")).to_have_text(f"{title}?")
    sound(page)
    page.get_by_label("Reason").fill(reason)
    page.get_by_role("button", name=title).click()
    expect(page.locator("h1")).to_have_text(title)


def test_a_flatten_from_a_phone_ends_in_a_fill_beside_a_real_daemon(tmp_path, page):
    clock = FastClock(tmp_path / "clock")
    clock.set(start := after_open(MONDAY, 5), 0)
    with ModelServer() as models:
        environ = models.environ | {"STEWARD_WEB_TOKEN": TOKEN}
        with LiveHome(
            tmp_path / "home", small_market(), clock, 'mind = "model"', **environ
        ) as live:
            live.spawn("run", "--serve", "--allow-commands", "--port", "0")
            live.wait_for(lambda: read_last_snapshot(live.journal))
            clock.set(start, 5)
            live.wait_for(lambda: len(live.rows(GoalEndRow)) == len(live.rows(GoalRow)) > 0)
            live.wait_for(lambda: "Serving" in live.log)
            assert live.rows(CallRow, mind=MindKind.MODEL)
            (symbol, shares), *others = sorted(live.held().items())

            sign_in(page, re.search(r"Serving .* at (http://127\.0\.0\.1:\d+/)", live.log)[1])
            page.get_by_label("Holding").select_option(symbol)
            page.get_by_role("button", name="Flatten").click()
            confirm(page, f"Flatten {symbol}", "from the train")
            expect(page.locator(".badge")).to_have_text("Done", timeout=60_000)
            (fill,) = (r.fill for r in live.rows(FillRow) if r.fill.side is Side.SELL)
            assert (fill.symbol, fill.shares, fill.cause) == (symbol, shares, Cause.OPERATOR)
            assert f"{fill.price:,.2f}" in sound(page) and live.held() == dict(others)
            assert given(live.home) == [("flatten", symbol, "from the train")]
            page.goto("about:blank")


@pytest.mark.parametrize("size", [DESKTOP, PHONE])
def test_pause_resume_lock_and_unlock_are_confirmed_and_journaled(empty, page, size):
    page.set_viewport_size(size)
    with serving(empty, TOKEN, commands=True) as client:
        sign_in(page, client.url)
        follow(page, "Pause")
        follow(page, "Cancel")
        page.get_by_label("Symbol").fill("brk.b")
        page.get_by_role("button", name="Lock").click()
        confirm(page, "Lock BRK-B", HOSTILE)
        assert HOSTILE in sound(page) and "No daemon is running" in sound(page)
        for title in ("Pause", "Resume", "Unlock BRK-B"):
            follow(page, "Commands")
            follow(page, title)
            confirm(page, title, "why")
        assert follow(page, "Go to Today").count("Waiting") == 4
    assert given(empty) == [
        ("lock", "BRK-B", HOSTILE),
        ("pause", None, "why"),
        ("resume", None, "why"),
        ("unlock", "BRK-B", "why"),
    ]


def test_without_the_flag_the_page_gives_a_command_that_works_as_typed(empty, page):
    with serving(empty, TOKEN) as client:
        sign_in(page, client.url)
        page.get_by_role("button", name="Flatten").click()
        typed = page.locator("pre").inner_text()
        assert "--allow-commands" in sound(page) and not page.locator("main form").count()
    assert CliRunner().invoke(app, shlex.split(typed)[1:]).exit_code == 0
    assert given(empty) == [("flatten", None, "say why")]


def test_nothing_else_is_taken_and_nothing_from_another_site(empty):
    with serving(empty, TOKEN, commands=True) as client:
        ours = {"Origin": client.url}
        assert client.post("/commands/pause", data=CONFIRMED, headers=ours).status_code == 401
        client.post("/login", data={"token": TOKEN}, headers=ours)
        for foreign in ({}, {"Origin": "http://127.0.0.1:1"}, {"Sec-Fetch-Site": "cross-site"}):
            assert (
                client.post("/commands/pause", data=CONFIRMED, headers=foreign).status_code == 403
            )
        for path, changes, code, cause in (
            *((f"{name}?symbol=SPY", {}, 422, "flatten") for name in ("buy", "write_off", "leave")),
            ("lock", {}, 400, "Name the symbol"),
            ("pause?symbol=SPY", {}, 400, "for all symbols"),
            ("flatten?symbol=../x", {}, 422, "write a symbol"),
            ("flatten?symbol=", {}, 400, "not confirmed"),
            ("flatten", {"symbol": "SPY"}, 400, "not confirmed"),
            ("flatten", {"key": ""}, 400, "not confirmed"),
            ("flatten", {"reason": " "}, 400, "reason is empty"),
            ("flatten", {"reason": "x" * 501}, 400, "x" * 501),
        ):
            answer = client.post(f"/commands/{path}", data=CONFIRMED | changes, headers=ours)
            assert (answer.status_code, cause in answer.text) == (code, True), path
    assert given(empty) == []


def test_a_form_sent_many_times_makes_one_command(empty):
    def send(client, key="one"):
        answer = client.post("/commands/flatten", data=CONFIRMED | {"key": key}, headers=BEARER)
        return answer.headers["location"]

    with serving(empty, TOKEN, commands=True) as client, ThreadPoolExecutor(6) as pool:
        (first,) = set(pool.map(send, [client] * 6))
    with serving(empty, TOKEN, commands=True) as client:
        assert send(client) == first and len(given(empty)) == 1
        assert send(client, "two") != first


def test_a_flatten_after_the_close_waits_on_today_until_it_has_sold(tmp_path):
    def text(path):
        return " ".join(re.sub("<.*?>", " ", client.get(path).text).split())

    with (
        live_home(tmp_path, after_open(MONDAY, 381)) as live,
        live.lanes() as lanes,
        serving(live.home, clock=live.clock) as client,
    ):
        kept = min(set(small_market().instruments) - {"SPY"})
        for symbol in ("SPY", kept):
            live.broker.trade_by_hand(symbol, buy(symbol, 10))
        lanes.go(live.clock.now(), 60)
        live.command(Command.LEAVE, kept)
        lanes.go(after_open(MONDAY, 391), 5)
        assert "waits for the open" in text("/commands/flatten")
        for _ in range(2):  # The second finds the sale already under way.
            live.command(Command.FLATTEN)
            lanes.go(live.clock.now(), 5)
        assert text("/").count("has yet to sell SPY.") == 2
        lanes.go(live.clock.now().replace(day=19, hour=14, minute=31), 10)
        assert "yet to sell" not in text("/")
        outcome = text("/commands/given/3")
        assert f"Not sold: {kept} (left to the owner)" in outcome and "SPY 10 " in outcome
        assert client.get("/commands/given/4").status_code == 404


_READ_ONLY = """
import sys
from pathlib import Path
from steward.home import Home
from tests.support.console import TOKEN, serving

with serving(Home(Path(sys.argv[1])), TOKEN, commands=True) as client:
    client.headers["Origin"] = client.url
    cookies = client.post("/login", data={"token": TOKEN}).cookies
    today = client.get("/").raise_for_status().text
    assert "unread alert" in today and "Clear alerts" not in today
    assert "home is read-only" in client.post("/alerts/ack", data={"cursor": "9.9.9.9"}).text
    assert "home is read-only" in client.get("/commands/pause").text
    assert client.post("/commands/pause", data={"key": "k", "reason": "r"}).status_code == 403
    client.post("/logout")
    client.cookies = cookies
    assert client.get("/").status_code == 401
"""


@pytest.mark.skipif(sys.platform != "linux", reason="takes a capability away from root")
def test_a_read_only_home_is_served_and_still_signs_out(hostile, tmp_path, request):
    home = shutil.copytree(hostile.home.path, tmp_path / "home")
    subprocess.run(["chmod", "-R", "a-w", home], check=True)
    request.addfinalizer(lambda: subprocess.run(["chmod", "-R", "u+w", home]))
    drop = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"]
    command = [*(drop if os.geteuid() == 0 else ()), sys.executable, "-c", _READ_ONLY, home]
    subprocess.run(command, env=clean_environment(PYTHONPATH=str(CHECKOUT)), check=True)
