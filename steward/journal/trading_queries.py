"""Queries of the order writer and the day's steps that need more than `Journal.rows`."""

from datetime import date, datetime

from sqlmodel import bindparam, col, func, or_, select

from steward.core.orders import OrderStatus
from steward.journal.database import Journal
from steward.journal.records import MARKET, Opinion, Step
from steward.journal.statements import items_of
from steward.journal.tables import CallRow, GoalEndRow, GoalRow, HoldingRow, OpinionRow, OrderRow

# Built once: they run every day, and building one takes longer than running it.
_LAST_MORNING_OPINIONS = (
    select(OpinionRow.symbol, func.max(OpinionRow.at))
    .where(
        col(OpinionRow.day).between(bindparam("first"), bindparam("last")),
        OpinionRow.step == Step.MORNING,
        OpinionRow.symbol != MARKET,
    )
    .group_by("symbol")
)
_CURRENT_OPINIONS = select(OpinionRow.id, OpinionRow.role, col(OpinionRow.opinion)).where(
    or_(OpinionRow.day == bindparam("day"), col(OpinionRow.until) >= bindparam("day")),
    # As an expression, so that SQLite uses the indexes on the dates and not the one on symbols.
    col(OpinionRow.symbol).concat("").in_(select(items_of("symbols").c.value)),
)
_OPINIONS_BEFORE_EVENING = select(OpinionRow.role, col(OpinionRow.opinion)).where(
    OpinionRow.day == bindparam("day"), OpinionRow.step != Step.EVENING
)
_BRIEFS_GIVEN = (
    select(CallRow.subject, CallRow.brief_hash)
    .where(CallRow.role == bindparam("role"), CallRow.step == bindparam("step"))
    .where(col(CallRow.day).between(bindparam("first"), bindparam("last")))
    .order_by(col(CallRow.day), col(CallRow.id))
)


def open_goals(journal: Journal, through_id: int) -> list[GoalRow]:
    """The goals that have not ended, in the order decided."""
    query = select(GoalRow).where(
        col(GoalRow.key).not_in(select(GoalEndRow.goal_key)), col(GoalRow.id) <= through_id
    )
    return journal.all(query.order_by(col(GoalRow.id)))


def latest_holdings(journal: Journal) -> list[HoldingRow]:
    """The last row of each symbol that was ever held."""
    latest = select(func.max(HoldingRow.id)).group_by(col(HoldingRow.symbol))
    return journal.all(select(HoldingRow).where(col(HoldingRow.id).in_(latest)))


def open_or_recent_orders(journal: Journal, since: datetime) -> list[OrderRow]:
    """The last row of each order that is unfinished or has changed since then."""
    latest = select(func.max(OrderRow.id)).group_by(col(OrderRow.client_id))
    unfinished = col(OrderRow.status).in_([s for s in OrderStatus if not s.is_final])
    recent = col(OrderRow.at) >= since
    query = select(OrderRow).where(col(OrderRow.id).in_(latest), unfinished | recent)
    return journal.all(query.order_by(col(OrderRow.id)))


def last_morning_opinions(journal: Journal, first: date, last: date) -> dict[str, datetime]:
    """When a morning step last gave an opinion on each symbol, within those days."""
    return dict(journal.all(_LAST_MORNING_OPINIONS, {"first": first, "last": last}))


def current_opinions(journal: Journal, day: date, symbols: list[str]) -> list[tuple[str, Opinion]]:
    """Each role's latest opinion of those symbols that was given on `day` or is valid then."""
    rows = journal.all(_CURRENT_OPINIONS, {"day": day, "symbols": symbols})
    latest = {(role, said.symbol): (role, said) for _, role, said in sorted(rows)}
    return list(latest.values())


def opinions_before_evening(journal: Journal, day: date) -> list[tuple[str, Opinion]]:
    """Those given on that day, each with its role."""
    return journal.all(_OPINIONS_BEFORE_EVENING, {"day": day})


def briefs_given(
    journal: Journal, role: str, step: Step, first: date, last: date
) -> list[tuple[str, str]]:
    """The subject and the brief's hash of a role's calls within those days, oldest first."""
    return journal.all(_BRIEFS_GIVEN, {"role": role, "step": step, "first": first, "last": last})
