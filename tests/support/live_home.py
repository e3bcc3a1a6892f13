"""A home whose every address is on loopback, and its daemon: in this process or in its own."""

import json
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from functools import cache, partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest
from sqlmodel import select
from typer.testing import CliRunner

from steward.agents.mind import RuleMind
from steward.broker.conditions import SimulationSettings
from steward.broker.simulated import SimulatedBroker
from steward.cli.main import app
from steward.cli.output import console
from steward.core.orders import OrderStatus, OrderType
from steward.data.files.folder import DataFolder
from steward.data.generated.market import write_market
from steward.day.live import open_connections
from steward.day.trader import Trader
from steward.evolution.commands import learning_step
from steward.home import Home
from steward.journal.commands import leave_command
from steward.journal.database import Journal
from steward.journal.records import Step
from steward.journal.tables import CommandRow, StepRow
from steward.market.calendar import Calendar
from steward.market.clock import SimulatedClock, WallClock
from steward.market.tape import HistoricalTape
from steward.operations.status import read_status
from steward.scheduler.faults import Faults
from steward.scheduler.notifier import Notifier
from steward.scheduler.order_loop import OrderLoop
from steward.scheduler.step_scheduler import StepScheduler
from tests.support.alpaca_server import KEY, SECRET, AlpacaServer
from tests.support.environment import CHECKOUT, clean_environment
from tests.support.trading import SMOOTH

CALENDAR = Calendar("XNYS")
# Clocks go back on 3 November 2024, the 28th is a holiday and the 29th closes at 13:00.
FIRST, LAST = date(2024, 10, 28), date(2024, 12, 6)
MONDAY = date(2024, 11, 18)
NEVER = datetime.max.replace(tzinfo=UTC)


@cache
def small_market(stocks=6, last=LAST):
    with tempfile.TemporaryDirectory() as scratch:
        options = {"stocks": stocks, "crash": False, "documents": False}
        write_market(Path(scratch), seed=1, first=FIRST, last=last, **options)
        folder = DataFolder(Path(scratch), CALENDAR, 1)
        return SimpleNamespace(daily=dict(folder.daily), instruments=dict(folder.instruments))


def after_open(day, minutes):
    return CALENDAR.session(day).open + timedelta(minutes=minutes)


class Receiver:
    """Takes Apprise's json:// posts, and pings."""

    def __enter__(self):
        self.messages, self.pings, self.status = [], 0, 200
        self.flowing = threading.Event()
        self.flowing.set()
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.receiver = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        self.address = f"json://127.0.0.1:{self._http.server_port}/made-up-token"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.flowing.set()
        self._http.shutdown()
        self._http.server_close()

    @property
    def text(self):
        return "\n".join(message["message"] for message in self.messages)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.receiver.pings += 1
        self._answer()

    def do_POST(self):
        receiver = self.server.receiver
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        receiver.flowing.wait()
        if receiver.status == 200:
            receiver.messages.append(message)
        self._answer()

    def _answer(self):
        self.send_response(self.server.receiver.status)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


class _FallingTape(HistoricalTape):
    """Every price times `factor`. Stops go by the bars, so that a fall is left to the breaker."""

    factor = 1.0

    def last(self, *terms):
        return self._scaled(super().last(*terms))

    def crossing(self, *terms):
        return self._scaled(super().crossing(*terms))

    def _scaled(self, trade):
        return trade and trade._replace(price=trade.price * self.factor)


class LiveHome(ExitStack):
    """An Alpaca stand-in on `data`, a receiver of notifications, and a home that knows both."""

    def __init__(self, path, data, clock, settings="", **environ):
        super().__init__()
        self.clock = clock
        self._tape = tape = _FallingTape(data.daily, {}, CALENDAR, 1)
        smooth = SimulationSettings(**SMOOTH)
        self.broker = SimulatedBroker(tape, clock, CALENDAR, data.instruments, smooth, 1)
        self.alpaca = self.enter_context(AlpacaServer(self.broker, clock, CALENDAR, data.daily))
        self.receiver = self.enter_context(Receiver())
        path.mkdir()
        (path / "steward.toml").write_text(
            f"{settings}\n[market]\nuniverse = {json.dumps(sorted(data.instruments))}\n"
            f'[sources]\nfeeds = []\n[alpaca]\ntrading_url = "{self.alpaca.url}"\n'
            f'data_url = "{self.alpaca.url}"\n'
        )
        rows = "".join(f"{i.symbol},{i.sector}\n" for i in data.instruments.values())
        (path / "symbols.csv").write_text("symbol,sector\n" + rows)
        environ = {
            "ALPACA_API_KEY": KEY,
            "ALPACA_SECRET_KEY": SECRET,
            "STEWARD_NOTIFY_URLS": self.receiver.address,
            "STEWARD_PING_URL": f"{self.receiver.url}/made-up-token",
        } | environ
        (path / ".env").write_text("".join(f"{name}={v}\n" for name, v in environ.items()))
        self.home = Home(path)
        self.journal = self.enter_context(open_journal(self.home))

    def rows(self, table, **where):
        return self.journal.all(select(table).filter_by(**where).order_by(table.id))

    def steps(self, status, **where):
        return [row.step.value for row in self.rows(StepRow, status=status, **where)]

    def status(self):
        return read_status(self.home, self.journal, self.clock)

    def held(self):
        return {position.symbol: position.shares for position in self.broker.positions()}

    def covered(self):
        shares = {}
        for order in self.broker.open_orders():
            if order.ticket.kind is OrderType.STOP and order.status is OrderStatus.WORKING:
                shares[order.ticket.symbol] = shares.get(order.ticket.symbol, 0) + order.remaining
        return shares

    def lose(self, fraction):
        """Prices fall until the account is down that much since the previous close."""
        account = self.broker.account()
        left = float(account.previous_equity) * (1 - fraction) - float(account.cash)
        assert left > 0, "too little is held to lose that much"
        self._tape.factor *= left / float(account.equity - account.cash)
        self.broker.behaviour = self.broker.behaviour  # It marks its holdings again.

    def recover(self):
        """Prices are the market's own again."""
        self._tape.factor = 1.0

    def lanes(self, **options):
        return Lanes(self.home, self.journal, self.clock, **options)

    def command(self, command, symbol=None):
        now = self.clock.now()
        when = {"day": CALENDAR.day_of(now), "at": now}
        leave_command(
            self.journal, CommandRow(**when, command=command, symbol=symbol, reason="why")
        )

    def spawn(self, *arguments, source=CHECKOUT):
        """The real command on this home's FastClock. It is killed when the home is closed.

        `source` is the Python path, on which `steward` and `tests` are found.
        """
        log = self.enter_context((self.home.path.parent / "daemon.log").open("a"))
        launcher = sys.executable, "-m", "tests.support.fast_clock", self.clock.path
        process = subprocess.Popen(
            [*launcher, *arguments, "--home", self.home.path],
            env=clean_environment(PYTHONPATH=str(source), TZ="Asia/Tokyo"),
            cwd=self.home.path,
            stdout=log,
            stderr=log,
        )
        self.callback(process.wait)
        self.callback(process.kill)
        return process

    @property
    def log(self):
        return (self.home.path.parent / "daemon.log").read_text()

    def wait_for(self, condition, patience=90):
        """Another process is at work, so there is nothing to do but look again."""
        deadline = time.monotonic() + patience
        while not condition():
            assert time.monotonic() < deadline, (
                f"gave up waiting; the log ends:\n{self.log[-3000:]}"
            )
            time.sleep(0.2)


def open_journal(home):
    """Without the prompt repository, which takes a dozen git processes to make."""
    return Journal(home.journal_path, durable=False)


def live_home(tmp_path, moment, settings="", **environ):
    return LiveHome(tmp_path / "home", small_market(), SimulatedClock(moment), settings, **environ)


def invoke(*arguments, home, clock):
    """Run a command in this process, at that clock's time."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(WallClock, "now", lambda self: clock.now())
        patch.setitem(sys.modules, "steward.data.yahoo", None)  # Never the real one.
        patch.setattr(console, "width", 200)
        words = [*map(str, arguments), "--home", str(home.path)]
        return CliRunner().invoke(app, words, catch_exceptions=False)


class Lanes(ExitStack):
    """The daemon's jobs, each run when it asks to be, on a simulated clock and on one thread."""

    def __init__(self, home, journal, clock, mind=None, wrap=None, yahoo=None):
        super().__init__()
        self.enter_context(home.sole_writer())
        self.clock, self.refusals, self.launch = clock, [], lambda step: step()
        connections = open_connections(home, clock, yahoo)
        self.connections = connections = (
            replace(connections, broker=wrap(connections.broker)) if wrap else connections
        )
        mind = mind or (lambda day, step: RuleMind())
        parts = (
            connections.broker,
            connections.quotes,
            connections.sources,
            mind,
            connections.writer_quotes,
        )
        steps = {Step.LEARNING: learning_step(home)}
        self.trader = trader = Trader(home.settings, journal, clock, *parts, steps)
        faults, told = Faults(trader, home.environ), home.settings.notifications
        self.notifier = Notifier(journal, clock, told, home.environ, faults.report)
        self._due = dict.fromkeys(("tick", "steps", "notifier"), clock.now())
        wake = partial(self._wake, "tick"), partial(self._wake, "steps")
        self.order_loop = OrderLoop(home, trader, connections, faults, self.refusals.append, *wake)
        self.steps = StepScheduler(trader, self.order_loop, faults, lambda step: self.launch(step))

    def _wake(self, name):
        self._due[name] = self.clock.now()

    def _run_if_due(self, name, job):
        if self._due[name] <= self.clock.now():
            self._due[name] = NEVER
            due = job()
            self._due[name] = min(due, self._due[name])  # It may have been woken meanwhile.

    def tick(self):
        self.order_loop.check_commands()
        self._run_if_due("tick", self.order_loop.tick_if_due)

    def start_steps(self):
        self._run_if_due("steps", self.steps.start_due)

    def run_due(self):
        for _ in range(3):
            self.tick()
            self.start_steps()
        failure = self.order_loop.beat.journal_failure
        self._run_if_due("notifier", lambda: self.notifier.send_due(failure))

    def go(self, moment, seconds=15):
        """Jump to a moment, and let that much time pass."""
        self.clock.advance_to(moment)
        for _ in range(0, seconds, 5):
            self.run_due()
            self.clock.advance(5)
        self.run_due()
