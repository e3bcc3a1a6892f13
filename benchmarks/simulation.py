"""Time and memory of `steward simulate` as a user runs it, and how they grow.

    python -m benchmarks.simulation [--data DIR --last 2025-12-31] [--wide]

Without --data it generates a market of 104 symbols. Each run is a process of its own.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from datetime import date
from pathlib import Path

from steward.data.generated.market import write_market
from tests.support.environment import clean_environment


def measure(*arguments: object) -> tuple[float, float]:
    """Seconds of CPU, and peak megabytes."""
    command = [sys.executable, "-m", "steward", *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, env=clean_environment())
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(command)} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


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
    options = parser.parse_args()
    last = options.last
    year, decade = date(last.year, 1, 1), date(last.year - 9, 1, 1)
    print(f"{'steward --help':<28}{min(measure('--help')[0] for _ in range(7)):8.2f} s")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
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
