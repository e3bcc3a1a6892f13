import csv
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from typer.testing import CliRunner

from steward.cli.main import app
from steward.errors import InputError
from steward.llm.cache import ReplyCache
from steward.llm.request import Reply
from tests.support.model_server import ModelServer
from tests.support.replaying import BOLD, MANAGER, prompt_file, tamper

SHORT = ("--from", "2025-01-21", "--to", "2025-01-23")


@pytest.fixture
def steward(home):
    def invoke(*arguments, **options):
        words = [*map(str, arguments), "--home", str(home.path)]
        return CliRunner().invoke(app, words, catch_exceptions=False, **options)

    return invoke


def test_playback_reports_days_and_fails_where_one_changed(home, steward):
    done = steward("replay", *SHORT, "--json")
    played = json.loads(done.stdout)
    assert (done.exit_code, played["days"], played["days_changed"]) == (0, 3, 0)

    edit = "UPDATE calls SET report = json_set(report, '$.suggested_exposure', 0.123)"
    tamper(home, f"{edit} WHERE role = 'macro' AND day = '2025-01-22'")
    done = steward("replay", *SHORT)
    assert done.exit_code == 1
    assert "2025-01-22 morning: the report of macro differs" in done.stdout
    assert steward("replay", *SHORT, "--role", "evening").exit_code == 0


def test_a_run_is_stored_listed_shown_and_exported(home, steward, tmp_path):
    run = json.loads(steward("replay", *SHORT, "--desk", "quartet", "--json").stdout)
    assert (run["days"], run["behaviour"], run["evidence"]) == (3, "changed", "replayed")
    assert run["record"] == "backtest on generated prices"
    assert json.loads(steward("replay", "show", run["id"], "--json").stdout) == run
    assert run["id"] in steward("replay", "list").stdout
    assert "Behaviour: changed" in steward("replay", "show", run["id"]).stdout

    exported = steward("replay", "export", run["id"], "--table", "differences").stdout
    rows = list(csv.DictReader(exported.splitlines()))
    assert [row["symbol"] for row in rows] == [each["symbol"] for each in run["differences"]] != []
    steward("replay", "export", run["id"], "--html", tmp_path / "run.html")
    assert "the quartet desk" in (tmp_path / "run.html").read_text()
    with pytest.raises(InputError, match="is the journal"):
        steward("replay", "export", run["id"], "--html", home.journal_path)
    with pytest.raises(InputError, match="belongs to the home"):
        steward("replay", "export", run["id"], "--html", home.research / f"runs/{run['id']}.json")
    with pytest.raises(InputError, match="No run is called"):
        steward("replay", "show", "../spending")


def test_nothing_is_spent_before_a_yes(steward, tmp_path):
    file = prompt_file(tmp_path, BOLD)
    command = "replay", "--to", "2025-01-21", "--mind", "model", "--role", MANAGER, "--prompt", file
    with ModelServer() as server:
        assert "will cost an estimated US$" in steward(*command, "--estimate").stdout
        with pytest.raises(InputError, match="Nothing was spent"):
            steward(*command, env=server.environ, input="n\n")
        assert not server.requests
        done = steward(*command, "--max-cost", 5, "--json", env=server.environ, input="y\n")
    assert "It stops at US$5.00" in done.stderr
    assert [BOLD in request.prompt for request in server.asked(MANAGER)].count(True) == 1


def test_a_prompt_file_must_say_whose_it_is(steward, tmp_path):
    with pytest.raises(InputError, match="Say whose prompt"):
        steward("replay", "--prompt", prompt_file(tmp_path, BOLD))


def test_an_exported_bundle_plays_back(steward, tmp_path):
    steward("export", "bundle", tmp_path / "b.steward", *SHORT)
    played = json.loads(steward("replay", "--bundle", tmp_path / "b.steward", "--json").stdout)
    assert (played["days"], played["days_changed"]) == (3, 0)


def test_a_run_in_the_first_format_opens_and_a_newer_or_damaged_one_is_named(home, steward):
    folder = home.research / "runs"
    folder.mkdir(parents=True)
    shutil.copy(Path(__file__).with_name("run_format_1.json"), folder / "aa.json")
    (folder / "bb.json").write_text('{"format": 2}')
    (folder / "cc.json").write_text('{"format": 1, "id"')

    assert "Behaviour: changed" in steward("replay", "show", "aa").stdout
    assert len(json.loads(steward("replay", "list", "--json").stdout)["runs"]) == 1
    for name, message in ("bb", "newer version"), ("cc", "is damaged"):
        with pytest.raises(InputError, match=message):
            steward("replay", "show", name)


def test_a_newer_reply_cache_is_left_untouched(tmp_path):
    cache = ReplyCache(tmp_path)
    cache.keep({"good": Reply("{}"), "bad": Reply(error="down")})
    assert (cache.get("good"), cache.get("bad")) == (Reply("{}"), None)
    with closing(sqlite3.connect(tmp_path / "replies.db")) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(InputError, match="newer version"):
        cache.get("good")
