"""The CPU time that each shadow adds to a simulation, as a share of the account's own.

    PYTHONPATH=. python benchmarks/shadow_cost.py

Two months of 102 generated symbols, with rule minds and learning off.
"""

import gc
import tempfile
import time
from datetime import date
from pathlib import Path

from steward.data.generated.market import write_market
from steward.day.simulation import open_data
from steward.home import Home
from steward.operations.simulate import simulate
from steward.settings import validated

FIRST, LAST = date(2025, 1, 2), date(2025, 2, 28)
SHADOWS = {
    "same": {},
    "wide": {"limits": {"stop_atr": 4}},
    "small": {"limits": {"max_name_weight": 0.05}},
}


def cpu_seconds(path, data, shadows, last=LAST):
    home = Home(
        path, validated({"shadows": shadows, "learning": {"quarterly": False}}, "benchmark")
    )
    home.create()
    started = time.process_time()
    simulate(home, data, FIRST, last, seed=0)
    return time.process_time() - started


def main():
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        write_market(scratch / "data", seed=1, first=FIRST, last=LAST, stocks=100)
        data = open_data(scratch / "data", validated({}, "benchmark").market)
        cpu_seconds(scratch / "warm", data, {}, date(2025, 1, 10))  # Reads the files.
        gc.freeze()  # As `steward simulate` does.
        gc.set_threshold(50_000)
        alone = cpu_seconds(scratch / "alone", data, {})
        together = cpu_seconds(scratch / "together", data, SHADOWS)
    share = (together - alone) / len(SHADOWS) / alone
    print(f"{len(data.daily)} symbols: {alone:.1f} s alone, {together:.1f} s with three shadows")
    print(f"each shadow costs {share:.0%} of the account")


if __name__ == "__main__":
    main()
