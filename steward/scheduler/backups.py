"""Makes the scheduled backups, and deletes the oldest of them."""

import re
import secrets
import shutil
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path

import structlog

from steward.backup import back_up, backup_bytes
from steward.errors import InputError
from steward.home import Home
from steward.home_paths import HomePaths
from steward.market.clock import Clock, is_pending
from steward.scheduler.lasting_trouble import LEAST_FREE_BYTES, free_bytes

log = structlog.get_logger()

_NAME = "scheduled-%Y%m%dT%H%M%SZ"
_SCHEDULED = re.compile(r"scheduled-\d{8}T\d{6}Z")
_DRAFT = re.compile(r"\.[0-9a-f]{16}\.tmp")
_RETRY = timedelta(hours=1)
_ABANDONED_SECONDS = 12 * 3600


class BackupSchedule:
    """Backs up when the newest folder's name says it is due, so a restart makes no extra one."""

    def __init__(self, home: Home, clock: Clock, report: Callable[[str], None]) -> None:
        self._home, self._clock, self._report = home, clock, report
        self._every = timedelta(hours=home.settings.backups.every_hours)
        self._retry_at: datetime | None = None

    def back_up_if_due(self) -> datetime:
        """Returns when the next one is due."""
        now = self._clock.now()
        if self._retry_at and is_pending(self._retry_at, now, _RETRY):
            return self._retry_at
        target = self._home.backups / now.astimezone(UTC).strftime(_NAME)
        # One from the future was made while the clock was wrong.
        if made := [folder for folder in self._scheduled() if folder.name <= target.name]:
            last = datetime.strptime(made[-1].name, _NAME).replace(tzinfo=UTC)
            if now < last + self._every:
                return last + self._every
        try:
            self._back_up(target)
        except (InputError, OSError) as error:
            self._retry_at = now + _RETRY
            # Without the name, so that the same cause is one alert a day.
            cause = str(error).replace(str(target), str(target.parent))
            self._report(f"No scheduled backup was made. {cause}")
            return self._retry_at
        log.info("backed_up", folder=str(target))
        return now + self._every

    def _back_up(self, target: Path) -> None:
        if free_bytes(target) - backup_bytes(self._home) < LEAST_FREE_BYTES:
            raise InputError("It would nearly fill the disk. Free some space.")
        back_up(self._home, target)
        # A backup in which a daemon has run is somebody's home.
        older = [
            f for f in self._scheduled() if f != target and not HomePaths(f).heartbeat.exists()
        ]
        surplus = older[: max(0, len(older) + 1 - self._home.settings.backups.keep)]
        for folder in surplus:
            # Renamed first, so that half a backup never has the name of a whole one.
            shutil.rmtree(folder.rename(folder.with_name(f".{secrets.token_hex(8)}.tmp")))
        # A power cut leaves a draft behind.
        for draft in self._home.backups.iterdir():
            age_seconds = target.stat().st_mtime - draft.lstat().st_mtime
            if _DRAFT.fullmatch(draft.name) and age_seconds > _ABANDONED_SECONDS:
                shutil.rmtree(draft)

    def _scheduled(self) -> list[Path]:
        found = self._home.backups.glob("scheduled-*")
        return sorted(folder for folder in found if _SCHEDULED.fullmatch(folder.name))
