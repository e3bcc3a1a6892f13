from dataclasses import replace

import pytest

from steward.agents.brief_text import render
from steward.agents.inputs import Company, Mandate, Portfolio, PortfolioPosition
from steward.agents.roles.macro import macro_brief
from steward.agents.roles.portfolio_manager import PORTFOLIO_MANAGER, manager_brief
from steward.agents.roles.position_reviewer import (
    POSITION_REVIEWER,
    HoldingUnderReview,
    ReviewBrief,
)
from steward.agents.roles.quartet import symbol_brief
from steward.agents.roles.technical import TECHNICAL, technical_brief
from steward.agents.today import next_report
from steward.market.evidence import EarningsDate, EarningsSchedule, Headline, ReportTiming
from tests.support.desks import DAY, SOUND, desk_inputs

BOOK = Portfolio(Mandate(0.2, 0.4, 0.9, False, 0.005, 2))


@pytest.mark.parametrize(
    ("price", "ratio", "buys"), [(100, 2, True), (106, 0.2, False), (90, None, False)]
)
def test_the_manager_judges_at_the_price_now(price, ratio, buys):
    inputs = replace(desk_inputs(prices={"UP": price}), portfolio=BOOK)
    brief = manager_brief(inputs, TECHNICAL.rule(technical_brief(inputs)), None, None)
    up = brief.candidates[0]
    assert (up.reward_to_risk, up.valuation.price_to_earnings) == (ratio, price / 10)
    assert up.today.gap == pytest.approx(price / 100 - 1)
    assert up.today.max_weight == pytest.approx(0.005 * price / 4)
    assert up.today.next_report == "unknown"
    assert bool(PORTFOLIO_MANAGER.rule(brief).targets) is buys
    assert "\n  gap: the move" in render(brief)


def test_a_price_just_above_its_stop_does_not_look_the_best_of_all():
    inputs = replace(desk_inputs(prices={"UP": 96.1}), portfolio=BOOK)
    brief = manager_brief(inputs, TECHNICAL.rule(technical_brief(inputs)), None, None)
    assert brief.candidates[0].reward_to_risk == 6  # Not 119, over ten cents of risk.


@pytest.mark.parametrize(("gain_atr", "action"), [(0.1, "HOLD"), (1, "TRAIL_STOP")])
def test_a_wide_stop_is_trailed_only_after_a_gain(gain_atr, action):
    position = PortfolioPosition("A", "x", 0.05, 100, 0, 90)
    holding = HoldingUnderReview(position, "", 0, 3.2, 0, "", "", (), False, gain_atr)
    (review,) = POSITION_REVIEWER.rule(ReviewBrief(DAY, 30, False, (holding,), ())).reviews
    assert review.action == action


def test_trillions_are_written_out_in_millions():
    giant = Company(replace(SOUND, shares_outstanding=39_882e6))
    brief = symbol_brief(desk_inputs(companies={"UP": giant}).evidence, "UP")
    assert "market_value_millions: 3988200\n" in render(brief)


def test_a_report_today_at_an_unknown_hour_may_be_out_already():
    about = desk_inputs().evidence.instruments["UP"]

    def said(timing):
        return next_report(about, EarningsSchedule(EarningsDate(DAY, timing), 0, False))

    assert said(None) == f"{DAY}, today, hour unknown, so it may be out already"
    assert all(said(timing) == f"{DAY} {timing}, today" for timing in ReportTiming)


def test_the_macro_analyst_sees_the_markets_gap():
    inputs = desk_inputs(prices={"UP": 96})
    inputs = replace(inputs, evidence=replace(inputs.evidence, benchmark="UP"))
    brief = macro_brief(inputs)
    assert "benchmark_gap: -0.04\n" in render(brief)
    assert brief.benchmark_returns.return_1d == inputs.evidence.charts["UP"].return_1d


def test_the_quartet_is_told_how_many_headlines_were_cut():
    evidence = desk_inputs().evidence
    story = Headline(evidence.as_of, "", "wire", symbols=("UP",), outlets=("wire",))
    stories = tuple(replace(story, text=f"Is it worth {n}?") for n in range(20))
    brief = symbol_brief(replace(evidence, headlines=stories), "UP")
    (cut,) = brief.headlines_cut
    assert (len(brief.headlines), cut.commentary + cut.same_topic + cut.other) == (15, 5)
