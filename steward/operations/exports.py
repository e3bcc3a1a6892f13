"""The record as tables, and the writers of every export: CSV and JSON Lines."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields
from datetime import date
from decimal import Decimal
from typing import Any, TextIO, TypeVar

from pydantic_core import to_json, to_jsonable_python

from steward.journal.database import Between, Journal
from steward.journal.provenance import read_provenance
from steward.journal.records import Usage
from steward.journal.tables import (
    BreakerRow,
    CallRow,
    CloseRow,
    DecisionRow,
    FillRow,
    GradeRow,
    OpinionRow,
    Row,
)
from steward.market.calendar import Calendar, check_period
from steward.render.blocks import Table

R = TypeVar("R", bound=Row)
ExportRows = Iterator[Sequence[object]]
"""The heading, then the rows. The last column is a note, where a figure is not what it seems."""

CALL_FIELDS = (
    "id", "date", "time", "step", "role", "subject", "mind", "outcome", "summary", "dropped",
    "input", "report", "model", "prompt", "message", "reply", "cost", "latency_ms",
    *(field.name for field in fields(Usage)),
)  # fmt: skip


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
    for row in _rows(journal, CloseRow, None, None):
        close = row.snapshot
        yield row.day, close.cash, close.equity, tripped.get(row.day), " ".join(close.caveats)


def positions(journal: Journal) -> ExportRows:
    yield "date", "symbol", "shares", "stop_price", "stop_shares", "price", "note"
    for row in _rows(journal, CloseRow, None, None):
        for p in row.snapshot.positions:
            notes = {f"set apart: {p.set_apart}": p.set_apart, "left to the owner": p.left_to_owner}
            note = "; ".join(text for text, applies in notes.items() if applies)
            yield row.day, p.symbol, p.shares, p.stop_price, p.stop_shares, p.mark, note


def without_notes(rows: ExportRows) -> ExportRows:
    """The columns that scripts written for 1.0.0 expect."""
    return (row[:-1] for row in rows)


def targets(journal: Journal, first: date | None, last: date | None) -> Table:
    """Each target, with the weight that was held before it and the one that the core allowed."""
    headings = (
        "date symbol weight stop confidence trigger thesis invalidation desk weight_before "
        "weight_allowed reasons"
    )
    rows = []
    for row in _rows(journal, DecisionRow, first, last):
        books, adjustments = row.decision.books, row.decision.plan.adjustments
        for t in row.decision.targets:
            asked = t.symbol, t.weight, t.stop, t.confidence, t.trigger, t.thesis, t.invalidation
            weights = books.before.get(t.symbol, 0.0), books.final.get(t.symbol, 0.0)
            reasons = " ".join(dict.fromkeys(a.reason for a in adjustments if a.symbol == t.symbol))
            rows.append((row.day, *asked, row.desk, *weights, reasons))
    return Table(headings.split(), rows)


def opinions(journal: Journal, first: date | None, last: date | None) -> Table:
    """An opinion on the whole market has no symbol."""
    rows = []
    for row in _rows(journal, OpinionRow, first, last):
        o = row.opinion
        said = o.symbol, o.stance, o.score, o.label, o.price_target, o.note
        rows.append((row.day, row.step, row.role, *said))
    headings = "date step role symbol stance score label price_target note"
    return Table(headings.split(), rows)


def grades(journal: Journal, first: date | None, last: date | None) -> Table:
    """By the date of the trade, with a row for each horizon that has matured."""
    found = journal.rows(GradeRow, traded_on=_period(first, last))
    same = "symbol side cause horizon notional symbol_return benchmark_return grade"
    rows = [
        (row.traded_on, *(getattr(row, name) for name in same.split()), row.day)
        for row in sorted(found, key=lambda row: (row.traded_on, row.symbol, row.horizon))
    ]
    return Table(["date", *same.split(), "matured_date"], rows)


def calls(journal: Journal, first: date | None, last: date | None) -> Iterator[dict[str, Any]]:
    """Each call with `CALL_FIELDS`, read a day at a time. A rule's has None for a model's part."""
    for day in sorted(set(journal.values(CallRow.day, day=_period(first, last)))):
        yield from (_call(journal, row) for row in journal.rows(CallRow, day=day))


def _call(journal: Journal, row: CallRow) -> dict[str, Any]:
    values = dict.fromkeys(CALL_FIELDS) | {
        name: getattr(row, name) for name in CALL_FIELDS if name in CallRow.model_fields
    }
    values |= {"date": row.day, "time": row.at, "cost": row.cost_micros / 1_000_000}
    values["input"] = journal.load(row.brief_hash, dict[str, Any])
    for name, stored in ("prompt", row.prompt_hash), ("message", row.message_hash):
        values[name] = journal.load(stored, str) if stored else None
    if call := row.exchange:
        values |= {"model": call.model or call.requested_model, "reply": call.reply}
        values |= {"latency_ms": call.latency_ms, **to_jsonable_python(call.usage)}
    return values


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


def _rows(journal: Journal, table: type[R], first: date | None, last: date | None) -> list[R]:
    return sorted(journal.rows(table, day=_period(first, last)), key=lambda row: row.day)


def _period(first: date | None, last: date | None) -> Between:
    check_period(first, last)
    return Between(first or date.min, last or date.max)


def _calendar(journal: Journal) -> Calendar:
    provenance = read_provenance(journal)
    return Calendar(provenance.exchange) if provenance else Calendar()
