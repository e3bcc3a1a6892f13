from collections import Counter

import pytest

from steward.agents.desks.debate import DEBATE
from steward.agents.desks.desk import Conclusion, DeskContext
from steward.agents.desks.settings import DeskSettings
from steward.agents.roles.researchers import Mark, Summary
from steward.agents.roles.trading_team import Approval
from steward.core.intents import Trigger
from tests.support.desks import FAIL, ScriptedRunner, desk_inputs

ANALYSTS = ("fundamental", "sentiment", "news", "technical")


def settled(**ratings):
    marks = [Mark(analyst=name, rating=rating) for name, rating in ratings.items()]
    return Summary(symbol="UP", summary="Dictated.", prevailing="neutral", ratings=marks)


def examine(table, symbol="UP", **settings):
    return DEBATE.examine(
        DeskContext(desk_inputs(), table.runner, DeskSettings(**settings)), symbol
    )


def rated(*ratings):
    return examine(
        ScriptedRunner({"facilitator": settled(**dict(zip(ANALYSTS, ratings, strict=True)))})
    )


@pytest.mark.parametrize(("debate", "risk", "calls"), [(1, 1, 12), (10, 1, 30), (2, 3, 20)])
def test_calls_for_one_symbol_follow_the_rounds(debate, risk, calls):
    table, shape = ScriptedRunner(), {"debate_rounds": debate, "risk_rounds": risk, "candidates": 1}
    examine(table, **shape)
    assert len({(q.role.name, q.subject) for q in table.asked}) == len(table.asked) == calls
    assert Counter(q.role.name for q in table.asked) == DEBATE.calls(DeskSettings(**shape), 0)


def test_ratings_of_0_2_minus_2_and_0_give_no_trade():
    finding = rated(0, 2, -2, 0)
    assert finding.figures["mean_rating"] == 0
    assert round(finding.figures["disagreement_after_debate"], 2) == 1.41
    assert finding.verdict is Conclusion.NO_TRADE


@pytest.mark.parametrize(
    ("ratings", "verdict"),
    [
        ((1, 1, 1, 0), Conclusion.BUY),
        ((1, 1, 0.9, 0), Conclusion.HOLD),
        ((-1, -1, -1, 0), Conclusion.SELL),
        ((2, 2, -0.5, -0.5), Conclusion.NO_TRADE),
        ((2, 2, -0.48, -0.48), Conclusion.BUY),
    ],
)
def test_the_threshold_and_the_limit_on_disagreement_are_inclusive(ratings, verdict):
    assert rated(*ratings).verdict is verdict


def test_an_analyst_without_data_abstains_and_does_not_dilute_the_verdict():
    finding = examine(ScriptedRunner(), "DOWN")
    assert [vote.stance for vote in finding.votes] == ["abstain"] * 3 + ["bearish"]
    assert finding.figures["mean_rating"] == pytest.approx(2 * finding.votes[-1].signal)


def test_the_facilitator_cannot_leave_a_dissenter_out_or_speak_for_an_absent_analyst():
    summary = settled(news=2).model_copy(update={"symbol": "DOWN"})
    table = ScriptedRunner({"facilitator": summary})
    assert examine(table, "DOWN").verdict is Conclusion.SELL
    assert [answer.dropped for _, answer in table.recorded if answer.dropped] != []


def test_each_speaker_hears_all_that_was_said_before():
    table = ScriptedRunner()
    examine(table, debate_rounds=2, risk_rounds=2)
    assert [len(brief.debate) for brief in table.briefs("bear")] == [1, 3]
    assert [len(brief.discussion) for brief in table.briefs("risk_conservative")] == [2, 5]
    assert len(table.briefs("fund_manager")[0].discussion) == 6


def test_it_sells_a_broken_holding_first_and_then_buys():
    sale, purchase = DEBATE.propose(
        desk_inputs(held=["DOWN"]), ScriptedRunner().runner, DeskSettings()
    )
    assert (sale.symbol, sale.weight, sale.trigger) == ("DOWN", 0, Trigger.DOWNGRADE)
    assert purchase.symbol == "UP"
    assert 0.05 < purchase.weight <= 0.10
    assert purchase.confidence > 0.5


def test_a_full_holding_that_is_still_liked_is_left_alone():
    assert DEBATE.propose(desk_inputs(held=["UP"]), ScriptedRunner().runner, DeskSettings()) == []


@pytest.mark.parametrize("role", ["bull", "bear", "facilitator", "trader", "risk_neutral"])
def test_a_failed_speaker_fails_the_morning_and_nobody_later_is_paid(role):
    table = ScriptedRunner({role: FAIL})
    assert DEBATE.propose(desk_inputs(), table.runner, DeskSettings()) is None
    assert table.briefs("fund_manager") == []


def test_a_failure_on_one_symbol_does_not_stop_the_sale_of_another():
    table = ScriptedRunner({("fund_manager", "UP"): FAIL})
    targets = DEBATE.propose(desk_inputs(held=["DOWN"]), table.runner, DeskSettings())
    assert [(target.symbol, target.weight) for target in targets] == [("DOWN", 0)]


def test_the_fund_manager_cannot_buy_what_the_trader_would_sell():
    buy = Approval(symbol="DOWN", thesis="", invalidation="", action="buy", size=1, confidence=1)
    assert examine(ScriptedRunner({"fund_manager": buy}), "DOWN").verdict is Conclusion.FAILED
