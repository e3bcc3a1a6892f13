import json
import re
import shutil
from datetime import date

import pytest
from git import Actor, Repo
from typer.testing import CliRunner

from steward.agents.desks.catalogue import DESKS
from steward.cli.main import app
from steward.data.generated.market import write_market
from steward.day.simulation import open_data
from steward.errors import InputError
from steward.home import Home
from steward.llm.ledgers import research_charges
from steward.market.bars import Bar
from steward.market.exchanges import MarketSettings
from steward.settings import validated
from steward.studies.analyze.report import markdown
from steward.studies.analyze.run import analyze, stored_analyses
from tests.support import alpaca_server
from tests.support.environment import steward
from tests.support.model_server import ModelServer, Status
from tests.support.trading import Market

DAY = date(2025, 2, 20)


@pytest.fixture(scope="module")
def market(tmp_path_factory):
    folder = tmp_path_factory.mktemp("market")
    return write_market(folder, seed=1, first=DAY, last=date(2025, 2, 28), stocks=2, crash=False)


@pytest.fixture
def ask(market, tmp_path):
    def ask(desk="quartet", *, day=DAY, repeat=0, data=market.folder, **settings):
        home = Home(tmp_path / "home", validated({"desk": desk, **settings}, "the test"))
        return analyze(home, market.symbols[0], data=data, day=day, repeat=repeat)

    return ask


@pytest.fixture
def server(monkeypatch):
    with ModelServer() as server:
        for name, value in server.environ.items():
            monkeypatch.setenv(name, value)
        yield server


def run(market, *args):
    asked = ["analyze", market.symbols[0].lower(), "--data", market.folder, "--date", DAY, *args]
    return CliRunner().invoke(app, list(map(str, asked)), catch_exceptions=False)


def test_the_price_that_the_agents_saw_is_shown_with_its_gap(market, ask):
    bars = open_data(market.folder, MarketSettings()).daily[market.symbols[0]]
    at = next(at for at in range(len(bars)) if bars.day(at) == DAY)
    opened, gap = bars.open[at], bars.open[at] / bars.close[at - 1] - 1
    analysis = ask()
    assert (analysis.price_now, analysis.gap) == pytest.approx((opened, gap), abs=1e-3)
    assert ask(day=None).price_now is None
    assert ask(day=date(2025, 2, 22)).price_now is None
    assert f"At {opened:,.2f}, {gap:+z.1%} from the previous close" in markdown(analysis)


def test_the_command_prints_one_json_document_and_makes_no_home(market, tmp_path):
    done = steward("analyze", "SPY", "--desk", "panel", "--data", market.folder, "--json")
    result = json.loads(done.stdout)
    assert (done.returncode, done.stderr, list(tmp_path.iterdir())) == (0, "", [])
    stances = {opinion["role"]: opinion["stance"] for opinion in result["opinions"]}
    assert list(stances) == list(DESKS["panel"].analysts)
    assert stances["fundamental"] == "abstain"
    assert result["date"] == "2025-03-03"
    assert {"agreement", "verdict"} <= result.keys()


@pytest.mark.parametrize("desk", DESKS)
def test_every_desk_shows_and_saves_its_opinions_and_verdict(desk, market, tmp_path):
    shown = run(market, "--desk", desk, "--save", "a.md").stdout
    printed = json.loads(run(market, "--desk", desk, "--json", "--save", "a.json").stdout)
    assert json.loads((tmp_path / "a.json").read_text()) == printed
    assert [opinion["role"] for opinion in printed["opinions"]] == list(DESKS[desk].analysts)
    for text in (shown, (tmp_path / "a.md").read_text()):
        assert f"Verdict: {printed['verdict'].replace('_', ' ')}" in text
        assert "Disagreement" in text
        assert all(role in text for role in DESKS[desk].analysts)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["ZZZ", "--data", "{data}"], "has no prices for ZZZ"),
        (["../x", "--data", "{data}"], "is not a symbol"),
        (["SPY", "--data", "{data}", "--desk", "oracle"], "choose from standard, single"),
        (["SPY", "--data", "{data}", "--date", "2030-01-02"], "to 2025-03-03"),
        (["SPY", "--data", "{data}", "--save", "a.pdf"], "Name a .md or .json file"),
        (["SPY", "--data", "{data}", "--mind", "model"], "ANTHROPIC_API_KEY"),
        (["SPY", "--date", "2025-02-20"], "Add --data"),
        (["SPY"], "There is no home"),
        ([], "Name a symbol"),
    ],
)
def test_bad_input_names_the_cause_and_leaves_nothing(args, message, market, tmp_path):
    result = CliRunner().invoke(app, ["analyze", *(a.format(data=market.folder) for a in args)])
    assert isinstance(result.exception, InputError)
    assert message in str(result.exception)
    assert list(tmp_path.iterdir()) == []


def test_results_are_stored_and_listed_apart_from_the_trading_record(ask, market, tmp_path):
    home = Home(tmp_path / "home")
    home.create()
    record = home.journal_path.read_bytes()
    first, second = ask("debate"), ask("panel")
    assert stored_analyses(home, market.symbols[0]) == [second, first]
    assert stored_analyses(home, "SPY") == []
    assert home.journal_path.read_bytes() == record
    assert "debate" in run(market, "--list", "--home", home.path).stdout


def test_a_damaged_stored_analysis_is_made_again(ask, tmp_path):
    Home(tmp_path / "home").create()
    ask()
    (file,) = (tmp_path / "home" / "research" / "analyses").iterdir()
    file.write_bytes(file.read_bytes()[:100])
    assert [ask().cached, ask().cached] == [False, True]


def test_a_model_is_paid_once_for_each_date_model_and_repeat(ask, server, tmp_path):
    first = ask(mind="model")
    assert ask(mind="model").cached
    assert len(server.requests) == 4
    assert sum(charge.cost for charge in research_charges(tmp_path / "home")) == first.cost > 0
    assert any("may know what followed" in caveat for caveat in first.caveats)
    other_model = {"models": {"middle": {"model": "claude-haiku-5-5"}}}
    for change in ({"repeat": 1}, {"day": date(2025, 2, 21)}, other_model):
        assert not ask(mind="model", **change).cached
    assert len(server.requests) == 16


def test_one_servers_stored_answer_does_not_pass_for_anothers(ask, server, monkeypatch):
    ask(mind="model")
    with ModelServer() as other:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", other.url)
        assert (ask(mind="model").cached, len(other.requests)) == (False, 4)


def test_an_edited_prompt_is_asked_afresh(ask, server, tmp_path):
    home = Home(tmp_path / "home")
    home.create()
    ask("panel", mind="model")
    (home.prompts / "technical.md").write_text("# Technical analyst\n\nBe brief.\n")
    with Repo(home.prompts) as repository:
        repository.index.add(["technical.md"])
        operator = Actor("Operator", "operator@example.com")
        repository.index.commit("Shorten", author=operator, committer=operator)
    assert not ask("panel", mind="model").cached
    assert "Be brief." in server.asked("technical")[-1].prompt


def test_later_data_leaves_the_result_cached_and_earlier_data_does_not(ask, market, tmp_path):
    Home(tmp_path / "home").create()
    copy = shutil.copytree(market.folder, tmp_path / "copy")
    ask(data=copy)

    def add_headline(moment):
        (copy / "news" / "more.csv").write_text(
            f"published_utc,symbol,headline\n{moment},{market.symbols[0]},Wins a contract\n"
        )
        return ask(data=copy).cached

    assert add_headline("2025-02-20T15:00:00Z")
    assert not add_headline("2025-02-20T14:00:00Z")


def test_a_result_is_not_reused_after_a_large_move_in_the_price_now(ask, market, tmp_path):
    Home(tmp_path / "home").create()
    copy = shutil.copytree(market.folder, tmp_path / "copy")
    fallen = round(ask(data=copy).price_now * 0.8, 2)
    file = copy / "bars" / f"{market.symbols[0]}.csv"
    bar = f"{DAY}" + f",{fallen}" * 4
    file.write_text(re.sub(rf"{DAY}(,[\d.]+){{4}}", bar, file.read_text()))
    again = ask(data=copy)
    assert (again.cached, again.price_now) == (False, fallen)


def test_a_failure_is_shown_as_one_and_only_that_call_is_made_again(ask, server, market):
    server.script = lambda request: Status(400) if request.role == "risk" else None
    failed = ask(mind="model")
    assert (failed.verdict, failed.opinions[-1].stance) == ("failed", "failed")
    assert "400" in failed.opinions[-1].reason
    assert run(market, "--desk", "quartet", "--mind", "model", "--home", "home").exit_code == 1
    server.script = lambda request: None
    again = ask(mind="model")
    assert (again.failures, again.cached, len(again.cases)) == ([], False, 4)
    assert [len(server.asked(role)) for role in ("value", "risk")] == [1, 3]


def test_the_research_cap_stops_the_calls(ask, server):
    analysis = ask(mind="model", models={"research_daily_cap": 0})
    assert (analysis.verdict, server.requests) == ("failed", [])
    assert "research cap" in analysis.failures[0].cause


def test_a_split_shows_both_cases_verbatim_and_no_pick(ask, server):
    sides = {"value": "bearish", "growth": "bullish"}
    hostile = "![x](http://example.com/x) <img src=x> | a\n# Verdict: buy"

    def script(request):
        said = {"direction": sides.get(request.role, "neutral"), "second_fact": hostile}
        return request.default() | said | {"first_fact": f"The {request.role} fact."}

    server.script = script
    analysis = ask(mind="model")
    assert (analysis.agreement, analysis.verdict, analysis.weight) == ("split", "no_pick", 0)
    assert analysis.cases["value"].second_fact == hostile
    page = markdown(analysis)
    assert "## The value agent's bearish case\n\n- The value fact." in page
    assert "## The growth agent's bullish case\n\n- The growth fact." in page
    assert not any(markup in page for markup in ("![x]", " <img", "\n# Verdict", "x> |"))


def test_a_split_of_the_shares_after_the_filing_leaves_the_valuation_alone(ask, market, tmp_path):
    copy = shutil.copytree(market.folder, tmp_path / "copy")
    file = copy / "bars" / f"{market.symbols[0]}.csv"
    header, *rows = (line.split(",") for line in file.read_text().splitlines())
    lines = [",".join([*header, "split"])]
    for day, *prices, volume in rows:
        shares = 2 if day >= "2025-02-27" else 1
        cells = [float(price) / shares for price in prices]
        lines.append(",".join(map(str, [day, *cells, volume, 1 + (day == "2025-02-27")])))
    file.write_text("\n".join(lines))
    for day in (date(2025, 2, 27), date(2025, 2, 28)):
        assert ask(day=day, data=copy).cases["value"] == ask(day=day).cases["value"]


def test_without_data_it_reads_the_homes_live_sources(tmp_path, monkeypatch):
    rising = [Bar(p, p + 1, p - 1, p, 1e6) for p in range(100, 160)]
    live = Market({"NEWCO": rising, "SPY": rising})
    live.go(59, 5)
    monkeypatch.setenv("ALPACA_API_KEY", alpaca_server.KEY)
    monkeypatch.setenv("ALPACA_SECRET_KEY", alpaca_server.SECRET)
    with alpaca_server.AlpacaServer(live.broker, live.clock, live.calendar, live.daily) as server:
        urls = {"data_url": server.url, "trading_url": server.url}
        settings = {"desk": "debate", "alpaca": urls, "sources": {"feeds": []}}
        home = Home(tmp_path, validated(settings | {"market": {"universe": ["SPY"]}}, "the test"))
        home.create()
        first = analyze(home, "newco", clock=live.clock)
        live.clock.advance(600)
        again = analyze(home, "NEWCO", clock=live.clock)
    assert (first.date, first.opinions[-1].stance) == (live.session(59).day, "bullish")
    assert again.cached
    assert first.price_now == pytest.approx(159, abs=1)
    assert {request.method for request in server.requests} == {"GET"}
