"""`steward serve`, and the console beside a real daemon."""

import os
import re
import signal
import socket
import sys

import httpx
import pytest
from typer.testing import CliRunner

from steward.cli.main import app
from steward.errors import InputError
from steward.journal.provenance import read_last_snapshot
from tests.support.console import BEARER, TOKEN
from tests.support.fast_clock import FastClock
from tests.support.live_home import MONDAY, LiveHome, after_open, small_market

pytestmark = pytest.mark.long


def refusal(*arguments):
    with pytest.raises(InputError) as error:
        CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    return str(error.value)


def test_serve_explains_what_keeps_it_from_starting(empty, tmp_path):
    # With no home there it could not go on to listen, even if the rule failed.
    nowhere = "--home", tmp_path / "nowhere"
    assert "needs a token" in refusal("serve", "--host", "0.0.0.0", *nowhere)
    assert "needs a token" in refusal("serve", "--allow-commands", *nowhere)
    assert "Add --serve" in refusal("run", "--allow-commands", *nowhere)
    assert "There is no home" in refusal("serve", *nowhere)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert "already in use" in refusal("serve", "--port", port, "--home", empty.path)


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGSTOP")
def test_a_frozen_console_does_not_stall_trading_and_ends_with_the_daemon(tmp_path):
    clock = FastClock(tmp_path / "clock")
    clock.set(after_open(MONDAY, -120), 0)
    data = small_market()
    with LiveHome(tmp_path / "home", data, clock, STEWARD_WEB_TOKEN=TOKEN) as live:
        daemon = live.spawn("run", "--serve", "--port", "0")
        live.wait_for(lambda: "Serving" in live.log and read_last_snapshot(live.journal))
        url = re.search(r"Serving .* at (http://127\.0\.0\.1:\d+/)", live.log)[1]
        console = int(re.search(r'"pid": (\d+), "event": "console_started"', live.log)[1])

        def health():
            try:
                return httpx.get(f"{url}healthz", headers=BEARER, timeout=60, trust_env=False)
            except httpx.TransportError:
                return None

        assert health().json()["state"] == "active"
        os.kill(console, signal.SIGSTOP)
        try:
            clock.set(later := after_open(MONDAY, -110), 0)
            live.wait_for(lambda: read_last_snapshot(live.journal).at >= later)
        finally:
            os.kill(console, signal.SIGCONT)
        daemon.kill()
        live.wait_for(lambda: health() is None)
        assert TOKEN not in live.log
