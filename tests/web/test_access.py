"""Who gets in, and the little that they can do."""

import hmac
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from steward.errors import InputError
from steward.home import Home
from steward.market.clock import SimulatedClock
from steward.settings import Settings
from steward.web.access import SESSION_LIFE, TOKEN_VARIABLE, Access
from steward.web.app import ROUTERS
from steward.web.throttle import MOST_IN_ALL, MOST_PER_ADDRESS, WINDOW, Throttled, TokenThrottle
from tests.support.console import BEARER, TOKEN, serving
from tests.support.model_server import ModelServer
from tests.support.prompt_repository import snapshot
from tests.support.replaying import journal_rows

ANALYSES = "/api/v1/analyses"
OPERATING = "/alerts", "/calendar", "/commands", "/commands/flatten", "/commands/given/1"


@pytest.mark.parametrize(
    ("host", "names"), [("0.0.0.0", ()), ("::", ()), ("192.0.2.7", ()), ("::1", ["box.example"])]
)
def test_reaching_past_loopback_needs_a_token(host, names):
    with pytest.raises(InputError, match=f"needs a token. Set {TOKEN_VARIABLE}"):
        Access.checked(host, names, {})
    assert TOKEN not in repr(Access.checked(host, names, {TOKEN_VARIABLE: TOKEN}))


@pytest.mark.parametrize(
    ("host", "names", "token", "cause"),
    [
        ("box.example", (), TOKEN, "not an IP address"),
        ("localhost", ["*"], TOKEN, "not a host name"),
        ("localhost", (), "too-short", "20 to 200"),
    ],
)
def test_a_bad_address_name_or_token_is_explained(host, names, token, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        Access.checked(host, names, {TOKEN_VARIABLE: token})
    assert token not in str(refusal.value)


def test_only_known_hosts_are_answered(empty):
    def answered(client, *hosts):
        return [client.get("/healthz", headers={"Host": h}).status_code == 200 for h in hosts]

    with serving(empty) as client:
        assert all(answered(client, "localhost", "LOCALHOST:80", "127.0.0.1:1", "[::1]:8470"))
        assert not any(answered(client, "box.example", "localhost.example", "192.0.2.7", "a@[::1]"))
    with serving(empty, TOKEN, names=["box.example"]) as client:
        hosts = "box.example:443", "192.0.2.7", "other.example"
        assert answered(client, *hosts) == [True, True, False]


def test_without_the_token_only_one_word_of_health_shows(hostile):
    clock = SimulatedClock(datetime(2025, 3, 1, tzinfo=UTC))
    with serving(hostile.home, TOKEN, clock=clock) as client:
        described = client.get("/openapi.json").json()["paths"].keys() - {"/healthz"}
        for path in (*described, "/", "/log", "/calls/1", "/research", "/nowhere", *OPERATING):
            clock.advance(WINDOW.total_seconds())
            for headers in ({}, {"Authorization": f"Bearer {TOKEN}x"}):
                answer = client.get(path, params={"token": TOKEN[::-1]}, headers=headers)
                assert answer.status_code == 401 and hostile.bought not in answer.text
        assert {k: v for k, v in client.get("/healthz").json().items() if v} == {
            "health": "degraded"
        }
        assert client.get("/healthz", headers=BEARER).json()["problems"]
        assert client.get("/metrics", headers=BEARER).status_code == 200


def test_a_session_cannot_be_forged_or_outlast_its_time_or_token(empty):
    clock = SimulatedClock(datetime(2025, 1, 1, tzinfo=UTC))
    with serving(empty, TOKEN, clock=clock) as client:
        form = {"token": TOKEN, "onward": "//elsewhere.example/"}
        answer = client.post("/login", data=form, headers={"Origin": client.url})
        assert answer.headers["location"] == "/" and TOKEN not in answer.headers["set-cookie"]
        assert client.get("/").status_code == 200
        (session,) = client.cookies.values()
        assert not Access(token=TOKEN).honours(f"9{session}", clock.now())
        assert not Access(token=f"{TOKEN}2").honours(session, clock.now())
        clock.advance(SESSION_LIFE.total_seconds())
        assert client.get("/").status_code == 401


def sign_in(client, token=TOKEN):
    return client.post("/login", data={"token": token}, headers={"Origin": client.url})


def test_signing_out_ends_that_session_alone_and_for_good(empty):
    def opens(client, cookie):
        client.cookies.clear()
        return client.get("/", headers={"Cookie": f"{name}={cookie}"}).status_code == 200

    clock, name = SimulatedClock(datetime(2025, 1, 1, tzinfo=UTC)), Access(token=TOKEN).cookie
    ends = int((clock.now() + SESSION_LIFE).timestamp())
    released = f"{ends}.{hmac.digest(TOKEN.encode(), f'session {ends}'.encode(), 'sha256').hex()}"
    with serving(empty, TOKEN, clock=clock) as client:
        phone, desk = (sign_in(client).cookies[name] for _ in range(2))
        for cookie in (phone, released):
            assert opens(client, cookie)
            client.post("/logout", headers={"Origin": client.url, "Cookie": f"{name}={cookie}"})
            assert not opens(client, cookie)
    with serving(empty, TOKEN, clock=clock) as client:
        assert [opens(client, each) for each in (phone, released, desk)] == [False, False, True]
        clock.advance(SESSION_LIFE.total_seconds() + 1)
        sign_in(client)
        client.post("/logout", headers={"Origin": client.url})
    assert len(list((empty.path / "signed-out").iterdir())) == 1


def test_wrong_tokens_are_throttled_in_form_and_header_but_not_a_session(empty):
    clock = SimulatedClock(datetime(2025, 1, 1, tzinfo=UTC))
    with serving(empty, TOKEN, clock=clock) as client:
        session = {"Cookie": sign_in(client).headers["set-cookie"].partition(";")[0]}
        client.cookies.clear()
        for guess in range(MOST_PER_ADDRESS // 2):
            assert sign_in(client, f"guess-{guess}").status_code == 401
            client.get("/healthz", headers={"Authorization": f"Bearer guess-{guess}"})
        clock.advance(20)
        # The right one too, or guessing would go on as fast as before.
        for refused in (sign_in(client), client.get("/api/v1/status", headers=BEARER)):
            assert (refused.status_code, refused.headers["retry-after"]) == (429, "40")
        assert client.get("/healthz", headers=BEARER).json()["state"] is None
        assert client.get("/", headers=session).status_code == 200
        clock.advance(40)
        assert client.get("/metrics", headers=BEARER).status_code == 200


def test_guesses_from_many_addresses_stop_all_but_one_that_has_the_token():
    throttle, now = TokenThrottle(), datetime(2025, 1, 1, tzinfo=UTC)
    assert throttle.attempt("monitor", now, lambda: True)
    assert not any(throttle.attempt(str(n), now, lambda: False) for n in range(MOST_IN_ALL))
    with pytest.raises(Throttled):
        throttle.attempt("another", now, lambda: True)
    assert throttle.attempt("monitor", now, lambda: True)


def test_an_analysis_always_needs_the_token(hostile, empty):
    asked = {"symbol": hostile.bought}
    with serving(empty, data=hostile.data) as client:
        for headers in (BEARER, {"Authorization": "Bearer"}, {"Origin": client.url}):
            assert client.post(ANALYSES, json=asked, headers=headers).status_code == 403
            assert client.post("/analyses", data=asked, headers=headers).status_code == 403
    with serving(empty, TOKEN, hostile.data) as client:
        assert client.post(ANALYSES, json=asked, headers={"Origin": client.url}).status_code == 401
        assert client.get(ANALYSES, headers=BEARER).json() == {"analyses": []}
        made = client.post(ANALYSES, json=asked, headers=BEARER).json()
        (stored,) = client.get(ANALYSES, headers=BEARER).json()["analyses"]
        assert stored["key"] == made["key"]


def test_another_site_cannot_use_the_operators_cookie(hostile, empty):
    with serving(empty, TOKEN, hostile.data) as client:
        client.post("/login", data={"token": TOKEN}, headers={"Origin": client.url})

        def start(headers):
            return client.post("/analyses", data={"symbol": hostile.bought}, headers=headers)

        for foreign in (
            {},
            {"Origin": "null"},
            {"Origin": "http://127.0.0.1:1"},
            {"Origin": client.url, "Sec-Fetch-Site": "same-site"},
        ):
            assert start(foreign).status_code == 403
        assert client.get(ANALYSES).json() == {"analyses": []}
        assert start({"Origin": client.url}).status_code == 303


def test_an_overlong_address_is_refused_unread(hostile, empty):
    with serving(empty, TOKEN, hostile.data) as client:
        assert client.get("/healthz", params={"pad": "x" * 8000}).status_code == 200
        refused = client.get("/healthz", params={"pad": "x" * 9000})
        assert (refused.status_code, "8,192 bytes" in refused.text) == (414, True)


def test_an_analysis_names_no_file_address_or_model_and_is_small(hostile, empty):
    with serving(empty, TOKEN, hostile.data) as client:
        for changes, code in (
            ({"data": str(hostile.data)}, 422),
            ({"mind": "model"}, 422),
            ({"symbol": "../journal.db"}, 422),
            ({"symbol": client.url}, 422),
            ({"desk": "../standard"}, 400),
            ({"date": "0001-01-01"}, 400),
            ({"desk": "x" * 5000}, 413),
        ):
            answer = client.post(
                ANALYSES, json={"symbol": hostile.bought} | changes, headers=BEARER
            )
            assert (answer.status_code, type(answer.json()["detail"])) == (code, str)
        assert client.post(ANALYSES, content=iter([b"{}"]), headers=BEARER).status_code == 411


def test_analyses_run_one_at_a_time_and_within_the_cap(hostile, empty, monkeypatch):
    asking, answer = threading.Event(), threading.Event()

    def script(request):
        asking.set()
        answer.wait(60)

    def start(client, desk):
        return client.post(ANALYSES, json={"symbol": hostile.bought, "desk": desk}, headers=BEARER)

    def paid(cap):
        settings = Settings(mind="model", models={"research_daily_cap": cap})
        return serving(Home(empty.path, settings), TOKEN, hostile.data)

    with ModelServer(script) as models, ThreadPoolExecutor() as pool:
        for name, value in models.environ.items():
            monkeypatch.setenv(name, value)
        with paid(20) as client:
            first = pool.submit(start, client, "single")
            assert asking.wait(60)
            assert start(client, "panel").status_code == 429
            assert client.get("/", headers=BEARER).status_code == 200
            answer.set()
            assert float(first.result().json()["cost"]) > 0
        asked = len(models.requests)
        with paid(0.0001) as client:
            assert "cap" in start(client, "quartet").text
        assert len(models.requests) == asked


def test_without_the_flag_nothing_on_the_web_trades_or_changes_a_prompt(hostile, tmp_path):
    home = Home(shutil.copytree(hostile.home.path, tmp_path / "home"))
    before = journal_rows(home), snapshot(home.prompts), home.settings_path.read_bytes()
    names = {"symbol": hostile.bought, "call_id": 1, "name": "2026Q2-1", "command_id": 1}
    with serving(home, TOKEN, hostile.data) as client:
        routes = [route for router in ROUTERS for route in router.routes]
        writes = {(m, r.path) for r in routes for m in r.methods - {"GET", "HEAD"}}
        posts = "/login", "/logout", "/analyses", ANALYSES, "/alerts/ack", "/commands/{name}"
        assert writes == {("POST", path) for path in posts}
        flatten = {"key": "k", "reason": "why"}
        assert client.post("/commands/flatten", data=flatten, headers=BEARER).status_code == 403
        for route in routes:
            assert client.get(route.path.format(**names), headers=BEARER).status_code < 500
        asked = {"symbol": hostile.bought}
        assert client.post(ANALYSES, json=asked, headers=BEARER).status_code == 200
        assert client.post("/analyses", data=asked, headers=BEARER).status_code == 303
    assert (journal_rows(home), snapshot(home.prompts), home.settings_path.read_bytes()) == before
