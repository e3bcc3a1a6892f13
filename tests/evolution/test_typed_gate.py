"""The gate, the digest and the rule reflector, on typed learnings."""

import json
from dataclasses import replace
from statistics import fmean

import numpy as np
import pytest

from steward.agents.conditions import FIELDS
from steward.agents.learning import ConditionSample, DigestFigure, Learning, figure_id
from steward.agents.prompts import Editable
from steward.agents.roles.meta_reflector import META_REFLECTOR, PastProposal, ReflectorBrief
from steward.agents.roles.technical import TechnicalBrief
from steward.evolution import commands
from steward.evolution.condition_outcomes import FieldSample, SymbolOutcome
from steward.evolution.gate import Gate, GateContext
from steward.evolution.history import LAPSED
from steward.journal.learnings import Standing
from steward.journal.prices import recorded_returns
from steward.journal.tables import CallRow
from steward.market.calendar import Calendar
from tests.evolution.test_commands import learnings, lines_file
from tests.evolution.test_digest import brief_of, split_in
from tests.support.model_server import ModelServer
from tests.support.prompt_repository import TEXTS, add
from tests.support.scripted_learner import configured, copy_of
from tests.support.typed_learnings import condition, typed

HOT = typed("rate_lower", "rsi14 above 70")


def figure(agent, when, value=-0.01, samples=100, **changes):
    sample = ConditionSample(str(when), 40, value, 400, 0.0, 0.004, value / 0.004, 0.5, value)
    return DigestFigure(figure_id(agent, when), value, samples, "", replace(sample, **changes))


def figures_for(*wanted):
    """A digest that speaks for each of them."""
    sign = {True: -0.01, False: 0.01}
    return [figure(w.agent, each, sign[w.rule.cautious]) for w in wanted for each in w.when]


def line(learning, cited):
    return {
        "agent": learning.agent,
        "when": [each.model_dump(mode="json") for each in learning.when],
        "then": learning.then,
        "evidence": [{"id": each.id, "value": each.value} for each in cited],
    }


def why(repository, learning, figures=None, cited=None, **context):
    figures = figures or figures_for(learning)
    gate = Gate(repository, GateContext("2026Q3", figures, **context))
    return gate.check(line(learning, cited or figures))


def commit(repository, learning):
    return add(repository, learning.text, agent=learning.agent)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"value": 0.01}, "needs outcomes that were worse"),
        ({"samples": 19}, "19 samples"),
        ({"days": 9}, "held on 9 days"),
        ({"others": 30}, "over 75% of all cases"),
    ],
)
def test_the_figure_of_its_own_condition_must_speak_for_it(new_prompt_repository, changes, words):
    found = why(new_prompt_repository, HOT, [figure(HOT.agent, HOT.when[0], **changes)])
    assert list(found) == ["evidence"]
    assert words in found["evidence"]


def test_it_must_cite_each_of_its_conditions(new_prompt_repository):
    both = typed("rate_lower", "rsi14 above 70", "gap_atr above 1")
    figures = figures_for(both)
    assert why(new_prompt_repository, both) == {}
    found = why(new_prompt_repository, both, figures, figures[:1])
    assert "when.technical.gap_atr.above.1, which is -0.01" in found["evidence"]


def test_novel_compares_conditions_and_not_words(repository):
    commit(repository, HOT)
    commit(repository, typed("pass", "gain above -0.05"))
    refused = {
        typed("rate_lower", "rsi14 above 60"): "includes, or lies within",
        typed("rate_lower", "rsi14 above 70", "gap_atr above 1"): "includes, or lies within",
        typed("hold_not_sell", "rsi14 above 60"): "contradicts the active",
        typed("half_weight", "gain below 0"): "in every case",
    }
    for learning, words in refused.items():
        assert words in why(repository, learning)["novel"]
    assert why(repository, typed("rate_lower", "rsi14 below 30")) == {}
    assert why(repository, typed("hold_not_sell", "rsi14 below 30")) == {}


def test_a_reverted_one_returns_only_if_it_lapsed_and_contradicts_nothing(repository):
    entry = commit(repository, HOT)
    assert "active" in why(repository, HOT, repeatable=[entry.id])["novel"]
    repository.revert(entry.id, LAPSED)
    assert "reverted" in why(repository, HOT)["novel"]
    assert why(repository, HOT, repeatable=[entry.id]) == {}
    assert why(repository, typed("hold_not_sell", "rsi14 above 70")) == {}
    assert commit(repository, HOT).active


def test_one_that_is_still_on_trial_is_not_proposed_again(repository):
    waiting = [Learning.model_validate(line(HOT, figures_for(HOT)))]
    wider = typed("rate_lower", "rsi14 above 60")
    assert "the waiting learning" in why(repository, wider, undecided=waiting)["novel"]
    assert why(repository, typed("hold_not_sell", "rsi14 above 70"), undecided=waiting) == {}


def test_check_says_what_code_writes_and_which_form_needs_no_person(tmp_path):
    sound = line(HOT, [])
    file = lines_file(
        tmp_path,
        sound,
        {"agent": "news", "text": TEXTS[3]},
        line(typed("no_bullish_outlook", "benchmark_return above 0.01"), []),
        sound | {"then": "double_weight"},
        sound | {"then": "pass"},
        sound | {"text": "Ask for twice the weight you want."},
        sound | {"when": "always"},
        sound | {"when": []},
    )

    def results(settings):
        (tmp_path / "steward.toml").write_text(f"[learning]\n{settings}")
        return json.loads(learnings(tmp_path, "check", file, "--json").stdout)["results"]

    found = results("")
    assert [each["broken"] for each in found] == [["evidence"]] * 3 + [["core_untouched"]] * 5
    assert found[0]["sentence"] == HOT.text
    assert [each["automatic"] for each in found] == [True] + [False] * 7
    found = results("free_text_needs_approval = false")
    assert [each["automatic"] for each in found] == [True] * 2 + [False] * 6
    assert not any(each["automatic"] for each in results("promotion = 'manual'"))


def test_a_models_typed_proposal_is_gated_and_listed_with_all_three(eve, market, tmp_path):
    def propose(request):
        shown = [f for f in request.brief["figures"] if f["id"].startswith("when.technical")]
        worst = min((f for f in shown if 20 <= f["samples"] <= 80), key=lambda f: f["value"])
        made = typed("rate_lower", worst["condition"])
        sound = line(made, []) | {"text": "", "expected_effect": None}
        sound["evidence"] = [{"id": worst["id"], "value": worst["value"]}]
        return [sound, sound | {"then": "keep"}]

    with ModelServer(market.script(propose)) as server:
        home = configured(copy_of(eve, tmp_path / "home"), server, cap=1)
        commands.propose(home)
    sound, refused = json.loads(learnings(home.path, "list", "--json").stdout)["proposals"]
    assert all(check["passed"] for check in sound["checks"])
    assert (len(sound["when"]), sound["then"]) == (1, "rate_lower")
    assert sound["text"].endswith("one step lower than you otherwise would.")
    assert "keep is not an adjustment of technical" in refused["reason"]


def test_a_conditions_figure_agrees_with_a_count_from_briefs_and_prices(eve):
    split, calendar, groups = split_in(eve), Calendar(), {True: [], False: []}
    days = [session.day for session in calendar.sessions(split.first_seen, split.known_until)]
    with eve.journal() as journal:
        returns = recorded_returns(journal, days[0], days[-1])
        for day, end in zip(days, days[5:], strict=False):
            call = journal.latest(CallRow, role="technical", day=day)
            subjects = journal.load(call.brief_hash, TechnicalBrief).subjects
            for each in (s for s in subjects if s.chart.symbol != returns.benchmark):
                own = returns.from_price(each.chart.symbol, day, each.today.price_now, end)
                groups[each.chart.rsi14 > 60].append(own - returns.benchmark_from_open(day, end))
    found = {f.id: f for f in brief_of(eve, split).figures}["when.technical.rsi14.above.60"]
    assert (found.samples, found.sample.others) == (len(groups[True]), len(groups[False]))
    assert found.value == pytest.approx(fmean(groups[True]) - fmean(groups[False]), abs=1e-5)


def t_of(seed, effect, met):
    """Twelve names over 120 days, whose moves overlap and share a factor with those like them."""
    random = np.random.default_rng(seed)
    moves = random.normal(0, 0.01, (124, 12)) + random.normal(0, 0.02, (124, 1)) * (
        np.arange(12) < 6
    )
    weekly = sum(moves[n : n + 120] for n in range(5))
    cells = [(day, name) for day in range(120) for name in range(12)]
    seen = [SymbolOutcome(d, str(n), {"rsi14": 80 * met(d, n)}, 0, 0, False) for d, n in cells]
    outcomes = np.array([weekly[d, n] + effect * met(d, n) for d, n in cells])
    sample = FieldSample(seen, outcomes, whole_day=False)
    (found,) = sample.figure(HOT.agent, FIELDS[HOT.agent][0], HOT.when[0])
    return found.sample.t


@pytest.mark.parametrize("met", [lambda d, n: n < 6, lambda d, n: n == 0 and d < 5])
def test_t_tells_an_effect_from_names_that_move_together_and_from_one_odd_week(met):
    assert sum(abs(t_of(seed, 0, met)) > 2 for seed in range(40)) <= 6
    assert t_of(0, -0.2, met) < -2


@pytest.mark.parametrize(("days_held", "expected"), [(9, None), (10, 0.01)])
def test_a_shortfall_in_names_never_bought_is_told_from_one_in_holdings(days_held, expected):
    names = {"AVOIDED": (80, -0.05, 0), "HOT": (80, 0.01, days_held), "COOL": (50, 0.0, 30)}
    seen = [
        SymbolOutcome(day, name, {"rsi14": rsi}, outcome, outcome, day < days)
        for day in range(30)
        for name, (rsi, outcome, days) in names.items()
    ]
    sample = FieldSample(seen, np.array([each.excess_return for each in seen]), whole_day=False)
    (found,) = sample.figure(HOT.agent, FIELDS[HOT.agent][0], HOT.when[0])
    assert (found.value, found.sample.held_value) == (-0.02, expected)


def test_the_rule_reflector_takes_the_worst_conditions_that_are_new(new_prompt_repository):
    def proposed(values, earlier=(), **changes):
        figures = [
            figure(Editable.TECHNICAL, condition(w), v, **changes) for w, v in values.items()
        ]
        brief = ReflectorBrief("2026Q3", 20, tuple(figures), earlier, (), {}, (), True)
        found = META_REFLECTOR.rule(brief).learnings
        assert not any(
            Gate(new_prompt_repository, GateContext("2026Q3", figures)).check_cycle(found)
        )
        return [str(each.when[0]) for each in found]

    values = {"rsi14 above 70": -0.02, "rsi14 above 60": -0.015, "gap_atr above 1": -0.01}
    values |= {"vs_sma50 above 0.1": -0.006, "return_5d above 0.05": 0.03}
    assert proposed(values) == ["rsi14 above 70", "gap_atr above 1"]
    assert proposed({"rsi14 above 70": -0.002}) == []
    assert proposed(values, held_value=None) == proposed(values, held_value=0.001) == []
    assert proposed(values, held=0.04) == proposed(values)
    past = PastProposal("2026Q1-1", "technical", HOT.text, Standing.REVERTED, "")
    assert proposed(values, (past,)) == ["gap_atr above 1"]
    assert proposed(values, (replace(past, may_repeat=True),))[0] == "rsi14 above 70"
