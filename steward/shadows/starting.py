"""Gives a new shadow the account's cash, holdings and stops, and what it remembers of them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from decimal import Decimal

from steward.broker import ledger
from steward.broker.ledger import SimulatedHolding, SimulatedLedger, SimulatedOrder, on_tick
from steward.core.orders import Cause, OrderStatus, OrderType
from steward.day.trader import Trader
from steward.journal.database import Between, Journal
from steward.journal.provenance import write_last_snapshot
from steward.journal.records import Holding, Snapshot
from steward.journal.tables import HoldingRow, OpinionRow, OrderRow, Row, TargetRow
from steward.journal.trading_queries import latest_holdings, open_or_recent_orders
from steward.market.calendar import Calendar
from steward.memory.recall import CALIBRATION_DAYS
from steward.shadows.commands import copy_restrictions


def copy_account(
    account: Trader, snapshot: Snapshot, shadow: Journal, now: datetime, seed: int
) -> str:
    """Writes the shadow's first rows, and returns its simulated broker's state."""
    journal, calendar = account.journal, account.calendar
    lots = {row.symbol: row.holding for row in latest_holdings(journal)}
    stops = _standing_stops(journal, now)
    state = copy_holdings(journal, snapshot, lots, stops, shadow, calendar, now, seed)
    copy_restrictions(journal, shadow, calendar.day_of(now), now)
    return state


def copy_holdings(
    account: Journal,
    snapshot: Snapshot,
    lots: Mapping[str, Holding],
    stops: Sequence[OrderRow],
    shadow: Journal,
    calendar: Calendar,
    now: datetime,
    seed: int,
) -> str:
    """What the account does not manage, or cannot price, becomes cash at its last value."""
    day = calendar.day_of(now)
    kept = {
        p.symbol: p
        for p in snapshot.positions
        if p.shares > 0 and p.mark and not (p.set_apart or p.left_to_owner)
        if p.symbol in lots and lots[p.symbol].shares == p.shares
    }
    holdings = {
        symbol: SimulatedHolding(p.shares, on_tick(p.entry_price or 0), on_tick(p.mark or 0), now)
        for symbol, p in kept.items()
    }
    stops = [row for row in stops if row.symbol in kept and row.at <= now]
    rows: list[Row] = [HoldingRow(day=day, at=now, symbol=s, holding=lots[s]) for s in kept]
    rows += stops
    since = day - timedelta(CALIBRATION_DAYS)
    opinions = account.rows(OpinionRow, day=Between(since))
    opinions += account.rows(
        OpinionRow, until=Between(day), day=Between(None, since - timedelta(1))
    )
    for symbol, position in kept.items():
        bought = calendar.day_of(position.opened_at or now)
        rows += account.rows(TargetRow, symbol=symbol, day=bought)
        opinions += account.rows(OpinionRow, symbol=symbol, day=bought)
    rows += [row for _, row in sorted({row.id: row for row in opinions}.items())]
    # The account may have begun a step since the snapshot.
    shadow.add(*(row for row in rows if row.at <= now))

    equity = snapshot.equity or Decimal(0)
    cash = equity - sum(holding.shares * holding.mark for holding in holdings.values())
    start = replace(snapshot, cash=cash, positions=tuple(kept.values()), doubt=None, fractions={})
    write_last_snapshot(shadow, start)
    is_todays = calendar.day_of(snapshot.at) == day and snapshot.previous_equity
    previous = Decimal(str(snapshot.previous_equity)) if is_todays else equity
    state = SimulatedLedger(f"simulated-{seed}", now, now, cash, previous, equity, holdings)
    state.open = {row.client_id: SimulatedOrder(row.order, now) for row in stops}
    return ledger.dump(state)


def _standing_stops(account: Journal, now: datetime) -> list[OrderRow]:
    """Shares that these leave without a stop get one at the shadow's first tick."""
    return [
        row
        for row in open_or_recent_orders(account, now)
        if row.status is OrderStatus.WORKING and row.cause is Cause.STOP
        if row.order.ticket.kind is OrderType.STOP and not row.order.filled
    ]
