"""Whether the daemon's memory, threads and open files stay flat over 120 sessions.

    PYTHONPATH=. python benchmarks/long_run.py [SESSIONS]

A real `steward run` with rule minds trades a few generated symbols against a loopback broker, with
notifications, pings and daily backups. The clock jumps from step to step. A restart hides a leak,
so all three come early, and the verdict is on the long last run. It prints the median of each fifth
of that run, with the open files by name, and exits 1 on growth. Linux only.
"""

import signal
import statistics
import sys
import tempfile
from collections import Counter
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from steward.day.timetable import timetable
from steward.journal.records import StepStatus
from steward.journal.tables import FaultRow, FillRow, StepRow
from tests.support.fast_clock import FastClock
from tests.support.live_home import CALENDAR, MONDAY, LiveHome, small_market

SPEED = 15
RESTARTS = {3: signal.SIGKILL, 6: signal.SIGTERM, 9: signal.SIGHUP}
# Thread pools and caches fill during a run's first sessions.
WARM_UP = 10
MOST_GROWTH = {"memory (MB)": 1.05, "threads": 1.1, "open files": 1.05}


def open_files(pid):
    """How many descriptors there are of each file's name, and of sockets and pipes."""
    names = Counter()
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(FileNotFoundError):  # It was closed meanwhile.
            names[descriptor.readlink().name.partition(":")[0]] += 1
    return names


def figures(pid):
    status = dict(line.split(":") for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    files = open_files(pid)
    totals = int(status["VmRSS"].split()[0]) / 1024, int(status["Threads"]), files.total()
    named = {f"  {name}": count for name, count in files.items()}
    return dict(zip(MOST_GROWTH, totals, strict=True)) | named


def trade(live, session):
    for slot in timetable(session, CALENDAR, live.home.settings.morning_minutes):
        live.clock.set(max(live.clock.now(), slot.start), SPEED)
        done = {"day": session.day, "step": slot.step, "status": StepStatus.DONE}
        live.wait_for(lambda done=done: live.journal.count(StepRow, **done))


def restart(live, daemon, how):
    live.clock.set(live.clock.now(), 0)
    starts = live.log.count('"started"') if daemon else 0
    if daemon:
        daemon.send_signal(how)
    if how is not signal.SIGHUP:
        if daemon:
            daemon.wait()
        daemon = live.spawn("run")
    live.wait_for(lambda: live.log.count('"started"') > starts)
    return daemon


def report(samples):
    """Prints the last run's figures by fifths. Returns whether they are flat."""
    part = (len(samples) - max(RESTARTS) - WARM_UP) // 5
    starts = range(len(samples) - 5 * part, len(samples), part)
    print(
        f"{'sessions':20}", *(f"{f'{start + 1}-{start + part}':>8}" for start in starts), "  most"
    )
    flat = True
    for name in dict.fromkeys(name for sample in samples[starts[0] :] for name in sample):
        series = [sample.get(name, 0) for sample in samples]
        medians = [statistics.median(series[start : start + part]) for start in starts]
        print(f"{name:20}", *(f"{m:8.4g}" for m in medians), f"{max(series[starts[0] :]):6.4g}")
        if name in MOST_GROWTH:
            flat &= medians[-1] <= MOST_GROWTH[name] * medians[0]
    return flat


def main(count):
    sessions = CALENDAR.sessions(MONDAY, MONDAY + timedelta(2 * count))[:count]
    market, samples = small_market(last=sessions[-1].day), []
    with tempfile.TemporaryDirectory() as scratch:
        clock = FastClock(Path(scratch) / "clock")
        clock.set(sessions[0].open - timedelta(minutes=61), 0)
        with LiveHome(Path(scratch) / "home", market, clock) as live:
            daemon = restart(live, None, None)
            for number, session in enumerate(sessions, 1):
                trade(live, session)
                samples.append(now := figures(daemon.pid))
                listed = ", ".join(f"{name.strip()} {value:.4g}" for name, value in now.items())
                print(f"{number} {session.day}: {listed}", file=sys.stderr)
                if number in RESTARTS:
                    daemon = restart(live, daemon, RESTARTS[number])
            fills, faults = live.journal.count(FillRow), live.journal.values(FaultRow.message)
            backups = len(list(live.home.backups.glob("scheduled-*")))
            print(f"{count} sessions, {len(market.instruments)} symbols, {fills} fills")
            print(f"{live.receiver.pings} pings, {backups} backups kept, faults: {faults}")

    return 0 if report(samples) else 1


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 120))
