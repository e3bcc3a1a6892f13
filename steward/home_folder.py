"""The home, the folder that holds all state: its paths, secrets, journal and writer's lock."""

import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Generic, TypeVar

from dotenv.parser import parse_stream
from filelock import FileLock, Timeout

from steward.data.files.saved_text import read_text
from steward.errors import InputError
from steward.journal.database import Journal

_MOST_ENV_BYTES = 256 * 1024


S = TypeVar("S", covariant=True)


class HomeFolder(Generic[S]):
    """`S` is the part of the settings that its user needs. `steward.home.Home` has them all."""

    def __init__(self, path: Path, read_settings: Callable[[], S]) -> None:
        self.path = path.expanduser()
        self.settings_path = self.path / "steward.toml"
        self.journal_path = self.path / "journal.db"
        self.prompts = self.path / "prompts"
        self.cache = self.path / "cache"
        self.research = self.path / "research"
        self.symbols_path = self.path / "symbols.csv"
        self.simulated_account = self.path / "simulated-account.json"
        self._read_settings = read_settings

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

    @property
    def exists(self) -> bool:
        return self.journal_path.is_file()

    def journal(self, *, durable: bool = True) -> Journal:
        if not self.exists:
            raise InputError(
                f"There is no home at {self.path}. Name yours with --home or STEWARD_HOME, or make "
                "one with `steward demo`, `steward simulate` or `steward init`."
            )
        return Journal(self.journal_path, durable=durable)

    def has_writer(self) -> bool:
        """Whether a daemon or a simulation is trading here at this moment."""
        try:
            with FileLock(self.path / "writer.lock", timeout=0.05, poll_interval=0.01):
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
        try:
            yield
        finally:
            lock.release()


def _variables(file: Path) -> dict[str, str | None]:
    """A line is never skipped: without its keys a new home would bind to the simulated account."""
    found = list(parse_stream(io.StringIO(read_text(file, _MOST_ENV_BYTES))))
    if bad := next((each.original for each in found if each.error), None):
        blank = bad.string.removesuffix(bad.string.lstrip()).count("\n")
        raise InputError(
            f"Line {bad.line + blank} of {file} cannot be read. Write it as NAME=value, and close "
            "any quote."
        )
    return {each.key: each.value for each in found if each.key}
