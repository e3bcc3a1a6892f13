"""CPU time and peak memory to load ten years of generated prices, by size and layout.

Run: python benchmarks/price_files.py
"""

import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from steward.data.files.folder import DataFolder

DAYS = np.busday_offset("2015-01-01", np.arange(2520))
HEADER = "date,open,high,low,close,volume"


def write_prices(root: Path, symbols: int) -> None:
    closes = 100 * np.exp(np.random.default_rng(0).normal(0, 0.01, len(DAYS)).cumsum())
    lines = [
        f"{day},{close:.4f},{close * 1.01:.4f},{close * 0.99:.4f},{close:.4f},1000000"
        for day, close in zip(DAYS, closes, strict=True)
    ]
    (root / "folder").mkdir()
    with (root / "long.csv").open("w") as long:
        long.write(f"{HEADER},symbol\n")
        for number in range(symbols):
            (root / "folder" / f"S{number}.csv").write_text("\n".join([HEADER, *lines]))
            long.writelines(f"{line},S{number}\n" for line in lines)


def load(path: Path) -> tuple[float, float]:
    start = time.process_time()
    DataFolder(path)
    return time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main() -> None:
    smallest: dict[str, float] = {}
    print("symbols  layout    CPU s  ratio  peak MB")
    for symbols in (100, 1000):
        with tempfile.TemporaryDirectory() as root:
            write_prices(Path(root), symbols)
            for layout in ("folder", "long.csv"):
                with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
                    seconds, megabytes = fresh.submit(load, Path(root) / layout).result()
                ratio = seconds / smallest.setdefault(layout, seconds)
                print(f"{symbols:7}  {layout:8} {seconds:6.1f} {ratio:6.1f} {megabytes:8.0f}")


if __name__ == "__main__":
    main()
