"""Queries behind the daily log, `why` and the status that need more than `Journal.rows`."""

from collections.abc import Collection
from datetime import date
from decimal import Decimal
from typing import Any

from sqlmodel import and_, col, func, or_, select

from steward.core.plan import Stage
from steward.core.reasons import Reason
from steward.journal.database import Journal
from steward.journal.records import MindKind, ModelCall, Outcome
from steward.journal.tables import AdjustmentRow, CallRow, FillRow


def last_days_with_symbol(
    journal: Journal, table: Any, symbol: str, through: date, most: int, *conditions: Any
) -> list[date]:
    """The last `most` days on which a table has a row for the symbol, newest first."""
    query = select(table.day).where(table.day <= through, table.symbol == symbol, *conditions)
    return journal.all(query.distinct().order_by(table.day.desc()).limit(most))


def last_days_refused(
    journal: Journal,
    symbol: str,
    through: date,
    most: int,
    *,
    stages: Collection[Stage],
    reasons: Collection[Reason],
    cuts: Collection[Reason],
) -> list[date]:
    """The last days with an adjustment at one of `stages`, for one of `reasons`, or for one of
    `cuts` where it lowered the weight."""
    reason = col(AdjustmentRow.reason)
    cut = and_(reason.in_(cuts), AdjustmentRow.weight_after < AdjustmentRow.weight_before)
    refused = or_(col(AdjustmentRow.stage).in_(stages), reason.in_(reasons), cut)
    return last_days_with_symbol(journal, AdjustmentRow, symbol, through, most, refused)


def most_traded(journal: Journal) -> str | None:
    """The symbol with the most fills."""
    by_count = select(FillRow.symbol).group_by(FillRow.symbol).order_by(func.count().desc())
    return journal.first(by_count)


def model_spending(journal: Journal, first: date, last: date) -> Decimal:
    """US dollars spent on models for trading on those days."""
    micros = select(func.sum(CallRow.cost_micros)).where(col(CallRow.day).between(first, last))
    return Decimal(journal.first(micros) or 0).scaleb(-6)


def model_calls(
    journal: Journal, first: date, last: date
) -> list[tuple[date, str, Outcome, ModelCall | None]]:
    """The day, role, outcome and details of each call to a model, without the reports."""
    query = select(col(CallRow.day), col(CallRow.role), col(CallRow.outcome), col(CallRow.exchange))
    return journal.all(
        query.where(col(CallRow.day).between(first, last), CallRow.mind == MindKind.MODEL)
    )
