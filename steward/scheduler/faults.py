"""Logs and journals the daemon's unexpected exceptions, with secrets removed."""

import re
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import date

import structlog

from steward.day.trader import Trader
from steward.journal.database import JournalUnavailable
from steward.journal.tables import FaultRow

log = structlog.get_logger()

_SECRET_NAME = re.compile("KEY|SECRET|TOKEN|PASSWORD|^STEWARD_.*URL")
_SHORTEST_SECRET = 8
_LONGEST_MESSAGE = 300
_MOST_A_DAY = 20


class Faults:
    """Logs and journals each fault once a day, so that one which recurs fills no disk."""

    def __init__(self, trader: Trader, environ: Mapping[str, str]) -> None:
        self._trader = trader
        secret = (value for name, value in environ.items() if _SECRET_NAME.search(name))
        parts = (part for value in secret for part in value.split())
        self._secrets = [part for part in parts if len(part) >= _SHORTEST_SECRET]
        self._reported: tuple[date, set[str]] = date.min, set()

    def describe(self, error: Exception) -> str:
        """Its type and text, without any key that a library has quoted."""
        return self._scrubbed(f"{type(error).__name__}: {error}")[:_LONGEST_MESSAGE]

    def trace(self, error: Exception) -> str:
        return self._scrubbed("".join(traceback.format_exception(error)))

    def report(self, message: str, error: Exception | None = None) -> None:
        message = self._scrubbed(message)
        journal, now = self._trader.journal, self._trader.clock.now()
        today = self._trader.calendar.day_of(now)
        if self._reported[0] != today:
            self._reported = today, set()
        reported = self._reported[1]
        if message in reported or len(reported) >= _MOST_A_DAY:
            return
        reported.add(message)
        log.error("fault", message=message, traceback=error and self.trace(error))
        with suppress(JournalUnavailable):
            if not journal.count(FaultRow, day=today, message=message):
                journal.add(FaultRow(day=today, at=now, message=message))

    @contextmanager
    def caught(self, what: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # noqa: BLE001 - the top of a thread that must go on
            self.report(f"{what} failed with {self.describe(error)}", error)

    def _scrubbed(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "[secret]")
        return text
