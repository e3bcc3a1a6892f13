"""The CPU time that each shadow adds to a simulated day, as a share of the account's own.

    python -m benchmarks.shadow_cost [--data DIR]

Two months with rule minds and learning off; without --data, of 102 generated symbols. One process
trades alone and one with three shadows. They wait for each other after every day, so that the
machine's load slows both alike. The first day, which loads libraries, is left out.
"""

import argparse
import gc
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from datetime import date
from multiprocessing import Manager
from pathlib import Path
from threading import Barrier

from steward.data.generated.market import write_market
from steward.day.simulation import open_data
from steward.home import Home
from steward.operations.simulate import simulate
from steward.settings import validated

FIRST, LAST = date(2025, 5, 1), date(2025, 6, 30)
SHADOWS = {
    "same": {},
    "wide": {"limits": {"stop_atr": 4}},
    "small": {"limits": {"max_name_weight": 0.05}},
}
PATIENCE_SECONDS = 600


def milliseconds_a_day(path: Path, data: Path, shadows: object, day_done: Barrier) -> float:
    settings = validated({"shadows": shadows, "learning": {"quarterly": False}}, "benchmark")
    home, folder = Home(path, settings), open_data(data, settings.market)
    home.create()
    gc.freeze()  # As `steward simulate` does.
    gc.set_threshold(50_000)
    times = []

    def after_day(done: int, total: int) -> None:
        times.append(time.process_time())
        day_done.wait(PATIENCE_SECONDS)

    if stopped := simulate(home, folder, FIRST, LAST, 0, after_day).stopped_shadows:
        raise SystemExit(f"Shadows stopped: {stopped}")
    return 1000 * (times[-1] - times[0]) / (len(times) - 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    data = parser.parse_args().data
    with tempfile.TemporaryDirectory() as name, Manager() as shared, ProcessPoolExecutor(2) as pool:
        scratch, day_done = Path(name), shared.Barrier(2)
        if data is None:
            write_market(data := scratch / "data", seed=1, first=FIRST, last=LAST, stocks=100)
        runs = [
            pool.submit(milliseconds_a_day, scratch / home, data, shadows, day_done)
            for home, shadows in (("alone", {}), ("together", SHADOWS))
        ]
        alone, together = (run.result() for run in runs)
    print(f"a day takes {alone:.0f} ms alone, and {together:.0f} ms with three shadows")
    print(f"each shadow costs {(together - alone) / len(SHADOWS) / alone:.0%} of the account")


if __name__ == "__main__":
    main()
