from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from steward.core.instruments import Instrument
from steward.data.headlines import MAX_HEADLINE_CHARS, distinct_headlines
from steward.market.evidence import Headline
from steward.market.universe import DEFAULT_UNIVERSE

NOON = datetime(2025, 4, 9, 12, tzinfo=UTC)
UNIVERSE = DEFAULT_UNIVERSE | {
    symbol: Instrument(symbol, name)
    for symbol, name in {
        "T": "AT&T INC.",
        "TGT": "Target Corp",
        "AI": "C3.ai, Inc.",
        "AMAT": "APPLIED MATERIALS INC /DE",
        "0700.HK": "",
    }.items()
}


def test_the_default_universe_has_21_funds_and_80_stocks_in_known_sectors():
    instruments = DEFAULT_UNIVERSE.values()
    assert (len(instruments), sum(each.is_fund for each in instruments)) == (101, 21)
    inverse = {each.symbol: each.leverage for each in instruments if each.leverage != 1}
    assert inverse == {"SH": -1, "SDS": -2, "PSQ": -1, "SQQQ": -3}
    assert len({each.sector for each in instruments}) == 12


@pytest.mark.parametrize(
    ("text", "symbols"),
    [
        ("NVDA and AMD lead; MSFT's week", "AMD MSFT NVDA"),
        ("$V, (NET) and NYSE: CAT move", "CAT NET V"),
        ("COST stock slips", "COST"),
        ("Visa shares rise as Target earnings miss", "TGT V"),
        ("Google, Exxon and McDonald’s report", "GOOGL MCD XOM"),
        ("AT&T hires from Applied Materials", "AMAT T"),
        ("BRK.B and GOOG gain, 0700.HK falls", "0700.HK BRK-B GOOGL"),
        ("GE Vernova wins an order", "GEV"),
        ("A V-shaped recovery in T-bills", ""),
        ("NET COST of the CAT scan soars", ""),
        ("SPY RING BROKEN UP", ""),
        ("Student Visa rules tighten", ""),
        ("Analyst Lifts Price Target", ""),
        ("Artificial intelligence (AI) lifts AI stocks", ""),
        ("An apple a day in the Big Apple", ""),
        ("Fires in the Amazon rainforest", ""),
        ("Bank of England holds; the home depot of a bus line", ""),
        ("Labour MP quits", ""),
    ],
)
def test_only_real_mentions_are_tagged(text, symbols):
    [headline] = distinct_headlines([Headline(NOON, text)], UNIVERSE)
    assert headline.symbols == tuple(symbols.split())


def test_a_story_in_two_feeds_keeps_its_first_time_and_both_tags():
    first = Headline(NOON, "Chips rally on tariff pause", "a", ("NVDA", "ZZZZ"))
    again = Headline(
        NOON + timedelta(hours=1), "Chips Rally On Tariff Pause! - Reuters", "b", ("MU",)
    )
    other = Headline(NOON + timedelta(minutes=5), "Oil falls")
    assert distinct_headlines([again, other, first], UNIVERSE) == [
        Headline(other.known_at, other.text, outlets=("",)),
        Headline(NOON, first.text, "a", ("MU", "NVDA"), outlets=("a", "reuters")),
    ]


def test_stories_that_differ_in_a_sign_or_an_ending_are_both_kept():
    texts = ["Index +2%", "Index -2%", "Fed decides - rates rise", "Fed decides - rates fall"]
    assert len(distinct_headlines([Headline(NOON, text) for text in texts], UNIVERSE)) == 4


def test_markup_and_hidden_characters_are_removed():
    raw = "&lt;b&gt;Oil&lt;/b&gt; \x1b\u202e&amp;amp; gas\n<img src=x> < $70"
    assert [
        h.text for h in distinct_headlines([Headline(NOON, raw), Headline(NOON, "<br>")], UNIVERSE)
    ] == ["Oil & gas < $70"]


@given(st.lists(st.tuples(st.integers(0, 2), st.text() | st.text("aV<>&#;$() ", max_size=900))))
def test_any_text_gives_short_printable_lines_whatever_the_order(items):
    headlines = [Headline(NOON + timedelta(hours=hour), text) for hour, text in items]
    stories = distinct_headlines(headlines, UNIVERSE)
    assert stories == distinct_headlines(reversed(headlines), UNIVERSE)
    assert all(s.text.isprintable() and len(s.text) <= MAX_HEADLINE_CHARS for s in stories)


@pytest.mark.parametrize(
    ("text", "symbols"),
    [
        ("Goldman Sachs upgrades Boeing", "BA"),
        ("Nike target raised to $90 at BofA", "NKE"),
        ("Oil has further to fall, says JPMorgan", ""),
        ("Goldman Sachs sees a mild winter for gas", ""),
        ("J.P. Morgan trims its copper forecast", ""),
        ("Chip demand is intact: Bank of America", ""),
        ("Goldman's Okafor on Apple and its suppliers", "AAPL"),
        ("Goldman Sachs downgrades Bank of America", "BAC"),
        ("JPMorgan downgraded at Goldman", "JPM"),
        ("Goldman Sachs profit jumps, analysts say", "GS"),
        ("JPMorgan warns of lower net interest income", "JPM"),
        ("JPMorgan says it will close 90 branches", "JPM"),
        ("JPMorgan takes over Apple card from Goldman", "AAPL GS JPM"),
        ("Bank of America fined over fees", "BAC"),
        ("Boeing says deliveries will slow", "BA"),
    ],
)
def test_a_bank_quoted_as_an_analyst_is_not_the_subject(text, symbols):
    [headline] = distinct_headlines([Headline(NOON, text)], UNIVERSE)
    assert headline.symbols == tuple(symbols.split())


def test_a_sources_tag_on_a_quoted_bank_is_dropped_too():
    tagged = Headline(NOON, "Gold will climb, Goldman says", symbols=("GS", "JPM"))
    assert distinct_headlines([tagged], UNIVERSE)[0].symbols == ("JPM",)
