"""The account with which every arm begins: the one that the record shows on the first morning."""

import tempfile
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

from steward.agents.inputs import DeskInputs
from steward.broker.ledger import on_tick
from steward.core.book import Book
from steward.core.lots import Lot
from steward.day.checkpoint import Checkpoint
from steward.journal.database import Journal
from steward.journal.records import Holding, PositionState, Snapshot
from steward.market.calendar import Calendar
from steward.market.tape import day_start
from steward.shadows.starting import copy_holdings

# After the open, whose splits the recorded book already shows, and before any morning step.
_AFTER_OPEN = timedelta(seconds=30)


@dataclass(frozen=True, slots=True)
class ArmStart:
    checkpoint: Checkpoint
    journal: bytes = b""
    """An SQLite file with the arm's first rows. Empty for an account that begins in cash."""


def in_cash(calendar: Calendar, first: date, last: date, seed: int) -> ArmStart:
    return ArmStart(Checkpoint(first, last, seed, "", day_start(calendar, first)))


def as_recorded(
    account: Journal, inputs: DeskInputs, book: Book, calendar: Calendar, last: date, seed: int
) -> ArmStart:
    """From what the morning step saw, since a bundle holds no lots and no orders."""
    day = inputs.evidence.day
    now = calendar.sessions(day, day)[0].open + _AFTER_OPEN
    ages = {history.symbol: history.age_days for history in inputs.memory.holdings}
    lots, positions = {}, []
    for held in inputs.portfolio.positions:
        symbol, opened = held.symbol, now - timedelta(ages.get(held.symbol, 1))
        shares, about = book.shares.get(symbol, 0), book.instrument(symbol)
        if shares > 0 and held.price:
            entry, stop = held.price / (1 + (held.gain or 0)), book.stops.get(symbol)
            lots[symbol] = _holding(opened, shares, entry, stop)
            terms = shares, book.marks.get(symbol), entry, opened, lots[symbol].stop, 0
            positions.append(PositionState(symbol, *terms, about.sector, about.leverage))
    equity = Decimal(f"{book.equity:.2f}")
    snapshot = Snapshot(now, None, equity, book.previous_equity, tuple(positions))
    with tempfile.TemporaryDirectory(prefix="steward-start-") as scratch:
        with Journal(path := Path(scratch) / "journal.db", durable=False) as journal:
            broker = copy_holdings(account, snapshot, lots, [], journal, calendar, now, seed)
        return ArmStart(Checkpoint(day, last, seed, "", now, broker), path.read_bytes())


def _holding(opened: datetime, shares: int, entry: float, stop: float | None) -> Holding:
    lot = Lot(opened, shares, shares * on_tick(entry))
    return Holding((lot,), on_tick(stop) if stop else None, opened)
