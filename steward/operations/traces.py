"""What the agents said and how it was graded, as tables: targets, opinions, grades and calls."""

from collections.abc import Iterator
from dataclasses import fields
from datetime import date
from typing import Any, TypeVar

from pydantic_core import to_jsonable_python

from steward.journal.database import Between, Journal
from steward.journal.records import Usage
from steward.journal.tables import CallRow, DecisionRow, GradeRow, OpinionRow, Row
from steward.market.calendar import check_period
from steward.render.blocks import Table

R = TypeVar("R", bound=Row)

CALL_FIELDS = (
    "id", "date", "time", "step", "role", "subject", "mind", "outcome", "summary", "dropped",
    "input", "report", "model", "prompt", "message", "reply", "cost", "latency_ms",
    *(field.name for field in fields(Usage)),
)  # fmt: skip


def targets(journal: Journal, first: date | None = None, last: date | None = None) -> Table:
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


def opinions(journal: Journal, first: date | None = None, last: date | None = None) -> Table:
    """An opinion on the whole market has no symbol."""
    rows = []
    for row in _rows(journal, OpinionRow, first, last):
        o = row.opinion
        said = o.symbol, o.stance, o.score, o.label, o.price_target, o.note
        rows.append((row.day, row.step, row.role, *said))
    headings = "date step role symbol stance score label price_target note"
    return Table(headings.split(), rows)


def grades(journal: Journal, first: date | None = None, last: date | None = None) -> Table:
    """By the date of the trade, with a row for each horizon that has matured."""
    found = journal.rows(GradeRow, traded_on=_period(first, last))
    same = "symbol side cause horizon notional symbol_return benchmark_return grade"
    rows = [
        (row.traded_on, *(getattr(row, name) for name in same.split()), row.day)
        for row in sorted(found, key=lambda row: (row.traded_on, row.symbol, row.horizon))
    ]
    return Table(["date", *same.split(), "matured_date"], rows)


def calls(
    journal: Journal, first: date | None = None, last: date | None = None
) -> Iterator[dict[str, Any]]:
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


def _rows(journal: Journal, table: type[R], first: date | None, last: date | None) -> list[R]:
    return sorted(journal.rows(table, day=_period(first, last)), key=lambda row: row.day)


def _period(first: date | None, last: date | None) -> Between:
    check_period(first, last)
    return Between(first or date.min, last or date.max)
