"""Trade many days under seeded faults, and report what happened and any violation.

python -m tests.faults --days 5000 --jobs 2
python -m tests.faults --seed 17                    # one run again
python -m tests.faults --seed 30 --days 1 --sweep   # a crash at every point of that day
"""

import argparse
import gc
import logging
import sys
import tempfile
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path

from steward.logs import configure_logs
from tests.faults.fault_run import DAYS, run


@cache
def folder(parent):
    configure_logs(logging.ERROR)
    gc.freeze()  # The imported modules need not be searched for garbage again.
    gc.set_threshold(50_000)
    return Path(tempfile.mkdtemp(dir=parent))


def play(job):
    parent, seed, options = job
    try:
        faults = run(seed, folder(parent), **options)
    except Exception:  # noqa: BLE001 (one seed's failure must not hide the others')
        return Counter(), [f"exception: {traceback.format_exc()}"]
    return faults.seen, faults.checker.violations


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--days", type=int, default=DAYS, help=f"{DAYS} for each seed")
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--jobs", type=int, default=1, help="processes")
    parser.add_argument("--sweep", action="store_true", help="one run for each crash point")
    parser.add_argument("--alpaca", action="store_true", help="every run through the adapter")
    parser.add_argument("--dense", action="store_true", help="three times the faults and splits")
    args = parser.parse_args()
    seen, done, failed = Counter(), 0, 0
    with tempfile.TemporaryDirectory() as parent, ProcessPoolExecutor(args.jobs) as pool:
        options = {name: True for name in ("alpaca", "dense") if getattr(args, name)}
        jobs = [(parent, args.seed + n, options) for n in range(-(-args.days // DAYS))]
        if args.sweep:
            configure_logs(logging.ERROR)
            calm = {"days": args.days, "calm": True, **options}
            points = range(1, run(args.seed, Path(parent), **calm).points + 1)
            jobs = [(parent, args.seed, calm | {"crash_at": point}) for point in points]
        with suppress(KeyboardInterrupt):  # The runs so far are still reported.
            for (_, seed, options), (counts, found) in zip(jobs, pool.map(play, jobs), strict=True):
                seen += counts
                done, failed = done + 1, failed + bool(found)
                for violation in found[: None if len(jobs) == 1 else 1]:
                    print(f"seed {seed} {options or ''} {violation}", flush=True)
                if done % 100 == 0:
                    print(f"{done:,} of {len(jobs):,} runs", file=sys.stderr, flush=True)
        pool.shutdown(cancel_futures=True)
    for name, times in sorted(seen.items()):
        print(f"{times:>10,}  {name}")
    print(f"{seen['days']:,} days in {done:,} runs; {failed} runs with a violation")
    return bool(failed) or done < len(jobs)


if __name__ == "__main__":
    sys.exit(main())
