"""Rule minds that apply typed learnings, with orders really sent."""

import random
from collections import defaultdict
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from steward.agents.desks.catalogue import ROLES
from steward.agents.mind import AgentRequest, AgentResult, RuleMind
from steward.agents.prompts import Prompts
from steward.evolution.repository import Repository
from steward.home import Home
from steward.journal.records import Step
from steward.journal.tables import CallRow
from steward.market.clock import SimulatedClock
from steward.replay.arm import Arm
from steward.replay.days import replay_days
from steward.replay.playback import play_back
from steward.replay.recording import Recording
from tests.support.checker import check_home
from tests.support.days import FIRST, run, small_market
from tests.support.prompt_repository import NOW, add
from tests.support.shadows import record
from tests.support.typed_learnings import every_typed_learning, typed

HALF = typed("half_weight", "rating is strong_buy")


class DrawnLearnings(RuleMind):
    """Has three learnings of every adjustment, drawn anew for each question."""

    def __init__(self):
        self.by_adjustment, self.changed = defaultdict(list), set()
        for each in every_typed_learning():
            self.by_adjustment[each.then] += [each] * (1 if each.when[1:] else 20)
        self.random = random.Random(0)

    def answer(self, request) -> AgentResult:
        drawn = [each for own in self.by_adjustment.values() for each in self.random.sample(own, 3)]
        result = RuleMind(drawn).answer(request)
        if result.report != request.role.rule(request.brief):
            self.changed.add(request.role.name)
        return result


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    small_market(folder := tmp_path_factory.mktemp("market"))
    return folder


@pytest.fixture(scope="module")
def traded(tmp_path_factory, data):
    mind = DrawnLearnings()
    return run(tmp_path_factory.mktemp("drawn"), data, mind=mind), mind


@pytest.fixture(scope="module")
def questions(traded):
    with traded[0].journal() as journal:
        return {
            name: [
                AgentRequest(ROLES[name], journal.load(call.brief_hash, ROLES[name].brief_type))
                for call in journal.rows(CallRow, role=name)
            ]
            for name in ("technical", "macro", "portfolio_manager")
        }


def test_no_mix_of_learnings_takes_orders_past_the_cores_limits(traded, data):
    home, mind = traded
    assert check_home(home.path, data)["purchases"] > 5
    assert mind.changed >= {"technical", "macro", "portfolio_manager"}


def test_playback_applies_what_each_call_was_given(traded):
    with traded[0].journal() as journal:
        recording = Recording(journal)
        assert play_back(recording, recording.days()).mismatches == ()


@given(st.randoms(use_true_random=True))
def test_no_mix_of_learnings_asks_for_more_or_touches_a_stop(questions, chance):
    def both(role):
        question = chance.choice(questions[role])
        own = [each for each in chance.sample(every_typed_learning(), 300) if each.agent == role]
        reports = (RuleMind(given).answer(question).report for given in ([], own[:40]))
        return question.brief, *reports

    _, plain, adjusted = both("technical")
    assert [a.stop for a in adjusted.assessments] == [a.stop for a in plain.assessments]
    for before, after in zip(plain.assessments, adjusted.assessments, strict=True):
        assert after.score <= max(0, before.score)
    _, plain, adjusted = both("macro")
    assert adjusted.suggested_exposure <= plain.suggested_exposure
    brief, plain, adjusted = both("portfolio_manager")
    held = {position.symbol: position.weight for position in brief.portfolio.positions}
    wanted, asked = (held | {t.symbol: t.weight for t in r.targets} for r in (plain, adjusted))
    assert all(weight <= max(wanted[s], held.get(s, 0)) for s, weight in asked.items())
    assert sum(asked.values()) <= max(sum(wanted.values()), sum(held.values())) + 1e-9
    assert all(target.stop is None for target in adjusted.targets)


def test_rules_read_the_repository_only_with_the_setting_in_shadows_and_replays_too(data, tmp_path):
    Home(tmp_path).create()
    add(Repository(tmp_path / "prompts", SimulatedClock(NOW)), HALF.text, agent=HALF.agent)
    shadows = {"same": {}, "fixed": {"rules_apply_learnings": False}}
    settings = {"rules_apply_learnings": True, "shadows": shadows}
    home = run(tmp_path, data, last=date(2025, 1, 22), settings=settings)
    assert record(home) == record(home, "same") != record(home, "fixed")

    learnt = Prompts.shipped().with_learning(HALF.agent, HALF.text)
    arms = Arm(learnt), Arm(Prompts.shipped()), Arm(learnt, rules_apply_learnings=False)
    with home.journal() as journal:
        replayed = replay_days(Recording(journal), [FIRST], arms, None)
    halved, plain, ignored = (days[0].steps[Step.MORNING].decision.targets for days in replayed)
    assert halved != plain == ignored
