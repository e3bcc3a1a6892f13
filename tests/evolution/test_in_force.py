"""Typed learnings under rules that apply them: replay, the shadow without them, and lapsing.

In this market every stock steadily beats the benchmark, so holding less of any does harm.
"""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest

from steward.committed_prompts import load_prompts
from steward.day.simulation import open_data
from steward.evolution import commands, overview, schedule, watching
from steward.evolution.history import LAPSED
from steward.evolution.loop import LearningLoop
from steward.evolution.proposals import read_proposals
from steward.evolution.registry import Registry, gate_context
from steward.evolution.report import life_in_brief
from steward.evolution.repository import Repository
from steward.home import Home
from steward.journal.learnings import Standing
from steward.journal.records import MindKind, Outcome
from steward.journal.tables import CloseRow, ProposalRow, ReflectionRow, StandingRow
from steward.market.calendar import Calendar
from steward.market.clock import SimulatedClock
from steward.operations.simulate import simulate
from steward.settings import Settings
from steward.shadows.without_learnings import LAST_CHANGE, LearningsResult
from steward.statistics.sequential import SequentialInterval
from tests.evolution.test_commands import learnings, words
from tests.support.price_files import write
from tests.support.prompt_repository import NOW, TEXTS, add, commit_by_hand, git, learning
from tests.support.scripted_learner import MANAGER, by_text, copy_of, events
from tests.support.shadows import comparisons, record

SESSIONS = [session.day for session in Calendar().sessions(date(2024, 1, 2), date(2025, 6, 30))]
DAYS = [day for day in SESSIONS if day >= date(2025, 1, 2)]
RECORDED = 26
HARMFUL = (
    "When atr_fraction is below 0.015, give that symbol half the target weight that you otherwise "
    "would."
)
SHADOW = "no-learnings"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("rising"), np.random.default_rng(0)
    for name in "bars", "macro":
        (folder / name).mkdir()
    for symbol, drift in {"SPY": 0.0003, "AAA": 0.004, "BBB": 0.003}.items():
        close = 50 * np.cumprod(1 + random.normal(drift, 0.001, len(SESSIONS)))
        opening = np.append(50, close[:-1])
        prices = {"open": opening, "high": close * 1.006, "low": opening * 0.996, "close": close}
        bars = pd.DataFrame({"date": SESSIONS, **prices, "volume": 5_000_000})
        write(folder / "bars" / f"{symbol}.csv", bars.round(2))
    # Without a macro report the rule manager gives its holdings no target that could be halved.
    write(folder / "macro" / "VIXCLS.csv", pd.DataFrame({"DATE": SESSIONS, "VIXCLS": 14.0}))
    return open_data(folder, Settings().market)


@pytest.fixture(scope="module")
def recorded(tmp_path_factory, data):
    home = Home(tmp_path_factory.mktemp("recorded") / "home")
    home.create()
    home.settings_path.write_text("rules_apply_learnings = true\n[learning]\nquarterly = false\n")
    trade(home, data, RECORDED)
    return home


@pytest.fixture
def home(recorded, tmp_path):
    return copy_of(recorded, tmp_path / "home")


def trade(home, data, days):
    summary = simulate(Home(home.path), data, DAYS[0], DAYS[days - 1], seed=0)
    assert (summary.failures, summary.stopped_shadows) == (0, {})


def repository_of(home):
    return Repository(home.prompts, SimulatedClock(NOW))


def propose(home, text, cycle="2024Q4", agent=MANAGER):
    """Journals it as the reflector's, with every recorded day withheld."""
    when, key = {"day": DAYS[RECORDED - 1], "at": NOW.replace(year=2024)}, f"{cycle}-1"
    split = schedule.HoldoutSplit(*SESSIONS[:3], DAYS[0], when["day"])
    said = learning(text, agent=agent).model_dump(mode="json")
    made = {"mind": MindKind.RULE, "outcome": Outcome.REPORTED, "summary": "", "split": split}
    with home.journal() as journal:
        journal.add(
            ReflectionRow(**when, cycle=cycle, **made),
            ProposalRow(**when, key=key, cycle=cycle, agent=agent, text=text, learning=said),
            StandingRow(**when, proposal_key=key, standing=Standing.WAITING, reason="planted"),
        )


def learn_on(home, day):
    with home.journal() as journal:
        registry = Registry(journal, repository_of(home), SimulatedClock(NOW), day)
        LearningLoop(home, registry).scheduled()
        return read_proposals(journal)


def test_a_planted_harmful_learning_is_withheld_though_it_keeps_its_promise(home):
    propose(home, HARMFUL)
    (proposal,) = learn_on(home, DAYS[RECORDED - 1])
    found = proposal.judgement
    assert (found.behaviour, found.outcomes, found.days) == ("effective", "harmful", RECORDED)
    assert found.where_met.effect < 0 and found.model_calls == 0
    assert (proposal.standing, proposal.repeatable) == ("withheld", False)
    assert not repository_of(home).history() and not home.shadows.exists()


def test_one_that_rules_did_not_read_may_be_proposed_again(home):
    home.settings_path.write_text("[learning]\nquarterly = false\n")
    propose(home, TEXTS[0])
    (proposal,) = learn_on(Home(home.path), DAYS[RECORDED - 1])
    assert (proposal.standing, proposal.repeatable) == ("withheld", True)


def test_a_harmful_learning_in_force_is_reverted_by_the_shadow_which_then_starts_again(home, data):
    older = add(repository_of(home), TEXTS[0])
    add(repository_of(home), HARMFUL, agent=MANAGER)
    trade(home, data, RECORDED + 23)
    harmful, alert = by_text(home)[HARMFUL], events(home)[-1]
    assert (harmful.standing, harmful.history[-1].date) == ("reverted", DAYS[RECORDED + 20])
    assert alert.alert and "trails the shadow" in alert.message
    assert "trails the shadow" in harmful.revert.message
    assert [each.id for each in load_prompts(home.prompts).learnings("technical")] == [older.id]

    found = comparisons(home, ended=True)
    first, second = found[f"{SHADOW}.1"], found[SHADOW]
    assert (first.first_day, first.ended, first.verdict) == (DAYS[RECORDED + 1], True, "better")
    assert (second.first_day, second.days) == (DAYS[RECORDED + 21], 2)
    assert record(home, SHADOW)[2] == record(home, since=second.first_day)[2] != []

    shown = words(learnings(home.path, "show", harmful.key))
    for part in "atr_fraction is below 0.015", "Days on which it applied", "in force", "AAA":
        assert part in shown
    with home.journal() as journal:
        (_, brief) = life_in_brief(overview.learnings(journal, home.prompts, harmful.key))
    for told in shown, str(brief):
        assert f"{-first.high * 1e4:+.1f} to {-first.low * 1e4:+.1f}" in told
        assert f"first on {DAYS[RECORDED]} (AAA, BBB, SPY)" in told

    git(repository_of(home), "revert", "--no-edit", older.promoted.sha)
    trade(home, data, RECORDED + 25)
    assert not comparisons(home)


class Killed(BaseException):
    pass


def test_a_simulation_killed_between_a_commit_and_its_journal_ends_the_same(home, data, tmp_path):
    add(repository_of(home), HARMFUL, agent=MANAGER)
    other = copy_of(home, tmp_path / "other")
    trade(home, data, RECORDED + 3)

    def kill(done, total):
        raise Killed

    for _ in range(3):
        with pytest.raises(Killed):
            simulate(other, data, DAYS[0], DAYS[RECORDED + 2], seed=0, on_progress=kill)
    trade(other, data, RECORDED + 3)
    assert (record(other), record(other, SHADOW)) == (record(home), record(home, SHADOW))


def test_a_simulated_day_is_stored_before_its_learning_step_can_commit(home, data, monkeypatch):
    def kill(loop):
        raise Killed

    add(repository_of(home))
    monkeypatch.setattr(LearningLoop, "scheduled", kill)
    with pytest.raises(Killed):
        trade(home, data, RECORDED + 1)
    with home.journal() as journal:
        assert journal.latest(CloseRow).day == DAYS[RECORDED]


def test_an_unconfirmed_learning_lapses_and_can_be_promoted_anew(home):
    repository, promoted = repository_of(home), DAYS[RECORDED]
    first = add(repository)
    learn_on(home, promoted)
    assert by_text(home)[TEXTS[0]].lapses == promoted + timedelta(365)
    assert "provisional" in words(learnings(home.path, "show", first.id))
    assert learn_on(home, promoted + timedelta(364))[0].standing.in_force
    (lapsed,) = learn_on(home, promoted + timedelta(365))
    assert (lapsed.standing, lapsed.rows[-1].reason, lapsed.repeatable) == (
        "reverted",
        LAPSED,
        True,
    )
    assert (
        repository.entry(first.id).reverted.message.startswith("Revert") and events(home)[-1].alert
    )
    assert "novel" not in commands.next_gate(home).check(learning())

    propose(home, TEXTS[0], "2026Q3", "technical")
    add(repository, cycle="2026Q3")
    old, new = learn_on(home, promoted + timedelta(400))
    assert (old.standing, new.standing) == ("reverted", "probation")
    assert "was already" in learnings(home.path, "revert", old.key).stdout
    assert "is now" in learnings(home.path, "revert", new.key).stdout
    with home.journal() as journal:
        assert not gate_context(journal, "2026Q4").repeatable


def test_a_learning_of_the_first_release_neither_lapses_nor_starts_a_shadow(home):
    filed = load_prompts(home.prompts).next_learning("technical", TEXTS[0])
    commit_by_hand(repository_of(home), filed.path, filed.content)
    learn_on(home, DAYS[RECORDED])
    assert learn_on(home, DAYS[RECORDED] + timedelta(800))[0].standing.in_force
    with home.journal() as journal:
        assert not journal.state(LAST_CHANGE)


def test_a_gain_against_the_shadow_confirms_only_what_can_account_for_it(home):
    repository, day = repository_of(home), DAYS[RECORDED]
    for text, low in (TEXTS[0], -1e-4), (None, 1e-4), (TEXTS[2], 1e-4):
        if text:
            add(repository, text)
        learn_on(home, day)
        with home.journal() as journal:
            result = LearningsResult(SHADOW, day, SequentialInterval(40, 2e-4, low, 5e-4), 0)
            watching.act_on_shadow(Registry(journal, repository, SimulatedClock(NOW), day), result)
            assert read_proposals(journal)[0].confirmed is (low > 0)
    standings = [each.standing for each in learn_on(home, day + timedelta(365))]
    assert standings == ["probation", "reverted"]
    shown = words(learnings(home.path, "show", by_text(home)[TEXTS[0]].key))
    assert "Gain confirmed against the shadow, for all the learnings then in force" in shown
