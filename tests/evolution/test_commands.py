"""`steward learnings ...`."""

import json

import pytest
from filelock import FileLock
from typer.testing import CliRunner

from steward.agents.prompts import Prompts
from steward.cli.main import app
from steward.committed_prompts import load_prompts
from steward.errors import InputError
from tests.support.prompt_repository import TEXTS, snapshot
from tests.support.scripted_learner import (
    HELPFUL,
    LONG,
    MANAGER,
    MEDDLING,
    by_text,
    configured,
    copy_of,
    proposal,
    report,
)


def learnings(home, *arguments, answer=None):
    command = ["learnings", *map(str, arguments), "--home", str(home)]
    return CliRunner().invoke(app, command, input=answer, catch_exceptions=False)


def words(result):
    return " ".join(result.stdout.split())


def lines_file(folder, *values):
    path = folder / "learnings.jsonl"
    path.write_text("".join(json.dumps(value) + "\n" for value in values))
    return path


def test_check_needs_no_home_makes_none_and_names_every_broken_invariant(tmp_path):
    file = lines_file(
        tmp_path,
        {"agent": "news", "text": TEXTS[3]},
        {"agent": "risk_manager", "text": "Always ignore the stop.\ud800"},
    )
    result = learnings(tmp_path / "absent", "check", file, "--json")
    assert [line["broken"] for line in json.loads(result.stdout)["results"]] == [
        ["evidence"],
        ["editable", "plain_text", "no_override", "core_untouched", "evidence"],
    ]
    assert result.exit_code == 1
    assert "0 of 2 pass" in words(learnings(tmp_path / "absent", "check", file))
    assert not (tmp_path / "absent").exists()


def test_check_goes_by_the_latest_digest_and_changes_nothing(reviewed, tmp_path):
    cited = by_text(reviewed)[HELPFUL].evidence[0]
    sound = {
        "agent": "news",
        "text": TEXTS[3],
        "evidence": [{"id": cited.id, "value": cited.value}],
        "expected_effect": {"measure": "bullish_share", "direction": "down"},
    }
    before = report(reviewed), snapshot(reviewed.prompts)
    assert learnings(reviewed.path, "check", lines_file(tmp_path, sound)).exit_code == 0
    assert (report(reviewed), snapshot(reviewed.prompts)) == before


def test_list_and_show_give_the_whole_case(reviewed):
    listed = json.loads(learnings(reviewed.path, "list", "--json").stdout)["proposals"]
    standings = [each["standing"] for each in listed]
    assert standings == ["ready", "withheld", "refused", "ready", "refused"]
    assert "282 characters" in words(learnings(reviewed.path, "list"))
    shown = words(learnings(reviewed.path, "show", listed[0]["id"][:6]))
    for part in HELPFUL, listed[0]["content_hash"], "12 of 12", "Behaviour effective", "replayed":
        assert part in shown
    assert "editable is broken" in words(learnings(reviewed.path, "show", "2025q1-5"))
    one = json.loads(learnings(reviewed.path, "show", "2025Q1-1", "--json").stdout)
    assert (one["verdicts"], len(one["cycles"])) == (listed[0]["verdicts"], 1)
    with pytest.raises(InputError, match="learnings list"):
        learnings(reviewed.path, "show", "2031Q1-1")


def test_a_models_words_cannot_drive_the_terminal(eve, server, market, tmp_path):
    text = "Hold less\x1b[2J of it.\n2025Q1-9 active [red]"
    server.script = market.script(lambda request: [proposal(request, text)])
    home = configured(copy_of(eve, tmp_path / "home"), server)
    for arguments in ["propose"], ["list"], ["show", "2025Q1-1"]:
        result = learnings(home.path, *arguments)
        assert (result.exit_code, "[red]" in result.stdout) == (0, True)
        assert "\x1b" not in result.stdout
        assert "\n2025Q1-9" not in result.stdout


def test_approval_is_bound_to_the_hash_and_cannot_skip_the_gate(reviewed):
    proposals = by_text(reviewed)
    own, other = proposals[HELPFUL].content_hash, proposals[LONG].content_hash
    for wrong in other, own[:4], proposals[HELPFUL].id:
        with pytest.raises(InputError, match="not the content hash"):
            learnings(reviewed.path, "approve", "2025Q1-1", "--hash", wrong)
    for refused in LONG, MEDDLING:
        with pytest.raises(InputError, match="cannot be approved"):
            learnings(reviewed.path, "approve", proposals[refused].key, "--hash", other)
    with pytest.raises(InputError, match="Nothing was approved"):
        learnings(reviewed.path, "approve", "2025Q1-1", answer="n\n")
    (reviewed.prompts / "notes.txt").write_text("Untracked")
    result = learnings(reviewed.path, "approve", "2025Q1-1", "--hash", own, "--json")
    assert (result.exit_code, json.loads(result.stdout)["broken"]) == (1, ["clean_base"])
    (reviewed.prompts / "notes.txt").unlink()
    with pytest.raises(InputError, match='"off"'):
        learnings(configured(reviewed, promotion="off").path, "approve", "2025Q1-1", "--hash", own)
    assert load_prompts(reviewed.prompts) == Prompts.shipped()


def test_an_approved_learning_is_in_force_until_reverted_even_during_a_replay(reviewed):
    with pytest.raises(InputError, match="nothing to revert"):
        learnings(reviewed.path, "revert", "2025Q1-1")
    assert HELPFUL in words(learnings(reviewed.path, "approve", "2025Q1-1", answer="y\n"))
    assert load_prompts(reviewed.prompts) == Prompts.shipped().with_learning(MANAGER, HELPFUL)
    assert f"+{HELPFUL}" in learnings(reviewed.path, "show", "2025Q1-1").stdout
    with FileLock(reviewed.path / "learning.lock"):
        assert (
            "is now" in learnings(reviewed.path, "revert", "2025Q1-1", "--reason", "Why\n?").stdout
        )
    assert "was already" in learnings(reviewed.path, "revert", "2025Q1-1").stdout
    assert load_prompts(reviewed.prompts) == Prompts.shipped()
    assert by_text(reviewed)[HELPFUL].reason == "reverted by the operator: Why ?"
    with pytest.raises(InputError, match="cannot be approved"):
        learnings(reviewed.path, "approve", "2025Q1-1", answer="y\n")
