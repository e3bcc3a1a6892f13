"""The broker and the journal as one process sees them: through faults, until it dies."""

from dataclasses import replace
from datetime import timedelta

from steward.broker.protocol import BrokerUnavailable, OrderRefused
from steward.core.prices import Quote
from steward.errors import SourceDown
from steward.memory.journal import Journal, JournalUnavailable


class Crash(BaseException):
    """The process is dead. Whatever it tries on its way out fails too."""


class FaultyJournal(Journal):
    def __init__(self, path, world):
        super().__init__(path, durable=False)
        self.world = world

    def add(self, *rows):
        self.world.may_crash("before a journal write")
        if self.world.during("journal down"):
            self.world.seen["fault: journal write refused"] += 1
            raise JournalUnavailable("database or disk is full")
        super().add(*rows)
        self.world.writes += 1
        self.world.may_crash("after a journal write")


class FaultyBroker:
    def __init__(self, world):
        self.world, self.real = world, world.broker

    def __getattr__(self, name):
        def read(*args):
            self.begin()
            if self.chance("read_error"):
                self.fail(self.world.random.choice(["429", "5xx"]))
            answer = getattr(self.real, name)(*args)
            self.world.may_crash("after a broker call")
            return answer

        return read

    def submit(self, order):
        self.begin()
        world = self.world
        world.referee.sent(order)
        fault = self.chance("write_error") and world.random.choice(
            ["lost request", "late request", "lost acknowledgement", "duplicate send", "refusal"]
        )
        if fault == "late request":
            world.send_late(order, world.random.uniform(1, 25))
        if fault in ("lost request", "late request"):
            self.fail(fault)
        if fault == "refusal":
            world.seen["fault: refusal"] += 1
            world.referee.hinder(order.ticket.symbol, 30)
            raise OrderRefused("internal risk check")
        try:
            answer = world.deliver(order)
            if fault == "duplicate send":
                world.seen["fault: duplicate send"] += 1
                answer = world.deliver(order)
        finally:
            world.may_crash("after a broker call")
        if fault == "lost acknowledgement":
            self.fail(fault)
        return answer

    def cancel(self, broker_id):
        self.begin()
        if self.chance("write_error"):
            self.fail("lost cancel")
        self.real.cancel(broker_id)
        self.world.writes += 1
        self.world.may_crash("after a broker call")

    def quotes(self, symbols):
        if self.world.during("quotes down"):
            self.world.seen["fault: quotes down"] += 1
            raise SourceDown("no quotes")
        quotes = self.real.quotes(symbols)
        return {s: self.spoil(q) if self.chance("bad_quote") else q for s, q in quotes.items()}

    def spoil(self, quote):
        old, wrong = quote.quoted_at - timedelta(minutes=10), quote.last * 0.7
        spoilt = {
            "stale quote": Quote(wrong, wrong, old, wrong, old),
            "crossed quote": replace(quote, bid=quote.last * 1.2, ask=wrong),
            "one-sided quote": replace(quote, ask=0, last=None),
            "wide quote": replace(quote, bid=wrong, ask=quote.last * 1.2),
        }
        fault = self.world.random.choice(list(spoilt))
        self.world.seen[f"fault: {fault}"] += 1
        return spoilt[fault]

    def begin(self):
        self.world.may_crash("before a broker call")
        if latency := self.world.weather.latency_seconds:
            self.world.clock.advance(latency * self.world.random.random())
        if self.world.during("broker down"):
            self.fail("broker outage")

    def chance(self, name):
        return self.world.random.random() < getattr(self.world.weather, name)

    def fail(self, fault):
        self.world.seen[f"fault: {fault}"] += 1
        self.world.referee.hinder(None, 0)
        raise BrokerUnavailable(fault)
