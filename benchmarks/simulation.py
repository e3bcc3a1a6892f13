"""Time and memory of `steward simulate` as a user runs it, and how they grow.

    python -m benchmarks.simulation [--data DIR] [--wide | --against CHECKOUT | --shadows]

Without --data it generates a market of 104 symbols. Each run is a process of its own.
--against compares this checkout with another, and --shadows an account alone with one that has
three shadows. The two trade the same days with learning off. They take turns on one core, and end
at about the same time, so that the machine's load slows both alike. Turns are long: in short ones
each would empty the other's cache, and the slower would gain by running on alone.
"""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from datetime import date
from pathlib import Path

from steward.data.generated.market import write_market
from steward.market.calendar import Calendar
from tests.support.environment import clean_environment

HERE = Path(__file__).parents[1]
SHADOWS = (
    "[shadows.same]",
    "[shadows.wide]\nlimits.stop_atr = 4",
    "[shadows.small]\nlimits.max_name_weight = 0.05",
)


def start(checkout: Path, *arguments: object) -> subprocess.Popen[bytes]:
    command = [sys.executable, "-P", "-m", "steward", *map(str, arguments)]
    environment = clean_environment() | {"PYTHONPATH": str(checkout.resolve())}
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, env=environment)


def finish(process: subprocess.Popen[bytes]) -> tuple[float, float]:
    """Seconds of CPU, and peak megabytes."""
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{process.args!r} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def in_turns(processes: Sequence[subprocess.Popen[bytes]], turns: Sequence[float]) -> list[float]:
    """Lets one run at a time, for its turn in seconds, until all end. Returns their CPU times."""
    running = list(zip(processes, turns, strict=True))
    for process in processes:
        os.kill(process.pid, signal.SIGSTOP)
    while running:
        process, turn = running.pop(0)
        os.kill(process.pid, signal.SIGCONT)
        time.sleep(turn)
        if not os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            os.kill(process.pid, signal.SIGSTOP)
            running.append((process, turn))
    return [finish(process)[0] for process in processes]


def measure(*arguments: object) -> tuple[float, float]:
    return finish(start(HERE, *arguments))


def side_by_side(
    runs: Sequence[tuple[Path, str, float]], data: Path, first: date, last: date, scratch: Path
) -> tuple[dict[str, list[float]], list[float]]:
    """For each checkout, its settings and its turn: CPU times, and the megabytes of its journal.

    A simulated day costs what the whole run does, less a run of only its first day.
    """
    sessions = Calendar().sessions(first, last)
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

    def run(through: date) -> tuple[list[float], list[float]]:
        processes, journals = [], []
        for checkout, settings, _ in runs:
            home = Path(tempfile.mkdtemp(dir=scratch))
            (home / "steward.toml").write_text(f"[learning]\nquarterly = false\n{settings}\n")
            days = "--from", first, "--to", through
            processes.append(start(checkout, "simulate", "--data", data, *days, "--home", home))
            journals.append(home / "journal.db")
        seconds = in_turns(processes, [turn for *_, turn in runs])
        return seconds, [journal.stat().st_size / 1e6 for journal in journals]

    run(sessions[0].day)  # Compiles the modules and warms the disk's cache.
    (short, _), (whole, sizes) = run(sessions[0].day), run(last)
    daily = [1000 * (w - s) / (len(sessions) - 1) for s, w in zip(short, whole, strict=True)]
    labels = "start-up and one day, s", f"{len(sessions)} days, s", "each further day, ms"
    return dict(zip(labels, (short, whole, daily), strict=True)), sizes


def compare(other: Path, data: Path, first: date, last: date, scratch: Path) -> None:
    times, sizes = side_by_side([(other, "", 0.3), (HERE, "", 0.2)], data, first, last, scratch)
    print(f"{'CPU':<28}{'the other':>10}{'this one':>10}")
    for label, (theirs, ours) in times.items():
        print(f"{label:<28}{theirs:10.1f}{ours:10.1f}{theirs / ours:8.2f}x as fast")
    theirs, ours = sizes
    print(f"{'journal, MB':<28}{theirs:10.1f}{ours:10.1f}{ours / theirs:8.2f}x as large")


def shadow_cost(data: Path, first: date, last: date, scratch: Path) -> None:
    runs = (HERE, "", 0.2), (HERE, "\n".join(SHADOWS), 0.5)
    times, _ = side_by_side(runs, data, first, last, scratch)
    print(f"{'CPU':<28}{'alone':>10}{'shadowed':>10}")
    for label, (alone, together) in times.items():
        each = (together / alone - 1) / len(SHADOWS)
        print(f"{label:<28}{alone:10.1f}{together:10.1f}{each:8.0%} more for each shadow")


def simulate(label: str, data: Path, first: date, last: date, home: Path) -> tuple[float, float]:
    seconds, peak = measure(
        "simulate", "--data", data, "--from", first, "--to", last, "--home", home
    )
    size = (home / "journal.db").stat().st_size / 1e6
    print(f"{label:<28}{seconds:8.1f} s {peak:6.0f} MB peak {size:6.0f} MB journal", flush=True)
    return seconds, peak


def generated(folder: Path, stocks: int, first: date, last: date) -> Path:
    """In a child process, whose memory the measured ones then do not inherit."""
    if os.fork() == 0:
        write_market(folder, seed=0, first=first, last=last, stocks=stocks, documents=False)
        os._exit(0)
    os.wait()
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--last", type=date.fromisoformat, default=date(2025, 12, 31))
    parser.add_argument("--wide", action="store_true", help="ten times the symbols, not the years")
    parser.add_argument("--against", type=Path, help="another checkout, to compare with")
    parser.add_argument("--shadows", action="store_true", help="what each shadow adds")
    options = parser.parse_args()
    last = options.last
    year, decade = date(last.year, 1, 1), date(last.year - 9, 1, 1)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        if options.against:
            if not (options.against / "steward" / "__main__.py").exists():
                parser.error(f"{options.against} is not a checkout of Steward")
            data = options.data or generated(scratch / "data", 102, decade, last)
            compare(options.against, data, year, last, scratch)
            return
        if options.shadows:
            data = options.data or generated(scratch / "data", 102, decade, last)
            shadow_cost(data, year, last, scratch)
            return
        print(f"{'steward --help':<28}{min(measure('--help')[0] for _ in range(7)):8.2f} s")
        if options.wide:
            few, many = (generated(scratch / str(n), n - 2, decade, last) for n in (100, 1000))
            small = simulate("a year of 100 symbols", few, year, last, scratch / "few")
            large = simulate("a year of 1,000 symbols", many, year, last, scratch / "many")
        else:
            data = options.data or generated(scratch / "data", 102, decade, last)
            small = simulate("one year", data, year, last, scratch / "one")
            large = simulate("ten years", data, decade, last, scratch / "ten")
    slower, bigger = (after / before for before, after in zip(small, large, strict=True))
    print(f"ten times the size: {slower:.1f}x the time, {bigger:.1f}x the memory")


if __name__ == "__main__":
    main()
