"""The real order writer and steps, trading through the Alpaca adapter against its stand-in."""

from datetime import timedelta

from steward.agents.mind import RuleMind
from steward.core.breaker import next_check
from steward.core.instruments import Instrument
from steward.core.orders import OrderStatus, OrderType
from steward.day.trader import Trader
from steward.journal.records import Step
from steward.journal.tables import BreakerRow
from steward.market.sources import Sources
from steward.settings import Settings
from tests.support.alpaca_server import AlpacaServer
from tests.support.order_writer import Account, BrokerProxy
from tests.support.trading import flat

HELD = ("AAA", "BBB", "CCC", "DDD", "EEE", "FFF", "GGG", "HHH")


class _Server(AlpacaServer):
    """`answer` gets each request and a function that processes it, and returns the reply."""

    answer = None

    def _process(self, request, keys):
        def process():
            return AlpacaServer._process(self, request, keys)

        return self.answer(request, process) if self.answer else process()


class AlpacaAccount(Account):
    """A context manager. Unless `rows` says otherwise, HELD and NEW stand at 100.

    `broker` is the truth. `line` lies between it and the stand-in, to make replies wrong.
    """

    def __init__(self, path, rows=None, **behaviour):
        self.alpaca = None
        steady = {symbol: [flat(100)] * 4 for symbol in (*HELD, "NEW")}
        super().__init__(path, steady | (rows or {}), **behaviour)

    def __enter__(self):
        self.line = BrokerProxy(self.broker)
        self.alpaca = _Server(self.line, self.clock, self.calendar, self.daily).__enter__()
        self.restart()
        return self

    def __exit__(self, *_):
        self.alpaca.__exit__()
        self.journal.close()

    def restart(self):
        if self.alpaca:
            data = self.alpaca.data()
            sources = Sources({s: Instrument(s, sector=s) for s in self.daily}, data)
            parts = self.alpaca.client(), data, sources, lambda day, step: RuleMind()
            self.trader = Trader(Settings(), self.journal, self.clock, *parts)
            self.writer = self.trader.writer

    def want(self, symbol, shares, stop=96, price=100):
        """With room for the spread, which would otherwise raise the stop."""
        super().want(symbol, shares, stop, price, risk_per_share=price - stop + 0.2)

    def invest(self):
        """6.5% of equity in each of HELD, with stops at 93."""
        return self.hold(93, **dict.fromkeys(HELD, 65))

    def night(self, event=lambda: None):
        """From this session's close to the next one's open. `event` happens before premarket."""
        today = self.calendar.session(self.calendar.day_of(self.clock.now()))
        tomorrow = self.calendar.session_after(today.day)
        self._step(today.close, Step.CLOSE, today)
        self._step(today.close + timedelta(minutes=30), Step.EVENING, today)
        self.clock.advance_to(tomorrow.open - timedelta(hours=5))
        event()
        self.run(7 * 60)
        self._step(tomorrow.open - timedelta(hours=1), Step.PREMARKET, tomorrow)
        self.clock.advance_to(tomorrow.open - timedelta(minutes=1))
        self.run(60)

    def approach_a_check(self):
        """Skip to half a minute before the breaker next looks."""
        now = self.clock.now()
        due = next_check(self.calendar.session(self.calendar.day_of(now)).open, now)
        self.clock.advance_to(max(now, due - timedelta(seconds=30)))
        self.tick()

    def book(self):
        return {position.symbol: position.shares for position in self.broker.positions()}

    def stop_order(self, symbol):
        (order,) = (
            order
            for order in self.broker.open_orders()
            if (order.ticket.symbol, order.ticket.kind) == (symbol, OrderType.STOP)
            and order.status is OrderStatus.WORKING
        )
        return order

    def writes(self):
        return [request for request in self.alpaca.requests if request.method != "GET"]

    def tripped(self):
        return any(check.tripped for check in self.rows(BreakerRow))

    def _step(self, moment, step, session):
        self.clock.advance_to(moment)
        self.tick()
        assert self.trader.run(step, session)
        self.run(60)
