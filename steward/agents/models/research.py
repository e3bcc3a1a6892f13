"""Models for replay, analysis and learning, with a cap and a ledger apart from trading's."""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from pathlib import Path

import structlog

from steward.agents.models.caller import Caller, OverCap
from steward.agents.models.mind import ModelMind
from steward.agents.models.request import Request
from steward.agents.models.settings import ModelSettings
from steward.agents.prompts import Prompts
from steward.errors import InputError
from steward.market.clock import Clock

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


class Ledger:
    """`<home>/research/spending.db`, safe across threads and processes. Its days are UTC's.

    A call is written down before it is sent, so a process that dies cannot leave one uncounted.
    """

    def __init__(
        self, home: Path, settings: ModelSettings, clock: Clock, purpose: str = "research"
    ) -> None:
        self._home, self._clock, self._purpose = home, clock, purpose
        self._cap = Decimal(str(settings.research_daily_cap))

    def reserve(self, request: Request, worst: Decimal) -> int:
        return self.reserve_leading([(request, worst)])[0]

    def reserve_leading(self, calls: Sequence[tuple[Request, Decimal]]) -> list[int]:
        """Tickets for as many of the first calls as fit. Raises OverCap if none does."""
        day, tickets = self._clock.now().date().isoformat(), list[int]()
        with _transaction(self._home) as database:
            query = "SELECT coalesce(sum(micros), 0) FROM charges WHERE day = ?"
            spent = _dollars(database.execute(query, [day]).fetchone()[0])
            for request, worst in calls:
                if worst and spent + worst > self._cap:
                    if tickets:
                        break
                    raise OverCap(
                        f"over the daily research cap of US${self._cap:.2f}: US${spent:.2f} is "
                        f"spent or pending and this call could cost US${worst:.2f}; raise "
                        "models.research_daily_cap or go on tomorrow"
                    )
                spent += worst
                about = request.role, request.model, request.fingerprint
                added = database.execute(
                    "INSERT INTO charges (day, purpose, role, model, fingerprint, micros) "
                    "VALUES (?, ?, ?, ?, ?, ?)",
                    (day, self._purpose, *about, _micros(worst)),
                )
                tickets.append(added.lastrowid or 0)
        return tickets

    def settle(self, ticket: int, cost: Decimal) -> None:
        self.settle_all({ticket: cost})

    def settle_all(self, costs: Mapping[int, Decimal]) -> None:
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


def research_mind(
    settings: ModelSettings,
    prompts: Prompts,
    home: Path,
    clock: Clock,
    environ: Mapping[str, str],
    purpose: str = "research",
) -> ModelMind:
    """`clock` dates the spending. Each call has its time limit; the whole run has none."""
    ledger = Ledger(home, settings, clock, purpose)
    return ModelMind(settings, prompts, Caller(settings, environ, ledger))


def research_charges(home: Path, first: date = date.min, last: date = date.max) -> list[Charge]:
    return _charges(home, "day BETWEEN ? AND ?", first.isoformat(), last.isoformat())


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
    """It locks before reading, so two processes cannot both spend the last dollar."""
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
