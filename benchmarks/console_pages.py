"""CPU time of every console page on a one-year and a ten-year journal. Fails past a ratio of 2.

Run from the checkout: python -m benchmarks.console_pages [SCRATCH_FOLDER]
The two simulations take minutes, so they are kept in the scratch folder and used again.
"""

import logging
import resource
import sys
import tempfile
import time
from datetime import date
from pathlib import Path

from fastapi.testclient import TestClient
from sqlmodel import col, select

from steward.data.generated.market import write_market
from steward.day.simulation import open_data
from steward.home import Home
from steward.journal.tables import CallRow, FillRow, ProposalRow
from steward.logs import configure_logs
from steward.market.clock import WallClock
from steward.operations.simulate import simulate
from steward.settings import Settings
from steward.web.access import Access
from steward.web.app import create_app
from steward.web.site import Site

LAST = date(2024, 12, 31)
STOCKS, ROUNDS, MOST_RATIO = 6, 3, 2.0


def simulated(scratch, years):
    """Both end on the same days of the same market, so only the length of the record differs."""
    market, home = scratch / "market", Home(scratch / f"{years}-years", Settings())
    if not market.exists():
        write_market(market, seed=1, first=date(LAST.year - 9, 1, 1), last=LAST, stocks=STOCKS)
    home.create()
    first = date(LAST.year - years + 1, 1, 1)
    simulate(home, open_data(market, home.settings.market), first, LAST, seed=1)
    return home


def pages(journal):
    def newest(column):
        return journal.first(select(column).order_by(col(column.class_.id).desc()))

    symbol, call, proposal = newest(FillRow.symbol), newest(CallRow.id), newest(ProposalRow.key)
    return {
        "Today": "/",
        "Log": "/log",
        "Log, filtered": f"/log?date={LAST.year}-06-03&reason=small_change",
        "Call": f"/calls/{call}",
        "Symbols": "/symbols",
        "Symbol": f"/symbols/{symbol}",
        "Returns": "/performance",
        "Attribution": "/performance?view=attribution",
        "Calibration": "/performance?view=calibration",
        "Research": "/research",
        "Learning": f"/research/learnings/{proposal}",
        "/healthz": "/healthz",
        "/metrics": "/metrics",
    }


def cpu_ms(client, path):
    """With git's share, where the page calls it."""

    def used():
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    before = used()
    client.get(path).raise_for_status()
    return (used() - before) * 1000


def main():
    default = Path(tempfile.gettempdir()) / "steward-console-benchmark"
    scratch = Path(sys.argv[1]) if len(sys.argv) > 1 else default
    configure_logs(logging.ERROR)
    sides = []
    for years in (1, 10):
        home = simulated(scratch, years)
        site = Site(home, home.journal(), WallClock(), Access())
        sides.append((TestClient(create_app(site), "http://localhost"), pages(site.journal)))
        print(f"{years:2}-year journal: {home.journal_path.stat().st_size / 1e6:.0f} MB")
    print(f"{'Page':14} {'1 year, ms':>11} {'10 years, ms':>13} {'Ratio':>6}")
    ratios = []
    for name in sides[0][1]:
        rounds = [[cpu_ms(client, paths[name]) for client, paths in sides] for _ in range(ROUNDS)]
        short, long = map(min, zip(*rounds, strict=True))
        ratios.append(long / short)
        print(f"{name:14} {short:11.1f} {long:13.1f} {long / short:6.2f}")
    return max(ratios) > MOST_RATIO


if __name__ == "__main__":
    sys.exit(main())
