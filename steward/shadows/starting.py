"""Gives a new shadow the account's cash, holdings, stops and memory."""

from dataclasses import replace
from datetime import date, datetime, timedelta
from decimal import Decimal

from steward.broker import ledger
from steward.broker.ledger import SimulatedHolding, SimulatedLedger, on_tick
from steward.journal.database import Journal
from steward.journal.provenance import write_last_snapshot
from steward.journal.records import Snapshot
from steward.journal.tables import HoldingRow
from steward.journal.trading_queries import latest_holdings


def copy_holdings(
    account: Journal, snapshot: Snapshot, shadow: Journal, day: date, now: datetime, seed: int
) -> str:
    """Returns the simulated broker's state. The shadow's first tick places the stops.

    What the account does not manage, or cannot price, becomes cash at its last value.
    """
    lots = {row.symbol: row.holding for row in latest_holdings(account)}
    kept = tuple(
        p
        for p in snapshot.positions
        if p.shares > 0 and p.mark and not (p.set_apart or p.left_to_owner)
        if p.symbol in lots and lots[p.symbol].shares == p.shares
    )
    holdings = {
        p.symbol: SimulatedHolding(
            p.shares, on_tick(p.entry_price or p.mark or 0), on_tick(p.mark or 0), snapshot.at
        )
        for p in kept
    }
    equity = snapshot.equity or Decimal(0)
    cash = equity - sum(holding.shares * holding.mark for holding in holdings.values())
    same_day = now - snapshot.at < timedelta(minutes=2) and snapshot.previous_equity
    previous = Decimal(str(snapshot.previous_equity)) if same_day else equity
    shadow.add(*(HoldingRow(day=day, at=now, symbol=s, holding=lots[s]) for s in holdings))
    start = replace(snapshot, cash=cash, positions=kept, doubt=None, fractions={})
    write_last_snapshot(shadow, start)
    state = SimulatedLedger(f"simulated-{seed}", now, now, cash, previous, equity, holdings)
    return ledger.dump(state)
