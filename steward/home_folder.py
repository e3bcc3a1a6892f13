"""The home, the folder that holds all state: its settings, secrets, journal and writer's lock."""

import errno
import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Generic, TypeVar

from dotenv.parser import parse_stream
from filelock import FileLock, Timeout

from steward.backup import back_up
from steward.data.files.saved_text import read_text
from steward.errors import InputError
from steward.home_paths import HomePaths
from steward.journal.database import Journal
from steward.journal.integrity import READ_ONLY, is_writable
from steward.journal.schema import older_schema
from steward.market.clock import WallClock

_MOST_ENV_BYTES = 256 * 1024


S = TypeVar("S", covariant=True)


class HomeFolder(HomePaths, Generic[S]):
    """`S` is the part of the settings that its user needs. `steward.home.Home` has them all."""

    def __init__(self, path: Path, read_settings: Callable[[], S]) -> None:
        super().__init__(path)
        self._read_settings = read_settings
        self._is_writer = False

    @cached_property
    def settings(self) -> S:
        """Read when first needed, so that a faulty steward.toml stops only what uses it."""
        return self._read_settings()

    @cached_property
    def environ(self) -> dict[str, str]:
        """The environment, over the home's .env, over the one in the working folder."""
        values: dict[str, str | None] = {}
        for file in (Path(".env"), self.path / ".env"):
            if file.is_file():
                values |= _variables(file)
        values |= {name: value for name, value in os.environ.items() if value}
        return {name: value.strip() for name, value in values.items() if value and value.strip()}

    def journal(self, *, durable: bool = True) -> Journal:
        """An older one is migrated, after a backup that the older version can open."""
        self.check_exists()
        if older_schema(self.journal_path) and is_writable(self.journal_path):
            with FileLock(self.path / "journal.lock"):
                if schema := older_schema(self.journal_path):
                    if not self._is_writer and self.has_writer():
                        raise InputError(
                            f"An older Steward is still trading in {self.path}, so its journal "
                            "cannot be migrated for this version. Stop it, and try again."
                        )
                    stamp = f"{WallClock().now():%Y%m%dT%H%M%S.%fZ}"
                    # Damaged prompts are copied as they are, or they would stop the breaker.
                    target = self.backups / f"schema-{schema}-{stamp}"
                    back_up(self, target, check_prompts=False)
                return Journal(self.journal_path, durable=durable)
        return Journal(self.journal_path, durable=durable)

    def has_writer(self) -> bool:
        """Whether a daemon or a simulation is trading here at this moment."""
        lock = self.path / "writer.lock"
        if not os.access(lock, os.W_OK):
            return lock.exists() and _is_locked(lock)
        try:
            with FileLock(lock, timeout=0.05, poll_interval=0.01):
                return False
        except Timeout:
            return True

    @contextmanager
    def sole_writer(self) -> Iterator[None]:
        """Be this home's one order writer. The system frees the lock however the process ends."""
        # The wait outlasts a look by `has_writer`.
        lock = FileLock(self.path / "writer.lock", timeout=0.5)
        try:
            lock.acquire()
        except Timeout:
            raise InputError(
                f"Another Steward is already trading in {self.path}. Stop it, or use another home."
            ) from None
        except OSError as error:
            if error.errno not in (errno.EACCES, errno.EROFS):
                raise
            raise InputError(
                f"Nothing can trade in {self.path} ({error.strerror}). {READ_ONLY}"
            ) from None
        self._is_writer = True
        try:
            yield
        finally:
            self._is_writer = False
            lock.release()


def _is_locked(file: Path) -> bool:
    """Tests the lock without writing, which FileLock needs and another user's home forbids."""
    import fcntl

    with file.open("rb") as opened:
        try:
            fcntl.flock(opened, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def _variables(file: Path) -> dict[str, str | None]:
    """Parses a .env and skips no line: a home without its keys binds to the simulated account."""
    found = list(parse_stream(io.StringIO(read_text(file, _MOST_ENV_BYTES))))
    if bad := next((each.original for each in found if each.error), None):
        blank = bad.string.removesuffix(bad.string.lstrip()).count("\n")
        raise InputError(
            f"Line {bad.line + blank} of {file} cannot be read. Write it as NAME=value, and close "
            "any quote."
        )
    return {each.key: each.value for each in found if each.key}
