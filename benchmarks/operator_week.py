"""An upgrade from an earlier release, a bad week, and the way back, as an operator meets them.

    git worktree add ../steward-1.0.0 7740377
    PYTHONPATH=. python benchmarks/operator_week.py ../steward-1.0.0 NEW_FOLDER

The earlier release trades two days on a fast clock, against loopback Alpaca and Anthropic servers,
with a learning in force. This version takes over for five: a shadow added by SIGHUP, a delisting,
wrong replies from the broker and a breaker day. Then the earlier release is restored.

NEW_FOLDER gets the home, a copy of it after each day, and a text file for each day with what the
commands, the notifications and the console said. Exits 1 if a check fails. To try a wheel, put the
folder that it is installed in first on PYTHONPATH.
"""

import os
import shlex
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import steward
from steward.day.timetable import timetable
from steward.errors import InputError
from steward.journal.records import Step
from tests.support import corporate_events
from tests.support.console import serving
from tests.support.environment import CHECKOUT, clean_environment
from tests.support.fast_clock import FastClock
from tests.support.live_home import CALENDAR, MONDAY, LiveHome, after_open, invoke, small_market
from tests.support.model_replies import target
from tests.support.model_server import ModelServer
from tests.support.prompt_repository import TEXTS

SPEED = 15
THIS_VERSION = f"{Path(steward.__file__).parents[1]}{os.pathsep}{CHECKOUT}"
ADD_LEARNING = """
import pathlib, sys
from tests.support.prompt_repository import add, prepared
add(prepared(pathlib.Path(sys.argv[1])))
"""
PAGES = "/", "/alerts", "/log", "/performance", "/calendar", "/research", "/research/shadows"


def buy_five(request):
    if request.role == "Ready":
        return {"ready": True}
    if request.role != "portfolio_manager":
        return None
    held = [row["symbol"] for row in request.brief["portfolio"]["positions"] or ()]
    rows = [row for row in request.brief["candidates"] or () if row["leverage"] == 1]
    free = [row["symbol"] for row in rows if row["symbol"] not in held][: max(0, 5 - len(held))]
    return request.default() | {"targets": [target(symbol, 0.08) for symbol in free]}


class Operator:
    def __init__(self, live, folder):
        self.live, self.folder, self.failed = live, folder, []
        self.daemon, self.notes, self.told, self.day = None, None, 0, None

    def check(self, claim, holds):
        print(f"{'ok    ' if holds else 'FAILED'} {claim}", flush=True)
        self.failed += [] if holds else [claim]

    def is_covered(self):
        """A delisted holding can have no stop."""
        held, covered = self.live.held(), self.live.covered()
        return all(covered.get(s) == n for s, n in held.items() if self.live.broker.is_tradable(s))

    def ask(self, sql, *values, folder=""):
        """Plain SQL, since opening the journal with this version would migrate it."""
        path = self.live.home.path / folder / "journal.db"
        with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True, timeout=30)) as journal:
            return journal.execute(sql, values).fetchone()[0]

    def start(self, source=None):
        """Without a source, the running daemon gets SIGHUP."""
        live = self.live
        live.clock.set(live.clock.now(), 0)
        starts = live.log.count('"started"') if self.daemon else 0
        if source:
            self.daemon = live.spawn("run", source=source)
        else:
            self.daemon.send_signal(signal.SIGHUP)
        live.wait_for(lambda: live.log.count('"started"') > starts, patience=300)

    def stop(self):
        self.daemon.terminate()
        self.check("SIGTERM stops the daemon", self.daemon.wait(60) == 0)

    def begin(self, day):
        self.day, self.notes = day, self.folder / f"{day}.txt"
        self.live.clock.set(after_open(day, -70), 0)

    def let_pass(self, minutes):
        """A tick for each minute, and then the clock stands still."""
        live = self.live
        for _ in range(minutes):
            live.clock.set(now := live.clock.now() + timedelta(seconds=45), SPEED)
            live.wait_for(lambda now=now: live.clock.now() > now + timedelta(seconds=15))
        live.clock.set(live.clock.now(), 0)

    def trade(self, until=Step.LEARNING):
        """A jump past a step that a shadow has yet to run would miss it, so they are waited for."""
        live, ended = self.live, "select count(*) from steps where day = ? and step = ? and "
        ended += "status in ('done', 'missed')"
        for slot in timetable(CALENDAR.session(self.day), CALENDAR, 5):
            live.clock.set(max(live.clock.now(), slot.start), SPEED)
            shadows = [path.parent for path in live.home.path.glob("shadows/*/journal.db")]
            for folder in ["", *(shadows if slot.step is not Step.LEARNING else ())]:
                terms = ended, str(self.day), slot.step.value
                live.wait_for(lambda t=terms, f=folder: self.ask(*t, folder=f), patience=300)
            if slot.step is Step.MORNING:
                self.let_pass(4)
            if slot.step is until:
                break
        self.let_pass(2)

    def note(self, heading, text):
        with self.notes.open("a") as notes:
            print(f"\n$ {heading}\n{text}", file=notes)

    def note_notifications(self):
        new = self.live.receiver.messages[self.told :]
        self.told += len(new)
        self.note("notifications", "\n--\n".join(f"{m['title']}\n{m['message']}" for m in new))

    def type(self, line):
        try:
            result = invoke(*shlex.split(line), home=self.live.home, clock=self.live.clock)
            code, said = result.exit_code, result.output
        except InputError as error:
            code, said = 2, str(error)
        self.note(f"steward {line}  [exit {code}]", said)
        return said

    def read(self, symbol):
        """All that an operator reads in an evening, as one text."""
        live = self.live
        for line in ("status", "log", f"why {symbol}", "shadows", "holding", "report", "ack"):
            self.type(line)
        self.note_notifications()
        with serving(live.home, clock=live.clock) as console:
            pages = [console.get(page) for page in (*PAGES, f"/symbols/{symbol}")]
        (self.folder / f"{self.day}.html").write_text("\n".join(page.text for page in pages))
        self.check(f"{self.day}: the console answers", all(p.status_code == 200 for p in pages))
        self.check(f"{self.day}: every share has a stop", self.is_covered())
        self.type(f"backup {shlex.quote(str(self.folder / str(self.day)))}")
        return self.notes.read_text()


def restore(home, backup):
    """As docs/operating.md has it."""
    (replaced := home / "replaced").mkdir()
    for pattern in ("journal.db*", "prompts", "research", "shadows"):
        for path in home.glob(pattern):
            path.rename(replaced / path.name)
    shutil.copytree(backup, home, dirs_exist_ok=True)


def run_week(operator, models, earlier):
    live, check, home = operator.live, operator.check, operator.live.home
    days = [s.day for s in CALENDAR.sessions(MONDAY - timedelta(4), MONDAY + timedelta(7))]
    live.journal.close()
    for path in home.path.glob("journal.db*"):
        path.unlink()
    command = sys.executable, "-c", ADD_LEARNING, home.path / "prompts"
    subprocess.run(command, cwd=earlier, env=clean_environment(PYTHONPATH=earlier), check=True)
    operator.begin(days[0])
    operator.start(earlier)
    operator.trade()
    operator.begin(days[1])
    operator.trade()
    check("no migration under the running daemon", "still trading" in operator.type("status"))
    operator.stop()
    stops = live.broker.open_orders()
    check("the earlier release leaves stops", stops and operator.is_covered())
    first = min(live.held())

    said = operator.type("doctor")
    check("doctor migrates, and finds nothing wrong", "migrated" in said and "failed" not in said)
    operator.type("status")
    operator.start(THIS_VERSION)
    operator.let_pass(3)
    operator.read(first)
    check("the upgrade touches no order", live.broker.open_orders() == stops)

    operator.begin(days[2])
    operator.trade()
    operator.read(first)
    check("the learning is still in force", TEXTS[0] in models.asked("technical")[-1].prompt)
    with home.settings_path.open("a") as settings:
        settings.write("[shadows.wide]\nlimits.stop_atr = 4\n")
    operator.start()

    operator.begin(days[3])
    gone = min(live.held())
    corporate_events.delist(live.broker, gone)
    operator.trade()
    said = operator.read(gone)
    check("SIGHUP starts the shadow", "wide" in operator.type("shadows"))
    check("the delisted holding is set apart", "set apart" in said)

    operator.begin(days[4])
    operator.trade(until=Step.MORNING)
    held, orders = live.held(), len(live.broker.orders())
    live.alpaca.inject("GET /v2/positions", 200, [], times=12)
    live.alpaca.inject("GET /v2/account$", 200, b"<html>Bad gateway</html>", times=3)
    operator.let_pass(5)
    operator.type("status")
    operator.let_pass(10)
    check("wrong replies move nothing", (held, orders) == (live.held(), len(live.broker.orders())))
    operator.trade()
    operator.type(f"holding write-off {gone} --reason bankrupt")
    operator.let_pass(2)
    said = operator.read(gone)
    check("the end of the doubt is told of", "agree with ours again" in live.receiver.text)
    check("the holding is written off", "Not held" in said)

    operator.begin(days[5])
    operator.trade(until=Step.MORNING)
    sold = max(live.held())
    live.lose(0.04)
    live.clock.set(after_open(days[5], 60), 0)
    operator.let_pass(5)
    operator.type("status")
    check("the breaker sells all that can be sold", set(live.held()) == {gone})
    operator.trade()
    check("the breaker is told of", "Trading is halted" in operator.read(sold))
    live.recover()

    operator.begin(days[6])
    operator.trade()
    operator.read(sold)
    check("buying resumes", set(live.held()) > {gone})
    check("backups were made on schedule", list(home.backups.glob("scheduled-*")))
    operator.stop()

    operator.begin(days[7])
    restore(home.path, *home.backups.glob("schema-*"))
    operator.start(earlier)
    operator.trade()
    operator.stop()
    check("the earlier release covers what is held", operator.is_covered())
    operator.note_notifications()


def main(earlier, folder):
    folder.mkdir()
    clock = FastClock(folder / "clock")
    clock.set(after_open(MONDAY - timedelta(4), -70), 0)
    with ModelServer(buy_five) as models:
        settings = 'mind = "model"'
        with LiveHome(folder / "home", small_market(), clock, settings, **models.environ) as live:
            run_week(operator := Operator(live, folder), models, str(earlier))
    return 1 if operator.failed else 0


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    sys.exit(main(*(Path(word).resolve() for word in sys.argv[1:])))
