from dataclasses import replace
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from steward.agents.desks import panel
from steward.agents.desks.desk import Conclusion, DeskContext
from steward.agents.desks.panel import PANEL
from steward.agents.desks.settings import DeskSettings
from steward.agents.factor import factor, known_scores
from steward.agents.inputs import FactorScores
from steward.agents.roles.panel_trader import TieBreak
from steward.agents.votes import Agreement, Vote, agreement, side_of
from steward.market.calendar import Calendar
from steward.memory.layers import Calibration, Memory
from tests.support.desks import DAY, FAIL, ScriptedRunner, desk_inputs, readings, view

SEATS = ("technical", "fundamental", "sentiment", "flow", "macro", "contrarian")


def votes(*scores):
    signals = [(score - 5) / 5 for score in scores]
    return [Vote(role, side_of(s), s, 0.7) for role, s in zip(SEATS, signals, strict=True)]


def examine(dictated=None, about=None):
    table = ScriptedRunner(dictated)
    return PANEL.examine(
        DeskContext(about or desk_inputs(), table.runner, DeskSettings()), "UP"
    ), table


@given(st.permutations([7.8, 7.5, 6.8, 3.4, 3.2, 2.1]))
def test_three_against_three_is_divergent_whoever_holds_which_score(scores):
    assert agreement(votes(*scores), "contrarian") is Agreement.DIVERGENT


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ((7.8, 7.5, 6.8, 7, 6.5, 2.1), Agreement.LONE_DISSENT),
        ((7.8, 2.1, 6.8, 7, 6.5, 7.5), Agreement.DIVERGENT),
        ((7.8, 7.5, 6.8, 5, 5, 5), Agreement.ALIGNED),
        ((7.8, 5, 5, 5, 5, 2), Agreement.DIVERGENT),
        ((7.8, 5, 5, 5, 5, 5), Agreement.UNDECIDED),
    ],
)
def test_a_lone_contrarian_is_not_a_split(scores, expected):
    assert agreement(votes(*scores), "contrarian") is expected


@pytest.mark.parametrize(
    ("scores", "found"),
    [
        ((3, 8, 5, 5, 5, 5), [("value_trap", True)]),
        ((5, 5, 6.5, 3.5, 5, 5), [("distribution", False)]),
        ((7, 7, 7, 7, 2.5, 1), [("regime_risk", True)]),
        ((9, 5, 9, 5, 5, 1), []),
    ],
)
def test_code_classifies_the_contradictions(scores, found):
    assert [(c.kind, c.major) for c in panel.contradictions(votes(*scores))] == found


def test_the_trader_is_not_asked_about_a_lone_dissent():
    finding, table = examine({"contrarian": view(2)})
    assert (finding.agreement, finding.verdict) == (Agreement.LONE_DISSENT, Conclusion.BUY)
    assert [question.role.name for question in table.asked if question.role.decides] == []


@pytest.mark.parametrize(("side", "stands"), [("neutral", True), ("bullish", False)])
def test_a_major_contradiction_reaches_the_core_unless_the_trader_resolves_it(side, stands):
    risk_review = TieBreak(symbol="UP", reason="Dictated.", side=side)
    table = ScriptedRunner({("fundamental", "UP"): view(2), ("panel_trader", "UP"): risk_review})
    (target,) = PANEL.propose(desk_inputs(), table.runner, DeskSettings())
    assert (target.symbol, target.contradiction) == ("UP", stands)


def test_the_side_that_the_trader_takes_moves_the_consensus():
    def consensus(side):
        risk_review = TieBreak(symbol="UP", reason="", side=side)
        return examine({"fundamental": view(1), "panel_trader": risk_review})[0].figures[
            "consensus"
        ]

    assert consensus("bearish") < 5 < consensus("neutral") < consensus("bullish")


def test_a_failed_trader_is_a_failure_and_not_a_hold():
    table = ScriptedRunner({"fundamental": view(2), "panel_trader": FAIL})
    assert PANEL.propose(desk_inputs(), table.runner, DeskSettings()) is None


def test_the_factor_alone_decides_nothing_when_the_analysts_have_failed():
    table = ScriptedRunner(dict.fromkeys(SEATS, FAIL))
    assert PANEL.propose(desk_inputs(held=["DOWN"]), table.runner, DeskSettings()) is None


def test_one_failed_analyst_lowers_the_confidence():
    assert examine({"flow": FAIL})[0].confidence < examine()[0].confidence


def test_a_view_whose_stance_contradicts_its_score_is_a_failure():
    muddled = view(1).model_copy(update={"stance": view(9).stance})
    assert examine({"flow": muddled})[0].votes[3].stance == "failed"


def test_macro_is_asked_once_for_all_symbols():
    table = ScriptedRunner()
    targets = PANEL.propose(desk_inputs(held=["DOWN"]), table.runner, DeskSettings())
    assert [(target.symbol, target.weight) for target in targets] == [("DOWN", 0), ("UP", 0.1)]
    assert len(table.briefs("macro")) == 1


@pytest.mark.parametrize(
    ("part", "share"),
    [("factor", 0.30), ("consensus", 0.25), ("robustness", 0.25), ("other_signals", 0.20)],
)
def test_fusion_has_fixed_shares_and_damps_only_optimism(part, share):
    none = dict.fromkeys(("factor", "consensus", "robustness", "other_signals"), 0)
    assert panel.fuse(none | {part: 1}, 0) == share
    assert panel.fuse(none | {part: 1}, 2) == pytest.approx(share * 0.75**2)
    assert panel.fuse(none | {part: -1}, 2) == -share


def test_each_sign_of_a_hostile_regime_is_noticed():
    falling = {s: replace(c, vs_sma50=-0.1) for s, c in desk_inputs().evidence.charts.items()}
    stress = readings(VIXCLS=(31, 0, 0), DGS10=(5, 0.2, 0.6), BAMLH0A0HYM2=(5, 0.7, 1))
    assert len(panel.risk_off_signs(desk_inputs(macro=stress, charts=falling).evidence)) == 3
    assert panel.risk_off_signs(desk_inputs(macro=readings(VIXCLS=(30, 0, 0))).evidence) == ()
    assert "Damped for VIX above 30" in examine(about=desk_inputs(macro=stress))[0].reason


def record(role, samples, hit_rate):
    return tuple(
        Calibration(f"{role} {side} calls", samples, hit_rate, 0) for side in ("bullish", "bearish")
    )


@given(st.integers(0, 5000), st.floats(0, 1))
def test_a_weight_leans_toward_accuracy_and_stays_within_bounds(samples, hit_rate):
    weight = panel.analyst_weight("flow", record("flow", samples, hit_rate))
    assert 0.5 <= weight <= 1.5
    assert (weight - 1) * (hit_rate - 0.5) >= 0
    assert panel.analyst_weight("technical", record("flow", samples, hit_rate)) == 1


def test_an_analyst_with_a_poor_record_counts_for_less():
    doubted = replace(desk_inputs(), memory=Memory(calibration=record("fundamental", 200, 0.3)))
    before, after = (
        examine({"fundamental": view(10)}, each)[0] for each in (desk_inputs(), doubted)
    )
    assert after.figures["fundamental_weight"] == 0.5
    assert after.figures["consensus"] < before.figures["consensus"]


def test_a_supplied_factor_replaces_momentum_and_is_robust_only_where_it_paid():
    built_in = factor(desk_inputs().evidence)
    assert (built_in.ranks["UP"], built_in.ranks["DOWN"], built_in.robustness) == (1, -1, 1)
    wrong = tuple(FactorScores(ago, {"UP": 1, "FLAT": 2, "DOWN": 3}) for ago in (0, 5, 21, 63))
    supplied = factor(desk_inputs(factor=wrong).evidence)
    assert (supplied.ranks, supplied.robustness) == ({"UP": -1, "FLAT": 0, "DOWN": 1}, 0)
    assert factor(desk_inputs(factor=()).evidence).ranks == {}


def test_a_score_counts_from_the_session_after_its_date_until_it_is_stale():
    scores = {date(2024, 11, 1): {"UP": 1}, date(2025, 3, 27): {"UP": 2, "X": 9}, DAY: {"UP": 3}}
    known = known_scores(scores, DAY, ["UP"], Calendar())
    assert known == (FactorScores(0, {"UP": 2}), FactorScores(5, {"UP": 2}))
