from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from functools import cache

import pytest

from steward.agents.inputs import Company
from steward.agents.ratios import ratios
from steward.agents.roles.analysts import (
    FLOW,
    FUNDAMENTAL,
    SENTIMENT,
    flow_brief,
    fundamental_brief,
    sentiment_brief,
)
from steward.agents.roles.quartet import QUARTET_AGENTS, symbol_brief
from steward.data.edgar.facts import CompanyFacts
from steward.data.edgar.formats import Form4
from steward.market.evidence import InsiderTrade, Ownership, Post
from steward.market.indicators import Indicators
from tests.support.desks import DAY, NOW, SOUND, desk_inputs, readings
from tests.support.environment import real_data

VALUE, GROWTH, *_ = QUARTET_AGENTS
APPLE, ALPHABET = 320193, 1652044


def about(company, close=100, day=DAY):
    return desk_inputs(
        companies={"UP": company}, charts={"UP": Indicators("UP", close)}, day=day
    ).evidence


def test_code_computes_the_ratios():
    figures = ratios(about(Company(SOUND)), "UP")
    assert (figures.price_to_earnings, figures.earnings_yield) == (10, 0.1)
    assert (figures.free_cash_flow_yield, figures.price_to_book) == (0.09, 1.3)
    assert (figures.net_margin, figures.debt_to_equity) == (0.2, 0.2)
    assert figures.revenue_acceleration == 0.05


def test_a_loss_and_negative_equity_do_not_read_as_a_bargain():
    evidence = about(Company(replace(SOUND, year_eps=-2, equity=-1e6, year_free_cash_flow=-1e6)))
    figures = ratios(evidence, "UP")
    assert {figures.price_to_earnings, figures.price_to_book, figures.debt_to_equity} == {None}
    assert VALUE.rule(symbol_brief(evidence, "UP")).direction == "bearish"


def test_stale_statements_are_no_data():
    evidence = about(Company(SOUND), day=date(2026, 1, 5))
    assert FUNDAMENTAL.skip_reason(fundamental_brief(evidence, "UP"))
    assert VALUE.skip_reason(symbol_brief(evidence, "UP"))


def test_posts_from_new_accounts_never_reach_an_analyst():
    hype = [Post(NOW, f"UP will soar {n}", ("UP",), 3) for n in range(30)]
    doubts = [Post(NOW, "UP looks weak", ("UP",), age) for age in (30, None)]
    brief = sentiment_brief(desk_inputs(posts=(*hype, *doubts)).evidence, "UP", 30)
    assert (brief.crowd.posts, brief.crowd.posts_from_new_accounts_left_out) == (
        ("UP looks weak",),
        30,
    )
    assert SENTIMENT.rule(brief).stance == "bearish"
    only_hype = sentiment_brief(desk_inputs(posts=tuple(hype)).evidence, "UP", 30)
    assert SENTIMENT.skip_reason(only_hype) == "only posts from new accounts"


def test_supplied_mood_series_are_read_even_without_posts():
    fear = readings(PUT_CALL=(1.3, 0, 0), FEAR_GREED=(12, 0, 0))
    brief = sentiment_brief(desk_inputs(posts=(), macro=fear).evidence, "UP", 30)
    assert not SENTIMENT.skip_reason(brief)
    assert SENTIMENT.rule(brief).stance == "bearish"


@pytest.mark.parametrize(
    ("shares", "planned", "stance"),
    [(1000, False, "bullish"), (-1000, False, "bearish"), (-1000, True, "neutral")],
)
def test_a_planned_sale_says_less_than_one_at_will(shares, planned, stance):
    trade = InsiderTrade("UP", NOW, DAY - timedelta(3), shares, 50, "CEO", planned)
    brief = flow_brief(about(Company(insider_trades=(trade,))), "UP")
    assert brief.insiders.net_bought_dollars == shares * 50
    assert FLOW.rule(brief).stance == stance


def test_flow_reads_the_change_in_institutional_holdings_and_abstains_without_data():
    ends = {date(2024, 9, 30): 100, date(2024, 12, 31): 110}
    quarters = tuple(Ownership("UP", end, NOW, shares) for end, shares in ends.items())
    assert "+10.0%" in FLOW.rule(flow_brief(about(Company(ownership=quarters)), "UP")).reason
    assert FLOW.skip_reason(flow_brief(about(Company()), "UP"))


@cache
def facts(cik):
    path = real_data("samples", "edgar", f"companyfacts_CIK{cik:010}.json")
    return CompanyFacts(path.read_bytes(), {})


def filed(cik, day, close):
    moment = datetime.fromisoformat(day).replace(tzinfo=UTC)
    return about(Company(facts(cik).financials(moment)), close, moment.date())


def test_apple_after_its_2024_report_is_dear_and_slow():
    evidence = filed(APPLE, "2024-11-05", 222)
    figures = ratios(evidence, "UP")
    assert (figures.revenue_millions, figures.net_income_millions) == (391_035, 93_736)
    assert figures.price_to_earnings == round(222 / 6.08, 1)
    value = VALUE.rule(symbol_brief(evidence, "UP"))
    assert (value.direction, value.first_fact) == ("bearish", "Earnings yield is 2.7%.")
    assert GROWTH.rule(symbol_brief(evidence, "UP")).direction == "neutral"
    reason = FUNDAMENTAL.rule(fundamental_brief(evidence, "UP")).reason
    assert "year is 2.0%" in reason
    assert "quarter is -35.8%" in reason


def test_alphabet_in_late_2024_is_growing_and_sound():
    evidence = filed(ALPHABET, "2024-11-05", 169)
    growth = GROWTH.rule(symbol_brief(evidence, "UP"))
    assert growth.direction == "bullish"
    assert "Revenue growth in the quarter is 15.1%." in growth.facts
    assert FUNDAMENTAL.rule(fundamental_brief(evidence, "UP")).stance == "bullish"


def test_apple_in_early_2023_is_shrinking():
    growth = GROWTH.rule(symbol_brief(filed(APPLE, "2023-02-10", 151), "UP"))
    assert growth.direction == "bearish"
    assert growth.first_fact == "Revenue growth in the quarter is -5.5%."


def test_a_price_adjusted_for_alphabets_later_split_is_not_set_against_its_old_shares():
    evidence = filed(ALPHABET, "2022-02-10", 141)
    assert VALUE.skip_reason(symbol_brief(evidence, "UP"))
    assert GROWTH.rule(symbol_brief(evidence, "UP")).direction == "bullish"


def test_flow_sees_the_sales_on_snowflakes_form_4_and_not_the_option_exercise():
    form = Form4(real_data("samples", "edgar", "form4_SNOW.xml").read_bytes())
    trades = form.trades("UP", datetime(2022, 12, 15, tzinfo=UTC))
    brief = flow_brief(about(Company(insider_trades=tuple(trades)), 150, date(2022, 12, 16)), "UP")
    assert brief.insiders.roles == ("Chief Financial Officer",)
    assert brief.insiders.bought_dollars == 0
    assert brief.insiders.net_bought_dollars == pytest.approx(-200_000 * 151.76, rel=1e-4)
    assert FLOW.rule(brief).stance == "bearish"
