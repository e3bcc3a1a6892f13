"""Each evening the journal holds what the broker holds, and every fill in it really happened."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal

_OPEN = ("unknown", "held", "working", "cancelling")
_CENT = Decimal("0.01")
_OUTCOMES = {
    "fills by": "select fill ->> 'cause', count(*) from fills group by 1",
    "fills": "select 'estimated', count(*) from fills where fill ->> 'estimated'",
    "goals ended by": "select ifnull(reason, 'fill'), count(*) from goal_ends group by 1",
    "plans:": "select reason, count(*) from adjustments where step not null group by 1",
    "events:": "select kind, count(*) from events group by 1",
}


@dataclass
class Total:
    shares: int = 0
    value: Decimal = Decimal(0)
    fees: Decimal = Decimal(0)

    def add(self, shares, price, fee=0):
        self.shares += shares
        self.value += shares * Decimal(price)
        self.fees += Decimal(fee)

    def matches(self, other):
        errors = self.value - other.value, self.fees - other.fees
        return self.shares == other.shares and max(map(abs, errors)) <= _CENT


class JournalCheck:
    def __init__(self, checker):
        self.checker, self.account, self.run = checker, checker.account, checker.run
        self.sql, self.require = checker.sql, checker.require
        self.client_ids = {}
        """By the broker's id, which is all that an activity gives of an order."""
        self.hidden = set()
        """Orders with a fill that no list showed at the time, and so may have been estimated."""
        self.unordered = defaultdict(Total)
        """By symbol and side, what came or went with no order: before the first start, or by
        a takeover for cash."""

    def day_ended(self):
        latest = "select max(id) from holdings group by symbol"
        rows = self.sql(f"select symbol, holding from holdings where id in ({latest})")
        lots = {s: sum(lot["shares"] for lot in json.loads(h)["lots"]) for s, h in rows}
        held, true = {s: shares for s, shares in lots.items() if shares}, self.account.shares()
        self.require(
            held == true, "journal", f"holds {dict(held.items() - true.items())} of {true}"
        )
        self.checker.seen["holdings at a close"] += len(held)
        self.compare_orders()
        self.compare_fills()

    def compare_orders(self):
        latest = "select max(id) from orders group by client_id"
        rows = self.sql(f"select client_id, status from orders where id in ({latest})")
        # Nothing can say what became of an order that never arrived and cannot be looked up.
        unknowable = {key for key in self.run.replies.lost if not self.account.order(key)}
        ours = {key: status for key, status in rows if status in _OPEN and key not in unknowable}
        theirs = {order.client_id: order.status.value for order in self.account.open_orders()}
        self.require(ours == theirs, "journal", f"open orders {ours.items() ^ theirs.items()}")

    def compare_fills(self):
        recorded, executed, spare = defaultdict(Total), defaultdict(Total), Counter()
        fills = [json.loads(text) for (text,) in self.sql("select fill from fills")]
        for fill in fills:
            key = self.client_ids.get(fill["client_id"], fill["client_id"])
            key = key or (fill["symbol"], fill["side"], fill["estimated"])
            recorded[key].add(fill["shares"], fill["price"], fill["fee"])
        trades, adopted = {}, Counter()
        ((first_start,),) = self.sql("select value ->> 'opened_at' from state where key='balance'")
        for fill in self.run.broker.executions:
            since = fill.at - datetime.fromisoformat(first_start)
            # The first tick can itself trade, in the same instant.
            if since < timedelta() or not (since or fill.client_id.startswith("steward-")):
                adopted[fill.symbol, "buy"] += fill.signed_shares  # It is in the first positions.
                continue
            executed[fill.client_id].add(fill.shares, fill.price, fill.fee)
            trades[fill.client_id] = fill.symbol, fill.side.value
        for key in {*executed, *(key for key in recorded if isinstance(key, str))}:
            ours, theirs = recorded[key], executed[key]
            if key in self.hidden and ours.shares < theirs.shares:
                spare[trades[key]] += theirs.shares - ours.shares
            else:
                kind = "invented fill" if ours.shares > theirs.shares else "journal"
                self.require(ours.matches(theirs), kind, f"{key}: {ours}, not {theirs}")
        for trade in {*spare, *self.unordered, *(k[:2] for k in recorded if isinstance(k, tuple))}:
            exact, true = recorded[*trade, False], self.unordered[trade]
            shares = exact.shares + recorded[*trade, True].shares
            due = spare[trade] + true.shares + adopted[trade]
            kind = "invented fill" if shares > due else "journal"
            self.require(shares == due, kind, f"{shares} to {trade}")
            if trade[1] == "sell" and exact.shares and not spare[trade]:
                self.require(exact.matches(true), "invented fill", f"{trade}: {exact}, not {true}")
        self.compare_goals(fills)

    def compare_goals(self, fills):
        traded = Counter()
        for fill in fills:
            traded[fill["goal_key"]] += fill["shares"]
        for (text,) in self.sql("select goal from goals"):
            goal = json.loads(text)
            within = traded[goal["key"]] <= abs(goal["shares"] - goal["held"])
            self.require(within or not goal["shares"], "duplicate", f"{goal['key']} overfilled")

    def count_outcomes(self):
        seen, scenario = self.checker.seen, self.checker.scenario
        for title, query in _OUTCOMES.items():
            seen.update({f"{title} {name}": times for name, times in self.sql(query)})
        pieces = Counter(fill.client_id for fill in self.run.broker.executions)
        seen["fault: partial fill"] += sum(times > 1 for times in pieces.values())
        conditions = {
            "with lagging positions": scenario.behaviour.position_lag_seconds,
            "with lagging proceeds": scenario.behaviour.proceeds_lag_seconds,
            "with the strict wash-trade rule": not scenario.behaviour.oto_exempt,
            "with no activities": not scenario.has_activities,
            "in Shanghai": scenario.next_day_selling,
            "through the Alpaca adapter": scenario.through_alpaca,
        }
        for name, holds in conditions.items():
            seen[f"days {name}"] += len(scenario.sessions) * bool(holds)
