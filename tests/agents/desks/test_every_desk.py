from collections import Counter
from dataclasses import replace

import pytest

from steward.agents.desks.catalogue import DESKS, ROLES
from steward.agents.desks.desk import DeskContext
from steward.agents.desks.settings import DeskSettings
from steward.agents.noise import NoisyMind
from steward.agents.prompts import Prompts
from steward.agents.votes import mean, signals
from steward.core.instruments import Instrument
from steward.market.indicators import Indicators
from tests.support.desks import FAIL, ScriptedRunner, desk_inputs

EVERY = pytest.mark.parametrize("desk", DESKS.values(), ids=DESKS)
BY_NAME = pytest.mark.parametrize("name", ["debate", "panel", "quartet"])


def morning(desk, mind=None, about=None, **settings):
    table = ScriptedRunner(otherwise=mind)
    targets = desk.propose(
        about or desk_inputs(held=["DOWN"]), table.runner, DeskSettings(**settings)
    )
    return targets, table


@EVERY
def test_a_name_means_one_role_and_its_prompt_explains_every_field(desk):
    for role in desk.roles:
        assert ROLES[role.name] is role
        prompt = Prompts.shipped().text(role.name)
        assert [name for name in role.report_type.model_fields if f"`{name}`" not in prompt] == []


@EVERY
def test_a_morning_stays_within_the_calls_that_it_states(desk):
    _, table = morning(desk, candidates=1)
    stated = Counter(desk.calls(DeskSettings(candidates=1), 1))
    assert table.asked
    assert Counter(question.role.name for question in table.asked) <= stated
    assert len({(q.role.name, q.subject) for q, _ in table.recorded}) == len(table.recorded)


@EVERY
def test_no_decision_is_made_when_every_role_fails(desk):
    table = ScriptedRunner(dict.fromkeys(ROLES, FAIL))
    assert desk.propose(desk_inputs(held=["DOWN"]), table.runner, DeskSettings()) is None


@BY_NAME
def test_a_holding_with_no_data_is_never_sold(name):
    bare = desk_inputs(
        held=["DOWN"], charts={"DOWN": Indicators("DOWN", 100)}, shortlist=("DOWN",), macro=()
    )
    assert morning(DESKS[name], about=bare)[0] == []


@BY_NAME
def test_only_holdings_and_the_first_unleveraged_candidates_are_examined(name):
    about = desk_inputs(held=["DOWN"], shortlist=("DOWN", "FLAT", "UP", "SPY"))
    geared = about.evidence.instruments | {"FLAT": Instrument("FLAT", leverage=-3)}
    about = replace(about, evidence=replace(about.evidence, instruments=geared))
    _, table = morning(DESKS[name], about=about, candidates=1)
    assert {q.subject.split()[0] for q in table.asked if q.subject} == {"DOWN", "UP"}


@BY_NAME
def test_the_votes_can_be_counted_again_from_the_recorded_opinions(name):
    desk, table = DESKS[name], ScriptedRunner(otherwise=NoisyMind(0.3, seed=1))
    finding = desk.examine(DeskContext(desk_inputs(), table.runner, DeskSettings()), "UP")
    assert desk.signals(table.runner.opinions()) == {"UP": signals(finding.votes)}


def test_with_rules_the_single_desk_decides_like_the_standard_one_in_one_call():
    (alone, table), (advised, _) = morning(DESKS["single"]), morning(DESKS["standard"])
    assert alone == advised != []
    assert len(table.asked) == 1


@EVERY
def test_noise_is_fixed_by_seed_and_repeat_and_absent_at_zero(desk):
    def heard(mind, about=None):
        return [answer.report for _, answer in morning(desk, mind, about)[1].recorded]

    first = heard(NoisyMind(0.3, seed=1))
    assert heard(NoisyMind(0.3, seed=1)) == first
    assert heard(NoisyMind(0, seed=1)) == heard(None) != first
    assert heard(NoisyMind(0.3, seed=2)) != first != heard(NoisyMind(0.3, seed=1, repeat=1))
    next_day = desk_inputs(held=["DOWN"], day=desk_inputs().evidence.day.replace(day=7))
    assert heard(NoisyMind(0.3, seed=1), next_day) != first


@EVERY
def test_even_wild_noise_gives_reports_that_can_be_read_back(desk):
    for seed in range(10):
        for question, answer in morning(desk, NoisyMind(3, seed))[1].recorded:
            if answer.report:
                stored = answer.report.model_dump(mode="json")
                assert question.role.report_type.model_validate(stored) == answer.report


def test_more_debate_rounds_average_noise_away_and_change_nothing_without_it():
    def verdict(mind, rounds):
        runner, settings = ScriptedRunner(otherwise=mind).runner, DeskSettings(debate_rounds=rounds)
        context = DeskContext(desk_inputs(), runner, settings)
        return DESKS["debate"].examine(context, "UP").figures["mean_rating"]

    truth = verdict(None, 1)
    assert verdict(None, 10) == truth
    one, ten = (
        mean([(verdict(NoisyMind(0.1, seed), rounds) - truth) ** 2 for seed in range(60)])
        for rounds in (1, 10)
    )
    # Three readings against twenty-one: a seventh of the variance, but for clipping at the ends.
    assert ten < one / 3
