"""Runs the real Trader through seeded days of faults, with a fresh one after each crash."""

import heapq
import shutil
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from itertools import count
from random import Random

from steward.broker.protocol import OrderRefused
from steward.broker.simulated import SimulatedBroker
from steward.core.orders import Kind, Side, Ticket
from steward.day.writer.tick import TICK
from steward.market.clock import SimulatedClock
from steward.market.sources import Sources
from steward.market.tape import HistoricalTape
from steward.memory.journal import Journal, JournalUnavailable
from steward.memory.records import Command, StepStatus
from steward.memory.tables import CommandRow
from steward.scheduler.trader import Trader
from tests.faults.hostile import HostileMind
from tests.faults.referee import Referee
from tests.faults.scenario import Scenario, Weather, weather
from tests.faults.wires import Crash, FaultyBroker, FaultyJournal

DAYS = 5
ATTEMPTS = 4


def run(seed, folder, days=DAYS, **options):
    """The finished world: `referee.violations` and `seen` say how it went."""
    blank, path = folder / "blank.db", folder / "journal.db"
    if not blank.exists():
        Journal(blank).close()
    shutil.copy(blank, path)
    world = World(seed, path, days, **options)
    try:
        for session in world.scenario.sessions:
            world.play(session)
    finally:
        world.referee.close()
        world.journal.close()
    return world


class World:
    def __init__(self, seed, path, days, calm=False, crash_at=None):
        """`calm` leaves out chance faults; `crash_at` kills the process at that point's number."""
        self.seed, self.calm, self.crash_at = seed, calm, crash_at
        self.scenario = scenario = Scenario(seed, days)
        self.random, self.seen = Random(f"faults {seed}"), Counter()
        self.clock = SimulatedClock(scenario.sessions[0].open - timedelta(hours=2))
        self.tape = HistoricalTape(scenario.daily, {}, scenario.calendar, seed)
        self.broker = SimulatedBroker(
            self.tape,
            self.clock,
            scenario.calendar,
            scenario.instruments,
            scenario.settings.simulation,
            seed,
            scenario.settings.market.conventions.next_day_selling,
            quirks=scenario.quirks,
        )
        self.journal = FaultyJournal(path, self)
        self.referee = Referee(self, path)
        self.weather, self.trader, self.dead = Weather(), None, False
        self.points, self.agenda, self.numbers, self.until = 0, [], count(), {}
        self.in_transit, self.writes, self.state = {}, 0, None

    def play(self, session):
        self.seen["days"] += 1
        if not self.calm:
            self.weather = weather(self.random)
            self.plan_mishaps(session)
        while True:
            try:
                self.steps(session)
                break
            except Crash:
                self.trader, self.dead = None, False
                downtime = self.random.choice([0, 1, 1, 20, 20, 90, 900, 7200])
                self.idle(self.clock.now() + timedelta(seconds=1 if self.calm else downtime))
        # The record is compared once the weather has cleared.
        self.weather, self.until = Weather(), {}
        armed, self.crash_at = self.crash_at, None
        points = self.points
        self.tick_until(self.clock.now() + timedelta(seconds=70))
        self.crash_at, self.points = armed, points
        self.referee.day_ended(session)

    def steps(self, session):
        if self.trader is None:
            s, broker = self.scenario, FaultyBroker(self)
            sources = Sources(s.instruments, s)
            self.trader = Trader(
                s.settings, self.journal, self.clock, broker, broker, sources, self.mind
            )
            self.referee.restarted()
        for slot in self.trader.outstanding(session):
            for attempt in range(ATTEMPTS):
                self.tick_until(max(slot.start, self.clock.now() + attempt * timedelta(minutes=1)))
                with suppress(JournalUnavailable):
                    if self.clock.now() < slot.end and self.trader.run(slot.step, session):
                        break
            else:
                self.seen["steps missed"] += 1
                with suppress(JournalUnavailable):
                    self.trader.record(slot.step, session, StepStatus.MISSED)

    def mind(self, day, step):
        def think(seconds):
            self.tick_until(self.clock.now() + timedelta(seconds=seconds))

        return HostileMind(Random(f"{self.seed} {day} {step}"), self.referee.prices, think)

    def tick_until(self, moment):
        """Tick no oftener than the writer asks, or than there is news."""
        while True:
            self.idle(self.clock.now())
            self.referee.tick_began()
            wake = self.trader.writer.tick()
            self.referee.tick_ended(wake)
            if (now := self.clock.now()) >= moment:
                return
            wake = min(wake, moment, *(at for at, *_ in self.agenda[:1]))
            if wake - now > TICK and (event := self.broker.next_event(wake)):
                wake = min(wake, max(event, now + TICK))
            self.clock.advance_to(wake)

    def idle(self, moment):
        while self.agenda and self.agenda[0][0] <= moment:
            at, _, act, args = heapq.heappop(self.agenda)
            self.clock.advance_to(at)
            act(*args)
        self.clock.advance_to(moment)

    def later(self, at, act, *args):
        heapq.heappush(self.agenda, (at, next(self.numbers), act, args))

    def may_crash(self, where):
        if not self.dead:
            # Points with no write and no time between them leave the same world, so count as one.
            state = self.clock.now(), self.writes
            self.points += state != self.state
            self.state = state
            if self.points != self.crash_at and self.random.random() >= self.weather.crash:
                return
            self.dead, self.crash_at = True, None
            self.seen[f"fault: crash {where}"] += 1
        raise Crash

    def during(self, outage):
        return outage in self.until and self.clock.now() < self.until[outage]

    def deliver(self, order):
        self.writes += 1
        try:
            answer = self.broker.submit(order)
        except OrderRefused as refusal:
            self.referee.refused(order, str(refusal))
            raise
        self.referee.accepted(order)
        return answer

    def send_late(self, order, seconds):
        def arrive():
            self.in_transit.pop(order.client_id, None)
            with suppress(OrderRefused):
                self.deliver(order)

        self.in_transit[order.client_id] = order.ticket
        self.later(self.clock.now() + timedelta(seconds=seconds), arrive)

    def plan_mishaps(self, session):
        """Most fall in the minutes after a decision, when orders are in flight."""
        random, length = self.random, session.close - session.open
        morning = session.open + timedelta(minutes=self.scenario.settings.morning_minutes)
        busy = [morning, morning, session.open + length / 2, session.close - length / 13]
        mishaps = (
            [self.outage] * 3 + [self.stick] * 2 + [self.halt, self.trade_by_hand, self.command]
        )
        for mishap in random.choices(mishaps, k=random.randint(0, 4)):
            near = random.choice(busy) + timedelta(seconds=random.uniform(-30, 120))
            at = random.choice([near, near, session.open + length * random.random()])
            self.later(at, mishap, timedelta(seconds=random.choice([20, 60, 200, 900])))

    def outage(self, length):
        name = self.random.choice(["journal down", "broker down", "quotes down"])
        self.until[name] = self.clock.now() + length

    def quirk(self, name, value):
        self.broker.quirks = replace(self.broker.quirks, **{name: value})

    def halt(self, length):
        self.seen["fault: trading halt"] += 1
        self.quirk("halted", frozenset(self.random.sample(list(self.scenario.instruments), 2)))
        self.later(self.clock.now() + length, self.quirk, "halted", frozenset())

    def stick(self, length):
        self.quirk("stuck_cancel_seconds", self.random.choice([40, 300, 7 * 3600]))
        self.later(self.clock.now() + length, self.quirk, "stuck_cancel_seconds", 0)

    def command(self, length):
        def leave(command):
            now = self.clock.now()
            day = self.scenario.calendar.day_of(now)
            row = CommandRow(day=day, at=now, command=command, symbol=symbol, reason="test")
            with Journal(self.journal.path) as journal:
                journal.add(row)

        symbol = self.random.choice(list(self.scenario.instruments))
        undo = {Command.PAUSE: Command.RESUME, Command.LOCK: Command.UNLOCK, Command.FLATTEN: None}
        command = self.random.choice(list(undo))
        symbol = None if command is Command.PAUSE or self.random.random() < 0.3 else symbol
        self.seen[f"command: {command}"] += 1
        leave(command)
        if undo[command]:
            self.later(self.clock.now() + length, leave, undo[command])

    def trade_by_hand(self, _):
        """Not while positions lag or an order is on its way: no client could know of it in time."""
        lagging = self.scenario.quirks.position_lag_seconds
        if lagging or self.in_transit or not self.broker.is_open():
            return
        symbol = self.random.choice(list(self.scenario.instruments))
        lot, name = self.scenario.instruments[symbol].lot, f"hand-{next(self.numbers)}"
        held, price = self.referee.shares().get(symbol, 0), self.referee.prices()[symbol]
        for order in self.broker.open_orders():
            if order.ticket.symbol == symbol:
                self.broker.cancel(order.broker_id)
        self.referee.traded_by_hand(symbol)
        if held and self.random.random() < 0.6:
            ticket = Ticket(symbol, Side.SELL, Kind.MARKET, self.random.choice([held, held // 2]))
        else:
            shares = int(self.referee.spare_cash() / 10 / price) // lot * lot
            ticket = Ticket(symbol, Side.BUY, Kind.MARKET, shares)
        with suppress(OrderRefused):
            self.broker.trade_by_hand(name, ticket)
            self.seen[f"fault: direct {ticket.side}"] += 1
