"""Feeds and FRED, through the real libraries, against loopback."""

import json
import subprocess
import sys
import traceback
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta

import pytest
from hypothesis import given
from pydantic import ValidationError

from steward.data.feeds import MAX_FEED_BYTES, MAX_ITEMS, read_feed
from steward.data.headlines import distinct_headlines
from steward.data.live import SourceClients
from steward.data.settings import SourceSettings
from steward.day.gathering import SourceReader
from steward.day.settings import DaySettings
from steward.day.source_health import SourceHealthLog
from steward.errors import InputError, SourceDown
from steward.http import USER_AGENT
from steward.market.calendar import Calendar
from steward.market.clock import SimulatedClock
from steward.market.universe import DEFAULT_UNIVERSE
from tests.support.damage import damaged
from tests.support.environment import real_data
from tests.support.sources import ENVIRON, ERROR_PAGE, FRED_KEY, HANG_UP, Reply, rss

NOW = datetime(2025, 4, 9, 12, tzinfo=UTC)
HOUR, DAY = timedelta(hours=1), timedelta(days=1)


@pytest.fixture
def clock():
    return SimulatedClock(NOW)


@pytest.fixture
def start(server, clock, tmp_path):
    """Each call is a fresh process with the same cache."""

    def start(environ=ENVIRON, **changes):
        settings = server.settings(**changes)
        return SourceClients(settings, clock, tmp_path).sources(DEFAULT_UNIVERSE, None, environ)

    return start


def read(feed, since, until):
    return [(headline.text, headline.known_at) for headline in feed.headlines(since, until)]


def test_building_the_sources_makes_no_request_and_no_file(server, start, tmp_path):
    server.feed("/news", [])
    sources = start()
    assert sources.news and sources.macro and sources.companies
    assert server.requests == list(tmp_path.iterdir()) == []


def test_a_source_without_its_key_or_feeds_is_absent(start):
    sources = start({"FRED_API_KEY": " "})
    assert (sources.news, sources.social, sources.macro, sources.companies) == ((), (), None, None)


def test_importing_the_daemon_starts_no_thread_for_a_source_that_may_be_off():
    code = "import threading, steward.scheduler.daemon; print(threading.active_count())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "1\n"


def test_the_eight_default_feeds_have_distinct_names(clock, tmp_path):
    sources = SourceClients(SourceSettings(), clock, tmp_path).sources({}, None, ENVIRON)
    assert len({feed.name for feed in sources.news}) == 8


def test_the_secs_feed_is_off_without_a_name_to_give_it(clock, tmp_path):
    sources = SourceClients(SourceSettings(), clock, tmp_path).sources({}, None, {})
    names = [feed.name for feed in sources.news]
    assert len(names) == 7
    assert "www.sec.gov" not in names


def test_a_link_that_repeats_a_private_feeds_token_is_not_kept(server, start, tmp_path):
    token = "k3y0fth3subscr1b3r42"
    links = f"https://example.invalid/a?access={token}", "https://example.invalid/b"
    items = "".join(f"<item><title>Story</title><link>{link}</link></item>" for link in links)
    server.pages["/news"] = f'<rss version="2.0"><channel>{items}</channel></rss>'.encode()
    [feed] = start(feeds=[f"{server.url}/news?token={token}"]).news
    assert [headline.url for headline in feed.headlines(NOW - DAY, NOW)] == ["", links[1]]
    [file] = (tmp_path / "feeds").iterdir()
    assert token not in file.read_text()


def test_bad_settings_are_refused_before_any_request(start):
    with pytest.raises(InputError, match="organisation and an email"):
        start({"EDGAR_USER_AGENT": "steward"})
    with pytest.raises(ValidationError, match="https://"):
        SourceSettings(feeds=["news.xml"])


def test_items_outlive_the_feed_and_a_restart_but_not_a_month(server, start, clock):
    server.feed("/news", [("First", NOW - HOUR), ("Too old", NOW - 2 * DAY)])
    assert read(start().news[0], NOW - DAY, NOW) == [("First", NOW - HOUR)]
    clock.advance_to(NOW + 2 * HOUR)
    server.feed("/news", [("Second", NOW + HOUR)])
    both = [("First", NOW - HOUR), ("Second", NOW + HOUR)]
    assert read(start().news[0], NOW - DAY, clock.now()) == both
    assert read(start().news[0], NOW - DAY, NOW) == both[:1]
    assert server.hits("/news") == 2
    clock.advance_to(NOW + 30 * DAY)
    server.feed("/news", [])
    assert read(start().news[0], NOW - DAY, clock.now()) == []


def test_an_undated_or_postdated_item_is_known_once_when_first_seen(server, start, clock):
    server.feed("/news", [("Undated", None), ("Postdated", NOW + 9 * HOUR)])
    [feed] = start().news
    clock.advance(3)  # The step fixed its moment just before the fetch.
    assert read(feed, NOW - DAY, NOW) == [("Undated", NOW), ("Postdated", NOW)]
    clock.advance_to(NOW + DAY)
    assert read(feed, NOW, NOW + DAY) == []


def test_a_late_arrival_is_read_next_time_but_a_rerun_of_old_news_is_not(server, start, clock):
    server.feed("/news", [])
    [feed] = start().news
    assert read(feed, NOW - DAY, NOW) == []
    server.feed("/news", [("Late", NOW - HOUR), ("Rerun", NOW - 9 * DAY)])
    clock.advance_to(NOW + DAY)
    assert [text for text, _ in read(feed, NOW, NOW + DAY)] == ["Late"]


def test_what_arrives_just_before_a_step_is_read_however_recent_the_poll(server, start, clock):
    server.feed("/news", [])
    [feed] = start().news
    feed.poll()
    server.feed("/news", [("Just in", NOW + timedelta(minutes=1))])
    clock.advance(120)
    assert [text for text, _ in read(feed, NOW - DAY, clock.now())] == ["Just in"]


def test_a_feed_that_is_down_is_reported_and_still_gives_its_earlier_items(server, start, clock):
    server.feed("/news", [("Overnight", NOW - HOUR)])
    sources, health_log = start(), SourceHealthLog(clock)
    sources.news[0].poll()
    server.feed("/news", Reply(status=404))
    clock.advance_to(NOW + HOUR)
    reader = SourceReader(sources, Calendar(), DaySettings(), clock.now(), health_log)
    assert [h.text for h in reader.news(NOW - DAY)] == ["Overnight"]
    assert [(each.ok, "404" in each.detail) for each in health_log.health] == [(False, True)]


@pytest.mark.parametrize(
    ("items", "gap", "quiet_days", "frozen_days"),
    [(10, HOUR, 4, 6), (10, 6 * DAY, 17, 19), (2, HOUR, 29, 31), (0, HOUR, 29, 31)],
    ids=["busy", "weekly", "too few to tell", "empty"],
)
def test_a_feed_is_frozen_by_its_own_pace_until_it_moves(
    server, start, clock, items, gap, quiet_days, frozen_days
):
    server.feed("/news", [(f"Item {n}", NOW - n * gap) for n in range(items)])
    start().news[0].poll()

    def on_day(days):
        clock.advance_to(NOW + days * DAY)
        return read(start().news[0], clock.now() - DAY, clock.now())

    assert on_day(quiet_days) == []
    with pytest.raises(SourceDown, match="frozen: nothing new since 2025-04-09"):
        on_day(frozen_days)
    server.feed("/news", [("Back", clock.now() + HOUR)])
    assert len(on_day(frozen_days + 1)) == 1
    assert on_day(frozen_days + 3) == []


def test_a_damaged_cache_is_started_afresh(server, start, tmp_path):
    server.feed("/news", [("First", NOW - HOUR)])
    before = read(start().news[0], NOW - DAY, NOW)
    [file] = (tmp_path / "feeds").iterdir()
    file.write_text('{"items": [')
    assert read(start().news[0], NOW - DAY, NOW) == before != []


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (Reply(status=404), "404"),
        (Reply(status=429), "429"),
        (HANG_UP, "connection"),
        (ERROR_PAGE, "other than an RSS"),
        (b"", "other than an RSS"),
        (b"\n" * 5000 + rss([]), "other than an RSS"),
        (b"<rss version='2.0'><chan", "other than an RSS"),
        (b'<!DOCTYPE rss [<!ENTITY a "b">]><rss version="2.0"/>', "entities"),
        (b"<rss>" + b"<item/>" * (MAX_ITEMS + 1), "20,000 items"),
        (b" " * (MAX_FEED_BYTES + 1), "20 MB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_feed_dies_alone_and_without_its_address(server, start, fault, cause):
    server.feed("/private-token", fault)
    server.feed("/news", [("Fine", NOW - HOUR)])
    dead, alive = start().news
    with pytest.raises(SourceDown, match=cause) as down:
        dead.headlines(NOW - DAY, NOW)
    assert "private-token" not in str(down.value) + dead.name
    assert read(alive, NOW - DAY, NOW) == [("Fine", NOW - HOUR)]
    assert not any("@" in request.user_agent for request in server.requests)


def test_a_reply_that_names_a_local_file_is_not_opened(tmp_path):
    (tmp_path / "feed.xml").write_bytes(rss([("Local", NOW)]))
    with pytest.raises(SourceDown):
        read_feed(bytes(tmp_path / "feed.xml"), "feed")


def test_social_posts_come_from_atom_with_their_symbols(server, start):
    server.pages["/social"] = b"""<feed xmlns="http://www.w3.org/2005/Atom"><entry>
        <title>Thoughts</title><updated>2025-04-09T07:00:00-04:00</updated>
        <content type="html">&lt;p&gt;Long $NET&lt;/p&gt;</content></entry></feed>"""
    [post] = start(social_feeds=[server.url + "/social"]).social[0].posts(NOW - DAY, NOW)
    assert (post.text, post.symbols, post.known_at) == ("Thoughts Long $NET", ("NET",), NOW - HOUR)


@given(damaged(rss([("Oil & gas <b>rise</b>", NOW), ("Undated", None)])))
def test_a_damaged_feed_gives_plain_items_or_is_down(body):
    with suppress(SourceDown):
        assert all(item.title.isprintable() for item in read_feed(body, "feed").values())


@pytest.mark.parametrize(
    "name", ["bbc_front_page", "cnbc", "googlenews_reuters_markets", "nytimes_business"]
)
def test_every_item_of_a_real_feed_is_read_with_its_date(server, start, clock, name):
    body = real_data("samples", "feeds", f"{name}.xml").read_bytes()
    server.feed("/news", body)
    clock.advance_to(datetime(2030, 1, 1, tzinfo=UTC))
    headlines = start().news[0].headlines(datetime(2000, 1, 1, tzinfo=UTC), clock.now())
    assert len(headlines) == body.count(b"<item>")
    assert all(h.known_at < clock.now() and h.url.startswith("http") for h in headlines)
    assert not any(
        h.text.endswith(" - Reuters") for h in distinct_headlines(headlines, DEFAULT_UNIVERSE)
    )


def test_a_real_sitemap_is_not_a_feed():
    with pytest.raises(SourceDown, match="other than an RSS"):
        read_feed(real_data("samples", "feeds", "not_rss_bloomberg_sitemap.xml").read_bytes(), "x")


def test_live_a_value_posted_this_morning_is_read_as_in_a_simulation(server, start, clock):
    server.series["VIXCLS"] = [("2025-04-07", "40", "2025-04-08")]
    macro = start().macro
    assert [o.value for o in macro.series("VIXCLS", NOW, 1)] == [40]
    server.series["VIXCLS"].append(("2025-04-08", "50", "2025-04-09"))
    clock.advance_to(NOW + 2 * HOUR + timedelta(seconds=30))
    [latest] = macro.series("VIXCLS", NOW + 2 * HOUR, 1)
    assert (latest.value, latest.known_at) == (50, NOW + 2 * HOUR)
    assert [o.value for o in macro.series("VIXCLS", NOW, 1)] == [40]


def test_a_past_series_is_as_it_was_known_the_day_before(server, start, clock):
    clock.advance_to(NOW + 2 * DAY)
    server.series["UNRATE"] = [
        ("2025-01-01", "4.0", "2025-02-07"),
        ("2025-02-01", "4.1", "2025-03-07"),
        ("2025-02-15", ".", "2025-03-07"),
        ("2025-02-01", "4.3", "2025-04-09"),
        ("2025-03-01", "4.2", "2025-04-09"),
    ]
    macro = start().macro
    today, tomorrow = (macro.series("UNRATE", moment, 2) for moment in (NOW, NOW + DAY))
    assert [(o.period.month, o.value) for o in today] == [(1, 4.0), (2, 4.1)]
    assert [(o.period.month, o.value) for o in tomorrow] == [(2, 4.3), (3, 4.2)]
    assert all(observation.known_at <= NOW for observation in today)
    assert start().macro.series("UNRATE", NOW, 2) == today
    assert server.hits("/fred") == 2


@pytest.mark.parametrize(
    "fault",
    [
        None,
        HANG_UP,
        ERROR_PAGE,
        Reply(status=429),
        Reply(FRED_KEY.encode(), 500),
        f"<error>{FRED_KEY}</error>".encode(),
        f'<observations><observation date="20250101" value="{FRED_KEY}"/></observations>'.encode(),
        b"<observations><observation/></observations>",
    ],
)
def test_no_failure_of_fred_shows_or_stores_the_key(server, start, tmp_path, fault):
    server.outage = fault
    with pytest.raises(SourceDown, match="FRED") as down:
        start().macro.series("UNKNOWN", NOW, 5)
    assert FRED_KEY not in "".join(traceback.format_exception(down.value))
    assert not any(FRED_KEY in path.read_text() for path in tmp_path.rglob("*.cached"))


def test_fredapi_still_makes_its_requests_through_the_private_method_that_we_replace(server, start):
    server.series["UNRATE"] = [("2025-01-01", "4.0", "2025-02-07")]
    start().macro.series("UNRATE", NOW, 1)
    assert [request.user_agent for request in server.requests] == [USER_AGENT]


def test_real_observations_are_read(server, start):
    rows = json.loads(real_data("samples", "fred", "api_observations_GDP.json").read_text())
    server.series["GDP"] = [(r["date"], r["value"], "2000-01-01") for r in rows["observations"]]
    values = start().macro.series("GDP", NOW, 1000)
    assert (values[0].period, values[0].value) == (date(1947, 1, 1), 243.164)
