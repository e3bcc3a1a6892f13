"""Whether the daemon's memory, threads and open files stay flat over 120 sessions.

    PYTHONPATH=. python benchmarks/long_run.py [SESSIONS]

A real `steward run` with rule minds trades a few generated symbols against a loopback broker, with
notifications, pings and daily backups. The clock jumps from step to step. A restart hides a leak,
so all three come early, and the verdict is on the long last run. Exits 1 on growth. Linux only.
"""

import signal
import statistics
import sys
import tempfile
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
MOST_GROWTH = {"memory (MB)": 1.05, "threads": 1.1, "open files": 1.1}


def figures(pid):
    status = dict(line.split(":") for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    files = len(list(Path(f"/proc/{pid}/fd").iterdir()))
    return int(status["VmRSS"].split()[0]) / 1024, int(status["Threads"]), files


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
                print(f"{number} {session.day} {now[0]:.1f} MB {now[1:]}", file=sys.stderr)
                if number in RESTARTS:
                    daemon = restart(live, daemon, RESTARTS[number])
            fills, faults = live.journal.count(FillRow), live.journal.values(FaultRow.message)
            backups = len(list(live.home.backups.glob("scheduled-*")))
            print(f"{count} sessions, {len(market.instruments)} symbols, {fills} fills")
            print(f"{live.receiver.pings} pings, {backups} backups kept, faults: {faults}")

    judged, flat = samples[max(RESTARTS) + WARM_UP :], True
    part = len(judged) // 5
    for (name, most), series in zip(MOST_GROWTH.items(), zip(*judged, strict=True), strict=True):
        early, late = statistics.median(series[:part]), statistics.median(series[-part:])
        print(f"{name}: {early:.1f} early, {late:.1f} late, ratio {late / early:.3f}")
        flat &= late <= most * early
    return 0 if flat else 1


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 120))
