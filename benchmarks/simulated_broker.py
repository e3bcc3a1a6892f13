"""CPU time that the simulated broker takes for a year of ticks, and how it grows with years.

python benchmarks/simulated_broker.py
"""

import time
from datetime import date, timedelta
from decimal import Decimal

import numpy as np

from steward.broker.conditions import SimulationSettings
from steward.broker.simulated import SimulatedBroker
from steward.core.instruments import Instrument
from steward.core.orders import OrderType, Side, Ticket
from steward.market.bars import Bars
from steward.market.calendar import Calendar
from steward.market.clock import SimulatedClock
from steward.market.tape import HistoricalTape

HOLDINGS, UNIVERSE, TICKS_A_DAY = 15, 104, 40


def random_walk(sessions, random):
    count = len(sessions)
    close = 100 * np.exp(random.normal(0, 0.012, count).cumsum())
    first = close * np.exp(random.normal(0, 0.008, count))
    high, low = np.maximum(first, close) * 1.005, np.minimum(first, close) * 0.995
    days = np.array([session.day for session in sessions], dtype="datetime64[D]")
    return Bars(days, first, high, low, close, np.ones(count), np.ones(count), np.zeros(count))


def run(years):
    calendar, random = Calendar(), np.random.default_rng(0)
    sessions = calendar.sessions(date(2021, 1, 1), date(2020 + years, 12, 31))
    daily = {f"S{n}": random_walk(sessions, random) for n in range(UNIVERSE)}
    symbols, clock = list(daily), SimulatedClock(sessions[0].open)
    tape, instruments = HistoricalTape(daily, {}, calendar, 0), {s: Instrument(s) for s in daily}
    broker = SimulatedBroker(tape, clock, calendar, instruments, SimulationSettings(), 0)
    started = time.process_time()
    for session in sessions:
        clock.advance_to(session.open + timedelta(minutes=5))
        quotes, stopped = broker.quotes(symbols), {o.ticket.symbol for o in broker.open_orders()}
        for symbol in (s for s in symbols[:HOLDINGS] if s not in stopped):
            limit, stop = (Decimal(f"{quotes[symbol].ask * k:.2f}") for k in (1.002, 0.96))
            ticket = Ticket(symbol, Side.BUY, OrderType.LIMIT, 5, limit, stop)
            broker.trade_by_hand(f"{session.day}-{symbol}", ticket)
        for tick in range(1, TICKS_A_DAY + 1):
            clock.advance_to(session.open + (session.close - session.open) * tick / TICKS_A_DAY)
            broker.account(), broker.positions(), broker.open_orders()
            broker.quotes(symbols[:HOLDINGS])
    seconds = time.process_time() - started
    print(
        f"{years} y: {len(sessions) * TICKS_A_DAY:,} ticks, {len(broker.executions):,} fills, "
        f"{seconds:.1f} s of CPU, snapshot {len(broker.snapshot()) / 1000:.0f} kB"
    )
    return seconds


if __name__ == "__main__":
    one = run(1)
    print(f"three years cost {run(3) / one:.1f} times one")
