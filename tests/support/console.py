"""The console on loopback, and a home in which every outside voice is hostile."""

import csv
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import httpx
import pytest

from steward.home import Home
from steward.market.clock import WallClock
from steward.web.access import Access
from steward.web.server import listen, url_of, web_server
from steward.web.site import Site
from tests.support import prompt_repository
from tests.support.days import run, small_market
from tests.support.model_replies import target
from tests.support.model_server import ModelServer, Status

TOKEN = "a-made-up-token-for-loopback"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
HOSTILE = "</script></pre>'\"><img src=x onerror=alert(1)><a href=/planted>{{7*7}}</a>"
TRADED, HELD, FAILED = date(2025, 2, 10), date(2025, 2, 11), date(2025, 2, 12)


@contextmanager
def serving(home, token=None, data=None, clock=None, names=(), commands=False):
    """Yields a client of a real server. Its `url` suits a browser."""
    access = Access(names=frozenset(names), token=token, commands=commands)
    with home.journal() as journal, listen("127.0.0.1", 0) as listener:
        server = web_server(Site(home, journal, clock or WallClock(), access, data))
        thread = threading.Thread(target=server.run, args=([listener],))
        url = url_of(listener).rstrip("/")
        thread.start()
        try:
            with httpx.Client(base_url=url, timeout=120, trust_env=False, verify=False) as client:
                client.url = url
                yield client
        finally:
            server.should_exit = True
            thread.join()


@dataclass(frozen=True)
class Hostile:
    """Models buy one symbol and have another vetoed. Next day they hold; on the third they fail."""

    home: Home
    data: Path
    bought: str
    refused: str
    requests: list


@pytest.fixture(scope="session")
def hostile(tmp_path_factory):
    folder = tmp_path_factory.mktemp("console")
    data = small_market(folder / "data", first=TRADED, last=FAILED, stocks=4, crash=False).folder
    bought, refused = _plant(data)

    def script(request):
        day = request.brief.get("day")
        if request.role == "portfolio_manager" and day == str(FAILED):
            return Status(400, HOSTILE)
        if request.role == "portfolio_manager":
            wanted = [target(bought, 0.05, thesis=HOSTILE), target(refused, 0.05)]
            return request.default() | {"targets": wanted if day == str(TRADED) else []}
        if request.role == "risk_manager":
            veto = {"symbol": refused, "weight": 0, "stop": None}
            return request.default() | {"verdict": "amend", "amendments": [veto]}
        return None

    with ModelServer(script) as server, pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)  # Away from a developer's .env.
        for name, value in server.environ.items():
            patch.setenv(name, value)
        home = run(folder / "home", data, TRADED, FAILED, settings={"mind": "model"})
    prompt_repository.add(prompt_repository.prepared(home.prompts))
    return Hostile(Home(home.path), data, bought, refused, server.requests)


def _plant(data):
    with (data / "symbols.csv").open(newline="") as file:
        rows = list(csv.reader(file))
    rows[1][1:3] = f"\u202e{HOSTILE}", HOSTILE
    with (data / "symbols.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    with (data / "news" / "headlines.csv").open("a", newline="") as file:
        headline = f"Profit soars {HOSTILE} {'W' * 150}"
        story = f"{TRADED}T13:00:00Z", rows[1][0], headline, HOSTILE, "javascript:alert(1)"
        csv.writer(file).writerow(story)
    return rows[1][0], rows[2][0]
