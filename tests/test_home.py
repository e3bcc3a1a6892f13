"""A home that is damaged, older than this version, or read-only."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import pytest

from steward.errors import InputError
from steward.home import Home
from steward.journal.schema import older_schema
from steward.market.clock import SimulatedClock
from steward.scheduler.daemon import prepare
from tests.promises.surface import HERE, SIMULATE, SPARE, unpack
from tests.support.environment import clean_environment
from tests.support.live_home import invoke

run = partial(invoke, clock=SimulatedClock(datetime(2026, 1, 2, tzinfo=UTC)))


@pytest.fixture
def old_home(tmp_path):
    """As 1.0.0 left it, with a learning in force."""
    unpack(HERE / "home-1.0.0.tar.xz", tmp_path)
    return Home(Path("home"))


@pytest.fixture
def home(old_home):
    old_home.journal().close()
    return old_home


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.mark.parametrize("lost", [100, 4096, 40_000, None])
def test_a_cut_or_emptied_journal_stops_every_command_and_nothing_is_written(home, lost):
    os.truncate(home.journal_path, home.journal_path.stat().st_size - lost if lost else 0)
    before = contents(home.path)
    commands = "status", "log", "report", "backup", "init", "pause", "ack", "export fills"
    for command in (*commands, "learnings list", "replay", f"{SIMULATE} {SPARE}"):
        with pytest.raises(InputError, match=r"journal\.db is damaged .* restore a backup"):
            run(*command.split(), home=home)
    with pytest.raises(InputError, match="is damaged"):
        prepare(home)
    assert contents(home.path) == before


def test_status_gives_the_way_back_from_a_damaged_page(home):
    with closing(sqlite3.connect(home.journal_path)) as database:
        (page,) = database.execute(
            "SELECT rootpage FROM sqlite_master WHERE name='steps'"
        ).fetchone()
    with home.journal_path.open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"x" * 4096)
    status = run("status", "--json", home=home)
    assert status.exit_code == 1
    assert "Backup and restore" in json.loads(status.stdout)["problems"][0]["message"]


def test_a_journal_cut_after_a_crash_is_not_overwritten_from_its_log(home, tmp_path):
    with home.journal() as journal:
        journal.set_state("only", "in the log")
        crashed = Home(shutil.copytree(home.path, tmp_path / "crashed"))
    whole = crashed.journal_path.read_bytes()
    crashed.journal_path.write_bytes(cut := whole[: len(whole) // 2 - 100])
    with pytest.raises(InputError, match="is damaged"):
        crashed.journal()
    assert crashed.journal_path.read_bytes() == cut
    crashed.journal_path.write_bytes(whole)
    with crashed.journal() as journal:
        assert journal.state("only") == "in the log"


def test_the_deleted_journal_of_a_daemon_is_not_replaced(home):
    home.heartbeat.touch()
    home.journal_path.unlink()
    with pytest.raises(InputError, match="missing from a home that has run"):
        prepare(home)
    assert not home.exists


def test_deleted_prompts_are_reported_and_not_made_again_and_a_backup_brings_them_back(home):
    learnings = run("learnings", "list", "--json", home=home).stdout
    shutil.rmtree(home.prompts)
    for command in "init", "learnings list", "backup", f"{SIMULATE} {SPARE}":
        with pytest.raises(InputError, match=r"prompts is missing.* newest backup"):
            run(*command.split(), home=home)
    status = run("status", "--json", home=home)
    assert status.exit_code == 1 and json.loads(status.stdout)["problems"][0]["kind"] == "prompts"
    for command in "log", "replay --to 2025-01-03", "flatten":
        result = run(*command.split(), home=home)
        assert result.exit_code == 0 and result.stderr.count("prompts is missing") == 1
    prepare(home)  # The breaker must still get its daemon.
    assert not home.prompts_path.exists()

    (backup,) = home.backups.iterdir()
    shutil.copytree(backup / "prompts", home.prompts_path)
    assert run("learnings", "list", "--json", home=home).stdout == learnings


def test_a_new_home_notices_deleted_prompts_too_and_can_give_them_up(tmp_path):
    (home := Home(tmp_path / "new")).create()
    shutil.rmtree(home.prompts)
    with pytest.raises(InputError, match="git init"):
        home.create()
    subprocess.run(["git", "init", "-q", home.prompts_path], check=True)
    home.create()
    assert (home.prompts / "README.md").exists()


def test_a_migration_is_preceded_by_one_backup_in_the_old_schema(old_home):
    def dump(path):
        with closing(sqlite3.connect(path)) as database:
            return list(database.iterdump())

    before = dump(old_home.journal_path)
    for _ in range(2):
        run("status", home=old_home)
    (backup,) = old_home.backups.iterdir()
    assert backup.name.startswith("schema-0001-") and (backup / "prompts" / ".git").is_dir()
    assert dump(backup / "journal.db") == before
    assert older_schema(old_home.journal_path) is None


def test_no_journal_is_migrated_under_a_daemon_of_the_older_version(old_home):
    with Home(old_home.path).sole_writer(), pytest.raises(InputError, match="still trading"):
        run("pause", "--reason", "why", home=old_home)
    assert older_schema(old_home.journal_path) == "0001" and not old_home.backups.exists()
    with old_home.sole_writer():
        old_home.journal().close()
    assert older_schema(old_home.journal_path) is None


def test_doctor_says_that_it_migrated_and_where_the_way_back_is(old_home):
    def said():
        checks = json.loads(run("doctor", "--json", home=old_home).stdout)["checks"]
        return next(check["detail"] for check in checks if check["name"] == "journal")

    old_home.settings_path.write_text("unknown = 1")  # So that no service is tried.
    first, (backup,) = said(), old_home.backups.iterdir()
    assert "migrated" in first and str(backup) in first and "migrated" not in said()


def test_without_its_backup_there_is_no_migration(old_home):
    old_home.backups.touch()
    with pytest.raises(InputError, match=r"backup .* failed"):
        old_home.journal()
    assert older_schema(old_home.journal_path) == "0001"


_READER = """
import os, sys
from steward.cli.main import main
assert not os.access("home", os.W_OK)
for command in sys.argv[1:]:
    sys.argv = ["steward", *command.split(), "--home", "home"]
    try:
        main()
    except SystemExit as end:
        print("exit", command, end.code)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="takes a capability away from root")
@pytest.mark.parametrize("schema", ["old_home", "home"])
def test_a_read_only_home_is_read_and_refuses_commands(schema, request):
    home = request.getfixturevalue(schema)
    fills = Path("fills.csv").read_text().splitlines()[-1]
    (home.path / "writer.lock").touch()
    before = contents(home.path)
    subprocess.run(["chmod", "-R", "a-w", home.path], check=True)
    request.addfinalizer(lambda: subprocess.run(["chmod", "-R", "u+w", home.path.absolute()]))
    reads = ["status", "log", "why SPY", "report", "costs", "export fills", "learnings list"]
    reads += ["replay --to 2025-01-10", "holding", "backup copy"]
    writes = "pause", "ack", f"{SIMULATE} {SPARE}"
    # Root ignores modes unless it gives that right up.
    drop = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"]
    done = subprocess.run(
        [*(drop if os.geteuid() == 0 else ()), sys.executable, "-c", _READER, *reads, *writes],
        env=clean_environment(),
        capture_output=True,
        text=True,
    )
    exits = [line for line in done.stdout.splitlines() if line.startswith("exit ")]
    assert exits == [f"exit {c} {2 * (c in writes)}" for c in (*reads, *writes)], done.stderr
    assert fills in done.stdout and done.stderr.count("readonly database") == 2
    assert " ".join(done.stderr.split()).count("The home is read-only") == len(writes), done.stderr
    assert "disk space" not in done.stderr
    assert contents(home.path) == before
