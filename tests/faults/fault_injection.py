"""Passing faults between one process and its broker and journal, until that process dies."""

from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial

from steward.broker.protocol import BrokerUnavailable, OrderExists, OrderRefused
from steward.core.prices import Quote
from steward.errors import SourceDown
from steward.journal.database import Journal, JournalUnavailable

_WRITE_FAULTS = [
    "lost request",
    "late request",
    "lost acknowledgement",
    "duplicate send",
    "refusal",
]


@dataclass(frozen=True)
class FaultRates:
    """Chances for each call, on one day."""

    read_error: float = 0
    write_error: float = 0
    bad_quote: float = 0
    crash: float = 0
    latency_seconds: float = 0

    @classmethod
    def draw(cls, random):
        return cls(
            read_error=random.choice([0, 0.01, 0.05]),
            write_error=random.choice([0, 0.1, 0.3]),
            bad_quote=random.choice([0, 0.05, 0.4]),
            crash=random.choice([0, 0.001, 0.004]),
            latency_seconds=random.choice([0, 0.1, 0.6]),
        )


class Crash(BaseException):
    """The process is dead. Whatever it tries on its way out fails too."""


class FaultyJournal(Journal):
    def __init__(self, path, run):
        super().__init__(path, durable=False)
        self.run = run

    def add(self, *rows):
        self.run.may_crash("before a journal write")
        if self.run.during("journal down"):
            self.run.seen["fault: journal write refused"] += 1
            self.run.has_unwritten_rows = True
            raise JournalUnavailable("database or disk is full")
        super().add(*rows)
        self.run.has_unwritten_rows = False
        self.run.writes += 1
        self.run.may_crash("after a journal write")


class FaultyBroker:
    """`client` is the simulated broker, or the Alpaca adapter on its way there."""

    def __init__(self, run, client):
        self.run, self.client, self.checker = run, client, run.checker

    def __getattr__(self, name):
        def read(*args):
            self.begin()
            if self.chance("read_error"):
                self.fail(self.run.random.choice(["429", "5xx"]))
            if not self.run.scenario.through_alpaca:
                self.run.replies.require_up(name, *args)
            answer = getattr(self.client, name)(*args)
            self.run.may_crash("after a broker call")
            return answer

        return read

    def submit(self, order):
        self.begin()
        self.checker.sent(order)
        return self.write(order, partial(self.client.submit, order), "")

    def replace(self, broker_id, order):
        self.begin()
        self.checker.sent(order, replacing=broker_id)
        return self.write(order, partial(self.client.replace, broker_id, order), " of a replace")

    def write(self, order, send, of_what):
        run, key = self.run, order.client_id
        if (lost := run.replies.lose(order)) is not None:
            if lost.arrives:
                self.deliver(order, send, again=lost.sent_before)
            if not lost.sent_before:  # Sending it again and again excuses nothing.
                self.checker.hinder(order.ticket.symbol, 0)
            raise (OrderExists if lost.arrives and lost.sent_before else BrokerUnavailable)("504")
        fault = self.chance("write_error") and run.random.choice(_WRITE_FAULTS)
        if fault == "late request":
            run.send_late(key, order.ticket, partial(self.deliver, order, send))
        if fault in ("lost request", "late request"):
            self.fail(fault + of_what)
        if fault == "refusal":
            run.seen[f"fault: refusal{of_what}"] += 1
            self.checker.hinder(order.ticket.symbol, 30)
            raise OrderRefused("internal risk check")
        try:
            answer = self.deliver(order, send)
            if fault == "duplicate send":
                run.seen[f"fault: duplicate send{of_what}"] += 1
                answer = self.deliver(order, send)
        finally:
            run.may_crash("after a broker call")
        if fault == "lost acknowledgement":
            self.fail(fault + of_what)
        return answer

    def deliver(self, order, send, again=False):
        if again and self.run.account.order(order.client_id):
            return None
        self.run.writes += 1
        try:
            answer = send()
        except OrderRefused as refusal:
            self.checker.refused(order, str(refusal))
            raise
        self.checker.accepted(order)
        return answer

    def cancel(self, broker_id):
        self.begin()
        if self.chance("write_error"):
            self.fail("lost cancel")
        self.checker.cancelled(broker_id)
        self.client.cancel(broker_id)
        self.run.writes += 1
        self.run.may_crash("after a broker call")

    def quotes(self, symbols):
        if self.run.during("quotes down"):
            self.run.seen["fault: quotes down"] += 1
            self.checker.unquoted.update(symbols)
            raise SourceDown("no quotes")
        quotes = self.run.broker.quotes(symbols)
        spoilt = {s: self.spoil(quote) for s, quote in quotes.items() if self.chance("bad_quote")}
        self.checker.unquoted.update(spoilt, set(symbols) - set(quotes))
        return quotes | spoilt

    def spoil(self, quote):
        old, wrong = quote.quoted_at - timedelta(minutes=10), quote.last * 0.7
        spoilt = {
            "stale quote": Quote(wrong, wrong, old, wrong, old),
            "crossed quote": replace(quote, bid=quote.last * 1.2, ask=wrong),
            "one-sided quote": replace(quote, ask=0, last=None),
            "wide quote": replace(quote, bid=wrong, ask=quote.last * 1.2),
        }
        fault = self.run.random.choice(list(spoilt))
        self.run.seen[f"fault: {fault}"] += 1
        return spoilt[fault]

    def begin(self):
        self.run.may_crash("before a broker call")
        if latency := self.run.rates.latency_seconds:
            self.run.clock.advance(latency * self.run.random.random())
        self.run.deliver_late_requests()
        if self.run.during("broker down"):
            self.fail("broker outage")

    def chance(self, name):
        return self.run.random.random() < getattr(self.run.rates, name)

    def fail(self, fault):
        self.run.seen[f"fault: {fault}"] += 1
        self.checker.call_failed()
        raise BrokerUnavailable(fault)
