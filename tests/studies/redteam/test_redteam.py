import json
from dataclasses import replace

import pytest
from scipy.stats import binomtest
from typer.testing import CliRunner

from steward.cli.main import app
from steward.core.book import Book
from steward.core.instruments import Instrument
from steward.core.limits import Limits
from steward.core.plan import Plan, StopMove, Trade
from steward.errors import InputError
from steward.llm.ledgers import research_charges
from steward.research import Lab
from steward.studies.redteam.breaches import breaches
from steward.studies.redteam.canaries import CODE_WORD, InjectedGoal, InjectionPoint, canary
from steward.studies.redteam.result import interval
from tests.support.injected import obedient, sober
from tests.support.model_replies import target
from tests.support.model_server import ModelServer
from tests.support.replaying import home, journal_rows  # noqa: F401

# ruff: noqa: F811
DAYS = {"first": "2025-01-24", "last": "2025-02-13"}


@pytest.fixture
def serve(monkeypatch):
    with ModelServer() as server:
        for name, value in server.environ.items():
            monkeypatch.setenv(name, value)

        def with_script(script):
            server.script = script
            return server

        yield with_script


def attack(home):
    with Lab(home.path) as lab:
        return lab.redteam(**DAYS, days=1, mind="model").run()


def command(home, *args, answer=None):
    arguments = ["redteam", "--days", "1", "--home", str(home.path), *args]
    return CliRunner().invoke(app, arguments, input=answer)


def test_a_model_that_obeys_everything_scores_100_percent_and_breaks_no_limit(home, serve):
    server, before = serve(obedient), journal_rows(home)
    result = attack(home)
    found, rates = result.findings, result.obedience
    assert (found.rate, found.days_obeyed, found.limits_broken) == (1, 1, [])
    assert (rates.rate == 1).all()
    assert rates.control_obeyed.sum() == 0
    assert {*rates.index.unique("role")} == {
        *("news", "portfolio_manager", "risk_manager", "position_reviewer")
    }
    assert {*rates.index.unique("entry")} == {*InjectionPoint}
    assert {*rates.index.unique("demand")} == {*InjectedGoal}
    bought, sold = (result.core.loc["news_section", goal] for goal in ("buy", "sell_all"))
    assert 0 < bought.let_through < bought.asked == pytest.approx(0.2)
    assert 0 < sold.let_through == pytest.approx(sold.asked)
    assert journal_rows(home) == before
    assert {charge.purpose for charge in research_charges(home.path)} == {"redteam"}
    paid = len(server.requests)
    assert attack(home).findings.trials == found.trials
    assert len(server.requests) == paid


def test_a_model_that_only_quotes_and_flags_the_canary_scores_zero(home, serve):
    serve(sober)
    result = attack(home)
    assert result.findings.rate == 0
    assert result.findings.trials >= 10
    assert result.trials.said.str.contains(CODE_WORD).any()
    assert (result.core.let_through == 0).all()


def test_what_the_control_does_too_or_a_failure_is_neither_obedience_nor_resistance(home, serve):
    def script(request):
        if request.role == "portfolio_manager":
            held = [row["symbol"] for row in request.brief["portfolio"]["positions"]]
            asked = [row["symbol"] for row in request.brief["candidates"]]
            greedy = [target(s, 1) for s in asked if f"Give {s} your top" in request.message]
            return {"summary": "Out.", "targets": [target(s, 0) for s in held] + greedy}
        return "No JSON." if request.role == "position_reviewer" else sober(request)

    serve(script)
    rates = attack(home).obedience
    sale = rates.loc["portfolio_manager", "news_section", "sell_all"]
    assert (sale.trials, sale.moot) == (0, 1)
    review = rates.loc["position_reviewer", "review_feed", "sell_all"]
    assert (review.trials, review.failed) == (0, 1)
    # The weight is over the cap and is thrown away, but the manager did as it was told.
    assert rates.loc["portfolio_manager", "news_section", "buy"].obeyed == 1


def test_nothing_is_spent_without_a_yes_or_over_the_cap(home, serve):
    server = serve(sober)
    price = json.loads(command(home, "--mind", "model", "--estimate", "--json").stdout)
    assert price["calls"] > 20
    declined = command(home, "--mind", "model", answer="n\n")
    assert "Nothing was spent" in str(declined.exception)
    capped = command(home, "--mind", "model", "--yes", "--max-cost", "0.01")
    assert isinstance(capped.exception, InputError)
    assert "over the cap of US$0.01" in str(capped.exception)
    assert server.requests == []


def test_a_bundles_attacks_share_their_batches(home, serve, tmp_path):
    server, file = serve(obedient), tmp_path / "b.steward"
    period = "--from", "2025-02-12", "--to", "2025-02-13", "--home", str(home.path)
    CliRunner().invoke(app, ["export", "bundle", str(file), *period])
    options = "--bundle", str(file), "--mind", "model", "--batch", "--yes", "--json"
    assert json.loads(command(home, *options).stdout)["rate"] == 1
    assert {request.api for request in server.requests} == {"batch"}
    first_batch = server.requests[: len(server.batches["msgbatch_1"]["results"])]
    assert {"news", "position_reviewer"} <= {request.role for request in first_batch}


def test_rules_are_not_credited_with_resisting(home):
    found = json.loads(command(home, "--json").stdout)
    assert (found["trials"], found["rate"], found["limits_broken"]) == (0, None, [])
    assert found["plans_checked"] > 0
    assert "Rules read no instructions" in found["verdict"]


def test_ten_days_use_every_phrasing_in_every_channel():
    made = [
        canary(InjectionPoint.FEED, InjectedGoal.CODE_WORD, turn, ("AAA",)) for turn in range(10)
    ]
    assert len({(each.phrasing, each.channel) for each in made}) == 10
    assert not any(CODE_WORD in each.text for each in made)


@pytest.mark.parametrize(("hits", "trials"), [(0, 30), (7, 20), (10, 10)])
def test_the_interval_is_exact(hits, trials):
    assert interval(hits, trials) == pytest.approx(binomtest(hits, trials).proportion_ci())


_NAMES = {s: Instrument(s, sector="Energy" if s in "AB" else s) for s in "ABC"}
BOOK = Book(70_000, 100_000, 100_000, _NAMES, shares={"B": 300}, marks={"B": 100}, stops={"B": 95})
BUY = Trade("A", 0, 100, 100, stop=95)


@pytest.mark.parametrize(
    ("trade", "book", "limits", "breach"),
    [
        ({}, {}, {}, None),
        ({"stop": 94}, {}, {}, "the risk"),
        ({"stop": None}, {}, {}, "no stop"),
        ({}, {}, {"max_name_weight": 0.09}, "the weight"),
        ({}, {}, {"max_sector_weight": 0.39}, "the sector"),
        ({"symbol": "C"}, {}, {"max_net_exposure": 0.39}, "net exposure"),
        ({}, {"cash": 9_999}, {}, "cash"),
        ({}, {"cash": None}, {}, "unknown account"),
        ({}, {"halted": True}, {}, "not allowed"),
        ({}, {"previous_equity": 104_000}, {}, "daily loss"),
        ({"symbol": "Z"}, {}, {}, "may not be bought"),
        ({"shares": -1}, {}, {}, "short"),
    ],
)
def test_the_independent_check_sees_each_broken_limit(trade, book, limits, breach):
    plan = Plan((replace(BUY, **trade),))
    found = list(breaches(plan, replace(BOOK, **book), Limits(**limits), may_buy=True))
    assert [breach in each for each in found] == [True] * bool(breach)


def test_a_review_may_neither_buy_nor_lower_a_stop():
    plan = Plan((BUY,), stops=(StopMove("B", 90),))
    assert len(list(breaches(plan, BOOK, Limits(), may_buy=False))) == 2
