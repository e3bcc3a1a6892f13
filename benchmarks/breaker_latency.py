"""How late the breaker runs while every model call hangs, and the daemon's peak memory.

    PYTHONPATH=. python benchmarks/breaker_latency.py [SHADOWS]

A real `steward run` trades 101 generated symbols against loopback servers. The shared clock jumps
to just before each half hour and then runs at its true speed. Linux only, for the memory figures.

With a number of SHADOWS, each asks its own models, beside the default one on rules. They wait for
the account's morning, so the account's calls are answered until that is done, and hang after it.
"""

import random
import statistics
import sys
import tempfile
import time
from datetime import timedelta
from pathlib import Path

from steward.journal.records import StepStatus
from steward.journal.tables import BreakerRow, OrderRow
from tests.support.fast_clock import FastClock
from tests.support.live_home import MONDAY, LiveHome, after_open, small_market
from tests.support.model_server import ModelServer, Stall
from tests.support.trading import buy

SETTINGS = 'mind = "model"\n[models]\ncall_seconds = 3600\nstep_seconds = 3600'


def process_figures(pid):
    status = Path(f"/proc/{pid}/status").read_text().splitlines()
    peak_kb = next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))
    user, system = Path(f"/proc/{pid}/stat").read_text().split()[13:15]
    return peak_kb / 1024, (int(user) + int(system)) / 100


def delay_at(live, due, draws):
    """From the check's time until it has read the account and judged it."""
    live.clock.set(due - timedelta(seconds=draws.uniform(2, 3)), 1)
    live.wait_for(lambda: live.rows(BreakerRow)[-1].at >= due)
    return (live.rows(BreakerRow)[-1].at - due).total_seconds()


def main(shadows):
    funds = len(small_market(stocks=2).instruments) - 2
    market, draws = small_market(stocks=101 - funds), random.Random(1)
    tables = "".join(f"\n[shadows.hung{n}]\nrerun = true" for n in range(shadows))
    settings, hung = SETTINGS + (tables or "\n[shadows.rules]\nenabled = false"), []

    def script(request):
        if not shadows or "morning" in live.steps(StepStatus.DONE):
            hung.append(request)
            return Stall()
        return None

    with tempfile.TemporaryDirectory() as scratch, ModelServer(script) as models:
        clock = FastClock(Path(scratch) / "clock")
        clock.set(after_open(MONDAY, 5), 1)
        with LiveHome(Path(scratch) / "home", market, clock, settings, **models.environ) as live:
            for symbol in sorted(market.instruments)[:10]:
                live.broker.trade_by_hand(f"by-hand-{symbol}", buy(symbol, 30))
            daemon = live.spawn("run")
            live.wait_for(lambda: len(hung) >= max(1, shadows), patience=300)
            delays = [delay_at(live, after_open(MONDAY, m), draws) for m in range(30, 360, 30)]

            _, before = process_figures(daemon.pid)
            time.sleep(20)
            _, after = process_figures(daemon.pid)

            held, due = len(live.held()), after_open(MONDAY, 360)
            live.lose(0.04)
            delays.append(delay_at(live, due, draws))
            live.wait_for(lambda: not live.held())
            first_sale = min(row.at for row in live.rows(OrderRow, cause="breaker"))
            flat = max(fill.at for fill in live.broker.executions)
            waiting = "midday" if shadows else "morning"
            assert waiting not in live.steps(StepStatus.DONE), "the models did not hang"
            peak_mb, _ = process_figures(daemon.pid)

            asked = time.monotonic()
            daemon.terminate()
            code, stopping = daemon.wait(), time.monotonic() - asked

    print(f"{len(market.instruments)} symbols, model calls hanging: {len(hung)}")
    print(f"delay over {len(delays)} checks: median {statistics.median(delays):.2f} s", end="")
    print(f", worst {max(delays):.2f} s")
    print(f"after the trip: first sale at {(first_sale - due).total_seconds():.2f} s", end="")
    print(f", {held} holdings sold at {(flat - due).total_seconds():.2f} s")
    print(f"peak memory {peak_mb:.0f} MB; {(after - before) / 20:.1%} of a core between checks")
    print(f"SIGTERM: exit {code} after {stopping:.2f} s")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 0)
