"""What trading and thinking cost over a window."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from sqlmodel import col, func, select

from steward.core.orders import Cause
from steward.memory.records import MindKind
from steward.memory.tables import CallRow, OrderRow
from steward.replay.rescore.record import Record
from steward.replay.rescore.waterfall import signed_shares
from steward.replay.statistics.sharpe import DAYS_A_YEAR


@dataclass(frozen=True, slots=True)
class Execution:
    turnover: float
    """One way, in multiples of equity a year."""
    trades_decided: int
    """By agents. A trade may take several orders."""
    trades_completed: int
    fill_rate: float | None
    """The part of the value decided that was filled."""
    slippage_bps: float | None
    """Of agents' fills, from the price at the decision. Positive is worse."""
    stop_slippage_bps: float | None
    """Of stops' fills, from their trigger, gaps included."""
    fees: float


@dataclass(frozen=True, slots=True)
class Spending:
    calls: int
    dollars: float
    share_of_equity: float | None
    """None for an account in another currency, since the journal holds no exchange rate."""


def execution(record: Record) -> Execution:
    fills = [row.fill for day in record.days for row in day.fills]
    fills = [f for f in fills if not f.estimated and f.cause is not Cause.CORPORATE_ACTION]
    goals = {key: goal for key, goal in record.goals.items() if goal.cause.is_agent}
    filled: Counter[str | None] = Counter()
    for fill in fills:
        filled[fill.goal_key] += fill.shares
    wanted = {key: abs(goal.shares - goal.held) for key, goal in goals.items()}
    asked = sum(wanted[key] * (goal.price or 0) for key, goal in goals.items())
    got = sum(min(filled[key], wanted[key]) * (goal.price or 0) for key, goal in goals.items())

    stops = record.rows(OrderRow, OrderRow.cause == Cause.STOP)
    triggers = {row.client_id: float(row.order.ticket.stop or 0) for row in stops}
    decided = {key: goal.price or 0.0 for key, goal in goals.items()}
    traded = float(sum(fill.shares * fill.price for fill in fills))
    equity = float(np.mean([day.equity for day in record.days]))
    return Execution(
        traded / 2 / equity * DAYS_A_YEAR / record.sessions,
        len(goals),
        sum(filled[key] >= shares for key, shares in wanted.items()),
        got / asked if asked else None,
        _slippage(
            [(signed_shares(f), float(f.price), decided.get(f.goal_key or "")) for f in fills]
        ),
        _slippage([(-f.shares, float(f.price), triggers.get(f.client_id or "")) for f in fills]),
        float(sum(fill.fee for fill in fills)),
    )


def spending(record: Record) -> Spending:
    """A role that abstained for want of data asked no model, and has no exchange to count."""
    query = select(func.count(col(CallRow.exchange)), func.total(CallRow.cost_micros)).where(
        col(CallRow.day).between(record.first, record.last), CallRow.mind == MindKind.MODEL
    )
    ((calls, micros),) = record.journal.all(query)
    dollars, in_dollars = micros / 1_000_000, record.provenance.currency == "USD"
    return Spending(calls, dollars, dollars / record.days[0].opening_equity if in_dollars else None)


def _slippage(fills: list[tuple[int, float, float | None]]) -> float | None:
    """From (signed shares, price paid, price expected), leaving out those that expected none."""
    known = [(shares, paid, expected) for shares, paid, expected in fills if expected]
    value = sum(abs(shares) * expected for shares, _, expected in known)
    lost = sum(shares * (paid - expected) for shares, paid, expected in known)
    return 10_000 * lost / value if value else None
