"""A disk cache of downloads, bounded in size."""

import hashlib
import os
import threading
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import structlog

from steward.atomic import write_atomically
from steward.market.clock import Clock

FOREVER = timedelta.max

log = structlog.get_logger()


class Cache:
    """Bytes by key. Past `max_bytes`, what was written longest ago goes.

    It only saves requests, so a full disk or a deleted folder is a miss and never an error.
    """

    def __init__(self, folder: Path, clock: Clock, max_bytes: int) -> None:
        self.folder = folder
        self._clock = clock
        self._max_bytes = max_bytes
        self._room = 0
        self._lock = threading.Lock()

    def get(self, key: str, max_age: timedelta) -> bytes | None:
        path = self._path(key)
        with suppress(OSError):
            age = int(self._clock.now().timestamp()) - path.stat().st_mtime
            # A negative age is from before the clock was set back.
            if max_age == FOREVER or 0 <= age < max_age.total_seconds():
                return path.read_bytes()
        return None

    def put(self, key: str, content: bytes) -> None:
        path, now = self._path(key), int(self._clock.now().timestamp())
        try:
            write_atomically(path, content)
            os.utime(path, (now, now))
            with self._lock:
                self._room -= len(content)
                if self._room < 0:
                    self._room = self._max_bytes - self._evict()
        except OSError as error:
            log.warning("cache not written", folder=str(self.folder), cause=error.strerror)

    def _evict(self) -> int:
        """Frees a fifth, so that the folder is not listed at every write. Returns what is held."""
        files = [(path.stat(), path) for path in self.folder.glob("*.cached")]
        held = sum(stat.st_size for stat, _ in files)
        for stat, path in sorted(files, key=lambda file: file[0].st_mtime):
            if held <= self._max_bytes * 0.8:
                break
            path.unlink(missing_ok=True)
            held -= stat.st_size
        return held

    def _path(self, key: str) -> Path:
        return self.folder / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.cached"
