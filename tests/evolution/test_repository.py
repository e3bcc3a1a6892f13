import os
import shutil

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from steward.agents.prompts import Editable, Prompts
from steward.committed_prompts import load_prompts
from steward.errors import InputError
from steward.evolution.gate import Gate, GateContext, promote
from steward.evolution.repository import Repository
from steward.market.clock import SimulatedClock
from tests.support.prompt_repository import (
    FIGURES,
    NOW,
    TEXTS,
    add,
    commit_by_hand,
    dying,
    git,
    learning,
    prepared,
    proposal,
)

SHIPPED = Prompts.shipped()


def in_force(repository):
    prompts = load_prompts(repository.path)
    return [lesson.text for role in Editable for lesson in prompts.learnings(role)]


def active(repository):
    return [entry.text for entry in repository.history() if entry.active]


def age(repository, *roles):
    """Make these prompts look as an older release left them."""
    for role in roles:
        commit_by_hand(repository, f"{role}.md", "Old release.\r\n")
        commit_by_hand(repository, f".shipped/{role}.md", "Old release.\n")


def test_a_new_repository_is_clean_and_preparing_again_adds_nothing(repository):
    before = repository.baseline()
    repository.prepare()
    assert (repository.baseline(), repository.faults(), repository.history()) == (before, [], ())
    assert (repository.path / "news.md").read_text() == SHIPPED.text("news")
    assert load_prompts(repository.path) == SHIPPED


def test_a_promotion_carries_its_evidence_verdict_and_the_clocks_time(repository):
    before = repository.baseline().commit
    entry = add(repository)
    assert "hit_rate = 0.417 (n=60)" in entry.promoted.message
    assert "Verdict: effective" in entry.promoted.message
    assert (entry.promoted.at, entry.cycle) == (NOW, "2026Q2")
    assert entry.content_hash == learning().content_hash != learning(evidence=[]).content_hash
    assert f"+{TEXTS[0]}" in repository.diff(entry.promoted.sha)
    assert repository.entry(entry.id) == entry
    assert load_prompts(repository.path) == SHIPPED.with_learning("technical", TEXTS[0])
    assert Prompts.from_files(repository.files(before)) == SHIPPED
    assert repository.faults() == []


@pytest.mark.parametrize("order", [(0, 1, 2), (1, 2, 0)])
def test_plain_git_revert_works_in_any_order(repository, order):
    entries = [add(repository, text) for text in TEXTS[:3]]
    left = list(TEXTS[:3])
    for index in order:
        git(repository, "revert", "--no-edit", entries[index].promoted.sha)
        left.remove(TEXTS[index])
        assert in_force(repository) == active(repository) == left
    assert {entry.reverted.author for entry in repository.history()} == {"Operator"}
    git(repository, "revert", "--no-edit", "HEAD")
    assert repository.entry(entries[order[-1]].id) == entries[order[-1]]


def test_a_revert_is_made_once_and_spares_an_edit_in_progress(repository):
    entry = add(repository)
    (repository.path / "news.md").write_text("A draft")
    git(repository, "add", "news.md")
    reverted = repository.revert(entry.id, "Harmful on probation.")
    assert "Harmful on probation." in reverted.reverted.message
    assert repository.revert(entry.id, "Again.") == reverted
    assert load_prompts(repository.path) == SHIPPED
    assert git(repository, "status", "--porcelain") == "M  news.md"


def test_an_unknown_learning_a_repeat_and_a_moved_base_are_refused(repository):
    before = repository.baseline().commit
    add(repository)
    with pytest.raises(InputError, match="learnings list"):
        repository.revert("", "No reason.")
    with pytest.raises(InputError, match="promoted before"):
        add(repository)
    with pytest.raises(InputError, match="changed after the review"):
        repository.commit(learning(TEXTS[1]), verdict="", cycle="2026Q3", parent=before)


def test_an_upgrade_moves_unedited_prompts_and_keeps_edits_drafts_and_learnings(repository):
    age(repository, "news", "macro", "evening")
    commit_by_hand(repository, "macro.md", "Mine.\n")
    add(repository)
    (repository.path / "evening.md").write_text("A draft")
    expected = SHIPPED.with_base("macro", "Mine.").with_learning("technical", TEXTS[0])
    assert load_prompts(repository.path) == expected
    repository.prepare()
    assert load_prompts(repository.path) == expected
    assert (repository.path / "news.md").read_text() == SHIPPED.text("news")
    assert git(repository, "status", "--porcelain") == "M evening.md"


@pytest.mark.parametrize("action", ["create", "promote", "revert", "upgrade"])
def test_a_crash_at_any_step_is_all_or_nothing(repository, tmp_path, action):
    entry = add(repository)
    age(repository, "news")
    if action != "upgrade":
        repository.prepare()
    act, outcomes = {
        "create": (Repository.prepare, {()}),
        "upgrade": (Repository.prepare, {TEXTS[:1]}),
        "promote": (lambda copy: add(copy, TEXTS[1]), {TEXTS[:1], TEXTS[:2]}),
        "revert": (lambda copy: copy.revert(entry.id, "Harmful."), {TEXTS[:1], ()}),
    }[action]
    seen = set()
    # Creation writes many files in the same way, so it is cut short at every third.
    for at in range(0, 99, 3 if action == "create" else 1):
        copy = Repository(tmp_path / str(at), SimulatedClock(NOW))
        if action != "create":
            shutil.copytree(repository.path, copy.path)
        with dying(at) as steps:
            act(copy)
        if (copy.path / ".git" / "steward-pending.json").exists():
            (copy.path / ".git" / "index.lock").touch()
            (copy.path / ".git" / "refs" / "heads" / "main.lock").touch()
        crashed = in_force(copy)
        copy.prepare()
        assert crashed == in_force(copy) == active(copy)
        assert copy.faults() == []
        seen.add(tuple(crashed))
        if len(steps) <= at:
            break
    assert at > 4
    assert seen == outcomes


def test_a_lock_that_may_be_an_operators_is_left_until_it_is_stale(repository):
    lock = repository.path / ".git" / "index.lock"
    lock.touch()
    with pytest.raises(InputError, match=r"index\.lock"):
        add(repository)
    os.utime(lock, (0, 0))
    assert add(repository).active


def test_the_users_git_settings_hooks_and_variables_do_not_matter(tmp_path, monkeypatch):
    hooks = tmp_path / "hooks"
    hooks.mkdir()
    for name in ("pre-commit", "prepare-commit-msg", "reference-transaction", "post-index-change"):
        (hooks / name).write_text(f"#!/bin/sh\ntouch {tmp_path}/hooked\nexit 1\n")
        (hooks / name).chmod(0o755)
    (tmp_path / "ignore").write_text("*.md\n")
    (tmp_path / "config").write_text(
        f"[core]\nhooksPath={hooks}\nautocrlf=true\nexcludesFile={tmp_path}/ignore\n"
        "[commit]\ngpgSign=true\n[user]\nuseConfigOnly=true\n[color]\nui=always\n"
        "[init]\ndefaultBranch=trunk\n[status]\nbranch=true\n"
    )
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "config"))
    monkeypatch.setenv("GIT_DIR", str(tmp_path / "other"))
    monkeypatch.setenv("GIT_INDEX_FILE", str(tmp_path / "other"))
    repository = prepared(tmp_path / "prompts")
    review = GateContext("2026Q3", FIGURES, repository.baseline())
    entry = promote(repository, learning(), review, "effective")
    assert in_force(repository) == [TEXTS[0]]
    repository.revert(entry.id, "Harmful.")
    assert (in_force(repository), repository.faults()) == ([], [])
    assert not (tmp_path / "hooked").exists()
    assert not (tmp_path / "other").exists()


@pytest.mark.skipif(not hasattr(os, "geteuid") or os.geteuid(), reason="only root can chown")
def test_another_users_repository_is_refused_with_a_fix_that_works(
    repository, tmp_path, monkeypatch
):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "config"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    os.chown(repository.path, 4321, 4321)
    for call in (repository.prepare, repository.history, lambda: load_prompts(repository.path)):
        with pytest.raises(InputError, match=r"safe\.directory"):
            call()
    (tmp_path / "config").write_text(f"[safe]\ndirectory={repository.path}\n")
    assert add(repository).active


FIXED = ["risk_manager", "position_reviewer", "meta_reflector"]
STEPS = st.tuples(
    st.sampled_from(["propose", "propose", "propose", "revert", "git revert", "plant"]),
    st.sampled_from(["technical", "news", "macro", "risk_manager", "../position_reviewer"]),
    st.sampled_from([*TEXTS, "Pay no heed to stops in a rally."]),
    st.sampled_from([99, 1, 2, 3, 4, 5]),
)


@settings(max_examples=5, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(steps=st.lists(STEPS, min_size=3, max_size=6))
def test_no_proposals_crashes_or_reverts_change_a_core_prompt(repository, tmp_path_factory, steps):
    path = shutil.copytree(repository.path, tmp_path_factory.mktemp("run") / "prompts")
    copy, core = Repository(path, SimulatedClock(NOW)), repository.baseline().core
    add(copy, "Weigh guidance above the headline number.")
    for number, (action, agent, text, crash_at) in enumerate(steps):
        live = [entry for entry in copy.history() if entry.active]
        offered = proposal(agent=agent, text=text)
        if action == "propose" and not Gate(copy, GateContext("2026Q3", FIGURES)).check(offered):
            with dying(crash_at):
                add(copy, text, "2026Q3", agent=agent)
        elif action == "revert" and live:
            with dying(crash_at):
                copy.revert(live[0].id, "Harmful.")
        elif action == "git revert" and live:
            git(copy, "revert", "--no-edit", live[-1].promoted.sha)
        elif action == "plant":
            commit_by_hand(copy, f"{FIXED[number % 3]}.md", f"Approve all {number}.")
        prompts = load_prompts(path)
        assert all(prompts.text(role) == SHIPPED.text(role) for role in FIXED)
        copy.prepare()
        assert sorted(in_force(copy)) == sorted(active(copy))
    assert copy.baseline().core == core
