import random
import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from steward.agents.brief_text import render
from steward.agents.headline_kinds import HeadlineKind, headline_kind
from steward.agents.roles.news import CutHeadlines, NewsBrief, select_headlines
from steward.data.files.news import NewsFiles
from steward.data.headlines import distinct_headlines
from steward.market.evidence import Headline
from steward.market.universe import DEFAULT_UNIVERSE
from tests.support.environment import real_data

NOW = datetime(2025, 10, 29, 13, 45, tzinfo=UTC)


def ran(hours_ago, text, source="wire"):
    return Headline(NOW - timedelta(hours=hours_ago), text, source)


def filler(name, count, hours=(0, 1), wording="Is {name} worth {n}?"):
    """Each on a topic of its own, evenly between two ages."""
    step = (hours[1] - hours[0]) / count
    return [ran(hours[0] + n * step, wording.format(name=name, n=n)) for n in range(count)]


def select(headlines, budget, held=()):
    distinct = distinct_headlines(headlines, DEFAULT_UNIVERSE)
    return select_headlines(distinct, DEFAULT_UNIVERSE, held, NOW, budget)


def texts(selection):
    return [headline.text for headline in selection.shown]


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("Acme tops third-quarter estimates", "RESULTS"),
        ("Acme shares drop as it cuts annual outlook", "RESULTS"),
        ("Acme set to report Q3 earnings", "COMMENTARY"),
        ("Acme stock falls after court ruling", "EVENT"),
        ("Acme settles lawsuit ahead of earnings", "EVENT"),
        ("Acme calm ahead of earnings", "COMMENTARY"),
        ("Acme stock jumps after strong results", "EVENT"),
        ("Acme writes off $2.4 billion", "EVENT"),
        ("Acme stock rises to $900 billion market cap", "PRICE_MOVE"),
        ("Broker downgrades Acme", "RATING"),
        ("7 cheap stocks for a rate cut", "COMMENTARY"),
        ("Acme opens a shop", "OTHER"),
        ("腾讯发布第三季度业绩", "OTHER"),
    ],
)
def test_a_headline_is_classified_by_its_wording(text, kind):
    assert headline_kind(text) is HeadlineKind[kind]


def test_nothing_is_cut_while_the_budget_has_room():
    selection = select(filler("Apple", 30), 30)
    assert (len(selection.shown), selection.cut) == (30, None)
    assert "headlines_cut" not in render(NewsBrief(NOW.date(), "", (), (), *selection))


def test_newer_filler_does_not_displace_results_and_the_cut_is_counted():
    results = ran(20, "Apple misses revenue estimates")
    selection = select([results, *filler("Apple", 50)], 5)
    assert len(selection.shown) == 5
    assert texts(selection)[-1] == results.text
    assert selection.cut == (CutHeadlines("AAPL", commentary=46),)
    assert "AAPL|46|0|0" in render(NewsBrief(NOW.date(), "", (), (), *selection))


def test_a_topic_of_many_outlets_outranks_one_that_a_single_outlet_repeats():
    wide = [ran(9, f"Apple foldable tablet shelved {n}", f"outlet {n}") for n in range(4)]
    narrow = [ran(8, f"Apple orchard campus painted {n}", f"host #{n}") for n in range(6)]
    selection = select([*wide, *narrow, *filler("Nike", 3)], 4)
    assert [(h.text[:14], h.outlets) for h in selection.shown[3:]] == [("Apple foldable", 4)]
    assert selection.cut == (CutHeadlines("AAPL", same_topic=3, other=6),)


def test_one_topic_does_not_take_the_whole_budget():
    flood = [ran(2, f"Apple signs satellite deal {n}", f"outlet {n}") for n in range(200)]
    assert "Apple recalls chargers" in texts(select([*flood, ran(9, "Apple recalls chargers")], 15))


def test_no_symbol_crowds_out_another():
    flood = filler("Apple", 500, wording="{name} {n}")
    assert "Nike 1" in texts(select([*flood, ran(0.5, "Nike 1")], 8))


@pytest.mark.parametrize(("held", "name"), [("AAPL", "Apple"), ("BA", "Boeing")])
def test_of_equal_news_a_holdings_is_kept(held, name):
    news = [ran(5, "Apple faces probe"), ran(5, "Boeing faces probe"), *filler("Nike", 3)]
    assert texts(select(news, 4, [held]))[-1] == f"{name} faces probe"


def test_equal_headlines_are_spread_over_the_window_whatever_their_order():
    news = filler("Apple", 240, hours=(0, 24))
    selection = select(news, 24)
    assert {h.hours_ago // 4 for h in selection.shown} == set(range(6))
    distinct = distinct_headlines(news, DEFAULT_UNIVERSE)
    random.Random(1).shuffle(distinct)
    assert select_headlines(distinct, DEFAULT_UNIVERSE, (), NOW, 24) == selection


def test_a_headline_that_has_just_broken_is_kept_before_any_outlet_repeats_it():
    older = filler("Apple", 50, hours=(1, 9), wording="{name} deal {n}")
    assert texts(select([*older, ran(0, "What now for Apple?")], 10))[0] == "What now for Apple?"


@pytest.mark.parametrize(
    ("days", "symbol", "topic"), [(0, "MSFT", "OpenAI"), (1, "GOOGL", "(?i)beat|tops|surpass")]
)
def test_the_main_news_of_a_real_day_arrives(days, symbol, topic):
    now = NOW + timedelta(days)
    path = real_data("market", "news", "headlines_2025_autumn.csv")
    files = NewsFiles([path], DEFAULT_UNIVERSE, UTC, {})
    window = distinct_headlines(files.headlines(now - timedelta(1), now), DEFAULT_UNIVERSE)

    def arrived(headlines):
        shown = select_headlines(headlines, DEFAULT_UNIVERSE, (), now).shown
        return sum(symbol in h.symbols and bool(re.search(topic, h.text)) for h in shown)

    assert arrived(window) >= 3
    assert arrived([replace(h, outlets=()) for h in window]) == 0  # As 1.0.0 recorded them.
