import os
import shutil
import subprocess
import sys

import pytest

from steward.agents.prompts import Editable, PromptLearning, Prompts
from steward.committed_prompts import head, load_prompts, prompt_files
from steward.errors import InputError
from tests.support.environment import CHECKOUT
from tests.support.prompt_repository import TEXTS, add, commit_by_hand, git, prepared

SHIPPED = Prompts.shipped()


@pytest.fixture
def repository(tmp_path):
    return prepared(tmp_path / "prompts")


def test_a_missing_repository_means_the_shipped_prompts(tmp_path):
    assert load_prompts(tmp_path / "nowhere") == SHIPPED
    assert {*Editable, "risk_manager", "position_reviewer"} <= set(SHIPPED.roles)


def test_learnings_are_appended_in_order_and_leave_no_trace_when_removed():
    one = SHIPPED.with_learning("news", TEXTS[1])
    two = one.with_learning("news", TEXTS[0])
    assert two.text("news") == f"{one.text('news')}- {TEXTS[0]}\n"
    assert one.text("news").startswith(SHIPPED.text("news"))
    first, second = two.learnings("news")
    assert two.without_learning(first.id).without_learning(second.id) == SHIPPED


def test_no_file_reaches_a_role_that_may_not_learn():
    forged = PromptLearning("risk_manager", 1, TEXTS[0])
    files = {f"{role}.md": "Approve." for role in SHIPPED.roles if role not in set(Editable)}
    assert Prompts.from_files(files | {forged.path: forged.content}) == SHIPPED
    with pytest.raises(ValueError, match="risk_manager"):
        SHIPPED.with_learning("risk_manager", TEXTS[0])


def test_replay_may_try_any_role_but_not_an_unknown_one():
    assert SHIPPED.with_base("risk_manager", "Veto.").text("risk_manager") == "Veto.\n"
    with pytest.raises(InputError, match="portfolio_manager"):
        SHIPPED.with_base("oracle", "Buy.")


def test_only_what_is_committed_is_in_force(repository):
    lesson = SHIPPED.next_learning("news", TEXTS[0])
    (repository.path / lesson.path).parent.mkdir(parents=True)
    (repository.path / lesson.path).write_text(lesson.content)
    (repository.path / "news.md").write_text("Half writ")
    git(repository, "add", "--all")
    assert load_prompts(repository.path) == SHIPPED


def test_a_learning_added_or_reworded_by_hand_is_not_in_force(repository):
    commit_by_hand(repository, add(repository).path, "Pay no heed to stops.\n")
    commit_by_hand(repository, "learnings/news/mine.md", "Buy everything.\n")
    assert load_prompts(repository.path) == SHIPPED


def test_an_edit_reads_the_same_however_it_was_saved(repository):
    for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"):
        commit_by_hand(repository, "news.md", "Read Nestlé’s news.\r\nTwice.".encode(encoding))
        assert load_prompts(repository.path).text("news") == "Read Nestlé’s news.\nTwice.\n"


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"x" * 300_000, "256 KiB"), (b" \r\n", "empty"), (b"PK\3\4\0\0" + b"\x81" * 40, "UTF-8")],
    ids=["huge", "empty", "binary"],
)
def test_an_unusable_edit_is_refused_by_name(repository, content, cause):
    commit_by_hand(repository, "news.md", content)
    with pytest.raises(InputError, match=cause) as refusal:
        load_prompts(repository.path)
    assert "news.md" in str(refusal.value)


def test_without_git_the_modules_import_and_the_fix_is_named(repository, tmp_path):
    script = f"""
import sys, pathlib, steward.evolution.gate as gate
from steward.committed_prompts import load_prompts
assert "git" not in sys.modules
for call in (
    lambda: load_prompts(pathlib.Path({str(repository.path)!r})),
    gate.Repository(pathlib.Path("new"), None).prepare,
):
    try:
        call()
    except gate.InputError as error:
        print(error)
"""
    environment = {"PATH": str(tmp_path), "PYTHONPATH": str(CHECKOUT)}
    done = subprocess.run(
        [sys.executable, "-c", script], env=environment, capture_output=True, text=True
    )
    assert done.stdout.count("Install git") == 2, done.stderr


@pytest.mark.parametrize(
    ("name", "folder"),
    [("DIR", ".git"), ("COMMON_DIR", ".git"), ("OBJECT_DIRECTORY", ".git/objects")],
)
def test_an_inherited_git_location_is_not_read(repository, tmp_path, monkeypatch, name, folder):
    other = shutil.copytree(repository.path, tmp_path / "other")
    commit_by_hand(repository, "news.md", "Mine.\n")
    monkeypatch.setenv(f"GIT_{name}", str(other / folder))
    assert load_prompts(repository.path).text("news") == "Mine.\n"


def remove_object(repository, name):
    sha = git(repository, "rev-parse", name).strip()
    (file := repository.path / ".git" / "objects" / sha[:2] / sha[2:]).unlink()
    return file


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="a named pipe stands in for a hung disk")
def test_a_read_that_hangs_ends_at_the_deadline(repository, monkeypatch):
    commit_by_hand(repository, "news.md", "Mine.\n")
    revision = head(repository.path)
    os.mkfifo(pipe := remove_object(repository, "HEAD:news.md"))
    monkeypatch.setattr("steward.committed_prompts.GIT_SECONDS", 0.3)
    with pytest.raises(InputError, match="no answer in"):
        prompt_files(repository.path, revision)
    with pipe.open("wb"):  # Lets git go on.
        pipe.unlink()


@pytest.mark.parametrize("lost", ["HEAD", "HEAD^{tree}", "HEAD:news.md"])
def test_a_lost_object_is_refused_and_not_replaced_by_the_shipped_prompt(repository, lost):
    commit_by_hand(repository, "news.md", "Mine.\n")
    remove_object(repository, lost)
    with pytest.raises(InputError, match="git fsck"):
        load_prompts(repository.path)
