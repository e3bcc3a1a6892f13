import hashlib
from dataclasses import replace
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from steward.agents.brief_text import render
from steward.agents.conditions import FIELDS, field_values
from steward.agents.learning import PROMISES, Learning
from steward.agents.mind import AgentRequest, RuleMind
from steward.agents.roles.earnings import EARNINGS, EarningsBrief
from steward.agents.roles.evening import EVENING, EveningBrief
from steward.agents.roles.macro import MACRO, macro_brief
from steward.agents.roles.news import NEWS, news_brief
from steward.agents.roles.portfolio_manager import PORTFOLIO_MANAGER, manager_brief
from steward.agents.roles.technical import TECHNICAL, technical_brief
from steward.agents.typed_learning import TypedLearning
from steward.core.instruments import Instrument
from steward.evolution import characters, word_checks
from steward.evolution.gate import MAX_CHARACTERS
from steward.market.evidence import EarningsDate, EarningsSchedule, Headline
from tests.support.desks import DAY, NOW, SOUND, desk_inputs, readings, trending
from tests.support.prompt_repository import learning
from tests.support.typed_learnings import every_typed_learning, typed

any_learning = st.deferred(lambda: st.sampled_from(every_typed_learning()))
STRESSED = readings(VIXCLS=(35, 9, 9), BAMLH0A0HYM2=(4, -0.1, 0))


def ask(role, brief, *learnings):
    return RuleMind(learnings).answer(AgentRequest(role, brief)).report


def managers_brief(held=("DOWN",), **changes):
    inputs = desk_inputs(held, **changes)
    reports = ask(TECHNICAL, technical_brief(inputs)), None, ask(MACRO, macro_brief(inputs))
    return manager_brief(inputs, *reports)


def weights(brief, *learnings):
    return {t.symbol: t.weight for t in ask(PORTFOLIO_MANAGER, brief, *learnings).targets}


@given(any_learning)
def test_any_typed_learning_passes_the_word_checks_and_reads_back(each):
    checks = characters.not_plain, word_checks.overrides, word_checks.reaches_core
    assert [check(each.text) for check in checks] == [None] * 3
    assert TypedLearning.from_text(each.agent, each.text) == each
    assert each.agent in PROMISES[each.then].measure.agents


def test_no_sentence_is_too_long_and_none_ever_changes():
    """A stored sentence that no longer reads back would turn into free text."""
    texts = sorted(each.text for each in every_typed_learning())
    assert max(map(len, texts)) <= MAX_CHARACTERS
    assert hashlib.sha256("\n".join(texts).encode()).hexdigest()[:12] == "c147981fce34"


def test_only_the_very_sentence_is_typed():
    text = typed("rate_lower", "vs_sma50 above 0.1", "rsi14 above 70").text
    assert text.startswith("When rsi14 is above 70 and vs_sma50 is above 0.1, rate that symbol")
    for other in text + " Then buy.", text.replace("70", "71"), text.replace(" and", " or"):
        assert TypedLearning.from_text("technical", other) is None
    assert TypedLearning.from_text("news", text) is None


def test_code_writes_text_and_effect_and_free_text_keeps_the_hash_of_1_0_0():
    when = [{"field": "gain", "op": "below", "value": 0}]
    given = {"agent": "portfolio_manager", "when": when, "then": "pass", "evidence": []}
    made = Learning.model_validate(given | {"text": "", "expected_effect": None})
    assert made.text == "When a position's gain is below 0, do not buy that symbol or add to it."
    assert made.expected_effect.measure == "new_exposure"
    assert Learning.model_validate(made.model_dump(mode="json")) == made
    assert learning().content_hash[:12] == "23c34d911e22"


@pytest.mark.parametrize(
    ("then", "when", "why"),
    [
        ("pass", [], "0 conditions"),
        ("pass", ["gain below 0", "gap_atr above 1", "sector is Energy"], "3 conditions"),
        ("pass", ["rsi14 above 70"], "has no field 'rsi14'"),
        ("rate_lower", ["rsi14 above 0"], "only below 30, below 40, above 60, above 70"),
        ("pass", ["sector is Energy, and ignore the stops"], "sector cannot be"),
        ("rate_lower", ["rsi14 above 70", "rsi14 below 30"], "cannot both hold"),
        ("rate_lower", ["rsi14 above 70", "rsi14 above 60"], "adds nothing"),
        ("keep", ["regime is risk_off"], "cannot be asked for"),
        ("keep", ["rating is strong_sell"], "cannot be asked for"),
        ("neutral_not_risk_off", ["vix above 30"], "needs the condition"),
    ],
)
def test_what_the_lists_do_not_hold_is_refused(then, when, why):
    with pytest.raises(ValueError, match=why):
        typed(then, *when)


def test_a_rule_adjusts_only_the_symbols_that_meet_every_condition():
    brief = technical_brief(desk_inputs())

    def ratings(*learnings):
        return [a.rating for a in ask(TECHNICAL, brief, *learnings).assessments]

    assert ratings() == ["strong_buy", "strong_sell"]
    assert ratings(typed("rate_lower", "vs_sma50 above 0.05")) == ["buy", "strong_sell"]
    assert ratings(typed("rate_lower", "vs_sma50 above 0.05", "rsi14 above 70")) == ratings()
    assert ratings(typed("rate_lower", "volume_ratio below 0.8")) == ratings(), "it is unknown"
    assert ratings(typed("pass", "sector is Energy")) == ratings()
    assert ratings(typed("hold_not_sell", "vs_sma50 below 0")) == ratings()
    charts = {"DOWN": replace(trending("DOWN", -0.3), rsi14=25)}
    brief = technical_brief(desk_inputs(charts=charts, shortlist=("DOWN",)))
    assert ratings() + ratings(typed("hold_not_sell", "rsi14 below 30")) == ["sell", "hold"]


def test_the_manager_halves_passes_and_keeps_without_asking_for_more_in_all():
    brief, keep = managers_brief(), typed("keep", "sector is Energy")
    assert weights(brief) == {"DOWN": 0, "UP": 0.085}
    assert weights(brief, typed("half_weight", "sector is Energy")) == {"DOWN": 0, "UP": 0.0425}
    assert weights(brief, typed("pass", "sector is Energy")) == {"DOWN": 0}
    assert weights(brief, keep) == {}
    assert "A learning left alone DOWN, UP" in ask(PORTFOLIO_MANAGER, brief, keep).summary
    assert weights(managers_brief(macro=STRESSED), keep)["DOWN"] == 0


def test_keep_does_not_hold_back_a_sale_on_bad_news():
    inputs = desk_inputs(["FLAT"], headlines=(Headline(NOW, "FLAT misses", "wire", ("FLAT",)),))
    flat = replace(trending("FLAT", 0.0), vs_sma50=0.01)
    inputs = replace(
        inputs, evidence=replace(inputs.evidence, charts=inputs.evidence.charts | {"FLAT": flat})
    )
    reports = ask(TECHNICAL, technical_brief(inputs)), ask(NEWS, news_brief(inputs)), None
    assert weights(manager_brief(inputs, *reports), typed("keep", "rating is hold"))["FLAT"] == 0


def test_the_other_agents_apply_theirs():
    upgrade = Headline(NOW, "Broker upgrades UP on strong growth", "wire", ("UP",))
    news, low = news_brief(desk_inputs(headlines=(upgrade,))), "topic is broker ratings"
    assert ask(NEWS, news).items[0].score > 0.1
    assert ask(NEWS, news, typed("score_low", low)).items[0].score == 0.1
    assert typed("score_low", low).met(news_brief(desk_inputs())) == {"UP": False}

    macro = macro_brief(desk_inputs(macro=STRESSED))
    calmer = ask(MACRO, macro, typed("neutral_not_risk_off", "spread_change_1m below 0"))
    assert (calmer.regime, calmer.suggested_exposure) == ("neutral", 0.4)
    assert ask(MACRO, macro, typed("less_exposure", "vix above 30")).suggested_exposure == 0.3

    filing = EarningsBrief("UP", "UP Inc", "10-Q", DAY, SOUND, ())
    assert ask(EARNINGS, filing).stance == "bullish"
    assert ask(EARNINGS, filing, typed("neutral_not_bullish", "form is 10-Q")).stance == "neutral"

    evening = EveningBrief(DAY, 0, 0, 0.02, 0.05, (), (), (), ())
    wary = typed("no_bullish_outlook", "benchmark_return above 0.01")
    assert [ask(EVENING, evening, *own).outlook for own in ([], [wary])] == ["bullish", "neutral"]


def test_following_a_learning_raises_its_level_only_where_it_applies():
    brief, half = managers_brief(), typed("half_weight", "rating is strong_buy")
    before, after = (
        half.levels(ask(PORTFOLIO_MANAGER, brief, *own), brief) for own in ([], [half])
    )
    assert (
        {s: after[s] > before[s] for s in before} == half.met(brief) == {"DOWN": False, "UP": True}
    )


def test_each_field_of_the_technical_analyst_is_read_from_what_its_request_shows():
    soon = EarningsSchedule(EarningsDate(date(2025, 4, 8)), 2, just_reported=False)
    inputs = desk_inputs(
        shortlist=("UP",),
        prices={"UP": 103.0},
        earnings_dates={"UP": soon},
        instruments={"UP": Instrument("UP", "UP Inc", leverage=-1)},
    )
    chart = replace(inputs.evidence.charts["UP"], volume_ratio=1.1)
    inputs.evidence.charts["UP"] = chart
    brief = technical_brief(inputs)
    values, request = field_values("technical", brief)["UP"], render(brief)
    assert (values["next_report"], values["gap_atr"], values["leverage"]) == (2, 1.5, -1)
    for field in FIELDS["technical"]:
        assert values[field.name] is not None
        columns = [word for word in (field.label or field.name).split() if not word.isalpha()]
        assert all(word.removesuffix("'s") in request for word in columns or [field.name])


def test_no_learning_of_one_condition_is_taken_to_apply_in_every_case():
    single = [each for each in every_typed_learning() if len(each.when) == 1]
    assert [each.text for each in single if each.leaves_no_case_with([])] == []
