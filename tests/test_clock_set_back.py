"""A host whose clock is set back loses nothing, and waits for no moment that is now far ahead."""

from datetime import timedelta

import pytest

from steward.broker.alpaca import AlpacaBroker
from steward.data.live import SourceClients
from steward.data.settings import AlpacaSettings
from steward.errors import SourceDown
from steward.http import HttpClient
from steward.journal.database import Journal
from steward.journal.tables import FaultRow
from steward.market.clock import SimulatedClock
from steward.scheduler.notifier import DeadManSwitch, Notifier
from steward.settings import NotificationSettings
from tests.support.alpaca_server import KEY, SECRET, AlpacaServer
from tests.support.live_home import MONDAY, Receiver, after_open
from tests.support.sources import Reply, SourceServer
from tests.support.trading import Market, flat

NOW, HOUR = after_open(MONDAY, 0), timedelta(hours=1)


class WrongClock(SimulatedClock):
    def set_back(self, span):
        self._now -= span


@pytest.fixture
def clock():
    return WrongClock(NOW)


def test_alerts_are_still_sent(tmp_path, clock):
    with Journal(tmp_path / "journal.db", durable=False) as journal, Receiver() as receiver:
        environ = {"STEWARD_NOTIFY_URLS": receiver.address}
        notifier = Notifier(journal, clock, NotificationSettings(), environ, pytest.fail)
        notifier.send_due(None)
        clock.set_back(HOUR)
        journal.add(FaultRow(day=MONDAY, at=clock.now(), message="after the jump"))
        assert notifier.send_due(None) < clock.now() + HOUR
        assert receiver.text == "after the jump"


def test_the_dead_man_switch_is_still_pinged(clock):
    with Receiver() as receiver:
        switch = DeadManSwitch(receiver.url, clock, 20, lambda: True)
        clock.set_back(HOUR)
        assert switch.ping_if_due() < clock.now() + HOUR
        assert receiver.pings == 1


def test_a_back_off_does_not_grow(clock):
    with SourceServer() as server:
        server.pages["/"] = [Reply(status=429), b"fine"]
        http = HttpClient("Busy", clock.now, 10, 100)
        with pytest.raises(SourceDown, match="429"):
            http.get(server.url, 100)
        clock.set_back(HOUR)
        assert http.get(server.url, 100) == b"fine"


def test_a_feed_keeps_the_items_that_it_no_longer_shows(tmp_path, clock):
    with SourceServer() as server:
        server.feed("/news", [("Earlier", NOW - 2 * HOUR)])
        [feed] = SourceClients(server.settings(), clock, tmp_path).sources({}, None, {}).news
        feed.poll()
        clock.set_back(timedelta(seconds=2))
        server.feed("/news", [("Later", NOW - HOUR)])
        found = feed.headlines(NOW - 3 * HOUR, clock.now())
        assert [headline.text for headline in found] == ["Earlier", "Later"]


def test_alpaca_is_asked_again_whether_the_market_is_open_and_a_symbol_trades(clock):
    market = Market({"A": [flat(100)] * 2})
    with AlpacaServer(market.broker, market.clock, market.calendar) as server:
        broker = AlpacaBroker(KEY, SECRET, AlpacaSettings(trading_url=server.url), clock)
        for _ in range(2):
            assert broker.is_open() and broker.is_tradable("A")
            clock.set_back(HOUR)
        assert len(server.requests) == 4
