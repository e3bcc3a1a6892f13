"""The pages in real Chromium."""

import json
import re
from datetime import date

import pytest
from playwright.sync_api import expect
from typer.testing import CliRunner

from steward.cli.main import app
from steward.day.simulation import open_data
from steward.home import Home
from steward.operations.simulate import simulate
from steward.render import charts
from steward.render.blocks import Chart
from steward.research import Lab
from steward.settings import Settings
from steward.web.rendering import _templates
from tests.support.browser import follow, sound
from tests.support.console import FAILED, HELD, HOSTILE, TOKEN, TRADED, serving
from tests.support.days import small_market

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """The demo in small: a generated market with a breaker day and a quarter's end."""
    folder, first, last = tmp_path_factory.mktemp("demo"), date(2025, 2, 3), date(2025, 4, 1)
    # So few names leave much in cash, and the crash then costs less than the usual limit.
    home = Home(folder / "home", Settings(limits={"max_daily_loss": 0.02}))
    market = small_market(folder / "data", first=first, last=last, stocks=8)
    home.create()
    summary = simulate(home, open_data(market.folder, home.settings.market), first, last, 1)
    with Lab(home.path) as lab:
        lab.experiment(date(2025, 2, 3), date(2025, 2, 4), desk="single").run()
    with serving(home) as client:
        client.summary, client.home = summary, str(home.path)
        yield client


def test_the_demo_can_be_read_on_a_phone_from_today_to_a_learning(demo, page):
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    page.goto(demo.url)
    today = sound(page)
    assert f"{demo.summary.end_equity:,}" in today
    assert "US$0.00" in today and "$" not in today.replace("US$", "")
    assert "backtest on generated prices" in today and "rule minds" in today
    assert "What each role said" in follow(page, "Log of")
    assert "A rule answered, not a model" in follow(page, "Portfolio manager")
    assert "The universe" in follow(page, "Symbols")
    assert not any("plotly" in url for url in fetched)

    page.locator("tbody a").first.click()
    page.wait_for_load_state()
    assert "The story" in sound(page)
    assert {"Close", "Stop", "Bought"} <= set(page.locator(".legendtext").all_text_contents())
    assert "Beta-matched" in follow(page, "Performance")
    assert "Where the intended return went" in follow(page, "Attribution")
    assert "Calibration of technical" in follow(page, "Calibration")
    assert page.locator("figure").count() == page.locator("figure .evidence").count() > 0

    follow(page, "Research")
    assert "replayed, from a backtest" in follow(page, "the single desk")
    follow(page, "Research")
    assert "12 of 12 checks hold" in follow(page, "2025Q1-1")


def test_the_breaker_comes_first_on_its_day(demo, page):
    page.goto(f"{demo.url}/log?date={demo.summary.breaker_days[0]}")
    assert page.locator("main h2").first.inner_text() == "Needs attention"
    expect(page.get_by_text("Trading is halted for the day")).to_be_in_viewport()


def test_the_api_gives_replays_as_the_command_line_does(demo):
    (run,) = (listed := demo.get("/api/v1/replays").json())["runs"]
    shown = demo.get(f"/api/v1/replays/{run['id']}").json()
    for answer, words in ((listed, ["list"]), (shown, ["show", run["id"]])):
        printed = CliRunner().invoke(app, ["replay", *words, "--json", "--home", demo.home])
        assert answer == json.loads(printed.stdout)


def test_outside_text_stays_text(hostile, page):
    with serving(hostile.home) as client:
        for path in ("/", "/symbols", f"/log?date={FAILED}", f"/log?date={TRADED}"):
            page.goto(client.url + path)
            sound(page)
            assert HOSTILE in page.locator("main").text_content(), path
        assert HOSTILE.replace('"', '\\"') in follow(page, "Portfolio manager")
        page.goto(f"{client.url}/symbols/{hostile.bought}?date={TRADED}")
        assert "\u202e" not in sound(page)
        # Whole tags were already dropped when the headline was read.
        assert """'"> {{7*7}}""" in page.locator("q").first.inner_text()


def test_outside_text_stays_text_in_a_chart(empty, page):
    chart = Chart(HOSTILE, charts.bars([HOSTILE], {HOSTILE: [1], "other": [2]}))
    source = (
        '{% extends "layout.html" %}{% import "parts.html" as ui %}'
        "{% block main %}{{ ui.chart(chart) }}{% endblock %}"
    )
    html = _templates.from_string(source).render(title="", chart=chart, has_charts=1, locked=1)
    with serving(empty) as client:
        page.route("**/chart", lambda route: route.fulfill(body=html, content_type="text/html"))
        page.goto(f"{client.url}/chart")
        expect(page.locator(".ytick text")).to_have_text(HOSTILE)
        assert not page.locator("main a, main img").count()


def test_holds_refusals_and_failures_differ_by_more_than_colour(hostile, page):
    shape = """badge => {
        const style = getComputedStyle(badge);
        const outline = [style.borderStyle, style.borderRadius, style.backgroundColor.length];
        return [badge.innerText, getComputedStyle(badge, "::before").content, outline.join()];
    }"""
    looks = []
    with serving(hostile.home) as client:
        for day, word in ((TRADED, "Refused"), (HELD, "Held"), (FAILED, "Failed")):
            page.goto(f"{client.url}/log?date={day}")
            looks.append(page.locator(".badge", has_text=word).first.evaluate(shape))
    assert [len(set(trait)) for trait in zip(*looks, strict=True)] == [3, 3, 3]


def test_filters_and_days_work_without_javascript(hostile, browser):
    page = browser.new_page(java_script_enabled=False)
    with serving(hostile.home) as client:
        page.goto(f"{client.url}/log?date={TRADED}")
        shown = page.locator(".thread > summary .symbol")
        assert {hostile.bought, hostile.refused} <= set(shown.all_text_contents())
        page.locator("[name=reason]").select_option("risk_amended")
        page.get_by_role("button", name="Show").click()
        expect(shown).to_have_text([hostile.refused])
        page.get_by_role("link", name="Next day").click()
        expect(page.locator("h1")).to_have_text("Tue 11 Feb 2025")
        expect(page.get_by_text("Nothing on this day matches")).to_be_visible()
    page.close()


def test_the_keyboard_skips_to_the_content_and_opens_a_story(hostile, page):
    focused = page.locator(":focus")
    with serving(hostile.home) as client:
        page.goto(f"{client.url}/log?date={TRADED}")
        page.keyboard.press("Tab")
        expect(focused).to_have_text("Skip to the content")
        expect(focused).to_be_in_viewport()
        page.keyboard.press("Enter")
        page.keyboard.press("Tab")
        expect(focused).to_have_text("Next day")
        closed = page.locator(".thread:not([open]) > summary:focus")
        for _ in range(40):
            page.keyboard.press("Tab")
            if closed.count():
                break
        expect(closed).to_have_css("outline-style", "solid")
        page.keyboard.press("Enter")
        expect(page.get_by_text(re.compile(r"bought \d+ at"))).to_be_visible()


def test_an_empty_journal_says_what_to_do_in_light_and_dark(empty, page):
    with serving(empty) as client:
        page.goto(client.url)
        assert "steward run" in sound(page)
        for name, said in {
            "Log": "No day is on record",
            "Symbols": "after the first morning",
            "Performance": "Nothing to score yet",
            "Research": "Nothing has been proposed",
        }.items():
            assert said in follow(page, name)
        assert page.goto(f"{client.url}/symbols/AAPL").status == 404
        assert "Nothing has traded" in sound(page)
    brightness = "parseInt(getComputedStyle(document.body).backgroundColor.slice(4))"
    assert page.evaluate(brightness) > 200
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(brightness) < 50


def test_signing_in_and_analyzing_keep_the_token_out_of_every_address(hostile, empty, page):
    addresses = []
    page.on("request", lambda request: addresses.append(request.url))
    with serving(empty, TOKEN, hostile.data) as client:
        page.goto(f"{client.url}/symbols")
        for token in ("not the token", TOKEN):
            assert "Sign in" in sound(page)
            page.get_by_label("Token").fill(token)
            with page.expect_navigation():
                page.keyboard.press("Enter")
        page.get_by_label("Symbol", exact=True).fill(hostile.bought.lower())
        for desk in ("panel", "quartet"):
            page.locator("[name=desk]").select_option(desk)
            with page.expect_navigation():
                page.get_by_role("button", name="Analyze").click()
        assert "generated" in sound(page)
        page.set_viewport_size({"width": 1200, "height": 800})
        quartet, panel = (card.bounding_box() for card in page.locator("article").all())
        assert quartet["y"] == panel["y"] and quartet["x"] < panel["x"]
        assert page.evaluate("document.cookie") == ""
        page.get_by_role("button", name="Sign out").click()
        expect(page.locator("h1")).to_have_text("Sign in")
        assert page.goto(client.url).status == 401
    assert not any(TOKEN in address for address in addresses)
