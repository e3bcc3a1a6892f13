"""A home that is damaged while the console is open on it."""

import os
import shutil

import pytest

from steward.home import Home
from tests.support.console import BEARER, TOKEN, serving


@pytest.fixture
def home(hostile, tmp_path):
    return Home(shutil.copytree(hostile.home.path, tmp_path / "home"))


@pytest.mark.parametrize("lost", [100, 40_960, "all", "the file"])
def test_a_damaged_journal_gives_the_way_back_everywhere_and_is_not_touched(home, lost):
    path = home.journal_path
    with serving(home, TOKEN, commands=True) as client:
        assert client.get("/", headers=BEARER).status_code == 200
        if lost == "the file":
            path.unlink()
        else:
            os.truncate(path, 0 if lost == "all" else path.stat().st_size - lost)
        left = path.exists() and path.read_bytes()
        reads = "/", "/calendar", "/log", "/api/v1/status", "/metrics", "/healthz"
        answers = [client.get(each, headers=BEARER) for each in reads]
        pause = {"key": "one", "reason": "why"}
        answers.append(client.post("/commands/pause", data=pause, headers=BEARER))
        for answer in answers:
            assert (answer.status_code, "Backup and restore" in answer.text) == (503, True), answer
        stranger = client.get("/healthz")
        assert stranger.json()["health"] == "stalled" and "journal.db" not in stranger.text
        assert client.get("/login").status_code == 200
    assert (path.exists() and path.read_bytes()) == left


def test_deleted_prompts_need_attention_and_no_learning_shows_as_reverted(home, empty):
    empty.create()
    for each in (home, empty):
        shutil.rmtree(each.prompts)
        with serving(each) as client:
            for path in ("/", "/research"):
                text = client.get(path).text
                assert "prompts is missing" in text and "Reverted" not in text
        assert not each.prompts_path.exists()
