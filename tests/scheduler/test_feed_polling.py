from datetime import UTC, datetime, timedelta

from steward.data.live import SourceClients
from steward.market.clock import SimulatedClock
from steward.scheduler.feed_polling import FeedPoller
from tests.support.sources import Reply, SourceServer

SATURDAY = datetime(2025, 4, 12, tzinfo=UTC)
HOUR = timedelta(hours=1)


def test_items_that_pass_through_a_short_feed_survive_a_dead_neighbour_and_a_restart(tmp_path):
    clock = SimulatedClock(SATURDAY)
    with SourceServer() as server:
        server.feed("/dead", Reply(status=404))
        server.feed("/news", [])

        def feeds():
            return SourceClients(server.settings(), clock, tmp_path).sources({}, None, {}).news

        for hours in range(3), range(3, 6):
            poller = FeedPoller(feeds(), clock, HOUR / 2)
            for hour in hours:
                server.feed("/news", [(f"Item {hour}", clock.now())])
                while clock.now() < SATURDAY + (hour + 1) * HOUR:
                    clock.advance_to(max(clock.now(), poller.poll_next()))
        assert server.hits("/news") == server.hits("/dead") == 12
        read = feeds()[1].headlines(SATURDAY - HOUR, clock.now())
    assert [(h.text, h.known_at) for h in read] == [
        (f"Item {hour}", SATURDAY + hour * HOUR) for hour in range(6)
    ]
