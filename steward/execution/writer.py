"""The order writer's tick: observe, reconcile, plan, act."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from steward.broker.protocol import Broker
from steward.core.arithmetic import breaker_trips
from steward.core.book import Book
from steward.core.instruments import Instrument
from steward.core.limits import ExecutionSettings, Limits
from steward.core.orders import Cause, Side
from steward.core.planner import (
    Cancel,
    Finish,
    Liquidate,
    OrderAction,
    Place,
    PlannerInputs,
    plan_orders,
)
from steward.core.prices import positive, round_down
from steward.core.stops import first_stop
from steward.core.symbol_state import SymbolState
from steward.execution.account_records import AccountRecords
from steward.execution.account_state import AccountState, LastStates
from steward.execution.alerts import ExecutionAlerts
from steward.execution.breaker import Breaker
from steward.execution.cash_check import SMALL
from steward.execution.commands import Commands
from steward.execution.gateway import OrderGateway
from steward.execution.inbox import Inbox
from steward.execution.outbox import Outbox
from steward.execution.reconciler import Reconciler
from steward.execution.replies import BrokerReader
from steward.execution.view import AccountView, fresh_prices
from steward.journal.database import Journal, JournalUnavailable
from steward.journal.records import EventKind
from steward.journal.tables import CommandRow, GoalRow, StopRow
from steward.market.calendar import Calendar, Session
from steward.market.clock import Clock
from steward.market.exchanges import conventions_of
from steward.market.sources import QuoteSource

TICK = timedelta(seconds=5)
"""The pace while anything is unsettled."""
_DOUBT_TICK = timedelta(seconds=15)
_WAITING_TICK = timedelta(seconds=30)
_CLOSED_TICK = timedelta(minutes=10)
# Working orders come off this long before the market shuts, to leave time for their stops.
_CLOSING = timedelta(minutes=3)
# Later than this after the bell, prices are after-hours ones, and no close to measure from.
_AT_THE_CLOSE = timedelta(minutes=10)
# Without quotes, the broker's mark is taken for a price of this session after this long.
_OPENING = timedelta(minutes=1)
# A cancel is usually done at once, so its replacement need not wait for the next tick.
_PASSES = 3


@dataclass(frozen=True, slots=True)
class _Pass:
    """The result of reading the broker once and acting on it."""

    symbol_states: list[SymbolState]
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
        execution: ExecutionSettings,
    ) -> None:
        self._quotes, self._clock, self._calendar = quotes, clock, calendar
        self._instruments, self._benchmark = instruments, benchmark
        self._limits, self._execution = limits, execution
        self._next_day_selling = conventions_of(calendar.exchange).next_day_selling
        self._outbox = outbox = Outbox(journal, clock, calendar)
        records = AccountRecords(journal, outbox)
        self._holdings, self._balance = records.holdings, records.balance
        self._tracker, self._goals = records.tracker, records.goals
        self._actions, self._bookkeeper = records.actions, records.bookkeeper
        self._reader = BrokerReader(broker, records)
        self._reconciler = Reconciler(records, self._reader)
        self._gateway = OrderGateway(broker, records)
        self._inbox = Inbox(journal, records.goals.last_read, outbox.today())
        self._commands = Commands(outbox, records.actions, limits)
        self._breaker = Breaker(journal, outbox, limits)
        self._alerts = ExecutionAlerts(outbox)
        self._last_states = LastStates()
        self.view: AccountView | None = None
        """The account after the last tick that reached the broker. Any thread may read it."""

    @property
    def journal_failure(self) -> str | None:
        return self._outbox.failure

    def has_updates(self) -> bool:
        """Whether a step or a command has left it something since its last tick."""
        return self._inbox.has_updates()

    def tick(self) -> datetime:
        """Bring the broker closer to the desired book. Returns the latest time to tick again."""
        self._outbox.retry()
        try:
            self._balance.begin_day(self._outbox.today())
            self._read_inbox()
            for _ in range(_PASSES):
                state = self._observe()
                done = self._plan_and_act(state)
                if not done.unfinished:
                    break
            self._report(state, done.symbol_states, done.book)
            return self._next_tick(state, done.symbol_states, done.acted)
        finally:
            self._bookkeeper.new_fills.clear()
            self._balance.store_if_changed()
            self._outbox.flush()

    def _read_inbox(self) -> None:
        try:
            rows = self._inbox.collect()
        except JournalUnavailable as error:
            self._outbox.fail(error)
            rows = []
        self._actions.receive(rows)
        for row in rows:
            if isinstance(row, GoalRow):
                self._goals.receive(row)
            elif isinstance(row, StopRow):
                self._holdings.raise_stop(row.symbol, round_down(row.price), row.at)
            elif isinstance(row, CommandRow):
                self._commands.receive(row, obeyed=row.id in self._inbox.obeyed)

    def _observe(self) -> AccountState:
        replies = self._reader.read()
        now = self._clock.now()
        day = self._calendar.day_of(now)
        self._balance.begin_day(day)
        market_open = self._calendar.is_open(now) and (replies.is_silent or self._reader.is_open())
        refused = {*self._bookkeeper.refused_stops, *self._goals.refused()}
        left = self._commands.restrictions.left_to_owner
        findings = self._reconciler.reconcile(replies, refused, left, market_open, now)
        if self._bookkeeper.breaker_sold_on == day:
            self._breaker.restore(self._balance.equity() or 0, self._balance.previous_equity or 0)
        return AccountState(
            now,
            day,
            self._next_day_selling,
            market_open,
            replies,
            findings,
            self._instruments,
            self._holdings,
            self._balance,
            self._tracker,
            self._bookkeeper,
            self._goals,
            self._commands.restrictions,
            self._breaker.halted(day),
            self._last_states,
        )

    def _plan_and_act(self, state: AccountState) -> _Pass:
        """Prices, the breaker, commands, then the planner."""
        now, session = state.now, self._calendar.session(state.day)
        due = self._breaker.due_at(session) if session and state.market_open else None
        checking = due is not None and now >= due
        at_marks = self._balance.equity() if checking else None
        self._fetch_prices(state, session, checking)
        if checking:
            self._check_breaker(state, at_marks)
        if self._is_at_the_close(state, session):
            self._note_close(state)
        self._goals.equity = self._balance.equity()
        revised = self._commands.obey(state)
        symbol_states = state.symbol_states()
        if self._set_stops(state, symbol_states):
            symbol_states = state.symbol_states()
        closing = state.market_open and not self._calendar.is_open(now + _CLOSING)
        conditions = PlannerInputs(now, closing, self._limits, self._execution)
        can_act = self._reconciler.is_ready(state.replies, now) and not revised
        if can_act and self._tracker.unseen:
            self._gateway.settle_unseen(state, conditions)
            symbol_states = state.symbol_states()
        self._note_benchmark(state)
        book = state.book()
        actions = plan_orders(symbol_states, book, conditions) if can_act else []
        unfinished = revised
        for symbol, action in actions:
            unfinished |= self._act(symbol, action, state, conditions)
            self._note_benchmark(state)
        if actions:
            symbol_states, book = state.symbol_states(), state.book()
        acted = any(not isinstance(action, Finish) for _, action in actions)
        return _Pass(symbol_states, book, acted, unfinished)

    def _fetch_prices(self, state: AccountState, session: Session | None, due: bool) -> None:
        """Quotes are fetched for the breaker, and when an order may follow."""
        waiting = self._actions.awaiting_price()
        needed = state.market_open and (due or self._bookkeeper.new_fills or state.is_trading())
        if not (needed or waiting):
            return
        symbols = [*state.symbols(), self._benchmark]
        prices = fresh_prices(self._quotes, symbols, self._clock, self._limits)
        opened = state.market_open and session is not None and state.now >= session.open + _OPENING
        closed = session is not None and state.now >= session.close
        for symbol in waiting:
            mark = state.replies.marks.get(symbol)
            # A session that we missed has left a first price too, if the mark has moved.
            if not (opened or (closed and mark != self._balance.record.prices.get(symbol))):
                mark = None
            if price := prices[symbol].mid if symbol in prices else mark:
                self._actions.take_first_price(symbol, price)
        self._reconciler.take_quotes(prices, state.replies)
        if state.market_open:
            state.prices = prices
            buying = (s for s, each in self._goals.open.items() if each.goal.side is Side.BUY)
            state.untradable = frozenset(s for s in buying if not self._reader.is_tradable(s))

    def _check_breaker(self, state: AccountState, at_marks: float | None) -> None:
        equity, previous = self._balance.equity(), positive(self._balance.previous_equity)
        doubt, account = state.findings.doubt, state.replies.account
        limit, stale = self._limits.max_daily_loss, state.has_stale_prices()
        if equity is not None:
            equity += state.findings.unbooked
        if equity is not None and previous and account and account.equity is not None:
            reported = float(account.equity) + self._balance.value(state.findings.set_apart)
            if breaker_trips(reported, previous, limit):
                doubt = doubt or f"the broker shows equity of {account.equity:,.2f}"
            if stale:
                equity = max(equity, reported)  # Only that figure has their prices of now.
        marks_agree = bool(at_marks and previous and breaker_trips(at_marks, previous, limit))
        proven = marks_agree and not (stale or self._balance.is_provisional)
        state.halted |= self._breaker.check(equity, previous, doubt, proven, state.now)
        if equity is not None and not doubt:
            self._commands.check_drawdown(state, equity)
            state.restrictions = self._commands.restrictions

    def _is_at_the_close(self, state: AccountState, session: Session | None) -> bool:
        if session is None or self._balance.record.closed_on == session.day:
            return False
        return session.close <= state.now < session.close + _AT_THE_CLOSE

    def _note_close(self, state: AccountState) -> None:
        """Our own sum at the close is what tomorrow's loss is measured from, if quotes agree."""
        counts, marks = self._holdings.counts(), self._balance.record.prices
        prices = fresh_prices(self._quotes, [*counts], self._clock, self._limits) if counts else {}
        if state.findings.doubt or state.findings.set_apart:
            self._reconciler.take_quotes(prices, state.replies)
        apart = sum(counts[s] * (prices[s].mid - marks.get(s, 0)) for s in counts.keys() & prices)
        if abs(apart) <= SMALL * (self._balance.equity() or 0):
            self._balance.close_day(state.day)

    def _set_stops(self, state: AccountState, symbol_states: Sequence[SymbolState]) -> bool:
        """Keep a tighter stop of the owner's, and give one to shares that came without.

        Returns whether it set any.
        """
        changed = False
        for s in symbol_states:
            if s.stop is not None and s.whole_stop == s.stop:
                continue
            holding, price = self._holdings[s.symbol], self._balance.record.prices.get(s.symbol)
            if not holding.lots or not price:
                continue
            theirs = None if s.unreconciled else s.whole_stop
            if holding.stop is None:
                self._holdings.raise_stop(s.symbol, theirs or first_stop(price), state.now)
                changed = True
            elif theirs and holding.stop < theirs < price:
                self._holdings.raise_stop(s.symbol, theirs, state.now)
                changed = True
                message = f"The stop of {s.symbol} was raised to {theirs} at the broker. It stays."
                self._outbox.event(
                    EventKind.STOP_MOVED, message, s.symbol, key="raised", alert=False
                )
        return changed

    def _note_benchmark(self, state: AccountState) -> None:
        """For fills that were just seen, and are not yet written."""
        if benchmark := state.prices.get(self._benchmark):
            for row in self._bookkeeper.new_fills:
                if state.now - row.fill.at <= _CLOSING:
                    row.benchmark_price = benchmark.mid
        self._bookkeeper.new_fills.clear()

    def _act(
        self, symbol: str, action: OrderAction, state: AccountState, conditions: PlannerInputs
    ) -> bool:
        """Returns whether to read the broker again at once: shares may be left without a stop."""
        match action:
            case Finish(refusal) if symbol in self._goals.open:
                self._goals.end(symbol, refusal)
            case Liquidate():
                held, price = self._holdings[symbol].shares, state.prices[symbol].mid
                self._goals.liquidate(symbol, held, Cause.STOP, price, state.now)
            case Cancel(order, why) if order.broker_id:
                repeated = order.client_id in self._tracker.cancel_sent
                self._gateway.cancel(order, why)
                # While the orders are not listed, reading again only uses up the rate limit.
                return state.replies.orders_listed or not repeated
            case Place(ticket, replaces):
                sent = self._gateway.place(ticket, replaces, state, conditions)
                return not sent or replaces is not None
        return isinstance(action, Cancel | Liquidate)

    def _report(self, state: AccountState, symbol_states: list[SymbolState], book: Book) -> None:
        self._alerts.check(state, symbol_states, book, self._clock.now())
        self._outbox.flush()
        if state.replies.positions is not None or state.replies.account is not None:
            # A step decides on our own figures. Its purchases wait here while the doubt lasts.
            book = replace(book, doubt=None) if book.doubt else book
            self.view = AccountView(state.now, book, state.snapshot_maker(symbol_states))

    def _next_tick(
        self, state: AccountState, symbol_states: list[SymbolState], acted: bool
    ) -> datetime:
        now, findings = self._clock.now(), state.findings
        moving = (
            s for s in symbol_states if s.is_moving and not self._alerts.is_overdue(s.symbol, now)
        )
        provisional = state.market_open and self._balance.is_provisional
        provisional = provisional or self._balance.may_lack_positions(now)
        doubt = findings.doubt or self._actions.awaiting_price() or provisional
        urgent = state.replies.failure or self._breaker.unproven_since
        if acted or any(moving) or urgent or self._alerts.has_new_problem(now):
            pause = TICK
        elif doubt or not all(s.is_settled for s in symbol_states) or self._outbox.failure:
            pause = _WAITING_TICK if state.market_open else _CLOSED_TICK
        elif findings.set_apart or self._balance.record.unexplained_since or self._tracker.unseen:
            pause = _CLOSED_TICK / 5 if state.market_open else _CLOSED_TICK * 6
        else:
            pause = timedelta(days=1)
        session = self._calendar.session(state.day)
        if session and session.lunch and now < session.lunch[1]:
            pause = min(pause, session.lunch[1] - now)
        if session and now < session.close:
            pause = min(pause, session.close - now)
        check = self._breaker.due_at(session) if session and now < session.close else None
        if check is None:
            check = self._calendar.session_after(state.day).open
        if check > now:
            return min(now + pause, check)
        # A check that is still due could not be made: the market is shut or a figure is in doubt.
        return now + min(pause, _DOUBT_TICK if state.market_open else _WAITING_TICK)
