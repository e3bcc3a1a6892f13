from datetime import UTC, date, datetime, timedelta
from itertools import product

import pytest

from steward.data import alpaca_news
from steward.data.alpaca_news import AlpacaNews
from steward.data.files.news import NewsFiles
from steward.data.live import SourceClients
from steward.data.pull import pull_news
from steward.data.settings import SourceSettings
from steward.errors import PartlyDown, SourceDown
from steward.market.calendar import Calendar
from steward.market.clock import SimulatedClock
from steward.market.universe import DEFAULT_UNIVERSE
from tests.support.alpaca_server import AlpacaServer

NOW = datetime(2025, 4, 9, 14, tzinfo=UTC)
HOUR, DAY = timedelta(hours=1), timedelta(days=1)


@pytest.fixture
def server():
    with AlpacaServer(None, SimulatedClock(NOW), Calendar(), page_size=2) as server:
        yield server


def read(server, until=NOW):
    return AlpacaNews(server.data(), ["AAPL", "BRK-B"]).headlines(NOW - DAY, until)


def pull(server, root, since=None):
    results = pull_news(root, server.data(), ["AAPL", "BRK-B"], since, server.clock)
    return [each.failure or each.added for each in results]


def saved(root):
    return NewsFiles(sorted((root / "news").iterdir()), DEFAULT_UNIVERSE, UTC, {}).items


def fail_after_one_page(server):
    def fail(_):
        server.on_request = None
        server.inject("news", 500, times=2)

    server.on_request = fail


def test_the_window_comes_across_pages_tagged_and_clean(server):
    for hours in range(1, 6):
        server.publish(NOW - hours * HOUR, f"Q&amp;A {hours}", ["BRK-B"])
    server.publish(NOW - DAY, "Read yesterday", ["AAPL"])
    server.publish(NOW - HOUR, "Not asked for", ["ZZZ"])
    assert [(h.text, h.symbols, h.source) for h in read(server)] == [
        (f"Q&A {hours}", ("BRK-B",), "benzinga") for hours in range(1, 6)
    ]


def test_an_edited_headline_counts_from_its_edit_and_an_old_one_not_again(server):
    server.publish(NOW - 5 * HOUR, "Corrected", ["AAPL"], edited_at=NOW - HOUR)
    server.publish(NOW - 90 * DAY, "Old", ["AAPL"], edited_at=NOW - HOUR)
    assert [(h.text, h.known_at) for h in read(server)] == [("Corrected", NOW - HOUR)]
    # Even if the service goes by the time of creation.
    server.inject("news", 200, {"news": server.news})
    assert read(server, NOW - 2 * HOUR) == []


def test_damaged_articles_are_skipped_and_another_shape_is_an_outage(server):
    server.publish(NOW, "Fine", ["AAPL"])
    [fine] = server.news
    odd = [fine | {"headline": 7}, fine | {"created_at": None}, None]
    server.inject("news", 200, {"news": [*odd, fine | {"symbols": None, "url": "javascript:x"}]})
    assert [(h.text, h.symbols, h.url) for h in read(server)] == [("Fine", (), "")]
    server.inject("news", 200, {"message": "moved"})
    with pytest.raises(SourceDown, match="other than a list of news"):
        read(server)


def test_endless_paging_stops_and_is_reported_with_the_newest_kept(server):
    for minutes in range(100):
        server.publish(NOW - timedelta(minutes=minutes), f"Item {minutes}", ["AAPL"])
    with pytest.raises(PartlyDown, match="runs past 40 pages") as down:
        read(server)
    assert [h.text for h in down.value.found] == [f"Item {n}" for n in range(80)]
    assert len(server.requests) == alpaca_news.MOST_PAGES_A_STEP


def test_the_limit_on_pages_holds_across_the_batches_of_a_large_universe(server):
    symbols = ["".join(letters) for letters in product("ABCDEF", repeat=3)]
    for minutes in range(60):
        server.publish(NOW - timedelta(minutes=minutes), "Item", [symbols[0], symbols[-1]])
    with pytest.raises(PartlyDown, match="runs past 40 pages"):
        AlpacaNews(server.data(), symbols).headlines(NOW - DAY, NOW)
    assert len(server.requests) == alpaca_news.MOST_PAGES_A_STEP + 1


@pytest.mark.parametrize(("on", "names"), [(True, ["Alpaca"]), (False, [])])
def test_it_can_be_switched_off(server, tmp_path, on, names):
    settings = SourceSettings(feeds=(), alpaca_news=on)
    sources = SourceClients(settings, server.clock, tmp_path).sources({}, None, {}, server.data())
    assert [source.name for source in sources.news] == names


def test_pulled_news_reads_back_as_the_daemon_would_have_read_it(server, tmp_path):
    server.publish(NOW - 3 * HOUR, '=1+1, he "said"', ["AAPL", "BRK-B"], edited_at=NOW - 2 * HOUR)
    server.publish(NOW - 2 * HOUR, "In the same second", ["AAPL"])
    assert (pull(server, tmp_path), pull(server, tmp_path)) == ([2, 1], [0, 0])
    assert set(saved(tmp_path)) == set(read(server))
    assert '" =1+1' in (tmp_path / "news" / "alpaca_AAPL.csv").read_text()


def test_a_pull_that_fails_half_way_leaves_no_gap_at_either_end(server, tmp_path):
    for days in range(-6, 7):
        server.publish(NOW + days * DAY, f"Day {days}", ["AAPL"])
    for today, kept in (NOW, [-1, 0]), (NOW + 6 * DAY, range(-6, 2)):
        server.clock.advance_to(today)
        fail_after_one_page(server)
        assert "500" in pull(server, tmp_path)[0]
        assert [h.text for h in saved(tmp_path)] == [f"Day {days}" for days in kept]
        pull(server, tmp_path)
    assert len(saved(tmp_path)) == 13
    server.publish(NOW - 400 * DAY, "Long ago", ["AAPL"])
    assert (pull(server, tmp_path), pull(server, tmp_path, date(2024, 1, 1))) == ([0, 0], [1, 0])


def test_a_file_in_another_layout_is_left_alone(server, tmp_path):
    (tmp_path / "news").mkdir()
    text = "published_utc,headline,symbol,source,url\n4/9/2025 10:00,Mine,AAPL,,\n"
    (tmp_path / "news" / "alpaca_AAPL.csv").write_text(text)
    server.publish(NOW, "New", ["AAPL", "BRK-B"])
    refusal, added = pull(server, tmp_path)
    assert "left alone" in refusal and added == 1
    assert (tmp_path / "news" / "alpaca_AAPL.csv").read_text() == text
