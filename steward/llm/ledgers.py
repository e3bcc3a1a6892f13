"""Where spending is stored: trading's in the journal, and research's in a file of its own.

Each has its own cap, so that no experiment can use up the money for a trading day.
"""

import sqlite3
import threading
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from pathlib import Path

import structlog

from steward.errors import InputError
from steward.journal.database import Journal, JournalUnavailable
from steward.llm.budget import Budget, Calls, Cap
from steward.llm.settings import ModelSettings
from steward.market.clock import Clock

# A journal has one trading process, whose steps can overlap. A shadow's journal has its own lock.
_JOURNAL_LOCKS: dict[Path, threading.Lock] = {}
_LOCK_WAIT_SECONDS = 10
_TABLES = """
CREATE TABLE IF NOT EXISTS charges (
    ticket INTEGER PRIMARY KEY, day TEXT NOT NULL, purpose TEXT NOT NULL, role TEXT NOT NULL,
    model TEXT NOT NULL, fingerprint TEXT NOT NULL, micros INTEGER NOT NULL,
    settled INTEGER NOT NULL DEFAULT 0, batch TEXT
);
CREATE INDEX IF NOT EXISTS charges_by_day ON charges (day, micros);
CREATE INDEX IF NOT EXISTS charges_by_batch ON charges (batch);
"""

log = structlog.get_logger()


def trading_budget(settings: ModelSettings, journal: Journal, day: date) -> Budget["JournalLedger"]:
    dollars = Decimal(str(settings.daily_cap))
    for_decisions = dollars * Decimal(str(settings.reserved_share))
    cap = Cap(dollars, "the daily cap", "raise models.daily_cap to allow it", for_decisions)
    return Budget(JournalLedger(journal, day), cap)


def research_budget(
    settings: ModelSettings, home: Path, clock: Clock, purpose: str, max_cost: Decimal | None = None
) -> Budget["ResearchLedger"]:
    """`clock` dates the spending, and `purpose` labels it in `steward costs`."""
    advice = "raise models.research_daily_cap or go on tomorrow"
    daily = Cap(Decimal(str(settings.research_daily_cap)), "the daily research cap", advice)
    run = None if max_cost is None else Cap(max_cost, "this run's cap", "raise --max-cost")
    return Budget(ResearchLedger(home, clock, purpose), daily, run)


class JournalLedger:
    """One trading day's running total, which its steps share."""

    def __init__(self, journal: Journal, day: date) -> None:
        self._journal, self._key = journal, f"spent:{day}"
        self._lock = _JOURNAL_LOCKS.setdefault(journal.path, threading.Lock())
        self._worst: list[Decimal] = []

    def reserve(self, calls: Calls, cap: Cap) -> list[int]:
        with self._lock:
            spent, first = self._spent(), len(self._worst)
            admitted = [worst for _, worst in cap.admit(calls, spent)]
            self._journal.set_state(self._key, str(spent + sum(admitted)))
            self._worst += admitted
            return list(range(first, len(self._worst)))

    def settle(self, costs: Mapping[int, Decimal]) -> None:
        unused = sum(self._worst[ticket] - cost for ticket, cost in costs.items())
        with self._lock, suppress(JournalUnavailable):
            self._journal.set_state(self._key, str(self._spent() - unused))

    def _spent(self) -> Decimal:
        return Decimal(self._journal.state(self._key) or 0)


@dataclass(frozen=True, slots=True)
class Charge:
    """One call. Until it is settled, `cost` is the most that it could come to."""

    ticket: int
    day: date
    purpose: str
    role: str
    model: str
    fingerprint: str
    cost: Decimal
    settled: bool
    batch: str | None


class ResearchLedger:
    """`<home>/research/spending.db`, safe across threads and processes. Its days are UTC's."""

    def __init__(self, home: Path, clock: Clock, purpose: str) -> None:
        self._home, self._clock, self._purpose = home, clock, purpose

    def reserve(self, calls: Calls, cap: Cap) -> list[int]:
        day, tickets = self._clock.now().date().isoformat(), list[int]()
        with _transaction(self._home) as database:
            query = "SELECT coalesce(sum(micros), 0) FROM charges WHERE day = ?"
            spent = _dollars(database.execute(query, [day]).fetchone()[0])
            for request, worst in cap.admit(calls, spent):
                about = request.role, request.model, request.fingerprint
                added = database.execute(
                    "INSERT INTO charges (day, purpose, role, model, fingerprint, micros) "
                    "VALUES (?, ?, ?, ?, ?, ?)",
                    (day, self._purpose, *about, _micros(worst)),
                )
                tickets.append(added.lastrowid or 0)
        return tickets

    def settle(self, costs: Mapping[int, Decimal]) -> None:
        try:
            with _transaction(self._home) as database:
                database.executemany(
                    "UPDATE charges SET micros = ?, settled = 1 WHERE ticket = ?",
                    [(_micros(cost), ticket) for ticket, cost in costs.items()],
                )
        except InputError as error:
            # The reply is paid for and worth keeping. Its charge stays at its worst.
            log.warning("research spending not settled", cause=str(error))

    def assign(self, tickets: Sequence[int], batch_id: str) -> None:
        with _transaction(self._home) as database:
            database.executemany(
                "UPDATE charges SET batch = ? WHERE ticket = ?", [(batch_id, t) for t in tickets]
            )

    def in_batch(self, batch_id: str) -> list[Charge]:
        return _charges(self._home, "batch = ?", batch_id)

    def awaited(self) -> dict[str, str]:
        """The batch of each fingerprint that was submitted and has not been collected."""
        waiting = _charges(self._home, "batch IS NOT NULL AND NOT settled")
        return {charge.fingerprint: charge.batch for charge in waiting if charge.batch}


def research_charges(home: Path, first: date = date.min, last: date = date.max) -> list[Charge]:
    return _charges(home, "day BETWEEN ? AND ?", first.isoformat(), last.isoformat())


def research_spent(home: Path, fingerprints: Container[str]) -> Decimal:
    """On those requests, whichever run paid for them."""
    return sum(
        (c.cost for c in research_charges(home) if c.fingerprint in fingerprints), Decimal(0)
    )


def _charges(home: Path, condition: str, *values: str) -> list[Charge]:
    if not _path(home).exists():
        return []
    with _transaction(home) as database:
        rows = database.execute(f"SELECT * FROM charges WHERE {condition} ORDER BY ticket", values)
        return [
            Charge(
                t, date.fromisoformat(day), why, role, model, key, _dollars(m), bool(done), batch
            )
            for t, day, why, role, model, key, m, done, batch in rows
        ]


def _path(home: Path) -> Path:
    return home / "research" / "spending.db"


@contextmanager
def _transaction(home: Path) -> Iterator[sqlite3.Connection]:
    """A transaction that locks first, so two processes cannot both spend the last dollar."""
    path = _path(home)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(
            sqlite3.connect(path, timeout=_LOCK_WAIT_SECONDS, isolation_level=None)
        ) as database:
            database.executescript(f"BEGIN IMMEDIATE; {_TABLES}")
            yield database
            database.execute("COMMIT")
    except (OSError, sqlite3.Error) as error:
        raise InputError(
            f"{path} cannot be used to count research spending: {error}. Check the disk and the "
            "file's permissions, or move the file away to start a new count."
        ) from None


def _micros(dollars: Decimal) -> int:
    return int(dollars.scaleb(6))


def _dollars(micros: int) -> Decimal:
    return Decimal(micros).scaleb(-6)
