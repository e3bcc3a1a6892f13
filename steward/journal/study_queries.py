"""The queries of replay, the studies and the learning loop that `Journal.rows` cannot express."""

from collections.abc import Collection
from datetime import date
from typing import Any

from sqlmodel import col, func, or_, select

from steward.journal.database import Journal
from steward.journal.memory_queries import graded_on_real_prices
from steward.journal.records import MindKind, Outcome, Step
from steward.journal.tables import (
    BarsRow,
    CallRow,
    CloseRow,
    DecisionRow,
    DocumentRow,
    GradeRow,
    OpinionRow,
)

# Money is stored as text, which SQLite turns into a number for arithmetic.
_SCORABLE_CLOSES = select(CloseRow).where(
    select(BarsRow.id).where(BarsRow.day == CloseRow.day).exists(),
    func.json_extract(CloseRow.snapshot, "$.equity") + 0 > 0,
)


def scorable_closes(journal: Journal, first: date, last: date) -> list[CloseRow]:
    """The closes that have positive equity and their evening's bars, oldest first."""
    query = _SCORABLE_CLOSES.where(col(CloseRow.day).between(first, last))
    return journal.all(query.order_by(col(CloseRow.day), col(CloseRow.id)))


def first_scorable_close(journal: Journal) -> CloseRow | None:
    return journal.first(_SCORABLE_CLOSES.order_by(col(CloseRow.day)))


def last_scorable_close(journal: Journal, before: date = date.max) -> CloseRow | None:
    query = _SCORABLE_CLOSES.where(CloseRow.day < before)
    return journal.first(query.order_by(col(CloseRow.day).desc()))


def morning_outcomes(journal: Journal, first: date, last: date) -> list[tuple[date, str, Any]]:
    """Each morning decision's day, desk and `failed` field, without parsing the decision."""
    failed = func.json_extract(DecisionRow.decision, "$.failed")
    query = select(col(DecisionRow.day), DecisionRow.desk, failed)
    return journal.all(
        query.where(col(DecisionRow.day).between(first, last), DecisionRow.step == Step.MORNING)
    )


def opinions_in_force(
    journal: Journal, roles: Collection[str], given_since: date, first: date, last: date
) -> list[OpinionRow]:
    """The premarket and morning opinions in force from `first` to `last`, newest first."""
    query = select(OpinionRow).where(
        col(OpinionRow.day).between(given_since, last),
        or_(OpinionRow.day >= first, col(OpinionRow.until) >= first),
        col(OpinionRow.step).in_([Step.PREMARKET, Step.MORNING]),
        col(OpinionRow.role).in_(sorted(roles)),
    )
    return journal.all(query.order_by(col(OpinionRow.day).desc(), col(OpinionRow.id).desc()))


def grades_matured(journal: Journal, first: date, last: date) -> list[GradeRow]:
    """The grades that matured on those days, oldest first, without any of an estimated price."""
    query = select(GradeRow).where(col(GradeRow.day).between(first, last), graded_on_real_prices())
    return journal.all(query.order_by(col(GradeRow.day), col(GradeRow.id)))


def models_by_day(journal: Journal, first: date, last: date) -> list[tuple[str, date]]:
    """Each model that was requested, once for each day on which it was."""
    requested = func.json_extract(CallRow.exchange, "$.requested_model")
    query = select(requested, col(CallRow.day)).where(
        col(CallRow.day).between(first, last), requested.is_not(None)
    )
    return journal.all(query.distinct())


def model_calls_and_cost(journal: Journal, first: date, last: date) -> tuple[int, float]:
    """The calls that reached a model, and their cost in millionths of a dollar."""
    query = select(func.count(col(CallRow.exchange)), func.total(CallRow.cost_micros)).where(
        col(CallRow.day).between(first, last), CallRow.mind == MindKind.MODEL
    )
    ((calls, micros),) = journal.all(query)
    return calls, micros


def reported_calls(journal: Journal, roles: Collection[str]) -> list[tuple[int, date, str, str]]:
    """The id, day, role and subject of each call that gave a report. No `roles` means all."""
    query = select(col(CallRow.id), col(CallRow.day), col(CallRow.role), col(CallRow.subject))
    if roles:
        query = query.where(col(CallRow.role).in_(roles))
    return journal.all(query.where(CallRow.outcome == Outcome.REPORTED).order_by(col(CallRow.id)))


def stored_documents(journal: Journal, hashes: Collection[str]) -> list[DocumentRow]:
    query = select(DocumentRow).where(col(DocumentRow.hash).in_(hashes))
    return journal.all(query.order_by(DocumentRow.hash))
