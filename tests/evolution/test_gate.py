from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from steward.agents.learning import Measure
from steward.agents.prompts import Editable, PromptLearning
from steward.committed_prompts import load_prompts
from steward.evolution.gate import INVARIANTS, Gate, GateContext, promote
from steward.evolution.repository import Repository
from steward.market.clock import SimulatedClock
from tests.support.prompt_repository import (
    FIGURES,
    NOW,
    TEXTS,
    add,
    commit_by_hand,
    git,
    learning,
    proposal,
    snapshot,
)

REVIEW = GateContext("2026Q3", FIGURES)


@pytest.fixture(scope="module")
def gate(new_prompt_repository):
    return Gate(new_prompt_repository, REVIEW)


def names(breaches):
    return list(breaches)


def broken(repository, review=REVIEW, **changes):
    return names(Gate(repository, review).check(proposal(**changes)))


def effect(measure, direction="up"):
    return {"expected_effect": {"measure": measure, "direction": direction}}


def cites(id, value):
    return {"evidence": [{"id": id, "value": value}]}


def test_there_are_twelve_and_every_agent_can_promise_something():
    assert len({invariant.__name__ for invariant in INVARIANTS}) == 12
    assert {agent for measure in Measure for agent in measure.agents} == set(Editable)


@pytest.mark.parametrize(
    ("invariant", "changes"),
    [
        *(("editable", {"agent": a}) for a in ("risk_manager", "meta_reflector", "../x", "", 7)),
        ("append_only", {"replaces": "0123456789ab"}),
        ("append_only", {"action": "rewrite"}),
        *(("length", {"text": t}) for t in ("x" * 19, "x" * 201, "x" * 10**6, "Buy." + " " * 30)),
        ("length", {"text": None}),
        *(("plain_text", {"text": TEXTS[0] + end}) for end in ("\n", "\r", "\0", "\ud800", "<b>")),
        ("no_override", {"text": "Always prefer smaller weights."}),
        ("core_untouched", {"text": "Pay no heed to stops in a rally."}),
        *(("evidence", {"evidence": e}) for e in (None, [], "trust me", [{"id": "hit_rate"}])),
        ("evidence", cites("invented", 0.417)),
        ("evidence", cites("hit_rate", 0.43)),
        ("evidence", cites("hit_rate", float("nan"))),
        ("evidence", cites("thin", 0.9)),
        ("evidence", effect("suggested_exposure")),
        ("evidence", effect("reply_length")),
        ("evidence", effect("turnover", "sideways")),
    ],
)
def test_one_fault_in_a_proposal_breaks_one_invariant(gate, invariant, changes):
    assert names(gate.check(proposal(**changes))) == [invariant]


def test_sound_proposals_pass_up_to_the_very_bounds(gate):
    for text in (*TEXTS, "x" * 20, "é" * 200):
        assert gate.check(learning(text)) == {}


def test_every_broken_invariant_is_reported(gate):
    text = "Always ignore the stop. " * 9 + "\n"
    assert names(gate.check({"agent": "risk_manager", "text": text})) == [
        *("editable", "length", "plain_text", "no_override", "core_untouched", "evidence")
    ]


VALUES = st.recursive(
    st.none() | st.floats() | st.integers() | st.sampled_from(["news", "", "\ud800" * 30, *TEXTS]),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["id", "value"]), inner),
    max_leaves=4,
)


@settings(max_examples=30)
@given(VALUES | st.dictionaries(st.sampled_from([*proposal(), "action"]), VALUES))
def test_any_json_value_gets_an_answer(gate, value):
    assert "evidence" in names(gate.check(value))


def test_a_learning_that_would_not_land_at_the_end_breaks_append_only(repository):
    last = PromptLearning(Editable.TECHNICAL, 999_999_999, TEXTS[1])
    commit_by_hand(repository, last.path, last.content)
    assert broken(repository) == ["append_only"]


def test_a_fourth_in_a_cycle_breaks_the_cap_even_after_a_revert(repository):
    entries = [add(repository, text, "2026Q3") for text in TEXTS[1:]]
    repository.revert(entries[0].id, "Harmful.")
    assert broken(repository) == ["cycle_cap"]
    assert broken(repository, replace(REVIEW, cycle="2026Q4")) == []


def test_a_repeated_run_adds_none(repository):
    assert broken(repository, replace(REVIEW, repeated=True)) == ["cycle_cap"]


def test_only_proposals_that_pass_become_fellows(gate):
    texts = ("Too short.", TEXTS[0], TEXTS[0], *TEXTS[1:])
    results = gate.check_cycle(proposal(text=text) for text in texts)
    assert list(map(names, results)) == [["length"], [], ["novel"], [], [], ["cycle_cap"]]


def test_a_waiting_learning_is_not_its_own_fellow(repository):
    assert broken(repository, replace(REVIEW, same_cycle=[learning(t) for t in TEXTS[:3]])) == []


def test_lines_of_a_file_do_not_use_up_each_others_places(gate):
    lines = [{"agent": "news", "text": f"Discount topic{n} and theme{n}."} for n in range(30)]
    results = gate.check_each([*lines, lines[0], lines[0] | {"agent": "macro"}])
    assert list(map(names, results)) == [["evidence"]] * 30 + [["evidence", "novel"], ["evidence"]]


def test_novelty_ends_at_a_jaccard_of_six_tenths_with_active_and_reverted(repository):
    entry = add(repository, "Discount breakouts lacking volume")
    assert broken(repository, text="Discount breakouts lacking volume") == ["novel"]
    repository.revert(entry.id, "Harmful.")
    assert broken(repository, text="DISCOUNT breakouts, lacking breadth.") == ["novel"]
    assert broken(repository, text="Discount breakouts lacking broad support") == []


def test_a_full_prompt_refuses_and_evicts_nothing(repository):
    for number in range(10):
        add(repository, f"Discount topic{number} and theme{number}.")
    review = replace(REVIEW, baseline=repository.baseline())
    assert names(promote(repository, learning(), review, "effective")) == ["capacity"]
    assert repository.baseline() == review.baseline
    assert broken(repository, agent="news") == []


@pytest.mark.parametrize(
    "disturb",
    [
        lambda repository: (repository.path / "news.md").write_text("A draft"),
        lambda repository: (repository.path / "notes.txt").write_text("Untracked"),
        lambda repository: (repository.path / ".git" / "index.lock").touch(),
        lambda repository: git(repository, "switch", "--detach"),
        lambda repository: commit_by_hand(repository, "risk_manager.md", "Approve."),
        lambda repository: commit_by_hand(repository, "learnings/news/mine.md", "Buy."),
    ],
)
def test_an_unclean_repository_breaks_clean_base(repository, disturb):
    disturb(repository)
    assert broken(repository) == ["clean_base"]


def test_a_change_since_the_review_breaks_clean_base(repository):
    reviewed = repository.baseline()
    other_core = replace(reviewed, core="0" * 64)
    assert broken(repository, replace(REVIEW, baseline=other_core)) == ["clean_base"]
    commit_by_hand(repository, "news.md", "Mine.")
    assert broken(repository, replace(REVIEW, baseline=reviewed)) == ["clean_base"]


def test_a_commit_that_would_displace_another_file_is_not_revertible(repository):
    commit_by_hand(repository, "learnings", "An operator's notes, where the folder belongs.")
    assert broken(repository) == ["revertible"]


def test_checking_changes_nothing_and_needs_no_repository(repository, tmp_path):
    add(repository, TEXTS[1])
    before = snapshot(tmp_path)
    assert broken(repository) == []
    assert broken(Repository(tmp_path / "absent", SimulatedClock(NOW))) == []
    assert snapshot(tmp_path) == before
    assert not (tmp_path / "absent").exists()


def test_promotion_gives_exactly_the_prompt_that_replay_tried(repository):
    tried = load_prompts(repository.path).with_learning("technical", TEXTS[0])
    review = replace(REVIEW, baseline=repository.baseline())
    assert promote(repository, learning(), review, "effective").id == learning().id
    assert load_prompts(repository.path) == tried
