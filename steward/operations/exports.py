"""Fills, days and positions as rows, and the writers of every export: CSV and JSON Lines."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from typing import TextIO

from pydantic_core import to_json

from steward.journal.database import Journal
from steward.journal.provenance import read_provenance
from steward.journal.tables import BreakerRow, CloseRow, FillRow
from steward.market.calendar import Calendar

ExportRows = Iterator[Sequence[object]]
"""The heading, then the rows. The last column is a note, where a figure is not what it seems."""


def fills(journal: Journal) -> ExportRows:
    yield "time", "symbol", "side", "shares", "price", "fee", "cause", "note"
    zone = _calendar(journal).zone
    in_order = journal.values(FillRow.fill)
    for f in sorted(in_order, key=lambda fill: fill.at):
        time, note = f.at.astimezone(zone).isoformat(), "estimated" if f.estimated else ""
        yield time, f.symbol, f.side, f.shares, f.price, f.fee, f.cause, note


def days(journal: Journal) -> ExportRows:
    yield "date", "cash", "equity", "breaker_time", "note"
    zone = _calendar(journal).zone
    trips = journal.rows(BreakerRow, tripped=True)
    tripped = {row.day: row.at.astimezone(zone).isoformat() for row in trips}
    for row in _closes(journal):
        close = row.snapshot
        yield row.day, close.cash, close.equity, tripped.get(row.day), " ".join(close.caveats)


def positions(journal: Journal) -> ExportRows:
    yield "date", "symbol", "shares", "stop_price", "stop_shares", "price", "note"
    for row in _closes(journal):
        for p in row.snapshot.positions:
            notes = {f"set apart: {p.set_apart}": p.set_apart, "left to the owner": p.left_to_owner}
            note = "; ".join(text for text, applies in notes.items() if applies)
            yield row.day, p.symbol, p.shares, p.stop_price, p.stop_shares, p.mark, note


def without_notes(rows: ExportRows) -> ExportRows:
    """The columns that scripts written for 1.0.0 expect."""
    return (row[:-1] for row in rows)


def write_csv(rows: Iterable[Sequence[object]], stream: TextIO) -> None:
    csv.writer(stream, lineterminator="\n").writerows(map(_cell, row) for row in rows)


def write_json_lines(records: Iterable[object], stream: TextIO) -> None:
    for record in records:
        stream.write(to_json(record, inf_nan_mode="null", ensure_ascii=True).decode() + "\n")


def _cell(value: object) -> object:
    """Text that a spreadsheet would run as a formula is marked as text."""
    if isinstance(value, Decimal):
        return f"{value:f}"
    if not isinstance(value, str):
        return value
    risky = value.lstrip(" ").startswith(("\t", "\r")) or value.lstrip().startswith(tuple("=+-@"))
    # `csv` does not quote a lone carriage return, which would start a row of the writer's choice.
    text = value.replace("\r\n", "\n").replace("\r", "\n")
    return f"'{text}" if risky else text


def _closes(journal: Journal) -> list[CloseRow]:
    return sorted(journal.rows(CloseRow), key=lambda row: row.day)


def _calendar(journal: Journal) -> Calendar:
    provenance = read_provenance(journal)
    return Calendar(provenance.exchange) if provenance else Calendar()
