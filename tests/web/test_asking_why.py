"""An operator's questions about the record, in a browser at both widths and in the terminal."""

import csv
import io
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from decimal import Decimal

import pytest
from playwright.sync_api import expect
from typer.testing import CliRunner

from steward.cli.main import app
from steward.home import Home
from steward.render.blocks import Heading, Table
from steward.render.spreadsheet import named_tables
from steward.settings import Settings
from steward.studies.analyze.result import stored
from steward.studies.analyze.run import analyze
from tests.support.browser import DESKTOP, PHONE
from tests.support.console import BEARER, TOKEN, TRADED, serving
from tests.support.days import Scripted, run, small_market
from tests.support.model_server import ModelServer, Status

pytestmark = pytest.mark.long

FIRST, CRASH, LAST = date(2025, 3, 27), date(2025, 4, 2), date(2025, 4, 3)
QUIET, SATURDAY = "2025-03-28", "2025-03-29"


@pytest.fixture(scope="module")
def console(tmp_path_factory):
    """The breaker trips at the open, and the manager then asks for every name on its list."""

    def buy_everything(question, report):
        if question.brief.day != CRASH:
            return report
        wanted = [{"symbol": c.symbol, "weight": 0.04} for c in question.brief.candidates]
        targets = [report.targets[0].model_copy(update=each) for each in wanted]
        return report.model_copy(update={"targets": targets})

    folder = tmp_path_factory.mktemp("why")
    data = small_market(folder / "data", first=FIRST, last=LAST, stocks=16).folder
    settings = {"limits": {"max_daily_loss": 0.005}, "desks": {"shortlist": 10}}
    mind = Scripted(portfolio_manager=buy_everything)
    home = run(folder / "home", data, FIRST, LAST, mind=mind, settings=settings)
    with serving(home, TOKEN, data) as client:
        client.headers.update(BEARER)
        client.home, client.data = home, data
        yield client


@pytest.fixture(scope="module")
def signed_in(browser, console):
    page = browser.new_page()
    page.goto(f"{console.url}/login")
    page.get_by_label("Token").fill(TOKEN)
    press(page, "Sign in")
    cookies = page.context.storage_state()
    page.close()
    return cookies


@pytest.fixture(params=[DESKTOP, PHONE], ids=["desktop", "phone"])
def page(browser, signed_in, request):
    """None of these jobs may need JavaScript, which only draws the charts."""
    page = browser.new_page(
        viewport=request.param, java_script_enabled=False, storage_state=signed_in
    )
    page.set_default_timeout(120_000)
    yield page
    page.close()


def read(page):
    """The text on show, on a page that fits its screen."""
    assert page.evaluate("document.documentElement.scrollWidth") == page.viewport_size["width"]
    return page.locator("main").inner_text()


def follow(page, name):
    with page.expect_navigation():
        page.get_by_role("link", name=name).first.click()
    return read(page)


def printed(home, *words):
    result = CliRunner().invoke(app, [*map(str, words), "--home", str(home.path)])
    assert result.exit_code == 0, result.output
    return result.stdout


def in_one_line(text):
    return " ".join(text.split())


def press(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name).first.click()


def test_any_symbol_on_any_day_gets_an_answer(console, page):
    lines = console.get(f"/api/v1/log?date={QUIET}").json()["lines"]
    page.goto(f"{console.url}/log?date={QUIET}")
    offered = page.locator("[name=symbol] option").all_text_contents()[1:]
    assert offered == sorted(path.stem for path in (console.data / "bars").iterdir())
    unseen = min(set(offered) - {line["symbol"] for line in lines})
    page.locator("[name=symbol]").select_option(unseen)
    press(page, "Show")
    assert "the screen of leaders" in read(page) and "Its six-month return" in read(page)

    follow(page, f"Chart and story of {unseen}")
    page.get_by_label("Go to a symbol").fill("blidm")
    page.get_by_label("Day", exact=True).fill(QUIET)
    press(page, "Show")
    answer = page.locator("#answer .lead")
    expect(answer).to_be_in_viewport()
    expect(answer).to_contain_text("Not bought: technical rated it strong buy")
    expect(answer).to_contain_text("Pass over BLIDM: the votes (technical +")
    terminal = printed(console.home, "why", "BLIDM", "--date", QUIET)
    assert in_one_line(answer.inner_text()) in in_one_line(terminal)
    page.locator("#answer").get_by_role("link", name="portfolio manager").click()
    expect(page.locator("h1")).to_have_text("Portfolio manager")
    assert "Pass over BLIDM" in read(page)


def test_a_breaker_day_leads_with_its_fills(console, page):
    fills = csv.DictReader(io.StringIO(printed(console.home, "export", "fills")))
    sold = [fill["symbol"] for fill in fills if fill["time"].startswith(str(CRASH))]
    page.goto(f"{console.url}/log?date={CRASH}")
    assert page.locator("main h2").nth(1).inner_text().startswith("The day\u2019s fills")
    assert page.locator("#fills tbody th").all_inner_texts() == sold and len(sold) > 5
    rows = page.locator("#symbols > .thread > summary")
    assert rows.locator(".badge").all_inner_texts() == ["Traded"] * len(sold) + ["Refused"]
    expect(rows.last).to_contain_text("names")
    expect(rows.last).to_contain_text("the breaker has halted trading")
    assert "Sold by the breaker. A purchase was refused" in read(page)


def test_the_terminal_leads_with_the_fills_and_says_a_shared_refusal_once(console):
    text = in_one_line(printed(console.home, "log", CRASH))
    assert text.index("The day's fills") < text.index("What each role said")
    assert text.count(" Refused: the breaker") == 1
    assert in_one_line(printed(console.home, "log", CRASH, "--full")).count(" Refused: the") > 2
    whole = json.loads(printed(console.home, "log", CRASH, "--json"))
    # Everything was sold, so the cash gained is the fills' value less the fees.
    before = json.loads(printed(console.home, "log", "2025-04-01", "--json"))["close"]["cash"]
    gained = float(whole["close"]["cash"]) - float(before)
    assert sum(float(fill["value"]) for fill in whole["fills"]) == pytest.approx(gained, rel=2e-4)


def test_a_refusal_gives_the_roles_own_reason_and_links_to_its_call(hostile, page):
    with serving(hostile.home) as client:
        calls = client.get(f"/api/v1/log?date={TRADED}").json()["calls"]
        (call,) = (each for each in calls if each["role"] == "risk_manager")
        reason = client.get(f"/api/v1/calls/{call['id']}").json()["report"]["reason"]
        page.goto(f"{client.url}/log?date={TRADED}")
        refusal = page.locator("li.refusal")
        expect(refusal.locator("q")).to_have_text(reason)
        refusal.get_by_role("link", name="risk manager").click()
        expect(page).to_have_url(f"{client.url}/calls/{call['id']}")
        assert "Reply, word for word" in read(page)
    terminal = printed(hostile.home, "why", hostile.refused, "--date", TRADED)
    assert f"risk_manager said: “{reason}”" in in_one_line(terminal)


def test_a_holiday_and_a_typo_keep_the_form(console, page):
    for path in ("/log", "/symbols/BLIDM"):
        page.goto(f"{console.url}{path}?date={SATURDAY}")
        expect(page.get_by_label("Day", exact=True)).to_have_value(SATURDAY)
        assert "the market was shut" in read(page)
        assert "Mon 31 Mar 2025" in follow(page, "Mon 31 Mar 2025")
    for typo, said in (("BLIDN", "Did you mean BLIDM?"), ("BLI DM;", "Check the symbol")):
        page.get_by_label("Go to a symbol").fill(typo)
        press(page, "Show")
        expect(page.get_by_role("alert")).to_contain_text(said)
        expect(page.get_by_label("Go to a symbol")).to_have_value(typo)
        expect(page.locator("[role=search] [name=date]")).to_have_value("2025-03-31")

    page.get_by_label("Symbol", exact=True).fill("BLIDN")
    page.locator("[name=desk]").select_option("panel")
    page.get_by_label("As of").fill(QUIET)
    press(page, "Analyze")
    expect(page.get_by_role("alert")).to_be_in_viewport()
    fields = page.locator("#analyses :is(input, select)").all()
    assert [field.input_value() for field in fields] == ["BLIDN", "panel", QUIET]


def test_performance_takes_any_range_and_gives_its_tables_as_csv(console, page):
    page.goto(f"{console.url}/performance")
    heading = page.locator(".heading p")
    page.get_by_text("Calendar quarter").click()
    follow(page, "2025 Q1")
    expect(heading).to_contain_text("Thu 27 Mar 2025 to Mon 31 Mar 2025")
    follow(page, "Whole record")
    expect(heading).to_contain_text("6 trading days")

    for first, last, said in (
        (SATURDAY, SATURDAY, "This range is empty"),
        (str(CRASH), QUIET, "Swap the days"),
        (QUIET, str(CRASH), "4 trading days"),
    ):
        page.get_by_label("From", exact=True).fill(first)
        page.get_by_label("To", exact=True).fill(last)
        press(page, "Show")
        assert said in (text := read(page)) and "Start trading" not in text
        expect(page.get_by_label("From", exact=True)).to_have_value(first)

    with page.expect_download() as download:
        page.get_by_role("link", name="Download as CSV").first.click()
    assert download.value.suggested_filename.endswith(f"-{QUIET}-to-{CRASH}.csv")
    rows = {row["Name"]: row for row in csv.DictReader(download.value.path().open())}
    report = printed(console.home, "report", "--from", QUIET, "--to", CRASH, "--json")
    returned = json.loads(report)["performance"]["total_return"]
    assert float(rows["Account"]["Return"]) == pytest.approx(returned, abs=5e-5)
    assert rows["Account"]["Evidence"] == "backtest, generated prices"


def test_performance_says_all_that_the_report_says(console, browser):
    page, shown = browser.new_page(java_script_enabled=False, extra_http_headers=BEARER), set()
    for view in ("returns", "attribution", "calibration"):
        page.goto(f"{console.url}/performance?span=all&view={view}")
        text = in_one_line(page.locator("main").inner_text())
        caveats = console.get("/api/v1/performance?span=all").json()["scope"]["caveats"]
        assert caveats and all(caveat in text for caveat in caveats)
        shown |= {word.strip("():") for word in text.split()}
    page.close()
    # The opening line gives the period and the evidence, which the page has in its heading.
    _, terminal = printed(console.home, "report").split("\n\n", 1)
    assert {word.strip("():") for word in terminal.split()} - shown <= {"-"}


def test_a_table_becomes_numbers_that_a_spreadsheet_reads():
    rows = [("0700", "-1,204", "+0.25%", "-3.5 to +1.0"), ("AAA", "n/a", "", "too few days")]
    table = Table(("", ">P&L", ">Return", ">95% interval"), rows)
    tables = named_tables([Heading("P&L by symbol", "live"), table, table])
    assert list(tables) == ["pl-by-symbol", "pl-by-symbol-2"]
    assert tables["pl-by-symbol"].rows == [
        ["Name", "P&L", "Return", "95% interval, low", "95% interval, high", "Evidence"],
        ["0700", -1204, Decimal("0.0025"), -3.5, 1, "live"],
        ["AAA", "n/a", "", "too few days", "", "live"],
    ]


def test_asking_again_shows_an_analysis_that_newer_ones_have_pushed_out(console, page):
    for repeat in range(7):
        analyze(console.home, "SPY", data=console.data, day=FIRST, repeat=repeat)
    assert all(each.repeat for each in stored(console.home.path, "SPY", most=6))
    page.goto(f"{console.url}/symbols/SPY")
    page.get_by_label("As of").fill(str(FIRST))
    press(page, "Analyze")
    expect(page.locator("article").first).to_contain_text("The one you asked for")
    expect(page.get_by_text("The one you asked for")).to_be_in_viewport()
    assert len(stored(console.home.path, "SPY")) == page.locator("article").count() == 7


def test_a_second_click_waits_for_the_analysis_that_the_first_one_began(
    console, empty, page, monkeypatch
):
    asked, answer = threading.Event(), threading.Event()

    def script(request):
        asked.set()
        answer.wait(120)

    with ModelServer(script) as models, ThreadPoolExecutor() as pool:
        for name, value in models.environ.items():
            monkeypatch.setenv(name, value)
        with serving(Home(empty.path, Settings(mind="model")), TOKEN, console.data) as client:
            page.set_extra_http_headers(BEARER)
            page.goto(f"{client.url}/symbols/SPY")
            page.locator("[name=desk]").select_option("single")
            form = {"symbol": "SPY", "desk": "single"}
            first = pool.submit(client.post, "/analyses", data=form, headers=BEARER)
            assert asked.wait(120)
            with page.expect_navigation():
                with page.expect_request(lambda request: request.method == "POST"):
                    page.get_by_role("button", name="Analyze").click(no_wait_after=True)
                other = client.post("/analyses", data=form | {"desk": "panel"}, headers=BEARER)
                answer.set()
            assert first.result().status_code == 303
            assert "The one you asked for" in read(page)
    assert len(models.requests) == 1
    assert other.status_code == 429 and "<option selected>panel" in other.text


def test_an_analysis_that_failed_says_who_failed_and_why(console, empty, monkeypatch):
    with ModelServer(lambda request: Status(400, "The prompt is refused")) as models:
        for name, value in models.environ.items():
            monkeypatch.setenv(name, value)
        with serving(Home(empty.path, Settings(mind="model")), TOKEN, console.data) as client:
            form = {"symbol": "SPY", "desk": "single"}
            text = client.post("/analyses", data=form, headers=BEARER, follow_redirects=True).text
    assert "No verdict: a role gave no answer" in text and "1 call failed" in text
    assert "The prompt is refused" in text and "too few" not in text
