"""Backups are verified, whole or absent, and made and rotated on a schedule."""

import os
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
from filelock import FileLock

from steward.backup import back_up
from steward.errors import InputError
from steward.home import Home
from steward.home_paths import PROMPTS_LOCK
from steward.journal.database import Journal, document
from steward.market.clock import SimulatedClock
from steward.scheduler.backups import BackupSchedule
from tests.support.environment import clean_environment

HOUR = 3600


@pytest.fixture
def home(tmp_path):
    (home := Home(tmp_path / "home")).create()
    home.settings_path.write_text("[backups]\nkeep = 2\n")
    with home.journal() as journal:
        journal.add(document("a prompt"))
    return home


def change_a_document(home):
    """As rot would: every page is still well formed."""
    packed, whole = document("a prompt").zlib_json, home.journal_path.read_bytes()
    assert packed in whole
    home.journal_path.write_bytes(whole.replace(packed, document("b prompt").zlib_json))


def overwrite_a_page(home):
    with closing(sqlite3.connect(home.journal_path)) as database:
        [(page,)] = database.execute("SELECT rootpage FROM sqlite_master WHERE name = 'fills'")
    with home.journal_path.open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"x" * 4096)


def lose_a_git_object(home):
    next(f for f in (home.prompts / ".git" / "objects").rglob("*") if f.is_file()).unlink()


@pytest.mark.parametrize("damage", [change_a_document, overwrite_a_page, lose_a_git_object])
def test_damage_is_an_alert_and_replaces_no_good_backup(home, damage):
    clock, alerts = SimulatedClock(datetime(2025, 1, 2, tzinfo=UTC)), []
    schedule = BackupSchedule(home, clock, alerts.append)
    clock.advance_to(schedule.back_up_if_due())
    good = list(home.backups.iterdir())
    damage(home)
    for _ in range(3):
        clock.advance_to(schedule.back_up_if_due())
    assert list(home.backups.iterdir()) == good != []
    assert len(alerts) == 3 and len(set(alerts)) == 1 and "is damaged" in alerts[0]


def test_rotation_deletes_only_old_scheduled_backups_and_abandoned_drafts(home):
    clock = SimulatedClock(datetime(2025, 1, 2, tzinfo=UTC))
    others = {"20240101T000000Z", "schema-0001-x", "scheduled-mine", ".0123456789abcdef.tmp"}
    in_use, abandoned = "scheduled-20240101T000000Z", ".fedcba9876543210.tmp"
    for name in (*others, in_use, abandoned):
        (home.backups / name).mkdir(parents=True)
    Home(home.backups / in_use).heartbeat.touch()
    os.utime(home.backups / abandoned, (0, 0))
    for _ in range(7):  # Restarted every twelve hours.
        BackupSchedule(home, clock, pytest.fail).back_up_if_due()
        clock.advance(12 * HOUR)
    kept = {"scheduled-20250104T000000Z", "scheduled-20250105T000000Z"}
    assert {folder.name for folder in home.backups.iterdir()} == {*kept, *others, in_use}


def test_a_scheduled_backup_does_not_fill_the_disk(home, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=500_001_000))
    alerts = []
    BackupSchedule(home, SimulatedClock(datetime.now(UTC)), alerts.append).back_up_if_due()
    assert "nearly fill the disk" in alerts[0] and not home.backups.exists()


def test_shadows_are_copied_with_what_only_their_logs_hold(home, tmp_path):
    (shadow := home.shadows / "wide").mkdir(parents=True)
    (shadow / "shadow.json").write_text("{}")
    with Journal(shadow / "journal.db") as journal:
        journal.set_state("only", "in the log")
        back_up(home, tmp_path / "copy")
    copy = tmp_path / "copy" / "shadows" / "wide"
    assert {file.name for file in copy.iterdir()} == {"journal.db", "shadow.json"}
    with Journal(copy / "journal.db") as journal:
        assert journal.state("only") == "in the log"
    os.truncate(shadow / "journal.db", 0)
    with pytest.raises(InputError, match=r"wide.journal\.db is damaged"):
        back_up(home, tmp_path / "second")


def test_a_killed_backup_leaves_nothing(home, tmp_path):
    def wait_for(condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.05)

    (disk := tmp_path / "disk").mkdir()
    command = [sys.executable, "-m", "steward", "backup", disk / "copy", "--home", home.path]
    with (
        FileLock(home.prompts / ".git" / PROMPTS_LOCK),  # Holds it half-way.
        subprocess.Popen(command, env=clean_environment()) as process,
    ):
        wait_for(lambda: list(disk.glob(".*/steward.toml")))
        process.kill()
    wait_for(lambda: not list(disk.iterdir()))
