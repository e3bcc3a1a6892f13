"""How often a confidence sequence that is read every day cries wolf, and how soon it finds a loss.

python -m benchmarks.daily_reading [PAIRS]
"""

import math
import sys
from statistics import median

from tests.support.daily_differences import first_alarm, simulated_differences

YEAR = 252


def row(loss_bps, deviation_bps, pairs, days):
    differences = simulated_differences(pairs, days, deviation_bps / 1e4) - loss_bps / 1e4
    alarms = [alarm.days if alarm else math.inf for alarm in map(first_alarm, differences)]
    share, middle = sum(day <= YEAR for day in alarms) / pairs, median(alarms)
    wait = f"{middle:.0f}" if middle <= days else f"over {days}"
    print(f"| {loss_bps} bp | {deviation_bps} bp | {pairs:,} | {share:.1%} | {wait} |", flush=True)


def main(pairs):
    print("| Daily loss | Daily noise | Pairs | Called different within a year | Median days |")
    print("|--:|--:|--:|--:|--:|")
    row(0, 25, pairs, YEAR)
    for deviation_bps in (25, 50):
        for loss_bps in (5, 10):
            row(loss_bps, deviation_bps, max(1, pairs // 5), 4 * YEAR)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
