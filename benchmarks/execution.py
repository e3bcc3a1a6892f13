"""How much of the cleared notional the order planner fills, and at what price, beside one limit
order at the decision price on the same simulated market.

python benchmarks/execution.py
python benchmarks/execution.py --data $DATA --from 2025-01-02 --to 2025-06-30 --think 180

A day's made-up path holds the open for six minutes, so the morning starts later than that. The
last role to answer takes `--think` seconds, in which the prices of the decision go stale.
"""

import argparse
import logging
import tempfile
from collections import Counter, defaultdict
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path

from sqlmodel import select

from steward.agents.mind import RuleMind
from steward.broker.simulated import SimulatedBroker
from steward.core.orders import OrderType, Side, Ticket
from steward.core.prices import tick_size
from steward.data.generated.market import write_market
from steward.day.simulation import open_data, tick_until
from steward.day.trader import Trader
from steward.journal.database import Journal
from steward.journal.tables import FillRow, GoalEndRow, GoalRow
from steward.logs import configure_logs
from steward.market.calendar import Calendar
from steward.market.clock import SimulatedClock
from steward.market.tape import HistoricalTape
from steward.settings import Settings

SETTINGS, SEED = Settings(morning_minutes=15), 1


class Market:
    def __init__(self, path):
        self.calendar, self.data = Calendar(), open_data(path, SETTINGS.market)
        self.tape = HistoricalTape(self.data.daily, self.data.intraday, self.calendar, SEED)

    def account(self, clock):
        terms = self.data.instruments, SETTINGS.simulation, SEED
        return SimulatedBroker(self.tape, clock, self.calendar, *terms)


def trade(market, sessions, journal, think):
    clock = SimulatedClock(sessions[0].open - timedelta(hours=2))
    broker = market.account(clock)

    class SlowMind(RuleMind):
        def answer(self, question):
            # The one role that is asked after the prices are taken.
            if question.role.name == "risk_manager":
                tick_until(clock.now() + think, trader, broker, clock)
            return super().answer(question)

    sources = market.data.sources()
    trader = Trader(SETTINGS, journal, clock, broker, broker, sources, lambda *_: SlowMind())
    for session in sessions:
        for slot in trader.outstanding(session):
            tick_until(slot.start, trader, broker, clock)
            trader.run(slot.step, session)


def one_shot(market, goal, until):
    clock = SimulatedClock(goal.set_at)
    broker, limit = market.account(clock), Decimal(goal.price).quantize(tick_size(goal.price))
    shares = abs(goal.shares - goal.held)
    broker.trade_by_hand(goal.key, Ticket(goal.symbol, goal.side, OrderType.LIMIT, shares, limit))
    clock.advance_to(until)
    return broker.executions


def report(name, market, goals, fills_of):
    """Shortfall also charges each unfilled share its move to the close."""
    cleared = filled = slipped = missed = 0.0
    for goal in goals:
        sign, fills = 1 if goal.side is Side.BUY else -1, fills_of(goal)
        wanted, done = abs(goal.shares - goal.held), sum(fill.shares for fill in fills)
        close = market.tape.last(goal.symbol, closing_bell(market, goal)).price
        cleared += wanted * goal.price
        filled += done * goal.price
        slipped += sum(sign * fill.shares * (float(fill.price) - goal.price) for fill in fills)
        missed += sign * (wanted - done) * (close - goal.price)
    slippage, shortfall = 10_000 * slipped / filled, 10_000 * (slipped + missed) / cleared
    print(f"{name:<32}{filled / cleared:>8.1%}{slippage:>14.1f}{shortfall:>15.1f}")


def closing_bell(market, goal):
    return market.calendar.session(market.calendar.day_of(goal.set_at)).close


def main():
    parser = argparse.ArgumentParser(description=__doc__.split("\n\n")[0])
    parser.add_argument("--data", type=Path, help="a data folder; by default a generated market")
    parser.add_argument("--from", dest="first", type=date.fromisoformat, default=date(2025, 1, 2))
    parser.add_argument("--to", dest="last", type=date.fromisoformat, default=date(2025, 12, 31))
    parser.add_argument("--think", type=int, default=90, help="seconds")
    args = parser.parse_args()
    configure_logs(logging.ERROR)
    with tempfile.TemporaryDirectory() as scratch:
        data = args.data or Path(scratch, "data")
        if not args.data:
            write_market(data, seed=SEED, first=args.first, last=args.last, documents=False)
        market, fills = Market(data), defaultdict(list)
        with Journal(Path(scratch, "journal.db"), durable=False) as journal:
            sessions = market.calendar.sessions(args.first, args.last)
            trade(market, sessions, journal, timedelta(seconds=args.think))
            goals = [row.goal for row in journal.all(select(GoalRow)) if row.goal.cause.is_agent]
            for row in journal.all(select(FillRow)):
                fills[row.goal_key].append(row.fill)
            given_up = Counter(r.value for r in journal.all(select(GoalEndRow.reason)) if r)
    print(f"{len(goals)} cleared trades in {len(sessions)} days, {args.think} s of thinking")
    print(f"{'':<32}{'filled':>8}{'slippage bps':>14}{'shortfall bps':>15}")
    report("order planner", market, goals, lambda goal: fills[goal.key])
    report(
        "one limit, to the same deadline", market, goals, lambda g: one_shot(market, g, g.deadline)
    )
    report(
        "one limit, left all day",
        market,
        goals,
        lambda g: one_shot(market, g, closing_bell(market, g)),
    )
    print("given up:", dict(given_up) or "none")


if __name__ == "__main__":
    main()
