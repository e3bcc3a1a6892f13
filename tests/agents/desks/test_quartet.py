import pytest

from steward.agents.desks.desk import Conclusion, DeskContext
from steward.agents.desks.quartet import QUARTET
from steward.agents.desks.settings import DeskSettings
from steward.agents.roles.quartet import Thesis
from steward.agents.votes import Agreement
from tests.support.desks import FAIL, ScriptedRunner, desk_inputs, readings


def thesis(direction, conviction=0.8):
    facts = {"first_fact": "One.", "second_fact": "Two.", "third_fact": "Three."}
    return Thesis(
        symbol="UP", **facts, direction=direction, conviction=conviction, would_change_my_mind="X."
    )


def examine(symbol="UP", **dictated):
    return QUARTET.examine(
        DeskContext(desk_inputs(), ScriptedRunner(dictated).runner, DeskSettings()), symbol
    )


def test_all_four_get_the_same_packet_whatever_the_others_say():
    plain, swayed = ScriptedRunner(), ScriptedRunner({"value": thesis("bearish")})
    for table in (plain, swayed):
        QUARTET.examine(DeskContext(desk_inputs(), table.runner, DeskSettings()), "UP")
    assert len(swayed.asked) == 4
    assert len({question.brief for question in plain.asked + swayed.asked}) == 1


def test_unanimity_is_flagged_as_consensus_with_three_facts_from_each():
    finding = examine()
    assert (finding.agreement, finding.verdict) == (Agreement.CONSENSUS, Conclusion.BUY)
    assert all(len(set(c.facts)) == 3 and c.would_change_my_mind for c in finding.cases.values())


def test_a_split_keeps_both_cases_and_trades_nothing():
    dissent = thesis("bearish", 0.1)
    finding = examine(value=dissent)
    assert (finding.agreement, finding.verdict) == (Agreement.SPLIT, Conclusion.NO_PICK)
    assert finding.cases["value"] == dissent
    assert finding.cases["growth"].direction == "bullish"
    table = ScriptedRunner({("value", "UP"): dissent})
    assert QUARTET.propose(desk_inputs(), table.runner, DeskSettings()) == []


def test_confidence_is_one_less_the_spread():
    said = {"value": 0.9, "growth": 0.9, "quant": 0.3, "risk": 0.3}
    finding = examine(**{role: thesis("bullish", each) for role, each in said.items()})
    assert (finding.figures["spread"], finding.confidence) == (0.3, 0.7)
    assert finding.weight == pytest.approx(0.07)


def test_without_statements_two_abstain_and_the_others_decide():
    finding = examine("DOWN")
    assert [vote.stance for vote in finding.votes] == ["abstain", "abstain", "bearish", "bullish"]


def test_abstention_lowers_confidence_and_a_split_states_none():
    said = {"quant": thesis("bullish", 0.6), "risk": thesis("neutral", 0.3)}
    said = {role: each.model_copy(update={"symbol": "DOWN"}) for role, each in said.items()}
    assert examine("DOWN", **said).confidence == 0.35
    assert examine(value=thesis("bearish")).confidence is None


def test_a_failed_agent_leaves_no_consensus():
    finding = examine(risk=FAIL)
    assert finding.verdict is Conclusion.FAILED
    assert finding.agreement is not Agreement.CONSENSUS


def test_a_holding_is_sold_once_no_agent_is_bullish():
    stressed = desk_inputs(held=["DOWN"], macro=readings(VIXCLS=(40, 0, 0)), shortlist=("DOWN",))
    (sale,) = QUARTET.propose(stressed, ScriptedRunner().runner, DeskSettings())
    assert (sale.symbol, sale.weight, sale.trigger) == ("DOWN", 0, "downgrade")
