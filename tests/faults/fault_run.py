"""Runs the real Trader through seeded days of faults, with a fresh one after each crash."""

import heapq
import shutil
from collections import Counter
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from datetime import timedelta
from itertools import count
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from steward.broker.protocol import BrokerUnavailable, OrderRefused
from steward.broker.simulated import SimulatedBroker
from steward.day.trader import Trader
from steward.execution.writer import TICK
from steward.journal.database import Journal, JournalUnavailable
from steward.journal.records import Command, StepStatus
from steward.journal.tables import CommandRow
from steward.market.clock import SimulatedClock
from steward.market.sources import Sources
from steward.market.tape import HistoricalTape
from tests.faults import wrong_replies
from tests.faults.checks.waits import LOST_SALE
from tests.faults.corporate_events import plan_events
from tests.faults.fault_injection import Crash, FaultRates, FaultyBroker, FaultyJournal
from tests.faults.faulty_alpaca import FaultyAlpacaServer
from tests.faults.hostile_mind import HostileMind
from tests.faults.invariant_checker import InvariantChecker
from tests.faults.owner import Owner
from tests.faults.scenario import Scenario
from tests.faults.true_account import TrueAccount

DAYS = 5
HALF_HOUR = timedelta(minutes=30)


class _Violation(BaseException):
    """Ends a run at its first violation, since what follows one says little and can be slow."""


def run(seed, folder, days=DAYS, **options):
    """The finished run: `checker.violations` and `seen` say how it went."""
    if not (blank := folder / "blank.db").exists():
        Journal(blank).close()
    with ExitStack() as stack:
        home = Path(stack.enter_context(TemporaryDirectory(dir=folder)))
        faults = FaultRun(seed, Path(shutil.copy(blank, home / "journal.db")), days, **options)
        stack.enter_context(closing(faults.journal))
        stack.enter_context(closing(faults.checker))
        if faults.scenario.through_alpaca:
            server = FaultyAlpacaServer(faults.replies, faults.clock, faults.scenario.calendar)
            faults.connect = stack.enter_context(server).client
        with suppress(_Violation):
            for session in faults.scenario.sessions:
                faults.play(session)
    return faults


class FaultRun:
    def __init__(
        self, seed, path, days, calm=False, crash_at=None, script=None, alpaca=None, dense=False
    ):
        """`calm` leaves out chance faults; `crash_at` kills the process at that point's number.

        `script` is called with the run before each session, to plan faults of its own.
        `alpaca` overrules the seed on whether the run goes through the Alpaca adapter.
        `dense` draws about three times the faults and splits, so that rare ones meet.
        """
        self.planned_a_day = (5, 12) if dense else (0, 6)
        self.seed, self.calm, self.crash_at, self.script = seed, calm, crash_at, script
        self.scenario = scenario = Scenario(seed, days, alpaca, dense)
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
            behaviour=scenario.behaviour,
        )
        self.account, self.replies = TrueAccount(self), wrong_replies.WrongReplies(self)
        self.connect = lambda: self.replies
        self.journal = FaultyJournal(path, self)
        self.checker = InvariantChecker(self, path)
        self.owner = Owner(self)
        self.rates, self.trader, self.dead = FaultRates(), None, False
        self.points, self.planned, self.numbers, self.until = 0, [], count(), {}
        self.in_transit, self.late_requests, self.writes, self.state = {}, [], 0, None
        self.has_unwritten_rows = False

    def play(self, session):
        self.seen["days"] += 1
        self.checker.day_began(session)
        plan_events(self, session)
        if not self.calm:
            self.rates = FaultRates.draw(self.random)
            self.plan_faults(session)
        if self.script:
            self.script(self, session)
        while True:
            try:
                self.steps(session)
                break
            except Crash:
                self.trader, self.dead = None, False
                downtime = self.random.choice([0, 1, 1, 20, 20, 90, 900, 7200])
                self.checker.crashed(length := timedelta(seconds=1 if self.calm else downtime))
                self.idle(self.clock.now() + length)
        # The record is compared once the faults have passed.
        self.rates, self.until = FaultRates(), {}
        settling = LOST_SALE if self.replies.unlisted() else 70
        self.replies.clear()
        armed, self.crash_at = self.crash_at, None
        points = self.points
        self.tick_until(self.clock.now() + timedelta(seconds=settling))
        self.crash_at, self.points = armed, points
        self.checker.day_ended(session)

    def steps(self, session):
        if self.trader is None:
            s, broker = self.scenario, FaultyBroker(self, self.connect())
            sources = Sources(s.instruments, s)
            self.trader = Trader(
                s.settings, self.journal, self.clock, broker, broker, sources, self.mind
            )
            self.checker.restarted()
        for slot in self.trader.outstanding(session):
            self.tick_until(max(slot.start, self.clock.now()))
            pause = timedelta(minutes=1)
            while self.clock.now() < slot.end:
                with suppress(JournalUnavailable):
                    if self.trader.run(slot.step, session):
                        break
                # The daemon's own pauses between tries.
                self.tick_until(min(self.clock.now() + pause, slot.end))
                pause = min(2 * pause, HALF_HOUR)
            else:
                self.seen["steps missed"] += 1
                with suppress(JournalUnavailable):
                    self.trader.record(slot.step, session, StepStatus.MISSED)

    def mind(self, day, step):
        def think(seconds):
            self.tick_until(self.clock.now() + timedelta(seconds=seconds))

        return HostileMind(Random(f"{self.seed} {day} {step}"), self.account.prices, think)

    def tick_until(self, moment):
        """Tick no oftener than the writer asks, or than there is news."""
        while True:
            self.idle(self.clock.now())
            self.checker.tick_began()
            wake = self.trader.writer.tick()
            self.checker.tick_ended(wake)
            if self.checker.violations:
                raise _Violation
            if (now := self.clock.now()) >= moment:
                return
            wake = min(wake, moment, *(at for at, *_ in self.planned[:1]))
            if wake - now > TICK and (event := self.broker.next_event(wake)):
                wake = min(wake, max(event, now + TICK))
            self.clock.advance_to(wake)

    def idle(self, moment):
        while self.planned and self.planned[0][0] <= moment:
            at, _, act, args = heapq.heappop(self.planned)
            self.clock.advance_to(at)
            act(*args)
        self.clock.advance_to(moment)

    def later(self, at, act, *args):
        heapq.heappush(self.planned, (at, next(self.numbers), act, args))

    def may_crash(self, where):
        if not self.dead:
            # Points with no write and no time between them leave the same state, so count as one.
            state = self.clock.now(), self.writes
            self.points += state != self.state
            self.state = state
            if self.points != self.crash_at and self.random.random() >= self.rates.crash:
                return
            self.dead, self.crash_at = True, None
            self.seen[f"fault: crash {where}"] += 1
        raise Crash

    def during(self, outage):
        return outage in self.until and self.clock.now() < self.until[outage]

    def send_late(self, client_id, ticket, deliver):
        arrival = self.clock.now() + timedelta(seconds=self.random.uniform(1, 25))
        self.in_transit[client_id] = ticket
        heapq.heappush(self.late_requests, (arrival, next(self.numbers), client_id, deliver))
        self.later(arrival, self.deliver_late_requests)

    def deliver_late_requests(self):
        """Also between the calls of one tick, which can outlast their delay."""
        while self.late_requests and self.late_requests[0][0] <= self.clock.now():
            *_, client_id, deliver = heapq.heappop(self.late_requests)
            self.in_transit.pop(client_id, None)
            with suppress(OrderRefused, BrokerUnavailable):
                deliver()

    def plan_faults(self, session):
        """Most fall around a decision or a check of the breaker, when they can do most harm."""
        random, length = self.random, session.close - session.open
        morning = session.open + timedelta(minutes=self.scenario.settings.morning_minutes)
        busy = [morning, morning, session.open + length / 2, session.close - length / 13]
        busy += [session.open, session.open + HALF_HOUR * random.randrange(length // HALF_HOUR)]
        faults = {
            self.outage: 3,
            self.stick_cancels: 2,
            self.halt: 1,
            self.command: 1,
            self.owner.act: 3,
            self.wrong_reply: 6,
            self.lose_an_order: 0.5,
        }
        number = random.randint(*self.planned_a_day)
        for fault in random.choices(list(faults), list(faults.values()), k=number):
            near = random.choice(busy) + timedelta(seconds=random.uniform(-60, 120))
            at = random.choice([near, near, session.open + length * random.random()])
            self.later(at, fault, timedelta(seconds=random.choice([20, 70, 200, 900])))
        if session is self.scenario.sessions[0] and random.random() < 0.15:
            self.owner.invest_before_the_first_start()

    def outage(self, length):
        name = self.random.choice(["journal down", "broker down", "quotes down"])
        self.until[name] = self.clock.now() + length
        self.checker.excuse_buying(length)

    def wrong_reply(self, length):
        self.replies.start(self.random.choice(wrong_replies.KINDS), length)

    def lose_an_order(self, _):
        self.replies.lose_an_order()

    def misbehave(self, name, value):
        self.broker.behaviour = replace(self.broker.behaviour, **{name: value})

    def halt(self, length):
        self.seen["fault: trading halt"] += 1
        self.misbehave("halted", frozenset(self.random.sample(list(self.scenario.instruments), 2)))
        self.later(self.clock.now() + length, self.misbehave, "halted", frozenset())
        self.checker.excuse_buying(length)

    def stick_cancels(self, length):
        self.misbehave("stuck_cancel_seconds", self.random.choice([40, 300, 7 * 3600]))
        self.later(self.clock.now() + length, self.misbehave, "stuck_cancel_seconds", 0)

    def command(self, length):
        symbol = self.random.choice(list(self.scenario.instruments))
        undo = {Command.PAUSE: Command.RESUME, Command.LOCK: Command.UNLOCK, Command.FLATTEN: None}
        command = self.random.choice(list(undo))
        symbol = None if command is Command.PAUSE or self.random.random() < 0.3 else symbol
        self.seen[f"command: {command}"] += 1
        self.leave(command, symbol)
        if undo[command]:
            self.checker.excuse_buying(length)
            self.later(self.clock.now() + length, self.leave, undo[command], symbol)

    def leave(self, command, symbol=None):
        now = self.clock.now()
        day = self.scenario.calendar.day_of(now)
        with Journal(self.journal.path) as journal:
            journal.add(CommandRow(day=day, at=now, command=command, symbol=symbol, reason="test"))
        if command is Command.FLATTEN:
            self.checker.sales.flatten(symbol)
