from dataclasses import replace
from datetime import UTC, date, datetime, timedelta

import pytest

from steward.agents.inputs import Mandate, Portfolio, PortfolioPosition
from steward.agents.roles.earnings import EARNINGS, EarningsBrief
from steward.agents.roles.macro import MACRO, MacroBrief
from steward.agents.roles.news import NEWS, BriefHeadline, NewsBrief, select_headlines
from steward.agents.roles.portfolio_manager import (
    PORTFOLIO_MANAGER,
    ManagerBrief,
    ShortlistedSymbol,
)
from steward.agents.roles.position_reviewer import (
    POSITION_REVIEWER,
    HoldingUnderReview,
    ReviewBrief,
)
from steward.agents.roles.risk_manager import (
    RISK_MANAGER,
    Change,
    Cluster,
    PlannedTrade,
    RiskBrief,
    RiskReport,
)
from steward.agents.roles.technical import TechnicalReport, assess
from steward.core.intents import Trigger
from steward.market.evidence import Excerpt, Financials, Headline
from steward.market.indicators import Indicators
from steward.market.macro_summary import MacroSummary
from steward.memory.layers import Memory

DAY, NOW = date(2025, 4, 4), datetime(2025, 4, 4, 14, tzinfo=UTC)
EMPTY = Portfolio(Mandate(0.2, 0.4, 0.9, exits_need_trigger=False))


def trending(symbol, move, **changes):
    signals = dict.fromkeys(("vs_sma50", "vs_sma200", "return_126d", "return_21d"), move)
    return Indicators(symbol, 100, **{"atr14": 2, "rsi14": 55} | signals | changes)


@pytest.mark.parametrize(
    ("chart", "rating"),
    [
        (trending("A", 0.1), "strong_buy"),
        (trending("A", 0.1, rsi14=80), "buy"),
        (trending("A", 0.1, vs_sma50=-0.01), "hold"),
        (trending("A", -0.1, return_21d=0.02), "sell"),
        (trending("A", -0.1), "strong_sell"),
        (Indicators("A", 100), "hold"),
    ],
)
def test_the_technical_rule_follows_the_trend(chart, rating):
    assert assess(chart).rating == rating


def test_the_news_rule_calls_a_clear_tone_a_change_of_state():
    texts = ("A", "A beats estimates"), ("B", "B faces probe"), ("B", "B wins contract")
    heard = tuple(BriefHeadline(1, "", (symbol,), text) for symbol, text in texts)
    report = NEWS.rule(NewsBrief(DAY, "", (), (), heard))
    assert [(item.symbol, item.score) for item in report.items] == [("A", 0.5), ("B", 0)]
    assert [change.symbol for change in report.changes] == ["A"]


def test_headlines_recorded_by_1_0_0_are_cut_as_it_cut_them():
    flood = [Headline(NOW, f"Story {n}", symbols=("A",)) for n in range(500)]
    other = Headline(NOW - timedelta(hours=5), "Other", symbols=("B",))
    chosen = select_headlines([*flood, other], {}, (), NOW).shown
    assert len(chosen) == 9
    assert chosen[-1] == BriefHeadline(5, "", ("B",), "Other")


@pytest.mark.parametrize(("vix", "regime"), [(15, "risk_on"), (25, "neutral"), (35, "risk_off")])
def test_the_macro_rule_counts_signs_of_stress(vix, regime):
    reading = MacroSummary("VIXCLS", "VIX", vix, DAY, 0, 0, stale=False)
    assert MACRO.rule(MacroBrief(DAY, (reading,), None, (), ())).regime == regime
    assert MACRO.skip_reason(MacroBrief(DAY, (replace(reading, stale=True),), None, (), ()))


@pytest.mark.parametrize(
    ("growth", "text", "stance"),
    [
        (0.2, "", "bullish"),
        (-0.2, "", "bearish"),
        (0.01, "We lowered our full-year guidance.", "bearish"),
    ],
)
def test_the_earnings_rule_reads_growth_and_guidance(growth, text, stance):
    figures = Financials(DAY, NOW, quarter_revenue_growth=growth, quarter_net_income_growth=growth)
    brief = EarningsBrief("A", "A Inc.", "10-Q", DAY, figures, (Excerpt("Discussion", text),))
    assert EARNINGS.rule(brief).stance == stance


def manager_report(charts, held=(), sector=lambda symbol: symbol, weight=0.05):
    candidates = tuple(
        ShortlistedSymbol(c.symbol, "", sector(c.symbol), 1, 100, 0.02, 2) for c in charts
    )
    positions = tuple(
        PortfolioPosition(symbol, sector(symbol), weight, 100, 0, 90) for symbol in held
    )
    technical = TechnicalReport(assessments=[assess(chart) for chart in charts])
    book = replace(EMPTY, positions=positions)
    brief = ManagerBrief(DAY, book, candidates, technical, None, None, (), Memory())
    return PORTFOLIO_MANAGER.rule(brief)


def managed(*arguments, **options):
    return {t.symbol: t.weight for t in manager_report(*arguments, **options).targets}


def test_the_manager_rule_says_why_it_passed_over_a_name_that_was_rated_well():
    charts = [trending(f"S{n}", n / 100) for n in range(20, 31)]
    assert manager_report(charts[::-1]).summary.endswith("Pass over S20: all 10 places are taken.")
    crowded = manager_report(charts[:7], held=["S20"], sector=lambda _: "one").summary
    assert "Keep S20. Pass over S2" in crowded and crowded.endswith("sector would pass its cap.")
    assert manager_report([trending("DOWN", -0.5)]).summary == (
        "Buy nothing. Pass over DOWN: the votes (technical -1.00) fall short of +0.40."
    )


def test_the_manager_rule_sells_a_broken_trend_and_leaves_an_unrated_holding_alone():
    charts = [trending("UP", 0.2), trending("DOWN", -0.2)]
    assert managed(charts, held=["DOWN", "UNRATED"]) == {"UP": 0.065, "DOWN": 0}


def test_without_a_macro_report_the_manager_rule_resizes_nothing():
    assert managed([trending("UP", 0.2)], held=["UP"]) == {}
    assert managed([trending("UP", 0.2)], held=["UP"], weight=0.25) == {"UP": 0.2}


def test_the_manager_rule_takes_the_ten_best_within_the_sector_cap():
    charts = [trending(f"S{n:02}", n / 100) for n in range(1, 21)]
    assert sorted(managed(charts)) == [f"S{n}" for n in range(11, 21)]
    assert len(managed(charts, sector=lambda _: "one")) == 6


def test_the_risk_rule_cuts_the_last_purchases_in_a_crowded_cluster():
    trades = tuple(PlannedTrade(s, s, 0, 0.15, 100, 96, 0.005, "") for s in "ABC")
    brief = RiskBrief(DAY, EMPTY, 0.45, trades, (), (Cluster(("A", "B", "C"), 0.45),), (), ())
    assert [(a.symbol, a.weight) for a in RISK_MANAGER.rule(brief).amendments] == [("C", 0.1)]
    losing = replace(brief, portfolio=replace(EMPTY, return_today=-0.02), clusters=())
    assert RISK_MANAGER.rule(losing).scale == 0.5


@pytest.mark.parametrize(("named", "stands"), [("A", True), ("AA", False), ("Z", False)])
def test_a_ruling_with_an_unclear_amendment_fails_and_does_not_approve(named, stands):
    trade = PlannedTrade("A", "x", 0, 0.15, 100, 96, 0.005, "")
    changes = [Change(symbol=symbol, weight=0, stop=None) for symbol in named]
    report = RiskReport(verdict="amend", scale=1, amendments=changes, reason="")
    brief = RiskBrief(DAY, EMPTY, 0.15, (trade,), (), (), (), ())
    assert (RISK_MANAGER.validate(brief, report) is None) == stands


@pytest.mark.parametrize(
    ("distance", "triggers", "action"),
    [
        (2, (Trigger.BAD_NEWS,), "HOLD"),
        (3.5, (), "TRAIL_STOP"),
        (2, (Trigger.BAD_NEWS, Trigger.BELOW_TREND), "SELL"),
    ],
)
def test_the_reviewer_rule(distance, triggers, action):
    position = PortfolioPosition("A", "x", 0.05, 100, 0, 90)
    holding = HoldingUnderReview(position, "", 0, distance, 1, "", "", triggers, False)
    (review,) = POSITION_REVIEWER.rule(ReviewBrief(DAY, 30, False, (holding,), ())).reviews
    assert review.action == action
