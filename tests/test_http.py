import gzip
from datetime import UTC, datetime, timedelta

import pytest

from steward.data.cache import FOREVER, Cache
from steward.errors import SourceDown
from steward.http import HttpClient
from steward.market.clock import SimulatedClock
from tests.support.sources import DRIP, HANG_UP, STALL, Reply, SourceServer


@pytest.fixture
def server():
    with SourceServer() as server:
        yield server


@pytest.fixture
def clock():
    return SimulatedClock(datetime(2025, 4, 9, 12, tzinfo=UTC))


@pytest.mark.parametrize("fault", [STALL, DRIP])
def test_a_slow_reply_ends_at_the_deadline_and_is_not_waited_for_twice(server, clock, fault):
    server.outage = fault
    http = HttpClient("Slow", clock.now, 0.2, 100)
    for _ in range(3):
        with pytest.raises(SourceDown, match=r"Slow did not finish answering in 0\.2 s"):
            http.get(server.url, 10_000)
    assert len(server.requests) <= 1


def test_a_request_to_slow_down_is_obeyed_for_as_long_as_it_says(server, clock):
    server.pages["/"] = [Reply(status=429, headers={"Retry-After": "300"}), b"fine"]
    http = HttpClient("Busy", clock.now, 10, 100)
    for _ in range(2):
        with pytest.raises(SourceDown, match="429 Too Many Requests"):
            http.get(server.url, 100)
        clock.advance(200)
    assert http.get(server.url, 100) == b"fine"
    assert len(server.requests) == 2


def test_a_missing_page_causes_no_back_off_and_a_server_error_is_retried(server, clock):
    server.pages["/flaky"] = [Reply(status=503), Reply(b"moved", 302, {"Location": "/new"})]
    server.pages["/new"] = b"fine"
    http = HttpClient("Site", clock.now, 10, 100)
    with pytest.raises(SourceDown, match="404 Not Found"):
        http.get(server.url + "/gone", 100)
    assert http.get(server.url + "/flaky", 100) == b"fine"


def test_the_size_limit_counts_bytes_after_decompression(server, clock):
    server.pages["/"] = Reply(gzip.compress(b"x" * 2_000_000), headers={"Content-Encoding": "gzip"})
    http = HttpClient("Large", clock.now, 10, 100)
    assert len(http.get(server.url, 2_000_000)) == 2_000_000
    with pytest.raises(SourceDown, match="over 1 MB"):
        http.get(server.url, 1_000_000)


@pytest.mark.parametrize("fault", [HANG_UP, Reply(b"half", headers={"Content-Length": "99"})])
def test_a_broken_connection_is_never_taken_for_a_reply(server, clock, fault):
    server.outage = fault
    with pytest.raises(SourceDown, match="connection to Site failed"):
        HttpClient("Site", clock.now, 10, 100).get(server.url, 100)


def test_a_request_past_the_rate_waits_for_its_turn(clock, monkeypatch):
    waits = []
    monkeypatch.setattr("time.monotonic", lambda: 100.0)
    monkeypatch.setattr("time.sleep", waits.append)
    http = HttpClient("Paced", clock.now, 10, 2, per_seconds=60)
    assert [http.call(lambda: len(waits)) for _ in range(3)] == [0, 0, 1]
    assert waits == [60]


def test_the_cache_expires_and_drops_its_oldest_entries(tmp_path, clock):
    for n in range(30):
        clock.advance(1)
        if n % 7 == 0:  # A restart.
            cache = Cache(tmp_path / "cache", clock, 1000)
        cache.put(str(n), b"x" * 100)
        assert sum(path.stat().st_size for path in cache.folder.iterdir()) <= 1000
    clock.advance(60)
    assert cache.get("0", FOREVER) is None
    assert cache.get("29", timedelta(seconds=61)) == b"x" * 100
    assert cache.get("29", timedelta(seconds=60)) is None


def test_a_cache_that_cannot_be_written_is_only_a_miss(tmp_path, clock):
    (tmp_path / "cache").write_text("a file in the way")
    cache = Cache(tmp_path / "cache", clock, 1000)
    cache.put("key", b"value")
    assert cache.get("key", FOREVER) is None
