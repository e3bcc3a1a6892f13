"""The order writer's tick: observe, plan, act."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from steward.broker.protocol import Broker, BrokerUnavailable
from steward.core.book import Book
from steward.core.instruments import Instrument
from steward.core.limits import Execution, Limits
from steward.core.orders import Cause, Side, Status
from steward.core.planner import Action, Cancel, Conditions, Finish, Liquidate, Place, plan_orders
from steward.core.prices import round_down
from steward.core.reasons import Reason
from steward.core.rules import Refusal
from steward.core.standing import Standing
from steward.day.view import View, fresh_prices
from steward.day.writer.breaker import Breaker
from steward.day.writer.goals import Goals
from steward.day.writer.holdings import Holdings
from steward.day.writer.inbox import Inbox
from steward.day.writer.outbox import Outbox
from steward.day.writer.picture import Picture
from steward.day.writer.sender import Sender
from steward.day.writer.tracker import Tracker
from steward.day.writer.watch import Watch
from steward.market.calendar import Calendar
from steward.market.clock import Clock
from steward.market.sources import QuoteSource
from steward.market.tape import day_start
from steward.memory.commands import Restrictions
from steward.memory.journal import Journal, JournalUnavailable
from steward.memory.records import Command, EventKind
from steward.memory.tables import CommandRow, SplitRow

TICK = timedelta(seconds=5)
"""The pace while anything is unsettled."""
_WAITING_TICK = timedelta(seconds=30)
_CLOSED_TICK = timedelta(minutes=10)
# Working orders come off this long before the market shuts, to leave time for their stops.
_CLOSING = timedelta(minutes=3)
# A cancel is usually done at once, so its replacement need not wait for the next tick.
_PASSES = 3


@dataclass(frozen=True, slots=True)
class _Pass:
    """How one look at the broker, and what was done on it, left things."""

    standings: list[Standing]
    book: Book
    acted: bool
    unfinished: bool


class OrderWriter:
    """One per home, driven by one thread. All that it must remember is in the journal."""

    def __init__(
        self,
        broker: Broker,
        quotes: QuoteSource,
        journal: Journal,
        clock: Clock,
        calendar: Calendar,
        instruments: dict[str, Instrument],
        benchmark: str,
        limits: Limits,
        execution: Execution,
    ) -> None:
        self._broker, self._quotes, self._clock, self._calendar = broker, quotes, clock, calendar
        self._instruments, self._benchmark = instruments, benchmark
        self._limits, self._execution = limits, execution
        self._outbox = outbox = Outbox(journal, clock, calendar)
        self._tracker = Tracker(journal, outbox)
        self._holdings = Holdings(journal, outbox)
        self._goals = Goals(journal, outbox)
        self._inbox = Inbox(journal, self._goals.last_read, outbox.today())
        self._breaker = Breaker(journal, outbox, limits)
        self._sender = Sender(broker, clock, outbox, self._tracker, self._holdings, self._goals)
        self._watch = Watch(outbox)
        self._restrictions = Restrictions()
        self._commands: list[CommandRow] = []
        self._splits: list[SplitRow] = []
        self.view: View | None = None
        """The account after the last tick that reached the broker. Any thread may read it."""

    @property
    def journal_failure(self) -> str | None:
        return self._outbox.failure

    def has_mail(self) -> bool:
        """Whether a step or a command has left it something since its last tick."""
        return self._inbox.has_mail()

    def tick(self) -> datetime:
        """Bring the broker closer to the desired book. Returns the latest time to tick again."""
        self._outbox.retry()
        try:
            self._read_inbox()
            for _ in range(_PASSES):
                picture = self._observe()
                done = self._work(picture)
                if not done.unfinished:
                    break
        except BrokerUnavailable as error:
            self._watch.note_outage(str(error), now := self._clock.now())
            return now + TICK
        else:
            self._report(picture, done.standings, done.book)
            return self._next_tick(picture, done.standings, done.acted)
        finally:
            self._sender.new_fills.clear()
            self._outbox.flush()

    def _read_inbox(self) -> None:
        try:
            mail = self._inbox.collect()
        except JournalUnavailable as error:
            self._outbox.fail(error)
            return
        today = self._outbox.today()
        self._splits += mail.splits
        for split in self._splits:
            if split.day <= today:
                self._holdings.split(split, day_start(self._calendar, split.day))
        self._splits = [split for split in self._splits if split.day > today]
        for goal in mail.goals:
            self._goals.receive(goal)
        for stop in mail.stops:
            self._holdings.raise_stop(stop.symbol, round_down(stop.price), stop.at)
        self._restrictions = self._restrictions.after(mail.commands)
        self._commands += [row for row in mail.commands if row.id not in self._inbox.obeyed]

    def _observe(self) -> Picture:
        """Orders come before cash, so a purchase filled between them counts twice, not never."""
        self._sender.poll()
        positions = {position.symbol: position for position in self._broker.positions()}
        account, now = self._broker.account(), self._clock.now()
        tracked = self._tracker.open.values()
        self._holdings.reconcile(positions, [t.order.ticket for t in tracked], now)
        for order in (t.order for t in tracked if t.cause is Cause.OUTSIDE):
            ticket = order.ticket
            if ticket.side is Side.SELL and ticket.stop and order.status is Status.WORKING:
                self._holdings.raise_stop(ticket.symbol, ticket.stop, order.submitted_at)
        for symbol in sorted(self._holdings.symbols()):
            self._holdings.give_first_stop(symbol, positions.get(symbol), now)
        day = self._calendar.day_of(now)
        if account.previous_equity == 0:
            account = replace(account, previous_equity=self._breaker.opening_equity(account, day))
        return Picture(
            now,
            day,
            self._calendar.is_open(now) and self._broker.is_open(),
            account,
            positions,
            self._instruments,
            self._holdings,
            self._tracker,
            self._goals,
            self._restrictions,
            self._sender.refused_stops,
            self._breaker.halted(day),
        )

    def _work(self, picture: Picture) -> _Pass:
        """The breaker, commands, then the planner."""
        now, session = picture.now, self._calendar.session(picture.day)
        self._goals.book = book = picture.book()
        tripped = session is not None and self._breaker.check(book, session, now)
        picture.halted |= tripped
        self._obey(picture, book)
        standings = picture.standings()
        if not tripped:
            self._price(picture, standings)
        closing = picture.market_open and not self._calendar.is_open(now + _CLOSING)
        conditions = Conditions(now, closing, self._limits, self._execution)
        if self._tracker.absent:
            self._sender.settle_absent(picture, conditions)
            standings, book = picture.standings(), picture.book()
        elif tripped or picture.prices or picture.untradable:
            book = picture.book()
        self._note_benchmark(picture)
        actions, unfinished = plan_orders(standings, book, conditions), False
        for symbol, action in actions:
            unfinished |= self._act(symbol, action, picture, conditions)
            self._note_benchmark(picture)
        if actions:
            standings, book = picture.standings(), picture.book()
        acted = any(not isinstance(action, Finish) for _, action in actions)
        return _Pass(standings, book, acted, unfinished)

    def _obey(self, picture: Picture, book: Book) -> None:
        """The breaker and the operator sell through the same goals as everyone else."""

        def liquidate(only: str | None, cause: Cause, reason: Reason) -> None:
            for s in picture.standings():
                exposed = s.symbol in book.shares or any(
                    o.ticket.side is Side.BUY for o in s.working
                )
                if only not in (None, s.symbol):
                    continue
                if exposed:
                    held, mark = book.shares.get(s.symbol, 0), book.marks.get(s.symbol)
                    self._goals.liquidate(s.symbol, held, cause, mark, picture.now)
                elif s.is_buying:
                    self._goals.end(s.symbol, Refusal(reason))

        if picture.halted:
            liquidate(None, Cause.BREAKER, Reason.HALTED)
        for row in self._commands:
            if row.command is Command.FLATTEN:
                liquidate(row.symbol, Cause.OPERATOR, Reason.SUPERSEDED)
            message = f"{row.command.capitalize()} {row.symbol or ''}".strip() + f": {row.reason}"
            self._outbox.event(EventKind.COMMAND, message, row.symbol, key=str(row.id), alert=False)
        self._commands = []

    def _price(self, picture: Picture, standings: Sequence[Standing]) -> None:
        """Quotes are fetched only when an order may follow, so a quiet account needs no feed."""
        needed = not picture.halted and not all(s.is_settled for s in standings)
        if not picture.market_open or not (needed or self._sender.new_fills):
            return
        symbols = [*(s.symbol for s in standings), self._benchmark]
        picture.prices = fresh_prices(self._quotes, symbols, self._clock, self._limits)
        buying = (s.symbol for s in standings if s.is_buying)
        picture.untradable = frozenset(s for s in buying if not self._is_tradable(s))

    def _is_tradable(self, symbol: str) -> bool:
        try:
            return self._broker.is_tradable(symbol)
        except BrokerUnavailable:
            # Stops must not wait on this. The broker itself refuses what it does not trade.
            return True

    def _note_benchmark(self, picture: Picture) -> None:
        """For fills that were just seen, and are not yet written."""
        if benchmark := picture.prices.get(self._benchmark):
            for row in self._sender.new_fills:
                if picture.now - row.fill.at <= _CLOSING:
                    row.benchmark_price = benchmark.mid
        self._sender.new_fills.clear()

    def _act(self, symbol: str, action: Action, picture: Picture, conditions: Conditions) -> bool:
        """Returns whether to look again at once, since shares may be left without their stop."""
        match action:
            case Finish(refusal) if symbol in self._goals.open:
                self._goals.end(symbol, refusal)
            case Liquidate():
                held, price = self._holdings[symbol].shares, picture.prices[symbol].mid
                self._goals.liquidate(symbol, held, Cause.STOP, price, picture.now)
            case Cancel(order) if order.broker_id:
                self._sender.cancel(order.broker_id)
            case Place(ticket):
                return not self._sender.place(ticket, picture, conditions)
        return isinstance(action, Cancel | Liquidate)

    def _report(self, picture: Picture, standings: list[Standing], book: Book) -> None:
        self._watch.look(standings, book, self._holdings.unapplied_splits(), self._clock.now())
        self._outbox.flush()
        self.view = View(book, picture.snapshot(standings))

    def _next_tick(self, picture: Picture, standings: list[Standing], acted: bool) -> datetime:
        now = self._clock.now()
        moving = (s for s in standings if s.is_moving and not self._watch.is_overdue(s.symbol, now))
        if acted or any(moving):
            pause = TICK
        elif not all(s.is_settled for s in standings) or self._outbox.failure:
            pause = _WAITING_TICK if picture.market_open else _CLOSED_TICK
        else:
            pause = timedelta(days=1)
        session = self._calendar.session(picture.day)
        if session and session.lunch and now < session.lunch[1]:
            pause = min(pause, session.lunch[1] - now)
        check = self._breaker.due_at(session) if session and now < session.close else None
        if check is None:
            check = self._calendar.session_after(picture.day).open
        # A check that is still due could not be made: the market is shut or equity is unknown.
        return min(now + pause, check if check > now else now + _WAITING_TICK)
